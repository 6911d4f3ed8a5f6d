"""One episode in plain Python, since NumPy's overhead would dwarf a single step.

The rules are those of `step`, and a property test holds the two equal.
"""

from typing import Any

import numpy as np

from ..arrays import Tokens, pad, widen
from ..errors import InputError
from ..vocabulary import FIRST_SYMBOL
from .observations import encoder_for
from .one_hot import MY_TURN, SPENT, Observation, OneHot
from .rules import END, FIRST_ACTION, LISTENER, OVER, SPEAKER, SPOKEN
from .sampler import EpisodeSampler
from .state import GameState
from .views import initial_view, observe

MOST_AHEAD = 512
"""Episodes are drawn in growing batches of up to this many, which makes resets cheap."""


_Beginning = tuple[list[int], list[int], list[int], Observation | None]
"""A target, the partner's words as said and as heard, and the first observation."""


def _unpadded(tokens: Tokens) -> list[list[int]]:
    return [list(filter(None, row)) for row in tokens.tolist()]


class Episode:
    """The state of one episode. With `first` as LISTENER, the sampler's partner speaks."""

    def __init__(self, sampler: EpisodeSampler, first: int = SPEAKER) -> None:
        self.sampler = sampler
        self.rules = sampler.rules
        self.turn = OVER
        self.target: list[int] = []
        self.outputs: tuple[list[int], list[int]] = [], []
        """The Speaker's words and the Listener's moves."""
        self.heard: list[int] = []
        self.success = False
        self._first = first
        self._encoder = encoder_for(self.rules)
        self._one_hot = self._encoder if isinstance(self._encoder, OneHot) else None
        """One-hot observations are kept up to date in place. Others are made when asked for."""
        self._starts = self._one_hot.starts if self._one_hot else (0, 0)
        self._names = ("",) * FIRST_SYMBOL + self.rules.language.vocabulary.symbols
        self._is_exact = self.rules.world.is_exact
        self._reward = self.rules.reward
        self._is_graded = self._reward.kind != "sparse"
        self._pauses = sampler.partner is None and self.rules.is_unseen[SPEAKER]
        self._pauses &= self.rules.spec.whole_turns not in ("speaker", "both")
        self._observations: list[Observation | None] = [None, None]
        self._steps = [0, 0]
        self._progress = 0
        self._rng: np.random.Generator | None = None
        self._ahead: list[_Beginning] = []
        self._batch_size = 0
        self._started = 0

    def start(self, rng: np.random.Generator, chosen: object = None) -> None:
        """Begin an episode, on a chosen trajectory or on one drawn from the split."""
        if rng is not self._rng:
            self._rng = rng
            self._ahead = []
            self._batch_size = self._started = 0
        if chosen is not None:
            self._ahead += self._sample(1, rng, chosen)
        elif not self._ahead:
            partner = self.sampler.partner
            if partner and self._first == LISTENER and not partner.is_teacher:
                # It may be learning, so it is not asked ahead.
                self._batch_size = 1
            else:
                self._batch_size = min(max(1, 4 * self._batch_size), MOST_AHEAD)
            self._ahead = self._sample(self._batch_size, rng, None)
        self.target, said, self.heard, observation = self._ahead.pop()
        self._started += 1
        self.outputs = said, []
        self._observations = [None, None]
        self._observations[self._first] = observation
        self.turn = self._first
        self.success = False
        self._steps = [0, 0]
        self._progress = 0

    def forget_drawn_targets(self) -> None:
        """Let the next episode be drawn afresh, since the sampler has changed."""
        self._ahead = []
        self._batch_size = 0

    def _sample(self, count: int, rng: np.random.Generator, chosen: object) -> list[_Beginning]:
        targets, said, _ = self.sampler.sample(count, rng, chosen)
        heard = self.rules.channel(said, rng)
        observations = self._initial_observation(heard if self._first == LISTENER else targets)
        words = _unpadded(said)
        is_unchanged = heard is said and self._first == LISTENER  # A Speaker adds to its words.
        as_heard = words if is_unchanged else _unpadded(heard)
        return list(zip(_unpadded(targets), words, as_heard, observations, strict=True))

    def _initial_observation(self, shown: Tokens) -> Observation | list[None]:
        if self._one_hot is None:
            return [None] * len(shown)
        return self._one_hot.encode(initial_view(self.rules, self._first, shown))

    def act(self, action: int) -> float:
        """Take the active role's action, and return the reward."""
        if self.turn == OVER:
            raise InputError("there is no episode under way; call reset() first")
        is_paused = self.turn == SPOKEN
        role = SPEAKER if is_paused else self.turn
        output = self.rules.outputs[role]
        symbols = self.outputs[role]
        observation = self._observations[role]
        gained = 0
        has_symbol = FIRST_ACTION <= action < output.actions and not is_paused
        if has_symbol:
            column = action - FIRST_ACTION
            if observation is not None:
                observation[self._starts[role] + len(symbols) * len(output.symbols) + column] = 1
            symbols.append(output.symbols[column])
            if role == LISTENER and self._is_graded:
                gained = self._advance()
        steps = self._steps[role] = self._steps[role] + 1
        ends = steps == output.limit or (action == END if role == LISTENER else not has_symbol)
        if observation is not None:
            observation[SPENT] = steps / output.limit
            if ends:
                observation[MY_TURN] = 0
        if role == SPEAKER:
            if ends and self._pauses and steps < output.limit:
                self.turn = SPOKEN
            elif ends:
                self._end_speaking()
            return 0.0
        if not (ends or gained):
            return 0.0
        fee = self._end_walking() if ends else 0.0
        earned: float = self._reward(gained, self._progress, len(self.target), self.success, ends)
        return earned - fee

    def act_in_turn(self, actions: list[int]) -> float:
        """Take the active role's actions until its turn ends, and return their reward."""
        role = self.turn
        earned = 0.0
        for action in actions:
            earned += self.act(action)
            if self.turn != role:
                break
        return earned

    def _advance(self) -> int:
        """How much progress the latest move has made."""
        walk = self.outputs[LISTENER]
        before = self._progress
        if not self._is_exact:
            self._progress = int(self.rules.world.progress(*self._target_and_walk())[0])
        elif before == len(walk) - 1 and self.target[before : before + 1] == walk[-1:]:
            self._progress += 1
        return self._progress - before

    def _target_and_walk(self) -> tuple[Tokens, Tokens]:
        both = widen(pad([self.target, self.outputs[LISTENER]]), self.rules.moves.limit)
        return both[:1], both[1:]

    def _end_speaking(self) -> None:
        assert self._rng is not None
        self.heard = self.outputs[SPEAKER]
        if self.rules.channel.noisy:
            self.heard = _unpadded(self.rules.channel(pad([self.heard]), self._rng))[0]
        self.turn = LISTENER
        if self._one_hot is None:
            return
        observation = self.observe(LISTENER)
        observation[MY_TURN] = 1
        words = self.rules.words
        for place, word in enumerate(self.heard):
            column = words.columns[word]
            observation[self._one_hot.starts[SPEAKER] + place * len(words.symbols) + column] = 1
        self._observations[LISTENER] = observation

    def _end_walking(self) -> float:
        """Returns the cost of the Speaker's words."""
        if self._is_exact:
            self.success = self.outputs[LISTENER] == self.target
        else:
            self.success = bool(self.rules.world.success(*self._target_and_walk())[0])
        self.turn = OVER
        return float(self.rules.word_cost(self._started - 1)) * len(self.outputs[SPEAKER])

    def let_partner_play(self) -> float:
        """Play the whole of the Listener's turn, and return its reward."""
        assert self._rng is not None
        assert self.sampler.partner
        heard = widen(pad([self.heard]), self.rules.words.limit)
        walk = self.sampler.partner.follow(heard, self._rng)[0]
        actions = (FIRST_ACTION + self.rules.moves.columns[walk[walk != 0]]).tolist()
        return self.act_in_turn([*actions, END])

    def as_state(self) -> GameState:
        """A copy of what the observers of a batch need, with one row."""
        state = GameState.empty(self.rules, 1)
        arrays = state.target, state.heard, state.said, state.walk
        for array, symbols in zip(arrays, (self.target, self.heard, *self.outputs), strict=True):
            array[0, : len(symbols)] = symbols
        state.turn[0] = self.turn
        state.target_length[0] = len(self.target)
        state.success[0] = self.success
        state.steps[:2, 0] = self._steps
        state.lengths[:2, 0] = [len(symbols) for symbols in self.outputs]
        return state

    def observe(self, role: int) -> Any:
        """A fresh copy of what a role can see. The Listener hears nothing before its turn."""
        observation = self._observations[role]
        if observation is None:
            if self._one_hot is None:
                return self._encoder.encode(observe(self.rules, self.as_state(), role))[0]
            observation = np.zeros(self._one_hot.size, np.float32)
            observation[role] = 1
        return observation.copy()

    def outcome(self) -> dict[str, Any]:
        """What an info holds beside the mask."""
        if self.rules.spec.info == "numeric":
            return {"success": self.success}
        if self.turn != OVER:
            return {}
        name = self._names.__getitem__
        outcome = {
            "success": self.success,
            "utterance": " ".join(map(name, self.outputs[SPEAKER])),
            "trajectory": " ".join(map(name, self.target)),
        }
        if self.rules.channel.noisy:
            outcome["heard"] = " ".join(map(name, self.heard))
        return outcome
