"""Opening a run folder for writing: starting a run, or making sure that one can go on."""

import json
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import brica_env
from brica_env.errors import InputError

from .config import Config
from .folders import SUMMARY, Row, restore, under
from .networks import find_architecture, fingerprint, name_of
from .runs import Run, new_network
from .selection import find_selection, name_of_selection
from .storage import read_tensors

_SOURCES = ("language", "data", "max_segments")
"""Where the language came from. The run has its own copy, which is what a resume compares."""
_FREE_ON_RESUME = {*_SOURCES, "backend", "device", "threads"}
_INHERITED = ("arch", "arch_options", "hidden", "split_seed")


def inheriting(config: Config, out: Path | None = None) -> Config:
    """A config with the language, the split and the network of the run that it starts from."""
    if config.start is None:
        return config
    # Once it has begun, a run no longer needs the one that it started from.
    source = Run(out if out and Run.exists(out) and Run(out).generations_started else config.start)
    if config.language is not None or config.data is not None:
        if config.founding_language().definition() != source.language.definition():
            raise InputError(f"{source.path} has its own language; leave out --language and --data")
    elif config.max_segments is not None:
        raise InputError(f"{source.path} has its own language; leave out --max-segments")
    defaults = Config(language=source.language)
    given = {k: v for k in _INHERITED if (v := getattr(config, k)) != getattr(defaults, k)}
    own_code = given.pop("arch") if source.has_custom_architecture and "arch" in given else None
    theirs = source.config(arch=own_code, selection="shortest")
    for key, value in given.items():
        if value != getattr(theirs, key):
            raise InputError(f"{source.path} has {key}={getattr(theirs, key)}; leave out {key}")
    source.agent(replace(theirs, backend="torch"))  # It must have an agent that loads.
    return replace(config, **{key: getattr(theirs, key) for key in (*_INHERITED, *_SOURCES)})


def check_continues(run: Run, config: Config, language: brica_env.Language) -> None:
    """Refuse settings under which going on would differ from an unbroken run."""
    old, new = run.settings, _settings(config, language)
    if language.definition() != run.language.definition():
        raise InputError(
            f"{run.path} was started on another language or corpus ({run.language.name});"
            " resume with that one, or choose another --out"
        )
    started = run.generations_started
    phases = {path.stem for path in run.checkpoints(0)}
    may_differ = {
        **dict.fromkeys(_FREE_ON_RESUME, True),
        **{
            k: old[k].rpartition(":")[2] == new[k].rpartition(":")[2] for k in ("arch", "selection")
        },
        "start": bool(old["start"] and new["start"] and started),
        "generations": new["generations"] >= started - 1,
        "epochs": new["epochs"] > old["epochs"] and started <= 1 and len(phases) <= 1,
        "communication_epochs": (
            new["communication_epochs"] > old["communication_epochs"] > 0 and started <= 1
        ),
    }
    run.require_same(new, may_differ)
    if started and run.has_custom_architecture:
        path = run.checkpoints(started - 1)[0]
        (tensors, notes), network = read_tensors(path), new_network(config, language, 0)
        name, stored = next(iter(notes["fingerprints"].items()))
        restore(network, under(f"weights/{name}/", tensors), path)
        if not np.allclose(fingerprint(network) or 0, stored, 1e-3, 1e-3):
            raise InputError(
                f"{new['arch']} computes something else than when {run.path} was trained;"
                " resume with the earlier code, or choose another --out"
            )


def _settings(config: Config, language: brica_env.Language) -> dict[str, Any]:
    settings = vars(config) | {
        "language": language.name,
        "data": config.data and str(config.data),
        "start": config.start and str(config.start),
        "founders": [
            brica_env.language(founder, max_segments=config.max_segments).definition()
            for founder in config.founders
        ],
        "arch": name_of(find_architecture(config.arch)),
        "selection": name_of_selection(find_selection(config.selection)),
    }
    try:
        return dict(json.loads(json.dumps(settings)))
    except TypeError as error:
        raise InputError(f"arch_options must be numbers, text or lists ({error})") from None


def open_run(
    path: Path, config: Config, language: brica_env.Language, resume: bool
) -> AbstractContextManager[Run]:
    """Start a run, or with `resume` take one up, and keep other processes out meanwhile."""
    settings = _settings(config, language)

    def go_on(earlier: Run) -> Row:
        check_continues(earlier, config, language)
        if any(settings[k] > earlier.settings[k] for k in ("epochs", "communication_epochs")):
            (earlier.folder(0) / SUMMARY).unlink(missing_ok=True)
        return {key: earlier.settings[key] for key in _SOURCES}

    return Run.opened(path, settings, {"language.json": language.definition()}, resume, go_on)
