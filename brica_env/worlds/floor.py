"""The square of cells that a walk is drawn on, and the figures that stand on it."""

import math
from collections.abc import Sequence

from ..drawing.painter import CROSS, Box, Painter, Point
from ..drawing.palette import BAD, GOOD, INK, RULE, WHITE
from .scene import Moment, Scene

SECRET_REACH = 4
"""A hidden target must not shape the frame, so that shows this many cells around the start."""


class Floor:
    """Framed so that the cells of the target and of the walk are all in view."""

    fewest_cells = 5.0
    margin = 1.8

    def __init__(
        self,
        painter: Painter,
        box: Box,
        scene: Scene,
        target: Sequence[Point],
        walk: Sequence[Point],
    ) -> None:
        self.painter = painter
        self.box = box
        self.scene = scene
        corners = [(-SECRET_REACH,) * 2, (SECRET_REACH,) * 2]
        xs, ys = zip(*walk, *(corners if scene.secret else target), strict=True)
        self.count = max(self.fewest_cells, max(max(xs) - min(xs), max(ys) - min(ys)) + self.margin)
        self.left = (min(xs) + max(xs) - self.count + 1) / 2
        self.top = (min(ys) + max(ys) + self.count - 1) / 2
        self.cell = box[2] / self.count

    def at(self, point: Point) -> Point:
        """From cells to pixels."""
        x, y = point[0] - self.left + 0.5, self.top - point[1] + 0.5
        return self.box[0] + x * self.cell, self.box[1] + y * self.cell

    def grid(self) -> None:
        x, y, side, _ = self.box
        self.painter.box(self.box, WHITE, 14)
        for i in range(math.ceil(self.count) + 1):
            across, down = self.at((math.floor(self.left) + i - 0.5, math.ceil(self.top) - i + 0.5))
            if x + 8 < across < x + side - 8:
                self.painter.box((across - 0.5, y, 1, side), RULE)
            if y + 8 < down < y + side - 8:
                self.painter.box((x, down - 0.5, side, 1), RULE)
        self.painter.box(self.box, RULE, 14, outline=1.5)

    def start(self, at: Point, width: float) -> None:
        self.painter.disc(at, width * 0.66, INK)
        self.painter.disc(at, width * 0.36, WHITE)

    def flag(self, foot: Point) -> None:
        (x, y) = foot
        size = min(self.cell, 84) * 0.56
        self.painter.line([foot, (x, y - size)], size * 0.07, INK)
        self.painter.polygon(
            [(x, y - size), (x + size * 0.52, y - size * 0.8), (x, y - size * 0.6)], INK
        )

    def cross(self, at: Point, width: float) -> None:
        self.painter.disc(at, max(7, width * 0.7), BAD)
        self.painter.glyph(CROSS, at, max(3, width * 0.3), WHITE)


def mood(scene: Scene, moment: Moment) -> str:
    """The Listener's colour."""
    return (GOOD if scene.success else BAD) if moment.verdict else INK


def draw_listener(
    painter: Painter, at: Point, radius: float, facing: tuple[int, int], colour: str
) -> None:
    """A round face that looks the way it goes. Up is +y."""
    (x, y) = at
    dx, dy = facing[0] * radius, -facing[1] * radius
    painter.disc(at, radius + 2, WHITE)
    painter.disc(at, radius, colour)
    for side in (-1, 1):
        eye = x + side * radius * 0.36 + dx * 0.18, y - radius * 0.1 + dy * 0.22
        painter.disc(eye, radius * 0.28, WHITE)
        painter.disc((eye[0] + dx * 0.11, eye[1] + dy * 0.11), radius * 0.14, INK)
