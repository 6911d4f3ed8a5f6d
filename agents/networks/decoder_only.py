"""A decoder-only Transformer, which reads the source and goes on to write the target."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from brica_env.errors import check_bool
from brica_env.vocabulary import PAD

from .base import Seq2Seq
from .transformer import Block, KeysAndValues, blocks_of, new_blocks, sinusoids


class State(NamedTuple):
    """All that has been read or written."""

    past: list[KeysAndValues | None]
    """For each layer."""
    padding: Tensor
    """[batch, time]: minus infinity at the source's padding, and 0 elsewhere."""
    lengths: Tensor
    """[batch]: the place of the next token."""


class DecoderOnly(Seq2Seq):
    """One causal stack sees "SOS source EOS SOS target". Only the target counts in the loss."""

    def __init__(
        self,
        vocab_size: int,
        hidden: int,
        layers: int = 2,
        heads: int = 2,
        dropout: float = 0.0,
        tied: bool = False,
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, hidden)
        self.blocks = new_blocks(hidden, layers, heads, dropout, decodes=False)
        self.norm = nn.LayerNorm(hidden)
        self.output_bias = nn.Parameter(torch.zeros(vocab_size))
        self.output = None if check_bool("tied", tied) else nn.Linear(hidden, vocab_size, False)

    def encode(self, source: Tensor) -> State:
        return self._encode(self.embedding(source), source == PAD)

    def encode_soft(self, source: Tensor, soft: Tensor) -> State:
        return self._encode(soft @ self.embedding.weight, source == PAD)

    def _encode(self, embedded: Tensor, padded: Tensor) -> State:
        rows = len(embedded)
        lengths = torch.zeros(rows, dtype=torch.long, device=embedded.device)
        empty = State([None] * len(self.blocks), embedded.new_zeros(rows, 0), lengths)
        _, state = self._read(embedded, empty, needs_outputs=False)
        return State(state.past, torch.where(padded, -torch.inf, 0.0), (~padded).sum(dim=1))

    def decode(self, tokens: Tensor, state: State) -> tuple[Tensor, State]:
        x, state = self._read(self.embedding(tokens), state, needs_outputs=True)
        matrix = (self.embedding if self.output is None else self.output).weight
        return functional.linear(self.norm(x), matrix, self.output_bias), state

    def _read(self, embedded: Tensor, state: State, needs_outputs: bool) -> tuple[Tensor, State]:
        _, steps, hidden = embedded.shape
        places = state.lengths[:, None] + torch.arange(steps, device=embedded.device)
        x = embedded + sinusoids(places, hidden)
        before = state.padding.shape[1]
        padding = functional.pad(state.padding, (0, steps))
        future = x.new_full((steps, before + steps), -torch.inf).triu(before + 1)
        mask = future + padding[:, None, None]
        past: list[KeysAndValues | None] = []
        blocks: list[Block] = blocks_of(self.blocks)
        for block, earlier in zip(blocks, state.past, strict=True):
            if block is blocks[-1] and not needs_outputs:  # Later steps read only its keys.
                past.append(block.own.remember(block.norms[0](x)))
                break
            x, seen = block.attend_to_self(x, mask, earlier)
            x = block(x)
            past.append(seen)
        return x, State(past, padding, state.lengths + steps)
