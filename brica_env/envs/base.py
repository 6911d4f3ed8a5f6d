"""What all of the environments have in common."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import seeding

from ..arrays import pad
from ..drawing.scene import Scene
from ..errors import InputError, check_int
from ..game.episode import Episode
from ..game.observations import Decoded, Observation, OneHot
from ..game.rules import LISTENER, OVER, SPEAKER, Rules
from ..game.sampler import EpisodeSampler, chosen_trajectory
from ..game.spec import GameOptions, GameSpec
from ..languages import LanguageLike
from ..render.display import RENDER_MODES, Display, Frame
from ..render.scenes import scene_of

METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 4}
AGENTS = ("speaker_0", "listener_0")
"""By role."""


def unit_box(size: int) -> "spaces.Space[Any]":
    return spaces.Box(0, 1, (size,), np.float32)


class GameEnv:
    """The options, the language, the observation decoder and the display."""

    metadata: dict[str, Any]
    _spec: EnvSpec | None = None

    def __init__(
        self, language: LanguageLike, render_mode: str | None, options: Mapping[str, Any]
    ) -> None:
        if "partner" in options:
            raise InputError("here you play both roles; for a partner use brica/Listener-v0")
        self.game = GameSpec.from_options(language, options)
        self.rules = Rules(self.game)
        self.language = self.rules.language
        self.encoder = OneHot(self.rules)
        self._display = Display(render_mode)
        self.render_mode = self._display.mode

    @property
    def spec(self) -> EnvSpec | None:
        """Gymnasium's record of how the environment was made."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        """The record gets the options as JSON data, so that Minari can store and recover it."""
        if spec is not None:
            with suppress(InputError):  # A subclass with other arguments stays as it was given.
                data = self.game.to_dict()
                spec = replace(spec, kwargs={k: data.get(k, v) for k, v in spec.kwargs.items()})
        self._spec = spec

    def decode(self, observation: Observation) -> Decoded:
        """An observation, or a batch, as (trajectory, utterance) token ids."""
        return self.encoder.decode(observation)


class EpisodeEnv(GameEnv):
    """An environment that holds one episode."""

    episode: Episode

    def scene(self) -> Scene:
        """The episode so far, for drawing."""
        episode = self.episode
        if not episode.target:
            raise InputError("there is no episode to draw; call reset() first")
        parts = (pad([part])[0] for part in (episode.target, *episode.outputs, episode.heard))
        target, words, moves, heard = parts
        spoken = episode.turn > SPEAKER
        over = episode.turn == OVER
        return scene_of(self.language, target, words, moves, heard, spoken, over)

    def render(self) -> Frame:
        """An RGB array, text, or nothing but an updated window, according to `render_mode`."""
        return self._display.render(self.scene, self.metadata["render_fps"])

    def close(self) -> None:
        """Close the window, if there is one."""
        self._display.close()


class TwoAgentEnv(EpisodeEnv):
    """The spaces and infos of both PettingZoo environments."""

    def __init__(
        self,
        language: LanguageLike = "forward",
        render_mode: str | None = None,
        **options: Unpack[GameOptions],
    ) -> None:
        super().__init__(language, render_mode, options)
        self.episode = Episode(EpisodeSampler(self.rules))
        self.possible_agents = list(AGENTS)
        self.agents: list[str] = []
        self._actions = max(output.actions for output in self.rules.outputs)
        self.observation_spaces = {a: unit_box(self.encoder.size) for a in AGENTS}
        self.action_spaces = {a: spaces.Discrete(self._actions) for a in AGENTS}
        self.state_space = unit_box(2 * self.encoder.size)

    @cached_property
    def np_random(self) -> np.random.Generator:
        """Made at its first use, so that copies of an unseeded environment draw other targets."""
        return seeding.np_random()[0]

    def observation_space(self, agent: str) -> "spaces.Space[Any]":
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> "spaces.Space[Any]":
        return self.action_spaces[agent]

    def state(self) -> Observation:
        """The Speaker's observation, and then the Listener's."""
        return np.concatenate([self.episode.observe(SPEAKER), self.episode.observe(LISTENER)])

    def _start(self, seed: int | None, options: dict[str, Any] | None) -> None:
        if seed is not None:
            self.np_random, _ = seeding.np_random(check_int("seed", seed, 0))
        self.episode.start(self.np_random, chosen_trajectory(options))
        self.agents = list(AGENTS)

    def _infos(self) -> dict[str, dict[str, Any]]:
        episode = self.episode
        return {
            AGENTS[role]: {
                "action_mask": self.rules.outputs[role].mask(episode.turn == role, self._actions)
            }
            | episode.outcome()
            for role in (SPEAKER, LISTENER)
        }
