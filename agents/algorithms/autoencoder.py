"""Agents that ground their words by autoencoding what they see (Lin et al. 2021).

A role that talks has a decoder of its own, which recovers its observation from its words. So its
language is informative before anybody understands it, and no gradient passes between the agents.
The reward adds a small PPO term. The Listener's moves learn as `listener_loss` says.

A map holds far more than a few words can. So a Speaker that has `plans` recovers their routes in
the place of its grids. Its planners get no label: a prior puts a route's ends on rare cells, and
REINFORCE opens the gates along a route that earns more than was expected. A bonus for certain steps
makes a planner settle which end is the start.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from brica_agents.algorithms import (
    Learner,
    PolicyOutput,
    Rollout,
    RolloutBuffer,
    Settings,
    Team,
    losses,
)
from brica_agents.algorithms.gumbel import straight_through
from brica_agents.algorithms.labels import labelled
from brica_agents.algorithms.learner import Optimisers
from brica_agents.algorithms.ppo import ppo_loss
from brica_agents.backends.optimiser import POLICY_BETAS, Optimiser
from brica_agents.networks.grid_planner import Plan
from brica_agents.networks.items import two_layers
from brica_agents.networks.policy import COUNTERS
from brica_env.core.state import LISTENER, REPORT, SPEAKER

PRESET = {"arch": "policy", "estimator": "autoencoder", "listener_loss": "labels"}
BATCHES = 2
REWARD_WEIGHT = 0.1
"""Of the words' advantages."""
RECONSTRUCTION_WEIGHT = 16.0
WIDTH = 128


def update(team: Team, settings: Settings, rng: np.random.Generator) -> float:
    """Play some batches, and make an update on each. Returns the mean loss."""
    rollout = team.collect(rng, batches=BATCHES)
    buffers = {one: buffer_of(one, rollout, settings) for one in team.learners}

    history = []
    for _ in range(settings.ppo_epochs):
        for episodes in rollout.minibatches(rng):
            rounds = rollout.episodes.take(episodes).by_round
            optimiser = team.optimiser
            loss = torch.zeros((), device=team.device)
            for learner, buffer in buffers.items():
                output = learner.forward(buffer.batch(episodes))
                loss += ppo_loss(learner, output, settings)
                if (output.batch.turns != LISTENER).any():
                    tokens = rounds.said if learner.role == "speaker" else rounds.reports
                    loss += reconstruction_loss(team, learner, output, tokens, optimiser)

            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            history.append(loss.item())
    return float(np.mean(history))


def buffer_of(learner: Learner, rollout: Rollout, settings: Settings) -> RolloutBuffer:
    """A role's steps, in which the reward counts for little where it talks."""
    if settings.listener_loss == "labels":
        buffer = labelled(rollout, learner, settings)
    else:
        buffer = losses.with_advantages(rollout[learner], settings)
    weights = buffer.tensor(np.where(buffer.turns == LISTENER, 1, REWARD_WEIGHT), torch.float32)
    return replace(buffer, advantages=weights * buffer.advantages)


