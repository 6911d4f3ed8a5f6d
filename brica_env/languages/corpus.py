"""A user's file or folder of pairs, as a language.

It is a table, SCAN's lines, or a .src and a .tgt file."""

import ast
import os
import re
import statistics
import textwrap
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError, check_bool, check_choice
from ..io.files import numbered_lines, user_path
from ..io.tables import JOINER, NUMBER, Row, Table, TableOptions, as_cell, read_table, stem_of
from ..worlds import World
from ..worlds.paths import MOVES
from ..worlds.splits import SPLIT_NAMES, SPLITS
from .base import MAX_LENGTH
from .holdout import HoldoutLike
from .table import TableLanguage

SILENCE = "<silence>"
"""Stands for an utterance without words, which a blank cell could not be told from."""
Pair = tuple[str, str]

_MEANING = {"trajectory", "trajectories", "meaning", "action", "actions", "path"}
_UTTERANCE = {"utterance", "utterances", "instruction", "command", "commands"}
_UTTERANCE |= {"message", "sentence"}
_NAME = {"word", "words", "label", "name", "signal"}
"""These head the utterances, unless another column has a heading of `_UTTERANCE`."""
HEADINGS = _MEANING | _UTTERANCE | _NAME | {"input", "output", "source", "target", "src", "tgt"}
_TRIAL = re.compile(
    r"(?<![a-z])(participant|subject|speaker|trial|session|round|generation|chain|seed|id)(?![a-z])"
)
_SCAN = re.compile(r"\s*IN:(.*?)\bOUT:(.*)", re.IGNORECASE)
_LIST = re.compile(r"(?:\w*\()?(\[.*\]|\{.*\}|\(.*\))\)?")


class PairFile(NamedTuple):
    pairs: list[Pair]
    layout: str
    """Where the trajectories and the utterances were found, in words."""
    line_by_line: bool
    """Whether the format is one in which every line is an example, repeats included."""


def read_pairs(path: Path, options: TableOptions, symbols: Collection[str] = ()) -> PairFile:
    """Every pair in a file, in order. As in any text, "The" and "the" are two words by default.

    `symbols` are those of the meanings in the corpus's other files.
    """
    options = replace(options, case_sensitive=options.case_sensitive is not False)
    lines = list(numbered_lines(path))
    by_line = ".src" in path.suffixes or any(_SCAN.match(text) for _, text in lines[:30])
    if ".src" in path.suffixes:
        target = path.with_name(".tgt".join(path.name.rsplit(".src", 1)))
        sides = dict(lines), dict(numbered_lines(target))
        rows = [Row(n, [as_cell(s.get(n)) for s in sides]) for n in sorted(sides[0] | sides[1])]
        header = [".src", ".tgt"]
    elif by_line:
        while not _SCAN.match(lines[0][1]):
            warnings.warn(f"{path}, line {lines.pop(0)[0]}: skipped as a title", stacklevel=2)
        matches = ((n, text, _SCAN.match(text)) for n, text in lines)
        rows = [Row(n, [*map(as_cell, m.groups() if m else [text])]) for n, text, m in matches]
        header = ["IN:", "OUT:"]
    if by_line:
        options = replace(options, columns=options.columns or (2, 1), missing=options.missing or ())
        table = Table(str(path), header, rows, options)
    else:
        table = read_table(path, options, HEADINGS, lines=lines, words={*MOVES, *symbols})
    meaning, said = meaning_and_utterances(table)
    return PairFile(_pairs(table, meaning, said), layout_of(table, meaning, said), by_line)


