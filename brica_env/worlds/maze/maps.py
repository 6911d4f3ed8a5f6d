"""Random maps, many at once, and the distances in them.

A map of `size` cells a side has a wall around it. It is a flat row of (size + 2) ** 2 cells, from
the top left.
"""

import numpy as np
from numpy.typing import NDArray

from ...arrays import Indices, Mask, fixed_numbers

WALLS = ("open", "rooms", "corridors")
SHARES = {"train": (0, 0.8), "valid": (0.8, 0.9), "test": (0.9, 1)}
UNREACHABLE = 30_000
EXTRA_DOORS = {"rooms": 0.5, "corridors": 0.15}
"""The chance of a door that is not needed, and so makes a loop."""


def in_split(walls: Mask, objects: Indices, split: str, seed: int) -> Mask:
    """Whether each map, of [maps, cells] walls and [maps, objects] cells, belongs to a split.

    A hash of the walls and of the objects' cells decides that. So no map is in two splits, not even
    in other colours or with another goal.
    """
    plans = walls.astype(np.int32)
    np.put_along_axis(plans, objects, 2, axis=1)
    number = fixed_numbers(plans, seed)
    low, high = SHARES[split]
    return (low <= number) & (number < high)


def draw_walls(count: int, size: int, style: str, rng: np.random.Generator) -> Mask:
    """Every style is a lattice of rooms: a single one, a few large ones, or many of one cell."""
    rooms = {"open": 1, "rooms": max(2, (size + 1) // 5), "corridors": (size + 1) // 2}[style]
    narrowest = 2 if style == "rooms" else 1
    spare = size + 1 - rooms * (narrowest + 1)
    widths = narrowest + rng.multinomial(spare, np.full(rooms, 1 / rooms), (2, count))
    lines = np.cumsum(widths + 1, axis=2)  # For each axis and room, the wall after it.
    is_line = np.zeros((2, count, size + 2), bool)
    is_line[:, :, 0] = True
    np.put_along_axis(is_line, lines, True, axis=2)
    walls: Mask = is_line[0, :, :, None] | is_line[1, :, None, :]
    if rooms > 1:
        for axis, is_open in enumerate(_doors(count, rooms, EXTRA_DOORS[style], rng)):
            before, beside, maps = np.nonzero(is_open)
            ends = lines[1 - axis, maps, beside]
            along = ends - 1 - (rng.random(len(maps)) * widths[1 - axis, maps, beside]).astype(int)
            walls.swapaxes(1, 1 + axis)[maps, lines[axis, maps, before], along] = False
    return walls.reshape(count, -1)


def _doors(count: int, rooms: int, extra: float, rng: np.random.Generator) -> Mask:
    """[axes, rooms - 1, rooms, count]: whether a room opens to the next along an axis.

    A tree grows from one room. Again and again each room outside it tries a random neighbour, and
    opens to it if that is in the tree. So all rooms connect.
    """
    joined = np.zeros((rooms, rooms, count), bool)
    joined[(*rng.integers(rooms, size=(2, count)), np.arange(count))] = True
    doors = rng.random((2, rooms - 1, rooms, count), np.float32) < extra
    first, second = slice(None, -1), slice(1, None)
    while not joined.all():
        tried = rng.integers(4, size=joined.shape, dtype=np.uint8)
        for way, (own, other) in enumerate([(first, second), (second, first)] * 2):
            tree, tries = (array.swapaxes(0, way // 2) for array in (joined, tried))
            opens = (tries[own] == way) & tree[other] & ~tree[own]
            doors[way // 2] |= opens
            tree[own] |= opens
    return doors


def distances_to(goals: Indices, walls: Mask, side: int) -> NDArray[np.int16]:
    """[maps, cells]: the fewest moves from each cell to its map's goal, by breadth-first search.

    The search runs on [cells, maps / 8] arrays, in which each bit of a byte serves one map.
    """
    is_goal = np.zeros(walls.T.shape, bool)
    is_goal[goals, np.arange(len(goals))] = True
    frontier = np.packbits(is_goal, axis=1)
    floor = np.packbits(np.ascontiguousarray(~walls.T), axis=1)
    unvisited = floor.copy()
    digits: list[NDArray[np.uint8]] = []  # The binary digits of the distances, the lowest first.
    inner = slice(side, -side)
    distance = 0
    while frontier.any():
        unvisited ^= frontier
        if distance >> len(digits):
            digits.append(np.zeros_like(frontier))
        for place, digit in enumerate(digits):
            if distance >> place & 1:
                digit |= frontier
        beside = frontier[side - 1 : -side - 1] | frontier[side + 1 : -side + 1]
        beside |= frontier[: -2 * side] | frontier[2 * side :]
        frontier[inner] = beside & unvisited[inner]
        distance += 1
    distances = np.zeros(is_goal.shape, np.int16)
    for digit in reversed(digits):
        distances += distances
        distances += np.unpackbits(digit, axis=1, count=len(goals))
    distances += np.unpackbits(unvisited | ~floor, axis=1, count=len(goals)) * np.int16(UNREACHABLE)
    return distances.T
