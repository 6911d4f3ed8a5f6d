"""The defaults of a run of policies. The paper's are for its own small network."""

from typing import Any

from brica_env import GameSpec

BATCH = 128


def policy_defaults(game: GameSpec, communicates: bool, by_reward: bool) -> dict[str, Any]:
    """Settings that were tuned on validation. A harder game gets more updates in each epoch."""
    defaults: dict[str, Any] = {
        "hidden": 64,
        "optimiser": "adam",
        "lr": 0.003,
        "anneal": True,
        "epochs": 30,
        "patience": 0,
        "batch_size": BATCH,
        "samples": 1,
        "epoch_size": BATCH * 100,
        "teacher_forcing": 0.9 if game.is_grounded else 1.0,
    }
    if communicates:
        defaults |= {"estimator": "gumbel", "entropy_bonus": 0.0}
    if communicates and by_reward:
        defaults |= {"reward": "dense", "samples": 4, "batch_size": BATCH // 4}
        defaults |= {"entropy_bonus": 0.02, "epoch_size": BATCH * 25}
    return defaults
