"""An agent, or the teacher, that takes a role's turns in a batch of episodes."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Indices, Tokens, widen
from ..languages.base import Agent, Language
from . import step
from .partners import in_vocabulary
from .picking import choose, picked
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
        self._samples = samples
        if rules.grounded and isinstance(agent, Language):  # It too must say short routes.
            agent = replace(rules.spec, **rules.spec.in_language(agent)).built_language
        self._agent = Pair(rules, agent, agent)
        perceives = rules.grounded and getattr(agent, "perceives", False)
        self._take_turns = agent.take_turns if perceives else None  # type: ignore[union-attr]

    def speak(self, targets: Tokens, rng: np.random.Generator) -> Tokens:
        """[rows, word limit] utterances."""
        if self.is_teacher:
            limit = self._rules.words.limit
            return widen(self._rules.language.speak(targets, rng), limit)[:, :limit]
        return self._agent.speak(targets, rng if self._samples else None)

    def follow(self, utterances: Tokens, rng: np.random.Generator) -> Tokens:
        """[rows, move limit] walks."""
        return self._agent.listen(utterances, rng if self._samples else None)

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
        elif len(rows) and rules.candidates:
            candidates = state.candidates[rows]
            picks = choose(
                self._agent, state.heard[rows], candidates, rng if self._samples else None
            )
            rewards[rows] = step.walk(rules, state, rows, picked(candidates, picks), rng)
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


class Pair:
    """One agent's speech and another's listening, held to the game's symbols and limits."""

    def __init__(self, rules: Rules, speaker: Agent | None, listener: Agent | None) -> None:
        self._rules = rules
        self._speaker, self._listener = (
            rules.language if agent is None else in_vocabulary(agent, rules.language.vocabulary)
            for agent in (speaker, listener)
        )

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        said = self._speaker.speak(meanings.copy(), rng)
        return self._rules.words.checked(said, len(meanings), "speak")

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        walked = self._listener.listen(utterances[:, : self._rules.words.limit].copy(), rng)
        return self._rules.moves.checked(walked, len(utterances), "listen")

    def choose(
        self, utterances: Tokens, candidates: Tokens, rng: np.random.Generator | None = None
    ) -> Indices:
        return choose(self._listener, utterances[:, : self._rules.words.limit], candidates, rng)
