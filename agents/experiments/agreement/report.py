"""Scores as tables, as a figure and as JSON."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from brica_env.drawing.palette import PALETTE
from brica_env.io.atomic import write_atomically

from ...reporting.plots import GREY, legend_below, panels, percent, plain, save_figure
from ...reporting.tables import Tables, markdown, write_table
from .scoring import TYPES, correlations

WITH_PEOPLE = "Correlation over items with the people's accuracy (Spearman)"
WORDS_SHOWN = 8
MOST_CONSTRUCTIONS = 12


def _cell(rows: pd.DataFrame) -> str:
    if rows.empty:
        return ""
    row = rows.iloc[0]
    count = f"{row['scored']} of {row['items']}" if row["scored"] < row["items"] else row["items"]
    if not row["scored"]:
        return f"none scored ({count})"
    accuracy, low, high = 100 * row[["accuracy", "low", "high"]]
    return f"{accuracy:.1f} [{low:.0f}, {high:.0f}] ({count})"


def tables(scores: pd.DataFrame, judged: pd.DataFrame) -> Tables:
    """The accuracies, and what was out of each scorer's vocabulary."""
    titles = {
        "all": "Accuracy in per cent [95% interval] (items scored)",
        "construction": "By construction",
        "attractors": "By the number of attractors",
    }
    found = {}
    for by, title in titles.items():
        groups = scores[scores["by"] == by].groupby(["scorer", "group"], sort=False)
        table = pd.DataFrame(
            [(*key, *(_cell(rows[rows["type"] == t]) for t in TYPES)) for key, rows in groups],
            columns=["Scorer", by.title(), *map(str.title, TYPES)],
        )
        if len(table):
            found[title] = table.drop(columns="All", errors="ignore")
    if len(with_people := correlations(judged)):
        found[WITH_PEOPLE] = with_people.round(2).rename(columns=str.title)
    coverage = []
    for scorer, rows in judged.groupby("scorer", sort=False):
        words = rows["unknown_forms"].str.split().explode().value_counts().index
        shown = " ".join(words[:WORDS_SHOWN])
        if len(words) > WORDS_SHOWN:
            shown += " ..."
        blurred = (rows["unknown_in_prefix"] & rows["right"].notna()).sum()
        coverage.append((scorer, len(rows), rows["right"].isna().sum(), blurred, shown))
    columns = ["Scorer", "Items", "Not scored", "Scored with <unk> in the prefix", "Unknown forms"]
    return found | {"Out of vocabulary": pd.DataFrame(coverage, columns=columns)}


def as_json(scores: pd.DataFrame) -> str:
    """Each scorer's accuracies, with the first one's at the top too."""
    scorers: dict[str, Any] = {}
    for row in json.loads(scores.to_json(orient="records", double_precision=15)):
        own = scorers.setdefault(row.pop("scorer"), dict.fromkeys(TYPES) | {"groups": []})
        own["groups"].append(row)
        if row["by"] == "all":
            own[row["type"]] = row["accuracy"]
    first = next(iter(scorers.values()))
    return json.dumps({kind: first[kind] for kind in TYPES} | {"scorers": scorers})


def points(ax: Axes, rows: pd.DataFrame, groups: list[Any], scorers: list[str]) -> None:
    for nth, scorer in enumerate(scorers):
        own = rows[(rows["scorer"] == scorer) & rows["group"].isin(groups) & (rows["scored"] > 0)]
        values = own[["accuracy", "low", "high"]].to_numpy(float).T
        places = [groups.index(g) + 0.6 * ((nth + 0.5) / len(scorers) - 0.5) for g in own["group"]]
        colour = PALETTE[nth % len(PALETTE)]
        errors = abs(values[1:] - values[0])
        ax.errorbar(places, values[0], errors, fmt="o", ms=5, color=colour, label=plain(scorer))
    sizes = rows.groupby("group")["items"].max()
    names = [f"{str(g).replace('__', ' ').replace('_', ' ')}\n({sizes.get(g, 0)})" for g in groups]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if len("".join(names)) > 70 else {}
    ax.set_xticks(range(len(groups)), map(plain, names), size="small", **slant)
    ax.set_xlim(-0.5, max(1, len(groups)) - 0.5)
    ax.axhline(0.5, color=GREY, ls=":", lw=1)


def figure(scores: pd.DataFrame) -> Figure:
    """A row for each type of item: by construction, and by attractors."""
    kinds = list(scores["type"].unique())
    scorers = list(scores["scorer"].unique())
    drawn, axes = panels(len(kinds), 2, width=5.4, sharey=True)
    sizes = scores[scores["by"] == "construction"].groupby("group")["items"].sum()
    by_size = ["all", *sizes.sort_values(ascending=False, kind="stable").index[:MOST_CONSTRUCTIONS]]
    lures = sorted(set(scores[scores["by"] == "attractors"]["group"]))
    for kind, left, right in zip(kinds, axes[::2], axes[1::2], strict=True):
        rows = scores[scores["type"] == kind]
        points(left, rows[rows["by"] != "attractors"], by_size, scorers)
        points(right, rows[rows["by"] == "attractors"], lures, scorers)
        percent(left, f"accuracy on {kind} items")
    axes[-2].set_xlabel("construction (items)")
    axes[-1].set_xlabel("attractors (items)")
    legend_below(drawn, 4)
    return drawn


def write_report(scores: pd.DataFrame, judged: pd.DataFrame, out: Path) -> None:
    write_table(out / "accuracy.csv", scores)
    write_table(out / "items.csv", judged)
    write_atomically(out / "tables.md", markdown(tables(scores, judged)))
    save_figure(figure(scores), [out / "figure.png", out / "figure.pdf"])
