"""What each epoch records of an agent. docs/formats.md defines the figures."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from brica_env import Agent
from brica_env.arrays import Floats, Indices, Tokens, lengths, spread
from brica_env.core.agents import in_role, traits_of
from brica_env.core.game import Game
from brica_env.core.players import Panel, Script, player_for
from brica_env.core.rollout import play
from brica_env.core.state import LISTENER, ROLE_NAMES, SPEAKER
from brica_env.evaluation.scores import Trials
from brica_env.evaluation.scores import controls as shuffled
from brica_env.evaluation.sets import EPOCH_UTTERANCES, Agents, CorpusSet, EvalSet, epoch_eval_set
from brica_env.io.usercode import CodeError, Function, blaming, find_function, name_of
from brica_env.metrics.order import speech_record
from brica_env.metrics.topography import correlation_of

from ..agent import AnyAgent, NeuralAgent
from ..config import Settings
from ..reporting.progress import MEASURED, Row
from ..seeding import Stream

PARTNERS = 4
FEWEST_EPISODES = 20
EXAMPLES = 3


class Evaluator:
    """Measures agents after every epoch, in every generation of a run on the same episodes.

    Args:
        rules: The game, in the founding language.
        settings: Have the seed, the samples and a user's `measure`.
        generation: Its number.
        has_policy: A policy plays step by step, so a whole split would take longer than an epoch.

    Attributes:
        most: The most meanings of a split on which an accuracy is measured, or None for all.
        taught: In a phase of learning, further sets on which the teacher or a parent speaks. Each
            is under the prefix of its figures.
    """

    def __init__(self, rules: Game, settings: Settings, generation: int, has_policy: bool) -> None:
        self.rules = rules
        self.most = EPOCH_UTTERANCES if has_policy else None
        self.taught: dict[str, EvalSet] = {}
        self._samples = settings.eval_samples
        self._key = settings.seed, generation
        self._measure = settings.measure and find_function("measure", settings.measure)
        self._sets: dict[str, EvalSet | None] = {}

    def rng(self) -> np.random.Generator:
        """Draws a set of episodes. `evaluate` draws an agent's utterances in the same way."""
        return Stream.EVALUATION.rng(self._key[0], 0)

    def eval_set(self, split: str) -> EvalSet | None:
        """A split in the founding language, if there is such a split."""
        if split not in self._sets:
            rng = self.rng()
            most = self.most if split == "test" else EPOCH_UTTERANCES
            self._sets[split] = epoch_eval_set(self.rules, split, rng, self._samples, most)
        return self._sets[split]

    def _always(self, split: str) -> EvalSet:
        eval_set = self.eval_set(split)
        assert eval_set, "every game has a training and a test split"
        return eval_set

    def __call__(self, agent: AnyAgent) -> Row:
        """A role that the agent has not been taught is not measured."""
        models = traits_of(agent).text_agents
        for model in models:
            model.unreadable.clear()
        test = self._always("test")
        agents = _in_roles(agent)
        has_both = agent.roles == ROLE_NAMES
        rng = Stream.CHANNEL.rng(*self._key)
        trials, said = test.measure(agents, rng, together=has_both)
        if "success" in trials:
            trials |= shuffled(trials["success"], *test.players(agents), rng)
        row: Row = dict.fromkeys(("speaker_accuracy", "listener_accuracy"))
        row |= dict.fromkeys(("success", "success_shuffled") if "speaker" in agent.roles else ())
        row |= _means(trials) | ({} if self.rules.holds_out else {"held_out": False})
        for prefix, eval_set in self.taught.items():
            together = has_both and prefix == "valid_" and not self.rules.lists_meanings
            row |= _means(eval_set.measure(agents, rng, together).trials, prefix)
        sampled = None
        if "speaker" in agent.roles:
            rng = Stream.SPEECH.rng(*self._key)
            sampled = test.samples(agents, rng)
            greedy = test.targets, said if said.size else test.first_words(agents, rng)
            for mode, pairs in {"greedy": greedy, "sampled": sampled}.items():
                row |= {f"{mode}_{k}": v for k, v in speech_record(agent.language, *pairs).items()}
        if isinstance(test, CorpusSet):
            row |= self._on_corpus(test, agent, sampled)
        if models:
            row["unreadable"] = len({reply for model in models for reply in model.unreadable})
        return row

    def _on_corpus(
        self, test: CorpusSet, agent: AnyAgent, sampled: tuple[Tokens, Tokens] | None
    ) -> Row:
        """The success of sampled utterances, and each role's perplexity."""
        rules = test.rules
        row: Row = {"sampled_success": None} if sampled else {}
        if sampled and "listener" in agent.roles and test.situations is not None:
            targets, said = (side[spread(len(side), EPOCH_UTTERANCES)] for side in sampled)
            players = Script(rules, SPEAKER, said[:, None]), player_for(rules, LISTENER, agent)
            played = play(rules, test.around(targets), *players, Stream.CHANNEL.rng(*self._key))
            row["sampled_success"] = float(played.success.mean())
        if not (test.has_teacher and isinstance(agent, NeuralAgent)):
            return row
        rows = spread(len(test.heard), EPOCH_UTTERANCES)
        pair = test.answers[rows], test.heard[rows]
        for role in agent.roles:
            part = agent.part(role)
            # A language model gives no probabilities, and a policy that picks none of a meaning.
            picks = role == "listener" and rules.outputs[LISTENER] is not rules.moves
            if not (part.text_agents or (picks and part.has_policy)):
                sources, targets = pair if role == "speaker" else pair[::-1]
                output = getattr(agent.language, role)
                log_probs = part.backend.log_probabilities(output, sources, targets)
                symbols = np.minimum(lengths(targets) + 1, output.limit).sum()  # EOS counts too.
                row[f"{role}_perplexity"] = math.exp(min(-log_probs.sum() / symbols, 700))
        return row

    def first_words(self, agent: AnyAgent, split: str) -> Tokens:
        return self._always(split).first_words(_in_roles(agent), Stream.SPEECH.rng(*self._key))

    def speech(self, agent: AnyAgent) -> Row:
        """In communication: topsim and, where meanings have frequencies, the lengths by rank."""
        train = self._always("train")
        row: Row = train.topsim(self.first_words(agent, "train"))
        if isinstance(train, CorpusSet) and (probs := train.rules.frequencies.probs) is not None:
            by_rank = np.argsort(-probs, kind="stable")[:EPOCH_UTTERANCES]
            words = lengths(agent.speak(train.corpus.meanings[by_rank]))
            row["length_rank_correlation"] = correlation_of(-probs[by_rank], words)
            for rank in 2 ** np.arange(len(words).bit_length()):
                row[f"length_from_rank_{rank}"] = float(words[rank - 1 : 2 * rank - 1].mean())
        return row

    def examples(self, agent: AnyAgent) -> list[Row]:
        """What the agent says in a few test episodes, the same ones in every generation."""
        if "speaker" not in agent.roles:
            return []
        test = self._always("test")
        rows = np.unique(np.linspace(0, len(test.targets) - 1, EXAMPLES + 2, dtype=int)[1:-1])
        decode = agent.vocabulary.decode
        rng = Stream.SPEECH.rng(*self._key)
        sampled = decode(test.samples(_in_roles(agent), rng, rows.repeat(EXAMPLES))[1])
        greedy = decode(test.first_words(_in_roles(agent), rng, rows))
        return [
            {"trajectory": text, "greedy": greedy[n], "sampled": sampled[n * EXAMPLES :][:EXAMPLES]}
            for n, text in enumerate(test.texts(rows))
        ]

    def scores(self, agent: AnyAgent, split: str, controls: bool = True) -> Row:
        """An agent's `success` with itself, beside that with shuffled words."""
        row: Row = {"success": None, "success_shuffled": None}
        eval_set = self.eval_set(split)
        if eval_set is None or eval_set.situations is None:
            return row
        players = eval_set.players((agent, agent))
        rng = Stream.CHANNEL.rng(*self._key)
        played = play(self.rules, eval_set.situations, *players, rng)
        success = Trials(played.success, played.distances, played)
        return row | _means(
            {"success": success} | (shuffled(success, *players, rng) if controls else {})
        )

    def pair_scores(
        self, sides: Sequence[Sequence[AnyAgent]], pairs: Indices, split: str, controls: bool
    ) -> dict[str, Floats] | None:
        """The `scores` of each of some [pairs, 2] places among the Speakers and the Listeners.

        All play at once. Many pairs share the episodes of `PARTNERS` for each member, so that the
        time grows with the population, and not with its square.
        """
        eval_set = self.eval_set(split)
        situations = eval_set.situations if eval_set else None
        if situations is None:
            return None
        most = PARTNERS * max(map(len, sides)) * len(situations) // len(pairs)
        each = min(len(situations), max(most, FEWEST_EPISODES))
        order = self.rng().permutation(len(situations))
        dealt = situations[order[np.arange(len(pairs) * each) % len(order)]]
        speaker, listener = (
            Panel([player_for(self.rules, role, a) for a in side], pairs[:, role].repeat(each))
            for role, side in enumerate(sides)
        )
        played = play(self.rules, dealt, speaker, listener, Stream.CHANNEL.rng(*self._key))
        won: dict[str, Any] = {"success": played.success}
        if controls:
            rng = Stream.CHANNEL.rng(*self._key, 1)
            again = shuffled(
                Trials(played.success, played.distances, played), speaker, listener, rng, len(pairs)
            )
            won |= {name: trials.right for name, trials in again.items()}
        return {name: own.reshape(len(pairs), each).mean(axis=1) for name, own in won.items()}

    def with_own_figures(self, row: Row, agents: Sequence[AnyAgent]) -> Row:
        """A row with the user's figures, as means over some agents."""
        return row if not self._measure else row | own_figures(self._measure, agents, row)


