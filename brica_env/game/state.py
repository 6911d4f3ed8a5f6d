"""The state of a batch of episodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens
from ..worlds.grounded import Situations
from .rules import OVER, ROLE_OF, Rules

_IS_TURN_OF: list[Mask] = [np.array([who == role for who in ROLE_OF]) for role in (0, 1)]


@dataclass
class GameState:
    """Arrays with a row for each episode, which `step` changes in place. Tokens are padded with 0.

    Attributes:
        target: [episodes, move limit]. What the Listener should walk in this round.
        said: [episodes, word limit]. The Speaker's words so far.
        heard: [episodes, word limit]. What reached the Listener, once the Speaker's turn has ended.
        walk: [episodes, move limit]. The Listener's moves so far.
        report: [episodes, report limit]. What the Listener has said, in a two-way maze.
        candidates: [episodes, candidates, move limit]. In the referential game, what the Listener
            picks among. Its pick becomes its walk.
        turn: [episodes]. SPEAKER, LISTENER, REPORT, OVER, or one of the two pauses.
        steps: [3, episodes]. The steps that have been spent in each turn of this round.
        lengths: [3, episodes]. The symbols that have been output in each.
        target_length: [episodes]. The fewest moves that the whole episode needs.
        progress: [episodes]. How many of those have been made.
        words: [episodes]. The words and reports of the rounds that have ended.
        success: [episodes]. False until an episode has ended.
        word_cost: [episodes]. What one word costs.
        situation: [episodes]. A grounded world's own records, such as a map and a position.
        round: [episodes]. From 0.
        history: [episodes, rounds - 1, ...]. The `parts` of earlier rounds, end to end.
    """

    target: Tokens
    said: Tokens
    heard: Tokens
    walk: Tokens
    report: Tokens
    candidates: Tokens
    turn: Indices
    steps: Indices
    lengths: Indices
    target_length: Indices
    progress: Indices
    words: Indices
    success: Mask
    word_cost: Floats
    situation: Situations
    round: Indices
    history: Tokens

    @classmethod
    def empty(cls, rules: Rules, episodes: int) -> Self:
        """A state in which no episode has started."""
        width = 2 * rules.moves.limit + 2 * rules.words.limit + rules.reports.limit
        return cls(
            target=np.zeros((episodes, rules.moves.limit), np.int32),
            said=np.zeros((episodes, rules.words.limit), np.int32),
            heard=np.zeros((episodes, rules.words.limit), np.int32),
            walk=np.zeros((episodes, rules.moves.limit), np.int32),
            report=np.zeros((episodes, rules.reports.limit), np.int32),
            candidates=np.zeros(
                (episodes, rules.spec.candidates or 0, rules.moves.limit), np.int32
            ),
            turn=np.full(episodes, OVER, np.intp),
            steps=np.zeros((3, episodes), np.intp),
            lengths=np.zeros((3, episodes), np.intp),
            target_length=np.zeros(episodes, np.intp),
            progress=np.zeros(episodes, np.intp),
            words=np.zeros(episodes, np.intp),
            success=np.zeros(episodes, bool),
            word_cost=np.zeros(episodes),
            situation=np.zeros(episodes, rules.grounded.dtype if rules.grounded else []),
            round=np.zeros(episodes, np.intp),
            history=np.zeros((episodes, rules.rounds - 1, width), np.int32),
        )

    @property
    def outputs(self) -> tuple[Tokens, Tokens, Tokens]:
        """By turn."""
        return self.said, self.walk, self.report

    @property
    def parts(self) -> tuple[Tokens, ...]:
        """All that makes up a round."""
        return self.target, self.said, self.walk, self.heard, self.report

    def is_turn_of(self, role: int) -> Mask:
        """The episodes in which a role is to act."""
        return _IS_TURN_OF[role].take(self.turn)

    def texts(self, rules: Rules, rows: Indices) -> dict[str, list[str]]:
        """What an info says of some episodes' latest round."""
        sides = {"utterance": self.said, "trajectory": self.target}
        if rules.channel.noisy:
            sides["heard"] = self.heard
        decode = rules.language.vocabulary.decode
        return {key: decode(tokens.take(rows, axis=0)) for key, tokens in sides.items()}

    def rounds_of(self, row: int) -> list[list[Tokens]]:
        """The `parts` of each round of one episode so far."""
        edges = np.cumsum([part.shape[1] for part in self.parts])[:-1]
        earlier = [np.split(joined, edges) for joined in self.history[row, : self.round[row]]]
        return [*earlier, [part[row] for part in self.parts]]
