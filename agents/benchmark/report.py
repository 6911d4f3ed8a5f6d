"""The benchmark's figure, tables and files, from a study's results."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import trim_mean

from brica_env.arrays import Floats
from brica_env.drawing import PALETTE
from brica_env.errors import InputError

from ..config import TRACKS
from ..reporting.plots import GREY, legend_below, panels, percent, plain
from ..reporting.tables import Tables, mean_and_range
from .tasks import TASKS, VERSION

BASELINE = "given-routes"
BASELINES = Path(__file__).with_name("baselines.csv")
SCORES = "scores.json"
KEYS = ("success", "success_shuffled")
ALL = "interquartile mean"
Method = dict[str, Any]


def figures_of(name: str, rows: pd.DataFrame) -> Method:
    """One method's figures. Their aggregate counts the seeds that every task has."""
    rows = rows.sort_values("seed")
    tasks = {
        task: {key: own[key].tolist() for key in ("seed", *KEYS)}
        for task in TASKS
        if len(own := rows[rows["task"] == task])
    }
    found: Method = {"method": name, "tasks": tasks}
    for key, suffix in zip(KEYS, ("", "_shuffled"), strict=True):
        table = rows.pivot_table(key, "seed", "task").reindex(columns=list(TASKS))
        scores = table.dropna().to_numpy()
        found[f"iqm{suffix}"] = interquartile_mean(scores) if len(scores) else None
        found[f"interval{suffix}"] = bootstrap_interval(scores)
    return found | {"iqm_seeds": len(scores)}


def scores_of(results: pd.DataFrame) -> dict[str, Any]:
    """The method's figures, with the baseline's if they can be compared."""
    rows = results[results["phase"] == "probe"]
    if (rows["version"] != VERSION).any():
        raise InputError(f"these results are not of benchmark {VERSION}; choose another `out`")
    track = rows["track"].iloc[0]
    is_whole = bool((rows["budget"] == rows["task"].map(lambda t: TASKS[t].budget)).all())
    baselines = pd.read_csv(BASELINES)
    baseline = figures_of(BASELINE, baselines[baselines["track"] == track]) if is_whole else None
    about = {"version": VERSION, "track": track, "comparable": is_whole}
    budgets = dict(zip(rows["task"], map(int, rows["budget"]), strict=True))
    own = figures_of(str(rows["method"].iloc[-1]), rows)
    return about | own | {"budgets": budgets, "baseline": baseline}


def _methods(scores: dict[str, Any]) -> list[Method]:
    return [scores, *filter(None, [scores["baseline"]])]


def _cell(method: Method, task: str, key: str) -> str:
    if task != ALL:
        shares = pd.Series(method["tasks"].get(task, {}).get(key, []), dtype=float)
        return mean_and_range(shares if key == "success" else shares.agg(["mean"]).dropna())
    suffix = key.removeprefix("success")
    if method[f"iqm{suffix}"] is None:
        return "needs every task"
    interval = None if suffix else method["interval"]
    within = " [{:.1f}, {:.1f}]".format(*(100 * end for end in interval)) if interval else ""
    return f"{100 * method[f'iqm{suffix}']:.1f}{within}"


def table_of(methods: list[Method]) -> pd.DataFrame:
    """In per cent, with a row for each task and one for all of them."""
    rows = []
    for task in (*TASKS, ALL):
        row = [task]
        for method in methods:
            row += [_cell(method, task, key) for key in KEYS]
        known = TASKS.get(task)
        row += [f"{100 * known.no_words:.1f}", f"{100 * known.expert:.0f}"] if known else ["", ""]
        rows.append(row)
    names = [name for m in methods for name in (m["method"], f"{m['method']}, shuffled")]
    return pd.DataFrame(rows, columns=["task", *names, "no words", "experts"])


def _caption(scores: dict[str, Any]) -> str:
    text = f"Benchmark {VERSION}, {TRACKS[scores['track']]}. Test success (%)"
    if any(len(own["seed"]) > 1 for m in _methods(scores) for own in m["tasks"].values()):
        text += ": the mean and range over seeds, and a 95% stratified bootstrap interval"
    return text + ("." if scores["comparable"] else ". Quick preset: not comparable.")


