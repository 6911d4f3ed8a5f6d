"""Environment steps through SB3VecEnv, against Stable-Baselines3's make_vec_env."""

import measure  # First, since it limits the threads.  # isort: skip
import gymnasium as gym
import numpy as np
from stable_baselines3.common.env_util import make_vec_env

from brica_agents.sb3_env import SB3VecEnv


def stepping(envs, repeats):
    actions = np.random.default_rng(0).integers(envs.action_space.n, size=(repeats, envs.num_envs))
    envs.seed(0)
    envs.reset()

    def work():
        for own in actions:
            envs.step(own)
        return actions.size

    work()
    return work


for name in "Listener", "Speaker", "MazeRooms-Listener", "MazeDark-Listener", "MazeKeys-Listener":
    env_id = f"brica/{name}-v1"
    theirs = make_vec_env(lambda env_id=env_id: gym.make(env_id), 64)
    contenders = {"make_vec_env, 64": stepping(theirs, 150)}
    contenders |= {
        f"SB3VecEnv, {n}": stepping(SB3VecEnv(env_id, n), 20_000 // n) for n in (64, 1024)
    }
    measure.report(env_id, measure.seconds_per_unit(contenders), "us", 1e6)
