"""Whole episodes between two agents, many at once. This is what learning from reward plays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens, common_prefixes, equal_rows, lengths
from .rules import Rules


class Exchange(NamedTuple):
    """A row for each episode."""

    targets: Tokens
    said: Tokens
    heard: Tokens
    origins: Indices
    """The place where each heard word was said, or -1 if the channel made it."""
    walked: Tokens
    success: Mask
    word_costs: Floats
    """What one word cost."""
    rewards: Floats
    """The sum of the rewards that an environment would have paid over the episode."""


def exchange(
    rules: Rules,
    targets: Tokens,
    said: Tokens,
    listen: Callable[[Tokens], Tokens],
    rng: np.random.Generator,
    episodes_played: int = 0,
) -> Exchange:
    """Send utterances through the channel, let a Listener walk, and pay."""
    heard, origins = rules.channel.trace(said, rng)
    walked = listen(heard)
    success = equal_rows(walked, targets)
    costs = np.broadcast_to(rules.word_cost(episodes_played + np.arange(len(said))), len(said))
    rewards = rules.payment(
        common_prefixes(walked, targets), lengths(targets), success, costs * lengths(said)
    )
    return Exchange(targets, said, heard, origins, walked, success, costs, rewards)
