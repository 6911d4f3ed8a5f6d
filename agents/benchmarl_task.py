"""Any of our games as a task of BenchMARL, and its trained policies as an agent of ours."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from benchmarl.environments.common import TaskClass
from gymnasium import spaces
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Composite
from torchrl.envs import EnvBase, ExplorationType, set_exploration_type

from brica_env import PolicyAgent

from .torchrl_env import GROUPS, TorchRLEnv


class BricaTask(TaskClass):  # type: ignore[misc]
    """What BenchMARL's `Experiment` takes as its `task`. Its groups are "speaker" and "listener".

    Args:
        name: What BenchMARL's logs call it.
        config: The options of the game, such as those of one of the benchmark's `TASKS`.
    """

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], EnvBase]:
        return partial(_seeded_env, seed, num_envs=num_envs, device=device, **self.config)

    def agent(self, experiment: Any) -> PolicyAgent:
        """A copy of an experiment's policies as they are now, for `evaluate` or the benchmark."""
        policies: dict[str, Any] = {group: _GroupPolicy(experiment, group) for group in GROUPS}
        return PolicyAgent(**policies, waits=True, **self.config)

    def supports_continuous_actions(self) -> bool:
        return False

    def supports_discrete_actions(self) -> bool:
        return True

    def max_steps(self, env: EnvBase) -> int:
        rules = env.env.rules
        return int(rules.rounds * sum(output.limit for output in rules.outputs))

    def has_render(self, env: EnvBase) -> bool:
        return False

    def group_map(self, env: EnvBase) -> dict[str, list[str]]:
        return dict(env.group_map)

    def observation_spec(self, env: EnvBase) -> Composite:
        return _of_groups(env, "observation")

    def action_mask_spec(self, env: EnvBase) -> Composite:
        return _of_groups(env, "action_mask")

    def info_spec(self, env: EnvBase) -> None:
        return None

    def state_spec(self, env: EnvBase) -> Composite:
        return Composite(state=env.full_observation_spec_unbatched["state"])

    def action_spec(self, env: EnvBase) -> Composite:
        return env.full_action_spec_unbatched

    @staticmethod
    def env_name() -> str:
        return "brica"

    @staticmethod
    def log_info(batch: TensorDictBase) -> dict[str, float]:
        won = batch["next", "success"][batch["next", "done"]]
        return {"collection/success": won.float().mean().item(), "collection/episodes": len(won)}


def _seeded_env(seed: int | None, **options: Any) -> TorchRLEnv:
    env = TorchRLEnv(**options)
    if seed is not None:
        env.set_seed(seed)
    return env


def _of_groups(env: EnvBase, key: str) -> Composite:
    specs = env.full_observation_spec_unbatched
    return Composite({group: Composite({key: specs[group, key]}, shape=(1,)) for group in GROUPS})


class _GroupPolicy:
    """One group's policy, with the `predict` that `PolicyAgent` calls."""

    def __init__(self, experiment: Any, group: str) -> None:
        self._policy = deepcopy(experiment.group_policies[group]).cpu()
        self._group = group
        self._memory = experiment.model_config.get_model_state_spec()
        self.action_space = spaces.Discrete(experiment.action_spec[group, "action"].space.n)

    def predict(
        self,
        observation: Any,
        state: Any,
        episode_start: Any,
        deterministic: bool,
        action_masks: Any,
    ) -> tuple[Any, Any]:
        rows = len(episode_start)
        own = TensorDict({"observation": observation, "action_mask": action_masks}, [rows])
        own.update(state or self._memory.zero([rows]))
        is_init = torch.as_tensor(episode_start)[:, None]
        given = TensorDict({self._group: own.unsqueeze(1), "is_init": is_init}, [rows])
        way = ExplorationType.DETERMINISTIC if deterministic else ExplorationType.RANDOM
        with torch.no_grad(), set_exploration_type(way):
            found = self._policy(given)
        state = {key: found["next", self._group, key][:, 0] for key in self._memory}
        return found[self._group, "action"][:, 0].numpy(), state or None
