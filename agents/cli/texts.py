"""Results as text for a terminal."""

from collections.abc import Mapping
from typing import Any

from ..reporting.progress import NOTHING_HELD_OUT

_RATES = {
    "Speaker accuracy": "speaker_accuracy",
    "Listener accuracy": "listener_accuracy",
    "success together": "success",
    "  with shuffled words": "success_shuffled",
}
_CONTROLS = {"  with shuffled reports": "success_shuffled_reports", "  on noise": "success_noise"}
_METRICS = (
    "topsim",
    "topsim_labels",
    "posdis",
    "bosdis",
    "message_entropy",
    "mutual_information",
    "ambiguity",
)
_ERRORS = {"speaker": "Speaker error", "listener": "Listener error", "together": "Failure together"}
_ERRORS["reply"] = "A reply that could not be read"
_MATRICES = {
    "understanding": "Held-out success, with Speakers as rows and Listeners as columns",
    "similarity": "Similarity of their utterances",
}


def evaluation_text(report: Mapping[str, Any]) -> str:
    """What `brica_env.evaluate` returns."""

    def line(name: str, *keys: str) -> str:
        cells = ("undefined" if report[key] is None else f"{report[key]:.3f}" for key in keys)
        return f"{name.replace('_', ' '):<24}" + "".join(f"{cell:>10}" for cell in cells)

    items = f"maps of {report['world']}" if "world" in report else "trajectories"
    if "items" in report:
        items = f"episodes about {report['items']:,} items"
        items += f", among {report['candidates']:,} candidates" if report["candidates"] else ""
    lines = [f"{report['language']}, {report['trajectories']:,} {report['split']} {items}\n"]
    for name, key in (_RATES | _CONTROLS).items():
        if report.get(key) is not None:
            interval = "95% interval {:.1%} to {:.1%}".format(*report["intervals"][key])
            lines.append(f"{name:<24}{report[key]:>10.2%}   {interval}")
    if "chance" in report:
        lines.append(f"{'  with no words, at best':<24}{report['chance']:>10.2%}")
    lines += _caveat(report)
    if "calls" in report:
        lines += [
            "",
            "{calls:,} calls, {unreadable:,} replies that could not be read".format(**report),
        ]
    if len(report.get("by_round", ())) > 1:
        lines += ["", _table(report["by_round"], {"round": 6})]
    if len(report["by_length"]) > 1:
        lines += ["", _table(report["by_length"], {"length": 6, "trajectories": 14})]
    if report["greedy_length"] is not None:  # Otherwise no agent spoke.
        cover = report["metrics_cover"]
        extent = "all {meanings:,} meanings" if cover["complete"] else "a sample of {meanings:,}"
        lines += ["", f"The language, on {extent}, against their {{reference}}".format(**cover)]
        if report.get("topsim_of") == "features":
            lines[-1] += " (topsim is against their features)"
        # A label alone is no set of attributes that could be disentangled.
        idle = ("posdis", "bosdis") if cover["reference"] == "label" else ()
        lines += [line(key, key) for key in _METRICS if key in report and key not in idle]
        lines += ["", f"{'':<24}{'greedy':>10}{'sampled':>10}"]
        for key in (key.removeprefix("greedy_") for key in report if key.startswith("greedy_")):
            lines.append(line(key, f"greedy_{key}", f"sampled_{key}"))
    for error in report["errors"]:
        lines += ["", _ERRORS[error["of"]]]
        names = {"trajectory": "target", "walk": "answer"} if "items" in report else {}
        lines += [f"  {names.get(k, k):<11}{value}" for k, value in error.items() if k != "of"]
    return "\n".join(lines) + matrices_text(report)


def _caveat(report: Mapping[str, Any]) -> list[str]:
    return [] if report.get("held_out", True) else ["", NOTHING_HELD_OUT]


def _table(rows: list[dict[str, Any]], widths: Mapping[str, int]) -> str:
    """Some whole numbers of each row, and its rates."""
    heads = "".join(f"{key:>{width}}" for key, width in widths.items())
    lines = [f"{heads}{'Speaker':>10}{'Listener':>10}{'together':>10}{'shuffled':>10}"]
    for row in rows:
        counts = "".join(f"{row[key]:>{width},}" for key, width in widths.items())
        rates = ("-" if row[key] is None else f"{row[key]:.1%}" for key in _RATES.values())
        lines.append(counts + "".join(f"{rate:>10}" for rate in rates))
    return "\n".join(lines)


def matrices_text(summary: Mapping[str, Any]) -> str:
    """A population's matrices, each after a blank line. Nothing for any other run."""
    names = summary.get("speakers") or summary.get("members", [])
    shown = ((title, summary[key]) for key, title in _MATRICES.items() if key in summary)
    text = "".join(f"\n\n{title}\n{_matrix(names, rows)}" for title, rows in shown)
    return text if summary.get("held_out", True) else text.replace("Held-out", "Training", 1)


def cross_play_text(report: Mapping[str, Any]) -> str:
    """What `brica_env.evaluate` returns for several agents."""
    columns = ", ".join(f"{n} {name}" for n, name in enumerate(report["listeners"], 1))
    lines = [
        "{language}, {trajectories:,} {split} episodes\n".format(**report),
        f"Success, with Speakers as rows and Listeners as columns ({columns})",
        _matrix(report["speakers"], report["cross_play"]),
        "\nWith shuffled words",
        _matrix(report["speakers"], report["cross_play_shuffled"]),
        "",
    ]
    means = {"within a run": report["own_success"], "across runs": report["cross_success"]}
    lines += [f"Mean {where}: {mean:.2%}" for where, mean in means.items() if mean is not None]
    return "\n".join(lines + _caveat(report))


def catalogue_text(agents: Mapping[str, Mapping[str, Any]]) -> str:
    """The agents that come with the package."""
    lines = [f"{'':<34}{'success':>8}{'shuffled':>10}  trained by"]
    for name, own in agents.items():
        scores = "{success:>8.1%}{success_shuffled:>10.1%}".format(**own)
        lines.append(f"{'pretrained:' + name:<34}{scores}  {own['command']}")
    advice = "Give a name in the place of a run, as in: brica render pretrained:maze-rooms"
    return "\n".join([*lines, "", "Success is on the test split, beside shuffled words.", advice])


def _matrix(names: list[str], rows: list[list[float]]) -> str:
    width = max(9, *(len(name) + 1 for name in names))
    lines = [" " * width + "".join(f"{n + 1:>6}" for n in range(len(rows[0])))]
    for name, row in zip(names, rows, strict=True):
        lines.append(f"{name:<{width}}" + "".join(f"{value:>6.0%}" for value in row))
    return "\n".join(lines)
