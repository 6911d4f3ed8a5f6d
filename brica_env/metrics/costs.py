"""How efficient a language is: in its lengths, and beside the information bottleneck."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, as_array, lengths
from ..errors import InputError, check_float, check_int
from .inputs import AUTO, Sequences, as_messages, coded, labels, undefined
from .topography import condensed, ranks_of

MOST_MEANINGS = 2000
BETAS = 1 + np.geomspace(200, 0.01, 60)
"""The prices of informativeness at which the frontier is found, from the dearest down."""
MOST_ITERATIONS = 40


class Correlation(NamedTuple):
    """Spearman's `r`, and its two-sided `p` over permutations."""

    r: float
    p: float


def length_frequency(
    messages: Sequences,
    frequencies: ArrayLike | None = None,
    eos: object = AUTO,
    *,
    permutations: int = 999,
    seed: int = 0,
) -> Correlation:
    """The correlation of the different messages' lengths with their frequencies.

    It is negative under Zipf's law of abbreviation, and positive in an anti-efficient code.

    Args:
        messages: A row of symbols for each item: an array, a table, lists or strings.
        frequencies: How often each row comes up. By default each counts once.
        eos: This symbol and all after it are dropped from a message. By default that is the 0
            which pads an array, if nothing else ever follows one. None keeps every symbol.
        permutations: How many random orders of the lengths to try.
        seed: Of those orders.

    Returns:
        `r` and `p`, or NaNs with an `UndefinedMetricWarning`.

    Examples:
        >>> length_frequency(["a", "b b", "c c c", "d d d d"], [8, 4, 2, 1]).r
        -1.0
    """
    said = coded(as_messages(messages, eos, by_word=True))
    weights = _prior(frequencies, len(said), "frequencies")
    kinds = labels(said)
    sides = (
        np.bincount(kinds, weights).round(12),
        lengths(said)[np.unique(kinds, return_index=True)[1]],
    )
    if len(sides[0]) < 3 or not all(map(np.ptp, sides)):
        why = "it needs three messages, whose lengths and whose frequencies vary"
        return Correlation(*[undefined("length against frequency", why)] * 2)
    a, b = ((own - own.mean()) / own.std() for own in map(ranks_of, sides))
    rng = np.random.default_rng(seed)
    chance = [a @ rng.permutation(b) for _ in range(check_int("permutations", permutations, 2))]
    reaching = 1 + (np.abs(chance) >= abs(a @ b) - 1e-9).sum()
    return Correlation(round(float(a @ b / len(a)), 12), float(reaching / (1 + permutations)))


class Efficiency(NamedTuple):
    """A language in the plane of the information bottleneck, in bits.

    Attributes:
        complexity: I(M; W), what an utterance tells of which meaning it was about.
        informativeness: I(W; U), what it tells of the things near that meaning.
        cost: I(M; U) - I(W; U), what is lost. Without distances it is the entropy H(M | W).
    """

    complexity: float
    informativeness: float
    cost: float


def efficiency(
    encoder: ArrayLike,
    distances: ArrayLike | None = None,
    prior: ArrayLike | None = None,
    sigma: float | None = None,
) -> Efficiency:
    """Complexity and informativeness, as in Zaslavsky et al. (2018).

    A meaning m stands for the things u near it, with p(u | m) in proportion to
    exp(-d(m, u)² / (2 sigma²)).

    Args:
        encoder: [meanings, utterances]: how often each utterance is said of each meaning, as counts
            or as probabilities.
        distances: Between the meanings, as a square matrix or as its upper triangle. By default no
            meaning is near any other.
        prior: How often each meaning comes up. By default all do equally.
        sigma: By default the mean distance from a meaning to the nearest other. The paper has 8 for
            colours in CIELAB.

    Returns:
        `complexity`, `informativeness` and `cost`.

    Examples:
        >>> efficiency([[1, 0], [1, 0], [0, 1], [0, 1]])
        Efficiency(complexity=1.0, informativeness=1.0, cost=1.0)
    """
    counts = as_array(encoder)
    if (
        counts.ndim != 2
        or not counts.size
        or counts.dtype.kind not in "biuf"
        or not (np.isfinite(counts).all() and counts.min() >= 0 and counts.any(axis=1).all())
    ):
        raise InputError("give `encoder` a row of counts or probabilities for each meaning")
    chances = _prior(prior, len(counts), "prior")
    beliefs = np.eye(len(counts)) if distances is None else _beliefs(distances, sigma)
    if len(beliefs) != len(counts):
        raise InputError(
            f"got {len(counts)} meanings, and distances of {len(beliefs)}; give the same"
        )
    joint = chances[:, None] * counts / counts.sum(axis=1, keepdims=True)
    told, most = _information(joint.T @ beliefs), _information(chances[:, None] * beliefs)
    return Efficiency(*(max(0.0, round(n, 12)) for n in (_information(joint), told, most - told)))


