"""From a user's table of trials to the attributes of its meanings and its utterances' symbols."""

import io
import json
import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import as_array
from ...errors import InputError, check_choice
from ...io.files import MAX_BYTES, check_size
from ...io.tables import Column, Table, TableOptions, as_cell, read_table
from ...languages.base import MAX_LENGTH
from ...languages.corpus import HEADINGS, SILENCE, layout_of, lists_in, meaning_and_utterances
from ...metrics.inputs import as_messages, without_one_hot
from ...worlds.paths import MOVES, Paths
from .distances import Meaning
from .speech import MOST_ATTRIBUTES, Speech

UNITS = ("words", "letters")
NO_EOS = ONE_CHAIN = "none"
GROUPS = ("speakers", "generations", "chains", "conditions")
_IDS = re.compile(r"-?\d+([.,] ?-?\d+)*")


class TrialOptions(NamedTuple):
    """What `explain` can be told of a table, beyond what any table takes. It describes each."""

    speakers: Column | None = None
    generations: Column | None = None
    chains: Column | None = None
    conditions: Column | None = None
    unit: str | None = None
    eos: object = None
    unordered: bool | None = None


class Trials(NamedTuple):
    """A table's speech, and the columns that the options in `GROUPS` name."""

    speech: Speech
    groups: dict[str, list[str]]
    notes: list[str]


def read_trials(source: Any, reading: TableOptions, options: TrialOptions) -> Trials:
    """Of a file or a DataFrame."""
    named = {key: column for key in GROUPS if (column := getattr(options, key))}
    if named.keys() & {"chains", "conditions"} and "generations" not in named:
        raise InputError("chains have generations; give their column as `generations`")
    is_one_chain = str(options.chains).lower() == ONE_CHAIN and named.pop("chains", None)
    table = read_table(source, reading, HEADINGS, named.values())
    headings = {key: table.heading(column) for key, column in named.items()}
    taken = list(headings.values())
    if "generations" in named and not (is_one_chain or "chains" in named):
        _refuse_hidden_chains(table, headings)
    meaning, said = meaning_and_utterances(table, taken)
    columns = [table.texts(heading, may_be_blank=True) for heading in said]
    rows = [row for row, own in enumerate(zip(*columns, strict=True)) for text in own if text]
    texts = [text for own in zip(*columns, strict=True) for text in own if text]
    if not texts:
        raise InputError(f"{table.source} has no utterances; choose other `columns`")
    notes = [f"The table has {layout_of(table, meaning, said, *taken)}."]
    if blanks := len(table.lines) - len(set(rows)):
        notes.append(f"{blanks:,} rows with a blank or missing utterance are left out.")
    texts = ["" if text == SILENCE else text for text in texts]
    symbols, joiner = _symbols(table, texts, options.unit)
    notes += ["The utterances are read letter by letter."] * (not joiner)
    for row, own in zip(rows, symbols, strict=True):
        if len(own) >= MAX_LENGTH:
            raise InputError(f"{table.at(row)}: {MAX_LENGTH} symbols or more; shorten it")
    meanings = _meanings(table, meaning, _are_ids(texts), options.unordered)
    speech = Speech([meanings[row] for row in rows], _cut(table, symbols, options.eos), joiner)
    groups = {key: table.texts(heading) for key, heading in headings.items()}
    return Trials(speech, {key: [own[row] for row in rows] for key, own in groups.items()}, notes)


