"""From per-seed statistics to verdicts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy import stats

REPLICATED = "replicated"
NOT_REPLICATED = "not replicated"
INCONCLUSIVE = "inconclusive"
NEGLIGIBLE = "negligible"
MOST_SEEDS = 1000
Statistic = Callable[[pd.DataFrame], "pd.Series[float]"]


@dataclass(frozen=True)
class Check:
    """A statistic with one value a seed, and where a claim says that it lies.

    It holds if the 95% t interval of the mean is within the bounds, and fails if the interval is
    wholly outside them. With `every`, it holds if each value is within them, and else fails.
    Without bounds it is only reported.

    Attributes:
        name: What the statistic is, in words.
        statistic: A function from the results table to a series with one value a seed.
        above: The claim says that the mean is above this.
        below: The claim says that the mean is below this.
        every: The claim is about each value, and not about the mean.
        negligible: A difference of less than this does not matter. An interval that includes a
            bound, and stays this close to it, is then "negligible" and not "inconclusive".
    """

    name: str
    statistic: Statistic
    above: float | None = None
    below: float | None = None
    every: bool = False
    negligible: float | None = None

    def evaluate(self, results: pd.DataFrame) -> dict[str, Any]:
        values = self.statistic(results).dropna().astype(float)
        effect = float(values.mean()) if len(values) else None
        interval = None
        if self.every and len(values):
            interval = [float(values.min()), float(values.max())]
        elif effect is not None and len(values) > 1:
            margin = stats.t.ppf(0.975, len(values) - 1) * values.std() / math.sqrt(len(values))
            interval = [effect - float(margin), effect + float(margin)]
        bounds = [f"> {self.above:g}"] if self.above is not None else []
        bounds += [f"< {self.below:g}"] if self.below is not None else []
        return {
            "statistic": self.name,
            "predicted": " and ".join(bounds) or None,
            "effect": effect,
            "interval": interval,
            "interval_kind": "range" if self.every else "95% t",
            "values": values.tolist(),
            "verdict": self._verdict(interval) if bounds else None,
            "seeds_needed": self._seeds_needed(values) if bounds and not self.every else None,
        }

    def _seeds_needed(self, values: "pd.Series[float]") -> int | None:
        """How many seeds would decide the check, if their mean and spread stayed as they are."""
        if len(values) < 2:
            return None
        mean = float(values.mean())
        spread = float(values.std())
        for count in range(len(values), MOST_SEEDS + 1):
            margin = float(stats.t.ppf(0.975, count - 1)) * spread / math.sqrt(count)
            if self._verdict([mean - margin, mean + margin]) != INCONCLUSIVE:
                return count
        return None

    def _verdict(self, interval: list[float] | None) -> str:
        if interval is None:
            return INCONCLUSIVE
        low = -math.inf if self.above is None else self.above
        high = math.inf if self.below is None else self.below
        if interval[0] > low and interval[1] < high:
            return REPLICATED
        outside = interval[1] <= low or interval[0] >= high
        if outside or self.every:
            return NOT_REPLICATED
        reach = min(max(abs(end - bound) for end in interval) for bound in (low, high))
        return NEGLIGIBLE if reach < (self.negligible or 0) else INCONCLUSIVE


@dataclass(frozen=True)
class Claim:
    """It replicates if all of its checks hold, and does not if any fails."""

    id: int | str
    text: str
    checks: Sequence[Check]

    def evaluate(self, results: pd.DataFrame) -> dict[str, Any]:
        """The verdict, every check, and the effect of the first check that decided it."""
        checks = [check.evaluate(results) for check in self.checks]
        rank = (NOT_REPLICATED, NEGLIGIBLE, INCONCLUSIVE, REPLICATED, None)
        deciding = min(checks, key=lambda check: rank.index(check["verdict"]))
        return {
            "id": self.id,
            "claim": self.text,
            "verdict": deciding["verdict"] or INCONCLUSIVE,
            **{key: deciding[key] for key in ("statistic", "effect", "interval")},
            "checks": checks,
        }
