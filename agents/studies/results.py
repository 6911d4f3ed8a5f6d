"""A study's small tables: all that its figure, claims and report are made from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from brica_env.atomic import write_atomically
from brica_env.errors import InputError
from brica_env.trajectories import segment_counts

from ..runs import Run
from .study import Trial

_FORMULA = r"^([=+\-@'])"


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a CSV file. An apostrophe guards text that a spreadsheet would take for a formula."""
    guarded = table.replace(_FORMULA, r"'\1", regex=True)
    write_atomically(path, guarded.to_csv(index=False, float_format="%.6g", lineterminator="\n"))


def read_table(path: Path) -> pd.DataFrame:
    """Read what `write_table` wrote."""
    text = dict.fromkeys(("run", "language", "trajectory", "greedy", "sampled"), str)
    try:
        table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=text)
    except (FileNotFoundError, ValueError) as error:
        raise InputError(f"cannot read {path} ({error}); run the study to write it") from None
    return table.replace(r"^'", "", regex=True)


def collect(study: str, trials: Sequence[Trial], folder: Path) -> bool:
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
            "study": study,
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
        write_table(folder / "utterances.csv", pd.DataFrame(examples))
    return bool(rows)
