"""The built-in recipes. Each trains one generation, and returns the row that sums it up."""

from collections.abc import Sequence

from brica_env.game.spec import ROLE_NAMES

from ..agent import NeuralAgent
from ..reporting.progress import Row
from .generation import Generation


def iterated(generation: Generation) -> Row:
    """A child learns from its parent, or the first from the language. Then it may communicate."""
    if not generation.settings.learners(generation.number):
        return generation.communicate(_untaught(generation, ROLE_NAMES))
    taught = generation.taught_by([generation.parent()]) if generation.number else generation.task
    child = generation.new_agent()
    summary = generation.learn(child, taught)
    if not generation.settings.communication.epochs:
        return summary
    return generation.communicate({role: generation.copy_of(child) for role in ROLE_NAMES})


def population(generation: Generation) -> Row:
    """The founders learn their languages, or a newborn replaces the oldest. All communicate."""
    names = member_names(generation.settings.population)
    if not generation.settings.learners(generation.number):
        members = _untaught(generation, names)
    elif generation.number == 0:
        members = {name: generation.new_agent(nth) for nth, name in enumerate(names)}
        for nth, member in enumerate(members.values()):
            language = generation.founders[nth % len(generation.founders)]
            generation.learn(member, language, f"founder{nth + 1}")
    else:
        members = {name: generation.parent(name) for name in names}
        oldest = names[(generation.number - 1) % len(names)]
        elders = [member for name, member in members.items() if name != oldest]
        members[oldest] = generation.new_agent()
        generation.learn(members[oldest], generation.taught_by(elders), "newborn")
    return generation.communicate(members)


def member_names(size: int | None) -> list[str]:
    """The names of a population's agents. A newborn takes that of the member it replaces."""
    return [f"member{nth + 1}" for nth in range(size or 0)]


def _untaught(generation: Generation, names: Sequence[str]) -> dict[str, NeuralAgent]:
    """Agents from scratch, or copies of those of the run to start from."""
    model = generation.store.starting_agent()
    if model is None:
        return {name: generation.new_agent(nth) for nth, name in enumerate(names)}
    return {n: generation.copy_of(model.listener if n == "listener" else model) for n in names}
