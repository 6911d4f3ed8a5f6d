"""What each epoch records of an agent."""

import numpy as np

from brica_env.arrays import Tokens, equal_rows, spread
from brica_env.evaluation import EVAL_UTTERANCES, EvalSet, repeats_for
from brica_env.metrics.order import speech_record
from brica_env.task import Task

from ..agent import NeuralAgent
from ..runs.folder import Row
from ..streams import Stream
from .generation import Generation


class Examiner:
    """Measures an agent against the founding language and, if it has one, against its teacher."""

    def __init__(self, generation: Generation, taught: Task | None = None) -> None:
        founding, samples, seed = generation.founding, generation.samples, generation.config.seed
        self._key, self._channel = (seed, generation.number), generation.rules.channel
        self._speaks = generation.config.roles != "listener"
        self._listens = generation.config.roles != "speaker"
        self._meanings, self._repeats = founding.test.meanings, repeats_for(founding.test, samples)
        self._exams: dict[str, EvalSet] = {}
        if founding.language.has_teacher:  # Every generation sits the same exam on it.
            self._exams[""] = EvalSet(founding.test, samples, Stream.EXAM.rng(seed, 0))
        rng = Stream.EXAM.rng(seed, generation.number, 1)
        if taught and taught.valid:
            self._exams["valid_"] = EvalSet(taught.valid, samples, rng)
        if taught and generation.number:
            self._exams["parent_"] = EvalSet(taught.test, samples, rng)

    def __call__(self, agent: NeuralAgent) -> Row:
        """docs/training.md defines the figures. A role that is not taught is not measured."""
        row: Row = {"speaker_accuracy": None, "listener_accuracy": None}
        greedy = agent.speak(self._meanings) if self._speaks else None
        for prefix, exam in self._exams.items():
            if greedy is not None:
                said = agent.speak(exam.corpus.meanings) if prefix == "valid_" else greedy
                row[f"{prefix}speaker_accuracy"] = exam.speaker_accuracy(said)
            if self._listens:
                row[f"{prefix}listener_accuracy"] = exam.listener_accuracy(agent)
        if greedy is None:
            return row
        rng, meanings = Stream.SPEECH.rng(*self._key), self._meanings
        sampled = agent.outputs(agent.language.speaker, meanings, self._repeats, rng)
        speech = {
            "greedy": (meanings, greedy),
            "sampled": (meanings.repeat(self._repeats, 0), sampled.reshape(-1, sampled.shape[2])),
        }
        for key, pairs in zip(("success", "sampled_success"), speech.values(), strict=True):
            row[key] = self.success(agent, *pairs) if self._listens else None
        for mode, pairs in speech.items():
            row |= {f"{mode}_{k}": v for k, v in speech_record(agent.language, *pairs).items()}
        return row

    def success(self, listener: NeuralAgent, meanings: Tokens, said: Tokens) -> float:
        """The share of some utterances that lead to their trajectories, through the channel."""
        rows = spread(len(meanings), EVAL_UTTERANCES)
        heard = self._channel(said[rows], Stream.CHANNEL.rng(*self._key))
        return float(equal_rows(listener.listen(heard), meanings[rows]).mean())

    def examples(self, agent: NeuralAgent, count: int = 3) -> list[Row]:
        """What the agent says about a few test trajectories, the same ones in every generation."""
        if not self._speaks:
            return []
        places = np.linspace(0, len(self._meanings) - 1, count + 2, dtype=int)[1:-1]
        meanings = self._meanings[np.unique(places)]
        sampled = agent.outputs(agent.language.speaker, meanings, 3, Stream.SPEECH.rng(*self._key))
        decode = agent.vocabulary.decode
        return [
            {"trajectory": trajectory, "greedy": greedy, "sampled": decode(samples)}
            for trajectory, greedy, samples in zip(
                decode(meanings), decode(agent.speak(meanings)), sampled, strict=True
            )
        ]
