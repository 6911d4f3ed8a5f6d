"""The benchmark's figure, tables and files, from a study's results."""

import json
import textwrap
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from brica_env.drawing import PALETTE

from ..config import TRACKS
from ..reporting.plots import GREY, legend_below, panels, percent, plain
from ..reporting.tables import Tables, mean_and_range
from .scores import CONTROLS, GOAL, SCORES, Method, scores_of
from .tasks import TASKS

NO_WORDS = "the best scripted Listener that hears nothing"


def _methods(scores: dict[str, Any]) -> list[Method]:
    return [scores, *scores["baselines"]]


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def _mean_of(method: Method, task: str, key: str = "success") -> float | None:
    shares = method["tasks"].get(task, {}).get(key, [None])
    return None if None in shares else fmean(shares)


def _headline(method: Method) -> str:
    interval = method["interval"] and " [{}, {}]".format(*map(_percent, method["interval"]))
    return _percent(method["mean"]) + (interval or "")


def _seeds(method: Method) -> str:
    counts = [len(own["seed"]) for own in method["tasks"].values()]
    return " to ".join(map(str, sorted({min(counts), max(counts)})))


def skills_table(methods: list[Method]) -> pd.DataFrame:
    """A row for each method: the mean over all tasks, its controls, and each skill."""
    return pd.DataFrame(
        {"method": method["method"], "mean": _headline(method) or "needs every task"}
        | {"shuffled": _percent(method["mean_shuffled"])}
        | {"untrained": _percent(method["mean_untrained"])}
        | {skill: _percent(share) for skill, share in method["skills"].items()}
        | {"seeds": _seeds(method), "was given": method.get("given", "")}
        for method in methods
    )


def tasks_table(methods: list[Method]) -> pd.DataFrame:
    """A row for each task, and a column for each method."""
    rows = [
        [name, *(_percent(_mean_of(m, name)) for m in methods), _percent(task.no_words)]
        for name, task in TASKS.items()
    ]
    chance = fmean(task.no_words for task in TASKS.values())
    rows.append(["mean", *(_percent(m["mean"]) for m in methods), _percent(chance)])
    if any(method["interval"] for method in methods):
        ends = (" to ".join(map(_percent, m["interval"] or ())) for m in methods)
        rows.append(["95% interval", *ends, ""])
    rows.append(["mean, shuffled", *(_percent(m["mean_shuffled"]) for m in methods), ""])
    rows.append(["seeds", *map(_seeds, methods), ""])
    return pd.DataFrame(rows, columns=["task", *(m["method"] for m in methods), "no words"])


def runs_table(method: Method) -> pd.DataFrame:
    """One method's success in each task, beside its controls."""
    return pd.DataFrame(
        {"task": task, "success": mean_and_range(pd.Series(own["success"]))}
        | {name: _percent(_mean_of(method, task, key)) for key, name in CONTROLS.items()}
        | {
            f"episodes to {GOAL:.0%}, by seed": " / ".join(
                "never" if episodes is None else f"{episodes:,}"
                for episodes in own["episodes_to_80"]
            )
        }
        for task, own in method["tasks"].items()
    )


def _title(scores: dict[str, Any]) -> str:
    title = f"Benchmark version {scores['version']}, {TRACKS[scores['track']]}."
    if scores["comparable"]:
        return title
    return f"{title} This entry is not comparable: {'; '.join(scores['reasons'])}."


def _given(methods: list[Method]) -> str:
    """What the baselines were given, as sentences."""
    names: dict[str, list[str]] = {}
    for method in (method for method in methods if "given" in method):
        names.setdefault(method["given"], []).append(method["method"])
    return "".join(f" {', '.join(own)}: given {given}." for given, own in names.items())


def _caption(scores: dict[str, Any]) -> str:
    text = f"{_title(scores)} Test success (%), as the mean over seeds. No words: {NO_WORDS}."
    return text + _given(_methods(scores))


