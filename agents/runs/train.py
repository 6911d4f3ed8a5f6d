"""A run from start to end: open its folder, and give each generation to a recipe."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import brica_env
from brica_env import Task
from brica_env.core.game import Game
from brica_env.core.history import History
from brica_env.core.make import make_game
from brica_env.errors import InputError
from brica_env.io.files import user_path
from brica_env.io.usercode import Function, find_function

from ..agent import NeuralAgent
from ..backends import why_not_fused
from ..config import Code, Config, Settings
from ..config.networks import blueprint
from ..networks.blueprints import new_network, set_history
from ..networks.checks import require_usable
from ..presets import phase_of, with_changes
from ..reporting.plots import plot_run
from ..reporting.progress import (
    IGNORES_WORDS,
    NOTHING_HELD_OUT,
    Meter,
    Row,
    headline,
    ignores_words,
    success_and_control,
)
from ..trained import is_pretrained
from ..training import recipes
from ..training.budget import EpisodeBudget
from ..training.generation import Generation
from ..training.learners import Learners, fused_obstacle
from ..training.phase import Networks, States
from .checkpoint import FileCheckpoint
from .resume import MACHINE, known_architectures, open_run, require_fit_start, resolve, start_of
from .run import ANSWERS, GAME_FUNCTION_KEYS, Run
from .storage import read_header

MAX_LOGITS = 10**9


def train(
    config: Config,
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    accept_changes: bool = False,
    progress: bool = True,
    plot: bool = True,
    on_epoch: Callable[[Row], object] | None = None,
    recipe: Code | None = None,
    measure: Code | None = None,
    optimiser: Code | None = None,
    schedule: Code | None = None,
    algorithm: Code | None = None,
    loss: Code | None = None,
    auxiliary_loss: Code | None = None,
    reward: Code | None = None,
) -> Run:
    """Train generation 0 and `config.generations` more, saving to `out` every epoch.

    Args:
        config: What to learn, and how.
        out: A new or empty folder.
        resume: If a run is already there, go on with it, to the very result of an unbroken one.
        accept_changes: Go on even though your code has changed. Earlier epochs stay as they are.
        progress: Whether to show progress on stderr.
        plot: Whether to draw `curves.png` at the end.
        on_epoch: Gets each row of `metrics.jsonl` once it is saved.
        recipe: A function of a `Generation`, which makes its agents and runs its phases. This and
            those below take the place of the `Config`'s settings of the same names.
        measure: A function of an agent that returns a dict of numbers, for every epoch.
        optimiser: A torch optimiser's class, or a function that makes one of some parameters.
        schedule: A function that makes a torch scheduler of an optimiser. It steps once an epoch.
        algorithm: The `update` of an edited copy of a file in `brica_agents.algorithms`.
        loss: A function of an agent and a `Batch` that returns the loss.
        auxiliary_loss: The same, for a loss that is added to the algorithm's own.
        reward: A function of the played episodes, the Speaker and the Listener.

    Returns:
        The finished run.
    """
    if not isinstance(config, Config):
        raise InputError(f"expected a Config, not {config!r:.80}; make one with Config(**settings)")
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out must be the path of a folder, not {out!r:.80}")
    if is_pretrained(str(out)):
        raise InputError(f"{out} cannot be changed; give it as `start`, and a folder as `out`")
    if on_epoch is not None and not callable(on_epoch):
        raise InputError(f"on_epoch must be a function of a row, not {on_epoch!r:.80}")
    functions: dict[str, Any] = {"recipe": recipe, "measure": measure, "optimiser": optimiser}
    functions |= {"schedule": schedule, "loss": loss, "reward": reward}
    functions |= {"algorithm": algorithm, "auxiliary_loss": auxiliary_loss}
    config = replace(config, **{key: f for key, f in functions.items() if f is not None})
    out = user_path(out)
    settings = resolve(config, out if resume else None)
    if config.start and not (resume and Run.exists(out) and Run(out).generations_started):
        require_fit_start(settings)
    if max(config.from_generation, default=0) > config.generations:
        warnings.warn("`from_generation` goes beyond the last of `generations`", stacklevel=2)
    language = settings.founding
    rules = make_game(settings.spec)
    task = settings.spec.task_of(language) if language.has_corpus else None
    founders = _founders(settings, task) if task else [None]
    method = checked_method(settings, rules)  # Bad settings fail before anything is written.
    steps: Function = recipes.learn_and_communicate
    if config.recipe is not None:
        steps = find_function("recipe", config.recipe)
    elif settings.cast:
        steps = partial(recipes.population, founders=founders)

    has_learners = settings.learners(0) or config.generations
    stops_early = bool(settings.patience and rules.has_validation and has_learners)
    meter = Meter(config.generations + 1, progress, whole_units=stops_early or bool(config.recipe))
    with open_run(out, settings, resume, accept_changes) as run, meter:
        vars(run)["language"] = language  # It need not be built again.
        if language.summary:
            meter.note(language.summary)
        for line in rules.summary(method):
            meter.note(line)
        if not rules.holds_out:
            meter.note(NOTHING_HELD_OUT)
        if (
            config.start
            and not run.generations_started
            and (pair := Run(config.start).which_pair())
        ):
            meter.note(pair)
        settings = replace(settings, answers=run.path / ANSWERS)
        store = _RunStore(run, settings)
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
            generation = Generation(number, settings, rules, store, meter, on_epoch)
            with recipes.following(steps, generation):
                steps(generation)
            summary = generation.summary or {}
            run.save_summary(
                number, summary | ({"ignores_words": True} if ignores_words(summary) else {})
            )
            meter.end_unit(number + 1)
            meter.note(
                f"generation {number}: {headline(summary)}"
                f" (epoch {summary['epoch']} of {summary['epochs_run']})"
            )
        if plot:
            plot_run(run.metrics(), run.summaries(), language, run.path / "curves.png")
        if ignores_words(last := run.summaries()[-1]):
            meter.note(IGNORES_WORDS.format(*success_and_control(last)))
    return run


@dataclass(frozen=True)
class _RunStore:
    """A run folder as the `Store` of its generations."""

    run: Run
    config: Config

    def checkpoint(
        self, generation: int, phase: str, settings: Row | None, networks: Networks, states: States
    ) -> FileCheckpoint:
        return FileCheckpoint(self.run, generation, phase, networks, states, settings)

    def agent(self, generation: int, name: str | None) -> NeuralAgent | None:
        config = self.config
        machine = {key: getattr(config, key) for key in MACHINE}
        load = {"name": name, "architectures": known_architectures(config), **machine}
        if generation >= 0:
            given = {key: getattr(config, key) for key in GAME_FUNCTION_KEYS}
            return self.run.load(generation, **load, **given)
        if config.start is None:
            return None
        first = "communication" if config.communication_epochs else "learning"
        has_copied = read_header(self.run.checkpoint_path(0, first)) is not None
        if has_copied and not config.recipe:  # The checkpoint has its weights and its history.
            agent = self.run.load(0, **load)
            set_history(agent.network, History())
            return agent
        return start_of(config).load(**load)


def checked_method(settings: Settings, rules: Game) -> str:
    """Refuse what could not be trained, and say what will compute the gradients."""
    talk = settings.communication
    game = settings.spec
    language = game.built_language
    if not (language.has_teacher or talk.epochs or settings.recipe or settings.start):
        raise InputError("this language has no teacher to learn from; give `communication_epochs`")
    logits = talk.batch_size * talk.samples * language.speaker.limit * len(language.speaker.symbols)
    if talk.epochs and logits > MAX_LOGITS:
        raise InputError(
            f"a batch of utterances would have {logits:,} logits, over the limit of {MAX_LOGITS:,};"
            " lower `vocab_size`, `max_words` or `batch_size`"
        )
    rules.require_playable()
    phase = with_changes(talk, {}) if talk.epochs else settings.learning(0)
    has_phase = {
        "learning": settings.learners(0) or settings.generations,
        "communication": talk.epochs,
    }
    if (kind := phase_of(settings.algorithm)) and not (has_phase[kind] or settings.recipe):
        raise InputError(
            f"that `algorithm` is for {kind}, and this run has no such phase; leave it out, or"
            " set PHASE in its file"
        )
    if talk.epochs and not settings.recipe:
        EpisodeBudget(settings).communicate(phase, phase.freeze)
    notes = []
    for number in sorted({0, *settings.from_generation}):
        plan = blueprint(settings.network_in(number), settings.roles)
        members = len(settings.cast.members) if settings.cast else 1
        require_usable(new_network(plan, game, 0, members), game, talk.estimator == "gumbel")
        agent = NeuralAgent(new_network(plan, game, 0), language, settings)
        for role in agent.roles if talk.epochs and not settings.recipe else ():
            if agent.part(role).text_agents and talk.freeze != role:
                raise InputError(
                    "a language model cannot learn from reward; let it play one role, and"
                    " `freeze` that"
                )
        if agent.has_policy and not all(agent.part(role).has_policy for role in agent.roles):
            raise InputError(
                "a Policy and a Seq2Seq learn in different ways; give both roles one kind of"
                " network, or train them apart and pair them in a recipe, with one of them frozen"
            )
        has_both = settings.cast and not settings.cast.is_divided
        name = "a member" if has_both else ""
        learners = Learners({name: agent}, phase if has_both else replace(phase, lr_of=None))
        for role in agent.roles:
            part = agent.part(role)
            if part.text_agents:
                notes.append("a language model that learns in context")
                continue
            if part.has_policy:
                notes.append("a policy for each role")
                continue
            obstacle = why_not_fused(part.autograd.network, settings)
            obstacle = obstacle or fused_obstacle(phase)
            is_explained = obstacle and settings.backend == "auto"
            backend = "fused" if learners.of(name, role).is_fused else "torch"
            notes.append(f"{backend} backend" + f" (not fused: {obstacle})" * bool(is_explained))
    return " and ".join(dict.fromkeys(notes))


def _founders(config: Settings, founding: Task) -> list[Task | None]:
    """The tasks of a population's founders, which the common language must have room for."""
    common = founding.language
    holdout = common.definition().get("holdout") if config.founders else None
    tasks: list[Task | None] = []
    for source in config.founders:
        own = brica_env.language(source, max_segments=config.max_segments, holdout=holdout)
        fits = set(own.speaker.symbols) <= set(common.speaker.symbols)
        fits &= own.speaker.limit <= common.speaker.limit and own.listener == common.listener
        if not (fits and own.vocabulary == common.vocabulary):
            raise InputError(
                f"the founder {own.name} does not fit into {common.name}; leave out `language`"
            )
        tasks.append(config.spec.task_of(own))
    return tasks or [founding]
