"""The two ways into the benchmark: a method for our trainer, or agents trained elsewhere."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from brica_env import Agent
from brica_env.errors import InputError, check_choice
from brica_env.io.files import user_path
from brica_env.io.usercode import name_of
from brica_env.options import is_code

from ..agent import NeuralAgent
from ..config import METHOD_KEYS, TRACKS, Config
from ..presets import has_policies, with_presets
from ..runs.resume import MACHINE
from ..runs.storage import locked, read_json
from ..studies import Plan, Study, Sweeper, Trial, run_studies
from ..studies.report import write_report
from ..studies.table import StudyTable
from ..training.budget import EpisodeBudget
from ..training.generation import Generation
from . import report
from .report import SCORES
from .tasks import FOLLOWING, TASKS, VERSION, Task

ELSEWHERE = "agents that were trained elsewhere"


def method_name(settings: Mapping[str, Any]) -> str:
    """After the user's network and recipe, if there are any."""
    keys = "arch", "speaker_arch", "listener_arch", "recipe"
    names = [name_of(settings[key]).partition("(")[0] for key in keys if is_code(settings.get(key))]
    return " + ".join(dict.fromkeys(names)) or (
        "yours" if settings.keys() - MACHINE else "this run"
    )


def run_benchmark(
    out: str | os.PathLike[str],
    track: str = "open",
    *,
    name: str | None = None,
    preset: str = "standard",
    seeds: Sequence[int] = (),
    sweeper: Sweeper | None = None,
    accept_changes: bool = False,
    **method: object,
) -> dict[str, Any]:
    """Train a method on every task, as `brica benchmark` does, and write the report.

    Args:
        out: The folder of the runs and the report. The same call goes on with what is there.
        track: "open", for any method, or "reward", for reward alone.
        name: What the report calls the method. By default it is the name of its class or recipe.
        preset: "standard", or "quick" for a fifth of each budget.
        seeds: By default 0, 1 and 2, or with "quick" only 0.
        sweeper: Where the runs execute. By default it is on all of this machine's cores.
        accept_changes: Go on even though your code has changed.
        **method: Settings of `Config` that say how to learn, such as `arch`, `recipe` and `lr`.

    Returns:
        The figures of `scores.json`: for each task and seed, and their interquartile mean.
    """
    study = benchmark_study(track, name or method_name(method))
    plan = Plan(preset, seeds=seeds, settings=method)
    run_studies([study], out, plan, sweeper, accept_changes=accept_changes)
    return dict(read_json(user_path(out) / study.name / SCORES))


def score_benchmark(
    agents: Mapping[str, Agent | Sequence[Agent]],
    out: str | os.PathLike[str],
    track: str = "open",
    *,
    name: str = "yours",
) -> dict[str, Any]:
    """Score agents that were trained in any library, and write the same report.

    It is up to you that each kept to its task's budget, and to the track.

    Args:
        agents: By the name of each task, a `PolicyAgent`, or a list with one for each seed.
        out: A folder that has no results of this track yet.
        track: "open" or "reward".
        name: What the report calls the method.

    Returns:
        The figures of `scores.json`. The interquartile mean needs every task.
    """
    study = benchmark_study(track, name)
    if not isinstance(agents, Mapping) or not agents:
        raise InputError(f"give the agents by task, as in {{{next(iter(TASKS))!r}: agent}}")
    entries = [
        (TASKS[check_choice("task", task, TASKS)], seed, agent)
        for task, given in agents.items()
        for seed, agent in enumerate(given if isinstance(given, Sequence) else [given])
    ]
    for task, _, agent in entries:
        task.require_fit(agent)
    root = user_path(out)
    with locked(root):
        table = _new_table(root, study.name)
        about = {"version": VERSION, "track": study.name.partition("-")[2], "method": name}
        for place, (task, seed, agent) in enumerate(entries):
            run = f"{task.name}_seed-{seed}"
            row = {
                "study": study.name,
                "run": run,
                "task": task.name,
                "seed": seed,
                "phase": "probe",
            }
            row |= about | {"kept": False, "budget": task.budget} | task.score(agent, seed)
            table.put(run, {"settings": None, "place": place}, [row], [])
        table.save()
        write_report([study], root)
    return dict(read_json(root / study.name / SCORES))


