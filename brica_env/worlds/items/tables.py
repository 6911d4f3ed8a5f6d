"""Tables with a row for each item: of its features, or of its label and attributes."""

import re
import unicodedata
import warnings
from collections import defaultdict
from pathlib import PurePosixPath

import numpy as np

from ...errors import InputError
from ...io.tables import MISSING, NUMBER, Column, Table, stem_of
from ..splits import SPLIT_NAMES
from .item_set import Parts

LABEL_HEADINGS = ("label", "labels", "class", "target", "category")
NAME_HEADINGS = ("id", "index", "name", "item", "file", "filename", "path", "image", "unnamed:")
HEADINGS = (*LABEL_HEADINGS, *NAME_HEADINGS, "split")
NO_LABELS = "none"
APART = ""
"""As `labels`: they come apart from the table."""
MOST_VALUES = 200


def items_in(table: Table, labels: Column | None) -> Parts:
    """Numbers are features. A column of text is an attribute, with a feature for each value."""
    features, named = table.named_columns()
    label = _label_column(table, named, labels)
    found = Parts(np.zeros(0), table.source, [f"line {line}" for line in table.lines])
    found.labels = table.texts(label) if label else None
    found.splits = _splits_in(table)
    if not features:
        features = [h for h in table.columns if h != label and stem_of(h) != "split"]
        names = [heading for heading in features if _tells_rows_apart(table, heading)]
        features = _without_remarks(table, [h for h in features if h not in names])
        if names:
            found.names = table.columns[min(names, key=lambda h: _has_numbers(table.columns[h]))]
        if labels is None and not label:
            _refuse_possible_labels(table, features)
    texts = [heading for heading in features if _is_text(table, heading)]
    columns = [table.numbers(heading) for heading in features if heading not in texts]
    found.attributes = {heading: table.texts(heading) for heading in texts}
    for heading, cells in found.attributes.items():
        values = sorted(set(cells))
        if len(values) > MOST_VALUES:
            raise InputError(
                f"{table.source}: {heading} has {len(values):,} different texts; put them into at"
                f" most {MOST_VALUES} kinds, or give `drop=[{heading!r}]`"
            )
        columns += [[float(cell == value) for cell in cells] for value in values]
    if not columns:
        raise InputError(f"{table.source} has no column of features; add some")
    found.array, found.columns = np.column_stack(columns), features
    return found


def _label_column(table: Table, named: list[str], labels: Column | None) -> str | None:
    if str(labels).casefold() == NO_LABELS and labels is not None:
        return None
    found = [*named, *([table.heading(labels)] if labels else [])]
    found = list(dict.fromkeys(found)) or [h for h in table.columns if h.lower() in LABEL_HEADINGS]
    if len(found) > 1:
        raise InputError(
            f"{table.source} has both {found[0]} and {found[1]}; say which has the labels, as in"
            f" `labels={found[0]!r}` or, in a file of labels, `columns=['file', {found[0]!r}]`"
        )
    return found[0] if found else None


def _without_remarks(table: Table, headings: list[str]) -> list[str]:
    """A column with one and the same text in every row says nothing of an item."""
    remarks = [h for h in headings if len(set(table.columns[h])) == 1 and _is_text(table, h)]
    for heading in remarks:
        warnings.warn(f"{table.source}: {heading} never varies, and is left out", stacklevel=2)
    return [heading for heading in headings if heading not in remarks]


def _splits_in(table: Table) -> list[str] | None:
    for heading in table.headed(["split"]):
        cells = [cell.casefold() for cell in table.columns[heading]]
        for row in (row for row, cell in enumerate(cells) if cell not in SPLIT_NAMES):
            raise InputError(
                f"{table.at(row)}: {heading} is {cells[row]!r}; write train, valid or test, or give"
                f" `drop=[{heading!r}]`"
            )
        return [SPLIT_NAMES[cell] for cell in cells]
    return None


def _words_of(heading: str) -> set[str]:
    return set(re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()))


def _has_numbers(cells: list[str]) -> bool:
    """Whether any cell is a number, in whatever form: 7, $12, 37% or 4 007,6."""
    return any(re.match(r"[^\w<]*\d", cell) for cell in set(cells))


def _is_text(table: Table, heading: str) -> bool:
    """Whether a column is not to be read as numbers. "2x" can be named as a value in `columns`."""
    cells = table.columns[heading]
    if table.options.columns and len(set(cells)) < len(cells) / 2:
        return not any(NUMBER.fullmatch(cell) for cell in set(cells))
    return not _has_numbers(cells) and bool(set(cells) - {"", *MISSING})


def _is_headed_as_names(table: Table, heading: str) -> bool:
    is_blank = table.has_header and not table.is_headed(heading)
    return is_blank or stem_of(heading) in NAME_HEADINGS or "id" in _words_of(heading)


def _tells_rows_apart(table: Table, heading: str) -> bool:
    """Whether a column names the items. One that counts the rows must be headed so."""
    cells = table.columns[heading]
    if len(set(cells)) < len(cells):
        return False
    if _is_headed_as_names(table, heading) or not _has_numbers(cells):
        return True
    if len(cells) > 9 and all(map(str.isdecimal, cells)) and {*np.diff([*map(int, cells)])} == {1}:
        raise InputError(
            f"{table.source}: {heading} counts the rows; give `drop=[{heading!r}]` or, if the"
            " agents are to see it, name all their features, as in `columns=['a+b']`"
        )
    return False


