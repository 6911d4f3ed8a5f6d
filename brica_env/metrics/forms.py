"""The two sides of a dictionary's entry.

A form is a run of words, anywhere in a message or in one position. A concept is a value of an
attribute, a range of its values, or the values of two attributes.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..arrays import Floats, Hashes, Indices, Mask, Tokens, fixed_hashes, lengths
from .inputs import Paired
from .slots import END, START, Slot

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LONGEST = 8
LONGEST_AT_A_PLACE = 3
LONGER = 0.04
"""What each further word adds to a form's score, so that a whole stem beats one of its letters."""
ANYWHERE = Slot(0, 0)
OFFSET_SPAN = 4096
"""It is more than the length of any message, so a slot can be one number."""
MOST_CLASSES = 24
"""A range begins and ends at one of this many quantiles."""
MOST_PAIRED = 12
"""With more attributes than this, a form can mean only one of them."""


class Occurrences(NamedTuple):
    """Each occurrence of some forms, with the form's key and its slot."""

    keys: Hashes
    rows: Indices
    starts: Indices
    sizes: Indices
    anchors: Indices
    offsets: Indices

    def take(self, kept: Indices) -> "Occurrences":
        return Occurrences._make(column[kept] for column in self)


def occurrences(said: Tokens, markers: Sequence[Slot]) -> Iterator[Occurrences]:
    """Every run of up to `LONGEST` words that has no marker in it, once for each kind of slot."""
    counts = lengths(said)
    usable = np.where(np.isin(said, [slot.anchor for slot in markers]), 0, said)
    marked = {slot: slot.places(said) for slot in markers}
    rows, starts = np.nonzero(usable)
    hashes = np.zeros(len(rows), np.uint64)
    for size in range(1, LONGEST + 1):
        is_inside = starts + size <= counts[rows]
        rows, starts, hashes = rows[is_inside], starts[is_inside], hashes[is_inside]
        last = usable[rows, starts + size - 1]
        rows, starts, hashes = rows[last > 0], starts[last > 0], hashes[last > 0]
        if not len(rows):
            return
        hashes = fixed_hashes(hashes[:, None], last[last > 0])
        everywhere = np.arange(len(rows))
        slots = [(ANYWHERE.anchor, everywhere, 0 * starts)]
        if size <= LONGEST_AT_A_PLACE:
            slots.append((START, everywhere, starts + 1))
            slots.append((END, everywhere, starts - counts[rows]))
        for slot, places in marked.items():
            (there,) = (starts == places[rows]).nonzero()
            slots.append((slot.anchor, there, np.full(len(there), slot.offset)))
        for anchor, kept, offsets in slots:
            keys = fixed_hashes(
                hashes[kept, None], (anchor - END) * 2 * OFFSET_SPAN + offsets + OFFSET_SPAN
            )
            sizes, own = np.full((2, len(kept)), [[size], [anchor]])
            yield Occurrences(keys, rows[kept], starts[kept], sizes, own, offsets)


class Forms:
    """All the forms that occur more than once in some rows.

    Attributes:
        shares: [forms, rows]: a row's weight if it has the form.
        firsts: Each form's first occurrence.
    """

    def __init__(self, paired: Paired, markers: Sequence[Slot]) -> None:
        from scipy.sparse import csr_array

        none = Occurrences(np.zeros(0, np.uint64), *np.zeros((5, 0), np.intp))
        parts = zip(none, *occurrences(paired.said, markers), strict=True)
        found = Occurrences._make(map(np.concatenate, parts))
        found = found.take(np.lexsort((found.starts, found.rows, found.keys)))
        counts = np.unique(found.keys, return_counts=True)[1]
        self._found = found.take(np.flatnonzero(counts.repeat(counts) > 1))
        counts = counts[counts > 1]
        self._edges = np.append(0, counts.cumsum())
        where = np.arange(len(counts)).repeat(counts), self._found.rows
        self.shares = csr_array((np.ones(counts.sum()), where), (len(counts), len(paired)))
        self.shares.data = paired.weights[self.shares.indices]
        self.firsts = self._found.take(self._edges[:-1])

    def occurrences(self, form: int) -> Occurrences:
        return self._found.take(np.arange(self._edges[form], self._edges[form + 1]))

    def distinct(self) -> Indices:
        """Of forms that occur in the very same rows, the longest. Each is in more than one unit."""
        order = np.argsort(-self.firsts.sizes, kind="stable")
        order = order[self.shares.sum(axis=1)[order] > 1 + 1e-6]
        marks = self.shares @ np.random.default_rng(0).random(self.shares.shape[1])
        return order[np.sort(np.unique(marks[order].round(9), return_index=True)[1])]


class Span(NamedTuple):
    """The ids of an attribute from `first` to `last`. It wraps around if `last` is lower."""

    attribute: int
    first: int
    last: int

    def holds(self, meant: Tokens) -> Mask:
        ids = meant[:, self.attribute]
        sides = ids >= self.first, (ids <= self.last) & (ids > 0)
        return np.asarray(sides[0] & sides[1] if self.first <= self.last else sides[0] | sides[1])


Concept = tuple[Span, ...]


def holds(meant: Tokens, concept: Concept) -> Mask:
    """Whether each of some meanings has a concept."""
    found = np.ones(len(meant), bool)
    for span in concept:
        found &= span.holds(meant)
    return found


def concepts_of(
    paired: Paired, attributes: Sequence[int], has_pairs: bool
) -> tuple[list[Concept], "csr_array[Any]"]:
    """Those that several units have, the simplest first, and [rows, concepts] flags."""
    from scipy.sparse import csr_array

    pairs = combinations(attributes if has_pairs and len(attributes) <= MOST_PAIRED else (), 2)
    found = [own for attribute in attributes for own in _values(paired, (attribute,))]
    found += [own for a in attributes if a in paired.ordered for own in _ranges(paired, a)]
    found += [own for pair in pairs for own in _values(paired, pair)]
    weights: Floats = paired.weights
    found = [own for own in found if 1 + 1e-6 < weights[own[1]].sum() < weights.sum() - 1e-6]
    rows = np.concatenate([np.zeros(0, np.intp), *(own for _, own in found)])
    columns = np.arange(len(found)).repeat([len(own) for _, own in found])
    flags = csr_array((np.ones(len(rows)), (rows, columns)), (len(paired), len(found)))
    return [concept for concept, _ in found], flags


def _values(paired: Paired, group: tuple[int, ...]) -> Iterator[tuple[Concept, Indices]]:
    """Each value of one attribute, or each pair of values of two, with its rows."""
    ids = paired.meant[:, group].astype(np.int64)
    keys = ids[:, 0] << 32 | ids[:, -1]
    order = keys.argsort(kind="stable")
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    for start, count in zip(starts[counts > 1], counts[counts > 1], strict=True):
        if all(values := ids[order[start]].tolist()):
            yield tuple(map(Span, group, values, values)), order[start : start + count]


def _ranges(paired: Paired, attribute: int) -> Iterator[tuple[Concept, Indices]]:
    present = np.setdiff1d(paired.meant[:, attribute], 0)
    if len(present) < 3:
        return
    firsts = [1, *(int(own[0]) for own in np.array_split(present, MOST_CLASSES)[1:] if len(own))]
    lasts = [*(first - 1 for first in firsts[1:]), len(paired.values[attribute])]
    for first, last in product(firsts, lasts):
        wraps = attribute in paired.circular and first > last + 1
        if wraps or (first < last and (first, last) != (1, lasts[-1])):
            span = Span(attribute, first, last)
            yield (span,), np.flatnonzero(span.holds(paired.meant))
