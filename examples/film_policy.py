"""A CNN that the words modulate by FiLM, with a GRU on top, as in BabyAI (Chevalier-Boisvert 2019).

brica communicate --arch examples/film_policy.py:FiLM --world maze-open --out runs/film
"""

from math import prod

import torch
from torch import nn

import brica_agents


class FiLM(brica_agents.Policy):
    """All parts but the map give a scale and a shift for each of its channels."""

    def __init__(self, shapes, actions, hidden, channels=16):
        super().__init__()
        self.memory_size = hidden
        others = sum(prod(shape) for name, shape in shapes.items() if name != "cells")
        self.read = nn.Sequential(nn.Linear(others, hidden), nn.LayerNorm(hidden), nn.ReLU())
        self.gru = nn.GRUCell(hidden, hidden)
        self.out = nn.Linear(hidden, actions + 1)
        if "cells" not in shapes:  # With no map, the GRU is all that is left.
            return
        height, width, flags = shapes["cells"]
        self.film = nn.Linear(hidden, 2 * channels)
        self.first = nn.Conv2d(flags, channels, 1)
        self.second = nn.Conv2d(channels, channels, 3, padding=1)
        self.see = nn.Sequential(
            nn.Flatten(), nn.Linear(channels * height * width, hidden), nn.LayerNorm(hidden)
        )

    def forward(self, observation, memory):
        others = [part.flatten(1) for name, part in observation.items() if name != "cells"]
        read = self.read(torch.cat(others, dim=1))
        if "cells" in observation:
            scale, shift = self.film(read)[..., None, None].chunk(2, dim=1)
            cells = self.first(observation["cells"].movedim(3, 1))
            cells = cells + self.second((cells * (1 + scale) + shift).relu()).relu()
            read = read + self.see(cells).relu()
        memory = self.gru(read, memory)
        outputs = self.out(memory)
        return outputs[:, 1:], outputs[:, 0], memory
