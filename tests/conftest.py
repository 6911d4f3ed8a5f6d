import os
import sys

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from brica_agents.cli import main

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long",
    settings.get_profile("quick"),
    max_examples=30_000,
    derandomize=False,
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def lineage(tmp_path_factory):
    """Two trained generations of a small language. Tests must not change it."""
    from brica_agents import Config, train

    settings = {"max_segments": 3, "batch_size": 8, "lr": 0.005, "epochs": 25, "generations": 1}
    config = Config(language="forward-markers", **settings)
    return train(config, tmp_path_factory.mktemp("lineage") / "run", progress=False)


@pytest.fixture
def brica(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, checks its status, and returns stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # Users' files add their folders to it.

    def run(*args, status=0):
        got = main([str(arg) for arg in args])
        out, err = capsys.readouterr()
        assert got == status, err
        return out, err

    return run


@pytest.fixture
def trained(monkeypatch):
    """A sweep's jobs run in this process, which saves a worker's start. Their names are noted."""
    names = []

    def in_this_process(jobs, workers):
        for job in jobs:
            names.append(job.path.name)
            yield [(job, job())]

    monkeypatch.setattr("brica_agents.studies.sweep.in_processes", in_this_process)
    return names
