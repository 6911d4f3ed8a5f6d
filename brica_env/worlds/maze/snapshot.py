"""A maze in letters, as users write it, and an episode as plain data for its pictures."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...errors import InputError
from ..perceived import ROLES
from .tiles import FIRST_TILE, WALL, Kinds, TileSet

GOALS = "goals:"


def lines_of(tiles: TileSet, codes: Kinds, goals: Sequence[int], gap: str = " ") -> list[str]:
    """A line for each row of codes, and one that names the kinds of `goals`, if there are any."""
    width = max(map(len, tiles.letters))
    gap = gap if width == 1 else " "
    lines = [gap.join(tiles.letters[code].ljust(width) for code in row).rstrip() for row in codes]
    return lines + [f"{GOALS} {', '.join(tiles.names[kind] for kind in goals)}"] * bool(goals)


def read_map(
    text: object, shape: tuple[int, int], tiles: TileSet, count: int
) -> tuple[Kinds, int, list[int]]:
    """The kind of each cell, the Listener's cell, and the cells of `count` goals.

    Spaces, empty lines and the outer wall may be there or not.
    """
    if not isinstance(text, str):
        raise InputError(f"a map is text with a line for each row, not {text!r:.80}")
    lines = [line.strip() for line in text.removeprefix("\ufeff").splitlines() if line.strip()]
    listed = [line for line in lines if line.lower().startswith(GOALS)]
    codes = _codes([line for line in lines if line not in listed], shape, tiles)
    kinds = codes % tiles.kinds
    starts = np.flatnonzero(codes >= tiles.listener).tolist()
    goals = np.flatnonzero((codes >= tiles.goal) & (codes < tiles.listener)).tolist()
    for kind in tiles.targets:
        if (kinds == kind).sum() > 1:
            raise InputError(f"the map has {tiles.letters[kind]!r} twice; a target comes only once")
    if listed:
        named = [name.strip() for name in ",".join(s[len(GOALS) :] for s in listed).split(",")]
        cells = [_cell_of(" ".join(name.split()), kinds, tiles) for name in named if name]
        if len(cells) != count or len(set(cells)) != count or not set(goals) <= set(cells):
            raise InputError(
                f"{GOALS!r} must name {count} of the targets, and any that is in capitals"
            )
        goals = cells
    if count > 1 and not listed:
        raise InputError(f"the goals have an order; name {count} in a line such as '{GOALS} a, b'")
    if len(starts) != 1 or len(goals) != count:
        raise InputError("a map needs one @ for the Listener, and one capital for the goal")
    return kinds, starts[0], goals


def _codes(lines: list[str], shape: tuple[int, int], tiles: TileSet) -> Kinds:
    height, width = shape
    own = tiles.letters[FIRST_TILE : len(tiles.names)]
    known = {letter: code for code, letter in enumerate([".", "#", *own])}
    known |= {tiles.letters[kind].upper(): kind + tiles.goal for kind in tiles.targets.tolist()}
    known["@"] = tiles.listener
    longest_first = sorted(known, key=len, reverse=True)
    rows = [re.findall("|".join([*map(re.escape, longest_first), r"\S"]), line) for line in lines]
    for stray in sorted({letter for row in rows for letter in row} - known.keys()):
        raise InputError(
            f"the map has {stray!r}; use . for floor, # for a wall, @ for the Listener and one of"
            f" {' '.join(own)} for a tile, as a capital for the goal"
        )
    if len(rows) == height + 2 and set(rows[0] + rows[-1]) == {"#"}:
        rows = [row[row[0] == "#" : len(row) - (row[-1] == "#")] for row in rows[1:-1]]
    if len(rows) != height or any(len(row) != width for row in rows):
        raise InputError(
            f"the map has rows of {[len(row) for row in rows]} cells; give {height} rows of"
            f" {width}, or another `size`"
        )
    inner = np.array([[known[letter] for letter in row] for row in rows], np.uint8)
    return np.pad(inner, 1, constant_values=WALL).ravel()


def _cell_of(name: str, kinds: Kinds, tiles: TileSet) -> int:
    letters = tiles.letters[: len(tiles.names)]
    kind = letters.index(name.lower()) if name.lower() in letters else tiles.kind_of(name)
    if not tiles.is_target[kind] or kind not in kinds:
        raise InputError(f"{name!r} is no target on the map; name one that is")
    return int((kinds == kind).argmax())


# An episode of the maze as plain data, from which its pictures are drawn.


if TYPE_CHECKING:
    from .world import Maze


class Snapshot(NamedTuple):
    """Cells are numbers that include the outer wall. Each of `trail`, `maps` and `stages` has an
    entry for the start, and one after each move, even a move that failed.

    Attributes:
        goals: Their cells, in order.
        trail: The Listener's cell.
        maps: The kind of each cell.
        stages: How many goals have been passed.
    """

    goals: tuple[int, ...]
    trail: tuple[int, ...]
    maps: tuple[bytes, ...]
    stages: tuple[int, ...]

    @property
    def wanted(self) -> list[int]:
        """The kinds of the goals."""
        return [self.maps[0][cell] for cell in self.goals]

    def kinds(self, maze: "Maze", viewer: str | None, moves: int = -1) -> Kinds:
        """The map after some moves, without the tiles that a role cannot see."""
        kinds = np.frombuffer(self.maps[moves], np.uint8)
        return maze.tile_set.seen[ROLES.index(viewer)][kinds] if viewer else kinds.copy()

    def held(self, maze: "Maze", viewer: str | None, moves: int) -> list[int]:
        """The kinds that have been picked up after some moves, of those that a role can see."""
        first, now = (self.kinds(maze, viewer, number) for number in (0, moves))
        gone = (int(first[cell]) for cell in self.trail if first[cell] != now[cell])
        return [kind for kind in dict.fromkeys(gone) if maze.tile_set.is_picked_up[kind]]

    def lines(self, maze: "Maze", viewer: str | None) -> list[str]:
        """What a role sees at the end, or else everything, in the letters of text observations."""
        tiles = maze.tile_set
        codes = self.kinds(maze, viewer)
        side = maze.shape[1] + 2
        if viewer == "listener":
            reach = maze.view // 2
            row, column = divmod(self.trail[-1], side)
            padded = np.pad(codes.reshape(-1, side), reach, constant_values=WALL)
            codes = padded[row : row + maze.view, column : column + maze.view]
            side = maze.view
        else:
            if maze.shows_goal_to(viewer):
                codes[self.goals[self.stages[-1]]] += tiles.goal
            if not (maze.two_way and viewer):
                codes[self.trail[-1]] += tiles.listener
        is_listed = maze.lists_goals and viewer in (None, maze.told)
        return lines_of(tiles, codes.reshape(-1, side), self.wanted if is_listed else [])
