"""A Speaker and a Listener invent a language by independent PPO. Needs torch alone.

The Speaker says its whole utterance as one action, and the Listener walks step by step. A
curriculum brings in the longer paths one length at a time.

Usage: python ippo.py [--seed N] [--max-segments N] [--updates N] [--out curve.csv]
"""

import argparse
import csv
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical, Independent

import brica_env

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--updates", type=int, default=2400)
parser.add_argument("--max-segments", type=int, default=3)
parser.add_argument("--out", type=Path, help="a new CSV file for the learning curve")
args = parser.parse_args()
if args.out and args.out.exists():
    parser.error(f"{args.out} exists; choose another --out")
EPISODES, MINIBATCHES, HIDDEN, GAMMA, LAMBDA, CLIP = 1024, 4, 256, 0.8, 0.5, 0.2
SPEAKER, LISTENER = "speaker_0", "listener_0"

torch.set_num_threads(1)
torch.manual_seed(args.seed)
game = {"max_segments": args.max_segments, "vocab_size": 20, "whole_turns": "speaker"}
env = brica_env.vector_env(EPISODES, reward="dense", **game)
env.reset(seed=args.seed)


class Learner(nn.Module):
    """One agent's policy, critic and optimiser. It never takes its first `masked` actions."""

    def __init__(self, agent, shape, masked, gain, lr):
        super().__init__()
        self.shape = shape
        self.masked = masked
        self.gain = gain
        self.network = nn.Sequential(
            nn.Linear(env.single_observation_space(agent).shape[0], HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, np.prod(shape) + 1),  # The logits, and then the value.
        )
        self.optimiser = torch.optim.Adam(self.parameters(), lr, fused=True)
        self.schedule = torch.optim.lr_scheduler.LinearLR(self.optimiser, 1, 0, args.updates)

    def forward(self, observations):
        outputs = self.network(torch.as_tensor(observations))
        logits = self.gain * outputs[:, :-1].reshape(-1, *self.shape)
        logits = logits.index_fill(-1, torch.arange(self.masked), -1e9)
        policy = Categorical(logits=logits, validate_args=False)
        return Independent(policy, len(self.shape) - 1, validate_args=False), outputs[:, -1]

    @torch.no_grad()
    def act(self, observations):
        policy, values = self(observations)
        actions = policy.sample()
        return torch.as_tensor(observations), actions, policy.log_prob(actions), values

    @torch.no_grad()
    def greedy(self, observations):
        return self(observations)[0].mode.numpy()

    def learn(self, batch, barrier, extra_loss=None):
        for rows in torch.randperm(len(batch[0])).chunk(MINIBATCHES):
            seen, actions, old_log_probs, old_values, advantages = (part[rows] for part in batch)
            policy, values = self(seen)
            value_loss = (values - old_values - advantages).square().mean()
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            ratios = (policy.log_prob(actions) - old_log_probs).exp()
            gains = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
            # Unlike an entropy bonus, a log barrier revives actions that have become unlikely.
            log_probs = policy.base_dist.logits[..., self.masked :]
            loss = -gains.mean() + value_loss - barrier * log_probs.mean()
            if extra_loss:
                loss += extra_loss(log_probs)
            self.optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self.parameters(), 0.5)
            self.optimiser.step()
        self.schedule.step()


def signalling_loss(log_probs):
    """Makes utterances differ between targets. From reward alone, all words tell the first moves.

    The entropies favour a sure word for each target, and all words in use. The last term pushes
    apart utterances that share many words. `log_probs` is [episodes, places, words].
    """
    probs = log_probs.exp()
    own_entropy = -(probs * log_probs).sum(-1).mean()
    overall_entropy = torch.special.entr(probs.mean(0)).sum(-1).mean()
    shared_words = (probs.flatten(1) @ probs.flatten(1).T).fill_diagonal_(-1e9)
    return 0.25 * own_entropy - 0.5 * overall_entropy + 0.5 * shared_words.logsumexp(1).mean()


def play():
    """One episode in each environment. Returns each agent's batch to learn from."""
    observations, _ = env.reset()
    spoken = speaker.act(observations[SPEAKER])
    actions = {SPEAKER: spoken[1].numpy(), LISTENER: np.zeros(EPISODES, int)}
    observations, *_ = env.step(actions)
    steps = []
    rows = np.arange(EPISODES)  # The episodes in which the Listener is still on the right path.
    while len(rows):
        moved = listener.act(observations[LISTENER][rows])
        actions[LISTENER][rows] = moved[1]
        observations, rewards, terminated, _, _ = env.step(actions)
        earned = rewards[LISTENER][rows]
        steps.append((rows, torch.as_tensor(earned, dtype=torch.float32), moved))
        rows = rows[(earned > 0) & ~terminated[LISTENER][rows]]

    returns, next_values, advantages = torch.zeros(3, EPISODES)
    walked = []
    for rows, earned, moved in reversed(steps):
        error = earned + GAMMA * next_values[rows] - moved[3]
        advantages[rows] = error + GAMMA * LAMBDA * advantages[rows]
        next_values[rows] = moved[3]
        returns[rows] += earned
        walked.append((*moved, advantages[rows]))
    return (*spoken, returns - spoken[3]), [torch.cat(part) for part in zip(*walked, strict=True)]


def success_by_length(split):
    """Greedy play on up to 2,000 targets of each length."""
    targets = env.language.task().corpus(split).meanings
    lengths = env.language.world.lengths(targets)
    for length in np.unique(lengths):
        some = np.random.default_rng(0).permutation(targets[lengths == length])[:2000]
        success = env.language.world.success(some, pair.listen(pair.speak(some))).mean()
        yield {"split": split, "length": length, "trajectories": len(some), "success": success}


# Neither agent waits, and the Speaker never stops early. Its gain gives it a code from the start.
turn = env.single_action_space(SPEAKER).nvec
speaker = Learner(SPEAKER, (len(turn), turn[0]), masked=2, gain=10, lr=8e-4)
listener = Learner(LISTENER, (env.single_action_space(LISTENER).n,), masked=1, gain=1, lr=3e-3)
pair = brica_env.PolicyAgent(speaker=speaker.greedy, listener=listener.greedy, **game)
curve = []
start = time.process_time()
for update in range(1, args.updates + 1):
    done = update / args.updates
    if update % 10 == 1:  # It starts with three segments, and the longest paths weigh most.
        longest = min(args.max_segments, 3 + int(3 * done * (args.max_segments - 2)))
        env.set_targets(length_weights=[length**3 for length in range(1, longest + 1)])
    spoken, walked = play()
    speaker.learn(spoken, 0.005 * (1 - done), signalling_loss)
    listener.learn(walked, 0.05 * (1 - done))
    if update % max(1, args.updates // 10) == 0 or update == args.updates:
        progress = {"episodes": update * EPISODES, "seconds": round(time.process_time() - start)}
        for split in ("train", "valid", "test") if update == args.updates else ("train",):
            rows = list(success_by_length(split))
            curve += [progress | row for row in rows]
            scores = (f"{row['length']}: {row['success']:.1%}" for row in rows)
            print(
                "{episodes:,} episodes, {seconds} s.".format(**progress), split, *scores, flush=True
            )
if args.out:
    with args.out.open("x", newline="") as file:
        writer = csv.DictWriter(file, curve[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(curve)
