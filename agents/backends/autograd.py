"""The torch backend: any network on any device."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from brica_env.arrays import Floats, Tokens, lengths, widen
from brica_env.task import Language, Role
from brica_env.vocabulary import EOS, PAD, SOS

from ..networks import Seq2Seq, evaluating
from .base import Chances, Lesson
from .optimiser import Optimiser

ROWS_AT_ONCE = 2048
FEW_SYMBOLS = 64


class Batch(NamedTuple):
    """The rows of one update."""

    sources: Tensor
    targets: Tensor
    barred: Tensor
    weights: Tensor
    unforced: Tensor | None


def framed(tokens: Tokens, limit: int | None = None) -> Tokens:
    """SOS, the sequence and EOS. A sequence that reaches its role's limit gets no EOS."""
    counts = lengths(tokens)
    frames = np.zeros((len(tokens), tokens.shape[1] + 2), np.int32)
    frames[:, 0], frames[:, 1:-1] = SOS, tokens
    frames[np.arange(len(tokens)), counts + 1] = np.where(counts == limit, PAD, EOS)
    return frames


def running_sums(probs: Tensor) -> Tensor:
    """`cumsum` over the first dimension. A GPU adds in any order, so there it adds integers."""
    return probs.cumsum(dim=0) if probs.is_cpu else _exact_running_sums(probs)


def _exact_running_sums(probs: Tensor) -> Tensor:
    return (probs * 2**30).int().cumsum(dim=0, dtype=torch.int32).float() / 2**30


