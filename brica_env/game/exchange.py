"""Whole episodes between two agents, many at once. This is what learning from reward plays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens
from . import step
from .rules import Rules
from .state import GameState


class Exchange(NamedTuple):
    """Played episodes, as NumPy arrays with a row for each. Ids are padded with 0."""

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
    state = GameState.empty(rules, len(targets))
    rows = np.arange(len(targets))
    step.start(rules, state, rows, targets, rules.word_cost(episodes_played + rows))
    heard, origins = rules.channel.trace(said, rng)
    step.say(state, rows, said, heard)
    walked = listen(heard)
    rewards = step.walk(rules, state, rows, walked, rng)
    return Exchange(targets, said, heard, origins, walked, state.success, state.word_cost, rewards)
