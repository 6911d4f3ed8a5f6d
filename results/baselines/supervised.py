"""The paper's agent on one hold-out. It writes the same kind of table as the PPO example."""

import argparse
import tempfile

import pandas as pd

import brica_agents
import brica_env

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, required=True)
parser.add_argument("--max-segments", type=int, required=True)
parser.add_argument("--holdout", required=True)
parser.add_argument("--out", required=True)
settings = vars(parser.parse_args())
out = settings.pop("out")

with tempfile.TemporaryDirectory() as folder:
    # An epoch has one size, though the rules leave between 1,000 and 8,000 trajectories.
    config = brica_agents.Config(language="forward", epochs=30, epoch_size=8000, **settings)
    brica_agents.train(config, folder)
    agent = brica_agents.load(folder)
rows = [
    {"split": split} | row
    for split in ("valid", "test")
    for row in brica_env.evaluate(agent, split=split)["by_length"]
]
pd.DataFrame(rows).to_csv(out, index=False, mode="x")
