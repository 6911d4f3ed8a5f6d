"""Networks as `Agent`s."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from brica_env import GameSpec, Language, Role
from brica_env.arrays import Tokens, check_tokens
from brica_env.errors import check_choice, check_rng
from brica_env.game.spec import ROLE_NAMES

from .backends import find_device, make_backend
from .backends.autograd import TorchBackend
from .config import Config
from .config.records import AgentSettings, BackendSettings
from .networks import Seq2Seq, decoding


class Sample(NamedTuple):
    """What `NeuralAgent.sample` returns. Both are on the network's device."""

    tokens: Tensor
    """[rows, limit] ids, padded with 0."""
    log_prob: Tensor
    """[rows], differentiable."""


class NeuralAgent:
    """A network that speaks and listens in a language's vocabulary. `load` makes one of a run.

    Args:
        network: Any `Seq2Seq`.
        language: Gives the vocabulary, and what each role can output.
        config: The game that the agent is for, and what runs it. By default, the language's game.
        listener: Makes it a pair: its own network speaks, and this agent's listens.

    Attributes:
        network: The torch module.
        language: As given.
        vocabulary: The language's.
        game: The `GameSpec` that it learned, which `evaluate` and `render_episodes` start from.
        roles: Those of "speaker" and "listener" that it has learned.
    """

    def __init__(
        self,
        network: Seq2Seq,
        language: Language,
        config: Config | AgentSettings | None = None,
        listener: "NeuralAgent | None" = None,
    ) -> None:
        if isinstance(config, Config):
            config = config.resolve(language).agent
        self.settings = config or AgentSettings(
            GameSpec(language), BackendSettings(batch_size=language.batch_size)
        )
        self.network = network
        self.language = language
        self.vocabulary = language.vocabulary
        self.game = self.settings.game
        self.roles = self.settings.roles
        self.eval_sampling = self.settings.eval_sampling
        self.backend = make_backend(network, language, self.settings.backend)
        self.autograd = TorchBackend(network, language, find_device(self.settings.backend.device))
        self._listener = listener

    @property
    def listener(self) -> "NeuralAgent":
        """The agent whose network listens."""
        return self._listener or self

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """[rows, length] action ids to [rows, limit] word ids: greedy, or sampled with `rng`."""
        return self.outputs(self.language.speaker, meanings, 1, rng)[:, 0]

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """[rows, length] word ids to [rows, limit] action ids: greedy, or sampled with `rng`."""
        return self.listener.outputs(self.language.listener, utterances, 1, rng)[:, 0]

    def describe(self, trajectory: str, rng: np.random.Generator | None = None) -> str:
        """What the agent says for a trajectory such as "LEFT UP UP"."""
        meanings = self.vocabulary.encode([trajectory], self.language.listener.symbols)
        return self.vocabulary.decode(self.speak(meanings, rng))[0]

    def follow(self, utterance: str, rng: np.random.Generator | None = None) -> str:
        """What the agent does on hearing an utterance such as "left 1 up 2"."""
        words = self.vocabulary.encode([utterance], self.language.speaker.symbols)
        return self.vocabulary.decode(self.listen(words, rng))[0]

    def log_prob(self, role: str, sources: Tokens | Tensor, targets: Tokens | Tensor) -> Tensor:
        """How likely the network is to output each target, for a loss of your own.

        Args:
            role: "speaker" or "listener".
            sources: [rows, length] ids of what the role is shown, padded with 0.
            targets: [rows, length] ids of its outputs, padded with 0.

        Returns:
            [rows] log-probabilities, differentiable and on the network's device.
        """
        backend, output = self._for_role(role)
        return backend.log_prob(output, sources, targets)

    def sample(
        self, role: str, sources: Tokens | Tensor, rng: np.random.Generator | None = None
    ) -> Sample:
        """An output for each source, with its log-probability, for a loss of your own.

        Args:
            role: "speaker" or "listener".
            sources: [rows, length] ids of what the role is shown, padded with 0.
            rng: Decides the samples. Without it the output is greedy.

        Returns:
            [rows, limit] `tokens` and their differentiable [rows] `log_prob`.
        """
        check_rng(rng)
        backend, output = self._for_role(role)
        uniforms = None
        if rng is not None:
            draws = rng.random((len(sources), output.limit), np.float32)
            uniforms = torch.as_tensor(draws, device=backend.device)
        tokens = decoding.sample(backend.network, backend.tensor(sources), output, uniforms)
        return Sample(tokens, backend.log_prob(output, sources, tokens))

    def outputs(
        self,
        role: Role,
        sources: Tokens,
        k: int,
        rng: np.random.Generator | None,
        temperature: float = 1.0,
    ) -> Tokens:
        """[rows, k, limit] samples, or [rows, 1, limit] greedy outputs without `rng`."""
        check_rng(rng)
        sources = self.vocabulary.checked(sources)
        check_tokens(sources, len(self.vocabulary))
        uniforms = None if rng is None else rng.random((len(sources), k, role.limit), np.float32)
        return self.backend.generate(role, sources, uniforms, temperature)

    def _for_role(self, role: str) -> tuple[TorchBackend, Role]:
        if check_choice("role", role, ROLE_NAMES) == "speaker":
            return self.autograd, self.language.speaker
        return self.listener.autograd, self.language.listener
