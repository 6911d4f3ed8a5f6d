"""Agents learn from the game's reward: a Speaker with a Listener, or a population in pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from operator import itemgetter

import numpy as np

from brica_env.arrays import Floats, Mask, spread
from brica_env.core.state import ROLE_NAMES
from brica_env.errors import InputError
from brica_env.metrics.topography import relative_edit_distances

from ..agent import AnyAgent, NeuralAgent, fitted
from ..algorithms import Learner, Team
from ..algorithms.learner import Optimisers
from ..config import Settings
from ..config.population import Population
from ..reporting.progress import Row
from .evaluation import PARTNERS, Evaluator, mean_of_defined
from .learners import Learners
from .phase import Phase

PARTNER = "partner"
"""The name of an agent from elsewhere. It is frozen, and the run does not save it."""


def communication_phase(
    agents: Mapping[str, AnyAgent],
    population: Population,
    weights: Floats,
    settings: Settings,
    evaluator: Evaluator,
    phase: Phase,
) -> Row:
    """Let agents play, and learn from the reward. There is no validation: the last epoch is kept.

    Args:
        agents: By name.
        population: The names of the Speakers and the Listeners, which may be one of each.
        weights: [speakers, listeners]: how often each pair is drawn for a rollout.
        settings: How, and for how long.
        evaluator: Measures each epoch, and has the game.
        phase: Its seed, its checkpoint and its progress.

    Returns:
        The last epoch's row, with examples of speech, and for a population who understands whom.
    """
    rules = evaluator.rules
    pairs = [(population.speakers[i], population.listeners[j]) for i, j in np.argwhere(weights)]
    shares = weights[weights > 0] / weights.sum()
    evaluate = CommunicationEvaluator(evaluator, agents, population, weights)
    own = {n: a for n, a in agents.items() if n != PARTNER and isinstance(a, NeuralAgent)}
    if PARTNER in pairs[0]:
        settings = replace(settings, freeze=ROLE_NAMES[pairs[0].index(PARTNER)])
    learning = {
        n for pair in pairs for r, n in zip(ROLE_NAMES, pair, strict=True) if r != settings.freeze
    }
    _require_one_kind([agents[name] for name in pairs[0]], settings)
    learners = Learners(
        {name: own[name] for name in own if name in learning}, settings, phase.torch_seed
    )
    reward = learners.function("reward")
    batches = settings.updates_an_epoch

    def team_of(names: tuple[str, str], done: int) -> Team:
        players = agents[names[0]], agents[names[1]]
        speaker, listener = (
            learners.of(name, role) if name in own and settings.freeze != role else None
            for role, name in zip(ROLE_NAMES, names, strict=True)
        )
        by_network = {one.name: one for one in (speaker, listener) if one}
        if not listener and learners.are_policies and settings.estimator == "gumbel":
            listener = _frozen_listener(players[1], settings)
        return Team(
            rules=rules,
            settings=settings,
            learners=list(by_network.values()),
            keeper=learners.keeper,
            agents=players,
            speaker=speaker,
            listener=listener,
            reward=reward,
            batches_done=len(phase.history) * batches + done,
            batches_left=batches - done,
        )

    def train_epoch(rng: np.random.Generator) -> Row:
        learners.begin_epoch(len(phase.history), settings.epochs)
        loss = earned = 0.0
        done = 0
        while done < batches:
            team = team_of(
                pairs[rng.choice(len(pairs), p=shares if np.ptp(shares) else None)], done
            )
            with learners.updating():
                found = learners.checked(learners.update(team, settings, rng))
                if not team.played:
                    raise InputError("it played no episodes; call team.collect() in each update")
            loss += found * (batches - team.batches_left - done) / batches
            earned += sum(played.rewards.sum() for played in team.played)
            done = batches - team.batches_left
            phase.show(done / batches)
        is_paid = not (learners.are_policies and settings.is_guided)
        figures = {
            "reward": float(earned * settings.epochs / settings.episodes) if is_paid else None,
            "word_cost": float(team.played[-1].word_costs[-1]),
        }
        return {"loss": loss} | figures | learners.end_epoch(loss)

    networks = {name: agent.network for name, agent in own.items()}
    last = phase.run(
        networks, learners.states, settings.epochs, train_epoch, evaluate, best_of=itemgetter(-1)
    )
    examples = evaluator.examples(evaluate.wholes[0])
    return last | evaluate.matrices() | {"backend": learners.backend_name, "examples": examples}


def _frozen_listener(agent: AnyAgent, settings: Settings) -> Learner:
    """One that does not learn, and through which the Speaker's gradient has to pass."""
    if not (isinstance(agent, NeuralAgent) and agent.listener.has_policy):
        raise InputError("Gumbel-softmax needs two policies; use `estimator='ppo'`")
    return Learner("frozen", "listener", agent.listener, Optimisers(), settings)


