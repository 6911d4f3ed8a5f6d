"""Makes the tables in README.md and the two figures, from the baselines, scores.csv and curves.csv.

python results/benchmark/summarise.py
"""

import math
import re
from pathlib import Path

import pandas as pd
from baselines import BASELINES
from measure import COMMANDS

from brica_agents.benchmark import report, scores
from brica_agents.config import TRACKS
from brica_agents.reporting.plots import GREY, legend_below, panels, percent, save_figure
from brica_env.drawing import PALETTE

HERE = Path(__file__).parent
TARGETS = {  # Success in per cent, and the minutes for it.
    "paths": (99, 1.5),
    "attributes": (98, 2),
    "scenes": (98, 2),
    **dict.fromkeys(["taught-open", "taught-rooms"], (95, 10)),
    **dict.fromkeys(["taught-corridors", "taught-two-way"], (90, 10)),
    **dict.fromkeys(["taught-dark", "taught-keys", "taught-dialogue"], (90, 20)),
    "dark": (90, 10),
    "keys": (97, 10),
    "dialogue": (85, 15),
    "open": (95, 5),
    "rooms": (95, 5),
    "corridors": (90, 10),
    "two-way": (85, 20),
    "reward-paths": (97, 2),
    "ppo-open": (95, 5),
    "ppo-rooms": (80, 30),
}
COLUMNS = [
    "name",
    "minutes",
    "success",
    "success_shuffled",
    "train_success",
    "train_success_shuffled",
]
MARGIN = 0.4
"""A target also asks that shuffled words do this much worse."""


def by_seed(shares: pd.Series) -> str:
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def row(name: str, seeds: pd.DataFrame) -> dict[str, str]:
    least, minutes = TARGETS.get(name, (0, 0))
    key = "train_success" if seeds["train_success"].notna().all() else "success"
    success, shuffled = seeds[key], seeds[f"{key}_shuffled"]
    meets = (success >= least / 100) & (success - shuffled >= MARGIN) & (seeds.minutes <= minutes)
    return {
        "`brica …`": f"`{COMMANDS[name]}`" + " on the training meanings" * (key != "success"),
        "Success (%), by seed": by_seed(success),
        "With shuffled words": by_seed(shuffled),
        "Minutes": f"{seeds.minutes.max():.1f}",
        "Target": f"{least}% in {minutes}" if least else "",
        "Seeds that meet it": f"{meets.sum()} of {len(seeds)}" if least else "",
    }


results = pd.read_csv(HERE / "scores.csv").reindex(columns=COLUMNS)
curves = pd.read_csv(HERE / "curves.csv")
names = [name for name in COMMANDS if name in set(results["name"])]
rows = [row(name, results[results["name"] == name]) for name in names]
minutes = pd.read_csv(HERE / "minutes.csv").groupby("name")["minutes"].max()
tracks = {track: scores.baselines(track) for track in TRACKS}
methods = [m | {"method": f"{m['method']}, {track}"} for track in tracks for m in tracks[track]]
save_figure(report.curves(methods, {}), [HERE / "benchmark.png"])
commands = [
    {"method": f"{own.method}, {own.track}", "command": f"`{own.command}`"}
    | {"minutes a seed": f"{minutes[name]:.0f}" if name in minutes else ""}
    for name, own in BASELINES.items()
    if any(method["method"] == f"{own.method}, {own.track}" for method in methods)
]
tables = report.skills_table(methods), report.tasks_table(methods), pd.DataFrame(commands)
texts = (
    table.to_markdown(index=False, disable_numparse=True) + "\n"
    for table in (*tables, pd.DataFrame(rows))
)
page = (HERE / "README.md").read_text("utf-8")
(HERE / "README.md").write_text(re.sub(r"(?m)(^\|.*\n)+", lambda _: next(texts), page), "utf-8")

figure, axes = panels(math.ceil(len(names) / 4), 4, width=3.2)
for ax, name in zip(axes, names, strict=False):
    for _, curve in curves[curves["name"] == name].groupby("seed"):
        if name in ("attributes", "scenes"):
            ax.plot(curve.epoch, curve.train_success, color=PALETTE[1], label="training meanings")
        ax.plot(curve.epoch, curve.success, color=PALETTE[0], label="test split")
        ax.plot(curve.epoch, curve.success_shuffled, color=GREY, label="with shuffled words")
    percent(ax, "success")
    ax.set(title=name, xlabel="epoch")
for ax in axes[len(names) :]:
    ax.set_visible(False)
legend_below(figure)
save_figure(figure, [HERE / "curves.png"])
