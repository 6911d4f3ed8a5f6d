"""The rules of the game, on a batch of episodes.

`start` begins episodes. A role then takes its turn one symbol at a time with `step`, or all at once
with `report`, `say` or `walk`. Rewards come from `rewards.reward`.
"""

from collections.abc import Mapping

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens, lengths, widen
from ..worlds.grounded import Situations
from .candidates import picked
from .rewards import reward
from .rules import END, FIRST_ACTION, LISTENER, OVER, REPORT, SPEAKER, Output, Rules
from .state import GameState


def start(
    rules: Rules,
    state: GameState,
    rows: Indices,
    drawn: Tokens | Situations,
    word_costs: Floats | float = 0,
) -> None:
    """Begin the episodes of some rows, from their targets or a grounded world's situations."""
    state.word_cost[rows] = word_costs
    state.progress[rows] = 0
    state.success[rows] = False
    if rules.grounded:
        state.situation[rows] = drawn
        state.target_length[rows] = rules.grounded.distances(state.situation, rows)
        state.round[rows] = 0
    else:
        targets = np.asarray(drawn, np.int32)
        state.target[rows] = widen(targets, state.target.shape[1])
        state.target_length[rows] = lengths(targets)
    _begin_round(rules, state, rows)


def step(
    rules: Rules, state: GameState, actions: Mapping[int, Indices], rng: np.random.Generator
) -> Floats:
    """In each episode, take the action of the role whose turn it is.

    Args:
        rules: The game.
        state: It is changed in place.
        actions: By role, [episodes] actions or, for whole turns, [episodes, places]. A role that is
            left out does not act.
        rng: For the channel and the world.

    Returns:
        [episodes] rewards, which both roles share.
    """
    rewards = np.zeros(len(state.turn))
    turn = state.turn.copy()
    if SPEAKER in actions:
        _, ended = _act(rules, state, SPEAKER, turn == SPEAKER, actions[SPEAKER])
        rows = np.flatnonzero(ended)
        if len(rows):
            state.heard[rows] = rules.channel(state.said.take(rows, axis=0), rng)
            state.turn[rows] = LISTENER
    if LISTENER in actions and rules.reports.limit:
        _, ended = _act(rules, state, REPORT, turn == REPORT, actions[LISTENER])
        _plan(rules, state, np.flatnonzero(ended))
    if LISTENER in actions and rules.candidates:
        rows = np.flatnonzero(turn == LISTENER)
        picks = actions[LISTENER].reshape(len(turn), -1)[rows, 0] - FIRST_ACTION
        rewards[rows] = walk(rules, state, rows, picked(state.candidates[rows], picks), rng)
    elif LISTENER in actions:
        moved, ended = _act(rules, state, LISTENER, turn == LISTENER, actions[LISTENER])
        if rules.grounded:
            rows = np.flatnonzero(moved)
            is_whole_turn = actions[LISTENER].ndim == 2
            latest = slice(None) if is_whole_turn else state.lengths[LISTENER][rows] - 1
            _move(rules, state, rows, state.walk[rows, latest], rng)
        rows = np.flatnonzero(moved | ended if rules.dense else ended)
        rewards[rows] = _pay(rules, state, rows, ended[rows])
    return rewards


def report(rules: Rules, state: GameState, rows: Indices, reports: Tokens) -> None:
    """Make the Listener's whole report in some episodes."""
    _output(state, REPORT, rows, reports)
    _plan(rules, state, rows)


def say(state: GameState, rows: Indices, said: Tokens, heard: Tokens) -> None:
    """Take the Speaker's whole turn in some episodes. `heard` is what the channel made of it."""
    _output(state, SPEAKER, rows, said)
    state.heard[rows] = widen(heard, state.heard.shape[1])
    state.turn[rows] = LISTENER


def walk(
    rules: Rules, state: GameState, rows: Indices, walks: Tokens, rng: np.random.Generator
) -> Floats:
    """Make the Listener's whole walk in some episodes, and return their rewards."""
    _output(state, LISTENER, rows, walks)
    if rules.candidates:
        state.steps[LISTENER][rows] = 1
    _move(rules, state, rows, walks, rng)
    return _pay(rules, state, rows, np.ones(len(rows), bool))


def _begin_round(rules: Rules, state: GameState, rows: Indices) -> None:
    for array in (state.heard, *state.outputs, *state.steps, *state.lengths):
        array[rows] = 0
    state.turn[rows] = rules.first_turn
    if rules.first_turn == REPORT:
        state.target[rows] = 0
    else:
        _plan(rules, state, rows)


