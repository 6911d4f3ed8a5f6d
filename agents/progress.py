"""Progress on stderr: a live bar in a terminal, and plain lines in a log."""

import time
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

LOG_EVERY = 10.0
"""Seconds between lines when stderr is not a terminal."""


def duration(seconds: float) -> str:
    """Seconds as h:mm:ss."""
    return str(timedelta(seconds=round(seconds)))


def headline(row: Mapping[str, Any]) -> str:
    """The main figures of an epoch, for people."""
    if row["phase"] == "communication":
        return f"success {row['train_success']:.2%} in training, {row['success']:.2%} held out"
    has_grammar = row["speaker_accuracy"] is not None or row["listener_accuracy"] is not None
    against = "" if has_grammar else "parent_"
    scores = {
        role: row.get(f"{against}{role.lower()}_accuracy") for role in ("Speaker", "Listener")
    }
    shown = ", ".join(f"{role} {score:.2%}" for role, score in scores.items() if score is not None)
    return f"held-out {'agreement' if against else 'accuracy'}: {shown}"


class Meter:
    """Shows how much of some work is done, and how long the rest should take."""

    def __init__(self, total: float, shown: bool = True, upper_bound: bool = False) -> None:
        self._total, self._shown, self._upper_bound = total, shown, upper_bound
        self._console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
        columns = BarColumn(24), TextColumn("{task.description}", markup=False)
        live = shown and self._console.is_terminal
        self._bar = Progress(*columns, console=self._console, transient=True, disable=not live)
        self._task = self._bar.add_task("", total=total)
        self._start: tuple[float, float] | None = None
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

    def show(self, done: float, text: str) -> None:
        """Report progress. The pace is measured from the first report, after any warming up."""
        now, self._done = time.monotonic(), done
        self._start = self._start or (now, done - self._skipped)
        if (worked := done - self._skipped - self._start[1]) > 0:
            left = (self._total - done) * (now - self._start[0]) / worked
            text += f", {'at most' if self._upper_bound else 'about'} {duration(left)} left"
        self._bar.update(self._task, completed=done, description=text)
        if self._bar.disable and now - self._logged > LOG_EVERY:
            self._logged = now
            self.note(text)

    def note(self, text: str) -> None:
        """Print a line that stays."""
        if self._shown:
            self._console.print(text)
