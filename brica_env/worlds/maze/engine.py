"""A level as the game plays it: what each role sees, and what the teacher knows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Indices, Tokens, closed_up, flat_view, widen
from ...errors import InputError
from ...vocabulary import FIRST_SYMBOL
from ..paths import MOVES, Space
from ..perceived import ROLES, UNREACHABLE, Engine, Meanings, Situations
from ..splits import Split
from .board import Board
from .dealing import Dealer
from .search import Geometry
from .snapshot import Snapshot, lines_of, read_map
from .tiles import COLOURS, FIRST_TILE, Kinds
from .world import Maze

SPEAKER, LISTENER = range(len(ROLES))


class MazeEngine(Board, Engine):
    """It takes the arguments of `Board`, and the names of the targets that are held out."""

    def __init__(self, maze: Maze, space: Space, longest: int, holdout: Iterable[str] = ()) -> None:
        super().__init__(maze, space, longest)
        self._dealer = Dealer(self, holdout)
        self._hides = [(seen != np.arange(len(seen))).any() for seen in self.tiles.seen]
        self._names_goals = maze.names_goals
        self._marks_goal = maze.shows_goal_to("speaker")
        self._shows_held = [maze.shows_held_to(role) for role in ROLES]
        self._listed_for = ROLES.index(maze.told) if maze.lists_goals else None

    def sample(self, count: int, split: Split, rng: np.random.Generator) -> Situations:
        return self._with_first_walks(self._dealer(count, split, rng))

    def layouts_among(self, situations: Situations) -> int:
        """How many different layouts some episodes have. If none is held out, each counts."""
        layouts = self._dealer.layouts(np.ascontiguousarray(situations["kinds"]))
        return len(np.unique(layouts, axis=0)) if layouts.any() else len(situations)

    def parse(self, written: Any, rng: np.random.Generator) -> Situations:
        kinds, start, goals = read_map(written, self.maze.shape, self.tiles, self.maze.goals)
        situations = self.furnished(kinds[None], np.array([start]), np.array([goals]))
        if situations["distances"][0, start] == UNREACHABLE:
            raise InputError("tiles shut the Listener off from the goal; open a way in the map")
        situations["objects"] = self.objects_on(kinds[None])
        return self._with_first_walks(situations)

    def _with_first_walks(self, situations: Situations) -> Situations:
        """They are planned now, since many at once take hardly longer than a few."""
        if not self.maze.two_way:
            situations["first_walk"] = self._walks(situations, np.arange(len(situations)))
        return situations

    def write(self, situations: Situations) -> list[str]:
        marked = self._map(situations, situations["kinds"].copy(), True, True)
        maps = marked.reshape(-1, *self.maze.shape)
        wanted = situations["wanted"][:, : self.maze.goals * (self.maze.goals > 1)].tolist()
        pairs = zip(maps, wanted, strict=True)
        return ["\n".join(lines_of(self.tiles, codes, goals, "")) for codes, goals in pairs]

    def meanings_of(self, situations: Situations) -> Meanings:
        up, right = self.geometry.offsets(situations["position"], situations["goal"])
        wanted = [[self.tiles.tiles[k - FIRST_TILE] for k in row] for row in situations["wanted"]]
        colours = {code: name for name, code in COLOURS.items()}
        return {
            "offset": [{"right": x, "up": y} for x, y in np.column_stack([right, up]).tolist()],
            "colour": [{"colour": colours.get(own[0].colour, own[0].name)} for own in wanted],
            "goals": [
                {
                    f"goal {number} {part}".strip(): word
                    for number, tile in enumerate(own, 1)
                    for part, word in _parts_of(tile.name).items()
                }
                for own in wanted
            ],
        }

    def move(
        self, situations: Situations, rows: Indices, actions: Tokens, rng: np.random.Generator
    ) -> None:
        slip = self.maze.slip
        self.step(situations, rows, actions, rng.random(len(rows)) < slip if slip else False)

    # The teacher.

    def plan(self, situations: Situations, rows: Indices, reports: Tokens) -> Tokens:
        """Without a report that it can read, a two-way Speaker assumes that it was obeyed."""
        origins = situations["position"][rows]
        if self.maze.two_way:
            origins = locate(self.geometry, situations["objects"][rows], reports)
            is_floor = ~self.tiles.blocks[situations["kinds"][rows, origins]]
            origins = np.where(is_floor, origins, situations["expected"][rows])
            segments, ends = self.geometry.routes(situations["distances"], rows, origins)
            situations["origin"][rows] = origins
            situations["expected"][rows] = ends
            return self.geometry.space.actions(segments)
        situations["origin"][rows] = origins
        if self.maze.told == "speaker":
            return self._true_walks(situations, rows)
        named = (reports[:, :1] - FIRST_SYMBOL) * (reports[:, 1:2] == 0) - (reports[:, 1:2] != 0)
        return self.heading_for(situations, rows, named)

    def _walks(self, situations: Situations, rows: Indices) -> Tokens:
        return (self.way if self._names_goals else self.route)(situations, rows)

    def _true_walks(self, situations: Situations, rows: Indices) -> Tokens:
        if situations["moves"][rows].any():
            return self._walks(situations, rows)
        return np.asarray(situations["first_walk"][rows], np.int32)

    def heading_for(self, situations: Situations, rows: Indices, targets: Indices) -> Tokens:
        """The walks of one who takes [rows, goals] places among the targets for the goals.

        Where those are not different targets of the map, there is no walk.
        """
        cells = situations["objects"][rows[:, None], np.maximum(targets, 0)] * (targets >= 0)
        is_true = (cells == situations["goals"][rows]).all(axis=1)
        is_apart = (np.diff(np.sort(cells, axis=1), axis=1) != 0).all(axis=1)
        (mistaken,) = (cells.all(axis=1) & is_apart & ~is_true).nonzero()
        walks = np.zeros((len(rows), self.longest), np.int32)
        if is_true.any():
            walks[is_true] = self._true_walks(situations, rows[is_true])
        if len(mistaken):
            believed = situations.view(f"V{self.dtype.itemsize}")[rows[mistaken]].view(self.dtype)
            self.aim(believed, cells[mistaken])
            walks[mistaken] = self._walks(believed, np.arange(len(mistaken)))
        return walks

    def report(self, situations: Situations, rows: Indices) -> Tokens:
        """The teacher's reports, in which `report_words[i]` has the id `3 + i`."""
        if not self.maze.two_way:
            goals = np.searchsorted(self.tiles.targets, situations["wanted"][rows])
            return (FIRST_SYMBOL + goals).astype(np.int32)
        positions = situations["position"][rows]
        return nearest_object(self.geometry, positions, situations["objects"][rows], self.maze.view)

    def remainder(self, situations: Situations, rows: Indices, targets: Tokens) -> Tokens:
        """The rest of the target, so that a slip is made good. Off it, the way to the goal."""
        if self._names_goals:
            return self.way(situations, rows)
        targets = widen(targets, self.longest + 1)
        strides = self.geometry.strides[targets]
        route = situations["origin"][rows, None] + np.cumsum(strides, axis=1) - strides
        is_here = route == situations["position"][rows, None]
        ahead = is_here.argmax(axis=1)[:, None] + np.arange(self.longest)
        rest = np.take_along_axis(targets, np.minimum(ahead, self.longest), axis=1)
        return np.where(is_here.any(axis=1)[:, None], rest, self.route(situations, rows))

    # What is seen.

    def perceive(self, situations: Situations, role: int) -> dict[str, NDArray[Any]]:
        seen = self.tiles.seen[role]
        if role == LISTENER:
            windows = self.geometry.windows.take(situations["position"], axis=0)
            kinds, down, _ = flat_view(situations["kinds"])
            windows += down * np.arange(len(situations))[:, None]
            cells = kinds.take(windows)
            view = {"cells": seen.take(cells) if self._hides[role] else cells}
        else:
            kinds = (
                seen.take(situations["kinds"]) if self._hides[role] else situations["kinds"].copy()
            )
            view = {"cells": self._map(situations, kinds, self._marks_goal, not self.maze.two_way)}
        if role == self._listed_for:
            view["goals"] = situations["wanted"]
        if self._shows_held[role]:  # A gap would betray something that the role cannot see.
            held = seen.take(situations["held"])
            view["held"] = closed_up(held) if self.hands > 1 else held
        return view

    def _map(self, situations: Situations, kinds: Kinds, goal: bool, listener: bool) -> Kinds:
        """Mark the next goal and the Listener on some kinds, and leave out the outer wall."""
        rows = np.arange(len(situations))
        if goal:
            kinds[rows, situations["goal"]] += self.tiles.goal
        if listener:
            kinds[rows, situations["position"]] += self.tiles.listener
        return self.geometry.within(kinds).reshape(len(rows), -1)

    def scenery(self, situation: np.void, moves: int) -> dict[str, Any]:
        """The episode is played again along its trail, to find what the map was after each move."""
        trail = situation["trail"][: moves + 1].astype(np.intp)
        kinds = situation["first_kinds" if self.changes else "kinds"]
        again = self.furnished(kinds[None], trail[:1], situation["goals"][None].astype(np.intp))
        row = np.zeros(1, np.intp)
        maps = [kinds.tobytes()]
        stages = [0]
        for move in self._moves_made(situation, moves):
            self.step(again, row, move[None], not move)
            maps.append(again["kinds"].tobytes())
            stages.append(int(again["layer"][0]) >> self.tiles.keys)
        goals = tuple(situation["goals"].tolist())
        scenery = {"situation": Snapshot(goals, tuple(trail.tolist()), tuple(maps), tuple(stages))}
        if again["is_lost"][0]:
            before, after = (own[trail[-1]] for own in maps[-2:])
            what = "stepped on" if self.tiles.ends[before] else "met"
            name = self.tiles.names[before if self.tiles.ends[before] else after]
            return scenery | {"mishap": f"the Listener {what} the {name}"}
        return scenery

    def _moves_made(self, situation: np.void, count: int) -> Indices:
        """The first moves of an episode. One that changed nothing is 0."""
        strides = np.diff(situation["trail"][: count + 1])
        return np.asarray((strides[:, None] == self.geometry.strides).argmax(axis=1))


