"""A run of the game: its language, its settings and its agents."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

from torch import nn

import brica_env
from brica_env.core.history import History, TrainingSplit
from brica_env.core.make import make_game
from brica_env.core.spec import GameOptions
from brica_env.core.state import ROLE_NAMES
from brica_env.errors import InputError, check_choice, check_int
from brica_env.io.usercode import Withheld, find_code, name_of, references
from brica_env.languages.registry import LANGUAGE_KEYS, WORLD_KEYS
from brica_env.options import CODE, is_code, options_of
from brica_env.worlds import WORLDS
from brica_env.worlds.items import Items, changed_options
from brica_env.worlds.perceived import Perceived

from ..agent import NeuralAgent
from ..config import BASE, Config, Settings
from ..config.networks import ARCH_KEYS, BOTH, NETWORK_KEYS, NetworkChoice, choice_in
from ..config.population import Population
from ..config.settings import USER
from ..networks.blueprints import Network, new_network, parts_of, read_blueprint, set_history
from ..presets import PHASE_KEYS
from ..reporting.progress import Row
from ..training.communication import PARTNER
from ..training.phase import SOLE_AGENT, agents_in
from . import migrations
from .checkpoint import restore
from .folder import RunFolder
from .storage import DamagedError, read_json

ANSWERS = "answers.sqlite"
ITEMS = "items.npz"
"""The run's own copy of items that were in no file."""
SPLIT = "training-split.json"
"""The hashes of the items that the run was trained on, for when their file has changed."""
SOURCES = ("language", "data", *LANGUAGE_KEYS)
"""Where the language came from. The run has its own copy, which is what a resume compares."""
FUNCTION_KEYS = [key for key, option in options_of(Config).items() if CODE in option.metadata["in"]]
GAME_FUNCTION_KEYS = [
    k for k, option in options_of(GameOptions).items() if CODE in option.metadata["in"]
]
"""Those that an agent carries in its game."""
CODE_KEYS = (*ARCH_KEYS, *FUNCTION_KEYS)
"""The settings that may name a user's code."""
NOT_DEFAULTS = (USER, "start", migrations.UNKNOWN)
_TORCH_OWN = re.compile(r"torch\.optim(\.(?!py:)[a-z_]+)?:[A-Z]\w*(\(.*\))?$")


