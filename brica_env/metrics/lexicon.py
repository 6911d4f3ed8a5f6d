"""A dictionary of a language, and how well it holds on meanings that it was not made from."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens, lengths
from ..errors import InputError
from .association import AssociationTest
from .forms import ANYWHERE, Span, holds
from .induction import LEAD, induce, rows_to_search
from .inputs import AUTO, Paired, Sequences, as_messages, as_rows, coded, require_pairs, undefined
from .slots import END, START, Order, Slot, word_order

MOST_ROWS = 3000
"""For the word order, and for each fold."""
FOLDS = 12
ENOUGH_UNITS = 80
"""No further fold is tried once so many have been held out."""


@dataclass(frozen=True)
class Entry:
    """A word or a run of words, and what it means.

    Attributes:
        form: The symbols.
        meaning: One or two attributes with their values. An attribute without a name is its place.
            A range of an ordered attribute is a text, such as "1 to 3".
        place: Where the form has that meaning: "anywhere", "place 2", "place 1 from the end" or
            "place 1 after first".
        precision: The share of the messages with the form whose meaning has those values.
        recall: The share of the meanings with those values whose message has the form.
        count: How many rows have both.
        examples: The numbers of the first few.
        position: The number in `place`, which is negative if it counts backwards. Or else None.
        marker: The word in `place`, if it has one.
    """

    form: tuple[Any, ...]
    meaning: dict[Any, Any]
    place: str
    precision: float
    recall: float
    count: int
    examples: tuple[int, ...]
    position: int | None = None
    marker: Any = None


class Reading(NamedTuple):
    """What a dictionary makes of some messages. Each array is [rows, attributes].

    Attributes:
        is_right: Whether the value that it reads, or the range, is the meaning's.
        chance: How likely that would be for another meaning.
        starts: Where the form stands that it reads, or -1 if it has to guess.
    """

    is_right: Mask
    chance: Floats
    starts: Indices


class HeldOut(NamedTuple):
    """How a dictionary does on meanings that it was not made from. The figures are shares.

    Attributes:
        rows: How many were tried.
        predicted: Of the messages whose every word follows from the meaning.
        read: Of the meanings that it reads whole from their messages.
        attributes: For each attribute, of the values that it reads right. Each unit counts once.
    """

    rows: int
    predicted: float
    read: float
    attributes: Floats


def dictionary(
    meanings: Sequences, messages: Sequences, eos: object = AUTO, *, seed: int = 0
) -> list[Entry]:
    """What each word or run of words means, the most informative first.

    It has entries only for attributes that pass a permutation test of the whole language. So a
    holistic or a random language has none. A form can mean a range of numbers.

    Args:
        meanings: A row of attributes for each item: an array, a table, lists, dicts or strings.
        messages: A row of symbols for each item: an array, a table, lists or strings.
        eos: This symbol and all after it are dropped from a message. By default that is the 0
            which pads an array, if nothing else ever follows one. None keeps every symbol.
        seed: Of the sample that is searched, in a large language. The figures are of all rows.

    Returns:
        The entries.

    Examples:
        >>> meanings = [{"colour": c, "shape": s} for c in "rgby" for s in "1234"]
        >>> entry = dictionary(meanings, [[m["shape"], m["colour"].upper()] for m in meanings])[0]
        >>> entry.form, entry.meaning, entry.precision
        (('1',), {'shape': '1'}, 1.0)
    """
    paired = Paired.of(meanings, messages, eos)
    return Lexicon(paired, np.random.default_rng(seed)).entries(paired) if len(paired) else []


class Lexicon:
    """The markers and the morphemes of some rows.

    Attributes:
        test: Says which attributes can have morphemes.
    """

    def __init__(self, paired: Paired, rng: np.random.Generator) -> None:
        self.order: Order = word_order(paired.sample(MOST_ROWS, rng), rng)
        self.markers = list(dict.fromkeys(self.order.markers.values()))
        self.test = AssociationTest(paired, self.markers, rng)
        self._search(paired, rng)

    def _search(self, paired: Paired, rng: np.random.Generator) -> None:
        source = self._source = paired.sample(rows_to_search(paired, self.test.told), rng)
        self.morphemes = induce(source, self.markers, self.test.told)
        self._is_said = [morpheme.starts(source.said) >= 0 for morpheme in self.morphemes]
        self._is_meant = [holds(source.meant, morpheme.concept) for morpheme in self.morphemes]

    def made_from(self, paired: Paired, rng: np.random.Generator) -> Self:
        """The morphemes of other rows, for the same attributes and markers."""
        other = copy(self)
        other._search(paired, rng)
        return other

    def entries(self, paired: Paired) -> list[Entry]:
        """The morphemes that mean something, measured on some rows."""
        entries = []
        for morpheme in (morpheme for morpheme in self.morphemes if morpheme.concept):
            slot = morpheme.slot
            is_said = morpheme.starts(paired.said) >= 0
            is_meant = holds(paired.meant, morpheme.concept)
            (right,) = (is_said & is_meant).nonzero()
            precision, usual = float(len(right) / is_said.sum()), is_meant.mean()
            if precision >= usual + LEAD * (1 - usual):
                entry = Entry(
                    tuple(paired.words[word - 1] for word in morpheme.words),
                    {paired.names[s.attribute]: _value(s, paired) for s in morpheme.concept},
                    place_text(slot, paired),
                    precision,
                    float(len(right) / is_meant.sum()),
                    len(right),
                    tuple(right[:3].tolist()),
                    slot.offset or None,
                    paired.words[slot.anchor - 1] if slot.anchor > 0 else None,
                )
                entries.append(entry)
        return entries

    def read(self, paired: Paired) -> Reading:
        """For each attribute the surest entry decides.

        Where none applies, it guesses the value that was commonest in that case.
        """
        source = self._source
        known, reading = self._read(source), self._read(paired)
        for attribute, values in enumerate(source.meant.T):
            unread = values[known.starts[:, attribute] < 0]
            usual = np.bincount(unread if len(unread) else values).argmax()
            rows = reading.starts[:, attribute] < 0
            reading.is_right[rows, attribute] = paired.meant[rows, attribute] == usual
            reading.chance[rows, attribute] = np.average(values == usual, weights=source.weights)
        return reading

    def _read(self, paired: Paired) -> Reading:
        """A word that has told one attribute is not used for another."""
        shape, weights = paired.meant.shape, self._source.weights
        reading = Reading(np.zeros(shape, bool), np.zeros(shape), np.full(shape, -1))
        is_free = np.ones(paired.said.shape, bool)
        sureness = [
            weights @ (is_said & is_meant) / (weights @ is_said + 1)
            for is_said, is_meant in zip(self._is_said, self._is_meant, strict=True)
        ]
        for nth in np.argsort(np.negative(sureness), kind="stable"):
            morpheme = self.morphemes[nth]
            starts = morpheme.starts(paired.said, is_free)
            is_open = reading.starts[:, [span.attribute for span in morpheme.concept]] < 0
            morpheme.take(is_free, np.where(is_open.any(axis=1), starts, -1))
            for span, is_own_open in zip(morpheme.concept, is_open.T, strict=True):
                at = is_own_open & (starts >= 0), span.attribute
                reading.starts[at] = starts[at[0]]
                reading.is_right[at] = span.holds(paired.meant)[at[0]]
                reading.chance[at] = np.average(span.holds(self._source.meant), weights=weights)
        return reading

    def predicts(self, paired: Paired) -> Mask:
        """Whether a message has the forms that its meaning usually gets, and no other words."""
        is_left = (paired.said != 0) & ~np.isin(paired.said, [slot.anchor for slot in self.markers])
        is_right = np.ones(len(paired), bool)
        named = set()
        for morpheme, *known in zip(self.morphemes, self._is_said, self._is_meant, strict=True):
            # A meaning's first form is its best. A further one has to come in most of its messages.
            least = 1 / 2 if morpheme.concept in named else 1 / 4
            named.add(morpheme.concept)
            if (known[0] & known[1]).sum() > least * known[1].sum():
                is_due = holds(paired.meant, morpheme.concept)
                is_right &= ~is_due | (morpheme.starts(paired.said) >= 0)
                morpheme.take(is_left, np.where(is_due, morpheme.starts(paired.said, is_left), -1))
        return np.asarray(is_right & ~is_left.any(axis=1))


def _value(span: Span, paired: Paired) -> Any:
    first, last = (paired.values[span.attribute][end - 1] for end in (span.first, span.last))
    return first if span.first == span.last else f"{first} to {last}"


def held_out(lexicon: Lexicon, paired: Paired, rng: np.random.Generator) -> HeldOut:
    """Cross-validation by unit."""
    units = int(paired.units.max()) + 1
    fold_of = rng.permutation(units)[paired.units] % FOLDS
    predicted: list[Mask] = []
    is_read: list[Mask] = []
    weights: list[Floats] = []
    for fold in range(min(units, FOLDS, 1 + ENOUGH_UNITS * FOLDS // units)):
        tried = paired.take(fold_of == fold).sample(MOST_ROWS, rng)
        other = lexicon.made_from(paired.take(fold_of != fold), rng)
        predicted.append(other.predicts(tried))
        is_read.append(other.read(tried).is_right)
        weights.append(tried.weights)
    right = np.concatenate(is_read)
    whole = float(np.concatenate(predicted).mean()), float(right.all(axis=1).mean())
    return HeldOut(len(right), *whole, np.average(right, 0, np.concatenate(weights)))


def place_text(slot: Slot, paired: Paired) -> str:
    """A slot in words."""
    if slot == ANYWHERE:
        return "anywhere"
    if slot.anchor in (START, END):
        return f"place {abs(slot.offset)}" + " from the end" * (slot.anchor == END)
    side = "after" if slot.offset > 0 else "before"
    return f"place {abs(slot.offset)} {side} {paired.words[slot.anchor - 1]}"


# Concept best match (Carmeli, Belinkov and Meir 2024).


MOST_PAIRS = 25_000_000
KEYS = ("match", "ambiguous", "paraphrase", "unmatched")


def concept_best_match(
    concepts: Sequences, messages: Sequences, eos: object = AUTO
) -> dict[str, float]:
    """Match words and concepts one to one, so that they occur together as often as possible.

    Args:
        concepts: For each item, the concepts that are true of it, such as "red square". Equal
            symbols are one concept, wherever they stand. In a dict or a DataFrame, each (key,
            value) is one, and in a row of zeros and ones, the place of each 1.
        messages: A row of symbols for each item: an array, a table, lists or strings.
        eos: This symbol and all after it are dropped from a message. By default that is the 0
            which pads an array, if nothing else ever follows one. None keeps every symbol.

    Returns:
        As shares of the sum of max(words, concepts) over the items: "match", the words whose
        concept is there; "ambiguous", those whose concept is not; and "paraphrase", those that
        have none. "unmatched" is the share of the concepts' occurrences that have no word.
    """
    given: Any = concepts
    if hasattr(given, "columns") and len(given.columns) > 1:
        is_one_hot = given.isin([0, 1]).all(axis=None) and len(given.columns) > 2
        given = given.to_numpy(int) if is_one_hot else given.to_dict("records")
    if isinstance(given, list) and given and all(isinstance(row, Mapping) for row in given):
        given = [[f"{key}={value}" for key, value in row.items()] for row in given]
    meant = as_rows(given, "concepts")
    if {symbol for row in meant for symbol in row} == {0, 1} and len(meant[0]) > 2:
        meant = [np.flatnonzero(row).tolist() for row in meant]
    if any(len(set(row)) < len(row) for row in meant):
        raise InputError(
            "an item has the same concept twice, so these are values of attributes; give each item"
            " as a dict, or all as a DataFrame"
        )
    said = as_messages(messages, eos, by_word=True)
    require_pairs(meant, said)
    if not any(meant) or not any(said):
        return dict.fromkeys(KEYS, undefined("concept best match", "it needs words and concepts"))
    return best_match(coded(meant), coded(said))


def best_match(concepts: Tokens, said: Tokens) -> dict[str, float]:
    """The same for ids from 1, padded with 0 in any place."""
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import csr_array

    def counts(tokens: Tokens) -> Any:
        rows, places = np.nonzero(tokens)
        ids = np.unique(tokens[rows, places], return_inverse=True)[1]
        return csr_array((np.ones(len(rows)), (rows, ids)), (len(tokens), ids.max() + 1))

    has_word, has_concept = counts(said), counts(concepts)
    if has_word.shape[1] * has_concept.shape[1] > MOST_PAIRS:
        raise InputError(f"words times concepts is over {MOST_PAIRS:,}; give a sample of the items")
    together = (has_word.T @ has_concept).toarray()
    words, partners = linear_sum_assignment(together, maximize=True)
    is_met = together[words, partners] > 0
    good = (has_word[:, words[is_met]] * (has_concept[:, partners[is_met]] > 0)).sum()
    matched = has_word[:, words[is_met]].sum()
    total = np.maximum(lengths(said), lengths(concepts)).sum()
    unmatched = 1 - has_concept[:, partners].sum() / has_concept.sum()
    figures = good / total, (matched - good) / total, (has_word.sum() - matched) / total, unmatched
    return dict(zip(KEYS, map(float, figures), strict=True))
