"""Progress on stderr: a live bar in a terminal, and plain lines in a log."""

import math
import statistics
import time
from collections import deque
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

Row = dict[str, Any]
"""The figures of one epoch."""
MEASURED = "measured"
"""In a row, the names of the user's own figures, with commas between them."""
IGNORES_WORDS = (
    "The Listener gains nothing from the words: success is {:.1%}, and {:.1%} with shuffled words."
)
NOTHING_HELD_OUT = "Nothing is held out, so every figure is on training meanings."
SOUND = 0.1
"""The time left is not given before this share of the work is done."""
LOG_EVERY = 10.0
"""Seconds between lines when stderr is not a terminal."""


def duration(seconds: float) -> str:
    """Seconds as h:mm:ss."""
    return str(timedelta(seconds=round(seconds)))


def headline(row: Mapping[str, Any]) -> str:
    """The main figures of an epoch, for people."""
    whose = f"{' with '.join(row['agents'])}: " if "agents" in row else ""
    holds_out = row.get("held_out", True)
    where = "held-out" if holds_out else "on training meanings,"
    if row["phase"].startswith("communication"):
        text = f"{whose}success {row['train_success']:.2%} in training"
        text += _control(row, "train_success")
        if row["success"] is not None and holds_out:
            text += f", {row['success']:.2%} held out{_control(row, 'success')}"
        return text
    success = row.get("success")
    together = None if success is None else f"success {success:.2%}{_control(row, 'success')}"
    if together and "valid_success" in row:  # In a maze, the teacher is not the best partner.
        return f"{whose}{where} {together}"
    has_grammar = row["speaker_accuracy"] is not None or row["listener_accuracy"] is not None
    against = "" if has_grammar else "parent_"
    scores = {
        role: row.get(f"{against}{role.lower()}_accuracy") for role in ("Speaker", "Listener")
    }
    shown = ", ".join(f"{role} {score:.2%}" for role, score in scores.items() if score is not None)
    text = f"{'agreement' if against else 'accuracy'}: {shown or 'not measured'}"
    if together and against:
        text = f"{text}; {together}" if shown else together
    return f"{whose}{where} {text}"


def success_and_control(row: Mapping[str, Any]) -> tuple[float | None, float | None]:
    """A pair's success, and that with shuffled words. Communication has them on training data."""
    key = "train_success" if "train_success" in row else "success"
    return row.get(key), row.get(f"{key}_shuffled")


def ignores_words(row: Mapping[str, Any]) -> bool:
    """Whether the right words gain less than 2 points, or less than a tenth of the success."""
    success, shuffled = success_and_control(row)
    return (
        success is not None
        and shuffled is not None
        and success - shuffled < max(0.02, success / 10)
    )


def _control(row: Mapping[str, Any], key: str) -> str:
    shuffled = row.get(f"{key}_shuffled")
    return "" if shuffled is None else f" ({shuffled:.2%} with shuffled words)"


class Meter:
    """Shows how much of some work is done, and how long the rest should take.

    With `whole_units`, a unit may end at any time, as a generation that stops early does. The time
    left then comes from the units that have ended, and is not given before one has.
    """

    def __init__(self, total: float, shown: bool = True, whole_units: bool = False) -> None:
        self._total = total
        self._shown = shown
        self._whole_units = whole_units
        self._unit_seconds: list[float] = []
        self._unit_start = time.monotonic()
        self._console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
        columns = BarColumn(24), TextColumn("{task.description}", markup=False)
        live = shown and self._console.is_terminal
        self._bar = Progress(*columns, console=self._console, transient=True, disable=not live)
        self._task = self._bar.add_task("", total=total)
        self._reports: deque[tuple[float, float]] = deque()
        self._done = self._skipped = 0.0
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def skip_to(self, done: float) -> None:
        """Pass over work that took no time, so that it does not count towards the pace."""
        self._skipped += done - self._done
        self._done = done

    def end_unit(self, done: int) -> None:
        """Report that a whole unit has ended."""
        now = time.monotonic()
        self._unit_seconds.append(now - self._unit_start)
        self._unit_start = now
        self.skip_to(done)

    def show(self, done: float, text: str) -> None:
        """Report progress."""
        now = time.monotonic()
        self._done = done
        worked = done - self._skipped
        self._reports.append((worked, now))
        # The first updates are the slowest, so the pace is that of the later half of the work.
        while len(self._reports) > 2 and self._reports[1][0] <= worked / 2:
            self._reports.popleft()
        since, then = self._reports[0]
        if self._whole_units and self._unit_seconds:
            mean = statistics.fmean(self._unit_seconds)
            this_unit = max(0, mean - (now - self._unit_start))
            left = this_unit + mean * max(0, self._total - math.floor(done) - 1)
            text += f", about {duration(left)} left"
        elif not self._whole_units and worked - since > SOUND * (self._total - self._skipped) / 2:
            left = (self._total - done) * (now - then) / (worked - since)
            text += f", about {duration(left)} left"
        self._bar.update(self._task, completed=done, description=text)
        if self._bar.disable and now - self._logged > LOG_EVERY:
            self._logged = now
            self.note(text)

    def note(self, text: str) -> None:
        """Print a line that stays."""
        if self._shown:
            self._console.print(text)
