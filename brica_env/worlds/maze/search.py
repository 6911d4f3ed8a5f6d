"""Moves, views and shortest routes on the flat cells of many mazes at once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Indices, Mask, flat_view, runs_of
from ...vocabulary import FIRST_SYMBOL
from ..paths import MOVES, Segments, Space
from ..perceived import UNREACHABLE


class Geometry:
    """Tables for maps of one size.

    Attributes:
        shape: The rows and the columns, without the outer wall.
        side: The cells in a row, with the outer wall.
        area: All the cells, with the outer wall.
        space: The routes that one utterance can hold.
        strides: By token id, what a move adds to a cell's number. Padding adds 0.
        inner: The cells within the outer wall.
        windows: [cells, view * view]. The cells that are seen from each. Beyond the map, a window
            shows the outer wall.
    """

    def __init__(self, shape: tuple[int, int], view: int, space: Space) -> None:
        self.shape = shape
        self.side = shape[1] + 2
        self.area = (shape[0] + 2) * self.side
        self.space = space
        self._rows, self._columns = np.divmod(np.arange(self.area), self.side)
        right, up = np.array(list(MOVES.values())).T
        self.strides = np.concatenate([np.zeros(FIRST_SYMBOL, np.intp), right - up * self.side])
        self._moves = list(enumerate(self.strides.tolist()))[FIRST_SYMBOL:]
        self.inner = self.within(np.arange(self.area)).ravel()
        down, across = np.indices((view, view)).reshape(2, -1, 1) - view // 2
        self.windows: Indices = self.nearest(self._rows + down, self._columns + across).T.copy()
        self._reach = np.arange(1, space.max_steps + 1, dtype=np.int16)[:, None, None]

    def within(self, cells: NDArray[Any]) -> NDArray[Any]:
        """[..., area] cells as [..., rows, columns], without the outer wall. It is no copy."""
        return cells.reshape(*cells.shape[:-1], self.shape[0] + 2, self.side)[..., 1:-1, 1:-1]

    def nearest(self, rows: Indices, columns: Indices) -> Indices:
        """The cells at some places or, for a place beyond the map, one of the outer wall."""
        rows, columns = rows.clip(0, self.shape[0] + 1), columns.clip(0, self.side - 1)
        return np.asarray(rows * self.side + columns)

    def offsets(self, cells: Indices, others: Indices) -> tuple[Indices, Indices]:
        """How far up and how far right the other cells are."""
        return self._rows[cells] - self._rows[others], self._columns[others] - self._columns[cells]

    def routes(
        self, distances: NDArray[np.int16], maps: Indices, cells: Indices
    ) -> tuple[Segments, Indices]:
        """As much of a shortest route as one trajectory holds, and the cell where that ends.

        Each segment is the longest that comes nearer at every step. Neighbouring segments must
        differ in direction, so a route ends early where only going straight on would do.

        Args:
            distances: [all maps, cells] to the goal.
            maps: [routes]. The map of each route.
            cells: [routes]. Where each begins.
        """
        directions, steps = np.zeros((2, self.space.max_segments, len(maps)), np.int32)
        each = np.arange(len(MOVES), dtype=np.int16)[:, None]
        flat, down, across = flat_view(distances)
        strides = self.strides[FIRST_SYMBOL:] * across
        rays = self._reach * strides[:, None]  # What lies beyond a wall is read, and not used.
        places = maps * down + cells * across
        ends = places.copy()
        going = np.arange(len(maps))
        previous = np.full(len(maps), -1, np.int16)
        left = flat.take(places)
        for segment in range(self.space.max_segments):
            nearer = flat.take(places + rays, mode="clip") == left - self._reach
            nearer[0] &= each != previous
            for step in range(1, len(nearer)):
                nearer[step] &= nearer[step - 1]
            best = (nearer.sum(axis=0, dtype=np.int16) * len(MOVES) + each).max(axis=0)
            run = best >> 2  # There are four moves.
            previous = (best & 3) * (run > 0)
            directions[segment][going] = previous
            steps[segment][going] = run
            ends[going] = places = places + run * strides.take(previous)
            left -= run
            (kept,) = np.minimum(run, left).nonzero()
            if not len(kept):
                break
            going, places, left, previous = (a.take(kept) for a in (going, places, left, previous))
        return Segments(directions.T, steps.T), (ends - maps * down) // across

    def route(self, distances: list[int], cell: int) -> tuple[list[int], int]:
        """One of those routes, as its moves, in plain Python."""
        moves: list[int] = []
        for _ in range(self.space.max_segments):
            best = 0, 0, 0
            for move, stride in self._moves:
                run = 0
                while distances[cell + (run + 1) * stride] == distances[cell] - run - 1:
                    run += 1
                if run and moves[-1:] != [move]:
                    best = max(best, (min(run, self.space.max_steps), move, stride))
            run, move, stride = best
            if not run:
                break
            moves += [move] * run
            cell += run * stride
        return moves, cell


# Breadth-first searches of many maps at once.
#
# A map has a wall around it, and is a flat row of cells from the top left.
# The searches run on planes: [cells, ..., maps / 8] arrays in which each bit of
# a byte serves one map. So one NumPy call takes a step on every map.


Planes = NDArray[np.uint8]
Link = tuple[int, int, Planes]
"""A layer, a later layer, and the cells whose entering leads from the one to the other."""


def planes_of(marked: Mask) -> Planes:
    """From [maps, cells] booleans."""
    return np.packbits(np.ascontiguousarray(marked.T), axis=-1)


def planes_at(cells: Indices, area: int) -> Planes:
    """With one cell of each map, from [..., maps] cells."""
    marked = np.zeros((area, cells.size), bool)
    marked[cells.ravel(), np.arange(cells.size)] = True
    return np.packbits(marked.reshape(area, *cells.shape), axis=-1)


def _strides(side: int) -> list[int]:
    return [right - up * side for right, up in MOVES.values()]


def _spread(frontier: Planes, into: Planes, side: int) -> None:
    """Replace a frontier with those of its neighbours that are in `into`."""
    beside = frontier[side - 1 : -side - 1] | frontier[side + 1 : -side + 1]
    beside |= frontier[: -2 * side]
    beside |= frontier[2 * side :]
    np.bitwise_and(beside, into[side:-side], out=frontier[side:-side])


def _frontiers(goals: Planes, floor: Planes, side: int, links: Sequence[Link]) -> Iterator[Planes]:
    """The cells at each distance from the goals. Each array is valid until the next."""
    frontier = goals.copy()
    frontier[:side] = frontier[-side:] = 0  # A goal in the outer wall stands for none.
    unvisited = floor | goals
    for layer, _, cells in links:  # They have the distances that they have in the later layer.
        unvisited[:, layer] &= ~cells
    while frontier.any():
        unvisited ^= frontier
        for layer, later, cells in links:
            frontier[:, layer] |= frontier[:, later] & cells
        yield frontier
        _spread(frontier, unvisited, side)


def distances_in_layers(
    goals: Planes, floor: Planes, side: int, maps: int, links: Sequence[Link] = ()
) -> NDArray[np.int16]:
    """[maps, layers * cells]: the fewest moves to the goal.

    A layer is the map as it is for a Listener that has done certain things, such as taking a key.

    Args:
        goals: [cells, layers, maps / 8].
        floor: Likewise, the cells that can be entered.
        side: The cells in a row.
        maps: Their number.
        links: Those of later layers first.
    """
    digits: list[Planes] = []  # The binary digits of the distances plus 1, the lowest first.
    for number, frontier in enumerate(_frontiers(goals, floor, side, links), 1):
        if number >> len(digits):
            digits.append(np.zeros_like(frontier))
        for place, digit in enumerate(digits):
            if number >> place & 1:
                digit |= frontier
    layers = floor.shape[1]
    numbers = np.zeros((layers, len(floor), maps), np.uint8 if len(digits) <= 8 else np.uint16)
    for digit in reversed(digits):
        numbers += numbers
        numbers += np.unpackbits(digit.swapaxes(0, 1), axis=2, count=maps)
    distances = np.subtract(numbers.reshape(layers * len(floor), maps), 1, dtype=np.uint16)
    return np.minimum(distances, np.uint16(UNREACHABLE), out=distances).view(np.int16).T


def distances_to(goals: Indices, shut: Mask, side: int) -> NDArray[np.int16]:
    """[maps, cells]: the fewest moves to each map's goal, around its `shut` cells."""
    floor = planes_of(~shut)[:, None]
    return distances_in_layers(planes_at(goals[None], len(floor)), floor, side, len(goals))


