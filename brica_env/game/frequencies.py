"""How often each target comes up."""

import numpy as np

from ..arrays import Floats, Indices, fixed_shuffle
from ..errors import check_float

MAX_ZIPF = 10.0
_RANKS = 2**40
"""Keeps the shuffle of frequency ranks apart from those that make the splits."""


class Frequencies:
    """How often each row of a corpus comes up: in proportion to 1 / rank ** zipf.

    Ranks are a fixed shuffle, so that frequency says nothing about a trajectory's length.
    """

    def __init__(self, rows: int, zipf: float = 0, split_seed: int = 0) -> None:
        self._rows = rows
        self.uniform = not check_float("zipf", zipf, 0, MAX_ZIPF)
        self.ranks: Indices = np.zeros(0, np.intp)
        """Each row's rank, from 1. Like `probs`, empty if all are equally frequent."""
        self.probs: Floats = np.zeros(0)
        if not self.uniform:
            self.ranks = fixed_shuffle(rows, split_seed, _RANKS) + 1
            weights = self.ranks ** -float(zipf)
            self.probs = weights / weights.sum()
        self._edges = np.cumsum(self.probs)[:-1]

    def draw(self, count: int, rng: np.random.Generator) -> Indices:
        """Rows, drawn independently."""
        if self.uniform:
            return rng.integers(self._rows, size=count)
        return np.searchsorted(self._edges, rng.random(count), "right")
