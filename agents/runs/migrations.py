"""Reading what earlier releases stored. docs/formats.md has the versions."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import brica_env
from brica_env.errors import InputError
from brica_env.languages.perturbed import UnchangedError

from ..config.config import FORMER_DEFAULTS, Config
from ..config.settings import Default
from ..reporting.progress import Row


def settings_of_format_1(settings: Row) -> Row:
    """Settings with the defaults of releases 0.1.0 and 0.2.0 written out."""
    settings = FORMER_DEFAULTS | settings
    if communicates(settings) and settings.get("communication_lr") is None:
        settings["communication_lr"] = settings.get("lr", Config.lr)
    return settings


def communicates(settings: Row) -> bool:
    """Whether a run with these settings may have a phase of communication."""
    return bool(settings.get("communication_epochs") or settings.get("recipe"))


def keeping_defaults(config: Config, stored: Row) -> Config:
    """A config for going on with stored work. Where a default has changed, the old one holds."""
    kept: Row = {
        key: former
        for key, former in FORMER_DEFAULTS.items()
        if isinstance(getattr(config, key), Default) and stored.get(key) == former
    }
    if config.communication_lr is None and stored.get("communication_lr") == config.lr:
        kept |= {"communication_lr": config.lr} if communicates(vars(config)) else {}
    return replace(config, **kept) if kept else config


def for_resuming(config: Config, stored: Row, definition: Row) -> Config:
    """The config with which the program that began a stored run goes on with it."""
    if config.perturb and config.perturb == stored["perturb"] and "perturb" not in definition:
        config = replace(config, perturb=None)  # It moved no word.
    return keeping_defaults(config, stored)


def as_stored(definition: Any) -> Any:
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
