"""Reading a map that a user has written in letters."""

import numpy as np

from ...arrays import Indices, Mask
from ...errors import InputError
from .cells import FIRST_OBJECT, GOAL, KINDS, LETTERS, LISTENER, WALL


def read_map(text: object, size: int, objects: int) -> tuple[Mask, Indices, int, int]:
    """The walls, each colour's cell, the goal's cell and the Listener's.

    Spaces, empty lines and the outer wall may be there or not. A colour that is left out gets
    cell 0, which is in the outer wall.
    """
    if not isinstance(text, str):
        raise InputError(f"a map is text with a line for each row, not {text!r:.80}")
    rows = [row for line in text.splitlines() if (row := "".join(line.split()))]
    if len(rows) == size + 2 and set(rows[0] + rows[-1]) == {"#"}:
        rows = [row.removeprefix("#").removesuffix("#") for row in rows[1:-1]]
    if len(rows) != size or any(len(row) != size for row in rows):
        raise InputError(
            f"the map has rows of {[len(row) for row in rows]} cells; give {size} rows of {size},"
            " or another `size`"
        )
    colours = LETTERS[FIRST_OBJECT : FIRST_OBJECT + objects]
    letters = "".join(rows)
    strays = set(letters) - {*".#@", *colours, *colours.upper()}
    if strays:
        raise InputError(
            f"the map has {min(strays)!r}; use . for floor, # for a wall, @ for the Listener and"
            f" one of {colours} for an object, as a capital for the goal"
        )
    if letters.count("@") != 1 or sum(map(str.isupper, letters)) != 1:
        raise InputError("a map needs one @ for the Listener, and one capital for the goal")
    for colour in colours:
        if letters.lower().count(colour) > 1:
            raise InputError(f"the map has {colour!r} twice; give each object its own colour")
    inner = np.array([LETTERS.index(letter) for letter in letters]).reshape(size, size)
    codes = np.pad(inner, 1, constant_values=WALL).ravel()
    places = (codes % KINDS == FIRST_OBJECT + np.arange(objects)[:, None]).argmax(axis=1)
    goal = int(((codes >= GOAL) & (codes < LISTENER)).argmax())
    return codes == WALL, places, goal, int((codes == LISTENER).argmax())
