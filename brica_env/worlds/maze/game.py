"""The grounded game in a maze."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...arrays import Hashes, Indices, RowIndex, Tokens, text_hashes, widen
from ...core.parts import Cells, Part, Things
from ...core.spec import GameSpec, space_of
from ...core.state import ROLE_NAMES, GameState
from ..grounded.game import GroundedGame
from ..paths import Space
from ..perceived import Situations
from . import Maze
from .engine import MazeEngine
from .mechanics import MechanicalEngine


class MazeGame(GroundedGame):
    """The teacher tells routes, in any language of paths."""

    episode_name = "map"
    held_out = "objects"
    drawn_in = "maze"
    engine: MazeEngine
    world: Maze

    def __init__(self, spec: GameSpec) -> None:
        maze = spec.built_world
        assert isinstance(maze, Maze)
        space = space_of(spec.built_language) if self.tells_moves else Space()
        longest = spec.built_language.listener.limit - 1
        holdout: Any = spec.holdout or ()
        engine = MechanicalEngine if maze.has_mechanics else MazeEngine
        super().__init__(spec, engine(maze, space, longest, holdout))

    def preset(self, way: str) -> dict[str, Any]:
        """In a plain maze a hint is enough, and without reports that is soon learned."""
        preset = super().preset(way)
        if self.world.is_plain and way == "gumbel" and not self.is_two_way:
            preset["updates_an_epoch"] = 40
        return preset

    def keys_of(self, split: str) -> Hashes:
        """The targets of the `holdout`, or in training all the others."""
        tiles = self.world.tile_set
        holdout: Any = self.spec.holdout or ()
        names = [tiles.names[kind] for kind in tiles.targets if tiles.names[kind] not in holdout]
        return text_hashes({"train": names, "valid": [], "test": holdout}[split])[:, None]

    def independent(self, situations: Situations) -> int:
        return self.engine.layouts_among(situations)

    def without_slip(self) -> Self:
        steady = copy(self.world)
        vars(steady)["slip"] = 0.0
        return type(self)(replace(self.spec, world=steady, world_options=None))

    def sight(self, role: int) -> dict[str, Part]:
        maze = self.world
        tiles = maze.tile_set
        parts: dict[str, Part] = {}
        if maze.lists_goals and maze.told == ROLE_NAMES[role]:
            parts["goals"] = Things("goals", maze.goals, tiles)
        if maze.shows_held_to(ROLE_NAMES[role]):
            parts["held"] = Things("held", self.engine.hands, tiles)
        return parts | {"cells": Cells((maze.shape, (maze.view,) * 2)[role], tiles)}

    def report(self, state: GameState, rows: Indices) -> Tokens:
        return self.engine.report(state.situation, rows)

    def whereabouts(self, state: GameState, rows: Indices) -> Indices:
        if not self.is_two_way:
            return super().whereabouts(state, rows)
        cells = state.situation["position" if self.world.two_way else "goal"][rows]
        return np.searchsorted(self.engine.geometry.inner, cells)


class NamedGoalsGame(MazeGame):
    """The Speaker cannot see the goals, so the teacher names them."""

    tells_moves = False
    default_meanings = "goals"

    def __init__(self, spec: GameSpec) -> None:
        super().__init__(spec)
        if self.language.has_teacher:
            tiles = self.world.tile_set
            names = [tiles.names[kind] for kind in tiles.targets]
            spelled = self.language.vocabulary.encode(names, self.words.symbols)
            self._names = np.zeros((tiles.kinds, spelled.shape[1]), np.int32)
            self._names[tiles.targets] = spelled
            self._index = RowIndex(spelled)

    def preset(self, way: str) -> dict[str, Any]:
        """Names are soon learned. This Listener meets every state anyway, and is faster if led."""
        shorter = {"imitation": {"updates_an_epoch": 20}, "gumbel": {"updates_an_epoch": 40}}
        return super().preset(way) | {"teacher_forcing": 1.0} | shorter.get(way, {})

    def teach(self, state: GameState, rows: Indices, rng: np.random.Generator | None) -> Tokens:
        if not self.language.has_teacher:
            return self.language.speak(state.target[rows])  # It says why it cannot.
        names = self._names[state.situation["wanted"][rows]]
        return self.words.fitted(names.reshape(len(rows), -1))

    def answer(
        self, agent: Any, state: GameState, rows: Indices, rng: np.random.Generator | None
    ) -> Tokens:
        """The teacher goes to the objects that it hears named, and otherwise stays where it is."""
        if not self.language.has_teacher:
            return self.language.listen(state.heard[rows])
        goals, width = self.world.goals, self._names.shape[1]
        heard = widen(state.heard[rows], goals * width + 1)
        places, targets = self._index.find(heard[:, : goals * width].reshape(-1, width))
        named = np.full((len(rows), goals), -1)
        named.put(places, targets)
        named[heard[:, goals * width] != 0] = -1
        return self.engine.heading_for(state.situation, rows, named)
