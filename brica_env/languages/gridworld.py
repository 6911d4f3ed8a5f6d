"""A gridworld language: a grammar with words, trajectories and splits."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from ..arrays import Indices, Mask, Tokens, fixed_shuffle, lengths, pick_per_owner, widen
from ..errors import InputError, check_int, check_rng
from ..vocabulary import FIRST_SYMBOL, Vocabulary
from ..worlds import WORLDS
from ..worlds.paths import MOVES, Segments
from .base import Alignment, Language, Role, Task, usual_ends
from .grammar import Grammar, Lexicon, layouts_of, read_phrases
from .holdout import held_out
from .spec import Spec

PHRASE_SAMPLES = 6
MAX_DISTANCE_SAMPLES = 144
MOST_KEPT = 100_000


@dataclass(frozen=True, eq=False)
class GrammarCorpus:
    """Some trajectories, with utterances made on demand: free order has 9.7 million pairs."""

    grammar: Grammar
    segments: Segments
    meanings: Tokens

    @property
    def deterministic(self) -> bool:
        return self.grammar.deterministic

    def sample(self, rows: Indices, k: int, rng: np.random.Generator) -> Tokens:
        if self._only_utterances is not None:
            return self._only_utterances.take(rows, axis=0).repeat(k, axis=1)
        segments = self.segments.take(rows)
        return self.grammar.realise(segments, self.grammar.draw(segments.counts, k, rng))

    @cached_property
    def _only_utterances(self) -> Tokens | None:
        """[rows, 1, length]. A fixed order is small enough to keep, which makes resets cheap."""
        if not self.deterministic or len(self.meanings) > MOST_KEPT:
            return None
        layouts = self.grammar.likeliest(self.segments.counts)[:, None]
        return self.grammar.realise(self.segments, layouts)

    def accepts(self, rows: Indices, utterances: Tokens) -> Mask:
        return self.grammar.match(self.segments.take(rows), utterances) >= 0


class GridLanguage(Language):
    """The language that a `Spec` defines."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.name = spec.name
        self.space = spec.space
        self.world = WORLDS["paths"]
        # Markers stay in the vocabulary when unused, so that a seed gives the same initial
        # weights in every language and comparisons can be paired by seed.
        self.vocabulary = Vocabulary(
            (*MOVES, *spec.commands, *spec.quantifiers, *spec.marker_words)
        )
        firsts = (spec.commands[0], spec.quantifiers[0], spec.marker_words[0])
        lexicon = Lexicon(*(self.vocabulary.ids[word] for word in firsts))
        self.grammar = Grammar(self.space, lexicon, layouts_of(spec))
        markers = spec.max_segments if any(part.markers for part in spec.mix) else 0
        # Each limit is one more than the language needs, so that running on is an error.
        words = tuple(range(lexicon.command, lexicon.marker + markers))
        self.speaker = Role(words, self.grammar.layouts.shape[1] + 1)
        self.listener = Role(tuple(range(FIRST_SYMBOL, lexicon.command)), self.space.longest + 1)
        self.samples = PHRASE_SAMPLES
        if any(part.syntax != "phrases" for part in spec.mix):
            most = len(self.grammar.layouts_for(spec.max_segments))
            self.samples = min(most, MAX_DISTANCE_SAMPLES)
            self.batch_size = 16  # Few trajectories and many utterances: 32 takes twice as long.
        self._tasks: dict[int, Task] = {}
        self.has_own_splits = spec.holdout is not None
        if spec.holdout is not None:
            self.task()  # One that leaves a split empty is refused at once.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tasks": {}}

    def trajectories(self) -> list[str]:
        return self.vocabulary.decode(self.space.actions(self.space.enumerate()))

    def meaning(self, trajectory: str) -> Tokens:
        actions = self.vocabulary.encode([trajectory], self.listener.symbols)
        if not self.space.segments(actions).counts[0]:
            steps = [len(list(run)) for _, run in groupby(actions[0])]
            fault = "1 segment" if len(steps) == 1 else f"{len(steps)} segments"
            if len(steps) in self.space.segment_counts:
                fault = f"{max(steps)} steps in one direction"
            raise InputError(
                f"trajectory {trajectory!r} has {fault}; in {self.name} give {self.space}"
            )
        return actions

    def utterances(self, trajectory: str) -> list[str]:
        segments = self.space.segments(self.meaning(trajectory))
        layouts = self.grammar.layouts_for(int(segments.counts[0]))
        said = self.grammar.realise(segments, layouts[None])[0]
        return list(dict.fromkeys(self.vocabulary.decode(said)))

    def interpret(self, utterance: str) -> list[str]:
        try:
            words = self.vocabulary.encode([utterance], self.speaker.symbols)
        except InputError:
            return []
        _, _, segments = self.grammar.read(words)
        return list(dict.fromkeys(self.vocabulary.decode(self.space.actions(segments))))

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        meanings = self.vocabulary.checked(meanings)
        check_rng(rng)
        segments = self.space.segments(meanings)
        known = segments.counts > 0
        counts = segments.counts[known]
        if rng is None:
            layouts = self.grammar.likeliest(counts)[:, None]
        else:
            layouts = self.grammar.draw(counts, 1, rng)
        utterances = np.zeros((len(meanings), self.grammar.layouts.shape[1]), np.int32)
        utterances[known] = self.grammar.realise(segments.take(known), layouts)[:, 0]
        return utterances

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        utterances = self.vocabulary.checked(utterances)
        rows, layouts, segments = self.grammar.read(utterances)
        chosen = pick_per_owner(rows, self.grammar.probabilities[layouts], rng)
        actions = np.zeros((len(utterances), self.space.longest), np.int32)
        if len(chosen):
            actions[rows[chosen]] = self.space.actions(segments.take(chosen))
        return actions

    def align(self, meanings: Tokens, utterances: Tokens) -> Alignment:
        segments = self.space.segments(meanings)
        width = utterances.shape[1]
        layouts = self.grammar.match(segments, utterances)
        grammatical = layouts >= 0
        slots = widen(self.grammar.layouts[layouts], width)[:, :width]
        complete = grammatical.copy()
        slots[~grammatical], complete[~grammatical] = read_phrases(
            self.grammar.lexicon, segments.take(~grammatical), utterances[~grammatical]
        )
        markers = lengths(utterances * (utterances >= self.grammar.lexicon.marker))
        return Alignment(slots, complete, grammatical, markers)

    def task(self, split_seed: int = 0) -> Task:
        """An 80/10/10 split of each number of segments, or a hold-out.

        A trajectory is in the same split in every language, whatever its `max_segments`.
        """
        split_seed = check_int("split_seed", split_seed, 0, 2**63 - 1)
        if split_seed not in self._tasks:
            segments = self.space.enumerate()
            shares = []
            start = 0
            for count in self.space.segment_counts:
                size = self.space.count(count)
                shuffled = start + fixed_shuffle(size, split_seed, count)
                shares.append(np.split(shuffled, usual_ends(size)))
                start += size
            rows = [np.sort(np.concatenate(parts)) for parts in zip(*shares, strict=True)]
            train, valid, test = (
                GrammarCorpus(self.grammar, part, self.space.actions(part))
                for part in map(segments.take, self._with_holdout(segments, rows))
            )
            has_valid = len(valid.meanings) > 0
            self._tasks = {split_seed: Task(self, train, valid if has_valid else None, test)}
        return self._tasks[split_seed]

    def _with_holdout(self, segments: Segments, rows: list[Indices]) -> list[Indices]:
        """The test split is what is held out, validation keeps its others, and the rest trains."""
        holdout = self.spec.holdout
        if holdout is None:
            return rows
        test, needed = held_out(holdout, self.space, segments)
        valid = np.zeros_like(test)
        valid[rows[1]] = True
        valid &= ~test & ~needed
        train = ~valid & ~test
        if not (test.any() and train.any()):
            raise InputError(
                f"that holdout takes {test.sum():,} of the {len(test):,} trajectories with"
                f" {self.space}; leave some to train on and some to test"
            )
        return [np.flatnonzero(split) for split in (train, valid, test)]

    def definition(self) -> dict[str, Any]:
        data = {key: value for key, value in asdict(self.spec).items() if value is not None}
        return dict(json.loads(json.dumps(data)))
