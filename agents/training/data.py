"""Which trajectories a learner is told about, how often and for how long."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from brica_env.arrays import Indices, Tokens
from brica_env.game.kinds import Reconstruction
from brica_env.languages.base import Corpus

from ..backends.base import TrainingBatches
from ..config.records import LearningSettings

UTTERANCES_AT_ONCE = 16384
"""Bounds memory, and the time for which the compiled kernel cannot notice Ctrl-C."""


def bottleneck(rules: Reconstruction, share: float, rng: np.random.Generator) -> Indices | None:
    """The training rows that a child is told about, drawn by frequency, or None for all."""
    if share == 1:
        return None
    rows = len(rules.corpus.meanings)
    probs = None if rules.frequencies.uniform else rules.frequencies.probs
    return rng.choice(rows, max(1, round(share * rows)), replace=False, p=probs)


class Budget:
    """How many examples each epoch of learning has, and how many epochs there are.

    Attributes:
        epochs: How many the budget allows.
        cut_short: Whether the cap on epochs comes before a budget is spent.
    """

    def __init__(self, settings: LearningSettings, usual_size: int) -> None:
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
        rules: Reconstruction,
        settings: LearningSettings,
        told: Indices | None = None,
    ) -> None:
        self._corpus = corpus
        self._channel = rules.channel
        self._settings = settings
        self._rows = np.arange(len(corpus.meanings))
        self._probs = None if rules.frequencies.uniform else rules.frequencies.probs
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
        rows = rng.choice(self._rows, min(count, len(self._rows)), replace=False, p=self._probs)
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
