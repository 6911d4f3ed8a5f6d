"""Studies: many runs, one figure, and verdicts on claims."""

import importlib
import os

from brica_env.errors import InputError, check_choice
from brica_env.io.files import user_path
from brica_env.io.usercode import import_file

from ..config import STUDIES
from ..reporting.plots import band, panels
from .claims import Check, Claim, after, at_generation, curves_of, minus, speed
from .running import SweepError, merge_studies, run_studies
from .study import Plan, Study, Trial
from .sweep import Sweeper

__all__ = [
    "Check",
    "Claim",
    "Plan",
    "Study",
    "SweepError",
    "Sweeper",
    "Trial",
    "after",
    "at_generation",
    "band",
    "curves_of",
    "find_study",
    "merge_studies",
    "minus",
    "panels",
    "run_studies",
    "speed",
]


def find_study(name: str | os.PathLike[str]) -> Study:
    """A built-in study, or the `STUDY` of a Python file.

    Args:
        name: Such as "word-order", or the path of a .py file, which is run.

    Returns:
        The study.
    """
    if not str(name).endswith(".py"):
        module = check_choice("study", name, STUDIES).replace("-", "_")
        study = importlib.import_module(f"brica_agents.papers.{module}").STUDY
    else:
        study = getattr(import_file(user_path(name)), "STUDY", None)
    if not isinstance(study, Study):
        raise InputError(f"{name} defines no study; end it with STUDY = Study(...)")
    return study
