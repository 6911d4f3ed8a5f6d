"""Finding the constructions in which a word's number is fixed by a distant one."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .treebank import OTHER, Sentence

SHORTEST = 4
LONGEST = 14
MOST_ENTROPY = 0.001
FEWEST = 6


class Arc(NamedTuple):
    """A long dependency. The cue is its left end, and the target its right."""

    sentence: Sentence
    cue: int
    target: int

    @property
    def numbers(self) -> tuple[str | None, str | None]:
        return self.sentence[self.cue].number, self.sentence[self.target].number

    @property
    def between(self) -> Sentence:
        return self.sentence[self.cue + 1 : self.target]

    @property
    def pattern(self) -> str:
        """L if the dependent is on the left; then the ends, and their dependents between them."""
        cue = self.sentence[self.cue]
        target = self.sentence[self.target]
        inner = [word for word in self.between if word.head in (self.cue, self.target)]
        tags = "_".join(word.pos for word in (cue, *inner, target))
        return f"{'L' if cue.head == self.target else 'R'}__{tags}"

    @property
    def attractors(self) -> int:
        cue = self.sentence[self.cue]
        lure = cue.pos, OTHER.get(cue.number or "", "")
        return sum((word.pos, word.number) == lure for word in self.between)

    def __str__(self) -> str:
        cue, target = (f"[{self.sentence[end].form}]" for end in (self.cue, self.target))
        return " ".join([cue, *(word.form for word in self.between), target])


def long_arcs(sentences: Iterable[Sentence]) -> Iterator[Arc]:
    """The projective arcs of the right length whose ends both have a number."""
    for sentence in sentences:
        for place, word in enumerate(sentence):
            arc = Arc(sentence, min(place, word.head), max(place, word.head))
            if (
                word.head >= 0
                and SHORTEST <= arc.target - arc.cue <= LONGEST
                and all(arc.numbers)
                and all(arc.cue <= inner.head <= arc.target for inner in arc.between)
            ):
                yield arc


@dataclass(frozen=True)
class Construction:
    """All the arcs of one pattern."""

    pattern: str
    arcs: list[Arc]

    @cached_property
    def _pairs(self) -> Counter[tuple[str | None, str | None]]:
        """A pair of numbers that occurs once may be a slip of the annotation, and is dropped."""
        counts = Counter(arc.numbers for arc in self.arcs)
        return Counter({pair: count for pair, count in counts.items() if count > 1})

    def count(self, number: str | None, end: int = 1) -> int:
        """How many targets, or with `end=0` cues, have a number."""
        return sum(count for pair, count in self._pairs.items() if pair[end] == number)

    @property
    def agreeing(self) -> int:
        """How many arcs have the same number at both ends."""
        return sum(arc.numbers[0] == arc.numbers[1] for arc in self.arcs)

    @property
    def frequent(self) -> bool:
        return all(self.count(number, end) >= FEWEST for number in OTHER for end in (0, 1))

    @property
    def entropy(self) -> float:
        """Of the cue's number, given the target's, in bits."""
        return sum(
            count / self._pairs.total() * math.log2(self.count(target) / count)
            for (_, target), count in self._pairs.items()
        )


def find_constructions(sentences: list[Sentence]) -> tuple[list[Construction], str]:
    """Those that show agreement, and, if there is none, the reason."""
    by_pattern = defaultdict(list)
    for arc in long_arcs(sentences):
        by_pattern[arc.pattern].append(arc)
    found = [Construction(pattern, arcs) for pattern, arcs in sorted(by_pattern.items())]
    frequent = [construction for construction in found if construction.frequent]
    if kept := [construction for construction in frequent if construction.entropy < MOST_ENTROPY]:
        return kept, ""
    if not any(word.number for sentence in sentences for word in sentence):
        return [], "no word has a Number feature"
    if not found:
        return [], f"no projective arc of {SHORTEST} to {LONGEST} words joins two with a Number"
    if not frequent:
        return [], (
            f"none of the {len(found)} patterns of long arcs has {FEWEST} singular and"
            f" {FEWEST} plural words at each end"
        )
    best = max(frequent, key=lambda construction: construction.agreeing / len(construction.arcs))
    return [], (
        f"no frequent pattern agrees always, or all but once each way; the nearest is"
        f" {best.pattern}, which agrees in {best.agreeing} of {len(best.arcs)} arcs"
    )
