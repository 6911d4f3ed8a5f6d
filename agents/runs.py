"""The run folder: generations of named agents. docs/formats.md describes its files."""

import json
import os
from collections.abc import Mapping
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import Tensor

import brica_env
from brica_env.errors import InputError, check_choice, check_int
from brica_env.game.rules import ROLE_NAMES

from .agent import NeuralAgent
from .config import Config
from .networks import BUILT_IN, Seq2Seq, build_network, find_architecture, fingerprint
from .storage import read_json, read_notes, read_tensors, write_json, write_tensors

FORMAT_VERSION = 1
SOLE_AGENT = "agent"
"""The name of a generation's only agent, which plays both roles."""
PAIR = ROLE_NAMES
"""The names of a Speaker and a Listener that communicate."""
Row = dict[str, Any]
Tensors = dict[str, Tensor]

CHECKPOINTS, SUMMARY = "checkpoints/*.safetensors", "summary.json"


class Run:
    """A run on disk, finished or not."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if not self.exists(self.path):
            raise InputError(f"{path} is not a run (no config.json); give a folder made by --out")
        stored = read_json(self.path / "config.json")
        if not isinstance(stored, dict) or not {"format_version", "settings"} <= stored.keys():
            raise InputError(
                f"{path}/config.json is not a brica run's; give a folder made by --out"
            )
        if stored["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {stored['format_version']}, and this brica-env reads"
                f" version {FORMAT_VERSION}; upgrade brica-env"
            )
        # A setting that is newer than the run has the default, which is the older behaviour.
        self.settings: dict[str, Any] = {f.name: f.default for f in fields(Config)} | stored[
            "settings"
        ]

    @staticmethod
    def exists(path: Path) -> bool:
        """Whether a run has been started in a folder."""
        return (path / "config.json").is_file()

    @cached_property
    def language(self) -> brica_env.Language:
        """The founding language, from the run's own copy."""
        return brica_env.language(read_json(self.path / "language.json"))

    @property
    def has_custom_architecture(self) -> bool:
        """Whether the run needs code from outside this package."""
        return self.settings["arch"] not in BUILT_IN

    def config(self, *, trust: bool = False, **changes: Any) -> Config:
        """The run's settings, with changes. Code that it names must be passed again, or trusted."""
        changes = {key: value for key, value in changes.items() if value is not None}
        for key in ("arch", "selection"):
            if ":" in self.settings[key] and key not in changes and not trust:
                raise InputError(
                    f"{self.path} needs the code {self.settings[key]}, which is not run unasked;"
                    f" pass it (--{key}, {key}=), or allow it (--trust, trust=True)"
                )
        own: dict[str, Any] = {"language": self.language, "data": None, "max_segments": None}
        if changes.keys() & {"language", "data"}:
            own = {"language": None, "data": None}
        return Config(**(self.settings | own | changes))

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

    @property
    def finished(self) -> bool:
        """Whether every generation has been trained."""
        return bool(self._count(SUMMARY) > self.settings["generations"])

    def agent(
        self, config: Config, generation: int | None = None, name: str | None = None
    ) -> NeuralAgent:
        """An agent on config's backend. `load` explains the defaults."""
        cast = list(PAIR) if self.settings["communication_epochs"] else [SOLE_AGENT]
        cast = member_names(self.settings["population"]) or cast
        count = self._count(f"agents/{cast[-1]}.safetensors")
        if not count:
            raise InputError(f"{self.path} has no finished epoch yet; go on with --resume")
        generation = count - 1 if generation is None else generation
        folder = self.folder(check_int("generation", generation, 0, count - 1)) / "agents"

        def network(name: str) -> Seq2Seq:
            names = sorted(path.stem for path in folder.glob("*.safetensors"))
            path = folder / f"{check_choice('agent', name, names)}.safetensors"
            restore(fresh := new_network(config, self.language, 0), read_tensors(path)[0], path)
            return fresh

        if name is not None and not (name in PAIR and cast == [SOLE_AGENT]):
            cast = [name]
        listener = NeuralAgent(network(cast[1]), self.language, config) if cast[1:] else None
        return NeuralAgent(network(cast[0]), self.language, config, listener)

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
        networks: Mapping[str, Seq2Seq],
    ) -> None:
        """The checkpoint is the one commit of an epoch: the log can be rebuilt from it."""
        prints = {name: fingerprint(network) for name, network in networks.items()}
        path = self.folder(generation) / CHECKPOINTS.replace("*", phase)
        write_tensors(path, tensors, {"history": history, "fingerprints": prints})
        with (self.path / "metrics.jsonl").open("a", encoding="utf-8") as log:
            log.write(json.dumps(history[-1]) + "\n")

    def save_agent(self, generation: int, name: str, weights: Tensors) -> None:
        """Store the weights that `load` gives."""
        write_tensors(self.folder(generation) / "agents" / f"{name}.safetensors", weights)

    def save_summary(self, generation: int, summary: Row) -> None:
        """Mark a generation as finished."""
        write_json(self.folder(generation) / SUMMARY, summary)


def member_names(population: int | None) -> list[str]:
    """The names of a population's agents. A newborn takes that of the member it replaces."""
    return [f"member{nth + 1}" for nth in range(population or 0)]


def new_network(config: Config, language: brica_env.Language, seed: int) -> Seq2Seq:
    """An untrained network of config's architecture."""
    architecture, size = find_architecture(config.arch), len(language.vocabulary)
    return build_network(architecture, size, config.hidden, config.arch_options, seed)


def under(prefix: str, tensors: Tensors) -> Tensors:
    """One group of a checkpoint's tensors."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def restore(network: Seq2Seq, weights: Mapping[str, Tensor], source: Path) -> None:
    """Put stored weights into a network."""
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:160]
        raise InputError(
            f"{source} does not fit {type(network).__name__} ({cause});"
            " use the architecture that the run was trained with"
        ) from None


def load(
    path: str | os.PathLike[str],
    generation: int | None = None,
    agent: str | None = None,
    *,
    arch: str | type | None = None,
    trust: bool = False,
    backend: str = "auto",
    device: str = "cpu",
) -> NeuralAgent:
    """An agent of a run: by default the last generation's, with the weights of its best epoch.

    Where agents communicated, the default is a pair: the Speaker with the Listener, or a
    population's first member with its second. Code that the run folder names is imported only if
    you pass it as `arch`, or set `trust`.
    """
    run = Run(path)
    config = run.config(
        trust=trust, arch=arch, backend=backend, device=device, selection="shortest"
    )
    return run.agent(config, generation, agent)
