"""Training a language model on the published schedule."""

import math
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from brica_env.arrays import Tokens
from brica_env.drawing.palette import PALETTE
from brica_env.errors import InputError
from brica_env.io.paths import user_path

from ...backends import seeded
from ...backends.optimiser import Optimiser
from ...config.devices import find_device
from ...config.records import BackendSettings
from ...config.streams import Stream
from ...networks import check_weights
from ...reporting.plots import band, panels, save_figure
from ...reporting.progress import Meter, Row
from ...runs.checkpoint import FileCheckpoint
from ...runs.folder import SUMMARY
from ...runs.storage import read_json
from ...training.phases.loop import Phase
from ...training.phases.names import SOLE_AGENT
from ...training.stopping import require_finite
from .config import ModelConfig
from .corpus import Text, read_corpus
from .model import ModelRun, WordLSTM

MAX_NORM = 0.25
DECAY = 4
VALID_STREAMS = 10
ROWS_AT_ONCE = 240


def train(
    config: ModelConfig, out: str | os.PathLike[str], *, resume: bool = False, progress: bool = True
) -> ModelRun:
    """Train a word-level LSTM, saving to `out` every epoch.

    Args:
        config: The text, the network and the schedule.
        out: A new or empty folder.
        resume: If a run is already there, go on with it.
        progress: Whether to show progress on stderr.

    Returns:
        The finished run, with its `metrics()` and `summaries()`.
    """
    if not isinstance(config, ModelConfig):
        raise InputError(f"expected a ModelConfig, not {config!r:.80}; make one of those settings")
    if config.corpus is None:
        raise InputError("there is no text to learn from; give a corpus")
    device = find_device(config.device)
    backend = BackendSettings(device=config.device, threads=config.threads)
    text = read_corpus(user_path(config.corpus), config.tokenise, config.vocab_size)
    if len(text.train) < 2 * config.batch_size:
        raise InputError(f"{config.corpus} has too little text for a batch; lower `batch_size`")
    check_weights(lambda: WordLSTM(len(text.vocabulary), config))
    with seeded(Stream.WEIGHTS.torch_seed(config.seed, 0), backend):
        network = WordLSTM(len(text.vocabulary), config).to(device)
    settings = vars(config) | {"corpus": str(user_path(config.corpus).resolve())}
    about = {"sha256": text.digest(), "tokens": len(text.train), "vocabulary": text.vocabulary}

    def go_on(earlier: ModelRun) -> Row:
        free = dict.fromkeys(("corpus", "device", "threads"), True)
        earlier.require_same(
            settings, free | {"epochs": config.epochs >= max(earlier.recorded(0), default=0)}
        )
        if read_json(earlier.path / "corpus.json")["sha256"] != about["sha256"]:
            raise InputError(
                f"{earlier.path} was started on another text; resume with that,"
                " or choose another `out`"
            )
        if config.epochs > earlier.settings["epochs"]:
            (earlier.folder(0) / SUMMARY).unlink(missing_ok=True)
        return {}

    with (
        ModelRun.opened(user_path(out), settings, {"corpus.json": about}, resume, go_on) as run,
        Meter(1, progress) as meter,
    ):
        meter.note(f"{len(text.train):,} training tokens, {len(text.vocabulary):,} words")
        if not run.is_complete(0):
            phase = Phase(
                seed=config.seed,
                backend=backend,
                open_checkpoint=partial(FileCheckpoint, run, 0, "learning"),
                on_epoch=lambda row: meter.note(f"epoch {row['epoch']}: {_headline(row)}"),
                meter=meter,
                describe=_headline,
            )
            run.save_summary(0, _language_model_phase(network, text, config, phase))
        _plot(run.metrics(), run.path / "curves.png")
    return run


