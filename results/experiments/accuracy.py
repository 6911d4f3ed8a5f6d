"""Prints each test's accuracy, and its mean over all shuffles of a participant's responses.

python results/experiments/accuracy.py FOLDER
"""

import sys
from pathlib import Path

from brica_agents.experiments.results import trial_table

KEYS = ["learner", "kind", "taught", "condition"]

table = trial_table(Path(sys.argv[1])).query("stage == 'test' and kind in ['walk', 'production']")
table["answer"] = table["utterance"].where(table["kind"] == "production", table["meaning"])
for _, own in table.groupby([*KEYS, "participant"]):
    shares = own["response"].value_counts(normalize=True)
    table.loc[own.index, "shuffled"] = own["answer"].map(shares).fillna(0)
each = table.groupby([*KEYS, "chain", "participant"])[["correct", "shuffled"]].mean().astype(float)
by_chain = each.groupby([*KEYS, "chain"]).mean()
print((100 * by_chain).groupby(KEYS).agg(["mean", "sem"]).round(1).to_string())
