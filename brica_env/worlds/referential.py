"""The referential game: the Listener picks the Speaker's meaning among some candidates."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..arrays import Floats, Indices, RowIndex, Tokens, distinct_rows, pad, row_hashes, widen
from ..core.agents import picked
from ..core.game import View
from ..core.parts import Part, Symbols
from ..core.pressures import Frequencies
from ..core.spec import GameSpec
from ..core.state import LISTENER, GameState, Output
from ..errors import InputError
from ..io.usercode import Function
from ..languages.base import Corpus, Language, Task, features_of, world_of
from ..options import is_code
from ..vocabulary import FIRST_SYMBOL
from .candidates import MOST_CANDIDATES, GroupSampler, OwnSampler, Sampler, grouped
from .perceived import Situations
from .reconstruction import ReconstructionGame
from .splits import SPLITS


class Candidates:
    """The candidates of one game. They are [episodes, count, length] ids, all different.

    All of them come from one split. One from another would give the target away.
    """

    def __init__(self, task: Task, split: str, count: int, kind: Function | str) -> None:
        self.count = count
        self._task = task
        self._split = split
        self._kind = kind
        self._by_frequencies: WeakKeyDictionary[Frequencies, Sampler] = WeakKeyDictionary()
        self._by_split: dict[str, tuple[Tokens, RowIndex, Sampler]] = {}
        self._distinct(split)
        self._meanings = widen(task.corpus(split).meanings, task.language.listener.limit)

    def fit(self, split: str) -> bool:
        """Whether a split has enough meanings to play on."""
        return len(distinct_rows(self._task.corpus(split).meanings)) >= self.count

    def draw(
        self, frequencies: Frequencies, episodes: int, rng: np.random.Generator
    ) -> tuple[Indices, Tokens]:
        """New episodes: each target's row in the split, and the candidates."""
        sampler = self.sampler_for(frequencies)
        rows, answers = sampler.episodes(frequencies.draw(episodes, rng), rng)
        return rows[np.arange(episodes), answers], self._meanings[rows]

    def sampler_for(self, frequencies: Frequencies) -> Sampler:
        if frequencies not in self._by_frequencies:
            self._by_frequencies[frequencies] = self._new_sampler(self._meanings, frequencies.probs)
        return self._by_frequencies[frequencies]

    def around(self, targets: Tokens, rng: np.random.Generator, split: str) -> Tokens:
        """Candidates for given targets, with distractors from each target's split.

        That is `split`, if it has the target. The candidates hide the targets if every meaning of
        the split is a target equally often, as in an evaluation.
        """
        candidates = np.zeros((len(targets), self.count, self._meanings.shape[1]), np.int32)
        left = np.arange(len(targets))
        for name in sorted(SPLITS, key=lambda name: name != split):
            corpus = getattr(self._task, name)
            if not len(left) or corpus is None:
                continue
            if name == split or len(RowIndex(corpus.meanings).find(targets[left])[0]):
                meanings, index, sampler = self._evenly(name)
                found, rows = index.find(targets[left])
                candidates[left[found]] = meanings[sampler.sets_with(rows, rng)]
                left = np.delete(left, found)
        if len(left):
            raise InputError("that target is in no split, so it has no distractors; give another")
        return candidates

    def chance(self, candidates: Tokens, split: str) -> float | None:
        _, index, sampler = self._evenly(split)
        if not isinstance(sampler, OwnSampler):
            return None
        rows = index.find(candidates.reshape(-1, candidates.shape[2]))[1]
        return sampler.chance(rows.reshape(-1, self.count))

    def _evenly(self, split: str) -> tuple[Tokens, RowIndex, Sampler]:
        if split not in self._by_split:
            meanings = widen(self._distinct(split), self._meanings.shape[1])
            self._by_split[split] = meanings, RowIndex(meanings), self._new_sampler(meanings, None)
        return self._by_split[split]

    def _new_sampler(self, meanings: Tokens, probs: Floats | None) -> Sampler:
        """Random distractors have the target's length. Near ones also share many features."""
        language = self._task.language
        if is_code(self._kind):
            firsts = distinct_rows(meanings)
            if len(firsts) < len(meanings):
                raise InputError(
                    f"{language.name} has a meaning on several lines, so a function cannot weigh"
                    " it; give `repeats=False`, or `distractors='near'`"
                )
            pool = {
                "name": np.array(language.vocabulary.decode(meanings)),
                "features": np.array(features_of(language, meanings)),
            }
            return OwnSampler(self._kind, pool, firsts, self.count)
        probs = np.ones(len(meanings)) if probs is None else probs
        rows = np.flatnonzero(probs)
        kinds = np.zeros(len(meanings), np.intp)
        _, firsts, kinds[rows] = np.unique(
            row_hashes(meanings[rows]), return_index=True, return_inverse=True
        )
        if len(firsts) < self.count:
            raise InputError(
                f"only {len(firsts)} meanings can come up; allow more, or give"
                f" `candidates={len(firsts)}` or fewer"
            )
        ways = _keys(language, meanings[rows[firsts]], self._kind == "near")
        groups = np.array([grouped(keys, self.count)[kinds] for keys in ways])
        return GroupSampler(kinds, groups, probs, self.count)

    def _distinct(self, split: str) -> Tokens:
        meanings = self._task.corpus(split).meanings
        meanings = meanings[distinct_rows(meanings)]
        if len(meanings) < self.count:
            raise InputError(
                f"the {split} split of {self._task.language.name} has {len(meanings)} meanings, and"
                " candidates from another would give the target away; give no more `candidates`"
                " than that, or play on a larger split"
            )
        return meanings


