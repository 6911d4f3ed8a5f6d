"""One episode as a batch of one, for the games that `Episode` does not play."""

from typing import Any

import numpy as np

from ..errors import InputError
from . import step
from .episode import Episode
from .observations import encoder_for, row_of
from .rules import ASKED_IN, OVER, SPEAKER
from .sampler import EpisodeSampler
from .state import GameState
from .views import observe

_ROW = np.zeros(1, np.intp)


class StateEpisode:
    """It has the methods of `Episode`."""

    def __init__(self, sampler: EpisodeSampler) -> None:
        self._sampler = sampler
        self._rules = sampler.rules
        self._encoder = encoder_for(self._rules)
        self._state = GameState.empty(self._rules, 1)
        self._rng = np.random.default_rng(0)
        self._started = 0

    @property
    def turn(self) -> int:
        return int(self._state.turn[0])

    def start(self, rng: np.random.Generator, chosen: object = None) -> None:
        if rng is not self._rng:
            self._rng = rng
            self._started = 0
        self._sampler.start(self._state, _ROW, rng, chosen, self._rules.word_cost(self._started))
        self._started += 1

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
        pauses = self._sampler.partner is None
        return float(step.step(self._rules, self._state, given, self._rng, pauses)[0])

    def let_partner_play(self) -> float:
        assert self._sampler.partner
        return float(self._sampler.partner.play(self._state, self._rng)[0])

    def as_state(self) -> GameState:
        return self._state

    def observe(self, role: int) -> Any:
        return row_of(self._encoder.encode(observe(self._rules, self._state, role)), 0)

    def outcome(self) -> dict[str, Any]:
        outcome: dict[str, Any] = {"success": bool(self._state.success[0])}
        if self._rules.spec.info == "numeric":
            return outcome
        if self.turn != OVER:
            return {}
        return outcome | {
            key: texts[0] for key, texts in self._state.texts(self._rules, _ROW).items()
        }


def episode_for(sampler: EpisodeSampler, first: int = SPEAKER) -> Episode | StateEpisode:
    """The episode that suits a game. `first` is the first role that the user plays."""
    rules = sampler.rules
    return StateEpisode(sampler) if rules.grounded or rules.candidates else Episode(sampler, first)
