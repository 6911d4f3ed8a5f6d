"""What a policy saw and did in some episodes, and what a network makes of those steps."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
import torch
from torch import Tensor

from brica_env.arrays import Indices, Mask
from brica_env.errors import InputError, check_int

from .networks.policy import Extras, Observation, ObservationEncoder, Policy, RelaxedMessage

MASKED = -1e9
"""The logit of an action that is not open. It is finite, so that an entropy needs no care."""


@dataclass(frozen=True, eq=False)
class RolloutBuffer:
    """One role's steps in some whole episodes. Each tensor and array has a row for each step.

    Attributes:
        encoder: Turns `ids` into observations.
        masks: [turns, actions]. 0 for an action that is open in a turn, and otherwise `MASKED`.
        make_state: Computes `state`, when that is first asked for.
        ids: [steps, numbers]. The observations, in their compact form.
        actions: What it did or, in a supervised step, one thing that was right to do.
        log_probs: Of those actions, when it took them.
        values: Its estimates of the return then.
        rewards: What each step earned until the role's next.
        supervised: Whether the step has targets to imitate.
        targets: [steps, actions]. All that it was right to do. Without such steps it is empty.
        advantages: Zeros, until `with_advantages` has estimated them.
        returns: Likewise.
        episodes: The episode of each step, from 0.
        times: How many steps of its own that episode had before.
        turns: SPEAKER, LISTENER or REPORT.
        rounds: From 0.
        positions: The step's position in its turn.
        whereabouts: The cell that the Speaker has to work out from a report, and otherwise -1.
        right_moves: [steps, moves]. In a grounded world, those that shorten the way: as the
            Speaker's turn begins, and in a supervised Listener's walk. Otherwise none.
    """

    encoder: ObservationEncoder
    masks: Tensor
    make_state: Callable[[], Tensor]
    ids: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    rewards: Tensor
    supervised: Tensor
    targets: Tensor
    advantages: Tensor
    returns: Tensor
    episodes: Indices
    times: Indices
    turns: Indices
    rounds: Indices
    positions: Indices
    whereabouts: Indices
    right_moves: Mask

    def __len__(self) -> int:
        return len(self.episodes)

    @cached_property
    def sizes(self) -> list[int]:
        """The number of steps at each time. The first is the number of episodes."""
        return list(np.bincount(self.times).tolist())

    @cached_property
    def observation(self) -> Observation:
        return Observation(self.encoder, self.ids)

    @cached_property
    def next_steps(self) -> Indices:
        """The row of the role's next step in the same episode. The last step has its own."""
        rows = np.arange(len(self))
        following = self.by_time(rows, -1)[self.times + 1, self.episodes]
        return np.where(following < 0, rows, following)

    @cached_property
    def next_observation(self) -> Observation:
        """That of `next_steps`. Where `dones` is true, there is none, and it is the step's own."""
        return self.observation.take(self.tensor(self.next_steps))

    @cached_property
    def dones(self) -> Tensor:
        """Whether a step is the role's last of its episode."""
        return self.tensor(self.next_steps == np.arange(len(self)))

    @cached_property
    def state(self) -> Tensor:
        """[steps, features]: the global state, which is both roles' observations side by side."""
        return self.make_state()

    def tensor(self, values: Any, dtype: torch.dtype | None = None) -> Tensor:
        """An array on the buffer's device."""
        return torch.as_tensor(values, dtype=dtype, device=self.ids.device)

    def per_episode(self, values: Tensor) -> Tensor:
        """The sum of a value over each episode's steps, as a mean over the episodes."""
        return values.sum() / self.sizes[0]

    def by_time(self, values: Any, fill: Any = 0) -> Any:
        """A value for each step as [times + 1, episodes], with `fill` after an episode's last."""
        table = np.zeros((len(self.sizes) + 1, self.sizes[0]), np.asarray(values).dtype) + fill
        table[self.times, self.episodes] = values
        return table

    def columns(self) -> dict[str, Any]:
        """All that has a row for each step, by name."""
        return {name: getattr(self, name) for name in _COLUMNS}

    def batch(self, episodes: Indices) -> Self:
        """The steps of some different episodes, numbered anew, in the order of `Policy.unroll`."""
        numbers = np.full(self.sizes[0], -1)
        numbers[episodes] = np.arange(len(episodes))
        numbers = numbers[self.episodes]
        steps = np.flatnonzero(numbers >= 0)
        lengths = np.bincount(numbers[steps])[numbers[steps]]
        steps = steps[np.lexsort((numbers[steps], -lengths, self.times[steps]))]
        rows = self.tensor(steps)
        taken: dict[str, Any] = {
            name: column.index_select(0, rows) if torch.is_tensor(column) else column[steps]
            for name, column in (self.columns() | {"episodes": numbers}).items()
        }
        return replace(self, **taken, make_state=lambda: self.state[rows])


