"""Training a language model on the published schedule."""

import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from brica_env.arrays import Tokens
from brica_env.errors import InputError
from brica_env.palette import PALETTE

from ..backends import find_device
from ..backends.optimiser import Optimiser
from ..networks import check_weights
from ..plots import band, panels, save_figure
from ..progress import Meter
from ..runs.checkpoint import Checkpoint
from ..runs.folder import SOLE_AGENT, SUMMARY, Row
from ..storage import read_json
from ..streams import Stream, torch_settings
from ..training.stopping import require_finite
from .config import ModelConfig
from .corpus import read_corpus
from .model import ModelRun, WordLSTM

MAX_NORM, DECAY, VALID_STREAMS = 0.25, 4, 10
PHASE = "learning"
ROWS_AT_ONCE = 240


def train(
    config: ModelConfig, out: str | os.PathLike[str], *, resume: bool = False, progress: bool = True
) -> ModelRun:
    """Train, saving to `out` every epoch. With `resume`, a run that is already there goes on."""
    if not isinstance(config, ModelConfig):
        raise InputError(f"expected a ModelConfig, not {config!r:.80}; make one of those settings")
    if config.corpus is None:
        raise InputError("there is no text to learn from; give a corpus")
    device = find_device(config.device)
    text = read_corpus(Path(config.corpus), config.tokenise, config.vocab_size)
    if len(text.train) < 2 * config.batch_size:
        raise InputError(f"{config.corpus} has too little text for a batch; lower --batch-size")
    check_weights(lambda: WordLSTM(len(text.vocabulary), config))
    with torch_settings(Stream.WEIGHTS.torch_seed(config.seed, 0), config.threads, device):
        network = WordLSTM(len(text.vocabulary), config).to(device)
    settings = vars(config) | {"corpus": str(Path(config.corpus).resolve())}
    about = {"sha256": text.digest(), "tokens": len(text.train), "vocabulary": text.vocabulary}

    def go_on(earlier: ModelRun) -> Row:
        free = dict.fromkeys(("corpus", "device", "threads"), True)
        earlier.require_same(
            settings, free | {"epochs": config.epochs >= max(earlier.recorded(0), default=0)}
        )
        if read_json(earlier.path / "corpus.json")["sha256"] != about["sha256"]:
            raise InputError(
                f"{earlier.path} was started on another text; resume with that,"
                " or choose another --out"
            )
        if config.epochs > earlier.settings["epochs"]:
            (earlier.folder(0) / SUMMARY).unlink(missing_ok=True)
        return {}

    with (
        ModelRun.opened(Path(out), settings, {"corpus.json": about}, resume, go_on) as run,
        Meter(config.epochs, progress) as meter,
    ):
        meter.note(f"{len(text.train):,} training tokens, {len(text.vocabulary):,} words")
        if run.is_complete(0):
            _plot(run.metrics(), run.path / "curves.png")
            return run
        checkpoint = Checkpoint(run, 0, PHASE, {SOLE_AGENT: network}, {})
        history = checkpoint.history
        meter.skip_to(len(history))
        for epoch in range(len(history) + 1, config.epochs + 1):
            optimiser = Optimiser(network, learning_rate(config.lr, history), "sgd", MAX_NORM)
            with torch_settings(
                Stream.LAYERS.torch_seed(config.seed, 0, epoch), config.threads, device
            ):
                loss = _learn(network, text.train, config, optimiser, _shown(meter, epoch))
                valid = mean_loss(network, text.valid, config.steps)
            require_finite(loss + valid, [network], epoch)
            row = {
                "generation": 0,
                "epoch": epoch,
                "phase": PHASE,
                "lr": optimiser.lr,
                "loss": loss,
            }
            row["valid_perplexity"] = math.exp(min(valid, 700))
            checkpoint.save(row, _best([*history, row]) is row)
            meter.note(
                f"epoch {epoch}: validation perplexity {history[-1]['valid_perplexity']:.1f}"
            )
        run.save_summary(0, _best(history) | {"epochs_run": len(history)})
        _plot(history, run.path / "curves.png")
    return run


def _best(history: list[Row]) -> Row:
    return min(history, key=lambda row: row["valid_perplexity"])


def learning_rate(first: float, history: list[Row]) -> float:
    """Divided by 4 after each epoch that did not lower the best validation perplexity."""
    misses = sum(_best(history[: i + 1]) is not row for i, row in enumerate(history))
    return float(first * (1 / DECAY) ** misses)


def _shown(meter: Meter, epoch: int) -> Callable[[float], None]:
    return lambda share: meter.show(epoch - 1 + share, f"epoch {epoch}, {share:.0%}")


def _pieces(
    network: WordLSTM, tokens: Tokens, streams: int, steps: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Reads the text as some streams side by side. Yields each piece's features and next words."""
    rows, state = tokens[: len(tokens) // streams * streams].reshape(streams, -1), None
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
    learning, total = features.requires_grad, 0.0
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
    total, seen = 0.0, 0
    for features, targets in _pieces(network.train(), tokens, config.batch_size, config.steps):
        network.zero_grad()
        total, seen = total + summed_loss(network.output, features, targets), seen + len(targets)
        optimiser.step()
        if not math.isfinite(total):
            break
        show(seen / len(tokens))
    return total / seen


@torch.no_grad()
def mean_loss(network: WordLSTM, tokens: Tokens, steps: int) -> float:
    """In nats a word."""
    streams = max(1, min(VALID_STREAMS, len(tokens) // steps))
    total, seen = 0.0, 0
    for features, targets in _pieces(network.eval(), tokens, streams, steps):
        total, seen = total + summed_loss(network.output, features, targets), seen + len(targets)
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
