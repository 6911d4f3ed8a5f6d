"""Which networks an agent has: one for both roles, or one for each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from brica_env.core.state import ROLE_NAMES

BOTH = "both"
_KEYS = ("arch", "hidden", "arch_options")
NETWORK_KEYS = (*_KEYS, *(f"{role}_{key}" for role in ROLE_NAMES for key in _KEYS))
ARCH_KEYS = NETWORK_KEYS[::3]
NetworkChoice = Mapping[str, Any]
"""The settings of `NETWORK_KEYS`. A role's own is None where the common one holds."""


@dataclass(frozen=True)
class NetworkSettings:
    """Which network to build. With `given_routes`, a `RecurrentPolicy` is that of 0.3.0."""

    arch: str | type = "lstm"
    hidden: int = 20
    options: Mapping[str, Any] = field(default_factory=dict)
    given_routes: bool = False


Blueprint = Mapping[str, NetworkSettings]
"""An agent's networks, each under the role that it serves or under "both"."""


def changed_choice(choice: NetworkChoice, changes: NetworkChoice) -> NetworkChoice:
    """A common setting replaces the roles' own, and another architecture drops the old options."""
    changed = dict(choice)
    for key in changes:
        prefixes = ["", *(f"{role}_" for role in ROLE_NAMES)] if key in _KEYS else [""]
        for prefix in prefixes:
            changed[prefix + key] = None
            if key in ARCH_KEYS:
                changed[f"{prefix}{key}_options"] = None
    return changed | dict(changes)


def choice_in(
    first: NetworkChoice, changes: Mapping[int, NetworkChoice], generation: int
) -> NetworkChoice:
    """The settings of generation 0, with the changes up to some generation."""
    for number in sorted(changes):
        if number <= generation:
            first = changed_choice(first, changes[number])
    return first


def blueprint(choice: NetworkChoice, role: str = BOTH) -> Blueprint:
    """The networks of an agent for one role or both. Settings for a role split it in two."""
    if role == BOTH and any(choice[key] for key in NETWORK_KEYS[len(_KEYS) :]):
        return {name: blueprint(choice, name)[name] for name in ROLE_NAMES}
    arch, hidden, options = (choice.get(f"{role}_{key}") for key in _KEYS)
    common_options = {} if arch else choice["arch_options"] or {}
    own = NetworkSettings(
        arch or choice["arch"],
        int(hidden or choice["hidden"]),
        {**common_options, **(options or {})},
        bool(choice.get("given_routes")),
    )
    return {role: own}
