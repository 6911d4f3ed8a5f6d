"""One episode of a plain maze in plain Python: `Episode`, with a map, rounds and reports."""

from itertools import chain
from typing import Any

import numpy as np

from ...core.episode import Episode
from ...core.game import Game
from ...core.parts import Block
from ...core.players import Player
from ...core.state import LISTENER, OVER, REPORT, SPEAKER, GameState
from ...core.step import reward
from ...languages.gridworld import GridLanguage
from ..perceived import UNREACHABLE
from .engine import locate_one
from .game import MazeGame
from .tiles import WALL, Kinds


class MazeEpisode(Episode):
    """The map is the situation of its batch of one. What a step changes is kept in lists."""

    def __init__(self, rules: Game, partner: Player | None = None) -> None:
        super().__init__(rules, partner)
        assert isinstance(rules, MazeGame)
        self._maze = rules.world
        self._engine = rules.engine
        self._strides: list[int] = self._engine.geometry.strides.tolist()
        self._features = self._maze.tile_set.features.astype(np.float32)
        self._follows_moves = True
        spoken = rules.language
        if self._has_teacher and isinstance(spoken, GridLanguage) and spoken.grammar.deterministic:
            self._foreseeable.add(SPEAKER)
        self._report_heard: list[int] = []
        self._distances: list[int] = []
        self._trail = [0]
        self._history: list[tuple[list[int], ...]] = []
        self._round = 0
        self._words_so_far = 0
        self._map: Block | None = None
        """What the Speaker sees of the cells, until the Listener moves."""

    def _begin(self, chosen: list[Any] | None) -> None:
        rules = self.rules
        situation = rules.draw(1, self._rng) if chosen is None else rules.parse(chosen, self._rng)
        self._state.situation = situation.copy()
        self._kinds = situation["kinds"][0]
        self._distances = situation["distances"][0].tolist()
        self._trail = situation["position"].tolist()
        self._distance = self._distances[self._trail[0]]
        self._round = 0
        self._words_so_far = 0
        self._map = None
        self._begin_round()
        if self._partner:
            self.let_partner_play()

    def act_in_turn(self, actions: list[int]) -> float:
        """A whole walk is paid at once, as in `step`, so that its reward is rounded alike."""
        before = self._progress
        earned = super().act_in_turn(actions)
        if self.rules.reward != "dense" or self._progress == before:
            return earned
        over = self.turn == OVER
        gained = self._progress - before
        earned = reward(self.rules, gained, self._progress, self._distance, self.success, over)
        return float(earned - (self._fee() if over else 0))

    def _input_of(self, turn: int) -> list[int]:
        """The teacher's report follows from the objects in view."""
        if turn != REPORT:
            return super()._input_of(turn)
        return [kind if kind != WALL else 0 for kind in self._window().tolist()]

    def _window(self) -> Kinds:
        return np.asarray(self._kinds.take(self._engine.geometry.windows[self._trail[-1]]))

    def _move(self) -> int:
        here = self._trail[-1]
        there = here + self._strides[self.outputs[LISTENER][-1]]
        slips = self._maze.slip and self._rng.random() < self._maze.slip
        self._trail.append(here if slips or self._distances[there] == UNREACHABLE else there)
        self._map = None
        before = self._progress
        self._progress = max(self._distance - self._distances[self._trail[-1]], 0)
        return self._progress - before

    def _close_round(self) -> bool:
        self.success = self._distances[self._trail[-1]] == 0
        self._words_so_far += len(self.outputs[SPEAKER]) + len(self.outputs[REPORT])
        return self.success or self._round + 1 == self.rules.rounds

    def _words(self) -> int:
        return self._words_so_far

    def _go_on(self, turn: int) -> None:
        if turn == SPEAKER:
            super()._go_on(turn)
        elif turn == REPORT:
            self._report_heard = self._delivered(REPORT)
            situation = self._state.situation[0]
            cell = locate_one(self._engine.geometry, situation["objects"], self._report_heard)
            self._plan(int(situation["expected"]) if self._kinds[cell] == WALL else cell)
        else:
            self._history[self._round :] = [self._parts()]
            self._round += 1
            self._begin_round()

    def _parts(self) -> tuple[list[int], ...]:
        said, walk, report = self.outputs
        return self.target, said, self.heard, walk, report, self._report_heard

    def _begin_round(self) -> None:
        self.target, self.heard, self._report_heard = [], [], []
        self.outputs = [], [], []
        self._steps = [0, 0, 0]
        self.turn = REPORT
        if not self.rules.is_two_way:
            self._plan(self._trail[-1])

    def _plan(self, origin: int) -> None:
        self.target, end = self._engine.geometry.route(self._distances, origin)
        self._state.situation["origin"] = origin
        self._state.situation["expected"] = end
        self.turn = SPEAKER

    def as_state(self) -> GameState:
        state = super().as_state()
        heard = self._report_heard
        state.report_heard[0] = heard + [0] * (self.rules.reports.limit - len(heard))
        state.round[0] = self._round
        for number, parts in enumerate(self._history[: self._round]):
            pairs = zip(parts, state.parts, strict=True)
            padded = (symbols + [0] * (part.shape[1] - len(symbols)) for symbols, part in pairs)
            state.history[0, number] = [*chain.from_iterable(padded)]
        state.situation["position"] = self._trail[-1]
        state.situation["moves"] = len(self._trail) - 1
        state.situation["trail"][0, : len(self._trail)] = self._trail
        return state

    def observe(self, role: int) -> Any:
        """The cells change with every move, so a one-hot observation is made anew."""
        if not self._places:
            return super().observe(role)
        vector = self._vector(role, [])
        vector[self._places["round"]] = self._round / self.rules.rounds
        if role == LISTENER:
            self._show(vector, "report", REPORT, self.outputs[REPORT])
            if self.turn == REPORT:
                limit = self.rules.reports.limit
                vector[self._places["report_steps"]] = (limit - self._steps[REPORT]) / limit
            cells = self._features.take(self._window(), axis=0).ravel()
        else:
            self._show(vector, "report", REPORT, self._as_observed(REPORT, self._report_heard))
            if self._map is None:
                self._state.situation["position"] = self._trail[-1]
                codes = self._engine.perceive(self._state.situation, SPEAKER)["cells"]
                self._map = self._features.take(codes, axis=0).ravel()
            cells = self._map
        vector[self._places["cells"] : self._places["cells"] + len(cells)] = cells
        return vector
