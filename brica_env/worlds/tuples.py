"""What the worlds share whose meanings are a fixed number of symbols, each for its own place."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Indices, Tokens, fixed_shuffle
from ..drawing.palette import FAINT, RULE, WHITE
from .base import World
from .scene import Moment, Scene

if TYPE_CHECKING:
    from ..drawing.painter import Box, Painter


class Tuples(World, ABC):
    """The Listener answers with the symbols in order. Dense reward pays for each right one."""

    verb = "answer"
    nonce: bool

    @cached_property
    def words(self) -> dict[str, str]:
        """The teacher's word for each symbol: the same in lower case, or a nonce word."""
        if not self.nonce:
            return {symbol: symbol.lower() for symbol in self.actions}
        syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
        count = 2 if len(self.actions) <= len(syllables) ** 2 else 3
        numbers = fixed_shuffle(len(syllables) ** count)[: len(self.actions)]
        rows = np.transpose(np.unravel_index(numbers, [len(syllables)] * count))
        spelt = ("".join(syllables[n] for n in row) for row in rows)
        return dict(zip(self.actions, spelt, strict=True))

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
