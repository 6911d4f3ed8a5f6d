"""Running many runs, in local processes or as a cluster's job array."""

import json
import math
import os
import re
import signal
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import loky
import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor

from brica_env.errors import InputError, check_choice, check_int
from brica_env.io.files import write_atomically
from brica_env.io.usercode import describe_error

from ..config import Config
from ..reporting.progress import Meter
from ..runs.resume import check_continues, resolve
from ..runs.run import Run
from ..runs.storage import DamagedError
from ..runs.train import train
from . import cost
from .study import Trial

POLL_SECONDS = 1.0
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_ALIVE = {"SUSPENDED", "STOPPED", "CONFIGURING", "RESIZING", "SIGNALING", "STAGE_OUT"}
_ALIVE |= {"REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"}
"""States of a Slurm job that will go on."""


@dataclass(frozen=True)
class Job:
    """One run, in a form that can be sent to another process."""

    config: Config
    path: Path

    def __call__(self) -> str | None:
        """Train or resume. Returns why it failed, if it did."""
        log = self.path.with_name(f"{self.path.name}.error.txt")
        try:
            train(self.config, self.path, resume=True, progress=False, plot=False)
        except InputError as error:
            return str(error)
        except Exception as error:
            if isinstance(error, CalledProcessError) and error.cmd[:2] == ["scontrol", "requeue"]:
                # Slurm has requeued the job itself, and refuses submitit's request for the same.
                # Leaving without a result keeps the sweep waiting for the next attempt.
                raise SystemExit(1) from error
            with suppress(OSError):
                write_atomically(log, traceback.format_exc())
            return f"{describe_error(error)}; the traceback is in {log}"
        log.unlink(missing_ok=True)
        return None

    def checkpoint(self) -> Any:
        """submitit calls this on pre-emption or time-out. Every epoch is saved: just run again."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)


Outcomes = Generator[list[tuple[Job, str | None]], None, None]
"""About once a second, the jobs that have ended since, each with its error or None."""


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the sweep, and do not outlive it."""

    def watch() -> None:
        # Windows goes on reporting a dead parent's id, so `os.getppid` would not tell.
        with suppress(psutil.NoSuchProcess):
            sweep = psutil.Process(parent)
            while sweep.is_running() and sweep.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def in_processes(jobs: Sequence[Job], workers: int) -> Outcomes:
    """Each worker is a pool of its own, so that one that dies takes only its run with it."""
    waiting = deque(jobs)
    idle: list[Any] = []
    busy: dict[Future[str | None], tuple[Job, Any]] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                pool = idle.pop() if idle else None
                pool = pool or ProcessPoolExecutor(
                    1, initializer=_serve, initargs=(os.getpid(),), env=_ONE_THREAD
                )
                job = waiting.popleft()
                busy[pool.submit(job)] = job, pool
            ended = []
            for future in wait(busy, POLL_SECONDS, FIRST_COMPLETED).done:
                job, pool = busy.pop(future)
                try:
                    ended.append((job, future.result()))
                    idle.append(pool)
                except BrokenProcessPool:
                    ended.append((job, "its worker died, perhaps for lack of memory"))
                    pool.shutdown()
                except Exception as error:  # The job could not be sent to the worker.
                    ended.append((job, describe_error(error)))
                    idle.append(pool)
            yield ended
    finally:
        for pool in idle:
            pool.shutdown()
        for _, pool in busy.values():
            pool.shutdown(kill_workers=True)


def cluster_parameters(jobs: Sequence[Job], options: Mapping[str, Any]) -> dict[str, Any]:
    """What to ask of submitit: the user's options, over what the jobs' settings need."""
    options = dict(options)
    threads = max(job.config.threads for job in jobs)
    parameters = {"name": "brica", "cpus_per_task": threads, "timeout_min": 240}
    asked = re.search("gpus|gres", json.dumps(options, default=str))
    if any(job.config.device.startswith("cuda") for job in jobs) and not asked:
        parameters["gpus_per_node"] = 1
    if "slurm_time" in options:  # submitit computes with it, as minutes, before it requeues.
        options["timeout_min"] = _minutes(options.pop("slurm_time"))
    return parameters | options


