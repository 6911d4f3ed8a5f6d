"""Networks as `Agent`s."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import torch
from torch import Tensor, nn

from brica_env import Agent, GameSpec, Language, Role, TextAgent
from brica_env.arrays import Floats, Indices, Tokens, as_array, check_tokens
from brica_env.core.agents import EvalSampling, Pair, in_role, nearest
from brica_env.core.game import Game
from brica_env.core.history import History
from brica_env.core.players import Player
from brica_env.core.state import ROLE_NAMES
from brica_env.errors import InputError, check_choice, check_rng

from .backends import TextBackend, make_backend
from .backends.autograd import Backend, TorchBackend
from .buffers import MASKED, PolicyOutput
from .config import Config, Settings
from .config.networks import BOTH, blueprint
from .networks import Policy, Seq2Seq, seq2seq
from .networks.blueprints import Network, blueprint_of, history_of, new_network
from .player import PolicyBackend, PolicyPlayer
from .presets import with_presets
from .seeding import Stream, find_device

Sources = Tokens | Tensor | PolicyOutput
"""What a role is shown. For a `Policy` it is the `sources` of a `Batch`."""


class Sample(NamedTuple):
    """What `NeuralAgent.sample` returns. Both are on the network's device."""

    tokens: Tensor
    """[rows, limit] ids, padded with 0."""
    log_prob: Tensor
    """[rows], differentiable."""


class Logits(NamedTuple):
    """What `NeuralAgent.logits` returns."""

    logits: Tensor
    """[rows, steps, vocabulary], with minus infinity for what the role cannot output."""
    labels: Tensor
    """[rows, steps] ids: each target, then EOS unless it is at the role's limit, then 0."""
    state: Any


