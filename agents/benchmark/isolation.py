"""A player in a process of its own, so that its partner can get nothing from it but words."""

import sys
from typing import Any

import cloudpickle
import numpy as np
from loky import ProcessPoolExecutor

from brica_env.arrays import Indices
from brica_env.core.players import Player
from brica_env.core.state import ROLE_NAMES, GameState
from brica_env.errors import InputError
from brica_env.io.usercode import describe_error

IDLE_SECONDS = 120
_PROCESSES: dict[int, ProcessPoolExecutor] = {}
"""By role. Starting one takes seconds, so they are used again."""
_PLAYING: dict[str, Any] = {}
"""In such a process: the player, and its memories."""


class Isolated(Player):
    """A copy of a player as it is now. Each batch of episodes gets a fresh one."""

    takes_whole_turns = False

    def __init__(self, player: Player) -> None:
        super().__init__(player.rules, player.role)
        self.space, self.waits = player.space, player.waits
        try:
            self._pickled = cloudpickle.dumps(player)
        except Exception as error:
            raise InputError(
                f"the {ROLE_NAMES[self.role].title()} is scored in a process of its own, and cannot"
                f" be copied there ({describe_error(error)}); give a policy that holds no open"
                " files or workers, such as a model that is loaded from its file"
            ) from error

    def act(self, state: GameState, rng: np.random.Generator) -> Indices:
        if self.role not in _PROCESSES:
            one_thread = {"OMP_NUM_THREADS": "1"}
            _PROCESSES[self.role] = ProcessPoolExecutor(1, timeout=IDLE_SECONDS, env=one_thread)
        fresh = None if self in state.memories else (sys.path, self._pickled)
        state.memories[self] = True
        arrays = state.take(np.arange(len(state.turn)))
        try:
            actions: Indices = _PROCESSES[self.role].submit(_act, fresh, arrays).result()
        except BaseException:
            _PROCESSES.pop(self.role).shutdown(kill_workers=True)
            raise
        return actions


def _act(fresh: tuple[list[str], bytes] | None, state: GameState) -> Indices:
    if fresh:
        sys.path[:], pickled = fresh
        _PLAYING.update(player=cloudpickle.loads(pickled), memories={})
    state.memories = _PLAYING["memories"]
    actions: Indices = _PLAYING["player"].act(state, np.random.default_rng(0))
    return actions
