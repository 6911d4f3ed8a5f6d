"""Where the Listener starts, and where the objects lie.

The teacher's routes must reach the goal within the rounds. Were that so of the goal alone, a near
object would be likelier to be the goal. So it holds for every object, and the goal is chosen last.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Indices, Mask, runs_of
from .geometry import Geometry
from .maps import distances_to


class Placed(NamedTuple):
    """Maps that are complete but for the choice of a goal."""

    walls: Mask
    """[maps, cells]."""
    starts: Indices
    objects: Indices
    """[maps, objects]. The cell of each colour."""

    def rows(self, kept: Mask) -> "Placed":
        return Placed(self.walls[kept], self.starts[kept], self.objects[kept])


def place(
    geometry: Geometry, walls: Mask, objects: int, rounds: int, rng: np.random.Generator
) -> Placed:
    """A random start, and objects on random cells that the teacher can lead to from there.

    A map that has too few such cells is left out.
    """
    starts = (rng.random(walls.shape, np.float32) - walls).argmax(axis=1)
    distances = distances_to(starts, walls, geometry.side)
    is_open = (distances > 0) & (distances <= rounds * geometry.space.longest)
    # Each map tries its open cells in a random order, until enough of them can be reached.
    order = (rng.random(walls.shape, np.float32) - is_open).argsort(axis=1)
    is_reached = np.zeros(walls.shape, bool)
    tried = np.zeros(len(walls), np.intp)
    untried = is_open.sum(axis=1)
    missing = np.full(len(walls), objects)
    spare = 1
    # A round that falls short has used all of its segments, or all the steps of one.
    surely_reached = rounds * min(geometry.space.max_steps, geometry.space.max_segments)
    while (counts := np.minimum(spare * missing, untried)).any():
        owners, places = runs_of(tried, counts)
        cells = order[owners, places]
        fits = distances[owners, cells] <= surely_reached
        far = np.flatnonzero(~fits)
        fits[far] = _reaches(geometry, walls[owners[far]], starts[owners[far]], cells[far], rounds)
        is_reached[owners, places] = fits
        missing = np.maximum(missing - np.bincount(owners[fits], minlength=len(walls)), 0)
        tried += counts
        untried -= counts
        spare *= 2
    kept = missing == 0
    firsts = is_reached[kept] & (is_reached[kept].cumsum(axis=1) <= objects)
    return Placed(walls[kept], starts[kept], order[kept][firsts].reshape(-1, objects))


def _reaches(geometry: Geometry, walls: Mask, starts: Indices, goals: Indices, rounds: int) -> Mask:
    """Whether the teacher's routes lead from each start to its goal."""
    distances = distances_to(goals, walls, geometry.side)
    maps = np.arange(len(goals))
    ends = starts
    for _ in range(rounds):
        ends = geometry.routes(distances, maps, ends)[1]
        is_short = ends != goals[maps]
        maps, ends = maps[is_short], ends[is_short]
    return np.asarray(np.bincount(maps, minlength=len(goals)) == 0)
