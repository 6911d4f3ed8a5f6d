"""Learners for the brica game. torch is imported only when one of these names is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .agent import NeuralAgent
    from .attention_maps import plot_attention
    from .config import Config
    from .networks import Seq2Seq
    from .networks.checks import check_architecture
    from .runs import Run, load
    from .training.iterated import train

__all__ = [
    "Config",
    "NeuralAgent",
    "Run",
    "Seq2Seq",
    "check_architecture",
    "load",
    "plot_attention",
    "train",
]

_HOMES = {
    "Config": "config",
    "NeuralAgent": "agent",
    "Run": "runs",
    "Seq2Seq": "networks",
    "check_architecture": "networks.checks",
    "load": "runs",
    "plot_attention": "attention_maps",
    "train": "training.iterated",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .extras import naming_the_extra

    with naming_the_extra():
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