def tables(results: pd.DataFrame) -> Tables:
    scores = scores_of(results)
    return {_caption(scores): table_of(_methods(scores))}


def figure(results: pd.DataFrame) -> Figure:
    return bars(_methods(scores_of(results)))


def bars(methods: list[Method]) -> Figure:
    """Each task's mean, with a dot for each seed. The aggregate has its interval."""
    picture, (ax,) = panels(1, 1, width=9)
    width = 0.8 / len(methods)
    for nth, method in enumerate(methods):
        shift = (nth - (len(methods) - 1) / 2) * width
        style: dict[str, Any] = {"width": 0.9 * width, "color": PALETTE[nth]}
        style["label"] = plain(method["method"])
        control: dict[str, Any] = {"color": GREY, "lw": 2.5, "label": "with shuffled words"}
        for place, task in enumerate(TASKS):
            if own := method["tasks"].get(task):
                at = place + shift
                ax.bar(at, np.mean(own["success"]), **style)
                ax.plot([at] * len(own["success"]), own["success"], ".", color="black", ms=4)
                ax.hlines(
                    np.mean(own["success_shuffled"]), at - width / 2, at + width / 2, **control
                )
        if method["iqm"] is not None:
            ax.bar(len(TASKS) + shift, method["iqm"], **style)
        if method["interval"]:
            ax.vlines(len(TASKS) + shift, *method["interval"], color="black")
    names = [re.sub("[- ]", "\n", name) for name in (*TASKS, ALL)]
    ax.set_xticks(range(len(names)), names)
    ax.set_xlim(-0.6, len(TASKS) + 0.6)
    percent(ax, "test success")
    legend_below(picture)
    return picture


def files(results: pd.DataFrame) -> dict[str, str]:
    scores = scores_of(results)
    table = table_of(_methods(scores))
    tabular = table.to_markdown(index=False, disable_numparse=True, tablefmt="latex_booktabs")
    caption = _caption(scores).replace("%", r"\%")
    latex = [r"\begin{table}", r"\centering\footnotesize", rf"\caption{{{caption}}}", tabular]
    return {
        SCORES: json.dumps(scores, indent=1) + "\n",
        "marl-eval.json": json.dumps(_for_marl_eval(scores), indent=1) + "\n",
        "table.tex": "\n".join([*latex, r"\end{table}", ""]),
    }


def _for_marl_eval(scores: dict[str, Any]) -> dict[str, Any]:
    """By environment, task, algorithm and run. Each run has one evaluation, at its end.

    marl-eval needs the same runs in every task, so it gets the seeds that all of them have.
    """
    tasks: dict[str, Any] = {}
    common = set.intersection(*(set(own["seed"]) for own in scores["tasks"].values()))
    for task, own in scores["tasks"].items():
        runs = {}
        for seed in sorted(common):
            nth = own["seed"].index(seed)
            final = {key: [own[key][nth]] for key in KEYS}
            step = {"step_count": scores["budgets"][task]} | final
            runs[f"seed_{seed}"] = {"step_0": step, "absolute_metrics": final}
        tasks[task] = {scores["method"]: runs}
    return {f"brica-{VERSION}-{scores['track']}" + "-quick" * (not scores["comparable"]): tasks}


# One figure for all the tasks, as Agarwal et al. (2021) recommend.


RESAMPLES = 10_000


def interquartile_mean(scores: Floats) -> float:
    """The mean of the middle half of [seeds, tasks] scores."""
    return float(trim_mean(scores, 0.25, axis=None))


def bootstrap_interval(scores: Floats) -> list[float] | None:
    """Its 95% interval, from drawing each task's seeds again. One seed gives none."""
    seeds, tasks = scores.shape
    if seeds < 2:
        return None
    drawn = np.random.default_rng(0).integers(seeds, size=(RESAMPLES, seeds, tasks))
    means = trim_mean(scores[drawn, np.arange(tasks)].reshape(RESAMPLES, -1), 0.25, axis=1)
    return list(np.quantile(means, [0.025, 0.975]).tolist())
