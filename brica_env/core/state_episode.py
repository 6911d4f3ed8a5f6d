"""One episode as a batch of one, which serves any game and any partner."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..worlds.maze.episode import MazeEpisode
from ..worlds.maze.game import MazeGame, NamedGoalsGame
from ..worlds.reconstruction import ReconstructionGame
from . import step
from .episode import ROW, Episode
from .game import Game
from .observations import encoder_for, row_of
from .players import Player
from .rollout import take_turns
from .state import ASKED_IN, OVER, GameState

IN_PLAIN_PYTHON = {ReconstructionGame: Episode, MazeGame: MazeEpisode, NamedGoalsGame: MazeEpisode}
"""A subclass may have other rules, so only these very kinds have the faster way."""


class StateEpisode:
    """It has the methods of `Episode`."""

    def __init__(self, rules: Game, partner: Player | None = None) -> None:
        self._rules = rules
        self._partner = partner
        self._encoder = encoder_for(rules)
        self._state = rules.empty(1)
        self._rng = np.random.default_rng(0)
        self._started = 0

    @property
    def turn(self) -> int:
        return int(self._state.turn[0])

    def start(self, rng: np.random.Generator, chosen: list[Any] | None = None) -> None:
        rules = self._rules
        if rng is not self._rng:
            self._rng = rng
            self._started = 0
        situations = rules.draw(1, rng) if chosen is None else rules.parse(chosen, rng)
        step.start(rules, self._state, ROW, situations, rules.word_cost(self._started))
        self._started += 1
        if self._partner:
            self.let_partner_play()

    def forget_drawn_targets(self) -> None:
        """It draws none ahead."""

    def act(self, action: int) -> float:
        return self._step(np.array([action]))

    def act_in_turn(self, actions: list[int]) -> float:
        return self.act(actions[0]) if len(actions) == 1 else self._step(np.array([actions]))

    def _step(self, actions: Any) -> float:
        if self.turn == OVER:
            raise InputError("there is no episode under way; call reset() first")
        given = {ASKED_IN[self.turn]: actions}
        return float(step.step(self._rules, self._state, given, self._rng, not self._partner)[0])

    def let_partner_play(self) -> float:
        assert self._partner
        return float(take_turns(self._state, self._partner, self._rng)[0])

    def as_state(self) -> GameState:
        return self._state

    def observe(self, role: int) -> Any:
        return row_of(self._encoder.encode(self._rules.observe(self._state, role), role), 0)

    def outcome(self) -> dict[str, Any]:
        outcome: dict[str, Any] = {"success": bool(self._state.success[0])}
        if self._rules.spec.info == "numeric":
            return outcome
        if self.turn != OVER:
            return {}
        return outcome | {key: row[0] for key, row in self._rules.texts(self._state, ROW).items()}


def episode_for(rules: Game, partner: Player | None = None) -> Episode | StateEpisode:
    """The fastest episode that can play a game."""
    plain = IN_PLAIN_PYTHON.get(type(rules), StateEpisode)
    if partner and not partner.takes_whole_turns:
        return StateEpisode(rules, partner)
    return plain(rules, partner)