def is_near(shut: Mask, starts: Indices, side: int, most: int) -> Mask:
    """[maps, cells]: whether a way of at most so many moves leads there. It may end on any cell."""
    floor = planes_of(~shut)
    frontier = planes_at(starts, len(floor))
    unvisited = ~frontier
    for _ in range(most):
        _spread(frontier, unvisited, side)
        unvisited ^= frontier
        frontier &= floor
    return np.unpackbits(~unvisited, axis=1, count=len(shut)).view(bool).T


def first_moves(shut: Mask, start: int, side: int) -> Mask:
    """[maps, cells, moves]: the moves from `start` that begin a shortest way to each cell.

    A way may end on a cell that is `shut`, and crosses none.
    """
    floor = planes_of(~shut)[:, None]
    frontier = np.zeros((len(floor), len(MOVES), floor.shape[2]), np.uint8)
    frontier[start + np.array(_strides(side)), np.arange(len(MOVES))] = 255
    found = np.zeros_like(frontier)
    unvisited = np.full_like(floor, 255)
    unvisited[start] = 0
    while frontier.any():
        found |= frontier
        unvisited &= ~np.bitwise_or.reduce(frontier, axis=1, keepdims=True)
        frontier &= floor
        _spread(frontier, unvisited, side)
    return np.unpackbits(found, axis=2, count=len(shut)).view(bool).transpose(2, 0, 1)


