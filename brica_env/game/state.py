"""The state of a batch of episodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens
from .rules import OVER, Rules


@dataclass
class GameState:
    """Arrays with a row for each episode, which `step` changes in place. Tokens are padded with 0.

    Attributes:
        target: [episodes, move limit]. What the Speaker sees.
        said: [episodes, word limit]. The Speaker's words so far.
        heard: [episodes, word limit]. What reached the Listener, once the Speaker's turn has ended.
        walk: [episodes, move limit]. The Listener's moves so far.
        turn: [episodes]. SPEAKER, LISTENER or OVER.
        steps: [2, episodes]. The steps that each role has spent.
        lengths: [2, episodes]. The symbols that each role has output.
        target_length: [episodes].
        progress: [episodes]. How much of the target dense reward has paid for.
        success: [episodes]. False until an episode has ended.
        word_cost: [episodes]. What one word costs.
    """

    target: Tokens
    said: Tokens
    heard: Tokens
    walk: Tokens
    turn: Indices
    steps: Indices
    lengths: Indices
    target_length: Indices
    progress: Indices
    success: Mask
    word_cost: Floats

    @classmethod
    def empty(cls, rules: Rules, episodes: int) -> Self:
        """A state in which no episode has started."""
        return cls(
            target=np.zeros((episodes, rules.moves.limit), np.int32),
            said=np.zeros((episodes, rules.words.limit), np.int32),
            heard=np.zeros((episodes, rules.words.limit), np.int32),
            walk=np.zeros((episodes, rules.moves.limit), np.int32),
            turn=np.full(episodes, OVER, np.intp),
            steps=np.zeros((2, episodes), np.intp),
            lengths=np.zeros((2, episodes), np.intp),
            target_length=np.zeros(episodes, np.intp),
            progress=np.zeros(episodes, np.intp),
            success=np.zeros(episodes, bool),
            word_cost=np.zeros(episodes),
        )

    @property
    def outputs(self) -> tuple[Tokens, Tokens]:
        """By role."""
        return self.said, self.walk
