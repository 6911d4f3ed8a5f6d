"""What a role sees of the state, and its encodings: one-hot vectors, token ids and text."""

from collections.abc import Callable, Sequence
from string import ascii_lowercase, digits
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ..arrays import Indices, Mask, Tokens, widen
from .rules import FIRST_ACTION, SPEAKER, Output, Rules
from .spec import ROLE_NAMES
from .state import GameState

MY_TURN, SPENT, HEADER = 2, 3, 4
"""Places in a one-hot observation, after one for each role."""
Observation = NDArray[np.float32]
FEW_SYMBOLS = 32
TOKEN_HEADER = 3


class View(NamedTuple):
    """All that one role may know, with a row for each episode."""

    role: int
    my_turn: Mask
    steps: Indices
    """How many steps the role has spent."""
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


def observe(state: GameState, role: int) -> View:
    """A role's view. This is the only way from the state to an agent, so the target stays here."""
    steps = state.steps[role]
    if role == SPEAKER:
        return View(role, state.turn == role, steps, state.target, state.said)
    return View(role, state.turn == role, steps, state.walk, state.heard)


def initial_view(rules: Rules, role: int, shown: Tokens) -> View:
    """A role's view at the start of its turn, when it is shown targets or utterances."""
    count = len(shown)
    nothing = np.zeros((count, rules.outputs[role].limit), np.int32)
    sides = (shown, nothing) if role == SPEAKER else (nothing, shown)
    return View(role, np.ones(count, bool), np.zeros(count, np.intp), *sides)


class Encoder(Protocol):
    """One of the modes of `observation`. Both roles have the same space."""

    size: int
    """About how many numbers an observation holds."""

    def space(self) -> "spaces.Space[Any]":
        """The space of one observation."""

    def encode(self, view: View) -> Any:
        """An observation for each episode."""

    def decode(self, observation: Any) -> Decoded:
        """The token ids in an observation or a batch of them."""


def encoder_for(rules: Rules) -> Encoder:
    """The encoder that the game's `observation` names."""
    kinds: dict[str, Callable[[Rules], Encoder]] = {
        "onehot": OneHot,
        "tokens": TokenIds,
        "text": Text,
    }
    return kinds[rules.spec.observation](rules)


class TokenIds:
    """A vector of integers: the role, its turn, its steps, the trajectory and the utterance."""

    def __init__(self, rules: Rules) -> None:
        self._words_start = TOKEN_HEADER + rules.moves.limit
        self.size = self._words_start + rules.words.limit
        self._highest = max(len(rules.language.vocabulary) - 1, *(o.limit for o in rules.outputs))

    def space(self) -> "spaces.Space[Any]":
        return spaces.Box(0, self._highest, (self.size,), np.int32)

    def encode(self, view: View) -> Tokens:
        observations = np.empty((len(view.steps), self.size), np.int32)
        observations[:, 0] = view.role
        observations[:, 1] = view.my_turn
        observations[:, 2] = view.steps
        observations[:, TOKEN_HEADER : self._words_start] = view.trajectory
        observations[:, self._words_start :] = view.utterance
        return observations

    def decode(self, observation: Tokens) -> Decoded:
        ids = np.array(observation, np.int32)
        return Decoded(ids[..., TOKEN_HEADER : self._words_start], ids[..., self._words_start :])


class Text:
    """Five lines, each a name, a colon and a value. A batch is a tuple of strings."""

    NAMES = ("target", "said"), ("walked", "heard")
    """By role, what it calls the trajectory and the utterance."""

    def __init__(self, rules: Rules) -> None:
        self._vocabulary = rules.language.vocabulary
        self._outputs = rules.moves, rules.words
        self._limits = [output.limit for output in rules.outputs]
        longest = max(map(len, self._vocabulary.symbols))
        self.size = 100 + (longest + 1) * sum(self._limits)

    def space(self) -> "spaces.Space[Any]":
        characters = {*ascii_lowercase, *digits, *":\n ", *"".join(self._vocabulary.symbols)}
        return spaces.Text(self.size, charset="".join(sorted(characters)))

    def encode(self, view: View) -> tuple[str, ...]:
        first, second = self.NAMES[view.role]
        texts = map(self._vocabulary.decode, (view.trajectory, view.utterance))
        return tuple(
            f"role: {ROLE_NAMES[view.role]}\n"
            f"my turn: {'yes' if my_turn else 'no'}\n"
            f"steps: {steps} of {self._limits[view.role]}\n"
            f"{first}: {trajectory}\n"
            f"{second}: {utterance}"
            for my_turn, steps, trajectory, utterance in zip(
                view.my_turn, view.steps, *texts, strict=True
            )
        )

    def decode(self, observation: str | Sequence[str]) -> Decoded:
        if isinstance(observation, str):
            return Decoded(*(side[0] for side in self.decode([observation])))
        sides = []
        for line, output in enumerate(self._outputs, 3):
            values = [text.split("\n")[line].partition(":")[2] for text in observation]
            sides.append(widen(self._vocabulary.encode(values, output.symbols), output.limit))
        return Decoded(*sides)


class OneHot:
    """A flat vector: the role, its turn, its steps, the trajectory and the utterance."""

    def __init__(self, rules: Rules) -> None:
        self._moves = _Block(rules.moves, HEADER)
        self._words = _Block(rules.words, self._moves.stop)
        self.size = self._words.stop
        self.starts = self._words.start, self._moves.start
        """By role, where its own output begins."""
        self._limits = [output.limit for output in rules.outputs]

    def space(self) -> "spaces.Space[Any]":
        return spaces.Box(0, 1, (self.size,), np.float32)

    def encode(self, view: View) -> Observation:
        """[episodes, size]."""
        observations = np.empty((len(view.steps), self.size), np.float32)
        observations[:, view.role] = 1
        observations[:, 1 - view.role] = 0
        observations[:, MY_TURN] = view.my_turn
        observations[:, SPENT] = view.steps / self._limits[view.role]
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
