"""What there is to talk about. A new built-in world is one module, and one entry in `WORLDS`."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import InputError, check_choice
from ..io.references import call_again, imported_subclass, instance_of, is_users, stored_call
from .base import World
from .grounded import GroundedWorld
from .maze import LEVELS, Maze
from .paths import Paths
from .scan import Scan

__all__ = [
    "WORLDS",
    "World",
    "WorldLike",
    "find_world",
    "is_grounded",
    "stored_world",
    "world_with",
]

WORLDS: dict[str, World] = {w.name: w for w in (Paths(), Scan(), Maze(), *LEVELS, World())}
WorldLike = str | World | type[World] | Mapping[str, Any]
"""A built-in name, `file.py:Class`, a class, an object, or what `stored_world` returned."""


def find_world(source: WorldLike, may_import: bool = True) -> World:
    """The world that `source` stands for."""
    if isinstance(source, str) and ":" in source and may_import:
        source = imported_subclass(World, source)
    if isinstance(source, str):
        return WORLDS[check_choice("world", source, WORLDS)]
    if isinstance(source, Mapping):
        source = call_again(World, source)
    if isinstance(source, type) and issubclass(source, World):
        source = instance_of(source)
    if not isinstance(source, World):
        raise InputError(f"{source!r:.80} is not a world; subclass brica_env.World")
    actions = source.actions
    single_words = all(isinstance(action, str) and action.split() == [action] for action in actions)
    if isinstance(actions, str) or not single_words or len(set(actions)) < len(actions):
        raise InputError(f"{type(source).__name__}.actions must list different single words")
    return source


def is_grounded(source: WorldLike | None) -> bool:
    """Whether a source names a built-in world that the agents perceive, such as a maze."""
    is_name = isinstance(source, str) and ":" not in source
    return is_name and isinstance(find_world(str(source)), GroundedWorld)


def stored_world(world: World) -> str | dict[str, Any]:
    """JSON data from which `find_world` makes the world again."""
    return stored_call(world) if is_users(world) else world.name


def world_with(actions: Iterable[str]) -> World:
    """For a corpus that names no world: the built-in one with its actions, or bare symbols."""
    used = set(actions)
    return next((w for w in WORLDS.values() if used <= set(w.actions)), WORLDS[World.name])
