"""What the panels beside the board are made of: rows of actions, and words in pills."""

import math
from collections.abc import Mapping, Sequence

from ..drawing.painter import Box, Painter, Strokes, ink_on

GAP = 7


def fitting(painter: Painter, text: str, width: float, size: float) -> float:
    """The size, up to a given one, at which a text fits a width."""
    return size * min(1, width / max(1, painter.measure(text, size)))


def draw_actions(
    painter: Painter,
    box: Box,
    actions: Sequence[str],
    colours: Sequence[str],
    signs: Mapping[str, Strokes],
    room: int,
) -> None:
    """Actions as a row of signs, sized for `room` of them, or as words if they have no signs."""
    if not all(action in signs for action in actions):
        draw_pills(
            painter, box, [[pair] for pair in zip(actions, colours, strict=False)], len(actions)
        )
        return
    x, y, width, height = box
    rows = math.ceil(math.sqrt(room / 18)) or 1
    across = math.ceil(room / rows) or 1
    pitch = min(38, width / across, height / rows)
    for i, (action, colour) in enumerate(zip(actions, colours, strict=False)):
        left = x + i % across * pitch
        top = y + i // across * pitch
        side = pitch * 0.9
        painter.box((left, top, side, side), colour, side * 0.22)
        painter.glyph(signs[action], (left + side / 2, top + side / 2), side * 0.25, ink_on(colour))


def draw_pills(
    painter: Painter, box: Box, phrases: list[list[tuple[str, str]]], shown: int
) -> None:
    """The first `shown` words of some phrases, wrapped, at the largest size at which all fit."""
    x, y, width, height = box
    texts = [" ".join(word for word, _ in phrase) for phrase in phrases]
    for size in (24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4):
        places = []
        across = 0.0
        down = 0.0
        gap = GAP * size / 22
        for text in texts:
            span = painter.measure(text, size) + size
            if across and across + span > width:
                across = 0
                down = down + size * 1.7 + gap
            places.append((x + across, y + down))
            across += span + gap
        if down + size * 1.7 <= height:
            break
    for phrase, (left, top) in zip(phrases, places, strict=True):
        if shown > 0:
            text = " ".join(word for word, _ in phrase[:shown])
            colour = phrase[0][1]
            painter.box(
                (left, top, painter.measure(text, size) + size, size * 1.7), colour, size * 0.4
            )
            painter.text(text, (left + size / 2, top + size * 0.85), size, ink_on(colour))
        shown -= len(phrase)
