"""A rough cost of a run, for `--dry-run` and for weighing progress."""

import math
from collections.abc import Sequence

import numpy as np

from brica_env.arrays import lengths

from ..backends import make_backend
from ..backends.base import Lesson
from ..config import Config
from ..progress import duration
from ..runs import new_network
from .study import Plan, Study

# Seconds on one core of the machine in docs/performance.md: (an update, a token at hidden 20).
_PRICES = {"fused": (2e-5, 6.5e-7), "torch": (3.5e-3, 4.5e-6)}
_SAMPLING = 0.3
"""The cost of generating a token, as a share of that of learning one."""
_UPDATES_TO_CONVERGE = 60_000


def seconds_a_generation(config: Config) -> tuple[float, float]:
    """The cost of generation 0 and that of a child, on one core."""
    language = config.founding_language()
    corpus = language.task(config.split_seed).train
    size, samples = len(corpus.meanings), config.samples or language.samples
    rows = np.linspace(0, size - 1, min(size, 64), dtype=np.intp)
    said = corpus.sample(rows, samples, np.random.default_rng(0))
    distinct = len(Lesson.merged(corpus.meanings[rows], said, 1).owners) / len(rows)
    tokens = size * float(lengths(said).mean() + lengths(corpus.meanings[rows]).mean() + 4)
    backend = make_backend(
        new_network(config, language, 0), language, config.backend, rows=config.batch_size
    ).name
    update, token = _PRICES[backend]
    token *= 0.3 + 0.7 * (config.hidden / 20) ** (1.8 if backend == "fused" else 1.2)
    updates = math.ceil(size / config.batch_size)
    epoch = 0.05 + updates * update + tokens * (distinct + 0.2) * token
    epochs = config.epochs
    if config.patience:
        epochs = min(epochs, math.ceil(_UPDATES_TO_CONVERGE / updates))
    return epochs * epoch, epochs * (epoch + tokens * samples * token * _SAMPLING / 2)


def seconds(config: Config) -> float:
    """The cost of a whole run, on one core."""
    first, child = seconds_a_generation(config)
    return first + config.generations * child


def dry_run(studies: Sequence[Study], plan: Plan, workers: int) -> str:
    """Every run with its cost, and the total."""
    costs: dict[str, Config] = {}
    for study in studies:
        for trial in study.planned(plan):
            for name, config in trial.search().items():
                costs.setdefault(f"{study.name}/search/{name}", config)
            costs[f"{study.name}/runs/{trial.name}"] = trial.config
    timed = {name: seconds(config) for name, config in costs.items()}
    total, width = sum(timed.values()), max(map(len, timed))
    wall = max(total / workers, *timed.values())
    lines = [f"{name:<{width}}  {duration(cost):>9}" for name, cost in timed.items()]
    summary = f"roughly {total / 3600:.2f} core-hours, or {duration(wall)} with {workers} at a time"
    return "\n".join([*lines, f"{len(timed)} runs: {summary}"])
