"""The grounded game: the agents perceive a world, which the Listener's moves change."""

from typing import Any

import numpy as np

from ...arrays import Indices, Mask, Tokens
from ...errors import InputError
from ...worlds.grounded import GroundedWorld, Situations
from ..parts import Cells, Count, Part, Symbols
from ..rules import Rules, View
from ..spec import GameSpec
from ..state import GameState
from ..turns import END, FIRST_ACTION, LISTENER, REPORT, Output

MOST_AHEAD = 2048


class Grounded(Rules):
    """An episode lasts for several rounds, and is won by a walk that ends on the goal."""

    episode_name = "map"
    world: GroundedWorld

    def __init__(self, spec: GameSpec) -> None:
        unused = {"holdout": spec.holdout, "zipf": spec.zipf, "candidates": spec.candidates}
        unused["length_weights"] = spec.length_weights not in (None, "even")
        for name in filter(unused.get, unused):
            raise InputError(f"a maze draws maps and not trajectories; leave out `{name}`")
        world = spec.built_world
        assert isinstance(world, GroundedWorld)
        reports = Output.of_names(world.report_words, world.report_limit)
        super().__init__(spec, reports=reports, rounds=world.rounds)
        self.dtype = world.dtype
        self._ahead: Situations = np.zeros(0, self.dtype)
        self._drawn_by: np.random.Generator | None = None
        self._batch_size = 0

    def draw(self, count: int, rng: np.random.Generator) -> Situations:
        """Each generator's situations are drawn ahead in growing batches, so resets are cheap."""
        if rng is not self._drawn_by:
            self._drawn_by = rng
            self._ahead = self._ahead[:0]
            self._batch_size = 0
        if len(self._ahead) < count:
            self._batch_size = max(count, min(4 * self._batch_size, MOST_AHEAD))
            fresh = self.world.sample(self._batch_size, self.spec.split, self.spec.split_seed, rng)
            self._ahead = np.concatenate([self._ahead, fresh])
        drawn, self._ahead = self._ahead[:count], self._ahead[count:]
        return drawn

    def parse(self, texts: list[Any], rng: np.random.Generator) -> Situations:
        return np.concatenate([self.world.parse(text) for text in texts])

    def distance(self, situations: Situations) -> Indices:
        return self.world.distances(situations, np.arange(len(situations)))

    def plan(self, state: GameState, rows: Indices) -> Tokens:
        return self.moves.fitted(self.world.plan(state.situation, rows, state.report_heard[rows]))

    def act(self, state: GameState, rows: Indices, moves: Tokens, rng: np.random.Generator) -> None:
        for actions in moves.T:
            going = np.flatnonzero(actions)
            if len(going):
                self.world.move(state.situation, rows[going], actions[going], rng)

    def progress(self, state: GameState, rows: Indices) -> Indices:
        left = self.world.distances(state.situation, rows)
        return np.asarray(np.maximum(state.target_length[rows] - left, 0))

    def success(self, state: GameState, rows: Indices) -> Mask:
        return np.asarray(self.world.distances(state.situation, rows) == 0)

    def parts(self, role: int) -> dict[str, Part]:
        world = self.world
        left = [f"steps left to report: {steps}" for steps in range(self.reports.limit + 1)]
        return super().parts(role) | {
            "round": Count([f"round: {n + 1} of {self.rounds}" for n in range(self.rounds + 1)]),
            "report_steps": Count(left if self.is_two_way else ["", ""]),
            "report": Symbols("report", self.reports),
            "cells": Cells(world.sides[role], world.cell_features, world.cell_letters, world.tiles),
        }

    def observe(self, state: GameState, role: int) -> View:
        """The Speaker is shown no target. It has to find the route by itself."""
        view = super().observe(state, role)
        view["round"] = state.round
        view["cells"] = self.world.perceive(state.situation, role)
        if role == LISTENER:
            left = self.reports.limit - state.steps[REPORT]
            return view | {"report_steps": left * (state.turn == REPORT), "report": state.report}
        view["trajectory"] = np.zeros_like(state.target)
        return view | {"report_steps": np.zeros_like(state.round), "report": state.report_heard}

    def scenery(self, situation: np.void, moves: int) -> dict[str, Any]:
        return {"situation": self.world.snapshot(situation, moves)}

    def teach(self, state: GameState, rows: Indices, rng: np.random.Generator) -> Tokens:
        """With no route to tell, the teacher is silent."""
        said = np.zeros((len(rows), self.words.limit), np.int32)
        known = np.flatnonzero(state.target[rows, 0])
        said[known] = self.words.fitted(super().teach(state, rows[known], rng))
        return said

    def report(self, state: GameState, rows: Indices) -> Tokens:
        return self.world.report(state.situation, rows)

    def remainder(self, state: GameState, rows: Indices) -> Tokens:
        return self.world.remainder(state.situation, rows, state.target[rows])

    def right_actions(self, state: GameState, rows: Indices) -> Mask:
        """Any move that shortens the way or, on the goal, ending the walk."""
        right = np.zeros((len(rows), max(self.moves.actions, self.reports.actions)), bool)
        right[:, FIRST_ACTION : self.moves.actions] = self.world.shortens(state.situation, rows)
        right[:, END] = ~right.any(axis=1)
        return right

    def whereabouts(self, state: GameState, rows: Indices) -> Indices:
        if not self.is_two_way:
            return super().whereabouts(state, rows)
        return self.world.whereabouts(state.situation, rows)
