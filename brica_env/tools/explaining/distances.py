"""How far apart meanings are: by their attributes, by a table of ratings, or by a function."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Floats
from ...errors import InputError, check_choice, check_float, suggest
from ...io.files import user_path
from ...io.tables import TableOptions, as_cell, read_table
from ...io.usercode import blaming, find_function
from ...metrics.inputs import as_numbers
from ...options import is_code

Meaning = Mapping[str, Any]
"""Attributes by name. One that is left out is absent, as a short path's fifth segment is."""
EUCLIDEAN = "euclidean"


class DistanceOptions(NamedTuple):
    """What `explain` can be told of the meanings. It describes each."""

    ordered: Any = None
    circular: Mapping[str, float] | None = None
    distances: Any = None
    sigma: float | None = None


def value_text(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


class Distances:
    """Those between any of some meanings.

    By default each attribute adds 1 if its values differ or, if it is ordered, their difference as
    a share of the largest. Numbers with fractions are ordered.

    Attributes:
        scales: For each ordered attribute, a number for each value.
        periods: Those of the circular ones.
        description: What a distance is, or "" if meanings only differ or not.
    """

    def __init__(self, meanings: Sequence[Meaning], options: DistanceOptions) -> None:
        self.sigma = (
            options.sigma if options.sigma is None else check_float("sigma", options.sigma, 1e-12)
        )
        values: dict[str, set[Any]] = {}
        for name, value in {pair for meaning in meanings for pair in meaning.items()}:
            values.setdefault(name, set()).update(() if value is None else [value_text(value)])
        self._numbers = {name: as_numbers(values[name]) for name in sorted(values)}
        self.scales = {
            n: own for n, own in self._numbers.items() if any(x % 1 for x in own.values())
        }
        self.periods: dict[str, float] = {}
        for given, order in _by_name("ordered", options.ordered).items():
            name = check_choice("attribute", given, values)
            self.scales[name] = self._scale(name, values[name], order)
        for given, period in _by_name("circular", options.circular).items():
            name = check_choice("attribute", given, values)
            self.scales[name] = self.scales.get(name) or self._scale(name, values[name], None)
            self.periods[name] = check_float(f"the period of {name}, such as 360,", period, 1e-12)

        self._own = options.distances
        self.description = "the sum of the attributes' differences" * bool(self.scales)
        if isinstance(self._own, str) and self._own.strip().lower() == EUCLIDEAN:
            self._own, self.description = EUCLIDEAN, "the Euclidean distance of the attributes"
            self.scales = {name: self._scale(name, values[name], None) for name in values}
        elif is_code(self._own) and not (isinstance(self._own, str) and os.path.isfile(self._own)):  # noqa: PTH113
            self._own, self.description = find_function("distances", self._own), "your function's"
        elif self._own is not None:
            self._own = _Ratings(self._own)
            self.description = (
                f"from your ratings, which their diagonal shows to be {self._own.kind}"
            )
            self._own.rows_of(meanings)
        if self.sigma and not self.description:
            raise InputError("`sigma` is for meanings with distances; add `ordered` or `distances`")

    def _scale(
        self, name: str, values: set[str], order: Iterable[object] | None
    ) -> dict[str, float]:
        if order is None:
            if not self._numbers[name]:
                raise InputError(
                    f"the values of {name} are not all numbers; give their order, as in"
                    f" `ordered={{{name!r}: {sorted(values)[:3]}}}`"
                )
            return self._numbers[name]
        listed = order.split(",") if isinstance(order, str) else order
        ranks = {value_text(value).strip().casefold(): n for n, value in enumerate(listed)}
        for value in sorted(value for value in values if value.casefold() not in ranks):
            raise InputError(f"the order of {name} lacks {value!r}; list all its values")
        return {value: ranks[value.casefold()] for value in values}

    def between(self, meanings: Sequence[Meaning]) -> Floats:
        """For each pair of them, in the order of SciPy's `pdist`."""
        first, second = np.triu_indices(len(meanings), 1)
        if isinstance(self._own, _Ratings):
            rows = self._own.rows_of(meanings)
            return np.asarray(self._own.distances[rows[first], rows[second]])
        if callable(self._own):
            with blaming("function in `distances`,", self._own):
                found = np.array([self._own(*pair) for pair in combinations(meanings, 2)], float)
                if found.ndim != 1 or not np.isfinite(found).all() or (found < 0).any():
                    raise InputError("it must return one number of 0 or more")
            return found
        total = np.zeros(len(first))
        for name in sorted({name for own in meanings for name in own}):
            texts = ["" if own.get(name) is None else value_text(own[name]) for own in meanings]
            ids = np.unique(texts, return_inverse=True)[1]
            gaps: Floats = 1.0 * (ids[first] != ids[second])
            if scale := self.scales.get(name):
                numbers = np.array([scale.get(text, np.nan) for text in texts])
                apart, largest = abs(numbers[first] - numbers[second]), np.ptp([*scale.values()])
                if period := self.periods.get(name):
                    apart, largest = np.minimum(apart % period, -apart % period), period / 2
                apart = apart**2 if self._own == EUCLIDEAN else apart / (largest or 1)
                gaps = np.where(np.isnan(apart), gaps, apart)
            total += gaps
        return np.sqrt(total) if self._own == EUCLIDEAN else total.round(12)


def _by_name(option: str, given: Any) -> Mapping[str, Any]:
    """One name, a list of them, or a dict."""
    if given is None or isinstance(given, Mapping):
        return given or {}
    if not isinstance(given, Iterable):
        raise InputError(f"give `{option}` as names of attributes, or as a dict by those names")
    return dict.fromkeys([given] if isinstance(given, str) else given)


class _Ratings:
    """A square table with the meanings' names above its columns, and perhaps before its rows.

    Its diagonal tells which it holds: distances if that is lowest, and similarities if highest.
    """

    def __init__(self, source: Any) -> None:
        if not (isinstance(source, str | os.PathLike) or hasattr(source, "notna")):
            raise InputError(
                f'give `distances` as "{EUCLIDEAN}", a function of two meanings, or a file or a'
                " DataFrame of ratings with the meanings' names as its headings"
            )
        if hasattr(source, "notna") and {*map(as_cell, source.index)} == {*map(as_cell, source)}:
            source = source.reset_index()
        given = source if hasattr(source, "notna") else user_path(source)
        table = read_table(given, TableOptions(header=True))
        self._source = table.source
        headings = {_key(heading): heading for heading in table.columns}
        order = max(
            table.columns.values(), key=lambda cells: len({*map(_key, cells)} & {*headings})
        )
        if as_numbers(filter(None, order)) and len(order) == len(
            headings
        ):  # Its rows have no names.
            order = list(table.columns)
        for name in (name for name in order if _key(name) not in headings):
            raise InputError(f"{table.source} has a row for {name!r} and no such column; add it")
        names = [heading for key, heading in headings.items() if key in {*map(_key, order)}]
        if len(names) != len(order):
            raise InputError(f"{table.source} has two rows for one meaning; keep one of them")
        self._rows = {_key(name): row for row, name in enumerate(order)}
        ratings = np.full((len(names), len(names)), np.nan)
        for name in names:
            for row, cell in enumerate(table.texts(name, may_be_blank=True)):
                number = as_numbers([cell.replace(",", ".") if table.separator != "," else cell])
                if cell and not number:
                    raise InputError(f"{table.at(row)}: {cell!r} is no rating; give a number")
                ratings[row, self._rows[_key(name)]] = next(iter(number.values()), np.nan)
        ratings = ratings[np.ix_(*[[self._rows[_key(name)] for name in names]] * 2)]
        self._rows = {_key(name): row for row, name in enumerate(names)}
        for half in np.triu_indices(len(names), 1), np.tril_indices(len(names), -1):
            if not ratings[half].any():  # A triangle of zeros is as good as blank.
                ratings[half] = np.nan
        ratings = np.where(np.isnan(ratings), ratings.T, ratings)
        for row, column in np.argwhere(np.isnan(ratings))[:1]:
            raise InputError(
                f"{table.source} has no rating of {names[row]} with {names[column]}; fill it in"
            )
        ratings, own = (ratings + ratings.T) / 2, ratings.diagonal()
        if (own > ratings.min(axis=1)).any() and (own < ratings.max(axis=1)).any():
            raise InputError(
                f"{table.source}: the diagonal is neither lowest, as with distances, nor highest,"
                " as with similarities; rate each meaning as the nearest to itself"
            )
        self.kind = "distances" if (own < ratings.max(axis=1)).any() else "similarities"
        self.distances = abs(ratings - (own[:, None] + own) / 2)

    def rows_of(self, meanings: Sequence[Meaning]) -> Any:
        """A meaning's name is its values, with spaces between them."""
        names = [_key(" ".join(map(value_text, meaning.values()))) for meaning in meanings]
        for name in (name for name in names if name not in self._rows):
            raise InputError(
                f"{self._source} has no ratings of {name!r}; {suggest(name, self._rows)}"
            )
        return np.array([self._rows[name] for name in names], np.intp)


def _key(name: str) -> str:
    return " ".join(name.casefold().split())
