"""Results as text for a terminal."""

from collections.abc import Mapping
from typing import Any

_RATES = {
    "Speaker accuracy": "speaker_accuracy",
    "Listener accuracy": "listener_accuracy",
    "success together": "success",
    "  with shuffled words": "success_shuffled",
}
_CONTROLS = {"  with shuffled reports": "success_shuffled_reports"}
_METRICS = ("topsim", "posdis", "bosdis", "message_entropy", "mutual_information", "ambiguity")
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
    lines = ["{language}, {trajectories:,} {split} {items}\n".format(**report, items=items)]
    for name, key in (_RATES | _CONTROLS).items():
        if report.get(key) is not None:
            interval = "95% interval {:.1%} to {:.1%}".format(*report["intervals"][key])
            lines.append(f"{name:<24}{report[key]:>10.2%}   {interval}")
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
        lines += [line(key, key) for key in _METRICS]
        lines += ["", f"{'':<24}{'greedy':>10}{'sampled':>10}"]
        for key in (key.removeprefix("greedy_") for key in report if key.startswith("greedy_")):
            lines.append(line(key, f"greedy_{key}", f"sampled_{key}"))
    for error in report["errors"]:
        lines += ["", _ERRORS[error["of"]]]
        lines += [f"  {key:<11}{value}" for key, value in error.items() if key != "of"]
    return "\n".join(lines) + matrices_text(report)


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
    text = ""
    for key, title in _MATRICES.items():
        if key in summary:
            names = summary["members"]
            text += f"\n\n{title}\n{'':<9}" + "".join(f"{n + 1:>6}" for n in range(len(names)))
            for name, row in zip(names, summary[key], strict=True):
                text += f"\n{name:<9}" + "".join(f"{value:>6.0%}" for value in row)
    return text
