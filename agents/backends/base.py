"""What a backend does, and the data that every backend gets."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from brica_env.arrays import Floats, Indices, Tokens, distinct_samples
from brica_env.task import Role

BETAS, EPSILON, MAX_NORM = (0.9, 0.999), 1e-8, 5.0
MOMENTS = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")
Chances = NDArray[np.float32]


@dataclass(frozen=True)
class Lesson:
    """Consecutive batches of trajectories, each with its distinct utterances."""

    meanings: Tokens
    utterances: Tokens
    owners: Indices
    """The trajectory of each utterance, in rising order."""
    shares: Floats
    """Each utterance's share of its trajectory's samples."""
    batch_size: int
    """Trajectories an update."""

    @classmethod
    def merged(cls, meanings: Tokens, samples: Tokens, batch_size: int) -> "Lesson":
        """From [rows, k, length] samples. Equal ones become a single weighted row."""
        utterances, owners, counts = distinct_samples(samples)
        return cls(meanings, utterances, owners, counts / samples.shape[1], batch_size)

    @property
    def batches(self) -> Indices:
        """The batch of each utterance."""
        return self.owners // self.batch_size

    @property
    def weights(self) -> Floats:
        """Each utterance's weight in its batch's loss, which is a mean over trajectories."""
        left = len(self.meanings) - self.batches * self.batch_size
        return self.shares / np.minimum(left, self.batch_size)


class Optimiser:
    """AMSGrad's state, keyed "moment/parameter name" so that any backend can take it up."""

    def __init__(self, network: torch.nn.Module, lr: float) -> None:
        self.lr = lr
        self.state: dict[str, Tensor] = {}
        for name, weight in network.named_parameters():
            if weight.requires_grad:
                self.state[f"step/{name}"] = weight.new_zeros((), dtype=torch.float32)
                self.state |= {f"{m}/{name}": torch.zeros_like(weight) for m in MOMENTS}


class Backend(Protocol):
    """Runs one network. Token arrays hold no SOS or EOS."""

    name: str

    def learn(self, lesson: Lesson, optimiser: Optimiser) -> float:
        """Make one update a batch, on both roles. Returns the loss summed over trajectories."""

    def generate(self, role: Role, sources: Tokens, chances: Chances | None = None) -> Tokens:
        """[rows, k, limit] outputs: greedy (k = 1), or sampled with [rows, k, limit] uniforms."""

    def log_probabilities(self, role: Role, sources: Tokens, targets: Tokens) -> Floats:
        """For each row, the log of the chance that sampling gives its target."""
