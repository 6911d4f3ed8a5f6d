"""The grounded game: the agents perceive a world, which the Listener's moves change."""

from abc import abstractmethod
from itertools import islice
from typing import Any

import numpy as np

from ...arrays import Indices, Mask, Tokens
from ...core.game import Game, View
from ...core.parts import Count, Numbers, Part, Symbols
from ...core.spec import GameSpec
from ...core.state import END, FIRST_ACTION, LISTENER, REPORT, GameState, Output
from ...errors import InputError
from ...languages.base import world_of
from ..perceived import Engine, Meanings, Perceived, Situations, joined
from ..splits import SPLITS
from . import GroundedWorld
from .engine import WorldEngine

MOST_AHEAD = 2048
TEST_EPISODES = 1000
PRESET: dict[str, dict[str, Any]] = {
    "always": {"teacher_forcing": 0.9},
    "imitation": {"updates_an_epoch": 40},
    "gumbel": {"updates_an_epoch": 100, "max_words": 5},
    "autoencoder": {"updates_an_epoch": 80, "max_words": 5},
    "reward": {
        "updates_an_epoch": 80,
        "max_words": 5,
        "batch_size": 32,
        "samples": 4,
        "entropy_bonus": 0.02,
        "positive_signalling": 0.1,
    },
}


class GroundedGame(Game):
    """An episode lasts for several rounds, and is won by a walk that ends on the goal.

    Attributes:
        default_meanings: What the metrics take for an utterance's meaning, unless a user chooses.
    """

    world: Perceived
    default_meanings = "route"

    def __init__(self, spec: GameSpec, engine: Engine, moves: Output | None = None) -> None:
        world = spec.built_world
        assert isinstance(world, Perceived)
        unused: dict[str, object] = {"length_weights": spec.length_weights not in (None, "even")}
        if moves is None:  # It has no items.
            unused |= {key: getattr(spec, key) for key in ("zipf", "frequencies", "candidates")}
        for name in filter(unused.get, unused):
            raise InputError(f"{world.name} has no list of trajectories; leave out `{name}`")
        reports = _reports_of(spec, world)
        super().__init__(spec, reports=reports, rounds=world.rounds, moves=moves)
        self.engine = engine
        self.dtype = engine.dtype
        self.can_fail = engine.can_fail
        self._ahead: Situations = np.zeros(0, self.dtype)
        self._drawn_by: np.random.Generator | None = None
        self._batch_size = 0

    def preset(self, way: str) -> dict[str, Any]:
        return super().preset(way) | PRESET["always"] | PRESET[way]

    def sample(self, count: int, split: str, rng: np.random.Generator) -> Situations:
        """New episodes of any split."""
        if split == "valid" and not self.has_validation:
            raise InputError("`split_sizes` leaves no valid split; use train or test")
        return self.engine.sample(count, self.spec.split_named(split), rng)

    def sample_to_learn(self, count: int, rng: np.random.Generator) -> Situations:
        """New episodes of the game's split, each as often as it comes up outside a test."""
        return self.sample(count, self.spec.split, rng)

    @property
    def holds_out(self) -> bool:
        return super().holds_out and (self.world.split_by is None or len(self.world.split_by) > 0)

    def test_episodes(self, most: int | None, rng: np.random.Generator) -> Situations:
        return self.sample(most or TEST_EPISODES, self.spec.split, rng)

    def write(self, situations: Situations) -> list[Any]:
        return self.engine.write(situations)

    def topics(self, most: int, rng: np.random.Generator) -> Situations:
        """Episodes of every split, in which to ask a Speaker in order to explain its language."""
        sizes = self.spec.split_named("train").sizes
        counts = {split: round(most * size) for split, size in zip(SPLITS, sizes, strict=True)}
        counts["train"] = most - counts["valid"] - counts["test"]
        splits = (split for split in counts if counts[split] and self.can_play(split))
        return joined([self.sample(counts[split], split, rng) for split in splits])

    def distinct(self, situations: Situations) -> Indices:
        """Those of some episodes on which a language is measured."""
        return np.arange(len(situations))

    @abstractmethod
    def independent(self, situations: Situations) -> int:
        """How many of the things that a split holds out come up in some episodes."""

    def meanings(self, situations: Situations, routes: Tokens) -> Meanings:
        """What a first utterance may be about, given the teacher's first routes."""
        texts = self.language.vocabulary.decode(routes)
        moves: list[dict[str, object]] = [
            {f"move {n}": move for n, move in enumerate(text.split(), 1)} for text in texts
        ]
        spoken_of = world_of(self.language)
        return {
            "route": spoken_of.named_features(texts) if spoken_of.actions else moves,
            "first move": [dict(islice(row.items(), 1)) for row in moves],
            **self.engine.meanings_of(situations),
        }

    def draw(self, count: int, rng: np.random.Generator) -> Situations:
        """Each generator's situations are drawn ahead in growing batches, so resets are cheap."""
        if rng is not self._drawn_by:
            self._drawn_by = rng
            self._ahead = self._ahead[:0]
            self._batch_size = 0
        drawn, self._ahead = self._ahead[:count], self._ahead[count:]
        if missing := count - len(drawn):
            self._batch_size = max(count, min(4 * self._batch_size, MOST_AHEAD))
            fresh = self.sample_to_learn(self._batch_size, rng)
            drawn, self._ahead = joined([drawn, fresh[:missing]]), fresh[missing:]
        return drawn

    def parse(self, texts: list[Any], rng: np.random.Generator) -> Situations:
        return joined([self.engine.parse(text, rng) for text in texts])

    def distance(self, situations: Situations) -> Indices:
        return self.engine.distances(situations, np.arange(len(situations)))

    def plan(self, state: GameState, rows: Indices) -> Tokens:
        return self.moves.fitted(self.engine.plan(state.situation, rows, state.report_heard[rows]))

    def act(self, state: GameState, rows: Indices, moves: Tokens, rng: np.random.Generator) -> None:
        """A walk that loses its episode is cut off there."""
        going = np.arange(len(rows))
        for made, actions in enumerate(moves.T, 1):
            going = going[actions[going] != 0]
            if not len(going):
                break
            self.engine.move(state.situation, rows[going], actions[going], rng)
            if self.can_fail and made < moves.shape[1]:
                is_lost = self.has_failed(state, rows[going])
                lost = rows[going[is_lost]]
                state.walk[lost, made:] = 0
                state.lengths[LISTENER][lost] = state.steps[LISTENER][lost] = made
                going = going[~is_lost]

    def progress(self, state: GameState, rows: Indices) -> Indices:
        left = self.engine.distances(state.situation, rows)
        return np.asarray(np.maximum(state.target_length[rows] - left, 0))

    def success(self, state: GameState, rows: Indices) -> Mask:
        return np.asarray(self.engine.distances(state.situation, rows) == 0)

    def has_failed(self, state: GameState, rows: Indices) -> Mask:
        return self.engine.has_failed(state.situation, rows)

    @abstractmethod
    def sight(self, role: int) -> dict[str, Part]:
        """The form of what the engine lets a role perceive."""

    def parts(self, role: int) -> dict[str, Part]:
        left = [f"steps left to report: {steps}" for steps in range(self.reports.limit + 1)]
        exchanges = [f"exchanges left: {n}" for n in range(self.spec.exchanges)]
        return super().parts(role) | {
            **({"exchanges": Count(exchanges)} if exchanges[1:] else {}),
            "round": Count([f"round: {n + 1} of {self.rounds}" for n in range(self.rounds + 1)]),
            "report_steps": Count(left if self.is_two_way else ["", ""]),
            "report": Symbols("report", self.reports),
            **self.sight(role),
        }

    def observe(self, state: GameState, role: int) -> View:
        """The Speaker is shown no target. It has to find the route by itself."""
        view = super().observe(state, role) | self.engine.perceive(state.situation, role)
        view["round"] = state.round
        if self.spec.exchanges > 1:
            view["exchanges"] = np.maximum(self.spec.exchanges - 1 - state.round, 0)
        if role == LISTENER:
            left = self.reports.limit - state.steps[REPORT]
            return view | {"report_steps": left * (state.turn == REPORT), "report": state.report}
        view["trajectory"] = np.zeros_like(state.target)
        report = self.as_observed(REPORT, state.report_heard)
        return view | {"report_steps": np.zeros_like(state.round), "report": report}

    def scenery(self, situation: np.void, moves: int) -> dict[str, Any]:
        return self.engine.scenery(situation, moves)

    def teach(self, state: GameState, rows: Indices, rng: np.random.Generator | None) -> Tokens:
        """With no route to tell, the teacher is silent."""
        said = np.zeros((len(rows), self.words.limit), np.int32)
        known = np.flatnonzero(state.target[rows, 0])
        said[known] = self.words.fitted(super().teach(state, rows[known], rng))
        return said

    def report(self, state: GameState, rows: Indices) -> Tokens:
        """A teacher that knows the whole state has nothing to ask."""
        return np.zeros((len(rows), 0), np.int32)

    def remainder(self, state: GameState, rows: Indices) -> Tokens:
        return self.engine.remainder(state.situation, rows, state.target[rows])

    def right_actions(self, state: GameState, rows: Indices) -> Mask:
        """Any move that shortens the way or, on the goal, ending the walk."""
        right = np.zeros((len(rows), max(self.moves.actions, self.reports.actions)), bool)
        right[:, FIRST_ACTION : self.moves.actions] = self.engine.shortens(state.situation, rows)
        right[:, END] = ~right.any(axis=1)
        right[self.only_listens(state.round[rows]), END : self.moves.actions] = True
        return right


