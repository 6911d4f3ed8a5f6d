"""What a recipe has to work with: one generation's agents, teachers and phases."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from typing import Any, Protocol

import numpy as np
from torch import nn

from brica_env import Agent, Language, Task
from brica_env.arrays import Floats
from brica_env.core.game import Game
from brica_env.core.history import History, TrainingSplit, require_held_out, splits_of
from brica_env.core.make import make_game
from brica_env.core.state import ROLE_NAMES
from brica_env.errors import InputError, check_choice

from ..agent import AnyAgent, NeuralAgent, fitted, require_same_sight
from ..config import Settings, checked_changes
from ..config.networks import BOTH, NETWORK_KEYS, Blueprint, blueprint, changed_choice
from ..config.population import Population, require_learners
from ..networks.blueprints import (
    Network,
    blueprint_of,
    history_of,
    joined_copy,
    new_network,
    parts_of,
    set_history,
)
from ..presets import GAME_KEYS, described, for_communication, stored, with_changes
from ..reporting.progress import Meter, Row
from ..seeding import Stream
from .budget import EpisodeBudget
from .communication import PARTNER, communication_phase
from .evaluation import Evaluator
from .learners import fused_obstacle
from .learning import learning_phase, make_lessons
from .lessons import budget_of
from .phase import SOLE_AGENT, Checkpoint, Networks, Phase, States, phase_name


class Store(Protocol):
    """Where a run keeps its generations."""

    def checkpoint(
        self, generation: int, phase: str, settings: Row | None, networks: Networks, states: States
    ) -> Checkpoint:
        """The checkpoint of a phase. It is refused if it was saved with other `settings`."""

    def agent(self, generation: int, name: str | None) -> NeuralAgent | None:
        """An agent of a generation that has ended. Generation -1 is the run to start from."""


class Generation:
    """One generation of a run, while it is being trained. A recipe is a function of this.

    `learn` and `communicate` each run a phase, which is saved after every epoch. To resume, the
    recipe is called again and finished phases are read back. So it must make the same calls each
    time, and draw only from `rng` and torch's global generator, which is seeded for it.

    Attributes:
        number: From 0.
        language: The founding language.
        rng: A NumPy generator that depends on the run's seed and on `number`.
    """

    def __init__(
        self,
        number: int,
        settings: Settings,
        rules: Game,
        store: Store,
        meter: Meter,
        on_epoch: Callable[[Row], object] | None = None,
    ) -> None:
        self.number = number
        self.language: Language = rules.language
        self.settings = settings
        self.summary: Row | None = None
        self._seed = settings.seed_of(number)
        self.rng: np.random.Generator = Stream.RECIPE.rng(self._seed, number)
        self._rules = rules
        self._store = store
        self._meter = meter
        self._on_epoch = on_epoch
        self._phases: list[Phase] = []
        self._agents: dict[str, NeuralAgent] = {}
        self._untrained: set[str] = set()
        self._own_networks: set[nn.Module] = set()
        self._networks_made = 0
        self._episode_budget = EpisodeBudget(settings)

    @cached_property
    def parent(self) -> NeuralAgent | None:
        """What `load` gives for the generation before. In generation 0 it is None, or `start`'s."""
        return self._elder(None)

    def elder(self, name: str) -> NeuralAgent:
        """The agent of the generation before that had a given name."""
        agent = self._elder(name)
        if agent is None:
            raise InputError("generation 0 has no elders; ask for one if generation.number > 0")
        return agent

    def _elder(self, name: str | None) -> NeuralAgent | None:
        agent = self._store.agent(self.number - 1, name)
        if agent and self.number:
            self._own_networks.update(parts_of(agent.network))
        return agent

    def new_agent(
        self, role: str = BOTH, name: str | None = None, **network: object
    ) -> NeuralAgent:
        """An untrained agent.

        Args:
            role: "speaker", "listener" or "both".
            name: For `load` and `elder`. By default it is "agent" or the role, and a number.
            **network: Settings of `Config` that replace the run's: `arch`, `hidden`,
                `arch_options`, and those of each role.
        """
        role = check_choice("role", role, (*ROLE_NAMES, BOTH))
        changes = checked_changes(network, NETWORK_KEYS)
        choice = changed_choice(self.settings.network_in(self.number), changes)
        agent = self._adopt(self._new_network(blueprint(choice, role)), name)
        self._untrained.add(self._name_of(agent))
        return agent

    def copy_of(self, agent: NeuralAgent, name: str | None = None) -> NeuralAgent:
        """An agent of this generation that starts with another's weights."""
        if not isinstance(fitted(self._rules, agent), NeuralAgent) or not blueprint_of(
            agent.network
        ):
            raise InputError("copy_of takes a trained or new agent of this run's vocabulary")
        require_same_sight(agent, self._rules)
        splits = self._admit(agent).other_splits
        network = deepcopy(agent.network)
        if agent.listener is not agent:
            network = joined_copy(*(agent.part(role).network for role in ROLE_NAMES))
        for part in parts_of(network):
            set_history(part, replace(history_of(part), other_splits=splits))
        return self._adopt(network, name)

    def reset(self, agent: NeuralAgent) -> None:
        """Give an agent of this generation new random weights."""
        self._name_of(agent)
        fresh = self._new_network(blueprint_of(agent.network) or {})
        agent.network.load_state_dict(fresh.state_dict())
        for part, untrained in zip(parts_of(agent.network), parts_of(fresh), strict=True):
            set_history(part, history_of(untrained))

    def learn(
        self,
        agent: NeuralAgent,
        teacher: Agent | Sequence[Agent] | Task | None = None,
        **changes: object,
    ) -> Row:
        """Teach an agent its roles. It ends with the weights of its best epoch.

        Args:
            agent: One of this generation.
            teacher: Any `Agent`, which stays frozen, or several that take turns. By default it is
                the language.
            **changes: Settings of `Config` for this phase: those of learning, such as `epochs`,
                `updates`, `roles`, `optimiser` and `loss`, and `temperature`, `best_of`,
                `selection` and `bottleneck_share`.

        Returns:
            The figures of that epoch.
        """
        name = self._name_of(agent)
        self._untrained.discard(name)
        settings = with_changes(self.settings.learning(self.number), changes)
        if settings.roles not in (BOTH, *agent.roles):
            raise InputError(f"{name} is no {settings.roles.title()}; leave out `roles`")
        given = teacher if isinstance(teacher, Sequence) else [teacher]
        parents = [self._player(p, "speaker") for p in given if not isinstance(p, Task | None)]
        lesson = History(supervised=True, had_teacher=self._bring_a_language(given))
        taught = History.joined([lesson, *map(self._admit, given)])
        budget = budget_of(self._rules, settings)
        phase = self._next_phase([name], settings)
        phase.budget_used = self._episode_budget.learn(self._rules, settings)
        phase.on_trained = lambda epochs: _add(
            agent.network, taught, budget.size_of(epochs) * settings.samples
        )
        task = teacher if isinstance(teacher, Task) else None
        lessons, evaluator = make_lessons(self._rules, settings, self.number, agent, parents, task)
        self.summary = learning_phase(agent, name, lessons, settings, evaluator, phase)
        self._say_whose(self.summary, [name])
        return dict(self.summary)

    def communicate(self, speaker: Agent, listener: Agent, **changes: object) -> Row:
        """Let two agents play, and learn from the reward. One agent may play both roles.

        Args:
            speaker: An agent of this generation, or any `Agent` as a frozen partner.
            listener: The same.
            **changes: Settings of `Config` for this phase, such as `epochs`, `lr`, `freeze`,
                `loss`, `reward` and `word_cost`.

        Returns:
            The figures of the last epoch.
        """
        settings = with_changes(self.settings.communication, changes)
        agents: dict[str, AnyAgent] = {}
        names = []
        for role, agent in zip(ROLE_NAMES, (speaker, listener), strict=True):
            is_frozen = settings.freeze == role or not isinstance(agent, NeuralAgent)
            is_own = any(agent is own for own in self._agents.values())
            names.append(PARTNER if is_frozen and not is_own else self._name_of(agent))
            agents[names[-1]] = self._player(agent, role)
        if all(
            n == PARTNER or settings.freeze == r for n, r in zip(names, ROLE_NAMES, strict=True)
        ):
            raise InputError("both agents are frozen, so nothing would learn; let one be new")
        pair = Population(names[:1], names[1:])
        return self._communicate(agents, pair, np.ones((1, 1)), names, changes, [speaker, listener])

    def communicate_in_pairs(
        self,
        members: Sequence[NeuralAgent],
        listeners: Sequence[NeuralAgent] | None = None,
        **changes: object,
    ) -> Row:
        """As `communicate`, for a population of this generation. Each draw pairs two.

        Args:
            members: Agents that each play both roles or, with `listeners`, the Speakers.
            listeners: Other agents, which only listen.
            **changes: As in `communicate`, and `graph`.

        Returns:
            The figures of the last epoch.
        """
        sides = members, members if listeners is None else listeners
        population = Population(*([*dict.fromkeys(map(self._name_of, side))] for side in sides))
        agents = {name: self._agents[name] for name in population.members}
        can_play = all(
            side and all(role in agent.roles for agent in side)
            for role, side in zip(ROLE_NAMES, sides, strict=True)
        )
        is_mixed = listeners is not None and len(agents) < sum(map(len, population))
        if len(agents) < 2 or is_mixed or not can_play:
            raise InputError(
                "a population needs two or more agents that each play both roles, or some Speakers"
                " and other `listeners`"
            )
        graph = with_changes(self.settings.communication, changes).graph
        weights = population.weights(graph)
        return self._communicate(agents, population, weights, [*agents], changes, agents.values())

    def keep(self, agent: NeuralAgent) -> Row:
        """Measure an agent of this generation as it is, and save it. Returns its figures."""
        name = self._name_of(agent)
        evaluator = Evaluator(self._rules, self.settings, self.number, agent.has_policy)
        phase = self._next_phase([name], self.settings.learning(0), trains=False)
        row = phase.run(
            {name: agent.network},
            {},
            1,
            train_epoch=lambda rng: {"loss": 0.0},
            evaluate=lambda: evaluator.with_own_figures(evaluator(agent), [agent]),
        )
        self.summary = row | {"backend": agent.backend.name, "examples": evaluator.examples(agent)}
        self._say_whose(self.summary, [name])
        return dict(self.summary)

    def _communicate(
        self,
        agents: Mapping[str, AnyAgent],
        population: Population,
        weights: Floats,
        names: Sequence[str],
        changes: Mapping[str, Any],
        partners: Iterable[Agent],
    ) -> Row:
        has_policy = any(isinstance(a, NeuralAgent) and a.has_policy for a in agents.values())
        are_taught = self.language.has_teacher and bool(set(names) - self._untrained - {PARTNER})
        settings = for_communication(self.settings, changes, self._are_policies(names), are_taught)
        is_gentler = are_taught and settings.lr != self.settings.communication.lr
        if is_gentler and "lr" not in changes and not self.number:
            self._meter.note(f"Communication has the gentler learning rate {settings.lr:g}.")
        require_learners(settings.lr_of, agents)
        frozen = ROLE_NAMES[names.index(PARTNER)] if PARTNER in names else settings.freeze
        budget_used = self._episode_budget.communicate(settings, frozen)
        has_own_game = settings.spec is not self.settings.spec
        rules = make_game(settings.spec) if has_own_game else self._rules
        evaluator = Evaluator(rules, self.settings, self.number, has_policy)
        phase = self._next_phase(names, settings)
        phase.budget_used = budget_used
        is_supervised = replace(settings, freeze=frozen).is_supervised
        met = History(0, is_supervised, self._splits(partners), self._bring_a_language(partners))
        learning = {
            agents[name].part(role).network  # type: ignore[union-attr]
            for role, side in zip(ROLE_NAMES, population, strict=True)
            for name in side
            if role != frozen
        }

        def on_trained(epochs_before: int) -> None:
            for network in learning:
                _add(network, met, settings.episodes // settings.epochs)

        phase.on_trained = on_trained
        self.summary = communication_phase(agents, population, weights, settings, evaluator, phase)
        self._say_whose(self.summary, names)
        if has_own_game:  # A loaded agent is to carry the game that it learned.
            self.summary["game"] = {key: stored(key, getattr(rules.spec, key)) for key in GAME_KEYS}
        return dict(self.summary)

    def _are_policies(self, names: Sequence[str]) -> bool:
        return all(self._agents[name].has_policy for name in names if name != PARTNER)

    def _say_whose(self, summary: Row, names: Sequence[str]) -> None:
        """A recipe's last phase may have only some of its agents, so its figures name them."""
        if self.settings.recipe and self._agents.keys() - set(names):
            summary["agents"] = list(dict.fromkeys(names))

    def _new_network(self, plan: Blueprint) -> Network:
        seed = Stream.WEIGHTS.torch_seed(self._seed, self.number, self._networks_made)
        self._networks_made += 1
        return new_network(plan, self._rules.spec, seed)

    def _adopt(self, network: Network, name: str | None) -> NeuralAgent:
        agent = NeuralAgent(network, self.language, self.settings)
        if name is None:
            plan = blueprint_of(network) or {}
            stem = next(iter(plan)) if len(plan) == 1 and BOTH not in plan else SOLE_AGENT
            numbered = (stem + str(n) * (n > 1) for n in count(1))
            name = next(name for name in numbered if name not in self._agents)
        if not re.fullmatch("[a-z0-9_]{1,40}", str(name)) or name in (*self._agents, PARTNER):
            raise InputError(f"cannot name an agent {name!r}; give a new name of a-z, 0-9 and _")
        self._agents[name] = agent
        self._own_networks.update(parts_of(network))
        return agent

    def _name_of(self, agent: object) -> str:
        for name, own in self._agents.items():
            if own is agent:
                return name
        raise InputError(
            "only an agent of this generation can learn; make it with new_agent() or copy_of(),"
            " or freeze its role"
        )

    def _player(self, agent: Agent, role: str) -> AnyAgent:
        found = fitted(self._rules, agent)
        if role not in found.roles:
            raise InputError(f"that agent is no {role.title()}; give one that plays the role")
        return found

    def _splits(self, agents: Iterable[object]) -> frozenset[TrainingSplit]:
        """The other training splits that some agents have met. None may have this test's items."""
        splits = frozenset().union(*(splits_of(agent, self._rules) for agent in agents))
        if splits:
            require_held_out(splits, self._rules)
        return splits

    def _admit(self, agent: object) -> History:
        """What a copy or a pupil of an agent inherits."""
        history = agent.history if isinstance(agent, NeuralAgent) else History()
        history = replace(history, other_splits=self._splits([agent]))
        if isinstance(agent, NeuralAgent) and not self._is_own(agent):
            self._episode_budget.admit(history)
        return history

    def _is_own(self, agent: NeuralAgent) -> bool:
        return self._own_networks.issuperset(parts_of(agent.network))

    def _bring_a_language(self, agents: Iterable[object]) -> bool:
        """Whether one of some teachers or partners has a language that this run did not invent."""
        return not all(
            isinstance(agent, NeuralAgent) and self._is_own(agent) and not agent.history.had_teacher
            for agent in agents
        )

    def _next_phase(self, agents: Sequence[str], settings: Settings, trains: bool = True) -> Phase:
        assert settings.phase
        earlier = [phase.name for phase in self._phases]
        name = phase_name(settings.phase, agents, settings.cast, earlier)
        obstacle = fused_obstacle(settings)
        if self.settings.recipe and obstacle and not (self.number or self._are_policies(agents)):
            self._meter.note(f"{name}: torch backend, not fused: {obstacle}")
        own = described(settings) if settings.recipe and trains else None
        done = len(self._phases)
        planned = self.settings.learners(self.number) + bool(settings.communication_epochs)
        total = (
            done + 2 if self.settings.recipe else max(planned, 1)
        )  # A recipe's end is not known.
        phase = Phase(
            name,
            self.number,
            self._seed,
            first_epoch=self._phases[-1].epoch if self._phases else 1,
            device=settings.device,
            threads=settings.threads,
            open_checkpoint=partial(self._store.checkpoint, self.number, name, own),
            on_epoch=self._on_epoch,
            meter=self._meter,
            span=(self.number + done / total, self.number + (done + 1) / total),
        )
        self._phases.append(phase)
        return phase


def _add(network: nn.Module, met: History, episodes: int) -> None:
    """Put an epoch into the history of a network."""
    for part in parts_of(network):
        history = History.joined([history_of(part), met])
        set_history(part, replace(history, episodes=history.episodes + episodes))
