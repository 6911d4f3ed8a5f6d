"""A whole frame, and its panels: rows of actions, words in bubbles, candidates and a dialogue."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import groupby

from ..drawing import BAD, FAINT, GOOD, INK, RULE, WHITE, round_colour, segment_colour
from ..drawing.painter import CROSS, HEIGHT, TICK, WIDTH, Box, Image, Painter, Strokes, ink_on, tint
from ..io.usercode import blamed, is_users
from ..worlds.scene import Moment, Scene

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


def draw_glossed(painter: Painter, box: Box, scene: Scene, shown: int, colour: str) -> None:
    """The first `shown` words in equal cells, each above its gloss."""
    x, y, width, height = box
    rows = math.ceil(len(scene.words) / 6)
    across = math.ceil(len(scene.words) / rows)
    tall = BUBBLE + 16 * max(len(gloss.splitlines()) for gloss in scene.glosses) + GAP
    pitch, scale = min(110, width / across), min(1, height / rows / tall)
    room = pitch - GAP
    for nth, (word, gloss) in enumerate(zip(scene.words[:shown], scene.glosses, strict=False)):
        left, top = x + nth % across * pitch, y + nth // across * tall * scale
        painter.box((left, top, room, BUBBLE * scale), colour, 9 * scale)
        lines = [(word, BUBBLE / 2, 20, WHITE)]
        for number, line in enumerate(gloss.splitlines()):  # A value, and under it its attribute.
            lines.append((line, BUBBLE + 12 + 16 * number, *((16, INK), (12, FAINT))[number % 2]))
        for text, down, largest, ink in lines:
            size = fitting(painter, text, room - 4, largest * scale)
            indent = (room - painter.measure(text, size)) / 2
            painter.text(text, (left + indent, top + down * scale), size, ink)


# The board of the referential game: every candidate, as its world draws it.


CANDIDATE_GAP = 10


def draw_candidates(painter: Painter, box: Box, scene: Scene, moment: Moment) -> None:
    """The target has a dark frame, and the Listener's pick a green or a red one."""
    across = math.ceil(math.sqrt(len(scene.candidates)))
    down = math.ceil(len(scene.candidates) / across)
    pitch = (box[2] + CANDIDATE_GAP) / across
    side = pitch - CANDIDATE_GAP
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


# The panel of a grounded world: the dialogue so far, as a chat.


ROUNDS_SHOWN = 3
HEADING = 46
BUBBLE = 34


def draw_dialogue(painter: Painter, box: Box, scene: Scene, moment: Moment) -> None:
    """The latest rounds. The Speaker's bubbles stand on the left, the Listener's on the right."""
    x, y, width, height = box
    title = f"{scene.world.name}, in {scene.language}"
    painter.text(title, (x, y + 18), fitting(painter, title, width, 24), INK)
    count = ROUNDS_SHOWN - any(played.glosses for played in scene.rounds)  # Glosses need room.
    pitch = (height - HEADING) / count
    for place, played in enumerate(scene.rounds[-count:]):
        card = x, y + HEADING + place * pitch, width, pitch - 8
        _round(painter, card, played, moment if played is scene else played.now)


def _round(painter: Painter, box: Box, scene: Scene, moment: Moment) -> None:
    x, y, width, height = box
    colour = round_colour(len(scene.earlier))
    painter.box(box, WHITE, 12)
    x, width = x + 12, width - 24
    painter.text(f"ROUND {len(scene.earlier) + 1}", (x, y + 20), 13, colour)
    if scene.report is not None:
        text = _spoken(scene.report, not scene.reporting)
        if scene.report_misheard is not None:
            text += f" (heard as: {' '.join(scene.report_misheard) or 'silence'})"
        _bubble(painter, (x + 84, y + 6, width - 84, 28), text, tint(FAINT, 0.2), INK, right=True)
    if scene.reporting:
        return
    text = _spoken(scene.words[: moment.words], scene.spoken and moment.words == len(scene.words))
    if scene.glosses:
        draw_glossed(painter, (x, y + 44, width, height - 82), scene, moment.words, colour)
    else:
        _bubble(painter, (x, y + 39, width, BUBBLE), text, colour, WHITE, right=False)
    room = width
    if scene.misheard is not None and moment.words == len(scene.words):
        text = f"Heard as: {' '.join(scene.misheard) or 'silence'}"
        painter.text(text, (x, y + height - 22), fitting(painter, text, width / 2, 14), BAD)
        room = width / 2 - 8
    walked = scene.moves[: math.ceil(moment.moves)]
    span = min((28 if scene.world.signs() else 76) * len(scene.moves), room)
    row = x + width - span, y + height - 35, span, 28
    colours = [tint(colour, 0.16)] * len(walked)
    draw_actions(painter, row, walked, colours, scene.world.signs(), len(scene.moves))


