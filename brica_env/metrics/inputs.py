"""What the metrics accept, and how they say that a value is undefined.

Input is converted once, here. What could be read in two ways is refused, with the fix.
"""

import math
import re
import warnings
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Indices, Mask, Tokens, row_hashes
from ..errors import InputError
from ..vocabulary import EOS, SOS

Sequences = Iterable[Any]
"""A 2-D array, tensor or DataFrame, a list of lists of symbols, or a list of strings of words."""
Rows = list[list[Any]]
AUTO = "auto"
"""As `eos`, it lets the zeros that pad an array be recognised."""
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_PRINTED_LIST = re.compile(r"\s*(\w*\()?[\[(].*[\])]\s*", re.S)


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on its input, and is NaN."""


def undefined(metric: str, why: str) -> float:
    warnings.warn(f"{metric} is undefined: {why}", UndefinedMetricWarning, stacklevel=3)
    return math.nan


def as_rows(sequences: Sequences, what: str, by_word: bool = False) -> Rows:
    """Plain lists of symbols, without the empty cells that pad them.

    Args:
        sequences: As a user gave them.
        what: Their name in an error.
        by_word: Whether the metric looks inside a row, so that its parts must be certain.
    """
    given: Any = sequences
    if isinstance(given, str | bytes | Mapping | Set) or not isinstance(given, Iterable):
        raise InputError(
            f"the {what} are a {type(given).__name__}; give a list with a row for each"
        )
    if hasattr(given, "columns") and hasattr(given, "to_numpy"):  # A DataFrame.
        table = given.to_numpy()
        given = table[:, 0] if table.shape[1] == 1 else table
    if type(given) is np.ndarray and given.ndim == 2 and given.dtype.kind in "iu":
        return list(given.tolist())
    items = list(_plain(given))
    if all(type(item) is list for item in items) and _kinds_in(items) <= {int}:
        return items
    texts = [item for item in items if isinstance(item, str)]
    if any(_PRINTED_LIST.fullmatch(t) for t in texts[:1]) and all(map(_is_printed_list, texts)):
        raise InputError(
            f"the {what} are lists as text, such as {texts[0]!r:.40}; read each with"
            " ast.literal_eval, or give its symbols with spaces between them"
        )
    several = [words for words in map(str.split, texts) if len(words) > 1]
    if several and all(word[-1] in ",;" for words in several for word in words[:-1]):
        raise InputError(
            f"the {what} have {several[0][0][-1]!r} between symbols; give spaces alone"
        )
    alone = [text.strip() for text in texts if len(text.split()) == 1]
    is_unspaced = len(alone) > len(several) and set(alone).isdisjoint(chain.from_iterable(several))
    label = next((text for text in alone if len(text) > 1), None)
    if by_word and is_unspaced and label:
        raise InputError(
            f"the {what} have no spaces, so {label!r} could be one word or several letters; give"
            f" [list(text) for text in {what}] for letters, or [text.split() for text in {what}]"
        )
    return [_symbols(item, what, number) for number, item in enumerate(items)]


def _kinds_in(rows: Rows) -> set[type]:
    """The types of all symbols. Whole numbers, the usual case, need no look at each."""
    return set(map(type, chain.from_iterable(rows)))


def _plain(value: Any) -> Any:
    """An array, a tensor or one of their numbers, as Python's own types."""
    return value.tolist() if hasattr(value, "tolist") else value


def _is_printed_list(text: str) -> bool:
    return bool(_PRINTED_LIST.fullmatch(text)) and not re.search(r"\s[\])]\s*$", text)


