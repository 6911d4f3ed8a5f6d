"""Random streams. Each follows from (seed, purpose, generation, epoch): a resume needs no more."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """What randomness is for."""

    WEIGHTS = 0
    BATCHES = 1
    LAYERS = 2
    EVALUATION = 3
    SPEECH = 4
    CHANNEL = 5
    BOTTLENECK = 6
    RECIPE = 7
    EXAMPLES = 9

    def key(self, seed: int, generation: int, epoch: int = 0) -> list[int]:
        return [int(self), generation, epoch, seed]

    def rng(self, seed: int, generation: int, epoch: int = 0) -> np.random.Generator:
        return np.random.default_rng(self.key(seed, generation, epoch))

    def torch_seed(self, seed: int, generation: int, epoch: int = 0) -> int:
        return int(self.rng(seed, generation, epoch).integers(2**63))
