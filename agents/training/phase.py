"""The loop of every phase: train an epoch, measure it, and commit it to a checkpoint."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

import numpy as np
from torch import Tensor, nn

from brica_env.core.state import ROLE_NAMES
from brica_env.errors import InputError

from ..config.population import Population
from ..reporting.progress import Meter, Row, headline
from ..seeding import Stream, seeded

# Which epoch is the best, and when to stop: on validation, or because training has diverged.


LEARNING_STARTS_AT = 0.05
"""Patience does not run until some role's validation accuracy has reached this."""
PATIENT_UPDATES = 200
"""An epoch with fewer updates than this uses up only its share of an epoch's patience."""
VALID_KEYS = ("valid_speaker_accuracy", "valid_listener_accuracy", "valid_success")


def require_finite(loss: float, networks: Iterable[nn.Module], epoch: int) -> None:
    weights = (weight for network in networks for weight in network.parameters())
    if not (math.isfinite(loss) and all(weight.isfinite().all() for weight in weights)):
        cause = "a weight is not finite" if math.isfinite(loss) else f"loss {loss}"
        raise InputError(
            f"training diverged in epoch {epoch} ({cause}); any earlier epochs are saved;"
            " start a new run with a lower `lr`, or try a network of your own in `brica check-arch`"
        )


def best_epoch(history: list[Row]) -> Row:
    """The row with the highest mean validation accuracy, and the latest in a tie."""
    return max(history, key=lambda row: (sum(row.get(key, 0) for key in VALID_KEYS), row["epoch"]))


def should_stop(history: list[Row], patience: int, updates_per_epoch: int) -> bool:
    """Whether neither role's validation accuracy has risen for `patience` epochs.

    The distance languages have 49 updates an epoch and learn in fits and starts, so short epochs
    count for less, unless both roles are already perfect.
    """
    keys = [key for key in VALID_KEYS if history and key in history[0]]
    if not patience or not keys:
        return False
    records = np.maximum.accumulate([[row[key] for key in keys] for row in history])
    if records[-1].max() < LEARNING_STARTS_AT:
        return False
    if records[-1].min() < 1:
        patience = math.ceil(patience * max(1, PATIENT_UPDATES / updates_per_epoch))
    return len(history) > patience and bool((records[-1] == records[-1 - patience]).all())


# The loop.


class Stateful(Protocol):
    """An optimiser, or anything else whose state a checkpoint holds beside the networks."""

    def state_dict(self) -> dict[str, Tensor]: ...

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None: ...


Networks = Mapping[str, nn.Module]
States = Mapping[str, Stateful]


class Checkpoint(Protocol):
    """Where a phase keeps its epochs. Making one restores the networks and the optimisers."""

    history: list[Row]

    def save(self, row: Row, is_best: bool) -> None:
        """Add an epoch to the history."""

    def load_best(self) -> None:
        """Give the networks the weights of their best epoch."""


class MemoryCheckpoint:
    """A checkpoint that writes no file."""

    def __init__(self, networks: Networks, states: States) -> None:
        self.history: list[Row] = []
        self._networks = networks
        self._best: dict[str, dict[str, Tensor]] = {}

    def save(self, row: Row, is_best: bool) -> None:
        self.history.append(row)
        if is_best:
            for name, network in self._networks.items():
                self._best[name] = {key: w.clone() for key, w in network.state_dict().items()}

    def load_best(self) -> None:
        for name, network in self._networks.items():
            network.load_state_dict(self._best[name])


