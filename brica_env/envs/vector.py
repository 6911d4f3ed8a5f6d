"""The Gymnasium vector environments, batched in NumPy."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..arrays import Floats, Indices, Mask, Tokens, common_prefixes, lengths
from ..errors import InputError, check_int
from ..game.partners import Dealer, player
from ..game.rules import LISTENER, SPEAKER, Observation, chosen_trajectory
from ..game.turns import Turns, checked_actions
from ..languages import LanguageLike
from ..render.scene import Scene
from ..task import Agent
from .base import METADATA, GameEnv, unit_box

MAX_ENVS, MAX_OBSERVED = 1_000_000, 1_000_000_000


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
        **options: Any,
    ) -> None:
        super().__init__(language, render_mode, options)
        if self.render_mode == "human":
            raise InputError("a vector environment has no window; use render_mode='rgb_array'")
        most = min(MAX_ENVS, MAX_OBSERVED // self.rules.size)
        self.num_envs = count = check_int("num_envs", num_envs, 1, most)
        self._dealer = Dealer(self.rules, player(partner, 1 - self.role), sample_partner)
        self._turns = turns = Turns(self.rules, self.role, count)
        self._targets: Tokens = np.zeros((count, self.rules.moves.limit), np.int32)
        self._theirs: Tokens = np.zeros((count, self.rules.outputs[1 - self.role].limit), np.int32)
        self._heard: Tokens = np.zeros((count, self.rules.words.limit), np.int32)
        self._word_costs, self._started = np.zeros(count), 0
        self._target_lengths = np.zeros(count, np.intp)
        self._right = np.zeros(count, np.intp)  # The length of each walk's correct prefix.
        self._masks = np.stack([self.rules.mask(self.role, active) for active in (False, True)])
        self.single_observation_space = unit_box(self.rules.size)
        self.single_action_space = spaces.Discrete(turns.block.actions)
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)

    @property
    def _words_and_moves(self) -> tuple[Tokens, Tokens]:
        ours = self._turns.outputs
        return (ours, self._theirs) if self.role == SPEAKER else (self._theirs, ours)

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
        nothing = np.zeros(self.num_envs, bool)
        return self._turns.observations.copy(), self._info() | self._outcomes(nothing, nothing)

    def _rows_to_reset(self, mask: object) -> Indices:
        if mask is None:
            return np.arange(self.num_envs)
        mask = np.asarray(mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(f"reset_mask must be {self.num_envs} booleans, one an environment")
        if not (mask.all() or self._target_lengths[0]):
            raise InputError("the first reset must start every episode; leave out reset_mask")
        return np.flatnonzero(mask)

    def _start(self, rows: Indices, chosen: object = None) -> None:
        listening = self.role == LISTENER
        targets, said = self._dealer.deal(len(rows), self.np_random, listening, chosen)
        self._targets[rows], self._target_lengths[rows] = targets, lengths(targets)
        self._theirs[rows], self._right[rows] = said if listening else 0, 0
        self._word_costs[rows] = self.rules.word_cost(self._started + np.arange(len(rows)))
        self._started += len(rows)
        self._heard[rows] = heard = self.rules.channel(said, self.np_random)
        self._turns.start(rows, heard if listening else targets)

    def step(self, actions: Any) -> tuple[Observation, Floats, Mask, Mask, dict[str, Any]]:
        turns = self._turns
        if not self._target_lengths[0]:
            raise InputError("there is no episode under way; call reset() first")
        actions = checked_actions(actions, self.num_envs, turns.block.actions)
        finished, right_before = np.flatnonzero(~turns.active), self._right.copy()
        moved, ended = turns.act(actions)
        rows, (words, walks) = np.flatnonzero(ended), self._words_and_moves
        if self.role == LISTENER:
            places = turns.lengths[moved] - 1
            matches = walks[moved, places] == self._targets[moved, places]
            self._right[moved] += matches & (self._right[moved] == places)
        elif len(rows):
            self._heard[rows] = self.rules.channel(words[rows], self.np_random)
            walks[rows] = self._dealer.follow(self._heard[rows], self.np_random)
            self._right[rows] = common_prefixes(walks[rows], self._targets[rows])
        success = np.zeros(self.num_envs, bool)
        success[rows] = (walks[rows] == self._targets[rows]).all(axis=1)
        fees = ended * self._word_costs * lengths(words) if self.rules.word_cost else 0.0
        gained = self._right - right_before
        rewards = self.rules.payment(gained, self._target_lengths, success, fees)
        if len(finished):
            self._start(finished)
        info = self._info() | self._outcomes(ended, success)
        return turns.observations.copy(), rewards, ended, np.zeros_like(ended), info

    def _info(self) -> dict[str, Any]:
        masks = self._masks.take(self._turns.active.view(np.int8), axis=0)
        return {"action_mask": masks, "_action_mask": np.ones(self.num_envs, bool)}

    def _outcomes(self, ended: Mask, success: Mask) -> dict[str, Any]:
        if self.game.info == "numeric":
            return {"success": success, "_success": np.ones(self.num_envs, bool)}
        if not ended.any():
            return {}
        info: dict[str, Any] = {"success": success}
        texts = {"utterance": self._words_and_moves[0], "trajectory": self._targets}
        texts |= {"heard": self._heard} if self.rules.channel.noisy else {}
        for key, tokens in texts.items():
            info[key] = np.empty(self.num_envs, object)
            info[key][ended] = self.language.vocabulary.decode(tokens[ended])
        return info | {f"_{key}": ended.copy() for key in info}

    def action_masks(self) -> Mask:
        """[num_envs, actions]: the actions that do something."""
        return np.asarray(self._info()["action_mask"], bool)

    def render(self) -> Any:
        """A frame for each episode."""
        if not self._target_lengths[0]:
            raise InputError("there is no episode to draw; call reset() first")
        episodes = zip(self._targets, *self._words_and_moves, self._heard, strict=True)
        return tuple(
            self._display.render(
                partial(Scene.of, self.language, *parts, spoken=self.role or over, over=over), 0
            )
            for parts, over in zip(episodes, ~self._turns.active, strict=True)
        )


class ListenerVectorEnv(RoleVectorEnv):
    """Many `brica/Listener-v0` episodes at once."""

    role = LISTENER


class SpeakerVectorEnv(RoleVectorEnv):
    """Many `brica/Speaker-v0` episodes at once."""

    role = SPEAKER
