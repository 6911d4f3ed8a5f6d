"""A Speaker's probabilities over utterances, read from its network with no sampling."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from brica_env.arrays import Tokens, distinct_rows, lengths
from brica_env.core import step
from brica_env.core.game import Game
from brica_env.core.make import make_game
from brica_env.core.players import player_for
from brica_env.core.rollout import take_turns
from brica_env.core.state import LISTENER
from brica_env.errors import InputError
from brica_env.worlds.grounded.game import GroundedGame
from brica_env.worlds.reconstruction import ReconstructionGame

from ..agent import NeuralAgent
from ..player import ROWS_AT_ONCE

MOST_PAIRS = 5_000_000
EPISODES = 1000


def utterance_probabilities(
    agent: NeuralAgent,
    meanings: Sequence[str | int] | None = None,
    utterances: Sequence[str] | None = None,
) -> pd.DataFrame:
    """How likely a Speaker is to say each utterance first, about each meaning.

    Args:
        agent: A trained network.
        meanings: Trajectories, items or maps, as the environment's `reset` takes them. By default
            all the meanings or items of every split, or 1,000 episodes of a maze.
        utterances: Such as "w3 w1". By default all that it can say, so that a row adds up to 1.

    Returns:
        A row for each meaning, and a column for each utterance. `metrics.efficiency` takes it.
    """
    if not isinstance(agent, NeuralAgent) or "speaker" not in agent.roles or agent.text_agents:
        raise InputError("only a network that speaks has probabilities; give load(run)")
    if isinstance(meanings, str) or isinstance(utterances, str):
        raise InputError("give `meanings` and `utterances` as lists of texts")
    rules = make_game(replace(agent.game, split="train"))
    rng = np.random.default_rng(0)
    if meanings is not None:
        situations = rules.parse(list(meanings), rng)
    elif isinstance(rules, ReconstructionGame):
        situations = rules.situations_of(
            (every := rules.every_meaning())[np.sort(distinct_rows(every))]
        )
    else:
        assert isinstance(rules, GroundedGame)
        situations = rules.topics(MOST_PAIRS if rules.episode_name == "item" else EPISODES, rng)
    said = _utterances(rules, utterances, MOST_PAIRS // max(1, len(situations)))

    backend = agent.part("speaker").backend
    state = step.started(rules, situations)
    if rules.is_two_way:  # Its Listener reports first.
        take_turns(state, player_for(rules, LISTENER, agent), rng)
    log_probs = np.zeros(len(situations) * len(said))
    for pairs in np.split(
        np.arange(len(log_probs)), range(ROWS_AT_ONCE, len(log_probs), ROWS_AT_ONCE)
    ):
        rows, columns = np.divmod(pairs, len(said))
        if agent.has_policy:
            log_probs[pairs] = backend.log_probabilities_in(state.take(rows), said[columns])  # type: ignore[attr-defined]
        else:
            log_probs[pairs] = backend.log_probabilities(
                agent.language.speaker, state.target[rows], said[columns]
            )
    names = [own["name"] if isinstance(own, dict) else own for own in rules.write(situations)]
    return pd.DataFrame(
        np.exp(log_probs).reshape(len(names), -1), names, agent.vocabulary.decode(said)
    )


def _utterances(rules: Game, given: Sequence[str] | None, most: int) -> Tokens:
    words = rules.words
    count = (
        sum(len(words.symbols) ** n for n in range(words.limit + 1))
        if given is None
        else len(given)
    )
    if not 0 < count <= most:
        raise InputError(
            f"there are {count:.3g} utterances, and room for {most:,} of each meaning; give"
            " fewer `utterances` or `meanings`"
        )
    if given is not None:
        said = words.vocabulary.encode(list(given), words.symbols)
        if lengths(said).max() > words.limit:
            raise InputError(f"it says {words.limit} words at most; give shorter `utterances`")
        return words.fitted(said)
    every = (own for n in range(words.limit + 1) for own in product(words.symbols, repeat=n))
    return np.array([own + (0,) * (words.limit - len(own)) for own in every], np.int32)
