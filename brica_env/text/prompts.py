"""What a language model is asked, and how its reply is read."""

import re
from collections.abc import Sequence

from ..arrays import Tokens
from ..metrics.inputs import coded
from ..metrics.topography import edit_distances
from ..vocabulary import Vocabulary

LABELS = ("Meaning:", "Words:"), ("Words:", "Meaning:")
"""By role, the labels of what it is shown and of what it answers."""
TASKS = (
    "Say the last meaning in the language of the examples. Reply with the words alone.",
    "Give the meaning of the last words, as in the examples. Reply with the meaning alone.",
)
_REMARK = re.compile(r"([^(]*[:!]|\W*\w+[,.])(.*\w.*)")
"""Such as "Here it is:", "Sure!" or "Yes,", and then the rest of the line."""
_LIST_ITEM = re.compile(r"\s*(?:[-*+\u2022]|\d+[.)]|(?i:step) \d+[.:])\s+(.*)")


def prompt_for(role: int, examples: Sequence[tuple[str, str]], shown: str) -> str:
    """`examples` are (meaning, utterance) pairs, whichever the role."""
    given, wanted = LABELS[role]
    blocks = [f"{given} {pair[role]}\n{wanted} {pair[1 - role]}" for pair in examples]
    return "\n\n".join([TASKS[role], *blocks, f"{given} {shown}\n{wanted}"])


def read_reply(
    reply: str, role: int, vocabulary: Vocabulary, symbols: Sequence[int]
) -> Tokens | None:
    """The line that is the role's symbols alone or, failing that, has them after a remark.

    Letter case, quotes and punctuation do not matter. Reading stops where a model goes on to make
    up another example. A reply that gives two different answers has none.
    """
    names = {name.casefold() for name in vocabulary.names(symbols)}

    def words_of(text: str) -> tuple[str, ...]:
        pieces = (word if word.casefold() in names else _bare(word) for word in text.split())
        return tuple(" ".join(pieces).split())

    def is_readable(words: tuple[str, ...]) -> bool:
        return bool(words) and all(word.casefold() in names for word in words)

    lines = re.split(f"(?im)^\\s*{LABELS[role][0]}", reply)[0].splitlines()
    items = [match[1] for match in map(_LIST_ITEM.fullmatch, lines) if match]
    if len(items) > 1:  # A symbol an item is one answer. Longer items may be parts or alternatives.
        is_one_answer = all(len(words_of(item)) == 1 for item in items)
        lines = [line for line in lines if not _LIST_ITEM.fullmatch(line)] + [" ".join(items)]
        if not is_one_answer and any(is_readable(words_of(item)) for item in items):
            return None
    lines = [match[1] if (match := _LIST_ITEM.fullmatch(line)) else line for line in lines]
    after_remarks = [
        match[2]
        for match in map(_REMARK.fullmatch, lines)
        if match and not any(word.casefold() in names for word in words_of(match[1])[:1])
    ]
    for texts in lines, after_remarks:
        found = [" ".join(words) for words in map(words_of, texts) if is_readable(words)]
        if found:
            answers = vocabulary.encode(found, symbols)
            # A long answer may be given twice. A single symbol on several lines may be a sequence.
            is_certain = (answers == answers[0]).all() and (len(found) == 1 or answers.shape[1] > 1)
            return answers[:1] if is_certain else None
    return None


def _bare(word: str) -> str:
    """Without the punctuation around it, and with spaces for commas."""
    return re.sub(r"^[\W_]+|[\W_]+$|,", " ", word)


def copy_nearest(prompt: str) -> str:
    """A baseline that knows no language. It answers as the example that is fewest edits away."""
    blocks = [block.split("\n") for block in prompt.split("\n\n")[1:]]
    *shown, asked = (block[0].split()[1:] for block in blocks)
    if not shown:
        return ""
    tokens = coded([*shown, asked])
    distances = edit_distances(tokens[:-1], tokens[-1:].repeat(len(shown), axis=0))
    return blocks[distances.argmin()][1].partition(":")[2]
