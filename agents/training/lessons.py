"""What a learner is taught: which meanings, how often, for how long, and by whom."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from brica_env import Agent
from brica_env.arrays import Floats, Indices, Mask, Tokens, lengths
from brica_env.core import step
from brica_env.core.agents import in_role
from brica_env.core.game import Game
from brica_env.core.make import make_game
from brica_env.core.players import AgentPlayer, Expert, Player, Script, player_for
from brica_env.core.rollout import take_turns
from brica_env.core.state import LISTENER, REPORT, SPEAKER, GameState
from brica_env.errors import InputError
from brica_env.io.usercode import find_function
from brica_env.languages.base import Corpus
from brica_env.worlds.perceived import Situations
from brica_env.worlds.reconstruction import ReconstructionGame

from ..backends.autograd import TrainingBatches
from ..config import Settings
from ..player import Guide, PolicyPlayer, following, right_moves
from .parent import select, shortest

UTTERANCES_AT_ONCE = 16384
"""Bounds memory, and the time for which the compiled kernel cannot notice Ctrl-C."""


def bottleneck(rules: ReconstructionGame, share: float, rng: np.random.Generator) -> Indices | None:
    """The training rows that a child is told about, drawn by frequency, or None for all."""
    if share == 1:
        return None
    rows = len(rules.corpus.meanings)
    probs = rules.frequencies.probs
    drawable = rows if probs is None else np.count_nonzero(probs)
    return rng.choice(rows, max(1, round(share * drawable)), replace=False, p=probs)


class Budget:
    """How many examples each epoch of learning has, and how many epochs there are.

    Attributes:
        epochs: How many the budget allows.
        cut_short: Whether the cap on epochs comes before a budget is spent.
    """

    def __init__(self, settings: Settings, usual_size: int) -> None:
        self._size = settings.epoch_size or usual_size
        self.updates_an_epoch = math.ceil(self._size / settings.batch_size)
        budgets = [settings.examples] if settings.examples else []
        if settings.updates:
            whole, rest = divmod(settings.updates, self.updates_an_epoch)
            budgets.append(whole * self._size + rest * settings.batch_size)
        self._budget = min([*budgets, settings.epochs * self._size])
        self.epochs = math.ceil(self._budget / self._size)
        self.cut_short = bool(budgets) and min(budgets) > self._budget

    def size_of(self, epochs_done: int) -> int:
        """The trajectories in the next epoch: fewer if the budget runs out in it."""
        return min(self._size, self._budget - epochs_done * self._size)


def budget_of(rules: Game, settings: Settings) -> Budget:
    """That of learning from a teacher or a parent, without a bottleneck."""
    return Budget(settings, rules.epoch_size(settings.batch_size))


class EpochSampler(Budget):
    """Shuffles a corpus into batches, epoch by epoch, until a budget is spent.

    Args:
        corpus: What to learn from.
        rules: Gives the trajectories' frequencies, and the channel.
        settings: The sizes and the budgets.
        told: The rows that pass through a bottleneck, or None for all.
    """

    def __init__(
        self,
        corpus: Corpus,
        rules: ReconstructionGame,
        settings: Settings,
        told: Indices | None = None,
    ) -> None:
        self._corpus = corpus
        self._channel = rules.channel
        self._settings = settings
        self._rows = np.arange(len(corpus.meanings))
        self._probs = rules.frequencies.probs
        if told is not None:
            self._rows = told
            if self._probs is not None:
                self._probs = self._probs[self._rows] / self._probs[self._rows].sum()
        super().__init__(settings, len(self._rows))

    def _draw(self, count: int, rng: np.random.Generator) -> Indices:
        if self._probs is not None:
            return rng.choice(self._rows, count, p=self._probs)
        passes = [rng.permutation(self._rows) for _ in range(math.ceil(count / len(self._rows)))]
        return np.concatenate(passes)[:count]

    def examples(self, count: int, rng: np.random.Generator) -> tuple[Tokens, Tokens]:
        """For a prompt: some different trajectories, each with an utterance, perhaps misheard."""
        drawable = len(self._rows) if self._probs is None else np.count_nonzero(self._probs)
        rows = rng.choice(self._rows, min(count, drawable), replace=False, p=self._probs)
        said = self._channel(self._corpus.sample(rows, 1, rng)[:, 0], rng)
        return self._corpus.meanings[rows], said

    def batches(self, epochs_done: int, rng: np.random.Generator) -> Iterator[TrainingBatches]:
        """An epoch: the trajectories shuffled, with fresh utterances, perhaps misheard."""
        corpus = self._corpus
        settings = self._settings
        k = 1 if corpus.deterministic and not self._channel.noisy else settings.samples
        order = self._draw(self.size_of(epochs_done), rng)
        size = settings.batch_size * max(1, UTTERANCES_AT_ONCE // (settings.batch_size * k))
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            said = corpus.sample(rows, k, rng)
            heard = self._channel(said.reshape(len(rows) * k, -1), rng).reshape(len(rows), k, -1)
            meanings = corpus.meanings[rows]
            data = TrainingBatches.merged(meanings, heard, settings.batch_size, settings.roles)
            if settings.teacher_forcing < 1:
                unforced = rng.random(len(data.owners)) >= settings.teacher_forcing
                data = replace(data, unforced=unforced)
            yield data


# The lessons of a phase of learning: their episodes, who speaks in them, and what is right.


BATCHES_AT_ONCE = 4
"""Playing this many batches together costs little more than playing one."""


def without_noise(rules: Game) -> Game:
    """A lesson's words have been through the channel, since a learner imitates what it hears."""
    return make_game(replace(rules.spec, channel=None, substitution=0, deletion=0))


