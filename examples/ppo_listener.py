"""Stable-Baselines3's PPO learns to be the Listener, and is then evaluated and drawn like ours.

Needs the `rl` extra. Usage: python ppo_listener.py [STEPS]
"""

import sys

import gymnasium as gym
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

import brica_env

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 400_000
language = brica_env.language("forward", max_segments=2)
torch.set_num_threads(1)

envs = DummyVecEnv([lambda: gym.make("brica/Listener-v0", language=language, reward="dense")] * 32)
settings = {"n_steps": 32, "batch_size": 256, "n_epochs": 5, "gamma": 0.95, "ent_coef": 0.02}
model = PPO("MlpPolicy", envs, lambda left: 4e-3 * left, seed=0, **settings)
model.learn(steps)

agent = brica_env.PolicyAgent(
    language, listener=lambda obs: model.predict(obs, deterministic=True)[0]
)
for split in ("train", "test"):
    print(f"{split}: {brica_env.evaluate(agent, split=split)['listener_accuracy']:.0%}")
brica_env.render_episodes("runs/ppo-listener.gif", listener=agent, split="train")
