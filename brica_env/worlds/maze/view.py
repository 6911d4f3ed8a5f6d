"""The picture of a maze: the map, the Listener's field of view and its trail."""

import math
from itertools import pairwise, product

import numpy as np

from ...drawing import BAD, INK, WHITE, round_colour
from ...drawing.painter import CROSS, Box, Painter, Point, tint
from ..grid_view import draw_listener, mood
from ..paths import MOVES
from ..perceived import ROLES
from ..scene import Moment, Scene
from .snapshot import Snapshot
from .tiles import FIRST_TILE, SHAPES, WALL, Tile
from .world import Maze

STONE = "#39415a"
SHADE = "#dde1ea"
LIGHT = "#fffbe6"
GOLD = "#e9a800"
BORDER = 0.35
"""The outer wall's thickness, in cells."""
TRAY = 52
"""The height of the strip that lists the goals and what is held, in pixels."""


class MazeView:
    """The map or, for a Listener that sees only part of it, that part. Points are (column, row)."""

    def __init__(self, painter: Painter, box: Box, scene: Scene, maze: Maze) -> None:
        assert isinstance(scene.situation, Snapshot)
        self.painter = painter
        self.snapshot = scene.situation
        x, y, width, height = box
        self.has_tray = maze.lists_goals or maze.shows_held_to(None)
        self.tray = x, y + height - TRAY + 6, width, TRAY - 6
        self.box = (x + TRAY / 2, y, width - TRAY, height - TRAY) if self.has_tray else box
        self.scene = scene
        self.maze = maze
        rows, columns = maze.shape
        side = columns + 2
        self.kinds = np.zeros((side, rows + 2), np.uint8)
        self.goals = [divmod(cell, side)[::-1] for cell in scene.situation.goals]
        self.trail = [divmod(cell, side)[::-1] for cell in scene.situation.trail]
        self.cell = self.box[2] / (max(maze.shape) + 2 * BORDER)
        self.shows_window = scene.viewer == "listener" and maze.view // 2 < max(maze.shape) - 1
        if not self.shows_window:  # A rectangle lies in the middle of the square.
            x, y, width, height = self.box
            across, down = ((max(maze.shape) - cells) * self.cell for cells in (columns, rows))
            self.box = x + across / 2, y + down / 2, width - across, height - down
        self.corner = (1 - BORDER, 1 - BORDER)

    def at(self, point: Point, within: float = 0.5) -> Point:
        """From cells to pixels. By default it is the cell's middle."""
        x, y = (point[axis] - self.corner[axis] + within for axis in (0, 1))
        return self.box[0] + x * self.cell, self.box[1] + y * self.cell

    def draw(self, moment: Moment) -> None:
        scene = self.scene
        made = len(self.trail) - 1 - len(scene.moves) + moment.moves
        here = self.trail[round(made)]
        done = math.floor(made)
        kinds = self.snapshot.kinds(self.maze, scene.viewer, done)
        self.kinds = kinds.reshape(self.kinds.T.shape).T
        if self.has_tray:
            self._tray(done)
        reach = self.maze.view // 2
        in_view = set(product(*(range(c - reach, c + reach + 1) for c in here)))
        self.painter.box(self.box, STONE, 14)
        if self.shows_window:
            self.cell = self.box[2] / (self.maze.view + 2 * BORDER)
            self.corner = here[0] - reach - BORDER, here[1] - reach - BORDER
            self._cells(in_view, in_view)
            self._objects(in_view, are_blocks=True)
            self._objects(in_view)
            self._listener(here, moment)
            return
        is_hidden = self.maze.two_way and scene.viewer == "speaker"
        everywhere = set(product(*(range(1, cells - 1) for cells in self.kinds.shape)))
        seen = self.maze.tile_set.seen[ROLES.index("listener")]
        lit = {cell for cell in in_view & everywhere if seen[self._kind(cell)] == self._kind(cell)}
        self._cells(everywhere, set() if is_hidden else lit)
        self._objects(everywhere, are_blocks=True)
        goal = self.goals[self.snapshot.stages[done]]
        shows_goal = self.maze.shows_goal_to(scene.viewer)
        if shows_goal:
            self.painter.disc(self.at(goal), self.cell * 0.5, GOLD)
            self.painter.disc(self.at(goal), self.cell * 0.43, tint(GOLD, 0.25))
        if not is_hidden:
            if lit != everywhere:
                self._frame(lit)
            self._trail(made)
        self._objects(everywhere)
        if not is_hidden:
            self._listener(self._place(made), moment)
        if shows_goal:
            self._flag(goal)

    def _kind(self, cell: tuple[int, ...]) -> int:
        is_inside = all(0 <= at < size for at, size in zip(cell, self.kinds.shape, strict=True))
        return int(self.kinds[cell]) if is_inside else WALL

    def _cells(self, cells: set[tuple[int, ...]], lit: set[tuple[int, ...]]) -> None:
        """Floor is light where the Listener sees it, and shaded elsewhere."""
        for column, row in sorted(cells):
            x, y = self.at((column, row), 0)
            is_lit = (column, row) in lit
            if self._kind((column, row)) != WALL:
                fill = LIGHT if is_lit else SHADE
                self.painter.box((x, y, self.cell + 0.5, self.cell + 0.5), "#c9cedb")
                self.painter.box((x + 0.5, y + 0.5, self.cell - 0.5, self.cell - 0.5), fill)
            elif is_lit:
                self.painter.box((x, y, self.cell + 0.5, self.cell + 0.5), tint(STONE, 0.75))

    def _frame(self, cells: set[tuple[int, ...]]) -> None:
        """The outline of what the Listener sees. A tile that is hidden from it lies outside."""
        for (column, row), (right, down) in product(sorted(cells), MOVES.values()):
            if (column + right, row + down) not in cells:
                x, y = column + right / 2, row + down / 2
                ends = (
                    self.at((x - down / 2, y - right / 2)),
                    self.at((x + down / 2, y + right / 2)),
                )
                self.painter.line(ends, 3, "#ffd34d")

    def _tile(self, kind: int) -> Tile:
        return self.maze.tile_set.tiles[kind - FIRST_TILE]

    def _objects(self, cells: set[tuple[int, ...]], are_blocks: bool = False) -> None:
        """Blocks lie under the trail, and other shapes above it."""
        for column, row in sorted(cells):
            kind = self._kind((column, row))
            if kind >= FIRST_TILE and (self._tile(kind).shape == "block") == are_blocks:
                self._draw_tile(self._tile(kind), self.at((column, row)), self.cell)

    def _draw_tile(self, tile: Tile, at: Point, size: float) -> None:
        x, y = at
        if tile.shape == "block":
            self.painter.box(
                (x - size * 0.47, y - size * 0.47, size * 0.94, size * 0.94), tile.colour, 3
            )
            return
        corners = [(x + u * 0.31 * size, y + v * 0.31 * size) for u, v in SHAPES[tile.shape]]
        self.painter.line([*corners, corners[0]], size * 0.09, WHITE)
        self.painter.polygon(corners, tile.colour)

    def _tray(self, done: int) -> None:
        """The goals, for the role that is told them, and what the Listener holds."""
        maze = self.maze
        viewer = self.scene.viewer
        x, y, width, height = self.tray
        lists = {}
        if maze.lists_goals and viewer in (None, maze.told):
            lists[f"The {maze.told.title()} is told"] = self.snapshot.wanted
        if maze.shows_held_to(viewer):
            lists["Held"] = self.snapshot.held(maze, viewer, done)
        if lists:
            self.painter.box(self.tray, SHADE, 10)
        x += 14
        for title, kinds in lists.items():
            self.painter.text(title, (x, y + height / 2), 15, INK)
            x += self.painter.measure(title, 15) + 6
            size = min(height, width / 3 / max(1, len(kinds)))
            for kind in kinds:
                self._draw_tile(self._tile(kind), (x + size / 2, y + height / 2), size)
                x += size * 0.9
            x += 30

    def _flag(self, goal: Point) -> None:
        x, y = self.at(goal)
        x, top, size = x + self.cell * 0.34, y - self.cell * 0.72, self.cell * 0.62
        cloth = [(x, top), (x + size * 0.7, top + size * 0.25), (x, top + size * 0.5)]
        self.painter.polygon(cloth, GOLD)
        self.painter.line([(x, top), (x, top + size)], max(1.5, size * 0.08), INK)

    def _place(self, made: float) -> Point:
        """Where the Listener is after some moves, of which the last may be under way."""
        (x, y), (u, v) = self.trail[math.floor(made)], self.trail[math.ceil(made)]
        return x + (u - x) * (made % 1), y + (v - y) * (made % 1)

    def _trail(self, made: float) -> None:
        """Each round has its colour. A cross marks a move that failed."""
        width = self.cell * 0.2
        moves = [(n, move) for n, played in enumerate(self.scene.rounds) for move in played.moves]
        steps = list(zip(moves, pairwise(self.trail), strict=True))[: math.ceil(made)]
        for index, ((number, _), (start, _)) in enumerate(steps):
            ends = self.at(start), self.at(self._place(min(made, index + 1)))
            self.painter.line(ends, width, round_colour(number))
        self.painter.disc(self.at(self.trail[0]), width * 0.95, round_colour(0))
        self.painter.disc(self.at(self.trail[0]), width * 0.5, WHITE)
        for (_, move), (start, end) in steps:
            if start == end:
                right, up = MOVES[move]
                at = self.at((start[0] + right * 0.45, start[1] - up * 0.45))
                self.painter.disc(at, self.cell * 0.17, BAD)
                self.painter.glyph(CROSS, at, self.cell * 0.08, WHITE)

    def _listener(self, place: Point, moment: Moment) -> None:
        """It stands aside on an object, so that both can be seen."""
        walked = self.scene.moves[: math.ceil(moment.moves)]
        facing = MOVES[walked[-1]] if walked and not moment.verdict else (0, 0)
        radius = self.cell * 0.33
        if place[0] % 1 == place[1] % 1 == 0 and self._kind(tuple(map(int, place))) >= FIRST_TILE:
            place = place[0] - 0.22, place[1] + 0.22
            radius *= 0.8
        draw_listener(self.painter, self.at(place), radius, facing, mood(self.scene, moment))
