"""The PettingZoo AEC environment."""

from typing import Any

from pettingzoo import AECEnv
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from ..errors import InputError
from ..game.turns import ASKED_IN, OVER
from ..languages import LanguageLike
from .base import AGENTS, METADATA, TwoAgentEnv


class CommunicationEnv(TwoAgentEnv, AECEnv):  # type: ignore[misc]
    """An agent takes all the steps of its turn, and then the other does."""

    metadata = METADATA | {"name": "brica_communication_v0", "is_parallelizable": False}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._start(seed, options)
        self._cumulative_rewards = dict.fromkeys(AGENTS, 0.0)
        self._skip_agent_selection = None
        self._publish(0.0)

    def step(self, action: Any) -> None:
        if not self.agents:
            raise InputError("there is no episode under way; call reset() first")
        if self.episode.turn == OVER:
            self._was_dead_step(action)
            return
        steps = self._actions[self.agent_selection].checked(action, self.episode.turn)
        reward = self.episode.act_in_turn(steps)
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._publish(reward)

    def observe(self, agent: str) -> Any:
        return self.episode.observe(AGENTS.index(agent))

    def _publish(self, reward: float) -> None:
        self.agent_selection: str = AGENTS[ASKED_IN[self.episode.turn]]
        self.rewards = dict.fromkeys(AGENTS, reward)
        self.terminations = dict.fromkeys(AGENTS, self.episode.turn == OVER)
        self.truncations = dict.fromkeys(AGENTS, False)
        self.infos = self._infos()
        self._accumulate_rewards()
        if self.render_mode == "human":
            self.render()


def env(
    language: LanguageLike = "forward",
    render_mode: str | None = None,
    **options: object,
) -> AECEnv:
    """The game for two agents, turn by turn.

    Args:
        language: A name, a file, a definition or a `Language`.
        render_mode: "human", "rgb_array" or "ansi".
        **options: The other fields of `GameSpec`.

    Returns:
        A PettingZoo AEC environment with the agents `speaker_0` and `listener_0`.
    """
    return OrderEnforcingWrapper(CommunicationEnv(language, render_mode, **options))
