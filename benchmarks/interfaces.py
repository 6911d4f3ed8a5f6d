"""Times every interface on a small and a large input. Needs the `bench` extra.

    python benchmarks/interfaces.py [commands] [single] [batched] [rendering] [--xland PYTHON]

Environments take random actions, and resets are included. XLand-MiniGrid needs a Python of its own:

    python -m venv xland && xland/bin/pip install xminigrid
"""

import argparse
import contextlib
import io
import os
import shlex
import statistics
import subprocess
import sys
import time
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import measure  # First, since it limits the threads.  # isort: skip
import gymnasium as gym
import numpy as np
import pandas as pd

import brica_env

HERE = Path(__file__).parent
EXAMPLES = HERE.parent / "examples"
LEVELS = "open", "rooms", "corridors", "two-way", "dark", "keys", "dialogue"
WORLDS = {"paths": "paths"} | {level: f"maze-{level}" for level in LEVELS}
WORLDS |= {name.lower(): f"{EXAMPLES}/mechanics.py:{name}" for name in ("Ice", "Switch", "Guard")}
SECONDS = 0.3
"""Of each contender in each round."""
# Episodes are drawn ahead in large batches, and a median could leave those out.
timed = partial(measure.seconds_per_unit, average=statistics.harmonic_mean)
COMMANDS = {  # With a small input, and with a large one.
    "--help": ("", None),
    "demo": ("--out new", None),
    "pretrained": ("", None),
    "render": ("pretrained:maze-open", "pretrained:maze-two-way --episodes 10"),
    "communicate": ("--world maze-open --out new", "--world maze-keys --size 15 --out new"),
    "train": ("--language free --max-segments 2 --out new", "--language free-markers --out new"),
    "evolve": ("--world attributes --out new", "--language forward --max-segments 6 --out new"),
    "evaluate": ("pretrained:maze-open", "pretrained:paths"),
    "explain": ("small.csv --out new.html", "large.csv --out new.html"),
    "benchmark": ("--preset quick --jobs 1 --out new", "--jobs 1 --out new"),
    "study": ("distance --preset quick --jobs 1 --out new", "word-order --jobs 1 --out new"),
    "reproduce": ("--preset quick --dry-run", "--preset paper --dry-run"),
    "merge": (f"{HERE.parent}/results/recipes --out new", None),
    "experiment serve": ("example:chains --port 0 --out new", "example:orders --port 0 --out new"),
    "experiment simulate": ("example:chains --arch gru --out new", None),
    "check-arch": ("gru", f"{EXAMPLES}/film_policy.py:FiLM --world maze-keys"),
    "check-world": (f"{EXAMPLES}/key_door.py:KeyDoor", f"{EXAMPLES}/mechanics.py:Guard"),
    "languages": ("--language local", ""),
    "corpus": ("--language local --out new", "--language free-markers --out new"),
    "agreement train": ("small.csv --preset quick --out new", "large.csv --out new"),
}
rng = np.random.default_rng(0)


def show(title, timings, baseline):
    """`timings` are by row and column, and are shown as speeds in multiples of the baseline's."""
    base = timings.pop(baseline)
    speeds = base / pd.Series(timings).unstack(sort=False)
    print(f"\n{title}, as a multiple of {baseline} ({base * 1e6:,.1f} µs)\n")
    print(speeds.to_markdown(floatfmt=".1f"), flush=True)


def repeated(step):
    """A contender. `step` returns the units of work that it did."""

    def work():
        units, end = 0, time.perf_counter() + SECONDS
        with contextlib.redirect_stdout(io.StringIO()):  # BabyAI prints the levels that it rejects.
            while time.perf_counter() < end:
                units += step()
        return units

    work()
    return work


def write_table(path, rows):
    """Six words spell six attributes. Four more, and a tenth of those six, are random."""
    meanings, words = rng.integers(10, size=(rows, 6)), rng.integers(30, size=(rows, 10))
    np.copyto(words[:, :6], (meanings + 7 * np.arange(6)) % 30, where=rng.random((rows, 6)) > 0.1)
    columns = {"meaning": ("v", meanings), "utterance": ("w", words)}
    texts = {
        name: [" ".join(f"{letter}{n}" for n in row) for row in values.tolist()]
        for name, (letter, values) in columns.items()
    }
    pd.DataFrame(texts).to_csv(path, index=False)


def first_output(command, tables):
    """The seconds until a command writes anything. It is then stopped."""
    with TemporaryDirectory() as folder:
        for table in tables:
            (Path(folder) / table.name).symlink_to(table)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        start = time.perf_counter()
        env = os.environ | {"PYTHONUNBUFFERED": "1"}
        with subprocess.Popen(command, cwd=folder, env=env, **pipes) as process:
            line = process.stdout.readline()
            seconds = time.perf_counter() - start
            process.kill()
    if b"error" in line or b"Traceback" in line:
        sys.exit(f"{command}: {line.decode()}")
    return seconds


