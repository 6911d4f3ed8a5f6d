"""What each epoch records of an agent."""

import math
from collections.abc import Sequence

import numpy as np

from brica_env import Task
from brica_env.arrays import Indices, Tokens, lengths, spread
from brica_env.evaluation.sets import EVAL_UTTERANCES, EvalSet, repeats_for
from brica_env.game.agents import traits_of
from brica_env.game.kinds import Reconstruction
from brica_env.game.players import Player, Script, player_for
from brica_env.game.rollout import follow, play
from brica_env.game.turns import LISTENER, SPEAKER
from brica_env.io.functions import Function
from brica_env.metrics.order import speech_record
from brica_env.worlds.grounded import Situations

from ..agent import NeuralAgent
from ..config.streams import Stream
from ..reporting.progress import Row
from .measures import own_figures
from .partners import AnyAgent

AT_ONCE = 4096
"""Episodes in one batch, which bounds the memory that a large split takes."""


class Evaluator:
    """Measures an agent against the founding language and, if it has one, against its teacher.

    Args:
        rules: The game, in the founding language.
        samples: Utterances for each trajectory, in a language that has several.
        seed: The run's. Every generation is measured on the same utterances of that language.
        generation: Its number.
        taught: The language as the agent's teacher or parent speaks it.
        has_parent: Whether that is a parent, with which the agent's agreement is measured.
        told: In a bottleneck, the training rows that the agent hears about. It validates on those.
        measure: A user's function of an agent, which returns further figures.
    """

    def __init__(
        self,
        rules: Reconstruction,
        samples: int,
        seed: int,
        generation: int,
        taught: Task | None = None,
        has_parent: bool = False,
        measure: Function | None = None,
        told: Indices | None = None,
    ) -> None:
        self.rules = rules
        self.told = told
        self._measure = measure
        self.task = rules.language.task(rules.spec.split_seed)
        self._key = seed, generation
        rows = rules.measured_rows(self.task.test)
        self._meanings = self.task.test.meanings[rows]
        self._valid_split = "valid" if told is None else "train"
        self._playable = {"train": True} | {
            split: rules.can_play(split) for split in ("valid", "test") if getattr(self.task, split)
        }
        self._repeats = repeats_for(self.task.test, samples)
        self._sets: dict[str, EvalSet] = {}
        if rules.language.has_teacher:
            self._sets[""] = EvalSet(self.task.test, samples, Stream.EVALUATION.rng(seed, 0), rows)
        rng = Stream.EVALUATION.rng(seed, generation, 1)
        if taught and taught.valid and told is not None:
            heard_of = np.sort(told)[spread(len(told), len(taught.valid.meanings))]
            self._sets["valid_"] = EvalSet(taught.train, samples, rng, heard_of)
        elif taught and taught.valid:
            self._sets["valid_"] = EvalSet(
                taught.valid, samples, rng, rules.measured_rows(taught.valid)
            )
        if taught and has_parent:
            self._sets["parent_"] = EvalSet(taught.test, samples, rng, rows)

    def __call__(self, agent: AnyAgent) -> Row:
        """docs/training.md defines the figures. A role that is not taught is not measured."""
        models = traits_of(agent).text_agents
        for model in models:
            model.unreadable.clear()
        row = self._figures(agent)
        if models:
            row["unreadable"] = len({reply for model in models for reply in model.unreadable})
        return row

    def _figures(self, agent: AnyAgent) -> Row:
        row: Row = {"speaker_accuracy": None, "listener_accuracy": None}
        greedy = agent.speak(self._meanings) if "speaker" in agent.roles else None
        for prefix, eval_set in self._sets.items():
            if greedy is not None:
                said = agent.speak(eval_set.meanings) if prefix == "valid_" else greedy
                row[f"{prefix}speaker_accuracy"] = eval_set.speaker_accuracy(said)
            split = self._valid_split if prefix == "valid_" else "test"
            if "listener" in agent.roles and self._playable[split]:
                row[f"{prefix}listener_accuracy"] = self._accuracy(agent, eval_set, split)
        if "" in self._sets and isinstance(agent, NeuralAgent):
            roles = [role for role in agent.roles if not agent.part(role).text_agents]
            row |= {f"{role}_perplexity": self._perplexity(agent, role) for role in roles}
        if greedy is None:
            return row
        rng = Stream.SPEECH.rng(*self._key)
        meanings = self._meanings
        sampled = agent.outputs(agent.language.speaker, meanings, self._repeats, rng)
        speech = {
            "greedy": (meanings, greedy),
            "sampled": (meanings.repeat(self._repeats, 0), sampled.reshape(-1, sampled.shape[2])),
        }
        for key, pairs in zip(("success", "sampled_success"), speech.values(), strict=True):
            row[key] = self.success(agent, *pairs) if "listener" in agent.roles else None
        for mode, pairs in speech.items():
            row |= {f"{mode}_{k}": v for k, v in speech_record(agent.language, *pairs).items()}
        return row

    def _perplexity(self, agent: NeuralAgent, role: str) -> float:
        """For each symbol of the language's own held-out pairs, EOS included."""
        rows = spread(len(self._sets[""].heard), EVAL_UTTERANCES)
        pair = self._sets[""].targets[rows], self._sets[""].heard[rows]
        sources, targets = pair if role == "speaker" else pair[::-1]
        output = getattr(agent.language, role)
        log_probs = agent.part(role).backend.log_probabilities(output, sources, targets)
        symbols = np.minimum(lengths(targets) + 1, output.limit).sum()
        return math.exp(min(-log_probs.sum() / symbols, 700))

    def with_own_figures(self, row: Row, agents: Sequence[AnyAgent]) -> Row:
        """A row with the user's figures, as means over some agents."""
        return row if self._measure is None else row | own_figures(self._measure, agents, row)

    def success(
        self, listener: AnyAgent, meanings: Tokens, said: Tokens, split: str = "test"
    ) -> float | None:
        """The share of some utterances that lead to their trajectories, through the channel.

        It is None for a split that has fewer meanings than the referential game has candidates.
        """
        if not self._playable[split]:
            return None
        rows = spread(len(meanings), EVAL_UTTERANCES)
        players = Script(self.rules, SPEAKER, said[rows, None]), self._listener(listener)
        situations = self._around(meanings[rows], split)
        played = play(self.rules, situations, *players, Stream.CHANNEL.rng(*self._key))
        return float(played.success.mean())

    def _accuracy(self, listener: AnyAgent, eval_set: EvalSet, split: str) -> float:
        told = self._around(eval_set.targets, split)
        player = self._listener(listener)
        parts = (slice(start, start + AT_ONCE) for start in range(0, len(told), AT_ONCE))
        won = (follow(self.rules, told[p], eval_set.heard[p], player).success.sum() for p in parts)
        return float(sum(won) / len(told))

    def _around(self, targets: Tokens, split: str) -> Situations:
        (rng,) = Stream.EVALUATION.rng(self._key[0], 0).spawn(1)
        return self.rules.around(targets, rng, split)

    def _listener(self, agent: AnyAgent) -> Player:
        return player_for(self.rules, LISTENER, agent)

    def examples(self, agent: AnyAgent, count: int = 3) -> list[Row]:
        """What the agent says about a few test trajectories, the same ones in every generation."""
        if "speaker" not in agent.roles:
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
