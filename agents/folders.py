"""The folder of any run: generations of named agents. docs/formats.md describes its files."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar, Self

from torch import Tensor, nn

from brica_env.atomic import PARTIAL_SUFFIX, write_atomically
from brica_env.errors import InputError

from .storage import (
    LOCK,
    check_version,
    locked,
    read_json,
    read_notes,
    read_tensors,
    write_json,
    write_tensors,
)

FORMAT_VERSION = 1
SOLE_AGENT = "agent"
"""The name of a generation's only agent."""
CHECKPOINTS, SUMMARY = "checkpoints/*.safetensors", "summary.json"
Row = dict[str, Any]
Tensors = dict[str, Tensor]


class RunFolder:
    """What every kind of run stores."""

    kind: ClassVar[str]
    settings_class: ClassVar[type]

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if not self.exists(self.path):
            raise InputError(f"{path} is not a run (no config.json); give a folder made by --out")
        stored = read_json(self.path / "config.json")
        check_version(stored, FORMAT_VERSION, self.path / "config.json")
        if stored.get("kind") != self.kind or not isinstance(stored.get("settings"), dict):
            raise InputError(
                f"{path} is a {stored.get('kind')} run, and this needs a {self.kind} run;"
                " give another folder"
            )
        # A setting that is newer than the run has the default, which is the older behaviour.
        defaults = {setting.name: setting.default for setting in fields(self.settings_class)}
        for key in stored["settings"].keys() - defaults.keys():
            raise InputError(f"{path} has the unknown setting {key}; upgrade brica-env")
        self.settings: Row = defaults | stored["settings"]
        for key, value in self.settings.items():
            if isinstance(defaults[key], str) and not isinstance(value, str):
                raise InputError(f"{path} has {key}={value} in its config.json; make that text")

    @staticmethod
    def exists(path: Path) -> bool:
        """Whether a run has been started in a folder."""
        return (path / "config.json").is_file()

    @classmethod
    @contextmanager
    def opened(
        cls,
        path: Path,
        settings: Row,
        files: Mapping[str, object],
        resume: bool,
        go_on: Callable[[Self], Row],
    ) -> Iterator[Self]:
        """Start a run, with some JSON `files`, or take one up. Other processes are kept out.

        `go_on` refuses an earlier run that cannot continue, or returns the settings that it keeps.
        """
        if path.is_dir() and not cls.exists(path):
            ours = (LOCK, *files) if (path / LOCK).exists() else ()
            if any(p.name not in ours and p.suffix != PARTIAL_SUFFIX for p in path.iterdir()):
                raise InputError(
                    f"{path} holds other files; choose a new or empty folder for --out"
                )
        with locked(path):
            if not cls.exists(path):
                for name, content in files.items():
                    write_json(path / name, content)
            elif resume:
                settings = settings | go_on(cls(path))
            else:
                raise InputError(
                    f"{path} already holds a run; add --resume, or choose another --out"
                )
            about = {"format_version": FORMAT_VERSION, "kind": cls.kind, "versions": _versions()}
            write_json(path / "config.json", about | {"settings": settings})
            for partial in path.rglob(f".*{PARTIAL_SUFFIX}"):
                partial.unlink()
            run = cls(path)
            log = "".join(json.dumps(row) + "\n" for row in run.metrics())
            write_atomically(path / "metrics.jsonl", log)
            yield run

    def require_same(self, settings: Row, may_differ: Mapping[str, object]) -> None:
        """Refuse settings under which going on would differ from an unbroken run."""
        for key, value in settings.items():
            if value != self.settings[key] and not may_differ.get(key):
                raise InputError(
                    f"{self.path} was started with {key}={self.settings[key]}, not {value};"
                    " resume with that, or choose another --out"
                )

    def folder(self, generation: int) -> Path:
        """Where a generation's files are."""
        return self.path / f"generation-{generation:03d}"

    def _count(self, pattern: str) -> int:
        """How many generations, from 0 on, have such a file."""
        count = 0
        while any(self.folder(count).glob(pattern)):
            count += 1
        return count

    def summaries(self) -> list[Row]:
        """For each finished generation, the results of the epoch whose weights it kept."""
        return [read_json(self.folder(g) / SUMMARY) for g in range(self._count(SUMMARY))]

    def checkpoints(self, generation: int) -> list[Path]:
        """A file for each phase of a generation that has a saved epoch."""
        return sorted(self.folder(generation).glob(CHECKPOINTS))

    def metrics(self) -> list[Row]:
        """A row for each finished epoch of each generation."""
        paths = [path for g in range(self.generations_started) for path in self.checkpoints(g)]
        rows = [row for path in paths for row in read_notes(path)["history"]]
        return sorted(rows, key=lambda row: (row["generation"], row["epoch"]))

    @property
    def generations_started(self) -> int:
        """How many generations have a saved epoch."""
        return self._count(CHECKPOINTS)

    def checkpoint(self, generation: int, phase: str) -> tuple[Tensors, list[Row]] | None:
        """All that a phase needs in order to go on: its tensors and its rows so far."""
        path = self.folder(generation) / CHECKPOINTS.replace("*", phase)
        if not path.exists():
            return None
        tensors, notes = read_tensors(path)
        return tensors, notes["history"]

    def save_epoch(
        self,
        generation: int,
        phase: str,
        tensors: Tensors,
        history: list[Row],
        **notes: Any,
    ) -> None:
        """The checkpoint is the one commit of an epoch: the log can be rebuilt from it."""
        path = self.folder(generation) / CHECKPOINTS.replace("*", phase)
        write_tensors(path, tensors, {"history": history} | notes)
        with (self.path / "metrics.jsonl").open("a", encoding="utf-8") as log:
            log.write(json.dumps(history[-1]) + "\n")

    def save_agent(self, generation: int, name: str, weights: Tensors) -> None:
        """Store the weights that `load` gives."""
        write_tensors(self.folder(generation) / "agents" / f"{name}.safetensors", weights)

    def save_summary(self, generation: int, summary: Row) -> None:
        """Mark a generation as finished."""
        write_json(self.folder(generation) / SUMMARY, summary)


def grouped(groups: Mapping[str, Tensors]) -> Tensors:
    """Groups of tensors as one checkpoint, each under its prefix."""
    return {prefix + k: v for prefix, tensors in groups.items() for k, v in tensors.items()}


def under(prefix: str, tensors: Tensors) -> Tensors:
    """One group of a checkpoint's tensors."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def restore(network: nn.Module, weights: Mapping[str, Tensor], source: Path) -> None:
    """Put stored weights into a network."""
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:160]
        raise InputError(
            f"{source} does not fit {type(network).__name__} ({cause});"
            " use the architecture that the run was trained with"
        ) from None


def _versions() -> dict[str, str]:
    names = ("brica-env", "numpy", "torch", "numba", "safetensors")
    found = (d for name in names for d in metadata.distributions(name=name))
    return {distribution.name: distribution.version for distribution in found}
