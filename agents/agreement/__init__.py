"""Long-distance number agreement in real text (Gulordava et al. 2018)."""

from typing import TYPE_CHECKING

from ..extras import lazy_names

if TYPE_CHECKING:
    from .config import ModelConfig
    from .extraction import extract
    from .model import load
    from .scoring import Scorer, score
    from .training import train

__all__ = ["ModelConfig", "Scorer", "extract", "load", "score", "train"]

_HOMES = {
    "ModelConfig": "config",
    "Scorer": "scoring",
    "extract": "extraction",
    "load": "model",
    "score": "scoring",
    "train": "training",
}
__getattr__ = lazy_names(__name__, _HOMES)
