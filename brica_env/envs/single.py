"""The Gymnasium environments: you play one role, and a partner plays the other."""

from typing import Any, ClassVar, Unpack

import gymnasium
import numpy as np
from gymnasium import spaces

from ..arrays import Mask
from ..game.episode import Episode
from ..game.observations import Observation
from ..game.partners import player
from ..game.rules import LISTENER, OVER, SPEAKER, ActionMask, checked_action
from ..game.sampler import EpisodeSampler, chosen_trajectory
from ..game.spec import GameOptions
from ..languages import LanguageLike
from ..languages.base import Agent
from .base import METADATA, EpisodeEnv, unit_box


class RoleEnv(EpisodeEnv, gymnasium.Env[Observation, Any]):
    """One role of the game, with a partner in the other.

    Args:
        language: A name, a file, a definition or a `Language`.
        render_mode: "human", "rgb_array" or "ansi".
        partner: Any `Agent`. By default it is the language's teacher.
        sample_partner: Whether the partner samples. Otherwise it is greedy.
        **options: The other fields of `GameSpec`.
    """

    metadata = METADATA.copy()
    role: ClassVar[int]

    def __init__(
        self,
        language: LanguageLike = "forward",
        render_mode: str | None = None,
        partner: Agent | None = None,
        sample_partner: bool = False,
        **options: Unpack[GameOptions],
    ) -> None:
        super().__init__(language, render_mode, options)
        partner = player(partner, 1 - self.role)
        self.episode = Episode(EpisodeSampler(self.rules, partner, sample_partner), first=self.role)
        self._actions = self.rules.outputs[self.role].actions
        self._has_numeric_info = self.game.info == "numeric"
        self._active_mask = self.rules.outputs[self.role].mask(active=True)
        self._waiting_mask = self.rules.outputs[self.role].mask(active=False)
        self.observation_space = unit_box(self.encoder.size)
        self.action_space = spaces.Discrete(self._actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.episode.start(self.np_random, chosen_trajectory(options))
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": self._mask().copy(), **self.episode.outcome()}
        return self.episode.observe(self.role), info

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        episode = self.episode
        reward = episode.act(checked_action(action, self._actions))
        if self.role == SPEAKER and episode.turn == LISTENER:
            reward += episode.let_partner_walk()
        over = episode.turn == OVER
        info: dict[str, Any] = {"action_mask": self._mask().copy()}
        if over or self._has_numeric_info:
            info |= episode.outcome()
        if self.render_mode == "human":
            self.render()
        return episode.observe(self.role), reward, over, False, info

    def action_masks(self) -> Mask:
        """The actions that do something, in the form that MaskablePPO asks for."""
        return self._mask().astype(np.bool_)

    def _mask(self) -> ActionMask:
        return self._waiting_mask if self.episode.turn == OVER else self._active_mask


class ListenerEnv(RoleEnv):
    """Hear an utterance, and walk its trajectory."""

    role = LISTENER


class SpeakerEnv(RoleEnv):
    """See a trajectory, and describe it so that the partner walks it."""

    role = SPEAKER
