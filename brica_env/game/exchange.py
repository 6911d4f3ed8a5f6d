"""Whole episodes between two agents, many at once. This is what learning from reward plays."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens
from ..languages.base import Agent
from . import step
from .picking import choose, picked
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
    candidates: Tokens
    """[episodes, candidates, length] in the referential game, where `walked` is the pick."""


def exchange(
    rules: Rules,
    targets: Tokens,
    candidates: Tokens,
    said: Tokens,
    listener: Agent,
    rng: np.random.Generator,
    episodes_played: int = 0,
    explores: bool = False,
) -> Exchange:
    """Send utterances through the channel, let a Listener walk or pick, and pay.

    A Listener that `explores` samples. Otherwise it is greedy.
    """
    state = GameState.empty(rules, len(targets))
    rows = np.arange(len(targets))
    step.start(rules, state, rows, targets, rules.word_cost(episodes_played + rows))
    heard, origins = rules.channel.trace(said, rng)
    step.say(state, rows, said, heard)
    if rules.candidates:
        walked = picked(candidates, choose(listener, heard, candidates, rng if explores else None))
    else:
        walked = listener.listen(heard, rng if explores else None)
    rewards = step.walk(rules, state, rows, walked, rng)
    outcome = state.success, state.word_cost, rewards
    return Exchange(targets, said, heard, origins, walked, *outcome, candidates)
