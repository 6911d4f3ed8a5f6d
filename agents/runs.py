"""A run of the game: its language, its settings and its agents."""

import os
from functools import cached_property
from typing import Any

import brica_env
from brica_env.errors import InputError, check_choice, check_int
from brica_env.game.rules import ROLE_NAMES

from .agent import NeuralAgent
from .config import Config
from .folders import SOLE_AGENT, SUMMARY, RunFolder, restore
from .networks import BUILT_IN, Seq2Seq, build_network, find_architecture
from .storage import read_json, read_tensors

PAIR = ROLE_NAMES
"""The names of a Speaker and a Listener that communicate."""


class Run(RunFolder):
    """A run on disk, finished or not."""

    kind, settings_class = "game", Config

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


def member_names(population: int | None) -> list[str]:
    """The names of a population's agents. A newborn takes that of the member it replaces."""
    return [f"member{nth + 1}" for nth in range(population or 0)]


def new_network(config: Config, language: brica_env.Language, seed: int) -> Seq2Seq:
    """An untrained network of config's architecture."""
    architecture, size = find_architecture(config.arch), len(language.vocabulary)
    return build_network(architecture, size, config.hidden, config.arch_options, seed)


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
