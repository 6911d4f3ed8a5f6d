"""Imitation learning for policies, from a teacher or a parent.

Some of the Listener's moves are its own, as in DAgger (Ross et al. 2011). So both roles are also
taught in the states that its mistakes lead to.
"""

import numpy as np
import torch

from brica_agents.algorithms import Lesson, Settings, losses

PHASE = "learning"
PRESET = {"arch": "policy"}


def update(lesson: Lesson, settings: Settings, rng: np.random.Generator) -> float:
    """Play a lesson with the teacher, and make an update on each batch. Returns the mean loss."""
    rollout = lesson.collect(rng)

    history = []
    for episodes in lesson.minibatches:
        loss = torch.zeros((), device=lesson.device)
        for learner in lesson.learners:
            batch = rollout[learner].batch(episodes)
            output = learner.forward(batch)
            weights = batch.tensor(lesson.weights[episodes][batch.episodes], torch.float32)

            if learner.has_own_loss:
                loss += learner.own_loss(output, weights)
            else:
                loss += losses.imitation(output) @ weights
            loss += losses.navigation(learner, output, settings) + learner.auxiliary_loss(output)

        lesson.optimiser.zero_grad()
        loss.backward()
        lesson.optimiser.step()
        history.append(loss.item())
    return float(np.mean(history))
