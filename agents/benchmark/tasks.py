"""The benchmark's tasks. Any change to them, or to their episodes, needs a new `VERSION`."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from brica_env import Agent, GameSpec
from brica_env.core.agents import in_role, traits_of
from brica_env.core.game import Game
from brica_env.core.make import make_game
from brica_env.core.state import LISTENER, ROLE_NAMES, SPEAKER
from brica_env.errors import InputError
from brica_env.evaluation import success_and_control
from brica_env.worlds.perceived import Situations

from ..explaining.transfer import new_listener

VERSION = 1
EPISODES = 1000
FOLLOWING = "following"
STRANGER = "being learned"
HELD_OUT = "red key, blue ball, green star, yellow triangle"


@dataclass(frozen=True)
class Task:
    """One of the benchmark's games, with its test episodes.

    Attributes:
        name: Its key in `TASKS`.
        skill: What it tests.
        options: Those of the game, for `gym.make`, `vector_env`, `PolicyAgent` or `Config`.
        budget: The most episodes that training may play.
        digest: Of the test episodes.
        no_words: The success of the best scripted Listener that hears nothing.
        expert: That of the experts.
    """

    name: str
    skill: str
    options: Mapping[str, Any]
    budget: int
    digest: str
    no_words: float
    expert: float = 1.0

    @cached_property
    def rules(self) -> Game:
        return make_game(GameSpec(**self.options, split="test"))

    @cached_property
    def episodes(self) -> Situations:
        """The test episodes. They are drawn, and then held to the digest."""
        situations = self.rules.test_episodes(EPISODES, np.random.default_rng(VERSION))
        texts = self.rules.write(situations)
        digest = hashlib.sha256("\n\n".join(texts).encode()).hexdigest()[:16]
        if digest != self.digest:
            raise InputError(
                f"NumPy {np.__version__} draws other test episodes for {self.name} ({digest}) than"
                f" benchmark {VERSION} has; install NumPy 2.4"
            )
        return situations

    def score(self, agent: Agent, seed: int) -> dict[str, float]:
        """An agent's greedy `success` on the test episodes, and `success_shuffled`.

        `seed` is that of the stranger who has to learn the language, in the task that has one.
        """
        self.require_fit(agent)
        speaker = None if self.skill == FOLLOWING else agent
        listener = agent
        if self.skill == STRANGER:
            # This version's stranger is the policy of 0.3.0. On paths, that is given nothing.
            listener, _ = new_listener(agent, GameSpec(**self.options), seed, given_routes=True)
        rng = np.random.default_rng(VERSION)
        success, shuffled = success_and_control(self.rules, self.episodes, speaker, listener, rng)
        return {"success": success, "success_shuffled": shuffled}

    def require_fit(self, agent: Agent) -> None:
        """Refuse an agent that lacks a role, or that learned on other splits or with more words."""
        needed = {FOLLOWING: [LISTENER], STRANGER: [SPEAKER]}.get(self.skill, [SPEAKER, LISTENER])
        for role in (role for role in needed if in_role(agent, role) is None):
            raise InputError(f"{self.name} needs a {ROLE_NAMES[role].title()}; give the agent one")
        theirs = traits_of(agent).game
        if theirs is None or _conditions(theirs) != _conditions(GameSpec(**self.options)):
            raise InputError(
                f"this agent did not learn on the training split of {self.name}; train it with"
                f" TASKS[{self.name!r}].options, and give those to its PolicyAgent too"
            )


def _conditions(game: GameSpec) -> list[object]:
    """What a pair could gain by changing. The reward and the form of observations are its own."""
    rules = make_game(game)
    world = game.built_world if game.world_settings else None
    splits = game.split, game.split_seed, game.world_settings.get("holdout")
    language = rules.language.definition() | {"max_words": rules.words.limit}
    return [world, *splits, game.candidates, language]


def _invented(world: str, max_words: int, **options: object) -> dict[str, Any]:
    return {"world": world, **options, "vocab_size": 20, "max_words": max_words}


_ATTRIBUTES = {"attributes": 3, "values": 10}
TASKS = {
    task.name: task
    for task in (
        Task(
            "follow-paths",
            FOLLOWING,
            {"language": "free-markers"},
            153_600,
            "ec4ebde2210b5db6",
            0.001,
        ),
        Task("follow-maze", FOLLOWING, {"world": "maze-dark"}, 153_600, "f6d727cb1d952d2a", 0.024),
        Task(
            "invent-paths", "inventing", _invented("paths", 11), 576_000, "ec4ebde2210b5db6", 0.001
        ),
        Task(
            "invent-maze",
            "inventing",
            _invented("maze-dark", 5),
            307_200,
            "f6d727cb1d952d2a",
            0.024,
        ),
        Task(
            "compose-attributes",
            "composing",
            _invented("attributes", 4, world_options=_ATTRIBUTES),
            307_200,
            "536c0de26c42bcf8",
            0.01,
        ),
        Task(
            "compose-keys",
            "composing",
            _invented("maze-keys", 5, holdout=HELD_OUT),
            307_200,
            "4c846a407c5ba19f",
            0.066,
        ),
        Task(
            "dialogue",
            "dialogue",
            _invented("maze-dialogue", 5),
            307_200,
            "eec7bab1043ace29",
            0.012,
        ),
        Task(
            "stranger",
            STRANGER,
            _invented("paths", 7, max_segments=3),
            307_200,
            "250df0dd61a3e058",
            0.0092,
        ),
    )
}