def bounds_of_reach(
    shut: Mask, starts: Indices, side: int, space: Space, rounds: int, nearest: int
) -> tuple[Mask, Mask]:
    """[maps, cells] twice: where the teacher's routes may lead within the rounds, and surely do.

    They may if some shortest way fits into the utterances, and surely do if it is the only shortest
    way, or a short one. Cells less than `nearest` moves from the start are left out.
    """
    area = shut.shape[1]
    origins = planes_at(starts, area)
    by_remainder = [np.zeros_like(origins) for _ in range(3)]
    is_far = ~origins
    is_close = np.zeros_like(origins)
    frontiers = _frontiers(origins, planes_of(~shut), side, ())
    for distance, frontier in zip(range(rounds * space.longest + 1), frontiers, strict=False):
        by_remainder[distance % 3] |= frontier
        if distance < nearest:
            is_far &= ~frontier
        # A round that falls short has used all of its segments, or all the steps of one.
        if distance <= rounds * min(space.max_steps, space.max_segments):
            is_close |= frontier
    strides = _strides(side)
    inner = slice(side, -side)
    behind = [slice(side - stride, area - side - stride) for stride in strides]
    # By move, the cells that it enters on a shortest way. The second half is for the sure bound.
    onward = np.zeros((len(strides), area, 2, origins.shape[1]), np.uint8)
    for plane, back in zip(onward, behind, strict=True):
        for remainder, cells in enumerate(by_remainder):
            plane[inner] |= (cells[inner] & by_remainder[remainder - 1][back])[:, None]
    left, right, up, down = onward[:, :, 0]
    onward[:, :, 1] &= ~((left & right) | (up & down) | ((left | right) & (up | down)))

    reached = np.stack([origins, origins], axis=1)
    for _ in range(rounds):
        arrived = np.stack([reached] * len(strides))  # By the move of the last segment.
        for _ in range(space.max_segments):
            # No shortest way turns back, so a segment across follows one up or down.
            across, along = arrived[0] | arrived[1], arrived[2] | arrived[3]
            for move, back in enumerate(behind):
                run = (along if move < 2 else across).copy()
                for _ in range(min(space.max_steps, max(side, area // side) - 3)):
                    run[inner] = run[back] & onward[move, inner]
                    arrived[move] |= run
        reached = np.bitwise_or.reduce(arrived)
    reached[:, 1] |= is_close
    bounds = np.unpackbits(reached & is_far[:, None], axis=2, count=len(shut)).view(bool)
    return bounds[:, 0].T, bounds[:, 1].T


# Finding the cells that the teacher can lead to.


def within_reach(
    geometry: Geometry,
    shut: Mask,
    is_taken: Mask,
    starts: Indices,
    count: int,
    nearest: int,
    rounds: int,
    rng: np.random.Generator,
) -> tuple[Indices, Mask]:
    """[maps, count] random free cells that the teacher's routes reach, and which maps have enough.

    Each map tries its cells in a random order, and keeps the first that are reached.
    """
    is_open, is_sure = bounds_of_reach(shut, starts, geometry.side, geometry.space, rounds, nearest)
    is_open = ~is_taken & is_open
    order = (rng.random(shut.shape, np.float32) - is_open).argsort(axis=1)
    untried = is_open.sum(axis=1)
    untried[untried < count] = 0
    tried, found = np.zeros((2, len(shut)), np.intp)
    chosen = np.zeros((len(shut), count), np.intp)
    spare = 1
    while (counts := np.minimum(spare * (count - found).clip(0), untried)).any():
        maps, places = runs_of(tried, counts)
        cells = order[maps, places]
        fits = is_sure[maps, cells]
        (unsure,) = (~fits).nonzero()
        if len(unsure):
            owners = maps[unsure]
            fits[unsure] = leads_to(geometry, shut[owners], starts[owners], cells[unsure], rounds)
        gained = np.bincount(maps[fits], minlength=len(shut))
        maps, places = runs_of(found, gained)
        is_needed = places < count
        chosen[maps[is_needed], places[is_needed]] = cells[fits][is_needed]
        found += gained
        tried += counts
        untried -= counts
        spare *= 4  # Few maps are left, so it is calls that take the time, and not cells.
    return chosen, found >= count


def leads_to(geometry: Geometry, shut: Mask, starts: Indices, goals: Indices, rounds: int) -> Mask:
    """Whether the teacher's routes lead from each map's start to its goal."""
    distances = distances_to(goals, shut, geometry.side)
    maps = np.arange(len(goals))
    ends = starts
    for _ in range(rounds):
        ends = geometry.routes(distances, maps, ends)[1]
        is_short = ends != goals[maps]
        maps, ends = maps[is_short], ends[is_short]
        if not len(maps):
            break
    return np.asarray(np.bincount(maps, minlength=len(goals)) == 0)