def _plan(rules: Rules, state: GameState, rows: Indices) -> None:
    """Begin the Speaker's turn in a grounded world, which first decides the round's target."""
    if rules.grounded and len(rows):
        targets = rules.grounded.plan(state.situation, rows, state.report[rows])
        state.target[rows] = widen(targets, state.target.shape[1])
        state.turn[rows] = SPEAKER


def _move(
    rules: Rules, state: GameState, rows: Indices, moves: Tokens, rng: np.random.Generator
) -> None:
    """Let [rows] or [rows, length] moves change a grounded world."""
    if rules.grounded and len(rows):
        for actions in moves.reshape(len(rows), -1).T:
            going = np.flatnonzero(actions)
            if len(going):
                rules.grounded.move(state.situation, rows[going], actions[going], rng)


def _act(
    rules: Rules, state: GameState, turn: int, active: Mask, actions: Indices
) -> tuple[Mask, Mask]:
    """Returns where a symbol was output, and where the turn ended.

    A masked action spends a step and does nothing else.
    """
    output = rules.outputs[turn]
    if actions.ndim == 2:
        rows = np.flatnonzero(active)
        _act_whole_turns(output, state, turn, rows, actions[rows, : output.limit])
        return active, active
    has_symbol = active & (actions >= FIRST_ACTION) & (actions < output.actions)
    rows = np.flatnonzero(has_symbol)
    places = rows * output.limit + state.lengths[turn].take(rows)
    state.outputs[turn].put(places, output.tokens.take(actions.take(rows)))
    state.lengths[turn] += has_symbol
    state.steps[turn] += active
    return has_symbol, active & ((actions == END) | (state.steps[turn] == output.limit))


def _act_whole_turns(
    output: Output, state: GameState, turn: int, rows: Indices, actions: Indices
) -> None:
    """The same as taking each row's actions one by one, up to the first that ends the turn."""
    before_end = np.cumsum(actions == END, axis=1) == 0
    tokens = output.tokens[actions * (before_end & (actions < output.actions))]
    closed_up = np.argsort(tokens == 0, axis=1, kind="stable")
    _output(state, turn, rows, np.take_along_axis(tokens, closed_up, axis=1))
    state.steps[turn][rows] = np.minimum(before_end.sum(axis=1) + 1, output.limit)


def _output(state: GameState, turn: int, rows: Indices, tokens: Tokens) -> None:
    """A whole turn spends a step on each symbol, and one on ending unless it is at its limit."""
    limit = state.outputs[turn].shape[1]
    counts = lengths(tokens)
    state.outputs[turn][rows] = widen(tokens, limit)
    state.lengths[turn][rows] = counts
    state.steps[turn][rows] = np.minimum(counts + 1, limit)


def _pay(rules: Rules, state: GameState, rows: Indices, ended: Mask) -> Floats:
    """The rewards of rows whose walks have grown or ended. An ended walk closes its round."""
    gained: Indices | int = 0
    if rules.dense and len(rows):
        progress = _progress(rules, state, rows)
        gained = progress - state.progress[rows]
        state.progress[rows] = progress
    words = state.lengths[SPEAKER][rows] + state.lengths[REPORT][rows]
    fees = np.where(ended, state.word_cost[rows] * words, 0.0)
    if ended.any():
        _close_round(rules, state, rows[ended])
    rewards: Floats = reward(
        rules.dense, gained, state.target_length[rows], state.success[rows], fees
    )
    return rewards


def _progress(rules: Rules, state: GameState, rows: Indices) -> Indices:
    if rules.grounded:
        left = rules.grounded.distances(state.situation, rows)
        return np.asarray(np.maximum(state.target_length[rows] - left, 0))
    return rules.world.progress(state.target.take(rows, 0), state.walk.take(rows, 0))


def _close_round(rules: Rules, state: GameState, rows: Indices) -> None:
    """An episode ends with success, or with its last round."""
    if rules.grounded:
        success = rules.grounded.distances(state.situation, rows) == 0
    else:
        success = rules.world.success(state.target.take(rows, 0), state.walk.take(rows, 0))
    state.success[rows] = success
    state.turn[rows] = OVER
    if rules.rounds > 1:
        rows = rows[~success & (state.round[rows] + 1 < rules.rounds)]
        parts = [part.take(rows, axis=0) for part in state.parts]
        state.history[rows, state.round[rows]] = np.concatenate(parts, axis=1)
        state.round[rows] += 1
        _begin_round(rules, state, rows)
