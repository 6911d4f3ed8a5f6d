"""Which place in a message tells which attribute.

A place is counted from the message's start, from its end, or from a marker: a word that says where
an attribute is told, as "first" does in "second up 1 first left 2".
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, Tokens, lengths
from .inputs import Paired

START, END = -1, -2
"""Anchors that are no word. Any other anchor is a word's id."""
MOST_PLACES = 40
MOST_ANCHORS = 60
OFFSETS = (1, 2, 3, -1, -2)
"""Where a marker's attribute may be told. Among equally good places, the earlier is taken."""
SHUFFLES = 6
CLEARLY = 0.5
"""A marker's place tells at least this share of its attribute."""


class Slot(NamedTuple):
    """A place. From the start and after a word it counts from 1, and otherwise from -1."""

    anchor: int
    offset: int

    def places(self, said: Tokens) -> Indices:
        """For each message, where it is, or -1."""
        counts = lengths(said)
        if self.anchor == START:
            places = np.full(len(said), self.offset - 1)
        elif self.anchor == END:
            places = counts + self.offset
        else:
            is_anchor = said == self.anchor
            places = np.where(is_anchor.any(axis=1), is_anchor.argmax(axis=1) + self.offset, -1)
        return np.where((places >= 0) & (places < counts), places, -1)

    def words(self, said: Tokens) -> Tokens:
        """For each message, the word there, or 0."""
        places = self.places(said)
        return np.asarray(said[np.arange(len(said)), places] * (places >= 0))


class Order(NamedTuple):
    """What the places of a language tell.

    Attributes:
        slots: The places from the start, those from the end, and those of the markers.
        shares: [attributes, slots]. The share of each attribute's entropy that a place tells,
            beyond what it would seem to tell by chance.
        markers: By attribute, the place that a marker gives it.
    """

    slots: list[Slot]
    shares: Floats
    markers: dict[int, Slot]


def word_order(paired: Paired, rng: np.random.Generator) -> Order:
    """Find the markers, and measure every place."""
    said = paired.said
    width = min(int(lengths(said).max(initial=0)), MOST_PLACES)
    slots = [Slot(START, place + 1) for place in range(width)]
    if np.ptp(lengths(said)):
        slots += [Slot(END, -place - 1) for place in range(width)]
    words = [word for word in _possible_markers(paired) if _is_neutral(paired, word)]
    by_word = [Slot(word, offset) for offset in OFFSETS for word in words]
    chance = [paired.shuffled(rng).meant for _ in range(SHUFFLES)]
    shares = _shares(paired, chance, [*slots, *by_word])
    fixed, marked = shares[:, : len(slots)], shares[:, len(slots) :]
    markers = {}
    for attribute, own in enumerate(marked.round(2) if by_word else ()):
        slot = by_word[own.argmax()]
        # In a fixed order, a word that stands before its attribute is still its marker.
        least = fixed[attribute].max().round(2) + 0.05 * (slot.offset < 0)
        if own.max() >= max(CLEARLY, least):
            markers[attribute] = slot
    kept = list(dict.fromkeys(markers.values()))
    columns = [by_word.index(slot) for slot in kept]
    return Order([*slots, *kept], np.hstack([fixed, marked[:, columns]]), markers)


def _possible_markers(paired: Paired) -> list[int]:
    """The commonest of the words that hardly ever come twice in a message."""
    rows, places = np.nonzero(paired.said)
    pairs, counts = np.unique(
        rows * (len(paired.words) + 1) + paired.said[rows, places], return_counts=True
    )
    words = pairs % (len(paired.words) + 1)
    messages = np.bincount(words, minlength=1)
    is_single = np.bincount(words, counts > 1, minlength=1) <= 0.05 * messages
    common = np.argsort(-messages * is_single, kind="stable")[:MOST_ANCHORS]
    return [int(word) for word in common if is_single[word] and messages[word] > 0.2 * len(paired)]


def _is_neutral(paired: Paired, word: int) -> bool:
    """Whether a word comes with every value of every attribute, and so names none of them."""
    is_said = (paired.said == word).any(axis=1).astype(np.int32)
    for ids in paired.meant.T:
        has_word, values, weights = is_said[ids > 0], ids[ids > 0], paired.weights[ids > 0]
        if _information(has_word, values, weights) > 0.1 * _entropy(has_word, weights) + 1e-9:
            return False
    return True


def _shares(paired: Paired, chance: list[Tokens], slots: list[Slot]) -> Floats:
    """Adjusted mutual information, over the rows that have each attribute."""
    shares = np.zeros((len(paired.names), len(slots)))
    words = [slot.words(paired.said) for slot in slots]
    for attribute in range(len(paired.names)):
        told = np.zeros((1 + len(chance), len(slots)))
        for nth, meant in enumerate([paired.meant, *chance]):
            (rows,) = meant[:, attribute].nonzero()
            values, weights = meant[rows, attribute], paired.weights[rows]
            if entropy := _entropy(values, weights):
                told[nth] = [_information(own[rows], values, weights) / entropy for own in words]
        expected = told[1:].mean(axis=0)
        is_real = told[0] > expected + 3 * told[1:].std(axis=0) + 1e-9
        shares[attribute] = is_real * (told[0] - expected) / np.maximum(1 - expected, 1e-9)
    return shares.clip(0, 1)


def _entropy(ids: Tokens | Indices, weights: Floats) -> float:
    if not len(ids):
        return 0.0
    if ids.max() > 20 * len(ids):
        ids = np.unique(ids, return_inverse=True)[1]
    counts = np.bincount(ids, weights)
    shares = counts[counts > 0] / counts.sum()
    return max(0.0, float(-(shares * np.log2(shares)).sum()))


def _information(first: Tokens, second: Tokens, weights: Floats) -> float:
    joint = first.astype(np.intp) * (int(second.max(initial=0)) + 1) + second
    return _entropy(first, weights) + _entropy(second, weights) - _entropy(joint, weights)