def _refuse_hidden_chains(table: Table, headings: dict[str, str]) -> None:
    """Ask about an unused column that tells apart one generation's utterances for one meaning."""
    meaning, said = meaning_and_utterances(table, headings.values())
    trials = list(zip(*(table.columns[h] for h in (*headings.values(), *meaning)), strict=True))
    generations = table.columns[headings["generations"]]
    unused = table.columns.keys() - {*headings.values(), *meaning, *said}
    for heading in sorted(unused, key=lambda heading: (len({*table.columns[heading]}), heading)):
        cells = table.columns[heading]
        lasts = len({*zip(cells, generations, strict=True)}) >= 1.5 * len({*cells})
        if lasts and len({*zip(cells, trials, strict=True)}) > len({*trials}):
            raise InputError(
                f"{table.source}: a generation has a meaning again with another {heading}; if that"
                f" is another chain give `chains={heading!r}`, and otherwise `chains={ONE_CHAIN!r}`"
            )


def _are_ids(texts: Sequence[str]) -> bool:
    """Whether texts are ids with marks between them, as in "4.7.0". "4.7" is a number."""
    distinct = set(texts) - {""}
    has_three = any(text.count(".") + text.count(",") > 1 for text in distinct)
    return has_three and all(map(_IDS.fullmatch, distinct))


def _meanings(
    table: Table, headings: list[str], has_ids: bool, unordered: bool | None
) -> Sequence[Meaning]:
    """Several cells are an attribute each. One cell is cut into its symbols.

    `has_ids` says that the table writes its utterances as "4.7.0", so that "4.7" is two ids too.
    """
    columns = [table.texts(heading) for heading in headings]
    if len(headings) > 1:
        return [dict(zip(headings, row, strict=True)) for row in zip(*columns, strict=True)]
    texts = list(dict.fromkeys(columns[0]))
    are_ids = _are_ids(texts) or (has_ids and all(map(_IDS.fullmatch, texts)))
    parts = lists_in(texts) or {t: re.split("[.,] ?" if are_ids else " ", t) for t in texts}
    symbols = [symbol for text in texts for symbol in parts[text] if isinstance(symbol, str)]
    are_names = " ".join(symbols) == " ".join(texts) and len(set(symbols)) == len(symbols)
    if are_names and not unordered:  # No part of one is in another, as with "ice cream".
        parts = {text: [text] for text in texts}
    found = _attributes([parts[text] for text in texts], headings[0], table.source, unordered)
    return list(map(dict(zip(texts, found, strict=True)).__getitem__, columns[0]))


def _attributes(rows: list[Any], name: str, path: str, unordered: bool | None) -> Sequence[Meaning]:
    if all(isinstance(row, dict) for row in rows):
        return [{str(key): as_cell(value) for key, value in row.items()} for row in rows]
    rows = [list(map(as_cell, row)) for row in rows]
    symbols = {symbol for row in rows for symbol in row}
    if unordered:
        return [{symbol: symbol for symbol in sorted(row)} for row in rows]
    if all(symbol.upper() in MOVES for symbol in symbols):
        return Paths().named_features([" ".join(row).upper() for row in rows])
    if all("=" in symbol for symbol in symbols):
        return [dict(symbol.split("=", 1) for symbol in row) for row in rows]
    places = {pair for row in rows for pair in enumerate(row)}
    could_be_sets = len(places) > len(symbols) and all(len(set(r)) == len(r) for r in rows)
    if symbols <= {"0", "1"}:
        rows = without_one_hot([list(map(int, row)) for row in rows], "meanings")
    elif could_be_sets and unordered is None:
        raise InputError(
            f"{path}: a symbol of {name} stands now in one place and now in another; give"
            " `unordered=True` if the meanings are sets, or `unordered=False` if the place matters"
        )
    is_single = max(map(len, rows)) == 1
    return [
        {name if is_single else f"attribute {n}": v for n, v in enumerate(row, 1)} for row in rows
    ]


