"""The two ways into the benchmark: a method for our trainer, or agents trained elsewhere."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from brica_env import Agent
from brica_env.errors import InputError, check_choice, check_int
from brica_env.io.files import user_path
from brica_env.io.usercode import name_of
from brica_env.options import is_code

from ..agent import NeuralAgent, untrained_copy
from ..config import METHOD_KEYS, TRACKS, Config
from ..presets import has_policies, with_presets
from ..runs.resume import MACHINE
from ..runs.storage import locked, read_json
from ..studies import Plan, Study, Sweeper, Trial, run_studies
from ..studies.report import write_report
from ..studies.table import StudyTable
from ..training.budget import EpisodeBudget
from ..training.generation import Generation
from . import report, scores
from .scores import CURVE, REASONS, SCORES
from .tasks import FOLLOWING, STRANGER, TASKS, VERSION, Entrant, Task

Checkpoints = Mapping[int, Agent]
"""A run's agent, by the episodes that it had played."""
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
        The figures of `scores.json`: for each task and seed, and their mean.
    """
    study = benchmark_study(track, name or method_name(method))
    require_same_version(study, out)
    plan = Plan(preset, seeds=seeds, settings=method)
    run_studies([study], out, plan, sweeper, accept_changes=accept_changes)
    return dict(read_json(user_path(out) / study.name / SCORES))


def score_benchmark(
    agents: Mapping[str, Agent | Checkpoints | Sequence[Agent | Checkpoints]],
    out: str | os.PathLike[str],
    track: str = "open",
    *,
    name: str = "yours",
) -> dict[str, Any]:
    """Score agents that were trained in any library, and write the same report.

    Args:
        agents: By the name of each task, a list with a run for each seed. A run is a dict of
            `PolicyAgent`s by the episodes that each had played, from 0 to the end. They make its
            learning curve. Without the untrained one at 0, an entry is not comparable.
        out: A folder that has no results of this track yet.
        track: "open" or "reward".
        name: What the report calls the method.

    Returns:
        The figures of `scores.json`. The mean needs every task.
    """
    study = benchmark_study(track, name)
    if not isinstance(agents, Mapping) or not agents:
        raise InputError(f"give the agents by task, as in {{{next(iter(TASKS))!r}: agent}}")
    track = check_choice("track", track, TRACKS)
    runs = [
        (task, seed, checkpoints)
        for task, given in ((TASKS[check_choice("task", t, TASKS)], agents[t]) for t in agents)
        for seed, checkpoints in _by_seed(
            task, given if isinstance(given, Sequence) else [given]
        ).items()
    ]
    root = user_path(out)
    with locked(root):
        table = _new_table(root, study.name)
        for place, (task, seed, checkpoints) in enumerate(runs):
            run = f"{task.name}_seed-{seed}"
            about = {
                "study": study.name,
                "run": run,
                "task": task.name,
                "seed": seed,
                "kept": False,
            }
            last = max(checkpoints)
            row = _scored(task, track, name, seed, checkpoints[last], checkpoints.get(0), last)
            rows = [
                {"phase": "checkpoint", "budget_used": n, CURVE: task.score(agent, seed)["success"]}
                for n, agent in checkpoints.items()
                if 0 < n < last
            ]
            rows.append({"phase": "probe", "budget": task.budget, "budget_used": last} | row)
            table.put(run, {"settings": None, "place": place}, [about | own for own in rows], [])
        table.save()
        write_report([study], root)
    return dict(read_json(root / study.name / SCORES))


def _by_seed(task: Task, runs: Sequence[Agent | Checkpoints]) -> dict[int, dict[int, Entrant]]:
    """A run's seed is its `relabel`."""
    found = {}
    for checkpoints in (_checkpoints(task, run) for run in runs):
        seed, *others = {agent.game.relabel or 0 for agent in checkpoints.values()}
        if others or seed in found:
            raise InputError(
                f"each run of {task.name} needs a `relabel` of its own, in all its checkpoints;"
                " train it with its seed as that"
            )
        found[seed] = checkpoints
    return found


