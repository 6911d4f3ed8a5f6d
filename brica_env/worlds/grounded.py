"""Worlds that the agents perceive, and that change as the Listener acts."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import Indices, Mask, Tokens
from .base import World
from .paths import Space

Situations = NDArray[np.void]
"""A structured array with a record for each episode. Only its world reads the fields."""
Cells = NDArray[np.int8]


class GroundedWorld(World, ABC):
    """A world with a situation that lasts for several rounds, each an utterance and a walk.

    In each round the world plans a walk towards the goal. That walk is the round's target, so any
    language or `Agent` that can describe a path can guide the Listener. A method that takes
    `situations` and `rows` is about those rows, and changes them in place.

    Attributes:
        rounds: The most rounds in an episode.
        report_words: What the Listener can say before each round. With none, it does not report.
        report_limit: The most words in a report.
        sides: By role, the side of the square of cells that it sees.
        cell_features: [codes, features]. How each code of a cell is shown in a one-hot observation.
        feature_names: What each feature shows, such as "wall", "goal" or "listener".
        cell_letters: Each code's character, for text.
    """

    rounds: int
    report_words: tuple[str, ...]
    report_limit: int
    sides: tuple[int, int]
    cell_features: NDArray[np.uint8]
    feature_names: tuple[str, ...]
    cell_letters: str

    @abstractmethod
    def for_routes(self, space: Space) -> Self:
        """The world for a language that can say the walks of `space`."""

    @property
    @abstractmethod
    def dtype(self) -> np.dtype[np.void]:
        """The fields of a situation."""

    @abstractmethod
    def sample(self, count: int, split: str, seed: int, rng: np.random.Generator) -> Situations:
        """New situations of a split. `seed` is that of the split."""

    @abstractmethod
    def parse(self, text: str) -> Situations:
        """The one situation that a user has written down."""

    @abstractmethod
    def write(self, situations: Situations) -> list[str]:
        """Each situation as the text that `parse` reads."""

    @abstractmethod
    def meanings_of(self, situations: Situations) -> dict[str, list[list[object]]]:
        """What a first utterance may be about: by name, a row of attributes for each situation."""

    @abstractmethod
    def move(
        self, situations: Situations, rows: Indices, actions: Tokens, rng: np.random.Generator
    ) -> None:
        """Make one move in each row."""

    @abstractmethod
    def distances(self, situations: Situations, rows: Indices) -> Indices:
        """The fewest moves to the goal. A walk that ends at 0 succeeds."""

    @abstractmethod
    def shortens(self, situations: Situations, rows: Indices) -> Mask:
        """[rows, actions]: whether each move would bring the goal nearer."""

    @abstractmethod
    def whereabouts(self, situations: Situations, rows: Indices) -> Indices:
        """Which of the Speaker's cells the Listener is on."""

    @abstractmethod
    def plan(self, situations: Situations, rows: Indices, reports: Tokens) -> Tokens:
        """Decide the round's targets from what the Speaker knows, which includes the reports."""

    @abstractmethod
    def report(self, situations: Situations, rows: Indices) -> Tokens:
        """The teacher's reports, in which `report_words[i]` has the id `3 + i`."""

    @abstractmethod
    def remainder(self, situations: Situations, rows: Indices, targets: Tokens) -> Tokens:
        """What an expert Listener still has to walk in this round."""

    @abstractmethod
    def perceive(self, situations: Situations, role: int) -> Cells:
        """[episodes, side * side] codes of the cells that a role sees, row by row from the top."""

    @abstractmethod
    def tiles(self, pixels: int) -> NDArray[np.uint8]:
        """[codes, pixels, pixels, 3]. A picture of each code."""

    @abstractmethod
    def snapshot(self, situation: np.void, moves: int) -> Hashable:
        """What `draw` needs of an episode after its first `moves` moves, as plain data."""
