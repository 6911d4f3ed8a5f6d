"""An experiment's folder: who has which place in a chain, and every response.

Each change is one SQLite transaction, and a response is on the disk before `respond` returns. So
several processes can share a folder, and any of them can be killed at any time.
"""

import hashlib
import json
import math
import secrets
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from brica_env.errors import InputError
from brica_env.io.files import check_version, read_text, write_atomically

from . import ABOUT
from .design import PERSON, Design, checked, read_design
from .materials import Materials, make_materials
from .trials import Language, Place, Trial, exclusion_of, first_language, make_trials, passed_on

FORMAT_VERSION = 3
PEOPLE = "people"
"""The series of the chains that people are in. A simulated model has a series of its own."""
CHANGEABLE = (
    *("title", "texts", "chains", "generations", "models"),
    *("lease_minutes", "joins_a_minute", "completion_code"),
)
"""The keys of a design that can change once it has a folder."""
SCHEMA = """
CREATE TABLE IF NOT EXISTS participants (
    id INTEGER PRIMARY KEY, token_hash TEXT UNIQUE, series TEXT, learner TEXT, settings TEXT,
    condition TEXT, chain INTEGER, generation INTEGER, parent INTEGER, replays INTEGER,
    words TEXT, word_limit INTEGER, consent TEXT, status TEXT, exclusion TEXT DEFAULT '',
    answered INTEGER DEFAULT 0, trials INTEGER, started REAL, lease_ends REAL
);
CREATE UNIQUE INDEX IF NOT EXISTS one_to_a_place
    ON participants (series, condition, chain, generation) WHERE status = 'complete';
CREATE TABLE IF NOT EXISTS trials (
    participant INTEGER, number INTEGER, trial TEXT, response TEXT, ms INTEGER, time REAL,
    PRIMARY KEY (participant, number)
) WITHOUT ROWID;
"""
RECRUITS = """
CREATE TABLE IF NOT EXISTS recruits (
    prolific_pid TEXT PRIMARY KEY, study_id TEXT, session_id TEXT, token_hash TEXT
);
"""
Participant = sqlite3.Row
"""A row of `participants`. Its status is one of these:

    active     holds a place, which another can take once the lease has ended
    expired    has lost the place, and can still go on
    complete   has finished, and is that generation of the chain
    late       has finished after losing the place
    excluded   has finished, but broke a rule, so that the place is free again
    replay     is a model with a person's trials, and has no place
    deleted    has had all data removed
"""


class Recruit(NamedTuple):
    prolific_pid: str
    study_id: str
    session_id: str


class Learner(NamedTuple):
    """Who joins. `name` is "person" or a model's, and `settings` are that model's, as JSON."""

    series: str = PEOPLE
    name: str = PERSON
    settings: str = ""


class NoPlaceError(Exception):
    """Its argument says why: "wait", "full", "flood" or "again"."""


