"""SCAN's actions on a grid: where an agent with a heading stands after each of them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..languages.scan import TURNS, VERBS

WALK, LOOK, RUN, JUMP = (VERBS[verb] for verb in ("walk", "look", "run", "jump"))
LEFT, RIGHT = TURNS["left"], TURNS["right"]
DEEDS = {WALK: (1, 0), RUN: (2, 0), JUMP: (1, 0), LOOK: (0, 0), LEFT: (0, 1), RIGHT: (0, -1)}
"""Each action's cells forward, and its quarter turns to the left."""
HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))


class Pose(NamedTuple):
    cell: tuple[int, int]
    quarters: int
    """The heading, in quarter turns to the left from +x."""
    visits: int
    """How often the agent had been in this cell before it came this time."""


def poses(actions: Sequence[str]) -> list[Pose]:
    """The start, facing up, and the pose after each action."""
    found, seen = [Pose((0, 0), 1, 0)], Counter([(0, 0)])
    for action in actions:
        (cell, quarters, visits), (stride, turn) = found[-1], DEEDS[action]
        if stride:
            dx, dy = HEADINGS[quarters % 4]
            cell = cell[0] + dx * stride, cell[1] + dy * stride
            visits = seen[cell]
            seen[cell] += 1
        found.append(Pose(cell, quarters + turn, visits))
    return found
