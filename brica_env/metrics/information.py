"""Metrics from information theory, in bits. Probabilities are the frequencies in the input."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Floats, Indices, Tokens, as_array
from ..errors import InputError
from .inputs import (
    AUTO,
    Paired,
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
_CLASSES = "put each into a few classes, as numpy.digitize does"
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
    require_discrete(meant, "meanings", _CLASSES)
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


# The causal influence of communication (Lowe et al. 2019).


def causal_influence(actions: ArrayLike, messages: ArrayLike | None = None) -> float:
    """How much the Listener's action depends on the message, when all else is held equal.

    It is the mutual information of message and action in each state, averaged over the states. A
    deaf Listener has 0.

    Args:
        actions: [states, messages, actions]: the chance of each action if a message is forced on
            the Listener in a state. Or [states, messages] whole numbers: the action that it takes.
        messages: [messages] or [states, messages]: how often each is said. By default equally.

    Returns:
        Bits.

    Examples:
        >>> causal_influence([[0, 1, 2, 3], [5, 5, 5, 5]])
        1.0
    """
    from scipy.special import entr

    given = as_array(actions)
    if given.ndim == 2 and given.dtype.kind in "iu" and given.size:
        ids = np.array([np.unique(row, return_inverse=True)[1] for row in given])
        given = ids[..., None] == np.arange(ids.max() + 1)
    if (
        given.ndim != 3
        or not given.size
        or given.min() < 0
        or not np.allclose(given.sum(axis=2), 1, atol=1e-4)
    ):
        raise InputError(
            "give [states, messages, actions] chances that add up to 1 over the actions, or"
            " [states, messages] whole numbers"
        )
    weights = np.ones(given.shape[1]) if messages is None else as_array(messages).astype(float)
    if weights.shape not in (given.shape[:2], given.shape[1:2]) or not (
        weights.min() >= 0 and weights.sum(axis=-1).all()
    ):
        raise InputError(f"give a frequency for each of the {given.shape[1]} messages")
    weights = np.broadcast_to(weights / weights.sum(axis=-1, keepdims=True), given.shape[:2])
    chances = given.astype(float)
    overall = entr(np.einsum("sm,sma->sa", weights, chances)).sum(axis=1)
    within = (weights * entr(chances).sum(axis=2)).sum(axis=1)
    return max(0.0, round(float((overall - within).mean() / math.log(2)), 12))


# Synonymy, homonymy, freedom of order and entanglement (Conklin and Smith 2023).


NAMES = ("synonymy", "homonymy", "freedom", "entanglement")


def variation(meanings: Sequences, messages: Sequences, eos: object = AUTO) -> dict[str, float]:
    """Four ways in which a language can differ from a fixed compositional one, each from 0 to 1.

    They come from the entropy of the symbol at each place, given an attribute's value.

    Args:
        meanings: A row of attributes for each item: an array, a table, lists, dicts or strings.
        messages: A row of symbols for each item: an array, a table, lists or strings.
        eos: This symbol and all after it are dropped from a message. By default that is the 0
            which pads an array, if nothing else ever follows one. None keeps every symbol.

    Returns:
        "synonymy": how uncertain a value's symbol is, at that value's best place. "freedom": the
        same at the one best place for all of an attribute's values. "homonymy": how uncertain a
        symbol's value is, at the attribute's best place. "entanglement": how far two attributes
        are told at the same places. One that is undefined is NaN, with a warning.
    """
    paired = Paired.of(meanings, messages, eos)
    columns = zip(paired.values, paired.meant.T, strict=True)
    rows = zip(*(np.array([None, *values], object)[ids] for values, ids in columns), strict=True)
    require_discrete(list(map(list, rows)), "meanings", _CLASSES)
    found = variation_of(paired)
    why = "too few of the attributes or of the symbols vary"
    return {name: undefined(name, why) if math.isnan(v) else v for name, v in found.items()}


def variation_of(paired: Paired) -> dict[str, float]:
    """The same for coded rows, without a warning."""
    symbols = len(np.unique(paired.said))
    columns = [values for values in paired.meant.T if len(np.unique(values[values > 0])) > 1]
    if symbols < 2 or not columns:
        return dict.fromkeys(NAMES, math.nan)
    entropies = [_entropies(values[values > 0], paired.said[values > 0]) for values in columns]
    by_value = [of_symbols / math.log(symbols) for of_symbols, _ in entropies]
    by_place = [own.mean(axis=0) for own in by_value]
    apart = [
        (abs(first - second) / np.maximum(np.maximum(first, second), 1e-12)).max()
        for first, second in combinations(by_place, 2)
    ]
    figures = (
        np.mean([own.min(axis=1).mean() for own in by_value]),
        np.mean([of_values.min() for _, of_values in entropies]),
        np.mean([own.min() for own in by_place]),
        1 - np.mean(apart) if apart else math.nan,
    )
    return {name: round(float(figure), 12) for name, figure in zip(NAMES, figures, strict=True)}


def _entropies(values: Tokens, said: Tokens) -> tuple[Floats, Floats]:
    """[values, places] entropies of the symbol, and [places] mean entropies of the value.

    The second weighs all values alike, and is a share of the most that it can be. A place at which
    the symbol never varies tells nothing, and so has the entropies of the least telling place.
    """
    from scipy.special import entr

    ids = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(ids)
    of_symbols = np.zeros((len(sizes), said.shape[1]))
    of_values = np.zeros(said.shape[1])
    for place, column in enumerate(said.T):
        symbols = np.unique(column, return_inverse=True)[1]
        pairs, counts = np.unique(symbols * len(sizes) + ids, return_counts=True)
        symbol, value = np.divmod(pairs, len(sizes))
        given_value = counts / sizes[value]
        of_symbols[:, place] = np.bincount(value, entr(given_value))
        given_symbol = given_value / np.bincount(symbol, given_value)[symbol]
        of_values[place] = np.bincount(symbol, entr(given_symbol)).mean() / math.log(len(sizes))
    varies = np.ptp(said, axis=0) > 0
    of_symbols[:, ~varies] = of_symbols.max()
    return of_symbols, of_values
