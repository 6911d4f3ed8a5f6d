"""The checks that any grounded world gets, and those of a level of the maze."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Indices, Tokens, spread
from ...core.make import make_game
from ...core.players import AgentPlayer, Expert, Player, Script
from ...core.record import Episodes
from ...core.rollout import play
from ...core.spec import GameSpec
from ...core.state import LISTENER, ROLE_NAMES, SPEAKER, GameState
from ...core.step import started
from ...envs.pair_vector import vector_env
from ...io.usercode import require
from ...render.display import as_text
from ...render.scenes import scene_at, seen_by
from ...worlds import WorldLike
from ...worlds.grounded.game import GroundedGame
from ...worlds.maze.game import MazeGame
from ...worlds.maze.snapshot import Snapshot
from ...worlds.perceived import Situations, joined
from ...worlds.scene import Scene
from ...worlds.splits import SPLITS

EPISODES = 300
LEARNED = 3000
MOST_COLUMNS = 40
TOO_EASY = 0.9
"""A world is no test of a language if this share of its episodes is won without words."""


class GroundedProbe(ABC):
    """A world, with some episodes of each split."""

    CHECKS: tuple[str, ...] = (
        "episodes",
        "seeds",
        "storing",
        "splits",
        "winning",
        "secrets",
        "words",
        "pictures",
        "playing",
    )

    def __init__(self, world: WorldLike, options: Mapping[str, Any] | None) -> None:
        self._game: dict[str, Any] = {"world": world, "world_options": options}

    def episodes(self) -> None:
        self.rules = _rules_of(GameSpec(**self._game))
        self.drawn = {split: _sample(self.rules, split) for split in SPLITS}
        self.train = self.drawn["train"]

    def seeds(self) -> None:
        require(
            self._repeats_in(self.rules),
            "the same seed gives other episodes; draw all that is random from the `rng` that you"
            " are given, and keep nothing in `self` from one call to the next",
        )

    def storing(self) -> None:
        twin = _rules_of(GameSpec(**json.loads(json.dumps(self.rules.spec.to_dict()))))
        require(
            self._repeats_in(twin) or not self._repeats_in(self.rules),
            "made again, it has other episodes; let it depend on its arguments alone",
        )

    def _repeats_in(self, rules: GroundedGame) -> bool:
        first, second = (_play(own, _sample(own, "train"), Expert) for own in (self.rules, rules))
        return first.endings.tobytes() == second.endings.tobytes()

    @abstractmethod
    def splits(self) -> None:
        """Nothing that is held out comes up in training."""

    def winning(self) -> None:
        for split, situations in self.drawn.items():
            lost = ~_play(self.rules.without_slip(), situations, Expert).success
            (example,) = self.rules.engine.write(situations[lost.argmax(), None])
            require(
                not lost.any(),
                f"the experts lose {lost.sum()} of {EPISODES} {split} episodes, such as"
                f" {example!r}; {self.why_lost()}",
            )

    @abstractmethod
    def why_lost(self) -> str:
        """The likely fix, if experts lose."""

    @abstractmethod
    def secrets(self) -> None:
        """A role sees nothing that it should not."""

    def words(self) -> None:
        """The Listener needs to be told something, even if it learns its starts by heart.

        For a clue in its first view, it takes the walk that most often went with that clue.
        """
        from scipy.sparse import csr_array

        rules = self.rules.without_slip()
        known = rules.sample(LEARNED, "train", np.random.default_rng(len(SPLITS)))
        walked = _play(rules, known, Expert).by_round.walked
        walks, kinds = np.unique(walked, axis=0, return_inverse=True)
        view = rules.observe(started(rules, joined([known, self.train])), LISTENER)
        parts = {name: part.reshape(len(part), -1).astype(float) for name, part in view.items()}
        parts = {name: part for name, part in parts.items() if np.ptp(part, axis=0).any()}
        nothing = np.zeros((LEARNED + EPISODES, 1))
        clues = [("", nothing), *parts.items(), ("all", np.hstack([nothing, *parts.values()]))]
        for name, part in parts.items():
            clues += [(name, part[:, [n]]) for n in spread(part.shape[1], MOST_COLUMNS)]
        for name, clue in clues:
            seen = np.unique(clue, axis=0, return_inverse=True)[1].ravel()
            shape = seen.max() + 1, len(walks)
            counts = csr_array((np.ones(LEARNED), (seen[:LEARNED], kinds.ravel())), shape)
            usual = walks[counts.argmax(axis=1)[seen[LEARNED:]]]
            players = Script(rules, SPEAKER), Wanderer(rules, LISTENER, usual)
            won = play(rules, self.train, *players, np.random.default_rng(0)).success.mean()
            what = "all that it sees" if name == "all" else repr(name)
            fault = f"a deaf Listener that goes by {what}" if name else "one and the same walk"
            fix = "draw the goal apart from that" if name else "let the goal vary more"
            require(won < TOO_EASY, f"{fault} wins {won:.0%} of the episodes; {fix}")

    def scenes(self) -> Iterator[Scene]:
        """One episode at its start, and after the teacher's walks and after random ones."""
        rules = self.rules
        rng = np.random.default_rng(0)
        yield scene_at(rules, Episodes.of(rules, started(rules, self.train[:1])), 0)
        at_random = rng.choice(rules.moves.symbols, (1, rules.rounds, rules.moves.limit))
        for listener in (AgentPlayer(rules, LISTENER), Wanderer(rules, LISTENER, at_random)):
            played = play(rules, self.train[:1], AgentPlayer(rules, SPEAKER), listener, rng)
            yield scene_at(rules, played, 0)

    def shows(self, role: int, change: Callable[[Any], Any]) -> bool:
        """Whether a role's picture or text changes when a scene's situation does."""
        from ...render.picture import draw

        for scene in self.scenes():
            seen = seen_by(ROLE_NAMES[role], scene)
            other = replace(seen, situation=change(seen.situation))
            if as_text(seen) != as_text(other) or not np.array_equal(draw(seen), draw(other)):
                return True
        return False

    def pictures(self) -> None:
        from ...render.picture import draw

        for scene in self.scenes():
            draw(scene, scene.now._replace(moves=len(scene.moves) / 2))
            as_text(scene)

    def playing(self) -> None:
        """Each mode of observation stays within its space, whatever is done."""
        rng = np.random.default_rng(0)
        for mode in self.modes():
            env = vector_env(8, observation=mode, **self._game)
            observations, _ = env.reset(seed=0)
            for _ in range(self.rules.words.limit + self.rules.moves.limit):
                for agent, seen in observations.items():
                    require(
                        env.observation_space(agent).contains(seen),
                        f"with `observation={mode!r}`, what {agent} sees is outside its space; keep"
                        " its numbers within 32 bits",
                    )
                actions = env.expert_action()
                for own, output in zip(actions.values(), self.rules.outputs, strict=False):
                    is_stray = rng.random(len(own)) < 0.3
                    own[is_stray] = rng.integers(output.actions, size=is_stray.sum())
                observations = env.step(actions)[0]

    @abstractmethod
    def modes(self) -> list[str]:
        """The modes of observation that the world has."""


