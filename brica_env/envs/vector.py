"""The Gymnasium vector environments, batched in NumPy."""

from functools import partial
from typing import Any, ClassVar, Unpack

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..arrays import Floats, Indices, Mask
from ..errors import InputError, check_int
from ..game import step
from ..game.observations import Observation, observe
from ..game.partners import player
from ..game.rules import LISTENER, OVER, SPEAKER, checked_actions
from ..game.sampler import EpisodeSampler, chosen_trajectory
from ..game.spec import GameOptions
from ..game.state import GameState
from ..languages import LanguageLike
from ..languages.base import Agent
from ..render.display import Frame
from ..render.scenes import scene_of
from .base import METADATA, GameEnv, unit_box

MAX_ENVS = 1_000_000
MAX_OBSERVED = 1_000_000_000


class RoleVectorEnv(GameEnv, VectorEnv[Observation, Any, Any]):
    """An episode that ends is reset by the next step, which ignores its action."""

    metadata = METADATA | {
        "render_modes": ["rgb_array", "ansi"],
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }
    role: ClassVar[int]

    def __init__(
        self,
        num_envs: int = 1,
        language: LanguageLike = "forward",
        render_mode: str | None = None,
        partner: Agent | None = None,
        sample_partner: bool = False,
        **options: Unpack[GameOptions],
    ) -> None:
        super().__init__(language, render_mode, options)
        if self.render_mode == "human":
            raise InputError("a vector environment has no window; use render_mode='rgb_array'")
        most = min(MAX_ENVS, MAX_OBSERVED // self.encoder.size)
        self.num_envs = check_int("num_envs", num_envs, 1, most)
        self._sampler = EpisodeSampler(self.rules, player(partner, 1 - self.role), sample_partner)
        self._state = GameState.empty(self.rules, self.num_envs)
        self._started = 0
        self._output = self.rules.outputs[self.role]
        self._masks = np.stack([self._output.mask(active) for active in (False, True)])
        self.single_observation_space = unit_box(self.encoder.size)
        self.single_action_space = spaces.Discrete(self._output.actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        rows = self._rows_to_reset((options or {}).get("reset_mask"))
        chosen = chosen_trajectory(options)
        if isinstance(chosen, list | tuple) and len(chosen) == self.num_envs:
            chosen = [chosen[row] for row in rows]
        super().reset(seed=None if seed is None else check_int("seed", seed, 0))
        if seed is not None:
            self._started = 0
        if len(rows):
            self._start(rows, chosen)
        return self._observe(), self._info(np.zeros(self.num_envs, bool))

    def _rows_to_reset(self, mask: object) -> Indices:
        if mask is None:
            return np.arange(self.num_envs)
        mask = np.asarray(mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(f"reset_mask must be {self.num_envs} booleans, one an environment")
        if not (mask.all() or self._state.target_length[0]):
            raise InputError("the first reset must start every episode; leave out reset_mask")
        return np.flatnonzero(mask)

    def _start(self, rows: Indices, chosen: object = None) -> None:
        listening = self.role == LISTENER
        targets, said = self._sampler.sample(len(rows), self.np_random, listening, chosen)
        costs = self.rules.word_cost(self._started + np.arange(len(rows)))
        self._started += len(rows)
        step.start(self._state, rows, targets, costs)
        if listening:
            step.say(self._state, rows, said, self.rules.channel(said, self.np_random))

    def step(self, actions: Any) -> tuple[Observation, Floats, Mask, Mask, dict[str, Any]]:
        rules = self.rules
        state = self._state
        if not state.target_length[0]:
            raise InputError("there is no episode under way; call reset() first")
        actions = checked_actions(actions, self.num_envs, self._output.actions)
        was_over = state.turn == OVER
        rewards = step.step(rules, state, {self.role: actions}, self.np_random)
        if self.role == SPEAKER:
            rows = np.flatnonzero(state.turn == LISTENER)
            if len(rows):
                walks = self._sampler.follow(state.heard[rows], self.np_random)
                rewards[rows] = step.walk(rules, state, rows, walks)
        ended = (state.turn == OVER) & ~was_over
        if was_over.any():
            self._start(np.flatnonzero(was_over))
        return self._observe(), rewards, ended, np.zeros_like(ended), self._info(ended)

    def _observe(self) -> Observation:
        return self.encoder.encode(observe(self.rules, self._state, self.role))

    def _info(self, ended: Mask) -> dict[str, Any]:
        """As in all of Gymnasium's vector environments, `_key` says which rows have a `key`."""
        state = self._state
        everywhere = np.ones(self.num_envs, bool)
        masks = self._masks.take((state.turn == self.role).view(np.int8), axis=0)
        info = {"action_mask": masks, "_action_mask": everywhere}
        if self.game.info == "numeric":
            return info | {"success": state.success & ended, "_success": everywhere.copy()}
        rows = np.flatnonzero(ended)
        if not len(rows):
            return info
        outcomes: dict[str, Any] = {"success": state.success & ended}
        texts = {"utterance": state.said, "trajectory": state.target}
        if self.rules.channel.noisy:
            texts["heard"] = state.heard
        for key, tokens in texts.items():
            outcomes[key] = np.empty(self.num_envs, object)
            outcomes[key][rows] = self.language.vocabulary.decode(tokens.take(rows, axis=0))
        return info | outcomes | {f"_{key}": ended.copy() for key in outcomes}

    def action_masks(self) -> Mask:
        """[num_envs, actions]: the actions that do something."""
        return np.asarray(self._masks[(self._state.turn == self.role).view(np.int8)], bool)

    def render(self) -> tuple[Frame, ...]:  # type: ignore[override]
        """A frame for each episode."""
        state = self._state
        if not state.target_length[0]:
            raise InputError("there is no episode to draw; call reset() first")
        parts = state.target, state.said, state.walk, state.heard
        episodes = zip(*parts, state.turn != SPEAKER, state.turn == OVER, strict=True)
        scenes = (partial(scene_of, self.language, *episode) for episode in episodes)
        return tuple(self._display.render(scene, 0) for scene in scenes)


class ListenerVectorEnv(RoleVectorEnv):
    """Many `brica/Listener-v0` episodes at once."""

    role = LISTENER


class SpeakerVectorEnv(RoleVectorEnv):
    """Many `brica/Speaker-v0` episodes at once."""

    role = SPEAKER
