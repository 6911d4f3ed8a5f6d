"""A study's stored table: all that its figure, claims and report are made from.

It records the settings of each run, so it stands without the runs' folders, and can be merged.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from brica_env.errors import InputError
from brica_env.io.files import check_version, write_together

from ..config import BASE, Config
from ..reporting.progress import MEASURED
from ..reporting.tables import csv_text, parse_table, read_cells
from ..runs import migrations
from ..runs.migrations import communicates
from ..runs.resume import changed_code
from ..runs.storage import DamagedError, json_text, read_json, write_json

FORMAT_VERSION = 3
ABOUT = "study.json"
FILES = {"rows": "results.csv", "utterances": "utterances.csv"}
_SPOKEN = ("run", "language", "seed", "generation", "trajectory", "greedy", "sampled")
DEFAULTS = {setting.name: setting.default for setting in fields(Config)} | BASE
NOT_TEXT = re.compile(r"(?i)\s*[-+]?([\d.]+(e[-+]?\d+)?|inf(inity)?|true|false)\s*")
"""Text that would be read back as a number or a flag, so that its column is recorded."""
Cells = dict[str, str]
"""A row as it is stored, so that reading and writing it changes no digit."""
Record = dict[str, Any]


class StudyTable:
    """The files of one study's folder, read into memory. A new folder gives an empty table.

    Attributes:
        about: The study's name, its preset, the user's `overrides`, and the runs `unfinished`.
        records: For each run, its `settings`, its `place` in the plan and its numbers of lines.
            The settings are None for a run of release 0.1.0.
        searches: For each condition with a grid, its `settings` and its `points` with their scores.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lines = {kind: _read_lines(folder / name) for kind, name in FILES.items()}
        self.about: Record = {}
        try:
            self.about = read_json(folder / ABOUT)
            check_version(self.about, FORMAT_VERSION, folder / ABOUT)
        except DamagedError:
            if any(not (folder / "runs" / run).is_dir() for run in self._lines["rows"]):
                raise
        self.searches: dict[str, Record] = self.about.pop("searches", {})
        self.records: dict[str, Record] = self.about.pop("records", {})
        self._lost = 0
        if self.about and "overrides" not in self.about:
            self._take_up_release_0_1()
        if (version := self.about.pop("format_version", FORMAT_VERSION)) < FORMAT_VERSION:
            self._take_up_format(version)

    def _take_up_format(self, version: int) -> None:
        """Its records leave out the defaults of their time. Its further runs keep those too."""
        records = [*self.records.values(), *self.searches.values()]
        if migrations.needs_former_defaults(self.about, [r["settings"] for r in records]):
            self.about.setdefault("former_defaults", version)
        for settings in filter(None, (record["settings"] for record in records)):
            settings |= {"given_routes": True} if migrations.may_have_policies(settings) else {}
        for record in records if version == 1 else ():
            if record["settings"] and communicates(record["settings"]):
                settings = migrations.settings_of_format_1(record["settings"])
                record["settings"] = without_defaults(settings)

    def _routes_of_policies(self) -> set[bool]:
        """The values of `given_routes` in its runs."""
        every = filter(None, (record["settings"] for record in self.records.values()))
        return {bool(s.get("given_routes")) for s in every if migrations.may_have_policies(s)}

    def _take_up_release_0_1(self) -> None:
        self.about["overrides"] = migrations.overrides_of_release_0_1(self.about["changes"])
        self._lost = self.about["runs"] - len(self._lines["rows"])
        for place, run in enumerate(self._lines["rows"]):
            counts = {kind: len(lines.get(run, ())) for kind, lines in self._lines.items()}
            self.records[run] = {"settings": None, "place": place} | counts

    @property
    def runs(self) -> list[str]:
        """The names of the runs that it has any trace of, in the order of the plan."""
        places = {run: record["place"] for run, record in self.records.items()}
        names = places.keys() | self._lines["rows"].keys()
        return sorted(names, key=lambda run: (places.get(run, 0), run))

    @property
    def _has_communication(self) -> bool:
        return any(communicates(record["settings"] or {}) for record in self.records.values())

    def is_whole(self, run: str) -> bool:
        """Whether a run has every line that was stored for it."""
        record = self.records.get(run)
        return record is not None and all(
            len(lines.get(run, ())) == record[kind] for kind, lines in self._lines.items()
        )

    def require_whole(self) -> None:
        """Refuse a table that has lost lines."""
        advice = "restore it from a copy, or run the study or the merge again to fill it in"
        if self._lost > 0:
            raise DamagedError(self.folder / FILES["rows"], f"{self._lost} runs are lost", advice)
        for run in self.runs:
            if run not in self.records:
                raise DamagedError(self.folder / ABOUT, f"it has no record of {run}", advice)
            for kind, lines in self._lines.items():
                if len(lines.get(run, ())) != self.records[run][kind]:
                    raise DamagedError(self.folder / FILES[kind], f"it lacks rows of {run}", advice)

    def put(
        self, run: str, record: Record, rows: Sequence[Record], utterances: Sequence[Record]
    ) -> None:
        """Add a finished run, or replace its lines."""
        self._lost -= run not in self.records
        self._lines["rows"][run] = _as_cells(rows)
        self._lines["utterances"][run] = _as_cells(utterances)
        self.records[run] = record | {"rows": len(rows), "utterances": len(utterances)}
        texts = {(key, value) for row in rows for key, value in row.items() if type(value) is str}
        if unclear := {key for key, value in texts if NOT_TEXT.fullmatch(value)}:
            self.records[run]["texts"] = sorted(unclear)

    def take(self, other: "StudyTable", brief: bool = False) -> None:
        """Merge another table of the same study into this one.

        With `brief`, a new run keeps all figures of its kept epochs, and of the others only those
        that the study draws as curves.
        """
        other.require_whole()
        for key in ("preset", "overrides"):
            if self.about and self.about[key] != other.about[key]:
                raise InputError(
                    f"{self.folder} has {key} {self.about[key]!r} and {other.folder}"
                    f" {other.about[key]!r}; merge tables with the same settings"
                )
        is_former = [table.about.get("former_defaults") == 1 for table in (self, other)]
        if is_former[0] != is_former[1] and self._has_communication and other._has_communication:
            raise InputError(
                f"{(self, other)[is_former[1]].folder} is from a release with other defaults for"
                " communication; run its part of the study again"
            )
        routes = [table._routes_of_policies() for table in (self, other)]
        if all(routes) and routes[0] != routes[1]:
            raise InputError(
                f"only one of {self.folder} and {other.folder} has the policy of 0.3.0, which is"
                " given its routes; run that part of the study again"
            )
        for ours, theirs in ((self.searches, other.searches), (self.records, other.records)):
            for name in ours.keys() & theirs.keys():
                difference = first_difference(ours[name]["settings"], theirs[name]["settings"])
                if difference or ours[name].get("chosen") != theirs[name].get("chosen"):
                    raise InputError(
                        f"{name} has {difference or 'another point of its grid'} in {other.folder};"
                        " merge tables with the same settings"
                    )
        self.searches = other.searches | self.searches
        for run in other.records.keys() & self.records.keys():
            codes = (table.records[run].get("code", {}) for table in (self, other))
            if changed := changed_code(*codes):
                raise InputError(
                    f"{run} had another {changed} in {other.folder}; merge tables of the same code"
                )
        for run in [run for run in other.records if not self.is_whole(run)]:
            self.records[run] = other.records[run]
            for kind, lines in self._lines.items():
                lines[run] = other._lines[kind].get(run, [])
            if brief and "curves" in other.about:
                rows = self._lines["rows"][run]
                self._lines["rows"][run] = [_brief(row, other.about["curves"]) for row in rows]
        unfinished = dict.fromkeys([*self.about.get("unfinished", ()), *other.about["unfinished"]])
        if self.about and self.about["changes"] != other.about["changes"]:
            self.about["changes"] = self.about["overrides"]
        self.about = other.about | self.about
        self.about["unfinished"] = [run for run in unfinished if run not in self.records]

    def frame(self, kind: str, text_columns: Sequence[str] = ()) -> pd.DataFrame:
        """The "rows" or the "utterances", for analysis."""
        texts = {key for record in self.records.values() for key in record.get("texts", ())}
        return parse_table(self._text(kind), [*text_columns, *texts])

    def _text(self, kind: str) -> str:
        return _as_csv([line for run in self.runs for line in self._lines[kind].get(run, ())])

    def save(self) -> None:
        """Write the files. `study.json` comes last, since it says which runs are whole."""
        contents = {self.folder / name: self._text(kind) for kind, name in FILES.items()}
        searches = dict(sorted(self.searches.items()))
        if searches:
            points = (point for search in searches.values() for point in search["points"])
            contents[self.folder / "search.csv"] = csv_text(pd.DataFrame(points))
        about = {"format_version": FORMAT_VERSION} | self.about
        if not (self.folder / ABOUT).exists():  # Rows without it could never be taken up again.
            write_json(self.folder / ABOUT, about | {"runs": 0})
        records = {run: self.records[run] for run in self.runs if run in self.records}
        about |= {"runs": len(self.records), "records": records, "searches": searches}
        write_together(contents | {self.folder / ABOUT: json_text(about)})


