"""Steps of both agents in 1,024 episodes, against JaxMARL's speaker-listener. Then memory.

JaxMARL needs an environment of its own:

    python -m venv jaxmarl && jaxmarl/bin/pip install jaxmarl
    python benchmarks/both_agents.py jaxmarl/bin/python
"""

import sys
from functools import partial

import measure  # First, since it limits the threads.  # isort: skip
import numpy as np

ENVS, STEPS = 1024, 1000


def serve_jaxmarl() -> None:
    """Make STEPS steps for each line of input, in one compiled call: JaxMARL's fastest way."""
    import jax
    import jaxmarl

    env = jaxmarl.make("MPE_simple_speaker_listener_v4")
    keys = jax.random.split(jax.random.key(0), STEPS * ENVS).reshape(STEPS, ENVS)
    rng = np.random.default_rng(0)
    actions = {a: rng.integers(env.action_space(a).n, size=(STEPS, ENVS)) for a in env.agents}

    def step(state, inputs):
        observations, state, rewards, *_ = jax.vmap(env.step)(inputs[0], state, inputs[1])
        # Results that nothing uses would be compiled away.
        return state, sum(part.sum() for part in jax.tree.leaves((observations, rewards)))

    run = jax.jit(partial(jax.lax.scan, step))
    state = jax.vmap(env.reset)(keys[0])[1]
    for _ in sys.stdin:
        state, _ = jax.block_until_ready(run(state, (keys, actions)))
        print("done", flush=True)


def ours(env, actions: list[dict]) -> float:
    """Random actions. A step that only resets an episode is not counted."""
    return sum(ENVS - env.step(action)[2]["listener_0"].sum() for action in actions)


def main(python: str) -> None:
    import psutil

    import brica_env

    with measure.served([python, __file__, "--serve"], STEPS * ENVS) as theirs:
        contenders = {"JaxMARL": theirs}
        for mode in ("onehot", "tokens"):
            env = brica_env.vector_env(ENVS, observation=mode)
            env.reset(seed=0)
            actions = [{a: env.action_space(a).sample() for a in env.agents} for _ in range(STEPS)]
            contenders[f"vector_env, {mode}"] = partial(ours, env, actions)
        measure.report("One step", measure.seconds_per_unit(contenders, 5), "us", 1e6)
    for call in range(1, 101):
        ours(env, actions)
        if call in (1, 10, 100):
            megabytes = psutil.Process().memory_info().rss / 1e6
            print(f"Memory after {call * STEPS * ENVS:,} steps: {megabytes:.1f} MB")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    serve_jaxmarl() if sys.argv[1] == "--serve" else main(sys.argv[1])
