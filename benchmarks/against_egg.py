"""How soon our agents and EGG's reach the same success on scikit-learn's digits.

python benchmarks/against_egg.py digits.npz

The file has the arrays `items` and `labels`, and EGG's `egg.core` has to be importable. Both sides
get the same splits and episodes, 10 candidates, 4 words of 20, hidden layers of 128, batches of
128, straight-through Gumbel-softmax and Adam at a constant rate. Each tries 12 settings on
validation. Only the processor time of training counts, and not that of measuring.
"""

import argparse
import statistics
import time
from contextlib import suppress
from itertools import count, product
from tempfile import TemporaryDirectory
from unittest.mock import patch

import measure  # noqa: F401
import numpy as np
import torch
from egg import core
from torch import nn

import brica_agents
from brica_agents.algorithms import gumbel
from brica_agents.networks.items import usual_encoder
from brica_agents.networks.policy import training_sample
from brica_env import GameSpec
from brica_env.core.make import make_game
from brica_env.evaluation import success_and_control

WORDS, LENGTH, HIDDEN, BATCH = 20, 4, 128, 128
UPDATES_BETWEEN_TESTS = 12
EPISODES = 2000
GRID = list(product((0.001, 0.003, 0.01), (1.0, 3.0), (False, True)))
"""The rate, the temperature, and a choice of each side's own: deeper agents, or a larger bonus."""
TUNING_SECONDS = 30
LEVELS = {"item": (0.9, 0.95), "class": (0.95,)}
MOST_SECONDS = 60


class FinishedError(Exception):
    pass


class Race:
    """Keeps a curve of (seconds, success, that with shuffled words), and ends the training."""

    def __init__(self, rules, split, seconds, goal=2):
        self.rules = rules
        self.episodes = rules.sample(EPISODES, split, np.random.default_rng(0))
        self.seconds = 0
        self.curve = []
        self._limits = seconds, goal

    def timed(self, function):
        def call(*args):
            start = time.process_time()
            result = function(*args)
            self.seconds += time.process_time() - start
            return result

        return call

    def note(self, success, shuffled):
        self.curve.append((self.seconds, success, shuffled))
        if self.seconds > self._limits[0] or success >= self._limits[1]:
            raise FinishedError


def ours(race, seed, lr, temperature, has_larger_bonus):
    scores = []

    def test(pair):
        rng = np.random.default_rng(0)
        scores[:] = success_and_control(race.rules, race.episodes, pair, pair, rng)
        return {}

    config = brica_agents.Config(
        world="items",
        world_options=race.rules.spec.world_options,
        vocab_size=WORDS,
        max_words=LENGTH,
        hidden=HIDDEN,
        arch_options={"width": HIDDEN},
        batch_size=BATCH,
        epoch_size=UPDATES_BETWEEN_TESTS * BATCH,
        communication_epochs=10**5,
        anneal=False,
        lr=lr,
        gumbel_temperature=temperature,
        positive_signalling=0.3 if has_larger_bonus else 0.1,
        seed=seed,
        measure=test,
    )
    with (
        TemporaryDirectory() as out,
        patch.object(gumbel, "update", race.timed(gumbel.update)),
    ):
        brica_agents.train(config, out, progress=False, on_epoch=lambda row: race.note(*scores))


def encoder(inputs, is_deep):
    layers = [nn.Linear(inputs, HIDDEN), nn.LayerNorm(HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN)]
    return nn.Sequential(*layers if is_deep else layers[:1])


class Sender(nn.Module):
    def __init__(self, inputs, is_deep):
        super().__init__()
        self.see = encoder(inputs, is_deep)

    def forward(self, item, aux_input=None):
        return self.see(item)


class Receiver(Sender):
    """EGG asks it after every word. The candidates are encoded only for the first."""

    _shown = None

    def forward(self, heard, candidates, aux_input=None):
        if candidates is not self._shown:
            self._shown, self._codes = candidates, self.see(candidates).tanh()
        return (self._codes @ heard[..., None])[..., 0]


