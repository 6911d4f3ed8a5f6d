"""Batches of maps as a level changes them: blank ones to fill in, and those that are in play."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Indices, Mask, Tokens
from ...errors import InputError, check_choice, check_float, check_int
from ...vocabulary import FIRST_SYMBOL
from ..paths import MOVES
from .search import Geometry, within_reach
from .tiles import FIRST_TILE, FLOOR, WALL, Kinds, TileSet, cells_with
from .walls import WALLS, draw_walls

Tiles = str | Sequence[str] | Indices
"""A tile's name, some names, or for each map some places in the level's `tiles`."""


class _Batch:
    """Many maps of one level. `Maps` describes the attributes."""

    def __init__(self, kinds: Kinds, tiles: TileSet, geometry: Geometry) -> None:
        self.kinds = kinds
        self.count = len(kinds)
        self.shape = self.count, *geometry.shape
        self.rows = np.arange(self.shape[1])[:, None]
        self.columns = np.arange(self.shape[2])
        self._tiles = tiles
        self._geometry = geometry

    def has(self, tile: str) -> Mask:
        """Where the maps have a tile, or "floor" or "wall"."""
        return self._geometry.within(self.kinds == self._tiles.kind_of(tile))

    def fill(self, tile: str, where: ArrayLike = True) -> None:
        """Put a tile on all of some cells, whatever they held."""
        self._cover(self._tiles.kind_of(tile), self._cells(where))

    def _cover(self, kind: int, cells: Mask) -> None:
        self.kinds *= ~cells
        self.kinds += np.uint8(kind) * cells

    def _cells(self, where: ArrayLike) -> Mask:
        """A `where` as [count or 1, cells], with the outer wall."""
        region = np.asarray(where)
        fits = all(a in (1, b) for a, b in zip(region.shape[::-1], self.shape[::-1], strict=False))
        if region.dtype != bool or region.ndim > 3 or not fits:
            raise InputError(
                f"`where` is {region.dtype} of shape {region.shape}; give booleans that broadcast"
                " to [maps, rows, columns], such as maps.columns < maps.number(2, 4)"
            )
        cells = np.zeros_like(self.kinds[: len(region) if region.ndim == 3 else 1], bool)
        self._geometry.within(cells)[:] = region
        return cells


class MapsInPlay(_Batch):
    """The maps on which Listeners have just moved, for `Maze.after_move`.

    It has `count`, `shape`, `rows`, `columns`, `has` and `fill`, as `Maps` has.
    """

    def __init__(
        self,
        kinds: Kinds,
        tiles: TileSet,
        geometry: Geometry,
        positions: Indices,
        moves: Tokens,
        advance: Callable[[Indices, Tokens], None],
    ) -> None:
        super().__init__(kinds, tiles, geometry)
        self._positions = positions
        self._moves = moves
        self._advance = advance

    @property
    def listener(self) -> Mask:
        """Where each map's Listener is."""
        return self._geometry.within((np.arange(self._geometry.area)[:, None] == self._positions).T)

    def is_on(self, tile: str) -> Mask:
        """[count, 1, 1]: whether each Listener stands on a tile."""
        under = self.kinds[np.arange(self.count), self._positions]
        return np.asarray(under == self._tiles.kind_of(tile))[:, None, None]

    def push(self, which: ArrayLike, move: str | None = None) -> Mask:
        """Move some Listeners by one cell, as if they had walked. Returns which of them moved.

        Args:
            which: A boolean for each map, such as `is_on` returns.
            move: "LEFT", "RIGHT", "UP" or "DOWN". By default it is the one that each has just made.
        """
        is_pushed = np.asarray(which)
        if is_pushed.dtype != bool or is_pushed.size != self.count:
            raise InputError("`push` takes a boolean for each map, such as maps.is_on('ice')")
        rows = np.flatnonzero(is_pushed)
        before = self._positions.copy()
        given = self._moves[rows] if move is None else np.full(len(rows), _id_of(move), np.int32)
        self._advance(rows, given)
        return np.asarray(self._positions != before)[:, None, None]

    def shifted(self, where: ArrayLike, move: str) -> Mask:
        """Some cells' neighbours to the "LEFT", "RIGHT", "UP" or "DOWN", within the map."""
        stride = self._geometry.strides[_id_of(move)]
        return self._geometry.within(np.roll(self._cells(where), stride, axis=1))


def _id_of(move: str) -> int:
    return FIRST_SYMBOL + list(MOVES).index(check_choice("move", move, MOVES))


