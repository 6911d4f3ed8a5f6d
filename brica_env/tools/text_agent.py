"""A language model as a Speaker and a Listener that learn in context."""

import os
import re
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..arrays import Tokens
from ..core.spec import GameSpec
from ..core.state import LISTENER, SPEAKER
from ..errors import InputError, check_int
from ..io.digests import digest_of
from ..io.usercode import function_reference, name_of
from ..languages import LanguageLike
from ..languages.base import Corpus, world_of
from ..metrics.inputs import coded
from ..metrics.topography import edit_distances
from ..vocabulary import Vocabulary
from ..worlds.base import Tuples
from .answers import Allowed, Answers, Complete

MOST_EXAMPLES = 10_000


class TextAgent:
    """Makes an `Agent` of a function from a prompt to text.

    A prompt has some examples of the language, and then what the role is shown. Equal prompts are
    asked once, so `rng` changes nothing. A reply that cannot be read counts as silence.

    Args:
        complete: Takes a prompt, and returns the reply.
        language: The language of the examples.
        examples: How many to draw from the training split, or the (meaning, utterance) pairs.
        seed: Of that draw.
        answers: A file in which the replies are kept, so that no prompt is paid for twice.
        name: Sets this model's replies apart in that file. By default it is the function's
            name with its file's, and a function that has changed under that name is refused.
        max_calls: The most prompts that this agent may ask.
        **options: The other fields of `GameSpec`, such as `max_segments` and `holdout`.

    Attributes:
        examples: The pairs that it is shown.
        unreadable: For each reply that could not be read, what it was asked about, and the reply.
    """

    is_deterministic = True

    def __init__(
        self,
        complete: Complete,
        language: LanguageLike = "forward",
        *,
        examples: int | Sequence[tuple[str, str]] = 20,
        seed: int = 0,
        answers: str | os.PathLike[str] | None = None,
        name: str | None = None,
        max_calls: int | None = None,
        **options: object,
    ) -> None:
        if not callable(complete):
            raise InputError(
                f"{complete!r:.60} is no function; for a Hugging Face model give"
                " brica_agents.LanguageModel(name)"
            )
        self.game = GameSpec(language, **options)
        self.language = self.game.built_language
        self.vocabulary = self.language.vocabulary
        if max_calls is not None:
            max_calls = check_int("max_calls", max_calls, 0)
        version = None if name or answers is None else model_version(complete)
        name = name or model_name(complete, must_be_unique=answers is not None)
        self.answers = Answers(complete, name, answers, max_calls, version=version)
        self.unreadable: list[tuple[str, str]] = []
        if isinstance(examples, Sequence):
            pairs = examples
        else:
            corpus = self.game.task_of().train
            rng = np.random.default_rng(check_int("seed", seed, 0))
            drawn = draw_examples(corpus, check_int("examples", examples, 0, MOST_EXAMPLES), rng)
            pairs = list(zip(*map(self.vocabulary.decode, drawn), strict=True))
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise InputError("examples must be a number, or a list of (meaning, utterance) pairs")
        self.examples = [(str(meaning), str(utterance)) for meaning, utterance in pairs]
        world = world_of(self.language)
        if isinstance(world, Tuples) and self.language.has_teacher and not world.nonce:
            warnings.warn(
                f"the words of {world.name} are its meanings in lower case, so a model can succeed"
                " by copying; give the world the option nonce=true",
                stacklevel=2,
            )

    @property
    def calls(self) -> int:
        """How many prompts it has asked. One that was answered from the file does not count."""
        return self.answers.calls

    @property
    def text_agents(self) -> list["TextAgent"]:
        """Itself. By this name `evaluate` finds the language models in any agent."""
        return [self]

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """[rows, length] meanings to [rows, limit] utterances."""
        return self._answer(SPEAKER, meanings)

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """[rows, length] utterances to [rows, limit] meanings."""
        return self._answer(LISTENER, utterances)

    def _answer(self, role: int, shown: Tokens) -> Tokens:
        output = (self.language.speaker, self.language.listener)[role]
        texts, places = np.unique(
            np.array(self.vocabulary.decode(shown), object), return_inverse=True
        )
        prompts = [prompt_for(role, self.examples, text) for text in texts]
        allowed = Allowed(tuple(self.vocabulary.names(output.symbols)), output.limit)
        outputs = np.zeros((len(texts), output.limit), np.int32)
        for row, reply in enumerate(self.answers.to(prompts, allowed)):
            tokens = read_reply(reply, role, self.vocabulary, output.symbols)
            if tokens is None:
                self.unreadable.append((texts[row], reply))
            else:
                outputs[row, : tokens.shape[1]] = tokens[0, : output.limit]
        return np.asarray(outputs[places])


def model_name(complete: Complete, must_be_unique: bool) -> str:
    """What a model is called in errors, and in a file of answers."""
    own = getattr(complete, "name", None)
    if isinstance(own, str):
        return own
    reference = function_reference(complete)
    name = name_of(reference)
    if must_be_unique and ("<" in name or "..." in name or _has_state(complete)):
        raise InputError(f"the answers of {name} could be mixed up with others; give it a `name`")
    return Path(reference.removesuffix(name)).name + name  # The file's folder may move.


def model_version(complete: Complete) -> str | None:
    """What tells a model from others of its name. One that names itself can have a `version`."""
    if isinstance(getattr(complete, "name", None), str):
        return getattr(complete, "version", None)
    return digest_of(complete)


def _has_state(function: object) -> bool:
    """Whether it is a method or a closure, or wraps one. Two of those can share a name."""
    inner = (
        function.func if isinstance(function, partial) else getattr(function, "__wrapped__", None)
    )
    is_own = hasattr(function, "__self__") or bool(getattr(function, "__closure__", None))
    return is_own or (inner is not None and _has_state(inner))


def draw_examples(corpus: Corpus, count: int, rng: np.random.Generator) -> tuple[Tokens, Tokens]:
    """Some different rows of a corpus, each with one utterance."""
    rows = rng.permutation(len(corpus.meanings))[:count]
    if not len(rows):
        return corpus.meanings[:0], corpus.meanings[:0]
    return corpus.meanings[rows], corpus.sample(rows, 1, rng)[:, 0]


# What a language model is asked, and how its reply is read.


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
