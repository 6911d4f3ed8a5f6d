"""XLand-MiniGrid for interfaces.py: 200 steps of a batch for each line of input, in one call."""

import sys
from functools import partial

import jax
import numpy as np
import xminigrid
from xminigrid.wrappers import GymAutoResetWrapper

size = int(sys.argv[1])
env, params = xminigrid.make("MiniGrid-FourRooms")
env = GymAutoResetWrapper(env)
actions = np.random.default_rng(0).integers(env.num_actions(params), size=(200, size))


def step(timestep, action):
    timestep = jax.vmap(env.step, (None, 0, 0))(params, timestep, action)
    # Results that nothing uses would be compiled away.
    return timestep, timestep.observation.sum() + timestep.reward.sum()


run = jax.jit(partial(jax.lax.scan, step))
timestep = jax.vmap(env.reset, (None, 0))(params, jax.random.split(jax.random.key(0), size))
for _ in sys.stdin:
    timestep, _ = jax.block_until_ready(run(timestep, actions))
    print("done", flush=True)
