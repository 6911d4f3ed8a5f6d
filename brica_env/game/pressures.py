"""What makes talk hard: a cost for each word, a noisy channel, and unequal frequencies."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..arrays import Floats, Indices, Tokens, fixed_shuffle
from ..errors import InputError, check_float

MAX_ZIPF = 10.0
_RANKS = 2**40
"""Keeps the shuffle of frequency ranks apart from those that make the splits."""


@dataclass(frozen=True)
class CostSchedule:
    """The cost of a word, linear between points and level beyond them."""

    episodes: tuple[float, ...]
    costs: tuple[float, ...]

    @classmethod
    def parse(cls, given: object) -> "CostSchedule":
        """From a number, or from text such as "0@1000,0.05@5000": COST@EPISODE points."""
        if not isinstance(given, str):
            return cls((0,), (check_float("word_cost", given, 0),))
        try:
            points = [f"{given}@0"] if "@" not in given else given.split(",")
            costs, episodes = zip(*(map(float, point.split("@")) for point in points), strict=True)
        except ValueError:
            raise InputError(
                f"cannot read word_cost {given!r}; give a number, or COST@EPISODE points such as"
                " 0@1000,0.05@5000"
            ) from None
        for value in (*costs, *episodes):
            check_float("each number in word_cost", value, 0)
        if any(a >= b for a, b in pairwise(episodes)):
            raise InputError(f"word_cost {given!r} goes back in time; list rising episodes")
        return cls(episodes, costs)

    @classmethod
    def plain(cls, given: object) -> float | str:
        """A cost as it is stored: a number, or the text of a schedule."""
        schedule = cls.parse(given)
        return str(given) if len(schedule.costs) > 1 else schedule.costs[0]

    def __bool__(self) -> bool:
        return any(self.costs)

    def __call__(self, episodes_played: Any) -> Any:
        """The cost after some number of episodes, or after each of an array of them."""
        if len(self.costs) == 1:
            return self.costs[0]
        return np.interp(episodes_played, self.episodes, self.costs)


class Channel:
    """Each word is lost with one probability and, if not, swapped for another with a second."""

    def __init__(
        self, symbols: Sequence[int], substitution: float = 0, deletion: float = 0
    ) -> None:
        self._symbols = np.array(sorted(symbols), np.int32)
        self._substitution = check_float("substitution", substitution, 0, 1)
        self._deletion = check_float("deletion", deletion, 0, 1)
        self.noisy = bool(substitution or deletion)

    def __call__(self, said: Tokens, rng: np.random.Generator) -> Tokens:
        """[rows, length] utterances as they are heard."""
        return self.trace(said, rng)[0] if self.noisy else said

    def trace(self, said: Tokens, rng: np.random.Generator) -> tuple[Tokens, Indices]:
        """What is heard, and the place where each heard word was said, or -1 if it was not."""
        spoken = said != 0
        origins = np.where(spoken, np.arange(said.shape[1]), -1)
        if not self.noisy:
            return said, origins
        # Only words draw random numbers, so the width of the padding changes nothing.
        lose, swap, choice = rng.random((3, np.count_nonzero(spoken)))
        words, count = said[spoken], len(self._symbols)
        places = np.searchsorted(self._symbols, words) + 1 + (choice * (count - 1)).astype(np.intp)
        heard = np.zeros_like(said)
        heard[spoken] = np.where(swap < self._substitution, self._symbols[places % count], words)
        heard[spoken] *= lose >= self._deletion
        origins[heard != said] = -1
        closed_up = np.argsort(heard == 0, axis=1, kind="stable")
        return np.take_along_axis(heard, closed_up, 1), np.take_along_axis(origins, closed_up, 1)


class Frequencies:
    """How often each row of a corpus comes up: in proportion to 1 / rank ** zipf.

    Ranks are a fixed shuffle, so that frequency says nothing about a trajectory's length.
    """

    def __init__(self, rows: int, zipf: float = 0, split_seed: int = 0) -> None:
        self._rows, self.uniform = rows, not check_float("zipf", zipf, 0, MAX_ZIPF)
        self.ranks: Indices = np.zeros(0, np.intp)
        """Each row's rank, from 1. Like `chances`, empty if all are equally frequent."""
        self.chances: Floats = np.zeros(0)
        if not self.uniform:
            self.ranks = fixed_shuffle(rows, split_seed, _RANKS) + 1
            weights = self.ranks ** -float(zipf)
            self.chances = weights / weights.sum()
        self._edges = np.cumsum(self.chances)[:-1]

    def draw(self, count: int, rng: np.random.Generator) -> Indices:
        """Rows, drawn independently."""
        if self.uniform:
            return rng.integers(self._rows, size=count)
        return np.searchsorted(self._edges, rng.random(count), "right")
