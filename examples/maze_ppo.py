"""PPO in a maze: as the Listener of the teacher, or as both agents from scratch. Needs torch alone.

Usage: python maze_ppo.py [--level NAME] [--both] [--seed N] [--updates N] [--out curve.csv]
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
parser.add_argument("--level", default="maze-rooms")
parser.add_argument("--both", action="store_true", help="the agents invent a language")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--updates", type=int, default=300)
parser.add_argument("--out", type=Path, help="a new CSV file for the learning curve")
args = parser.parse_args()
if args.out and args.out.exists():
    parser.error(f"{args.out} exists; choose another --out")
ENVS, STEPS, MINIBATCH, MY_TURN = 512, 16, 512, 2
HIDDEN, LR, GAMMA, LAMBDA, CLIP, BARRIER = 128, 3e-3, 0.8, 0.5, 0.2, 0.05

torch.set_num_threads(1)
torch.manual_seed(args.seed)
game = {"world": args.level, "reward": "dense"}  # These policies are never shown a reward.
if args.both:
    game |= {"vocab_size": 10, "max_words": 2}
    env = brica_env.vector_env(ENVS, autoreset_mode="same_step", **game)
else:
    env = gym.make_vec("brica/Listener-v1", ENVS, autoreset_mode="same_step", **game)


def step(actions):
    """Both kinds of environment, as dicts by agent."""
    if args.both:
        observations, rewards, ended, _, _ = env.step(actions)
        return observations, rewards["listener_0"], ended["listener_0"]
    observations, rewards, ended, _, _ = env.step(actions["listener_0"])
    return {"listener_0": observations}, rewards, ended


class Learner(nn.Module):
    """One agent's policy and critic. The critic also learns while the other agent acts."""

    def __init__(self, inputs, actions):
        super().__init__()
        self.inputs = inputs
        self.network = nn.Sequential(
            nn.Linear(inputs, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, actions + 1),  # The logits, and then the value.
        )
        self.optimiser = torch.optim.Adam(self.parameters(), LR, fused=True)
        self.schedule = torch.optim.lr_scheduler.LinearLR(self.optimiser, 1, 0, args.updates)
        self.steps = []

    def forward(self, observations):
        outputs = self.network(torch.as_tensor(observations[:, : self.inputs]))
        logits = outputs[:, :-1].index_fill(1, torch.tensor(0), -1e9)  # Action 0 only waits.
        return Categorical(logits=logits, validate_args=False), outputs[:, -1]

    @torch.no_grad()
    def act(self, observations):
        seen = torch.as_tensor(observations[:, : self.inputs].copy())
        policy, values = self(seen)
        actions = policy.sample()
        self.steps.append((seen, actions, policy.log_prob(actions), values))
        return actions.numpy()

    @torch.no_grad()
    def greedy(self, observations):
        return self(observations)[0].mode.numpy()

    def learn(self, rewards, goes_on):
        """The last of the steps only gives the value to go on from."""
        *batch, values = map(torch.stack, zip(*self.steps, strict=True))
        self.steps = []
        advantages = torch.zeros_like(values)
        for t in reversed(range(STEPS)):
            ahead = values[t + 1] + LAMBDA * advantages[t + 1]
            advantages[t] = rewards[t] + GAMMA * goes_on[t] * ahead - values[t]
        batch = [part[:-1].flatten(0, 1) for part in (*batch, advantages, advantages + values)]
        for rows in torch.randperm(STEPS * ENVS).split(MINIBATCH):
            self.update(*(part[rows] for part in batch))
        self.schedule.step()

    def update(self, seen, actions, old_log_probs, advantages, returns):
        policy, values = self(seen)
        loss = (values - returns).square().mean()
        own = seen[:, MY_TURN] == 1
        if own.sum() > 1:
            advantages = (advantages - advantages[own].mean()) / (advantages[own].std() + 1e-8)
            ratios = (policy.log_prob(actions) - old_log_probs).exp()
            gains = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
            # Unlike an entropy bonus, a log barrier revives actions that have become unlikely.
            loss = loss - gains[own].mean() - BARRIER * policy.logits[own, 1:].mean()
        self.optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters(), 0.5)
        self.optimiser.step()


observations, infos = env.reset(seed=args.seed)
if not args.both:
    observations, infos = {"listener_0": observations}, {"listener_0": infos}
world = env.unwrapped.game.built_world
features = world.objects + 3
learners = {}
for name, info in infos.items():
    # The Listener's view is smaller than the map, so its observation ends in zeros.
    padding = (world.size**2 - world.view**2) * features if name == "listener_0" else 0
    learners[name] = Learner(observations[name].shape[1] - padding, info["action_mask"].shape[1])
policies = {name.removesuffix("_0"): learner.greedy for name, learner in learners.items()}
agent = brica_env.PolicyAgent(**policies, **game)
curve = []
start = time.process_time()
for update in range(1, args.updates + 1):
    rewards, goes_on = torch.zeros(2, STEPS, ENVS)
    for t in range(STEPS + 1):
        actions = {name: learners[name].act(observations[name]) for name in learners}
        if t < STEPS:
            observations, earned, ended = step(actions)
            rewards[t], goes_on[t] = torch.as_tensor(earned), torch.as_tensor(~ended)
    for learner in learners.values():
        learner.learn(rewards, goes_on)
    if update % max(1, args.updates // 10) == 0 or update == args.updates:
        progress = {"steps": update * ENVS * STEPS, "seconds": round(time.process_time() - start)}
        trials = {"valid": {"split": "valid"}}
        if update == args.updates:  # With the channel cut, it shows whether the words matter.
            trials |= {"test": {}, "test, channel cut": {"deletion": 1}}
        for name, options in trials.items():
            success = brica_env.evaluate(agent, **options)["success"]
            curve.append(progress | {"split": name, "success": success})
            print("{steps:,} steps, {seconds} s.".format(**progress), f"{name} {success:.1%}")
if args.out:
    with args.out.open("x", newline="") as file:
        writer = csv.DictWriter(file, curve[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(curve)
