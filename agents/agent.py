"""Networks as `Agent`s."""

import numpy as np

from brica_env import Language
from brica_env.arrays import Tokens, check_tokens
from brica_env.errors import check_rng
from brica_env.evaluation import EvalSampling
from brica_env.game.rules import ROLE_NAMES
from brica_env.task import Role

from .backends import make_backend
from .config import Config
from .networks import Seq2Seq
from .streams import Stream


class NeuralAgent:
    """A network that speaks and listens in a language's vocabulary.

    Given `listener`, it is a pair: its own network speaks, and that agent's listens.
    """

    def __init__(
        self,
        network: Seq2Seq,
        language: Language,
        config: Config | None = None,
        listener: "NeuralAgent | None" = None,
    ) -> None:
        self.network, self.language = network, language
        self.vocabulary = language.vocabulary
        config = config or Config(language=language)
        self.game = config.game(language)
        self.roles: tuple[str, ...] = ROLE_NAMES if config.roles == "both" else (config.roles,)
        self.eval_sampling = EvalSampling(config.samples, Stream.EXAM.key(config.seed, 0))
        self.backend = make_backend(network, language, config)
        self._listener = listener

    @property
    def listener(self) -> "NeuralAgent":
        """The agent whose network listens."""
        return self._listener or self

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
        chances = None if rng is None else rng.random((len(sources), k, role.limit), np.float32)
        return self.backend.generate(role, sources, chances, temperature)

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """An utterance for each row of action ids: greedy, or sampled with `rng`."""
        return self.outputs(self.language.speaker, meanings, 1, rng)[:, 0]

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """A trajectory for each row of word ids: greedy, or sampled with `rng`."""
        return self.listener.outputs(self.language.listener, utterances, 1, rng)[:, 0]

    def describe(self, trajectory: str, rng: np.random.Generator | None = None) -> str:
        """What the agent says for a trajectory such as "LEFT UP UP"."""
        meanings = self.vocabulary.encode([trajectory], self.language.listener.symbols)
        return self.vocabulary.decode(self.speak(meanings, rng))[0]

    def follow(self, utterance: str, rng: np.random.Generator | None = None) -> str:
        """What the agent does on hearing an utterance such as "left 1 up 2"."""
        words = self.vocabulary.encode([utterance], self.language.speaker.symbols)
        return self.vocabulary.decode(self.listen(words, rng))[0]
