"""Agents learn from the game's reward: a Speaker with a Listener, or a population in pairs."""

import math
from collections.abc import Mapping
from functools import partial
from itertools import permutations

import numpy as np

from brica_env.game.exchange import exchange

from ..agent import NeuralAgent
from ..config import Config
from ..runs.folder import Row
from ..runs.run import PAIR
from . import gumbel, reinforce
from .generation import Generation, Phase
from .observer import Observer

ESTIMATORS = {"reinforce": reinforce.update, "gumbel": gumbel.update}


def updates_an_epoch(config: Config) -> int:
    """A pass over a small world is a few updates, too few to be worth measuring and saving."""
    return math.ceil(config.epoch_size / config.batch_size) if config.epoch_size else 100


def communicate(agents: Mapping[str, NeuralAgent], generation: Generation) -> Row:
    """Go on from the last saved epoch. There is no validation: the last epoch is the one kept."""
    config, rules, k = generation.config, generation.rules, generation.samples
    if config.population:
        pairs, observed = list(permutations(agents, 2)), agents
    else:
        speaker, listener = (agents[name] for name in PAIR)
        pairs = [PAIR]
        observed = {"pair": NeuralAgent(speaker.network, speaker.language, config, listener)}
    observe, update = Observer(generation, observed), ESTIMATORS[config.estimator]
    updates = updates_an_epoch(config)
    lr = config.communication_lr or config.lr
    phase = Phase(generation, "communication", agents, lr, config.communication_epochs)

    while (done := len(phase.history)) < config.communication_epochs:
        losses, rewards = [], []
        with phase.randomness() as rng:
            for number in range(done * updates, (done + 1) * updates):
                names = pairs[rng.integers(len(pairs))]
                speaker, listener = (agents[name] for name in names)
                meanings = rules.corpus.meanings[rules.frequencies.draw(config.batch_size, rng)]
                said = speaker.outputs(rules.language.speaker, meanings, k, rng)
                # A Listener that learns from its own walks must try some. Otherwise it is greedy.
                explores = config.listener_loss == "reinforce" and config.freeze != "listener"
                played = exchange(
                    rules,
                    meanings.repeat(k, axis=0),
                    said.reshape(-1, said.shape[2]),
                    partial(listener.listen, rng=rng if explores else None),
                    rng,
                    episodes_played=number * config.batch_size * k,
                )
                speaking, listening = (
                    None if config.freeze == role else phase.optimisers[name]
                    for role, name in zip(PAIR, names, strict=True)
                )
                losses.append(update(speaker, listener, (speaking, listening), played, k, config))
                rewards.append(played.rewards.mean())
                phase.show(len(losses) / updates)
            phase.require_finite(loss := float(np.mean(losses)))
            cost = float(played.word_costs[-1])
            measured = {
                "loss": loss,
                "reward": float(np.mean(rewards)),
                "word_cost": cost,
            } | observe()
        phase.save(measured)

    first = next(iter(observed.values()))
    backend = "torch" if config.estimator == "gumbel" else first.backend.name
    described = {"backend": backend, "examples": observe.examiner.examples(first)}
    return phase.finish() | observe.matrices() | described
