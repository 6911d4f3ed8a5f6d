"""The benchmark's tasks. Any change to them, or to their episodes, needs a new `VERSION`."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from brica_env import Agent, GameSpec, PolicyAgent
from brica_env.core.agents import in_role
from brica_env.core.game import Game
from brica_env.core.history import History, splits_of, trained_on
from brica_env.core.make import make_game
from brica_env.core.players import Player, player_for
from brica_env.core.rollout import play, play_shuffled
from brica_env.core.state import LISTENER, ROLE_NAMES, SPEAKER
from brica_env.errors import InputError
from brica_env.worlds import option_names
from brica_env.worlds.perceived import Situations

from ..agent import NeuralAgent
from ..explaining.transfer import new_listener
from ..networks import Policy
from ..networks.given_route_policy import GivenRoutePolicy
from .isolation import Isolated

VERSION = 2
EPISODES = 1000
EPISODE_SEED = 1
FOLLOWING = "following"
STRANGER = "being learned"
HELD_OUT = "red key, blue ball, green star, yellow triangle"

Entrant = PolicyAgent | NeuralAgent


@dataclass(frozen=True)
class Task:
    """One of the benchmark's games, with its test episodes.

    Attributes:
        name: Its key in `TASKS`.
        skill: What it tests.
        options: Those of the game, for `gym.make`, `vector_env`, `PolicyAgent` or `Config`.
            They are those of seed 0. Another seed has its own number as `relabel`.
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
        situations = self.rules.test_episodes(EPISODES, np.random.default_rng(EPISODE_SEED))
        texts = self.rules.write(situations)
        digest = hashlib.sha256("\n\n".join(texts).encode()).hexdigest()[:16]
        if digest != self.digest:
            raise InputError(
                f"NumPy {np.__version__} draws other test episodes for {self.name} ({digest}) than"
                f" benchmark {VERSION} has; install NumPy 2.4"
            )
        return situations

    @property
    def roles(self) -> list[int]:
        """Those that an entry plays. The teacher or the stranger has the other."""
        return {FOLLOWING: [LISTENER], STRANGER: [SPEAKER]}.get(self.skill, [SPEAKER, LISTENER])

    def score(self, agent: Agent, seed: int, untrained: Agent | None = None) -> dict[str, float]:
        """An agent's greedy `success` on the test episodes, and `success_shuffled`.

        Args:
            agent: A `PolicyAgent`, or a `Policy` that our trainer has trained.
            seed: That of the stranger who has to learn the language, in the task that has one.
            untrained: The same agent before training. It adds `success_untrained`: the highest
                success with either role untrained, or both. So a code that one role was given
                shows, even if the other had to learn it.
        """
        ages = [self.require_fit(own) for own in (agent, untrained) if own is not None]
        rules = make_game(replace(self.rules.spec, relabel=ages[0].game.relabel))
        trained, *others = [self._players(rules, own, seed, isolated=True) for own in ages]
        rng = np.random.default_rng(EPISODE_SEED)
        played = play(rules, self.episodes, *trained, rng)
        scores = {"success": float(played.success.mean())}
        scores["success_shuffled"] = float(
            play_shuffled(played, SPEAKER, *trained, rng).success.mean()
        )
        for before in others:
            mixed = [(before[0], trained[1]), (trained[0], before[1])] if self.roles[1:] else []
            scores["success_untrained"] = max(self._success(*pair) for pair in (before, *mixed))
        return scores

    def success_in_training(self, agent: Agent, seed: int) -> float:
        """A point of the learning curve of the run with some seed. Its roles share a process."""
        rules = make_game(replace(self.rules.spec, relabel=seed))
        return self._success(*self._players(rules, agent, seed, isolated=False))

    def _success(self, speaker: Player, listener: Player) -> float:
        rng = np.random.default_rng(EPISODE_SEED)
        return float(play(speaker.rules, self.episodes, speaker, listener, rng).success.mean())

    def _players(
        self, rules: Game, agent: Agent, seed: int, isolated: bool
    ) -> tuple[Player, Player]:
        """The entry in its roles, and the teacher or a stranger in the other."""
        listener = agent
        if self.skill == STRANGER:
            # It is the policy of 0.3.0, which never changes. On paths, that is given nothing.
            game = replace(rules.spec, split="train")
            listener, _ = new_listener(agent, game, seed, given_routes=True)
        speaker = agent if SPEAKER in self.roles else None
        pair = player_for(rules, SPEAKER, speaker), player_for(rules, LISTENER, listener)
        return (Isolated(pair[0]), Isolated(pair[1])) if isolated and self.roles[1:] else pair

    def require_fit(self, agent: object) -> Entrant:
        """Refuse an agent that lacks a role, does not play on observations, or has another game."""
        if not isinstance(agent, Entrant) or type(agent) not in (PolicyAgent, NeuralAgent):
            raise InputError(
                f"an entry plays on its role's observations alone, which {type(agent).__name__}"
                " need not; give a `PolicyAgent` of your policies, or a trained `Policy`"
            )
        for role in self.roles:
            name = ROLE_NAMES[role]
            if in_role(agent, role) is None:
                raise InputError(f"{self.name} needs a {name.title()}; give the agent one")
            network = agent.part(name).network if isinstance(agent, NeuralAgent) else None
            if network is not None and not isinstance(network, Policy):
                raise InputError(f"its {name.title()} has no observations; train a `Policy`")
            if isinstance(network, GivenRoutePolicy):
                raise InputError("that policy calls the maze's search; leave out `given_routes`")
        ours, theirs = _conditions(GameSpec(**self.options)), _conditions(agent.game)
        for key in (key for key in ours | theirs if ours.get(key) != theirs.get(key)):
            raise InputError(
                f"this agent has {key}={theirs.get(key)!r:.80}, and {self.name} has"
                f" {key}={ours.get(key)!r:.80}; train it with TASKS[{self.name!r}].options, and"
                " give those to its PolicyAgent too"
            )
        if agent.game.relabel is None:
            raise InputError(
                f"this agent has no `relabel`, which {self.name} has; train it with"
                f" TASKS[{self.name!r}].options, and give those to its PolicyAgent too"
            )
        return agent

    def broken_rules(self, agent: Entrant, track: str, episodes: int) -> list[str]:
        """What tells against an agent that has played some episodes. Ours have a history too."""
        history = agent.history if isinstance(agent, NeuralAgent) else History()
        episodes = max(episodes, history.episodes)
        is_broken = {
            f"it played {episodes:,} episodes, of a budget of {self.budget:,}": episodes
            > self.budget,
            "it was supervised, or learned by its partner's gradient": (
                history.supervised and track == "reward"
            ),
            "a teacher or a partner from elsewhere gave it its language": (
                history.had_teacher and self.skill != FOLLOWING
            ),
            "it was trained on some of the test": any(
                own.split_seed != self.rules.spec.split_seed
                or trained_on([own], self.rules, "test").any()
                for own in splits_of(agent, self.rules)
            ),
        }
        return [reason for reason in is_broken if is_broken[reason]]


