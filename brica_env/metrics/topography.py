"""Topographic similarity: do similar meanings get similar messages?"""

import math
from collections.abc import Callable, Iterator
from itertools import permutations as all_orders
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from ..arrays import Floats, Indices, Tokens, as_array
from ..errors import InputError, check_choice, check_int
from ..vocabulary import EOS, SOS
from .inputs import (
    AUTO,
    Rows,
    Sequences,
    as_messages,
    as_rows,
    coded,
    require_certain_padding,
    require_discrete,
    require_pairs,
    undefined,
    unpadded,
    without_one_hot,
)

Distance = str | Callable[[list[Any], list[Any]], float]
_PAIRS_AT_ONCE = 20_000


def _spelt(tokens: Tokens) -> NDArray[Any]:
    """Each row as a string with a character for each id, which RapidFuzz compares fastest."""
    return np.array(["".join(map(chr, filter(None, row))) for row in tokens.tolist()], object)


def _levenshtein(a: NDArray[Any], b: NDArray[Any]) -> Floats:
    return np.asarray(process.cpdist(a.tolist(), b.tolist(), scorer=Levenshtein.distance), float)


def edit_distances(a: Tokens, b: Tokens) -> Floats:
    """The Levenshtein distance between each pair of rows."""
    return _levenshtein(_spelt(a), _spelt(b))


def relative_edit_distances(a: Tokens, b: Tokens) -> Floats:
    """The same as a share of the longer row, from 0 to 1."""
    return _relative(_spelt(a), _spelt(b))


def _cosine(a: Floats, b: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        cosines = (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))
    return np.asarray((1 - cosines).round(12))


def _edit(a: NDArray[Any], b: NDArray[Any]) -> Floats:
    mean_lengths = np.array([len(x) + len(y) for x, y in zip(a, b, strict=True)]) / 2
    return np.asarray(_levenshtein(a, b) / np.maximum(mean_lengths, 0.5))


def _relative(a: NDArray[Any], b: NDArray[Any]) -> Floats:
    scorer = Levenshtein.normalized_distance
    return np.asarray(process.cpdist(a.tolist(), b.tolist(), scorer=scorer, dtype=np.float64))


_MEASURES: dict[str, Callable[[Any, Any], Floats]] = {
    "hamming": lambda a, b: (a != b).sum(axis=1),
    "edit": _edit,
    "relative": _relative,
    "levenshtein": _levenshtein,
    "euclidean": lambda a, b: np.linalg.norm(a - b, axis=1),
    "cosine": _cosine,
}
_BY_EDITS = ("edit", "relative", "levenshtein")
_NUMERIC = ("euclidean", "cosine")


def distances_between(
    rows: Rows, what: str, distance: Distance, first: Indices, second: Indices
) -> Floats:
    """The distance of each row in `first` from its row in `second`."""
    if callable(distance):
        return np.array(
            [distance(rows[i], rows[j]) for i, j in zip(first, second, strict=True)], float
        )
    table: NDArray[Any]
    if distance in _NUMERIC:
        try:
            table = np.array(rows, float)
        except ValueError:
            raise InputError(
                f"the {distance} distance needs numbers, equally many a row; use edit"
            ) from None
        if distance == "euclidean" and len(table) ** 2 <= 4 * len(first):  # Most pairs are wanted.
            from scipy.spatial.distance import pdist, squareform

            return np.asarray(squareform(pdist(table))[first, second], float)
    else:
        require_discrete(rows, what, f'give {what[:-1]}_distance="euclidean" or "cosine"')
        table = _spelt(coded(rows)) if distance in _BY_EDITS else coded(rows)
    measure = _MEASURES[distance]
    parts = (slice(start, start + _PAIRS_AT_ONCE) for start in range(0, len(first), _PAIRS_AT_ONCE))
    return np.concatenate([measure(table[first[part]], table[second[part]]) for part in parts])


def _checked(distance: Distance) -> Distance:
    return distance if callable(distance) else check_choice("distance", distance, _MEASURES)


