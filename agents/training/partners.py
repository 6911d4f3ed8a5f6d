"""Any `Agent` in the place of a frozen network: as a parent, a partner or something to measure."""

import numpy as np

from brica_env import Agent, Role
from brica_env.arrays import Tokens
from brica_env.errors import InputError
from brica_env.game.partners import player
from brica_env.game.players import Pair
from brica_env.game.rules import Rules
from brica_env.game.spec import ROLE_NAMES

from ..agent import NeuralAgent


class Adapter(Pair):
    """Any two agents, with what training asks of a network."""

    def __init__(self, rules: Rules, speaker: Agent, listener: Agent) -> None:
        agents = speaker, listener
        self.roles = tuple(n for role, n in enumerate(ROLE_NAMES) if player(agents[role], role))
        super().__init__(rules, speaker, listener)
        self.language = rules.language
        self.vocabulary = rules.language.vocabulary
        self.is_deterministic = bool(getattr(speaker, "is_deterministic", False))
        """Whether sampling gives the Speaker's greedy utterance, so that once is enough."""

    def outputs(
        self, role: Role, sources: Tokens, k: int, rng: np.random.Generator, temperature: float = 1
    ) -> Tokens:
        """[rows, k, limit] samples of the Speaker."""
        if temperature != 1:
            raise InputError("only a network has a temperature; give `temperature` 0 or 1")
        return self.speak(sources.repeat(k, axis=0), rng).reshape(len(sources), k, -1)


Performer = NeuralAgent | Adapter


def performer(rules: Rules, speaker: Agent, listener: Agent | None = None) -> Performer:
    """An agent, or a pair of two, in the form that training works with."""
    ours = rules.language

    def is_at_home(agent: Agent) -> bool:
        theirs = agent.language if isinstance(agent, NeuralAgent) else None
        keys = ("vocabulary", "speaker", "listener")
        return all(getattr(theirs, key, None) == getattr(ours, key) for key in keys)

    listener = speaker if listener is None else listener
    if isinstance(speaker, Adapter) and listener is speaker:
        return speaker
    if not (is_at_home(speaker) and is_at_home(listener)):
        return Adapter(rules, speaker, listener)
    assert isinstance(speaker, NeuralAgent)
    assert isinstance(listener, NeuralAgent)
    if listener is speaker:
        return speaker
    return NeuralAgent(speaker.part("speaker").network, ours, speaker.settings, listener)
