"""How a batch of episodes goes from its start to its rewards, in any kind of game.

`start` begins episodes. A role then takes its turn one symbol at a time with `step`, or all at once
with `take_turn`. Whatever depends on the kind of game is asked of the `Game`.

Where one program plays both roles, an agent can count the steps of the other's turn. So that count
must follow from what the agent is told anyway. Any action but a word ends a turn of words, and a
turn that the other role gets only part of is followed by a pause, up to its limit of steps.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens, closed_up, lengths, widen
from ..worlds.perceived import Situations
from .game import Game
from .state import (
    END,
    FIRST_ACTION,
    LISTENER,
    OVER,
    PAUSE,
    REPORT,
    ROLE_OF,
    SPEAKER,
    GameState,
    Output,
)


def start(
    rules: Game,
    state: GameState,
    rows: Indices,
    situations: Situations,
    word_costs: Floats | float = 0,
) -> None:
    """Begin the episodes of some rows."""
    as_bytes = f"V{situations.itemsize}"  # NumPy would copy a record field by field.
    state.situation.view(as_bytes)[rows] = situations.view(as_bytes)
    state.target_length[rows] = rules.distance(situations)
    state.word_cost[rows] = word_costs
    for array in (state.progress, state.words, state.success, state.earned, state.round):
        array[rows] = 0
    _begin_round(rules, state, rows)


def started(rules: Game, situations: Situations, word_costs: Floats | float = 0) -> GameState:
    """A new state, with an episode for each situation."""
    state = rules.empty(len(situations))
    start(rules, state, np.arange(len(situations)), situations, word_costs)
    return state


def step(
    rules: Game,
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
    turns = state.turn.copy()
    for turn in rules.turns:
        if ROLE_OF[turn] not in actions:
            continue
        given = actions[ROLE_OF[turn] or 0]
        if given.ndim == 2:
            rows = np.flatnonzero(turns == turn)
            tokens, steps = _whole_turns(rules.outputs[turn], turn, given[rows])
            rewards[rows] = take_turn(rules, state, turn, rows, tokens, rng, steps)
            continue
        output = rules.outputs[turn]
        if turn == LISTENER and rules.spec.exchanges > 1:
            given = np.where(rules.only_listens(state.round), END, given)
        has_symbol, ended = _output(output, state, turn, turns == turn, given)
        if turn == LISTENER and rules.moves_have_effects:
            moved = np.flatnonzero(has_symbol)
            rules.act(state, moved, output.tokens.take(given.take(moved))[:, None], rng)
            if rules.can_fail:
                ended[moved] |= rules.has_failed(state, moved)
        rows = np.flatnonzero(ended)
        if turn == LISTENER:
            is_stepwise = rules.reward == "dense" or rules.advance
            paid = np.flatnonzero(has_symbol | ended) if is_stepwise else rows
            rewards[paid] = _pay(rules, state, paid, ended.take(paid))
            rows = rows[state.turn.take(rows) != OVER]
        if pauses and rules.is_unseen[turn]:
            state.turn[rows] = PAUSE + turn
            state.steps[turn] += turns == PAUSE + turn
            is_up = state.steps[turn] == output.limit
            rows = np.flatnonzero((state.turn == PAUSE + turn) & is_up)
        _go_on(rules, state, turn, rows, rng)
    return rewards


def take_turn(
    rules: Game,
    state: GameState,
    turn: int,
    rows: Indices,
    tokens: Tokens,
    rng: np.random.Generator,
    steps: Indices | None = None,
) -> Floats:
    """Output [rows, length] symbols as a whole turn, and return the rows' rewards.

    By default that spends a step on each symbol, and one on ending unless the turn is at its limit.
    """
    output = rules.outputs[turn]
    tokens = output.fitted(tokens)
    if turn == LISTENER and rules.spec.exchanges > 1:
        acts = ~rules.only_listens(state.round[rows])
        tokens, steps = tokens * acts[:, None], None if steps is None else np.where(acts, steps, 1)
    counts = lengths(tokens)
    state.outputs[turn][rows] = widen(tokens, state.outputs[turn].shape[1])
    state.lengths[turn][rows] = counts
    state.steps[turn][rows] = np.minimum(counts + 1 if steps is None else steps, output.limit)
    rewards = np.zeros(len(rows))
    if turn == LISTENER:
        rules.act(state, rows, tokens, rng)
        rewards = _pay(rules, state, rows, np.ones(len(rows), bool))
        rows = rows[state.turn[rows] != OVER]
    _go_on(rules, state, turn, rows, rng)
    return rewards


def reward(rules: Game, gained: Any, progress: Any, distance: Any, success: Any, over: Any) -> Any:
    """What both agents earn for a step or a walk, before the cost of words, in numbers or arrays.

    "sparse" is 1 for success. The other two add up to the same over an episode: a half for the
    share of the way that was covered, and a half for success. "dense" pays for each move at once,
    which tells a Listener where the target is and how long. "graded" settles at the end.

    Args:
        rules: They say which of the three it is.
        gained: The progress that has just been made.
        progress: All the progress so far.
        distance: The fewest moves that the episode needs.
        success: Whether the episode has just ended in success.
        over: Whether it has just ended.
    """
    if rules.reward == "sparse":
        return 1.0 * success
    if rules.reward == "dense":
        return 0.5 * (gained / distance + success)
    in_all = 0.5 * (progress / distance + success)
    return over * in_all + rules.advance * (gained - over * progress)


def _pay(rules: Game, state: GameState, rows: Indices, ended: Mask) -> Floats:
    """The rewards of rows whose walks have grown or ended.

    Words are charged when the episode ends. Sooner, their cost would tell how many were said.
    """
    before = progress = state.progress.take(rows)
    if rules.reward != "sparse" and len(rows):
        state.progress[rows] = progress = rules.progress(state, rows)
    if ended.any():
        _close_round(rules, state, rows[ended])
    over = state.turn.take(rows) == OVER
    distance = state.target_length.take(rows)
    rewards: Floats = reward(
        rules, progress - before, progress, distance, state.success[rows], over
    )
    rewards -= over * state.word_cost.take(rows) * state.words.take(rows)
    state.earned[rows] += rewards
    return rewards


def _close_round(rules: Game, state: GameState, rows: Indices) -> None:
    """An episode ends with success, with a move that loses it, or with its last round."""
    state.success[rows] = success = rules.success(state, rows)
    state.words[rows] += state.lengths[SPEAKER].take(rows) + state.lengths[REPORT].take(rows)
    is_last = state.round.take(rows) == rules.rounds - 1
    state.turn[rows[success | is_last | rules.has_failed(state, rows)]] = OVER


def _go_on(
    rules: Game, state: GameState, turn: int, rows: Indices, rng: np.random.Generator
) -> None:
    """Begin what follows a turn: words reach the other role, and a walk leads to a new round."""
    if not len(rows):
        return
    if turn == LISTENER:
        parts = [part.take(rows, axis=0) for part in state.parts]
        state.history[rows, state.round[rows]] = np.concatenate(parts, axis=1)
        state.round[rows] += 1
        _begin_round(rules, state, rows)
    elif turn == SPEAKER:
        state.heard[rows] = _delivered(rules, state, turn, rows, rng)
        state.turn[rows] = LISTENER
    else:
        state.report_heard[rows] = _delivered(rules, state, turn, rows, rng)
        _begin_speaking(rules, state, rows)


def _delivered(
    rules: Game, state: GameState, turn: int, rows: Indices, rng: np.random.Generator
) -> Tokens:
    if turn in state.overheard:
        return np.asarray(state.overheard[turn][rows, state.round[rows]])
    words = state.outputs[turn].take(rows, axis=0)
    if rules.channels[turn].noisy:
        words, origins = rules.channels[turn].trace(words, rng)
        if turn == SPEAKER:
            state.origins[rows] = origins
    return words


def _begin_round(rules: Game, state: GameState, rows: Indices) -> None:
    for array in (state.said, state.heard, state.walk, *state.steps, *state.lengths):
        array[rows] = 0
    if rules.is_two_way:
        state.target[rows] = state.report[rows] = state.report_heard[rows] = 0
        state.turn[rows] = REPORT
    else:
        _begin_speaking(rules, state, rows)


def _begin_speaking(rules: Game, state: GameState, rows: Indices) -> None:
    state.target[rows] = rules.plan(state, rows)
    state.turn[rows] = SPEAKER


def _output(
    output: Output, state: GameState, turn: int, active: Mask, actions: Indices
) -> tuple[Mask, Mask]:
    """Take one step of a turn. Returns where a symbol was output, and where the turn ended.

    A masked action ends a turn of words. In a walk it spends a step and does nothing else.
    """
    has_symbol = active & (actions >= FIRST_ACTION) & (actions < output.actions)
    rows = np.flatnonzero(has_symbol)
    symbols = state.outputs[turn]
    places = rows * symbols.shape[1] + state.lengths[turn].take(rows)
    symbols.put(places, output.tokens.take(actions.take(rows)))
    state.lengths[turn] += has_symbol
    state.steps[turn] += active
    ends = actions == END if turn == LISTENER else ~has_symbol
    return has_symbol, active & (ends | (state.steps[turn] == output.limit))


def _whole_turns(output: Output, turn: int, actions: Indices) -> tuple[Tokens, Indices]:
    """The symbols and the steps that come of taking each row's actions one by one."""
    actions = actions[:, : output.limit]
    has_symbol = (actions >= FIRST_ACTION) & (actions < output.actions)
    before_end = np.cumsum(actions == END if turn == LISTENER else ~has_symbol, axis=1) == 0
    tokens = output.tokens[actions * (before_end & has_symbol)]
    return closed_up(tokens), before_end.sum(axis=1) + 1
