"""A policy trained in the environments, as an `Agent`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import Tokens
from .errors import InputError
from .game.rules import LISTENER, ROLE_NAMES, SPEAKER, Observation, Rules
from .game.turns import Turns, checked_actions
from .languages import LanguageLike

Policy = Callable[[Observation], Any]


class PolicyAgent:
    """Plays whole turns with policies: functions from [rows, size] observations to [rows] actions.

    Give the options that the environment had, since they set the size of an observation. A role
    without a policy is played by the language's teacher. A policy decides for itself whether to
    sample, so `rng` does not reach it.
    """

    def __init__(
        self,
        language: LanguageLike = "forward",
        *,
        speaker: Policy | None = None,
        listener: Policy | None = None,
        **options: Any,
    ) -> None:
        self._rules, self._policies = Rules(language, **options), (speaker, listener)
        self.language = self._rules.language
        self.vocabulary = self.language.vocabulary
        for name, policy in zip(ROLE_NAMES, self._policies, strict=True):
            if policy is not None and not callable(policy):
                raise InputError(f"{name} must be a function from observations to actions")

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """An utterance for each trajectory."""
        policy = self._policies[SPEAKER]
        return (
            self._play(SPEAKER, policy, meanings) if policy else self.language.speak(meanings, rng)
        )

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """A trajectory for each utterance."""
        policy = self._policies[LISTENER]
        if policy is None:
            return self.language.listen(utterances, rng)
        return self._play(LISTENER, policy, utterances)

    def _play(self, role: int, policy: Policy, shown: Tokens) -> Tokens:
        rules, turns = self._rules, Turns(self._rules, role, len(shown))
        other = "speak" if role == LISTENER else "listen"
        turns.start(
            np.arange(len(shown)), rules.outputs[1 - role].checked(shown, len(shown), other)
        )
        widest = max(block.actions for block in rules.outputs)
        while turns.active.any():
            turns.act(checked_actions(policy(turns.observations.copy()), len(shown), widest))
        return turns.outputs
