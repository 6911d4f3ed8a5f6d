"""Reading files of (trajectory, utterance) pairs: TSV, CSV, the authors' files and SCAN's lines."""

import re
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..task import MAX_LENGTH
from ..textfiles import numbered_lines, split_cells
from ..trajectories import MOVES

SILENCE = "<silence>"
"""Stands for an utterance without words, which a blank cell could not be told from."""
Pair = tuple[str, str]

_SCAN = re.compile(r"\s*IN:(.*?)\bOUT:(.*)", re.IGNORECASE)
_HEADINGS = (
    {"trajectory", "trajectories", "meaning", "action", "actions", "path"},
    {"utterance", "utterances", "instruction", "command", "commands", "message", "sentence"},
)
_SPLIT_NAMES = {
    "train": "train",
    "valid": "valid",
    "validation": "valid",
    "dev": "valid",
    "test": "test",
}


class Line(NamedTuple):
    number: int
    cells: list[str]


def read_corpus(path: Path) -> dict[str, list[Pair]]:
    """The pairs of each split in a folder, or those of one file under "all"."""
    if not path.exists():
        raise InputError(f"{path} does not exist; give a file of pairs, or a folder of them")
    if not path.is_dir():
        return {"all": read_pairs(path)}
    files: dict[str, Path] = {}
    for entry in sorted(path.iterdir()):
        file = entry / "action_instruction.txt" if entry.is_dir() else entry
        split = _SPLIT_NAMES.get(entry.stem.lower())
        if split and file.suffix.lower() in (".tsv", ".csv", ".txt"):
            if split in files:
                raise InputError(f"both {files[split]} and {file} are a {split} split; remove one")
            files[split] = file
    if files.keys() == {"train"}:
        return {"all": read_pairs(files["train"])}
    for split in sorted({"train", "test"} - files.keys(), reverse=True):
        raise InputError(
            f"{path} has no {split} split; add {split}.tsv, {split}.csv, {split}.txt or"
            f" {split}/action_instruction.txt, or give a single file"
        )
    return {split: read_pairs(file) for split, file in files.items()}


def read_pairs(path: Path) -> list[Pair]:
    """Every pair in a file, in order. A line that cannot be read for certain is an error."""
    lines = _without_titles(path, _lines(path))
    columns = _named_columns(lines[0].cells)
    if columns:
        lines = [Line(n, [c[i] if i < len(c) else "" for i in columns]) for n, c in lines[1:]]
    elif all(c[-1].isupper() and _are_moves(c[-1:]) and not c[0].isupper() for _, c in lines):
        warnings.warn(f"{path}: read as utterance first, then trajectory", stacklevel=2)
        lines = [Line(number, cells[::-1]) for number, cells in lines]
    else:
        _refuse_unknown_header(path, lines)
    words = {word for _, cells in lines for cell in cells[1:2] for word in cell.split()}
    pairs = []
    for number, (trajectory, *utterances) in lines:
        if not (trajectory and utterances and all(utterances)):
            missing = "utterance" if trajectory else "trajectory"
            raise InputError(f"{path}, line {number}: no {missing}; fill it in, or remove the line")
        if _named_columns([trajectory, *utterances]):
            raise InputError(f"{path}, line {number}: a second header; remove the line")
        if any(len(text.split()) >= MAX_LENGTH for text in (trajectory, *utterances)):
            raise InputError(f"{path}, line {number}: {MAX_LENGTH} symbols or more; shorten it")
        size = len(utterances[0].split())
        for other in utterances[1:]:
            if not words.issuperset(other.split()) or (size > 1 and " " not in other):
                raise InputError(
                    f"{path}, line {number}: {other!r} is no utterance; remove that column,"
                    " or add a header that names the trajectory and utterance columns"
                )
        pairs += [(trajectory, "" if text == SILENCE else text) for text in utterances]
    if not pairs:
        raise InputError(f"{path} has a header and no pairs; add a line for each")
    if _are_moves([trajectory for trajectory, _ in pairs]):
        return [(trajectory.upper(), utterance) for trajectory, utterance in pairs]
    return pairs


def _lines(path: Path) -> list[Line]:
    """The cells of each line that has any, with spaces tidied."""
    texts = list(numbered_lines(path))
    if 2 * sum(bool(_SCAN.match(text)) for _, text in texts) >= len(texts):
        matches = ((n, text, _SCAN.match(text)) for n, text in texts)
        split = [(n, [m[2], m[1]] if m else [text]) for n, text, m in matches]
    else:
        split = split_cells(path, texts)
    lines = [Line(n, [" ".join(cell.split()) for cell in cells]) for n, cells in split]
    for _, cells in lines:
        while cells and not cells[-1]:
            cells.pop()
    lines = [line for line in lines if line.cells]
    while (
        lines
        and not any(cells[0] for _, cells in lines if len(cells) > 1)
        and len(lines[-1].cells) > 1
    ):
        lines = [Line(n, cells[1:] or cells) for n, cells in lines]  # An empty first column.
    return lines


def _without_titles(path: Path, lines: list[Line]) -> list[Line]:
    """Drop, with a warning, what stands above the header or the first pair."""
    firsts = (i for i, line in enumerate(lines) if len(line.cells) > 1)
    headers = (i for i, line in enumerate(lines[:10]) if _named_columns(line.cells))
    start = next(headers, next(firsts, None))
    if start is None:
        raise InputError(
            f"{path} has no pairs; write a trajectory, a tab and an utterance on each line"
        )
    known = {symbol for _, cells in lines[start:] for cell in cells for symbol in cell.split()}
    for number, cells in lines[:start]:
        if known.issuperset(" ".join(cells).split()):
            raise InputError(f"{path}, line {number}: not a whole pair; complete or remove it")
        warnings.warn(f"{path}, line {number}: skipped as a title", stacklevel=2)
    return lines[start:]


def _named_columns(cells: list[str]) -> list[int] | None:
    """If a line is a header, the columns of the trajectory and of the utterance."""
    found = [[i for i, cell in enumerate(cells) if cell.lower() in names] for names in _HEADINGS]
    return [columns[0] for columns in found] if all(len(c) == 1 for c in found) else None


def _refuse_unknown_header(path: Path, lines: list[Line]) -> None:
    """In a file with few actions, a first line that shares no symbol with the rest is no pair."""
    rest = Counter(symbol for _, cells in lines[1:] for symbol in cells[0].split())
    others = {symbol for _, cells in lines[1:] for cell in cells for symbol in cell.split()}
    first = " ".join(lines[0].cells).split()
    if rest and rest.total() >= 3 * len(rest) and others.isdisjoint(first):
        raise InputError(
            f"{path}, line {lines[0].number}: looks like a header;"
            " name the columns trajectory and utterance, or remove the line"
        )


def _are_moves(texts: list[str]) -> bool:
    return all(symbol.upper() in MOVES for text in texts for symbol in text.split())
