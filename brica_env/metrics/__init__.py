"""Measures of a language, as pure functions. Symbols after EOS never count."""

from .information import ambiguity, bosdis, message_entropy, mutual_information, posdis
from .inputs import UndefinedMetricWarning
from .order import speech_statistics
from .topography import topsim
from .trajectories import attributes

__all__ = [
    "UndefinedMetricWarning",
    "ambiguity",
    "attributes",
    "bosdis",
    "message_entropy",
    "mutual_information",
    "posdis",
    "speech_statistics",
    "topsim",
]
