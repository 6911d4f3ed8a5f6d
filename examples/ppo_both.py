"""Speaker and Listener invent a language: one PPO policy plays both, through SuperSuit.

Needs the `rl` extra. Usage: python ppo_both.py [STEPS]
"""

import sys

import numpy as np
import supersuit
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.utils import set_random_seed

import brica_env

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
language = brica_env.language("forward", max_segments=1)
torch.set_num_threads(1)
set_random_seed(0)

env = brica_env.parallel_env(language, reward="dense", max_words=2)
envs = supersuit.pettingzoo_env_to_vec_env_v1(env)
envs = supersuit.concat_vec_envs_v1(envs, 16, base_class="stable_baselines3")
envs.venv.reset(seed=0)  # SuperSuit's environments take their seed here, and not from PPO.
model = PPO("MlpPolicy", envs, 2e-3, n_steps=64, batch_size=512, gamma=0.99, ent_coef=0.02)
model.learn(steps)


def policy(observations):
    return model.predict(observations, deterministic=True)[0]


agent = brica_env.PolicyAgent(language, speaker=policy, listener=policy, max_words=2)
meanings, decode = language.task().train.meanings, language.vocabulary.decode
said = agent.speak(meanings)
episodes = list(zip(decode(meanings), decode(said), decode(agent.listen(said)), strict=True))
for episode in episodes:
    print("{:<18} {:<12} {}".format(*episode))
print(f"success: {np.mean([target == walk for target, _, walk in episodes]):.0%}")