def _conditions(game: GameSpec) -> dict[str, object]:
    """What a pair could gain by changing. The reward and the form of observations are its own."""
    rules = make_game(game)
    world = game.built_world
    language = rules.language.definition()
    return (
        {"world": world.name, "language": language["name"]}
        | {key: getattr(world, key) for key in option_names(world)}
        | {
            key: getattr(game, key)
            for key in (
                "split",
                "split_seed",
                "split_sizes",
                "candidates",
                "exchanges",
                "report_vocab_size",
                "max_report_words",
            )
        }
        | {key: language[key] for key in language if key not in ("world", "name")}
        | {"holdout": game.world_settings.get("holdout", language.get("holdout"))}
        | {"max_words": rules.words.limit}
    )


def _invented(world: str, max_words: int, **options: object) -> dict[str, Any]:
    return {"world": world, **options, "vocab_size": 20, "max_words": max_words}


_ATTRIBUTES = _invented("attributes", 4, world_options={"attributes": 3, "values": 10})
_KEYS = _invented("maze-keys", 5, holdout=HELD_OUT)
_SHORT_PATHS = _invented("paths", 7, max_segments=3)
_TASKS: list[tuple[str, str, dict[str, Any], int, str, float]] = [
    ("follow-paths", FOLLOWING, {"language": "free-markers"}, 153_600, "ec4ebde2210b5db6", 0.001),
    ("follow-maze", FOLLOWING, {"world": "maze-dark"}, 153_600, "f6d727cb1d952d2a", 0.024),
    ("invent-paths", "inventing", _invented("paths", 11), 576_000, "ec4ebde2210b5db6", 0.001),
    ("invent-maze", "inventing", _invented("maze-dark", 5), 307_200, "f6d727cb1d952d2a", 0.024),
    ("compose-attributes", "composing", _ATTRIBUTES, 307_200, "536c0de26c42bcf8", 0.01),
    ("compose-keys", "composing", _KEYS, 307_200, "4c846a407c5ba19f", 0.066),
    ("dialogue", "dialogue", _invented("maze-dialogue", 5), 307_200, "eec7bab1043ace29", 0.012),
    ("stranger", STRANGER, _SHORT_PATHS, 307_200, "250df0dd61a3e058", 0.0092),
]
TASKS = {
    name: Task(name, skill, options | {"relabel": 0}, budget, digest, no_words)
    for name, skill, options, budget, digest, no_words in _TASKS
}
