"""The maze as a world: its options, its levels, and what moves and reports do."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...arrays import Indices, Mask, Tokens, flat_view, widen
from ...errors import InputError
from ...options import about, check_options
from ...vocabulary import FIRST_SYMBOL
from ..grounded import Cells, GroundedWorld, Situations
from ..paths import MOVES, Paths, Space
from ..scene import Moment, Scene
from . import cells
from .geometry import Geometry
from .maps import SHARES, UNREACHABLE, WALLS, distances_to, draw_walls, in_split
from .placing import Placed, place
from .reports import REPORT_WORDS, locate, nearest_object
from .writing import read_map

if TYPE_CHECKING:
    from ...drawing.painter import Box, Painter, Strokes

option = about("maze")
MAPS_AT_ONCE = 1024
HOPELESS = 500
"""Options are refused if fewer than one map in this many can be played."""


class Snapshot(NamedTuple):
    """An episode's map, as cell numbers that include the outer wall."""

    kinds: tuple[int, ...]
    goal: int
    trail: tuple[int, ...]
    """The start, and the Listener's cell after each move, even one that failed."""


@dataclass(frozen=True)
class Maze(GroundedWorld):
    """The Listener must end a walk on the goal, by any route. A level is a set of options."""

    name: str = "maze"
    size: int = option(9, "the cells along a side, without the outer wall", 5, 21)
    walls: str = option("rooms", "how the map is divided", *WALLS)
    objects: int = option(8, "coloured objects, of which one is the goal", 2, len(cells.COLOURS))
    view: int = option(3, "the odd side of the square that the Listener sees", 1, 21)
    slip: float = option(0.0, "the chance that a move fails", 0.0, 1.0)
    rounds: int = option(3, "the most rounds, each an utterance and a walk", 1, 20)
    two_way: bool = option(
        False, "the Speaker cannot see the Listener, who reports first", False, True
    )
    space: Space = field(default_factory=Space)

    actions: ClassVar = Paths.actions  # type: ignore[misc]
    keys: ClassVar = Paths.keys  # type: ignore[misc]
    cell_letters: ClassVar = cells.LETTERS  # type: ignore[misc]

    def __post_init__(self) -> None:
        check_options(self)
        if self.view % 2 == 0:
            raise InputError(
                f"the Listener is in the middle of its view; give an odd `view={self.view + 1}`"
            )
        if self.slip == 1:
            raise InputError("with `slip=1` no move would ever be made; give less, such as 0.1")
        if self.two_way and self.view == 1:
            raise InputError("in a two-way maze the Listener must see around it; give `view=3`")
        vars(self).update(
            sides=(self.size, self.view),
            cell_features=cells.features(self.objects),
            feature_names=("wall", *list(cells.COLOURS)[: self.objects], "goal", "listener"),
            report_words=REPORT_WORDS[: len(MOVES) + self.objects] if self.two_way else (),
            report_limit=self.view + 1 if self.two_way else 0,
        )

    def for_routes(self, space: Space) -> Self:
        return replace(self, space=space)

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(self.size, self.view, self.space)

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        area = (self.size + 2) ** 2
        fields = [
            ("position", np.intp),
            ("goal", np.intp),
            ("origin", np.intp),  # Where the round's target begins.
            ("expected", np.intp),  # Where it ends.
            ("moves", np.intp),
            ("objects", np.intp, self.objects),  # The cell of each colour.
            ("distances", np.int16, area),
            ("trail", np.int16, self.rounds * (self.space.longest + 1) + 1),
            ("kinds", np.int8, area),
        ]
        return np.dtype(fields, align=True)

    def sample(self, count: int, split: str, seed: int, rng: np.random.Generator) -> Situations:
        low, high = SHARES[split]
        parts = []
        drawn = found = 0
        while found < count:
            if drawn > HOPELESS * (found + 1) / (high - low):
                raise InputError(
                    f"hardly any map has room for {self.objects} objects that the teacher can lead"
                    " to; give fewer `objects`, more `rounds`, or a language with more segments"
                )
            rate = (found + 1) / drawn if drawn else high - low
            size = min(int(1.1 * (count - found) / rate) + 4, MAPS_AT_ONCE)
            placed = self._placed(size, rng)
            parts.append(placed.rows(in_split(placed.walls, placed.objects, split, seed)))
            drawn += size
            found += len(parts[-1].starts)
        walls, starts, objects = (np.concatenate(part)[:count] for part in zip(*parts, strict=True))
        goals = objects[np.arange(count), rng.integers(self.objects, size=count)]
        situations = self._furnished(walls, objects, goals)
        situations["position"] = situations["trail"][:, 0] = starts
        return situations

    def _placed(self, count: int, rng: np.random.Generator) -> Placed:
        walls = draw_walls(count, self.size, self.walls, rng)
        placed = place(self.geometry, walls, self.objects, self.rounds, rng)
        if not self.two_way:
            return placed
        # The first report needs an object in view.
        up, right = self.geometry.offsets(placed.starts[:, None], placed.objects)
        return placed.rows(np.maximum(abs(up), abs(right)).min(axis=1) <= self.view // 2)

    def parse(self, text: str) -> Situations:
        walls, objects, goal, start = read_map(text, self.size, self.objects)
        situations = self._furnished(walls[None], objects[None], np.array([goal]))
        if situations["distances"][0, start] == UNREACHABLE:
            raise InputError("walls shut the Listener off from the goal; open a way in the map")
        situations["position"] = situations["trail"][:, 0] = start
        return situations

    def write(self, situations: Situations) -> list[str]:
        codes = self._map(situations, with_listener=True).reshape(-1, self.size, self.size)
        return ["\n".join(map("".join, rows)) for rows in np.array(list(cells.LETTERS))[codes]]

    def meanings_of(self, situations: Situations) -> dict[str, list[list[object]]]:
        up, right = self.geometry.offsets(situations["position"], situations["goal"])
        kinds = situations["kinds"][np.arange(len(situations)), situations["goal"]]
        return {"offset": np.column_stack([right, up]).tolist(), "colour": kinds[:, None].tolist()}

    def _furnished(self, walls: Mask, objects: Indices, goals: Indices) -> Situations:
        situations = np.zeros(len(walls), self.dtype)
        kinds = cells.FIRST_OBJECT + np.arange(self.objects)
        np.put_along_axis(situations["kinds"], objects, kinds, axis=1)
        situations["kinds"][walls] = cells.WALL
        situations["objects"] = objects
        situations["goal"] = goals
        situations["distances"] = distances_to(goals, walls, self.geometry.side)
        return situations

    def move(
        self, situations: Situations, rows: Indices, actions: Tokens, rng: np.random.Generator
    ) -> None:
        here = situations["position"][rows]
        there = here + self.geometry.strides[actions]
        fails = situations["kinds"][rows, there] == cells.WALL
        if self.slip:
            fails |= rng.random(len(rows)) < self.slip
        situations["position"][rows] = reached = np.where(fails, here, there)
        situations["moves"][rows] = moves = situations["moves"][rows] + 1
        situations["trail"][rows, moves] = reached

    def distances(self, situations: Situations, rows: Indices) -> Indices:
        return np.asarray(situations["distances"][rows, situations["position"][rows]], np.intp)

    def shortens(self, situations: Situations, rows: Indices) -> Mask:
        around = situations["position"][rows, None] + self.geometry.strides[FIRST_SYMBOL:]
        left = self.distances(situations, rows)
        return np.asarray(situations["distances"][rows[:, None], around] < left[:, None])

    def whereabouts(self, situations: Situations, rows: Indices) -> Indices:
        return np.searchsorted(self.geometry.inner, situations["position"][rows])

    def plan(self, situations: Situations, rows: Indices, reports: Tokens) -> Tokens:
        """Without a report that it can read, a two-way Speaker assumes that it was obeyed."""
        origins = situations["position"][rows]
        if self.two_way:
            origins = locate(self.geometry, situations["objects"][rows], reports)
            is_floor = situations["kinds"][rows, origins] != cells.WALL
            origins = np.where(is_floor, origins, situations["expected"][rows])
        segments, ends = self.geometry.routes(situations["distances"], rows, origins)
        situations["origin"][rows] = origins
        situations["expected"][rows] = ends
        return self.space.actions(segments)

    def report(self, situations: Situations, rows: Indices) -> Tokens:
        positions = situations["position"][rows]
        return nearest_object(self.geometry, positions, situations["objects"][rows], self.view)

    def remainder(self, situations: Situations, rows: Indices, targets: Tokens) -> Tokens:
        """The rest of the target, so that a slip is made good. Off it, the way to the goal."""
        geometry = self.geometry
        positions = situations["position"][rows]
        targets = widen(targets, self.space.longest + 1)
        strides = geometry.strides[targets]
        route = situations["origin"][rows, None] + np.cumsum(strides, axis=1) - strides
        is_here = route == positions[:, None]
        ahead = is_here.argmax(axis=1)[:, None] + np.arange(self.space.longest)
        rest = np.take_along_axis(targets, np.minimum(ahead, self.space.longest), axis=1)
        afresh = self.space.actions(geometry.routes(situations["distances"], rows, positions)[0])
        return np.where(is_here.any(axis=1)[:, None], rest, afresh)

    def perceive(self, situations: Situations, role: int) -> Cells:
        if role:
            windows = self.geometry.windows.take(situations["position"], axis=0)
            kinds, down, _ = flat_view(situations["kinds"])
            return kinds.take(windows + down * np.arange(len(situations))[:, None])
        return self._map(situations, with_listener=not self.two_way)

    def _map(self, situations: Situations, with_listener: bool) -> Cells:
        rows = np.arange(len(situations))
        codes = situations["kinds"].copy()
        codes[rows, situations["goal"]] += cells.GOAL
        if with_listener:
            codes[rows, situations["position"]] += cells.LISTENER
        side = self.geometry.side
        return codes.reshape(-1, side, side)[:, 1:-1, 1:-1].reshape(len(rows), -1)

    def tiles(self, pixels: int) -> NDArray[np.uint8]:
        return cells.tiles(pixels)

    def snapshot(self, situation: np.void, moves: int) -> Snapshot:
        trail = situation["trail"][: moves + 1].tolist()
        return Snapshot(tuple(situation["kinds"].tolist()), int(situation["goal"]), tuple(trail))

    def draw(self, painter: "Painter", box: "Box", scene: Scene, moment: Moment) -> None:
        from .view import MazeView

        MazeView(painter, box, scene, self).draw(moment)

    def draw_text(self, scene: Scene) -> list[str]:
        """The map in the letters of text observations."""
        assert isinstance(scene.situation, Snapshot)
        kinds, goal, trail = scene.situation
        codes = np.array(kinds)
        side = self.geometry.side
        if scene.viewer == "listener":
            codes = codes[self.geometry.windows[trail[-1]]]
            side = self.view
        else:
            codes[goal] += cells.GOAL
            if not (self.two_way and scene.viewer):
                codes[trail[-1]] += cells.LISTENER
        return [" ".join(cells.LETTERS[code] for code in row) for row in codes.reshape(-1, side)]

    def signs(self) -> Mapping[str, "Strokes"]:
        return Paths().signs()


LEVELS = (
    Maze("maze-open", size=5, walls="open", objects=4, rounds=1),
    Maze("maze-rooms"),
    Maze("maze-corridors", size=13, walls="corridors", view=5, slip=0.1),
    Maze("maze-two-way", size=13, walls="corridors", view=5, slip=0.1, two_way=True),
)
