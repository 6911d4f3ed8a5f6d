"""Reading what earlier releases stored, in today's terms. docs/formats.md has the versions."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import brica_env
from brica_env.core.history import History
from brica_env.core.make import make_game
from brica_env.core.state import ROLE_NAMES
from brica_env.errors import InputError
from brica_env.languages import subclasses
from brica_env.languages.perturbed import UnchangedError
from brica_env.languages.registry import checked_definition
from brica_env.options import is_code
from brica_env.worlds.items import Items

from ..config import BASE, Settings
from ..config.config import Config
from ..config.networks import ARCH_KEYS, BOTH, NETWORK_KEYS
from ..reporting.progress import Row
from ..training.lessons import budget_of

FORMER_DEFAULTS = {"reward": "dense", "entropy": "total"}
"""Those of releases 0.1.0 and 0.2.0. Their runs keep them, even runs that never communicated."""
FORMER_ARCH = "lstm"
"""Up to release 0.3.0, the network of a `Config` that started from scratch."""
FORMER_POLICY = {"given_routes": True, "weight_decay": 0.0}
"""Up to release 0.3.0, the built-in policy was another network, and no weights decayed."""
UNKNOWN = "unknown"
"""The origin of a setting of format 1 or 2."""


# Settings.


def run_settings(settings: Row, version: int) -> Row:
    """The settings of a run's config.json."""
    settings = settings_of_format_1(settings) if version == 1 else dict(settings)
    settings |= FORMER_POLICY if version < 3 else {}
    if isinstance(measure := settings.get("measure"), str):  # That of a built-in study.
        settings["measure"] = re.sub(
            r"^brica_agents\.experiments(\.findings)?", "brica_agents.papers", measure
        )
    empty = (key for key in (*NETWORK_KEYS, "from_generation") if settings.get(key) is None)
    return settings | {key: {} for key in empty if key.endswith(("options", "generation"))}


def settings_of_format_1(settings: Row) -> Row:
    """Settings with the former defaults written out."""
    settings = FORMER_DEFAULTS | settings
    if communicates(settings) and settings.get("communication_lr") is None:
        settings["communication_lr"] = settings.get("lr", BASE["lr"])
    return settings


def communicates(settings: Row) -> bool:
    """Whether a run with these settings may have a phase of communication."""
    return bool(settings.get("communication_epochs") or settings.get("recipe"))


def missing_origins(settings: Row) -> dict[str, str]:
    """A value that was the default then, and is not today, is taken for the run's own default."""
    former: Row = FORMER_DEFAULTS | FORMER_POLICY | {"arch": FORMER_ARCH}
    former |= {"communication_lr": settings["lr"]} if communicates(settings) else {}
    kept = {key: "run" for key in former if settings[key] == former[key]}
    return dict.fromkeys((*BASE, "batch_size", "samples", "epoch_size"), UNKNOWN) | kept


def for_resuming(config: Config, stored: Row, definition: Row) -> Config:
    """The config with which the program that began a stored run goes on with it."""
    if config.perturb and config.perturb == stored["perturb"] and "perturb" not in definition:
        config = replace(config, perturb=None)  # It moved no word.
    # Items are read as the run read them, if they are in the same files.
    if config.world == stored["world"] == Items.name and config.world_options:
        options = {**config.world_options, "digest": stored["world_options"]["digest"]}
        with suppress(InputError):
            if Items(**options).items:
                config = replace(config, world_options=options)
    return config


def is_same_phase_setting(stored: object, now: object) -> bool:
    """Over a whole episode, the former default reward comes to the same as today's."""
    return stored == now or (stored, now) == ("dense", "graded")


# Languages.


def language_definition(definition: Any) -> Any:
    """A stored language, as it was understood when it was stored."""
    if not isinstance(definition, dict):
        return definition
    if "pairs" in definition:  # Without a numbering it is from release 0.1.0, and keeps its ids.
        definition = {**definition, "numbering": definition.get("numbering", 1)}
    if "perturb" in definition:
        with suppress(InputError):  # Any other fault is reported where the language is needed.
            try:
                brica_env.language(definition)
            except UnchangedError:  # The agents learned the plain language.
                return {key: value for key, value in definition.items() if key != "perturb"}
    return definition