class Wanderer(Script):
    """It makes given moves, and reports nothing."""

    def take_turn(
        self, state: GameState, turn: int, rows: Indices, rng: np.random.Generator
    ) -> Tokens:
        return super().take_turn(state, turn, rows, rng)[:, : None if turn == LISTENER else 0]


def _rules_of(game: GameSpec) -> GroundedGame:
    rules = make_game(game)
    assert isinstance(rules, GroundedGame)
    return rules


def _sample(rules: GroundedGame, split: str) -> Situations:
    return rules.sample(EPISODES, split, np.random.default_rng(SPLITS.index(split)))


def _play(rules: GroundedGame, situations: Situations, kind: type[Player]) -> Episodes:
    players = kind(rules, SPEAKER), kind(rules, LISTENER)
    return play(rules, situations, *players, np.random.default_rng(0))


# Checks of a level of the maze.


FEWEST_LAYOUTS = 5


class MazeProbe(GroundedProbe):
    """The tiles decide what is seen, so most faults lie in the generator or in a user's picture."""

    rules: MazeGame

    def why_lost(self) -> str:
        return "change maps only through the methods of `maps`, or give more `rounds`"

    def splits(self) -> None:
        """No map has the same tiles of `split_by` in two splits."""
        maze = self.rules.world
        if maze.split_by is not None and not maze.split_by:
            return
        named = [maze.tile_set.kind_of(name) for name in maze.split_by or maze.tile_set.names]
        layouts = {
            split: {(kinds * np.isin(kinds, named)).tobytes() for kinds in maps["kinds"]}
            for split, maps in self.drawn.items()
        }
        for split in ("valid", "test"):
            require(
                not layouts[split] & layouts["train"],
                f"a {split} map is a training map too; keep `tiles` and `split_by` as they are",
            )
            require(
                len(layouts[split]) >= FEWEST_LAYOUTS,
                f"the {split} split has only {len(layouts[split])} different maps, which say little"
                " of a learner; let `generate` vary more, or name more tiles in `split_by`",
            )

    def secrets(self) -> None:
        for role, name in enumerate(ROLE_NAMES):
            require(
                not self.shows(role, partial(self._without_secrets, name)),
                f"the {name.title()}'s picture shows the goal or a tile that it cannot see; let"
                " `draw` and `draw_text` heed `scene.viewer`",
            )

    def _without_secrets(self, role: str, snapshot: Snapshot) -> Snapshot:
        """An episode that looks the same to a role: without its hidden tiles, with other goals."""
        maze = self.rules.world
        maps = [snapshot.kinds(maze, role, moves) for moves in range(len(snapshot.maps))]
        goals = list(snapshot.goals)
        if role != maze.told:
            is_target = maze.tile_set.is_target[snapshot.kinds(maze, None, 0)]
            goals[0] = next(
                (c for c in np.flatnonzero(is_target).tolist() if c not in goals), goals[0]
            )
        else:  # It may be told their names, which a picture looks up on the first map.
            maps[0][goals] = snapshot.wanted
        return snapshot._replace(goals=tuple(goals), maps=tuple(kinds.tobytes() for kinds in maps))

    def words(self) -> None:
        maze = self.rules.world
        tiles = maze.tile_set
        is_hidden = tiles.seen[LISTENER] != np.arange(tiles.kinds)
        counts = tiles.is_target[self.train["kinds"]].sum(axis=1)
        is_known = (counts == 1) | (maze.told == "listener")
        needs_help = (is_hidden & (tiles.is_target | tiles.ends))[self.train["kinds"]].any(axis=1)
        require(
            (is_known & ~needs_help).mean() < TOO_EASY,
            "the Listener knows the goal when it sees it, and so can search for it without words;"
            " put several targets on a map, or give them `seen_by='speaker'`",
        )
        super().words()

    def modes(self) -> list[str]:
        return ["onehot", "dict", "tokens", "text", "pixels"]
