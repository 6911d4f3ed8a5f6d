"""A view as a flat vector of floats."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ..arrays import Tokens, as_array
from .rules import FIRST_ACTION, Output, Rules
from .views import Decoded, Surroundings, View

MY_TURN, SPENT, HEADER = 2, 3, 4
"""Places in a one-hot observation, after one for each role."""
Observation = NDArray[np.float32]
FEW_SYMBOLS = 32


class OneHot:
    """The role, its turn, its steps, the trajectory and the utterance.

    A grounded world adds the round, the steps left for the report, the report and the cells. The
    referential game adds each candidate.
    """

    def __init__(self, rules: Rules, with_cells: bool = True) -> None:
        self._moves = _Block(rules.moves, HEADER)
        self._words = _Block(rules.words, self._moves.stop)
        self._report = _Block(rules.reports, self._words.stop + 2)
        self.size = self._words.stop
        self.starts = self._words.start, self._moves.start
        """By role, where its own output begins."""
        self._limits = [output.limit for output in rules.outputs]
        self._rounds = rules.rounds
        self._candidates = []
        for _ in range(rules.spec.candidates or 0):
            self._candidates.append(_Block(rules.moves, self.size))
            self.size = self._candidates[-1].stop
        if rules.grounded:
            self._features = rules.grounded.cell_features[:, : None if with_cells else 0].copy()
            self.size = self._report.stop + max(rules.grounded.sides) ** 2 * self._features.shape[1]

    def space(self, role: int) -> "spaces.Space[Any]":
        return spaces.Box(0, 1, (self.size,), np.float32)

    def encode(self, view: View) -> Observation:
        """[episodes, size]."""
        observations = np.empty((len(view.steps), self.size), np.float32)
        observations[:, view.role] = 1
        observations[:, 1 - view.role] = 0
        observations[:, MY_TURN] = view.my_turn
        observations[:, SPENT] = view.steps / self._limits[view.role]
        self._moves.write(observations, view.trajectory)
        self._words.write(observations, view.utterance)
        if view.surroundings:
            self._write_surroundings(observations, view.surroundings)
        if view.candidates is not None:
            for block, tokens in zip(self._candidates, view.candidates.swapaxes(0, 1), strict=True):
                block.write(observations, tokens)
        return observations

    def _write_surroundings(self, observations: Observation, seen: Surroundings) -> None:
        observations[:, self._words.stop] = seen.round / self._rounds
        observations[:, self._words.stop + 1] = seen.report_steps / max(1, self._limits[-1])
        self._report.write(observations, seen.report)
        block = observations[:, self._report.stop :]
        used = seen.cells.shape[1] * self._features.shape[1]
        block[:, :used] = self._features.take(seen.cells, axis=0).reshape(len(block), used)
        block[:, used:] = 0

    def decode(self, observation: Observation) -> Decoded:
        """The token ids in an observation or a batch of them."""
        observation = as_array(observation)
        return Decoded(self._moves.read(observation), self._words.read(observation))


class _Block:
    """The part of an observation that holds one role's output: a one-hot vector for each place."""

    def __init__(self, output: Output, start: int) -> None:
        self._output = output
        self._width = len(output.symbols)
        self.start = start
        self.stop = start + output.limit * self._width
        self._table: Observation | None = None
        """Each token's one-hot vector. Looking those up is the faster way while they are short."""
        if self._width <= FEW_SYMBOLS:
            self._table = (output.columns[:, None] == np.arange(self._width)).astype(np.float32)

    def write(self, observations: Observation, tokens: Tokens) -> None:
        """Show [rows, limit] tokens in [rows, size] observations."""
        block = observations[:, self.start : self.stop]
        if self._table is not None:
            block[:] = self._table.take(tokens, axis=0).reshape(block.shape)
            return
        block[:] = 0
        rows, places = np.nonzero(tokens)
        block[rows, places * self._width + self._output.columns[tokens[rows, places]]] = 1

    def read(self, observations: Observation) -> Tokens:
        """The inverse of `write`, for any leading dimensions."""
        shape = *observations.shape[:-1], self._output.limit, self._width
        hot = observations[..., self.start : self.stop].reshape(shape)
        tokens = self._output.tokens[FIRST_ACTION + hot.argmax(axis=-1)]
        return np.asarray(tokens * hot.any(axis=-1))
