"""Which items a model gets right, and how sure that figure is."""

import math
import os
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import pandas as pd
from scipy import stats

from brica_env.errors import InputError, check_choice
from brica_env.io.usercode import describe_error, find_code

from ...reporting.progress import Meter
from .items import Item, read_items

TYPES = ("original", "nonce")
Z = float(stats.norm.ppf(0.975))


@runtime_checkable
class Scorer(Protocol):
    """Any model of text. If it has a `vocabulary`, unknown words in prefixes are counted too."""

    def log_probabilities(
        self, prefix: Sequence[str], forms: Sequence[str]
    ) -> Sequence[float | None]:
        """Of each form as the next word of a sentence, and None for one that it does not know."""


def find_scorer(reference: str) -> Scorer:
    """The object, or a new one of the class, that `module:name` or `file.py:name` stands for."""
    if ":" not in reference:
        raise InputError(f"{reference} names no scorer; write {reference}:Name")
    found = find_code(reference, "scorer", lambda value: isinstance(value, Scorer))
    if not isinstance(found, Scorer):
        raise InputError(f"{reference} is no scorer; give it log_probabilities(prefix, forms)")
    try:
        return found() if isinstance(found, type) else found
    except Exception as error:
        raise InputError(f"{reference}() failed: {describe_error(error)}; mend it") from error


def judge(path: Path, scorers: Mapping[str, Scorer | str], progress: bool = False) -> pd.DataFrame:
    """A row for each scorer and item. `right` is missing where a form has no score."""
    items = read_items(path)
    rows = list[dict[str, Any]]()
    if not scorers:
        raise InputError("nothing to score with; give a scorer, or a column of the file")
    columns = items[0].lines[0].cells
    checked = {
        name: check_choice("column", s, columns) if isinstance(s, str) else s
        for name, s in scorers.items()
    }
    with Meter(len(items) * len(scorers), progress) as meter:
        for name, scorer in checked.items():
            for item in items:
                rows.append(_judged(name, scorer, item))
                meter.show(len(rows), f"scoring with {name}")
    return pd.DataFrame(rows)


def _judged(name: str, scorer: Scorer | str, item: Item) -> dict[str, Any]:
    correct, wrong = scores = _scores(name, scorer, item)
    unknown = [form for form, score in zip(item.forms, scores, strict=True) if score is None]
    known = getattr(scorer, "vocabulary", None)
    blurred = isinstance(known, Container) and any(word not in known for word in item.prefix)
    return {
        "scorer": name,
        **{key: getattr(item, key) for key in ("type", "construction", "source", "attractors")},
        "prefix": " ".join(item.prefix),
        "correct": item.forms[0],
        "wrong": item.forms[1],
        "correct_score": correct,
        "wrong_score": wrong,
        "right": math.nan if correct is None or wrong is None else float(correct > wrong),
        "unknown_forms": " ".join(unknown),
        "unknown_in_prefix": blurred,
    }


def _scores(name: str, scorer: Scorer | str, item: Item) -> list[float | None]:
    if isinstance(scorer, str):
        return [line.number(scorer) for line in item.lines]
    try:
        correct, wrong = scorer.log_probabilities(list(item.prefix), list(item.forms))
        return [None if s is None or math.isnan(s) else float(s) for s in (correct, wrong)]
    except Exception as error:
        raise InputError(
            f"{name} failed on {item.lines[0].where}: {describe_error(error)};"
            " log_probabilities(prefix, forms) must return a number or None for each form"
        ) from error


def accuracy(judged: pd.DataFrame) -> dict[str, Any]:
    """Accuracy on the items that have scores, with a 95% Wilson interval.

    The nonce items of one original are not independent, so the interval takes the number of items
    that would give the variance seen between originals.
    """
    scored = judged.dropna(subset="right")
    counts = {
        "items": len(judged),
        "scored": len(scored),
        "unknown_in_prefix": int(scored["unknown_in_prefix"].sum()),
    }
    if scored.empty:
        return {"accuracy": None, "low": None, "high": None} | counts
    share = float(scored["right"].mean())
    groups = scored.groupby(["construction", "source"])["right"]
    variance = float(((groups.sum() - share * groups.size()) ** 2).sum()) / len(scored) ** 2
    n = share * (1 - share) / variance if variance > 1e-12 else groups.ngroups
    n = min(n, len(scored))
    middle = (share + Z**2 / (2 * n)) / (1 + Z**2 / n)
    margin = Z * math.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return {
        "accuracy": share,
        "low": max(0, middle - margin),
        "high": min(1, middle + margin),
    } | counts


def accuracies(judged: pd.DataFrame) -> pd.DataFrame:
    """`accuracy` for each scorer and type: of all items, by construction and by attractors."""
    judged = judged.assign(all="all")
    return pd.DataFrame(
        {"scorer": scorer, "type": kind, "by": by, "group": group} | accuracy(items)
        for by in ("all", "construction", "attractors")
        for scorer, own in judged.groupby("scorer", sort=False)
        for kind in TYPES
        for group, items in own[own["type"] == kind].groupby(by)
    )


def score(items: str | os.PathLike[str], scorers: Mapping[str, Scorer | str]) -> pd.DataFrame:
    """The accuracies of some named scorers on a file of items.

    Args:
        items: A `.tab` file.
        scorers: By name, a `Scorer`, or the heading of a column of scores in the file.

    Returns:
        A row for each scorer, type of item and group, with `accuracy` and its interval.
    """
    return accuracies(judge(Path(items), scorers))
