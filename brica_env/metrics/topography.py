"""Topographic similarity: do similar meanings get similar messages?"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Indices, Tokens, lengths
from ..errors import InputError, check_choice, check_int
from .inputs import Sequences, coded, paired, undefined

Distance = str | Callable[[list[Any], list[Any]], float]
_PAIRS_AT_ONCE = 20_000


def edit_distances(a: Tokens, b: Tokens) -> Floats:
    """The Levenshtein distance between each pair of rows."""
    a_lengths = lengths(a)
    b_lengths = lengths(b)
    # A row of the usual table, for every pair at once.
    costs = np.arange(b.shape[1] + 1, dtype=np.int32)[:, None].repeat(len(b), axis=1)
    distances = b_lengths.astype(float)
    others = np.ascontiguousarray(b.T)
    for i in range(a.shape[1]):
        costs[1:] = np.minimum(costs[1:] + 1, costs[:-1] + (others != a[:, i]))
        costs[0] = i + 1
        for j in range(b.shape[1]):
            np.minimum(costs[j + 1], costs[j] + 1, out=costs[j + 1])
        done = np.flatnonzero(a_lengths == i + 1)
        distances[done] = costs[b_lengths[done], done]
    return distances


def relative_edit_distances(a: Tokens, b: Tokens) -> Floats:
    """The same as a share of the longer row, from 0 to 1."""
    return edit_distances(a, b) / np.maximum(np.maximum(lengths(a), lengths(b)), 1)


def _cosine(a: Floats, b: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        cosines = (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))
    return np.asarray((1 - cosines).round(12))


_SYMBOLIC: dict[str, Callable[[Tokens, Tokens], Floats]] = {
    "hamming": lambda a, b: (a != b).sum(axis=1),
    "edit": lambda a, b: edit_distances(a, b) / np.maximum((lengths(a) + lengths(b)) / 2, 0.5),
    "levenshtein": edit_distances,
}
_NUMERIC: dict[str, Callable[[Floats, Floats], Floats]] = {
    "euclidean": lambda a, b: np.linalg.norm(a - b, axis=1),
    "cosine": _cosine,
}


def _distances(
    rows: list[list[Any]], distance: Distance, first: Indices, second: Indices
) -> Floats:
    if callable(distance):
        return np.array(
            [distance(rows[i], rows[j]) for i, j in zip(first, second, strict=True)], float
        )
    name = check_choice("distance", distance, [*_SYMBOLIC, *_NUMERIC])
    try:
        table: Any = coded(rows) if name in _SYMBOLIC else np.array(rows, float)
    except ValueError:
        raise InputError(
            f"the {name} distance needs numbers, equally many a row; use edit"
        ) from None
    measure = _SYMBOLIC.get(name) or _NUMERIC[name]
    parts = (slice(start, start + _PAIRS_AT_ONCE) for start in range(0, len(first), _PAIRS_AT_ONCE))
    return np.concatenate([measure(table[first[part]], table[second[part]]) for part in parts])


def _ranks(values: Floats) -> Floats:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[inverse])


def rank_correlation(a: NDArray[Any], b: NDArray[Any]) -> float:
    """Spearman's correlation, or NaN if either side is constant."""
    if a.min() == a.max() or b.min() == b.max():
        return math.nan
    return round(float(np.asarray(np.corrcoef(_ranks(a), _ranks(b)))[0, 1]), 12)


def topsim(
    meanings: Sequences,
    messages: Sequences,
    eos: object = None,
    *,
    meaning_distance: Distance = "hamming",
    message_distance: Distance = "edit",
    max_pairs: int = 500_000,
    seed: int = 0,
) -> float:
    """Spearman's correlation between the distances of meanings and those of their messages.

    Args:
        meanings: A row of attributes for each item: an array, a tensor, lists or strings.
        messages: A row of symbols for each item, in any of those forms.
        eos: This symbol and all after it are dropped from a message. Give 0 for padded arrays.
        meaning_distance: "hamming", "edit" (Levenshtein over the mean of the two lengths),
            "levenshtein", "euclidean", "cosine", or a function of two lists.
        message_distance: The same for messages.
        max_pairs: With more pairs than this, that many are drawn at random.
        seed: Of that draw.

    Returns:
        A number from -1 to 1, or NaN with an `UndefinedMetricWarning`.

    Examples:
        >>> topsim([[0, 0], [0, 1], [1, 0], [1, 1]], ["a x", "a y", "b x", "b y"])
        1.0
    """
    meant, said = paired(meanings, messages, eos)
    count = len(meant)
    if count < 3:
        return undefined("topsim", "it needs at least three meanings")
    if count * (count - 1) // 2 <= check_int("max_pairs", max_pairs, 2):
        first, second = np.triu_indices(count, 1)
    else:
        rng = np.random.default_rng(seed)
        first = rng.integers(count, size=max_pairs)
        second = (first + rng.integers(1, count, size=max_pairs)) % count
    sides = []
    for what, rows, distance in (
        ("meanings", meant, meaning_distance),
        ("messages", said, message_distance),
    ):
        distances = _distances(rows, distance, first, second)
        if np.isnan(distances).any():
            return undefined("topsim", f"some {what} have no distance, as with a vector of zeros")
        if distances.min() == distances.max():
            return undefined("topsim", f"all {what} are equally far apart")
        sides.append(distances)
    return rank_correlation(*sides)