def _symbols(table: Table, texts: list[str], unit: str | None) -> tuple[list[list[str]], str]:
    """The symbols of each utterance, and what joins them."""
    unit = unit and check_choice("unit", unit, UNITS)
    distinct = set(texts) - {""}
    if unit != "letters" and (lists := lists_in(texts)):
        if any(isinstance(s, list | dict) for own in lists.values() for s in own) or any(
            isinstance(own, dict) for own in lists.values()
        ):
            raise InputError(f"{table.source}: the utterances are nested; give a list of symbols")
        return [list(map(as_cell, lists[text])) for text in texts], " "
    are_runs_of_digits = all(map(str.isdecimal, distinct)) and any(t[1:] for t in distinct)
    if unit != "letters" and all(map(_IDS.fullmatch, distinct)) and not are_runs_of_digits:
        return [re.findall(r"-?\d+", text) for text in texts], " "
    alone = {text for text in distinct if " " not in text}
    words = {word for text in distinct - alone for word in text.split()}
    if unit == "words" or (not unit and alone <= words):
        return [text.split() for text in texts], " "
    if not unit and (words or are_runs_of_digits):
        raise InputError(
            f"{table.source}: {max(sorted(alone - words), key=len)!r} could be one word or several"
            " letters; give `unit='words'` or `unit='letters'`"
        )
    return list(map(list, texts)), ""


def _cut(table: Table, rows: list[list[str]], eos: object) -> list[list[str]]:
    """Each utterance up to its end."""
    if eos == NO_EOS:
        return rows
    if eos is not None:
        end = as_cell(eos)
        if not any(end in row for row in rows):
            raise InputError(f"{table.source}: no utterance has {end!r}; leave out `eos`")
        return [row[: row.index(end)] if end in row else row for row in rows]
    are_ids = all(symbol.lstrip("-").isdecimal() for row in rows for symbol in row)
    if not are_ids or max(map(len, rows)) < 2:
        return rows
    unpadded = as_messages(rows, "auto")
    if all(row[-1:] == ["0"] for row in rows) and any(0 in row[:-1] for row in unpadded):
        raise InputError(
            f"{table.source}: every utterance ends in 0, and some have another; if the first 0 ends"
            f" them give `eos=0`, and otherwise `eos={NO_EOS!r}`"
        )
    return [list(map(str, row)) for row in unpadded]


# Reading what the EGG toolkit writes, without EGG and without torch.


EGG_HEADINGS = {"INPUTS": "sender_input", "LABELS": "labels", "MESSAGES": "message"}
_PRINTED = re.compile(rb"^(INPUTS|LABELS|MESSAGES)\s*^(\[.*\])\s*$", re.MULTILINE)
_CHANNEL = re.compile(rb"^input: (\d+) -> message: ([\d,]*) -> output", re.MULTILINE)
_STORAGES = {"Float": "<f4", "Double": "<f8", "Half": "<f2", "Long": "<i8", "Int": "<i4"}
_STORAGES |= {"Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?"}
EOS = 0


class _Interaction(SimpleNamespace):
    """Stands for EGG's class of that name."""


def interaction_in(path: Path) -> SimpleNamespace | None:
    """What `InteractionSaver` saved, or what a game printed. None if the file is something else."""
    if zipfile.is_zipfile(path):
        return _saved(path)
    check_size(path.stat().st_size, path)
    content = path.read_bytes()
    if content.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a torch or zip file that was cut short; copy it again")
    if re.match(rb"\x80[\x02-\x05]", content):
        raise InputError(
            f"{path} is a pickle, as torch wrote them before 1.6; load it and give the Interaction,"
            " or save it again with torch.save"
        )
    if printed := {EGG_HEADINGS[name.decode()]: line for name, line in _PRINTED.findall(content)}:
        try:  # If several epochs were printed, the last counts.
            return SimpleNamespace(**{key: np.array(json.loads(printed[key])) for key in printed})
        except ValueError:
            raise InputError(
                f"{path}: one of its printed lists is cut short or uneven; print it again"
            ) from None
    if lines := _CHANNEL.findall(content):
        messages = [[int(word) for word in words.split(b",") if word] for _, words in lines]
        return SimpleNamespace(sender_input=[int(line[0]) for line in lines], message=messages)
    return None


