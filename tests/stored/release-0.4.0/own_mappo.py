"""MAPPO (Yu et al. 2022): PPO with one critic, which sees the global state.

brica communicate --world maze-open --algorithm examples/mappo.py:update --out runs/mappo
"""

import numpy as np
import torch
from torch import nn

from brica_agents.algorithms import Settings, Team, losses

PRESET = {"estimator": "ppo", "listener_loss": "ppo"}
CLIP = 0.2


def update(team: Team, settings: Settings, rng: np.random.Generator) -> float:
    rollout = team.collect(rng, batches=4)
    size = rollout[team.learners[0]].state.shape[1]

    def make_critic() -> nn.Module:
        return nn.Sequential(nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, 1)).to(team.device)

    # What `keep` makes lasts for the phase, and is saved with its checkpoint.
    critic = team.keep("critic", make_critic)
    critic_optimiser = team.keep("adam", lambda: torch.optim.Adam(critic.parameters(), 1e-3))

    buffers = {}
    for learner in team.learners:
        with torch.no_grad():
            values = critic(rollout[learner].state)[:, 0]
        buffers[learner] = losses.with_advantages(rollout[learner], settings, values)

    history = []
    for _ in range(settings.ppo_epochs):
        for episodes in rollout.minibatches(rng):
            loss = torch.zeros((), device=team.device)
            for learner, buffer in buffers.items():
                batch = buffer.batch(episodes)
                output = learner.forward(batch)
                ratio = (output.action_log_probs - batch.log_probs).exp()
                clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
                gains = torch.minimum(ratio * batch.advantages, clipped * batch.advantages)
                errors = critic(batch.state)[:, 0] - batch.returns
                loss += (
                    batch.per_episode(0.5 * errors**2 - gains)
                    - losses.entropy_bonus(output, settings)
                    - losses.communication_bonus(learner, output, settings)
                    + learner.auxiliary_loss(output)
                )

            team.optimiser.zero_grad()
            critic_optimiser.zero_grad()
            loss.backward()
            team.optimiser.step()
            critic_optimiser.step()
            history.append(loss.item())
    return float(np.mean(history))
