"""Opening a run folder for writing: starting a run, or making sure that one can go on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

import brica_env
from brica_env.atomic import PARTIAL_SUFFIX, write_atomically
from brica_env.errors import InputError

from .config import Config
from .networks import find_architecture, fingerprint, reference_to
from .runs import CHECKPOINT, FORMAT_VERSION, SUMMARY, Run, new_network, restore, under
from .storage import LOCK, locked, read_tensors, write_json

_FREE_ON_RESUME = {"language", "data", "max_segments", "backend", "device", "threads"}


def check_continues(run: Run, config: Config, language: brica_env.Language) -> None:
    """Refuse settings under which going on would differ from an unbroken run."""
    old, new = run.settings, _settings(config, language)
    if language.definition() != run.language.definition():
        raise InputError(
            f"{run.path} was started on another language or corpus ({run.language.name});"
            " resume with that one, or choose another --out"
        )
    started = run.generations_started
    may_differ = {
        **dict.fromkeys(_FREE_ON_RESUME, True),
        "arch": old["arch"].rpartition(":")[2] == new["arch"].rpartition(":")[2],
        "generations": new["generations"] >= started - 1,
        "epochs": new["epochs"] > old["epochs"] and started <= 1,
    }
    for key, value in new.items():
        if value != old[key] and not may_differ.get(key):
            raise InputError(
                f"{run.path} was started with {key}={old[key]}, not {value};"
                " resume with that, or choose another --out"
            )
    if started and run.has_custom_architecture:
        path = run.folder(started - 1) / CHECKPOINT
        (tensors, notes), network = read_tensors(path), new_network(config, language, 0)
        restore(network, under("weights/", tensors), path)
        if not np.allclose(fingerprint(network) or 0, notes["fingerprint"], 1e-3, 1e-3):
            raise InputError(
                f"{new['arch']} computes something else than when {run.path} was trained;"
                " resume with the earlier code, or choose another --out"
            )


def _settings(config: Config, language: brica_env.Language) -> dict[str, Any]:
    settings = vars(config) | {
        "language": language.name,
        "data": config.data and str(config.data),
        "arch": reference_to(find_architecture(config.arch)),
    }
    try:
        return dict(json.loads(json.dumps(settings)))
    except TypeError as error:
        raise InputError(f"arch_options must be numbers, text or lists ({error})") from None


def _versions() -> dict[str, str]:
    names = ("brica-env", "numpy", "torch", "numba", "safetensors")
    found = (d for name in names for d in metadata.distributions(name=name))
    return {distribution.name: distribution.version for distribution in found}


@contextmanager
def open_run(
    path: Path, config: Config, language: brica_env.Language, resume: bool
) -> Iterator[Run]:
    """Start a run, or with `resume` take one up, and keep other processes out meanwhile."""
    settings = _settings(config, language)
    if path.is_dir() and not Run.exists(path):
        ours = (LOCK, "language.json") if (path / LOCK).exists() else ()
        if any(p.name not in ours and p.suffix != PARTIAL_SUFFIX for p in path.iterdir()):
            raise InputError(f"{path} holds other files; choose a new or empty folder for --out")
    with locked(path):
        if Run.exists(path):
            if not resume:
                raise InputError(
                    f"{path} already holds a run; add --resume, or choose another --out"
                )
            earlier = Run(path)
            check_continues(earlier, config, language)
            if settings["epochs"] > earlier.settings["epochs"]:
                (earlier.folder(0) / SUMMARY).unlink(missing_ok=True)
            settings |= {key: earlier.settings[key] for key in ("language", "data", "max_segments")}
        else:
            write_json(path / "language.json", language.definition())
        stored = {"format_version": FORMAT_VERSION, "kind": "supervised", "versions": _versions()}
        write_json(path / "config.json", stored | {"settings": settings})
        for partial in path.rglob(f".*{PARTIAL_SUFFIX}"):
            partial.unlink()
        run = Run(path)
        write_atomically(
            path / "metrics.jsonl", "".join(json.dumps(r) + "\n" for r in run.metrics())
        )
        yield run
