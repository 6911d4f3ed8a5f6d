"""A network to test the checks on."""

import torch
from torch import nn

from brica_agents import Seq2Seq


class Bag(Seq2Seq):
    """A small network with one fault of your choosing."""

    def __init__(self, vocab_size, hidden, fault=None):
        super().__init__()
        self.fault, self.scale = fault, torch.rand(1) if fault == "unsaved" else 1
        self.words, self.out = nn.Embedding(vocab_size, hidden), nn.Linear(hidden, vocab_size)
        self.places = nn.Embedding(12 if fault == "short" else 99, hidden)
        self.spare = nn.Linear(1, 1) if fault == "unused" else None

    def encode(self, source):
        mask = (source != 0)[..., None] | (self.fault == "padding")
        summary = (self.words(source) * mask).sum(dim=1, keepdim=True) * (self.fault != "deaf")
        return summary, 0

    def decode(self, tokens, state):
        summary, done = state
        x = self.words(tokens) + self.places(done + torch.arange(tokens.shape[1])) + summary
        x = x + x.mean(dim=1, keepdim=True) if self.fault == "peek" else x
        logits = self.out(nn.functional.dropout(x, 0.5, self.fault == "noisy")) * self.scale
        if self.fault == "bare":
            return logits
        steps = 0 if self.fault == "forgetful" else tokens.shape[1]
        return logits[:, -1] if self.fault == "shape" else logits, (summary, done + steps)
