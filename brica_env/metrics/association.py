"""One permutation test of a whole language: which attributes do parts of the messages go with?

Each value of an attribute is matched with the form that correlates with it most. The attribute's
statistic is the mean of those correlations. It is compared with that in languages whose meanings
have swapped all their messages, which are holistic. So no single entry has to be significant.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Indices, lengths
from .forms import LONGER, Forms, concepts_of
from .inputs import Paired
from .slots import Slot

LEVEL = 0.03
"""Of every test behind a sentence. It leaves room below 5% for tests that are only approximate."""
FEW_UNITS = 12
"""Beyond so many, there is power to spare, and the level falls with their square root."""
MOST_UNITS = 400
MOST_WORDS = 40_000
MOST_FORMS = 1000
PERMUTATIONS = 199, 999
WORK = 2e9
"""A small language gets as many permutations as this many multiplications allow."""
NOISE = 0.35
PLANTED = 20


class AssociationTest:
    """The test, on a sample of a large language.

    Attributes:
        p: By attribute, adjusted for their number. It lacks any whose values do not repeat.
        told: The attributes that have passed.
    """

    def __init__(self, paired: Paired, markers: Sequence[Slot], rng: np.random.Generator) -> None:
        from scipy.sparse import csr_array

        paired = paired.take(rng.permutation(paired.units.max() + 1)[paired.units] < MOST_UNITS)
        paired = paired.sample(max(50, int(MOST_WORDS / (lengths(paired.said).mean() + 1))), rng)
        self._paired = paired
        self._firsts = np.unique(paired.units, return_index=True)[1]
        self._by_unit = csr_array((np.ones(len(paired)), (np.arange(len(paired)), paired.units)))
        forms = Forms(paired, markers)
        distinct = forms.distinct()
        distinct = distinct[np.argsort(-forms.shares.sum(axis=1)[distinct], kind="stable")]
        distinct = distinct[:MOST_FORMS]
        shares = (forms.shares[distinct] @ self._by_unit).toarray()

        concepts, flags = concepts_of(paired, range(len(paired.names)), has_pairs=False)
        holds = flags[self._firsts].toarray()
        self._concepts = _standardised(holds.T).T / len(holds)
        owners = np.array([concept[0].attribute for concept in concepts], int)
        self._covers = {
            int(a): (owners == a, *np.unique(holds[:, owners == a] > 0, axis=0, return_counts=True))
            for a in np.unique(owners)
        }
        count = int(np.clip(WORK / max(shares.size * len(concepts), 1), *PERMUTATIONS))
        self._orders = np.tile(np.arange(len(holds)), (1 + count, 1))
        self._orders[1:] = rng.permuted(self._orders[1:], axis=1)
        self._best = self._best_fits(shares, forms.firsts.sizes[distinct], self._orders)
        self.p = dict(zip(self._covers, self._p_values(self._best).tolist(), strict=True))
        self._level = LEVEL * min(1, (FEW_UNITS / len(holds)) ** 0.5)
        self.told = [attribute for attribute, p in self.p.items() if p <= self._level]

    def _best_fits(self, shares: Floats, sizes: Indices, orders: Indices) -> NDArray[np.float32]:
        """[orders, concepts]: each one's highest correlation with any of [forms, units]."""
        scores = _standardised(shares) * (1 + LONGER * sizes[:, None]).astype(np.float32)
        size = max(scores.shape) * self._concepts.shape[1] * len(orders)
        best = []
        for own in np.array_split(orders, min(len(orders), 1 + size // 1_000_000)):
            fits = scores @ self._concepts[own.T].reshape(own.shape[1], -1)
            best.append(fits.max(axis=0, initial=0).reshape(len(own), -1))
        return np.concatenate(best)

    def _p_values(self, best: NDArray[np.float32]) -> Floats:
        """Adjusted by the step-down maximum of the attributes' z-scores (max-T).

        A meaning counts with the best of the concepts that it has, since ranges overlap.
        """
        if not self._covers:
            return np.zeros(0)
        statistics = np.column_stack(
            [
                sum(
                    n * best[:, is_own][:, has].max(axis=1, initial=0)
                    for has, n in zip(*kinds, strict=True)
                )
                for is_own, *kinds in self._covers.values()
            ]
        ).astype(float)
        z = (statistics - statistics.mean(axis=0)) / statistics.std(axis=0).clip(1e-3)
        weakest_first = z[0].argsort(kind="stable")
        maxima = np.maximum.accumulate(z[:, weakest_first], axis=1)
        p = (maxima >= z[0, weakest_first] - 1e-3).mean(axis=0)
        return np.asarray(np.maximum.accumulate(p[::-1])[::-1][weakest_first.argsort()])

    def would_find(self, noise: float, rng: np.random.Generator) -> bool:
        """Whether the test would have found a grammar on these rows, in 19 of 20 cases.

        Two kinds are planted among the language's own forms. One has a stem for one attribute, and
        a share `noise` of its messages is about another meaning. The other has a word for every
        value, and that share of its meanings are exceptions.
        """
        paired, attributes = self._paired, list(self._covers)
        if not attributes:
            return False
        stems = {attribute: self._stems(attribute) for attribute in attributes}
        misses = np.zeros(2)
        for nth in range(PLANTED if noise else len(attributes)):
            meant = np.where(
                rng.permutation(len(paired)) < noise * len(paired),
                rng.choice(paired.units, len(paired)),
                paired.units,
            )
            swapped: Any = (
                stems[attributes[nth % len(attributes)]][:, meant] * paired.weights
            ) @ self._by_unit
            is_regular = rng.permutation(len(self._firsts)) >= noise * len(self._firsts)
            for kind, shares in enumerate([swapped, np.vstack([*stems.values()]) * is_regular]):
                orders = self._orders[: 1 + PERMUTATIONS[0]]
                planted = self._best_fits(shares, np.ones(len(shares), np.intp), orders)
                best = np.maximum(self._best[: len(orders)], planted)
                misses[kind] += self._p_values(best).min() > self._level
            if misses.max() > bool(noise):
                return False
        return True

    def _stems(self, attribute: int) -> Floats:
        """[values, units] flags. If ordered values hardly repeat, a stem has a third of them."""
        ids = self._paired.meant[self._firsts, attribute]
        if attribute in self._paired.ordered and 2 * len(set(ids)) > len(ids):
            ids = (ids > 0) * (1 + 3 * np.searchsorted(np.sort(ids), ids) // len(ids))
        return np.asarray(np.setdiff1d(ids, 0)[:, None] == ids, float)


def _standardised(shares: Floats) -> NDArray[np.float32]:
    """Each row as if it were a flag, so that a rare slip correlates with nothing."""
    means = shares.mean(axis=1, keepdims=True)
    return np.asarray((shares - means) / np.sqrt((means * (1 - means)).clip(1e-9)), np.float32)
