"""Figures: their common look, a run's curves, and attention maps."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Final, Literal, TypedDict, Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from brica_env import Language
from brica_env.drawing import PALETTE
from brica_env.errors import InputError
from brica_env.io.files import atomic_file, user_path
from brica_env.languages.base import world_of

from ..agent import NeuralAgent
from ..networks import evaluating
from .progress import MEASURED, NOTHING_HELD_OUT, Row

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


# The figure that ends a run: how its agents learned, and how their language drifted.


Curves = Mapping[str, tuple[str, str]]
"""Each column's label and colour."""
_ACCURACY = {key: (role, PALETTE[i]) for i, (key, role) in enumerate(ROLES.items())}
_AGREEMENT = {f"parent_{key}": style for key, style in _ACCURACY.items()}
_PERPLEXITY = {key.replace("accuracy", "perplexity"): style for key, style in _ACCURACY.items()}
_SUCCESS = {
    "train_success": ("training", PALETTE[2]),
    "success": ("held out", PALETTE[3]),
    "strangers_success": ("strangers", PALETTE[1]),
    "success_shuffled": ("shuffled words", "#888888"),
}
_SHARES = {name: (name.replace("_", "-"), colour) for name, colour in CONSTRUCTIONS.items()}


def plot_run(rows: list[Row], summaries: list[Row], language: Language, path: Path) -> None:
    """Draw a panel for each thing that a run has measured."""
    epochs = pd.DataFrame(rows).dropna(axis=1, how="all")
    epochs["at"] = np.arange(1, len(epochs) + 1)
    talks = "train_success" in epochs
    taught = epochs[~epochs["phase"].str.startswith("communication")]
    is_passed_on = len(summaries) > 1 and not language.has_teacher
    sampled = {f"sampled_{name}": style for name, style in _SHARES.items()}
    where = "training" if "held_out" in epochs else "held-out"
    successes = {k: own for k, own in _SUCCESS.items() if k != "success" or where == "held-out"}
    if not talks and where == "training":
        successes["success"] = _SUCCESS["train_success"]
    candidates: list[tuple[str, pd.DataFrame, Curves]] = [
        (
            "success together",
            epochs if talks or is_passed_on or "valid_success" in epochs else epochs[:0],
            successes,
        ),
        ("reward an episode", epochs, {"reward": ("", "black")}),
        (f"{where} accuracy", epochs, _ACCURACY),
        (
            "agreement with the parent",
            taught[:0] if language.has_teacher else taught,
            _AGREEMENT,
        ),
        ("training loss", taught[taught["loss"] != 0], {"loss": ("", "black")}),
        (f"{where} perplexity", epochs, _PERPLEXITY),
        ("share of sampled utterances", epochs, sampled),
        ("words an utterance", epochs if talks else epochs[:0], {"greedy_length": ("", "black")}),
        ("topographic similarity", epochs, {"topsim": ("", "black")}),
        ("convergence", epochs, {"convergence": ("", "black")}),
    ]
    used = [
        k
        for k in world_of(language).shares
        if f"sampled_{k}" in epochs and epochs[f"sampled_{k}"].max() > 0.02
    ]
    shares = {
        f"sampled_{key}": (plain(key), PALETTE[n % len(PALETTE)]) for n, key in enumerate(used)
    }
    candidates.append(("share of sampled utterances", epochs, shares))
    own = dict.fromkeys(name for row in rows for name in row.get(MEASURED, "").split(","))
    candidates += [(plain(name), epochs, {name: ("", PALETTE[6])}) for name in own]
    painters: list[Callable[[Axes], None]] = [
        partial(_by_epoch, label, rows, shown, len(epochs))
        for label, rows, curves in candidates
        if len(rows) and (shown := {key: style for key, style in curves.items() if key in rows})
    ]
    if len(summaries) > 1 and "sampled_local" in epochs:
        kept = pd.DataFrame(summaries)
        words = {"length": ("length", PALETTE[2]), "markers": ("markers", PALETTE[3])}
        painters += [
            partial(_drift, "phrase-order entropy (bits)", kept, {"order_entropy": ("", "black")}),
            partial(_drift, "words an utterance", kept, words),
            partial(_drift, "share of utterances", kept, _SHARES),
        ]
    if "understanding" in summaries[-1]:
        painters.append(partial(_understanding, where, summaries[-1]))
    columns = 2 if len(painters) == 4 else min(3, len(painters))
    figure, axes = panels(math.ceil(len(painters) / columns), columns)
    figure.suptitle(plain(language.name) + f"\n{NOTHING_HELD_OUT}" * (where == "training"))
    for paint, ax in zip(painters, axes, strict=False):
        paint(ax)
        if entries := len(ax.get_legend_handles_labels()[0]):
            ncols = 3 if entries == 3 else 2
            ax.legend(
                loc="lower center", bbox_to_anchor=(0.5, 1), ncols=ncols, frameon=False, fontsize=8
            )
    for ax in axes[len(painters) :]:
        ax.remove()
    save_figure(figure, [path])


