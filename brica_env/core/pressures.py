"""The pressures on a language: a noisy channel, the cost of words, and how often things come up.

A channel is a function `(words, rng) -> words` on [rows, length] token ids. A 0 in the place of a
word loses it, and the words after it move up.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..arrays import Floats, Indices, Tokens, as_array, closed_up, fixed_shuffle, widen
from ..errors import InputError, check_float, check_int, suggest
from ..io.usercode import blaming, find_function
from ..languages.base import MAX_LENGTH
from ..options import is_code
from ..worlds.splits import numbers_in
from .state import Output

ChannelFunction = Callable[[Tokens, np.random.Generator], Any]
ChannelLike = str | ChannelFunction
"""A function, or a reference such as file.py:function."""


def delete(words: Tokens, rng: np.random.Generator, rate: float) -> Tokens:
    """Lose each word with some probability."""
    heard = words.copy()
    # Only words draw random numbers, so the width of the padding changes nothing.
    heard[words != 0] *= rng.random(np.count_nonzero(words)) >= rate
    return heard


def substitute(words: Tokens, rng: np.random.Generator, rate: float, symbols: Tokens) -> Tokens:
    """Swap each word for another of the sorted `symbols`, with some probability."""
    spoken = words[words != 0]
    swap, choice = rng.random((2, len(spoken)))
    places = np.searchsorted(symbols, spoken) + 1 + (choice * (len(symbols) - 1)).astype(np.intp)
    heard = words.copy()
    heard[words != 0] = np.where(swap < rate, symbols[places % len(symbols)], spoken)
    return heard


def origins_of(words: Tokens) -> Tokens:
    """Each word's own place, and -1 for the padding."""
    return np.where(words != 0, np.arange(words.shape[1], dtype=np.int32), np.int32(-1))


def _noise(
    words: Tokens, rng: np.random.Generator, deletion: float, substitution: float, symbols: Tokens
) -> Tokens:
    is_kept = delete(words, rng, deletion) != 0
    return np.asarray(substitute(words, rng, substitution, symbols) * is_kept)


class Channel:
    """A user's function, if there is one, and then the built-in noise.

    Attributes:
        noisy: Whether it can change anything.
        changes_length: Whether the number of words that arrive can differ from that sent.
    """

    def __init__(
        self,
        output: Output,
        own: ChannelLike | None = None,
        substitution: float = 0,
        deletion: float = 0,
        name: str = "channel",
    ) -> None:
        self._output = output
        self._name = name
        self._functions: list[ChannelFunction] = []
        if own is not None:
            self._functions.append(partial(self._call_own, find_function(name, own)))
        if substitution or deletion:
            symbols = np.array(sorted(output.symbols), np.int32)
            noise = partial(_noise, deletion=deletion, substitution=substitution, symbols=symbols)
            self._functions.append(noise)
        self.noisy = bool(self._functions)
        self.changes_length = own is not None or bool(deletion)

    def __call__(self, said: Tokens, rng: np.random.Generator) -> Tokens:
        """[rows, length] words as they are heard."""
        return self.trace(said, rng)[0] if self.noisy else said

    def trace(self, said: Tokens, rng: np.random.Generator) -> tuple[Tokens, Tokens]:
        """What is heard, and the place where each heard word was said, or -1 if it was not."""
        heard = said
        origins = origins_of(said)
        for function in self._functions:
            changed = function(heard, rng)
            width = changed.shape[1]
            origins = np.where(changed == widen(heard, width), widen(origins + 1, width) - 1, -1)
            order = np.argsort(changed == 0, axis=1, kind="stable")
            heard = np.take_along_axis(changed, order, axis=1)
            origins = np.take_along_axis(origins, order, axis=1)
        return heard, origins

    def _call_own(
        self, function: ChannelFunction, words: Tokens, rng: np.random.Generator
    ) -> Tokens:
        """It is given words padded to the limit. Any that it adds beyond that are not heard."""
        words = widen(words, self._output.limit)
        with blaming(self._name, function):
            heard = as_array(function(words.copy(), rng))
            if heard.ndim != 2 or len(heard) != len(words) or heard.dtype.kind not in "iu":
                raise InputError(
                    f"it returned {heard.dtype} of shape {heard.shape}, and not integer ids of"
                    f" shape ({len(words)}, length)"
                )
            strays = heard[~np.isin(heard, self._output.tokens)]
            if len(strays):
                low, high = min(self._output.symbols), max(self._output.symbols)
                raise InputError(
                    f"it returned the id {strays[0]}, and the words have ids {low} to {high}"
                )
        width = words.shape[1]
        if heard.shape[1] > width:
            heard = closed_up(heard)[:, :width]
        return widen(heard.astype(np.int32), width)


