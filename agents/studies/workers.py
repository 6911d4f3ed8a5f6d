"""Where a sweep's runs execute: in local processes, or as a cluster's job array."""

import os
import signal
import threading
import time
import traceback
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from brica_env.atomic import write_atomically
from brica_env.errors import InputError

from ..config import Config
from ..training.iterated import train
from ..usercode import describe_error

POLL_SECONDS = 1.0
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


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
        while os.getppid() == parent:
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
            for pid in list(pool._processes):  # loky's own kill needs psutil or pgrep.
                with suppress(OSError):
                    os.kill(pid, signal.SIGTERM)
            pool.shutdown()


def on_cluster(
    jobs: Sequence[Job], cluster: str, options: Mapping[str, Any], logs: Path
) -> Outcomes:
    """Submit one job array through submitit, and wait for it. Leaving early cancels it."""
    import submitit

    try:
        timeouts = {f"{cluster}_max_num_timeout": 1000}
        executor = submitit.AutoExecutor(logs, cluster, **timeouts)
        defaults = {"name": "brica", "cpus_per_task": 1, "timeout_min": 240}
        executor.update_parameters(**(defaults | dict(options)))
        with executor.batch():
            submitted = [(job, executor.submit(job)) for job in jobs]
    except (RuntimeError, NameError, ValueError, AssertionError, TypeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"cannot submit to {cluster}: {cause}; check --cluster-option") from error
    try:
        while submitted:
            time.sleep(POLL_SECONDS)
            ended = [(job, handle) for job, handle in submitted if handle.done()]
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
