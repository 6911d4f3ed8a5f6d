"""Turning losses into updates: from batches of a corpus, and from played episodes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from brica_env.arrays import Floats, Tokens
from brica_env.game.exchange import Exchange

from ..agent import NeuralAgent
from ..backends.autograd import TorchBackend
from ..backends.base import Backend, TrainingBatches
from ..backends.optimiser import Optimiser
from ..config.records import CommunicationSettings
from .losses import advantages, gumbel_loss, supervised_loss


def learn(backend: Backend, data: TrainingBatches, optimiser: Optimiser) -> float:
    """Make one update for each batch. Returns the loss, summed over the trajectories."""
    if not isinstance(backend, TorchBackend):
        from ..backends.fused.driver import FusedBackend

        assert isinstance(backend, FusedBackend)
        return backend.learn(data, optimiser)  # The loop below, in one compiled call.
    network = backend.network.train()
    losses = []
    for batch in backend.batches(data):
        loss = supervised_loss(network, batch)
        network.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        losses.append(loss.detach())
    sizes = np.bincount(np.arange(len(data.meanings)) // data.batch_size)
    return float(torch.stack(losses).cpu().numpy() @ sizes)


class Learner(NamedTuple):
    """An agent in one role. Without an optimiser it is frozen."""

    agent: NeuralAgent
    optimiser: Optimiser | None


def reinforce_update(
    speaker: Learner, listener: Learner, played: Exchange, settings: CommunicationSettings
) -> float:
    """REINFORCE is supervised learning on what was done, weighted by how well that turned out.

    So it serves any network on either backend. Returns the sum of the roles' mean losses.
    """
    count = len(played.targets)
    k = settings.samples
    loss = 0.0
    if speaker.optimiser:
        backend = speaker.agent.backend
        role = speaker.agent.language.speaker
        # An utterance's surprisal is a sample of the entropy, so as a bonus it has its gradient.
        log_probs = backend.log_probabilities(role, played.targets, played.said)
        shares = advantages(played.rewards - settings.entropy_bonus * log_probs, k) / k
        owners = np.arange(count) // k
        data = TrainingBatches(
            played.targets[::k], played.said, owners, shares, count // k, "speaker"
        )
        loss += learn(backend, data, speaker.optimiser) * k / count
    if listener.optimiser:
        walks, shares = _listener_targets(listener.agent, played, settings)
        data = TrainingBatches(walks, played.heard, np.arange(count), shares, count, "listener")
        loss += learn(listener.agent.backend, data, listener.optimiser) / count
    return loss


def gumbel_update(
    speaker: Learner, listener: Learner, played: Exchange, settings: CommunicationSettings
) -> float:
    """One update on `gumbel_loss`, which it returns."""
    walks, weights = _listener_targets(listener.agent, played, settings)
    for agent, _ in (speaker, listener):
        agent.network.train().zero_grad()
    backends = speaker.agent.autograd, listener.agent.autograd
    loss = gumbel_loss(*backends, played, walks, weights, settings)
    torch.autograd.backward(loss)
    for _, optimiser in (speaker, listener):
        if optimiser:
            optimiser.step()
    return float(loss.detach())


def _listener_targets(
    listener: NeuralAgent, played: Exchange, settings: CommunicationSettings
) -> tuple[Tokens, Floats]:
    """The walks that the Listener is to make likelier, and by how much."""
    if settings.listener_loss == "cross-entropy":
        return played.targets, np.ones(len(played.targets))
    role = listener.language.listener
    log_probs = listener.backend.log_probabilities(role, played.heard, played.walked)
    returns = played.rewards - settings.entropy_bonus * log_probs
    return played.walked, advantages(returns, settings.samples)


class Estimator(NamedTuple):
    """Where the Speaker's gradient comes from."""

    update: Callable[[Learner, Learner, Exchange, CommunicationSettings], float]
    through_words: bool = False
    """Whether the gradient passes through the words. That needs autograd and `encode_soft`."""

    def backend_name(self, usual: str) -> str:
        """What computes the gradients, given what runs the agents otherwise."""
        return "torch" if self.through_words else usual


ESTIMATORS = {"reinforce": Estimator(reinforce_update), "gumbel": Estimator(gumbel_update, True)}
