"""What a backend does, and the data that every backend gets."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from brica_env.arrays import Floats, Indices, Mask, Tokens, distinct_samples
from brica_env.languages.base import Role

Uniforms = NDArray[np.float32]


@dataclass(frozen=True)
class TrainingBatches:
    """Consecutive batches of trajectories, each with its distinct utterances."""

    meanings: Tokens
    utterances: Tokens
    owners: Indices
    """The trajectory of each utterance, in rising order."""
    shares: Floats
    """Each utterance's share of its trajectory's samples. REINFORCE puts advantages here."""
    batch_size: int
    """Trajectories an update."""
    roles: str = "both"
    """Or "speaker" or "listener": who learns."""
    unforced: Mask | None = None
    """The pairs in which the decoder is fed its own greedy output instead of the target."""

    @classmethod
    def merged(
        cls, meanings: Tokens, samples: Tokens, batch_size: int, roles: str = "both"
    ) -> "TrainingBatches":
        """From [rows, k, length] samples. Equal ones become a single weighted row."""
        utterances, owners, counts = distinct_samples(samples)
        return cls(meanings, utterances, owners, counts / samples.shape[1], batch_size, roles)

    @property
    def batches(self) -> Indices:
        """The batch of each utterance."""
        return self.owners // self.batch_size

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Where each batch's utterances start and stop."""
        edges = np.searchsorted(self.batches, np.arange(self.batches[-1] + 2))
        return list(pairwise(edges.tolist()))

    @property
    def weights(self) -> Floats:
        """Each utterance's weight in its batch's loss, which is a mean over trajectories."""
        left = len(self.meanings) - self.batches * self.batch_size
        return self.shares / np.minimum(left, self.batch_size)


class Backend(Protocol):
    """Runs one network. Token arrays hold no SOS or EOS."""

    name: str

    def generate(
        self,
        role: Role,
        sources: Tokens,
        uniforms: Uniforms | None = None,
        temperature: float = 1.0,
    ) -> Tokens:
        """[rows, k, limit] outputs: greedy (k = 1), or sampled with [rows, k, limit] uniforms."""

    def log_probabilities(self, role: Role, sources: Tokens, targets: Tokens) -> Floats:
        """For each row, the log of the chance that sampling gives its target."""
