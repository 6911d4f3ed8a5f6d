"""Choosing a trial's settings from its grid, on validation."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..runs import Run
from ..tables import write_table
from .study import Trial
from .sweep import is_finished
from .workers import Job


def search_jobs(trials: Sequence[Trial], folder: Path) -> dict[str, list[Job]]:
    """For each condition with a grid: generation 0 of its first seed, at every point."""
    searches: dict[str, list[Job]] = {}
    for trial in trials:
        if trial.grid and trial.condition not in searches:
            configs = trial.search().items()
            searches[trial.condition] = [Job(c, folder / "search" / name) for name, c in configs]
    return searches


def choose_from_grids(trials: Sequence[Trial], folder: Path) -> list[Trial]:
    """Give each trial the best point of its finished search: by validation, then by speed.

    A trial with an unfinished search is left out.
    """
    chosen, rows = {}, []
    grids = {trial.condition: trial.grid for trial in trials}
    for condition, jobs in search_jobs(trials, folder).items():
        if not all(map(is_finished, jobs)):
            continue
        scores = []
        for job in jobs:
            history = Run(job.path).metrics()
            valid = [
                (r["valid_speaker_accuracy"] + r["valid_listener_accuracy"]) / 2 for r in history
            ]
            scores.append((max(valid), -valid.index(max(valid)) - 1))
        chosen[condition] = grids[condition][scores.index(max(scores))]
        rows += [
            {"condition": condition, **point, "valid_accuracy": accuracy, "epoch": -epoch}
            | {"chosen": point is chosen[condition]}
            for point, (accuracy, epoch) in zip(grids[condition], scores, strict=True)
        ]
    if rows:
        write_table(folder / "search.csv", pd.DataFrame(rows))
    return [
        Trial(replace(trial.config, **chosen.get(trial.condition, {})), trial.labels)
        for trial in trials
        if not trial.grid or trial.condition in chosen
    ]
