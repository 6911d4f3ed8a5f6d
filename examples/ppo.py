"""PPO learns to be the Listener on the full task. Needs torch alone.

Usage: python ppo.py [--seed N] [--holdout RULE] [--updates N] [--out curve.csv]
"""

import argparse
import csv
import time
from pathlib import Path

import gymnasium as gym
import torch
from torch import nn
from torch.distributions import Categorical

import brica_env

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--updates", type=int, default=800)
parser.add_argument("--max-segments", type=int)
parser.add_argument("--holdout")
parser.add_argument("--out", type=Path, help="a new CSV file for the learning curve")
args = parser.parse_args()
if args.out and args.out.exists():
    parser.error(f"{args.out} exists; choose another --out")
ENVS, STEPS, EPOCHS, MINIBATCH = 512, 8, 2, 512
HIDDEN, LR, GAMMA, LAMBDA, CLIP, BARRIER = 256, 3e-3, 0.8, 0.5, 0.2, 0.1

torch.set_num_threads(1)
torch.manual_seed(args.seed)
game = {"max_segments": args.max_segments, "holdout": args.holdout}
envs = gym.make_vec("brica/Listener-v1", ENVS, autoreset_mode="disabled", reward="dense", **game)
network = nn.Sequential(
    nn.Linear(envs.single_observation_space.shape[0], HIDDEN),
    nn.ReLU(),
    nn.Linear(HIDDEN, HIDDEN),
    nn.ReLU(),
    nn.Linear(HIDDEN, envs.single_action_space.n + 1),  # The logits, and then the value.
)
optimiser = torch.optim.Adam(network.parameters(), LR, fused=True)
schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, args.updates)


def policy_and_value(observations):
    outputs = network(torch.as_tensor(observations))
    logits = outputs[:, :-1].index_fill(1, torch.tensor(0), -1e9)  # Action 0 only waits.
    return Categorical(logits=logits, validate_args=False), outputs[:, -1]


@torch.no_grad()
def roll_out(observations):
    """Play STEPS steps. Returns the latest observations, and a batch to learn from."""
    steps = []
    for _ in range(STEPS):
        policy, values = policy_and_value(observations)
        actions = policy.sample()
        _, rewards, terminated, _, _ = envs.step(actions.numpy())
        # After a wrong move nothing more can be earned, so that episode is cut off.
        done = terminated | (rewards == 0)
        step = observations, actions, policy.log_prob(actions), values, rewards, ~done
        steps.append([torch.as_tensor(part) for part in step])
        observations, _ = envs.reset(options={"reset_mask": done})
    seen, actions, log_probs, values, rewards, goes_on = map(torch.stack, zip(*steps, strict=True))

    advantages = torch.zeros_like(values)
    next_value = policy_and_value(observations)[1]
    next_advantage = 0
    for t in reversed(range(STEPS)):
        error = rewards[t] + GAMMA * next_value * goes_on[t] - values[t]
        advantages[t] = error + GAMMA * LAMBDA * next_advantage * goes_on[t]
        next_value, next_advantage = values[t], advantages[t]
    batch = seen, actions, log_probs, advantages, advantages + values
    return observations, [part.flatten(0, 1) for part in batch]


def learn(batch):
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(batch[0])).split(MINIBATCH):
            observations, actions, old_log_probs, advantages, returns = (b[rows] for b in batch)
            policy, values = policy_and_value(observations)
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            ratios = (policy.log_prob(actions) - old_log_probs).exp()
            gains = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
            value_loss = (values - returns).square().mean()
            # Unlike an entropy bonus, a log barrier revives moves that have become unlikely.
            loss = -gains.mean() + value_loss - BARRIER * policy.logits[:, 1:].mean()
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimiser.step()
    schedule.step()


@torch.no_grad()
def greedy(observations):
    return policy_and_value(observations)[0].mode.numpy()


agent = brica_env.PolicyAgent(listener=greedy, **game)
observations, _ = envs.reset(seed=args.seed)
curve = []
start = time.process_time()
for update in range(1, args.updates + 1):
    observations, batch = roll_out(observations)
    learn(batch)
    if update % max(1, args.updates // 10) == 0 or update == args.updates:
        progress = {"steps": update * ENVS * STEPS, "seconds": round(time.process_time() - start)}
        for split in ("valid", "test") if update == args.updates else ("valid",):
            rows = brica_env.evaluate(agent, split=split)["by_length"]
            curve += [progress | {"split": split} | row for row in rows]
            scores = (f"{row['length']}: {row['listener_accuracy']:.1%}" for row in rows)
            print("{steps:,} steps, {seconds} s.".format(**progress), split, *scores, flush=True)
if args.out:
    with args.out.open("x", newline="") as file:
        writer = csv.DictWriter(file, curve[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(curve)
