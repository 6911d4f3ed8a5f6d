"""An optimiser with its schedule, and any state as tensors, so that a checkpoint has no pickle."""

import inspect
import json
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from brica_env.errors import InputError
from brica_env.io.usercode import blaming, name_of

_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "counter": Counter, "dict": dict}


def as_tensors(state: object, device: torch.device | None = None) -> dict[str, Tensor]:
    """Its own tensors by number, and all the rest as the bytes of some JSON.

    Tensors that are not on the networks' `device` are marked, so that they come back on the CPU.
    """
    tensors: dict[str, Tensor] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, Tensor | np.ndarray):
            key = f"tensor/{len(tensors)}"
            tensors[key] = torch.as_tensor(value)
            if isinstance(value, np.ndarray):
                return ["array", key]
            return ["tensor" if device is None or value.device == device else "cpu tensor", key]
        for name, kind in _CONTAINERS.items():
            if isinstance(value, kind):
                items = value.items() if isinstance(value, dict) else value
                return [name, [plain(item) for item in items]]
        if value is None or isinstance(value, str | int | float | np.number | np.bool_):
            return value.item() if isinstance(value, np.generic) else value
        raise InputError(
            f"a state_dict holds a {type(value).__name__}, which cannot be saved; keep it to"
            " tensors, arrays, numbers, text, lists and dicts"
        )

    text = json.dumps(plain(state))
    return tensors | {"json": torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)}


def from_tensors(tensors: Mapping[str, Tensor], device: torch.device | None = None) -> Any:
    """The inverse of `as_tensors`, for networks that are now on `device`."""

    def revived(value: Any) -> Any:
        if not isinstance(value, list):
            return value
        name, content = value
        if name == "tensor":
            return tensors[content].to(device)
        if name not in _CONTAINERS:
            return tensors[content].numpy() if name == "array" else tensors[content]
        items = [revived(item) for item in content]
        return _CONTAINERS[name](items if name in ("list", "tuple") else dict(items))

    return revived(json.loads(tensors["json"].numpy().tobytes()))


# An optimiser and its schedule, with a state that any backend can take up.


BETAS = (0.9, 0.999)
POLICY_BETAS = (0.7, 0.95)
"""A policy's task changes as its partner learns, so Adam should soon forget old gradients."""
EPSILON = 1e-8
MAX_NORM = 5.0
MOMENTS = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")
Factory = Callable[..., Any]
Made = TypeVar("Made")


