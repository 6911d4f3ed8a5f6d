"""Thin adapters of the game to PettingZoo and Gymnasium."""

import gymnasium
import pettingzoo

from ..game.spec import V1


def register() -> None:
    """Add the environments to both registries. A version is a set of defaults."""
    for version, defaults in ("v0", {}), ("v1", dict(V1)):
        for role in ("Listener", "Speaker"):
            gymnasium.register(
                f"brica/{role}-{version}",
                entry_point=f"{__name__}.single:{role}Env",
                vector_entry_point=f"{__name__}.vector:{role}VectorEnv",
                kwargs=defaults,
            )
        both = f"brica/Communication-{version}"
        pettingzoo.register("aec", both, f"{__name__}.aec:env", kwargs=defaults)
        pettingzoo.register("parallel", both, f"{__name__}.parallel:parallel_env", kwargs=defaults)
