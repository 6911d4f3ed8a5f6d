"""A policy trained in the environments, as an `Agent`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, Indices, Tokens, as_array, lengths, widen
from .errors import InputError
from .game import step
from .game.actions import Actions
from .game.observations import encoder_for
from .game.picking import choose, nearest
from .game.rules import LISTENER, SPEAKER, Rules
from .game.spec import ROLE_NAMES, GameOptions, GameSpec
from .game.state import GameState
from .game.views import observe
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
        perceives: Whether it learned in a maze, and so needs one to play in.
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
        self._rules = Rules(replace(self.game, reward="sparse", split="train"))
        self._encoder = encoder_for(self._rules)
        self._actions = [Actions(self._rules, role, padded=True) for role in (SPEAKER, LISTENER)]
        self.perceives = self.game.is_grounded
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
        if self._policies[SPEAKER] is None:
            return self.language.speak(meanings, rng)
        return self._play(SPEAKER, meanings).said

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """[rows, length] utterances to [rows, length] trajectories."""
        if self._policies[LISTENER] is None:
            return self.language.listen(utterances, rng)
        if self.game.candidates:
            raise InputError("this policy picks among candidates; use it with `candidates`")
        return self._play(LISTENER, utterances).walk

    def choose(
        self, utterances: Tokens, candidates: Tokens, rng: np.random.Generator | None = None
    ) -> Indices:
        """In the referential game, the place of each pick among [rows, candidates, length]."""
        if self._policies[LISTENER] is None:
            return choose(self.language, utterances, candidates, rng)
        if not self.game.candidates:
            return nearest(self.listen(utterances), candidates)
        if candidates.shape[1] != self.game.candidates:
            raise InputError(f"this policy needs `candidates={self.game.candidates}`")
        walks = self._play(LISTENER, utterances, candidates).walk
        return np.where(walks.any(axis=1), nearest(walks, candidates), -1)

    def _checked(self, role: int, shown: Tokens) -> Tokens:
        """An input, which must fit into the policy's observations."""
        shown = self.vocabulary.checked(shown)
        output = (self._rules.moves, self._rules.words)[role]
        longest = lengths(shown).max(initial=0)
        strays = self.vocabulary.names(np.setdiff1d(shown, output.symbols))
        if longest > output.limit or strays:
            fault = f"the symbol {strays[0]!r}" if strays else f"{longest} symbols"
            raise InputError(
                f"the {ROLE_NAMES[role]} policy's observations, which hold {output.limit} symbols,"
                f" have no room for {fault}; use it in the game that it learned"
            )
        return output.checked(shown, len(shown), ("listen", "speak")[role])

    def _play(self, role: int, shown: Tokens, candidates: Tokens | None = None) -> GameState:
        if self.perceives:
            raise InputError(
                f"this policy needs to see {self._rules.world.name}; let it play there, as a"
                " partner or in evaluate()"
            )
        shown = self._checked(role, shown)
        rows = np.arange(len(shown))
        state = GameState.empty(self._rules, len(shown))
        if role == SPEAKER:
            step.start(self._rules, state, rows, shown)
        else:
            step.say(state, rows, shown, shown)
        if candidates is not None:
            state.candidates[:] = candidates
        self.take_turns(self._rules, state, role, np.random.default_rng(0))
        return state

    def take_turns(
        self, rules: Rules, state: GameState, role: int, rng: np.random.Generator
    ) -> Floats:
        """Step a game's episodes until a role is to act in none. Returns their rewards."""
        policy = self._policies[role]
        assert policy is not None
        if _form(rules, role) != _form(self._rules, role):
            raise InputError(
                f"the {ROLE_NAMES[role]} policy learned with other observations; keep its"
                " language, `size`, `view`, `objects` and `two_way`"
            )
        rewards = np.zeros(len(state.turn))
        while state.is_turn_of(role).any():
            actions = policy(self._encoder.encode(observe(rules, state, role)))
            checked = self._checked_actions(role, actions, state.turn)
            rewards += step.step(rules, state, {role: checked}, rng)
        return rewards

    def _checked_actions(self, role: int, actions: ArrayLike, turns: Indices) -> Indices:
        """Those of the role's own space will do, and so will those of PettingZoo's larger one."""
        space = self._actions[role]
        if space.is_whole_turn and np.ndim(actions) == 2:
            actions = widen(as_array(actions), space.shape[0])
        return space.checked_batch(actions, turns)


def _form(rules: Rules, role: int) -> list[object]:
    """All that decides what a role's observations and actions mean."""
    form: list[object] = [
        (o.vocabulary.names(o.symbols), o.symbols, o.limit) for o in rules.outputs
    ]
    if rules.grounded:
        form += [rules.grounded.sides[role], rules.grounded.cell_features.shape]
    return form
