"""Walks as lines on the grid. Where a walk doubles back, its stretches lie side by side."""

from collections.abc import Sequence
from itertools import count, groupby, pairwise
from typing import NamedTuple

from .paths import MOVES

Point = tuple[float, float]
Step = list[Point]
"""The corners of one step's line. Its last two points run in the step's direction."""
WIDEST_LANE = 0.3
ROOM = 0.66
"""In cells: the usual distance between lanes, and the width into which they must all fit."""


class Stretch(NamedTuple):
    """A straight part of a walk, along axis 0 (x) or 1 (y)."""

    axis: int
    line: int
    start: int
    stop: int

    def meets(self, other: "Stretch", by: int = 0) -> bool:
        """Whether two share a cell, or with `by`, that many steps."""
        lowest = max(min(self.start, self.stop), min(other.start, other.stop))
        highest = min(max(self.start, self.stop), max(other.start, other.stop))
        return self[:2] == other[:2] and lowest + by <= highest


def _stretches(actions: Sequence[str], cell: Point) -> list[Stretch]:
    at = [round(cell[0]), round(cell[1])]
    found = []
    for action, run in groupby(actions):
        axis = int(MOVES[action][0] == 0)
        stop = at[axis] + MOVES[action][axis] * len(list(run))
        found.append(Stretch(axis, at[1 - axis], at[axis], stop))
        at[axis] = stop
    return found


def _steps(stretches: list[Stretch], offsets: list[float], start: Point | None) -> list[Step]:
    steps: list[Step] = []
    for i, (axis, line, first, last) in enumerate(stretches):
        turns = i + 1 < len(stretches) and stretches[i + 1].axis != axis
        direction = 1 if last > first else -1
        stops: list[float] = list(range(first, last + direction, direction))
        stops[-1] += offsets[i + 1] if turns else 0
        before = steps[-1][-1] if steps else start
        stops[0] = before[axis] if before else first
        across = line + offsets[i]
        points = [(along, across) if axis == 0 else (across, along) for along in stops]
        own: list[Step] = [[(a[0], a[1]), (b[0], b[1])] for a, b in pairwise(points)]
        if before and before != own[0][0]:
            own[0].insert(0, before)
        steps += own
    return steps


def lay_out(
    target: Sequence[str], stray: Sequence[str], parted: int
) -> tuple[list[Step], list[Step], float]:
    """The target's steps, those of a walk that strays after `parted`, and the lane width."""
    stretches = _stretches(target, (0, 0))
    lanes = list[float]()
    for stretch in stretches:
        taken = [
            lane for other, lane in zip(stretches, lanes, strict=False) if other.meets(stretch)
        ]
        lanes.append(max(taken, default=-1) + 1)
    width = min(WIDEST_LANE, ROOM / max(*lanes, 1, 1))
    middles = [
        max(lane for other, lane in zip(stretches, lanes, strict=True) if other[:2] == stretch[:2])
        / 2
        for stretch in stretches
    ]
    lanes = [middle - lane for lane, middle in zip(lanes, middles, strict=True)]
    steps = _steps(stretches, [lane * width for lane in lanes], None)
    fork = steps[parted - 1][-1] if parted else steps[0][0] if steps else (0.0, 0.0)
    known = len(stretches)
    for stretch in _stretches(stray, fork):
        taken = [
            lane for other, lane in zip(stretches, lanes, strict=True) if other.meets(stretch, 1)
        ]
        outward = (side * n / 2 for n in count() for side in (-1, 1))
        lanes.append(next(lane for lane in outward if all(abs(lane - t) >= 1 for t in taken)))
        stretches.append(stretch)
    squeeze = min(width, 0.46 / max(map(abs, [*lanes[known:], 0.1])))
    return steps, _steps(stretches[known:], [lane * squeeze for lane in lanes[known:]], fork), width


def part_of(step: Step, share: float) -> Step:
    """The first `share` of a step's line."""
    sizes = [abs(a[0] - b[0]) + abs(a[1] - b[1]) for a, b in pairwise(step)]
    left = share * sum(sizes)
    points = step[:1]
    for (a, b), size in zip(pairwise(step), sizes, strict=True):
        covered = min(1, left / size) if size else 1
        points.append((a[0] + (b[0] - a[0]) * covered, a[1] + (b[1] - a[1]) * covered))
        if (left := left - size) <= 0:
            break
    return points
