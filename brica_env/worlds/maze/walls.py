"""Random walls for many maps at once: one room, a few rooms, or corridors."""

import numpy as np

from ...arrays import Mask

WALLS = ("open", "rooms", "corridors")
EXTRA_DOORS = {"rooms": 0.5, "corridors": 0.15}
"""The chance of a door that is not needed, and so makes a loop."""


def draw_walls(count: int, shape: tuple[int, int], style: str, rng: np.random.Generator) -> Mask:
    """Every style is a lattice of rooms: a single one, a few large ones, or many of one cell."""
    narrowest = 2 if style == "rooms" else 1
    widths, lines, is_line = [], [], []  # By axis. A line is the wall after each room.
    for size in shape:
        rooms = {"open": 1, "rooms": max(2, (size + 1) // 5), "corridors": (size + 1) // 2}[style]
        spare = size + 1 - rooms * (narrowest + 1)
        widths.append(narrowest + rng.multinomial(spare, np.full(rooms, 1 / rooms), count))
        lines.append(np.cumsum(widths[-1] + 1, axis=1))
        is_line.append(np.tile(np.arange(size + 2) == 0, (count, 1)))
        np.put_along_axis(is_line[-1], lines[-1], True, axis=1)
    walls: Mask = is_line[0][:, :, None] | is_line[1][:, None, :]
    if style != "open":
        lattice = widths[0].shape[1], widths[1].shape[1]
        for axis, is_open in enumerate(_doors(count, lattice, EXTRA_DOORS[style], rng)):
            before, beside, maps = np.nonzero(is_open)
            ends, width = lines[1 - axis][maps, beside], widths[1 - axis][maps, beside]
            along = ends - 1 - (rng.random(len(maps)) * width).astype(int)
            walls.swapaxes(1, 1 + axis)[maps, lines[axis][maps, before], along] = False
    return walls.reshape(count, -1)


def _doors(
    count: int, rooms: tuple[int, int], extra: float, rng: np.random.Generator
) -> list[Mask]:
    """By axis, [rooms along it - 1, rooms across it, count]: whether a room opens to the next.

    A tree grows from one room. Again and again each room outside it tries a random neighbour, and
    opens to it if that is in the tree. So all rooms connect.
    """
    joined = np.zeros((*rooms, count), bool)
    joined[(*(rng.integers(n, size=count) for n in rooms), np.arange(count))] = True
    doors = [rng.random((a - 1, b, count), np.float32) < extra for a, b in (rooms, rooms[::-1])]
    first, second = slice(None, -1), slice(1, None)
    while not joined.all():
        # Two bits of each random byte. It is several times faster than asking for numbers up to 4.
        drawn = rng.integers(2**32, size=(joined.size + 3) // 4, dtype=np.uint32)
        as_bytes = drawn.astype("<u4", copy=False).view(np.uint8)
        tried = as_bytes[: joined.size].reshape(joined.shape) >> 6
        for way, (own, other) in enumerate([(first, second), (second, first)] * 2):
            tree, tries = (array.swapaxes(0, way // 2) for array in (joined, tried))
            opens = (tries[own] == way) & tree[other] & ~tree[own]
            doors[way // 2] |= opens
            tree[own] |= opens
    return doors