def as_it_was_stored(language: brica_env.Language, stored: Row, config: Config) -> Any:
    """The definition of a language, in the form of the release that wrote `stored`."""
    definition = json.loads(json.dumps(checked_definition(language)))
    if "class" in definition and "class" not in stored:
        return subclasses.own_definition(language)
    if stored.get("numbering") == 1 and "pairs" in definition:
        definition["numbering"] = 1
        if language.summary and config.repeats is None:
            definition["by_line"] = stored.get("by_line")
    return definition


# Agents. Release 0.1.0 stored no blueprint beside their weights.


def missing_blueprint(settings: Row) -> Row:
    """Every agent had the one network of the run's settings."""
    network = {"arch": settings["arch"], "hidden": settings["hidden"]}
    return {BOTH: network | {"options": settings["arch_options"]}}


def missing_history(settings: Settings, rows: Sequence[Row]) -> History:
    """What the settings and the log of a run of 0.3.0 or earlier tell, up to some generation.

    They do not tell how a recipe's phases went, nor how the run in `start` did. Those count as
    supervised, and a recipe's epochs as having the run's size.
    """
    rules = make_game(settings.spec)
    talk = settings.communication
    episodes = 0
    for row in rows:
        learning = settings.learning(row["generation"])
        if row["phase"].startswith("learning"):
            episodes += budget_of(rules, learning).size_of(0) * learning.samples
        else:
            episodes += replace(talk, epochs=1).episodes
    is_taught = any(row["phase"].startswith("learning") for row in rows)
    is_unknown = bool(settings.start) or bool(settings.recipe and not settings.reward_only)
    # A Speaker used to be shown the cell that a report tells, even beside a frozen Listener.
    is_located = rules.is_two_way and talk.listener_loss == "cross-entropy"
    is_by_setting = talk.is_supervised and not settings.recipe
    is_supervised = is_taught or is_unknown or is_located or is_by_setting
    return History(episodes, is_supervised, had_teacher=is_taught or is_unknown)


def roles_without_blueprint(name: str, from_scratch: bool, roles: Sequence[str]) -> tuple[str, ...]:
    """The Speaker or the Listener of a pair that began from scratch knows only its own role."""
    return (name,) if from_scratch and name in ROLE_NAMES else tuple(roles)


# Studies.


def overrides_of_release_0_1(changes: str) -> str:
    """What a study's user had changed, without what may differ between its parts."""
    parts = r"(languages|seeds)=\[.*?\](, |$)|, (backend|device)=\w+|^(backend|device)=\w+"
    return re.sub(parts, "", changes)


def may_have_policies(settings: Row) -> bool:
    """Whether a run of 0.3.0 with these settings could have had a policy, without importing it."""
    names = [settings.get(key) for key in ARCH_KEYS]
    is_listed = settings.get("world") in (None, "paths", "attributes", "scenes", "scan")
    return "policy" in names or any(map(is_code, names)) or not is_listed


def needs_former_defaults(about: Row, settings: Iterable[Row | None]) -> bool:
    """Whether the further runs of a study in format 1 or 2 could differ from those that it has."""
    may_differ = (
        own is None or communicates(own) or may_have_policies(own) or "candidates" in own
        for own in settings
    )
    return bool(about.get("unfinished")) or any(may_differ)


def with_former_defaults(config: Config, version: int) -> Config:
    """The config of a further run of such a study."""
    if may_have_policies(vars(config)) and config.given_routes is None:
        config = replace(config, given_routes=True)
    if not communicates(vars(config)):
        return config
    former: Row = {} if config.start or config.game_keys else {"arch": FORMER_ARCH}
    if version == 1:
        former |= FORMER_DEFAULTS | {"communication_lr": config.lr or BASE["lr"]}
    return replace(config, **{key: former[key] for key in former.keys() - config.given().keys()})
