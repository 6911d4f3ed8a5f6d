"""A word-level LSTM language model, and its run."""

import os
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor, nn

from brica_env.errors import InputError

from ...config.devices import find_device
from ...runs.checkpoint import restore
from ...runs.folder import RunFolder
from ...runs.storage import read_json
from ...training.phases.names import SOLE_AGENT
from .config import ModelConfig
from .corpus import END, UNKNOWN_ID

State = tuple[Tensor, Tensor]


class WordLSTM(nn.Module):
    """Predicts the next word."""

    def __init__(self, words: int, config: ModelConfig) -> None:
        super().__init__()
        hidden = config.hidden
        between = config.dropout if config.layers > 1 else 0
        self.embedding = nn.Embedding(words, hidden)
        self.dropout = nn.Dropout(config.dropout)
        self.lstm = nn.LSTM(hidden, hidden, config.layers, batch_first=True, dropout=between)
        self.output = nn.Linear(hidden, words)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        nn.init.uniform_(self.output.weight, -0.1, 0.1)
        nn.init.zeros_(self.output.bias)
        if config.tied:
            self.output.weight = self.embedding.weight

    def forward(self, tokens: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """[batch, time] ids to [batch, time, hidden] features, which `output` turns into logits."""
        features, state = self.lstm(self.dropout(self.embedding(tokens)), state)
        assert state is not None
        return self.dropout(features), state


class ModelRun(RunFolder):
    """A language model's run on disk: one generation, with one agent."""

    kind = "language-model"
    settings_class = ModelConfig

    def prefix(self, group: str, name: str) -> str:
        return f"{group}/"

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        """Each word's count in training, in the order of their ids."""
        return dict(read_json(self.path / "corpus.json")["vocabulary"])


class LanguageModel:
    """A trained network as a `Scorer`. Each prefix is read alone, after a sentence's end."""

    def __init__(self, network: WordLSTM, words: Sequence[str]) -> None:
        self.network = network.eval()
        self.vocabulary = {word: i for i, word in enumerate(words)}

    @torch.no_grad()
    def log_probabilities(self, prefix: Sequence[str], forms: Sequence[str]) -> list[float | None]:
        """Of each form as the next word, and None for one that is not in the vocabulary."""
        ids = self.vocabulary
        device = self.network.output.bias.device
        tokens = torch.tensor(
            [[ids.get(word, UNKNOWN_ID) for word in (END, *prefix)]], device=device
        )
        log_probs = self.network.output(self.network(tokens)[0][0, -1]).log_softmax(dim=0)
        return [float(log_probs[ids[form]]) if form in ids else None for form in forms]


def load(path: str | os.PathLike[str], *, device: str = "cpu") -> LanguageModel:
    """A run's model, with the weights of its lowest validation perplexity.

    Args:
        path: A folder that `train` wrote.
        device: A torch device.

    Returns:
        A `Scorer`.
    """
    run = ModelRun(path)
    if not run.generations_started:
        raise InputError(f"{path} has no finished epoch yet; go on with `resume=True`")
    with torch.random.fork_rng(devices=[]):
        network = WordLSTM(len(run.vocabulary), ModelConfig(**run.settings))
    restore(network, run.saved(0, SOLE_AGENT)[0], run.agent_path(0, SOLE_AGENT))
    return LanguageModel(network.to(find_device(device)), list(run.vocabulary))
