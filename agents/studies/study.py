"""What a study is: its runs as data, its figure and its claims."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from brica_env.errors import InputError, check_choice, check_int
from brica_env.languages import LanguageLike

from ..config import PRESETS, Config, Settings
from ..runs.resume import require_fit_start, resolve

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from ..agent import NeuralAgent
    from ..reporting.tables import Tables
    from .claims import Claim

Value = TypeVar("Value")
Options = dict[str, Any]
PAPER_GRID = tuple({"hidden": h, "batch_size": b} for h in (16, 20) for b in (16, 32))


@dataclass(frozen=True)
class Trial:
    """One run of a study."""

    config: Config
    labels: Mapping[str, Any] = field(default_factory=dict)
    """Its condition, beyond language and seed. Each label is a column of the results."""
    grid: Sequence[Mapping[str, Any]] = ()
    """Settings to choose among, on validation, before the run starts."""
    called: str | None = None
    """What its folder is named after, in the place of its language and its labels."""

    @cached_property
    def settings(self) -> Settings:
        """Its config, resolved."""
        return resolve(self.config)

    @property
    def condition(self) -> str:
        """A file name for the language and the labels."""
        parts = (
            [self.called]
            if self.called
            else [
                *([self.settings.spec.built_world.name] if self.settings.game_keys else []),
                self.settings.founding.name,
                *map("{0[0]}-{0[1]}".format, self.labels.items()),
            ]
        )
        return "_".join(re.sub(r"[^\w.+-]+", "-", part) for part in parts)

    @property
    def name(self) -> str:
        """The run's folder."""
        children = "" if self.config.child_seed is None else f"-{self.config.child_seed}"
        return f"{self.condition}_seed-{self.config.seed}{children}"

    def search(self) -> dict[str, Config]:
        """Generation 0 at each point of the grid, by folder name."""
        return {
            replace(self, labels={**self.labels, **point}, called=None).condition: replace(
                self.config, **point, generations=0, child_seed=None
            )
            for point in self.grid
        }


@dataclass(frozen=True)
class Plan:
    """A preset, and what the user wants done differently. A study builds its trials through it."""

    preset: str = "standard"
    languages: Sequence[LanguageLike] = ()
    seeds: Sequence[int] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    """`Config` fields that take the place of the study's own."""
    data: str | os.PathLike[str] | None = None
    """The user's file, for a study that needs one."""

    def __post_init__(self) -> None:
        vars(self)["preset"] = check_choice("preset", self.preset, PRESETS)
        vars(self)["seeds"] = tuple(check_int("a seed", seed, 0) for seed in self.seeds)
        for key in self.settings:
            check_choice("setting", key, Config.__dataclass_fields__)
        if isinstance(self.languages, str):
            raise InputError(f"languages must be a list, such as [{self.languages!r}]")

    @overload
    def pick(self, quick: Options, standard: Options, paper: Options) -> Options: ...

    @overload
    def pick(self, quick: Value, standard: Value, paper: Value) -> Value: ...

    def pick(self, quick: object, standard: object, paper: object) -> object:
        """The value for this preset.

        Args:
            quick: For a test of the machinery.
            standard: For the default preset.
            paper: For the full protocol.
        """
        return (quick, standard, paper)[PRESETS.index(self.preset)]

    def without(self, *settings: str) -> "Plan":
        """This plan, for trials that some of the user's changes must not reach."""
        return replace(self, settings={k: v for k, v in self.settings.items() if k not in settings})

    def trials(
        self,
        languages: Sequence[LanguageLike],
        seeds: int | Callable[[Any], int],
        labels: Mapping[str, Any] | None = None,
        grid: Sequence[Mapping[str, Any]] = (),
        **settings: object,
    ) -> list[Trial]:
        """A trial for each language and each of `seeds` seeds, with the user's changes applied.

        Args:
            languages: The study's own. With none, the settings name a `world`, which has one.
            seeds: How many, or a function that says so for a language.
            labels: Columns that set these trials apart from the study's others.
            grid: Settings to choose among, on validation.
            **settings: Fields of `Config`.

        Returns:
            The trials.
        """
        own: dict[str, Any] = dict(settings)
        options = {**own.get("arch_options", {}), **self.settings.get("arch_options", {})}
        own |= {**self.settings, "arch_options": options}
        points = [{k: v for k, v in point.items() if k not in self.settings} for point in grid]
        points = [point for i, point in enumerate(points) if point and point not in points[:i]]
        chosen: Sequence[Any] = self.languages or languages or [None]
        return [
            Trial(Config(**{**own, "language": language, "seed": seed}), labels or {}, points)
            for language in chosen
            for seed in self.seeds or range(seeds(language) if callable(seeds) else seeds)
        ]