class Maps(_Batch):
    """Many maps, which are all made at once. They start as floor with a wall around it.

    A `where` is a boolean array that broadcasts to `shape`, such as `maps.columns < 3`. A map on
    which something finds no room is thrown away.

    Attributes:
        count: The number of maps.
        shape: (count, rows, columns), without the outer wall.
        rows: [rows, 1]. Each cell's row, from 0 at the top.
        columns: [columns]. Each cell's column, from 0 on the left.
    """

    def __init__(
        self, count: int, tiles: TileSet, geometry: Geometry, rounds: int, rng: np.random.Generator
    ) -> None:
        super().__init__(np.full((count, geometry.area), WALL, np.uint8), tiles, geometry)
        geometry.within(self.kinds)[:] = FLOOR
        self._rounds = rounds
        self._rng = rng
        self.starts: Indices | None = None
        self.is_whole = np.ones(count, bool)
        self.is_within_reach = False
        """Whether the teacher is known to reach every target."""

    def number(self, low: int, high: int) -> Indices:
        """For each map a random whole number from `low` to `high`, as a [count, 1, 1] array."""
        return self._rng.integers(low, high, (self.count, 1, 1), endpoint=True)

    def scatter(self, tile: str, share: float) -> None:
        """Put a tile on each cell of the floor, with some chance."""
        is_hit = self._rng.random(self.kinds.shape, np.float32) < check_float("share", share, 0, 1)
        if self.starts is not None:
            is_hit[np.arange(self.count), self.starts] = False
        self._cover(self._tiles.kind_of(tile), is_hit & (self.kinds == FLOOR))

    def add_walls(self, style: str) -> None:
        """Divide the maps at random into "rooms" or "corridors". With "open" nothing is added."""
        style = check_choice("walls", style, WALLS)
        self._cover(WALL, draw_walls(self.count, self._geometry.shape, style, self._rng))

    def put(self, tiles: Tiles, where: ArrayLike = True, on: str = "floor") -> None:
        """Put each of some tiles on a random cell of its own, in the place of an `on` tile."""
        kinds = self._kinds_of(tiles)
        np.put_along_axis(self.kinds, self._pick(kinds.shape[1], where, on), kinds, axis=1)
        self.is_within_reach = False

    def start(self, where: ArrayLike = True) -> None:
        """Let the Listener start on a random cell of the floor. By default it starts anywhere."""
        self.starts = None
        self.starts = self._pick(1, where, "floor")[:, 0]
        self.is_within_reach = False

    def put_within_reach(self, tiles: Tiles, nearest: int = 1) -> None:
        """Put each tile on a random cell of the floor that the teacher's routes can lead to.

        The cells are at least `nearest` moves from the start, and no key is needed to get there.
        Fewer maps are thrown away than with `put`.
        """
        kinds = self._kinds_of(tiles)
        nearest = check_int("nearest", nearest, 1)
        is_taken = self.kinds != FLOOR
        if self.starts is None:
            self.starts = (self._rng.random(is_taken.shape, np.float32) - is_taken).argmax(axis=1)
        shut = cells_with(self._tiles.shut(), self.kinds)
        is_only = not (self._tiles.keys or cells_with(self._tiles.is_target, self.kinds).any())
        how = kinds.shape[1], nearest, self._rounds, self._rng
        cells, has_room = within_reach(self._geometry, shut, is_taken, self.starts, *how)
        self.is_whole &= has_room
        np.put_along_axis(self.kinds, cells, kinds, axis=1)
        self.is_within_reach = is_only and not self._tiles.shut()[kinds].any()

    def _cover(self, kind: int, cells: Mask) -> None:
        super()._cover(kind, cells)
        self.is_within_reach = False

    def _kinds_of(self, tiles: Tiles) -> Kinds:
        """[count, tiles]."""
        given = np.atleast_1d(np.asarray(tiles))
        if given.dtype.kind == "U" and given.ndim == 1:
            kinds = np.array([self._tiles.kind_of(name) for name in given.tolist()], np.uint8)
            return np.broadcast_to(kinds, (self.count, len(kinds)))
        is_whole = given.dtype.kind in "iu" and given.ndim == 2 and len(given) == self.count
        if not is_whole or given.min() < 0 or given.max() >= len(self._tiles.tiles):
            raise InputError(
                "give a tile's name, a list of names, or a [maps, count] array of places in `tiles`"
            )
        return np.asarray(given + FIRST_TILE, np.uint8)

    def _pick(self, count: int, where: ArrayLike, on: str) -> Indices:
        """[maps, count] different random cells."""
        if count > len(self._geometry.inner):
            raise InputError(f"{count} tiles do not fit on a map; give a larger `size`")
        is_free = self._cells(where) & (self.kinds == self._tiles.kind_of(on))
        if self.starts is not None:
            is_free[np.arange(self.count), self.starts] = False
        is_free = is_free.take(self._geometry.inner, axis=1)
        scores = self._rng.random(is_free.shape, np.float32) - is_free
        cells = scores.argmin(axis=1)[:, None] if count == 1 else scores.argsort(axis=1)[:, :count]
        self.is_whole &= is_free[np.arange(self.count), cells[:, -1]]
        return np.asarray(self._geometry.inner.take(cells))
