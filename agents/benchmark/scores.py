"""From the rows of a study's results to a method's figures, as `scores.json` has them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import trim_mean

from brica_env.errors import InputError

from .tasks import TASKS, VERSION

SCORES = "scores.json"
BASELINES = Path(__file__).with_name("baselines.jsonl")
"""A line for each run of a baseline: its `method`, `track` and `given`, and what `runs_of` has."""
CURVE = "benchmark_success"
REASONS = "broken_rules"
CONTROLS = {"success_shuffled": "with shuffled words", "success_untrained": "with a role untrained"}
MARGIN = 0.1
"""A control has won if it is this far above the best Listener that hears nothing."""
GOAL = 0.8
RESAMPLES = 10_000

Run = dict[str, Any]
Method = dict[str, Any]


def version_of(results: pd.DataFrame) -> int:
    versions = results["version"].dropna().unique()
    if len(versions) > 1:
        raise InputError("these results are of several versions of the benchmark; keep them apart")
    return int(versions[0])


def runs_of(results: pd.DataFrame) -> list[Run]:
    """Each run's task, seed and scores, and its `curve` of [episodes, success] points.

    The curve begins with the success before training, and ends with the score.
    """
    runs = []
    for _, rows in results.groupby("run", sort=False):
        probe = rows[rows["phase"] == "probe"].iloc[0].dropna()
        run: Run = {"task": probe["task"], "seed": int(probe["seed"])}
        run |= {key: float(probe[key]) for key in ("success", *CONTROLS) if key in probe}
        points = rows.reindex(columns=["budget_used", CURVE]).astype(float)
        curve = {0: run["success_untrained"]} if "success_untrained" in run else {}
        curve |= {int(episodes): success for episodes, success in points.dropna().to_numpy()}
        curve[int(points["budget_used"].fillna(0).max() or probe["budget"])] = run["success"]
        runs.append(run | {"curve": sorted(map(list, curve.items()))})
    return runs


def figures_of(name: str, runs: Iterable[Run]) -> Method:
    """Each task counts the same in a mean, however many seeds it has."""
    runs = [run | {"episodes_to_80": episodes_to_goal(run["curve"])} for run in runs]
    keys = "seed", "success", *CONTROLS, "episodes_to_80", "curve"
    tasks: dict[str, dict[str, list[Any]]] = {}
    for task in TASKS:
        if own := sorted((run for run in runs if run["task"] == task), key=lambda r: r["seed"]):
            tasks[task] = {key: [run.get(key) for run in own] for key in keys}

    def mean_of(names: Iterable[str], key: str = "success") -> float | None:
        scores = [tasks.get(name, {}).get(key, [None]) for name in names]
        return None if any(None in own for own in scores) else fmean(map(fmean, scores))

    skills = {
        task.skill: [t for t in TASKS if TASKS[t].skill == task.skill] for task in TASKS.values()
    }
    scores = [own["success"] for own in tasks.values()]
    is_whole = len(tasks) == len(TASKS)
    return {
        "method": name,
        "mean": mean_of(TASKS),
        "interval": bootstrap_interval(scores) if is_whole else None,
        **{key.replace("success", "mean"): mean_of(TASKS, key) for key in CONTROLS},
        "iqm": float(trim_mean(np.concatenate(scores), 0.25)) if is_whole else None,
        "skills": {skill: mean_of(names) for skill, names in skills.items()},
        "tasks": tasks,
    }


def episodes_to_goal(curve: Sequence[Sequence[float]]) -> int | None:
    """Those of the first point that reaches `GOAL`, if any does."""
    return next((int(episodes) for episodes, success in curve if success >= GOAL), None)


def bootstrap_interval(scores: Sequence[Sequence[float]]) -> list[float] | None:
    """The 95% interval of the mean over tasks, from drawing each task's seeds again.

    That is the stratified bootstrap of Agarwal et al. (2021). A task with one seed gives none.
    """
    if min(map(len, scores)) < 2:
        return None
    rng = np.random.default_rng(0)
    means = [rng.choice(own, (RESAMPLES, len(own))).mean(axis=1) for own in scores]
    return list(np.quantile(np.mean(means, axis=0), [0.025, 0.975]).tolist())


def baseline_runs() -> list[Run]:
    return [json.loads(line) for line in BASELINES.read_text("utf-8").splitlines()]


def taken_names() -> set[str]:
    return {run["method"].casefold() for run in baseline_runs()}


def baselines(track: str) -> list[Method]:
    """Those of a track, each with what it was `given`."""
    runs = [run for run in baseline_runs() if run["track"] == track]
    return [
        figures_of(name, (run for run in runs if run["method"] == name)) | {"given": given}
        for name, given in {run["method"]: run["given"] for run in runs}.items()
    ]


def scores_of(results: pd.DataFrame) -> dict[str, Any]:
    """A method's figures, why they are not comparable if they are not, and the baselines."""
    probes = results[results["phase"] == "probe"]
    version, track = version_of(probes), probes["track"].iloc[0]
    budgets = dict(zip(probes["task"], map(int, probes["budget"]), strict=True))
    runs = runs_of(results)
    is_quick = any(budget != TASKS[task].budget for task, budget in budgets.items())
    reasons = [f"these are results of version {version}"] * (version != VERSION)
    reasons += ["the quick preset has a part of each budget"] * is_quick
    shown = [] if reasons else baselines(track)
    seeds = {frozenset(own) for _, own in probes.groupby("task")["seed"]}
    reasons += ["its tasks do not all have the same seeds"] * (len(seeds) > 1)
    broken = probes.reindex(columns=["task", REASONS]).dropna().to_numpy()
    reasons += _by_reason(
        [*map(tuple, broken), *(found for r in runs for found in _won_controls(r))]
    )
    about = {"version": version, "track": track, "comparable": not reasons, "reasons": reasons}
    own = figures_of(str(probes["method"].iloc[-1]), runs)
    return about | own | {"budgets": budgets, "baselines": shown}


def _won_controls(run: Mapping[str, Any]) -> list[tuple[str, str]]:
    chance = TASKS[run["task"]].no_words
    won = [name for key, name in CONTROLS.items() if run.get(key, 0) > chance + MARGIN]
    return [(run["task"], f"it wins {name}") for name in won]


def _by_reason(found: Iterable[tuple[str, str]]) -> list[str]:
    """Each reason once, with its tasks."""
    tasks: dict[str, dict[str, None]] = {}
    for task, reasons in found:
        for reason in filter(None, reasons.split("; ")):
            tasks.setdefault(reason, {})[task] = None
    return [f"{reason} ({', '.join(own)})" for reason, own in tasks.items()]
