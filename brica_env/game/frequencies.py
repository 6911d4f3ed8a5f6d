"""How often each target comes up."""

import warnings
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..arrays import Floats, Indices, Mask, fixed_shuffle
from ..errors import InputError, check_float, check_int
from ..languages.base import MAX_LENGTH

MAX_ZIPF = 10.0
LengthWeights = str | Sequence[float] | Mapping[int, float]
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

    def reweigh(
        self, lengths: Indices, weights: str | tuple[float, ...] | None, kept: Mask
    ) -> None:
        """Draw only the kept rows, and each length by its weight. Zipf holds within a length.

        Args:
            lengths: [rows], from 1.
            weights: As `checked_length_weights` returns them.
            kept: [rows].
        """
        if weights is None and kept.all():
            return
        probs = kept * (1.0 if self.uniform else self.probs)
        if weights is not None:
            totals = np.bincount(lengths, probs)
            wanted = np.ones(len(totals))
            if not isinstance(weights, str):
                wanted = np.array([0, *weights, *[0] * len(totals)], float)
            probs = probs * wanted[lengths] / np.where(totals, totals, 1)[lengths]
        if not probs.any():
            present = np.unique(lengths[kept]).tolist()
            raise InputError(
                f"no target is left to draw; give a weight to one of the lengths {present}"
            )
        if isinstance(weights, tuple):
            absent = np.setdiff1d(np.flatnonzero(weights) + 1, lengths[kept]).tolist()
            if absent:
                warnings.warn(
                    f"no target here has the lengths {absent}, so their weights are left out",
                    stacklevel=2,
                )
        self.uniform = False
        self.probs = probs / probs.sum()
        # Ending at the last row that can come up keeps rounding from reaching one that cannot.
        self._edges = np.cumsum(self.probs)[: np.flatnonzero(probs)[-1]]

    def draw(self, count: int, rng: np.random.Generator) -> Indices:
        """Rows, drawn independently."""
        if self.uniform:
            return rng.integers(self._rows, size=count)
        return np.searchsorted(self._edges, rng.random(count), "right")


def checked_length_weights(given: object) -> str | tuple[float, ...] | None:
    """None, "even", or a weight for each length from 1."""
    if given is None:
        return None
    if isinstance(given, str) and given.strip().lower() == "even":
        return "even"
    if isinstance(given, Mapping):
        by_length = {check_int("a length", key, 1, MAX_LENGTH): given[key] for key in given}
        given = [by_length.get(length + 1, 0) for length in range(max(by_length, default=0))]
    if callable(given):
        raise InputError("length_weights takes no function; pass that as `trajectories`")
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f'length_weights must be "even" or numbers such as [3, 1], not {given!r}')
    return tuple(check_float("a length's weight", weight, 0, 1e100) for weight in given)
