"""Fitting any agent into a game: its vocabulary, its roles and the game that it carries."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Indices, Tokens
from ..errors import InputError, check_option
from ..languages import LanguageLike
from ..languages.base import Agent, Language
from ..vocabulary import FIRST_SYMBOL, Vocabulary
from .picking import choose
from .spec import ROLE_NAMES, GameSpec, WorldOptions


class Translated:
    """An agent whose ids come from another vocabulary, matched symbol by symbol."""

    def __init__(self, agent: Agent, theirs: Vocabulary, ours: Vocabulary) -> None:
        self.agent = agent
        self.theirs = theirs
        self.ours = ours

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        said = self.agent.speak(_translate(meanings, self.ours, self.theirs.ids), rng)
        return _translate(said, self.theirs, self.ours.word_ids)

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        walked = self.agent.listen(_translate(utterances, self.ours, self.theirs.word_ids), rng)
        return _translate(walked, self.theirs, self.ours.ids)

    def choose(
        self, utterances: Tokens, candidates: Tokens, rng: np.random.Generator | None = None
    ) -> Indices:
        heard = _translate(utterances, self.ours, self.theirs.word_ids)
        flat = _translate(candidates.reshape(-1, candidates.shape[2]), self.ours, self.theirs.ids)
        return choose(self.agent, heard, flat.reshape(candidates.shape), rng)


def _translate(tokens: Tokens, source: Vocabulary, ids: Mapping[str, int]) -> Tokens:
    """The same symbols, under other ids."""
    tokens = source.checked(tokens)
    table = np.array([0] * FIRST_SYMBOL + [ids.get(s, -1) for s in source.symbols], np.int32)
    translated = table[tokens]
    if (translated < 0).any():
        (symbol,) = source.names(tokens[translated < 0][:1])
        raise InputError(
            f"only one side knows the symbol {symbol!r}; pair agents of one vocabulary"
        )
    return translated


def in_vocabulary(agent: Agent, vocabulary: Vocabulary) -> Agent:
    """An agent that takes and returns `vocabulary`'s ids, translated if it has others."""
    theirs = getattr(agent, "vocabulary", vocabulary)
    if theirs == vocabulary or not isinstance(theirs, Vocabulary):
        return agent
    return Translated(agent, theirs, vocabulary)


def player(agent: Agent | None, role: int) -> Agent | None:
    """An agent for a role, or None, which stands for the teacher, if it does not play that role."""
    method = ("speak", "listen")[role]
    if agent is not None and not callable(getattr(agent, method, None)):
        raise InputError(
            f"{agent!r:.80} is not an Agent; give an object with speak() and listen(),"
            " such as brica_agents.load(run)"
        )
    return agent if ROLE_NAMES[role] in getattr(agent, "roles", ROLE_NAMES) else None


def checked_world_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords that must be among `WorldOptions`."""
    return {check_option(key, WorldOptions.__annotations__): options[key] for key in options}


def game_of(
    agents: Sequence[Agent | None], language: LanguageLike | None, **changes: Any
) -> GameSpec | None:
    """The game of the first agent that carries one, with the changes that are not None.

    Its language is the one given, or that of the first agent that names one. A teacher is its own.
    The result is None if there is no language at all.
    """
    games = (getattr(agent, "game", None) for agent in agents)
    game = next((game for game in games if isinstance(game, GameSpec)), GameSpec())
    named = (a if isinstance(a, Language) else getattr(a, "language", None) for a in agents)
    if language is None:
        language = next((found for found in named if found is not None), None)
    if language is None:
        carried = any(getattr(agent, "game", None) is game for agent in agents)
        if not carried:
            return None
        language = game.built_language
    changes = {key: value for key, value in changes.items() if value is not None}
    if "world" in changes:  # Another level has its own options.
        changes = dict.fromkeys(WorldOptions.__annotations__) | changes
    return replace(game, **game.in_language(language) | changes)
