"""A Speaker describes a path through a gridworld, and a Listener walks it. Never imports torch."""

from importlib import metadata

from . import envs, metrics
from .core.history import History
from .core.record import Episodes
from .core.rollout import rollout
from .core.spec import GameSpec
from .envs.multi_agent import env, parallel_env
from .envs.pair_vector import vector_env
from .errors import InputError
from .evaluation import evaluate
from .languages import language, language_names
from .languages.base import Agent, Language, Role, Task
from .render.files import render_episodes
from .tools.explaining import Explanation, explain
from .tools.policy import PolicyAgent
from .tools.text_agent import TextAgent
from .tools.world_checks import check_world
from .vocabulary import Vocabulary
from .worlds import GroundedWorld, World
from .worlds.maze import Maps, MapsInPlay, Maze, Tile

__all__ = [
    "Agent",
    "Episodes",
    "Explanation",
    "GameSpec",
    "GroundedWorld",
    "History",
    "InputError",
    "Language",
    "Maps",
    "MapsInPlay",
    "Maze",
    "PolicyAgent",
    "Role",
    "Task",
    "TextAgent",
    "Tile",
    "Vocabulary",
    "World",
    "check_world",
    "env",
    "evaluate",
    "explain",
    "language",
    "language_names",
    "metrics",
    "parallel_env",
    "render_episodes",
    "rollout",
    "vector_env",
]

__version__ = metadata.version("brica-env")

envs.register()
