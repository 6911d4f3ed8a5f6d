"""Makes the agents that come with the package, from seed 0 of the runs of measure.py.

python results/benchmark/pack_agents.py RUNS [NAME ...]

A run that RUNS lacks is trained first. Its weights are stored as 16-bit floats, or the largest
matrices as 8-bit ones, and its score is measured after that.
"""

import json
import shutil
import sys
from pathlib import Path

import torch
from measure import COMMANDS, LEVELS

import brica_agents
import brica_env
from brica_agents.cli import main
from brica_agents.runs.storage import read_json, read_tensors, write_json, write_tensors
from brica_agents.trained import HERE

AGENTS = {"paper": "paper", "paths": "paths", "paths-taught": "taught-paths"}
for level in LEVELS:
    AGENTS |= {f"maze-{level}": level, f"maze-{level}-taught": f"taught-{level}"}
KEYS = "success", "success_shuffled"


def shortened(weights: torch.Tensor) -> torch.Tensor:
    if not weights.is_floating_point():
        return weights
    return weights.to(torch.float8_e4m3fn if weights.numel() > 200_000 else torch.float16)


catalogue = read_json(HERE / "catalogue.json")
for name in sys.argv[2:] or AGENTS:
    command = COMMANDS.get(AGENTS[name], "train --language forward")
    run, packed = Path(sys.argv[1]) / f"{AGENTS[name]}-0", HERE / name
    assert main([*command.split(), "--out", str(run), "--resume"]) == 0
    shutil.rmtree(packed, ignore_errors=True)
    shutil.copytree(run, packed, ignore=shutil.ignore_patterns("checkpoints", ".*", "*.png"))
    for path in packed.glob("*/agents/*.safetensors"):
        weights, notes = read_tensors(path)
        short = {key: shortened(w) for key, w in weights.items()}
        write_tensors(path, short, notes)
    # Five digits of each epoch's figures take half the room.
    rows = (packed / "metrics.jsonl").read_text("utf-8").splitlines()
    rows = [json.loads(row, parse_float=lambda x: float(f"{float(x):.5g}")) for row in rows]
    (packed / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    write_json(packed / "config.json", read_json(packed / "config.json") | {"code": {}})
    report = brica_env.evaluate(brica_agents.load(packed))
    catalogue[name] = {"command": f"brica {command}"} | {key: round(report[key], 4) for key in KEYS}
write_json(HERE / "catalogue.json", catalogue)
