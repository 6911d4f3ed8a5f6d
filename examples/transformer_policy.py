"""A Transformer as a policy: one query for the step attends to the rows of every part.

brica communicate --arch examples/transformer_policy.py:Attending --world attributes --out runs/a
"""

from math import prod

import torch
from torch import nn

import brica_agents


class Attending(brica_agents.Policy):
    """Each word, each move and each row of a map is a token. It has no memory."""

    preset = {"hidden": 32}  # noqa: RUF012

    def __init__(self, shapes, actions, hidden):
        super().__init__()
        self.sequences = {name: shape for name, shape in shapes.items() if len(shape) > 1}
        self.embed = nn.ModuleList(nn.Linear(prod(s[1:]), hidden) for s in self.sequences.values())
        for embed in self.embed:
            nn.init.normal_(embed.weight)
        tokens = sum(shape[0] for shape in self.sequences.values())
        self.positions = nn.Parameter(torch.randn(tokens, hidden))
        self.steps = nn.Embedding(tokens + 1, hidden)
        numbers = sum(prod(shape) for shape in shapes.values() if len(shape) == 1)
        self.query = nn.Linear(numbers, hidden)
        self.layer = nn.TransformerDecoderLayer(hidden, 4, 4 * hidden, 0, batch_first=True)
        self.out = nn.Linear(hidden, actions + 1)

    def forward(self, observation, memory):
        parts = zip(self.embed, self.sequences, strict=True)
        tokens = torch.cat([embed(observation[name].flatten(2)) for embed, name in parts], dim=1)
        numbers = [observation[name] for name in observation if name not in self.sequences]
        query = self.query(torch.cat(numbers, dim=1))[:, None] + self.steps(
            observation.ids("steps")
        )
        outputs = self.out(self.layer(query, tokens + self.positions)[:, 0])
        return outputs[:, 1:], outputs[:, 0], memory

    def unroll(self, observation, sizes):  # Without a memory, all steps can go at once.
        return self(observation, None)[:2]
