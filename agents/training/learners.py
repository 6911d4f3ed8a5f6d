"""Setting a phase up: its algorithm and its learners, and what it has to refuse."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from brica_env.errors import InputError
from brica_env.io.usercode import CodeError, Function, blaming, find_function, name_of
from brica_env.options import is_code

from ..agent import NeuralAgent
from ..algorithms import (
    autoencoder,
    gumbel,
    imitation,
    labels,
    ppo,
    reinforce,
    seq2seq_gumbel,
    seq2seq_reinforce,
    supervised,
)
from ..algorithms.learner import Keeper, Learner, Optimisers
from ..backends.optimiser import BETAS, POLICY_BETAS, Optimiser, as_tensors, from_tensors
from ..config import BASE, Settings
from ..config.settings import USER
from ..networks.given_route_policy import FORMER_BETAS
from ..presets import phase_of
from ..seeding import find_device

POLICY_KEYS = (
    "positive_signalling",
    "positive_listening",
    "move_entropy_bonus",
    "discount",
    "ppo_epochs",
    "fixed_length",
)


def algorithm_for(settings: Settings, are_policies: bool) -> Function:
    """The built-in function that makes a phase's updates, unless the user gives one."""
    if settings.phase == "learning":
        return imitation.update if are_policies else supervised.update
    if not are_policies:  # With a frozen Speaker, no gradient has to pass through the words.
        is_relaxed = settings.estimator == "gumbel" and settings.freeze != "speaker"
        return seq2seq_gumbel.update if is_relaxed else seq2seq_reinforce.update
    if settings.estimator == "gumbel":
        return gumbel.update
    if settings.estimator == "autoencoder":
        return autoencoder.update
    if settings.listener_loss == "labels":
        return labels.update
    return ppo.update if settings.uses_ppo else reinforce.update


def has_own_algorithm(settings: Settings) -> bool:
    return is_code(settings.algorithm) and phase_of(settings.algorithm) == settings.phase


def fused_obstacle(settings: Settings) -> str | None:
    """What keeps the fused kernel from making a phase's updates, whatever the network."""
    if has_own_algorithm(settings):
        return "it has only the usual algorithm"
    if settings.loss is not None or settings.auxiliary_loss is not None:
        return "it has only the usual loss"
    if settings.optimiser not in ("amsgrad", "adam"):
        return "it has only AMSGrad and Adam"
    if settings.weight_decay:
        return "it has no weight decay"
    if settings.phase == "learning" and settings.teacher_forcing < 1:
        return "it always forces the teacher's symbols"
    if settings.phase == "communication" and settings.estimator == "gumbel":
        return "it has no Gumbel-softmax"
    return None


def _refuse_for_seq2seq(agent: NeuralAgent, settings: Settings) -> None:
    name = type(agent.network).__name__
    if agent.game.is_grounded:
        raise InputError(
            f"{name} maps symbols to symbols, and cannot learn to see a maze; give `arch='policy'`,"
            " or train it on paths, after which it can play in the maze"
        )
    if (obstacle := fused_obstacle(settings)) and settings.backend == "fused":
        raise InputError(f"the fused backend cannot serve here: {obstacle}; use `backend='auto'`")
    if settings.phase == "learning":
        if settings.loss is not None and settings.teacher_forcing < 1:
            raise InputError("a loss of your own feeds the decoder; leave out `teacher_forcing`")
        return
    if settings.loss is not None and settings.estimator == "gumbel":
        raise InputError(
            "Gumbel-softmax has its own loss; give yours as `auxiliary_loss`, or leave out"
            " `estimator`"
        )
    if settings.uses_ppo:
        raise InputError(
            f"PPO needs a value head, which {name} lacks, and so do labels and the autoencoder;"
            " give `arch='policy'`"
        )
    for key in POLICY_KEYS:  # A preset may have them for another network of the run.
        if settings.origins[key] == USER and getattr(settings, key) != BASE[key]:
            raise InputError(f"`{key}` is for a Policy, and not for {name}; give `arch='policy'`")


