"""What tiles do: the state of an episode, a move, and the distances that follow from them."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Indices, Mask, Tokens
from ...vocabulary import FIRST_SYMBOL
from ..paths import Space
from ..perceived import Situations
from .search import Geometry, Link, distances_in_layers, planes_at, planes_of
from .tiles import FLOOR, Kinds, cells_with
from .world import Maze

Fields = Situations | dict[str, NDArray[Any]]
"""Situations, or only those of their fields that a move reads."""


class Board:
    """A level's tiles at work, on many maps at once.

    What lies ahead of a Listener depends on the keys that it holds and the goals that it has
    passed. Each such combination is a layer, with its own distance for every cell.

    Args:
        maze: The level.
        space: The routes that one utterance can hold.
        longest: The most moves that a round's target can have.

    Attributes:
        hands: The most things that the Listener can hold.
    """

    def __init__(self, maze: Maze, space: Space, longest: int) -> None:
        self.maze = maze
        self.tiles = tiles = maze.tile_set
        self.geometry = Geometry(maze.shape, maze.view, space)
        self.longest = longest
        self.area = self.geometry.area
        self.layers = maze.max_layouts if maze.has_mechanics else maze.goals << tiles.keys
        self.can_fail = bool(tiles.ends.any())
        self.changes = bool(tiles.vanishes.any()) or maze.goals > 1 or maze.has_mechanics
        self.hands = int((tiles.is_picked_up & ~tiles.is_target).sum())
        if (tiles.is_picked_up & tiles.is_target).any():
            self.hands += maze.goals - 1
        self.dtype: np.dtype[np.void] = np.dtype(self.fields(), align=True)

    def fields(self) -> list[Any]:
        maze, tiles, longest = self.maze, self.tiles, self.longest
        return [
            ("position", np.intp),
            ("goal", np.intp),  # The cell of the next one.
            ("layer", np.intp),
            ("origin", np.intp),  # Where the round's target begins.
            ("expected", np.intp),  # Where it ends.
            ("moves", np.intp),
            ("goals", np.int16, (maze.goals,)),
            ("objects", np.int16, (len(tiles.targets),)),  # The cell of each target, or 0.
            ("distances", np.int16, (self.layers * self.area,)),
            ("trail", np.int16, (maze.rounds * (longest + 1) + 1,)),
            ("kinds", np.uint8, (self.area,)),
            ("first_kinds", np.uint8, (self.area * self.changes,)),
            ("wanted", np.uint8, (maze.goals,)),  # The kinds of the goals.
            ("held", np.uint8, (self.hands,)),
            ("first_walk", np.uint8, (longest,)),  # The teacher's, from the start.
            ("is_lost", bool),
        ]

    def objects_on(self, kinds: Kinds) -> Indices:
        """[maps, targets]: the cell of each target, or 0 for one that a map lacks."""
        (places,) = cells_with(self.tiles.is_target, kinds).ravel().nonzero()
        maps, cells = np.divmod(places, self.area)
        objects = np.zeros((len(kinds), len(self.tiles.targets)), np.intp)
        objects[maps, (self.tiles.is_target.cumsum() - 1).take(kinds.take(places))] = cells
        return objects

    def furnished(self, kinds: Kinds, starts: Indices, goals: Indices) -> Situations:
        """New episodes, from [maps, cells] kinds and the cells of their starts and their goals."""
        situations = np.zeros(len(kinds), self.dtype)
        situations["position"] = situations["trail"][:, 0] = starts
        situations["kinds"] = kinds
        if self.changes:
            situations["first_kinds"] = kinds
        situations["wanted"] = np.take_along_axis(kinds, goals, axis=1)
        self.aim(situations, goals)
        return situations

    def aim(self, situations: Situations, goals: Indices) -> None:
        """Give episodes [maps, goals] cells to visit, and work out the distances to those."""
        tiles = self.tiles
        kinds = np.ascontiguousarray(situations["kinds"])
        stops = planes_at(goals.T, self.area)
        hands = range(1 << tiles.keys)
        open_to = [planes_of(~cells_with(tiles.shut(keys), kinds)) for keys in hands]
        locked = [planes_of(cells_with(tiles.is_locked(keys), kinds)) for keys in hands]
        is_key = [
            planes_of(cells_with(tiles.gives == 1 << key, kinds)) for key in range(tiles.keys)
        ]
        floor = np.zeros((self.area, self.layers, stops.shape[2]), np.uint8)
        ends = np.zeros_like(floor)
        links: list[Link] = []
        for layer, (stage, keys) in enumerate(product(range(goals.shape[1]), hands)):
            is_safe = np.bitwise_or.reduce(stops[:, : stage + 1], axis=1)
            floor[:, layer] = open_to[keys] | (is_safe & ~locked[keys])
            if stage + 1 == goals.shape[1]:
                ends[:, layer] = stops[:, stage] & floor[:, layer]
            else:
                links.append((layer, layer + len(hands), stops[:, stage] & floor[:, layer]))
            for key, cells in enumerate(is_key):
                if not keys >> key & 1:
                    links.append((layer, layer + (1 << key), cells & floor[:, layer]))
        side = self.geometry.side
        situations["distances"] = distances_in_layers(ends, floor, side, len(goals), links[::-1])
        situations["goals"] = goals
        situations["goal"] = goals[np.arange(len(goals)), situations["layer"] >> tiles.keys]

    def step(
        self, situations: Situations, rows: Indices, actions: Tokens, slips: Mask | bool = False
    ) -> None:
        """Make one move in each row, and note it on the trail."""
        reached = self.advance(situations, rows, actions, slips)
        situations["moves"][rows] = moves = situations["moves"][rows] + 1
        situations["trail"][rows, moves] = reached

    def advance(
        self, situations: Fields, rows: Indices, actions: Tokens, slips: Mask | bool = False
    ) -> Indices:
        """What the tiles make of one move in each row. Returns the cells that it leads to."""
        here = situations["position"][rows]
        there = here + self.geometry.strides[actions]
        kinds = situations["kinds"][rows, there]
        fails = self.tiles.blocks.take(kinds) | slips
        if self.tiles.keys:
            needs = self.tiles.needs.take(kinds)
            fails |= needs & situations["layer"][rows] != needs
        situations["position"][rows] = reached = np.where(fails, here, there)
        if self.can_fail or self.changes:
            (touched,) = ((kinds != FLOOR) & ~fails).nonzero()
            if len(touched):
                self._enter(situations, rows[touched], there[touched], kinds[touched])
        return np.asarray(reached)

    def is_deadly(self, situations: Fields, rows: Indices, cells: Indices, kinds: Kinds) -> Mask:
        """Whether a Listener loses by being on some cells. The goals that were due are safe."""
        is_due = np.arange(self.maze.goals) <= situations["layer"][rows, None] >> self.tiles.keys
        is_safe = ((situations["goals"][rows] == cells[:, None]) & is_due).any(axis=1)
        return np.asarray(self.tiles.ends[kinds] & ~is_safe)

    def _enter(self, situations: Fields, rows: Indices, cells: Indices, kinds: Kinds) -> None:
        tiles = self.tiles
        situations["is_lost"][rows] = self.is_deadly(situations, rows, cells, kinds)
        if not self.changes:
            return
        layers = situations["layer"][rows]
        stages = layers >> tiles.keys
        goals = situations["goals"][rows]
        passes = (cells == situations["goal"][rows]) & (stages + 1 < self.maze.goals)
        situations["layer"][rows] = (layers | tiles.gives[kinds]) + (passes << tiles.keys)
        situations["goal"][rows] = goals[np.arange(len(rows)), stages + passes]
        is_taken = tiles.is_picked_up[kinds] & (passes | ~tiles.is_target[kinds])
        is_gone = is_taken | tiles.vanishes[kinds]
        situations["kinds"][rows[is_gone], cells[is_gone]] = FLOOR
        held = situations["held"][rows]
        is_new = is_taken & (held != kinds[:, None]).all(axis=1)
        situations["held"][rows[is_new], (held[is_new] != 0).sum(axis=1)] = kinds[is_new]

    def places(self, situations: Situations, rows: Indices) -> Indices:
        """Where each Listener is among its episode's distances."""
        places: Indices = situations["position"][rows]
        return places if self.layers == 1 else places + self.area * situations["layer"][rows]

    def distances(self, situations: Situations, rows: Indices) -> Indices:
        return np.asarray(situations["distances"][rows, self.places(situations, rows)], np.intp)

    def has_failed(self, situations: Situations, rows: Indices) -> Mask:
        return np.asarray(situations["is_lost"][rows])

    def shortens(self, situations: Situations, rows: Indices) -> Mask:
        around = self.places(situations, rows)[:, None] + self.geometry.strides[FIRST_SYMBOL:]
        left = self.distances(situations, rows)
        return np.asarray(situations["distances"][rows[:, None], around] < left[:, None])

    def route(self, situations: Situations, rows: Indices) -> Tokens:
        """As much of a shortest route as an utterance holds. It ends at a key or a goal."""
        segments, _ = self.geometry.routes(
            situations["distances"], rows, self.places(situations, rows)
        )
        return self.geometry.space.actions(segments)

    def way(self, situations: Situations, rows: Indices) -> Tokens:
        """[rows, longest] moves of a shortest way, past any keys and goals."""
        moves = np.zeros((len(rows), self.longest), np.int32)
        going = np.arange(len(rows))
        table = np.ascontiguousarray(situations["distances"][rows])
        strides = self.geometry.strides[FIRST_SYMBOL:]
        places = self.places(situations, rows) + going * table.shape[1]
        onward = self._onward(situations, rows)
        for number in range(self.longest):
            nearer = table.take(places + strides[:, None]) < table.take(places)
            (kept,) = nearer.any(axis=0).nonzero()
            if not len(kept):
                break
            going = going[kept]
            move = nearer.argmax(axis=0)[kept]
            moves[going, number] = FIRST_SYMBOL + move
            places = places[kept] + strides[move]
            places += self.area * onward.take(places).astype(np.intp)
        return moves

    def _onward(self, situations: Situations, rows: Indices) -> Kinds:
        """[rows, layers, cells]: how many layers further on it leads to enter each cell."""
        onward = np.zeros((len(rows), self.layers, self.area), np.uint8)
        keys = self.tiles.keys
        if keys:
            gives = self.tiles.gives.take(situations["kinds"][rows])
            onward[:] = gives[:, None] & ~np.arange(self.layers, dtype=np.uint8)[:, None]
        for layer in range(self.layers - (1 << keys)):
            onward[np.arange(len(rows)), layer, situations["goals"][rows, layer >> keys]] = (
                1 << keys
            )
        return onward