Examples = dict[str, Any]
"""The fields of a `Lesson` that are the teacher's."""


class CorpusLessons:
    """The pairs of a corpus, which may be a parent's."""

    def __init__(self, sampler: EpochSampler, rules: ReconstructionGame) -> None:
        self.budget = sampler
        self._noisy = rules

    @cached_property
    def rules(self) -> Game:
        return without_noise(self._noisy)

    def __call__(self, epochs_done: int, rng: np.random.Generator) -> Iterator[Examples]:
        for pairs in self.budget.batches(epochs_done, rng):
            yield {
                "corpus_pairs": pairs,
                "script": partial(self._script, pairs, rng),
                "spans": pairs.spans,
                "weights": pairs.weights,
                "size": len(pairs.meanings),
            }

    def _script(
        self, pairs: TrainingBatches, rng: np.random.Generator
    ) -> tuple[Situations, Player, Guide]:
        situations = self._noisy.around(pairs.meanings[pairs.owners], rng, "train")
        speaker = Script(self.rules, SPEAKER, pairs.utterances[:, None])
        return situations, speaker, right_moves(self.rules)


class WorldLessons:
    """New maps, on which the teacher or some parents speak.

    Args:
        rules: The game.
        settings: The sizes, the budgets, and how parents speak.
        parents: They take turns, episode by episode. With none, the teacher speaks.
        told: In a bottleneck, the only maps that come up.
    """

    def __init__(
        self,
        rules: Game,
        settings: Settings,
        parents: Sequence[Agent],
        told: Situations | None,
    ) -> None:
        self.budget = budget_of(rules, settings)
        self.rules = without_noise(rules)
        self._size = settings.batch_size
        self._samples = settings.samples
        self._told = told
        self._speaker = _Teachers(self.rules, rules, parents, settings)
        reporters = [in_role(parent, LISTENER) for parent in parents] or [None]
        self._reports = [following(player_for(self.rules, LISTENER, r)) for r in reporters]
        # Where words tell a route, it learns to stop where they do.
        has_routes = rules.language.has_teacher and rules.tells_moves
        self._moves = following(Expert(self.rules, LISTENER))
        self._moves = self._moves if has_routes else right_moves(self.rules)
        self._has_parent_reports = bool(parents) and rules.is_two_way

    def guide(self, state: GameState, rows: Indices, rng: np.random.Generator) -> Mask:
        """The right moves, and the reports of the parent whose episode it is."""
        right = self._moves(state, rows, rng)
        for nth, reports in enumerate(self._reports if self._has_parent_reports else ()):
            is_theirs = (state.turn[rows] == REPORT) & (rows % len(self._reports) == nth)
            right[is_theirs] = reports(state, rows, rng)[is_theirs]
        return right

    def __call__(self, epochs_done: int, rng: np.random.Generator) -> Iterator[Examples]:
        left = self.budget.size_of(epochs_done)
        while count := min(left, BATCHES_AT_ONCE * self._size):
            situations = (
                self.rules.draw(count, rng) if self._told is None else rng.choice(self._told, count)
            )
            k = self._samples
            starts = range(0, count, self._size)
            spans = [(k * start, k * min(start + self._size, count)) for start in starts]
            weights = np.concatenate([np.full(b - a, 1 / (b - a)) for a, b in spans])
            yield {
                "corpus_pairs": None,
                "script": partial(self._script, situations.repeat(k)),
                "spans": spans,
                "weights": weights,
                "size": count,
            }
            left -= count

    def _script(self, situations: Situations) -> tuple[Situations, Player, Guide]:
        return situations, self._speaker, self.guide