class Run(RunFolder):
    """A run on disk, finished or not.

    Args:
        path: The folder that `train` wrote, or "pretrained:NAME".

    Attributes:
        path: That folder.
        settings: The fields of its `Config`, as they are stored.
    """

    kind = "game"
    settings_class = Config
    base = BASE
    _replaced_splits: frozenset[TrainingSplit] = frozenset()
    """That of the run's own items, once others have taken their place."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path)
        self.origins = self.origins or migrations.missing_origins(self.settings)

    @property
    def defaults(self) -> Row:
        """The settings that it was not given. A resume keeps them, even if a preset has changed."""
        keys = [key for key, origin in self.origins.items() if origin not in NOT_DEFAULTS]
        return {key: self.settings[key] for key in keys if self.settings[key] is not None}

    def migrated(self, settings: Row, version: int) -> Row:
        settings = migrations.run_settings(settings, version)
        if has_items(settings) and settings["world_options"]["file"] == ITEMS:
            own = {"file": str((self.path / ITEMS).absolute())}
            settings["world_options"] = settings["world_options"] | own
        return settings

    def use_items(self, options: Mapping[str, Any], warns: bool = True) -> None:
        """Play with items that have moved, or with others. Nothing changes on disk."""
        if not has_items(self.settings):
            raise InputError(f"{self.path} did not learn with items; leave out `file`")
        old = self.settings["world_options"]
        world = Items(**changed_options(old, options))
        with suppress(InputError):  # Items that have only moved keep their reading.
            moved = replace(world, digest=old["digest"])
            world = moved if moved.items else world
        if world.items.digest != old["digest"]:
            try:
                self._replaced_splits = self._training_splits()
            except InputError:
                if warns:
                    warnings.warn(
                        "the items that the agent learned are gone, so nothing can tell whether"
                        " these are held out from it",
                        stacklevel=3,
                    )
        self.settings["world_options"] = world.plain_options()
        vars(self).pop("game", None)

    def _training_splits(self) -> frozenset[TrainingSplit]:
        """A run of 0.3.0 has no record of them, and needs its items."""
        if (self.path / SPLIT).exists():
            return History.from_dict(read_json(self.path / SPLIT)).other_splits
        return frozenset([TrainingSplit.of(make_game(self.game))])

    def which_pair(self) -> str | None:
        """Where one pair stands for a whole population, a sentence that says which."""
        if self.population is None:
            return None
        speaker, listener = self.population.members[:2]
        return f"Of the population in {self.path.name}, this is {speaker} speaking to {listener}."

    @property
    def population(self) -> Population | None:
        return Population.of(self.settings)

    @cached_property
    def definition(self) -> dict[str, Any]:
        """The run's own copy of its language, as JSON data."""
        stored = read_json(self.path / "language.json")
        if not isinstance(stored, dict):
            raise DamagedError(self.path / "language.json", "it holds no language")
        return dict(migrations.language_definition(stored))

    @cached_property
    def language(self) -> brica_env.Language:
        """The founding language. A class of your own must have been imported."""
        return brica_env.language(self.definition)

    @cached_property
    def game(self) -> brica_env.GameSpec:
        """The game that the run's agents learned."""
        return self._resolved(False, {}).spec

    def config(self, *, trust: bool = False, **changes: Any) -> Config:
        """The run's settings, with changes. Code that it names must be passed again, or trusted."""
        changes = {key: value for key, value in changes.items() if value is not None}
        if has_items(self.settings) and "world_options" in changes:
            old = self.settings["world_options"]
            changes["world_options"] = changed_options(old, changes["world_options"])
        for key in () if trust else sorted(self.settings.keys() - changes.keys()):
            self.refuse_code(key, self.settings[key])
        # A recipe's phases take their own presets, where the run was given no value.
        unset = (
            dict.fromkeys(self.defaults.keys() & PHASE_KEYS["communication"])
            if self.settings["recipe"]
            else {}
        )
        return self._unchecked_config(trust, unset | changes)

    def _resolved(self, trust: bool, changes: Row, game: Row | None = None) -> Settings:
        config = self._unchecked_config(trust, changes, game)
        return Settings.layered(
            config, {"run": {key: self.settings[key] for key in migrations.FORMER_DEFAULTS}}
        )

    def refuse_code(self, key: str, value: object) -> None:
        """Raise an error if a stored setting names a user's code."""
        for reference in code_in(key, value):
            self._refuse(reference, key)

    def _refuse(self, reference: str, key: str) -> NoReturn:
        raise InputError(self._refusal(reference, key))

    def _refusal(self, reference: str, key: str) -> str:
        return (
            f"{self.path} needs the code {reference}, which is not run unasked;"
            f" pass it as `{key}`, or allow it with `trust=True`"
        )

    def _unchecked_config(
        self, trust: bool, changes: Mapping[str, Any], game: Row | None = None
    ) -> Config:
        """It may name code, which a `Config` does not import until it is trained.

        Its game is played without training too, so a function of that is withheld until trusted.
        """
        settings = self.settings | (game or {})
        if not migrations.communicates(settings):  # A `Config` refuses what would have no effect.
            settings |= dict.fromkeys(migrations.FORMER_DEFAULTS)
        for key in () if trust else GAME_FUNCTION_KEYS:
            if is_code(settings[key]):
                settings[key] = Withheld(self._refusal(settings[key], key))
        own: dict[str, Any] = dict.fromkeys(("language", "data", "world", "world_options"))
        if self.settings.get("holdout") and "holdout" in sources_of(settings):
            own["holdout"] = self.definition["holdout"]
        founders = self.settings["founders"]
        if trust:
            for reference in references([self.definition, founders, settings["world"]]):
                find_code(reference, "class", callable)
        if not changes.keys() & {"language", "data", "world"}:
            own = dict.fromkeys(sources_of(settings)) | {"language": self.language}
        if isinstance(founders, list):
            own["founders"] = [migrations.language_definition(founder) for founder in founders]
        return Config(**(settings | own | dict(changes)))

    @property
    def finished(self) -> bool:
        """Whether every generation has been trained, and has all of its results."""
        return all(map(self.is_complete, range(self.settings["generations"] + 1)))

    def last_network(self) -> NetworkChoice:
        """The stored network settings of the last generation."""
        changes = {int(n): own for n, own in (self.settings["from_generation"] or {}).items()}
        first = {key: self.settings[key] for key in NETWORK_KEYS}
        return choice_in(first, changes, self.generations_started - 1)

    def agents_of(self, phase: str) -> list[str]:
        return [name for name in agents_in(phase, self.population) if name != PARTNER]

    def load(
        self,
        generation: int | None = None,
        name: str | None = None,
        architectures: Sequence[str | type] = (),
        trust: bool = False,
        **machine: Any,
    ) -> NeuralAgent:
        """An agent, with the run's game. `brica_agents.load` explains the arguments."""
        number = self.number_of(generation)
        game = (self.summary(number) or {}).get("game", {})  # That of a recipe's last phase.
        resolved = self._resolved(trust, {"max_calls": None} | machine, game)
        may_write = os.access(self.path, os.W_OK)
        settings = replace(resolved, answers=self.path / ANSWERS if may_write else None)
        cast = self._usual_cast(number)
        if name is not None and not (name in ROLE_NAMES and cast == [SOLE_AGENT]):
            phases = {row["phase"] for row in self.rows(number)}
            known = {*self.agent_names(number), *(n for p in phases for n in self.agents_of(p))}
            cast = [check_choice("agent", name, sorted(known))]
        networks = []
        for member in cast:
            weights, stored = self.saved(number, member)
            networks.append(self.new_network(stored, architectures, trust))
            restore(networks[-1], weights, self.agent_path(number, member))
            self.restore_history(networks[-1], number, stored)
        language = settings.spec.built_language
        listener = NeuralAgent(networks[1], language, settings) if cast[1:] else None
        agent = NeuralAgent(networks[0], language, settings, listener)
        if stored is None and listener is None:
            from_scratch = not (number or self.language.has_teacher or self.settings["start"])
            agent.roles = migrations.roles_without_blueprint(cast[0], from_scratch, agent.roles)
        return agent

    def restore_history(self, network: nn.Module, generation: int, blueprint: Any) -> None:
        stored = [own["history"] for own in (blueprint or {}).values() if "history" in own]
        histories = list(map(History.from_dict, stored))
        if not histories:
            settings = self._resolved(False, {"device": "cpu"})
            rows = [row for number in range(generation + 1) for row in self.rows(number)]
            histories = [migrations.missing_history(settings, rows)] * len(parts_of(network))
        for part, history in zip(parts_of(network), histories, strict=True):
            splits = history.other_splits | self._replaced_splits
            set_history(part, replace(history, other_splits=splits))

    def new_network(
        self, stored: Any, architectures: Sequence[str | type], trust: bool = False
    ) -> Network:
        """The untrained networks of a stored blueprint."""
        settings = self.settings
        stored = stored or migrations.missing_blueprint(settings)

        def find(reference: str) -> str | type:
            if not is_code(reference):
                return reference
            given = [arch for arch in architectures if is_code(arch)]
            for arch in given:
                if name_of(arch) == name_of(reference):
                    return arch
            if len(given) == 1 and reference == settings["arch"]:  # It has been renamed.
                return given[0]
            return reference if trust else self._refuse(reference, "arch")

        return new_network(read_blueprint(stored, find), self.game, 0)

    def number_of(self, generation: int | None) -> int:
        """A generation that has an agent. By default it is the last such."""
        last = self.generations_started - 1
        if last >= 0 and not self.settings["recipe"]:
            phase = "communication" if self.settings["communication_epochs"] else "learning"
            if not (
                self.recorded(last, phase) or self.agents_of(phase)[-1] in self.agent_names(last)
            ):
                last -= 1  # Its last phase has not begun.
        if last < 0:
            raise InputError(f"{self.path} has no finished epoch yet; go on with `resume=True`")
        return check_int("generation", last if generation is None else generation, 0, last)

    def _usual_cast(self, generation: int) -> list[str]:
        """The last agent that spoke and, if that is another, the last that listened."""
        if not self.settings["recipe"]:
            phase = "communication" if self.settings["communication_epochs"] else "learning"
            return self.agents_of(phase)[:2]
        cast: dict[str, str] = {}
        for phase in dict.fromkeys(row["phase"] for row in self.rows(generation)):
            names = agents_in(phase, None)
            if len(names) == 1:
                served = self.saved(generation, names[0])[1]
                cast |= {r: names[0] for r in ROLE_NAMES if r in served or BOTH in served}
            else:
                cast |= {r: n for r, n in zip(ROLE_NAMES, names, strict=False) if n != PARTNER}
        return list(dict.fromkeys(cast[role] for role in ROLE_NAMES if role in cast))


