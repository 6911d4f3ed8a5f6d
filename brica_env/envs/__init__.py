"""Thin adapters of the game to PettingZoo and Gymnasium."""

import gymnasium
import pettingzoo


def register() -> None:
    """Add the environments to both registries."""
    for role in ("Listener", "Speaker"):
        gymnasium.register(
            f"brica/{role}-v0",
            entry_point=f"{__name__}.single:{role}Env",
            vector_entry_point=f"{__name__}.vector:{role}VectorEnv",
        )
    pettingzoo.register("aec", "brica/Communication-v0", f"{__name__}.aec:env")
    pettingzoo.register("parallel", "brica/Communication-v0", f"{__name__}.parallel:parallel_env")