class NeuralAgent:
    """A network that speaks and listens in a language's vocabulary. `load` makes one of a run.

    Args:
        network: Any `Seq2Seq`, or a `ModuleDict` of a "speaker" and a "listener".
        language: Gives the vocabulary, and what each role can output.
        config: The game that the agent is for, and what runs it. By default, the language's game.
        listener: Makes it a pair: its own network speaks, and this agent's listens.

    Attributes:
        network: The torch module that has all its weights. `part(role).network` is one role's.
        language: As given.
        vocabulary: The language's.
        game: The `GameSpec` that it learned, which `evaluate` and `render_episodes` start from.
        roles: Those of "speaker" and "listener" that it has learned.
    """

    def __init__(
        self,
        network: Network,
        language: Language,
        config: Config | None = None,
        listener: "NeuralAgent | None" = None,
    ) -> None:
        if config is None:
            self.settings = replace(
                Settings.layered(Config(language=language)), spec=GameSpec(language)
            )
            self.eval_sampling = EvalSampling()
        else:
            self.settings = (
                config if isinstance(config, Settings) else Settings.layered(config, None, language)
            )
            key = Stream.EVALUATION.key(config.seed, 0)
            self.eval_sampling = EvalSampling(self.settings.own_samples, key)
        self.network = network
        self.language = language
        self.vocabulary = language.vocabulary
        self.game = self.settings.spec
        served = blueprint_of(network) or [BOTH]
        taught = [role for role in ROLE_NAMES if self.settings.roles in (role, BOTH)]
        self.roles = tuple(role for role in taught if role in served or BOTH in served)
        self._parts: dict[str, NeuralAgent] = {}
        self.backend: Backend
        self.autograd: Any
        """What runs the network with a gradient: a `TorchBackend`, or a `PolicyBackend`."""
        device = find_device(self.settings.device)
        if listener is None and isinstance(network, Policy):
            role = ROLE_NAMES.index(_role_of(network))
            self.backend = self.autograd = PolicyBackend(
                network, role, self.game, device, self.settings.fixed_length
            )
            return
        if listener is None and isinstance(network, Seq2Seq):
            self.backend = make_backend(network, language, self.settings)
            self.autograd = TorchBackend(network, language, device)
            return
        halves: Any = network if isinstance(network, nn.ModuleDict) else {"speaker": network}
        self._parts = {
            role: NeuralAgent(half, language, self.settings) for role, half in halves.items()
        }
        if listener is not None:
            self._parts["listener"] = listener.part("listener")
            self.network = nn.ModuleDict({role: own.network for role, own in self._parts.items()})
        self.roles = tuple(role for role, part in self._parts.items() if role in part.roles)
        self.backend = self._parts["speaker"].backend
        self.autograd = self._parts["speaker"].autograd

    def part(self, role: str) -> "NeuralAgent":
        """The agent whose single network plays a role. That is itself, unless each role has one."""
        return self._parts.get(check_choice("role", role, ROLE_NAMES), self)

    @property
    def listener(self) -> "NeuralAgent":
        """The agent whose network listens."""
        return self.part("listener")

    @property
    def history(self) -> History:
        """What it has learned from, through all its parents and copies."""
        return history_of(self.network)

    @property
    def text_agents(self) -> list[TextAgent]:
        """The language models that play its roles, if any do."""
        backends = dict.fromkeys(self.part(role).backend for role in self.roles)
        return [backend.agent for backend in backends if isinstance(backend, TextBackend)]

    @property
    def has_policy(self) -> bool:
        """Whether a `Policy` plays one of its roles."""
        return any(isinstance(self.part(role).network, Policy) for role in self.roles)

    def player(self, rules: Game, role: int, samples: bool) -> Player | None:
        """A `Policy` plays step by step. In a game of one round it can also just be asked."""
        backend = self.part(ROLE_NAMES[role]).backend
        if not isinstance(backend, PolicyBackend):
            return None
        if not self.game.is_grounded and rules.form(role) != backend.rules.form(role):
            return None
        return PolicyPlayer(rules, backend, temperature=float(samples))

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """[rows, length] action ids to [rows, limit] word ids: greedy, or sampled with `rng`."""
        return self.outputs(self.language.speaker, meanings, 1, rng)[:, 0]

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        """[rows, length] word ids to [rows, limit] action ids: greedy, or sampled with `rng`."""
        return self.listener.outputs(self.language.listener, utterances, 1, rng)[:, 0]

    def scores(self, utterances: Tokens, candidates: Tokens) -> Floats:
        """[rows, candidates]: the log-probability that it answers each utterance with each."""
        rows, count, width = candidates.shape
        heard = self.vocabulary.checked(utterances).repeat(count, axis=0)
        flat = self.vocabulary.checked(candidates.reshape(rows * count, width))
        log_probs = self.listener.backend.log_probabilities(self.language.listener, heard, flat)
        return log_probs.reshape(rows, count)

    def choose(
        self, utterances: Tokens, candidates: Tokens, rng: np.random.Generator | None = None
    ) -> Indices:
        """The place of its likeliest among [rows, candidates, length], or with `rng` a sample."""
        backend = self.listener.backend
        if isinstance(backend, PolicyBackend | TextBackend):  # They give no score to a candidate.
            if isinstance(backend, PolicyBackend):
                answers = backend.pick(utterances, candidates, rng)
            else:
                answers = self.listen(utterances)
            return np.where(answers.any(axis=1), nearest(answers, candidates), -1)
        scores = self.scores(utterances, candidates)
        return np.asarray(
            (scores + (0 if rng is None else rng.gumbel(size=scores.shape))).argmax(axis=1)
        )

    def describe(self, trajectory: str, rng: np.random.Generator | None = None) -> str:
        """What the agent says for a trajectory such as "LEFT UP UP"."""
        meanings = self.vocabulary.encode([trajectory], self.language.listener.symbols)
        return self.vocabulary.decode(self.speak(meanings, rng))[0]

    def follow(self, utterance: str, rng: np.random.Generator | None = None) -> str:
        """What the agent does on hearing an utterance such as "left 1 up 2"."""
        words = self.vocabulary.encode([utterance], self.language.speaker.symbols)
        return self.vocabulary.decode(self.listen(words, rng))[0]

    def log_prob(self, role: str, sources: Sources, targets: Tokens | Tensor) -> Tensor:
        """How likely the network is to output each target, for a loss of your own.

        Args:
            role: "speaker" or "listener".
            sources: [rows, length] ids of what the role is shown, padded with 0.
            targets: [rows, length] ids of its outputs, padded with 0.

        Returns:
            [rows] log-probabilities, differentiable and on the network's device.
        """
        if isinstance(sources, PolicyOutput):
            return sources.log_probs.gather(1, torch.as_tensor(targets))[:, 0]
        backend, output = self._for_role(role)
        return backend.log_prob(output, sources, targets)

    def logits(self, role: str, sources: Sources, targets: Tokens | Tensor) -> Logits:
        """What the network predicts at each step of some targets, for a loss of your own.

        Args:
            role: "speaker" or "listener".
            sources: [rows, length] ids of what the role is shown, padded with 0.
            targets: [rows, length] ids of its outputs, padded with 0.

        Returns:
            Differentiable `logits`, the `labels` that they should predict, and the `state` that
            `encode` made of the sources.
        """
        if isinstance(sources, PolicyOutput):
            is_masked = sources.log_probs < MASKED / 2
            logits = sources.log_probs.masked_fill(is_masked, -torch.inf)[:, None]
            return Logits(logits, torch.as_tensor(targets), sources.values)
        backend, output = self._for_role(role)
        if isinstance(backend, PolicyBackend):
            return Logits(*backend.logits(output, sources, targets), None)
        state = backend.network.encode(backend.tensor(sources))
        framed = backend.tensor(targets, output)
        logits, _ = backend.network.decode(framed[:, :-1], state)
        return Logits(logits + backend.logit_mask(output), framed[:, 1:], state)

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
        if isinstance(backend, PolicyBackend):
            said = self.part(role).outputs(output, as_array(sources), 1, rng)[:, 0]
            tokens = torch.as_tensor(said, dtype=torch.long, device=backend.device)
            return Sample(tokens, backend.log_prob(output, sources, tokens))
        uniforms = None
        if rng is not None:
            draws = rng.random((len(sources), output.limit), np.float32)
            uniforms = torch.as_tensor(draws, device=backend.device)
        tokens = seq2seq.sample(backend.network, backend.tensor(sources), output, uniforms)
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

    def _for_role(self, role: str) -> tuple[TorchBackend | PolicyBackend, Role]:
        role = check_choice("role", role, ROLE_NAMES)
        return self.part(role).autograd, getattr(self.language, role)


