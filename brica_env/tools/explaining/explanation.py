"""The figures about a language, and the page that shows them."""

import html
import math
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import cycle, groupby
from pathlib import Path
from typing import Any

from ...drawing import PALETTE
from ...io.files import user_path, write_atomically
from . import charts, sentences
from .language import Figures
from .listening import REACH

UNDEFINED = "\N{EN DASH}"
FIRST_FORMS = 24
MOST_FORMS = 300
MOST_SENSES = 12


class Explanation:
    """What was found about a language. As a cell's last value, a notebook shows its page.

    Attributes:
        figures: Every figure, as data that can be written as JSON. One that is undefined is None.
        summary: The sentences with which the page opens.
    """

    def __init__(self, figures: Figures) -> None:
        self.figures: Figures = _plain(figures)
        self.summary: list[str] = sentences.summary(self.figures)
        self.figures["summary"] = self.summary

    def __repr__(self) -> str:
        return "\n".join(self.summary)

    def gloss(self, words: Sequence[str]) -> list[str]:
        """What the dictionary takes each word of an utterance for, or "" if no entry is reliable.

        Give this method to `render_episodes` as its `gloss`.
        """
        return [
            "\n".join(f"{value}\n{name}" for name, value in meaning.items())
            for symbols, meaning in _glossed(list(words), self.figures.get("dictionary", []))
            for _ in symbols
        ]

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 50rem; border: 0; background: white"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'

    @cached_property
    def html(self) -> str:
        """The page: one file, with no script, that works offline."""
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters |= {"percent": _percent, "number": _number, "p": sentences.p_text}
        entries = self.figures.get("dictionary", [])
        words = _by_form(entries)
        examples = self.figures.get("examples", [])
        return templates.get_template("page.html").render(
            self.figures,
            forms=_by_attribute(words[:FIRST_FORMS]),
            other_forms=_by_attribute(words[FIRST_FORMS:MOST_FORMS]),
            more_forms=len(words[MOST_FORMS:]),
            most_senses=MOST_SENSES,
            reach=REACH,
            glossed=[own | {"parts": _glossed(own["symbols"], entries)} for own in examples],
            colours=dict(zip(self.figures["attributes"], cycle(PALETTE))),
            charts=charts.charts_of(self.figures),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page."""
        write_atomically(user_path(path), self.html)


def _glossed(words: list[str], entries: list[Figures]) -> list[tuple[list[str], Figures]]:
    """An utterance in parts, each with its meaning or none. The surest entries take words first."""
    owners: list[tuple[int, Figures] | None] = [None] * len(words)
    reliable = (entry for entry in entries if entry["precision"] >= sentences.RELIABLE)
    for entry in sorted(reliable, key=lambda entry: -entry["precision"]):
        size, position, marker = len(entry["symbols"]), entry["position"], entry["marker"]
        starts: Sequence[int] = range(len(words))
        if marker is not None:
            starts = [words.index(marker) + position] if marker in words else []
        elif position:
            starts = [position - 1 if position > 0 else len(words) + position]
        for start in (start for start in starts if start >= 0):
            span = slice(start, start + size)
            if words[span] == entry["symbols"] and not any(owners[span]):
                owners[span] = [(start, entry["meaning"])] * size
    runs = groupby(zip(words, owners, strict=True), lambda pair: pair[1])
    return [([word for word, _ in run], owner[1] if owner else {}) for owner, run in runs]


def _by_form(entries: list[Figures]) -> list[Figures]:
    """One row for each form and value. In paths, "left" is LEFT whichever segment it is about."""
    groups: dict[Any, list[Figures]] = defaultdict(list)
    for entry in entries:
        groups[entry["form"], tuple(entry["meaning"].values())].append(entry)
    rows = []
    for (form, values), senses in groups.items():
        count = sum(sense["count"] for sense in senses)
        pooled = {
            key: count / sum(sense["count"] / sense[key] for sense in senses)
            for key in ("precision", "recall")
        }
        senses.sort(key=lambda sense: _natural(" ".join(sense["meaning"])))
        rows.append({"form": form, "means": values, "senses": senses, "count": count} | pooled)
    return rows


def _by_attribute(rows: list[Figures]) -> list[Figures]:
    return sorted(
        rows, key=lambda row: _natural(" ".join([*row["senses"][0]["meaning"], *row["means"]]))
    )


def _natural(text: str) -> list[Any]:
    """A key by which 2 sorts before 10."""
    return [
        int(part) if place % 2 else part
        for place, part in enumerate(re.split(r"([0-9]{1,18})", text))
    ]


def _percent(share: float | None) -> str:
    return UNDEFINED if share is None else sentences.percent(share)


def _number(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:z.2f}"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
