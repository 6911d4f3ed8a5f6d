"""From a language's definition to its weighted layouts."""

import math
from collections.abc import Iterator
from itertools import chain, permutations, product

from ..arrays import fixed_shuffle
from ..errors import InputError
from ..worlds.slots import COMMAND, MARKER, QUANTIFIER, Layout, Weighted, merged, slot, with_drops
from .spec import Part, Spec

MAX_LAYOUTS = 1_000_000


def layouts_of(spec: Spec) -> dict[int, Weighted]:
    """For each number of segments, the layouts that the language uses and their weights."""
    counts = spec.space.segment_counts
    size = sum(_upper_bound(part, count) for part in spec.mix for count in counts)
    if size > MAX_LAYOUTS:
        raise InputError(
            f"{spec.name} would have {size:,} layouts, over the limit of {MAX_LAYOUTS:,};"
            " lower max_segments or list fewer orders"
        )
    return {
        count: merged(
            (layout, part.weight * weight)
            for part in spec.mix
            for layout, weight in _part_layouts(part, count).items()
        )
        for count in counts
    }


def _upper_bound(part: Part, count: int) -> int:
    size = 1 if isinstance(part.orders, str) else len(part.orders)
    if part.orders == "free":
        size = math.factorial(count)
    size <<= 0 if part.syntax == "phrases" else count
    size *= count if part.syntax == "long-distance" else 1
    markers = count if part.syntax == "phrases" else 2 * count
    return size << (markers if part.drop_markers else 0)


def _orders(part: Part, count: int) -> Weighted:
    """Phrase orders. A shorter trajectory keeps the relative order of the longest."""
    if part.orders == "free":
        return dict.fromkeys(permutations(range(count)), 1.0)
    if isinstance(part.orders, str):
        return {tuple(range(count))[:: 1 if part.orders == "forward" else -1]: 1.0}
    weights = part.order_weights or [1.0] * len(part.orders)
    shortened = [tuple(n - 1 for n in order if n <= count) for order in part.orders]
    return merged(zip(shortened, weights, strict=True))


def _part_layouts(part: Part, count: int) -> Weighted:
    local: Weighted = {}
    split: Weighted = {}
    for order, weight in _orders(part, count).items():
        for chunks in _chunkings(part, order):
            local[tuple(chain(*chunks))] = weight
            if part.syntax == "long-distance":
                for at in range(0, len(chunks) - 2, 2):
                    head, tail, *inner = chunks[at : at + 4]
                    wrapped = chain(*chunks[:at], head, *inner, tail, *chunks[at + 4 :])
                    split[tuple(wrapped)] = weight
    if part.control is not None:
        # Every control has half as many layouts as the local language, in its language's ratio.
        size = len(local) // 2
        from_split = round(size * len(split) / (len(local) + len(split)))
        local = _subset(local, size - from_split, part.control, bool(split), 0)
        split = _subset(split, from_split, part.control, True, 1)
    if part.split_share is not None and split:
        local = merged(local.items(), 1 - part.split_share)
        split = merged(split.items(), part.split_share)
    return merged(
        (shorter, weight * chance)
        for layout, weight in (local | split).items()
        for shorter, chance in with_drops(layout, part.drop_markers)
    )


def _chunkings(part: Part, order: Layout) -> Iterator[list[Layout]]:
    """The ways to fill a phrase order, as chunks that stay whole: phrases, or half phrases."""

    def chunk(segment: int, *kinds: int) -> Layout:
        if part.markers:
            kinds = (MARKER, *kinds)
        return tuple(slot(segment, kind) for kind in kinds)

    if part.syntax == "phrases":
        yield [chunk(segment, COMMAND, QUANTIFIER) for segment in order]
        return
    for inner in product(permutations((COMMAND, QUANTIFIER)), repeat=len(order)):
        yield [chunk(s, kind) for s, kinds in zip(order, inner, strict=True) for kind in kinds]


def _subset(layouts: Weighted, size: int, *seeds: int) -> Weighted:
    items = list(layouts.items())
    return dict(items[i] for i in sorted(fixed_shuffle(len(items), *seeds)[:size]))
