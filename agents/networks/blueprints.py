"""Building an agent's networks from a blueprint, and storing that with their weights."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from torch import nn

from brica_env import GameSpec
from brica_env.core.history import History
from brica_env.core.players import Actions
from brica_env.core.state import ROLE_NAMES
from brica_env.errors import InputError
from brica_env.worlds.items.game import ItemsGame

from ..config.networks import BOTH, Blueprint, NetworkSettings
from . import Seq2Seq, build_network, find_architecture, name_of
from .given_route_policy import with_given_routes
from .policy import ObservationEncoder, Policy, plain_rules, training_sample
from .recurrent_policy import RecurrentPolicy

Network = Seq2Seq | Policy | nn.ModuleDict
"""One network, or a "speaker" and a "listener"."""
_ATTRIBUTE = "_brica_blueprint"
_HISTORY = "_brica_history"


def new_network(plan: Blueprint, game: GameSpec, seed: int, members: int = 1) -> Network:
    """Untrained networks for a game. They remember their blueprint.

    `members` is the number of such agents that there must be room for.
    """
    if BOTH in plan and issubclass(find_architecture(plan[BOTH].arch), Policy):
        plan = dict.fromkeys(ROLE_NAMES, plan[BOTH])  # The roles see different things.
    parts = {}
    for nth, (role, settings) in enumerate(plan.items()):
        architecture = find_architecture(settings.arch)
        lacking = set(ROLE_NAMES if role == BOTH else [role]) - set(architecture.roles)
        if lacking:
            raise InputError(
                f"{architecture.__name__} cannot be a {min(lacking).title()}; give it as"
                f" `{architecture.roles[0]}_arch`"
            )
        own = replace(settings, arch=architecture)
        if own.given_routes and issubclass(architecture, RecurrentPolicy):
            architecture = with_given_routes(architecture)
        else:
            own = replace(own, given_routes=False)
        build = build_policy if issubclass(architecture, Policy) else build_seq2seq
        parts[role] = build(
            architecture, game, role, own.hidden, own.options, seed + nth, members * len(plan)
        )
        vars(parts[role])[_ATTRIBUTE] = {role: own}
        set_history(parts[role], History(seed=seed + nth))
    return nn.ModuleDict(parts) if len(parts) > 1 else parts[role]


def build_seq2seq(
    architecture: Any,
    game: GameSpec,
    role: str,
    hidden: int,
    options: Mapping[str, Any],
    seed: int,
    copies: int = 1,
) -> Any:
    language = game.built_language
    sizes = {"vocab_size": len(language.vocabulary), "hidden": hidden}
    return build_network(architecture, sizes, options, seed, copies, language=language)


def build_policy(
    architecture: Any,
    game: GameSpec,
    role: str,
    hidden: int,
    options: Mapping[str, Any],
    seed: int,
    copies: int = 1,
) -> Any:
    rules = plain_rules(game)
    seat = ROLE_NAMES.index(role)
    sight = ObservationEncoder(rules, seat)
    sizes = {"shapes": dict(sight.shapes), "actions": Actions(rules, seat).count, "hidden": hidden}
    sample = training_sample(rules) if isinstance(rules, ItemsGame) else None
    offered = {"role": role, "game": game, "sample": sample}
    return build_network(architecture, sizes, options, seed, copies, **offered)


def blueprint_of(network: nn.Module) -> Blueprint | None:
    """None for a network that `new_network` did not make."""
    if not isinstance(network, nn.ModuleDict):
        return vars(network).get(_ATTRIBUTE)
    parts = [blueprint_of(part) for part in network.values()]
    return {role: s for part in parts if part for role, s in part.items()} if all(parts) else None


def parts_of(network: nn.Module) -> list[nn.Module]:
    """Itself, or the network of each role."""
    return list(network.values()) if isinstance(network, nn.ModuleDict) else [network]


def history_of(network: nn.Module) -> History:
    """It is kept with the weights, so that every copy has it."""
    return History.joined(vars(part).get(_HISTORY, History()) for part in parts_of(network))


def set_history(network: nn.Module, history: History) -> None:
    for part in parts_of(network):
        vars(part)[_HISTORY] = history


def joined_copy(speaker: nn.Module, listener: nn.Module) -> nn.ModuleDict:
    """Copies of two networks as one agent's, each for its role alone."""
    parts = {"speaker": deepcopy(speaker), "listener": deepcopy(listener)}
    for role, part in parts.items():
        for settings in (blueprint_of(part) or {}).values():
            vars(part)[_ATTRIBUTE] = {role: settings}
    return nn.ModuleDict(parts)


def stored_blueprint(network: nn.Module) -> dict[str, Any] | None:
    """A network's blueprint and its history, as JSON data."""
    plan = blueprint_of(network)
    if plan is None:
        return None
    stored: dict[str, Any] = {
        role: {"arch": name_of(find_architecture(s.arch)), "hidden": s.hidden, "options": s.options}
        for role, s in plan.items()
    }
    for role, part in zip(plan, parts_of(network), strict=True):
        stored[role]["history"] = history_of(part).to_dict()
        stored[role]["given_routes"] = plan[role].given_routes
    try:
        return dict(json.loads(json.dumps(stored)))
    except TypeError as error:
        raise InputError(f"arch_options must be numbers, text or lists ({error})") from None


def read_blueprint(stored: Mapping[str, Any], find: Callable[[str], str | type]) -> Blueprint:
    """The inverse of `stored_blueprint`. `find` decides which code a reference may stand for.

    One that does not say whether its routes are given is from 0.3.0 or earlier, where they were.
    """
    return {
        role: NetworkSettings(
            find(part["arch"]), part["hidden"], part["options"], part.get("given_routes", True)
        )
        for role, part in stored.items()
    }
