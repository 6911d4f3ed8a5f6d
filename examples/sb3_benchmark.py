"""Stable-Baselines3's PPO enters the benchmark's two tasks of following, by reward alone.

Needs the `rl` extra. Usage: python sb3_benchmark.py --out runs/sb3 [--seeds 0 1 2]
"""

import argparse

import torch
from stable_baselines3 import PPO

import brica_agents
import brica_env
from brica_agents.benchmark import TASKS
from brica_agents.sb3_env import SB3VecEnv

ENVS, STEPS, CHECKPOINTS = 256, 8, 20
SETTINGS = {"batch_size": 256, "n_epochs": 4, "gamma": 0.3, "ent_coef": 0.01}
NETWORK = {"net_arch": {"pi": [128, 128], "vf": [64]}, "activation_fn": torch.nn.ReLU}
LEARNING_RATE = 0.004


def train(options, budget, seed):
    """A run's checkpoints, by the episodes that each had played."""
    options = options | {"relabel": seed, "reward": "dense"}
    envs = SB3VecEnv("brica/Listener-v1", ENVS, **options)

    def rate(_):
        return LEARNING_RATE * min(1, 2 * (1 - envs.episodes / budget))

    model = PPO("MlpPolicy", envs, rate, STEPS, policy_kwargs=NETWORK, seed=seed, **SETTINGS)
    checkpoints = {}
    for nth in range(CHECKPOINTS + 1):
        while envs.episodes + ENVS * (STEPS + 1) <= budget * nth / CHECKPOINTS:
            model.learn(ENVS * STEPS, reset_num_timesteps=False)
        policy = PPO("MlpPolicy", envs, policy_kwargs=NETWORK).policy
        policy.load_state_dict(model.policy.state_dict())
        checkpoints[envs.episodes] = brica_env.PolicyAgent(listener=policy, **options)
    return checkpoints


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    torch.set_num_threads(1)
    runs = {
        task.name: [train(task.options, task.budget, seed) for seed in args.seeds]
        for task in TASKS.values()
        if task.skill == "following"
    }
    scores = brica_agents.score_benchmark(runs, args.out, "reward", name="my PPO")
    print({task: own["success"] for task, own in scores["tasks"].items()})
