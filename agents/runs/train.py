"""A run from start to end: open its folder, and give each generation to a recipe."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import brica_env
from brica_env import Task
from brica_env.errors import InputError
from brica_env.game.rules import Rules

from ..agent import NeuralAgent
from ..config import Config
from ..config.records import Settings
from ..networks import new_network
from ..networks.checks import require_usable
from ..reporting.curves import plot_run
from ..reporting.progress import Meter, Row, headline
from ..training import Generation, recipes
from ..training.phases.loop import Networks, OptimiserStates
from ..training.updates import ESTIMATORS
from .checkpoint import FileCheckpoint
from .resume import inheriting, language_to_learn, open_run
from .run import Run
from .storage import read_header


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

    Args:
        config: What to learn, and how.
        out: A new or empty folder.
        resume: If a run is already there, go on with it, to the very result of an unbroken one.
        progress: Whether to show progress on stderr.
        plot: Whether to draw `curves.png` at the end.
        on_epoch: Gets each row of `metrics.jsonl` once it is saved.

    Returns:
        The finished run.
    """
    if not isinstance(config, Config):
        raise InputError(f"expected a Config, not {config!r:.80}; make one with Config(**settings)")
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out must be the path of a folder, not {out!r:.80}")
    if on_epoch is not None and not callable(on_epoch):
        raise InputError(f"on_epoch must be a function of a row, not {on_epoch!r:.80}")
    config = inheriting(config, Path(out))
    language = language_to_learn(config, Path(out))
    settings = config.resolve(language)
    rules = Rules(settings.agent.game)
    task = language.task(config.split_seed)
    founders = _founders(config, task)
    backend = _checked_backend(settings, language)  # Bad settings fail before anything is written.
    recipe = recipes.population if config.population else recipes.iterated

    has_learners = settings.learners(0) or config.generations
    stops_early = bool(config.patience and task.valid and has_learners)
    meter = Meter(config.generations + 1, progress, whole_units=stops_early)
    with open_run(Path(out), config, language, resume) as run, meter:
        vars(run)["language"] = language  # It need not be built again.
        if language.summary:
            meter.note(language.summary)
        rows = len(task.train.meanings)
        meter.note(f"{language.name}: {rows:,} training trajectories, {backend} backend")
        store = _RunStore(run, settings, config.start)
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
            summary = recipe(Generation(number, settings, rules, founders, store, meter, on_epoch))
            run.save_summary(number, summary)
            meter.end_unit(number + 1)
            meter.note(
                f"generation {number}: {headline(summary)}"
                f" (epoch {summary['epoch']} of {summary['epochs_run']})"
            )
        if plot:
            plot_run(run.metrics(), run.summaries(), language, run.path / "curves.png")
    return run


@dataclass(frozen=True)
class _RunStore:
    """A run folder as the `Store` of its generations."""

    run: Run
    settings: Settings
    start: str | os.PathLike[str] | None

    def checkpoint(
        self, generation: int, phase: str, networks: Networks, states: OptimiserStates
    ) -> FileCheckpoint:
        return FileCheckpoint(self.run, generation, phase, networks, states)

    def agent(self, generation: int, name: str | None) -> NeuralAgent:
        return self.run.agent(self.settings, generation, name)

    def starting_agent(self) -> NeuralAgent | None:
        if self.start is None or read_header(self.run.checkpoint_path(0, "communication")):
            return None
        return Run(self.start).agent(self.settings)


def _checked_backend(settings: Settings, language: brica_env.Language) -> str:
    """Refuse what could not be trained, and name what will compute the gradients."""
    if not (language.has_teacher or settings.communication.epochs):
        raise InputError("this language has no teacher to learn from; give `communication_epochs`")
    estimator = ESTIMATORS[settings.communication.estimator]
    if estimator.through_words and settings.agent.backend.backend == "fused":
        raise InputError("the fused backend has no Gumbel-softmax; use `backend='auto'`")
    agent = NeuralAgent(new_network(settings.network, language, 0), language, settings.agent)
    require_usable(new_network(settings.network, language, 0), language, estimator.through_words)
    return estimator.backend_name(agent.backend.name)


def _founders(config: Config, founding: Task) -> list[Task]:
    """The tasks of a population's founders, which the common language must have room for."""
    common = founding.language
    holdout = common.definition().get("holdout") if config.founders else None
    tasks = []
    for source in config.founders:
        own = brica_env.language(source, max_segments=config.max_segments, holdout=holdout)
        fits = set(own.speaker.symbols) <= set(common.speaker.symbols)
        fits &= own.speaker.limit <= common.speaker.limit and own.listener == common.listener
        if not (fits and own.vocabulary == common.vocabulary):
            raise InputError(
                f"the founder {own.name} does not fit into {common.name}; leave out `language`"
            )
        tasks.append(own.task(config.split_seed))
    return tasks or [founding]
