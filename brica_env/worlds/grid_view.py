"""The grid: the target path, the Listener and its trail."""

import math

from ..drawing.painter import Box, Painter, Point, arrow, ink_on, tint
from ..drawing.palette import FAINT, WHITE, segment_colour
from .floor import Floor, draw_listener, mood
from .lanes import Step, lay_out, part_of
from .paths import MOVES, cells, step_segments
from .scene import Moment, Scene


class GridView(Floor):
    """Moves on the grid, with a colour for each segment."""

    def __init__(self, painter: Painter, box: Box, scene: Scene) -> None:
        super().__init__(painter, box, scene, cells(scene.target), cells(scene.moves))

    def draw(self, moment: Moment) -> None:
        scene = self.scene
        right = 0 if scene.secret else scene.right
        target, stray, lane = lay_out(
            () if scene.secret else scene.target, scene.moves[right:], right
        )
        width = min(self.cell * lane * 0.74, 24)
        colours = [segment_colour(segment) for segment in step_segments(scene.target)]
        self.grid()
        for step, move, colour in zip(target, scene.target, colours, strict=False):
            self._stroke(step, width, tint(colour, 0.3))
            self._chevron(step, move, width, colour)
        trail = target[:right] + stray
        start = place = (target or [[(0.0, 0.0)]])[0][0]
        facing = (0, 0)
        for i, (step, move) in enumerate(
            zip(trail[: math.ceil(moment.moves)], scene.moves, strict=False)
        ):
            share = min(1, moment.moves - i)
            colour = colours[i] if i < right else FAINT
            walked = part_of(step, share)
            self._stroke(walked, width * (1 if i < right else 0.72), colour)
            if share > 0.5:
                self._chevron(step, move, width * (1 if i < right else 0.8), WHITE)
            place = walked[-1]
            facing = MOVES[move]
        self.start(self.at(start), width)
        if target:
            segments = step_segments(scene.target)
            for segment in () if scene.is_candidate else set(segments):
                first = segments.index(segment)
                self._badge(target[first], str(segment + 1), width, colours[first])
            self.flag(self.at(target[-1][-1]))
        if stray and not scene.secret and moment.moves > right + 0.5:
            self.cross(self._middle(stray[0]), width)
        facing = (0, 0) if moment.verdict else facing
        radius = min(self.cell, 84) * 0.27
        draw_listener(self.painter, self.at(place), radius, facing, mood(scene, moment))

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
