"""One agent learns to speak and to listen from a corpus."""

import warnings

from brica_env.task import Task

from ..agent import NeuralAgent
from ..runs.folder import SOLE_AGENT, Row
from .examiner import Examiner
from .generation import Generation, Phase
from .stopping import should_stop
from .syllabus import Syllabus


def fit(agent: NeuralAgent, taught: Task, generation: Generation, name: str = SOLE_AGENT) -> Row:
    """Train an agent from its last saved epoch on. It ends with its best weights."""
    config = generation.config
    syllabus = Syllabus(taught.train, generation.rules, config, generation.number)
    if syllabus.cut_short:
        warnings.warn(f"{config.epochs} epochs end before the budget; raise --epochs", stacklevel=1)
    examine = Examiner(generation, taught)
    title = "learning" if name == SOLE_AGENT else f"learning-{name}"
    phase = Phase(generation, title, {name: agent}, config.lr, syllabus.epochs)

    while (done := len(phase.history)) < syllabus.epochs:
        if should_stop(phase.history, config.patience, syllabus.updates_an_epoch):
            break
        size, loss, seen = syllabus.size_of(done), 0.0, 0
        with phase.randomness() as rng:
            for lesson in syllabus.lessons(done, rng):
                loss += agent.backend.learn(lesson, phase.optimisers[name])
                seen += len(lesson.meanings)
                phase.show(seen / size)
            phase.require_finite(loss / size)
            measured = {"loss": loss / size} | examine(agent)
        phase.save(measured)

    return phase.finish() | {"backend": agent.backend.name, "examples": examine.examples(agent)}
