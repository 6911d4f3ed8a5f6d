"""Straight-through Gumbel-softmax: the Listener's loss reaches the Speaker through its words.

The episodes are the same as REINFORCE's. The Gumbel noise is drawn afterwards, given the words
that were said, which has the same distribution as choosing the words by that noise.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from brica_env.arrays import Indices, lengths
from brica_env.game.exchange import Exchange
from brica_env.vocabulary import EOS, PAD

from ..agent import NeuralAgent
from ..backends import find_device
from ..backends.autograd import TorchBackend, framed
from ..backends.optimiser import Optimiser
from ..config import Config
from .reinforce import listener_targets


def noise_given(logs: Tensor, chosen: Tensor) -> Tensor:
    """Gumbel noise under which `logs + noise` peaks at the choices that `chosen` marks."""
    waits = torch.empty_like(logs).exponential_().clamp_(min=1e-20).log()
    first = (waits * chosen).sum(dim=-1, keepdim=True)
    return -torch.where(chosen, first, torch.logaddexp(waits - logs, first)) - logs


def _origins(played: Exchange, limit: int) -> Indices:
    """For each token of the framed utterance as heard, the step that said it, or -1."""
    origins = np.pad(played.origins, ((0, 0), (1, 1)), constant_values=-1)
    ends = lengths(played.said)
    origins[np.arange(len(ends)), lengths(played.heard) + 1] = np.where(ends < limit, ends, -1)
    return origins


def update(
    speaker: NeuralAgent,
    listener: NeuralAgent,
    optimisers: tuple[Optimiser | None, Optimiser | None],
    played: Exchange,
    k: int,
    config: Config,
) -> float:
    """One update of each role that has an optimiser. Returns the mean loss."""
    language, device = speaker.language, find_device(config.device)
    walks, weights = listener_targets(listener, played, k, config)
    mouth, ear = (TorchBackend(agent.network, language, device) for agent in (speaker, listener))
    for backend in (mouth, ear):
        backend.network.train().zero_grad()

    def floats(values: object) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=device)

    said = mouth.tensor(framed(played.said, language.speaker.limit))
    state = speaker.network.encode(mouth.tensor(framed(played.targets)))
    choices = torch.tensor([EOS, *language.speaker.symbols], device=device)
    logs = speaker.network.decode(said[:, :-1], state)[0][..., choices].log_softmax(dim=2)
    chosen, live = said[:, 1:, None] == choices, said[:, 1:] != PAD
    noise = noise_given(logs.detach(), chosen)
    relaxed = ((logs + noise) / config.gumbel_temperature).softmax(dim=2)
    slack = (relaxed - relaxed.detach()) * live[..., None]  # Zero, with the relaxed gradient.

    heard = ear.tensor(framed(played.heard))
    origins = _origins(played, language.speaker.limit)[:, : heard.shape[1]]
    steps = torch.as_tensor(origins, device=device)[..., None]
    passed = slack.take_along_dim(steps.clamp(min=0), dim=1) * (steps >= 0)
    soft = functional.one_hot(heard, len(language.vocabulary)).float().index_add(2, choices, passed)
    targets = ear.tensor(framed(walks, language.listener.limit))
    state = listener.network.encode_soft(heard, soft)
    surprisals = ear.surprisals(state, targets, ear.barred(language.listener))

    words = ((1 - chosen[..., 0].float() - slack[..., 0]).cumprod(dim=1) * live).sum(dim=1)
    entropy = -((logs.exp() * logs).sum(dim=2) * live).sum(dim=1)
    effort = floats(played.word_costs) * words - config.entropy_bonus * entropy
    loss = (floats(weights) * surprisals + effort).mean()
    torch.autograd.backward(loss)
    for optimiser in filter(None, optimisers):
        optimiser.step()
    return float(loss.detach())
