"""Trains the benchmark's baselines, and adds their runs to those that come with the package.

python results/benchmark/baselines.py RUNS [NAME ...] [--seeds 0 1 2]

Call it in the root of the repository. The runs go into the folder RUNS.
A seed that the package already has is skipped.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from filelock import FileLock
from measure import append, cpu_minutes

from brica_env.io.files import write_atomically

STORED = Path("agents/benchmark/baselines.jsonl")
SUPERVISED = "the Listener's right moves and its gradient"
PLANNER = "the Listener's right moves and its gradient, and a planner that is taught those moves"


class Baseline(NamedTuple):
    method: str
    track: str
    given: str
    command: str


def example(name: str) -> str:
    return f"brica benchmark --arch examples/{name}"


BASELINES = {
    "open": Baseline("built-in", "open", PLANNER, "brica benchmark"),
    "planner": Baseline("GRU + planner", "open", PLANNER, example("my_policy.py:Planning")),
    "gru": Baseline("GRU", "open", SUPERVISED, example("my_policy.py:Mine")),
    "transformer": Baseline(
        "Transformer", "open", SUPERVISED, example("transformer_policy.py:Attending")
    ),
    "film": Baseline("FiLM", "open", SUPERVISED, example("film_policy.py:FiLM")),
    "reward": Baseline(
        "built-in", "reward", "the dense reward and a planner", "brica benchmark --track reward"
    ),
    "mappo": Baseline(
        "MAPPO",
        "reward",
        "the dense reward, a planner, and a critic that sees both roles' observations",
        "brica benchmark --track reward --algorithm examples/mappo.py:update",
    ),
    "sb3": Baseline("SB3 PPO", "reward", "the dense reward", "python examples/sb3_benchmark.py"),
}


def stored() -> list[dict]:
    return [json.loads(line) for line in STORED.read_text("utf-8").splitlines()]


def train(name: str, seed: int, runs: Path) -> None:
    method, track, given, command = BASELINES[name]
    about = {"method": method, "track": track, "given": given}
    if any(run.items() >= (about | {"seed": seed}).items() for run in stored()):
        return
    out = runs / f"{name}-{seed}"
    is_resumed = out.exists()
    program, *words = command.split()
    words += ["--seeds", str(seed), "--out", str(out), *["--jobs", "1"] * (program == "brica")]
    before = cpu_minutes()
    subprocess.run([Path(sys.executable).with_name(program), *words], check=True)
    minutes = None if is_resumed else cpu_minutes() - before
    scores = json.loads((out / f"benchmark-{track}/scores.json").read_text("utf-8"))
    if not scores["comparable"]:
        sys.exit(f"{out} is not comparable: {scores['reasons']}")
    new = [
        about | {"task": task} | {key: own[key][0] for key in own} | {"seed": seed}
        for task, own in scores["tasks"].items()
    ]
    order = [(own.method, own.track) for own in BASELINES.values()]
    with FileLock(runs / "tables.lock"):
        every = sorted(
            stored() + new, key=lambda r: (order.index((r["method"], r["track"])), r["seed"])
        )
        rounded = json.loads(json.dumps(every), parse_float=lambda text: round(float(text), 4))
        write_atomically(STORED, "".join(json.dumps(run) + "\n" for run in rounded))
        append("minutes.csv", pd.DataFrame([{"name": name, "seed": seed, "minutes": minutes}]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("names", nargs="*", help=", ".join(BASELINES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    for name in args.names or BASELINES:
        for seed in args.seeds:
            train(name, seed, args.runs)
