"""Agents learn from the game's reward: a Speaker with a Listener, or a population in pairs."""

from collections.abc import Mapping
from functools import partial
from itertools import permutations

import numpy as np

from brica_env.game.exchange import Exchange, exchange
from brica_env.game.rules import Rules
from brica_env.game.spec import ROLE_NAMES

from ...agent import NeuralAgent
from ...backends.optimiser import Optimiser
from ...config.records import CommunicationSettings
from ...reporting.progress import Row
from ..communication_evaluation import CommunicationEvaluator
from ..evaluation import Evaluator
from ..updates import ESTIMATORS, Learner
from .loop import Phase


def communication_phase(
    agents: Mapping[str, NeuralAgent],
    settings: CommunicationSettings,
    evaluator: Evaluator,
    phase: Phase,
) -> Row:
    """Let agents play, and learn from the reward. There is no validation: the last epoch is kept.

    Args:
        agents: A "speaker" and a "listener", or under other names a population, of which each
            update pairs two at random.
        settings: How, and for how long.
        evaluator: Measures each epoch, and has the game.
        phase: Its seed, its checkpoint and its progress.

    Returns:
        The last epoch's row, with examples of speech, and for a population who understands whom.
    """
    pairs = list(permutations(agents, 2))
    measured = agents
    if agents.keys() == set(ROLE_NAMES):
        pairs = [ROLE_NAMES]
        first = agents["speaker"]
        second = agents["listener"]
        measured = {"pair": NeuralAgent(first.network, first.language, first.settings, second)}
    evaluate = CommunicationEvaluator(evaluator, measured)
    estimator = ESTIMATORS[settings.estimator]
    networks = {name: agent.network for name, agent in agents.items()}
    optimisers = {n: Optimiser(net, settings.lr, settings.optimiser) for n, net in networks.items()}
    updates = settings.updates_an_epoch

    def train_epoch(rng: np.random.Generator) -> Row:
        losses = []
        rewards = []
        for update in range(updates):
            speaker, listener = (
                Learner(agents[name], None if settings.freeze == role else optimisers[name])
                for role, name in zip(ROLE_NAMES, pairs[rng.integers(len(pairs))], strict=True)
            )
            done = len(phase.history) * updates + update
            played = _play(speaker, listener, evaluator.rules, settings, done, rng)
            losses.append(estimator.update(speaker, listener, played, settings))
            rewards.append(played.rewards.mean())
            phase.show((update + 1) / updates)
        return {
            "loss": float(np.mean(losses)),
            "reward": float(np.mean(rewards)),
            "word_cost": float(played.word_costs[-1]),
        }

    last = phase.run(networks, optimisers, settings.epochs, train_epoch, evaluate)
    shown = next(iter(measured.values()))
    backend = estimator.backend_name(shown.backend.name)
    return last | evaluate.matrices() | {"backend": backend, "examples": evaluator.examples(shown)}


def _play(
    speaker: Learner,
    listener: Learner,
    rules: Rules,
    settings: CommunicationSettings,
    updates_done: int,
    rng: np.random.Generator,
) -> Exchange:
    """A batch of targets, with `settings.samples` episodes on each."""
    k = settings.samples
    meanings = rules.corpus.meanings[rules.frequencies.draw(settings.batch_size, rng)]
    said = speaker.agent.outputs(rules.language.speaker, meanings, k, rng)
    # A Listener that learns from its own walks must try some. Otherwise it is greedy.
    explores = settings.listener_loss == "reinforce" and listener.optimiser is not None
    listen = partial(listener.agent.listen, rng=rng if explores else None)
    episodes_played = updates_done * settings.batch_size * k
    said = said.reshape(-1, said.shape[2])
    return exchange(rules, meanings.repeat(k, axis=0), said, listen, rng, episodes_played)