@dataclass(frozen=True)
class Study:
    """A question. A file that defines `STUDY = Study(...)` can be given to `brica study`."""

    name: str
    title: str
    trials: Callable[[Plan], Sequence[Trial]]
    figure: Callable[["pd.DataFrame"], "Figure"]
    """Draws the results table, which has a row for each epoch of each run."""
    claims: Sequence["Claim"] | Callable[["pd.DataFrame"], Sequence["Claim"]] = ()
    """Or a function that makes them for the conditions in the results."""
    needs_segments: bool = False
    """Whether it measures word order, which not every corpus allows."""
    needs_data: str | None = None
    """What `plan.data` must be, if the study reads a file of the user's."""
    probe: Callable[["NeuralAgent", Trial], Sequence[Mapping[str, Any]]] | None = None
    """Measures a run's last agent. Its rows join the results, with the phase "probe"."""
    tables: Callable[["pd.DataFrame"], "Tables"] | None = None
    """Makes small tables for people from the results, by title."""
    curves: Sequence[str] = ()
    """The speech statistics that it needs of every epoch. A brief table leaves out the others."""
    files: Callable[["pd.DataFrame"], Mapping[str, str]] | None = None
    """Makes further text files of the study's folder from the results, by name."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.name):
            raise InputError(f"study name {self.name!r} names a folder; use letters, digits and -")

    def planned(self, plan: Plan) -> list[Trial]:
        """The trials, which must all have folders of their own."""
        if self.needs_data and (plan.data is None or plan.languages):
            raise InputError(
                f"{self.name} makes its corpus from {self.needs_data};"
                " give that as `data`, with no `languages`"
            )
        if plan.data is not None and not self.needs_data:
            raise InputError(f"{self.name} reads no `data`; give a corpus with `languages`")
        trials = list(self.trials(plan))
        if not trials:
            raise InputError(f"{self.name} has no runs; make its trials function return some")
        require_distinct_folders("runs", [trial.name for trial in trials])
        for trial in {trial.condition: trial for trial in trials}.values():
            if trial.config.start:
                require_fit_start(trial.settings)
            language = trial.settings.founding
            if not (language.has_corpus or self.needs_segments):
                continue
            task = trial.settings.spec.task_of(language)
            some = task.test.meanings[:1]
            name = task.language.name
            if self.needs_segments and task.language.align(some, np.zeros_like(some)) is None:
                raise InputError(
                    f"{name} has no phrases for {self.name} to measure; use a gridworld language"
                )
            if trial.grid and task.valid is None:
                raise InputError(
                    f"{name} has no validation split for the grid; use `preset='standard'`"
                )
        return trials


def require_distinct_folders(what: str, names: Sequence[str]) -> None:
    """On Windows and macOS, names that differ only in letter case are one folder."""
    folded, count = (
        Counter(name.casefold() for name in names).most_common(1)[0] if names else ("", 0)
    )
    if count > 1:
        alike = dict.fromkeys(name for name in names if name.casefold() == folded)
        raise InputError(
            f"{count} {what} are called {' or '.join(alike)}; give each its own name, seed or"
            " labels, in more than letter case"
        )
