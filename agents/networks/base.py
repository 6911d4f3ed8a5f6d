"""The interface that an architecture implements."""

from typing import Any, ClassVar

import torch
from torch import Tensor


class Seq2Seq(torch.nn.Module):
    """An encoder-decoder over one vocabulary, which can play both roles.

    A subclass takes `vocab_size` and `hidden`, and any further options as keywords. Sampling,
    losses and saving are done for it. The state is its own business: nothing else looks inside. If
    the constructor has a keyword `language`, it is given the `Language`.

    Attributes:
        roles: Those that it can serve. One that is for a single role says so here.
        extra_heads: The names of its layers that `decode` does not use, for a loss of your own.
    """

    roles: ClassVar[tuple[str, ...]] = ("speaker", "listener")
    extra_heads: ClassVar[tuple[str, ...]] = ()

    def encode(self, source: Tensor) -> Any:
        """[batch, time] ids (SOS ... EOS, padded with 0 on the right) to a decoder state."""
        raise NotImplementedError(f"{type(self).__name__} must define encode(source)")

    def decode(self, tokens: Tensor, state: Any) -> tuple[Tensor, Any]:
        """[batch, steps] ids to [batch, steps, vocab] logits for the next id, and the new state.

        Training passes a whole sequence at once, and generation one step at a time.
        """
        raise NotImplementedError(f"{type(self).__name__} must define decode(tokens, state)")

    def encode_soft(self, source: Tensor, soft: Tensor) -> Any:
        """Optional, for Gumbel-softmax: `encode`, with a gradient that reaches `soft`.

        `soft` is `source` as [batch, time, vocab] one-hot vectors: embed it as `soft @ weight`.
        """
        raise NotImplementedError(f"{type(self).__name__} defines no encode_soft(source, soft)")

    def last_state(self, source: Tensor) -> Tensor | None:
        """Optional, for comparing inputs: [batch, size], the encoder's summary of each."""
        return None

    def attention_weights(self, source: Tensor, tokens: Tensor) -> Tensor | None:
        """Optional, for attention maps: [batch, steps, source time], where each step looks."""
        return None
