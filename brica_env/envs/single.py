"""The Gymnasium environments: you play one role, and a partner plays the other."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from ..arrays import Mask
from ..game.episode import OVER, Episode, checked_action
from ..game.partners import Dealer, player
from ..game.rules import LISTENER, SPEAKER, Observation, chosen_trajectory
from ..languages import LanguageLike
from ..task import Agent
from .base import METADATA, EpisodeEnv, unit_box


class RoleEnv(EpisodeEnv, gymnasium.Env[Observation, Any]):
    """The partner is any `Agent`, and by default the language's own teacher."""

    metadata = METADATA.copy()
    role: ClassVar[int]

    def __init__(
        self,
        language: LanguageLike = "forward",
        render_mode: str | None = None,
        partner: Agent | None = None,
        sample_partner: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(language, render_mode, options)
        partner = player(partner, 1 - self.role)
        self.episode = Episode(Dealer(self.rules, partner, sample_partner), first=self.role)
        self._actions = self.rules.outputs[self.role].actions
        self._masks = [self.rules.mask(self.role, active) for active in (False, True)]
        self.observation_space = unit_box(self.rules.size)
        self.action_space = spaces.Discrete(self._actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.episode.start(self.np_random, chosen_trajectory(options))
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": self._masks[True].copy(), **self.episode.outcome()}
        return self.episode.observe(self.role), info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        episode = self.episode
        reward = episode.act(checked_action(action, self._actions))
        if self.role == SPEAKER and episode.turn == LISTENER:
            reward += episode.let_partner_walk()
        over = episode.turn == OVER
        info = {"action_mask": self._masks[not over].copy(), **episode.outcome()}
        if self.render_mode == "human":
            self.render()
        return episode.observe(self.role), reward, over, False, info

    def action_masks(self) -> Mask:
        """The actions that do something, in the form that MaskablePPO asks for."""
        return self._masks[self.episode.turn != OVER].astype(np.bool_)


class ListenerEnv(RoleEnv):
    """Hear an utterance, and walk its trajectory."""

    role = LISTENER


class SpeakerEnv(RoleEnv):
    """See a trajectory, and describe it so that the partner walks it."""

    role = SPEAKER