def _reports_of(spec: GameSpec, world: Perceived) -> Output:
    """The world's reports or, with `exchanges`, questions that are as large as an utterance."""
    words, limit = tuple(world.report_words), world.report_limit
    count = len(words)
    if not words and (spec.exchanges > 1 or spec.report_vocab_size or spec.max_report_words):
        speaker = spec.built_language.speaker
        count, limit = len(speaker.symbols), speaker.limit
    count = spec.report_vocab_size or count
    if count != len(words) or not spec.built_language.has_teacher:
        words = tuple(f"r{n + 1}" for n in range(count))  # They mean what the agents make them.
    return Output.of_names(words, spec.max_report_words or limit)


class WorldGame(GroundedGame):
    """The game of a `GroundedWorld`."""

    episode_name = "state"
    can_ask = True
    engine: WorldEngine

    def __init__(self, spec: GameSpec) -> None:
        assert isinstance(spec.built_world, GroundedWorld)
        super().__init__(spec, WorldEngine(spec.built_world))
        is_split = spec.built_world.split_by is None or len(spec.built_world.split_by)
        self.drawn_in = spec.built_world.name if is_split else ""

    def independent(self, situations: Situations) -> int:
        if not self.drawn_in:
            return len(situations)
        return len(np.unique(self.engine.identities(situations["start"]), axis=0))

    def sight(self, role: int) -> dict[str, Part]:
        return {name: Numbers(name, form) for name, form in self.engine.states.forms[role].items()}