def meaning_and_utterances(table: Table, taken: Collection[str] = ()) -> tuple[list[str], ...]:
    """The columns of the meaning, and those of its utterances. `taken` ones have another use."""
    free = [heading for heading in table.columns if heading not in taken]
    if len(table.columns) < 2:
        raise InputError(
            f"{table.source} has one column; give a meaning and an utterance in each row"
        )
    if table.options.columns:
        meaning, said = table.named_columns()
        if not (meaning and said):
            raise InputError(
                "give the meaning's columns and then the utterance's, as in `columns=['1+2', 3]`"
            )
        return meaning, said
    if table.has_header:
        used = [*taken, *map(table.heading, table.options.where or ())]
        free = [heading for heading in free if table.is_headed(heading) and heading not in used]
        said = [h for h in table.headed(_UTTERANCE) or table.headed(_NAME) if h in free]
        stated = [heading for heading in table.headed(_MEANING) if heading in free]
        meaning = stated or [heading for heading in free if heading not in said]
        if len({*map(stem_of, said)}) == 1 and (
            len(meaning) == 1 or (not stated and _are_attributes(table, meaning))
        ):
            return meaning, said
        if len(free) == 2 and (len(stated) == 1 or (table.options.header and not said)):
            return meaning[:1], [heading for heading in free if heading != meaning[0]]
    elif len(free) > 1 and _is_plain(table.separator, *(table.columns[h] for h in free)):
        return free[:1], free[1:]
    raise InputError(
        f"{table.source}: cannot tell which of {', '.join(free)[:200]} hold the meaning and the"
        " utterance; name them in that order, as in `columns=[2, 1]` or, for a meaning of two"
        f" columns, `columns=['1{JOINER}2', 3]`"
    )


def _are_attributes(table: Table, headings: list[str]) -> bool:
    """Not so if a column says who spoke or when, or if the others tell the meanings apart alone.

    That is the case beside a remark, and beside a column of row numbers.
    """
    rows = set(zip(*(table.columns[heading] for heading in headings), strict=True))
    return bool(headings) and not any(
        _TRIAL.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())
        or len({(*row[:nth], *row[nth + 1 :]) for row in rows}) == len(rows)
        for nth, heading in enumerate(headings)
    )


def _is_plain(separator: str, meanings: list[str], said: list[str], *more: list[str]) -> bool:
    """Whether a table without a header is a corpus as the manual has it, with the meaning first.

    The paper's authors add a column for each further utterance of a path.
    """
    if _are_moves(said) and not all(map(str.isupper, meanings)) and all(map(str.isupper, said)):
        return False
    if not more or separator != "\t":
        return bool(separator) and not more
    words = {word for text in said for word in text.split()}
    others = [text.split() for column in more for text in column if text]
    return _are_moves(meanings) and all(len(o) > 1 and words.issuperset(o) for o in others)


def layout_of(table: Table, meaning: list[str], said: list[str], *others: str) -> str:
    """What was understood of a table's columns, in words."""

    def listed(headings: list[str], joiner: str = ", ") -> str:
        shown = [repr(h) if table.is_headed(h) else h for h in headings]
        return joiner.join(shown) if len(shown) < 6 else f"{shown[0]} to {shown[-1]}"

    unused = [heading for heading in table.columns if heading not in (*meaning, *said, *others)]
    text = f"meanings from {listed(meaning, ' with ')} and utterances from {listed(said)}"
    return f"{text}, ignoring {listed(unused)}" if unused else text


def lists_in(texts: Iterable[str]) -> dict[str, Any] | None:
    """For each text the list or the dict that was printed there, if all of them are such."""
    found: dict[str, Any] = {"": []}
    for text in filter(None, dict.fromkeys(texts)):
        match = _LIST.fullmatch(text)
        try:
            found[text] = match and ast.literal_eval(match[1])
        except (ValueError, SyntaxError, MemoryError, RecursionError, TypeError):
            parts = match[1][1:-1].split() if match and match[1][0] == "[" else [""]
            found[text] = all(map(NUMBER.fullmatch, parts)) and parts  # As NumPy prints them.
        if not isinstance(found[text], list | tuple | dict):
            return None
    return found


