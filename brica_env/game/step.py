"""The rules of the game, on a batch of episodes.

`start` begins episodes. A role then takes its turn one symbol at a time with `step`, or all at once
with `report`, `say` or `walk`. Rewards come from `rules.reward`.

Where one program plays both roles, an agent can count the steps of the other's turn. So that count
must follow from what the agent is told anyway. Any action but a word ends a turn of words, and a
turn that the other role gets only part of is followed by a pause, up to its limit of steps.
"""

from collections.abc import Mapping

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens, lengths, widen
from ..worlds.grounded import Situations
from .picking import picked
from .rules import END, FIRST_ACTION, LISTENER, OVER, REPORT, SPEAKER, SPOKEN, WALKED, Output, Rules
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
    state.words[rows] = 0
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
    rules: Rules,
    state: GameState,
    actions: Mapping[int, Indices],
    rng: np.random.Generator,
    pauses: bool = False,
) -> Floats:
    """In each episode, take the action of the role whose turn it is.

    Args:
        rules: The game.
        state: It is changed in place.
        actions: By role, [episodes] actions or, for whole turns, [episodes, places]. A role that is
            left out does not act.
        rng: For the channel and the world.
        pauses: Whether each role sees the steps of the other's turn go by.

    Returns:
        [episodes] rewards, which both roles share.
    """
    rewards = np.zeros(len(state.turn))
    turn = state.turn.copy()
    if SPEAKER in actions:
        _, ended = _act(rules, state, SPEAKER, turn == SPEAKER, actions[SPEAKER])
        if pauses and rules.is_unseen[SPEAKER] and actions[SPEAKER].ndim == 1:
            state.turn[ended] = SPOKEN
            ended = _pause(rules, state, SPEAKER, turn == SPOKEN, state.turn == SPOKEN)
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
        rows = np.flatnonzero(moved | ended if rules.reward.is_stepwise else ended)
        rewards[rows] = _pay(rules, state, rows, ended[rows])
        if rules.rounds > 1:
            goes_on = state.turn == WALKED
            if pauses and rules.is_unseen[LISTENER] and actions[LISTENER].ndim == 1:
                goes_on = _pause(rules, state, LISTENER, turn == WALKED, goes_on)
            _next_round(rules, state, np.flatnonzero(goes_on))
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
    rewards = _pay(rules, state, rows, np.ones(len(rows), bool))
    _next_round(rules, state, rows[state.turn[rows] == WALKED])
    return rewards


def _pause(rules: Rules, state: GameState, role: int, was_paused: Mask, is_paused: Mask) -> Mask:
    """Spend a step of the pause after a role's turn. Returns where its time is up."""
    state.steps[role] += was_paused
    return np.asarray(is_paused & (state.steps[role] == rules.outputs[role].limit))


def _next_round(rules: Rules, state: GameState, rows: Indices) -> None:
    if len(rows):
        parts = [part.take(rows, axis=0) for part in state.parts]
        state.history[rows, state.round[rows]] = np.concatenate(parts, axis=1)
        state.round[rows] += 1
        _begin_round(rules, state, rows)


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

    A masked action ends a turn of words. In a walk it spends a step and does nothing else.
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
    ends = actions == END if turn == LISTENER else ~has_symbol
    return has_symbol, active & (ends | (state.steps[turn] == output.limit))


def _act_whole_turns(
    output: Output, state: GameState, turn: int, rows: Indices, actions: Indices
) -> None:
    """The same as taking each row's actions one by one, up to the first that ends the turn."""
    has_symbol = (actions >= FIRST_ACTION) & (actions < output.actions)
    before_end = np.cumsum(actions == END if turn == LISTENER else ~has_symbol, axis=1) == 0
    tokens = output.tokens[actions * (before_end & has_symbol)]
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
    """The rewards of rows whose walks have grown or ended. An ended walk closes its round.

    Words are charged when the episode ends. Sooner, their cost would tell how many were said.
    """
    before = progress = state.progress[rows]
    if rules.reward.kind != "sparse" and len(rows):
        state.progress[rows] = progress = _progress(rules, state, rows)
    if ended.any():
        _close_round(rules, state, rows[ended])
    over = state.turn[rows] == OVER
    rewards: Floats = rules.reward(
        progress - before, progress, state.target_length[rows], state.success[rows], over
    )
    rewards -= over * state.word_cost[rows] * state.words[rows]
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
    state.words[rows] += state.lengths[SPEAKER][rows] + state.lengths[REPORT][rows]
    state.turn[rows] = np.where(success | (state.round[rows] + 1 == rules.rounds), OVER, WALKED)
