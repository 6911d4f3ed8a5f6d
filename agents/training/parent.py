"""Frozen parents as a corpus, which makes iterated learning plain supervised learning."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from brica_env.arrays import Floats, Hashes, Indices, Mask, Tokens, row_hashes
from brica_env.task import Task

from ..agent import NeuralAgent
from ..selection import Selection, select, shortest

AGREEMENT_SAMPLES = 120
SAMPLES_AT_ONCE = 100_000


@dataclass(frozen=True)
class Manner:
    """How a parent speaks to its child."""

    temperature: float = 1.0
    best_of: int = 1
    selection: Selection = shortest


@dataclass(frozen=True, eq=False)
class ParentCorpus:
    """What parents say about some trajectories, sampled afresh, mistakes and all.

    Each trajectory in a lesson is described by one of them, at random.
    """

    parents: Sequence[NeuralAgent]
    meanings: Tokens
    manner: Manner

    @property
    def deterministic(self) -> bool:
        return len(self.parents) == 1 and not self.manner.temperature

    def sample(self, rows: Indices, k: int, rng: np.random.Generator) -> Tokens:
        limit, count = self.parents[0].language.speaker.limit, len(self.parents)
        turns = rng.integers(count, size=len(rows))
        said = np.zeros((len(rows), k, limit), np.int32)
        for turn, parent in enumerate(self.parents):
            places = np.flatnonzero(turns == turn)
            step = max(1, SAMPLES_AT_ONCE // (k * self.manner.best_of))
            for part in np.split(places, range(step, len(places), step)):
                said[part] = self._say(parent, self.meanings[rows[part]], k, rng)
        return said

    def _say(
        self, parent: NeuralAgent, meanings: Tokens, k: int, rng: np.random.Generator
    ) -> Tokens:
        manner, role = self.manner, parent.language.speaker
        if not manner.temperature:
            return parent.speak(meanings)[:, None]
        samples = parent.outputs(role, meanings, k * manner.best_of, rng, manner.temperature)
        if manner.best_of == 1 or not len(meanings):
            return samples
        candidates = samples.reshape(len(meanings) * k, manner.best_of, role.limit)
        chosen = select(manner.selection, meanings.repeat(k, axis=0), candidates)
        return chosen.reshape(len(meanings), k, role.limit)

    def accepts(self, rows: Indices, utterances: Tokens) -> Floats | Mask:
        """Whether each utterance is among 120 that a parent says, or the chance that it is.

        The chance has a closed form only for plain sampling.
        """
        if self.manner != Manner():
            return np.asarray((self._samples[rows] == row_hashes(utterances)[:, None]).any(axis=1))
        role, meanings = self.parents[0].language.speaker, self.meanings[rows]
        logs = [p.backend.log_probabilities(role, meanings, utterances) for p in self.parents]
        chances = np.exp(np.minimum(logs, 0)).mean(axis=0)
        return np.asarray(1 - (1 - chances) ** AGREEMENT_SAMPLES)

    @cached_property
    def _samples(self) -> Hashes:
        """[rows, about 120], shared evenly among the parents, and the same at every epoch."""
        k = -(-AGREEMENT_SAMPLES // len(self.parents)) if self.manner.temperature else 1
        rng, step = np.random.default_rng(0), max(1, SAMPLES_AT_ONCE // (k * self.manner.best_of))
        parts = np.split(self.meanings, range(step, len(self.meanings), step))
        return np.block(
            [[row_hashes(self._say(p, part, k, rng)) for p in self.parents] for part in parts]
        )


def taught_by(parents: Sequence[NeuralAgent], task: Task, manner: Manner | None = None) -> Task:
    """The same trajectories in the same splits, as the parents describe them."""
    manner = manner or Manner()
    train, test = (ParentCorpus(parents, c.meanings, manner) for c in (task.train, task.test))
    valid = task.valid and ParentCorpus(parents, task.valid.meanings, manner)
    return Task(task.language, train, valid, test)