def has_items(settings: Mapping[str, Any]) -> bool:
    return settings.get("world") == Items.name


def sources_of(settings: Mapping[str, Any]) -> list[str]:
    """Those of `SOURCES` that are part of a run's language. A grounded world is not."""
    world = settings.get("world")
    # Any other world is stored by its name alone, and a user's grounded one as a call.
    is_apart = isinstance(world, dict) or isinstance(WORLDS.get(str(world)), Perceived)
    return [key for key in SOURCES if not (is_apart and key in WORLD_KEYS)]


def code_in(key: str, value: Any) -> list[str]:
    """The references to a user's code in one stored setting. torch's optimisers are not such."""
    if key == "from_generation":
        return [
            c for changes in (value or {}).values() for p in changes.items() for c in code_in(*p)
        ]
    is_users = key in CODE_KEYS and is_code(value) and not _TORCH_OWN.match(value)
    return [value] if is_users else []


# Loading an agent of a run.


def load(
    path: str | os.PathLike[str],
    generation: int | None = None,
    agent: str | None = None,
    *,
    arch: str | type | Sequence[str | type] | None = None,
    trust: bool = False,
    backend: str = "auto",
    device: str = "cpu",
    file: object = None,
) -> NeuralAgent:
    """Load an agent of a run, with the weights of its best epoch.

    Args:
        path: A run folder, or "pretrained:NAME" for an agent that comes with the package.
        generation: By default the last.
        agent: The name of one of a generation's agents. Where agents communicated, the default is
            a pair: the Speaker with the Listener, or a population's first member with its second.
            After a recipe it is the last agent that spoke, with the last that listened.
        arch: The run's architecture, if it is one of your own, or a list of several.
        trust: Allows importing the code that the run names: an architecture or a language.
        backend: "auto", "fused" or "torch".
        device: A torch device.
        file: For a run with items: where they are now, or other items of the same shape.

    Returns:
        The agent, which carries the run's game.
    """
    given: list[Any] = list(arch) if isinstance(arch, list | tuple) else [arch] if arch else []
    run = Run(path)
    if file is not None:
        run.use_items({"file": file})
    return run.load(generation, agent, given, trust, backend=backend, device=device)
