"""One role's turn in many episodes at once, on the same rules as `episode`."""

from typing import Any

import numpy as np

from ..arrays import Indices, Mask, Tokens
from ..errors import InputError
from .rules import END, FIRST_ACTION, MY_TURN, SPENT, Rules


def checked_actions(actions: Any, rows: int, count: int) -> Indices:
    """`rows` actions of a `Discrete(count)` space."""
    array = np.asarray(actions)
    if array.shape != (rows,) or array.dtype.kind not in "iu":
        raise InputError(f"got {array.dtype} actions of shape {array.shape}; give {rows} integers")
    if rows and not 0 <= array.min() <= array.max() < count:
        stray = array[(array < 0) | (array >= count)][0]
        raise InputError(f"action {stray} is outside the action space; give 0 to {count - 1}")
    return array.astype(np.intp, copy=False)


class Turns:
    """A batch of turns, each of which can start and end on its own."""

    def __init__(self, rules: Rules, role: int, count: int) -> None:
        self.rules, self.role, self.block = rules, role, rules.outputs[role]
        self.observations = np.zeros((count, rules.size), np.float32)
        self.outputs: Tokens = np.zeros((count, self.block.limit), np.int32)
        self.lengths = np.zeros(count, np.intp)
        self.active: Mask = np.zeros(count, bool)
        self._spent = np.zeros(count, np.intp)

    def start(self, rows: Indices, shown: Tokens) -> None:
        """Begin some of the turns, on their trajectories or utterances."""
        self.observations[rows] = self.rules.opening(self.role, shown)
        self.outputs[rows] = self.lengths[rows] = self._spent[rows] = 0
        self.active[rows] = True

    def act(self, actions: Indices) -> tuple[Indices, Mask]:
        """Step the active turns. Returns the rows that output a symbol, and which turns ended."""
        block = self.block
        rows = np.flatnonzero(self.active & (actions >= FIRST_ACTION) & (actions < block.actions))
        taken, places = actions[rows], self.lengths[rows]
        self.observations[rows, block.start + places * block.width + taken - FIRST_ACTION] = 1
        self.outputs[rows, places] = block.tokens[taken]
        self.lengths[rows] = places + 1
        self._spent += self.active
        ended = self.active & ((actions == END) | (self._spent == block.limit))
        self.active &= ~ended
        self.observations[:, SPENT] = self._spent / block.limit
        self.observations[:, MY_TURN] = self.active
        return rows, ended
