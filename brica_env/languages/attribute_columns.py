"""Meanings that span several columns of a table, with an attribute in each."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..io.tables import Row

JOINER = "+"
"""Stands between the columns of a meaning, as in "shape+angle"."""
_TRIAL = re.compile(
    r"participant|subject|speaker|trial|session|round|generation|chain|seed|(\b|_)id\b"
)


def joined(
    path: Path, rows: Sequence[Row], places: Sequence[int], names: Sequence[str]
) -> list[Row]:
    """Rows in which the first of some cells holds all of them, as in "shape=star angle=30".

    The heading keeps one attribute's values apart from another's. Without one, it is the number.
    """
    headings = [names[n] if n < len(names) and names[n] else str(n + 1) for n in places]
    changed = []
    for number, cells in rows:
        values = [cells[place] if place < len(cells) else "" for place in places]
        if not all(values):
            raise InputError(f"{path}, line {number}: no {headings[values.index('')]}; fill it in")
        symbols = (f"{h}={v}".replace(" ", "_") for h, v in zip(headings, values, strict=True))
        changed.append(
            Row(number, [*cells[: places[0]], " ".join(symbols), *cells[places[0] + 1 :]])
        )
    return changed


def require_attributes(
    path: Path, rows: Sequence[Row], places: Sequence[int], names: Sequence[str]
) -> None:
    """Refuse to take columns for attributes unasked if one of them tells no two meanings apart.

    That is so of a remark, and of all the others where there is a column of row numbers. A
    column that says who spoke, or when, is in doubt too.
    """
    table = [[row.cells[n] if n < len(row.cells) else "" for n in places] for row in rows]
    count = len(set(map(tuple, table)))
    for nth in range(len(places) if rows else 0):
        is_about_a_trial = _TRIAL.search(names[places[nth]].lower())
        if is_about_a_trial or len({(*cells[:nth], *cells[nth + 1 :]) for cells in table}) == count:
            raise InputError(
                f"{path}: cannot tell which of {', '.join(names[n] for n in places)} make up the"
                " meaning; name them and then the utterance's column, as in"
                f" `columns=['a{JOINER}b', 'word']`"
            )
