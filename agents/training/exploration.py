"""The Speaker's entropy bonus under REINFORCE.

An utterance's surprisal is a sample of the Speaker's entropy, so as a reward it has that entropy's
gradient. But it is a sum over words, so it pays for long utterances. The neutral bonus pays apart
for other words at the same length and for other lengths, and neither part favours any length.
"""

import numpy as np

from brica_env.arrays import Floats, Indices, lengths
from brica_env.game.record import Episodes

from ..config.records import CommunicationSettings

FULL_LENGTH = 10
"""A shorter utterance is paid more for each word, so that it is explored as much as this one."""
WHEN_UNDERSTOOD = 0.1
"""The share of the bonus for words that is left on a trajectory that always succeeds."""
LENGTH_WEIGHT = 3
"""How much more is paid for another length. A few samples can show only a little surprisal."""
CEILING = 0.05
"""No factor raises the bonus for a nat beyond this, where it would drown the reward."""
TAKE_OFF = (0.25, 0.5)
"""As a batch's success rises between these, the factors come in. A pair that has no language yet
learns little from its reward, so a larger bonus would keep it from finding one."""


def entropy_bonuses(log_probs: Floats, played: Episodes, settings: CommunicationSettings) -> Floats:
    """What each episode earns on top of its reward.

    Args:
        log_probs: [episodes]. Of each utterance.
        played: `settings.samples` episodes on each trajectory, one after another.
        settings: Has the kind of bonus and its size.
    """
    size = settings.entropy_bonus
    if settings.entropy == "total":
        return -size * log_probs
    counts = np.maximum(lengths(played.said), 1)  # Silence is one choice among the single words.
    k = settings.samples if settings.samples > 1 else len(counts)
    failures = 1 - played.success.reshape(-1, k).mean(axis=1).repeat(k)

    progress = np.interp(played.success.mean(), TAKE_OFF, (0, 1))
    most = max(size, CEILING)
    rates = np.clip(size * FULL_LENGTH / counts * progress, size, most)
    for_words = rates * (WHEN_UNDERSTOOD + failures) * centred_by(counts, -log_probs)

    # Another length is worth a try where utterances fail, or where words cost something. Anywhere
    # else it would only add stray words to a language that works. While they fail, it must
    # outweigh the cost, or the Speaker would fall silent before its words mean anything.
    rate = min(LENGTH_WEIGHT * size, most) * progress
    costs = LENGTH_WEIGHT * played.word_costs * bool(size)
    worth = np.minimum(rate, costs) + failures * np.maximum(rate, costs)
    trajectories = np.arange(len(counts)) // k
    kinds = trajectories * (counts.max() + 1) + counts
    share_as_long = np.bincount(kinds)[kinds] / k
    return np.asarray(for_words - worth * np.log(share_as_long))


def centred_by(keys: Indices, values: Floats) -> Floats:
    """Each value less the mean of those that have the same key."""
    _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(values - (np.bincount(groups, values) / counts)[groups])