def reconstruction_loss(
    team: Team, learner: Learner, output: PolicyOutput, tokens: np.ndarray, optimiser: Optimisers
) -> Tensor:
    """How badly a role's decoder recovers what the role saw as each turn of words began.

    `tokens` are those words, by episode and round. The decoder's optimiser is added to `optimiser`.
    """
    batch, settings = output.batch, team.settings
    turn = SPEAKER if learner.role == "speaker" else REPORT
    firsts = np.flatnonzero((batch.turns == turn) & (batch.positions == 0))
    words = straight_through(output, turn, tokens, settings.gumbel_temperature)
    words = words[batch.episodes[firsts], batch.rounds[firsts]].flatten(1)
    seen = batch.observation.take(batch.tensor(firsts))
    own = ["utterance"] if turn == SPEAKER else ["utterance", "trajectory", "report"]
    parts = {name: seen[name] for name in seen if name not in (*COUNTERS, *own)}
    weights = dict.fromkeys(parts, words.new_ones(()))
    loss = words.new_zeros(())
    if turn == SPEAKER and (plans := learner.policy.plans(seen)):
        parts = {name: part for name, part in parts.items() if part.ndim != 4}
        for nth, plan in enumerate(plans):
            ends = rarity_of_ends(plan)
            rewarded = batch.advantages[batch.tensor(firsts)] * log_gates(plan)
            decided = ends.detach() * plan.route.amax(dim=2).mean(dim=1)
            loss = loss - ((ends + 1e-6).log() + rewarded + decided).mean()
            parts[f"route {nth}"] = (plan.route > 0.4).float()  # The steps that it takes.
            weights[f"route {nth}"] = ends.detach().mean()  # With no clear ends it is no route.
    sizes = [part[0].numel() for part in parts.values()]

    decoder = team.keep(
        f"decoder of {learner.name}", lambda: Decoder(words.shape[1], sum(sizes)).to(team.device)
    )
    decay = settings.weight_decay
    its_optimiser = team.keep(
        f"optimiser of {learner.name}'s decoder",
        lambda: Optimiser(decoder, settings.lr, "adam", betas=POLICY_BETAS, weight_decay=decay),
    )
    its_optimiser.lr = learner.optimiser[0].lr
    optimiser.append(its_optimiser)

    for (name, part), guess in zip(parts.items(), decoder(words).split(sizes, 1), strict=True):
        is_bounded = name not in seen or batch.encoder.is_bounded(name)
        loss = loss + weights[name] * unexplained(guess.view_as(part), part, is_bounded)
    return RECONSTRUCTION_WEIGHT * loss


def rarity_of_ends(plan: Plan) -> Tensor:
    """[rows]: 1 if a route joins two cells that are each unlike all others, and less if not.

    A cell counts for 1 / n if its grid has n with the same flags.
    """
    cells = plan.grid.detach().flatten(1, 2)
    is_alike = torch.cdist(cells, cells, compute_mode="donot_use_mm_for_euclid_dist") == 0
    source, start = (end.flatten(1) / is_alike.sum(dim=2) for end in (plan.source, plan.start))
    return (source.sum(dim=1) * start.sum(dim=1) - (source * start).sum(dim=1)).clamp(min=0)


def log_gates(plan: Plan) -> Tensor:
    """[rows]: the sum over the cells that a route enters."""
    is_entered = plan.visits[:, 1:] != plan.visits[:, :-1]
    return (plan.gates.flatten(1).gather(1, plan.visits[:, 1:]).log() * is_entered).sum(dim=1)


def unexplained(guess: Tensor, part: Tensor, is_bounded: bool) -> Tensor:
    """The error as a share of that of always guessing the mean. So a rare flag counts in full."""
    if not is_bounded:  # The guess is of standard scores. A constant part has none.
        spread = part.var(dim=0, correction=0).mean().sqrt()
        scores = (part - part.mean(dim=0)) / spread.clamp(min=1e-6)
        return functional.mse_loss(guess, scores) * (part != part[0]).any()
    means = part.flatten(0, -2).mean(dim=0)
    entropies = functional.binary_cross_entropy(means, means, reduction="none")
    errors = functional.binary_cross_entropy_with_logits(guess, part, reduction="none")
    return (errors * (entropies > 0) / (entropies + 0.01)).mean()


class Decoder(nn.Module):
    """From one-hot words to all the parts of an observation, side by side."""

    def __init__(self, words: int, outputs: int) -> None:
        super().__init__()
        self.deep = two_layers(words, WIDTH, outputs)
        self.shortcut = nn.Linear(words, outputs, bias=False)

    def forward(self, words: Tensor) -> Tensor:
        guess: Tensor = self.deep(words) + 2 * self.shortcut(words)
        return guess
