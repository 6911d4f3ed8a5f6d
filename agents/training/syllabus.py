"""Which trajectories a learner is told about, how often and for how long."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from brica_env.arrays import Indices
from brica_env.game.rules import Rules
from brica_env.task import Corpus

from ..backends.base import Lesson
from ..config import Config
from ..streams import Stream

UTTERANCES_A_LESSON = 16384
"""Bounds memory, and the time for which the compiled kernel cannot notice Ctrl-C."""


class Syllabus:
    """The lessons of one learner. A child's pass through the bottleneck."""

    def __init__(self, corpus: Corpus, rules: Rules, config: Config, generation: int = 0) -> None:
        self._corpus, self._channel, self._config = corpus, rules.channel, config
        self._samples = config.samples or rules.language.samples
        self.rows = np.arange(len(corpus.meanings))
        self._chances = None if rules.frequencies.uniform else rules.frequencies.chances
        if generation and config.bottleneck_share < 1:
            rng = Stream.BOTTLENECK.rng(config.seed_of(generation), generation)
            count = max(1, round(config.bottleneck_share * len(self.rows)))
            self.rows = rng.choice(self.rows, count, replace=False, p=self._chances)
            if self._chances is not None:
                self._chances = self._chances[self.rows] / self._chances[self.rows].sum()
        self._size = config.epoch_size or len(self.rows)
        self.updates_an_epoch = math.ceil(self._size / config.batch_size)
        budgets = [config.examples] if config.examples else []
        for updates in filter(None, (config.updates, generation and config.bottleneck_updates)):
            whole, rest = divmod(updates, self.updates_an_epoch)
            budgets.append(whole * self._size + rest * config.batch_size)
        self._budget = min([*budgets, config.epochs * self._size])
        self.epochs = math.ceil(self._budget / self._size)
        self.cut_short = bool(budgets) and min(budgets) > self._budget
        """Whether the cap on epochs comes before a budget is spent."""

    def size_of(self, epochs_done: int) -> int:
        """The trajectories in the next epoch: fewer if the budget runs out in it."""
        return min(self._size, self._budget - epochs_done * self._size)

    def _draw(self, count: int, rng: np.random.Generator) -> Indices:
        if self._chances is not None:
            return rng.choice(self.rows, count, p=self._chances)
        passes = [rng.permutation(self.rows) for _ in range(math.ceil(count / len(self.rows)))]
        return np.concatenate(passes)[:count]

    def lessons(self, epochs_done: int, rng: np.random.Generator) -> Iterator[Lesson]:
        """An epoch: the trajectories shuffled, with fresh utterances, perhaps misheard."""
        corpus, config = self._corpus, self._config
        k = 1 if corpus.deterministic and not self._channel.noisy else self._samples
        order = self._draw(self.size_of(epochs_done), rng)
        size = config.batch_size * max(1, UTTERANCES_A_LESSON // (config.batch_size * k))
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            said = corpus.sample(rows, k, rng)
            heard = self._channel(said.reshape(len(rows) * k, -1), rng).reshape(said.shape)
            lesson = Lesson.merged(corpus.meanings[rows], heard, config.batch_size, config.roles)
            if config.teacher_forcing < 1:
                unforced = rng.random(len(lesson.owners)) >= config.teacher_forcing
                lesson = replace(lesson, unforced=unforced)
            yield lesson
