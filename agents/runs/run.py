"""A run of the game: its language, its settings and its agents."""

from functools import cached_property
from typing import Any

import brica_env
from brica_env.errors import InputError, check_choice, check_int
from brica_env.game.spec import ROLE_NAMES
from brica_env.io.references import references
from brica_env.io.usercode import find_code
from brica_env.languages.registry import LANGUAGE_KEYS

from ..agent import NeuralAgent
from ..config import Config
from ..config.records import Settings
from ..networks import BUILT_IN, Seq2Seq, new_network
from ..training.recipes import member_names
from .checkpoint import restore
from .folder import SOLE_AGENT, RunFolder
from .storage import DamagedError, read_json

PAIR = ROLE_NAMES
"""The names of a Speaker and a Listener that communicate."""
SOURCES = ("language", "data", *LANGUAGE_KEYS)
"""Where the language came from. The run has its own copy, which is what a resume compares."""


class Run(RunFolder):
    """A run on disk, finished or not.

    Args:
        path: The folder that `train` wrote.

    Attributes:
        path: That folder.
        settings: The fields of its `Config`, as they are stored.
    """

    kind = "game"
    settings_class = Config

    @cached_property
    def definition(self) -> dict[str, Any]:
        """The run's own copy of its language, as JSON data."""
        stored = read_json(self.path / "language.json")
        if not isinstance(stored, dict):
            raise DamagedError(self.path / "language.json", "it holds no language")
        return dict(as_stored(stored))

    @cached_property
    def language(self) -> brica_env.Language:
        """The founding language. A class of your own must have been imported."""
        return brica_env.language(self.definition)

    @property
    def game(self) -> brica_env.GameSpec:
        """The game that the run's agents learned."""
        return self.config(arch=self.settings["arch"], selection="shortest").game()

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
                    f" pass it as `{key}`, or allow it with `trust=True`"
                )
        own: dict[str, Any] = dict.fromkeys(("language", "data", "world"))
        if self.settings.get("holdout"):
            own["holdout"] = self.definition["holdout"]
        founders = self.settings["founders"]
        if trust:
            for reference in references([self.definition, founders]):
                find_code(reference, "class", callable)
        if not changes.keys() & {"language", "data", "world"}:
            own = dict.fromkeys(SOURCES) | {"language": self.language}
        if isinstance(founders, list):
            own["founders"] = [as_stored(founder) for founder in founders]
        return Config(**(self.settings | own | changes))

    @property
    def finished(self) -> bool:
        """Whether every generation has been trained, and has all of its results."""
        return all(map(self.is_complete, range(self.settings["generations"] + 1)))

    def agents_of(self, phase: str) -> list[str]:
        if phase == "communication":
            return member_names(self.settings["population"]) or list(PAIR)
        return [phase.partition("-")[2] or SOLE_AGENT]

    def agent(
        self, settings: Settings, generation: int | None = None, name: str | None = None
    ) -> NeuralAgent:
        """An agent with these settings' network and backend. `load` explains the defaults."""
        phase = "communication" if self.settings["communication_epochs"] else "learning"
        cast = self.agents_of(phase)
        last = self.generations_started - 1
        if last >= 0 and not (self.recorded(last, phase) or cast[-1] in self.agent_names(last)):
            last -= 1  # Its last phase has not begun.
        if last < 0:
            raise InputError(f"{self.path} has no finished epoch yet; go on with `resume=True`")
        number = check_int("generation", last if generation is None else generation, 0, last)

        def network(name: str) -> Seq2Seq:
            fresh = new_network(settings.network, self.language, 0)
            restore(fresh, self.weights(number, name), self.agent_path(number, name))
            return fresh

        if name is not None and not (name in PAIR and cast == [SOLE_AGENT]):
            phases = {row["phase"] for row in self.rows(number)}
            known = {*self.agent_names(number), *(n for p in phases for n in self.agents_of(p))}
            cast = [check_choice("agent", name, sorted(known))]
        listener = (
            NeuralAgent(network(cast[1]), self.language, settings.agent) if cast[1:] else None
        )
        agent = NeuralAgent(network(cast[0]), self.language, settings.agent, listener)
        from_scratch = not (number or self.language.has_teacher or self.settings["start"])
        if from_scratch and cast[0] in PAIR and listener is None:
            agent.roles = (cast[0],)
        return agent


def as_stored(definition: Any) -> Any:
    """A table that was stored without its numbering is from release 0.1.0, and keeps its ids."""
    if isinstance(definition, dict) and "pairs" in definition:
        return {**definition, "numbering": definition.get("numbering", 1)}
    return definition
