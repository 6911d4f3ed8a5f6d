"""What each epoch records of a learner."""

import numpy as np

from brica_env.evaluation import Exam, repeats_for
from brica_env.metrics.order import speech_record
from brica_env.task import Task

from ..agent import NeuralAgent
from ..runs import Row
from .streams import Stream


class Examiner:
    """Measures a learner against its teacher and against the founding language."""

    def __init__(
        self, founding: Task, taught: Task, samples: int, seed: int, generation: int
    ) -> None:
        self._key = seed, generation
        self._repeats = repeats_for(founding.test, samples)
        # Every generation sits the same exam on the founding language.
        self._test = Exam(founding.test, samples, Stream.EXAM.rng(seed, 0))
        rng = Stream.EXAM.rng(seed, generation, 1)
        self._valid = taught.valid and Exam(taught.valid, samples, rng)
        self._parent = None if taught is founding else Exam(taught.test, samples, rng)

    def __call__(self, agent: NeuralAgent) -> Row:
        """Every figure that an epoch records. docs/training.md defines them."""
        language, meanings = agent.language, self._test.corpus.meanings
        greedy = agent.speak(meanings)
        row = self._test.scores(greedy, agent)
        if self._valid:
            row |= self._valid.scores(agent.speak(self._valid.corpus.meanings), agent, "valid_")
        if self._parent:
            row |= self._parent.scores(greedy, agent, "parent_")
        rng = Stream.SPEECH.rng(*self._key)
        sampled = agent.outputs(language.speaker, meanings, self._repeats, rng)
        speech = {
            "greedy": (meanings, greedy),
            "sampled": (meanings.repeat(self._repeats, 0), sampled.reshape(-1, sampled.shape[2])),
        }
        for mode, pairs in speech.items():
            row |= {f"{mode}_{k}": v for k, v in speech_record(language, *pairs).items()}
        return row

    def examples(self, agent: NeuralAgent, count: int = 3) -> list[Row]:
        """What the agent says about a few test trajectories, the same ones in every generation."""
        meanings = self._test.corpus.meanings
        meanings = meanings[
            np.unique(np.linspace(0, len(meanings) - 1, count + 2, dtype=int)[1:-1])
        ]
        sampled = agent.outputs(agent.language.speaker, meanings, 3, Stream.SPEECH.rng(*self._key))
        decode = agent.vocabulary.decode
        return [
            {"trajectory": trajectory, "greedy": greedy, "sampled": decode(samples)}
            for trajectory, greedy, samples in zip(
                decode(meanings), decode(agent.speak(meanings)), sampled, strict=True
            )
        ]
