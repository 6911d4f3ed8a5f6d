"""Runs each command as a user would, and adds its figures to scores.csv and curves.csv.

python results/benchmark/measure.py RUNS [NAME ...] [--seeds 0 1 2]

Call it in the root of the repository. The runs go into the folder RUNS.
What scores.csv already has is skipped.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from filelock import FileLock

from brica_env.io.files import atomic_file

HERE = Path(__file__).parent
LEVELS = "open", "rooms", "corridors", "two-way", "dark", "keys", "dialogue"
EXAMPLES = {
    "gru": "my_policy.py:Mine",
    "transformer": "transformer_policy.py:Attending",
    "film": "film_policy.py:FiLM",
}
COMMANDS = {
    "paths": "communicate",
    "attributes": "communicate --world attributes",
    "scenes": "communicate --world scenes",
    "taught-paths": "train --language forward --arch policy",
    **{f"taught-{level}": f"train --world maze-{level}" for level in LEVELS},
    **{level: f"communicate --world maze-{level}" for level in LEVELS},
    **{
        f"taught-{name.lower()}": f"train --world examples/mechanics.py:{name}"
        for name in ("Ice", "Switch", "Guard")
    },
    "key-door": "communicate --world examples/key_door.py:KeyDoor",
    "dark-pixels": "communicate --world maze-dark --observation pixels",
    **{
        f"{name}-open": f"communicate --world maze-open --arch examples/{arch}"
        for name, arch in EXAMPLES.items()
    },
    "reward-paths": "communicate --reward-only",
    "reward-paths-graded": "communicate --reward-only --reward graded",
    "reward-open": "communicate --world maze-open --reward-only",
    "reward-open-graded": "communicate --world maze-open --reward-only --reward graded",
    "reward-rooms": "communicate --world maze-rooms --reward-only",
    "ppo-open": "communicate --world maze-open --algorithm ppo",
    "ppo-rooms": "communicate --world maze-rooms --algorithm ppo",
}
SCORES = ["success", "success_shuffled", "success_shuffled_reports"]
CURVES = ["epoch", "success", "success_shuffled", "train_success"]


def brica(*words: object) -> str:
    command = [str(Path(sys.executable).with_name("brica")), *map(str, words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def cpu_minutes() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (used.ru_utime + used.ru_stime) / 60


def append(name: str, rows: pd.DataFrame) -> None:
    path = HERE / name
    table = pd.concat([pd.read_csv(path), rows]) if path.exists() else rows
    table = table.sort_values(["name", "seed"], kind="stable").round(4)
    with atomic_file(path) as file:
        file.write(table.to_csv(index=False).encode())


def is_done(name: str, seed: int) -> bool:
    path = HERE / "scores.csv"
    return path.exists() and (name, seed) in pd.read_csv(path, index_col=[0, 1]).index


def measure(name: str, seed: int, runs: Path) -> None:
    run = runs / f"{name}-{seed}"
    shutil.rmtree(run, ignore_errors=True)  # A resumed run would have no true time.
    before = cpu_minutes()
    brica(*COMMANDS[name].split(), "--seed", seed, "--out", run)
    row = {"name": name, "seed": seed, "minutes": cpu_minutes() - before}
    report = json.loads(brica("evaluate", run, "--json", "--trust"))
    row |= {key: report.get(key) for key in SCORES}
    if name in ("attributes", "scenes"):
        report = json.loads(brica("evaluate", run, "--json", "--split", "train"))
        row |= {f"train_{key}": report[key] for key in SCORES[:2]}
    epochs = pd.read_json(run / "metrics.jsonl", lines=True).reindex(columns=CURVES)
    with FileLock(runs / "tables.lock"):
        append("curves.csv", epochs.assign(name=name, seed=seed)[["name", "seed", *CURVES]])
        append("scores.csv", pd.DataFrame([row]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("names", nargs="*", help=", ".join(COMMANDS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    for name in args.names or COMMANDS:
        for seed in args.seeds:
            if not is_done(name, seed):
                measure(name, seed, args.runs)
