"""Our batched Gymnasium environments in the form that Stable-Baselines3 takes."""

import time
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from brica_env.envs.vector import RoleVectorEnv
from brica_env.errors import InputError

PER_EPISODE = ("action_masks", "expert_action", "render")
"""The environment's methods that give something for each episode."""


class SB3VecEnv(VecEnv):
    """One role in a batch of episodes. It takes the place of `make_vec_env(env_id, n_envs)`.

    An episode's last info has `terminal_observation`, `is_success`, the environment's own keys and,
    as from a `Monitor`, `episode`. The infos of other steps are empty.

    Args:
        env_id: Such as "brica/MazeDark-Listener-v1".
        n_envs: How many episodes are under way at once.
        **options: Those of `gym.make_vec`, such as `partner` and the fields of `GameSpec`.

    Attributes:
        env: The Gymnasium vector environment inside.
        episodes: How many have begun, for a budget.
    """

    def __init__(self, env_id: str, n_envs: int = 1, **options: Any) -> None:
        if not str(env_id).startswith("brica/"):
            raise InputError(f"{env_id!r} is not ours; give an id such as 'brica/Listener-v1'")
        env = gymnasium.make_vec(env_id, n_envs, autoreset_mode="same_step", **options)
        assert isinstance(env, RoleVectorEnv)
        if env.game.observation == "text":
            raise InputError("Stable-Baselines3 reads no text; use another `observation`")
        self.env = env
        self.episodes = 0
        self._returns = np.zeros(n_envs)
        self._lengths = np.zeros(n_envs, int)
        self._started = time.time()
        super().__init__(n_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> Any:
        """The first environment's seed is the batch's. `set_options` chooses each one's episode."""
        keys = {key for own in self._options for key in own}
        options = {key: [own.get(key) for own in self._options] for key in keys}
        observations, _ = self.env.reset(seed=self._seeds[0], options=options)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        self.episodes += self.num_envs
        return observations

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, ended, _, info = self.env.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        final = info["final_info"]
        keys = [key for key in final if not key.startswith("_")]
        elapsed = time.time() - self._started
        for row in np.flatnonzero(ended).tolist():
            infos[row] = {key: final[key][row] for key in keys} | {
                "terminal_observation": info["final_obs"][row],
                "is_success": bool(final["success"][row]),
                "episode": {"r": self._returns[row], "l": self._lengths[row], "t": elapsed},
            }
            self.episodes += 1
        self._returns[ended] = self._lengths[ended] = 0
        return observations, rewards.astype(np.float32), ended, infos

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all(indices, attr_name)
        setattr(self.env, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        if method_name not in PER_EPISODE:
            self._require_all(indices, method_name)
        result = getattr(self.env, method_name)(*args, **keywords)
        return [
            result[n] if method_name in PER_EPISODE else result for n in self._get_indices(indices)
        ]

    def _require_all(self, indices: VecEnvIndices, name: str) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InputError(f"all the episodes share `{name}`; leave out `indices`")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Any]:
        return self.env.render()

    def close(self) -> None:
        self.env.close()