def _minutes(limit: object) -> int:
    """A time limit in any of sbatch's six forms."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", str(limit))
    if match is None:
        raise InputError(f"cannot read slurm_time={limit}; write minutes, or a time like 12:00:00")
    days, first, second, third = (int(part or 0) for part in match.groups())
    if match[1] is None and match[4] is None:  # Minutes, and perhaps seconds.
        return first + math.ceil(second / 60)
    return (24 * days + first) * 60 + second + math.ceil(third / 60)


def has_ended(handle: Any) -> bool:
    """submitit takes every state that it does not know for an end, SUSPENDED among them."""
    return bool(
        handle.done() and (handle.paths.result_pickle.exists() or handle.state not in _ALIVE)
    )


def on_cluster(
    jobs: Sequence[Job], cluster: str, options: Mapping[str, Any], logs: Path
) -> Outcomes:
    """Submit one job array through submitit, and wait for it. Leaving early cancels it."""
    import submitit

    parameters = cluster_parameters(jobs, options)
    try:
        timeouts = {f"{cluster}_max_num_timeout": 1000}
        executor = submitit.AutoExecutor(logs, cluster, **timeouts)
        executor.update_parameters(**parameters)
        with executor.batch():
            submitted = [(job, executor.submit(job)) for job in jobs]
    except (RuntimeError, NameError, ValueError, AssertionError, TypeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"cannot submit to {cluster}: {cause}; check `cluster_options`") from error
    try:
        while submitted:
            time.sleep(POLL_SECONDS)
            ended = [(job, handle) for job, handle in submitted if has_ended(handle)]
            submitted = [pair for pair in submitted if pair not in ended]
            yield [
                (
                    job,
                    f"job {h.job_id} failed; see {h.paths.stderr}" if h.exception() else h.result(),
                )
                for job, h in ended
            ]
    finally:
        for _, handle in submitted:
            handle.cancel(check=False)


# Running many runs: skip the finished, resume the broken, and report the failed.


@dataclass(frozen=True)
class Sweeper:
    """Where the runs of a study execute.

    Attributes:
        jobs: How many run at a time. By default it is one for each core.
        cluster: "slurm" or "local" submits them through submitit.
        cluster_options: Parameters of submitit's executor.
        progress: Whether to show progress on stderr.
        share: (k, n) runs only the kth of n parts of each study, for one of n machines.
        only: Runs only those whose names match one of these patterns, such as "forward_*".
    """

    jobs: int | None = None
    cluster: str | None = None
    cluster_options: Mapping[str, Any] = field(default_factory=dict)
    progress: bool = True
    share: tuple[int, int] = (1, 1)
    only: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.jobs is not None:
            check_int("jobs", self.jobs, 1, 4096)
        if self.cluster is not None:
            vars(self)["cluster"] = check_choice("cluster", self.cluster, ("slurm", "local"))
        part, parts = self.share
        check_int("the share", part, 1, check_int("the number of shares", parts, 1))
        if isinstance(self.only, str):
            raise InputError(f"only must be a list, such as [{self.only!r}]")

    def share_of(self, trials: Sequence[Trial]) -> Sequence[Trial]:
        """This machine's trials. Conditions with a grid stay whole, to share their search."""
        if self.only:
            trials = [t for t in trials if any(_matches(t, p) for p in self.only)]
        part, parts = self.share
        conditions = list(dict.fromkeys(trial.condition for trial in trials))
        if len(conditions) >= parts and any(trial.grid for trial in trials):
            return [trial for trial in trials if trial.condition in conditions[part - 1 :: parts]]
        return trials[part - 1 :: parts]

    def check_patterns(self, trials: Sequence[Trial]) -> None:
        """A pattern that matches no run is a slip."""
        for pattern in self.only:
            if not any(_matches(trial, pattern) for trial in trials):
                raise InputError(
                    f"no run matches {pattern!r}; they have names such as {trials[0].name}"
                )

    @property
    def workers(self) -> int:
        return self.jobs or int(loky.cpu_count())

    def _start(self, queue: Sequence[Job], logs: Path) -> Outcomes:
        if self.cluster is None:
            yield from in_processes(queue, self.workers)
        elif self.cluster == "local":  # submitit's local executor would start them all at once.
            for start in range(0, len(queue), self.workers):
                wave = queue[start : start + self.workers]
                yield from on_cluster(wave, self.cluster, self.cluster_options, logs)
        else:
            limit = {"slurm_array_parallelism": self.jobs} if self.jobs else {}
            yield from on_cluster(queue, self.cluster, {**limit, **self.cluster_options}, logs)

    def run(
        self, jobs: Sequence[Job], logs: Path, on_finish: Callable[[Job], None] | None = None
    ) -> dict[Path, str]:
        """Bring every job to its end. Returns the error of each one that failed."""
        jobs = [job for job in jobs if not is_finished(job)]
        if not jobs:
            return {}
        Meter(1, self.progress).note(f"Runs to train: {len(jobs)}")
        costs, epochs = {}, {}
        for job in jobs:
            settings = resolve(job.config)
            costs[job.path], epochs[job.path] = cost.seconds(settings), cost.likely_epochs(settings)

        def cost_left(job: Job) -> float:
            return costs[job.path] * (1 - _share_done(job, *epochs[job.path]))

        # The longest go first, so that no core waits for one long run at the end.
        queue = sorted(jobs, key=cost_left, reverse=True)
        outcomes = self._start(queue, logs)
        left = {job.path: job for job in jobs}
        failures = {}
        total = sum(costs.values())

        def done() -> float:
            return total - sum(map(cost_left, left.values()))

        with Meter(total, self.progress) as meter, closing(outcomes):
            meter.skip_to(done())
            for ended in outcomes:
                for job, error in ended:
                    del left[job.path]
                    if error:
                        failures[job.path] = error
                        meter.note(f"{job.path.name} failed: {error}")
                    elif on_finish is not None:
                        on_finish(job)
                work = done()
                meter.show(work, f"{len(jobs) - len(left)} of {len(jobs)} runs, {work / total:.0%}")
        return failures