def _refuse_for_policy(settings: Settings) -> None:
    if settings.backend == "fused":
        raise InputError(
            "the fused backend cannot run a Policy; use `backend='auto'`, or give `arch='lstm'`"
        )
    spec = settings.spec
    is_cut = settings.phase == "learning" and (spec.deletion or spec.channel is not None)
    if settings.fixed_length and (spec.built_language.has_teacher or is_cut):
        raise InputError(
            "a teacher's utterances, and those that a child hears through such a channel, differ in"
            " length; leave out `fixed_length`"
        )
    if settings.phase == "learning":
        return
    if (
        settings.loss is not None
        and settings.estimator == "gumbel"
        and settings.freeze == "listener"
    ):
        raise InputError(
            "under Gumbel-softmax your `loss` is the Listener's, which is frozen; give"
            " `estimator='reinforce'`, or leave out `loss`"
        )
    if settings.listener_loss == "labels" and settings.freeze != "listener":
        if settings.reward != "dense":
            raise InputError(
                "only the dense reward says which move was right; give `reward='dense'`, or"
                " `listener_loss='ppo'`"
            )
        if settings.estimator == "gumbel" or settings.loss is not None:
            raise InputError(
                "`listener_loss='labels'` is a loss of its own, which reaches no Speaker; leave out"
                " `loss` and `estimator='gumbel'`, or give `listener_loss='ppo'`"
            )
    if is_code(settings.reward) and settings.is_guided:
        raise InputError(
            "a supervised Listener earns the same whatever it hears; give"
            " `listener_loss='ppo'`, or leave out `reward`"
        )


def _rate_of(name: str, roles: Sequence[str], settings: Settings) -> float:
    """That of a network which plays some roles for an agent. The agent's own rate comes first."""
    given = (settings.lr_of if settings.phase == "communication" else None) or {}
    own_role = name.rstrip("0123456789")  # A copy of a network for both roles may be given one.
    roles = [own_role] if own_role in roles else roles
    rates = {given.get(name, given.get(role, settings.lr)) for role in roles}
    if len(rates) > 1:
        raise InputError(
            f"{name} has one network for both roles, and so one rate; give `lr_of` for members, or"
            " separate `speakers` and `listeners`"
        )
    return rates.pop()


