"""What the metrics accept, and how they say that a value is undefined."""

import math
import warnings
from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

import numpy as np

from ..arrays import Indices, Tokens, pad, row_hashes
from ..errors import InputError, check_choice
from ..languages.base import Language
from ..vocabulary import EOS, FIRST_SYMBOL, PAD, SOS, Vocabulary
from ..worlds.paths import MOVES, Paths

Sequences = Iterable[Any]
"""A 2-D array or tensor, or a list of lists of symbols, or a list of strings of words."""


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on its input, and is NaN."""


def undefined(metric: str, why: str) -> float:
    warnings.warn(f"{metric} is undefined: {why}", UndefinedMetricWarning, stacklevel=3)
    return math.nan


def as_rows(sequences: Sequences, eos: object = None) -> list[list[Any]]:
    """Plain lists, each cut before its first `eos`."""
    if isinstance(sequences, str) or not isinstance(sequences, Iterable):
        raise InputError(f"expected a list of sequences, not {sequences!r}")
    rows = []
    if hasattr(sequences, "tolist"):
        sequences = sequences.tolist()
    for row in sequences:
        row = row.tolist() if hasattr(row, "tolist") else row
        symbols = (
            row.split() if isinstance(row, str) else row if isinstance(row, Iterable) else [row]
        )
        rows.append(list(symbols if eos is None else takewhile(lambda s: s != eos, symbols)))
    return rows


def coded(rows: list[list[Any]]) -> Tokens:
    """Any symbols as ids from 1, padded with 0."""
    ids: dict[Any, int] = {}
    try:
        return pad([[ids.setdefault(symbol, len(ids) + 1) for symbol in row] for row in rows])
    except TypeError:
        raise InputError(
            "a sequence holds lists; give symbols, such as the argmax of each"
        ) from None


def paired(
    meanings: Sequences, messages: Sequences, eos: object
) -> tuple[list[list[Any]], list[list[Any]]]:
    """Meanings, and messages cut at `eos`, of which there must be equally many."""
    sides = as_rows(meanings), as_rows(messages, eos)
    if len(sides[0]) != len(sides[1]):
        raise InputError(f"got {len(sides[0])} meanings and {len(sides[1])} messages; give pairs")
    return sides


def labels(tokens: Tokens) -> Indices:
    """A number for each distinct row."""
    return np.unique(row_hashes(tokens), return_inverse=True)[1]


def as_tokens(sequences: Sequences, vocabulary: Vocabulary, ids: Mapping[str, int]) -> Tokens:
    """Strings, lists of words or rows of ids, as a padded array. `ids` has those of the role."""
    rows = as_rows(sequences)
    if any(isinstance(symbol, str) for row in rows for symbol in row[:1]):
        return vocabulary.encode([" ".join(row) for row in rows], ids.values())
    ended = (takewhile(lambda symbol: symbol not in (PAD, EOS), row) for row in rows)
    return vocabulary.checked(pad([[symbol for symbol in row if symbol != SOS] for row in ended]))


def attributes(
    trajectories: Sequences, max_segments: int | None = None, language: Language | None = None
) -> Tokens:
    """Code trajectories as attributes: direction 1, steps 1, direction 2, steps 2, and so on.

    Args:
        trajectories: Strings, or padded action ids.
        max_segments: Pads the result to this many segments.
        language: Whose ids they are. Without it, 3 to 6 stand for LEFT, RIGHT, UP and DOWN, as in
            every language of the gridworld, apart from corpora in runs of release 0.1.0.

    Returns:
        [rows, 2 * segments]. Directions are 1 to 4, and an absent segment has 0 in both places.

    Examples:
        >>> attributes(["LEFT UP UP", "DOWN"]).tolist()
        [[1, 1, 3, 2], [4, 1, 0, 0]]
    """
    vocabulary = Vocabulary(tuple(MOVES)) if language is None else language.vocabulary
    by_id = dict(enumerate(vocabulary.symbols, FIRST_SYMBOL))
    rows = as_rows(trajectories, PAD)
    names = ([check_choice("action", by_id.get(s, s), MOVES) for s in row] for row in rows)
    table = pad(Paths().features([" ".join(row) for row in names]))
    if max_segments is None:
        return table
    if table.shape[1] > 2 * max_segments:
        raise InputError(f"a trajectory has {table.shape[1] // 2} segments; raise max_segments")
    return np.pad(table, ((0, 0), (0, 2 * max_segments - table.shape[1])))
