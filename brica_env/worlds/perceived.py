"""Worlds that the agents perceive, and that change as the Listener acts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Indices, Mask, Tokens
from ..errors import InputError
from .base import World
from .splits import Split

ROLES = ("speaker", "listener")


class Perceived(World):
    """What `Maze` and `GroundedWorld` share. An episode has rounds, each an utterance and a walk.

    Attributes:
        rounds: The most rounds in an episode.
        report_words: What the Listener can say before each round. With none, it does not report.
        report_limit: The most words in a report.
        split_by: The names of what decides an episode's split. With none, nothing is held out.
    """

    rounds: int = 1
    report_words: Sequence[str] = ()
    report_limit: int = 0
    split_by: Sequence[str] | None = None

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__
        if isinstance(cls.split_by, str):
            cls.split_by = (cls.split_by,)

    @property
    def shows_walk(self) -> bool:
        """Whether the Speaker watches the Listener's moves."""
        return False

    def own_language(self) -> dict[str, Any] | None:
        """The definition of the teacher's language, unless that can be any language of paths."""
        return None


# What the game asks of a world that the agents perceive. Users never write one of these.
#
# A `Maze` has its tiles turned into an engine, a `GroundedWorld` its four methods, and `Items` its
# file.


Situations = NDArray[np.void]
"""A structured array with a record for each episode. Only its engine reads the fields."""
Meanings = dict[str, list[dict[str, object]]]
"""By the name of each candidate, its attributes in each situation."""
UNREACHABLE = 30_000
"""The distance of a goal that can no longer be reached."""
AT_ONCE = 1024
HOPELESS = 500
"""A world is refused if fewer than one draw in this many can be played."""


class Engine(ABC):
    """An episode lasts for some rounds, each an utterance and a walk.

    In each round the engine plans a walk towards the goal. That walk is the round's target, so any
    language or `Agent` that can describe it can guide the Listener. A method that takes
    `situations` and `rows` is about those rows, and changes them in place.

    Attributes:
        dtype: The fields of a situation.
        can_fail: Whether a move can end an episode.
    """

    dtype: np.dtype[np.void]
    can_fail: bool

    @abstractmethod
    def sample(self, count: int, split: Split, rng: np.random.Generator) -> Situations:
        """New situations of a split."""

    @abstractmethod
    def parse(self, written: Any, rng: np.random.Generator) -> Situations:
        """The one situation that a user has written down."""

    @abstractmethod
    def write(self, situations: Situations) -> list[Any]:
        """Each situation as a user's function gets it."""

    @abstractmethod
    def meanings_of(self, situations: Situations) -> Meanings:
        """What a first utterance may be about."""

    @abstractmethod
    def move(
        self, situations: Situations, rows: Indices, actions: Tokens, rng: np.random.Generator
    ) -> None:
        """Make one move in each row."""

    @abstractmethod
    def distances(self, situations: Situations, rows: Indices) -> Indices:
        """The fewest moves to the goal. A walk that ends at 0 succeeds."""

    @abstractmethod
    def has_failed(self, situations: Situations, rows: Indices) -> Mask:
        """Whether the latest move has lost the episode."""

    @abstractmethod
    def shortens(self, situations: Situations, rows: Indices) -> Mask:
        """[rows, actions]: whether each move would bring the goal nearer."""

    @abstractmethod
    def plan(self, situations: Situations, rows: Indices, reports: Tokens) -> Tokens:
        """Decide the round's targets from what the Speaker knows, which includes the reports."""

    @abstractmethod
    def remainder(self, situations: Situations, rows: Indices, targets: Tokens) -> Tokens:
        """What an expert Listener still has to walk in this round."""

    @abstractmethod
    def perceive(self, situations: Situations, role: int) -> dict[str, NDArray[Any]]:
        """What a role sees, by the names of its parts."""

    @abstractmethod
    def scenery(self, situation: np.void, moves: int) -> dict[str, Any]:
        """The fields of a `Scene` that show an episode after its first `moves` moves."""


def drawn_until(
    count: int, split: Split, draw: Callable[[int], Situations], complaint: Callable[[], str]
) -> Situations:
    """Enough records from a function that makes some number, and keeps those that can be played."""
    low, high = split.bounds
    parts = []
    drawn = found = 0
    while found < count:
        if drawn > HOPELESS * (found + 1) / (high - low):
            raise InputError(complaint())
        rate = (found + 1) / drawn if drawn else high - low
        size = min(int(1.1 * (count - found) / rate) + 4, AT_ONCE)
        parts.append(draw(size))
        drawn += size
        found += len(parts[-1])
    return joined(parts)[:count]


def joined(parts: list[Situations]) -> Situations:
    """Records end to end. As bytes, since NumPy would copy them field by field."""
    as_bytes = f"V{parts[0].itemsize}"
    return np.concatenate([part.view(as_bytes) for part in parts]).view(parts[0].dtype)
