"""The torch backend: any network on any device."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from brica_env.arrays import Floats, Tokens, lengths, widen
from brica_env.task import Language, Role
from brica_env.vocabulary import EOS, PAD, SOS

from ..networks.base import Seq2Seq
from .base import BETAS, EPSILON, MAX_NORM, MOMENTS, Chances, Lesson, Optimiser

ROWS_AT_ONCE = 2048


def framed(tokens: Tokens, limit: int | None = None) -> Tokens:
    """SOS, the sequence and EOS. A sequence that reaches its role's limit gets no EOS."""
    counts = lengths(tokens)
    frames = np.zeros((len(tokens), tokens.shape[1] + 2), np.int32)
    frames[:, 0], frames[:, 1:-1] = SOS, tokens
    frames[np.arange(len(tokens)), counts + 1] = np.where(counts == limit, PAD, EOS)
    return frames


class TorchBackend:
    """Autograd, with both roles in one batch."""

    name = "torch"

    def __init__(self, network: Seq2Seq, language: Language, device: torch.device) -> None:
        self.network, self.language, self.device = network.to(device), language, device

    def _tensor(self, tokens: Tokens) -> Tensor:
        """Ids on the device, without the columns that are all padding."""
        trimmed = tokens[:, : lengths(tokens).max()]
        return torch.as_tensor(trimmed.astype(np.int64), device=self.device)

    def _barred(self, role: Role) -> Tensor:
        """[vocab]: added to logits, it leaves the role's symbols and EOS."""
        barred = torch.full((len(self.language.vocabulary),), -torch.inf, device=self.device)
        barred[[EOS, *role.symbols]] = 0
        return barred

    def _surprisals(self, sources: Tensor, targets: Tensor, barred: Tensor) -> Tensor:
        """Each framed target's negative log-probability under teacher forcing."""
        logits, _ = self.network.decode(targets[:, :-1], self.network.encode(sources))
        # With the vocabulary in the middle, the softmax is vectorised over time.
        logits = (logits + barred).transpose(1, 2)
        each = functional.cross_entropy(logits, targets[:, 1:], ignore_index=PAD, reduction="none")
        return each.sum(dim=1)

    def _batches(self, lesson: Lesson) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """Sources, targets, barred symbols and weights. Speaker and Listener rows alternate."""
        speaker, listener = self.language.speaker, self.language.listener
        width = max(lesson.meanings.shape[1], lesson.utterances.shape[1])
        walked, said = widen(lesson.meanings, width)[lesson.owners], widen(lesson.utterances, width)
        sources = np.stack([framed(walked), framed(said)], axis=1)
        targets = np.stack([framed(said, speaker.limit), framed(walked, listener.limit)], axis=1)
        weights = torch.as_tensor(lesson.weights.repeat(2).astype(np.float32), device=self.device)
        barred = torch.stack([self._barred(speaker), self._barred(listener)])[:, None]
        edges = np.searchsorted(lesson.batches, np.arange(lesson.batches[-1] + 2))
        for start, stop in pairwise(edges.tolist()):
            yield (
                self._tensor(sources[start:stop].reshape(-1, width + 2)),
                self._tensor(targets[start:stop].reshape(-1, width + 2)),
                barred.repeat(stop - start, 1, 1),
                weights[2 * start : 2 * stop],
            )

    def learn(self, lesson: Lesson, optimiser: Optimiser) -> float:
        trained = {name: w for name, w in self.network.named_parameters() if w.requires_grad}
        adam = torch.optim.Adam(
            trained.values(), optimiser.lr, BETAS, EPSILON, amsgrad=True, fused=True
        )
        for name, weight in trained.items():
            adam.state[weight] = {k: optimiser.state[f"{k}/{name}"] for k in ("step", *MOMENTS)}
        self.network.train()
        losses = []
        for sources, targets, barred, weights in self._batches(lesson):
            loss = self._surprisals(sources, targets, barred) @ weights
            self.network.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(trained.values(), MAX_NORM, foreach=True)
            adam.step()
            losses.append(loss.detach())
        sizes = np.bincount(np.arange(len(lesson.meanings)) // lesson.batch_size)
        return float(torch.stack(losses).cpu().numpy() @ sizes)

    @torch.no_grad()
    def generate(self, role: Role, sources: Tokens, chances: Chances | None = None) -> Tokens:
        self.network.eval()
        k = 1 if chances is None else chances.shape[1]
        outputs = np.zeros((len(sources) * k, role.limit), np.int32)
        choices = torch.tensor([EOS, *role.symbols], device=self.device)
        for start in range(0, len(outputs), ROWS_AT_ONCE):
            rows = np.arange(start, min(start + ROWS_AT_ONCE, len(outputs)))
            state = self.network.encode(self._tensor(framed(sources[rows // k])))
            tokens = torch.full((len(rows),), SOS, device=self.device)
            going = torch.ones(len(rows), dtype=torch.bool, device=self.device)
            for step in range(role.limit):
                logits, state = self.network.decode(tokens[:, None], state)
                logits = logits[:, 0].T[choices]
                if chances is None:
                    tokens = choices[logits.max(dim=0).indices]
                else:
                    chance = torch.as_tensor(chances[rows // k, rows % k, step], device=self.device)
                    edges = logits.softmax(dim=0).cumsum(dim=0)
                    tokens = choices[(edges[:-1] <= chance * edges[-1]).sum(dim=0)]
                going &= tokens != EOS
                if not going.any():
                    break
                outputs[rows, step] = (tokens * going).cpu().numpy()
        return outputs.reshape(len(sources), k, role.limit)

    @torch.no_grad()
    def log_probabilities(self, role: Role, sources: Tokens, targets: Tokens) -> Floats:
        self.network.eval()
        logs = np.zeros(len(sources))
        for start in range(0, len(sources), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            pair = framed(sources[rows]), framed(targets[rows], role.limit)
            source, target = map(self._tensor, pair)
            surprisals = self._surprisals(source, target, self._barred(role))
            logs[rows] = -surprisals.cpu().numpy()
        return logs
