"""Learners for the brica game. torch is imported only when one of these names is first used."""

from typing import TYPE_CHECKING

from .extras import lazy_names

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


__getattr__ = lazy_names(__name__, _HOMES)
