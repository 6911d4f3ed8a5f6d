"""Metrics from information theory, in bits. Probabilities are the frequencies in the input."""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Indices, Tokens
from .inputs import Sequences, as_rows, coded, labels, paired, undefined

Codes = NDArray[np.integer]


def entropy_of_counts(counts: Indices) -> float:
    """The entropy of a distribution given by positive counts."""
    shares = counts / counts.sum()
    return float((shares * np.log2(1 / shares)).sum())


def _entropy(values: Codes) -> float:
    return entropy_of_counts(np.unique(values, return_counts=True)[1])


def _joint(a: Codes, b: Codes) -> Codes:
    return a.astype(np.int64) * (int(b.max()) + 1) + b


def _information(a: Codes, b: Codes) -> float:
    return max(0.0, _entropy(a) + _entropy(b) - _entropy(_joint(a, b)))


def message_entropy(messages: Sequences, eos: object = None) -> float:
    """The entropy of whole messages.

    Args:
        messages: A row of symbols for each item: an array, a tensor, lists or strings.
        eos: This symbol and all after it are dropped from a message. Give 0 for padded arrays.

    Returns:
        Bits, or NaN with an `UndefinedMetricWarning`.
    """
    rows = as_rows(messages, eos)
    return _entropy(labels(coded(rows))) if rows else undefined("entropy", "there are no messages")


def mutual_information(meanings: Sequences, messages: Sequences, eos: object = None) -> float:
    """How much a whole message tells about a whole meaning.

    Args:
        meanings: A row of attributes for each item: an array, a tensor, lists or strings.
        messages: A row of symbols for each item, in any of those forms.
        eos: This symbol and all after it are dropped from a message. Give 0 for padded arrays.

    Returns:
        Bits, or NaN with an `UndefinedMetricWarning`.
    """
    meant, said = (labels(coded(side)) for side in paired(meanings, messages, eos))
    if not len(meant):
        return undefined("mutual information", "there are no messages")
    return _information(meant, said)


def ambiguity(meanings: Sequences, messages: Sequences, eos: object = None) -> float:
    """The share of pairs whose message is also used for another meaning.

    Args:
        meanings: A row of attributes for each item: an array, a tensor, lists or strings.
        messages: A row of symbols for each item, in any of those forms.
        eos: This symbol and all after it are dropped from a message. Give 0 for padded arrays.

    Returns:
        A number from 0 to 1, or NaN with an `UndefinedMetricWarning`.
    """
    meant, said = (labels(coded(side)) for side in paired(meanings, messages, eos))
    if not len(meant):
        return undefined("ambiguity", "there are no messages")
    firsts = np.unique(_joint(meant, said), return_index=True)[1]
    return float((np.bincount(said[firsts])[said] > 1).mean())


def _disentanglement(metric: str, meanings: Tokens, features: Tokens) -> float:
    """Over features that vary: the mean lead of the attribute that each tells most about."""
    if meanings.shape[1] < 2:
        return undefined(metric, "it compares attributes, and the meanings have fewer than two")
    gaps = []
    for feature in features.T:
        if (entropy := _entropy(feature)) > 0:
            *_, second, first = sorted(_information(feature, attribute) for attribute in meanings.T)
            gaps.append((first - second) / entropy)
    return float(np.mean(gaps)) if gaps else undefined(metric, "the messages do not vary in it")


def posdis(meanings: Sequences, messages: Sequences, eos: object = None) -> float:
    """Positional disentanglement: 1 when each place in a message stands for one attribute.

    Args:
        meanings: A row of attributes for each item: an array, a tensor, lists or strings.
        messages: A row of symbols for each item, in any of those forms.
        eos: This symbol and all after it are dropped from a message. Give 0 for padded arrays.

    Returns:
        A number from 0 to 1, or NaN with an `UndefinedMetricWarning`.
    """
    meant, said = map(coded, paired(meanings, messages, eos))
    return _disentanglement("posdis", meant, said)


def bosdis(meanings: Sequences, messages: Sequences, eos: object = None) -> float:
    """Bag-of-symbols disentanglement: 1 when the count of each symbol stands for one attribute.

    Args:
        meanings: A row of attributes for each item: an array, a tensor, lists or strings.
        messages: A row of symbols for each item, in any of those forms.
        eos: This symbol and all after it are dropped from a message. Give 0 for padded arrays.

    Returns:
        A number from 0 to 1, or NaN with an `UndefinedMetricWarning`.
    """
    meant, said = map(coded, paired(meanings, messages, eos))
    counts = np.zeros((len(said), said.max(initial=0) + 1), np.int32)
    np.add.at(counts, (np.arange(len(said))[:, None], said), 1)
    return _disentanglement("bosdis", meant, counts[:, 1:])
