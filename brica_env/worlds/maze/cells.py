"""What a cell of a maze can hold: its code, and that code as features, a letter and a tile."""

import numpy as np
from numpy.typing import NDArray

COLOURS = {
    "red": "#d7263d",
    "green": "#009E73",
    "blue": "#0072B2",
    "yellow": "#f0c808",
    "orange": "#f07c19",
    "violet": "#7b3fb5",
    "cyan": "#56c4e9",
    "pink": "#f29cc5",
}
WALL, FIRST_OBJECT = 1, 2
KINDS = FIRST_OBJECT + len(COLOURS)
GOAL = KINDS
LISTENER = 2 * KINDS
"""A cell's code is its kind, plus GOAL and LISTENER where the Speaker sees them there."""
_CODES = np.arange(4 * KINDS)
_KIND = _CODES % KINDS
_HAS_GOAL = _CODES % LISTENER >= GOAL
_HAS_LISTENER = _CODES >= LISTENER

_PLAIN = ".#" + "".join(colour[0] for colour in COLOURS)
LETTERS = _PLAIN + _PLAIN.upper() + "@" * KINDS + "*" * KINDS
"""The goal is a capital, the Listener is @, and the Listener on the goal is *."""


def features(objects: int) -> NDArray[np.uint8]:
    """[codes, objects + 3]: a wall, each colour, the goal and the Listener. Floor has none."""
    kinds = _KIND[:, None] == np.arange(WALL, FIRST_OBJECT + objects)
    return np.column_stack([kinds, _HAS_GOAL, _HAS_LISTENER]).astype(np.uint8)


def tiles(pixels: int) -> NDArray[np.uint8]:
    """Objects are discs on black. The goal has a white frame, and the Listener is a white dot."""
    across = np.abs(np.arange(pixels) - (pixels - 1) / 2) / (pixels / 2)
    radius = np.hypot(across[:, None], across)
    frame = np.maximum(across[:, None], across) == across[0]
    pictures = np.zeros((len(_CODES), pixels, pixels, 3), np.uint8)
    pictures[_KIND == WALL] = 110
    for kind, colour in enumerate(COLOURS.values(), FIRST_OBJECT):
        pictures[np.equal(_KIND, kind)[:, None, None] & (radius < 0.8)] = list(
            bytes.fromhex(colour[1:])
        )
    pictures[_HAS_GOAL[:, None, None] & frame] = 255
    pictures[_HAS_LISTENER[:, None, None] & (radius < 0.45)] = 255
    return pictures