def relabelling(output: Output, seed: int, turn: int) -> Tokens:
    """For each token, the one that is observed in its place. No word keeps its own."""
    labels = np.arange(len(output.vocabulary), dtype=np.int32)
    cycle = np.array(output.symbols, np.intp)[fixed_shuffle(len(output.symbols), seed, turn)]
    labels[cycle] = np.roll(cycle, 1)
    return labels


# The cost of words.


@dataclass(frozen=True)
class CostSchedule:
    """The cost of a word, linear between points and level beyond them."""

    episodes: tuple[float, ...]
    costs: tuple[float, ...]

    @classmethod
    def parse(cls, given: object) -> "CostSchedule":
        """From a number, or from text such as "0@1000,0.05@5000": COST@EPISODE points."""
        if not isinstance(given, str):
            return cls((0,), (check_float("word_cost", given, 0),))
        try:
            points = [f"{given}@0"] if "@" not in given else given.split(",")
            costs, episodes = zip(*(map(float, point.split("@")) for point in points), strict=True)
        except ValueError:
            raise InputError(
                f"cannot read word_cost {given!r}; give a number, or COST@EPISODE points such as"
                " 0@1000,0.05@5000"
            ) from None
        for value in (*costs, *episodes):
            check_float("each number in word_cost", value, 0)
        if any(a >= b for a, b in pairwise(episodes)):
            raise InputError(f"word_cost {given!r} goes back in time; list rising episodes")
        return cls(episodes, costs)

    @classmethod
    def plain(cls, given: object) -> float | str:
        """A cost as it is stored: a number, or the text of a schedule."""
        schedule = cls.parse(given)
        return str(given) if len(schedule.costs) > 1 else schedule.costs[0]

    def __bool__(self) -> bool:
        return any(self.costs)

    def __call__(self, episodes_played: Any) -> Any:
        """The cost after some number of episodes, or after each of an array of them."""
        if len(self.costs) == 1:
            return self.costs[0]
        return np.interp(episodes_played, self.episodes, self.costs)


# How often each target comes up.


MAX_ZIPF = 10.0
LengthWeights = str | Sequence[float] | Mapping[int, float]
FrequenciesLike = str | Sequence[float] | Mapping[str, float] | Callable[[Any], float]
_RANKS = 2**40
"""Keeps the shuffle of frequency ranks apart from those that make the splits."""


class Frequencies:
    """How often each of some rows comes up: in proportion to its weight, or else all equally.

    Attributes:
        probs: Each row's, or None.
    """

    def __init__(self, rows: int, weights: Floats | None = None) -> None:
        self._rows = rows
        self.probs: Floats | None = None
        if weights is not None:
            if not weights.any():
                raise InputError("`frequencies` is 0 for all of this split; give one a weight")
            self.probs = weights / weights.sum()
            # Ending at the last row that can come up keeps rounding from reaching one that cannot.
            self._edges = np.cumsum(self.probs)[: np.flatnonzero(weights)[-1]]

    def draw(self, count: int, rng: np.random.Generator) -> Indices:
        """Rows, drawn independently."""
        if self.probs is None:
            return rng.integers(self._rows, size=count)
        return np.searchsorted(self._edges, rng.random(count), "right")


