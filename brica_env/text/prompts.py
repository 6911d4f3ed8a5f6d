"""What a language model is asked, and how its reply is read."""

import re
from collections.abc import Sequence

from ..arrays import Tokens
from ..errors import InputError
from ..metrics.inputs import coded
from ..metrics.topography import edit_distances
from ..vocabulary import Vocabulary

LABELS = ("Meaning:", "Words:"), ("Words:", "Meaning:")
"""By role, the labels of what it is shown and of what it answers."""
TASKS = (
    "Say the last meaning in the language of the examples. Reply with the words alone.",
    "Give the meaning of the last words, as in the examples. Reply with the meaning alone.",
)
_DECORATION = "\"'`*.,;!?()[]"


def prompt_for(role: int, examples: Sequence[tuple[str, str]], shown: str) -> str:
    """`examples` are (meaning, utterance) pairs, whichever the role."""
    given, wanted = LABELS[role]
    blocks = [f"{given} {pair[role]}\n{wanted} {pair[1 - role]}" for pair in examples]
    return "\n\n".join([TASKS[role], *blocks, f"{given} {shown}\n{wanted}"])


def read_reply(
    reply: str, role: int, vocabulary: Vocabulary, symbols: Sequence[int]
) -> Tokens | None:
    """The first line that is the role's symbols alone, perhaps after a remark such as "Sure!".

    Letter case, quotes and punctuation do not matter. Reading stops where a model goes on to make
    up another example.
    """
    for line in re.split(f"(?im)^\\s*{LABELS[role][0]}", reply)[0].splitlines():
        for text in (line, re.split("[:!]", line.rstrip(_DECORATION + " "))[-1]):
            for words in (text.split(), [word.strip(_DECORATION) for word in text.split()]):
                if any(words):
                    try:
                        return vocabulary.encode([" ".join(words)], symbols)
                    except InputError:
                        continue
    return None


def copy_nearest(prompt: str) -> str:
    """A baseline that knows no language. It answers as the example that is fewest edits away."""
    blocks = [block.split("\n") for block in prompt.split("\n\n")[1:]]
    *shown, asked = (block[0].split()[1:] for block in blocks)
    if not shown:
        return ""
    tokens = coded([*shown, asked])
    distances = edit_distances(tokens[:-1], tokens[-1:].repeat(len(shown), axis=0))
    return blocks[distances.argmin()][1].partition(":")[2]
