"""Compositional splits: the trajectories that are for testing only."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

import numpy as np

from ..arrays import Indices, Mask, RowIndex
from ..errors import InputError, check_choice
from ..io.usercode import describe_error, find_code
from ..vocabulary import FIRST_SYMBOL, Vocabulary
from ..worlds.paths import MOVES, Segments, Space

HoldoutLike = str | Iterable[str] | Callable[[str], bool]
"""A rule such as "alone:UP UP", some trajectories, or a function that is true of those."""
Holdout = str | tuple[str, ...]
"""A rule in full, or trajectories. A function is kept as its results, so a run needs no code."""
_ACTIONS = Vocabulary(tuple(MOVES))
_RULES = {"length": "", "alone": "UP UP", "adjacent": "LEFT UP", "together": ""}
"""Each rule's default argument. That of "length" is the most segments."""


def is_reference(given: object) -> bool:
    """Whether a hold-out names code, as `file.py:function` or `module:function`."""
    if not isinstance(given, str) or not given.rpartition(":")[2].isidentifier():
        return False
    is_misspelt_rule = get_close_matches(_rule_of(given)[0], _RULES, cutoff=0.8)
    return ".py:" in given or (":" in given and not is_misspelt_rule)


def imported_predicate(reference: str) -> Callable[[str], bool]:
    predicate: Callable[[str], bool] = find_code(reference, "function", callable)
    return predicate


def checked_holdout(given: object, space: Space) -> Holdout:
    """A hold-out as plain data."""
    if isinstance(given, str):
        rule, argument = _rule_of(given)
        rule = check_choice("holdout", rule, _RULES)
        return f"{rule}:{argument or _RULES[rule] or space.max_segments}"
    return _listed(given, _ACTIONS.decode(space.actions(space.enumerate())), f"with {space}")


def _listed(given: object, everything: list[str], which: str) -> tuple[str, ...]:
    """The trajectories that a list or a function picks out of all."""
    if callable(given):
        return tuple(selected(everything, given, "holdout"))
    texts = list(given) if isinstance(given, Iterable) else [None]
    if not all(isinstance(text, str) for text in texts):
        raise InputError('holdout must be a rule such as "length", trajectories or a function')
    wanted = {" ".join(str(text).upper().split()) for text in texts}
    strays = wanted.difference(map(str.upper, everything))
    if strays:
        raise InputError(f"holdout has {min(strays)!r}; give trajectories {which}")
    return tuple(text for text in everything if text.upper() in wanted)


def selected(trajectories: list[str], predicate: Callable[[str], object], what: str) -> list[str]:
    """The trajectories of which a user's function is true."""
    try:
        return [text for text in trajectories if predicate(text)]
    except Exception as error:
        raise InputError(
            f"the function in {what} failed: {describe_error(error)}; let it take a trajectory"
            " as text, such as 'LEFT UP UP'"
        ) from error


def held_out(holdout: Holdout, space: Space, segments: Segments) -> tuple[Mask, Mask]:
    """Which trajectories are for testing only, and which must be among the training ones."""
    needed = np.zeros(len(segments.steps), bool)
    if not isinstance(holdout, str):
        test = needed.copy()
        test[RowIndex(space.actions(segments)).find(_ACTIONS.encode(holdout))[1]] = True
        return test, needed
    rule, argument = _rule_of(holdout)
    if rule == "length":
        return segments.counts >= _length_of(argument), needed
    moves = (_ACTIONS.encode([argument])[0] - FIRST_SYMBOL).tolist()
    directions = np.where(segments.steps > 0, segments.directions, -1)
    if rule == "together":
        return np.all([(directions == move).any(axis=1) for move in moves], axis=0), needed
    if rule == "alone":
        has_it = ((directions == moves[0]) & (segments.steps == len(moves))).any(axis=1)
        needed = has_it & (segments.counts == 1)
        if len(set(moves)) != 1 or not needed.any():
            raise InputError(
                f"holdout {holdout!r} needs one segment that is a trajectory by itself, as in"
                f" 'alone:UP UP'; this language has {space}"
            )
        return has_it & ~needed, needed
    if len(moves) != 2 or moves[0] == moves[1]:
        raise InputError(f"holdout {holdout!r} needs two directions, as in 'adjacent:LEFT UP'")
    is_one = np.isin(directions, moves)  # Neighbours differ, so two such are the pair.
    return np.asarray((is_one[:, :-1] & is_one[:, 1:]).any(axis=1)), needed


def held_out_lines(given: object, texts: Sequence[str], lengths: Indices) -> tuple[Holdout, Mask]:
    """For a table: a hold-out as plain data, and the lines that it keeps for testing."""
    holdout: Holdout
    if isinstance(given, str):
        rule, argument = _rule_of(given)
        if check_choice("holdout for this language", rule, ("length", "together")) == "length":
            argument = argument or str(lengths.max())
            test = lengths >= _length_of(argument)
        else:
            test = np.array([set(argument.split()) <= set(text.upper().split()) for text in texts])
        holdout = f"{rule}:{argument}"
    else:
        holdout = _listed(given, list(dict.fromkeys(texts)), f"such as {texts[0]!r}")
        test = np.isin(texts, holdout)
    if not test.any():
        raise InputError(f"that holdout takes no trajectory; name some, such as {texts[0]!r}")
    return holdout, test


def _length_of(argument: str) -> int:
    if not argument.isdecimal():
        raise InputError(f"cannot read holdout 'length:{argument}'; give a number, as in length:4")
    return int(argument)


def _rule_of(text: str) -> tuple[str, str]:
    rule, _, argument = text.partition(":")
    return rule.strip().lower(), " ".join(argument.upper().replace(",", " ").split())
