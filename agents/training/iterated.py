"""A lineage: generation 0 learns from the language, and each child from its parent."""

import os
from collections.abc import Callable
from pathlib import Path

from ..agent import NeuralAgent
from ..config import Config
from ..networks.checks import require_usable
from ..opening import open_run
from ..plots import plot_run
from ..progress import Meter
from ..runs import Row, Run, new_network
from .parent import taught_by
from .streams import Stream
from .supervised import accuracies, fit


def train(
    config: Config,
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    progress: bool = True,
    plot: bool = True,
    on_epoch: Callable[[Row], object] | None = None,
) -> Run:
    """Train generation 0 and `config.generations` children, saving to `out` every epoch.

    With `resume`, a run that is already there goes on, to the very result of an unbroken one.
    `on_epoch` gets each row of `metrics.jsonl` once it is saved. `plot` writes `curves.png`.
    """
    language = config.founding_language()
    founding = language.task(config.split_seed)

    def newborn(generation: int) -> NeuralAgent:
        seed = Stream.WEIGHTS.torch_seed(config.seed_of(generation), generation)
        network = new_network(config, language, seed)
        rows = config.batch_size // config.threads
        return NeuralAgent(network, language, config.backend, config.device, rows)

    backend = newborn(0).backend.name  # Bad settings fail here, before anything is written.
    require_usable(new_network(config, language, 0), language)
    meter = Meter((config.generations + 1) * config.epochs, progress, upper_bound=True)
    with open_run(Path(out), config, language, resume) as run, meter:
        rows = len(founding.train.meanings)
        meter.note(f"{language.name}: {rows:,} training trajectories, {backend} backend")
        for generation in range(len(run.summaries()), config.generations + 1):
            taught = founding
            if generation > 0:
                taught = taught_by(run.agent(config, generation - 1), founding)
            child = newborn(generation)
            summary = fit(child, taught, founding, config, run, generation, meter, on_epoch)
            run.save_summary(generation, summary)
            meter.note(
                f"generation {generation}: held-out {accuracies(summary)}"
                f" (epoch {summary['epoch']} of {summary['epochs_run']})"
            )
        if plot:
            plot_run(run)
    return run
