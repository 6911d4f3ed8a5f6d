"""Building an agent's networks from a blueprint, and storing that with their weights."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from torch import nn

from brica_env import Language
from brica_env.errors import InputError
from brica_env.game.turns import ROLE_NAMES

from ..config.networks import BOTH, Blueprint, NetworkSettings
from . import Seq2Seq, build_network, find_architecture, name_of

Network = Seq2Seq | nn.ModuleDict
"""One network, or a "speaker" and a "listener"."""
_ATTRIBUTE = "_brica_blueprint"


def new_network(plan: Blueprint, language: Language, seed: int) -> Network:
    """Untrained networks for a language's vocabulary. They remember their blueprint."""
    parts = {}
    for nth, (role, settings) in enumerate(plan.items()):
        architecture = find_architecture(settings.arch)
        lacking = set(ROLE_NAMES if role == BOTH else [role]) - set(architecture.roles)
        if lacking:
            raise InputError(
                f"{architecture.__name__} cannot be a {min(lacking).title()}; give it as"
                f" `{architecture.roles[0]}_arch`"
            )
        size = len(language.vocabulary)
        options = settings.options
        parts[role] = build_network(
            architecture, size, settings.hidden, options, seed + nth, language
        )
        vars(parts[role])[_ATTRIBUTE] = {
            role: NetworkSettings(architecture, settings.hidden, options)
        }
    return nn.ModuleDict(parts) if len(parts) > 1 else parts[role]


def blueprint_of(network: nn.Module) -> Blueprint | None:
    """None for a network that `new_network` did not make."""
    if not isinstance(network, nn.ModuleDict):
        return vars(network).get(_ATTRIBUTE)
    parts = [blueprint_of(part) for part in network.values()]
    return {role: s for part in parts if part for role, s in part.items()} if all(parts) else None


def joined_copy(speaker: nn.Module, listener: nn.Module) -> nn.ModuleDict:
    """Copies of two networks as one agent's, each for its role alone."""
    parts = {"speaker": deepcopy(speaker), "listener": deepcopy(listener)}
    for role, part in parts.items():
        for settings in (blueprint_of(part) or {}).values():
            vars(part)[_ATTRIBUTE] = {role: settings}
    return nn.ModuleDict(parts)


def stored_blueprint(network: nn.Module) -> dict[str, Any] | None:
    """A network's blueprint as JSON data."""
    plan = blueprint_of(network)
    if plan is None:
        return None
    stored = {
        role: {"arch": name_of(find_architecture(s.arch)), "hidden": s.hidden, "options": s.options}
        for role, s in plan.items()
    }
    try:
        return dict(json.loads(json.dumps(stored)))
    except TypeError as error:
        raise InputError(f"arch_options must be numbers, text or lists ({error})") from None


def read_blueprint(stored: Mapping[str, Any], find: Callable[[str], str | type]) -> Blueprint:
    """The inverse of `stored_blueprint`. `find` decides which code a reference may stand for."""
    return {
        role: NetworkSettings(find(part["arch"]), part["hidden"], part["options"])
        for role, part in stored.items()
    }