class Frontier(NamedTuple):
    """The most informative languages of each complexity, in bits, from the simplest up.

    Attributes:
        complexity: Of each.
        informativeness: Of each.
        betas: Each has the least complexity - beta * informativeness.
        sigma: The one that was used.
    """

    complexity: Floats
    informativeness: Floats
    betas: Floats
    sigma: float

    def gap(self, language: Efficiency) -> float:
        """The bits of informativeness that a language lacks for its complexity."""
        tangents = self.informativeness + (language.complexity - self.complexity) / self.betas
        most = min(tangents.min(), language.complexity, language.informativeness + language.cost)
        return max(0.0, float(most - language.informativeness))


def frontier(
    distances: ArrayLike, prior: ArrayLike | None = None, sigma: float | None = None
) -> Frontier:
    """The information-bottleneck frontier, by Blahut-Arimoto with reverse annealing.

    Args:
        distances: As in `efficiency`.
        prior: The same.
        sigma: The same.

    Returns:
        Its points, and their `gap` to any language.
    """
    from scipy.special import softmax

    beliefs = _beliefs(distances, sigma)
    chances = _prior(prior, len(beliefs), "prior")
    beliefs, chances = beliefs[chances > 0], chances[chances > 0]
    joint = np.diag(chances)  # It begins with a word for each meaning.
    points = []
    for beta in BETAS:
        before = math.inf
        for _ in range(MOST_ITERATIONS):
            words = joint.sum(axis=0)
            heard = joint.T @ beliefs / words[:, None]
            fits = np.log(words) + beta * beliefs @ np.log(heard + 1e-30).T
            joint = chances[:, None] * softmax(
                fits.clip(fits.max(axis=1, keepdims=True) - 60), axis=1
            )
            joint = _merged(joint)
            if abs(before - (before := _information(joint))) < 1e-3:
                break
        points.append((before, _information(joint.T @ beliefs)))
    complexity, informativeness = np.transpose(points[::-1])
    return Frontier(complexity, informativeness, BETAS[::-1], sigma or usual_sigma(distances))


def _merged(joint: Floats) -> Floats:
    """Without the words that nobody says, and with those that mean the same as one."""
    joint = joint[:, joint.sum(axis=0) > 1e-9]
    roots = np.sqrt(joint / joint.sum(axis=0))
    firsts = (roots.T @ roots > 1 - 1e-4).argmax(axis=0)
    return np.asarray(joint @ (firsts[:, None] == np.unique(firsts)))


def usual_sigma(distances: ArrayLike) -> float:
    """The mean distance from a meaning to the nearest that differs from it."""
    square = _square(distances)
    return float(np.where(square > 0, square, square.max() or 1).min(axis=1).mean())


def _square(distances: ArrayLike) -> Floats:
    from scipy.spatial.distance import squareform

    square: Floats = squareform(condensed(distances))
    if len(square) > MOST_MEANINGS or square.min() < 0:
        raise InputError(f"give distances of 0 or more, between at most {MOST_MEANINGS:,} meanings")
    return square


def _beliefs(distances: ArrayLike, sigma: float | None) -> Floats:
    """[meanings, things]: p(u | m)."""
    sigma = usual_sigma(distances) if sigma is None else check_float("sigma", sigma, 1e-12)
    near = np.exp(-np.square(_square(distances) / sigma).clip(max=120) / 2)
    return np.asarray(near / near.sum(axis=1, keepdims=True))


def _prior(given: ArrayLike | None, count: int, name: str) -> Floats:
    weights = np.ones(count) if given is None else as_array(given)
    is_numeric = weights.dtype.kind in "biuf" and np.isfinite(weights).all()
    if (
        weights.shape != (count,)
        or not is_numeric
        or (weights < 0).any()
        or (count and not weights.any())
    ):
        raise InputError(f"give `{name}` as {count:,} numbers of 0 or more, one for each row")
    return np.asarray(weights / (weights.sum() or 1))


def _information(joint: Floats) -> float:
    """Between the rows and the columns of a joint distribution, in bits."""
    from scipy.special import entr

    apart = entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum()
    return float((apart - entr(joint).sum()) / math.log(2))
