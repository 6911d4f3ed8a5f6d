"""Tables of results: CSV for programs, and Markdown, which also reads well in a terminal."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from brica_env.errors import InputError
from brica_env.io.files import write_atomically

Tables = Mapping[str, pd.DataFrame]
"""By title."""
_FORMULA = r"^([=+\-@'\t\r])"
_DECIMAL_COMMA = re.compile(r"-?\d+(,\d+)?([eE][-+]?\d+)?|-?inf")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a CSV file."""
    write_atomically(path, csv_text(table))


def csv_text(table: pd.DataFrame) -> str:
    """A table as CSV. An apostrophe guards text that a spreadsheet would take for a formula."""
    guarded = table.replace(_FORMULA, r"'\1", regex=True)
    return guarded.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def parse_table(text: str, text_columns: Sequence[str] = ()) -> pd.DataFrame:
    """The inverse of `csv_text`. Names and `text_columns` stay text, even if all are digits."""
    kinds = dict.fromkeys(("run", "language", *text_columns), str)
    table = pd.read_csv(io.StringIO(text), keep_default_na=False, na_values=[""], dtype=kinds)
    return table.replace(r"^'", "", regex=True)


def read_cells(path: Path, heading: str) -> list[dict[str, str]]:
    """The lines of a file of ours that a spreadsheet may have saved again, as we wrote them.

    The header is the first line that has `heading`. A last line that was cut short is left out.
    """
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content), "replace")
    header = re.search(rf'(?im)^(?:.*?([,;\t|]))? *"?{heading}"? *(?:([,;\t|]).*)?$', text)
    if header is None:
        return []
    separator = header[2] or header[1] or ","
    body = io.StringIO(text[header.start() :], newline="")
    reader = csv.reader(body, delimiter=separator, skipinitialspace=f"{separator} " in header[0])
    names, *rows = (row for row in reader if any(cell.strip() for cell in row))
    names = [name.strip() if heading in names else name.strip().lower() for name in names]
    if rows and len(rows[-1]) < len(names) and not text.endswith(("\n", "\r")):
        rows.pop()
    lines = [dict(zip_longest(names, row[: len(names)], fillvalue="")) for row in rows]
    for line in lines:
        line.pop("", None)
    for name in filter(None, names):
        cells = {line[name] for line in lines} - {""}
        is_flag = cells and cells <= {"TRUE", "FALSE"}
        has_commas = separator != "," and all(map(_DECIMAL_COMMA.fullmatch, cells))
        for line in lines if is_flag or has_commas else ():
            line[name] = line[name].title() if is_flag else line[name].replace(",", ".")
    return lines


def labelled(table: "pd.DataFrame | pd.Series[Any]") -> pd.DataFrame:
    """A table with its row labels as columns, such as those that `groupby` makes."""
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise InputError(f"a study's table is a {type(table).__name__}; return pandas DataFrames")
    table = pd.DataFrame(table)
    if isinstance(table.columns, pd.MultiIndex):
        table = table.set_axis(
            [" ".join(map(str, names)).strip() for names in table.columns], axis=1
        )
    names = table.index.names
    if names == [None] and pd.api.types.is_integer_dtype(table.index):  # Mere row numbers.
        return table
    return table.rename_axis([name or "" for name in names]).reset_index(allow_duplicates=True)


def markdown(tables: Tables) -> str:
    """Each table under its title, with aligned columns."""
    blocks = []
    for title, table in tables.items():
        cells = table.map(lambda cell: str(cell).replace("|", r"\|"))
        blocks += [title, cells.to_markdown(index=False, disable_numparse=True)]
    return "\n\n".join(blocks) + "\n"


def last_level_as_columns(cells: "pd.Series[str]") -> pd.DataFrame:
    """A column for each value of the index's last level, in the order in which they come.

    In pandas 2.2, `unstack(sort=False)` puts cells under the wrong headings.
    """
    index = cells.index
    assert isinstance(index, pd.MultiIndex)
    return cells.unstack().reindex(index.droplevel(-1).unique(), columns=index.unique(-1))


def mean_and_range(values: "pd.Series[float]", scale: float = 100) -> str:
    """A mean over runs, with the lowest and the highest."""
    if values.empty:
        return ""
    mean, low, high = (
        f"{value:.{2 if 0 < value < 1 else 1}f}"
        for value in scale * values.agg(["mean", "min", "max"])
    )
    return f"{mean} ({low} to {high})" if len(values) > 1 else mean
