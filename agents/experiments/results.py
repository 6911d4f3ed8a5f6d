"""An experiment's results: a table with a row for each trial, and the figures for `explain`."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from brica_env.errors import InputError
from brica_env.tools.explaining import Explanation
from brica_env.tools.explaining.chains import chain_figures
from brica_env.tools.explaining.distances import DistanceOptions, Distances
from brica_env.tools.explaining.language import sizes
from brica_env.tools.explaining.speech import Speech

from .design import PERSON
from .folder import Folder, Recruit

OF_PARTICIPANT = (
    *("series", "learner", "condition", "chain", "generation"),
    *("parent", "replays", "status", "exclusion"),
)
OF_TRIAL = "stage", "block", "kind", "taught", "meaning", "utterance", "response", "correct"
COLUMNS = (
    "participant",
    "simulated",
    *OF_PARTICIPANT,
    "trial",
    *OF_TRIAL,
    "candidates",
    "ms",
    "time",
)
SCORED = "comprehension", "walk", "production"


def trial_table(path: Path, ids: bool = False) -> pd.DataFrame:
    """Every answered trial. With `ids` it has the recruitment ids too."""
    with closing(Folder.open(path)) as folder:
        table = pd.DataFrame(_rows(folder, ids), columns=[*COLUMNS, *Recruit._fields * ids])
    return table.astype(
        dict.fromkeys(("parent", "replays", "ms"), "Int64") | {"correct": "boolean"}
    )


def _rows(folder: Folder, ids: bool) -> Iterator[dict[str, Any]]:
    recruits = folder.recruits() if ids else {}
    for row in folder.participants():
        about = {"participant": row["id"], "simulated": row["learner"] != PERSON}
        about |= {key: row[key] for key in OF_PARTICIPANT}
        if recruit := recruits.get(row["token_hash"]):
            about |= recruit._asdict()
        trials = folder.trials(row["id"], count=row["answered"])
        for number, (trial, timing) in enumerate(
            zip(trials, folder.timings(row["id"]), strict=False)
        ):
            time = datetime.fromtimestamp(timing["time"], UTC).isoformat(timespec="milliseconds")
            own = {key: getattr(trial, key) for key in OF_TRIAL} | {"trial": number + 1}
            own |= {"candidates": " | ".join(trial.candidates), "ms": timing["ms"], "time": time}
            yield about | own


def explain_experiment(path: Path, seed: int = 0) -> Explanation:
    """The learning curves and the chains, of all who completed a place or a replay."""
    with closing(Folder.open(path)) as folder:
        design, features = folder.design, folder.materials.features
        finished = [row["id"] for row in folder.participants() if row["answered"] == row["trials"]]
    every = trial_table(path)
    is_kept = every["status"].isin(["complete", "replay"]) & every["participant"].isin(finished)
    table = every[is_kept & every["kind"].isin(SCORED)]
    if table.empty:
        raise InputError(f"nobody has completed {path} yet; the researcher's page has its state")
    name = table["series"].where(table["status"] == "replay", table["learner"])
    name = name.where(table["series"] == name, name + " among people")
    table = table.assign(who=(name + " (simulated)").where(table["simulated"], "people"))

    left_out = every[~is_kept].groupby("status")["participant"].nunique()
    counts = ", ".join(f"{count} {status}" for status, count in left_out.items())
    figures: dict[str, Any] = {
        "name": design.title,
        "notes": [f"These participants are left out: {counts}."] if counts else [],
        "experiment": {"curves": _curves(table), "tests": _tests(table)},
    }

    distances = Distances(list(features.values()), DistanceOptions())

    def speech(rows: pd.DataFrame, column: str = "response") -> Speech:
        meanings = [features[meaning] for meaning in rows["meaning"]]
        return Speech(meanings, [text.split() for text in rows[column]], distances=distances)

    said = table[(table["stage"] == "test") & (table["kind"] == "production")]
    if design.generations > 1:
        conditions: dict[str, dict[str, dict[str, Speech]]] = {}
        in_chains = said[said["status"] == "complete"]
        for (_, condition), rows in in_chains.groupby(["series", "condition"], sort=False):
            who = " and ".join(dict.fromkeys(rows["who"]))
            chains = conditions[f"{condition}, {who}"] = {}
            for chain, own in rows.groupby("chain"):
                by_generation = {str(n): speech(part) for n, part in own.groupby("generation")}
                if len(first := own[own["generation"] == 1]):
                    by_generation["0"] = speech(first, "utterance")
                chains[f"chain {chain}"] = by_generation
        figures["chains"] = chain_figures(conditions, seed)
    return Explanation(figures | sizes(speech(table, "utterance")))


def _curves(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Accuracy on taught meanings by block, with the test as the last block."""
    taught = table[table["taught"]]
    keys = ["kind", "condition", "who", "block"]
    means = taught.groupby([*keys, "participant"])["correct"].mean().groupby(keys).mean()
    return [
        dict(zip(keys, key, strict=False)) | {"points": list(own.droplevel([0, 1, 2]).items())}
        for key, own in means.astype(float).groupby(keys[:3])
    ]


def _tests(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The mean over participants, with its standard error over chains."""
    test = table[table["stage"] == "test"].astype({"correct": float})
    keys = ["who", "condition", "kind", "taught"]
    people = test.groupby([*keys, "chain", "participant"])["correct"].mean()
    found = pd.DataFrame(
        {
            "accuracy": people.groupby(keys).mean(),
            "error": people.groupby([*keys, "chain"]).mean().groupby(keys).sem(),
            "participants": people.groupby(keys).size(),
        }
    )
    return [{str(k): v for k, v in row.items()} for row in found.reset_index().to_dict("records")]
