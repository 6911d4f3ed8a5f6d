"""The torch backend: any network on any device."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from brica_env import Language, Role
from brica_env.arrays import Floats, Tokens, widen

from ..networks import Seq2Seq, decoding, evaluating
from .base import TrainingBatches, Uniforms

ROWS_AT_ONCE = 2048


class FramedBatch(NamedTuple):
    """The rows of one update, on the device. With both roles, their rows alternate."""

    sources: Tensor
    """[rows, time], with SOS and EOS."""
    targets: Tensor
    """[rows, time], with SOS and EOS."""
    logit_masks: Tensor
    """[rows, 1, vocab]."""
    weights: Tensor
    """[rows]: each one's weight in the loss."""
    unforced: Tensor | None
    """[rows]: where the decoder is fed its own output."""


class TorchBackend:
    """Moves token arrays to a network's device, and its results back."""

    name = "torch"

    def __init__(self, network: Seq2Seq, language: Language, device: torch.device) -> None:
        self.network = network.to(device)
        self.language = language
        self.device = device

    def tensor(self, tokens: Tokens | Tensor, role: Role | None = None) -> Tensor:
        """Sources, or a role's targets, on the device, with SOS and EOS."""
        ids = tokens if isinstance(tokens, Tensor) else torch.from_numpy(tokens.astype(np.int64))
        return decoding.trim(decoding.add_sos_eos(ids, role.limit if role else None)).to(
            self.device
        )

    def logit_mask(self, role: Role) -> Tensor:
        return decoding.logit_mask(role, len(self.language.vocabulary), self.device)

    def batches(self, data: TrainingBatches) -> Iterator[FramedBatch]:
        """The tensors of each update."""
        width = max(data.meanings.shape[1], data.utterances.shape[1])
        walked = torch.tensor(widen(data.meanings, width)[data.owners])
        said = torch.tensor(widen(data.utterances, width))
        turns = []
        if data.roles != "listener":
            turns.append((self.language.speaker, walked, said))
        if data.roles != "speaker":
            turns.append((self.language.listener, said, walked))
        sources = torch.stack([decoding.add_sos_eos(source) for _, source, _ in turns], dim=1)
        targets = torch.stack([decoding.add_sos_eos(t, role.limit) for role, _, t in turns], dim=1)
        masks = torch.stack([self.logit_mask(role) for role, _, _ in turns])[:, None]
        weights = data.weights.astype(np.float32)

        def by_role(values: np.ndarray) -> Tensor:
            return torch.as_tensor(values.repeat(len(turns)), device=self.device)

        for start, stop in data.spans:
            yield FramedBatch(
                decoding.trim(sources[start:stop].flatten(0, 1)).to(self.device),
                decoding.trim(targets[start:stop].flatten(0, 1)).to(self.device),
                masks.repeat(stop - start, 1, 1),
                by_role(weights[start:stop]),
                None if data.unforced is None else by_role(data.unforced[start:stop]),
            )

    def generate(
        self, role: Role, sources: Tokens, uniforms: Uniforms | None = None, temperature: float = 1
    ) -> Tokens:
        k = 1 if uniforms is None else uniforms.shape[1]
        outputs = np.zeros((len(sources) * k, role.limit), np.int32)
        for start in range(0, len(outputs), ROWS_AT_ONCE):
            rows = np.arange(start, min(start + ROWS_AT_ONCE, len(outputs)))
            draws = None
            if uniforms is not None:
                draws = torch.as_tensor(uniforms[rows // k, rows % k], device=self.device)
            with evaluating(self.network):
                inputs = self.tensor(sources[rows // k])
                tokens = decoding.sample(self.network, inputs, role, draws, temperature)
            outputs[rows] = tokens.cpu().numpy()
        return outputs.reshape(len(sources), k, role.limit)

    def log_prob(self, role: Role, sources: Tokens | Tensor, targets: Tokens | Tensor) -> Tensor:
        """[rows], on the device and differentiable."""
        state = self.network.encode(self.tensor(sources))
        framed = self.tensor(targets, role)
        return decoding.log_prob(self.network, state, framed, self.logit_mask(role))

    def log_probabilities(self, role: Role, sources: Tokens, targets: Tokens) -> Floats:
        log_probs = np.zeros(len(sources))
        for start in range(0, len(sources), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            with evaluating(self.network):
                log_probs[rows] = self.log_prob(role, sources[rows], targets[rows]).cpu().numpy()
        return log_probs