def _checkpoints(task: Task, run: Agent | Checkpoints) -> dict[int, Entrant]:
    """An agent alone counts as having used the whole budget."""
    given = run if isinstance(run, Mapping) else {task.budget: run}
    if not given:
        raise InputError(f"a run of {task.name} has no checkpoints; give {{0: before, N: after}}")
    return {
        check_int("a checkpoint's episodes", episodes, 0): task.require_fit(agent)
        for episodes, agent in given.items()
    }


def _scored(
    task: Task,
    track: str,
    name: str,
    seed: int,
    agent: Entrant,
    untrained: Entrant | None = None,
    episodes: int = 0,
) -> dict[str, Any]:
    """The row of a run's scores, with the rules that it is known to break."""
    if isinstance(agent, NeuralAgent):
        untrained = untrained_copy(agent)
    reasons = task.broken_rules(agent, track, episodes)
    reasons += ["it has no checkpoint from before training"] * (untrained is None)
    about = {"version": VERSION, "track": track, "method": name, REASONS: "; ".join(reasons)}
    return about | task.score(agent, seed, untrained)


def require_same_version(study: Study, out: str | os.PathLike[str]) -> None:
    """Refuse to add runs to the results of another version."""
    table = StudyTable(user_path(out) / study.name)
    if table.runs and (version := scores.version_of(table.frame("rows"))) != VERSION:
        raise InputError(
            f"{table.folder} holds results of benchmark {version}, and this is {VERSION}; choose"
            " another `out`"
        )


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
EPOCHS = 20
STRANGER_EPOCHS = 10
"""Each point of that task's curve needs a stranger of its own."""
QUICK_SHARE = 5
"""The quick preset has a fifth of each budget."""
FOLLOWING_BY_REWARD = {"batch_size": 128, "samples": 1}
"""Several episodes from one start only help a Speaker."""


def benchmark_study(track: str, name: str) -> Study:
    """`name` is what the report calls the method."""
    track = check_choice("track", track, TRACKS)
    if not name.strip() or "," in name or name.strip().casefold() in scores.taken_names():
        raise InputError(f"a method cannot be called {name!r}; give another name, without commas")
    return Study(
        f"benchmark-{track}",
        f"The benchmark, {TRACKS[track]}",
        partial(_trials, track),
        report.figure,
        probe=partial(_probe, track, name),
        tables=report.tables,
        files=report.files,
    )


def follow_the_teacher(generation: Generation) -> None:
    """The recipe of the tasks in which only a Listener learns."""
    generation.communicate(generation.language, generation.new_agent("listener"))


def on_the_test(agent: Agent, task: str, seed: int) -> dict[str, float]:
    """The measure that makes a run's learning curve."""
    return {CURVE: TASKS[task].success_in_training(agent, seed)}


def _trials(track: str, plan: Plan) -> list[Trial]:
    for key in (key for key in plan.settings if key not in METHOD_KEYS):
        raise InputError(f"the benchmark sets `{key}` itself; leave it out")
    if track == "reward" and is_code(plan.settings.get("reward")):
        raise InputError("this track has the game's rewards alone; give sparse, graded or dense")
    if plan.languages or plan.preset == "paper":
        raise InputError("the benchmark has its own languages, and the presets quick and standard")
    is_quick = plan.preset == "quick"
    configs = {name: _config(task, track, is_quick, plan.settings) for name, task in TASKS.items()}
    return [
        Trial(
            replace(
                config, seed=seed, relabel=seed, measure=partial(on_the_test, task=name, seed=seed)
            ),
            {"task": name},
            called=name,
        )
        for seed in plan.seeds or (SEEDS[:1] if is_quick else SEEDS)
        for name, config in configs.items()
    ]


def _config(task: Task, track: str, is_quick: bool, method: Mapping[str, Any]) -> Config:
    """Its epochs are as long as the budget allows, whatever the size of a batch."""
    share = QUICK_SHARE if is_quick else 1
    settings: dict[str, Any] = {"language": "forward", "arch": "policy", **task.options}
    epochs = STRANGER_EPOCHS if task.skill == STRANGER else EPOCHS
    settings |= {"communication_epochs": epochs // share, "max_episodes": task.budget // share}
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
    row = _scored(task, track, name, trial.config.seed, agent)
    return [{"budget": trial.config.max_episodes} | row]
