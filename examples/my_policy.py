"""A policy of one's own, for any world and either role.

brica check-arch examples/my_policy.py:Mine
brica communicate --arch examples/my_policy.py:Mine --world maze-open --out runs/mine
"""

from math import prod

import torch
from torch import nn

import brica_agents


class Mine(brica_agents.Policy):
    """Every part of the observation goes through one layer, and then into a GRU."""

    def __init__(self, shapes: dict[str, tuple[int, ...]], actions: int, hidden: int):
        super().__init__()
        self.memory_size = hidden
        inputs = sum(prod(shape) for shape in shapes.values())
        self.see = nn.Sequential(nn.Linear(inputs, 2 * hidden), nn.LayerNorm(2 * hidden), nn.ReLU())
        self.gru = nn.GRUCell(2 * hidden, hidden)
        self.actor = nn.Linear(hidden, actions)
        self.critic = nn.Linear(hidden, 1)

    def forward(self, observation, memory):
        seen = torch.cat([part.flatten(1) for part in observation.values()], dim=1)
        memory = self.gru(self.see(seen), memory)
        return self.actor(memory), self.critic(memory)[:, 0], memory


class Planning(Mine):
    """The same, but a map first goes through a GridPlanner, which the other parts steer."""

    def __init__(self, shapes, actions, hidden, role):
        planner = None
        if "cells" in shapes:
            rest = sum(prod(shape) for name, shape in shapes.items() if name != "cells")
            moves = 12 if role == "speaker" else 1
            planner = brica_agents.GridPlanner(shapes["cells"], rest, moves, egocentric=moves == 1)
        super().__init__(shapes | ({"cells": (planner.size,)} if planner else {}), actions, hidden)
        self.planner = planner

    def forward(self, observation, memory):
        if not self.planner:
            return super().forward(observation, memory)
        rest = {name: part.flatten(1) for name, part in observation.items() if name != "cells"}
        plan = self.planner(observation["cells"], torch.cat([*rest.values()], dim=1))
        return *super().forward(rest | {"cells": plan.features}, memory), {"next_move": plan.logits}
