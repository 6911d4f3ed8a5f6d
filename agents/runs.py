"""The run folder: generations of named agents. docs/formats.md describes its files."""

import json
import os
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import Tensor

import brica_env
from brica_env.errors import InputError, check_choice, check_int

from .agent import NeuralAgent
from .config import Config
from .networks import BUILT_IN, Seq2Seq, build_network, find_architecture, fingerprint
from .storage import read_json, read_tensors, write_json, write_tensors

FORMAT_VERSION = 1
SOLE_AGENT = "agent"
"""The name of a generation's only agent, which plays both roles."""
Row = dict[str, Any]
Tensors = dict[str, Tensor]

CHECKPOINT, SUMMARY = "checkpoint.safetensors", "summary.json"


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

    def config(self, arch: str | type | None = None, trust: bool = False) -> Config:
        """The run's settings. A custom architecture must be passed again, or trusted."""
        named = self.settings["arch"]
        if arch is None and self.has_custom_architecture and not trust:
            raise InputError(
                f"{self.path} needs the code {named}, which is not run unasked;"
                " pass it (--arch, arch=), or allow it (--trust, trust=True)"
            )
        own: dict[str, Any] = {
            "language": self.language,
            "data": None,
            "max_segments": None,
            "arch": arch or named,
        }
        return Config(**(self.settings | own))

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

    def metrics(self) -> list[Row]:
        """A row for each finished epoch of each generation."""
        paths = [self.folder(g) / CHECKPOINT for g in range(self.generations_started)]
        return [row for path in paths for row in read_tensors(path)[1]["history"]]

    @property
    def generations_started(self) -> int:
        """How many generations have a saved epoch."""
        return self._count(CHECKPOINT)

    @property
    def finished(self) -> bool:
        """Whether every generation has been trained."""
        return bool(self._count(SUMMARY) > self.settings["generations"])

    def agent(
        self, config: Config, generation: int | None = None, name: str | None = None
    ) -> NeuralAgent:
        """One of the run's agents, by default of its latest generation, on config's backend."""
        count = self._count("agents/*.safetensors")
        if not count:
            raise InputError(f"{self.path} has no finished epoch yet; go on with --resume")
        generation = count - 1 if generation is None else generation
        folder = self.folder(check_int("generation", generation, 0, count - 1)) / "agents"
        names = sorted(path.stem for path in folder.glob("*.safetensors"))
        if name is None or (names == [SOLE_AGENT] and name in ("speaker", "listener")):
            name = names[0]
        path = folder / f"{check_choice('agent', name, names)}.safetensors"
        network = new_network(config, self.language, seed=0)
        restore(network, read_tensors(path)[0], path)
        return NeuralAgent(network, self.language, config.backend, config.device)

    def checkpoint(self, generation: int) -> tuple[Tensors, list[Row]] | None:
        """All that a generation needs in order to go on: its tensors and its rows so far."""
        path = self.folder(generation) / CHECKPOINT
        if not path.exists():
            return None
        tensors, notes = read_tensors(path)
        return tensors, notes["history"]

    def save_epoch(
        self, generation: int, tensors: Tensors, history: list[Row], network: Seq2Seq
    ) -> None:
        """The checkpoint is the one commit of an epoch: the log can be rebuilt from it."""
        notes = {"history": history, "fingerprint": fingerprint(network)}
        write_tensors(self.folder(generation) / CHECKPOINT, tensors, notes)
        with (self.path / "metrics.jsonl").open("a", encoding="utf-8") as log:
            log.write(json.dumps(history[-1]) + "\n")

    def save_agent(self, generation: int, weights: Tensors, name: str = SOLE_AGENT) -> None:
        """Store the weights that `load` gives."""
        write_tensors(self.folder(generation) / "agents" / f"{name}.safetensors", weights)

    def save_summary(self, generation: int, summary: Row) -> None:
        """Mark a generation as finished."""
        write_json(self.folder(generation) / SUMMARY, summary)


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

    Code that the run folder names is imported only if you pass it as `arch`, or set `trust`.
    """
    run = Run(path)
    config = replace(run.config(arch, trust), backend=backend, device=device)
    return run.agent(config, generation, agent)
