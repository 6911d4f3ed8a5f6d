"""REINFORCE. It is supervised learning on what was done, weighted by how well that turned out.

So it needs nothing of a backend but `learn`, and serves any network.
"""

import numpy as np

from brica_env.arrays import Floats, Tokens
from brica_env.game.exchange import Exchange

from ..agent import NeuralAgent
from ..backends.base import Lesson
from ..backends.optimiser import Optimiser
from ..config import Config


def advantages(returns: Floats, k: int) -> Floats:
    """Each return less a baseline: the mean of the other k - 1 episodes on its trajectory.

    With k = 1 it is the mean of the rest of the batch. No baseline depends on its own episode, so
    the gradient is unbiased.
    """
    groups = returns.reshape(-1, k if k > 1 else len(returns))
    others = (groups.sum(axis=1, keepdims=True) - groups) / max(1, groups.shape[1] - 1)
    return np.asarray((groups - others).ravel())


def listener_targets(
    listener: NeuralAgent, played: Exchange, k: int, config: Config
) -> tuple[Tokens, Floats]:
    """The walks that the Listener is to make likelier, and by how much."""
    if config.listener_loss == "cross-entropy":
        return played.targets, np.ones(len(played.targets))
    role = listener.language.listener
    logs = listener.backend.log_probabilities(role, played.heard, played.walked)
    return played.walked, advantages(played.rewards - config.entropy_bonus * logs, k)


def update(
    speaker: NeuralAgent,
    listener: NeuralAgent,
    optimisers: tuple[Optimiser | None, Optimiser | None],
    played: Exchange,
    k: int,
    config: Config,
) -> float:
    """One update of each role that has an optimiser. Returns the sum of their mean losses."""
    count, loss = len(played.targets), 0.0
    if optimisers[0]:
        # An utterance's surprisal is a sample of the entropy, so as a bonus it has its gradient.
        logs = speaker.backend.log_probabilities(
            speaker.language.speaker, played.targets, played.said
        )
        shares = advantages(played.rewards - config.entropy_bonus * logs, k) / k
        owners = np.arange(count) // k
        lesson = Lesson(played.targets[::k], played.said, owners, shares, count // k, "speaker")
        loss += speaker.backend.learn(lesson, optimisers[0]) * k / count
    if optimisers[1]:
        walks, shares = listener_targets(listener, played, k, config)
        lesson = Lesson(walks, played.heard, np.arange(count), shares, count, "listener")
        loss += listener.backend.learn(lesson, optimisers[1]) / count
    return loss
