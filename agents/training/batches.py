"""Batches for a user's own loss or loop."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

import brica_env
from brica_env.errors import check_choice, check_int
from brica_env.game.turns import ROLE_NAMES
from brica_env.languages import LanguageLike

from ..backends.base import TrainingBatches


class Batch(NamedTuple):
    """The rows of one update, for one role. Ids are padded with 0, and hold no SOS or EOS.

    The usual loss is `-(agent.log_prob(role, sources, targets) * weights).sum()`. For a `Policy`
    a row is one step, its target is one action, and `sources` is only for the agent's methods.

    Attributes:
        role: "speaker" or "listener".
        sources: [rows, length]. What the role is shown.
        targets: [rows, length]. What it is to make likelier.
        weights: [rows]. They add up to 1, except under REINFORCE, where they are advantages.
    """

    role: str
    sources: Any
    targets: Tensor
    weights: Tensor


def by_update(data: TrainingBatches, device: str | torch.device) -> Iterator[list[Batch]]:
    """For each update, a batch for each role that learns."""
    meanings = torch.as_tensor(data.meanings[data.owners], dtype=torch.long, device=device)
    said = torch.as_tensor(data.utterances, dtype=torch.long, device=device)
    weights = torch.as_tensor(data.weights, dtype=torch.float32, device=device)
    sides = {"speaker": (meanings, said, weights), "listener": (said, meanings, weights)}
    for start, stop in data.spans:
        yield [
            Batch(role, *(part[start:stop] for part in parts))
            for role, parts in sides.items()
            if data.roles in (role, "both")
        ]


def batches(
    language: LanguageLike,
    role: str,
    batch_size: int = 32,
    *,
    split: str = "train",
    split_seed: int = 0,
    samples: int = 1,
    seed: int | np.random.Generator = 0,
    device: str | torch.device = "cpu",
) -> Iterator[Batch]:
    """One shuffled pass over a split of a language, for a loop of your own.

    Args:
        language: A name, a file or a `Language`.
        role: "speaker" or "listener".
        batch_size: Trajectories in a batch.
        split: "train", "valid" or "test".
        split_seed: The seed of the split.
        samples: Utterances for each trajectory. Equal ones become one row with a larger weight.
        seed: Of the order and the samples. Give each epoch its own, or pass a generator.
        device: Where the tensors go.

    Yields:
        Each `Batch`.
    """
    corpus = brica_env.language(language).task(split_seed).corpus(split)
    role = check_choice("role", role, ROLE_NAMES)
    size = check_int("batch_size", batch_size, 1)
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(corpus.meanings))
    for rows in np.split(order, range(size, len(order), size)):
        said = corpus.sample(rows, check_int("samples", samples, 1), rng)
        data = TrainingBatches.merged(corpus.meanings[rows], said, size, role)
        yield next(by_update(data, device))[0]
