"""Policies learn to speak and to listen by imitation."""

import warnings

import numpy as np
import torch

from brica_env.game.players import Expert, Player
from brica_env.game.rollout import play
from brica_env.game.turns import LISTENER, ROLE_NAMES, SPEAKER

from ...agent import NeuralAgent
from ...backends.policy import Guidance, PolicyPlayer, following
from ...backends.traces import Trace
from ...config.records import LearningSettings
from ...reporting.progress import Row
from ..evaluation import Evaluator
from ..learners import Learner, Learners, updating
from ..lessons import CorpusLessons, Lesson, WorldLessons
from ..policy_losses import imitation, localisation
from ..stopping import should_stop
from .loop import Phase


def imitation_phase(
    agent: NeuralAgent,
    lessons: CorpusLessons | WorldLessons,
    settings: LearningSettings,
    evaluator: Evaluator,
    phase: Phase,
    name: str,
) -> Row:
    """Teach an agent's policies what its teacher does. It ends with the weights of its best epoch.

    Some of the Listener's moves are its own, as in DAgger (Ross et al. 2011). So both roles are
    also taught in the states that its mistakes lead to.
    """
    budget = lessons.budget
    if budget.cut_short:
        warnings.warn(
            f"{settings.epochs} epochs end before the budget; raise `epochs`", stacklevel=1
        )
    learners = Learners({name: agent}, settings)
    taught = {
        role: learners.of(name, role_name)
        for role, role_name in enumerate(ROLE_NAMES)
        if role_name in agent.roles and settings.roles in (role_name, "both")
    }

    def train_epoch(rng: np.random.Generator) -> Row:
        size = budget.size_of(len(phase.history))
        learners.begin_epoch(len(phase.history), budget.epochs)
        losses = []
        seen = 0
        for lesson in lessons(len(phase.history), rng):
            players: list[Player] = [lesson.speaker, Expert(lessons.rules, LISTENER)]
            guides = following(lesson.speaker), lessons.guide
            steps: dict[int, list[Trace]] = {role: [] for role in taught}
            for role, learner in taught.items():
                guidance = Guidance(
                    guides[role], 1 if role == SPEAKER else settings.teacher_forcing
                )
                players[role] = PolicyPlayer(
                    lessons.rules, learner.policy, 1, guidance, steps[role]
                )
            play(lessons.rules, lesson.situations, players[0], players[1], rng)
            by_role = [_learn(taught[role], Trace.joined(steps[role]), lesson) for role in taught]
            losses.append(torch.stack(by_role).sum(dim=0))
            seen += lesson.examples
            phase.show(seen / size)
        loss = float(torch.cat(losses).mean())
        return {"loss": loss} | learners.end_epoch(loss)

    best = phase.run(
        {name: agent.network},
        learners.states,
        budget.epochs,
        train_epoch,
        evaluate=lambda: evaluator.with_own_figures(evaluator(agent), [agent]),
        should_stop=lambda rows: should_stop(rows, settings.patience, budget.updates_an_epoch),
    )
    return best | {"backend": learners.backend_name, "examples": evaluator.examples(agent)}


def _learn(learner: Learner, trace: Trace, lesson: Lesson) -> torch.Tensor:
    """Make an update on each batch of a lesson, and return their losses."""
    losses = []
    for start, stop in lesson.spans:
        steps, sizes = trace.packing(start, stop - start)
        with updating([learner]):
            replay = learner.policy.replay(trace.take(steps), sizes)
            weights = replay.tensor(lesson.weights[replay.trace.episodes], torch.float32)
            if learner.loss:
                loss = learner.own_loss_of(replay, weights)
            else:
                loss = imitation(replay) @ weights
            loss = loss + localisation(learner.policy.network, replay) @ weights
            torch.autograd.backward(loss)
        losses.append(loss.detach())
    return torch.stack(losses)
