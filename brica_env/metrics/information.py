"""Metrics from information theory, in bits. Probabilities are the frequencies in the input."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Indices, Tokens
from .inputs import (
    AUTO,
    Sequences,
    as_messages,
    as_rows,
    coded,
    labels,
    require_certain_padding,
    require_discrete,
    require_pairs,
    undefined,
    without_one_hot,
)

Codes = NDArray[np.integer]
_SYMBOLS = "give symbols, such as the argmax of each"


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


def _wholes(meanings: Sequences, messages: Sequences, eos: object) -> tuple[Indices, Indices]:
    """A number for each distinct meaning, and one for each distinct message."""
    meant = as_rows(meanings, "meanings")
    said = as_messages(messages, eos)
    require_pairs(meant, said)
    require_discrete(said, "messages", _SYMBOLS)
    return labels(coded(meant)), labels(coded(said))


def message_entropy(messages: Sequences, eos: object = AUTO) -> float:
    """The entropy of whole messages.

    Args:
        messages: A row of symbols for each item: an array, a table, lists or strings.
        eos: This symbol and all after it are dropped from a message. By default that is the 0
            which pads an array, if nothing else ever follows one. None keeps every symbol.

    Returns:
        Bits, or NaN with an `UndefinedMetricWarning`.
    """
    rows = as_messages(messages, eos)
    require_discrete(rows, "messages", _SYMBOLS)
    return _entropy(labels(coded(rows))) if rows else undefined("entropy", "there are no messages")


def mutual_information(meanings: Sequences, messages: Sequences, eos: object = AUTO) -> float:
    """How much a whole message tells about a whole meaning.

    Args:
        meanings: A row of attributes for each item: an array, a table, lists or strings.
        messages: A row of symbols for each item, in any of those forms.
        eos: This symbol and all after it are dropped from a message. By default that is the 0
            which pads an array, if nothing else ever follows one. None keeps every symbol.

    Returns:
        Bits, or NaN with an `UndefinedMetricWarning`.
    """
    meant, said = _wholes(meanings, messages, eos)
    if not len(meant):
        return undefined("mutual information", "there are no messages")
    return _information(meant, said)


def ambiguity(meanings: Sequences, messages: Sequences, eos: object = AUTO) -> float:
    """The share of pairs whose message is also used for another meaning.

    Args:
        meanings: A row of attributes for each item: an array, a table, lists or strings.
        messages: A row of symbols for each item, in any of those forms.
        eos: This symbol and all after it are dropped from a message. By default that is the 0
            which pads an array, if nothing else ever follows one. None keeps every symbol.

    Returns:
        A number from 0 to 1, or NaN with an `UndefinedMetricWarning`.
    """
    meant, said = _wholes(meanings, messages, eos)
    if not len(meant):
        return undefined("ambiguity", "there are no messages")
    firsts = np.unique(_joint(meant, said), return_index=True)[1]
    return float((np.bincount(said[firsts])[said] > 1).mean())


def _parts(meanings: Sequences, messages: Sequences, eos: object) -> tuple[Tokens, Tokens]:
    """[rows, attributes] and [rows, places] ids."""
    meant = without_one_hot(as_rows(meanings, "meanings"), "meanings")
    said = without_one_hot(as_messages(messages, eos, by_word=True), "messages")
    require_pairs(meant, said)
    require_discrete(meant, "meanings", "put each into a few classes, as numpy.digitize does")
    require_discrete(said, "messages", _SYMBOLS)
    return coded(meant), coded(said)


def _disentanglement(metric: str, information: Floats, entropies: Floats) -> float:
    """Over features that vary: the mean lead of the attribute that each tells most about.

    Args:
        metric: Its name.
        information: [attributes, features]. What each feature of a message tells of each attribute.
        entropies: [features].
    """
    if len(information) < 2:
        return undefined(metric, "it compares attributes, and the meanings have fewer than two")
    varies = entropies > 1e-12
    if not varies.any():
        return undefined(metric, "the messages do not vary in it")
    second, first = np.sort(information, axis=0)[-2:, varies]
    return round(float(((first - second) / entropies[varies]).mean()), 12)


def posdis(meanings: Sequences, messages: Sequences, eos: object = AUTO) -> float:
    """Positional disentanglement: 1 when each place in a message stands for one attribute.

    Args:
        meanings: A row of attributes for each item: an array, a table, lists or strings.
        messages: A row of symbols for each item, in any of those forms.
        eos: This symbol and all after it are dropped from a message. By default that is the 0
            which pads an array, if nothing else ever follows one. None keeps every symbol.

    Returns:
        A number from 0 to 1, or NaN with an `UndefinedMetricWarning`.
    """
    meant, said = _parts(meanings, messages, eos)
    entropies = np.array([_entropy(place) for place in said.T])
    information = [[_information(place, values) for place in said.T] for values in meant.T]
    return _disentanglement("posdis", np.array(information), entropies)


def bosdis(meanings: Sequences, messages: Sequences, eos: object = AUTO) -> float:
    """Bag-of-symbols disentanglement: 1 when the count of each symbol stands for one attribute.

    Args:
        meanings: A row of attributes for each item: an array, a table, lists or strings.
        messages: A row of symbols for each item, in any of those forms.
        eos: This symbol and all after it are dropped from a message. By default that is the 0
            which pads an array, if nothing else ever follows one. None keeps every symbol.

    Returns:
        A number from 0 to 1, or NaN with an `UndefinedMetricWarning`.
    """
    messages = list(messages) if isinstance(messages, Iterator) else messages
    require_certain_padding(messages, eos)
    meant, said = _parts(meanings, messages, eos)
    rows, places = np.nonzero(said)
    pairs, counts = np.unique(
        said[rows, places].astype(np.int64) * len(said) + rows, return_counts=True
    )
    symbols, rows = np.divmod(pairs, max(1, len(said)))
    entropies = _entropies_of_counts(symbols, counts, rows, np.zeros(len(said), np.int32))
    information = [entropies - _entropies_of_counts(symbols, counts, rows, v) for v in meant.T]
    return _disentanglement("bosdis", np.array(information), entropies)


def _entropies_of_counts(symbols: Codes, counts: Codes, rows: Codes, given: Codes) -> Floats:
    """For each symbol, the entropy of its count in a message, given a value for each row.

    Only the (symbol, count, row) of counts above 0 are listed, so a large vocabulary costs nothing.
    """
    if not len(symbols):
        return np.zeros(0)
    sizes = np.bincount(given)
    cells = symbols * len(sizes) + given[rows]
    entropies = np.zeros(symbols.max() + 1)
    present, totals = np.unique(cells, return_counts=True)
    counted, frequencies = np.unique(_joint(cells, counts), return_counts=True)
    with_zero = present, sizes[present % len(sizes)] - totals
    with_more = counted // (counts.max() + 1), frequencies
    for cell, times in (with_zero, with_more):
        surprisals = np.log2(sizes[cell % len(sizes)] / np.maximum(times, 1))
        np.add.at(entropies, cell // len(sizes), times * surprisals / len(given))
    return entropies
