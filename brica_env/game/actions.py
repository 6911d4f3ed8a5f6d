"""A role's actions: their space, their mask, and the checks on what a policy gives."""

import operator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ..arrays import Indices, Mask, Tokens, widen
from ..errors import InputError
from .rules import END, FIRST_ACTION, WAIT, Rules
from .spec import ROLE_NAMES

ActionMask = NDArray[np.int8]


class Actions:
    """One number a step or, with `whole_turns`, the numbers of a whole turn at once.

    Args:
        rules: The game.
        role: SPEAKER or LISTENER.
        padded: Whether the space is as large as the other role's, as SuperSuit needs.
    """

    def __init__(self, rules: Rules, role: int, padded: bool = False) -> None:
        self._output = rules.outputs[role]
        self._vocabulary = rules.language.vocabulary
        self._name = ROLE_NAMES[role]
        outputs = rules.outputs if padded else [self._output]
        self.count = max(output.actions for output in outputs)
        self.is_whole_turn = self._output.whole_turns
        places = max(output.limit for output in outputs)
        self.shape: tuple[int, ...] = (places,) if self.is_whole_turn else ()
        self._masks = np.zeros((2, *self.shape, self.count), np.int8)
        """Outside its turn a role waits. In its turn it ends the turn or outputs a symbol."""
        self._masks[0, ..., WAIT] = 1
        self._masks[1, ..., END : self._output.actions] = 1
        self._waiting, self._in_turn = self._masks

    def space(self) -> "spaces.Space[Any]":
        if self.is_whole_turn:
            return spaces.MultiDiscrete(np.full(self.shape, self.count))
        return spaces.Discrete(self.count)

    def mask(self, active: bool) -> ActionMask | tuple[ActionMask, ...]:
        """The actions that do something, in the form that the space's `sample` takes."""
        mask: ActionMask = self._in_turn.copy() if active else self._waiting.copy()
        return tuple(mask) if self.is_whole_turn else mask

    def masks(self, active: Mask) -> ActionMask:
        """[episodes, actions] or, for whole turns, [episodes, places, actions]."""
        return self._masks.take(active.view(np.int8), axis=0)

    def checked(self, action: Any) -> list[int]:
        """One action of the space, as the steps that it stands for."""
        if self.is_whole_turn:
            steps: list[int] = self.checked_batch([action], 1)[0].tolist()
            return steps
        return [self.checked_step(action)]

    def checked_step(self, action: Any) -> int:
        """One action of a role that plays step by step."""
        try:
            if 0 <= (number := operator.index(action)) < self.count:
                return number
        except TypeError:
            pass
        raise self._outside(repr(action))

    def checked_batch(self, actions: Any, rows: int) -> Indices:
        """An action for each episode. A whole turn may be text, such as "up 2 left 1"."""
        try:
            array = np.asarray(actions)
        except ValueError:
            raise InputError(
                "the actions make no array; give only the actions, and pad whole turns with 0"
            ) from None
        if self.is_whole_turn and array.dtype.kind in "UO" and array.ndim == 1:
            array = self.of_turns(self._vocabulary.encode(array.tolist(), self._output.symbols))
        if array.shape != (rows, *self.shape) or array.dtype.kind not in "iu":
            wanted = f"{rows} integers"
            if self.is_whole_turn:
                wanted = f"{self.shape[0]} integers or a text for each turn of the {self._name}"
            raise InputError(f"got {array.dtype} actions of shape {array.shape}; give {wanted}")
        if rows and not 0 <= array.min() <= array.max() < self.count:
            raise self._outside(array[(array < 0) | (array >= self.count)][0])
        return array.astype(np.intp, copy=False)

    def of_turns(self, tokens: Tokens) -> Indices:
        """The actions that output [rows, length] symbols, and then end the turn."""
        places = self.shape[0] if self.is_whole_turn else self._output.limit
        tokens = widen(tokens, places)[:, :places]
        return np.where(tokens != 0, FIRST_ACTION + self._output.columns[tokens], END)

    def _outside(self, action: object) -> InputError:
        return InputError(
            f"action {action} is outside the action space; give 0 to {self.count - 1}"
        )
