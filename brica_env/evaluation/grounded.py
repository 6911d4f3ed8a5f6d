"""Measuring agents in a grounded world: whole episodes, on the maps of a split."""

from typing import Any

import numpy as np

from ..errors import check_choice
from ..game import step
from ..game.players import Player, play_out
from ..game.rules import LISTENER, SPEAKER, Rules
from ..game.state import GameState
from ..io.functions import Function, name_of
from ..languages.base import Agent
from ..worlds.grounded import Situations
from .cautions import warn_of_short_routes
from .scores import (
    LANGUAGE_KEYS,
    SCORES,
    Cover,
    Trials,
    language_report,
    own_meanings,
    score_report,
    speech_report,
)
from .sets import features_of

EPISODES = 1000


def measure_in_world(
    rules: Rules,
    speaker: Agent | None,
    listener: Agent | None,
    rng: np.random.Generator,
    errors: int,
    sample_size: int | None,
    reference: str | Function | None,
) -> dict[str, Any]:
    """An agent's own score is its success with the teacher. Every score is on the same maps."""
    assert rules.grounded
    for agent in (speaker, listener):
        warn_of_short_routes(agent, rules)
    spec = rules.spec
    situations = rules.grounded.sample(sample_size or EPISODES, spec.split, spec.split_seed, rng)
    pairs = {"success": (speaker, listener)}
    if rules.language.has_teacher and speaker is not None:
        pairs["speaker_accuracy"] = speaker, None
    if rules.language.has_teacher and listener is not None:
        pairs["listener_accuracy"] = None, listener
    states: dict[str, GameState] = {}
    for name, pair in pairs.items():
        if name != "success" and (speaker is None or listener is None):
            states[name] = states["success"]
            continue
        state = states[name] = _started(rules, situations)
        play_out(state, Player(rules, SPEAKER, pair[0]), Player(rules, LISTENER, pair[1]), rng)

    trials = {
        name: Trials(state.success, state.target_length, state.target, state.said, state.walk)
        for name, state in states.items()
    }
    together = states["success"]
    report = score_report(rules.language, together.target_length, trials, errors)
    report["by_round"] = [
        {"round": number + 1}
        | dict.fromkeys(SCORES)
        | {name: float((s.success & (s.round <= number)).mean()) for name, s in states.items()}
        for number in range(rules.rounds)
    ]
    # The route is what the teacher would have said in the first round.
    taught = _started(rules, situations)
    Player(rules, LISTENER).play(taught, rng)
    first_said = np.array([together.rounds_of(row)[0][1] for row in range(len(situations))])
    speech = speech_report(rules.language, taught.target, first_said, speaker is not None)
    report |= dict.fromkeys(LANGUAGE_KEYS)
    if speaker is not None:
        if callable(reference):
            name = name_of(reference)
            meanings = own_meanings(reference, rules.grounded.write(situations))
        else:
            named = {"route": features_of(rules.language, taught.target)}
            named |= rules.grounded.meanings_of(situations)
            name = check_choice("meanings", reference or "route", named)
            meanings = named[name]
        report |= language_report(meanings, first_said, Cover(name, len(situations), False))
    return {"world": rules.world.name} | report | speech


def _started(rules: Rules, situations: Situations) -> GameState:
    state = GameState.empty(rules, len(situations))
    step.start(rules, state, np.arange(len(situations)), situations)
    return state