def _in_roles(agent: Agent) -> Agents:
    return in_role(agent, SPEAKER), in_role(agent, LISTENER)


def _means(trials: Mapping[str, Trials], prefix: str = "") -> Row:
    return {prefix + name: float(tried.right.mean()) for name, tried in trials.items()}


# A user's own figures for an epoch.


_RESERVED = {
    *("generation", "epoch", "phase", "loss", "lr", "reward", "word_cost", "epochs_run", "backend"),
    *("examples", "study", "run", "language", "seed", "child_seed", "arch", "hidden", "batch_size"),
    *("trajectories", "max_segments", "kept", "members", "understanding", "similarity", MEASURED),
    *("valid_speaker_accuracy", "valid_listener_accuracy", "ignores_words", "game", "agents"),
    *("speakers", "listeners", "budget_used", "held_out"),
}
"""Columns that the log, a summary or a study's table adds to a row."""


def own_figures(measure: Function, agents: Sequence[AnyAgent], built_in: Row) -> Row:
    """The means of a function's figures over some agents, and their names under `MEASURED`."""
    rows = [_checked(measure, agent, _RESERVED | built_in.keys()) for agent in agents]
    names = list(dict.fromkeys(name for row in rows for name in row))
    means = {name: mean_of_defined(row.get(name) for row in rows) for name in names}
    return means | {MEASURED: ",".join(names)}


def _checked(measure: Function, agent: AnyAgent, taken: set[str]) -> dict[str, float | None]:
    with blaming("measure", measure):
        given = measure(agent)
    fault = f"the measure {name_of(measure)} returned"
    if not isinstance(given, Mapping):
        raise CodeError(f"{fault} {given!r:.60}; return a dict such as {{'mine': 0.5}}", "measure")
    figures = {}
    for name, value in given.items():
        if not isinstance(name, str) or not name or "," in name or name in taken:
            raise CodeError(f"{fault} the name {name!r}; give a new one, without commas", "measure")
        number = value.item() if getattr(value, "shape", None) == () else value
        if not isinstance(number, int | float | None):
            raise CodeError(
                f"{fault} {value!r:.60} as {name}; return one number for each name", "measure"
            )
        figures[name] = None if number is None else float(number)
    return figures


def mean_of_defined(values: Iterable[float | None]) -> float | None:
    """The mean of those that are finite numbers."""
    defined = [value for value in values if value is not None and math.isfinite(value)]
    return sum(defined) / len(defined) if defined else None