class Folder:
    """An open folder. Without a path it is a preview, which keeps everything in memory."""

    def __init__(self, design: Design, materials: Materials, path: Path | None = None) -> None:
        self.design = design
        self.materials = materials
        self.path = path
        self._db = _connect(path / "responses.sqlite" if path else None, SCHEMA)
        # Recruitment ids have a file of their own, which can be withheld or deleted.
        self._recruits = _connect(path / "recruits.sqlite" if path else None, RECRUITS)

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / ABOUT).is_file():
            raise InputError(f"{path} has no experiment; give the `out` of `brica experiment`")
        try:
            stored = json.loads((path / ABOUT).read_bytes())
        except ValueError as error:
            raise InputError(f"{path / ABOUT} is damaged ({error}); restore it") from None
        check_version(stored, FORMAT_VERSION, path / ABOUT)
        design = checked(Design, stored["design"], ABOUT)
        return cls(design, Materials(**stored["materials"]), path)

    @classmethod
    def of(cls, file: Path, path: Path) -> Self:
        """The folder of a design's file. It is made if it is new."""
        design = read_design(file)
        if (path / ABOUT).is_file():
            with closing(cls.open(path)) as before:
                _require_same(before.design, design, path)
            materials = before.materials
        else:
            ours = {"pictures", "secret", "experiment.toml"}  # What a killed start may have left.
            if path.exists() and {p.name for p in path.iterdir() if p.name[0] != "."} - ours:
                raise InputError(f"{path} has other files; choose a new or an empty `out`")
            with chdir(file.parent):
                materials, pictures = make_materials(design)
            for condition in design.conditions:  # Any fault shows now, and not to a participant.
                place = Place(condition, 1, 1)
                make_trials(design, materials, place, first_language(design, materials, place)[0])
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for number, picture in enumerate(pictures):
                write_atomically(path / f"pictures/{number}.png", picture)
            write_atomically(path / "secret", secrets.token_urlsafe(32))
            (path / "secret").chmod(0o600)
        if file != (path / "experiment.toml").absolute():
            write_atomically(path / "experiment.toml", read_text(file) + "\n")
        stored = {"format_version": FORMAT_VERSION, "kind": "experiment"}
        stored |= {"design": design.model_dump(mode="json"), "materials": vars(materials)}
        write_atomically(path / ABOUT, json.dumps(stored, ensure_ascii=False) + "\n")
        return cls(design, materials, path)

    def close(self) -> None:
        self._db.close()
        self._recruits.close()

    @contextmanager
    def _writing(self, waits_for_disk: bool = True) -> Iterator[None]:
        """What does not wait outlasts a killed process, and gets there with the next that does."""
        self._db.execute(f"PRAGMA synchronous = {'FULL' if waits_for_disk else 'NORMAL'}")
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    # Reading.

    def participants(self, **values: object) -> list[Participant]:
        """Those whose columns have some values."""
        where = "".join(f" AND {column} = :{column}" for column in values)
        query = f"SELECT * FROM participants WHERE 1{where} ORDER BY id"
        return self._db.execute(query, values).fetchall()

    def find(self, token: str) -> Participant | None:
        return next(iter(self.participants(token_hash=_hash(token))), None)

    def trials(self, participant: int, first: int = 0, count: int = -1) -> list[Trial]:
        query = "SELECT * FROM trials WHERE participant = ? AND number >= ? ORDER BY number LIMIT ?"
        rows = self._db.execute(query, (participant, first, count))
        return [Trial(**json.loads(row["trial"]) | {"response": row["response"]}) for row in rows]

    def timings(self, participant: int) -> list[sqlite3.Row]:
        """For each trial, the response's `ms` in the browser and its `time` at the server."""
        query = "SELECT ms, time FROM trials WHERE participant = ? ORDER BY number"
        return self._db.execute(query, (participant,)).fetchall()

    def recruits(self) -> dict[str, Recruit]:
        """By `token_hash`."""
        return {
            row[3]: Recruit(*row[:3]) for row in self._recruits.execute("SELECT * FROM recruits")
        }

    def language_of(self, participant: Participant) -> Language:
        """Its buttons and its limit. The lexicon is in its trials."""
        return Language({}, participant["words"].split(), participant["word_limit"])

    # Places.

    def next_places(self, series: str) -> dict[Place, Participant | None]:
        """The next place of each unfinished chain, with whoever holds it."""
        query = (
            "SELECT id, condition, chain, generation, status, lease_ends FROM participants"
            " WHERE series = ? AND status IN ('complete', 'active') ORDER BY generation"
        )
        done, holders = Counter[tuple[str, int]](), {}
        for row in self._db.execute(query, (series,)):
            if row["status"] == "complete":
                done[row["condition"], row["chain"]] = row["generation"]
            else:
                holders[place_of(row)] = row
        places = (
            Place(condition, chain, done[condition, chain] + 1)
            for chain in range(1, self.design.chains + 1)
            for condition in self.design.conditions
        )
        return {p: holders.get(p) for p in places if p.generation <= self.design.generations}

    def _best_place(self, learner: Learner) -> Place:
        """A free place before an expired one, and then that of the condition with the fewest."""
        design, now = self.design, time.time()
        places = self.next_places(learner.series)

        def is_theirs(generation: int) -> bool:
            return learner.series != PEOPLE or design.learner_of(generation) == learner.name

        free = [
            place
            for place, holder in places.items()
            if is_theirs(place.generation) and (holder is None or holder["lease_ends"] < now)
        ]
        if not free:
            ahead = range(
                min((p.generation for p in places), default=10**9), design.generations + 1
            )
            raise NoPlaceError("wait" if any(map(is_theirs, ahead)) else "full")
        left = Counter[str]()
        for place, holder in places.items():
            left[place.condition] += design.generations - place.generation + (holder is None)
        return min(free, key=lambda p: (bool(places[p]), -left[p.condition], p.generation))

    def join(self, token: str, learner: Learner, recruit: Recruit | None = None) -> Participant:
        """Lease a place to a new token. A known one gets what it has."""
        with self._writing(waits_for_disk=False):
            if known := self.find(token):
                return known
            query = "SELECT count(*) FROM participants WHERE learner = ? AND started > ?"
            (recent,) = self._db.execute(query, (PERSON, time.time() - 60)).fetchone()
            if learner.name == PERSON and recent >= self.design.joins_a_minute:
                raise NoPlaceError("flood")
            place = self._best_place(learner)
            if recruit:
                self._note(recruit, token)
            at = {"series": learner.series, **place._asdict()}
            for holder in self.participants(**at, status="active"):
                self._set(holder["id"], status="expired")
            parents = self.participants(
                **at | {"generation": place.generation - 1}, status="complete"
            )
            if parents:
                lexicon = passed_on(self.trials(parents[0]["id"]))
                language = self.language_of(parents[0])._replace(lexicon=lexicon)
            else:
                language = first_language(self.design, self.materials, place)
            trials = make_trials(self.design, self.materials, place, language.lexicon)
            parent = parents[0]["id"] if parents else None
            return self._add(
                token, learner, place, language, trials, status="active", parent=parent
            )

    def replay(self, token: str, learner: Learner, person: Participant) -> Participant:
        """Give a model the trials that a person had."""
        with self._writing():
            return self.find(token) or self._add(
                token,
                learner,
                place_of(person),
                self.language_of(person),
                self.trials(person["id"]),
                status="replay",
                replays=person["id"],
            )

    def _note(self, recruit: Recruit, token: str) -> None:
        query = "SELECT token_hash FROM recruits WHERE prolific_pid = ?"
        for (before,) in self._recruits.execute(query, recruit[:1]).fetchall():
            if self.participants(token_hash=before):
                raise NoPlaceError("again")
        self._recruits.execute(
            "REPLACE INTO recruits VALUES (?, ?, ?, ?)", (*recruit, _hash(token))
        )

    def _add(
        self,
        token: str,
        learner: Learner,
        place: Place,
        language: Language,
        trials: Sequence[Trial],
        **values: object,
    ) -> Participant:
        number = self._db.execute("INSERT INTO participants DEFAULT VALUES").lastrowid
        assert number
        self._set(
            number,
            **values,
            **place._asdict(),
            token_hash=_hash(token),
            series=learner.series,
            learner=learner.name,
            settings=learner.settings,
            words=" ".join(language.words),
            word_limit=language.limit,
            consent=self.design.texts.consent * (learner.name == PERSON),
            trials=len(trials),
            started=time.time(),
            lease_ends=self._lease_end(learner.name),
        )
        self._db.executemany(
            "INSERT INTO trials (participant, number, trial) VALUES (?, ?, ?)",
            ((number, n, json.dumps(vars(t) | {"response": None})) for n, t in enumerate(trials)),
        )
        return self.participants(id=number)[0]

    def _lease_end(self, learner: str) -> float:
        return time.time() + 60 * self.design.lease_minutes if learner == PERSON else math.inf

    def _set(self, participant: int, **values: Any) -> None:
        columns = ", ".join(f"{column} = :{column}" for column in values)
        query = f"UPDATE participants SET {columns} WHERE id = :id"
        self._db.execute(query, values | {"id": participant})

    # Responses.

    def respond(self, participant: int, number: int, response: str, ms: int | None) -> Participant:
        """Store the response to the trial that is due, and renew the lease. Ignore any other."""
        with self._writing():
            (row,) = self.participants(id=participant)
            if number != row["answered"] or number >= row["trials"]:
                return row
            self._db.execute(
                "UPDATE trials SET response = ?, ms = ?, time = ?"
                " WHERE participant = ? AND number = ?",
                (response, ms, time.time(), participant, number),
            )
            self._set(participant, answered=number + 1, lease_ends=self._lease_end(row["learner"]))
            if number + 1 == row["trials"]:
                # A model would fail in the same way again, and so is never replaced.
                broken = exclusion_of(self.design, self.trials(participant))
                ending = "excluded" if broken and row["learner"] == PERSON else "complete"
                status = {"active": ending, "expired": "late"}.get(row["status"], row["status"])
                self._set(participant, status=status, exclusion=broken)
            return self.participants(id=participant)[0]

    def delete(self, participant: Participant) -> None:
        """Remove a participant's ids and trials, and any replays of those.

        A chain that has gone on keeps its later generations. In any other, the place is free again.
        """
        query = "DELETE FROM recruits WHERE token_hash = ?"
        self._recruits.execute(query, (participant["token_hash"],))
        with self._writing():
            for row in participant, *self.participants(replays=participant["id"]):
                self._db.execute("DELETE FROM trials WHERE participant = ?", (row["id"],))
                gone = dict.fromkeys(("token_hash", "started", "lease_ends", "consent"))
                self._set(row["id"], **gone, status="deleted", exclusion="", answered=0, trials=0)
            places = self.next_places(participant["series"])
            for row in self.participants(series=participant["series"], status="active"):
                if place_of(row) not in places:  # Its parent is gone.
                    self._set(row["id"], status="expired")
        for db in self._db, self._recruits:  # The logs have old copies.
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def place_of(participant: Participant) -> Place:
    return Place(*(participant[key] for key in Place._fields))


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _connect(path: Path | None, schema: str) -> sqlite3.Connection:
    db = sqlite3.connect(path or ":memory:", 30, isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    try:
        pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
        db.executescript(pragmas + schema)
    except sqlite3.DatabaseError as error:
        raise InputError(f"cannot open {path} ({error}); check it, or restore a copy") from None
    return db


def _require_same(before: Design, design: Design, path: Path) -> None:
    for key in Design.model_fields:
        old, new = getattr(before, key), getattr(design, key)
        has_shrunk = key in ("chains", "generations") and new < old
        if has_shrunk or (old != new and key not in CHANGEABLE):
            raise InputError(
                f"{path} was started with another `{key}`; put that back, or choose another `out`"
            )
