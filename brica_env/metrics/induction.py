"""Finding what forms mean: count, select, ablate, repeat (CSAR; Boldt and Mortensen 2025).

The pair of a form and a concept that has the most mutual information is selected, and the words of
its occurrences are taken out. Unlike CSAR, this leaves the meaning in, since emergent languages
often say a thing twice.

Only attributes that have passed the `AssociationTest` are searched. So a value's first form needs
no test of its own, if it is mostly right and mostly used. Any other pair must have more information
than the best of all the pairs would have by chance.
"""

import heapq
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens, lengths
from .forms import (
    ANYWHERE,
    LONGER,
    MOST_CLASSES,
    MOST_PAIRED,
    Concept,
    Forms,
    Occurrences,
    concepts_of,
    holds,
)
from .inputs import Paired
from .slots import END, START, Slot

LEAD = 0.3
"""A form must take its meaning's chance at least this share of the way from the usual to 1."""
ALWAYS = 0.9
"""A word that is left over in this share of the messages is a fixed word, which means nothing."""
WORK = 2e6
"""The most of rows x words x concepts that are searched."""


class Morpheme(NamedTuple):
    """A form, by its word ids and their slot, and what it means."""

    slot: Slot
    words: tuple[int, ...]
    concept: Concept

    def starts(self, said: Tokens, is_free: Mask | None = None) -> Indices:
        """Where each message first has the form among its free words, or -1."""
        words = said if is_free is None else said * is_free
        room = words.shape[1] - len(self.words) + 1
        is_start = np.ones((len(said), room), bool)
        for nth, word in enumerate(self.words):
            is_start &= words[:, nth : nth + room] == word
        if self.slot != ANYWHERE:
            is_start &= self.slot.places(said)[:, None] == np.arange(room)
        return np.where(is_start.any(axis=1), is_start.argmax(axis=1), -1)

    def take(self, is_free: Mask, starts: Indices) -> None:
        """Use up its words in the messages whose start is not -1."""
        (rows,) = (starts >= 0).nonzero()
        is_free[rows[:, None], starts[rows, None] + np.arange(len(self.words))] = False


def rows_to_search(paired: Paired, attributes: Sequence[int]) -> int:
    """How many rows can be searched in about a second."""
    count = len(attributes)
    concepts = count * (count + 1) / 2 if count <= MOST_PAIRED else count
    classes = (min(len(paired.values[a]), MOST_CLASSES) for a in attributes if a in paired.ordered)
    concepts += sum(count**2 / 6 for count in classes)
    return max(200, int(WORK / max(lengths(paired.said).mean(), 1) / (concepts + 20)))


def induce(paired: Paired, markers: Sequence[Slot], attributes: Sequence[int]) -> list[Morpheme]:
    """The morphemes of some attributes, the most informative first, and then the fixed words."""
    return _Search(paired, markers, attributes).run() if attributes else []


