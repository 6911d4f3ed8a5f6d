"""Random streams. Each follows from (seed, purpose, generation, epoch): a resume needs no more."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np
import torch


class Stream(IntEnum):
    """What randomness is for."""

    WEIGHTS = 0
    LESSONS = 1
    LAYERS = 2
    EXAM = 3
    SPEECH = 4
    CHANNEL = 5
    BOTTLENECK = 6

    def key(self, seed: int, generation: int, epoch: int = 0) -> list[int]:
        return [int(self), generation, epoch, seed]

    def rng(self, seed: int, generation: int, epoch: int = 0) -> np.random.Generator:
        return np.random.default_rng(self.key(seed, generation, epoch))

    def torch_seed(self, seed: int, generation: int, epoch: int = 0) -> int:
        return int(self.rng(seed, generation, epoch).integers(2**63))


@contextmanager
def torch_settings(seed: int, threads: int, device: torch.device) -> Iterator[None]:
    """Seed the global generator, which dropout and users' layers draw from, for one block."""
    devices = [] if device.type == "cpu" else [device]
    before = torch.get_num_threads()
    with torch.random.fork_rng(devices, device_type=device.type if devices else "cuda"):
        torch.default_generator.manual_seed(seed)
        if devices:
            torch.manual_seed(seed)
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)