class Optimiser:
    """AMSGrad, Adam, plain SGD, or what a user's factory makes. It clips the gradients first.

    Attributes:
        state: The moments of AMSGrad or Adam, keyed "moment/parameter name".
    """

    def __init__(
        self,
        network: torch.nn.Module,
        lr: float,
        kind: str | Factory = "amsgrad",
        max_norm: float = MAX_NORM,
        schedule: Factory | None = None,
        betas: tuple[float, float] = BETAS,
        weight_decay: float = 0.0,
    ) -> None:
        self.lr = lr
        self.weight_decay = weight_decay
        self.betas = betas
        self.kind = kind
        self.max_norm = max_norm
        self._trained = {n: w for n, w in network.named_parameters() if w.requires_grad}
        devices = {weight.device.type for weight in self._trained.values()}
        self._has_fast_kernels = devices <= {"cpu", "cuda"}  # Elsewhere, as on MPS, torch chooses.
        self.state: dict[str, Tensor] = {}
        for name, weight in self._trained.items() if kind in ("amsgrad", "adam") else ():
            self.state[f"step/{name}"] = torch.zeros(
                (), dtype=torch.float32, device=weight.device if self._has_fast_kernels else "cpu"
            )
            self.state |= {f"{m}/{name}": torch.zeros_like(weight) for m in MOMENTS}
        self._is_users = callable(kind) or schedule is not None
        self._schedule_factory = schedule
        self._schedule = schedule and _made("schedule", schedule, LRScheduler, self._torch)
        self._read_rates()
        self._first_rates = [g["lr"] for g in self._torch.param_groups] if callable(kind) else [lr]

    @cached_property
    def _torch(self) -> torch.optim.Optimizer:
        """A built-in one works on the very tensors of `state`."""
        weights = list(self._trained.values())
        if callable(self.kind):
            parameters = inspect.signature(self.kind).parameters.values()
            takes_lr = any(p.name == "lr" or p.kind is p.VAR_KEYWORD for p in parameters)
            is_bound = "lr" in getattr(self.kind, "keywords", ())
            rate = {"lr": self.lr} if takes_lr and not is_bound else {}
            return _made("optimiser", self.kind, torch.optim.Optimizer, weights, **rate)
        if self.kind == "sgd":
            return torch.optim.SGD(weights, self.lr)
        adam = torch.optim.Adam(
            weights,
            self.lr,
            self.betas,
            EPSILON,
            amsgrad=self.kind == "amsgrad",
            fused=self._has_fast_kernels or None,
        )
        for name, weight in self._trained.items():
            adam.state[weight] = {k: self.state[f"{k}/{name}"] for k in ("step", *MOMENTS)}
        return adam

    def _read_rates(self) -> None:
        """The fused kernel and the log follow what a schedule has set."""
        if self._is_users:
            group = self._torch.param_groups[0]
            self.lr = float(group["lr"])
            self.betas = group.get("betas", BETAS)

    def zero_grad(self) -> None:
        for weight in self._trained.values():
            weight.grad = None

    def step(self) -> None:
        """Clip the gradients that autograd has left, and make an update at the current `lr`."""
        torch.nn.utils.clip_grad_norm_(
            self._trained.values(), self.max_norm, foreach=self._has_fast_kernels or None
        )
        if self.weight_decay:
            for weight in self._trained.values():
                if weight.ndim > 1 and weight.grad is not None:
                    weight.data.mul_(1 - self.lr * self.weight_decay)
        if callable(self.kind):
            with blaming("optimiser", self.kind):
                self._torch.step()
            return
        self._torch.param_groups[0]["lr"] = self.lr
        self._torch.step()

    def anneal(self, share: float) -> None:
        """Set the learning rate to a share of the one that it began with."""
        self.lr = share * self._first_rates[0]
        for group, rate in zip(self._torch.param_groups, self._first_rates, strict=True):
            group["lr"] = share * rate

    def end_epoch(self, loss: float) -> dict[str, float]:
        """Take the schedule's step. With a schedule, it returns the `lr` that the epoch had."""
        if not (self._schedule and self._schedule_factory):
            return {}
        figures = {"lr": self.lr}
        with blaming("schedule", self._schedule_factory), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Detected call of")  # The kernel made the updates.
            if isinstance(self._schedule, ReduceLROnPlateau):
                self._schedule.step(loss)
            else:
                self._schedule.step()
        self._read_rates()
        return figures

    def state_dict(self) -> dict[str, Tensor]:
        """All of the state, as tensors."""
        if not self._is_users:
            return self.state
        state = self._torch.state_dict()
        own = state | {"state": {}} if self.state else state  # Adam's moments are saved once.
        return self.state | as_tensors([own, self._schedule and self._schedule.state_dict()])

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        for key, values in self.state.items():
            values.copy_(tensors[key])
        if not self._is_users:
            return
        own, schedule = from_tensors(tensors)
        if not self.state:
            self._torch.load_state_dict(own)
        else:
            self._torch.param_groups[0] |= own["param_groups"][0] | {
                "params": self._torch.param_groups[0]["params"]
            }
        if self._schedule:
            self._schedule.load_state_dict(schedule)
        self._read_rates()


def _made(what: str, factory: Factory, kind: type[Made], *args: Any, **kwargs: Any) -> Made:
    with blaming(what, factory):
        made = factory(*args, **kwargs)
    if not isinstance(made, kind):
        raise InputError(
            f"the {what} {name_of(factory)} returned a {type(made).__name__};"
            f" return a torch {kind.__name__}"
        )
    return made