AnyAgent = NeuralAgent | Pair
"""A network, or any other agents in a game's token ids."""


def _role_of(policy: Policy) -> str:
    for role in blueprint_of(policy) or ():
        return role
    raise InputError("a Policy is made for one role of a game; make it with new_agent(config)")


def new_agent(config: Config, role: str = BOTH) -> NeuralAgent:
    """An untrained agent, for a loop of your own.

    Args:
        config: Its language, its networks, its device and the `seed` of its weights.
        role: "speaker", "listener" or "both".

    Returns:
        The agent.
    """
    settings = with_presets(config)
    language = settings.spec.built_language
    plan = blueprint(settings.network_in(0), check_choice("role", role, (*ROLE_NAMES, BOTH)))
    network = new_network(plan, settings.spec, Stream.WEIGHTS.torch_seed(config.seed, 0))
    return NeuralAgent(network, language, settings)


# Any `Agent` in the place of a frozen network: as a parent, a partner or something to measure.


def fitted(rules: Game, speaker: Agent, listener: Agent | None = None) -> AnyAgent:
    """An agent, or a pair of two, in the game's token ids. Networks that have those stay so."""
    listener = speaker if listener is None else listener
    if listener is speaker and isinstance(speaker, Pair):
        return speaker
    if not (_is_at_home(speaker, rules) and _is_at_home(listener, rules)):
        for role, agent in enumerate((speaker, listener)):
            in_role(agent, role)  # This refuses what is no agent.
        return Pair(rules, speaker, listener)
    if listener is speaker:
        return speaker
    return NeuralAgent(speaker.part("speaker").network, rules.language, speaker.settings, listener)


def require_same_sight(agent: NeuralAgent, rules: Game) -> None:
    """Refuse a game with other observations than those that an agent's policies were made for."""
    for role in agent.roles:
        backend = agent.part(role).backend
        if isinstance(backend, PolicyBackend):
            backend.in_game(rules)


def _is_at_home(agent: Agent, rules: Game) -> TypeGuard[NeuralAgent]:
    if not isinstance(agent, NeuralAgent):
        return False
    sides = agent.language, rules.language
    theirs, ours = ((side.vocabulary, side.speaker, side.listener) for side in sides)
    return theirs == ours


def untrained_copy(agent: NeuralAgent) -> NeuralAgent:
    """An agent's networks with the weights that they were made with."""
    networks = [agent.part(role).network for role in agent.roles]
    fresh = [new_network(blueprint_of(n) or {}, agent.game, history_of(n).seed) for n in networks]
    listener = NeuralAgent(fresh[1], agent.language, agent.settings) if fresh[1:] else None
    return NeuralAgent(fresh[0], agent.language, agent.settings, listener)
