"""Measures of a language, as pure functions. Symbols after EOS never count."""

from .costs import Correlation, Efficiency, Frontier, efficiency, frontier, length_frequency
from .information import (
    ambiguity,
    bosdis,
    causal_influence,
    message_entropy,
    mutual_information,
    posdis,
    variation,
)
from .inputs import UndefinedMetricWarning
from .lexicon import Entry, concept_best_match, dictionary
from .order import attributes, speech_statistics
from .topography import Mantel, mantel, topsim

__all__ = [
    "Correlation",
    "Efficiency",
    "Entry",
    "Frontier",
    "Mantel",
    "UndefinedMetricWarning",
    "ambiguity",
    "attributes",
    "bosdis",
    "causal_influence",
    "concept_best_match",
    "dictionary",
    "efficiency",
    "frontier",
    "length_frequency",
    "mantel",
    "message_entropy",
    "mutual_information",
    "posdis",
    "speech_statistics",
    "topsim",
    "variation",
]
