"""Studies: many runs, one figure, and verdicts on claims."""

import importlib
import os
from collections.abc import Sequence
from pathlib import Path

from brica_env.errors import InputError, check_choice

from ..catalogue import STUDIES
from ..plots import band, panels
from ..storage import LOCK, locked, write_json
from ..usercode import import_file
from .analysis import at_generation, minus, speed
from .claims import Check, Claim
from .grid import choose_from_grids, search_jobs
from .report import FORMAT_VERSION, Verdict, write_report
from .results import collect
from .study import Plan, Study, Trial
from .sweep import Sweeper
from .workers import Job

__all__ = [
    "Check",
    "Claim",
    "Plan",
    "Study",
    "SweepError",
    "Sweeper",
    "Trial",
    "at_generation",
    "band",
    "find_study",
    "minus",
    "panels",
    "run_studies",
    "speed",
]

_OUTPUTS = ("results.csv", "claims.json", "report.html")


class SweepError(RuntimeError):
    """Some runs failed. The others ran, and the report covers them."""

    def __init__(self, failures: dict[Path, str]) -> None:
        lines = [f"  {path}: {error}" for path, error in failures.items()]
        advice = f"{len(failures)} of the runs failed; the same command tries them again"
        super().__init__("\n".join([advice, *lines]))


def find_study(name: str | os.PathLike[str]) -> Study:
    """A built-in study, or the `STUDY` of a Python file."""
    if not str(name).endswith(".py"):
        module = check_choice("study", name, STUDIES).replace("-", "_")
        study = importlib.import_module(f"{__name__}.{module}").STUDY
    else:
        study = getattr(import_file(Path(name)), "STUDY", None)
    if not isinstance(study, Study):
        raise InputError(f"{name} defines no study; end it with STUDY = Study(...)")
    return study


def run_studies(
    studies: Sequence[Study],
    out: str | os.PathLike[str],
    plan: Plan | None = None,
    sweeper: Sweeper | None = None,
) -> list[Verdict]:
    """Train what is not yet trained, write the tables and the report, and return the verdicts."""
    root, plan, sweeper = Path(out).resolve(), plan or Plan(), sweeper or Sweeper()
    planned = {study.name: study.planned(plan) for study in studies}
    swept = (root / LOCK).exists() or any(root.glob("*/runs/*/config.json"))
    if not swept and any((root / name).exists() for name in _OUTPUTS):
        raise InputError(
            f"{out} holds results that no sweep made there; use --redraw, or another --out"
        )
    with locked(root):
        searches = [search_jobs(trials, root / name).values() for name, trials in planned.items()]
        failures = sweeper.run([j for s in searches for jobs in s for j in jobs], root / "logs")
        ready = {name: choose_from_grids(trials, root / name) for name, trials in planned.items()}
        jobs = [Job(t.config, root / name / "runs" / t.name) for name in ready for t in ready[name]]
        failures |= sweeper.run(jobs, root / "logs")
        reported = []
        for study in studies:
            folder = root / study.name
            if collect(study, ready[study.name], folder):
                ran = {
                    t.name for t in ready[study.name] if folder / "runs" / t.name not in failures
                }
                about = {
                    "format_version": FORMAT_VERSION,
                    "study": study.name,
                    "preset": plan.preset,
                }
                unfinished = [t.name for t in planned[study.name] if t.name not in ran]
                extent = {"changes": _changes(plan), "runs": len(ran), "unfinished": unfinished}
                write_json(folder / "study.json", about | extent)
                reported.append(study)
        verdicts = write_report(reported, root) if reported else []
    if failures:
        raise SweepError(failures)
    return verdicts


def _changes(plan: Plan) -> str:
    changes = {"languages": list(plan.languages), "seeds": list(plan.seeds)}
    changes = {key: value for key, value in changes.items() if value} | dict(plan.settings)
    return ", ".join(f"{key}={value}" for key, value in changes.items())
