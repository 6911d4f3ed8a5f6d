"""The grid: the target path, the Listener and its trail."""

import math

from ..trajectories import MOVES, cells
from .painter import (
    BAD,
    CROSS,
    FAINT,
    GOOD,
    INK,
    RULE,
    WHITE,
    Box,
    Painter,
    arrow,
    ink_on,
    segment_colour,
    tint,
)
from .paths import Point, Step, lay_out, part_of
from .scene import Moment, Scene

FEWEST_CELLS = 5
SECRET_REACH = 4
"""A hidden target must not shape the frame, so that shows this many cells around the start."""


class Board:
    """A square of cells, framed so that the whole of both walks is in view."""

    def __init__(self, painter: Painter, box: Box, scene: Scene) -> None:
        self.painter, self.box, self.scene = painter, box, scene
        corners = [(-SECRET_REACH,) * 2, (SECRET_REACH,) * 2]
        xs, ys = zip(
            *cells(scene.moves), *(corners if scene.secret else cells(scene.target)), strict=True
        )
        self.count = max(FEWEST_CELLS, max(xs) - min(xs) + 1.8, max(ys) - min(ys) + 1.8)
        self.left = (min(xs) + max(xs) - self.count + 1) / 2
        self.top = (min(ys) + max(ys) + self.count - 1) / 2
        self.cell = box[2] / self.count

    def at(self, point: Point) -> Point:
        """From cells to pixels."""
        x, y = point[0] - self.left + 0.5, self.top - point[1] + 0.5
        return self.box[0] + x * self.cell, self.box[1] + y * self.cell

    def draw(self, moment: Moment) -> None:
        scene, painter = self.scene, self.painter
        right = 0 if scene.secret else scene.right
        target, stray, lane = lay_out(
            () if scene.secret else scene.target, scene.moves[right:], right
        )
        width = min(self.cell * lane * 0.74, 24)
        colours = [segment_colour(segment) for segment in scene.step_segments]
        self._grid()
        for step, move, colour in zip(target, scene.target, colours, strict=False):
            self._stroke(step, width, tint(colour, 0.3))
            self._chevron(step, move, width, colour)
        trail = target[:right] + stray
        start = place = (target or [[(0.0, 0.0)]])[0][0]
        facing = (0, 0)
        for i, (step, move) in enumerate(
            zip(trail[: math.ceil(moment.moves)], scene.moves, strict=False)
        ):
            share, colour = min(1, moment.moves - i), colours[i] if i < right else FAINT
            walked = part_of(step, share)
            self._stroke(walked, width * (1 if i < right else 0.72), colour)
            if share > 0.5:
                self._chevron(step, move, width * (1 if i < right else 0.8), WHITE)
            place, facing = walked[-1], MOVES[move]
        painter.disc(self.at(start), width * 0.66, INK)
        painter.disc(self.at(start), width * 0.36, WHITE)
        for segment in set(scene.step_segments) if target else ():
            first = scene.step_segments.index(segment)
            self._badge(target[first], str(segment + 1), width, colours[first])
        if target:
            self._flag(self.at(target[-1][-1]))
        if stray and not scene.secret and moment.moves > right + 0.5:
            painter.disc(self._middle(stray[0]), max(7, width * 0.7), BAD)
            painter.glyph(CROSS, self._middle(stray[0]), max(3, width * 0.3), WHITE)
        mood = (GOOD if scene.success else BAD) if moment.verdict else INK
        self._listener(self.at(place), (0, 0) if moment.verdict else facing, mood)

    def _grid(self) -> None:
        x, y, side, _ = self.box
        self.painter.box(self.box, WHITE, 14)
        for i in range(math.ceil(self.count) + 1):
            across, down = self.at((math.floor(self.left) + i - 0.5, math.ceil(self.top) - i + 0.5))
            if x + 8 < across < x + side - 8:
                self.painter.box((across - 0.5, y, 1, side), RULE)
            if y + 8 < down < y + side - 8:
                self.painter.box((x, down - 0.5, side, 1), RULE)
        self.painter.box(self.box, RULE, 14, outline=1.5)

    def _stroke(self, step: Step, width: float, colour: str) -> None:
        self.painter.line([self.at(point) for point in step], width, colour)

    def _middle(self, step: Step) -> Point:
        return self.at(part_of(step[-2:], 0.5)[-1])

    def _chevron(self, step: Step, move: str, width: float, colour: str) -> None:
        self.painter.glyph(arrow(MOVES[move], shaft=False), self._middle(step), width * 0.3, colour)

    def _badge(self, step: Step, number: str, width: float, colour: str) -> None:
        """A segment's number, in the place of its first chevron."""
        radius = max(7, width * 0.6)
        self.painter.disc(self._middle(step), radius + 1.5, WHITE)
        self.painter.disc(self._middle(step), radius, colour)
        self.painter.text(number, self._middle(step), radius * 1.3, ink_on(colour), centred=True)

    def _flag(self, foot: Point) -> None:
        (x, y), size = foot, min(self.cell, 84) * 0.56
        self.painter.line([foot, (x, y - size)], size * 0.07, INK)
        self.painter.polygon(
            [(x, y - size), (x + size * 0.52, y - size * 0.8), (x, y - size * 0.6)], INK
        )

    def _listener(self, at: Point, facing: tuple[int, int], colour: str) -> None:
        painter, (x, y), radius = self.painter, at, min(self.cell, 84) * 0.27
        dx, dy = facing[0] * radius, -facing[1] * radius
        painter.disc(at, radius + 2, WHITE)
        painter.disc(at, radius, colour)
        for side in (-1, 1):
            eye = x + side * radius * 0.36 + dx * 0.18, y - radius * 0.1 + dy * 0.22
            painter.disc(eye, radius * 0.28, WHITE)
            painter.disc((eye[0] + dx * 0.11, eye[1] + dy * 0.11), radius * 0.14, INK)
