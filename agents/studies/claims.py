"""From a results table to per-seed statistics, and from those to verdicts."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from brica_env.drawing import PALETTE

from ..reporting.plots import GREY, band, panels

REPLICATED = "replicated"
NOT_REPLICATED = "not replicated"
INCONCLUSIVE = "inconclusive"
NEGLIGIBLE = "negligible"
MOST_SEEDS = 1000
Statistic = Callable[[pd.DataFrame], "pd.Series[float]"]


@dataclass(frozen=True)
class Check:
    """A statistic with one value a seed, and where a claim says that it lies.

    It holds if the 95% t interval of the mean is within the bounds, and fails if the interval is
    wholly outside them. With `every`, it holds if each value is within them, and else fails.
    Without bounds it is only reported.

    Attributes:
        name: What the statistic is, in words.
        statistic: A function from the results table to a series with one value a seed.
        above: The claim says that the mean is above this.
        below: The claim says that the mean is below this.
        every: The claim is about each value, and not about the mean.
        negligible: A difference of less than this does not matter. An interval that includes a
            bound, and stays this close to it, is then "negligible" and not "inconclusive".
    """

    name: str
    statistic: Statistic
    above: float | None = None
    below: float | None = None
    every: bool = False
    negligible: float | None = None

    def evaluate(self, results: pd.DataFrame) -> dict[str, Any]:
        values = self.statistic(results).dropna().astype(float)
        effect = float(values.mean()) if len(values) else None
        interval = None
        if self.every and len(values):
            interval = [float(values.min()), float(values.max())]
        elif effect is not None and len(values) > 1:
            margin = stats.t.ppf(0.975, len(values) - 1) * values.std() / math.sqrt(len(values))
            interval = [effect - float(margin), effect + float(margin)]
        bounds = [f"> {self.above:g}"] if self.above is not None else []
        bounds += [f"< {self.below:g}"] if self.below is not None else []
        return {
            "statistic": self.name,
            "predicted": " and ".join(bounds) or None,
            "effect": effect,
            "interval": interval,
            "interval_kind": "range" if self.every else "95% t",
            "values": values.tolist(),
            "verdict": self._verdict(interval) if bounds else None,
            "seeds_needed": self._seeds_needed(values) if bounds and not self.every else None,
        }

    def _seeds_needed(self, values: "pd.Series[float]") -> int | None:
        """How many seeds would decide the check, if their mean and spread stayed as they are."""
        if len(values) < 2:
            return None
        mean = float(values.mean())
        spread = float(values.std())
        for count in range(len(values), MOST_SEEDS + 1):
            margin = float(stats.t.ppf(0.975, count - 1)) * spread / math.sqrt(count)
            if self._verdict([mean - margin, mean + margin]) != INCONCLUSIVE:
                return count
        return None

    def _verdict(self, interval: list[float] | None) -> str:
        if interval is None:
            return INCONCLUSIVE
        low = -math.inf if self.above is None else self.above
        high = math.inf if self.below is None else self.below
        if interval[0] > low and interval[1] < high:
            return REPLICATED
        outside = interval[1] <= low or interval[0] >= high
        if outside or self.every:
            return NOT_REPLICATED
        reach = min(max(abs(end - bound) for end in interval) for bound in (low, high))
        return NEGLIGIBLE if reach < (self.negligible or 0) else INCONCLUSIVE


@dataclass(frozen=True)
class Claim:
    """It replicates if all of its checks hold, and does not if any fails."""

    id: int | str
    text: str
    checks: Sequence[Check]

    def evaluate(self, results: pd.DataFrame) -> dict[str, Any]:
        """The verdict, every check, and the effect of the first check that decided it."""
        checks = [check.evaluate(results) for check in self.checks]
        rank = (NOT_REPLICATED, NEGLIGIBLE, INCONCLUSIVE, REPLICATED, None)
        deciding = min(checks, key=lambda check: rank.index(check["verdict"]))
        return {
            "id": self.id,
            "claim": self.text,
            "verdict": deciding["verdict"] or INCONCLUSIVE,
            **{key: deciding[key] for key in ("statistic", "effect", "interval")},
            "checks": checks,
        }


# Statistics and curves that studies share. They read the results table and nothing else.


Label = str | int | float | bool
"""The value of a column that sets a study's conditions apart."""
_COLOURS = {"forward": 0, "backward": 1, "noniconic": 2, "free": 3, "local": 0, "long-distance": 1}


def family(language: str) -> str:
    """A language's name without the number of its draw: the paper pools those."""
    return re.sub(r"(?<=noniconic)\d|(?<=control)\d", "", language)


def select(
    results: pd.DataFrame, families: str | Sequence[str] = (), **labels: Label
) -> pd.DataFrame:
    """The rows of some languages or families of them, with some labels."""
    if families:
        wanted = [families] if isinstance(families, str) else families
        names = results["language"]
        results = results[names.isin(wanted) | names.map(family).isin(wanted)]
    for key, value in labels.items():
        results = results[results[key] == value] if key in results else results[:0]
    return results


def curves(results: pd.DataFrame, last: int | None = None) -> pd.DataFrame:
    """Every generation's epochs up to `last`. One that stopped early keeps its final values."""
    if (results := results.dropna(subset="epoch").astype({"epoch": int})).empty:
        return results
    epochs = pd.DataFrame({"wanted": range(1, (last or results["epoch"].max()) + 1)})
    ends = results.groupby(["run", "generation"], as_index=False).agg(end=("epoch", "max"))
    full = ends.merge(epochs, how="cross")
    full["epoch"] = full[["wanted", "end"]].min(axis=1)
    full = full.merge(results, on=["run", "generation", "epoch"])
    return full.drop(columns=["epoch", "end"]).rename(columns={"wanted": "epoch"})


