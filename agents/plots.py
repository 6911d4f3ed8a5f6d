"""The look of every figure, and the curves that end a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from brica_env.atomic import atomic_file
from brica_env.palette import PALETTE

from .runs import Run

GREY = "#777777"
ROLES = {"speaker_accuracy": "Speaker", "listener_accuracy": "Listener"}
CONSTRUCTIONS = {"local": PALETTE[0], "long_distance": PALETTE[1], "ungrammatical": GREY}


def plain(text: object) -> str:
    """Text that matplotlib will neither read as maths nor hide from a legend."""
    return str(text).replace("$", r"\$").lstrip("_")


def panels(
    rows: int, columns: int, width: float = 4.2, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row."""
    figure = Figure(figsize=(width * columns, 2.9 * rows + 0.7), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(axis="y", color="#e8e8e8")
        ax.set_axisbelow(True)
        ax.xaxis.set_major_locator(
            MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )
    return figure, axes


def percent(ax: Axes, label: str, whole: bool = True) -> None:
    """Show the y axis as a percentage: all of it, or as much as the data need."""
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylabel(label)
    if whole:
        ax.set_ylim(-0.03, 1.03)
    else:
        low = min(ax.get_ylim()[0], 0.99)
        ax.set_ylim(max(low, -0.03), 1 + 0.03 * (1 - low))


def band(ax: Axes, table: pd.DataFrame, x: str, y: str, label: str = "", **style: Any) -> None:
    """The mean of `y` at each `x`, in a band of one standard deviation over the rows."""
    groups = table[y].astype(float).groupby(table[x])
    mean, spread = groups.mean(), groups.std().fillna(0)
    style = {"linewidth": 1.7, "marker": "o" if len(mean) <= 12 else "", "markersize": 3} | style
    (line,) = ax.plot(mean.index, mean, label=plain(label), **style)
    ax.fill_between(
        mean.index, mean - spread, mean + spread, color=line.get_color(), alpha=0.13, lw=0
    )


def legend_below(figure: Figure, columns: int = 5) -> None:
    """One legend for all panels."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries = entries | dict(zip(labels, handles, strict=True))
    if entries:
        where: Final = "outside lower center"
        figure.legend(
            entries.values(), entries, loc=where, ncols=columns, frameon=False, handlelength=3
        )


def save_figure(figure: Figure, paths: Sequence[Path]) -> None:
    """Write a figure, in the format that each path's suffix names."""
    for path in paths:
        kind = path.suffix[1:].lower()
        with atomic_file(path) as file:
            undated = {"CreationDate": None} if kind == "pdf" else None
            figure.savefig(file, format=kind, dpi=150, metadata=undated)


def plot_run(run: Run) -> Path:
    """Draw a run's learning curves and, for a lineage, how its language drifts."""
    epochs, kept = pd.DataFrame(run.metrics()), pd.DataFrame(run.summaries())
    drifts = len(kept) > 1
    aligned = "sampled_local" in epochs
    figure, axes = panels(2 if drifts and aligned else 1, 3 if aligned else 2)
    figure.suptitle(plain(run.language.name))
    accuracy, loss = axes[:2]
    epochs["at"] = np.arange(1, len(epochs) + 1)
    curves = [(accuracy, key, role, PALETTE[i]) for i, (key, role) in enumerate(ROLES.items())]
    curves.append((loss, "loss", "", "black"))
    for name, colour in CONSTRUCTIONS.items() if aligned else ():
        curves.append((axes[2], f"sampled_{name}", name.replace("_", "-"), colour))
    for generation, rows in epochs.groupby("generation"):
        for ax, key, label, colour in curves:
            marker = "o" if len(epochs) < 40 else ""
            band(ax, rows, "at", key, "" if generation else label, color=colour, marker=marker)
        for ax in axes[:3] if generation else ():
            ax.axvline(rows["at"].min() - 0.5, color="#cccccc", linewidth=0.8)
    percent(accuracy, "held-out accuracy")
    loss.set(ylabel="training loss", yscale="log")
    if aligned:
        percent(axes[2], "share of sampled utterances")
    for ax in axes[:3]:
        ax.set_xlabel("epoch, one generation after another" if drifts else "epoch")
    if drifts and aligned:
        _plot_drift(axes[3:], kept)
    for ax in axes:
        if ax.get_legend_handles_labels()[0]:
            ax.legend(frameon=False, fontsize="small", handlelength=3)
    save_figure(figure, [run.path / "curves.png"])
    return run.path / "curves.png"


def _plot_drift(axes: list[Axes], kept: pd.DataFrame) -> None:
    entropy, words, shares = axes
    for mode, dashes in (("greedy", "-"), ("sampled", "--")):
        band(entropy, kept, "generation", f"{mode}_order_entropy", mode, color="black", ls=dashes)
        for key, colour in (("length", PALETTE[2]), ("markers", PALETTE[3])):
            band(
                words,
                kept,
                "generation",
                f"{mode}_{key}",
                f"{key}, {mode}",
                color=colour,
                ls=dashes,
            )
        for name, colour in CONSTRUCTIONS.items():
            label = f"{name.replace('_', '-')}, {mode}"
            band(shares, kept, "generation", f"{mode}_{name}", label, color=colour, ls=dashes)
    for ax, label in ((entropy, "phrase-order entropy (bits)"), (words, "words an utterance")):
        top = max(1, ax.get_ylim()[1] * 1.1)
        ax.set(ylabel=label, ylim=(-0.03 * top, top))
    percent(shares, "share of utterances")
    for ax in axes:
        ax.set_xlabel("generation")