def _by_epoch(label: str, epochs: pd.DataFrame, curves: Curves, last: int, ax: Axes) -> None:
    """A line for each phase, one after another."""
    phases = [rows for _, rows in epochs.groupby(["generation", "phase"], sort=False)]
    for key, (name, colour) in curves.items():
        for nth, rows in enumerate(rows for rows in phases if rows[key].notna().any()):
            marker = "o" if last < 40 or len(rows) == 1 else ""
            band(ax, rows, "at", key, "" if nth else name, color=colour, marker=marker)
    for start in epochs[epochs["generation"] > 0].groupby("generation")["at"].min():
        ax.axvline(start - 0.5, color="#cccccc", linewidth=0.8)
    several = epochs["generation"].max() > 0
    ax.set(ylabel=label, xlabel="epoch, one generation after another" if several else "epoch")
    if label == "training loss" or curves.keys() <= _PERPLEXITY.keys():
        ax.set_yscale("log")
    elif len(curves) > 1 or label == "convergence" or curves.keys() <= _ACCURACY.keys():
        percent(ax, label)


def _drift(label: str, kept: pd.DataFrame, curves: Curves, ax: Axes) -> None:
    """Statistics of each generation's speech."""
    for mode, dashes in (("greedy", "-"), ("sampled", "--")):
        for key, (name, colour) in curves.items():
            text = f"{name}, {mode}" if name else mode
            band(ax, kept, "generation", f"{mode}_{key}", text, color=colour, ls=dashes)
    top = max(1, ax.get_ylim()[1] * 1.1)
    ax.set(xlabel="generation", ylabel=label, ylim=(-0.03 * top, top))
    if curves is _SHARES:
        percent(ax, label)


def _understanding(where: str, summary: Row, ax: Axes) -> None:
    """Who understands whom, at the end."""
    matrix = np.array(summary["understanding"])
    ax.imshow(matrix, cmap="Blues", vmin=0, vmax=1)
    down, across = (np.arange(0, size, math.ceil(size / 12)) for size in matrix.shape)
    ax.set(xticks=across, xticklabels=across + 1, yticks=down, yticklabels=down + 1)
    ax.set(xlabel="Listener", ylabel="Speaker")
    ax.set_title(f"{where} success (%)", size="medium")
    ax.grid(False)
    for (row, column), value in np.ndenumerate(matrix if max(matrix.shape) <= 8 else matrix[:0]):
        ink = "white" if value > 0.55 else "black"
        ax.text(column, row, f"{100 * value:.0f}", ha="center", va="center", color=ink, size=8)


# Where an agent looks while it speaks and while it listens.


def plot_attention(agent: NeuralAgent, trajectory: str, out: str | os.PathLike[str]) -> None:
    """Save two maps: the agent describing a trajectory, and following its own description.

    Args:
        agent: A trained agent whose network has attention. With one role, it gets one map.
        trajectory: Such as "LEFT UP UP".
        out: A .png, .pdf or .svg file.
    """
    if not isinstance(agent, NeuralAgent):
        raise InputError(f"{agent!r:.80} is not a trained agent; give brica_agents.load(run)")
    if agent.has_policy:
        raise InputError("a Policy has no attention to show; train a network with `arch='lstm'`")
    if user_path(out).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"cannot tell the format of {out}; end its name in .png, .pdf or .svg")
    meaning = agent.language.meaning(trajectory)
    said = (agent if "speaker" in agent.roles else agent.language).speak(meaning)
    names = agent.vocabulary.names
    turns = {"speaker": (meaning, said), "listener": (said, agent.listen(said))}
    figure = Figure(figsize=(5 * len(agent.roles), 5), layout="constrained")
    axes = figure.subplots(1, len(agent.roles), squeeze=False)[0]
    for ax, role in zip(axes, agent.roles, strict=True):
        network = agent.part(role).autograd.network
        sides = turns[role]
        source, target = (agent.autograd.tensor(side) for side in sides)
        with evaluating(network):
            weights = network.attention_weights(source, target[:, :-1])
        if weights is None:
            raise InputError(
                f"this {type(network).__name__} has no attention to show; train one with attention,"
                " or define attention_weights(source, tokens) on your own"
            )
        image = ax.imshow(weights[0].cpu().numpy(), cmap="Blues", vmin=0, vmax=1)
        read = ["SOS", *names(source[0].tolist()), "EOS"]
        written = [*names(target[0].tolist()), "EOS"]
        ax.set_xticks(range(len(read)), map(plain, read), rotation=90)
        ax.set_yticks(range(len(written)), map(plain, written))
        ax.set(title=role.title(), xlabel="input", ylabel="output")
    figure.colorbar(image, ax=figure.axes, shrink=0.6, label="attention")
    save_figure(figure, [user_path(out)])
