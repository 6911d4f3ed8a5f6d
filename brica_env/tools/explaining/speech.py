"""A language as a list of meanings with their utterances, wherever it came from."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Indices
from ...errors import InputError
from ...metrics.inputs import Paired, labels
from .distances import DistanceOptions, Distances, Meaning, value_text

MOST_ATTRIBUTES = 200
MOST_NUMBERS = 20
CLASSES = 5


class Usual(NamedTuple):
    """Each array has a row for each meaning, in the order in which they first come.

    Attributes:
        rows: One that has the meaning's commonest utterance.
        agreeing: How many rows have that.
        counts: How many rows the meaning has.
    """

    rows: Indices
    agreeing: Indices
    counts: Indices


@dataclass(frozen=True)
class Speech:
    """Some utterances, each a list of symbols.

    Attributes:
        joiner: What stands between the symbols: a space for words, and nothing for letters.
        distances: Between the meanings.
        is_asked: Whether its rows are questions that other Speakers get too, in the same order.
        frequencies: How often each row's meaning comes up, if its number of rows does not tell.
    """

    meanings: Sequence[Meaning]
    utterances: Sequence[list[str]]
    joiner: str = " "
    distances: Distances = Distances([], DistanceOptions())
    is_asked: bool = False
    frequencies: Floats | None = None

    def take(self, rows: Sequence[int] | Indices) -> "Speech":
        return replace(
            self,
            meanings=[self.meanings[row] for row in rows],
            utterances=[self.utterances[row] for row in rows],
            frequencies=None if self.frequencies is None else self.frequencies[rows],
        )

    def measured(self, options: DistanceOptions) -> "Speech":
        return replace(self, distances=Distances(self.meanings, options))

    @property
    def unit(self) -> str:
        """What a symbol is called."""
        return "word" if self.joiner else "letter"

    def said(self, row: int) -> str:
        return self.joiner.join(self.utterances[row])

    def meant(self, row: int) -> str:
        values = self.meanings[row].items()
        is_bare = len(self.paired.names) > 3 or all(
            isinstance(value, str) and not value.lstrip("-")[:1].isdigit() for _, value in values
        )
        return (" " if is_bare else ", ").join(
            value_text(v) if is_bare else f"{k} {value_text(v)}" for k, v in values
        )

    @cached_property
    def paired(self) -> Paired:
        """As ids."""
        names = list(dict.fromkeys(name for meaning in self.meanings for name in meaning))
        if len(names) > MOST_ATTRIBUTES:
            raise InputError(
                f"the meanings have {len(names):,} attributes; give at most {MOST_ATTRIBUTES}, such"
                " as a picture's label in the place of its pixels"
            )
        columns = []
        for name in names:
            values = [meaning.get(name) for meaning in self.meanings]
            texts = {value: value_text(value) for value in set(values) - {None}}
            columns.append(map(texts.get, values))
        rows = list(map(list, zip(*columns, strict=True))) if names else [[] for _ in self.meanings]
        paired = Paired.of_rows(names, rows, list(self.utterances), self.distances.scales)
        circular = (place for place, name in enumerate(names) if name in self.distances.periods)
        return replace(paired, circular=frozenset(circular))

    @cached_property
    def coarse(self) -> Paired:
        """The same with measurements in a few classes, for metrics that need values to repeat."""
        paired = self.paired
        meant = paired.meant.copy()
        for attribute in paired.ordered:
            count, ids = len(paired.values[attribute]), meant[:, attribute]
            is_measured = paired.names[attribute] in self.distances.scales or 2 * count > len(
                self.usual.rows
            )
            if count > MOST_NUMBERS and is_measured:
                ids[:] = (ids > 0) * (1 + CLASSES * np.searchsorted(np.sort(ids), ids) // len(ids))
        return replace(paired, meant=meant)

    @cached_property
    def kinds(self) -> Indices:
        """For each row, the number of its meaning in `usual`."""
        _, firsts, inverse = np.unique(
            labels(self.paired.meant), return_index=True, return_inverse=True
        )
        return np.asarray(firsts.argsort().argsort()[inverse])

    @cached_property
    def usual(self) -> Usual:
        said = labels(self.paired.said)
        _, firsts, counts = np.unique(
            self.kinds * (said.max() + 1) + said, return_index=True, return_counts=True
        )
        by_count = np.lexsort((firsts, -counts))
        commonest = by_count[np.unique(self.kinds[firsts[by_count]], return_index=True)[1]]
        return Usual(firsts[commonest], counts[commonest], np.bincount(self.kinds))

    @property
    def prior(self) -> Floats:
        """How often each meaning of `usual` comes up."""
        if self.frequencies is None:
            return self.usual.counts.astype(float)
        return self.frequencies[self.usual.rows]

    def by_topic(self) -> dict[Hashable, list[str]]:
        """What can be compared with another's speech: each answer, or each meaning's usual one."""
        if self.is_asked:
            return dict(enumerate(self.utterances))
        return {
            frozenset(self.meanings[row].items()): self.utterances[row] for row in self.usual.rows
        }

    def some_meanings(self, most: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
        """Their numbers in `usual`, and the distances between them."""
        kinds = np.sort(rng.permutation(len(self.usual.rows))[:most])
        return kinds, self.distances.between([self.meanings[row] for row in self.usual.rows[kinds]])
