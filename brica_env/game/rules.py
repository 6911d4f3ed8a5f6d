"""The options of the game, its observations and its reward. Every environment shares them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Tokens, widen
from ..errors import InputError
from ..task import Role
from .pressures import Channel, CostSchedule, Frequencies
from .spec import GameSpec

SPEAKER, LISTENER = 0, 1
ROLE_NAMES = ("speaker", "listener")
WAIT, END, FIRST_ACTION = 0, 1, 2
MY_TURN, SPENT, HEADER = 2, 3, 4
"""Places in an observation, after one for each role."""
Observation = NDArray[np.float32]
ActionMask = NDArray[np.int8]


class Decoded(NamedTuple):
    """An observation, or a batch of them, as token ids with 0 in the empty places."""

    trajectory: Tokens
    """The Speaker's target, or the Listener's own moves."""
    utterance: Tokens
    """The Speaker's own words, or what the Listener heard."""


class Block:
    """The part of an observation that holds one role's output: a one-hot vector a place."""

    def __init__(self, role: Role, start: int, vocabulary_size: int) -> None:
        self.symbols, self.limit, self.width = role.symbols, role.limit, len(role.symbols)
        self.start, self.stop = start, start + self.limit * self.width
        self.actions = FIRST_ACTION + self.width
        """The size of the role's own action space."""
        self.tokens: Tokens = np.array([0] * FIRST_ACTION + list(role.symbols), np.int32)
        """The token of each action."""
        self.columns = np.full(vocabulary_size, -1)
        self.columns[list(role.symbols)] = np.arange(self.width)

    def write(self, observations: Observation, tokens: Tokens) -> None:
        """Show [rows, length] tokens in zeroed [rows, size] observations."""
        filled = np.flatnonzero(tokens)
        rows, places = np.divmod(filled, max(1, tokens.shape[1]))
        starts = rows * observations.shape[1] + self.start + places * self.width
        observations.put(starts + self.columns.take(tokens.take(filled)), 1)

    def read(self, observations: Observation) -> Tokens:
        """The inverse of `write`, for any leading dimensions."""
        shape = *observations.shape[:-1], self.limit, self.width
        hot = observations[..., self.start : self.stop].reshape(shape)
        return np.asarray(self.tokens[FIRST_ACTION + hot.argmax(axis=-1)] * hot.any(axis=-1))

    def checked(self, tokens: object, rows: int, who: str) -> Tokens:
        """A partner's output, cut at the limit. It may use its role's symbols and no others."""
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
    """A `GameSpec` made ready to play: its language, its targets, its channel and its limits."""

    def __init__(self, spec: GameSpec) -> None:
        self.spec = spec
        self.language = spec.built_language
        self._lay_out_split()
        self.word_cost = CostSchedule.parse(spec.word_cost)
        self.channel = Channel(self.language.speaker.symbols, spec.substitution, spec.deletion)
        self.dense = spec.reward == "dense"
        speaker, size = self.language.speaker, len(self.language.vocabulary)
        if spec.max_words is not None:
            speaker = Role(speaker.symbols, spec.max_words)
        self.moves = Block(self.language.listener, HEADER, size)
        self.words = Block(speaker, self.moves.stop, size)
        self.outputs = self.words, self.moves
        """By role. What one role outputs is the kind of thing that the other is shown."""
        self.size = self.words.stop

    def _lay_out_split(self) -> None:
        spec = self.spec
        self.corpus = self.language.task(spec.split_seed).corpus(spec.split)
        self.frequencies = Frequencies(len(self.corpus.meanings), spec.zipf, spec.split_seed)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the corpus, which is megabytes and follows from the rest."""
        return {k: v for k, v in vars(self).items() if k not in ("corpus", "frequencies")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lay_out_split()

    def opening(self, role: int, shown: Tokens) -> Observation:
        """[rows, size]: what a role observes at the start of its turn."""
        observations = np.zeros((len(shown), self.size), np.float32)
        observations[:, role] = observations[:, MY_TURN] = 1
        self.outputs[1 - role].write(observations, shown)
        return observations

    def decode(self, observation: Observation) -> Decoded:
        """The token ids in an observation or a batch of them."""
        observation = np.asarray(observation)
        return Decoded(self.moves.read(observation), self.words.read(observation))

    def mask(self, role: int, active: bool, actions: int | None = None) -> ActionMask:
        """A role ends its turn or outputs a symbol while it is active, and otherwise waits."""
        mask = np.zeros(actions or self.outputs[role].actions, np.int8)
        mask[slice(END, self.outputs[role].actions) if active else WAIT] = 1
        return mask

    def payment(self, right_moves: Any, target_length: Any, success: Any, fee: Any) -> Any:
        """The reward, for numbers or arrays, given the moves that extend a correct prefix.

        Dense reward pays half along the way, so only the exact walk earns more than a half.
        `fee` is the cost of the words, which falls due on an episode's last step.
        """
        earned = 0.5 * (right_moves / target_length + success) if self.dense else 1.0 * success
        return earned - fee


def chosen_trajectory(options: dict[str, Any] | None) -> Any:
    """The one reset option. Others are ignored, as PettingZoo requires."""
    return options.get("trajectory") if options else None
