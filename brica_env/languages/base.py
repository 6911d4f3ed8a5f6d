"""What learners and environments need to know of a language: its corpora, roles and agents."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens
from ..errors import InputError, check_choice
from ..io.usercode import RecordsArguments
from ..vocabulary import Vocabulary
from ..worlds import World, world_with
from ..worlds.splits import SPLITS

MAX_LENGTH = 2048
"""The most symbols in an utterance or a trajectory."""
MAX_SYMBOLS = 250_000
"""The most distinct words and actions."""


@runtime_checkable
class Agent(Protocol):
    """Anything that speaks and listens. Greedy without `rng`, sampling with it.

    Arrays are [rows, length] token ids, padded with 0 on the right, without SOS or EOS.
    """

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """An utterance for each trajectory."""

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """A trajectory for each utterance."""


class Corpus(Protocol):
    """One split of a language, addressed by row. Two rows may share a meaning."""

    @property
    def meanings(self) -> Tokens:
        """[rows, length] action ids."""

    @property
    def deterministic(self) -> bool:
        """Whether every row has a single utterance, so that one sample says it all."""

    def sample(self, rows: Indices, k: int, rng: np.random.Generator) -> Tokens:
        """[rows, k, length] utterances."""

    def accepts(self, rows: Indices, utterances: Tokens) -> Mask | Floats:
        """Whether each utterance is right for its row, or the chance that it is."""


@dataclass(frozen=True)
class Role:
    """What a role can output: which ids, and how many. At the limit its turn ends without EOS."""

    symbols: tuple[int, ...]
    limit: int


class Alignment(NamedTuple):
    """Which segment each word of some utterances is about."""

    slots: Tokens
    """[rows, length] slots (see `grammar`), and 0 for a word that could not be placed."""
    complete: Mask
    """Whether the words describe the whole trajectory and nothing else, in whatever order."""
    grammatical: Mask
    """Whether the language itself could have said it."""
    markers: Indices
    """The number of markers, placed or not."""


class Language(RecordsArguments, ABC):
    """A relation between trajectories and utterances. As an `Agent` it is its own teacher.

    `brica_env.language` makes one. A subclass of your own sets `name`, `vocabulary`, `speaker`,
    `listener` and `samples`, and defines the abstract methods. It should depend on its arguments
    alone, since a run stores those.
    """

    name: str
    vocabulary: Vocabulary
    speaker: Role
    listener: Role
    samples: int
    """How many utterances a learner gets for a trajectory in an epoch, by default."""
    batch_size: int = 32
    """How many trajectories make an update, by default."""
    has_teacher: bool = True
    """False if there are only words and trajectories, for agents to relate as they will."""
    has_corpus: bool = True
    """False if it only has a meaning in a grounded world, and so has no `task`."""
    by_line: bool = False
    """Whether a corpus has a row for each pair, and not one for each trajectory."""
    has_own_splits: bool = False
    """Whether its splits are given, or follow from a hold-out. Their sizes then cannot change."""
    summary: str = ""
    """For a language that was read from files of pairs: what was understood, in one line."""
    world: World | None = None
    """What the trajectories mean. Without one, it is the built-in world that has their actions."""

    @abstractmethod
    def trajectories(self) -> list[str]:
        """Every trajectory, as in "LEFT DOWN DOWN"."""

    @abstractmethod
    def utterances(self, trajectory: str) -> list[str]:
        """Every distinct utterance for a trajectory."""

    @abstractmethod
    def interpret(self, utterance: str) -> list[str]:
        """Every reading of an utterance, and [] if it has none."""

    @abstractmethod
    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """The likeliest or a sampled utterance. Silence for what the language cannot say."""

    @abstractmethod
    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """The likeliest or a sampled reading. No move for what the language cannot read."""

    @abstractmethod
    def meaning(self, trajectory: str) -> Tokens:
        """A trajectory of this language as [1, length] ids. Any other raises `InputError`."""

    @abstractmethod
    def task(self, split_seed: int = 0) -> "Task":
        """The language split into corpora."""

    def definition(self) -> dict[str, Any]:
        """JSON data from which `brica_env.language` rebuilds this language.

        A subclass need not define it. A run then stores a reference to the class.
        """
        raise NotImplementedError(f"{type(self).__name__} defines no definition()")

    def align(self, meanings: Tokens, utterances: Tokens) -> Alignment | None:
        """The segment of each word, if the language has segments."""
        return None

    def __repr__(self) -> str:
        return f"<Language {self.name}>"


def world_of(language: Language) -> World:
    """The world that a language talks about."""
    if isinstance(language.world, World):
        return language.world
    return world_with(language.vocabulary.names(language.listener.symbols))


def features_of(language: Language, meanings: Tokens) -> list[list[object]]:
    """Meanings as the metrics should see them: the world's features, padded to one length."""
    return padded_rows(world_of(language).features(language.vocabulary.decode(meanings)))


def padded_rows(attributes: Iterable[Iterable[object]]) -> list[list[object]]:
    """Rows of attributes, with zeros added until all are as long."""
    rows = [list(row) for row in attributes]
    width = max(map(len, rows))
    return [[*row, *[0] * (width - len(row))] for row in rows]


@dataclass(frozen=True)
class Task:
    """A language and its splits."""

    language: Language
    train: Corpus
    valid: Corpus | None
    test: Corpus

    def corpus(self, split: str) -> Corpus:
        """A split by name."""
        corpus: Corpus | None = getattr(self, check_choice("split", split, SPLITS))
        if corpus is None:
            raise InputError(f"{self.language.name} has no {split} split; use train or test")
        return corpus


def usual_ends(count: int) -> tuple[int, int]:
    """Where the training and the validation share of `count` items end: 80/10/10."""
    held_out = max(1, (count + 5) // 10)
    return count - 2 * held_out, count - held_out