def topsim(
    meanings: Sequences,
    messages: Sequences,
    eos: object = AUTO,
    *,
    meaning_distance: Distance = "hamming",
    message_distance: Distance = "edit",
    correlation: str = "spearman",
    max_pairs: int = 500_000,
    seed: int = 0,
) -> float:
    """The correlation between the distances of meanings and those of their messages.

    Args:
        meanings: A row of attributes for each item: an array, a table, lists or strings.
        messages: A row of symbols for each item, in any of those forms.
        eos: This symbol and all after it are dropped from a message. By default that is the 0
            which pads an array, if nothing else ever follows one. None keeps every symbol.
        meaning_distance: "hamming", "edit" (Levenshtein over the mean of the two lengths),
            "relative" (over the longer length), "levenshtein", "euclidean", "cosine", or a
            function of two lists.
        message_distance: The same for messages.
        correlation: "spearman", or "pearson" as in the structure score of studies with people.
        max_pairs: With more pairs than this, that many are drawn at random.
        seed: Of that draw.

    Returns:
        A number from -1 to 1, or NaN with an `UndefinedMetricWarning`.

    Examples:
        >>> topsim([[0, 0], [0, 1], [1, 0], [1, 1]], ["a x", "a y", "b x", "b y"])
        1.0
    """
    correlation = check_choice("correlation", correlation, CORRELATIONS)
    meaning_distance = _checked(meaning_distance)
    message_distance = _checked(message_distance)
    messages = list(messages) if isinstance(messages, Iterator) else messages
    if message_distance in _BY_EDITS:
        require_certain_padding(messages, eos)
    if message_distance in _NUMERIC and isinstance(eos, str) and eos == AUTO:
        eos = None
    meant = as_rows(meanings, "meanings", by_word=not callable(meaning_distance))
    if meaning_distance in _BY_EDITS and not any(SOS in row or EOS in row for row in meant):
        meant = unpadded(meant)  # These are token ids, and not attributes.
    said = as_messages(messages, eos, by_word=not callable(message_distance))
    if not (callable(message_distance) or message_distance in _NUMERIC):
        said = without_one_hot(said, "messages")
    require_pairs(meant, said)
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
        distances = distances_between(rows, what, distance, first, second)
        if np.isnan(distances).any():
            return undefined("topsim", f"some {what} have no distance, as with a vector of zeros")
        if distances.min() == distances.max():
            return undefined("topsim", f"all {what} are equally far apart")
        sides.append(distances)
    return correlation_of(sides[0], sides[1], correlation)


# The correlation of two sets of distances, and Mantel's test of it.


CORRELATIONS = ("spearman", "pearson")
MOST_ITEMS = 5000


class Mantel(NamedTuple):
    """A correlation, beside those that permutations of the items give.

    Attributes:
        r: The correlation.
        z: How many of the permutations' standard deviations it lies above their mean.
        p: The share of the permutations, the true order among them, that reach it.
        shuffled: The permutations' mean.
    """

    r: float
    z: float
    p: float
    shuffled: float


def ranks_of(values: NDArray[Any]) -> Floats:
    """SciPy's `rankdata` does the same, but takes a second to import, and every run needs this."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[inverse])


def correlation_of(a: NDArray[Any], b: NDArray[Any], kind: str = "spearman") -> float:
    """Spearman's or Pearson's correlation, or NaN if either side is constant."""
    if a.min() == a.max() or b.min() == b.max():
        return math.nan
    sides = (ranks_of(a), ranks_of(b)) if kind == "spearman" else (a, b)
    return round(float(np.asarray(np.corrcoef(*sides))[0, 1]), 12)


def mantel(
    first: ArrayLike,
    second: ArrayLike,
    *,
    correlation: str = "pearson",
    permutations: int = 999,
    seed: int = 0,
) -> Mantel:
    """Test whether two sets of distances between the same items go together.

    Args:
        first: A square matrix of distances, or its upper triangle as SciPy's `pdist` gives it.
        second: Another, of the same items.
        correlation: "pearson" or "spearman".
        permutations: How many random orders of the items to try. If there are no more orders than
            that, all of them are tried.
        seed: Of those orders.

    Returns:
        `r`, `z`, `p` and `shuffled`, or NaNs with an `UndefinedMetricWarning`.
    """
    from scipy.spatial.distance import squareform

    correlation = check_choice("correlation", correlation, CORRELATIONS)
    check_int("permutations", permutations, 2)
    a, b = condensed(first), condensed(second)
    if len(a) != len(b):
        raise InputError(f"got {len(a):,} and {len(b):,} distances; give those of the same items")
    if len(a) < 3 or not np.ptp(a) or not np.ptp(b):
        return Mantel(
            *[undefined("the Mantel test", "it needs three items, and distances that vary")] * 4
        )
    if correlation == "spearman":
        a, b = ranks_of(a), ranks_of(b)
    a, b = ((side - side.mean()) / side.std() for side in (a, b))
    square, other = squareform(a), squareform(b)
    count = len(square)
    rng = np.random.default_rng(seed)
    orders = [np.arange(count), *(rng.permutation(count) for _ in range(permutations))]
    if count < 12 and math.factorial(count) <= permutations + 1:
        orders = list(map(np.array, all_orders(range(count))))
    rs = np.array([np.vdot(square.take(o, 0).take(o, 1), other) for o in orders]) / (2 * len(a))
    chance = rs if len(orders) != permutations + 1 else rs[1:]
    z = (rs[0] - chance.mean()) / chance.std() if chance.std() > 1e-12 else 0.0
    p = (rs >= rs[0] - 1e-12).mean()
    return Mantel(round(float(rs[0]), 12), float(z), float(p), float(chance.mean()))


def condensed(distances: ArrayLike) -> Floats:
    array = as_array(distances)
    is_numeric = array.dtype.kind in "biuf" and np.isfinite(array).all()
    if (
        is_numeric
        and array.ndim == 2
        and array.shape == array.T.shape
        and np.allclose(array, array.T)
    ):
        array = array[np.triu_indices(len(array), 1)]
    count = (1 + math.isqrt(1 + 8 * array.size)) // 2
    if not is_numeric or array.ndim != 1 or count * (count - 1) // 2 != array.size:
        raise InputError("give finite distances, as a symmetric matrix or as its upper triangle")
    if count > MOST_ITEMS:
        raise InputError(
            f"these distances are of over {MOST_ITEMS:,} items; give those of a sample"
        )
    return array.astype(float)
