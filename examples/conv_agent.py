"""A convolutional agent. Try `brica check-arch examples/conv_agent.py:Conv`."""

import torch
from torch import nn

import brica_agents


class Conv(brica_agents.Seq2Seq):
    def __init__(self, vocab_size: int, hidden: int, width: int = 3):
        super().__init__()
        self.width = width
        self.words, self.places = nn.Embedding(vocab_size, hidden), nn.Embedding(258, hidden)
        self.read = nn.Conv1d(hidden, 2 * hidden, width, padding="same")
        self.write = nn.Conv1d(hidden, 2 * hidden, width)
        self.out = nn.Sequential(
            nn.Linear(2 * hidden, 2 * hidden), nn.ReLU(), nn.Linear(2 * hidden, vocab_size)
        )

    def embed(self, tokens):
        """[batch, hidden, time], with zeros for padding so that it cannot leak in."""
        embedded = self.words(tokens) + self.places.weight[: tokens.shape[1]]
        return (embedded * (tokens != 0)[..., None]).transpose(1, 2)

    def encode(self, source):
        memory = nn.functional.glu(self.read(self.embed(source)), dim=1)
        return memory, source == 0, source[:, :0]  # The last part: all tokens decoded so far.

    def decode(self, tokens, state):
        memory, padding, past = state
        past = torch.cat([past, tokens], dim=1)
        # Padding on the left alone keeps each step from seeing later ones.
        inputs = nn.functional.pad(self.embed(past), (self.width - 1, 0))
        query = nn.functional.glu(self.write(inputs), dim=1).transpose(1, 2)[:, -tokens.shape[1] :]
        focus = (query @ memory).masked_fill(padding[:, None], -torch.inf).softmax(dim=2)
        context = focus @ memory.transpose(1, 2)
        return self.out(torch.cat([query, context], dim=2)), (memory, padding, past)
