"""Turning played episodes into updates. A role whose learner is None is frozen."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import special

from brica_env.arrays import Floats, Tokens, equal_rows
from brica_env.errors import InputError
from brica_env.game.record import Episodes

from ..agent import NeuralAgent
from ..backends.base import TrainingBatches
from ..config.records import CommunicationSettings
from .exploration import entropy_bonuses
from .learners import Learner
from .losses import advantages, gumbel_loss
from .partners import AnyAgent

Update = Callable[
    [tuple[AnyAgent, AnyAgent], Learner | None, Learner | None, Episodes, CommunicationSettings],
    float,
]


def reinforce_update(
    players: tuple[AnyAgent, AnyAgent],
    speaker: Learner | None,
    listener: Learner | None,
    played: Episodes,
    settings: CommunicationSettings,
) -> float:
    """REINFORCE is supervised learning on what was done, weighted by how well that turned out.

    So it serves any network on either backend. Returns the sum of the roles' mean losses.
    """
    count = len(played.targets)
    k = settings.samples
    loss = 0.0
    if speaker:
        role = speaker.agent.language.speaker
        log_probs = speaker.agent.backend.log_probabilities(role, played.targets, played.said)
        bonuses = entropy_bonuses(log_probs, played, settings)
        shares = advantages(played.rewards + bonuses, k) / k
        owners = np.arange(count) // k
        data = TrainingBatches(
            played.targets[::k], played.said, owners, shares, count // k, "speaker"
        )
        loss += speaker.learn(data) * k / count
    if listener:
        played, walks, shares = _listener_targets(listener.agent, played, settings)
        rows = len(walks)
        data = TrainingBatches(walks, played.heard, np.arange(rows), shares, rows, "listener")
        loss += listener.learn(data) / rows
    return loss


def gumbel_update(
    players: tuple[AnyAgent, AnyAgent],
    speaker: Learner | None,
    listener: Learner | None,
    played: Episodes,
    settings: CommunicationSettings,
) -> float:
    """One update on `gumbel_loss`, which it returns."""
    first, second = players
    if not (isinstance(first, NeuralAgent) and isinstance(second, NeuralAgent)):
        raise InputError("Gumbel-softmax needs two networks; use `estimator='reinforce'`")
    first, second = first.part("speaker"), second.part("listener")
    played, walks, weights = _listener_targets(second, played, settings)
    for agent in (first, second):
        agent.network.train().zero_grad()
    loss = gumbel_loss(first.autograd, second.autograd, played, walks, weights, settings)
    torch.autograd.backward(loss)
    for learner in dict.fromkeys((speaker, listener)):
        if learner:
            learner.optimiser.step()
    return float(loss.detach())


def _listener_targets(
    listener: NeuralAgent, played: Episodes, settings: CommunicationSettings
) -> tuple[Episodes, Tokens, Floats]:
    """The walks that the Listener is to make likelier and by how much, each with its episode."""
    if played.game.candidates:
        return _candidate_targets(listener, played, settings)
    if settings.listener_loss == "cross-entropy":
        return played, played.targets, np.ones(len(played.targets))
    role = listener.language.listener
    log_probs = listener.backend.log_probabilities(role, played.heard, played.walked)
    returns = played.rewards - settings.entropy_bonus * log_probs
    return played, played.walked, advantages(returns, settings.samples)


def _candidate_targets(
    listener: NeuralAgent, played: Episodes, settings: CommunicationSettings
) -> tuple[Episodes, Tokens, Floats]:
    """The Listener picks by a softmax over the candidates' log-probabilities.

    The gradient of a pick's log-probability is that of each candidate's, weighted by whether it is
    the pick less its probability. So here too the loss is the supervised one.
    """
    candidates = played.situations["candidates"]
    episodes, count, width = candidates.shape
    log_probs = special.log_softmax(listener.scores(played.heard, candidates), axis=1)
    is_told = settings.listener_loss == "cross-entropy"
    is_pick = equal_rows(candidates, (played.targets if is_told else played.walked)[:, None])
    weights: Floats = is_pick.astype(float) - np.exp(log_probs)
    if not is_told:
        returns = played.rewards - settings.entropy_bonus * log_probs[is_pick]
        weights *= advantages(returns, settings.samples)[:, None]
    repeated = played.take(np.arange(episodes).repeat(count))
    return repeated, candidates.reshape(-1, width), count * weights.ravel()


ESTIMATORS: dict[str, Update] = {"reinforce": reinforce_update, "gumbel": gumbel_update}