def _spoken(words: Sequence[str], has_ended: bool) -> str:
    return " ".join(words) or ("(silence)" if has_ended else "...")


def _bubble(painter: Painter, box: Box, text: str, fill: str, ink: str, right: bool) -> None:
    x, y, width, height = box
    size = fitting(painter, text, width - 24, height * 0.56)
    span = painter.measure(text, size) + 24
    left = x + width - span if right else x
    painter.box((left, y, span, height), fill, 12)
    painter.box((left + span - 14 if right else left, y + height - 14, 14, 14), fill, 2)
    painter.text(text, (left + 12, y + height / 2), size, ink)


# A whole frame: the board, and beside it what has been said and done.


MARGIN = 24


def draw(scene: Scene, moment: Moment | None = None) -> Image:
    """A scene at some moment, by default the latest, as a [540, 960, 3] array."""
    painter = Painter()
    moment = moment or scene.now
    left = MARGIN * 2.0
    if scene.world.has_picture or scene.candidates:
        side = HEIGHT - 2 * MARGIN
        draw_board = draw_candidates if scene.candidates else scene.world.draw
        with (
            blamed(f"{type(scene.world).__name__}.draw") if is_users(scene.world) else nullcontext()
        ):
            draw_board(painter, (MARGIN, MARGIN, side, side), scene, moment)
        left = HEIGHT + 4
    width = WIDTH - MARGIN - left
    if scene.situation is None:
        _panel(painter, left, width, scene, moment)
    else:
        draw_dialogue(painter, (left, MARGIN, width, HEIGHT - 2 * MARGIN - 60), scene, moment)
    _banner(painter, (left, HEIGHT - MARGIN - 52, width, 52), scene, moment)
    return painter.image()


def _panel(painter: Painter, left: float, width: float, scene: Scene, moment: Moment) -> None:
    """The trajectory, the utterance and the walk."""
    painter.text(scene.language, (left, 42), fitting(painter, scene.language, width, 26), INK)
    verb = "pick" if scene.candidates else scene.world.verb
    shown = "TRAJECTORY" if scene.world.verb == "walk" else "MEANING"
    for title, y in (
        (shown, 88),
        ("THE SPEAKER SAYS", 180),
        (f"THE LISTENER {verb.upper()}S", 374),
    ):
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
        draw_actions(painter, (left, 104, width, 60), scene.target, colours, signs, room)
    walked = scene.moves[: math.ceil(moment.moves)]
    inks = colours[:right] + strays
    if scene.world.verb != "walk":  # Each place is right or wrong by itself.
        pairs = zip(walked, [*scene.target, *[""] * len(walked)], [*colours, *inks], strict=False)
        inks = [
            colour if ours == theirs and not scene.secret else FAINT
            for ours, theirs, colour in pairs
        ]
    draw_actions(painter, (left, 390, width, 60), walked, inks, signs, room)

    known = [-1] * len(scene.words) if scene.secret else scene.word_segments
    phrases = [
        [(scene.words[i], segment_colour(s)) for i, s in run]
        for _, run in groupby(enumerate(known), _phrase)
    ]
    box = left, 196, width, 160 if scene.misheard is None else 130
    if scene.glosses:
        draw_glossed(painter, box, scene, moment.words, round_colour(0))
    else:
        draw_pills(painter, box, phrases, moment.words)
    if scene.misheard is not None and moment.words == len(scene.words):
        text = f"Heard as: {' '.join(scene.misheard) or 'silence'}"
        painter.text(text, (left, 342), fitting(painter, text, width, 18), BAD)


def _phrase(word: tuple[int, int]) -> int:
    """Neighbours of one segment share a pill; a word of no known segment has its own."""
    place, segment = word
    return segment if segment >= 0 else -1 - place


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
            fitting(painter, text, width - indent - 14, size),
            ink,
        )
