"""What a recipe has to work with: one generation's agents, teachers and phases."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from brica_env import Task
from brica_env.game.rules import Rules

from ..agent import NeuralAgent
from ..config.records import Settings
from ..config.streams import Stream
from ..networks import new_network
from ..reporting.progress import Meter, Row
from .evaluation import Evaluator
from .parent import taught_by
from .phases.communication import communication_phase
from .phases.loop import Checkpoint, Networks, OptimiserStates, Phase
from .phases.supervised import supervised_phase


class Store(Protocol):
    """Where a run keeps its generations."""

    def checkpoint(
        self, generation: int, phase: str, networks: Networks, states: OptimiserStates
    ) -> Checkpoint:
        """The checkpoint of a phase."""

    def agent(self, generation: int, name: str | None) -> NeuralAgent:
        """An agent of a generation that has ended. Without a name, the one that `load` gives."""

    def starting_agent(self) -> NeuralAgent | None:
        """The agent of another run that generation 0 is to copy, if it has yet to do so."""


@dataclass
class Generation:
    """One generation of a run, while it is being trained.

    Attributes:
        number: From 0.
        settings: The run's.
        rules: The game, on the training split of the founding language.
        founders: The languages that a population's first members learn.
        store: Has the checkpoints, and the earlier generations.
        meter: Shows progress.
        on_epoch: Gets each row once it is saved.
    """

    number: int
    settings: Settings
    rules: Rules
    founders: Sequence[Task]
    store: Store
    meter: Meter
    on_epoch: Callable[[Row], object] | None = None
    _phases: list[Phase] = field(default_factory=list, init=False)

    @property
    def task(self) -> Task:
        """The founding language and its splits."""
        return self.rules.language.task(self.rules.spec.split_seed)

    def new_agent(self, nth: int = 0) -> NeuralAgent:
        """An untrained agent. Each `nth` has other weights."""
        seed = Stream.WEIGHTS.torch_seed(self.settings.seed_of(self.number), self.number, nth)
        network = new_network(self.settings.network, self.rules.language, seed)
        return NeuralAgent(network, self.rules.language, self.settings.agent)

    def copy_of(self, agent: NeuralAgent) -> NeuralAgent:
        """An agent that starts with the same weights, and learns on its own."""
        return NeuralAgent(deepcopy(agent.network), self.rules.language, self.settings.agent)

    def parent(self, name: str | None = None) -> NeuralAgent:
        """An agent of the generation before. By default it is the one that spoke last."""
        return self.store.agent(self.number - 1, name)

    def taught_by(self, parents: Sequence[NeuralAgent]) -> Task:
        """The founding language's trajectories, as some frozen agents describe them."""
        return taught_by(parents, self.task, self.settings.parent_sampling)

    def learn(self, agent: NeuralAgent, taught: Task, name: str = "agent") -> Row:
        """Run a `supervised_phase`, and return its best epoch's row. The agent is saved by name."""
        phase = self._next_phase("learning" if name == "agent" else f"learning-{name}")
        settings = self.settings.learning(self.number)
        return supervised_phase(agent, taught.train, settings, self._evaluator(taught), phase, name)

    def communicate(self, agents: Mapping[str, NeuralAgent]) -> Row:
        """Run a `communication_phase`, and return its last row. The agents are saved by name."""
        phase = self._next_phase("communication")
        return communication_phase(agents, self.settings.communication, self._evaluator(), phase)

    def _evaluator(self, taught: Task | None = None) -> Evaluator:
        samples = self.settings.founder_learning.samples
        return Evaluator(self.rules, samples, self.settings.seed, self.number, taught)

    def _next_phase(self, name: str) -> Phase:
        count = self.settings.learners(self.number)
        if self.settings.communication.epochs:
            count += 1
        done = len(self._phases)
        phase = Phase(
            name,
            self.number,
            self.settings.seed_of(self.number),
            first_epoch=self._phases[-1].epoch if self._phases else 1,
            backend=self.settings.agent.backend,
            open_checkpoint=partial(self.store.checkpoint, self.number, name),
            on_epoch=self.on_epoch,
            meter=self.meter,
            span=(self.number + done / count, self.number + (done + 1) / count),
        )
        self._phases.append(phase)
        return phase
