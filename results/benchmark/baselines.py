"""Trains the benchmark's baselines, and adds their runs to those that come with the package.

python results/benchmark/baselines.py RUNS [NAME ...] [--seeds 0 1 2] [--tasks TASK ...]

Call it in the root of the repository. The runs go into the folder RUNS.
A run that the package already has is skipped.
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

from brica_agents.benchmark import TASKS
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


def train(name: str, seed: int, tasks: list[str], runs: Path) -> None:
    method, track, given, command = BASELINES[name]
    about = {"method": method, "track": track, "given": given}
    done = [run["task"] for run in stored() if run.items() >= (about | {"seed": seed}).items()]
    program, *words = command.split()
    tasks = [task for task in tasks if task not in done]
    if not tasks or (done and program != "brica"):  # The script has its own tasks.
        return
    out = runs / f"{name}-{seed}"
    is_timed = not out.exists() and len(tasks) == len(TASKS)
    words += ["--seeds", str(seed), "--out", str(out)]
    words += ["--jobs", "1", "--only", *(f"{task}_*" for task in tasks)] * (program == "brica")
    before = cpu_minutes()
    subprocess.run([Path(sys.executable).with_name(program), *words], check=True)
    minutes = cpu_minutes() - before
    scores = json.loads((out / f"benchmark-{track}/scores.json").read_text("utf-8"))
    if not scores["comparable"]:
        sys.exit(f"{out} is not comparable: {scores['reasons']}")
    new = [
        about | {"task": task} | {key: own[key][0] for key in own} | {"seed": seed}
        for task, own in scores["tasks"].items()
        if task in tasks
    ]
    order = [(own.method, own.track) for own in BASELINES.values()]
    with FileLock(runs / "tables.lock"):
        every = sorted(
            stored() + new, key=lambda r: (order.index((r["method"], r["track"])), r["seed"])
        )
        rounded = json.loads(json.dumps(every), parse_float=lambda text: round(float(text), 4))
        write_atomically(STORED, "".join(json.dumps(run) + "\n" for run in rounded))
        if is_timed:
            append("minutes.csv", pd.DataFrame([{"name": name, "seed": seed, "minutes": minutes}]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("names", nargs="*", help=", ".join(BASELINES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    args = parser.parse_args()
    for name in args.names or BASELINES:
        for seed in args.seeds:
            train(name, seed, args.tasks, args.runs)