class Learners:
    """All that learns in a phase, and all that has a state to save.

    Args:
        agents: Those that learn, by name.
        settings: Those of the phase.
        seed: Of what a user's algorithm makes for itself.

    Attributes:
        update: The algorithm.
        keeper: What that keeps between its updates.
        states: By name, the optimisers and any of the user's functions that have a `state_dict`.
    """

    def __init__(
        self, agents: Mapping[str, NeuralAgent], settings: Settings, seed: int = 0
    ) -> None:
        self.states: dict[str, Any] = {}
        self.keeper = Keeper(settings, seed)
        self._settings = settings
        self._by_role: dict[tuple[str, str], Learner] = {}
        self._called: set[str] = set()
        self._optimisers: dict[str, Optimiser] = {}
        given = {key: self.function(key) for key in ("loss", "auxiliary_loss")}
        self._functions = {key: function for key, function in given.items() if function}
        for name, agent in agents.items():
            for role in agent.roles:
                if not agent.part(role).text_agents:  # That has no weights.
                    self._by_role[name, role] = self._learner(name, agent, role)
        self.states |= self._optimisers
        self.are_policies = any(one.agent.has_policy for one in self._by_role.values())
        own = self.function("algorithm") if has_own_algorithm(settings) else None
        self.update = own or algorithm_for(settings, self.are_policies)
        self._suspects = dict(self._functions)
        if own or self.update is autoencoder.update:
            self.states[".kept"] = self.keeper
        if own:
            self._suspects = {"algorithm": self.update} | self._suspects

    def _learner(self, name: str, agent: NeuralAgent, role: str) -> Learner:
        settings = self._settings
        part = agent.part(role)
        key = name if part is agent else f"{name}.{role}"
        if part.has_policy:
            _refuse_for_policy(settings)
        else:
            _refuse_for_seq2seq(part, settings)
        if settings.lr * settings.weight_decay >= 1:
            raise InputError("that decay would wipe out the weights; lower `weight_decay` or `lr`")
        if key not in self._optimisers:
            kind, schedule = settings.optimiser, settings.schedule
            policy_betas = FORMER_BETAS if settings.given_routes else POLICY_BETAS
            self._optimisers[key] = Optimiser(
                part.network,
                _rate_of(name, part.roles, settings),
                find_function("optimiser", kind) if is_code(kind) else kind,
                schedule=None if schedule is None else find_function("schedule", schedule),
                betas=policy_betas if part.has_policy else BETAS,
                weight_decay=settings.weight_decay,
            )
        is_fused = part.backend.name == "fused" and not fused_obstacle(settings)
        optimiser = Optimisers([self._optimisers[key]])
        return Learner(
            key, role, part, optimiser, settings, is_fused, self._functions, self._called
        )

    def function(self, what: str) -> Function | None:
        """A setting that is a user's function. One with a state starts afresh in each phase."""
        given = getattr(self._settings, what)
        function = find_function(what, given) if is_code(given) else None
        if hasattr(function, "state_dict"):
            function = deepcopy(function)
            self.states[f".{what}"] = _FunctionState(function, find_device(self._settings.device))
        return function

    def of(self, name: str, role: str) -> Learner:
        """The learner of one role of an agent."""
        if (name, role) not in self._by_role:
            raise InputError(f"a language model cannot learn from reward; give `freeze={role!r}`")
        return self._by_role[name, role]

    @property
    def backend_name(self) -> str:
        """What makes the updates."""
        names = dict.fromkeys(
            "fused" if own.is_fused else "torch" for own in self._by_role.values()
        )
        return " and ".join(names) or "text"

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Around a call of `update`. An error that no part has explained names the user's code.

        A confident policy has gradients under 1e-38, which would halve a CPU's speed. They count
        as 0.
        """
        was_flushing = self.are_policies and bool(torch.tensor(1e-40) * 1 == 0)
        if self.are_policies:
            torch.set_flush_denormal(True)
        try:
            yield
        except Exception as error:
            is_explained = isinstance(error, InputError) and "algorithm" not in self._suspects
            if isinstance(error, CodeError) or is_explained or not self._suspects:
                raise
            with blaming(*next(iter(self._suspects.items()))):
                raise
        finally:
            if self.are_policies:
                torch.set_flush_denormal(was_flushing)

    def checked(self, loss: Any) -> float:
        """What `update` returned, as a number."""
        try:
            return float(loss.detach() if torch.is_tensor(loss) else loss)
        except (TypeError, ValueError, RuntimeError):
            raise CodeError(
                f"the algorithm {name_of(self.update)} returned {loss!r:.40}; return its mean loss",
                "algorithm",
            ) from None

    def begin_epoch(self, done: int, epochs: int) -> None:
        """With `anneal`, the rate falls in even steps over the second half of the epochs."""
        for optimiser in self._optimisers.values() if self._settings.anneal else ():
            optimiser.anneal(min(1, 2 * (epochs - done) / (epochs + 1)))

    def end_epoch(self, loss: float) -> dict[str, float]:
        """Step every schedule. Returns the first one's figures."""
        for what in sorted(self._functions.keys() - self._called):
            call = "own_loss(output, weights)" if what == "loss" else f"{what}(output)"
            raise CodeError(
                f"the algorithm {name_of(self.update)} never used your `{what}`; let it call"
                f" learner.{call}, or leave that out",
                "algorithm",
            )
        figures = [optimiser.end_epoch(loss) for optimiser in self._optimisers.values()]
        return figures[0] if figures else {}


@dataclass(frozen=True)
class _FunctionState:
    function: Any
    device: torch.device

    def state_dict(self) -> dict[str, Tensor]:
        return as_tensors(self.function.state_dict(), self.device)

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        self.function.load_state_dict(from_tensors(tensors, self.device))
