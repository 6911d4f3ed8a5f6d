"""Finding a grammar that can tell which segment each word of a table is about."""

import re
from collections.abc import Sequence

from ..errors import InputError
from ..vocabulary import Vocabulary
from ..worlds.paths import MOVES, segment_counts
from .gridworld import GridLanguage
from .spec import ORDINALS, parse_spec


def gridworld_readers(walks: Sequence[str], words: set[str]) -> list[GridLanguage]:
    """If a table is in the paper's words, grammars with those words. All have one vocabulary."""
    segments = int(segment_counts(Vocabulary(tuple(MOVES)).encode(walks)).max())
    steps = max([3, *(int(word) for word in words if re.fullmatch("[1-9][0-9]?", word))])
    numbered = [f"M{n + 1}" for n in range(len(ORDINALS))]
    markers = (numbered if words & set(numbered) else ORDINALS)[: max(5, segments)]
    limits = {"max_segments": segments, "max_steps": steps, "marker_words": markers}
    bases = ("forward", "long-distance") if segments <= 4 else ("forward",)
    try:
        specs = [parse_spec({"base": base, "min_segments": 1, **limits}) for base in bases]
    except InputError:
        return []
    if not words <= {*specs[0].commands, *specs[0].quantifiers, *specs[0].marker_words}:
        return []
    return [GridLanguage(spec) for spec in specs]


def reads(reader: GridLanguage, walks: Sequence[str], texts: Sequence[str]) -> bool:
    """Whether a grammar can tell which segment each word is about, in half of some pairs."""
    some = slice(None, None, len(walks) // 200 + 1)
    encode = reader.vocabulary.encode
    return bool(reader.align(encode(walks[some]), encode(texts[some])).complete.mean() >= 0.5)
