"""What a role may know of the state."""

from typing import NamedTuple

import numpy as np

from ..arrays import Indices, Mask, Tokens
from ..worlds.grounded import Cells
from .rules import REPORT, SPEAKER, Rules
from .state import GameState


class Surroundings(NamedTuple):
    """What a role knows of a grounded world."""

    round: Indices
    report_steps: Indices
    """The steps that the Listener has left for its report, and 0 if it is not reporting."""
    report: Tokens
    """The Speaker sees it once it has ended."""
    cells: Cells


class View(NamedTuple):
    """All that one role may know, with a row for each episode."""

    role: int
    my_turn: Mask
    steps: Indices
    """How many steps the role has spent on this round's utterance or walk."""
    trajectory: Tokens
    """The Speaker's target, or the Listener's own moves."""
    utterance: Tokens
    """The Speaker's own words, or what the Listener heard."""
    surroundings: Surroundings | None = None
    candidates: Tokens | None = None
    """[episodes, candidates, length] in the referential game. The Speaker's are empty."""


class Decoded(NamedTuple):
    """An observation, or a batch of them, as token ids with 0 in the empty places."""

    trajectory: Tokens
    """The Speaker's target, or the Listener's own moves."""
    utterance: Tokens
    """The Speaker's own words, or what the Listener heard."""


def observe(rules: Rules, state: GameState, role: int) -> View:
    """A role's view. This is the only way from the state to an agent, so the target stays here."""
    sides = (state.target, state.said) if role == SPEAKER else (state.walk, state.heard)
    view = View(role, state.is_turn_of(role), state.steps[role], *sides)
    if rules.candidates:
        return view._replace(candidates=state.candidates * (role != SPEAKER))
    if rules.grounded is None:
        return view
    reporting = state.turn == REPORT
    report = state.report
    report_steps = reporting * (rules.reports.limit - state.steps[REPORT])
    if role == SPEAKER:  # It has to find the route by itself.
        view = view._replace(trajectory=np.zeros_like(state.target))
        report = report * ~reporting[:, None]
        report_steps = np.zeros_like(report_steps)
    cells = rules.grounded.perceive(state.situation, role)
    return view._replace(surroundings=Surroundings(state.round, report_steps, report, cells))


def initial_view(rules: Rules, role: int, shown: Tokens) -> View:
    """A role's view at the start of its turn, when it is shown targets or utterances."""
    count = len(shown)
    nothing = np.zeros((count, rules.outputs[role].limit), np.int32)
    sides = (shown, nothing) if role == SPEAKER else (nothing, shown)
    return View(role, np.ones(count, bool), np.zeros(count, np.intp), *sides)
