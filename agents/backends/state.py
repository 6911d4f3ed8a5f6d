"""Any `state_dict` as tensors alone, so that a checkpoint needs no pickle."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from brica_env.errors import InputError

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