def _matches(trial: Trial, pattern: str) -> bool:
    """A pattern may leave out the seed."""
    return fnmatchcase(trial.name, pattern) or fnmatchcase(trial.condition, pattern)


def is_finished(job: Job) -> bool:
    """Whether a job has nothing left to do. A run made with other settings is an error."""
    if not Run.exists(job.path):
        return False
    try:
        run = Run(job.path)
        settings = resolve(job.config, job.path)
        check_continues(run, settings)
    except DamagedError:
        return False  # The job will fail, and name the file, while the others go on.
    lengths = ("epochs", "communication_epochs", "generations")
    same = all(run.settings[key] == getattr(settings, key) for key in lengths)
    return same and run.finished


def _share_done(job: Job, founder_epochs: int, child_epochs: int) -> float:
    """Read from the end of the run's log, which works for any worker on any machine."""
    try:
        with (job.path / "metrics.jsonl").open("rb") as log:
            log.seek(max(0, log.seek(0, 2) - 8192))
            row = json.loads(log.read().split(b"\n")[-2])
    except (OSError, IndexError, ValueError):
        return 0.0
    expected = child_epochs if row["generation"] else founder_epochs
    share = min(0.99, row["epoch"] / expected)  # It may outlast what was expected.
    return float(row["generation"] + share) / (job.config.generations + 1)