def _keys(language: Language, meanings: Tokens, is_near: bool) -> list[Indices]:
    """For each way of grouping, [meanings, keys], with the key that matters most first."""
    world = world_of(language)
    lengths = world.lengths(meanings)[:, None]
    if not is_near:
        return [lengths]
    codes: dict[object, int] = {}
    rows = world.features(language.vocabulary.decode(meanings))
    table = pad([[codes.setdefault(value, len(codes) + 1) for value in row] for row in rows])
    return [np.hstack([lengths, np.roll(table, nth, axis=1)]) for nth in range(table.shape[1])]


class ReferentialGame(ReconstructionGame):
    """The Listener outputs one candidate's place, from 1. That candidate becomes its walk."""

    def __init__(self, spec: GameSpec) -> None:
        self._count = spec.candidates or 0
        if self._count > MOST_CANDIDATES:
            raise InputError(
                f"only items can be more candidates than {MOST_CANDIDATES}; give fewer"
            )
        if spec.distractors == "batch":
            raise InputError(
                "`distractors='batch'` is for `world='items'`; give 'random' or 'near'"
            )
        super().__init__(spec, Output.of_names(tuple(str(n + 1) for n in range(self._count)), 1))
        shape = self._count, self.moves.limit
        self.dtype = np.dtype([*self.dtype.descr, ("candidates", np.int32, shape)])
        self.reward = "sparse"  # A pick has no steps.
        self.advance = 0.0

    @cached_property
    def _candidates(self) -> Candidates:
        spec = self.spec
        return Candidates(self.task, spec.split, self._count, spec.distractors)

    def _use(self, frequencies: Frequencies) -> None:
        """Frequencies that leave too few meanings are refused now, and not in an episode."""
        candidates = self._candidates
        if frequencies.probs is not None:
            candidates.sampler_for(frequencies)
        super()._use(frequencies)

    def draw(self, count: int, rng: np.random.Generator) -> Situations:
        rows, candidates = self._candidates.draw(self.frequencies, count, rng)
        situations = self.situations_of(self.corpus.meanings[rows], rows)
        situations["candidates"] = candidates
        return situations

    def around(self, targets: Tokens, rng: np.random.Generator, split: str) -> Situations:
        situations = self.situations_of(targets)
        situations["candidates"] = self._candidates.around(targets, rng, split)
        return situations

    def can_play(self, split: str) -> bool:
        return self._candidates.fit(split)

    def chance(self, situations: Situations, split: str) -> float | None:
        return self._candidates.chance(situations["candidates"], split)

    def measured_rows(self, corpus: Corpus) -> Indices:
        """A meaning with several rows would stand out among its candidates."""
        return distinct_rows(corpus.meanings)

    def act(self, state: GameState, rows: Indices, moves: Tokens, rng: np.random.Generator) -> None:
        places = moves[:, 0].astype(np.intp) - FIRST_SYMBOL
        state.walk[rows] = picked(state.situation["candidates"][rows], places)

    def parts(self, role: int) -> dict[str, Part]:
        shown = {"candidates": Symbols("candidate", self.moves, self._count)}
        return super().parts(role) | (shown if role == LISTENER else {})

    def observe(self, state: GameState, role: int) -> View:
        shown = {"candidates": state.situation["candidates"]}
        return super().observe(state, role) | (shown if role == LISTENER else {})

    def scenery(self, situation: np.void, moves: int) -> dict[str, Any]:
        names = map(self.language.vocabulary.names, situation["candidates"])
        return {"candidates": tuple(map(tuple, names))}

    def remainder(self, state: GameState, rows: Indices) -> Tokens:
        is_target = (state.situation["candidates"][rows] == state.target[rows, None]).all(axis=2)
        return np.asarray(FIRST_SYMBOL + is_target.argmax(axis=1)[:, None], np.int32)

    def answer(
        self, agent: Any, state: GameState, rows: Indices, rng: np.random.Generator | None
    ) -> Tokens:
        picks = agent.choose(state.heard[rows], state.situation["candidates"][rows], rng)
        return np.asarray(np.where(picks < 0, 0, FIRST_SYMBOL + picks)[:, None], np.int32)
