"""The advantages and the terms of a loss that several algorithms use."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from brica_env.arrays import Floats, Indices, as_array
from brica_env.core.state import FIRST_ACTION, LISTENER, REPORT, SPEAKER

from ..buffers import MASKED, PolicyOutput, RolloutBuffer
from ..config import Settings
from .learner import Learner

GAE_LAMBDA = 0.9
NAVIGATION_WEIGHT = 10.0
"""It must outweigh what reaches a planner through the words, which is mostly noise at first."""


# Advantages.


def is_within_utterance(buffer: RolloutBuffer) -> np.ndarray:
    """[steps]: where no move comes before the next step. Such a step discounts nothing."""
    goes_on = ~as_array(buffer.dones) & (buffer.positions[buffer.next_steps] > 0)
    return np.asarray((buffer.turns == REPORT) | ((buffer.turns == SPEAKER) & goes_on))


def with_advantages(
    buffer: RolloutBuffer, settings: Settings, values: Tensor | None = None
) -> RolloutBuffer:
    """The buffer with normalised advantages by GAE (Schulman et al. 2016), and with their returns.

    Args:
        buffer: A role's steps in a rollout.
        settings: Has `discount` and `samples`.
        values: [steps]. A critic's estimates, in the place of the policy's own.
    """
    is_word = is_within_utterance(buffer)  # An utterance counts as one action.
    gammas = buffer.by_time(np.where(is_word, 1, settings.discount))
    lambdas = buffer.by_time(np.where(is_word, 1, GAE_LAMBDA))
    rewards = buffer.by_time(as_array(buffer.rewards))
    estimates = buffer.by_time(as_array(buffer.values if values is None else values))
    gae = np.zeros(estimates.shape)
    for t in reversed(range(len(gae) - 1)):
        td_error = rewards[t] + gammas[t] * estimates[t + 1] - estimates[t]
        gae[t] = td_error + gammas[t] * lambdas[t] * gae[t + 1]
    returns = gae + estimates
    advantages = gae[buffer.times, buffer.episodes]

    if settings.samples > 1:  # For a first utterance, the others from its start are the baseline.
        is_first = (buffer.turns == SPEAKER) & (buffer.rounds == 0)
        baselined = leave_one_out_advantages(returns[0], settings.samples)
        advantages[is_first] = baselined[buffer.episodes[is_first]]
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-6)
    return replace(
        buffer,
        advantages=buffer.tensor(advantages, torch.float32) * ~buffer.supervised,
        returns=buffer.tensor(returns[buffer.times, buffer.episodes], torch.float32),
    )


def leave_one_out_advantages(returns: Floats, k: int) -> Floats:
    """Each return less a baseline: the mean of the other k - 1 episodes on its meaning.

    With k = 1 it is the mean of the rest of the batch. No baseline depends on its own episode, so
    the gradient is unbiased.
    """
    groups = returns.reshape(-1, k if k > 1 else len(returns))
    others = (groups.sum(axis=1, keepdims=True) - groups) / max(1, groups.shape[1] - 1)
    return np.asarray((groups - others).ravel())


# Terms of a policy's loss.


def imitation(output: PolicyOutput) -> Tensor:
    """[steps]: in a supervised step, the surprisal of doing anything that is right. Otherwise 0."""
    batch = output.batch
    if not batch.targets.numel():
        return torch.zeros_like(output.values)
    return -(output.log_probs + MASKED * ~batch.targets).logsumexp(dim=1) * batch.supervised


def entropy_bonus(output: PolicyOutput, settings: Settings) -> Tensor:
    """An episode's entropy, times `entropy_bonus` for words and `move_entropy_bonus` for moves.

    The neutral entropy of a word leaves out whether one is said, and so favours no length.
    """
    batch = output.batch
    is_word = batch.turns != LISTENER
    for_moves = settings.move_entropy_bonus * (settings.listener_loss in ("reinforce", "ppo"))
    rates = np.where(is_word, settings.entropy_bonus, for_moves)
    if not rates.any():
        return output.values.new_zeros(())
    entropies = _entropy(output.log_probs)
    if settings.entropy == "neutral" and is_word.any():
        of_words = _entropy(output.log_probs[:, FIRST_ACTION:].log_softmax(dim=1))
        entropies = torch.where(batch.tensor(is_word), of_words, entropies)
    return batch.per_episode(batch.tensor(rates, torch.float32) * entropies)


def _entropy(log_probs: Tensor) -> Tensor:
    return -(log_probs.exp() * log_probs).sum(dim=-1)


def communication_bonus(learner: Learner, output: PolicyOutput, settings: Settings) -> Tensor:
    """Positive signalling and positive listening (Eccles et al. 2019), times their settings."""
    batch = output.batch
    bonuses = torch.zeros_like(output.values)
    if settings.positive_signalling and (batch.turns != LISTENER).any():
        bonuses = bonuses + settings.positive_signalling * signalling(output)
    if settings.positive_listening and learner.role == "listener":
        bonuses = bonuses + settings.positive_listening * listening(
            learner, output, settings.samples
        )
    return batch.per_episode(bonuses)


def signalling(output: PolicyOutput) -> Tensor:
    """[steps]: what a word tells of its sayer's situation.

    That is the entropy of all the words in its position, less that of its own distribution.
    Ending is left out, so that it favours no length.
    """
    batch = output.batch
    is_word = batch.tensor(batch.turns != LISTENER)
    positions = batch.tensor(batch.positions)
    log_probs = output.log_probs[:, FIRST_ACTION:].log_softmax(dim=1)
    probs = log_probs.exp() * is_word[:, None]
    totals = probs.new_zeros(int(positions.max()) + 1, probs.shape[1]).index_add(
        0, positions, probs
    )
    overall = _entropy((functional.normalize(totals, p=1, dim=1) + 1e-9).log())
    return (overall[positions] - _entropy(log_probs)) * is_word


def listening(learner: Learner, output: PolicyOutput, samples: int) -> Tensor:
    """[steps]: how much the Listener's policy changes when each walk hears another's words."""
    batch = output.batch
    is_move = batch.turns == LISTENER
    firsts = np.flatnonzero(is_move & (batch.positions == 0))
    swapped = np.zeros((batch.sizes[0], batch.rounds.max() + 1), np.intp)
    swapped[batch.episodes[firsts], batch.rounds[firsts]] = firsts[
        other_targets(batch.episodes[firsts], samples)
    ]
    rows = np.where(is_move, swapped[batch.episodes, batch.rounds], np.arange(len(batch)))
    words = batch.encoder.places["utterance"]
    ids = batch.ids.clone()
    ids[:, words] = batch.ids[batch.tensor(rows), words]
    misled = learner.forward(replace(batch, ids=ids))
    return (output.log_probs.exp() - misled.log_probs.exp()).abs().sum(dim=1)


def other_targets(episodes: Indices, samples: int) -> Indices:
    """For each of some turns, the index of one that is about another target, if there is any."""
    targets = episodes // samples
    order = np.argsort(targets, kind="stable")
    others = np.empty_like(order)
    others[order] = np.roll(order, np.unique(targets, return_counts=True)[1].max())
    return others


def navigation(learner: Learner, output: PolicyOutput, settings: Settings) -> Tensor:
    """Two supervised losses that teach a policy to read a map. By reward alone they are 0.

    One is the surprisal of the Listener's right moves, for a policy with the extra "next_move". The
    other is that of the cell that a report tells, for a Speaker that defines `locate`.
    """
    batch = output.batch
    loss = output.values.new_zeros(())
    if not (settings.phase == "learning" or settings.is_supervised):
        return loss
    steps = np.flatnonzero(batch.right_moves.any(axis=1))
    if "next_move" in output.extras and len(steps):
        log_probs = output.extras["next_move"][batch.tensor(steps)].log_softmax(dim=1)
        is_wrong = batch.tensor(~batch.right_moves[steps])
        loss = loss - (log_probs + MASKED * is_wrong).logsumexp(dim=1).sum()
    is_told = (batch.turns == SPEAKER) & (batch.positions == 0) & (batch.whereabouts >= 0)
    if len(steps := np.flatnonzero(is_told)):
        logits = learner.policy.locate(output.observation.take(batch.tensor(steps)))
        if logits is not None:
            cells = batch.tensor(batch.whereabouts[steps])
            loss = loss + functional.cross_entropy(logits, cells, reduction="sum")
    return NAVIGATION_WEIGHT * batch.per_episode(loss)


# Gumbel-softmax.


def noise_given(log_probs: Tensor, chosen: Tensor) -> Tensor:
    """Gumbel noise under which `log_probs + noise` peaks at the choices that `chosen` marks."""
    waits = torch.empty_like(log_probs).exponential_().clamp_(min=1e-20).log()
    first = (waits * chosen).sum(dim=-1, keepdim=True)
    return -torch.where(chosen, first, torch.logaddexp(waits - log_probs, first)) - log_probs
