"""The rules of the game, on a batch of episodes.

`start` begins episodes. A role then takes its turn one symbol at a time with `step`, or all at once
with `say` or `walk`. Rewards come from `rewards.reward`.
"""

from collections.abc import Mapping

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens, lengths, widen
from .rewards import reward
from .rules import END, FIRST_ACTION, LISTENER, OVER, SPEAKER, Output, Rules
from .state import GameState


def start(state: GameState, rows: Indices, targets: Tokens, word_costs: Floats | float = 0) -> None:
    """Begin the episodes of some rows, with the Speaker's turn."""
    state.target[rows] = widen(targets, state.target.shape[1])
    state.target_length[rows] = lengths(targets)
    state.word_cost[rows] = word_costs
    state.turn[rows] = SPEAKER
    outputs = state.said, state.heard, state.walk
    for array in (*outputs, *state.steps, *state.lengths, state.progress, state.success):
        array[rows] = 0


def step(
    rules: Rules, state: GameState, actions: Mapping[int, Indices], rng: np.random.Generator
) -> Floats:
    """In each episode, take the action of the role whose turn it is.

    Args:
        rules: The game.
        state: It is changed in place.
        actions: By role, [episodes] actions or, for whole turns, [episodes, places]. A role that is
            left out does not act.
        rng: For the channel.

    Returns:
        [episodes] rewards, which both roles share.
    """
    rewards = np.zeros(len(state.turn))
    active = {role: state.turn == role for role in actions}
    if SPEAKER in actions:
        _, ended = _act(rules, state, SPEAKER, active[SPEAKER], actions[SPEAKER])
        rows = np.flatnonzero(ended)
        if len(rows):
            state.heard[rows] = rules.channel(state.said.take(rows, axis=0), rng)
            state.turn[rows] = LISTENER
    if LISTENER in actions:
        moved, ended = _act(rules, state, LISTENER, active[LISTENER], actions[LISTENER])
        rows = np.flatnonzero(moved | ended if rules.dense else ended)
        rewards[rows] = _pay(rules, state, rows, ended[rows])
    return rewards


def say(state: GameState, rows: Indices, said: Tokens, heard: Tokens) -> None:
    """Take the Speaker's whole turn in some episodes. `heard` is what the channel made of it."""
    _output(state, SPEAKER, rows, said)
    state.heard[rows] = widen(heard, state.heard.shape[1])
    state.turn[rows] = LISTENER


def walk(rules: Rules, state: GameState, rows: Indices, walks: Tokens) -> Floats:
    """Take the Listener's whole turn in some episodes, and return their rewards."""
    _output(state, LISTENER, rows, walks)
    return _pay(rules, state, rows, np.ones(len(rows), bool))


def _act(
    rules: Rules, state: GameState, role: int, active: Mask, actions: Indices
) -> tuple[Mask, Mask]:
    """Returns where the role output a symbol, and where its turn ended.

    A masked action spends a step and does nothing else.
    """
    output = rules.outputs[role]
    if output.whole_turns:
        rows = np.flatnonzero(active)
        _act_whole_turns(output, state, role, rows, actions[rows, : output.limit])
        return active, active
    has_symbol = active & (actions >= FIRST_ACTION) & (actions < output.actions)
    rows = np.flatnonzero(has_symbol)
    places = rows * output.limit + state.lengths[role].take(rows)
    state.outputs[role].put(places, output.tokens.take(actions.take(rows)))
    state.lengths[role] += has_symbol
    state.steps[role] += active
    return has_symbol, active & ((actions == END) | (state.steps[role] == output.limit))


def _act_whole_turns(
    output: Output, state: GameState, role: int, rows: Indices, actions: Indices
) -> None:
    """The same as taking each row's actions one by one, up to the first that ends the turn."""
    before_end = np.cumsum(actions == END, axis=1) == 0
    tokens = output.tokens[actions * (before_end & (actions < output.actions))]
    closed_up = np.argsort(tokens == 0, axis=1, kind="stable")
    _output(state, role, rows, np.take_along_axis(tokens, closed_up, axis=1))
    state.steps[role][rows] = np.minimum(before_end.sum(axis=1) + 1, output.limit)


def _output(state: GameState, role: int, rows: Indices, tokens: Tokens) -> None:
    """A whole turn spends a step on each symbol, and one on ending unless it is at its limit."""
    limit = state.outputs[role].shape[1]
    counts = lengths(tokens)
    state.outputs[role][rows] = widen(tokens, limit)
    state.lengths[role][rows] = counts
    state.steps[role][rows] = np.minimum(counts + 1, limit)


def _pay(rules: Rules, state: GameState, rows: Indices, ended: Mask) -> Floats:
    """The rewards of rows whose walks have grown or ended. Those that have ended are closed."""
    gained: Indices | int = 0
    if rules.dense and len(rows):
        progress = rules.world.progress(state.target.take(rows, 0), state.walk.take(rows, 0))
        gained = progress - state.progress[rows]
        state.progress[rows] = progress
    over = rows[ended]
    if len(over):
        state.success[over] = rules.world.success(
            state.target.take(over, 0), state.walk.take(over, 0)
        )
        state.turn[over] = OVER
    fees = np.where(ended, state.word_cost[rows] * state.lengths[SPEAKER][rows], 0.0)
    rewards: Floats = reward(
        rules.dense, gained, state.target_length[rows], state.success[rows], fees
    )
    return rewards
