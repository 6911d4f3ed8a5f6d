"""From a finished run to its lines in a study's table."""

import hashlib
import json
from typing import Any

from brica_env.errors import InputError
from brica_env.io.digests import digest_of
from brica_env.io.usercode import without_paths
from brica_env.languages.registry import checked_definition
from brica_env.options import is_code
from brica_env.worlds.paths import segment_counts

from ..config import Settings
from ..runs.resume import (
    MACHINE,
    Digests,
    code_digests,
    known_architectures,
    stored_settings,
    without_files,
)
from ..runs.run import GAME_FUNCTION_KEYS, Run, sources_of
from .study import Study, Trial
from .table import DEFAULTS, Record, StudyTable, first_difference, without_defaults

_LENGTHS = ("epochs", "communication_epochs", "generations")


def settings_of(config: Settings) -> Record:
    """What decides a run's results, less the defaults, and without any path."""
    language = config.founding
    settings = {k: without_files(k, v) for k, v in stored_settings(config).items()}
    settings["start"] = True if config.start else None
    settings["founders"] = [_digest(founder) for founder in settings["founders"]]
    left_out = *sources_of(settings), *MACHINE
    changed = without_defaults({k: v for k, v in settings.items() if k not in left_out})
    return {"language": _digest(checked_definition(language))} | changed


def code_of(study: Study, trial: Trial) -> Digests:
    """Of the user's code that a run's lines in the table depend on."""
    code = code_digests(trial.settings)
    return code | ({"probe": digest_of(study.probe)} if study.probe else {})


def _digest(definition: Record) -> str:
    digest = hashlib.sha256(
        json.dumps(without_paths(definition), sort_keys=True).encode()
    ).hexdigest()
    return f"{definition['name']}#{digest[:8]}"


def has_results(table: StudyTable, trial: Trial) -> bool:
    """Whether a table holds a trial's run in full. One with other settings is an error.

    A run that has its folder can be made longer, and does not count until it has been.
    """
    record = table.records.get(trial.name)
    if record is None:
        return False
    stored = record["settings"]
    wanted = settings_of(trial.settings)
    difference = first_difference(wanted, stored)
    if difference is None:
        return table.is_whole(trial.name)
    longer = {
        key: wanted.get(key)
        for key in _LENGTHS
        if wanted.get(key, DEFAULTS[key]) > stored.get(key, DEFAULTS[key])
    }
    if Run.exists(table.folder / "runs" / trial.name):
        difference = first_difference(wanted, stored | longer)
    if difference is not None:
        raise InputError(
            f"{trial.name} was started with {difference} in {table.folder};"
            " give the same settings, or choose another `out`"
        )
    return False


def collect(study: Study, trial: Trial, place: int, table: StudyTable) -> None:
    """Put a finished run into the table: a row for each epoch, and what its agents say."""
    run = Run(table.folder / "runs" / trial.name)
    config = trial.settings
    summaries = run.summaries()
    language = config.founding
    name = {"run": trial.name, "language": language.name, **trial.labels, "seed": config.seed}
    about = {
        "study": study.name,
        **name,
        "child_seed": config.child_seed,
        "arch": without_files("arch", run.settings["arch"]),
        "hidden": config.hidden,
        "batch_size": config.batch_size,
        "trajectories": None,
        "max_segments": None,
    }
    if language.has_corpus:
        task = language.task(config.split_seed)  # Other `split_sizes` have the same meanings.
        corpora = [corpus for corpus in (task.train, task.valid, task.test) if corpus]
        about["trajectories"] = sum(len(corpus.meanings) for corpus in corpora)
        about["max_segments"] = int(segment_counts(task.test.meanings).max())
    rows: list[dict[str, Any]] = []
    for row in run.metrics():
        kept = summaries[row["generation"]]["epoch"] == row["epoch"]
        rows.append(about | {"generation": 0, "epoch": 0, "kept": kept} | row)
    if study.probe:
        code = {k: own for k in GAME_FUNCTION_KEYS if is_code(own := getattr(config, k))}
        # A login node has no GPU.
        agent = run.load(None, None, known_architectures(config), False, device="cpu", **code)
        probed = {"generation": config.generations, "kept": False, "phase": "probe"}
        rows += [about | probed | dict(row) for row in study.probe(agent, trial)]
    examples = [
        name | {"generation": summary["generation"]} | example | {"sampled": example["sampled"][0]}
        for summary in summaries
        for example in summary["examples"]
    ]
    record: Record = {"settings": settings_of(config), "place": place}
    if digests := code_of(study, trial):
        record["code"] = digests
    table.put(trial.name, record, rows, examples)
