"""Layouts: orders of slots, where a slot is the marker, command or quantifier of one segment."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress, product

import numpy as np

from ..arrays import Tokens

MARKER, COMMAND, QUANTIFIER = 0, 1, 2
Layout = tuple[int, ...]
Weighted = dict[Layout, float]


def slot(segment: int, kind: int) -> int:
    """The code of a slot. Segments count from 0, and code 0 is padding."""
    return 1 + 3 * segment + kind


def segment_of(slots: Tokens) -> Tokens:
    """The segment of each slot, and -1 for padding."""
    return (slots - 1) // 3


def kind_of(slots: Tokens) -> Tokens:
    """MARKER, COMMAND or QUANTIFIER for each slot, and -1 for padding."""
    return np.where(slots > 0, (slots - 1) % 3, -1).astype(np.int32)


def merged(pairs: Iterable[tuple[Layout, float]], total: float = 1.0) -> Weighted:
    """Equal layouts joined, impossible ones left out, and the weights scaled to a total."""
    weights: Weighted = defaultdict(float)
    for layout, weight in pairs:
        weights[layout] += weight
    scale = total / (sum(weights.values()) or 1)
    return {layout: weight * scale for layout, weight in weights.items() if weight * scale > 0}


def with_drops(layout: Layout, drop: float) -> Iterator[tuple[Layout, float]]:
    """A layout with each of its markers kept or dropped, and the chance of that."""
    options = [
        ((True, 1 - drop), (False, drop)) if drop and (code - 1) % 3 == MARKER else ((True, 1.0),)
        for code in layout
    ]
    for choice in product(*options):
        kept, probs = zip(*choice, strict=True)
        yield tuple(compress(layout, kept)), math.prod(probs)
