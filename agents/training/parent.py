"""A frozen parent as a corpus, which makes iterated learning plain supervised learning."""

from dataclasses import dataclass

import numpy as np

from brica_env.arrays import Floats, Indices, Tokens
from brica_env.task import Task

from ..agent import NeuralAgent

AGREEMENT_SAMPLES = 120


@dataclass(frozen=True, eq=False)
class ParentCorpus:
    """What a parent says about some trajectories, sampled afresh, mistakes and all."""

    parent: NeuralAgent
    meanings: Tokens
    deterministic: bool = False
    """Whether the parent speaks greedily instead."""

    def sample(self, rows: Indices, k: int, rng: np.random.Generator) -> Tokens:
        if self.deterministic:
            return self.parent.speak(self.meanings[rows])[:, None].repeat(k, axis=1)
        return self.parent.outputs(self.parent.language.speaker, self.meanings[rows], k, rng)

    def accepts(self, rows: Indices, utterances: Tokens) -> Floats:
        """The chance that each utterance would be among 120 of the parent's samples."""
        role = self.parent.language.speaker
        logs = self.parent.backend.log_probabilities(role, self.meanings[rows], utterances)
        return np.asarray(1 - (1 - np.exp(np.minimum(logs, 0))) ** AGREEMENT_SAMPLES)


def taught_by(parent: NeuralAgent, task: Task, greedy: bool = False) -> Task:
    """The same trajectories in the same splits, as the parent describes them."""
    train, test = (
        ParentCorpus(parent, corpus.meanings, greedy) for corpus in (task.train, task.test)
    )
    valid = task.valid and ParentCorpus(parent, task.valid.meanings, greedy)
    return Task(task.language, train, valid, test)
