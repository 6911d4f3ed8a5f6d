"""A whole frame: the board, and beside it the trajectory, the utterance and the walk."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

from ..drawing.painter import (
    CROSS,
    HEIGHT,
    TICK,
    WIDTH,
    Box,
    Image,
    Painter,
    Strokes,
    ink_on,
)
from ..drawing.palette import BAD, FAINT, GOOD, INK, RULE, WHITE, segment_colour
from ..drawing.scene import Moment, Scene

MARGIN = 24
GAP = 7


def draw(scene: Scene, moment: Moment | None = None) -> Image:
    """A scene at some moment, by default the latest, as a [540, 960, 3] array."""
    painter = Painter()
    moment = moment or scene.now
    left = MARGIN * 2.0
    if scene.world.has_picture:
        side = HEIGHT - 2 * MARGIN
        scene.world.draw(painter, (MARGIN, MARGIN, side, side), scene, moment)
        left = HEIGHT + 4
    width = WIDTH - MARGIN - left
    painter.text(scene.language, (left, 42), _fitting(painter, scene.language, width, 26), INK)
    for title, y in (("TRAJECTORY", 88), ("THE SPEAKER SAYS", 180), ("THE LISTENER WALKS", 374)):
        painter.text(title, (left, y), 13, FAINT)

    colours = scene.world.colours(scene)
    signs = scene.world.signs()
    right = 0 if scene.secret else scene.right
    strays = [FAINT] * (len(scene.moves) - right)
    if strays and scene.world.is_exact and not scene.secret:
        strays[0] = BAD
    room = len(scene.moves) if scene.secret else max(len(scene.target), len(scene.moves))
    if scene.secret:
        painter.text(
            "hidden" if scene.one_sided else "hidden until you stop", (left, 120), 18, FAINT
        )
    else:
        _actions(painter, (left, 104, width, 60), scene.target, colours, signs, room)
    walked = scene.moves[: math.ceil(moment.moves)]
    _actions(painter, (left, 390, width, 60), walked, colours[:right] + strays, signs, room)

    known = [-1] * len(scene.words) if scene.secret else scene.word_segments
    phrases = [
        [(scene.words[i], segment_colour(s)) for i, s in run]
        for _, run in groupby(enumerate(known), _phrase)
    ]
    _pills(
        painter, (left, 196, width, 160 if scene.misheard is None else 130), phrases, moment.words
    )
    if scene.misheard is not None and moment.words == len(scene.words):
        text = f"Heard as: {' '.join(scene.misheard) or 'silence'}"
        painter.text(text, (left, 342), _fitting(painter, text, width, 18), BAD)
    _banner(painter, (left, HEIGHT - MARGIN - 52, width, 52), scene, moment)
    return painter.image()


def _phrase(word: tuple[int, int]) -> int:
    """Neighbours of one segment share a pill; a word of no known segment has its own."""
    place, segment = word
    return segment if segment >= 0 else -1 - place


def _fitting(painter: Painter, text: str, width: float, size: float) -> float:
    return size * min(1, width / max(1, painter.measure(text, size)))


def _actions(
    painter: Painter,
    box: Box,
    actions: Sequence[str],
    colours: Sequence[str],
    signs: Mapping[str, Strokes],
    room: int,
) -> None:
    """Actions as a row of signs, sized for `room` of them, or as words if they have no signs."""
    if not all(action in signs for action in actions):
        _pills(painter, box, [[pair] for pair in zip(actions, colours, strict=False)], len(actions))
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


def _pills(painter: Painter, box: Box, phrases: list[list[tuple[str, str]]], shown: int) -> None:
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


def _banner(painter: Painter, box: Box, scene: Scene, moment: Moment) -> None:
    x, y, width, height = box
    fill, ink = ((GOOD if scene.success else BAD), WHITE) if moment.verdict else (RULE, FAINT)
    painter.box(box, fill, 10)
    indent = 48 if moment.verdict else 16
    middle = y + height / 2
    if moment.verdict:
        painter.glyph(TICK if scene.success else CROSS, (x + 26, middle), 9, WHITE)
    lines = [(scene.status(moment), 20, 0)]
    if scene.footnote:
        lines = [(scene.status(moment), 17, -10), (scene.footnote, 13, 12)]
    for text, size, down in lines:
        painter.text(
            text,
            (x + indent, middle + down),
            _fitting(painter, text, width - indent - 14, size),
            ink,
        )
