"""What the worlds share whose meanings are a fixed number of symbols, each for its own place."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Indices, Tokens
from ..drawing.palette import FAINT, RULE, WHITE
from ..drawing.scene import Moment, Scene
from .base import World

if TYPE_CHECKING:
    from ..drawing.painter import Box, Painter


class Tuples(World, ABC):
    """The Listener answers with the symbols in order. Dense reward pays for each right one."""

    verb = "answer"

    def progress(self, targets: Tokens, walks: Tokens) -> Indices:
        width = min(targets.shape[1], walks.shape[1])
        is_right = (targets[:, :width] == walks[:, :width]) & (targets[:, :width] != 0)
        return np.asarray(is_right.sum(axis=1))

    def draw(self, painter: "Painter", box: "Box", scene: Scene, moment: Moment) -> None:
        """The target above, and below it the answer so far. A candidate is shown alone."""
        if scene.is_candidate:
            painter.box(box, WHITE, 8)
            self.draw_meaning(painter, box, scene.target)
            return
        x, y, width, height = box
        cards = {
            "THE SPEAKER SEES": () if scene.secret else scene.target,
            "THE LISTENER UNDERSTANDS": scene.moves[: ceil(moment.moves)],
        }
        for nth, (title, symbols) in enumerate(cards.items()):
            top = y + nth * (height + 12) / 2
            card = x, top, width, height / 2 - 6
            painter.box(card, WHITE, 14)
            painter.box(card, RULE, 14, outline=1.5)
            painter.text(title, (x + 16, top + 20), 13, FAINT)
            self.draw_meaning(painter, (x, top + 28, width, height / 2 - 38), symbols)

    @abstractmethod
    def draw_meaning(self, painter: "Painter", box: "Box", symbols: Sequence[str]) -> None:
        """Paint a meaning into a box of any shape. An answer may be too short, or ill-formed."""
