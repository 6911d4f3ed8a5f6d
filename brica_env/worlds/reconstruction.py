"""The paper's game: the Speaker sees a meaning, and the Listener has to rebuild it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import (
    Floats,
    Hashes,
    Indices,
    Mask,
    RowIndex,
    Tokens,
    lengths,
    row_hashes,
    text_hashes,
    widen,
)
from ..core.game import Game, Targets
from ..core.pressures import (
    Frequencies,
    LengthWeights,
    by_length,
    checked_length_weights,
    given_weights,
    zipf_weights,
)
from ..core.spec import GameSpec
from ..core.state import GameState, Output
from ..errors import InputError
from ..languages.base import Corpus, Task
from ..languages.holdout import selected
from ..vocabulary import FIRST_SYMBOL
from .perceived import Situations

PRESET: dict[str, dict[str, Any]] = {
    "imitation": {"updates_an_epoch": 40},
    "gumbel": {"updates_an_epoch": 100},
    "autoencoder": {"updates_an_epoch": 70},
    "reward": {
        "updates_an_epoch": 300,
        "batch_size": 64,
        "samples": 8,
        "entropy_bonus": 0.03,
        "positive_signalling": 0.01,
        # A stop pays far more than a move, so a Listener must be kept trying longer walks.
        "move_entropy_bonus": 0.1,
        "discount": 0.3,
    },
}
SHORT_TARGET = 5
"""Where no target has more symbols than this, a language is found in a few hundred updates."""


class ReconstructionGame(Game):
    """An episode is one round, about a row of the split's corpus.

    Attributes:
        corpus: The split.
        frequencies: How often each of its rows comes up.
    """

    episode_name = "trajectory"
    lists_meanings = True
    topics_are = "about meanings of all the splits, in {world}"
    _left_out: Mask | None = None

    def __init__(self, spec: GameSpec, answers: Output | None = None) -> None:
        super().__init__(spec, answers)
        # The row is -1 for a target that was not drawn.
        self.dtype = np.dtype([("target", np.int32, (self.moves.limit,)), ("row", np.intp)])
        # Where one wrong move loses the episode, learning that a move was right is of no use.
        if self.reward == "graded" and self.world.is_exact:
            self.advance = 0.5 / self.moves.limit
        self._weigh(checked_length_weights(spec.length_weights), None)

    def epoch_size(self, batch_size: int) -> int:
        return len(self.corpus.meanings)

    def preset(self, way: str) -> dict[str, Any]:
        is_short = self.moves.limit <= SHORT_TARGET
        return super().preset(way) | PRESET[way] | ({"updates_an_epoch": 40} if is_short else {})

    @cached_property
    def task(self) -> Task:
        return self.spec.task_of()

    @cached_property
    def corpus(self) -> Corpus:
        return self.task.corpus(self.spec.split)

    @cached_property
    def _index(self) -> RowIndex:
        return RowIndex(self.corpus.meanings)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out what is as large as the corpus, and follows from the rest."""
        large = "task", "corpus", "frequencies", "_index", "_candidates"
        return {key: value for key, value in vars(self).items() if key not in large}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._weigh(*self._curriculum)

    def draw(self, count: int, rng: np.random.Generator) -> Situations:
        rows = self.frequencies.draw(count, rng)
        return self.situations_of(self.corpus.meanings.take(rows, axis=0), rows)

    def parse(self, texts: list[Any], rng: np.random.Generator) -> Situations:
        targets = np.concatenate([self.moves.fitted(self.language.meaning(text)) for text in texts])
        return self.around(targets, rng, self.spec.split)

    def test_episodes(self, most: int | None, rng: np.random.Generator) -> Situations:
        rows = np.sort(rng.permutation(self.measured_rows(self.corpus))[:most])
        return self.around(self.corpus.meanings[rows], rng, self.spec.split)

    def write(self, situations: Situations) -> list[Any]:
        return self.walk_texts(situations, situations["target"])

    def every_meaning(self) -> Tokens:
        """Those of all the splits."""
        corpora = filter(None, (getattr(self.task, split) for split in self.splits))
        return np.concatenate([widen(corpus.meanings, self.moves.limit) for corpus in corpora])

    def around(self, targets: Tokens, rng: np.random.Generator, split: str) -> Situations:
        """Episodes with given targets, which are meanings of a split."""
        return self.situations_of(targets)

    def situations_of(self, targets: Tokens, rows: Indices | int = -1) -> Situations:
        """Situations that hold nothing but their targets."""
        situations = np.zeros(len(targets), self.dtype)
        situations["target"][:, : targets.shape[1]] = targets
        situations["row"] = rows
        return situations

    @property
    def has_validation(self) -> bool:
        return self.task.valid is not None

    def summary(self, method: str) -> list[str]:
        task = self.task
        lines = [
            f"The {split} split has too few meanings to pick among; it is not measured."
            for split in self.splits[1:]
            if getattr(task, split) and not self.can_play(split)
        ]
        rows = len(task.train.meanings)
        return [*lines, f"{self.language.name}: {rows:,} training trajectories, {method}"]

    def measured_rows(self, corpus: Corpus) -> Indices:
        """The rows of a split on which agents are evaluated."""
        rows = np.arange(len(corpus.meanings))
        return rows if self._left_out is None else rows[~self._left_out]

    def leave_out(self, rows: Mask) -> bool:
        """Among candidates, a Listener could tell those that it knows from the target."""
        self._left_out = rows
        return not (rows.all() or self.spec.candidates)

    def keys_of(self, split: str) -> Hashes:
        """Its trajectories and, in a corpus such as SCAN's, its utterances."""
        corpus = self.task.corpus(split)
        symbols = self.language.vocabulary.symbols
        hashes = np.append(np.zeros(FIRST_SYMBOL, np.uint64), text_hashes(symbols))
        keys = [row_hashes(hashes[corpus.meanings])]  # type: ignore[arg-type]
        if self.language.by_line:
            rows = np.arange(len(corpus.meanings))
            said = corpus.sample(rows, 1, np.random.default_rng(0))[:, 0]
            keys.append(~row_hashes(hashes[said]))  # type: ignore[arg-type]
        return np.column_stack(keys)

    def set_targets(self, length_weights: LengthWeights | None, targets: Targets | None) -> None:
        kept = None if targets is None else self._rows_of(targets)
        self._weigh(checked_length_weights(length_weights), kept)

    def _weigh(self, by_lengths: str | tuple[float, ...] | None, kept: Mask | None) -> None:
        meanings = self.corpus.meanings
        weights = self._own_weights()
        Frequencies(len(meanings), weights)  # It refuses weights that are all 0.
        if by_lengths is not None or (kept is not None and not kept.all()):
            weights = np.ones(len(meanings)) if weights is None else weights / weights.sum()
            weights = weights if kept is None else kept * weights
            weights = by_length(weights, self.world.lengths(meanings), by_lengths)
        self._use(Frequencies(len(meanings), weights))
        self._curriculum = by_lengths, kept

    def _own_weights(self) -> Floats | None:
        """Those of `frequencies` or `zipf`. The rows of one meaning share its weight."""
        spec = self.spec
        if spec.frequencies is None:
            return zipf_weights(len(self.corpus.meanings), spec.zipf, spec.split_seed)
        names = self.language.trajectories()
        places = {name: place for place, name in enumerate(names)}
        texts = self.language.vocabulary.decode(self.corpus.meanings)
        rows = np.array([places[text] for text in texts])
        weights = given_weights(spec.frequencies, names, rows, lambda: texts)
        return np.asarray(weights / np.bincount(rows)[rows])

    def _use(self, frequencies: Frequencies) -> None:
        self.frequencies = frequencies

    def _rows_of(self, targets: Targets) -> Mask:
        vocabulary = self.language.vocabulary
        meanings = self.corpus.meanings
        if callable(targets):
            targets = selected(vocabulary.decode(meanings), targets, "trajectories")
        is_many = isinstance(targets, Iterable) and not isinstance(targets, str)
        texts: list[Any] = list(targets) if is_many else [targets]
        if not texts:
            raise InputError(f"that leaves no target in the {self.spec.split} split; keep some")
        found, rows = self._index.find(vocabulary.encode(texts, self.moves.symbols))
        missing = np.setdiff1d(np.arange(len(texts)), found)
        if len(missing):
            raise InputError(
                f"{texts[missing[0]]!r} is not in the {self.spec.split} split; leave it out, or"
                " give a function, which chooses among the split's own"
            )
        return np.isin(np.arange(len(meanings)), rows)

    def distance(self, situations: Situations) -> Indices:
        return lengths(situations["target"])

    def plan(self, state: GameState, rows: Indices) -> Tokens:
        return np.asarray(state.situation["target"][rows])

    def progress(self, state: GameState, rows: Indices) -> Indices:
        return self.world.progress(state.target.take(rows, 0), state.walk.take(rows, 0))

    def success(self, state: GameState, rows: Indices) -> Mask:
        return self.world.success(state.target.take(rows, 0), state.walk.take(rows, 0))

    def teach(self, state: GameState, rows: Indices, rng: np.random.Generator | None) -> Tokens:
        """By row, since in a table the same meaning can have utterances in another split."""
        if rng is None:
            return self._likeliest(state.target[rows])
        drawn = state.situation["row"][rows]
        if drawn.min() < 0:
            return super().teach(state, rows, rng)
        return self.corpus.sample(drawn, 1, rng)[:, 0]

    def _likeliest(self, targets: Tokens) -> Tokens:
        width = self.language.speaker.limit
        said = widen(self.language.speak(targets), width)
        if self.corpus.deterministic:
            found, rows = self._index.find(targets)
            said[found] = widen(self.corpus.sample(rows, 1, np.random.default_rng(0))[:, 0], width)
        return said
