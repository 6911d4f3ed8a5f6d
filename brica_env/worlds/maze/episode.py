"""One episode of a maze in plain Python: `Episode`, with a map, rounds and reports.

Most moves meet only floor or a wall, and are made here. All that tiles and mechanics do is left to
the engine.
"""

from itertools import chain
from typing import Any

import numpy as np

from ...core.episode import ROW, Episode, unpadded
from ...core.game import Game
from ...core.parts import Block
from ...core.players import Player
from ...core.state import LISTENER, OVER, REPORT, SPEAKER, GameState
from ...core.step import reward
from ...languages.gridworld import GridLanguage
from ..perceived import joined
from .engine import locate_one
from .game import MazeGame
from .tiles import FLOOR, WALL, Kinds


class MazeEpisode(Episode):
    """The map is the situation of its batch of one. What a step changes is kept in lists."""

    def __init__(self, rules: Game, partner: Player | None = None) -> None:
        super().__init__(rules, partner)
        assert isinstance(rules, MazeGame)
        self._maze = rules.world
        self._engine = rules.engine
        self._strides: list[int] = self._engine.geometry.strides.tolist()
        tiles = self._maze.tile_set
        self._features = tiles.features.astype(np.float32)
        self._window_features = self._features[tiles.seen[LISTENER]]
        self._blocks: list[bool] = tiles.blocks.tolist()
        is_inert = (np.arange(tiles.kinds) == FLOOR) | tiles.blocks
        is_inert |= ~tiles.ends & (not self._engine.changes)
        self._is_inert: list[bool] = (is_inert & (not self._maze.has_mechanics)).tolist()
        self._tells_own_route = rules.tells_moves and not self._maze.has_mechanics
        self._things = [[name for name in rules.sight(role) if name != "cells"] for role in (0, 1)]
        self._sight = self._places.get(next(iter(rules.sight(LISTENER))), 0)
        """Where each role's things and cells begin in its one-hot vector."""
        self._follows_moves = True
        spoken = rules.language
        if not rules.tells_moves:  # The teacher's walk then depends on the map.
            self._foreseeable.discard(LISTENER)
        never_varies = not isinstance(spoken, GridLanguage) and not rules.tells_moves
        never_varies |= isinstance(spoken, GridLanguage) and spoken.grammar.deterministic
        if self._has_teacher and never_varies:
            self._foreseeable.add(SPEAKER)
        self._report_heard: list[int] = []
        self._distances: list[int] = []
        """Of each cell, with the keys and goals so far."""
        self._left = 0
        self._trail = [0]
        self._history: list[tuple[list[int], ...]] = []
        self._round = 0
        self._words_so_far = 0
        self._seen: list[Block | None] = [None, None]
        """The Speaker's things and cells, and the Listener's things, until they change."""

    def _begin(self, chosen: list[Any] | None) -> None:
        rules = self.rules
        situation = rules.draw(1, self._rng) if chosen is None else rules.parse(chosen, self._rng)
        self._state.situation = situation = joined([situation])
        self._distances = situation["distances"][0, : self._engine.area].tolist()
        self._trail = situation["position"].tolist()
        self._left = self._distance = self._distances[self._trail[0]]
        self._is_lost = False
        self._round = 0
        self._words_so_far = 0
        self._seen = [None, None]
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
        """The teacher's words follow from the route, from the objects in view or from the goals."""
        if turn == REPORT and self._maze.two_way:
            return [kind if kind != WALL else 0 for kind in self._window().tolist()]
        if turn == REPORT or not self.rules.tells_moves:
            return list(self._state.situation["wanted"][0].tolist())
        return super()._input_of(turn)

    @property
    def _kinds(self) -> Kinds:
        kinds: Kinds = self._state.situation["kinds"][0]
        return kinds

    def _window(self) -> Kinds:
        return np.asarray(self._kinds.take(self._engine.geometry.windows[self._trail[-1]]))

    def _move(self) -> int:
        here = self._trail[-1]
        move = self.outputs[LISTENER][-1]
        there = here + self._strides[move]
        kind = self._kinds.item(there)
        slips = self._maze.slip > 0 and self._rng.random() < self._maze.slip
        if self._is_inert[kind]:
            self._trail.append(here if slips or self._blocks[kind] else there)
            self._left = self._distances[self._trail[-1]]
        else:
            self._move_by_engine(move, slips)
        if not self._maze.two_way:
            self._seen[SPEAKER] = None
        before = self._progress
        self._progress = max(self._distance - self._left, 0)
        return self._progress - before

    def _move_by_engine(self, move: int, slips: bool) -> None:
        engine, situation = self._engine, self._state.situation
        situation["position"] = self._trail[-1]
        situation["moves"] = len(self._trail) - 1
        engine.step(situation, ROW, np.array([move]), slips)
        self._trail.append(situation["position"].item())
        self._is_lost = situation["is_lost"].item()
        self._left = engine.distances(situation, ROW).item()
        first = engine.places(situation, ROW).item() - self._trail[-1]
        self._distances = situation["distances"][0, first : first + engine.area].tolist()
        self._seen[LISTENER] = None

    def _close_round(self) -> bool:
        self.success = self._left == 0
        self._words_so_far += len(self.outputs[SPEAKER]) + len(self.outputs[REPORT])
        return self.success or self._is_lost or self._round + 1 == self.rules.rounds

    def _words(self) -> int:
        return self._words_so_far

    def _go_on(self, turn: int) -> None:
        if turn == SPEAKER:
            super()._go_on(turn)
        elif turn == REPORT:
            self._report_heard = self._delivered(REPORT)
            self._plan()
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
            self._plan()

    def _plan(self) -> None:
        """Find the route that the teacher would tell."""
        situation, geometry = self._state.situation, self._engine.geometry
        origin = self._trail[-1]
        if self._maze.two_way:
            origin = locate_one(geometry, situation["objects"][0], self._report_heard)
            if self._blocks[self._kinds[origin]]:
                origin = situation["expected"].item()
        situation["origin"] = origin
        if not self.rules.is_two_way and len(self._trail) == 1:
            self.target = list(filter(None, situation["first_walk"][0].tolist()))
        elif self._tells_own_route and self._maze.told == "speaker":
            self.target, situation["expected"] = geometry.route(self._distances, origin)
        else:
            (self.target,) = unpadded(self.rules.plan(self.as_state(), ROW))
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
        seen = self._seen[role]
        if seen is None:
            seen = self._seen[role] = self._perceived(role)
        if role == LISTENER:
            self._show(vector, "report", REPORT, self.outputs[REPORT])
            if self.turn == REPORT:
                limit = self.rules.reports.limit
                vector[self._places["report_steps"]] = (limit - self._steps[REPORT]) / limit
            cells = self._window_features.take(self._window(), axis=0).ravel()
            vector[self._places["cells"] : self._places["cells"] + len(cells)] = cells
        else:
            self._show(vector, "report", REPORT, self._as_observed(REPORT, self._report_heard))
        vector[self._sight : self._sight + len(seen)] = seen
        return vector

    def _perceived(self, role: int) -> Block:
        if role == LISTENER and not self._things[role]:
            return self._features[0, :0]
        self._state.situation["position"] = self._trail[-1]
        view = self._engine.perceive(self._state.situation, role)
        blocks = [self._features[view[name][0], 1:-2] for name in self._things[role]]
        if role == SPEAKER:
            blocks.append(self._features.take(view["cells"], axis=0))
        return np.concatenate(blocks, axis=None)