def speed(column: str, families: str | Sequence[str], **labels: Label) -> Statistic:
    """Learning speed: the area under generation 0's test curve, as mean accuracy over epochs.

    Args:
        column: The accuracy, such as "speaker_accuracy".
        families: Languages to keep. "noniconic" stands for all three of its draws.
        **labels: Columns to select on, such as `attention="dot"`.

    Returns:
        A statistic: a function from the results table to one value a seed.
    """

    def statistic(results: pd.DataFrame) -> "pd.Series[float]":
        rows = select(curves(select(results, (), generation=0, **labels)), families)
        return rows.groupby("seed")[column].mean()

    return statistic


def at_generation(
    generation: int, column: str, families: str | Sequence[str] = (), **labels: Label
) -> Statistic:
    """A figure of the agent that one generation kept.

    Args:
        generation: Its number, or -1 for the last.
        column: The figure.
        families: Languages to keep. "noniconic" stands for all three of its draws.
        **labels: Columns to select on, such as `attention="dot"`.

    Returns:
        A statistic: a function from the results table to one value a seed.
    """

    def statistic(results: pd.DataFrame) -> "pd.Series[float]":
        rows = select(results, families, kept=True, **labels)
        wanted = rows["generation"].max() if generation < 0 else generation
        return rows[rows["generation"] == wanted].groupby("seed")[column].mean()

    return statistic


def after(phase: str, column: str, **labels: Label) -> Statistic:
    """A figure at the end of a phase.

    Args:
        phase: "learning" or "communication", or "probe" for what the study's `probe` returned.
        column: The figure. Each run counts with the last of its rows that has one.
        **labels: Columns to select on, such as `attention="dot"`.

    Returns:
        A statistic: a function from the results table to one value a seed.
    """

    def statistic(results: pd.DataFrame) -> "pd.Series[float]":
        rows = select(results, (), phase=phase, **labels).sort_values(["generation", "epoch"])
        return rows.groupby(["seed", "run"])[column].last().groupby("seed").mean()

    return statistic


def minus(first: Statistic, second: Statistic) -> Statistic:
    """A difference, paired by seed.

    Args:
        first: A statistic.
        second: The one to take from it.

    Returns:
        A statistic.
    """
    return lambda results: first(results) - second(results)


def change(column: str, families: str | Sequence[str] = (), **labels: Label) -> Statistic:
    """The last generation's figure less generation 0's."""
    last, first = (at_generation(g, column, families, **labels) for g in (-1, 0))
    return minus(last, first)


def pooled_correlation(first: str, second: str, within: str) -> Statistic:
    """Each seed's part in the correlation of two figures, within the conditions of a label.

    It is the product of the kept epoch's standard scores, so the mean over seeds is Pearson's r.
    """

    def statistic(results: pd.DataFrame) -> "pd.Series[float]":
        kept = select(results, kept=True)
        groups = kept.groupby(within)[[first, second]]
        scores = (kept[[first, second]] - groups.transform("mean")) / groups.transform(
            "std", ddof=0
        )
        return (scores[first] * scores[second]).groupby(kept["seed"]).mean()

    return statistic


def curves_of(columns: Mapping[str, str], by: str) -> Callable[[pd.DataFrame], Figure]:
    """A study's `figure`: curves over the epochs, with a line where each further phase begins.

    Args:
        columns: The figure of each panel, with the label of its axis.
        by: The column that tells the conditions apart.

    Returns:
        A function that draws a results table.
    """

    def figure(results: pd.DataFrame) -> Figure:
        drawn, axes = panels(1, len(columns))
        results = results.dropna(subset="epoch")
        for ax, (column, label) in zip(axes, columns.items(), strict=True):
            for condition, rows in results.groupby(by):
                band(ax, rows, "epoch", column, str(condition))
            for start in sorted(results.groupby("phase")["epoch"].min())[1:]:
                ax.axvline(start - 0.5, color=GREY, lw=1)
            ax.set(xlabel="epoch", ylabel=label)
            ax.update_datalim([(1, 0), (1, 1)])
            ax.autoscale()
        axes[-1].legend(title=by)
        return drawn

    return figure


def family_bands(ax: Axes, results: pd.DataFrame, x: str, y: str) -> None:
    """A curve for each family. Colour gives the order; markers and controls are dashed."""
    names = results["language"].map(family)
    stems = {name: re.sub(r"-(markers|control)$", "", name) for name in names.unique()}
    order = list(dict.fromkeys([*_COLOURS, *stems.values()]))
    for name, stem in sorted(stems.items(), key=lambda item: (order.index(item[1]), item[0])):
        colour = PALETTE[_COLOURS.get(stem, order.index(stem) - 2) % len(PALETTE)]
        band(ax, results[names == name], x, y, name, color=colour, ls="-" if stem == name else "--")


def chance_line(ax: Axes, results: pd.DataFrame) -> None:
    """The accuracy of naming or walking a random trajectory."""
    ax.axhline(1 / results["trajectories"].max(), color=GREY, ls=":", lw=1.3, label="chance")