@dataclass
class Phase:
    """A stretch of epochs: its place in a run, and where it reports. The defaults need no run.

    Attributes:
        name: The `phase` of its rows.
        generation: Their `generation`.
        seed: With the generation and the epoch, it decides all that is random.
        first_epoch: Epochs count on through a generation's phases.
        device: Where the networks are.
        threads: Those of torch.
        open_checkpoint: Makes the `Checkpoint` of some networks and their optimisers' states.
        on_epoch: Gets each row once it is saved.
        meter: Shows progress.
        span: The part of the meter that this phase fills.
        describe: An epoch's main figures, for the meter.
        on_trained: Is told how many epochs came before each that is trained, before it is saved.
        budget_used: Under `max_episodes`, those that are used by the end of each epoch.
        history: A row for each epoch, once `run` has begun.
    """

    name: str = "learning"
    generation: int = 0
    seed: int = 0
    first_epoch: int = 1
    device: str = "cpu"
    threads: int = 1
    open_checkpoint: Callable[[Networks, States], Checkpoint] = MemoryCheckpoint
    on_epoch: Callable[[Row], object] | None = None
    meter: Meter = field(default_factory=lambda: Meter(1, shown=False))
    span: tuple[float, float] = (0, 1)
    describe: Callable[[Row], str] = headline
    on_trained: Callable[[int], None] = lambda epochs_before: None
    budget_used: Sequence[int] = ()
    history: list[Row] = field(default_factory=list, init=False)
    _most_epochs: int = field(default=1, init=False)

    @property
    def epoch(self) -> int:
        """The number of the epoch under way."""
        return self.first_epoch + len(self.history)

    @property
    def torch_seed(self) -> int:
        """For what is made once in the phase."""
        return Stream.ALGORITHM.torch_seed(self.seed, self.generation, self.first_epoch)

    def run(
        self,
        networks: Networks,
        states: States,
        epochs: int,
        train_epoch: Callable[[np.random.Generator], Row],
        evaluate: Callable[[], Row],
        should_stop: Callable[[list[Row]], bool] = lambda history: False,
        best_of: Callable[[list[Row]], Row] = best_epoch,
    ) -> Row:
        """Go on from the checkpoint, and end with the best epoch's weights in the networks.

        Args:
            networks: By agent.
            states: The optimisers that have a state to save, by name.
            epochs: The most epochs.
            train_epoch: Makes an epoch's updates, and returns its `loss` and any other figures.
            evaluate: Returns the figures of the networks as they are.
            should_stop: Ends the phase early, given the rows so far.
            best_of: Picks the row whose weights to keep.

        Returns:
            That row, with `epochs_run`.
        """
        checkpoint = self.open_checkpoint(networks, states)
        self.history = checkpoint.history
        if self.history and (
            self.history[0]["epoch"] != self.first_epoch or self.epoch > self.first_epoch + epochs
        ):
            raise InputError(
                f"the phase {self.name} of generation {self.generation} was saved with other"
                " epochs; resume with the earlier recipe, or choose another `out`"
            )
        self._most_epochs = epochs
        self.meter.skip_to(self._progress(0))
        while len(self.history) < epochs and not should_stop(self.history):
            key = self.seed, self.generation, self.epoch
            row = {"generation": self.generation, "epoch": self.epoch, "phase": self.name}
            if self.budget_used:
                row["budget_used"] = self.budget_used[len(self.history)]
            with seeded(Stream.LAYERS.torch_seed(*key), self.device, self.threads):
                trained = train_epoch(Stream.BATCHES.rng(*key))
                require_finite(trained["loss"], networks.values(), self.epoch)
                row |= trained | evaluate()
            self.on_trained(len(self.history))
            checkpoint.save(row, is_best=best_of([*self.history, row]) is row)
            if self.on_epoch:
                self.on_epoch(dict(row))
        checkpoint.load_best()
        return best_of(self.history) | {"epochs_run": self.epoch - 1}

    def show(self, share: float) -> None:
        """Report that a share of the epoch is done."""
        latest = f" ({self.describe(self.history[-1])})" if self.history else ""
        text = f"generation {self.generation}, epoch {self.epoch}{latest}"
        self.meter.show(self._progress(share), text)

    def _progress(self, share: float) -> float:
        start, stop = self.span
        return start + (stop - start) * (len(self.history) + share) / self._most_epochs


# A phase's name says what it does and to which agents, so that a run's files need no index.
#
# "learning-speaker" teaches one agent, and "communication-speaker+listener2" pairs two. The usual
# agents are left out, and ".2" marks the second phase of a kind.


SOLE_AGENT = "agent"
"""The name of a generation's only agent."""
LONGEST = 200


def _usual(kind: str, population: Population | None) -> list[str]:
    if kind == "learning":
        return [SOLE_AGENT]
    return population.members if population else list(ROLE_NAMES)


def phase_name(
    kind: str, agents: Sequence[str], population: Population | None, earlier: Sequence[str]
) -> str:
    """A name that no earlier phase of the generation has."""
    stem = kind if list(agents) == _usual(kind, population) else f"{kind}-{'+'.join(agents)}"
    if len(stem) > LONGEST:
        raise InputError(f"the phase {stem[:40]}... names a file; give the agents shorter names")
    names = (f"{stem}.{n}" if n > 1 else stem for n in count(1))
    return next(name for name in names if name not in earlier)


def agents_in(phase: str, population: Population | None) -> list[str]:
    """The agents that a phase's name stands for. A pair has its Speaker first."""
    kind, _, agents = phase.partition(".")[0].partition("-")
    return agents.split("+") if agents else _usual(kind, population)
