"""One agent learns to speak and to listen from a corpus."""

import warnings
from dataclasses import replace

import numpy as np

from ...agent import NeuralAgent
from ...config.records import LearningSettings
from ...config.streams import Stream
from ...networks.in_context import InContext
from ...reporting.progress import Row
from ..data import EpochSampler
from ..evaluation import Evaluator
from ..learners import Learners
from ..stopping import should_stop
from .loop import Phase


def supervised_phase(
    agent: NeuralAgent,
    sampler: EpochSampler,
    settings: LearningSettings,
    evaluator: Evaluator,
    phase: Phase,
    name: str = "agent",
) -> Row:
    """Train an agent on a corpus, which may be a grammar, a table or a parent.

    Args:
        agent: It ends with the weights of its best epoch.
        sampler: What it learns from.
        settings: How, and for how long.
        evaluator: Measures each epoch, and has the game.
        phase: Its seed, its checkpoint and its progress.
        name: The agent's name in the checkpoint.

    Returns:
        The best epoch's row, with examples of the agent's speech.
    """
    if sampler.cut_short:
        warnings.warn(
            f"{settings.epochs} epochs end before the budget; raise `epochs`", stacklevel=1
        )
    learners = Learners({name: agent}, settings)
    roles = [role for role in agent.roles if settings.roles in (role, "both")]
    networks = {role: agent.part(role).network for role in roles}
    prompted = {network for network in networks.values() if isinstance(network, InContext)}
    teaching = {role: learners.of(name, role) for role in roles if networks[role] not in prompted}
    if len(teaching) > 1 and agent.listener is agent:  # One update serves both.
        teaching = {"both": teaching["speaker"]}

    def train_epoch(rng: np.random.Generator) -> Row:
        for network in prompted:  # It is shown the same examples in every epoch.
            own_rng = Stream.EXAMPLES.rng(phase.seed, phase.generation, phase.first_epoch)
            network.show(*sampler.examples(len(network.meanings), own_rng))
        if not teaching:
            return {"loss": 0.0}
        size = sampler.size_of(len(phase.history))
        learners.begin_epoch(len(phase.history), sampler.epochs)
        loss = 0.0
        seen = 0
        for data in sampler.batches(len(phase.history), rng):
            for role, learner in teaching.items():
                loss += learner.learn(replace(data, roles=role))
            seen += len(data.meanings)
            phase.show(seen / size)
        return {"loss": loss / size} | learners.end_epoch(loss / size)

    best = phase.run(
        {name: agent.network},
        learners.states,
        sampler.epochs if teaching else 1,
        train_epoch,
        evaluate=lambda: evaluator.with_own_figures(evaluator(agent), [agent]),
        should_stop=lambda rows: should_stop(rows, settings.patience, sampler.updates_an_epoch),
    )
    return best | {"backend": learners.backend_name, "examples": evaluator.examples(agent)}
