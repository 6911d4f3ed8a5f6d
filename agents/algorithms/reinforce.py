"""REINFORCE (Williams 1992) for two policies, each with a learned baseline."""

import numpy as np
import torch

from brica_agents.algorithms import Settings, Team, losses

PRESET = {"arch": "policy", "estimator": "reinforce", "listener_loss": "reinforce"}
VALUE_WEIGHT = 0.5


def update(team: Team, settings: Settings, rng: np.random.Generator) -> float:
    """Play a batch, and make one update. A supervised step imitates its targets instead."""
    rollout = team.collect(rng)

    loss = torch.zeros((), device=team.device)
    for learner in team.learners:
        buffer = losses.with_advantages(rollout[learner], settings)
        batch = buffer.batch(np.arange(len(rollout.episodes)))
        output = learner.forward(batch)

        surprisals = -output.action_log_probs
        policy_loss = batch.per_episode(batch.advantages * surprisals + losses.imitation(output))
        if learner.has_own_loss:
            weights = batch.advantages + batch.supervised
            policy_loss = learner.own_loss(output, weights / batch.sizes[0])
        value_loss = batch.per_episode((output.values - batch.returns) ** 2 * ~batch.supervised)
        loss += (
            policy_loss
            + VALUE_WEIGHT * value_loss
            - losses.entropy_bonus(output, settings)
            - losses.communication_bonus(learner, output, settings)
            + losses.navigation(learner, output, settings)
            + learner.auxiliary_loss(output)
        )

    team.optimiser.zero_grad()
    loss.backward()
    team.optimiser.step()
    return loss.item()
