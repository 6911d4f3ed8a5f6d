"""The folder of any run: generations of named agents. docs/formats.md describes its files.

Every result has two homes. A phase's rows are in its checkpoint and in the log, and an agent's
weights in that checkpoint and in the agent's own file. Either one is enough to read it.
"""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar, Self

from torch import Tensor, nn

from brica_env.errors import InputError
from brica_env.io.files import (
    PARTIAL_SUFFIX,
    atomic_file,
    check_version,
    user_path,
    write_atomically,
)

from ..reporting.progress import Row
from ..trained import run_folder
from ..training.phase import SOLE_AGENT
from .storage import (
    LOCK,
    DamagedError,
    locked,
    read_header,
    read_json,
    read_tensors,
    write_json,
    write_tensors,
)

FORMAT_VERSION = 3
CONFIG = "config.json"
LOG = "metrics.jsonl"
SUMMARY = "summary.json"
_RESUME = "restore it from a copy, or go on with `resume=True`, which makes it again"
Tensors = dict[str, Tensor]


class RunFolder:
    """What every kind of run stores."""

    kind: ClassVar[str]
    settings_class: ClassVar[type]
    base: ClassVar[Row] = {}
    """The defaults that its class leaves as None."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"expected the path of a run folder, not {path!r:.80}")
        self.path = run_folder(path)
        if not self.exists(self.path):
            raise InputError(
                f"{path} is not a run (no config.json); give a folder that was given as `out`"
            )
        stored = read_json(self.path / CONFIG)
        check_version(stored, FORMAT_VERSION, self.path / CONFIG)
        if stored.get("kind") != self.kind or not isinstance(stored.get("settings"), dict):
            raise InputError(
                f"{path} is a {stored.get('kind')} run, and this needs a {self.kind} run;"
                " give another folder"
            )
        defaults = {setting.name: setting.default for setting in fields(self.settings_class)}
        unknown = stored["settings"].keys() - defaults.keys()
        if unknown:
            raise InputError(f"{path} has the unknown setting {min(unknown)}; upgrade brica-env")
        self.code: dict[str, str] = stored.get("code", {})
        """A digest of each piece of the user's code, as it was when the run was trained."""
        self.origins: dict[str, str] = stored.get("origins") or {}
        """Where the settings that a preset can give came from. Formats 1 and 2 do not say."""
        self.settings: Row = (
            defaults | self.base | self.migrated(stored["settings"], stored["format_version"])
        )
        for key, value in self.settings.items():
            if isinstance((defaults | self.base)[key], str) and not isinstance(value, str):
                raise InputError(f"{path} has {key}={value} in its config.json; make that text")

    def migrated(self, settings: Row, version: int) -> Row:
        """Stored settings in today's terms. One that is left out has today's default."""
        return settings

    def restore_history(self, network: nn.Module, generation: int, blueprint: Any) -> None:
        """Give a network that has been read back the history that was stored with it."""

    def store_code(self, digests: Mapping[str, str]) -> None:
        if digests != self.code:
            self.code = dict(digests)
            write_json(self.path / CONFIG, read_json(self.path / CONFIG) | {"code": self.code})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    @staticmethod
    def exists(path: Path) -> bool:
        """Whether a run has been started in a folder, even if it has lost its settings."""
        path = user_path(path)
        return (path / CONFIG).is_file() or any(path.glob("generation-[0-9]*/*/*.safetensors"))

    @classmethod
    @contextmanager
    def opened(
        cls,
        path: Path,
        settings: Row,
        files: Mapping[str, object],
        resume: bool,
        go_on: Callable[[Self], Row],
        origins: Mapping[str, str] | None = None,
    ) -> Iterator[Self]:
        """Start a run, with some `files`, or take one up. Other processes are kept out.

        Each file is given as JSON data, or as a function that writes it.
        `go_on` refuses an earlier run that cannot continue, or returns the settings that it keeps.
        """
        if path.is_dir() and not cls.exists(path):
            ours = files.keys() if (path / LOCK).exists() else ()
            if any(entry.name not in ours for entry in path.glob("[!.]*")):
                raise InputError(
                    f"{path} holds other files; choose a new or empty folder for `out`"
                )
        with locked(path):
            code = {}
            if cls.exists(path):
                if not resume:
                    raise InputError(
                        f"{path} already holds a run; add `resume=True`, or choose another `out`"
                    )
                earlier = cls(path)
                settings = settings | go_on(earlier)
                code = earlier.code
            for name, content in files.items():
                if callable(content):
                    with atomic_file(path / name) as file:
                        content(file)
                else:
                    write_json(path / name, content)
            about = {"format_version": FORMAT_VERSION, "kind": cls.kind, "versions": _versions()}
            write_json(
                path / CONFIG, about | {"settings": settings, "origins": origins, "code": code}
            )
            for partial in path.rglob(f".*{PARTIAL_SUFFIX}"):
                partial.unlink()
            run = cls(path)
            run._rebuild()
            yield run
            run._rebuild()

    def _rebuild(self) -> None:
        """Put the log in order, and restore from the checkpoints what else is missing."""
        generations = range(self.generations_started)
        rows = [row for generation in generations for row in self.rows(generation)]
        write_atomically(self.path / LOG, "".join(json.dumps(row) + "\n" for row in rows))
        for generation in generations:
            for name in self._checkpointed_agents(generation):
                if read_header(self.agent_path(generation, name)) is None:
                    write_tensors(self.agent_path(generation, name), *self.saved(generation, name))

    def require_same(self, settings: Row, may_differ: Mapping[str, object]) -> None:
        """Refuse settings under which going on would differ from an unbroken run."""
        for key, value in settings.items():
            if value != self.settings[key] and not may_differ.get(key):
                raise InputError(
                    f"{self.path} was started with {key}={self.settings[key]}, not {value};"
                    " resume with that, or choose another `out`"
                )

    # Where things are.

    def folder(self, generation: int) -> Path:
        """Where a generation's files are."""
        return self.path / f"generation-{generation:03d}"

    def agent_path(self, generation: int, name: str) -> Path:
        return self.folder(generation) / "agents" / f"{name}.safetensors"

    def checkpoint_path(self, generation: int, phase: str) -> Path:
        return self.folder(generation) / "checkpoints" / f"{phase}.safetensors"

    def checkpoints(self, generation: int) -> list[Path]:
        """A file for each phase of a generation that has a saved epoch."""
        return sorted(self.folder(generation).glob("checkpoints/[!.]*.safetensors"))

    def prefix(self, group: str, name: str) -> str:
        """What the names of one agent's tensors start with, in one group of a checkpoint."""
        return f"{group}/{name}/"

    def agents_of(self, phase: str) -> list[str]:
        """The names of the agents that learn in a phase."""
        return [SOLE_AGENT]

    @property
    def generations_started(self) -> int:
        """One more than the number of the last generation that has left any result."""
        folders = (path for path in self.path.glob("generation-*") if _has_results(path))
        numbers = [int(n) for path in folders for n in re.findall(r"-(\d+)$", path.name)]
        numbers += map(int, re.findall(rb'(?m)^{"generation": (\d+),.*}\r?$', self._log()))
        return max(numbers, default=-1) + 1

    # Rows and summaries.

    def _log(self) -> bytes:
        return (self.path / LOG).read_bytes() if (self.path / LOG).exists() else b""

    def rows(self, generation: int) -> list[Row]:
        """The epochs of a generation that its checkpoints or the log still hold."""
        by_epoch = {}
        for line in re.findall(rb'(?m)^{"generation": %d,.*' % generation, self._log()):
            with suppress(ValueError):  # A kill can tear a line.
                row = json.loads(line)
                by_epoch[row["epoch"]] = row
        for header in filter(None, map(read_header, self.checkpoints(generation))):
            by_epoch |= {row["epoch"]: row for row in header[1]["history"]}
        return [by_epoch[epoch] for epoch in sorted(by_epoch)]

    def recorded(self, generation: int, phase: str | None = None) -> dict[int, Row]:
        """By epoch, all that is known of a generation or of one phase, its summary included."""
        summary = self.summary(generation)
        rows = ([summary] if summary else []) + self.rows(generation)
        return {row["epoch"]: row for row in rows if phase in (None, row["phase"])}

    def summary(self, generation: int) -> Row | None:
        """What a generation wrote when it ended, if that is there."""
        with suppress(DamagedError):
            summary = read_json(self.folder(generation) / SUMMARY)
            if isinstance(summary, dict) and {"epoch", "epochs_run", "phase"} <= summary.keys():
                return summary
        return None

    def summaries(self) -> list[Row]:
        """For each finished generation, the results of the epoch whose weights it kept."""
        found = []
        started = self.generations_started
        for generation in range(started):
            summary = self.summary(generation)
            path = self.folder(generation) / SUMMARY
            if summary is not None:
                found.append(summary)
            elif path.exists() or generation < started - 1:
                raise DamagedError(path, "its generation has ended", _RESUME)
        return found

    def metrics(self) -> list[Row]:
        """A row for each finished epoch of each generation."""
        found = []
        started = self.generations_started
        for generation in range(started):
            rows = self.rows(generation)
            summary = self.summary(generation)
            count = max(row["epoch"] for row in rows) if rows else 1
            if len(rows) < (summary["epochs_run"] if summary else count):
                path = self.folder(generation) / "checkpoints"
                raise DamagedError(path, f"and {LOG} lacks its rows too", _RESUME)
            found += rows
        return found

    def is_complete(self, generation: int) -> bool:
        """Whether a generation has ended, and still has its summary, its rows and its agents."""
        summary = self.summary(generation)
        rows = self.rows(generation)
        if summary is None or len(rows) != summary["epochs_run"]:
            return False
        needed = {name for row in rows for name in self.agents_of(row["phase"])}
        return needed <= set(self.agent_names(generation))

    def save_summary(self, generation: int, summary: Row) -> None:
        """Mark a generation as finished."""
        write_json(self.folder(generation) / SUMMARY, summary)

    # Agents.

    def _checkpointed_agents(self, generation: int) -> dict[str, Path]:
        """The checkpoint that has each agent's best weights. One that lags the log does not."""
        latest = {row["phase"]: n for n, row in sorted(self.recorded(generation).items())}
        found: dict[str, Path] = {}
        for phase, epoch in latest.items():
            found = {
                name: path for name, path in found.items() if name not in self.agents_of(phase)
            }
            path = self.checkpoint_path(generation, phase)
            header = read_header(path)
            if header is not None and header[1]["history"][-1]["epoch"] >= epoch:
                found |= dict.fromkeys(self.agents_of(phase), path)
        return found

    def agent_names(self, generation: int) -> list[str]:
        """The agents of a generation whose weights can be read."""
        files = self.folder(generation).glob("agents/[!.]*.safetensors")
        names = {path.stem for path in files if read_header(path) is not None}
        return sorted(names | self._checkpointed_agents(generation).keys())

    def saved(self, generation: int, name: str) -> tuple[Tensors, Any]:
        """An agent's `state_dict` at its best epoch, and its blueprint if that was stored."""
        path = self.agent_path(generation, name)
        if read_header(path) is not None:
            return read_tensors(path)
        checkpoint = self._checkpointed_agents(generation).get(name)
        if checkpoint is None:
            raise DamagedError(path, "and so is its checkpoint", _RESUME)
        tensors, notes = read_tensors(checkpoint)
        return under(self.prefix("best", name), tensors), notes.get("blueprints", {}).get(name)


def under(prefix: str, tensors: Tensors) -> Tensors:
    """One group of a checkpoint's tensors."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def _has_results(folder: Path) -> bool:
    return (folder / SUMMARY).exists() or any(folder.glob("*/[!.]*.safetensors"))


def _versions() -> dict[str, str]:
    names = ("brica-env", "numpy", "torch", "numba", "safetensors")
    found = (d for name in names for d in metadata.distributions(name=name))
    return {distribution.name: distribution.version for distribution in found}
