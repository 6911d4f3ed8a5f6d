"""Drawing the candidates of a referential game, about meanings or about items.

A sampler puts distractors beside each of some rows of a pool. Rows of one kind, such as those of
one meaning or of one class, are never distractors for each other.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Indices, as_array, spread
from ..errors import InputError
from ..io.usercode import Function, blaming, find_function

MOST_CANDIDATES = 100
"""Only items that are drawn evenly can be more."""
RESOLUTION = 2**48
"""Probabilities become whole numbers that add up to about this, so that no sum is rounded."""
WEIGHTS_AT_ONCE = 2**21
LOG_TIMES = np.linspace(-16, 6, 221)
"""The points of the integral in `OwnSampler.chance`."""


class GroupSampler:
    """Candidates that share a group. They are all drawn alike, and the target is any of them.

    So a Listener that hears nothing finds each candidate equally likely to be the target.

    The rows lie on a line, by way, group and kind, each as wide as it is likely. So a point on a
    group's stretch of the line draws one of its rows.

    Args:
        kinds: [rows].
        ways: [ways, rows] groups of at least `count` kinds. Each episode takes one of the ways.
        probs: [rows]. A row with 0 is in no group.
        count: Of the candidates.
    """

    def __init__(self, kinds: Indices, ways: Indices, probs: Floats, count: int) -> None:
        self._count = count
        rows = np.flatnonzero(probs)
        kinds, ways = kinds[rows], ways[:, rows]
        orders = np.array([np.lexsort((kinds, groups)) for groups in ways])
        self._rows = rows[orders].ravel()
        self._places = np.zeros((len(ways), len(probs)), np.intp)
        self._places[:, rows] = orders.argsort(axis=1) + len(rows) * np.arange(len(ways))[:, None]
        widths = np.ceil(probs / probs.sum() * RESOLUTION).astype(np.int64)
        self._edges = np.append(0, widths[self._rows].cumsum())
        self._kinds = self._stretches(kinds[orders])
        self._groups = self._stretches(np.take_along_axis(ways, orders, axis=1))

    def _stretches(self, labels: Indices) -> Indices:
        """[2, places]: the start and the width of the run of equal labels that each place is in."""
        is_first = (np.diff(labels, axis=1, prepend=-1) != 0).ravel()
        edges = np.append(self._edges[:-1][is_first], self._edges[-1])
        return np.array([edges[:-1], np.diff(edges)])[:, is_first.cumsum() - 1]

    def sets_with(self, rows: Indices, rng: np.random.Generator) -> Indices:
        """[len(rows), count]: each row and others of its group, in a random order."""
        places = np.zeros((self._count, len(rows)), np.intp)
        places[0] = self._places[rng.integers(len(self._places), size=len(rows)), rows]
        group_start, room = self._groups[:, places[0]]
        # A kind that has been drawn is cut out of the line. `cuts` says where on what is left.
        cuts, widths = np.zeros((2, self._count, len(rows)), np.int64)
        cuts[0], widths[0] = self._kinds[:, places[0]]
        for nth in range(1, self._count):
            room = room - widths[nth - 1]
            point = group_start + rng.integers(room)
            is_before = cuts[:nth] <= point
            skipped = (widths[:nth] * is_before).sum(axis=0)
            places[nth] = np.searchsorted(self._edges, point + skipped, "right") - 1
            start, widths[nth] = self._kinds[:, places[nth]]
            cuts[nth] = start - skipped
            cuts[:nth] -= widths[nth] * ~is_before
        return rng.permuted(self._rows[places.T], axis=1)

    def episodes(self, rows: Indices, rng: np.random.Generator) -> tuple[Indices, Indices]:
        """The candidates that some drawn rows lead to, and the place of the target among them."""
        return self.sets_with(rows, rng), rng.integers(self._count, size=len(rows))


class OwnSampler:
    """Distractors that are drawn one after another, by the weights that a user's function gives.

    Args:
        given: The function, or a reference to it.
        pool: What it is told of the rows: by name, an array with an entry for each.
        kinds: [rows].
        count: Of the candidates.
    """

    def __init__(
        self, given: Function | str, pool: Mapping[str, NDArray[Any]], kinds: Indices, count: int
    ) -> None:
        self._function = find_function("distractors", given)
        self._pool = pool
        for column in pool.values():
            column.flags.writeable = False
        self._kinds = kinds
        self._count = count

    def sets_with(self, rows: Indices, rng: np.random.Generator) -> Indices:
        """[len(rows), count]: each row and its distractors, in a random order."""
        parts = []
        for part in self._in_parts(rows):
            # Each row waits for an exponential time at the rate of its weight, and the first win.
            rates = self._weights(part) / rng.exponential(size=(len(part), len(self._kinds)))
            parts.append(np.sort(np.argpartition(-rates, self._count - 2)[:, : self._count - 1]))
        return rng.permuted(np.column_stack([rows, np.concatenate(parts)]), axis=1)

    def episodes(self, rows: Indices, rng: np.random.Generator) -> tuple[Indices, Indices]:
        """The candidates of some targets, and the place of each target among them."""
        sets = self.sets_with(rows, rng)
        return sets, (sets == rows[:, None]).argmax(axis=1)

    def chance(self, sets: Indices) -> float:
        """The success of the best Listener that hears nothing, if all targets are equally likely.

        It picks the candidate that was likeliest to draw the others. Those are drawn if they all
        come before the first of the rest, whose waiting time is integrated out (Kool et al. 2020).
        """
        count = self._count
        sets = sets[spread(len(sets), max(50, 10**8 // (count**2 * len(LOG_TIMES))))]
        times = np.exp(LOG_TIMES)
        likelihoods = []
        for part in self._in_parts(np.arange(sets.size)):
            weights = self._weights(sets.flat[part])
            at = np.arange(len(part))[:, None], sets[part // count]
            others = weights[at][np.arange(count) != part[:, None] % count].reshape(-1, count - 1)
            weights[at] = 0
            rates = others / np.maximum(weights.sum(axis=1, keepdims=True), 1e-100)
            density = np.tile(times * np.exp(-times), (len(part), 1))
            for rate in rates.T:
                density *= -np.expm1(-rate[:, None] * times)
            likelihoods.append(density.sum(axis=1))
        by_set = np.concatenate(likelihoods).reshape(sets.shape)
        return float((by_set.max(axis=1) / by_set.sum(axis=1)).mean())

    def _in_parts(self, values: Indices) -> Sequence[Indices]:
        size = max(1, WEIGHTS_AT_ONCE // len(self._kinds))
        return np.split(values, range(size, len(values), size))

    def _weights(self, rows: Indices) -> Floats:
        """[len(rows), pool], of which each row adds up to 1."""
        targets, places = np.unique(rows, return_inverse=True)
        shape = len(targets), len(self._kinds)
        with blaming("distractors", self._function):
            told = {name: column[targets] for name, column in self._pool.items()}
            weights = as_array(self._function(told, dict(self._pool))).astype(float)
            if weights.shape != shape or not (np.isfinite(weights).all() and weights.min() >= 0):
                raise InputError(
                    f"it returned the shape {list(weights.shape)} for {shape[0]:,} targets and a"
                    f" pool of {shape[1]:,}; it must give each pair a finite weight of 0 or more"
                )
            weights *= self._kinds[targets, None] != self._kinds
            counts = np.count_nonzero(weights, axis=1)
            if counts.min() < self._count - 1:
                raise InputError(
                    f"for '{told['name'][counts.argmin()]}' it allows {counts.min()} distractors in"
                    f" the split, where `candidates={self._count}` needs {self._count - 1}"
                )
        return np.asarray((weights / weights.sum(axis=1, keepdims=True))[places])


Sampler = GroupSampler | OwnSampler


def grouped(keys: Indices, least: int) -> Indices:
    """A group for each row, of at least `least` rows that share as many leading keys as can be.

    The groups do not overlap: if one row could draw another that could not draw it, a Listener
    could tell which of them is the target.
    """
    order = np.lexsort(keys.T[::-1])
    differs = np.logical_or.accumulate(np.diff(keys[order], axis=0, prepend=-1) != 0, axis=1)
    groups = np.full(len(keys), -1)
    for shared in reversed(differs.cumsum(axis=0).T):
        is_free = groups < 0
        is_enough = is_free & (np.bincount(shared, is_free)[shared] >= least)
        groups[is_enough] = groups.max() + 1 + shared[is_enough]
    # The few that are left join the next group in the order.
    placed = np.flatnonzero(groups >= 0)
    if len(placed):
        groups = groups[placed[np.searchsorted(placed[:-1], np.arange(len(keys)))]]
    return np.asarray(np.maximum(groups, 0)[order.argsort()])
