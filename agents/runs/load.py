"""Loading an agent of a run."""

import os

from ..agent import NeuralAgent
from .run import Run


def load(
    path: str | os.PathLike[str],
    generation: int | None = None,
    agent: str | None = None,
    *,
    arch: str | type | None = None,
    trust: bool = False,
    backend: str = "auto",
    device: str = "cpu",
) -> NeuralAgent:
    """Load an agent of a run, with the weights of its best epoch.

    Args:
        path: A run folder.
        generation: By default the last.
        agent: The name of one of a generation's agents. Where agents communicated, the default is
            a pair: the Speaker with the Listener, or a population's first member with its second.
        arch: The run's architecture, if it is one of your own.
        trust: Allows importing the code that the run names: an architecture or a language.
        backend: "auto", "fused" or "torch".
        device: A torch device.

    Returns:
        The agent, which carries the run's game.
    """
    run = Run(path)
    config = run.config(
        trust=trust, arch=arch, backend=backend, device=device, selection="shortest"
    )
    return run.agent(config.resolve(), generation, agent)
