"""Makes figure.png and tables.md from the tables in curves/."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

HERE = Path(__file__).parent
COLOURS = ["#56b4e9", "#009e73", "#e69f00", "#d55e00", "#000000"]

paths = sorted((HERE / "curves").glob("*.csv"))
runs = {tuple(path.stem.split("-")): pd.read_csv(path) for path in paths}
rows = pd.concat(runs, names=["learner", "task", "seed"]).reset_index()
rows["score"] = 100 * rows["listener_accuracy"].fillna(rows["success"])
# A supervised run has no seconds, and only its last rows.
rows["seconds"] = rows["seconds"].fillna(0)
last = rows[
    rows["seconds"] == rows.groupby(["learner", "task", "seed"])["seconds"].transform("max")
]


def over_seeds(scores: pd.Series) -> str:
    spread = f" ({scores.min():.1f} to {scores.max():.1f})" if scores.nunique() > 1 else ""
    return f"{scores.mean():.1f}{spread}"


def by_length(learner: str, task: str) -> pd.DataFrame:
    own = last[(last["learner"] == learner) & (last["task"] == task)]
    return own.pivot_table("score", "split", "length", over_seeds)


def hold_outs() -> pd.DataFrame:
    own = last[last["task"].isin(["length", "alone", "adjacent"])]
    own = own.assign(speaker_accuracy=100 * own["speaker_accuracy"]).melt(
        ["learner", "task", "seed", "split", "trajectories"], ["score", "speaker_accuracy"]
    )
    roles = own["variable"].map({"score": " Listener", "speaker_accuracy": " Speaker"})
    own = own.assign(agent=own["learner"].str.upper() + roles).dropna()
    means = own.groupby(["task", "split", "agent", "seed"]).apply(
        lambda part: np.average(part["value"], weights=part["trajectories"])
    )
    table = means.groupby(["task", "split", "agent"]).agg(over_seeds).unstack()
    return table.reset_index().set_index("task")


tables = {"PPO Listener": by_length("ppo", "full"), "Hold-outs": hold_outs()}
text = "\n\n".join(
    f"## {title}\n\n{table.to_markdown(disable_numparse=True)}" for title, table in tables.items()
)
(HERE / "tables.md").write_text(f"# Per cent: mean (range) over seeds\n\n{text}\n")

figure, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
own = rows[(rows["learner"] == "ppo") & (rows["task"] == "full") & (rows["split"] == "valid")]
for (seed, length), curve in own.groupby(["seed", "length"]):
    label = length if seed == "seed0" else None
    ax.plot(curve["seconds"] / 60, curve["score"], color=COLOURS[length - 1], label=label)
ax.set(title="PPO Listener: validation", xlabel="minutes on one core", ylabel="success (%)", xlim=0)
ax.spines[["top", "right"]].set_visible(False)
figure.legend(title="segments", loc="outside right")
figure.savefig(HERE / "figure.png", dpi=110)