def commands(_):
    with TemporaryDirectory() as folder:
        tables = Path(folder, "small.csv"), Path(folder, "large.csv")
        for table, rows in zip(tables, (200, 100_000), strict=True):
            write_table(table, rows)
        floor = min(first_output([sys.executable, "-c", "import torch; print()"], []) for _ in "ab")
        brica = Path(sys.executable).with_name("brica")
        times = {
            name: {
                size: first_output([brica, *shlex.split(f"{name} {flags}")], tables)
                for size, flags in zip(("small", "large"), inputs, strict=True)
                if flags is not None
            }
            for name, inputs in COMMANDS.items()
        }
    print(f"\nSeconds to the first output, where `import torch` takes {floor:.1f}\n")
    print(pd.DataFrame(times).T.to_markdown(floatfmt=".1f").replace("nan", "   "), flush=True)


def gym_steps(env, renders=False):
    env.reset(seed=0)

    def step():
        actions = rng.integers(env.action_space.n, size=2 if renders else 50).tolist()
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
            if renders:
                env.render()
        return len(actions)

    return repeated(step)


def parallel_steps(env):
    env.reset(seed=0)
    count = env.action_space("speaker_0").n

    def step():
        for actions in rng.integers(count, size=(50, 2)).tolist():
            env.step(dict(zip(env.agents, actions, strict=True)))
            if not env.agents:
                env.reset()
        return 50

    return repeated(step)


def aec_steps(env):
    env.reset(seed=0)
    count = env.action_space("speaker_0").n

    def step():
        for action in rng.integers(count, size=50).tolist():
            if env.last()[2]:
                env.reset()
            env.step(action)
        return 50

    return repeated(step)


def single(_):
    baseline = "BabyAI-GoToLocal-v0"
    contenders = {baseline: gym_steps(gym.make(f"minigrid:{baseline}"))}
    for name, world in WORLDS.items():
        for role in "Listener", "Speaker":
            contenders[name, role] = gym_steps(gym.make(f"brica/{role}-v1", world=world))
        contenders[name, "Parallel"] = parallel_steps(brica_env.parallel_env(world=world))
        contenders[name, "AEC"] = aec_steps(brica_env.env(world=world))
    show("Steps of one environment", timed(contenders), baseline)


def batch_steps(env):
    """A step that only resets an episode is not counted."""
    env.reset(seed=0)
    is_pair = hasattr(env, "agents")
    draws = [
        {a: env.action_space(a).sample() for a in env.agents}
        if is_pair
        else env.action_space.sample()
        for _ in range(20)
    ]

    def step():
        steps = 0
        for actions in draws:
            result = env.step(actions)  # As in any loop, it lives until the next one has been made.
            steps += (~(result[2]["listener_0"] if is_pair else result[2])).sum()
        return steps

    return repeated(step)


def batched(xland):
    for size in 16, 1024:
        with contextlib.ExitStack() as stack:
            if xland:
                baseline = "XLand-MiniGrid's FourRooms"
                command = [xland, str(HERE / "xland.py"), str(size)]
                contenders = {baseline: stack.enter_context(measure.served(command, 200 * size))}
            else:
                baseline = "BabyAI-GoToLocal-v0"
                contenders = {baseline: gym_steps(gym.make(f"minigrid:{baseline}"))}
            for (name, world), mode in product(WORLDS.items(), ("tokens", "onehot")):
                game = {"world": world, "observation": mode}
                alone = gym.make_vec("brica/Listener-v1", size, **game)
                contenders[name, f"Listener, {mode}"] = batch_steps(alone)
                contenders[name, f"both, {mode}"] = batch_steps(brica_env.vector_env(size, **game))
            show(f"Steps in a batch of {size:,}", timed(contenders), baseline)


def write_episode(path, world):
    brica_env.render_episodes(path, world=world, episodes=2)
    return 2


def rendering(_):
    baseline = "BabyAI-GoToLocal-v0"
    drawn = partial(gym.make, render_mode="rgb_array")
    contenders = {baseline: gym_steps(drawn(f"minigrid:{baseline}"), True)}
    chosen = {name: WORLDS[name] for name in ("paths", "open", "corridors", "keys")}
    for name, world in chosen.items():
        contenders[name, "rgb_array"] = gym_steps(drawn("brica/Listener-v1", world=world), True)
    show("Steps with a frame each", timed(contenders), baseline)
    with TemporaryDirectory() as folder:
        writers = {
            (name, kind): partial(write_episode, Path(folder, f"episodes.{kind}"), world)
            for (name, world), kind in product(chosen.items(), ("gif", "mp4"))
        }
        seconds = pd.Series(measure.seconds_per_unit(writers)).unstack(sort=False)
    print(f"\nSeconds to write one of the teacher's episodes\n\n{seconds.round(2).to_markdown()}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, single, batched, rendering)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--xland")
    args = parser.parse_args()
    for part in args.parts:
        parts[part](args.xland)
