"""A game made ready to play: its language, its targets, its channel and each role's limits."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Indices, Tokens, widen
from ..errors import InputError
from ..languages.base import Role, world_of
from .channel import Channel
from .frequencies import Frequencies
from .rewards import CostSchedule
from .spec import GameSpec

SPEAKER, LISTENER, OVER = 0, 1, 2
"""The roles, which are also the turns of an episode."""
ROLE_NAMES = ("speaker", "listener")
WAIT, END, FIRST_ACTION = 0, 1, 2
"""A role's actions: wait, end the turn, and then one for each of its symbols."""
ActionMask = NDArray[np.int8]


class Output:
    """What one role can output, and how its actions stand for tokens."""

    def __init__(self, role: Role, vocabulary_size: int) -> None:
        self.symbols = role.symbols
        self.limit = role.limit
        self.actions = FIRST_ACTION + len(role.symbols)
        """The size of the role's own action space."""
        self.tokens: Tokens = np.array([0] * FIRST_ACTION + list(role.symbols), np.int32)
        """The token of each action."""
        self.columns = np.full(vocabulary_size, -1)
        """Each token's place among the role's symbols."""
        self.columns[list(role.symbols)] = np.arange(len(role.symbols))

    def mask(self, active: bool, actions: int | None = None) -> ActionMask:
        """A role ends its turn or outputs a symbol while it is active, and otherwise waits."""
        mask = np.zeros(actions or self.actions, np.int8)
        if active:
            mask[END : self.actions] = 1
        else:
            mask[WAIT] = 1
        return mask

    def checked(self, tokens: object, rows: int, who: str) -> Tokens:
        """An agent's output, cut at the limit. It may use its role's symbols and no others."""
        array = np.asarray(tokens)
        if array.ndim != 2 or len(array) != rows or (array.size and array.dtype.kind not in "iu"):
            raise InputError(
                f"an agent's {who}() returned {array.dtype} of shape {array.shape};"
                f" return integer token ids of shape ({rows}, length)"
            )
        strays = array[~np.isin(array, self.tokens)]
        if len(strays) or ((array[:, :-1] == 0) & (array[:, 1:] != 0)).any():
            fault = f"token {strays[0]}" if len(strays) else "padding inside a sequence"
            raise InputError(
                f"an agent's {who}() returned {fault}; use ids {min(self.symbols)} to"
                f" {max(self.symbols)}, padded with 0 on the right"
            )
        return widen(array.astype(np.int32), self.limit)[:, : self.limit]


class Rules:
    """What a `GameSpec` comes to. It holds nothing that changes during an episode."""

    def __init__(self, spec: GameSpec) -> None:
        self.spec = spec
        self.language = spec.built_language
        self.world = world_of(self.language)
        self.word_cost = CostSchedule.parse(spec.word_cost)
        self.channel = Channel(self.language.speaker.symbols, spec.substitution, spec.deletion)
        self.dense = spec.reward == "dense"
        speaker = self.language.speaker
        size = len(self.language.vocabulary)
        self.words = Output(Role(speaker.symbols, spec.max_words or speaker.limit), size)
        self.moves = Output(self.language.listener, size)
        self.outputs = self.words, self.moves
        """By role. What one role outputs is the kind of thing that the other is shown."""
        self._find_targets()

    def _find_targets(self) -> None:
        spec = self.spec
        self.corpus = self.language.task(spec.split_seed).corpus(spec.split)
        self.frequencies = Frequencies(len(self.corpus.meanings), spec.zipf, spec.split_seed)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the corpus, which is megabytes and follows from the rest."""
        return {k: v for k, v in vars(self).items() if k not in ("corpus", "frequencies")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._find_targets()


def checked_action(action: Any, count: int) -> int:
    """An action of a `Discrete(count)` space."""
    try:
        if 0 <= (number := operator.index(action)) < count:
            return number
    except TypeError:
        pass
    raise InputError(f"action {action!r} is outside the action space; give 0 to {count - 1}")


def checked_actions(actions: Any, rows: int, count: int) -> Indices:
    """`rows` actions of a `Discrete(count)` space."""
    array = np.asarray(actions)
    if array.shape != (rows,) or array.dtype.kind not in "iu":
        raise InputError(f"got {array.dtype} actions of shape {array.shape}; give {rows} integers")
    if rows and not 0 <= array.min() <= array.max() < count:
        stray = array[(array < 0) | (array >= count)][0]
        raise InputError(f"action {stray} is outside the action space; give 0 to {count - 1}")
    return array.astype(np.intp, copy=False)