def _require_one_kind(pair: Sequence[AnyAgent], settings: Settings) -> None:
    """Refuse a policy and a Seq2Seq if both learn, or if a gradient would pass between them."""
    kinds = {
        agent.part(role).has_policy
        for role, agent in zip(ROLE_NAMES, pair, strict=True)
        if isinstance(agent, NeuralAgent)
    }
    is_relaxed = settings.estimator == "gumbel" and settings.freeze != "speaker"
    if len(kinds) > 1 and (is_relaxed or not settings.freeze):
        raise InputError(
            "a Policy and a Seq2Seq learn in different ways; `freeze` one of them, and give"
            " `estimator='reinforce'`"
        )


# What each epoch of communication records, of a pair or of a whole population.


class CommunicationEvaluator:
    """Measures some Speakers and Listeners. `weights` says which of them talk to each other.

    Attributes:
        wholes: Agents that each play both roles: a member that does so itself, or else a member
            with its commonest partner. Those of the Speakers come first, in their order.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        agents: Mapping[str, AnyAgent],
        population: Population,
        weights: Floats,
    ) -> None:
        self._evaluator = evaluator
        self._population = population
        self._speakers, self._listeners = ([agents[name] for name in side] for side in population)
        self._are_partners = weights > 0
        is_self = np.equal.outer(*(np.array(side, object) for side in population)).astype(bool)
        self._are_strangers = ~self._are_partners & ~is_self
        rules = evaluator.rules
        self.wholes = self._speakers
        if population.is_divided:
            pairs = [
                *enumerate(weights.argmax(1)),
                *((i, j) for j, i in enumerate(weights.argmax(0))),
            ]
            self.wholes = [
                fitted(rules, self._speakers[i], self._listeners[j])
                for i, j in dict.fromkeys(pairs)
            ]

    def __call__(self) -> Row:
        """docs/formats.md defines the figures. A population's are means over its members."""
        row = _means(
            [self._evaluator(agent) | self._evaluator.speech(agent) for agent in self.wholes]
        )
        row |= {} if self._evaluator.rules.holds_out else {"held_out": False}
        row |= self._mean_scores("train", "train_", self._are_partners)
        row["valid_success"] = self._mean_scores("valid", "", self._are_partners, False)["success"]
        if self._are_partners.size > 1:
            row.pop("sampled_success", None)  # That is of an agent with itself, or of some pairs.
            row |= self._mean_scores("test", "", self._are_partners)
        if self._are_strangers.any():
            row |= self._mean_scores("test", "strangers_", self._are_strangers)
        if len(self._speakers) > 1:
            is_other = ~np.eye(len(self._speakers), dtype=bool)
            row["convergence"] = float(self._similarity()[is_other].mean())
        return self._evaluator.with_own_figures(row, self.wholes)

    def matrices(self) -> Row:
        """For a population: who understands whom, with Speakers as rows, and who speaks alike."""
        if self._are_partners.size == 1:
            return {}
        everybody = np.ones_like(self._are_partners)
        found = {
            key: scores["success"].reshape(everybody.shape).tolist()
            for key, split in (("understanding", "test"), ("train_understanding", "train"))
            if (scores := self._scores(split, everybody, False))
        }
        names = self._population._asdict() if self._population.is_divided else {}
        return {
            "members": self._population.members,
            **{role: list(side) for role, side in names.items()},
            **found,
            "similarity": self._similarity().tolist(),
        }

    def _scores(self, split: str, pairs: Mask, controls: bool) -> dict[str, Floats] | None:
        """Those of some [speakers, listeners], row by row."""
        sides = self._speakers, self._listeners
        return self._evaluator.pair_scores(sides, np.argwhere(pairs), split, controls)

    def _mean_scores(self, split: str, prefix: str, pairs: Mask, controls: bool = True) -> Row:
        if pairs.size == 1:
            means = self._evaluator.scores(self.wholes[0], split, controls=controls)
        else:
            scores = (self._scores(split, pairs, controls) or {}).items()
            means = {"success": None, "success_shuffled": None}
            means |= {key: float(own.mean()) for key, own in scores}
        return {prefix + key: value for key, value in means.items()}

    def _similarity(self) -> Floats:
        """1 less the edit distance between two Speakers' utterances, as a share of the longer."""
        speakers = self.wholes[: len(self._speakers)]
        speeches = [self._evaluator.first_words(agent, "test") for agent in speakers]
        rows = spread(
            len(speeches[0]), len(speeches[0]) * PARTNERS // max(len(speeches) - 1, 1) + 1
        )
        speeches = [speech[rows] for speech in speeches]
        alike = np.eye(len(speeches))
        for (i, a), (j, b) in combinations(enumerate(speeches), 2):
            alike[i, j] = alike[j, i] = 1 - relative_edit_distances(a, b).mean()
        return alike


def _means(rows: list[Row]) -> Row:
    return {key: mean_of_defined([row[key] for row in rows]) for key in rows[0]}