def _language_model_phase(network: WordLSTM, text: Text, config: ModelConfig, phase: Phase) -> Row:
    def train_epoch(rng: np.random.Generator) -> Row:
        optimiser = Optimiser(network, learning_rate(config.lr, phase.history), "sgd", MAX_NORM)
        return {
            "lr": optimiser.lr,
            "loss": _learn(network, text.train, config, optimiser, phase.show),
        }

    def evaluate() -> Row:
        loss = mean_loss(network, text.valid, config.steps)
        require_finite(loss, [network], phase.epoch)
        return {"valid_perplexity": math.exp(min(loss, 700))}

    return phase.run({SOLE_AGENT: network}, {}, config.epochs, train_epoch, evaluate, best_of=_best)


def _headline(row: Row) -> str:
    return f"validation perplexity {row['valid_perplexity']:.1f}"


def _best(history: list[Row]) -> Row:
    return min(history, key=lambda row: row["valid_perplexity"])


def learning_rate(first: float, history: list[Row]) -> float:
    """Divided by 4 after each epoch that did not lower the best validation perplexity."""
    misses = sum(_best(history[: i + 1]) is not row for i, row in enumerate(history))
    return float(first * (1 / DECAY) ** misses)


def _pieces(
    network: WordLSTM, tokens: Tokens, streams: int, steps: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Reads the text as some streams side by side. Yields each piece's features and next words."""
    rows = tokens[: len(tokens) // streams * streams].reshape(streams, -1)
    state = None
    for start in range(0, rows.shape[1] - 1, steps):
        piece = torch.as_tensor(rows[:, start : start + steps + 1].astype(np.int64))
        piece = piece.to(network.output.bias.device)
        features, (hidden, cell) = network(piece[:, :-1], state)
        state = hidden.detach(), cell.detach()
        yield features.flatten(0, 1), piece[:, 1:].flatten()


def summed_loss(output: nn.Linear, features: Tensor, targets: Tensor) -> float:
    """In nats. If the features have a graph, the gradient of the mean goes back through it.

    A CPU takes a few rows at a time: fresh memory for all the logits costs as much as their sums.
    """
    rows = ROWS_AT_ONCE if features.is_cpu else len(features)
    learning = features.requires_grad
    total = 0.0
    parts = [part.requires_grad_(learning) for part in torch.split(features.detach(), rows)]
    for part, words in zip(parts, torch.split(targets, rows), strict=True):
        loss = functional.cross_entropy(output(part), words, reduction="sum")
        total += loss.item()
        if learning:
            torch.autograd.backward(loss / len(targets))
    if learning:
        torch.autograd.backward(features, torch.cat([p.grad for p in parts if p.grad is not None]))
    return total


def _learn(
    network: WordLSTM,
    tokens: Tokens,
    config: ModelConfig,
    optimiser: Optimiser,
    show: Callable[[float], None],
) -> float:
    total = 0.0
    seen = 0
    for features, targets in _pieces(network.train(), tokens, config.batch_size, config.steps):
        network.zero_grad()
        total = total + summed_loss(network.output, features, targets)
        seen = seen + len(targets)
        optimiser.step()
        if not math.isfinite(total):
            break
        show(seen / len(tokens))
    return total / seen


@torch.no_grad()
def mean_loss(network: WordLSTM, tokens: Tokens, steps: int) -> float:
    """In nats a word."""
    streams = max(1, min(VALID_STREAMS, len(tokens) // steps))
    total = 0.0
    seen = 0
    for features, targets in _pieces(network.eval(), tokens, streams, steps):
        total = total + summed_loss(network.output, features, targets)
        seen = seen + len(targets)
    return total / seen if seen else math.nan


def _plot(history: list[Row], path: Path) -> None:
    figure, (ax,) = panels(1, 1, width=5)
    table = pd.DataFrame(history)
    table["perplexity"] = np.exp(table["loss"].clip(upper=700))
    band(ax, table, "epoch", "perplexity", "training, with dropout", color=PALETTE[0])
    band(ax, table, "epoch", "valid_perplexity", "validation", color=PALETTE[1])
    ax.set(xlabel="epoch", ylabel="perplexity")
    ax.legend(frameon=False)
    save_figure(figure, [path])