def without_defaults(settings: Record) -> Record:
    """The settings that a record keeps. Over an episode, the dense reward is the default one."""
    return {
        key: value
        for key, value in settings.items()
        if value not in (DEFAULTS.get(key), [], {}) and (key, value) != ("reward", "dense")
    }


def first_difference(ours: Record | None, theirs: Record | None) -> str | None:
    """A setting that differs, in words. Settings that are not known differ from none."""
    if ours is None or theirs is None:
        return None
    for key in sorted(ours.keys() | theirs.keys()):
        if ours.get(key) != theirs.get(key):
            return f"{key}={theirs.get(key, 'the default')}, not {ours.get(key, 'the default')},"
    return None


def _read_lines(path: Path) -> dict[str, list[Cells]]:
    """By run."""
    by_run = defaultdict(list)
    for line in read_cells(path, "run") if path.exists() else ():
        if not line["run"]:
            raise DamagedError(path, "a line names no run")
        by_run[line["run"].removeprefix("'")].append(line)
    return dict(by_run)


def _as_cells(rows: Sequence[Record]) -> list[Cells]:
    return list(csv.DictReader(io.StringIO(csv_text(pd.DataFrame(rows)), newline="")))


def _as_csv(lines: Sequence[Cells]) -> str:
    """Columns stand in the order in which they are first filled, whenever the runs ended."""
    filled = dict.fromkeys(key for line in lines for key, cell in line.items() if cell)
    empty = sorted({key for line in lines for key in line} - filled.keys())
    text = io.StringIO()
    writer = csv.DictWriter(text, [*filled, *empty] or _SPOKEN, lineterminator="\n")
    writer.writeheader()
    writer.writerows(lines)
    return text.getvalue()


def _brief(row: Cells, curves: Iterable[str]) -> Cells:
    if row["kept"] == "True" or row.get("phase") == "probe":
        return row
    measured: tuple[str, ...] = ("loss", "success", "valid_", "parent_", "greedy_", "sampled_")
    measured += ("speaker_perplexity", "listener_perplexity")
    kept = {*curves, *row.get(MEASURED, "").split(",")}
    return {key: cell for key, cell in row.items() if key in kept or not key.startswith(measured)}