class _Teachers(Player):
    """The teacher or the parents as one Speaker, as they are heard through the channel."""

    def __init__(
        self, rules: Game, noisy: Game, parents: Sequence[Agent], sampling: Settings
    ) -> None:
        super().__init__(rules, SPEAKER)
        self._channel = noisy.channel
        self._sampling = sampling
        self._parents = parents
        self._speakers = [self._player(parent) for parent in parents] or [
            AgentPlayer(rules, SPEAKER)
        ]

    def _player(self, parent: Agent) -> Player:
        temperature = self._sampling.temperature
        player = player_for(self.rules, SPEAKER, parent, samples=bool(temperature))
        if isinstance(player, PolicyPlayer):
            player.temperature = temperature
        elif not player.takes_whole_turns or temperature not in (0, 1):
            raise InputError(
                "in a maze, a parent is a Policy, or an Agent at a `temperature` of 0 or 1; give"
                " one of those"
            )
        return player

    def take_turn(
        self, state: GameState, turn: int, rows: Indices, rng: np.random.Generator
    ) -> Tokens:
        k = self._sampling.best_of if self._parents else 1
        said = np.zeros((len(rows), self.rules.words.limit), np.int32)
        for nth, speaker in enumerate(self._speakers):
            own = np.flatnonzero(rows % len(self._speakers) == nth)
            if not len(own):
                continue
            samples = self.rules.words.fitted(
                speaker.take_turn(state, turn, rows[own].repeat(k), rng)
            )
            if k > 1:
                scoring = self._selection(self._parents[nth], state.take(rows[own].repeat(k)), rng)
                samples = select(scoring, state.target[rows[own]], samples.reshape(len(own), k, -1))
            said[own] = samples
        return self._channel(said, rng)

    def _selection(
        self, parent: Agent, copies: GameState, rng: np.random.Generator
    ) -> partial[Floats]:
        selection = self._sampling.selection
        if selection == "understood":
            return partial(self._understood, parent, copies, rng)
        return partial(
            shortest if selection == "shortest" else find_function("selection", selection)
        )

    def _understood(
        self,
        parent: Agent,
        copies: GameState,
        rng: np.random.Generator,
        routes: Tokens,
        samples: Tokens,
    ) -> Floats:
        """An utterance is understood if it takes the parent as far as the teacher's route would."""
        if in_role(parent, LISTENER) is None:
            raise InputError("`selection='understood'` needs a parent that listens too; teach both")
        rules = self.rules
        every = np.arange(len(copies.turn))
        before = rules.distance(copies.situation)
        step.take_turn(rules, copies, SPEAKER, every, samples.reshape(len(every), -1), rng)
        take_turns(copies, player_for(rules, LISTENER, parent), rng)
        gained = (before - rules.distance(copies.situation)).reshape(samples.shape[:2])
        is_understood = gained >= lengths(routes)[:, None]
        return np.where(is_understood, -lengths(samples), -samples.shape[2] - 1.0)
