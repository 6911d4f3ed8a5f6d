"""Straight-through Gumbel-softmax (Havrylov and Titov 2017) for two policies.

The Listener's loss reaches the Speaker through its words, in one graph.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from brica_agents.algorithms import Learner, PolicyOutput, RolloutBuffer, Settings, Team, losses
from brica_agents.algorithms.ppo import ppo_loss
from brica_agents.networks.policy import RelaxedMessage
from brica_env.arrays import as_array
from brica_env.core.record import Episodes
from brica_env.core.state import END, FIRST_ACTION, LISTENER, REPORT, SPEAKER

PRESET = {"arch": "policy", "estimator": "gumbel", "listener_loss": "cross-entropy"}
BATCHES = 2
"""Playing several batches together is cheap, but the later ones' words are an older Speaker's."""
MAX_RATIO = 2.0
"""The importance weight that corrects for that is cut off here."""
LENGTH_WEIGHT = 0.03
"""It keeps the noise of REINFORCE out of the layers that also choose the words."""


def update(team: Team, settings: Settings, rng: np.random.Generator) -> float:
    """Play some batches, and make an update on each. Returns the mean loss."""
    rollout = team.collect(rng, batches=1 if settings.listener_loss == "reinforce" else BATCHES)
    speaker, listener = team.speaker, team.listener
    assert listener, "even a frozen Listener passes the gradient on"
    walks = rollout[listener]
    if settings.is_by_reward:
        walks = losses.with_advantages(walks, settings)

    history = []
    for _ in range(settings.ppo_epochs):
        for episodes in rollout.minibatches(rng):
            batch = walks.batch(episodes)
            if speaker is None:
                loss = listener_loss(listener, listener.forward(batch), settings)
            else:
                played = rollout.episodes.take(episodes)
                said = rollout[speaker].batch(episodes)
                loss = pair_loss(speaker, said, listener, batch, played, settings)

            team.optimiser.zero_grad()
            loss.backward()
            team.optimiser.step()
            history.append(loss.item())
    return float(np.mean(history))


def pair_loss(
    speaker: Learner,
    said: RolloutBuffer,
    listener: Learner,
    walked: RolloutBuffer,
    played: Episodes,
    settings: Settings,
) -> Tensor:
    """The loss of some episodes. `said` has the Speaker's steps, and `walked` the Listener's."""
    temperature = settings.gumbel_temperature
    rounds = played.by_round

    # In a dialogue the gradient goes both ways, so the reports come from a pass of their own.
    report = None
    if (walked.turns == REPORT).any():
        reports = straight_through(listener.forward(walked), REPORT, rounds.reports, temperature)
        report = as_heard(reports, rounds.reports == rounds.reports_heard, said, "report")
    speaking = speaker.forward(said, report)
    words = straight_through(speaking, SPEAKER, rounds.said, temperature)
    message = as_heard(words, rounds.said == rounds.heard, walked, "utterance")
    listening = listener.forward(walked, message)

    return (
        listener_loss(listener, listening, settings)
        + regularisers(speaker, speaking, settings)
        + LENGTH_WEIGHT * length_loss([speaking, listening], listening, played, settings)
    )


def length_loss(
    outputs: list[PolicyOutput], listening: PolicyOutput, played: Episodes, settings: Settings
) -> Tensor:
    """REINFORCE for each choice between a further word and ending the utterance.

    It is paid by the Listener's loss and the cost of the words. A relaxed gradient would not do: it
    has little noise, so any hint that new words confuse the Listener would silence the Speaker.
    """
    returns = played.rewards
    if not settings.is_by_reward:
        surprisals = np.bincount(listening.batch.episodes, as_array(losses.imitation(listening)))
        returns = -surprisals - played.word_costs * played.words
    advantages = losses.leave_one_out_advantages(returns, settings.samples)

    loss = listening.values.new_zeros(())
    for output in outputs:
        batch = output.batch
        goes_on = output.log_probs[:, FIRST_ACTION:].logsumexp(dim=1)
        log_probs = torch.where(batch.actions == END, output.log_probs[:, END], goes_on)
        weights = advantages[batch.episodes] * (batch.turns != LISTENER)
        loss = loss - batch.per_episode(batch.tensor(weights, torch.float32) * log_probs)
    return loss


def listener_loss(listener: Learner, output: PolicyOutput, settings: Settings) -> Tensor:
    """The cross-entropy of the right moves, unless the Listener learns by reward."""
    if settings.is_by_reward:
        return ppo_loss(listener, output, settings)
    batch = output.batch
    loss = batch.per_episode(losses.imitation(output))
    if listener.has_own_loss:
        loss = listener.own_loss(output, batch.supervised / batch.sizes[0])
    return loss + regularisers(listener, output, settings)


def regularisers(learner: Learner, output: PolicyOutput, settings: Settings) -> Tensor:
    return (
        losses.navigation(learner, output, settings)
        + learner.auxiliary_loss(output)
        - losses.entropy_bonus(output, settings)
        - losses.communication_bonus(learner, output, settings)
    )


def straight_through(
    output: PolicyOutput, turn: int, tokens: np.ndarray, temperature: float
) -> Tensor:
    """A turn's one-hot words, with the gradient of relaxed ones.

    The Gumbel noise is drawn given the words that were said, which has the same distribution as
    choosing the words by that noise.

    Args:
        output: Of the role that said them.
        turn: SPEAKER or REPORT.
        tokens: [episodes, rounds, positions]. Those words.
        temperature: Of the relaxed words.

    Returns:
        [episodes, rounds, positions, words].
    """
    batch = output.batch
    words = int((batch.masks[turn, FIRST_ACTION:] == 0).sum())
    steps = np.flatnonzero((batch.turns == turn) & as_array(batch.actions != END))
    rows = batch.tensor(steps)
    log_probs = output.log_probs[rows, FIRST_ACTION : FIRST_ACTION + words].log_softmax(dim=1)
    chosen = functional.one_hot(batch.actions[rows] - FIRST_ACTION, words).bool()
    noisy = log_probs + losses.noise_given(log_probs.detach().clamp(min=-100), chosen)
    ratios = (output.action_log_probs.detach() - batch.log_probs)[rows, None].exp()
    relaxed = (noisy / temperature).softmax(dim=1) * ratios.clamp(max=MAX_RATIO)

    where = np.ravel_multi_index(
        (batch.episodes[steps], batch.rounds[steps], batch.positions[steps]), tokens.shape
    )
    hot = log_probs.new_zeros(tokens.size, words)
    hot = hot.index_copy(0, batch.tensor(where), chosen + (relaxed - relaxed.detach()))
    return hot.view(*tokens.shape, words)


def as_heard(
    words: Tensor, is_intact: np.ndarray, batch: RolloutBuffer, part: str
) -> RelaxedMessage:
    """Some `straight_through` words as a part of the observations of the role that hears them.

    No gradient passes through a word that the channel changed.
    """
    messages = (words * batch.tensor(is_intact)[..., None]).flatten(0, 1)
    silence = torch.zeros_like(messages[:1])
    # While the Listener reports, it has not heard the round's words yet.
    index = np.where(
        batch.turns == REPORT, len(messages), batch.episodes * words.shape[1] + batch.rounds
    )
    return RelaxedMessage(part, torch.cat([messages, silence]), batch.tensor(index))