def _pairs(table: Table, meaning: list[str], said: list[str]) -> list[Pair]:
    """A meaning of several columns has a symbol for each, as in "shape=star angle=30"."""
    parts = [_as_words(table.texts(heading)) for heading in meaning]
    if len(meaning) > 1:
        names = (heading.removeprefix("column ") for heading in meaning)
        named = zip(names, parts, strict=True)
        parts = [[f"{name}={cell}".replace(" ", "_") for cell in own] for name, own in named]
    walks = list(map(" ".join, zip(*parts, strict=True)))
    if _are_moves(walks):
        walks = list(map(str.upper, walks))
    columns = (_as_words(table.texts(heading, len(said) > 1)) for heading in said)
    pairs = []
    for row, (walk, *texts) in enumerate(zip(walks, *columns, strict=True)):
        if not (any(texts) and walk):
            raise InputError(f"{table.at(row)}: not a whole pair; complete or remove it")
        if any(text.count(" ") + 1 >= MAX_LENGTH for text in (walk, *texts)):
            raise InputError(f"{table.at(row)}: {MAX_LENGTH} symbols or more; shorten it")
        pairs += [(walk, "" if text == SILENCE else text) for text in texts if text]
    return pairs


def _as_words(texts: list[str]) -> list[str]:
    """Cells that are lists or dicts, with a word for each value."""
    words = {}
    for text, own in (lists_in(texts) or {}).items():
        values = [f"{k}={as_cell(v)}" for k, v in own.items()] if isinstance(own, dict) else own
        words[text] = " ".join(as_cell(value).replace(" ", "_") for value in values) or SILENCE
    return [text and words.get(text, text) for text in texts]


def _are_moves(texts: Iterable[str]) -> bool:
    return all(symbol.upper() in MOVES for text in set(texts) for symbol in text.split())


# The language of a user's file or folder of pairs.


_SUFFIXES = {".tsv", ".csv", ".txt", ".src", ".gz", ".json", ".jsonl"}
_AUTHORS_FILE = "action_instruction.txt"


def read_corpus(
    data: str | os.PathLike[str],
    options: TableOptions,
    splits: Mapping[str, str] | None = None,
    repeats: bool | None = None,
    world: World | None = None,
    holdout: HoldoutLike | None = None,
) -> TableLanguage:
    """Read pairs, and say in the language's `summary` what was understood.

    Args:
        data: A file, which is split 80/10/10 by trajectory, or a folder with a file a split.
        options: How a table is read.
        splits: The file of "train", "test" and perhaps "valid" in the folder.
        repeats: Whether every line is an example of its own, so that a repeated one is seen more
            often. By default that is so in SCAN's format and in parallel files.
        world: What the trajectories mean. By default it is the built-in one with their actions.
        holdout: For a single file, the trajectories that are for testing only.
    """
    if not isinstance(data, str | os.PathLike) or not user_path(data).exists():
        raise InputError(f"{data} does not exist; give a file of pairs, or a folder of them")
    if repeats is not None:
        check_bool("repeats", repeats)
    path = user_path(data)
    if splits:
        files = _given_files(path, splits)
    else:
        files = _found_files(path) if path.is_dir() else {"train": path}
    if files.keys() == {"train"}:
        files = {"all": files["train"]}
    elif missing := {"train", "test"} - files.keys():
        raise InputError(
            f"{path} has no {max(missing)} split; say which file is which, as in"
            " `splits={'train': 'a.tsv', 'test': 'b.tsv'}`"
        )
    first = read_pairs(files.get("all") or files["train"], options)
    symbols = {symbol for meaning, _ in first.pairs for symbol in meaning.split()}
    read = {
        split: first if split in ("all", "train") else read_pairs(file, options, symbols)
        for split, file in files.items()
    }
    if repeats is None and not first.line_by_line:
        _warn_of_lost_repeats(path, first.pairs)
    by_line = first.line_by_line if repeats is None else repeats
    language = TableLanguage(
        path.resolve().stem,
        {s: f.pairs for s, f in read.items()},
        by_line,
        world=world,
        holdout=holdout,
    )
    if options.case_sensitive is None:
        _warn_of_letter_case(path, language)

    task = language.task()
    corpora = {split: getattr(task, split) for split in SPLITS if getattr(task, split)}
    sizes = ", ".join(f"{len(corpus.meanings):,} {split}" for split, corpus in corpora.items())
    names = ", ".join(os.path.relpath(file, path.parent) for file in files.values())
    layouts = " or ".join(dict.fromkeys(file.layout for file in read.values()))
    trajectory, utterance = first.pairs[0]
    language.summary = (
        f"Read {names}: {layouts}; a row for each {'line' if by_line else 'trajectory'}"
        f"{', split at random' if 'all' in files else ''}: {sizes};"
        f" the trajectory {_short(trajectory)} is said {_short(utterance)}"
    )
    return language


