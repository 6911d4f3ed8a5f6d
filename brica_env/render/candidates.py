"""The board of the referential game: every candidate, as its world draws it."""

import math
from dataclasses import replace

from ..drawing.painter import Box, Painter
from ..drawing.palette import BAD, FAINT, GOOD, INK, WHITE
from ..worlds.scene import Moment, Scene
from .parts import draw_pills

GAP = 10


def draw_candidates(painter: Painter, box: Box, scene: Scene, moment: Moment) -> None:
    """The target has a dark frame, and the Listener's pick a green or a red one."""
    across = math.ceil(math.sqrt(len(scene.candidates)))
    down = math.ceil(len(scene.candidates) / across)
    pitch = (box[2] + GAP) / across
    side = pitch - GAP
    for place, candidate in enumerate(scene.candidates):
        row, column = divmod(place, across)
        x, y = box[0] + column * pitch, box[1] + (row + (across - down) / 2) * pitch
        alone = replace(
            scene, target=candidate, moves=(), secret=False, over=False, is_candidate=True
        )
        if scene.world.has_picture:
            scene.world.draw(painter, (x, y, side, side), alone, Moment(0, 0, False))
        else:
            painter.box((x, y, side, side), WHITE, 8)
            pills = [[(symbol, FAINT)] for symbol in candidate]
            draw_pills(painter, (x + 8, y + 26, side - 16, side - 34), pills, len(pills))
        painter.text(str(place + 1), (x + 9, y + 15), min(15, side / 5), FAINT)
        colour = INK if candidate == scene.target and not scene.secret else None
        if moment.verdict and candidate == scene.moves:
            colour = GOOD if scene.success else BAD
        if colour:
            painter.box((x - 2, y - 2, side + 4, side + 4), colour, 10, outline=4)