def egg(race, seed, lr, temperature, is_deep):
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    items = race.rules.world.items
    pictures = torch.as_tensor(items.features(np.arange(len(items)))).permute(0, 3, 1, 2)
    features = usual_encoder(training_sample(race.rules), True)(pictures).flatten(1)
    sizes = WORDS + 1, HIDDEN, HIDDEN  # EGG's first symbol ends a message.
    sender = core.RnnSenderGS(
        Sender(items.size, is_deep), *sizes, LENGTH, temperature, "gru", straight_through=True
    )
    receiver = core.RnnReceiverGS(Receiver(items.size, is_deep), *sizes, "gru")

    def loss(item, message, candidates, logits, answers, aux_input):
        return nn.functional.cross_entropy(logits, answers, reduction="none"), {}

    game = core.SenderReceiverRnnGS(
        sender, receiver, loss, 0, *[core.LoggingStrategy.minimal()] * 2
    )
    optimiser = torch.optim.Adam(game.parameters(), lr, fused=True)

    def tensors(episodes):
        rows = (
            torch.as_tensor(episodes[key].astype(int)) for key in ("item", "answer", "candidates")
        )
        item, answers, candidates = rows
        return features[item], answers, features[candidates]

    def train():
        game.train()
        for _ in range(UPDATES_BETWEEN_TESTS):
            optimiser.zero_grad()
            game(*tensors(race.rules.draw(BATCH, rng)))[0].backward()
            optimiser.step()

    def success(messages, answers, candidates):
        ends = messages[..., 0].argmax(dim=1)
        logits = receiver(messages, candidates)[torch.arange(len(ends)), ends]
        return float((logits.argmax(dim=1) == answers).float().mean())

    item, *rest = tensors(race.episodes)
    for _ in count():
        race.timed(train)()
        with torch.no_grad():
            said = game.eval().sender(item)
            race.note(success(said, *rest), success(said.roll(1, 0), *rest))


def curve_of(side, race, *settings):
    with suppress(FinishedError):
        side(race, *settings)
    return np.array(race.curve)


def seconds_to(level, curve):
    return min(curve[curve[:, 1] >= level, 0], default=np.inf)


def tuned(side, rules):
    """For each level, the settings that reach it soonest on validation, or else come nearest."""
    levels = LEVELS[rules.world.match]
    curves = {
        point: curve_of(side, Race(rules, "valid", TUNING_SECONDS, max(levels)), 100, *point)
        for point in GRID
    }

    def best(level):
        return min(GRID, key=lambda p: (seconds_to(level, curves[p]), -curves[p][:, 1].max()))

    return {level: best(level) for level in levels}


def game(file, match):
    spec = GameSpec(world="items", file=file, match=match, vocab_size=WORDS, max_words=LENGTH)
    rules = make_game(spec)
    for side in egg, ours:  # torch imports a good deal for its first update.
        curve_of(side, Race(rules, "valid", 0), 100, *GRID[0])
    return rules


def compare(rules, settings):
    for level in LEVELS[rules.world.match]:
        name = f"{rules.world.match}, {level:.0%}"
        curves = {side: [] for side in settings}
        for seed, side in product(range(3), settings):
            race = Race(rules, "test", MOST_SECONDS, level)
            curves[side].append(curve_of(side, race, seed, *settings[side][level]))
        medians = []
        for side, runs in curves.items():
            seconds = [seconds_to(level, curve) for curve in runs]
            medians.append(statistics.median(seconds))
            peaks = [curve[curve[:, 1].argmax()] for curve in runs]
            best = [f"{success:.1%} ({shuffled:.1%} shuffled)" for _, success, shuffled in peaks]
            times = " / ".join(f"{own:.2f}" for own in seconds)
            print(f"{name}, {side.__name__} {settings[side][level]}: {times} s; at best", *best)
        print(f"{name}: {medians[0] / medians[1]:.1f} times sooner", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--match", nargs="+", choices=LEVELS, default=list(LEVELS))
    args = parser.parse_args()
    for match in args.match:
        rules = game(args.file, match)
        compare(rules, {side: tuned(side, rules) for side in (egg, ours)})