def _saved(path: Path) -> SimpleNamespace:
    """torch's format is a pickle in a zip file. Only tensors and plain containers are let in."""
    with zipfile.ZipFile(path) as archive:
        check_size(sum(entry.file_size for entry in archive.infolist()), path, 4 * MAX_BYTES)
        name = next((name for name in archive.namelist() if name.endswith("/data.pkl")), "")
        if not name:
            raise InputError(f"{path} is a zip file or a workbook; give a table as CSV text")

        class Reader(pickle.Unpickler):
            def find_class(self, module: str, own: str) -> Any:
                if module == "torch" and own.removesuffix("Storage") in _STORAGES:
                    return _STORAGES[own.removesuffix("Storage")]
                known = {
                    "Interaction": _Interaction,
                    "_rebuild_tensor_v2": _tensor,
                    "OrderedDict": OrderedDict,
                }
                if own not in known:
                    raise InputError(f"{path} holds a {module}.{own}; save a plain Interaction")
                return known[own]

            def persistent_load(self, stored: Any) -> NDArray[Any]:
                content = archive.read(f"{name.removesuffix('.pkl')}/{stored[2]}")
                return np.frombuffer(content, stored[1])

        try:
            found = Reader(io.BytesIO(archive.read(name))).load()
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{path} is damaged ({error}); save it again") from None
    return SimpleNamespace(**found) if isinstance(found, dict) else found


def _tensor(storage: NDArray[Any], offset: int, shape: Any, strides: Any, *_: Any) -> NDArray[Any]:
    """NumPy checks that the view stays within its storage."""
    steps = [stride * storage.itemsize for stride in strides]
    return np.ndarray(shape, storage.dtype, storage, offset * storage.itemsize, steps)


def speech_of_interaction(interaction: Any) -> Speech:
    """The messages of an `Interaction`, with the Sender's inputs or else the labels as meanings."""
    given = getattr(interaction, "message", None)
    if given is None:
        raise InputError("that Interaction has no messages; log them with its LoggingStrategy")
    if not isinstance(given, list):
        given = as_array(given)
        is_relaxed = (
            given.dtype.kind == "f"
            and given.ndim > 1
            and np.allclose(given.sum(axis=-1), 1, atol=0.01)
        )
        given = given.argmax(axis=-1) if is_relaxed else given
        given = given.reshape(len(given), -1).tolist()
    has_eos = max(map(len, given), default=0) > 1  # A game of single symbols has none.
    messages = [row[: row.index(EOS)] if has_eos and EOS in row else row for row in given]
    if any(word % 1 for row in messages for word in row):
        raise InputError("those messages are vectors, and no symbols; give their argmax")
    for field in ("sender_input", "labels"):
        meanings = _egg_meanings(getattr(interaction, field, None), field == "labels")
        if meanings and len(meanings) == len(messages):
            return Speech(meanings, [[str(int(word)) for word in row] for row in messages])
    raise InputError(
        "neither the inputs nor the labels are a few attributes; write a table of them"
    )


def _egg_meanings(given: Any, is_label: bool) -> list[Meaning]:
    if given is None or (table := as_array(given)).dtype.kind not in "biuf" or not table.ndim:
        return []
    table = table.reshape(len(table), -1)
    rows = without_one_hot((table if (table % 1).any() else table.astype(int)).tolist(), "inputs")
    width = len(rows[0]) if rows else 0
    if width > (MOST_ATTRIBUTES if is_label else 40):
        return []
    size = table.shape[1] // max(width, 1)
    if size > 1 and (np.array(rows) // size == np.arange(width)).all():
        rows = (np.array(rows) % size).tolist()  # Vectors of unequal sizes keep their ones' places.
    name = "label" if is_label else "attribute"
    names = [f"{name} {place + 1}" if width > 1 else name for place in range(width)]
    return [dict(zip(names, row, strict=True)) for row in rows]