class _Search:
    def __init__(self, paired: Paired, markers: Sequence[Slot], attributes: Sequence[int]) -> None:
        from scipy.sparse import csr_array

        self._paired = paired
        self._weights = paired.weights
        self._total = self._weights.sum()
        self._forms = Forms(paired, markers)
        self._concepts, self._holds = concepts_of(paired, attributes, has_pairs=True)
        self._sizes = self._weights @ self._holds
        self._owners = np.array(
            [own[0].attribute if len(own) == 1 else -1 for own in self._concepts]
        )
        self._is_unnamed = self._owners >= 0
        self._is_left = paired.said != 0
        self._by_chance = math.log(1 + len(self._forms.distinct()) * len(self._concepts))

        joint = (self._forms.shares @ self._holds).tocoo()
        form_sizes = self._forms.shares.sum(axis=1)
        gains = self._gains(joint.data, form_sizes[joint.row], joint.col, are_first=True)
        gains *= self._is_needed(joint, form_sizes)[joint.col]
        self._options = csr_array((gains, (joint.row, joint.col)), joint.shape)
        self._options.eliminate_zeros()
        self._common = np.flatnonzero(form_sizes >= ALWAYS * self._total)

    def _gains(
        self, joint: Floats, forms: Floats, concepts: Any, are_first: bool = False
    ) -> Floats:
        """The mutual information of each pair of a form and a concept, or 0 if it is no entry.

        A form that is not `are_first` has lost some of its occurrences to other morphemes.
        """
        sizes = self._sizes[concepts]
        usual = sizes / self._total
        (strong,) = ((joint > 1 + 1e-6) & (joint / forms - usual >= LEAD * (1 - usual))).nonzero()
        joint, forms, sizes = joint[strong], forms[strong], sizes[strong]
        information = _information(joint, forms, sizes, self._total)
        is_usual = (are_first | (2 * joint > forms + 1e-6)) & (2 * joint > sizes - 1e-6)
        is_entry = is_usual & self._is_unnamed[concepts[strong]]
        gains = np.zeros(len(usual))
        gains[strong] = information * (is_entry | (self._total * information > self._by_chance))
        return gains

    def _is_needed(self, joint: Any, form_sizes: Floats) -> Mask:
        """By concept. A range is not, if its values have forms of their own that fit as well.

        So two stems that share a letter are not taken for a range of ids.
        """
        forms, concepts = form_sizes[joint.row] / self._total, self._sizes[joint.col] / self._total
        spreads = np.sqrt((forms * (1 - forms) * concepts * (1 - concepts)).clip(1e-18))
        correlations = (joint.data / self._total - forms * concepts) / spreads
        best = np.zeros(len(self._concepts))
        np.maximum.at(
            best, joint.col, correlations * (1 + LONGER * self._forms.firsts.sizes[joint.row])
        )
        is_range = np.array([own[0].first != own[0].last for own in self._concepts], bool)
        of_values = np.zeros(len(best))
        for attribute in set(self._owners[is_range]):
            is_own = self._owners == attribute
            by_row = self._weights * (self._holds @ (best * (is_own & ~is_range)))
            of_values[is_own] = (by_row @ self._holds / self._sizes)[is_own]
        return np.asarray(~is_range | (best > of_values + 1e-9))

    def run(self) -> list[Morpheme]:
        """A form's gain mostly falls as words are taken, so it is recounted when it comes up."""
        options = self._options
        (forms,) = np.diff(options.indptr).nonzero()
        gains = np.maximum.reduceat(options.data, options.indptr[forms])
        heap = [self._rank(form, gain) for form, gain in zip(forms.tolist(), gains, strict=True)]
        heapq.heapify(heap)
        morphemes = []
        while heap:
            form = int(heapq.heappop(heap)[-1])
            left = self._left(form)
            gain, concept = self._best(form, left.rows)
            if not gain:
                continue
            if not heap or self._rank(form, gain) <= heap[0]:
                morphemes.append(self._morpheme(left, self._concepts[concept]))
                has_it = holds(self._paired.meant, self._concepts[concept])
                self._take(left, has_it[left.rows])
                self._is_unnamed &= (has_it @ self._holds == 0) | (
                    self._owners != self._owners[concept]
                )
            heapq.heappush(heap, self._rank(form, gain))  # It may have a second meaning.
        for form in sorted(self._common.tolist(), key=lambda form: self._rank(form, 0)):
            left = self._left(form)
            if self._weights[left.rows].sum() >= ALWAYS * self._total:
                morphemes.append(self._morpheme(left, ()))
                self._take(left, np.ones(len(left.rows), bool))
        return morphemes

    def _rank(self, form: int, gain: float) -> tuple[float, ...]:
        """Marked forms come first. Among equal gains the longer does, and then the simpler slot."""
        firsts = self._forms.firsts
        kind = {ANYWHERE.anchor: 1, START: 2, END: 3}.get(int(firsts.anchors[form]), 0)
        size, start = int(firsts.sizes[form]), int(firsts.starts[form])
        worth = round(float(gain) * (1 + LONGER * size), 9)
        return min(kind, 1), -worth, -size, kind, start, form

    def _left(self, form: int) -> Occurrences:
        """In each row, the first occurrence of a form whose words are all still there."""
        own = self._forms.occurrences(form)
        places = own.starts[:, None] + np.arange(own.sizes[0])
        (whole,) = self._is_left[own.rows[:, None], places].all(axis=1).nonzero()
        return own.take(whole[np.diff(own.rows[whole], prepend=-1) != 0])

    def _best(self, form: int, rows: Indices) -> tuple[float, int]:
        if len(rows) < 2:
            return 0.0, 0
        concepts = self._options.indices[slice(*self._options.indptr[form : form + 2])]
        weights = self._weights[rows]
        joint = (weights @ self._holds[rows])[concepts]
        gains = self._gains(joint, np.full(len(joint), weights.sum()), concepts)
        best = np.lexsort((concepts, -gains.round(9)))[0]  # The simplest concepts come first.
        return float(gains[best]), int(concepts[best])

    def _take(self, found: Occurrences, taken: Mask) -> None:
        places = found.starts[taken, None] + np.arange(found.sizes[0])
        self._is_left[found.rows[taken, None], places] = False

    def _morpheme(self, found: Occurrences, concept: Concept) -> Morpheme:
        _, row, start, size, anchor, offset = (int(column[0]) for column in found)
        words = self._paired.said[row, start : start + size]
        return Morpheme(Slot(anchor, offset), tuple(words.tolist()), concept)


def _information(joint: Floats, forms: Floats, concepts: Floats, total: float) -> Floats:
    """The mutual information of a form's presence and a concept's, in nats."""
    from scipy.special import entr

    margins = forms, total - forms, concepts, total - concepts
    cells = joint, forms - joint, concepts - joint, total - forms - concepts + joint
    apart, together = (sum(entr(n.clip(0) / total) for n in own) for own in (margins, cells))
    return np.asarray(apart - together)
