"""The authors' other format: three files, each with a line for every item.

`.text` has the sentence, `.eval` the number of words before the target, and `.gold` the item's
construction, its two forms and, last, the original that it was made from, up to its target.
In their copy of Linzen et al.'s (2016) set, `.gold` has four cells: the target's place, its two
forms and the number of attractors.
"""

import re
from pathlib import Path

from brica_env.errors import InputError
from brica_env.io.text import Numbered, numbered_lines

from .items import Item, Line

SUFFIXES = (".text", ".eval", ".gold")
_NAME = re.compile(r"(?i)(.*)\.(text|eval|gold)(\.gz)?")
_GOLD_CELLS = 12
_LINZEN_CELLS = 4


def is_triple(path: Path) -> bool:
    """Whether a path is one of the three files."""
    return _NAME.fullmatch(path.name) is not None


def read_triple(path: Path) -> list[Item]:
    """Every item of the three files to which one belongs."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    files = [_sibling(path, suffix) for suffix in SUFFIXES]
    columns = [list(numbered_lines(file)) for file in files]
    if len({len(lines) for lines in columns}) > 1 or not columns[0]:
        counts = ", ".join(f"{f.name} has {len(c):,}" for f, c in zip(files, columns, strict=True))
        raise InputError(f"the three files need a line for each item, but {counts}; mend them")
    return [_item(files, *lines) for lines in zip(*columns, strict=True)]


def _sibling(path: Path, suffix: str) -> Path:
    stem = _NAME.sub(r"\1", path.name)
    names = [f"{stem}{suffix}".lower() + packed for packed in ("", ".gz")]
    found = sorted(file for file in path.parent.iterdir() if file.name.lower() in names)
    if not found:
        raise InputError(f"{path} needs {stem}{suffix} beside it; add that file")
    return path if path in found else found[0]


def _item(files: list[Path], text: Numbered, place: Numbered, gold: Numbered) -> Item:
    words = text[1].split()
    where = f"{files[2]}, line {gold[0]}"
    cells = [cell.strip() for cell in gold[1].strip().split("\t" if "\t" in gold[1] else None)]
    if len(cells) != _LINZEN_CELLS and (len(cells) != _GOLD_CELLS or not all(cells[6:8])):
        raise InputError(
            f"{where}: expected {_LINZEN_CELLS} or {_GOLD_CELLS} cells between tabs;"
            " restore the file"
        )
    count = place[1].strip()
    if not (count.isdecimal() and len(count) < 9 and 0 < int(count) < len(words)):
        raise InputError(
            f"{files[1]}, line {place[0]}: {count!r:.20} is no place in a sentence of"
            f" {len(words)} words; check that the three files belong together"
        )
    prefix = tuple(words[: int(count)])
    line = Line(where, {})
    if len(cells) == _LINZEN_CELLS:
        if cells[0] != count:
            raise InputError(
                f"{where}: its target's place is {cells[0]!r:.20}, and not {count}; check that the"
                " three files belong together"
            )
        if not (all(cells) and cells[3].isdecimal() and len(cells[3]) < 4):
            raise InputError(f"{where}: expected two forms and a count of attractors; mend it")
        forms = cells[1], cells[2]
        return Item(
            "subject-verb", str(gold[0]), "original", prefix, forms, int(cells[3]), (line, line)
        )
    original = tuple(cells[-1].split())
    if len(original) != len(prefix) + 1:
        raise InputError(
            f"{where}: {len(original) - 1} words precede its target, and not {count};"
            " check that the three files belong together"
        )
    construction = "__".join(cells[0].split("!")[:2])
    kind = "original" if tuple(words[: len(original)]) == original else "nonce"
    return Item(
        construction,
        f"{cells[0]} {cells[1]}",
        kind,
        prefix,
        (cells[6], cells[7]),
        None,
        (line, line),
    )
