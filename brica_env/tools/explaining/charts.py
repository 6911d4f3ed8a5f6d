"""The page's charts, as the coordinates that its template draws."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ...drawing import PALETTE
from .gallery import data_url
from .language import Figures

LEFT, RIGHT, TOP, BOTTOM = 42, 222, 8, 128
GREY = "#8a909c"
BY_GENERATION = {
    "transmission_error": "Transmission error",
    "expressivity": "Different utterances",
    "structure": "Structure (z-score)",
    "cost": "Communicative cost (bits)",
    "length": "Length",
}
TRANSFER = {
    "train_success": "training",
    "success": "held out",
    "success_shuffled": "shuffled words",
}


class Series(NamedTuple):
    """Some (x, y) points. `style` is "line", "thin" or "dots". A label puts it in the legend."""

    points: Sequence[Sequence[Any]]
    colour: str
    style: str = "line"
    label: str = ""


def charts_of(figures: Figures) -> dict[str, Any]:
    """By section, its charts."""
    found: dict[str, Any] = {}
    if chains := figures.get("chains"):
        found["chains"] = [_by_generation(chains, key) for key in BY_GENERATION]
    if own := figures.get("experiment"):
        found["experiment"] = _learning_curves(own["curves"])
    if own := figures.get("efficiency"):
        points = [
            [(side["complexity"], side["informativeness"])] for side in (own, own["shuffled"])
        ]
        series = [
            Series([(0, 0), *own["frontier"]], "#1f2430", "thin", "the frontier"),
            Series(points[1], GREY, "dots", "shuffled"),
            Series(points[0], PALETTE[1], "dots", "this language"),
        ]
        found["efficiency"] = [_chart("Informativeness (bits)", "complexity (bits)", series)]
    if own := figures.get("abbreviation"):
        dots = Series([(math.log10(x), y) for x, y in own["points"]], PALETTE[0], "dots")
        found["abbreviation"] = [
            _chart("Length", "frequency (log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO})", [dots])
        ]
    if own := figures.get("transfer"):
        series = [
            Series([(row["episodes"], row[key]) for row in own["curve"]], colour, label=label)
            for (key, label), colour in zip(TRANSFER.items(), (*PALETTE[:2], GREY), strict=True)
        ]
        found["transfer"] = [_chart("Success", "episodes", series)]
    found = {name: [chart for chart in charts if chart] for name, charts in found.items()}
    if own := figures.get("population"):
        shades = np.array(own["similarity"], float)[..., None]
        pixels = np.nan_to_num(255 - shades * (255, 141, 77), nan=225).astype(np.uint8)
        found["population"] = data_url(Image.fromarray(pixels))
    return found


def _learning_curves(curves: list[Figures]) -> list[Figures | None]:
    """A chart for each kind of trial and each kind of learner, with a line for each condition."""
    colours = dict(zip(dict.fromkeys(own["condition"] for own in curves), cycle(PALETTE)))
    panels: dict[str, list[Series]] = {}
    for own in sorted(curves, key=lambda own: (own["kind"], own["who"] != "people", own["who"])):
        line = Series(own["points"], colours[own["condition"]], label=own["condition"])
        panels.setdefault(f"{own['kind'].title()}: {own['who']}", []).append(line)
    return [_chart(title, "block", series, top=1) for title, series in panels.items()]


def _by_generation(conditions: list[Figures], key: str) -> Figures | None:
    """A thin line for each chain, and a thick one for the mean of each condition."""
    thin, thick = [], []
    for nth, own in enumerate(conditions):
        colour = PALETTE[nth % len(PALETTE)]
        *lines, mean = (
            [(row["number"], row[key]) for row in rows]
            for rows in (*(chain["generations"] for chain in own["chains"]), own["mean"])
        )
        thin += [Series(line, colour, "thin") for line in lines]
        thick.append(Series(mean, colour, label=own["condition"]))
    return _chart(BY_GENERATION[key], "generation", thin + thick)


def _chart(title: str, across: str, series: list[Series], top: float = -math.inf) -> Figures | None:
    """The vertical axis includes 0 and any `top`. Points that are undefined are left out."""
    series = [own._replace(points=[p for p in own.points if p[1] is not None]) for own in series]
    if not (points := [point for own in series for point in own.points]):
        return None
    xs, ys = zip(*points, strict=True)
    are_whole = not any(x % 1 for x in xs)
    ticks = _ticks(min(xs), max(xs), are_whole), _ticks(min(0, *ys), max(top, *ys))

    def at(values: Any, axis: int) -> Any:
        ends = (LEFT, RIGHT) if axis == 0 else (BOTTOM, TOP)
        return np.interp(values, (ticks[axis][0], ticks[axis][-1]), ends).round(1).tolist()

    return {
        "title": title,
        "across": across,
        "ticks": [
            [(at(tick, axis), f"{tick:,g}") for tick in own] for axis, own in enumerate(ticks)
        ],
        "series": [
            own._replace(points=[(at(x, 0), at(y, 1)) for x, y in own.points]) for own in series
        ],
    }


def _ticks(low: float, high: float, are_whole: bool = False) -> list[float]:
    """At most six round numbers that span a range."""
    span = max(high - low or 1, 4 * are_whole)
    power = 10 ** math.floor(math.log10(span / 4))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= span / 4 - 1e-12)
    first = math.floor(low / step + 1e-9)
    return [
        round(n * step, 12) for n in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)
    ]
