"""The `Config` that users write, and the `Settings` that it resolves into."""

from .config import BASE, Code, Config, checked_changes
from .networks import NETWORK_KEYS
from .settings import Settings

__all__ = ["BASE", "Code", "Config", "Settings", "checked_changes"]


# The names of the studies and the tracks, apart from their code so that `--help` stays light.


PAPER_STUDIES = ("word-order", "order-drift", "distance", "distance-drift", "fixed-drift")
STUDIES = (
    *(*PAPER_STUDIES, "architectures", "effort", "emergence", "sight", "attributes", "trade-off"),
    *("perturbations", "people", "scan", "daxy", "in-context"),
)
"""Each has a module of its name in `brica_agents.papers`."""
PRESETS = ("quick", "standard", "paper")
TRACKS = {"open": "open track", "reward": "reward alone"}
METHOD_KEYS = (
    *("recipe", *NETWORK_KEYS, "optimiser", "schedule", "loss", "lr", "anneal", "batch_size"),
    *("algorithm", "auxiliary_loss", "weight_decay"),
    *("samples", "teacher_forcing", "estimator", "listener_loss", "reward", "entropy_bonus"),
    *("gumbel_temperature", "curriculum", "positive_signalling", "positive_listening"),
    *("move_entropy_bonus", "discount", "ppo_epochs", "lr_of", "backend", "device", "threads"),
)
"""The settings that an entry to the benchmark may choose."""
