"""What a generation's phases have in common: its settings, its newborns, and saving epochs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from brica_env.game.rules import Rules
from brica_env.task import Task

from ..agent import NeuralAgent
from ..backends import find_device
from ..backends.optimiser import Optimiser
from ..config import Config
from ..progress import Meter, headline
from ..runs.checkpoint import Checkpoint
from ..runs.folder import Row
from ..runs.run import Run, new_network
from ..streams import Stream, torch_settings
from .stopping import best_epoch, require_finite


@dataclass
class Generation:
    """One generation of a run, while it is being trained. Epochs count on through its phases."""

    number: int
    config: Config
    founding: Task
    rules: Rules
    run: Run
    meter: Meter
    on_epoch: Callable[[Row], object] | None = None
    epochs_run: int = 0
    phases_run: int = 0

    @property
    def seed(self) -> int:
        return self.config.seed_of(self.number)

    @property
    def samples(self) -> int:
        """Utterances for each trajectory of a batch."""
        return self.config.samples or self.founding.language.samples

    @property
    def untaught(self) -> bool:
        """Whether it goes straight to communication: from scratch, or as copies of another run."""
        return not self.number and bool(self.config.start or not self.founding.language.has_teacher)

    @property
    def phases(self) -> int:
        """How many phases of learning and of communication it has."""
        learners = 1 if self.number else self.config.population or 1
        return (0 if self.untaught else learners) + bool(self.config.communication_epochs)

    def newborn(self, nth: int = 0) -> NeuralAgent:
        """An untrained agent. Each `nth` has other weights."""
        language = self.founding.language
        seed = Stream.WEIGHTS.torch_seed(self.seed, self.number, nth)
        return NeuralAgent(new_network(self.config, language, seed), language, self.config)

    def copy_of(self, agent: NeuralAgent) -> NeuralAgent:
        """An agent that starts with the same weights, and learns on its own."""
        return NeuralAgent(deepcopy(agent.network), self.founding.language, self.config)


class Phase:
    """Some agents' epochs of one kind. It takes up where its checkpoint left off."""

    def __init__(
        self,
        generation: Generation,
        name: str,
        agents: Mapping[str, NeuralAgent],
        lr: float,
        most_epochs: int,
    ) -> None:
        self._generation, self._name, self._most = generation, name, most_epochs
        self._networks = {key: agent.network for key, agent in agents.items()}
        kind = generation.config.optimiser
        self.optimisers = {key: Optimiser(net, lr, kind) for key, net in self._networks.items()}
        states = {key: optimiser.state for key, optimiser in self.optimisers.items()}
        self._checkpoint = Checkpoint(
            generation.run, generation.number, name, self._networks, states
        )
        self.history = self._checkpoint.history
        generation.meter.skip_to(self._progress(0))

    @property
    def epoch(self) -> int:
        """The number of the epoch under way, within its generation."""
        return self._generation.epochs_run + len(self.history) + 1

    def _progress(self, share: float) -> float:
        generation = self._generation
        within = generation.phases_run + (len(self.history) + share) / self._most
        return generation.number + within / generation.phases

    @contextmanager
    def randomness(self) -> Iterator[np.random.Generator]:
        """The generator of the epoch under way, with torch's own seeded for it too."""
        config = self._generation.config
        key = self._generation.seed, self._generation.number, self.epoch
        seed, device = Stream.LAYERS.torch_seed(*key), find_device(config.device)
        with torch_settings(seed, config.threads, device):
            yield Stream.LESSONS.rng(*key)

    def show(self, share: float) -> None:
        """Report that a share of the epoch is done."""
        latest = f" ({headline(self.history[-1])})" if self.history else ""
        text = f"generation {self._generation.number}, epoch {self.epoch}{latest}"
        self._generation.meter.show(self._progress(share), text)

    def require_finite(self, loss: float) -> None:
        """Stop before a diverged epoch can take the place of a sound one."""
        require_finite(loss, self._networks.values(), self.epoch)

    def save(self, measured: Row) -> None:
        """End the epoch, with what was measured in it."""
        generation, epoch = self._generation, self.epoch
        row = {"generation": generation.number, "epoch": epoch, "phase": self._name} | measured
        self._checkpoint.save(row, best_epoch([*self.history, row]) == epoch)
        if generation.on_epoch:
            generation.on_epoch(dict(row))

    def finish(self) -> Row:
        """Give the agents the weights of the best epoch, and return its row."""
        self._checkpoint.load_best()
        self._generation.epochs_run += len(self.history)
        self._generation.phases_run += 1
        kept: Row = self.history[best_epoch(self.history) - self.history[0]["epoch"]]
        return kept | {"epochs_run": self._generation.epochs_run}
