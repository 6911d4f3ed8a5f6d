"""A parent's samples for one epoch, 6 for each of 70,858 trajectories, on both backends."""

import tempfile
from functools import partial

import measure  # First, since it limits the threads.  # isort: skip
import numpy as np

from brica_agents import Config, NeuralAgent, load, train

rng = np.random.default_rng(0)


def sample(agent: NeuralAgent, share: float) -> float:
    meanings = agent.language.task().train.meanings
    rows = rng.permutation(len(meanings))[: round(share * len(meanings))]
    agent.outputs(agent.language.speaker, meanings[rows], 6, rng)
    return share


# A free-order parent seldom repeats itself, and a fixed-order one nearly always does.
for name, epochs in (("free-markers", 1), ("forward-markers", 4)):
    with tempfile.TemporaryDirectory() as folder:
        train(Config(language=name, epochs=epochs), folder, progress=False, plot=False)
        contenders = {
            "batched torch decoding": partial(sample, load(folder, backend="torch"), 0.1),
            "fused backend": partial(sample, load(folder, backend="fused"), 1.0),
        }
    measure.report(
        f"425,148 samples of a {name} parent", measure.seconds_per_unit(contenders), "s", 1
    )
