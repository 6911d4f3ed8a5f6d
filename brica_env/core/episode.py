"""One episode in plain Python, since NumPy's overhead would dwarf a single step.

It plays the reconstruction game, and `MazeEpisode` extends it to the maze. The rules are those of
`step`, and a property test holds the two equal. Any other game is played as a batch of one.
"""

from typing import Any

import numpy as np

from ..arrays import Tokens, pad
from ..errors import InputError
from ..vocabulary import FIRST_SYMBOL
from ..worlds.perceived import Situations
from . import step
from .game import Game
from .observations import OneHot, encoder_for, row_of
from .parts import Block
from .players import AgentPlayer, Player
from .rollout import take_turns
from .state import (
    END,
    FIRST_ACTION,
    LISTENER,
    OVER,
    PAUSE,
    REPORT,
    ROLE_NAMES,
    ROLE_OF,
    SPEAKER,
    GameState,
)

MOST_AHEAD = 512
"""Episodes are drawn in growing batches of up to this many, which makes resets cheap."""
MOST_KNOWN = 50_000
ROW = np.zeros(1, np.intp)


def unpadded(tokens: Tokens) -> list[list[int]]:
    return [list(filter(None, row)) for row in tokens.tolist()]


class Episode:
    """The state of one episode. A partner, if there is one, takes whole turns.

    Attributes:
        outputs: By turn, the symbols of this round so far.
    """

    def __init__(self, rules: Game, partner: Player | None = None) -> None:
        self.rules = rules
        self.turn = OVER
        self.target: list[int] = []
        self.outputs: tuple[list[int], ...] = [], [], []
        self.heard: list[int] = []
        self.success = False
        self._partner = partner
        self._first = SPEAKER if partner is None else 1 - partner.role
        self._has_teacher = isinstance(partner, AgentPlayer) and partner.is_teacher
        self._foreseeable = {LISTENER, REPORT} if self._has_teacher else set()
        self._known: dict[tuple[int, ...], list[int]] = {}
        self._encoder = encoder_for(rules)
        self._vectors: list[Block | None] = [None, None, None]
        """By turn, a one-hot observation that is kept up to date in place, if there is one."""
        self._places = {}
        if isinstance(self._encoder, OneHot):
            self._places = {name: p.start for name, p in self._encoder.places[LISTENER].items()}
        self._starts = self._places.get("utterance", 0), self._places.get("trajectory", 0)
        self._my_turn = self._places.get("my_turn", 0)
        self._spent = self._places.get("steps", 0)
        self._names = ("",) * FIRST_SYMBOL + rules.language.vocabulary.symbols
        self._is_exact = rules.world.is_exact
        self._follows_moves = rules.reward != "sparse"
        whole_turns = rules.spec.whole_turns
        self._pauses = [
            partner is None and is_unseen and whole_turns not in (ROLE_NAMES[role or 0], "both")
            for is_unseen, role in zip(rules.is_unseen, ROLE_OF, strict=False)
        ]
        self._steps = [0, 0, 0]
        self._distance = 0
        self._progress = 0
        self._is_lost = False
        self._state = rules.empty(1)
        self._rng = np.random.default_rng(0)
        self._ahead: list[tuple[Any, ...]] = []
        self._batch_size = 0
        self._started = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}}

    def start(self, rng: np.random.Generator, chosen: list[Any] | None = None) -> None:
        """Begin an episode: one that the user has chosen, or one that is drawn from the split."""
        if rng is not self._rng:
            self._rng = rng
            self._started = 0
            self.forget_drawn_targets()
        self._started += 1
        self.success = False
        self._progress = 0
        self._begin(chosen)

    def _begin(self, chosen: list[Any] | None) -> None:
        if chosen is not None:
            self._ahead += self._opened(self.rules.parse(chosen, self._rng))
        elif not self._ahead:
            self._batch_size = min(max(1, 4 * self._batch_size), MOST_AHEAD)
            if self._first == LISTENER and not self._has_teacher:  # The partner may be learning.
                self._batch_size = 1
            self._ahead = self._opened(self.rules.draw(self._batch_size, self._rng))
        self.target, said, self.heard, vector = self._ahead.pop()
        self.outputs = said, [], []
        self._vectors = [None, None, None]
        self._vectors[self._first] = vector
        self.turn = self._first
        self._steps = [0, 0, 0]
        self._distance = len(self.target)

    def forget_drawn_targets(self) -> None:
        """Let the next episode be drawn afresh, since the curriculum has changed."""
        self._ahead = []
        self._batch_size = 0

    def _opened(self, situations: Situations) -> list[tuple[Any, ...]]:
        """New episodes, in which the partner has taken any turn that comes first."""
        state = step.started(self.rules, situations)
        if self._partner:
            take_turns(state, self._partner, self._rng)
        vectors = [None] * len(state.turn)
        if self._places:
            vectors = self._encoder.encode(self.rules.observe(state, self._first), self._first)
        said = unpadded(state.said)
        heard = unpadded(state.heard) if self.rules.channel.noisy or not self._first else said
        return list(zip(unpadded(state.target), said, heard, vectors, strict=True))

    def act(self, action: int) -> float:
        """Take the active role's action, and return the reward."""
        turn = self.turn
        if turn >= PAUSE:
            return self._wait()
        output = self.rules.outputs[turn]
        symbols = self.outputs[turn]
        vector = self._vectors[turn]
        gained = 0
        has_symbol = FIRST_ACTION <= action < output.actions
        if has_symbol:
            column = action - FIRST_ACTION
            if vector is not None:
                vector[self._starts[turn] + len(symbols) * len(output.symbols) + column] = 1
            symbols.append(output.symbols[column])
            if turn == LISTENER and self._follows_moves:
                gained = self._move()
        steps = self._steps[turn] = self._steps[turn] + 1
        ends = steps == output.limit or (action == END if turn == LISTENER else not has_symbol)
        ends = ends or self._is_lost
        if vector is not None:
            vector[self._spent] = steps / output.limit
            if ends:
                vector[self._my_turn] = 0
        if not (ends or gained):
            return 0.0
        fee = self._end(turn) if ends else 0.0
        if turn != LISTENER:
            return 0.0
        over = self.turn == OVER
        earned = step.reward(self.rules, gained, self._progress, self._distance, self.success, over)
        return float(earned - fee)

    def act_in_turn(self, actions: list[int]) -> float:
        """Take the active role's actions until its turn ends, and return their reward."""
        turn = self.turn
        earned = 0.0
        for action in actions:
            earned += self.act(action)
            if self.turn != turn:
                break
        return earned

    def let_partner_play(self) -> float:
        """Play the partner's turns, and return their reward."""
        assert self._partner
        earned = 0.0
        while ROLE_OF[self.turn] == self._partner.role:
            earned += self.act_in_turn(self._turn_of(self._partner))
        return earned

    def _turn_of(self, partner: Player) -> list[int]:
        """The actions of a turn. The teacher's are remembered where they follow from its input."""
        turn = self.turn
        shown = turn, *self._input_of(turn)
        if shown in self._known:
            return self._known[shown]
        tokens = partner.take_turn(self.as_state(), turn, ROW, self._rng)[0]
        columns = self.rules.outputs[turn].columns[tokens[tokens != 0]]
        actions = [*(FIRST_ACTION + columns).tolist(), END]
        if turn in self._foreseeable and len(self._known) < MOST_KNOWN:
            self._known[shown] = actions
        return actions

    def _input_of(self, turn: int) -> list[int]:
        return self.heard if turn == LISTENER else self.target

    def _wait(self) -> float:
        if self.turn == OVER:
            raise InputError("there is no episode under way; call reset() first")
        turn = self.turn - PAUSE
        self._steps[turn] += 1
        self._vectors[turn] = None
        if self._steps[turn] == self.rules.outputs[turn].limit:
            self._go_on(turn)
        return 0.0

    def _end(self, turn: int) -> float:
        """End a turn. If the episode ends too, this returns the cost of its words."""
        if turn == LISTENER and self._close_round():
            self.turn = OVER
            return self._fee()
        if self._pauses[turn] and self._steps[turn] < self.rules.outputs[turn].limit:
            self.turn = PAUSE + turn
        else:
            self._go_on(turn)
        return 0.0

    def _go_on(self, turn: int) -> None:
        self.heard = self._delivered(SPEAKER)
        self.turn = LISTENER
        self._vectors[LISTENER] = None

    def _delivered(self, turn: int) -> list[int]:
        channel = self.rules.channels[turn]
        words = self.outputs[turn]
        return unpadded(channel(pad([words]), self._rng))[0] if channel.noisy else words

    def _move(self) -> int:
        """Follow the latest move. Returns the progress that it has made."""
        walk = self.outputs[LISTENER]
        before = self._progress
        if not self._is_exact:
            self._progress = int(self.rules.progress(self.as_state(), ROW)[0])
        elif before == len(walk) - 1 and self.target[before : before + 1] == walk[-1:]:
            self._progress += 1
        return self._progress - before

    def _close_round(self) -> bool:
        """Judge a walk that has ended. Returns whether the episode is over."""
        if self._is_exact:
            self.success = self.outputs[LISTENER] == self.target
        else:
            self.success = bool(self.rules.success(self.as_state(), ROW)[0])
        return True

    def _fee(self) -> float:
        return float(self.rules.word_cost(self._started - 1)) * self._words()

    def _words(self) -> int:
        return len(self.outputs[SPEAKER])

    def as_state(self) -> GameState:
        """The episode as a batch of one, until the next call."""
        state = self._state
        arrays = state.target, state.heard, *state.outputs
        for array, symbols in zip(arrays, (self.target, self.heard, *self.outputs), strict=True):
            array[0] = symbols + [0] * (array.shape[1] - len(symbols))
        state.turn[0] = self.turn
        state.target_length[0] = self._distance
        state.success[0] = self.success
        state.steps[:, 0] = self._steps
        state.lengths[:, 0] = list(map(len, self.outputs))
        return state

    def observe(self, role: int) -> Any:
        """A fresh copy of what a role can see."""
        vector = self._vectors[role]
        if vector is None:
            if not self._places:
                view = self.rules.observe(self.as_state(), role)
                return row_of(self._encoder.encode(view, role), 0)
            vector = self._vectors[role] = self._vector(role, self.target)
        return vector.copy()

    def _vector(self, role: int, target: list[int]) -> Block:
        """The one-hot form of `Game.observe`."""
        vector = np.zeros(self._encoder.size, np.float32)
        vector[role] = 1
        vector[self._my_turn] = ROLE_OF[self.turn] == role
        vector[self._spent] = self._steps[role] / self.rules.outputs[role].limit
        self._show(vector, "trajectory", LISTENER, self.outputs[LISTENER] if role else target)
        words = self._as_observed(SPEAKER, self.heard) if role else self.outputs[SPEAKER]
        self._show(vector, "utterance", SPEAKER, words)
        return vector

    def _as_observed(self, turn: int, heard: list[int]) -> list[int]:
        labels = self.rules.labels
        return [labels[turn][word] for word in heard] if labels else heard

    def _show(self, vector: Block, part: str, turn: int, symbols: list[int]) -> None:
        if symbols:
            output = self.rules.outputs[turn]
            start = self._places[part]
            for symbol in symbols:
                vector[start + output.columns.item(symbol)] = 1
                start += len(output.symbols)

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
