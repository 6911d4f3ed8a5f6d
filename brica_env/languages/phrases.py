"""Reading an utterance as phrases in any order, each with or without its marker.

A lineage can drift out of its founding grammar, so word order is measured with this wider reading.
"""

import numpy as np

from ..arrays import Mask, Tokens, lengths, widen
from ..worlds.paths import Segments
from ..worlds.slots import COMMAND, MARKER, QUANTIFIER, slot
from .grammar import Lexicon


def read_phrases(lexicon: Lexicon, segments: Segments, utterances: Tokens) -> tuple[Tokens, Mask]:
    """The slot of each word that can be placed, and whether each utterance was read in full.

    A phrase is a command and its quantifier. After a marker it belongs to that marker's segment,
    and otherwise to the first segment that it describes and that no other phrase has taken.
    """
    width = utterances.shape[1]
    words = widen(utterances, width + 1)
    slots = np.zeros_like(words)
    unnamed = segments.steps > 0
    for marked in (True, False):
        kinds = (MARKER, COMMAND, QUANTIFIER) if marked else (COMMAND, QUANTIFIER)
        for at in range(1 if marked else 0, width - 1):
            fits = unnamed & (segments.directions == words[:, at, None] - lexicon.command)
            fits &= segments.steps == words[:, at + 1, None] - lexicon.quantifier + 1
            marker = words[:, at - 1, None] - lexicon.marker  # Column -1 is padding.
            fits &= marker == np.arange(fits.shape[1]) if marked else marker < 0
            rows = np.flatnonzero(fits.any(axis=1))
            segment = fits[rows].argmax(axis=1)
            unnamed[rows, segment] = False
            for kind in kinds:
                slots[rows, at + kind - COMMAND] = slot(0, kind) + 3 * segment
    complete = ~unnamed.any(axis=1) & (lengths(slots) == lengths(words)) & (segments.counts > 0)
    return slots[:, :width], complete
