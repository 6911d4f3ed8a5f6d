"""The limits under which methods are compared: a budget of episodes, and reward alone."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate

from brica_env.core.game import Game
from brica_env.core.history import History
from brica_env.errors import InputError

from ..config import Settings
from .lessons import budget_of


class EpisodeBudget:
    """What one generation has left. A phase is charged in full before it begins."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._spent = 0
        self._admitted: set[History] = set()

    def admit(self, history: History) -> None:
        """An agent from outside the run brings along all that it has learned from."""
        if self._settings.reward_only and history.supervised:
            raise InputError(
                "that agent was supervised, or learned by its partner's"
                " gradient; start from one that learned by reward alone, or leave out `reward_only`"
            )
        if history not in self._admitted:
            self._admitted.add(history)
            self._spend([history.episodes], "that agent has played", "start from a new one")

    def learn(self, rules: Game, settings: Settings) -> list[int]:
        """Each utterance that is heard counts as an episode. Returns what `communicate` does."""
        if self._settings.reward_only:
            raise InputError("imitating is no learning by reward alone; use communicate()")
        budget = budget_of(rules, settings)
        return self._spend(budget.size_of(n) * settings.samples for n in range(budget.epochs))

    def communicate(self, settings: Settings, frozen: str | None) -> list[int]:
        """Returns the episodes used by the end of each epoch, or nothing if there is no limit."""
        if self._settings.reward_only and replace(settings, freeze=frozen).is_supervised:
            raise InputError(
                "by reward alone, no gradient passes between the agents, and the Listener is not"
                " supervised; give ppo or reinforce as `algorithm`, or as `estimator` and"
                " `listener_loss`"
            )
        return self._spend(settings.episodes // settings.epochs for _ in range(settings.epochs))

    def _spend(
        self,
        epochs: Iterable[int],
        what: str = "this phase would play",
        fix: str = "give it fewer `epochs`",
    ) -> list[int]:
        most = self._settings.max_episodes
        if not most:
            return []
        used = list(accumulate(epochs, initial=self._spent))
        if used[-1] > most:
            raise InputError(
                f"{what} {used[-1] - self._spent:,} episodes, and {most - self._spent:,} of the"
                f" budget of {most:,} are left; {fix}"
            )
        self._spent = used[-1]
        return used[1:]