def tables(results: pd.DataFrame) -> Tables:
    scores = scores_of(results)
    methods = _methods(scores)
    headline = f"{_title(scores)} Test success (%): the mean over the tasks, with its 95% interval."
    found = {headline: skills_table(methods)}
    found[f"{scores['method']} by task: the mean and range over seeds."] = runs_table(scores)
    return found | ({_caption(scores): tasks_table(methods)} if scores["baselines"] else {})


def figure(results: pd.DataFrame) -> Figure:
    scores = scores_of(results)
    picture = curves(_methods(scores), scores["budgets"])
    colour = "black" if scores["comparable"] else "#b3261e"
    picture.suptitle(plain(textwrap.fill(_title(scores), 150)), color=colour, size=10)
    return picture


def curves(methods: list[Method], budgets: dict[str, int]) -> Figure:
    """A panel for each task, with a thin line for each seed and a thick one for their mean."""
    picture, axes = panels(2, len(TASKS) // 2, width=3.0, sharey=True)
    for ax, (name, task) in zip(axes, TASKS.items(), strict=True):
        for nth, method in enumerate(methods):
            if not (own := method["tasks"].get(name)):
                continue
            style: dict[str, Any] = {"color": PALETTE[nth % len(PALETTE)], "zorder": 3 - nth / 10}
            seeds = [np.transpose(curve) for curve in own["curve"]]
            episodes = np.unique(np.concatenate([seed[0] for seed in seeds]))
            mean = np.mean([np.interp(episodes, *seed) for seed in seeds], axis=0)
            for seed in seeds:
                ax.plot(*seed, lw=0.6, alpha=0.5, **style)
            label = plain(method["method"])
            ax.plot(episodes, mean, marker="o", ms=4, markevery=[-1], label=label, **style)
        ax.axhline(task.no_words, color=GREY, ls=":", label="no words")
        ax.set(title=name, xlabel="episodes", xlim=(0, 1.03 * budgets.get(name, task.budget)))
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        ax.locator_params(axis="x", nbins=4)
        percent(ax, "test success" if ax in axes[:: len(TASKS) // 2] else "")
    legend_below(picture)
    return picture


def latex(table: pd.DataFrame, caption: str) -> str:
    """It needs the packages booktabs and graphicx, and shrinks to the width of the text."""
    tabular = table.to_markdown(index=False, disable_numparse=True, tablefmt="latex_booktabs")
    caption = caption.replace("%", r"\%")  # No text of a user's is in it.
    shrunk = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    lines = r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", shrunk, tabular + "}"
    return "\n".join([*lines, r"\end{table}", ""])


def files(results: pd.DataFrame) -> dict[str, str]:
    scores = scores_of(results)
    return {
        SCORES: json.dumps(scores, indent=1) + "\n",
        "marl-eval.json": json.dumps(_for_marl_eval(scores), indent=1) + "\n",
        "table.tex": latex(tasks_table(_methods(scores)), _caption(scores)),
    }


def _for_marl_eval(scores: dict[str, Any]) -> dict[str, Any]:
    """By environment, task, algorithm and run.

    marl-eval needs the same runs and the same steps in every task. So it gets the seeds that all
    of them have, and each curve as it stood at each tenth of its budget.
    """
    tasks: dict[str, Any] = {}
    common = set.intersection(*(set(own["seed"]) for own in scores["tasks"].values()))
    curves = (curve for own in scores["tasks"].values() for curve in own["curve"])
    tenths = range(11) if all(curve[0][0] == 0 for curve in curves) else [10]
    for task, own in scores["tasks"].items():
        runs = {}
        for seed in sorted(common):
            nth = own["seed"].index(seed)
            run: dict[str, Any] = {}
            for step, tenth in enumerate(tenths):
                episodes = scores["budgets"][task] * tenth // 10
                reached = [s for n, s in own["curve"][nth] if n <= episodes or tenth == 10]
                run[f"step_{step}"] = {"step_count": episodes, "success": reached[-1:]}
            runs[f"seed_{seed}"] = run | {"absolute_metrics": {"success": [own["success"][nth]]}}
        tasks[task] = {scores["method"]: runs}
    mark = "" if scores["comparable"] else "-not-comparable"
    return {f"brica-{scores['version']}-{scores['track']}{mark}": tasks}
