"""A gridworld grammar: a weighted list of layouts for each number of segments.

A layout is an order of slots, and a slot is one segment's marker, command or quantifier. That one
definition gives generation, parsing and word-order statistics.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, RowIndex, Tokens, lengths, pad, widen
from ..worlds.paths import Segments, Space
from ..worlds.slots import COMMAND, MARKER, QUANTIFIER, Layout, kind_of, segment_of, slot


class Lexicon(NamedTuple):
    """The ids of the first command, quantifier and marker. Each group's ids are consecutive."""

    command: int
    quantifier: int
    marker: int


class Grammar:
    """Realises layouts as utterances, and finds the layouts of utterances."""

    def __init__(
        self, space: Space, lexicon: Lexicon, layouts: Mapping[int, Mapping[Layout, float]]
    ) -> None:
        self.space = space
        self.lexicon = lexicon
        self.layouts = pad([layout for group in layouts.values() for layout in group])
        """[layouts, length] slots."""
        self.segment_counts = np.repeat(list(layouts), [len(group) for group in layouts.values()])
        weights = np.array([weight for group in layouts.values() for weight in group.values()])
        totals = np.bincount(self.segment_counts, weights)
        self.probabilities: Floats = weights / totals[self.segment_counts]
        self._groups = {count: np.flatnonzero(self.segment_counts == count) for count in layouts}
        self.deterministic = len(self.layouts) == len(layouts)
        self._likeliest = np.zeros(space.max_segments + 1, np.intp)
        for count, group in self._groups.items():
            self._likeliest[count] = group[self.probabilities[group].argmax()]
        # A shape keeps the markers and forgets which command or quantifier stands in a place.
        kinds = kind_of(self.layouts)
        shapes = np.select(
            [kinds == MARKER, kinds == COMMAND, kinds == QUANTIFIER],
            [lexicon.marker + segment_of(self.layouts), lexicon.command, lexicon.quantifier],
        )
        self._by_shape = RowIndex(shapes.astype(np.int32))

    def layouts_for(self, segment_count: int) -> Indices:
        """The layouts of trajectories with that many segments."""
        return self._groups[segment_count]

    def _words(self, segments: Segments) -> Tokens:
        """[rows, slots]: the word that fills each slot."""
        words = np.zeros((len(segments.steps), slot(self.space.max_segments, 0)), np.int32)
        words[:, slot(0, MARKER) :: 3] = self.lexicon.marker + np.arange(self.space.max_segments)
        words[:, slot(0, COMMAND) :: 3] = self.lexicon.command + segments.directions
        words[:, slot(0, QUANTIFIER) :: 3] = self.lexicon.quantifier + segments.steps - 1
        return words

    def realise(self, segments: Segments, layouts: Indices) -> Tokens:
        """[rows, k] layouts as [rows, k, length] utterances."""
        words = self._words(segments)
        starts = np.arange(len(words))[:, None, None] * words.shape[1]
        return np.asarray(words.ravel().take(starts + self.layouts[layouts]))

    def draw(self, segment_counts: Indices, k: int, rng: np.random.Generator) -> Indices:
        """[rows, k] layouts, each expected `k` times its probability.

        A layout first gets the whole part of that number, and only the remainder is left to
        chance. So as many draws as there are equally likely layouts give each exactly once.
        """
        if self.deterministic:
            return self.likeliest(segment_counts)[:, None].repeat(k, axis=1)
        drawn = np.zeros((len(segment_counts), k), np.intp)
        for count in set(segment_counts.tolist()):
            rows = np.flatnonzero(segment_counts == count)
            group = self._groups[count]
            expected = k * self.probabilities[group]
            whole = (expected + 1e-9).astype(np.intp)
            certain = np.repeat(group, whole)
            drawn[rows, : len(certain)] = certain
            if len(certain) < k:
                edges = np.cumsum(np.maximum(expected - whole, 0))
                chance = rng.random((len(rows), k - len(certain))) * edges[-1]
                drawn[rows, len(certain) :] = group[np.searchsorted(edges, chance, "right")]
        return drawn

    def likeliest(self, segment_counts: Indices) -> Indices:
        """For each row, the first of the most probable layouts."""
        return self._likeliest[segment_counts]

    def _shapes(self, utterances: Tokens) -> Tokens:
        command, quantifier, marker = self.lexicon
        shapes = np.where((command <= utterances) & (utterances < quantifier), command, utterances)
        return np.where((quantifier <= shapes) & (shapes < marker), quantifier, shapes)

    def match(self, segments: Segments, utterances: Tokens) -> Indices:
        """The first layout that realises each trajectory as its utterance, or -1."""
        width = self.layouts.shape[1]
        utterances = widen(utterances, width)
        rows, layouts = self._by_shape.candidates(self._shapes(utterances))
        fits = (segments.counts * (lengths(utterances) <= width))[rows]
        alive = fits == self.segment_counts[layouts]
        words = self._words(segments)
        # Column by column: free order starts with every permutation, and most fail at once.
        for column in range(width):
            rows = rows[alive]
            layouts = layouts[alive]
            alive = words[rows, self.layouts[layouts, column]] == utterances[rows, column]
        matched = np.full(len(utterances), len(self.layouts))
        np.minimum.at(matched, rows[alive], layouts[alive])
        return np.where(matched < len(self.layouts), matched, -1)

    def read(self, utterances: Tokens) -> tuple[Indices, Indices, Segments]:
        """Every reading of every utterance: its row, its layout and its trajectory."""
        width = self.layouts.shape[1]
        rows, layouts = self._by_shape.find(self._shapes(utterances))
        if not len(rows):  # Most of what an exploring Speaker says has no reading.
            return rows, layouts, Segments(*np.zeros((2, 0, self.space.max_segments), np.int32))
        words = np.zeros((len(rows), slot(self.space.max_segments, 0)), np.int32)
        heard = widen(utterances, width)[rows, :width]
        np.put_along_axis(words, self.layouts[layouts], heard, axis=1)
        segments = Segments(
            np.maximum(words[:, slot(0, COMMAND) :: 3] - self.lexicon.command, 0),
            np.maximum(words[:, slot(0, QUANTIFIER) :: 3] - self.lexicon.quantifier + 1, 0),
        )
        possible = self.space.holds(segments)
        return rows[possible], layouts[possible], segments.take(possible)
