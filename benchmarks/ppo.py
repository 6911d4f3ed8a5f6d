"""PPO's steps a second, learning included, against sb3-contrib's RecurrentPPO. Then memory.

Both teach a Listener of about 100,000 weights to follow the teacher through the rooms.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from unittest.mock import patch

import measure  # First, since it limits the threads.  # isort: skip
import gymnasium as gym
import numpy as np
import psutil
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.vec_env import DummyVecEnv

from brica_agents import Config, new_agent, train
from brica_agents.algorithms import Team, ppo
from brica_agents.networks.recurrent_policy import RecurrentPolicy
from brica_agents.player import PolicyPlayer
from brica_agents.training.learners import Learners
from brica_env.core.make import make_game

CONFIG = Config(
    world="maze-rooms", hidden=64, communication_epochs=45, estimator="ppo", listener_loss="ppo"
)
ENVS, STEPS, ROLLOUTS = 512, 32, 3
"""RecurrentPPO's rollouts and batches are about as large as ours."""


def weights(network: torch.nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def theirs(passes: int) -> tuple[Callable[[], float], int]:
    envs = DummyVecEnv([lambda: gym.make("brica/MazeRooms-Listener-v1", reward="dense")] * ENVS)
    network = {"lstm_hidden_size": 24, "shared_lstm": True, "enable_critic_lstm": False}
    model = RecurrentPPO(
        "MlpLstmPolicy",
        envs,
        n_steps=STEPS,
        batch_size=ENVS * STEPS // ppo.BATCHES,
        n_epochs=passes,
        policy_kwargs=network | {"net_arch": []},
        seed=0,
    )

    def work() -> float:
        model.learn(ROLLOUTS * ENVS * STEPS, reset_num_timesteps=False)
        return ROLLOUTS * ENVS * STEPS

    return work, weights(model.policy)


def ours(passes: int, both: bool = False) -> tuple[Callable[[], float], int]:
    """Only the Listener's steps are counted."""
    config = replace(CONFIG, ppo_epochs=passes, vocab_size=20 if both else None)
    agent = new_agent(config)
    settings = agent.settings.communication
    learners = Learners({"pair": agent}, settings)
    speaker = learners.of("pair", "speaker") if both else None
    listener = learners.of("pair", "listener")
    team = Team(
        rules=make_game(settings.spec),
        settings=settings,
        learners=[one for one in (speaker, listener) if one],
        keeper=learners.keeper,
        agents=(agent if both else agent.language, agent),
        speaker=speaker,
        listener=listener,
        reward=None,
        batches_done=0,
        batches_left=10**9,
    )
    rng = np.random.default_rng(0)
    act = PolicyPlayer.act

    def work() -> float:
        steps = []

        def counted(player, state, rng):
            steps.append(player.role * state.is_turn_of(player.role).sum())
            return act(player, state, rng)

        with patch.object(PolicyPlayer, "act", counted):
            for _ in range(5 * ROLLOUTS):
                with learners.updating():
                    ppo.update(replace(team, played=[]), settings, rng)
        return sum(steps)

    return work, weights(agent.part("listener").network)


def share_of_the_network(work: Callable[[], float]) -> float:
    """The time in the forward and backward passes, as a share of the whole."""
    seconds = []

    def timed(owner, name):
        function = getattr(owner, name)

        def call(*args, **keywords):
            start = time.perf_counter()
            result = function(*args, **keywords)
            seconds.append(time.perf_counter() - start)
            return result

        return patch.object(owner, name, call)

    start = time.perf_counter()
    with (
        timed(RecurrentPolicy, "forward"),
        timed(RecurrentPolicy, "unroll"),
        timed(torch.autograd, "backward"),
    ):
        work()
    return sum(seconds) / (time.perf_counter() - start)


def memory() -> None:
    def note(row):
        if row["epoch"] in (1, 15, 30, 45):
            megabytes = psutil.Process().memory_info().rss / 1e6
            print(f"  after epoch {row['epoch']}: {megabytes:.0f} MB")

    print("Memory while both agents learn by PPO")
    with tempfile.TemporaryDirectory() as out:
        config = replace(CONFIG, vocab_size=20, epoch_size=640)
        train(config, out, progress=False, plot=False, on_epoch=note)


def main() -> None:
    memory()  # First, before RecurrentPPO's buffers exist.
    for passes in (1, 4):
        made = {"RecurrentPPO": theirs(passes), "ours": ours(passes)}
        contenders = {f"{name}, {size:,} weights": work for name, (work, size) in made.items()}
        timings = measure.seconds_per_unit(contenders, 9)
        measure.report(f"One step, with {passes} of PPO's passes", timings, "us", 1e6)
        print(f"  the network's share of ours: {share_of_the_network(made['ours'][0]):.0%}")
    print(f"Its share when both agents learn: {share_of_the_network(ours(1, both=True)[0]):.0%}")


if __name__ == "__main__":
    main()
