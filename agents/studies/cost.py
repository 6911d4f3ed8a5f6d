"""A rough cost of a run, for `--dry-run` and for weighing progress."""

import math

import numpy as np

from brica_env.arrays import lengths, spread
from brica_env.core.game import Game
from brica_env.core.make import make_game
from brica_env.worlds.reconstruction import ReconstructionGame

from ..backends import backend_name
from ..backends.autograd import TrainingBatches
from ..config import Settings
from ..config.networks import blueprint
from ..config.settings import COMMUNICATION_EPOCHS
from ..networks import Seq2Seq
from ..networks.blueprints import new_network
from ..networks.in_context import InContext
from ..presets import has_policies
from ..training.learners import fused_obstacle
from ..training.lessons import Budget, budget_of

# Seconds on one core of the machine in results/speed: (an update, a token, and a weight's
# share of a token).
_PRICES = {"fused": (2e-5, 2e-7, 5.4e-11), "torch": (8e-3, 3.6e-6, 1e-10)}
_SAMPLING = 0.3
"""The cost of generating a token, as a share of that of learning one."""
_STEP = 1e-3
"""A position of the longest output in a batch, when the decoder must hear itself."""
_EXCHANGE = 3e-3
"""Playing a batch of episodes."""
_POLICY_STEP = 1.2e-5
_MEASURED_EPISODES = 2000
"""Measuring a policy after an epoch costs about as much as learning from this many episodes."""
_CALL = 0.5
"""A prompt to a small local language model."""
_UPDATES_TO_CONVERGE = 60_000
_UPDATES_WITHOUT_ATTENTION = 250_000


def likely_epochs(settings: Settings) -> tuple[int, int]:
    """The epochs that generation 0 and a child are expected to take, in all of their phases."""
    rules = make_game(settings.spec)

    def epochs(generation: int) -> int:
        budget = budget_of(rules, settings.learning(generation))
        learning = settings.learners(generation) * _learning_epochs(settings, rules, budget)
        return max(1, learning + settings.communication_epochs)

    return epochs(0), epochs(1)


def _seconds_of_policies(settings: Settings, rules: Game) -> float:
    """An episode costs about in proportion to the steps that it can have."""
    episode = _POLICY_STEP * sum(output.limit for output in rules.outputs) * rules.rounds**0.5
    talk = settings.communication
    total = 0.0
    for generation in range(settings.generations + 1):
        budget = budget_of(rules, settings.learning(generation))
        learned = settings.learners(generation) * budget.epochs * budget.size_of(0)
        epochs = settings.learners(generation) * budget.epochs + talk.epochs
        total += (learned + talk.episodes + epochs * _MEASURED_EPISODES) * episode
    return total


def _learning_epochs(settings: Settings, rules: Game, sampler: Budget) -> int:
    """Those that the budget allows or, with early stopping, about those that it takes to learn."""
    if settings.patience and rules.has_validation:
        attends = settings.arch_options.get("attention", "dot") not in ("none", None)
        updates = _UPDATES_TO_CONVERGE if attends else _UPDATES_WITHOUT_ATTENTION
        return min(sampler.epochs, math.ceil(updates / sampler.updates_an_epoch))
    return sampler.epochs


def seconds(settings: Settings) -> float:
    """The cost of a whole run, on one core."""
    language = settings.spec.built_language
    rules = make_game(settings.spec)
    if has_policies(settings):
        return _seconds_of_policies(settings, rules)
    assert isinstance(rules, ReconstructionGame)
    samples = settings.samples
    rows = spread(len(rules.corpus.meanings), 64)
    meanings = rules.corpus.meanings[rows]
    words = language.speaker.limit
    distinct = 1.0 * samples
    if language.has_teacher:
        said = rules.corpus.sample(rows, samples, np.random.default_rng(0))
        words = lengths(said).mean()
        distinct = len(TrainingBatches.merged(meanings, said, 1).owners) / len(rows)
    tokens = float(words + lengths(meanings).mean() + 4)
    role = "listener" if settings.roles == "listener" else "speaker"
    network = new_network(blueprint(settings.network_in(0), role), rules.spec, 0)
    assert isinstance(network, Seq2Seq)
    if isinstance(network, InContext):  # Each test item is said, and heard twice.
        calls = 3 * len(settings.spec.task_of(language).test.meanings) + len(network.meanings)
        return _CALL * calls * (settings.generations + 1)
    backend = backend_name(network, settings)
    backend = "torch" if fused_obstacle(settings.learning(0)) else backend
    update, token, weight = _PRICES[backend]
    token += weight * sum(w.numel() for w in network.parameters())
    token /= 1 if settings.roles == "both" else 2
    if settings.teacher_forcing < 1:
        update += _STEP * lengths(meanings).max()

    def learning(generation: int) -> float:
        sampler = budget_of(rules, settings.learning(generation))
        epochs = _learning_epochs(settings, rules, sampler)
        updates = sampler.updates_an_epoch
        passes = distinct + 0.2
        if generation:  # The parent is sampled.
            passes += samples * settings.best_of * _SAMPLING / 2
        epoch = 0.05 + updates * update + sampler.size_of(0) * tokens * passes * token
        return settings.learners(generation) * epochs * epoch

    gradients = _PRICES["torch"] if fused_obstacle(settings.communication) else (update, token)
    exchange = (
        _EXCHANGE + 2 * gradients[0] + settings.batch_size * samples * tokens * gradients[1] * 2
    )
    # A recipe cannot be read, so it counts as one phase of each kind.
    epochs = settings.communication_epochs or (COMMUNICATION_EPOCHS if settings.recipe else 0)
    talking = epochs * settings.updates_an_epoch * exchange
    return learning(0) + talking + settings.generations * (learning(1) + talking)
