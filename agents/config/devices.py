"""The `device` setting."""

import torch

from brica_env.errors import InputError


def find_device(name: str) -> torch.device:
    """A device that can hold a tensor on this machine."""
    try:
        return torch.zeros(1, device=name).device if name != "meta" else torch.device("?")
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:80]
        raise InputError(f"device {name!r} is not available ({cause}); use cpu") from None
