"""A Listener that takes the dense reward as a label, beside a Speaker that learns by PPO.

A move that is paid was right, and one that is not paid was wrong. So the Listener learns by
cross-entropy, from nothing but its rewards. This needs `reward="dense"`.
"""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from brica_agents.algorithms import Learner, Rollout, RolloutBuffer, Settings, Team, losses
from brica_agents.algorithms.ppo import ppo_loss
from brica_env.arrays import as_array
from brica_env.core.state import LISTENER

PRESET = {"arch": "policy", "estimator": "ppo", "listener_loss": "labels"}
BATCHES = 4
"""Playing this many batches together costs little more than playing one."""


def update(team: Team, settings: Settings, rng: np.random.Generator) -> float:
    """Play some batches, and make `ppo_epochs` passes over them. Returns the mean loss."""
    rollout = team.collect(rng, batches=1 if settings.estimator == "reinforce" else BATCHES)
    buffers = {one: labelled(rollout, one, settings) for one in team.learners}

    history = []
    for _ in range(settings.ppo_epochs):
        for episodes in rollout.minibatches(rng):
            loss = torch.zeros((), device=team.device)
            for learner, buffer in buffers.items():
                loss += ppo_loss(learner, learner.forward(buffer.batch(episodes)), settings)

            team.optimiser.zero_grad()
            loss.backward()
            team.optimiser.step()
            history.append(loss.item())
    return float(np.mean(history))


def labelled(rollout: Rollout, learner: Learner, settings: Settings) -> RolloutBuffer:
    """A role's steps, with targets for its moves and advantages for its words.

    The target of a paid move is that move, which raises log p. That of an unpaid move is any other
    action, which raises log(1 - p). An unpaid move right after another says nothing, since a walk
    that has gone wrong may not be paid again. Nor does the first move of a later round, unless the
    Listener is nearer than at the start.
    """
    buffer = losses.with_advantages(rollout[learner], settings)
    played = rollout.episodes
    charged = (played.word_costs * played.words)[buffer.episodes] * as_array(buffer.dones)
    is_paid = as_array(buffer.rewards) + charged > 1e-4
    follows_paid = buffer.by_time(is_paid, False)[buffer.times - 1, buffer.episodes]
    has_gained = buffer.by_time(as_array(buffer.rewards)).cumsum(axis=0) > 1e-4
    is_first_walk = buffer.rounds == settings.exchanges - 1
    starts_anew = is_first_walk | has_gained[buffer.times, buffer.episodes]
    says_nothing = ~is_paid & ~np.where(buffer.positions == 0, starts_anew, follows_paid)

    taken = functional.one_hot(buffer.actions, buffer.masks.shape[1]).bool()
    targets = (taken == buffer.tensor(is_paid)[:, None]) | buffer.tensor(says_nothing)[:, None]
    is_move = buffer.tensor(buffer.turns == LISTENER)
    return replace(
        buffer, supervised=is_move, targets=targets, advantages=buffer.advantages * ~is_move
    )