def _parts_of(name: str) -> dict[str, str]:
    """The words of a tile's name, by what they tell."""
    words = name.split()
    if len(words) == 2 and words[0] in COLOURS:
        return {"colour": words[0], "kind": words[1]}
    return {f"part {place}" * (len(words) > 1): word for place, word in enumerate(words, 1)}


# How the teacher, as the Listener of a two-way maze, says what it sees.
#
# "red left up up" means that the red object is one cell to the left and two up. With no object in
# view, it says nothing.


LEFT, RIGHT, UP, DOWN, FIRST_TARGET = range(FIRST_SYMBOL, FIRST_SYMBOL + len(MOVES) + 1)
"""A direction has the id of its move, and a word for each target follows."""


def nearest_object(geometry: Geometry, positions: Indices, objects: Indices, view: int) -> Tokens:
    """[rows, view] reports, from the Listeners' cells and the [rows, targets] objects' cells."""
    up, right = geometry.offsets(positions[:, None], objects)
    in_view = (np.maximum(abs(up), abs(right)) <= view // 2) & (objects != 0)
    target = np.where(in_view, abs(up) + abs(right), view).argmin(axis=1)[:, None]
    up, right = (np.take_along_axis(offset, target, axis=1) for offset in (up, right))
    place = np.arange(view)
    words = np.select(
        [place == 0, place <= abs(right), place <= abs(right) + abs(up)],
        [FIRST_TARGET + target, np.where(right < 0, LEFT, RIGHT), np.where(up < 0, DOWN, UP)],
    )
    return np.asarray(words * in_view.any(axis=1)[:, None], np.int32)


def locate(geometry: Geometry, objects: Indices, reports: Tokens) -> Indices:
    """The cell that each report implies, or a cell of the outer wall if it implies none."""
    target = reports[:, :1] - FIRST_TARGET
    steps = reports[:, 1:]
    seen = np.take_along_axis(objects, np.maximum(target, 0), axis=1)[:, 0]
    row, column = np.divmod(seen, geometry.side)
    row += (steps == UP).sum(axis=1) - (steps == DOWN).sum(axis=1)
    column += (steps == LEFT).sum(axis=1) - (steps == RIGHT).sum(axis=1)
    is_readable = (target[:, 0] >= 0) & (seen != 0) & (steps < FIRST_TARGET).all(axis=1)
    return np.asarray(geometry.nearest(row, column) * is_readable)


def locate_one(geometry: Geometry, objects: Indices, report: list[int]) -> int:
    """The same for one report, in plain Python."""
    target, *steps = report or [0]
    if target < FIRST_TARGET or max(steps, default=0) >= FIRST_TARGET:
        return 0
    seen = int(objects[target - FIRST_TARGET])
    row = seen // geometry.side + steps.count(UP) - steps.count(DOWN)
    column = seen % geometry.side + steps.count(LEFT) - steps.count(RIGHT)
    is_inside = seen and 0 <= row < geometry.shape[0] + 2 and 0 <= column < geometry.side
    return row * geometry.side + column if is_inside else 0
