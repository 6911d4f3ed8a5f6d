"""Explaining the language of a run. A table is explained without torch."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import brica_env
from brica_env.errors import InputError
from brica_env.io.tables import TABLE_KEYS
from brica_env.options import options_of
from brica_env.tools.explaining import Explanation, interview_of
from brica_env.tools.explaining.chains import chain_figures
from brica_env.tools.explaining.language import sizes
from brica_env.tools.explaining.speech import Speech
from brica_env.tools.explaining.tables import TrialOptions

from ..experiments import ABOUT
from ..trained import run_folder

MEANINGS_OF_CHAINS = 500


def explain(
    source: Any,
    *,
    generation: int | None = None,
    agent: str | None = None,
    arch: Any = None,
    trust: bool = False,
    transfer: bool = False,
    **options: object,
) -> Explanation:
    """Say what the language of a run means, or that of anything that `brica_env.explain` takes.

    The page of a run also shows its generations, and the members of its population. That of several
    runs, or of a study, shows each run as a chain.

    Args:
        source: A run's folder, a list of them, a study's or an experiment's folder, an agent,
            a language or a table.
        generation: The one that the page is about. By default it is the last.
        agent: The name of one of its agents, as in `load`.
        arch: The run's architecture, if it is one of your own.
        trust: Allows importing the code that the run names.
        transfer: Also train a new Listener with this Speaker, which takes about a minute.
        **options: Those of `brica_env.explain`.

    Returns:
        The figures and the page.
    """
    given: dict[str, Any] = dict(options)
    if isinstance(source, str | os.PathLike) and (run_folder(source) / ABOUT).is_file():
        from ..experiments.results import explain_experiment

        seed = given.pop("seed", 0)
        given |= {"generation": generation, "agent": agent, "arch": arch, "transfer": transfer}
        for key in (key for key, value in given.items() if value):
            raise InputError(f"an experiment's page takes no `{key}`; explain its export instead")
        return explain_experiment(run_folder(source), seed)
    if runs := _several_runs(source):
        if transfer:
            raise InputError("`transfer` is for one run; leave it out")
        return _about_chains(runs, generation, agent, {"arch": arch, "trust": trust}, given)
    path = run_folder(source) if isinstance(source, str | os.PathLike) else None
    if path and not path.exists():
        raise InputError(f"there is no run and no file at {source}; check the path")
    if path and path.is_dir():
        code = {"arch": arch, "trust": trust, "file": given.pop("file", None)}
        given = _about_run(source, generation, agent, code) | given
        source = given.pop("source")
    else:
        for key, value in ("generation", generation), ("agent", agent), ("arch", arch):
            if value is not None:
                raise InputError(f"`{key}` is for a run; leave it out")
    if transfer and not callable(getattr(source, "speak", None)):
        raise InputError("a new Listener needs a Speaker to learn from; leave out `transfer`")
    explanation = brica_env.explain(source, **given)
    if not transfer:
        return explanation
    from .transfer import ease_of_transfer

    game = {key: given[key] for key in given if key in options_of(brica_env.GameSpec)}
    learned = ease_of_transfer(source, given.get("seed", 0), **game)
    return Explanation(explanation.figures | {"transfer": learned})


def _about_run(
    path: Any, generation: int | None, name: str | None, code: dict[str, Any]
) -> dict[str, Any]:
    """The run's agent, with the generations that led to it and the population that it is in."""
    from ..runs.run import Run, load

    run = Run(path)
    agent = load(path, generation, name, **code)
    last = run.number_of(generation)
    members = run.population.speakers if run.population else []
    title = [
        run.path.resolve().name,
        *[f"generation {last}"] * bool(last),
        *([name] if name else members[:1]),
    ]
    return {
        "source": agent,
        "name": ", ".join(title),
        "lineage": {str(n): load(path, n, name, **code) for n in range(last + 1) if last},
        "population": {member: load(path, last, member, **code) for member in members},
    }


def _several_runs(source: Any) -> dict[Path, str | None]:
    """Their folders, each with its condition if it is in a study. For any other source, nothing."""
    sources = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(one, str | os.PathLike) for one in sources):
        return {}
    runs: dict[Path, str | None] = {}
    for path in map(run_folder, sources):
        studies = [about.parent for about in (*path.glob("study.json"), *path.glob("*/study.json"))]
        found: dict[Path, str | None] = {
            run: "/".join([study.name] * (len(studies) > 1) + [run.name.rpartition("_seed-")[0]])
            for study in sorted(studies)
            for run in sorted(study.glob("runs/*"))
            if run.is_dir()
        }
        if studies and not found:
            raise InputError(f"{path} has a study's tables, and none of its agents; run the study")
        runs |= found or ({path: None} if sources is source else {})
    return runs


def _about_chains(
    runs: Mapping[Path, str | None],
    generation: int | None,
    name: str | None,
    code: dict[str, Any],
    options: dict[str, Any],
) -> Explanation:
    """Runs that are in no study have their language and their world as their condition."""
    from ..runs.run import Run, load

    for key in (*TrialOptions._fields, *TABLE_KEYS):
        if options.pop(key, None):
            raise InputError(f"`{key}` is for a table; leave it out")
    title = options.pop("name", None) or f"{len(runs)} runs"
    code["file"] = options.pop("file", None)
    options["sample_size"] = options.get("sample_size") or MEANINGS_OF_CHAINS
    conditions: dict[str, dict[str, dict[str, Speech]]] = {}
    about: dict[str, Any] = {}
    for path, condition in runs.items():
        agents = [load(path, n, name, **code) for n in range(Run(path).number_of(generation) + 1)]
        game = agents[-1].game
        condition = condition or f"{game.built_language.name}, {game.built_world.name}"
        meanings: dict[str, Any] = {"meanings": options.get("meanings") or about.get(condition)}
        interview = interview_of(agents[-1], **options | meanings)
        about[condition] = interview.about
        chain = {str(n): interview.speech_of(agent) for n, agent in enumerate(agents)}
        is_unique = sum(other.name == path.name for other in runs) == 1
        conditions.setdefault(condition, {})[path.name if is_unique else str(path)] = chain
    every = [own for chains in conditions.values() for c in chains.values() for own in c.values()]
    meant, said = zip(
        *(row for own in every for row in zip(own.meanings, own.utterances, strict=True)),
        strict=True,
    )
    note = (
        f"Each Speaker is asked about up to {options['sample_size']:,} meanings of all the splits."
    )
    figures = {"name": title, "notes": [note]} | sizes(Speech(meant, said))
    return Explanation(figures | {"chains": chain_figures(conditions, options.get("seed") or 0)})
