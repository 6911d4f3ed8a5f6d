"""The look of every figure."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final, Literal, TypedDict, Unpack

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from brica_env.drawing.palette import PALETTE
from brica_env.io.atomic import atomic_file

GREY = "#777777"
ROLES = {"speaker_accuracy": "Speaker", "listener_accuracy": "Listener"}
CONSTRUCTIONS = {"local": PALETTE[0], "long_distance": PALETTE[1], "ungrammatical": GREY}


class Sharing(TypedDict, total=False):
    """Which panels have the same scale, as in matplotlib's `subplots`."""

    sharex: bool | Literal["none", "all", "row", "col"]
    sharey: bool | Literal["none", "all", "row", "col"]


def plain(text: object) -> str:
    """Text that matplotlib will neither read as maths nor hide from a legend."""
    return str(text).replace("$", r"\$").lstrip("_")


def panels(
    rows: int, columns: int, width: float = 4.2, **sharing: Unpack[Sharing]
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row.

    Args:
        rows: Of panels.
        columns: Of panels.
        width: Of a panel, in inches.
        **sharing: `sharex` and `sharey`.

    Returns:
        The figure, and a flat list of its axes.
    """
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


def band(ax: Axes, table: pd.DataFrame, x: str, y: str, label: str = "", **style: object) -> None:
    """The mean of `y` at each `x`, in a band of one standard deviation over the rows.

    Args:
        ax: Where to draw.
        table: Rows of the results.
        x: A column.
        y: A column.
        label: For the legend.
        **style: Properties of a matplotlib line, such as `color`.
    """
    groups = table[y].astype(float).groupby(table[x].astype(float))
    mean = groups.mean()
    spread = groups.std().fillna(0)
    usual = {"linewidth": 1.7, "marker": "o" if len(mean) <= 12 else "", "markersize": 3}
    properties: dict[str, Any] = usual | style
    (line,) = ax.plot(mean.index, mean, label=plain(label), **properties)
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
