"""Trajectories and utterances of a language, as the metrics take them."""

from collections.abc import Mapping
from itertools import takewhile

import numpy as np

from ..arrays import Tokens, pad
from ..errors import InputError, check_choice
from ..languages.base import Language, world_of
from ..vocabulary import EOS, FIRST_SYMBOL, PAD, SOS, Vocabulary
from ..worlds.paths import MOVES, Paths
from .inputs import Sequences, as_rows


def as_tokens(sequences: Sequences, vocabulary: Vocabulary, ids: Mapping[str, int]) -> Tokens:
    """Strings, lists of words or rows of ids, as a padded array. `ids` has those of the role."""
    rows = as_rows(sequences, "sequences")
    if any(isinstance(symbol, str) for row in rows for symbol in row[:1]):
        return vocabulary.encode([" ".join(row) for row in rows], ids.values())
    ended = (takewhile(lambda symbol: symbol not in (PAD, EOS), row) for row in rows)
    ids_only = [[symbol for symbol in row if symbol != SOS] for row in ended]
    if any(symbol % 1 for row in ids_only for symbol in row):
        raise InputError("token ids are whole numbers; give ids, or text")
    return vocabulary.checked(pad(ids_only))


def attributes(
    trajectories: Sequences, max_segments: int | None = None, language: Language | None = None
) -> Tokens:
    """Code trajectories as attributes: direction 1, steps 1, direction 2, steps 2, and so on.

    Args:
        trajectories: Strings, or padded action ids.
        max_segments: Pads the result to this many segments.
        language: Whose ids they are. Without it, 3 to 6 stand for LEFT, RIGHT, UP and DOWN, as in
            every language of the gridworld, apart from corpora in runs of release 0.1.0. For a
            language of another world, the attributes are that world's features.

    Returns:
        [rows, 2 * segments]. Directions are 1 to 4, and an absent segment has 0 in both places.
        In another world, [rows, features], with a number from 1 for each value.

    Examples:
        >>> attributes(["LEFT UP UP", "DOWN"]).tolist()
        [[1, 1, 3, 2], [4, 1, 0, 0]]
    """
    vocabulary = Vocabulary(tuple(MOVES)) if language is None else language.vocabulary
    if language is not None and not isinstance(world_of(language), Paths):
        if max_segments is not None:
            raise InputError(f"{language.name} has no segments; leave out max_segments")
        return _features(language, trajectories)
    by_id = dict(enumerate(vocabulary.symbols, FIRST_SYMBOL))
    rows = [takewhile(lambda s: s != PAD, row) for row in as_rows(trajectories, "trajectories")]
    names = ([check_choice("action", by_id.get(s, s), MOVES) for s in row] for row in rows)
    table = pad(Paths().features([" ".join(row) for row in names]))
    if max_segments is None:
        return table
    if table.shape[1] > 2 * max_segments:
        raise InputError(f"a trajectory has {table.shape[1] // 2} segments; raise max_segments")
    return np.pad(table, ((0, 0), (0, 2 * max_segments - table.shape[1])))


def _features(language: Language, meanings: Sequences) -> Tokens:
    """An action has its place among the world's, and any other value a number after those."""
    vocabulary = language.vocabulary
    actions = vocabulary.names(language.listener.symbols)
    ids = dict(zip(actions, language.listener.symbols, strict=True))
    rows = world_of(language).features(vocabulary.decode(as_tokens(meanings, vocabulary, ids)))
    codes: dict[object, int] = {action: n for n, action in enumerate(actions, 1)}
    return pad([[codes.setdefault(value, len(codes) + 1) for value in row] for row in rows])
