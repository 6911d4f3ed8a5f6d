"""A policy trained in the environments, as an `Agent`."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Indices, Tokens, lengths, widen
from .errors import InputError
from .game import step
from .game.actions import Actions
from .game.observations import encoder_for, observe
from .game.rules import LISTENER, SPEAKER, Rules
from .game.spec import ROLE_NAMES, GameOptions, GameSpec
from .game.state import GameState
from .languages import LanguageLike

Policy = Callable[[Any], ArrayLike]


class PolicyAgent:
    """Plays whole turns with policies: functions from a batch of observations to their actions.

    A policy decides for itself whether to sample, so `rng` does not reach it.

    Args:
        language: The language of the environment in which the policies learned.
        speaker: The Speaker's policy. Without one, the language's teacher speaks.
        listener: The Listener's policy. Without one, the teacher listens.
        **options: That environment's other options, which `GameSpec` explains. They set the form
            of observations and actions, and the split and the noise of `evaluate`.

    Attributes:
        game: Those options.
        roles: The roles that have a policy.
    """

    def __init__(
        self,
        language: LanguageLike = "forward",
        *,
        speaker: Policy | None = None,
        listener: Policy | None = None,
        **options: Unpack[GameOptions],
    ) -> None:
        self.game = GameSpec.from_options(language, options)
        # A turn on its own has no target to be paid for.
        self._rules = Rules(self.game)
        self._rules.dense = False
        self._encoder = encoder_for(self._rules)
        self._actions = [Actions(self._rules, role, padded=True) for role in (SPEAKER, LISTENER)]
        self.language = self._rules.language
        self.vocabulary = self.language.vocabulary
        self._policies = speaker, listener
        named = dict(zip(ROLE_NAMES, self._policies, strict=True))
        self.roles = tuple(name for name, policy in named.items() if policy is not None)
        for name in self.roles:
            if not callable(named[name]):
                raise InputError(f"{name} must be a function from observations to actions")

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """[rows, length] trajectories to [rows, length] utterances."""
        policy = self._policies[SPEAKER]
        if policy is None:
            return self.language.speak(meanings, rng)
        return self._play(SPEAKER, policy, meanings)

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """[rows, length] utterances to [rows, length] trajectories."""
        policy = self._policies[LISTENER]
        if policy is None:
            return self.language.listen(utterances, rng)
        return self._play(LISTENER, policy, utterances)

    def _checked(self, role: int, shown: Tokens) -> Tokens:
        """An input, which must fit into the policy's observations."""
        shown = self.vocabulary.checked(shown)
        output = self._rules.outputs[1 - role]
        longest = lengths(shown).max(initial=0)
        strays = self.vocabulary.names(np.setdiff1d(shown, output.symbols))
        if longest > output.limit or strays:
            fault = f"the symbol {strays[0]!r}" if strays else f"{longest} symbols"
            raise InputError(
                f"the {ROLE_NAMES[role]} policy's observations, which hold {output.limit} symbols,"
                f" have no room for {fault}; use it in the game that it learned"
            )
        return output.checked(shown, len(shown), ("listen", "speak")[role])

    def _play(self, role: int, policy: Policy, shown: Tokens) -> Tokens:
        shown = self._checked(role, shown)
        rules = self._rules
        rows = np.arange(len(shown))
        state = GameState.empty(rules, len(shown))
        rng = np.random.default_rng(0)
        if role == SPEAKER:
            step.start(state, rows, shown)
        else:
            step.say(state, rows, shown, shown)
        while (state.turn == role).any():
            actions = policy(self._encoder.encode(observe(state, role)))
            step.step(rules, state, {role: self._checked_actions(role, actions, len(shown))}, rng)
        return state.outputs[role]

    def _checked_actions(self, role: int, actions: ArrayLike, rows: int) -> Indices:
        """Those of the role's own space will do, and so will those of PettingZoo's larger one."""
        space = self._actions[role]
        if space.is_whole_turn and np.ndim(actions) == 2:
            actions = widen(np.asarray(actions), space.shape[0])
        return space.checked_batch(actions, rows)
