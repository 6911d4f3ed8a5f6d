"""A phase in which one agent learns from a teacher or from parents."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from brica_env import Agent, Task
from brica_env.arrays import Indices
from brica_env.core.game import Game
from brica_env.errors import InputError
from brica_env.evaluation.sets import EPOCH_EPISODES, CorpusSet, world_set
from brica_env.languages.base import Corpus
from brica_env.worlds.grounded.game import GroundedGame
from brica_env.worlds.reconstruction import ReconstructionGame

from ..agent import AnyAgent, NeuralAgent
from ..algorithms import Lesson
from ..config import Settings
from ..networks.in_context import InContext
from ..reporting.progress import Row
from ..seeding import Stream
from .evaluation import Evaluator
from .learners import Learners
from .lessons import CorpusLessons, EpochSampler, WorldLessons, bottleneck, budget_of
from .parent import taught_by
from .phase import Phase, should_stop


def learning_phase(
    agent: NeuralAgent,
    name: str,
    lessons: CorpusLessons | WorldLessons,
    settings: Settings,
    evaluator: Evaluator,
    phase: Phase,
) -> Row:
    """Teach an agent its roles. It ends with the weights of its best epoch.

    Args:
        agent: The pupil.
        name: Its name in the checkpoint.
        lessons: What it learns from.
        settings: How, and for how long.
        evaluator: Measures each epoch.
        phase: Its seed, its checkpoint and its progress.

    Returns:
        The best epoch's row, with examples of the agent's speech.
    """
    budget = lessons.budget
    if budget.cut_short:
        warnings.warn(
            f"{settings.epochs} epochs end before the budget; raise `epochs`", stacklevel=1
        )
    learners = Learners({name: agent}, settings, phase.torch_seed)
    roles = [role for role in agent.roles if settings.roles in (role, "both")]
    networks = {role: agent.part(role).network for role in roles}
    prompted = {network for network in networks.values() if isinstance(network, InContext)}
    pupils = [learners.of(name, role) for role in roles if networks[role] not in prompted]
    if len(pupils) > 1 and agent.listener is agent:  # One update serves both roles.
        pupils = [replace(pupils[0], role="both")]

    def train_epoch(rng: np.random.Generator) -> Row:
        for network in prompted:  # It is shown the same examples in every epoch.
            assert isinstance(budget, EpochSampler)
            own_rng = Stream.EXAMPLES.rng(phase.seed, phase.generation, phase.first_epoch)
            network.show(*budget.examples(len(network.meanings), own_rng))
        if not pupils:
            return {"loss": 0.0}
        size = budget.size_of(len(phase.history))
        learners.begin_epoch(len(phase.history), budget.epochs)
        loss = 0.0
        seen = 0
        for examples in lessons(len(phase.history), rng):
            lesson = Lesson(
                rules=lessons.rules,
                settings=settings,
                learners=pupils,
                keeper=learners.keeper,
                **examples,
            )
            with learners.updating():
                loss += learners.checked(learners.update(lesson, settings, rng)) * lesson.size
            seen += lesson.size
            phase.show(seen / size)
        return {"loss": loss / size} | learners.end_epoch(loss / size)

    best = phase.run(
        {name: agent.network},
        learners.states,
        budget.epochs if pupils else 1,
        train_epoch,
        evaluate=lambda: evaluator.with_own_figures(evaluator(agent), [agent]),
        should_stop=lambda rows: should_stop(rows, settings.patience, budget.updates_an_epoch),
    )
    return best | {"backend": learners.backend_name, "examples": evaluator.examples(agent)}


def make_lessons(
    rules: Game,
    settings: Settings,
    generation: int,
    agent: NeuralAgent,
    parents: Sequence[AnyAgent],
    task: Task | None,
) -> tuple[CorpusLessons | WorldLessons, Evaluator]:
    """What an agent learns from, and what it is measured on.

    Args:
        rules: The game.
        settings: Those of the phase.
        generation: Its number.
        agent: The pupil.
        parents: With none, the language's teacher speaks.
        task: A founder's language, in the place of the game's own.
    """
    rng = Stream.BOTTLENECK.rng(settings.seed_of(generation), generation)
    evaluator = Evaluator(rules, settings, generation, agent.has_policy)
    if isinstance(rules, ReconstructionGame):
        taught = task or rules.task
        if parents:
            taught = taught_by(parents, taught, settings)
        if all(agent.part(role).text_agents for role in agent.roles):
            taught = replace(taught, valid=None)  # It has one epoch, and so none to choose among.
        rows = bottleneck(rules, settings.bottleneck_share, rng)

        def measured(
            corpus: Corpus, split: str, most: int | None, rows: Indices | None = None
        ) -> CorpusSet:
            samples = settings.eval_samples
            return CorpusSet.for_epochs(
                rules, corpus, split, samples, evaluator.rng(), most, rows, True
            )

        most = evaluator.most
        if taught.valid and rows is not None:  # A child validates on what it has heard about.
            most = min(most or len(rows), len(taught.valid.meanings))
            evaluator.taught["valid_"] = measured(
                taught.train, "train", most=most, rows=np.sort(rows)
            )
        elif taught.valid:
            evaluator.taught["valid_"] = measured(taught.valid, "valid", most=most)
        if parents:
            evaluator.taught["parent_"] = measured(taught.test, "test", most=evaluator.most)
        return CorpusLessons(EpochSampler(taught.train, rules, settings, rows), rules), evaluator

    assert isinstance(rules, GroundedGame)
    if not (parents or rules.language.has_teacher):
        raise InputError("this language has no teacher; give an agent to learn from")
    teachers: Sequence[Agent] = parents
    if task is not None and task.language.name != rules.language.name:
        teachers = [task.language]
    maps = None
    if settings.bottleneck_share < 1:  # The maps have no end, so it is a share of an epoch's.
        size = budget_of(rules, settings).size_of(0)
        maps = rules.draw(max(1, round(settings.bottleneck_share * size)), rng)
    teacher = teachers[0] if teachers else None
    for prefix, split in {"valid_": "valid", **({"parent_": "test"} if teacher else {})}.items():
        own = evaluator.eval_set(split)
        situations = own.situations if own else None
        if split == "valid" and maps is not None:
            situations = maps[:EPOCH_EPISODES]
        if situations is not None:
            evaluator.taught[prefix] = world_set(rules, situations, teacher)
    return WorldLessons(rules, settings, teachers, maps), evaluator
