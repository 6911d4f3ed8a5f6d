"""Finding a font that has the letters of a user's words."""

import warnings
from functools import cache

import pygame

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
