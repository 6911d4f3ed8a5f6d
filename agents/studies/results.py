"""A study's small tables: all that its figure, claims and report are made from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from brica_env.trajectories import segment_counts

from ..runs import Run
from ..tables import write_table
from .study import Study, Trial

_SPOKEN = ("run", "language", "seed", "generation", "trajectory", "greedy", "sampled")


def collect(study: Study, trials: Sequence[Trial], folder: Path) -> bool:
    """Write the tables of the finished runs. Returns whether there was any."""
    rows: list[dict[str, Any]] = []
    examples = []
    for trial in trials:
        path = folder / "runs" / trial.name
        if not (Run.exists(path) and (run := Run(path)).finished):
            continue
        config, summaries = trial.config, run.summaries()
        task = config.founding_language().task(config.split_seed)
        corpora = [corpus for corpus in (task.train, task.valid, task.test) if corpus]
        name = {
            "run": trial.name,
            "language": task.language.name,
            **trial.labels,
            "seed": config.seed,
        }
        about = {
            "study": study.name,
            **name,
            "child_seed": config.child_seed,
            "arch": run.settings["arch"].rpartition(":")[2],
            "hidden": config.hidden,
            "batch_size": config.batch_size,
            "trajectories": sum(len(corpus.meanings) for corpus in corpora),
            "max_segments": int(segment_counts(task.test.meanings).max()),
        }
        for row in run.metrics():
            kept = summaries[row["generation"]]["epoch"] == row["epoch"]
            rows.append(about | {"generation": 0, "epoch": 0, "kept": kept} | row)
        if study.probe:
            probed = {"generation": config.generations, "kept": False, "phase": "probe"}
            rows += [about | probed | dict(row) for row in study.probe(run.agent(config), trial)]
        examples += [
            name
            | {"generation": summary["generation"]}
            | example
            | {"sampled": example["sampled"][0]}
            for summary in summaries
            for example in summary["examples"]
        ]
    if rows:
        write_table(folder / "results.csv", pd.DataFrame(rows))
        write_table(
            folder / "utterances.csv", pd.DataFrame(examples or {key: [] for key in _SPOKEN})
        )
    return bool(rows)
