"""Smooth shapes and text on a pygame surface. Needs no display, and starts no audio."""

import os
import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from . import INK, PAPER, WHITE

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

WIDTH = 960
HEIGHT = 540
FINE = 2
"""Everything is drawn this many times larger and then scaled down, which smooths the edges."""
Point = tuple[float, float]
Box = tuple[float, float, float, float]
"""Left, top, width and height, in pixels."""
Strokes = Sequence[Sequence[Point]]
"""The lines of a small sign, in a square that runs from -1 to 1."""
Image = NDArray[np.uint8]


@cache
def tint(colour: str, strength: float) -> str:
    """A colour thinned with white."""
    mixed = pygame.Color(WHITE).lerp(colour, strength)
    return f"#{mixed.r:02x}{mixed.g:02x}{mixed.b:02x}"


def ink_on(colour: str) -> str:
    """Dark or white, whichever reads better on a colour."""
    return INK if pygame.Color(colour).grayscale().r > 152 else WHITE


@lru_cache(512)
def _lettering(text: str, size: float, colour: str) -> pygame.Surface:
    """Pictures are cached and fonts are not, since a font dies when a user quits pygame."""
    pygame.font.init()
    file = font_for(text)
    scale = 1.45 if file is None else 1.0  # pygame shrinks its own font.
    return pygame.font.Font(file, max(4, round(size * FINE * scale))).render(text, True, colour)


class Painter:
    """A picture, addressed in the pixels of the finished frame."""

    def __init__(self) -> None:
        self._surface = pygame.Surface((WIDTH * FINE, HEIGHT * FINE))
        self._surface.fill(PAPER)

    def measure(self, text: str, size: float) -> float:
        """The width of some text."""
        return _lettering(text, size, INK).get_width() / FINE if text else 0

    def text(self, text: str, at: Point, size: float, colour: str, centred: bool = False) -> None:
        """One line, with `at` at its middle or at the middle of its left end."""
        if text:
            picture = _lettering(text, size, colour)
            place = _fine(at)
            box = picture.get_rect(center=place) if centred else picture.get_rect(midleft=place)
            self._surface.blit(picture, box.move(0, size * FINE * 0.05))

    def box(self, box: Box, colour: str, radius: float = 0, outline: float = 0) -> None:
        """A rectangle with corners of some radius: filled, or an outline of some width."""
        place = pygame.Rect([round(value * FINE) for value in box])
        pygame.draw.rect(self._surface, colour, place, round(outline * FINE), round(radius * FINE))

    def picture(self, pixels: Image, box: Box) -> None:
        """[height, width, 3] pixels, as large as fits the middle of a box. Few stay sharp."""
        height, width = pixels.shape[:2]
        surface = pygame.image.frombytes(pixels.tobytes(), (width, height), "RGB")
        place = surface.get_rect().fit([round(value * FINE) for value in box])
        scale = pygame.transform.scale if place.width > 4 * width else pygame.transform.smoothscale
        self._surface.blit(scale(surface, place.size), place)

    def disc(self, at: Point, radius: float, colour: str) -> None:
        """A filled circle."""
        pygame.draw.circle(self._surface, colour, _fine(at), radius * FINE)

    def polygon(self, points: Sequence[Point], colour: str) -> None:
        """A filled shape."""
        pygame.draw.polygon(self._surface, colour, [_fine(point) for point in points])

    def line(self, points: Sequence[Point], width: float, colour: str) -> None:
        """With round ends and joints."""
        for a, b in pairwise(map(pygame.Vector2, points)):
            if a != b:
                side = (b - a).normalize().rotate(90) * (width / 2 - 0.5 / FINE)
                corners = (a + side, b + side, b - side, a - side)
                self.polygon([(corner.x, corner.y) for corner in corners], colour)
        for point in points:
            self.disc(point, width / 2, colour)

    def glyph(self, strokes: Strokes, at: Point, size: float, colour: str) -> None:
        """A small sign, from strokes in a square that runs from -1 to 1."""
        for stroke in strokes:
            self.line(
                [(at[0] + x * size, at[1] + y * size) for x, y in stroke], size * 0.42, colour
            )

    def image(self) -> Image:
        """[height, width, 3]."""
        small = pygame.transform.smoothscale(self._surface, (WIDTH, HEIGHT))
        pixels = np.frombuffer(pygame.image.tobytes(small, "RGB"), np.uint8)
        return pixels.reshape(HEIGHT, WIDTH, 3).copy()


def _fine(point: Point) -> tuple[int, int]:
    return round(point[0] * FINE), round(point[1] * FINE)


CROSS = (((-0.8, -0.8), (0.8, 0.8)), ((-0.8, 0.8), (0.8, -0.8)))
TICK = (((-0.9, 0.1), (-0.3, 0.7), (0.9, -0.6)),)


def arrow(direction: tuple[int, int], shaft: bool = True) -> list[list[Point]]:
    """The strokes of an arrow, or of its head alone, for a move on the grid (up is +y)."""
    dx, dy = direction[0], -direction[1]
    strokes = [[(-0.4, -0.8), (0.4, 0.0), (-0.4, 0.8)]]
    if shaft:
        strokes = [[(0.1, -0.8), (0.9, 0.0), (0.1, 0.8)], [(-0.9, 0.0), (0.9, 0.0)]]
    return [[(x * dx - y * dy, x * dy + y * dx) for x, y in stroke] for stroke in strokes]


# Finding a font that has the letters of a user's words.


_NO_LETTER = "\uffff"
"""No font has it, so it is drawn as the box that stands for every missing letter."""


def font_for(text: str) -> str | None:
    """The file of a font that can draw a text. None stands for pygame's own."""
    letters = frozenset(letter for letter in text if not (letter.isascii() or letter.isspace()))
    if not _missing(None, letters):
        return None
    for file in _system_fonts():
        if not _missing(file, letters):
            return file
    warnings.warn(
        f"no installed font has {min(_missing(None, letters))!r}, so it is drawn as a box;"
        " install one, such as Noto Sans CJK",
        stacklevel=2,
    )
    return None


@cache
def _system_fonts() -> list[str]:
    """Those without serifs come first, as they look most like pygame's own."""
    names = sorted(pygame.font.get_fonts(), key=lambda name: ("sans" not in name, name))
    return list(dict.fromkeys(filter(None, map(pygame.font.match_font, names))))


@cache
def _missing(file: str | None, letters: frozenset[str]) -> frozenset[str]:
    if not letters:
        return letters
    try:
        font = pygame.font.Font(file, 16)
        box = _pixels(font, _NO_LETTER)
        return frozenset(letter for letter in letters if _pixels(font, letter) == box)
    except (pygame.error, OSError):  # Not every installed font can be opened or scaled.
        return letters


def _pixels(font: pygame.font.Font, letter: str) -> bytes:
    return pygame.image.tobytes(font.render(f" {letter}", True, "black"), "RGBA")
