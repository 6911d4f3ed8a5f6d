"""What a study would run, and how long that would take."""

from collections.abc import Sequence

from ..config import Config
from ..reporting.progress import duration
from .cost import seconds
from .study import Plan, Study
from .sweep import Sweeper


def dry_run(studies: Sequence[Study], plan: Plan, sweeper: Sweeper) -> str:
    """Each of this machine's runs with its cost, and the total."""
    costs: dict[str, Config] = {}
    planned = [study.planned(plan) for study in studies]
    sweeper.check_patterns([trial for trials in planned for trial in trials])
    for study, trials in zip(studies, planned, strict=True):
        for trial in sweeper.share_of(trials):
            for name, config in trial.search().items():
                costs.setdefault(f"{study.name}/search/{name}", config)
            costs[f"{study.name}/runs/{trial.name}"] = trial.config
    timed = {name: seconds(config) for name, config in costs.items()}
    total = sum(timed.values())
    workers = sweeper.workers
    width = max(map(len, timed), default=0)
    wall = max([total / workers, *timed.values()])
    lines = [f"{name:<{width}}  {duration(cost):>9}" for name, cost in timed.items()]
    summary = f"roughly {total / 3600:.2f} core-hours, or {duration(wall)} with {workers} at a time"
    return "\n".join([*lines, f"{len(timed)} runs: {summary}"])
