"""A language that is yet to emerge: another's trajectories, some bare words, and no grammar."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ..arrays import Indices, Tokens
from ..errors import InputError, check_int
from ..vocabulary import FIRST_SYMBOL, Vocabulary
from .base import MAX_LENGTH, MAX_SYMBOLS, Language, Role, Task, world_of
from .subclasses import definition_of


def _no_teacher() -> NoReturn:
    raise InputError(
        "with vocab_size there is no grammar, and so no teacher; let an agent play that role"
    )


@dataclass(frozen=True, eq=False)
class BlankCorpus:
    """Trajectories without utterances."""

    meanings: Tokens
    deterministic: bool = False

    def sample(self, rows: Indices, k: int, rng: np.random.Generator) -> NoReturn:
        _no_teacher()

    def accepts(self, rows: Indices, utterances: Tokens) -> NoReturn:
        _no_teacher()


class BlankLanguage(Language):
    """The words are w1, w2 and so on. Neither `vocab_size` nor `max_words` counts EOS."""

    name = "emergent"
    has_teacher = False

    def __init__(self, source: Language, vocab_size: int, max_words: int | None = None) -> None:
        self.source = source
        self.world = world_of(source)
        self.listener = source.listener
        self.samples = source.samples
        self.has_corpus = source.has_corpus
        self.has_own_splits = source.has_own_splits
        self.summary = source.summary
        words = [f"w{n + 1}" for n in range(check_int("vocab_size", vocab_size, 1, MAX_SYMBOLS))]
        kept = source.vocabulary.symbols[: max(source.listener.symbols) - FIRST_SYMBOL + 1]
        self.vocabulary = Vocabulary((*kept, *words))  # So the actions keep their ids.
        limit = source.speaker.limit if max_words is None else max_words
        self.speaker = Role(
            tuple(self.vocabulary.word_ids[word] for word in words),
            check_int("max_words", limit, 1, MAX_LENGTH),
        )

    def trajectories(self) -> list[str]:
        return self.source.trajectories()

    def meaning(self, trajectory: str) -> Tokens:
        return self.source.meaning(trajectory)

    def utterances(self, trajectory: str) -> list[str]:
        self.meaning(trajectory)
        return []

    def interpret(self, utterance: str) -> list[str]:
        return []

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> NoReturn:
        _no_teacher()

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> NoReturn:
        _no_teacher()

    def task(self, split_seed: int = 0) -> Task:
        task = self.source.task(split_seed)
        valid = task.valid and BlankCorpus(task.valid.meanings)
        return Task(self, BlankCorpus(task.train.meanings), valid, BlankCorpus(task.test.meanings))

    def definition(self) -> dict[str, Any]:
        sizes = {"vocab_size": len(self.speaker.symbols), "max_words": self.speaker.limit}
        return definition_of(self.source) | sizes
