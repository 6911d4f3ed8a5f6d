"""PPO (Schulman et al. 2017) for two policies. Each has its own critic, as in IPPO."""

import numpy as np
import torch
from torch import Tensor

from brica_agents.algorithms import Learner, PolicyOutput, Settings, Team, losses

PRESET = {"arch": "policy", "estimator": "ppo", "listener_loss": "ppo"}
BATCHES = 4
"""Playing this many batches together costs little more than playing one."""
CLIP = 0.2
VALUE_WEIGHT = 0.5


def update(team: Team, settings: Settings, rng: np.random.Generator) -> float:
    """Play some batches, and make `ppo_epochs` passes over them. Returns the mean loss."""
    # On the episodes of the policy as it is now, PPO's gradient is REINFORCE's.
    is_on_policy = "reinforce" in (settings.estimator, settings.listener_loss)
    rollout = team.collect(rng, batches=1 if is_on_policy else BATCHES)
    buffers = {one: losses.with_advantages(rollout[one], settings) for one in team.learners}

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


def ppo_loss(learner: Learner, output: PolicyOutput, settings: Settings) -> Tensor:
    """One role's loss. A supervised step has no advantage, and imitates its targets instead."""
    batch = output.batch
    ratio = (output.action_log_probs - batch.log_probs).exp()
    unclipped = ratio * batch.advantages
    clipped = ratio.clamp(1 - CLIP, 1 + CLIP) * batch.advantages
    policy_loss = batch.per_episode(losses.imitation(output) - torch.minimum(unclipped, clipped))
    if learner.has_own_loss:  # With these weights, the usual `loss` has the same gradient.
        weights = batch.supervised + unclipped.detach() * (unclipped <= clipped)
        policy_loss = learner.own_loss(output, weights / batch.sizes[0])
    value_loss = batch.per_episode((output.values - batch.returns) ** 2 * ~batch.supervised)
    return (
        policy_loss
        + VALUE_WEIGHT * value_loss
        - losses.entropy_bonus(output, settings)
        - losses.communication_bonus(learner, output, settings)
        + losses.navigation(learner, output, settings)
        + learner.auxiliary_loss(output)
    )