def refuse_copies_of_labels(table: Table, features: list[str], labels: list[str]) -> None:
    """Columns that follow from the label, and together give it away, are labels too."""
    classes = len(set(labels))
    if len(labels) != len(table.lines):
        return
    copies = [
        heading
        for heading in features
        if 1 < len(set(table.columns[heading])) <= classes < len(labels)
        and len({*zip(map(str.casefold, table.columns[heading]), labels, strict=True)}) == classes
    ]
    if copies and len({*zip(*(table.columns[h] for h in copies), strict=True)}) >= classes:
        raise InputError(
            f"{table.source}: {' with '.join(copies)} maps one to one onto the labels, which the"
            f" agents must not see; give `drop={copies}` or, if they are to see it, name all their"
            " features, as in `columns=['a+b']`"
        )


def _refuse_possible_labels(table: Table, features: list[str]) -> None:
    """A column of a few values may hold labels if it is headed so, or is unlike the others."""
    kinds = {}
    for heading in features:
        cells = set(table.columns[heading])
        is_whole = all(cell.lstrip("-").isdecimal() for cell in cells)
        is_numbered = heading[-1].isdigit() or not table.is_headed(heading)
        kinds[heading] = _is_text(table, heading), is_whole, is_numbered
    usual = max(kinds.values(), key=list(kinds.values()).count, default=None)
    for heading, kind in kinds.items():
        is_headed = _words_of(heading) & {*LABEL_HEADINGS} or heading.lower() == "y"
        is_few = 1 < len(set(table.columns[heading])) <= len(table.lines) / 2
        if is_few and any(kind[:2]) and (is_headed or kind != usual):
            raise InputError(
                f"{table.source}: {heading} may hold labels, which the agents must not see; if so,"
                f" give `labels={heading!r}`, and if it is a feature, `labels={NO_LABELS!r}`"
            )


def annotate(items: Parts, table: Table, is_folder: bool) -> None:
    """Give items the labels, attributes and splits of a table: by their names, or in order."""
    keys, named = table.named_columns()
    label = _label_column(table, named, None)
    others = [heading for heading in table.columns if heading != label]
    if not keys and len(table.columns) > 1:
        keys = [heading for heading in others if _is_headed_as_names(table, heading)]
        keys += [
            heading
            for heading in others[:1]
            if len(set(table.columns[heading])) == len(table.lines)
            or all(PurePosixPath(cell).suffix[1:].isalpha() for cell in table.columns[heading])
        ]
    others = [heading for heading in others if heading not in keys and stem_of(heading) != "split"]
    others = _without_remarks(table, others)
    # A single column has the labels, unless the items have theirs and it has a heading of its own.
    if not label and len(others) == 1 and not (items.labels and table.has_header):
        label = others.pop()
    rows = list(range(len(table.lines)))
    if keys and items.names and not items.names[0].startswith("line "):
        rows = _rows_by_name(items.names, table, keys[0])
    else:
        require_plain_order(items.names if is_folder else None, table.source)
        ids = table.columns[keys[0]] if keys else []
        if all(map(str.isdecimal, ids)) and ids != sorted(ids, key=int):
            raise InputError(
                f"{table.source} is not in the order of {keys[0]}, and the items have no names;"
                f" give its rows the items' order, and add `drop=[{keys[0]!r}]`"
            )
    columns = {heading: table.texts(heading) for heading in filter(None, (label, *others))}
    columns = {heading: [cells[row] for row in rows] for heading, cells in columns.items()}
    items.labels = columns.pop(label) if label else items.labels
    items.attributes |= columns
    if splits := _splits_in(table):
        items.splits = [splits[row] for row in rows]


def require_plain_order(names: list[str] | None, source: str) -> None:
    """Labels can follow the order of some files only if every way of sorting gives that order."""

    def by_number(name: str) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(30), name.casefold())

    for name, other in zip(names or (), sorted(names or (), key=by_number), strict=True):
        if name != other:
            raise InputError(
                f"{source} does not name the pictures, and {name} could come before {other} or"
                " after it; give a table with a column `file` of their names"
            )


def _rows_by_name(names: list[str], table: Table, heading: str) -> list[int]:
    """A picture may be listed with or without its folders and its suffix, in any letter case."""
    rows = defaultdict(list)
    for row, cell in enumerate(table.columns[heading]):
        parts = unicodedata.normalize("NFC", cell).replace("\\", "/").split("/")
        for first in range(len(parts)):
            tail = "/".join(parts[first:])
            for spelling in {(tail, True), (tail.casefold(), False)}:
                rows[(*spelling, first > 0)].append(row)
    found = []
    for name in names:
        parts = name.split("/")
        tails = ["/".join(parts[first:]) for first in range(len(parts))]
        tails += [str(PurePosixPath(tail).with_suffix("")) for tail in tails]
        keys = [(tail, True, False) for tail in tails] + [(tails[0], True, True)]
        keys += [(tail.casefold(), False, is_tail) for tail, _, is_tail in keys]
        own = next((rows[key] for key in keys if key in rows), [])
        if len(own) != 1:
            raise InputError(
                f"{table.source} has {len(own) or 'no'} rows for {name} under {heading}; give it"
                " one, or name the column of names and that of labels, as in `columns=[1, 2]`"
            )
        found.append(own[0])
    if len(set(found)) < len(found):
        raise InputError(f"{table.source} has one name for several items; give their folders too")
    return found