class TorchBackend:
    """Autograd, with both roles in one batch."""

    name = "torch"

    def __init__(self, network: Seq2Seq, language: Language, device: torch.device) -> None:
        self.network, self.language, self.device = network.to(device), language, device

    def tensor(self, tokens: Tokens) -> Tensor:
        """Ids on the device, without the columns that are all padding."""
        trimmed = tokens[:, : lengths(tokens).max()]
        return torch.as_tensor(trimmed.astype(np.int64), device=self.device)

    def barred(self, role: Role) -> Tensor:
        """[vocab]: added to logits, it leaves the role's symbols and EOS."""
        barred = torch.full((len(self.language.vocabulary),), -torch.inf, device=self.device)
        barred[[EOS, *role.symbols]] = 0
        return barred

    def surprisals(
        self, state: Any, targets: Tensor, barred: Tensor, inputs: Tensor | None = None
    ) -> Tensor:
        """Each framed target's negative log-probability, by default under teacher forcing."""
        logits, _ = self.network.decode(targets[:, :-1] if inputs is None else inputs, state)
        logits, labels = logits + barred, targets[:, 1:]
        if logits.shape[2] > FEW_SYMBOLS:
            logits, labels = logits.flatten(0, 1), labels.flatten()
        else:  # With the vocabulary in the middle, the softmax is vectorised over time.
            logits = logits.transpose(1, 2)
        each = functional.cross_entropy(logits, labels, ignore_index=PAD, reduction="none")
        return each.view(len(targets), -1).sum(dim=1)

    @torch.no_grad()
    def _inputs(self, sources: Tensor, targets: Tensor, barred: Tensor, free: Tensor) -> Tensor:
        """What the decoder is fed: the targets, but in the `free` rows its own greedy output."""
        inputs = targets[:, :-1].clone()
        if free.any():
            state, fed = self.network.encode(sources[free]), [inputs[free, :1]]
            barred, needed = barred[free], targets[free, 2:] != PAD
            for step in range(int(needed.sum(dim=1).max())):
                logits, state = self.network.decode(fed[-1], state)
                fed.append((logits + barred).argmax(dim=2).where(needed[:, step, None], PAD))
            inputs[free, : len(fed)] = torch.cat(fed, dim=1)
        return inputs

    def _batches(self, lesson: Lesson) -> Iterator[Batch]:
        """With both roles, Speaker and Listener rows alternate."""
        width = max(lesson.meanings.shape[1], lesson.utterances.shape[1])
        walked, said = widen(lesson.meanings, width)[lesson.owners], widen(lesson.utterances, width)
        turns = {
            "speaker": (self.language.speaker, walked, said),
            "listener": (self.language.listener, said, walked),
        }
        taught = [turn for name, turn in turns.items() if lesson.roles in (name, "both")]
        sources = np.stack([framed(source) for _, source, _ in taught], axis=1)
        targets = np.stack([framed(target, role.limit) for role, _, target in taught], axis=1)
        barred = torch.stack([self.barred(role) for role, _, _ in taught])[:, None]
        weights = lesson.weights.astype(np.float32)
        edges = np.searchsorted(lesson.batches, np.arange(lesson.batches[-1] + 2))

        def by_role(values: NDArray[Any]) -> Tensor:
            return torch.as_tensor(values.repeat(len(taught)), device=self.device)

        for start, stop in pairwise(edges.tolist()):
            yield Batch(
                self.tensor(sources[start:stop].reshape(-1, width + 2)),
                self.tensor(targets[start:stop].reshape(-1, width + 2)),
                barred.repeat(stop - start, 1, 1),
                by_role(weights[start:stop]),
                None if lesson.unforced is None else by_role(lesson.unforced[start:stop]),
            )

    def learn(self, lesson: Lesson, optimiser: Optimiser) -> float:
        self.network.train()
        losses = []
        for sources, targets, barred, weights, free in self._batches(lesson):
            inputs = None if free is None else self._inputs(sources, targets, barred, free)
            loss = self.surprisals(self.network.encode(sources), targets, barred, inputs) @ weights
            self.network.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            losses.append(loss.detach())
        sizes = np.bincount(np.arange(len(lesson.meanings)) // lesson.batch_size)
        return float(torch.stack(losses).cpu().numpy() @ sizes)

    def generate(
        self, role: Role, sources: Tokens, chances: Chances | None = None, temperature: float = 1.0
    ) -> Tokens:
        with evaluating(self.network):
            return self._generate(role, sources, chances, temperature)

    def _generate(
        self, role: Role, sources: Tokens, chances: Chances | None, temperature: float
    ) -> Tokens:
        k = 1 if chances is None else chances.shape[1]
        outputs = np.zeros((len(sources) * k, role.limit), np.int32)
        choices = torch.tensor([EOS, *role.symbols], device=self.device)
        for start in range(0, len(outputs), ROWS_AT_ONCE):
            rows = np.arange(start, min(start + ROWS_AT_ONCE, len(outputs)))
            state = self.network.encode(self.tensor(framed(sources[rows // k])))
            tokens = torch.full((len(rows),), SOS, device=self.device)
            going = torch.ones(len(rows), dtype=torch.bool, device=self.device)
            for step in range(role.limit):
                logits, state = self.network.decode(tokens[:, None], state)
                logits = logits[:, 0].T[choices]
                if chances is None:
                    tokens = choices[logits.max(dim=0).indices]
                else:
                    chance = torch.as_tensor(chances[rows // k, rows % k, step], device=self.device)
                    edges = running_sums((logits / temperature).softmax(dim=0))
                    tokens = choices[(edges[:-1] <= chance * edges[-1]).sum(dim=0)]
                going &= tokens != EOS
                if not going.any():
                    break
                tokens = tokens.where(going, PAD)
                outputs[rows, step] = tokens.cpu().numpy()
        return outputs.reshape(len(sources), k, role.limit)

    def log_probabilities(self, role: Role, sources: Tokens, targets: Tokens) -> Floats:
        logs = np.zeros(len(sources))
        for start in range(0, len(sources), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            pair = framed(sources[rows]), framed(targets[rows], role.limit)
            source, target = map(self.tensor, pair)
            with evaluating(self.network):
                surprisals = self.surprisals(self.network.encode(source), target, self.barred(role))
            logs[rows] = -surprisals.cpu().numpy()
        return logs