def _new_table(root: Path, study: str) -> StudyTable:
    is_of_studies = any(root.glob("*/study.json"))
    if (root / study).exists() or (any(root.glob("[!.]*")) and not is_of_studies):
        raise InputError(f"{root} already holds results or other files; choose another `out`")
    table = StudyTable(root / study)
    table.about = {"study": study, "preset": "standard", "curves": [], "unfinished": []}
    table.about |= dict.fromkeys(("changes", "overrides"), ELSEWHERE)
    return table


# A track of the benchmark as a study: a run for each task and seed, within the task's budget.


SEEDS = (0, 1, 2)
EPOCHS = 30
QUICK_SHARE = 5
"""The quick preset has a fifth of each budget."""
FOLLOWING_BY_REWARD = {"batch_size": 128, "samples": 1}
"""Several episodes from one start only help a Speaker."""


def benchmark_study(track: str, name: str) -> Study:
    """`name` is what the report calls the method."""
    track = check_choice("track", track, TRACKS)
    if not name.strip() or "," in name or name.strip().casefold() == report.BASELINE:
        raise InputError(f"a method cannot be called {name!r}; give another name, without commas")
    return Study(
        f"benchmark-{track}",
        f"Benchmark {VERSION}, {TRACKS[track]}",
        partial(_trials, track),
        report.figure,
        probe=partial(_probe, track, name),
        tables=report.tables,
        files=report.files,
    )


def follow_the_teacher(generation: Generation) -> None:
    """The recipe of the tasks in which only a Listener learns."""
    generation.communicate(generation.language, generation.new_agent("listener"))


def _trials(track: str, plan: Plan) -> list[Trial]:
    for key in (key for key in plan.settings if key not in METHOD_KEYS):
        raise InputError(f"the benchmark sets `{key}` itself; leave it out")
    if plan.languages or plan.preset == "paper":
        raise InputError("the benchmark has its own languages, and the presets quick and standard")
    is_quick = plan.preset == "quick"
    configs = {name: _config(task, track, is_quick, plan.settings) for name, task in TASKS.items()}
    return [
        Trial(replace(config, seed=seed), {"task": name}, called=name)
        for seed in plan.seeds or (SEEDS[:1] if is_quick else SEEDS)
        for name, config in configs.items()
    ]


def _config(task: Task, track: str, is_quick: bool, method: Mapping[str, Any]) -> Config:
    """Its epochs are as long as the budget allows, whatever the size of a batch."""
    share = QUICK_SHARE if is_quick else 1
    settings: dict[str, Any] = {"language": "forward", "arch": "policy", **task.options}
    settings |= {"communication_epochs": EPOCHS // share, "max_episodes": task.budget // share}
    settings |= {"reward_only": True} if track == "reward" else {}
    if task.skill == FOLLOWING:
        settings |= {"recipe": follow_the_teacher}
        settings |= FOLLOWING_BY_REWARD if track == "reward" else {}
    config = Config(**settings | dict(method))
    resolved = with_presets(config)
    if not has_policies(resolved):
        raise InputError("the benchmark has mazes, which a Seq2Seq cannot see; give a Policy")
    an_update = resolved.batch_size * resolved.samples
    updates = task.budget // share // (config.communication_epochs * an_update)
    size = max(1, updates) * resolved.batch_size
    EpisodeBudget(resolved).communicate(replace(resolved.communication, epoch_size=size), None)
    return replace(config, epoch_size=size)


def _probe(track: str, name: str, agent: NeuralAgent, trial: Trial) -> list[dict[str, Any]]:
    task = TASKS[trial.labels["task"]]
    about = {"version": VERSION, "track": track, "method": name}
    return [about | {"budget": trial.config.max_episodes} | task.score(agent, trial.config.seed)]
