"""A run from start to end: each generation learns from the one before, and may then communicate."""

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import brica_env
from brica_env.errors import InputError
from brica_env.game.rules import Rules
from brica_env.task import Task

from ..agent import NeuralAgent
from ..config import Config
from ..curves import plot_run
from ..networks.checks import require_usable
from ..progress import Meter, headline
from ..runs.folder import Row
from ..runs.resume import inheriting, language_to_learn, open_run
from ..runs.run import PAIR, Run, member_names, new_network
from ..selection import find_selection
from ..storage import read_header
from .communication import communicate
from .generation import Generation
from .parent import Manner, taught_by
from .supervised import fit


def train(
    config: Config,
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    progress: bool = True,
    plot: bool = True,
    on_epoch: Callable[[Row], object] | None = None,
) -> Run:
    """Train generation 0 and `config.generations` more, saving to `out` every epoch.

    With `resume`, a run that is already there goes on, to the very result of an unbroken one.
    `on_epoch` gets each row of `metrics.jsonl` once it is saved. `plot` writes `curves.png`.
    """
    if not isinstance(config, Config):
        raise InputError(f"expected a Config, not {config!r:.80}; make one with Config(**settings)")
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out must be the path of a folder, not {out!r:.80}")
    if on_epoch is not None and not callable(on_epoch):
        raise InputError(f"on_epoch must be a function of a row, not {on_epoch!r:.80}")
    config = inheriting(config, Path(out))
    language = language_to_learn(config, Path(out))
    founding, rules = language.task(config.split_seed), Rules(config.game(language))
    # Bad settings fail here, before anything is written.
    backend = NeuralAgent(new_network(config, language, 0), language, config).backend.name
    require_usable(new_network(config, language, 0), language, config.estimator == "gumbel")
    _founders(config, founding)
    if not (language.has_teacher or config.communication_epochs):
        raise InputError("this language has no teacher to learn from; use `brica communicate`")

    stops_early = bool(config.patience and founding.valid)
    stops_early &= language.has_teacher or config.generations > 0
    meter = Meter(config.generations + 1, progress, whole_units=stops_early)
    with open_run(Path(out), config, language, resume) as run, meter:
        rows = len(founding.train.meanings)
        backend = "torch" if config.estimator == "gumbel" else backend
        if language.summary:
            meter.note(language.summary)
        meter.note(f"{language.name}: {rows:,} training trajectories, {backend} backend")
        started = run.generations_started
        for number in range(config.generations + 1):
            if run.is_complete(number):
                meter.skip_to(number + 1)
                continue
            if number < started - 1 and not run.recorded(number):
                warnings.warn(
                    f"{run.folder(number)} and its rows are lost, so it is trained again; on"
                    " another machine or backend it may not be the parent that its child had",
                    stacklevel=2,
                )
            generation = Generation(number, config, founding, rules, run, meter, on_epoch)
            summary = _population(generation) if config.population else _lineage(generation)
            run.save_summary(number, summary)
            meter.end_unit(number + 1)
            meter.note(
                f"generation {number}: {headline(summary)}"
                f" (epoch {summary['epoch']} of {summary['epochs_run']})"
            )
        if plot:
            plot_run(run)
    vars(run)["language"] = language  # A class of the user's need not be found again.
    return run


def _lineage(generation: Generation) -> Row:
    """A child learns from its parent. Then one copy of it may speak to another."""
    config, taught = generation.config, generation.founding
    if generation.untaught:
        return communicate(_untaught(generation, PAIR), generation)
    if generation.number:
        taught = _taught_by([generation.run.agent(config, generation.number - 1)], generation)
    child = generation.newborn()
    summary = fit(child, taught, generation)
    if not config.communication_epochs:
        return summary
    return communicate({name: generation.copy_of(child) for name in PAIR}, generation)


def _population(generation: Generation) -> Row:
    """The founders learn their languages, or a newborn learns from all but the oldest member
    and takes its place. Then they all communicate."""
    config, number = generation.config, generation.number
    names = member_names(config.population)
    if generation.untaught:
        members = _untaught(generation, names)
    elif number == 0:
        members, tasks = {}, _founders(config, generation.founding)
        for nth, name in enumerate(names):
            members[name] = generation.newborn(nth)
            fit(members[name], tasks[nth % len(tasks)], generation, f"founder{nth + 1}")
    else:
        members = {name: generation.run.agent(config, number - 1, name) for name in names}
        oldest = names[(number - 1) % len(names)]
        elders = [member for name, member in members.items() if name != oldest]
        members[oldest] = generation.newborn()
        fit(members[oldest], _taught_by(elders, generation), generation, "newborn")
    return communicate(members, generation)


def _untaught(generation: Generation, names: Sequence[str]) -> dict[str, NeuralAgent]:
    """Agents from scratch, or copies of those of the run to start from."""
    config = generation.config
    checkpoint = generation.run.checkpoint_path(0, "communication")
    if not config.start or read_header(checkpoint):  # A checkpoint will fill them in.
        return {name: generation.newborn(nth) for nth, name in enumerate(names)}
    model = Run(config.start).agent(config)
    return {n: generation.copy_of(model.listener if n == "listener" else model) for n in names}


def _taught_by(parents: Sequence[NeuralAgent], generation: Generation) -> Task:
    config = generation.config
    manner = Manner(config.temperature, config.best_of, find_selection(config.selection))
    return taught_by(parents, generation.founding, manner)


def _founders(config: Config, founding: Task) -> list[Task]:
    """The tasks of a population's founders, which the common language must have room for."""
    common, tasks = founding.language, []
    for source in config.founders:
        own = brica_env.language(source, max_segments=config.max_segments)
        fits = set(own.speaker.symbols) <= set(common.speaker.symbols)
        fits &= own.speaker.limit <= common.speaker.limit and own.listener == common.listener
        if not (fits and own.vocabulary == common.vocabulary):
            raise InputError(
                f"the founder {own.name} does not fit into {common.name}; leave out --language"
            )
        tasks.append(own.task(config.split_seed))
    return tasks or [founding]
