"""One episode at a time. Plain Python, since NumPy's overhead would dwarf a single step."""

import operator
from typing import Any

import numpy as np

from ..arrays import Tokens, pad
from ..errors import InputError
from .partners import Dealer
from .rules import END, FIRST_ACTION, LISTENER, MY_TURN, SPEAKER, SPENT, Observation

OVER = 2
"""The turn after the Listener's."""
LARGEST_DECK = 512
Deal = tuple[list[int], list[int], list[int], Observation]
"""A target, the partner's words as said and as heard, and the first observation."""


def checked_action(action: Any, count: int) -> int:
    """An action of a `Discrete(count)` space."""
    try:
        if 0 <= (number := operator.index(action)) < count:
            return number
    except TypeError:
        pass
    raise InputError(f"action {action!r} is outside the action space; give 0 to {count - 1}")


def _unpadded(tokens: Tokens) -> list[list[int]]:
    return [list(filter(None, row)) for row in tokens.tolist()]


class Episode:
    """The state of the game. With `first` as LISTENER, the dealer's partner speaks."""

    def __init__(self, dealer: Dealer, first: int = SPEAKER) -> None:
        self.dealer, self.rules, self._first = dealer, dealer.rules, first
        self.turn, self.target = OVER, list[int]()
        self.outputs: tuple[list[int], list[int]] = [], []
        """The Speaker's words and the Listener's moves."""
        self.heard: list[int] = []
        self._views: list[Observation | None] = [None, None]
        self._spent, self._on_track = 0, True
        self._rng: np.random.Generator | None = None
        self._deck: list[Deal] = []
        self._dealt = self._started = 0

    def start(self, rng: np.random.Generator, chosen: object = None) -> None:
        """Begin an episode, on a chosen trajectory or on one drawn from the split."""
        if rng is not self._rng:
            self._rng, self._deck, self._dealt, self._started = rng, [], 0, 0
        if chosen is not None:
            self._deck += self._deal(1, rng, chosen)
        elif not self._deck:
            # Dealing ahead makes resets cheap. A partner may be learning, so is not asked ahead.
            ahead = self.dealer.is_teacher or self._first == SPEAKER
            self._dealt = min(4 * self._dealt, LARGEST_DECK) if ahead and self._dealt else 1
            self._deck = self._deal(self._dealt, rng, None)
        self.target, words, self.heard, view = self._deck.pop()
        self._started += 1
        self.outputs, self._views = (words, []), [None, None]
        self._views[self._first] = view
        self.turn, self._spent, self._on_track = self._first, 0, True

    def _deal(self, count: int, rng: np.random.Generator, chosen: object) -> list[Deal]:
        targets, said = self.dealer.deal(count, rng, self._first == LISTENER, chosen)
        heard = self.rules.channel(said, rng)
        views = self.rules.opening(self._first, (targets, heard)[self._first])
        words = _unpadded(said)
        as_heard = words if heard is said else _unpadded(heard)
        return list(zip(_unpadded(targets), words, as_heard, views, strict=True))

    def act(self, action: int) -> float:
        """Take the active role's action, and return the reward. A masked action spends a step."""
        if self.turn == OVER:
            raise InputError("there is no episode under way; call reset() first")
        role, right, fee = self.turn, False, 0.0
        block, output, view = self.rules.outputs[role], self.outputs[role], self._views[role]
        assert view is not None
        if FIRST_ACTION <= action < block.actions:
            column, place = action - FIRST_ACTION, len(output)
            view[block.start + place * block.width + column] = 1
            output.append(block.symbols[column])
            if role == LISTENER and self._on_track:
                right = self._on_track = (
                    place < len(self.target) and self.target[place] == output[-1]
                )
        self._spent += 1
        view[SPENT] = self._spent / block.limit
        if action == END or self._spent == block.limit:
            view[MY_TURN] = 0
            self.turn, self._spent = role + 1, 0
            if role == SPEAKER:
                assert self._rng is not None
                heard = self.rules.channel(pad([output]), self._rng)
                self.heard = _unpadded(heard)[0]
                self._views[LISTENER] = self.rules.opening(LISTENER, heard)[0]
            else:
                fee = float(self.rules.word_cost(self._started - 1)) * len(self.outputs[SPEAKER])
        reward: float = self.rules.payment(right, len(self.target), self.success, fee)
        return reward

    def let_partner_walk(self) -> float:
        """Play the whole of the Listener's turn, and return its reward."""
        assert self._rng is not None
        walk = self.dealer.follow(self.rules.words.read(self.observe(LISTENER))[None], self._rng)[0]
        actions = (FIRST_ACTION + self.rules.moves.columns[walk[walk != 0]]).tolist()
        return sum(self.act(action) for action in [*actions, END][: self.rules.moves.limit])

    @property
    def success(self) -> bool:
        """Whether the episode has ended with exactly the target's moves."""
        return self.turn == OVER and self.outputs[LISTENER] == self.target

    def observe(self, role: int) -> Observation:
        """A fresh copy of what a role can see. The Listener hears nothing before its turn."""
        view = self._views[role]
        if view is None:
            view = np.zeros(self.rules.size, np.float32)
            view[role] = 1
        return view.copy()

    def state(self) -> Observation:
        """The Speaker's observation, and then the Listener's."""
        return np.concatenate([self.observe(SPEAKER), self.observe(LISTENER)])

    def outcome(self) -> dict[str, Any]:
        """What an info holds beside the mask."""
        if self.rules.spec.info == "numeric":
            return {"success": self.success}
        if self.turn != OVER:
            return {}
        names = self.rules.language.vocabulary.names
        return {
            "success": self.success,
            "utterance": " ".join(names(self.outputs[SPEAKER])),
            "trajectory": " ".join(names(self.target)),
        } | ({"heard": " ".join(names(self.heard))} if self.rules.channel.noisy else {})