def _given_files(folder: Path, splits: object) -> dict[str, Path]:
    if not (isinstance(splits, Mapping) and folder.is_dir()):
        raise InputError(
            "splits names files in a folder, as in `splits={'train': 'a.tsv', 'test': 'b.tsv'}`"
        )
    return {
        check_choice("split", key, SPLITS): folder / user_path(str(name))
        for key, name in splits.items()
    }


def _found_files(folder: Path) -> dict[str, Path]:
    """The file of each split. `test.tsv` is taken before `test (1).tsv` or `tasks_test.txt`."""
    exact: dict[str, list[Path]] = defaultdict(list)
    loose: dict[str, list[Path]] = defaultdict(list)
    unused = []
    for entry in sorted(folder.glob("[!.]*")):
        file = entry / _AUTHORS_FILE if entry.is_dir() else entry
        words = re.findall("[a-z]+", entry.name.lower())
        named = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
        readable = file.is_file() and file.suffix.lower() in _SUFFIXES
        if ".tgt" in file.suffixes or not (named or readable):
            continue
        unused.append(file if file.is_file() else entry)
        if readable and len(named) == 1:
            group = exact if entry.stem.lower() in SPLIT_NAMES else loose
            group[named.pop()].append(file)
    files = {}
    for split in SPLITS:
        found = exact[split] or loose[split]
        if len(found) > 1:
            raise InputError(
                f"both {found[0]} and {found[1]} could be the {split} split; say which file is"
                f" which, as in `splits={ {split: found[0].name} }`"
            )
        if found:
            files[split] = found[0]
            unused.remove(found[0])
    if unused and "train" in files:
        names = ", ".join(os.path.relpath(file, folder) for file in unused[:5])
        warnings.warn(f"{folder}: not read: {names}; `splits` chooses the files", stacklevel=2)
    return files


def _warn_of_lost_repeats(path: Path, pairs: list[Pair]) -> None:
    """A repeat weighs among a trajectory's utterances, so with only one it does nothing."""
    counts = Counter(pairs)
    alternatives = Counter(trajectory for trajectory, _ in counts)
    usual = statistics.median(Counter(trajectory for trajectory, _ in pairs).values())
    for (trajectory, _), count in counts.most_common():
        if count > usual and alternatives[trajectory] == 1:
            warnings.warn(
                f"{path}: {_short(trajectory)} has {count:,} equal lines, and is seen once an"
                " epoch; `repeats=True` counts every line, and `repeats=False` keeps it so",
                stacklevel=2,
            )
            return


def _warn_of_letter_case(path: Path, language: TableLanguage) -> None:
    """Spreadsheets and phones capitalise words unasked."""
    for role in (language.listener, language.speaker):
        spellings: dict[str, str] = {}
        for symbol in language.vocabulary.names(role.symbols):
            other = spellings.setdefault(symbol.casefold(), symbol)
            if other != symbol:
                warnings.warn(
                    f"{path}: {other!r} and {symbol!r} are read as two symbols; if they are one,"
                    " give `case_sensitive=False`",
                    stacklevel=2,
                )
                break


def _short(text: str) -> str:
    return repr(textwrap.shorten(text, 60, placeholder=" ..."))
