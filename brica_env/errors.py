"""The error that bad input raises, and the checks that word it."""

import difflib
import math
from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral, Real

import numpy as np


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the fix."""


class UnknownOptionError(InputError, TypeError):
    """A keyword that is no option. Libraries that try keywords, as TorchRL does, catch this."""


def suggest(given: object, valid: Iterable[str]) -> str:
    """Advice for a wrong name: the nearest valid one, or else the choices."""
    by_folded = {name.casefold(): name for name in valid}
    nearest = difflib.get_close_matches(str(given).casefold(), by_folded, n=1)
    if nearest:
        return f"did you mean {by_folded[nearest[0]]!r}?"
    names = list(by_folded.values())
    return "choose from " + ", ".join(names[:24]) + (", ..." if len(names) > 24 else "")


def check_choice(what: str, given: object, valid: Iterable[str]) -> str:
    """The valid name that `given` spells, in any letter case."""
    names = list(valid)
    for name in names:
        if isinstance(given, str) and name.casefold() == given.strip().casefold():
            return name
    raise InputError(f"unknown {what} {given!r}; {suggest(given, names)}")


def check_int(what: str, given: object, low: int, high: int | None = None) -> int:
    """`given` as a whole number from `low` to `high`."""
    if isinstance(given, Integral) and not isinstance(given, bool):
        value = int(given)
        if value >= low and (high is None or value <= high):
            return value
    span = f"of at least {low}" if high is None else f"from {low} to {high:,}"
    raise InputError(f"{what} must be a whole number {span}, not {given!r}")


def check_float(what: str, given: object, low: float, high: float = math.inf) -> float:
    """`given` as a finite number from `low` to `high`."""
    if isinstance(given, Real) and not isinstance(given, bool):
        with suppress(OverflowError):
            if math.isfinite(value := float(given)) and low <= value <= high:
                return value
    span = f"of at least {low:g}" if math.isinf(high) else f"from {low:g} to {high:g}"
    raise InputError(f"{what} must be a number {span}, not {given!r}")


def check_bool(what: str, given: object) -> bool:
    """`given`, which must be true or false."""
    if not isinstance(given, bool):
        raise InputError(f"{what} must be true or false, not {given!r}")
    return given


def check_rng(given: object) -> None:
    """Refuse what is neither a NumPy generator nor None."""
    if given is not None and not isinstance(given, np.random.Generator):
        raise InputError(
            f"rng must be a NumPy generator, such as numpy.random.default_rng(0), not {given!r}"
        )


def check_option(given: str, valid: Iterable[str]) -> str:
    """The option that a keyword spells, in any letter case."""
    try:
        return check_choice("option", given, valid)
    except InputError:
        raise UnknownOptionError(
            f"unexpected keyword argument {given!r}; {suggest(given, valid)}"
        ) from None