def _is_empty(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or type(cell).__name__ == "NAType" or cell != cell


def _symbols(item: Any, what: str, number: int) -> list[Any]:
    item = _plain(item)
    if isinstance(item, str):
        return item.split()
    if isinstance(item, Mapping | Set):
        raise InputError(
            f"row {number} of the {what} is a {type(item).__name__}; give its values as a list, in"
            " the same order in every row"
        )
    symbols = list(map(_plain, item)) if isinstance(item, Iterable) else [item]
    if any(isinstance(symbol, list | dict | set) for symbol in symbols):
        raise InputError(
            f"row {number} of the {what} holds lists; give symbols, such as the argmax of each"
        )
    while symbols and _is_empty(symbols[-1]):
        symbols.pop()
    if any(map(_is_empty, symbols)):
        raise InputError(
            f"row {number} of the {what} has an empty cell before its end; fill it in, or leave the"
            " row out"
        )
    return symbols


def as_messages(messages: Sequences, eos: object, by_word: bool = False) -> Rows:
    """Rows of symbols, each cut before its first `eos`."""
    rows = _numbers_read(as_rows(messages, "messages", by_word))
    if isinstance(eos, str) and eos == AUTO:
        return unpadded(rows)
    for end in () if eos is None else (_plain(eos), *_numbers_read([[eos]])[0]):
        rows = [row[: row.index(end)] if end in row else row for row in rows]
    return rows


def _numbers_read(rows: Rows) -> Rows:
    """Ids that have become text, as in a CSV file, as numbers again."""
    symbols = chain.from_iterable(rows)
    if all(isinstance(symbol, str) and _NUMBER.fullmatch(symbol) for symbol in symbols):
        return [list(map(int, row)) for row in rows]
    return rows


def padding_of(rows: Rows) -> int | None:
    """The 0 or negative number that some rows end in, if nothing else follows one."""
    symbols = set(chain.from_iterable(rows))
    if not symbols or not all(isinstance(s, int | float) and s % 1 == 0 for s in symbols):
        return None
    # Rows of several widths are padded only if they are batches of ours, which have no 1 or 2.
    if (lowest := min(symbols)) > 0 or (len(set(map(len, rows))) > 1 and symbols & {SOS, EOS}):
        return None
    ends = (row[row.index(lowest) :] for row in rows if lowest in row)
    return int(lowest) if all(end.count(lowest) == len(end) for end in ends) else None


def unpadded(rows: Rows) -> Rows:
    """Rows without their padding, if they have any."""
    padding = padding_of(rows)
    return rows if padding is None else [[s for s in row if s != padding] for row in rows]


def require_certain_padding(messages: Sequences, eos: object) -> None:
    """For metrics to which length matters: refuse zeros that may as well be a symbol.

    That is so if they are in the last place alone, among the ids 1 and 2, which are no words here.
    """
    rows = as_messages(messages, None) if isinstance(eos, str) and eos == AUTO else []
    if padding_of(rows) == 0 and len(set(map(len, rows))) == 1:
        table: NDArray[Any] = np.array(rows)
        if table[:, :-1].all() and table[:, -1].any() and np.isin(table, (SOS, EOS)).any():
            raise InputError(
                "some messages end in 0, which could be padding or a symbol; give eos=0 for"
                " padding, or eos=None for a symbol"
            )


def coded(rows: Rows) -> Tokens:
    """Any symbols as ids from 1, padded with 0."""
    symbols = list(chain.from_iterable(rows))
    ids = {symbol: number for number, symbol in enumerate(dict.fromkeys(symbols), 1)}
    counts = np.fromiter(map(len, rows), np.intp, len(rows))
    is_filled = np.arange(counts.max(initial=0)) < counts[:, None]
    tokens = np.zeros(is_filled.shape, np.int32)
    tokens[is_filled] = list(map(ids.__getitem__, symbols))
    return tokens


def require_discrete(rows: Rows, what: str, advice: str) -> None:
    """Refuse measurements, each of which would count as a symbol of its own."""
    fractions: dict[int, set[float]] = {}
    for row in rows if float in _kinds_in(rows) else ():
        for place, value in enumerate(row):
            if isinstance(value, float) and not value.is_integer():
                fractions.setdefault(place, set()).add(value)
    for values in fractions.values():
        if 2 * len(values) > len(set(map(tuple, rows))):
            raise InputError(f"the {what} hold measurements, such as {min(values):.3g}; {advice}")


def without_one_hot(rows: Rows, what: str) -> Rows:
    """If each row is one-hot vectors end to end, the place of the 1 in each vector."""
    if len(set(map(len, rows))) != 1 or any(value not in (0, 1) for row in rows for value in row):
        return rows
    ones = np.array(rows, np.intp, ndmin=2).cumsum(axis=1)
    if len(rows) < 2 or not ones.size or np.ptp(ones[:, -1]):  # These are attributes of two values.
        return rows
    is_shared = ones.min(axis=0) == ones.max(axis=0)
    if not np.isin(np.arange(1, ones[0, -1] + 1), ones[0, is_shared]).all():
        raise InputError(
            f"the {what} look one-hot, but not as vectors end to end; give the value of each"
            " attribute, as the argmax does"
        )
    return list(np.nonzero(rows)[1].reshape(len(rows), -1).tolist())


def require_pairs(meanings: Rows, messages: Rows) -> None:
    if len(meanings) != len(messages):
        raise InputError(f"got {len(meanings)} meanings and {len(messages)} messages; give pairs")


def labels(tokens: Tokens) -> Indices:
    """A number for each distinct row."""
    return np.unique(row_hashes(tokens), return_inverse=True)[1]


# Meanings and their messages as two tables of ids, for the metrics that look inside both.


@dataclass(frozen=True, eq=False)
class Paired:
    """Ids count from 1. An absent attribute is 0, and so is a place after a message's end.

    Attributes:
        names: Of the attributes.
        values: For each attribute, its values in the order of their ids. Numbers are sorted.
        meant: [rows, attributes].
        words: The symbols in the order of their ids.
        said: [rows, places].
        ordered: The attributes whose ids have an order, so that a word can mean a range.
        circular: Those of them whose last value is next to the first.
        is_of_parts: Whether these rows were taken from a language whose meanings have parts.
    """

    names: list[Any]
    values: list[list[Any]]
    meant: Tokens
    words: list[Any]
    said: Tokens
    ordered: frozenset[int] = frozenset()
    circular: frozenset[int] = frozenset()
    is_of_parts: bool = False

    @classmethod
    def of(cls, meanings: Sequences, messages: Sequences, eos: object = AUTO) -> Self:
        """From any of the forms that the metrics take. A meaning may also be a dict."""
        names, rows = named_rows(meanings)
        said = without_one_hot(as_messages(messages, eos, by_word=True), "messages")
        require_pairs(rows, said)
        require_discrete(said, "messages", "give symbols, such as the argmax of each")
        return cls.of_rows(names, rows, said)

    @classmethod
    def of_rows(
        cls,
        names: list[Any],
        meanings: Rows,
        messages: Rows,
        orders: Mapping[Any, Mapping[Any, float]] | None = None,
    ) -> Self:
        """From plain lists, which are taken as they are. None is an absent attribute.

        `orders` has a number for each value of the ordered attributes that are no numbers.
        """
        meant = np.zeros((len(meanings), len(names)), np.int32)
        values = []
        ordered = set()
        for place, name in enumerate(names):
            column = [row[place] if place < len(row) else None for row in meanings]
            values.append([value for value in dict.fromkeys(column) if value is not None])
            if order := (orders or {}).get(name) or as_numbers(values[-1]):
                values[-1].sort(key=order.__getitem__)
                ordered.add(place)
            ids = {value: number for number, value in enumerate([None, *values[-1]])}
            meant[:, place] = list(map(ids.__getitem__, column))
        counts = np.fromiter(map(len, messages), np.intp, len(messages))
        is_filled = np.arange(counts.max(initial=1)) < counts[:, None]
        said = np.zeros(is_filled.shape, np.int32)
        words: dict[Any, int] = {}
        said[is_filled] = [words.setdefault(w, len(words) + 1) for row in messages for w in row]
        return cls(names, values, meant, list(words), said, frozenset(ordered))

    def __len__(self) -> int:
        return len(self.said)

    def take(self, rows: Indices | Mask) -> Self:
        return replace(
            self, meant=self.meant[rows], said=self.said[rows], is_of_parts=self.has_parts
        )

    @cached_property
    def has_parts(self) -> bool:
        return self.is_of_parts or bool(
            len(self) and np.count_nonzero(np.ptp(self.meant, axis=0)) > 1
        )

    @cached_property
    def units(self) -> Indices:
        """For each row, the number of its independent observation.

        Hearing one meaning named many times says no more about its parts than hearing it once. So
        where meanings have parts, the rows of one meaning are one unit.
        """
        return labels(self.meant) if self.has_parts else np.arange(len(self))

    @cached_property
    def weights(self) -> Floats:
        """The rows of a unit weigh 1 together."""
        return np.asarray(1 / np.bincount(self.units)[self.units])

    def sample(self, most: int, rng: np.random.Generator) -> Self:
        """At most so many rows, of as many units as possible."""
        if len(self) <= most:
            return self
        order = rng.permutation(len(self))
        order = order[self.units[order].argsort(kind="stable")]
        units = self.units[order]
        nth = np.arange(len(order)) - np.searchsorted(units, units)
        return self.take(np.sort(order[np.lexsort((rng.random(len(nth)), nth))[:most]]))

    def shuffled(self, rng: np.random.Generator) -> Self:
        """A language of the same size and words, in which each unit has another unit's meaning."""
        firsts = np.unique(self.units, return_index=True)[1]
        return replace(self, meant=self.meant[rng.permutation(firsts)[self.units]])


def as_numbers(values: Iterable[Any]) -> dict[Any, float]:
    """Each value as a finite number, or nothing if one of them is none."""
    try:
        numbers = {value: float(value) for value in values}
    except (TypeError, ValueError, OverflowError):
        return {}
    return numbers if all(map(math.isfinite, numbers.values())) else {}


def named_rows(meanings: Sequences) -> tuple[list[Any], Rows]:
    """The attributes' names, which are their places unless a dict or a DataFrame gives them."""
    columns = getattr(meanings, "columns", None)
    if (
        columns is None
        and isinstance(meanings, Iterable)
        and not isinstance(meanings, str | Mapping)
    ):
        meanings = meanings if hasattr(meanings, "shape") else list(meanings)
    if isinstance(meanings, list) and meanings and all(isinstance(m, Mapping) for m in meanings):
        names = list(dict.fromkeys(name for meaning in meanings for name in meaning))
        return names, [[meaning.get(name) for name in names] for meaning in meanings]
    given = as_rows(meanings, "meanings")
    rows = without_one_hot(given, "meanings")
    width = max(map(len, rows), default=0)
    is_named = columns is not None and rows is given and len(columns) == width
    return list(columns if columns is not None and is_named else range(width)), rows