_COLUMNS = list(RolloutBuffer.__dataclass_fields__)[3:]


def joined(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """The columns of some steps, one part after another."""
    return {
        name: (torch.cat if torch.is_tensor(first) else np.concatenate)([p[name] for p in parts])
        for name, first in parts[0].items()
    }


class PolicyOutput(NamedTuple):
    """What a policy makes of a batch now, with a gradient.

    Attributes:
        batch: The steps.
        observation: What it was shown.
        logits: [steps, actions], with `MASKED` added where an action is not open.
        log_probs: [steps, actions].
        values: [steps].
        extras: Any further outputs of its `forward`.
    """

    batch: RolloutBuffer
    observation: Observation
    logits: Tensor
    log_probs: Tensor
    values: Tensor
    extras: Extras

    @property
    def action_log_probs(self) -> Tensor:
        """[steps]: the log-probability of each step's action."""
        return self.log_probs.gather(1, self.batch.actions[:, None])[:, 0]


def unroll(
    network: Policy, batch: RolloutBuffer, message: RelaxedMessage | None = None
) -> PolicyOutput:
    """Run a network over a `RolloutBuffer.batch`. Its gradient also reaches a `message`."""
    if (np.diff(batch.times) < 0).any() or not _is_longest_first(batch):
        raise InputError("a network takes steps in the order of buffer.batch(episodes); call that")
    observation = Observation(batch.encoder, batch.ids, message)
    # cuDNN has no gradient for a recurrent layer in eval mode, as a frozen Listener's is.
    with nullcontext() if network.training else torch.backends.cudnn.flags(enabled=False):
        outputs: Any = network.unroll(observation, batch.sizes)
    logits, values, *extras = outputs
    logits = logits + batch.masks[batch.tensor(batch.turns)]
    return PolicyOutput(batch, observation, logits, logits.log_softmax(1), values, dict(*extras))


def _is_longest_first(batch: RolloutBuffer) -> bool:
    return bool((np.diff(np.bincount(batch.episodes)[batch.episodes[: batch.sizes[0]]]) <= 0).all())


class ReplayBuffer:
    """The latest episodes of one role, for learning off-policy. Give it to `keep` to save it.

    Args:
        like: Any buffer of that role. None of its steps are kept.
        capacity: The most episodes.
        keeps_state: Whether its batches have `state`, which takes far more room than the rest.
    """

    def __init__(self, like: RolloutBuffer, capacity: int, keeps_state: bool = False) -> None:
        self._capacity = check_int("capacity", capacity, 1)
        self._keeps_state = keeps_state
        self._columns: dict[str, Any] = {}
        self._form = like.encoder, like.masks

    def __len__(self) -> int:
        """The number of episodes."""
        return int(self._columns["episodes"].max()) + 1 if self._columns else 0

    def add(self, buffer: RolloutBuffer) -> None:
        """Take in some episodes, and forget the oldest if there is no room for them."""
        new = buffer.columns() | {"episodes": buffer.episodes + len(self)}
        new |= {"state": buffer.state} if self._keeps_state else {}
        columns = joined([self._columns, new]) if self._columns else new
        columns["episodes"] -= max(0, columns["episodes"].max() + 1 - self._capacity)
        kept = np.flatnonzero(columns["episodes"] >= 0)
        self._columns = {name: column[kept] for name, column in columns.items()}

    def sample(self, count: int, rng: np.random.Generator) -> RolloutBuffer:
        """A batch of `count` different episodes, or of all if there are fewer."""
        if not self._columns:
            raise InputError("a ReplayBuffer has nothing to sample yet; call add() first")
        columns = dict(self._columns)
        state = columns.pop("state", None)
        make_state = _no_state if state is None else lambda: state
        every = RolloutBuffer(*self._form, make_state, **columns)
        return every.batch(rng.choice(len(self), min(count, len(self)), replace=False))

    def state_dict(self) -> dict[str, Any]:
        return self._columns

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._columns = dict(state)


def _no_state() -> NoReturn:
    raise InputError("this ReplayBuffer has no global state; give it `keeps_state=True`")
