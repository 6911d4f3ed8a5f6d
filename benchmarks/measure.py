"""What the benchmarks share: one core, and ratios from timings that alternate within one run."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[name] = "1"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def seconds_per_unit(
    contenders: dict[str, Callable[[], float]], rounds: int = 3, average=statistics.median
) -> dict[str, float]:
    """The median over rounds. Each function does some work, and returns how many units it did."""
    timings: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            start = time.perf_counter()
            units = work()
            timings[name].append((time.perf_counter() - start) / units)
    return {name: average(values) for name, values in timings.items()}


@contextmanager
def served(command: list[str], units: float) -> Iterator[Callable[[], float]]:
    """A contender in another Python. It does `units` of work for each line, and prints "done"."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:

        def work() -> float:
            print(file=server.stdin, flush=True)
            if "done\n" not in server.stdout:
                sys.exit(f"{command[0]} stopped")
            return units

        work()  # This compiles it.
        yield work


def report(title: str, timings: dict[str, float], unit: str, scale: float) -> None:
    """Print each timing, and its speed as a multiple of the first's."""
    print(title)
    baseline = next(iter(timings.values()))
    for name, seconds in timings.items():
        print(f"  {name:<34}{seconds * scale:>10.3f} {unit}{baseline / seconds:>9.1f}x", flush=True)
