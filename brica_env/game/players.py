"""An agent, or the teacher, that takes a role's turns in a batch of episodes."""

import numpy as np

from ..arrays import Floats, Tokens, widen
from ..languages.base import Agent
from . import step
from .partners import in_vocabulary
from .rules import LISTENER, OVER, REPORT, SPEAKER, Rules
from .state import GameState


class Player:
    """Plays whole turns. In a grounded world an `Agent` describes the world's plan and walks blind,
    and the teacher reports for it. One that learned there, as a `PolicyAgent`, sees for itself.

    Args:
        rules: The game.
        role: SPEAKER or LISTENER.
        agent: By default the teacher, which draws one of its right utterances.
        samples: Whether the agent samples. Otherwise it is greedy.
    """

    def __init__(
        self, rules: Rules, role: int, agent: Agent | None = None, samples: bool = False
    ) -> None:
        self._rules = rules
        self.role = role
        self.is_teacher = agent is None
        self._samples = samples or (self.is_teacher and role == SPEAKER)
        language = rules.language
        self._agent = language if agent is None else in_vocabulary(agent, language.vocabulary)
        perceives = rules.grounded and getattr(agent, "perceives", False)
        self._take_turns = agent.take_turns if perceives else None  # type: ignore[union-attr]

    def speak(self, targets: Tokens, rng: np.random.Generator) -> Tokens:
        """[rows, word limit] utterances."""
        words = self._rules.words
        said = self._agent.speak(targets.copy(), rng if self._samples else None)
        if self.is_teacher:
            return widen(said, words.limit)[:, : words.limit]
        return words.checked(said, len(targets), "speak")

    def follow(self, utterances: Tokens, rng: np.random.Generator) -> Tokens:
        """[rows, move limit] walks."""
        walked = self._agent.listen(utterances.copy(), rng if self._samples else None)
        return self._rules.moves.checked(walked, len(utterances), "listen")

    def play(self, state: GameState, rng: np.random.Generator) -> Floats:
        """Act until the role is to act in no episode. Returns [episodes] rewards."""
        rules = self._rules
        if self._take_turns is not None:
            earned: Floats = self._take_turns(rules, state, self.role, rng)
            return earned
        rewards = np.zeros(len(state.turn))
        rows = np.flatnonzero(state.turn == self.role)
        if len(rows) and self.role == SPEAKER:
            targets = state.target.take(rows, axis=0)
            known = np.flatnonzero(targets[:, 0])  # With nothing to describe it is silent.
            said = np.zeros((len(rows), rules.words.limit), np.int32)
            if len(known):
                said[known] = self.speak(targets[known], rng)
            step.say(state, rows, said, rules.channel(said, rng))
        elif len(rows):
            rewards[rows] = step.walk(rules, state, rows, self.follow(state.heard[rows], rng), rng)
        if rules.grounded and rules.reports.limit and self.role == LISTENER:
            rows = np.flatnonzero(state.turn == REPORT)
            step.report(rules, state, rows, rules.grounded.report(state.situation, rows))
        return rewards


def play_out(state: GameState, speaker: Player, listener: Player, rng: np.random.Generator) -> None:
    """Play every episode to its end."""
    while (state.turn != OVER).any():
        speaker.play(state, rng)
        listener.play(state, rng)
