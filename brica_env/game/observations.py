"""What a role sees of the state, and its encoding as an array."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Mask, Tokens
from .rules import FIRST_ACTION, SPEAKER, Output, Rules
from .state import GameState

MY_TURN, SPENT, HEADER = 2, 3, 4
"""Places in a one-hot observation, after one for each role."""
Observation = NDArray[np.float32]
FEW_SYMBOLS = 32


class View(NamedTuple):
    """All that one role may know, with a row for each episode."""

    role: int
    my_turn: Mask
    spent: Floats
    """The role's steps, as a share of its limit."""
    trajectory: Tokens
    """The Speaker's target, or the Listener's own moves."""
    utterance: Tokens
    """The Speaker's own words, or what the Listener heard."""


class Decoded(NamedTuple):
    """An observation, or a batch of them, as token ids with 0 in the empty places."""

    trajectory: Tokens
    """The Speaker's target, or the Listener's own moves."""
    utterance: Tokens
    """The Speaker's own words, or what the Listener heard."""


def observe(rules: Rules, state: GameState, role: int) -> View:
    """A role's view. This is the only way from the state to an agent, so the target stays here."""
    spent = state.steps[role] / rules.outputs[role].limit
    if role == SPEAKER:
        return View(role, state.turn == role, spent, state.target, state.said)
    return View(role, state.turn == role, spent, state.walk, state.heard)


def initial_view(rules: Rules, role: int, shown: Tokens) -> View:
    """A role's view at the start of its turn, when it is shown targets or utterances."""
    count = len(shown)
    nothing = np.zeros((count, rules.outputs[role].limit), np.int32)
    sides = (shown, nothing) if role == SPEAKER else (nothing, shown)
    return View(role, np.ones(count, bool), np.zeros(count), *sides)


class OneHot:
    """A flat vector: the role, its turn, its steps, the trajectory and the utterance."""

    def __init__(self, rules: Rules) -> None:
        self._moves = _Block(rules.moves, HEADER)
        self._words = _Block(rules.words, self._moves.stop)
        self.size = self._words.stop
        self.starts = self._words.start, self._moves.start
        """By role, where its own output begins."""

    def encode(self, view: View) -> Observation:
        """[episodes, size]."""
        observations = np.empty((len(view.spent), self.size), np.float32)
        observations[:, view.role] = 1
        observations[:, 1 - view.role] = 0
        observations[:, MY_TURN] = view.my_turn
        observations[:, SPENT] = view.spent
        self._moves.write(observations, view.trajectory)
        self._words.write(observations, view.utterance)
        return observations

    def decode(self, observation: Observation) -> Decoded:
        """The token ids in an observation or a batch of them."""
        observation = np.asarray(observation)
        return Decoded(self._moves.read(observation), self._words.read(observation))


class _Block:
    """The part of an observation that holds one role's output: a one-hot vector for each place."""

    def __init__(self, output: Output, start: int) -> None:
        self._output = output
        self._width = len(output.symbols)
        self.start = start
        self.stop = start + output.limit * self._width
        self._table: Observation | None = None
        """Each token's one-hot vector. Looking those up is the faster way while they are short."""
        if self._width <= FEW_SYMBOLS:
            self._table = (output.columns[:, None] == np.arange(self._width)).astype(np.float32)

    def write(self, observations: Observation, tokens: Tokens) -> None:
        """Show [rows, limit] tokens in [rows, size] observations."""
        block = observations[:, self.start : self.stop]
        if self._table is not None:
            block[:] = self._table.take(tokens, axis=0).reshape(block.shape)
            return
        block[:] = 0
        rows, places = np.nonzero(tokens)
        block[rows, places * self._width + self._output.columns[tokens[rows, places]]] = 1

    def read(self, observations: Observation) -> Tokens:
        """The inverse of `write`, for any leading dimensions."""
        shape = *observations.shape[:-1], self._output.limit, self._width
        hot = observations[..., self.start : self.stop].reshape(shape)
        tokens = self._output.tokens[FIRST_ACTION + hot.argmax(axis=-1)]
        return np.asarray(tokens * hot.any(axis=-1))
