"""A game made ready to play: its language, its targets, its channel and each role's limits."""

from typing import Any

import numpy as np

from ..arrays import Indices, Tokens, as_array, distinct_rows, widen
from ..errors import InputError
from ..languages.base import Agent, Corpus, Role
from ..vocabulary import FIRST_SYMBOL, Vocabulary
from ..worlds.grounded import GroundedWorld
from .candidates import Candidates
from .channel import Channel
from .frequencies import Frequencies
from .picking import choose, picked
from .rewards import CostSchedule, Reward
from .spec import GameSpec

SPEAKER, LISTENER, REPORT, OVER = 0, 1, 2, 3
"""The turns of an episode. The first two are also the roles."""
SPOKEN, WALKED = 4, 5
"""Pauses. An utterance or a walk has ended, and both agents wait until its limit of steps."""
ROLE_OF = (SPEAKER, LISTENER, LISTENER, None, None, None)
"""Who acts in each turn. In a two-way maze the Listener reports before the Speaker speaks."""
ASKED_IN = (SPEAKER, LISTENER, LISTENER, SPEAKER, SPEAKER, LISTENER)
"""Whose action an environment asks for in each turn, even if all that it can do is wait."""
WAIT, END, FIRST_ACTION = 0, 1, 2
"""A role's actions: wait, end the turn, and then one for each of its symbols."""


class Output:
    """What can be output in one kind of turn, and how its actions stand for tokens."""

    def __init__(self, role: Role, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.symbols = role.symbols
        self.limit = role.limit
        self.actions = FIRST_ACTION + len(role.symbols)
        """The size of the role's own action space."""
        self.tokens: Tokens = np.array([0] * FIRST_ACTION + list(role.symbols), np.int32)
        """The token of each action."""
        self.columns = np.full(len(vocabulary), -1)
        """Each token's place among the role's symbols."""
        self.columns[list(role.symbols)] = np.arange(len(role.symbols))

    def checked(self, tokens: object, rows: int, who: str) -> Tokens:
        """An agent's output, cut at the limit. It may use its role's symbols and no others."""
        array = as_array(tokens)
        if array.ndim != 2 or len(array) != rows or (array.size and array.dtype.kind not in "iu"):
            raise InputError(
                f"an agent's {who}() returned {array.dtype} of shape {array.shape};"
                f" return integer token ids of shape ({rows}, length)"
            )
        strays = array[~np.isin(array, self.tokens)]
        if len(strays) or ((array[:, :-1] == 0) & (array[:, 1:] != 0)).any():
            fault = f"token {strays[0]}" if len(strays) else "padding inside a sequence"
            raise InputError(
                f"an agent's {who}() returned {fault}; use ids {min(self.symbols)} to"
                f" {max(self.symbols)}, padded with 0 on the right"
            )
        return widen(array.astype(np.int32), self.limit)[:, : self.limit]


class Rules:
    """What a `GameSpec` comes to. It holds nothing that changes during an episode."""

    def __init__(self, spec: GameSpec) -> None:
        self.spec = spec
        self.language = spec.built_language
        self.world = spec.built_world
        self.grounded = self.world if isinstance(self.world, GroundedWorld) else None
        """The world again, if it has situations."""
        self.rounds = self.grounded.rounds if self.grounded else 1
        self.word_cost = CostSchedule.parse(spec.word_cost)
        self.channel = Channel(self.language.speaker.symbols, spec.substitution, spec.deletion)
        speaker = self.language.speaker
        vocabulary = self.language.vocabulary
        self.words = Output(Role(speaker.symbols, spec.max_words or speaker.limit), vocabulary)
        self.moves = Output(self.language.listener, vocabulary)
        reported = Vocabulary(self.grounded.report_words if self.grounded else ())
        limit = self.grounded.report_limit if self.grounded else 0
        self.reports = Output(Role(tuple(range(FIRST_SYMBOL, len(reported))), limit), reported)
        answers = self.moves
        if spec.candidates:
            places = Vocabulary(tuple(str(n + 1) for n in range(spec.candidates)))
            answers = Output(Role(tuple(range(FIRST_SYMBOL, len(places))), 1), places)
        self.outputs = self.words, answers, self.reports
        """By turn. In the referential game the Listener outputs a candidate's place, from 1."""
        self.first_turn = REPORT if limit else SPEAKER
        self.is_unseen = bool(spec.deletion), bool(limit)
        """By role, whether the other cannot tell the length of its turn from what it perceives."""
        # Where one wrong move loses the episode, learning that a move was right is of no use.
        is_unforgiving = self.world.is_exact and not self.grounded
        self.reward = Reward("sparse" if spec.candidates else spec.reward)  # A pick has no steps.
        if self.reward.kind == "graded" and is_unforgiving:
            self.reward = Reward("graded", advance=0.5 / self.moves.limit)
        self._find_targets()

    def _find_targets(self) -> None:
        spec = self.spec
        task = self.language.task(spec.split_seed)
        self.corpus = task.corpus(spec.split)
        self.candidates: Candidates | None = None
        if spec.candidates:
            self.candidates = Candidates(task, spec.split, spec.candidates, spec.distractors)
        self.frequencies = Frequencies(len(self.corpus.meanings), spec.zipf, spec.split_seed)

    def draw(
        self, count: int, rng: np.random.Generator, frequencies: Frequencies | None = None
    ) -> tuple[Indices, Tokens]:
        """The corpus's rows of new targets, and their [count, candidates, length] candidates."""
        frequencies = frequencies or self.frequencies
        if self.candidates:
            return self.candidates.draw(frequencies, count, rng)
        return frequencies.draw(count, rng), np.zeros((count, 0, self.moves.limit), np.int32)

    def measured_rows(self, corpus: Corpus) -> Indices:
        """The rows to evaluate on. A meaning with several would stand out among its candidates."""
        if self.candidates:
            return distinct_rows(corpus.meanings)
        return np.arange(len(corpus.meanings))

    def respond(
        self, listener: Agent, targets: Tokens, heard: Tokens, rng: np.random.Generator, split: str
    ) -> Tokens:
        """A greedy Listener's walks or, in the referential game, the candidates that it picks."""
        if self.candidates is None:
            return listener.listen(heard, None)
        candidates = self.candidates.around(targets, rng, split)
        return picked(candidates, choose(listener, heard, candidates))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the corpus, which is megabytes and follows from the rest."""
        return {
            k: v for k, v in vars(self).items() if k not in ("corpus", "frequencies", "candidates")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._find_targets()
