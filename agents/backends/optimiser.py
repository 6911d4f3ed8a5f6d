"""An optimiser whose state any backend can take up."""

from functools import cached_property

import torch
from torch import Tensor

BETAS = (0.9, 0.999)
EPSILON = 1e-8
MAX_NORM = 5.0
MOMENTS = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")


class Optimiser:
    """AMSGrad, Adam or plain SGD. The state is keyed "moment/parameter name"."""

    def __init__(
        self, network: torch.nn.Module, lr: float, kind: str = "amsgrad", max_norm: float = MAX_NORM
    ) -> None:
        self.lr = lr
        self.kind = kind
        self.max_norm = max_norm
        self._trained = {n: w for n, w in network.named_parameters() if w.requires_grad}
        devices = {weight.device.type for weight in self._trained.values()}
        self._has_fast_kernels = devices <= {"cpu", "cuda"}  # Elsewhere, as on MPS, torch chooses.
        self.state: dict[str, Tensor] = {}
        if kind == "sgd":
            return
        for name, weight in self._trained.items():
            self.state[f"step/{name}"] = torch.zeros(
                (), dtype=torch.float32, device=weight.device if self._has_fast_kernels else "cpu"
            )
            self.state |= {f"{m}/{name}": torch.zeros_like(weight) for m in MOMENTS}

    @cached_property
    def _torch(self) -> torch.optim.Optimizer:
        """It works on the very tensors of `state`."""
        if self.kind == "sgd":
            return torch.optim.SGD(self._trained.values(), self.lr)
        adam = torch.optim.Adam(
            self._trained.values(),
            self.lr,
            BETAS,
            EPSILON,
            amsgrad=self.kind == "amsgrad",
            fused=self._has_fast_kernels or None,
        )
        for name, weight in self._trained.items():
            adam.state[weight] = {k: self.state[f"{k}/{name}"] for k in ("step", *MOMENTS)}
        return adam

    def step(self) -> None:
        """Clip the gradients that autograd has left, and make an update at the current `lr`."""
        torch.nn.utils.clip_grad_norm_(
            self._trained.values(), self.max_norm, foreach=self._has_fast_kernels or None
        )
        self._torch.param_groups[0]["lr"] = self.lr
        self._torch.step()
