"""A role's actions: their space, their mask, and the checks on what a policy gives."""

import operator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ..arrays import Indices, as_array
from ..errors import InputError
from .rules import Rules
from .turns import END, REPORT, ROLE_NAMES, ROLE_OF, WAIT

ActionMask = NDArray[np.int8]


class Actions:
    """One number a step or, with `whole_turns`, the numbers of a whole turn at once.

    Args:
        rules: The game.
        role: SPEAKER or LISTENER.
        padded: Whether the space is as large as the other role's, as SuperSuit needs.
    """

    def __init__(self, rules: Rules, role: int, padded: bool = False) -> None:
        self._outputs = rules.outputs
        self._name = ROLE_NAMES[role]
        self._role = role
        own = {turn: output for turn, output in enumerate(rules.outputs) if ROLE_OF[turn] == role}
        outputs = rules.outputs if padded else own.values()
        self.count = max(output.actions for output in outputs)
        self.is_whole_turn = rules.spec.whole_turns in (self._name, "both")
        self.places = max(output.limit for output in outputs)
        self.shape: tuple[int, ...] = (self.places,) if self.is_whole_turn else ()
        self._masks = np.zeros((len(ROLE_OF), *self.shape, self.count), np.int8)
        """By turn. In its own a role ends the turn or outputs a symbol, and in others it waits."""
        self._masks[..., WAIT] = 1
        for turn, output in own.items():
            self._masks[turn, ..., WAIT] = 0
            self._masks[turn, ..., END : output.actions] = 1
        self._mask_list = list(self._masks)

    def space(self) -> "spaces.Space[Any]":
        if self.is_whole_turn:
            return spaces.MultiDiscrete(np.full(self.shape, self.count))
        return spaces.Discrete(self.count)

    def mask(self, turn: int) -> ActionMask | tuple[ActionMask, ...]:
        """The actions that do something, in the form that the space's `sample` takes."""
        mask: ActionMask = self._mask_list[turn].copy()
        return tuple(mask) if self.is_whole_turn else mask

    def masks(self, turns: Indices) -> ActionMask:
        """[episodes, actions] or, for whole turns, [episodes, places, actions]."""
        return self._masks.take(turns, axis=0)

    def checked(self, action: Any, turn: int) -> list[int]:
        """One action of the space, as the steps that it stands for."""
        if self.is_whole_turn:
            steps: list[int] = self.checked_batch([action], np.array([turn]))[0].tolist()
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

    def checked_batch(self, actions: Any, turns: Indices) -> Indices:
        """An action for each episode's turn. A whole turn may be text, such as "up 2 left 1"."""
        rows = len(turns)
        try:
            array = as_array(actions)
        except ValueError:
            raise InputError(
                "the actions make no array; give only the actions, and pad whole turns with 0"
            ) from None
        if self.is_whole_turn and array.dtype.kind in "UO" and array.shape == (rows,):
            array = self._of_texts(array, np.where(turns == REPORT, REPORT, self._role))
        if array.shape != (rows, *self.shape) or array.dtype.kind not in "iu":
            wanted = f"{rows} integers"
            if self.is_whole_turn:
                wanted = f"{self.shape[0]} integers or a text for each turn of the {self._name}"
            raise InputError(f"got {array.dtype} actions of shape {array.shape}; give {wanted}")
        if rows and not 0 <= array.min() <= array.max() < self.count:
            raise self._outside(array[(array < 0) | (array >= self.count)][0])
        return array.astype(np.intp, copy=False)

    def _of_texts(self, texts: NDArray[Any], turns: Indices) -> Indices:
        actions = np.zeros((len(texts), *self.shape), np.intp)
        for turn, output in enumerate(self._outputs):
            if ROLE_OF[turn] == self._role:
                tokens = output.vocabulary.encode(texts[turns == turn].tolist(), output.symbols)
                actions[turns == turn] = output.actions_of(tokens, self.places)
        return actions

    def _outside(self, action: object) -> InputError:
        return InputError(
            f"action {action} is outside the action space; give 0 to {self.count - 1}"
        )
