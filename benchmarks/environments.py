"""Steps with random actions and resets, against Minigrid's. Needs the `bench` extra."""

import contextlib
import io
from functools import partial
from itertools import product

import measure  # First, since it limits the threads.  # isort: skip
import gymnasium as gym
import numpy as np

rng = np.random.default_rng(0)
STEPS = {"Listener": 20_000, "Speaker": 4000}


def single(env: gym.Env, steps: int) -> float:
    with contextlib.redirect_stdout(io.StringIO()):  # BabyAI prints the levels that it rejects.
        env.reset()
        for action in rng.integers(env.action_space.n, size=steps).tolist():
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
    return steps


def vector(envs: gym.vector.VectorEnv, steps: int) -> float:
    """A step that only resets an episode is not counted."""
    envs.reset()
    resets = 0
    for actions in rng.integers(envs.single_action_space.n, size=(steps, envs.num_envs)):
        resets += int(envs.step(actions)[2].sum())
    return steps * envs.num_envs - resets


contenders = {
    "BabyAI-GoToLocal-v0": partial(single, gym.make("minigrid:BabyAI-GoToLocal-v0"), 4000),
    "gym.make": partial(single, gym.make("brica_env:brica/Listener-v0"), 100_000),
    "gym.make_vec, 1,024": partial(vector, gym.make_vec("brica/Listener-v0", 1024), 1000),
}
for role, level in product(("Listener", "Speaker"), ("Open", "Rooms", "Corridors", "TwoWay")):
    name = f"Maze{level}-{role}-v1"
    contenders[name] = partial(single, gym.make(f"brica/{name}"), STEPS[role])
measure.report("One step", measure.seconds_per_unit(contenders, 5), "us", 1e6)