def zipf_weights(rows: int, exponent: float, seed: int) -> Floats | None:
    """1 / rank ** exponent. Ranks are a fixed shuffle, so that they say nothing about length."""
    if not exponent:
        return None
    return np.asarray((fixed_shuffle(rows, seed, _RANKS) + 1) ** -float(exponent))


def given_weights(
    given: FrequenciesLike,
    names: Sequence[str],
    rows: Indices,
    described: Callable[[], Iterable[object]],
) -> Floats:
    """A user's `frequencies` for some rows.

    Args:
        given: A weight for each name, as a list or a dict, or a function.
        names: Of all the meanings or items, in every split.
        rows: Places among those.
        described: Makes what a function is given of each row.
    """
    if is_code(given):
        function = find_function("frequencies", given)
        with blaming("frequencies", function):
            return np.array(numbers_in("its results", [function(one) for one in described()]))
    if isinstance(given, Mapping):
        for stray in sorted(given.keys() - set(names)):
            raise InputError(f"`frequencies` has {stray!r}; {suggest(stray, names[:2000])}")
        for name in (name for name in names if name not in given):
            raise InputError(f"`frequencies` lacks {name!r}; give it a weight, which may be 0")
        given = [given[name] for name in names]
    weights = np.array(given, float)
    if len(weights) != len(names):
        raise InputError(
            f"`frequencies` has {len(weights):,} weights; give one for each of the {len(names):,}"
            f" meanings or items of all the splits, from {names[0]!r} to {names[-1]!r}"
        )
    return weights[rows]


def checked_frequencies(given: object) -> tuple[float, ...] | dict[str, float] | None:
    """Weights as plain data. A pandas Series is a dict, unless it is only numbered."""
    if given is None:
        return None
    if hasattr(given, "items") and all(isinstance(name, str) for name, _ in given.items()):
        names, weights = zip(*given.items(), strict=True) if len(given) else ((), ())  # type: ignore[arg-type]
        return dict(zip(names, numbers_in("frequencies", weights), strict=True))
    return numbers_in("frequencies", given)


def by_length(weights: Floats, lengths: Indices, wanted: str | tuple[float, ...] | None) -> Floats:
    """Some rows' weights, scaled so that each length comes up as `length_weights` says."""
    is_drawn = weights > 0
    if wanted is not None:
        totals = np.bincount(lengths, weights)
        shares = np.ones(len(totals))
        if not isinstance(wanted, str):
            shares = np.array([0, *wanted, *[0] * len(totals)], float)
        weights = weights * shares[lengths] / np.where(totals, totals, 1)[lengths]
    if not weights.any():
        present = np.unique(lengths[is_drawn]).tolist()
        raise InputError(
            f"no target is left to draw; give a weight to one of the lengths {present}"
        )
    if isinstance(wanted, tuple):
        absent = np.setdiff1d(np.flatnonzero(wanted) + 1, lengths[is_drawn]).tolist()
        if absent:
            warnings.warn(
                f"no target here has the lengths {absent}, so their weights are left out",
                stacklevel=2,
            )
    return weights


def checked_length_weights(given: object) -> str | tuple[float, ...] | None:
    """None, "even", or a weight for each length from 1."""
    if given is None:
        return None
    if isinstance(given, str) and given.strip().lower() == "even":
        return "even"
    if isinstance(given, Mapping):
        given_for = {check_int("a length", key, 1, MAX_LENGTH): given[key] for key in given}
        given = [given_for.get(length + 1, 0) for length in range(max(given_for, default=0))]
    if callable(given):
        raise InputError(
            "length_weights takes no function; pass that as `frequencies`, or as `trajectories`"
        )
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f'length_weights must be "even" or numbers such as [3, 1], not {given!r}')
    return tuple(check_float("a length's weight", weight, 0, 1e100) for weight in given)
