"""A step in the levels of examples/mechanics.py, beside one in the dark."""

from functools import partial
from pathlib import Path

import gymnasium as gym
import measure
import numpy as np

FILE = Path(__file__).parents[1] / "examples/mechanics.py"
WORLDS = {"dark": "maze-dark"} | {name: f"{FILE}:{name}" for name in ("Ice", "Switch", "Guard")}
ID = "brica_env:brica/Listener-v1"
COPIES = 1024


def alone(env):
    actions = np.random.default_rng(0).integers(1, 6, 6000)
    env.reset(seed=0)
    for action in actions:
        if env.step(action)[2]:
            env.reset()
    return len(actions)


def batched(env):
    actions = np.random.default_rng(0).integers(1, 6, (60, COPIES))
    env.reset(seed=0)
    for row in actions:
        env.step(row)
    return actions.size


for title, play, make in (
    ("One environment", alone, partial(gym.make, ID)),
    (f"{COPIES:,} in a batch", batched, partial(gym.make_vec, ID, COPIES)),
):
    contenders = {name: partial(play, make(world=world)) for name, world in WORLDS.items()}
    measure.report(f"{title}, with random moves", measure.seconds_per_unit(contenders), "µs", 1e6)
