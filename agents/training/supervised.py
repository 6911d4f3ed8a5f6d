"""One agent learns to speak and to listen from a corpus."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from brica_env.errors import InputError
from brica_env.task import Corpus, Task

from ..agent import NeuralAgent
from ..backends import find_device
from ..backends.base import Lesson, Optimiser
from ..config import Config
from ..progress import Meter
from ..runs import Row, Run, Tensors, restore, under
from .examiner import Examiner
from .stopping import best_epoch, should_stop
from .streams import Stream, torch_settings

UTTERANCES_A_LESSON = 16384
"""Bounds memory, and the time for which the compiled kernel cannot notice Ctrl-C."""


def lessons(
    corpus: Corpus, samples: int, batch_size: int, rng: np.random.Generator
) -> Iterator[Lesson]:
    """One epoch: the trajectories shuffled, with utterances drawn afresh."""
    k = 1 if corpus.deterministic else samples
    order = rng.permutation(len(corpus.meanings))
    size = batch_size * max(1, UTTERANCES_A_LESSON // (batch_size * k))
    for start in range(0, len(order), size):
        rows = order[start : start + size]
        yield Lesson.merged(corpus.meanings[rows], corpus.sample(rows, k, rng), batch_size)


def fit(
    agent: NeuralAgent,
    taught: Task,
    founding: Task,
    config: Config,
    run: Run,
    generation: int,
    meter: Meter,
    on_epoch: Callable[[Row], object] | None = None,
) -> Row:
    """Train one generation from its last saved epoch on. The agent ends with its best weights."""
    seed, network, size = config.seed_of(generation), agent.network, len(taught.train.meanings)
    samples = config.samples or taught.language.samples
    examine = Examiner(founding, taught, samples, config.seed, generation)
    optimiser = Optimiser(network, config.lr)
    best: Tensors = {}
    history: list[Row] = []
    if checkpoint := run.checkpoint(generation):
        tensors, history = checkpoint
        restore(network, under("weights/", tensors), run.folder(generation))
        for name, moment in under("optimiser/", tensors).items():
            optimiser.state[name].copy_(moment)
        best = under("best/", tensors)
        run.save_agent(generation, best)
    meter.skip_to(generation * config.epochs + len(history))

    updates = math.ceil(size / config.batch_size)
    while len(history) < config.epochs and not should_stop(history, config.patience, updates):
        epoch, loss, seen = len(history) + 1, 0.0, 0
        rng = Stream.LESSONS.rng(seed, generation, epoch)
        layers_seed = Stream.LAYERS.torch_seed(seed, generation, epoch)
        with torch_settings(layers_seed, config.threads, find_device(config.device)):
            for lesson in lessons(taught.train, samples, config.batch_size, rng):
                loss += agent.backend.learn(lesson, optimiser)
                seen += len(lesson.meanings)
                done = generation * config.epochs + epoch - 1 + seen / size
                meter.show(done, _status(generation, epoch, history))
            if not (math.isfinite(loss) and all(w.isfinite().all() for w in network.parameters())):
                raise InputError(
                    f"training diverged in epoch {epoch} (loss {loss / size:.3g}); earlier epochs"
                    " are saved; start a new run with a lower --lr, or try `brica check-arch`"
                )
            row = {"generation": generation, "epoch": epoch, "loss": loss / size, **examine(agent)}
        history.append(row)
        weights = dict(network.state_dict())
        if improved := best_epoch(history) == epoch:
            best = {name: weight.clone() for name, weight in weights.items()}
        groups = {"weights": weights, "optimiser": optimiser.state, "best": best}
        saved = {f"{group}/{k}": v for group, tensors in groups.items() for k, v in tensors.items()}
        run.save_epoch(generation, saved, history, network)
        if improved:
            run.save_agent(generation, best)
        if on_epoch:
            on_epoch(dict(row))

    network.load_state_dict(best)
    return history[best_epoch(history) - 1] | {
        "epochs_run": len(history),
        "backend": agent.backend.name,
        "examples": examine.examples(agent),
    }


def accuracies(row: Row) -> str:
    """A row's test accuracies, for people."""
    return f"Speaker {row['speaker_accuracy']:.2%}, Listener {row['listener_accuracy']:.2%}"


def _status(generation: int, epoch: int, history: list[Row]) -> str:
    latest = f" ({accuracies(history[-1])})" if history else ""
    return f"generation {generation}, epoch {epoch}{latest}"
