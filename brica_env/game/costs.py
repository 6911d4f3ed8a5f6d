"""The cost of words."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import InputError, check_float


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
