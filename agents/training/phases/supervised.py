"""One agent learns to speak and to listen from a corpus."""

import warnings

import numpy as np

from brica_env.languages.base import Corpus

from ...agent import NeuralAgent
from ...backends.optimiser import Optimiser
from ...config.records import LearningSettings
from ...config.streams import Stream
from ...reporting.progress import Row
from ..data import EpochSampler
from ..evaluation import Evaluator
from ..stopping import should_stop
from ..updates import learn
from .loop import Phase


def supervised_phase(
    agent: NeuralAgent,
    corpus: Corpus,
    settings: LearningSettings,
    evaluator: Evaluator,
    phase: Phase,
    name: str = "agent",
) -> Row:
    """Train an agent on a corpus, which may be a grammar, a table or a parent.

    Args:
        agent: It ends with the weights of its best epoch.
        corpus: What it learns from.
        settings: How, and for how long.
        evaluator: Measures each epoch, and has the game.
        phase: Its seed, its checkpoint and its progress.
        name: The agent's name in the checkpoint.

    Returns:
        The best epoch's row, with examples of the agent's speech.
    """
    bottleneck_rng = Stream.BOTTLENECK.rng(phase.seed, phase.generation)
    sampler = EpochSampler(corpus, evaluator.rules, settings, bottleneck_rng)
    if sampler.cut_short:
        warnings.warn(
            f"{settings.epochs} epochs end before the budget; raise `epochs`", stacklevel=1
        )
    optimiser = Optimiser(agent.network, settings.lr, settings.optimiser)

    def train_epoch(rng: np.random.Generator) -> Row:
        size = sampler.size_of(len(phase.history))
        loss = 0.0
        seen = 0
        for data in sampler.batches(len(phase.history), rng):
            loss += learn(agent.backend, data, optimiser)
            seen += len(data.meanings)
            phase.show(seen / size)
        return {"loss": loss / size}

    best = phase.run(
        {name: agent.network},
        {name: optimiser},
        sampler.epochs,
        train_epoch,
        evaluate=lambda: evaluator(agent),
        should_stop=lambda rows: should_stop(rows, settings.patience, sampler.updates_an_epoch),
    )
    return best | {"backend": agent.backend.name, "examples": evaluator.examples(agent)}
