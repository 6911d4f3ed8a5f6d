"""Choosing a backend."""

import importlib.util

import torch

from brica_env import Language
from brica_env.errors import InputError

from ..config import Config
from ..networks import LSTM, Seq2Seq
from ..networks.recurrent import Recurrent
from .autograd import TorchBackend
from .base import Backend


def find_device(name: str) -> torch.device:
    """A device that can hold a tensor on this machine."""
    try:
        return torch.zeros(1, device=name).device if name != "meta" else torch.device("?")
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:80]
        raise InputError(f"device {name!r} is not available ({cause}); use cpu") from None


def _why_not_fused(network: Seq2Seq, config: Config) -> str | None:
    if type(network) is not LSTM:
        return f"it runs only the built-in LSTM, not {type(network).__name__}"
    obstacles = {
        "it runs only on a CPU": not config.device.startswith("cpu"),
        "it has one layer only": network.encoder.num_layers > 1,
        "it has no dropout": network.dropout.p > 0,
        "it has no additive attention": network.attention == "additive",
        "it has no SGD": config.optimiser == "sgd",
        "it always forces the teacher's symbols": config.teacher_forcing < 1,
        "numba is not installed": importlib.util.find_spec("numba") is None,
    }
    return next((reason for reason, applies in obstacles.items() if applies), None)


def _fused_is_faster(network: LSTM, rows_a_thread: int) -> bool:
    """The bounds are from benchmarks/backend_choice.py."""
    words, hidden = network.embedding.weight.shape
    size = hidden * (hidden + words)
    return size <= 200_000 if rows_a_thread >= 16 else hidden <= 100 and size <= 60_000


def backend_name(network: Seq2Seq, config: Config) -> str:
    """ "fused" or "torch". It touches no device, so it can be asked on a cluster's login node."""
    obstacle = _why_not_fused(network, config)
    if config.backend == "fused" and obstacle:
        raise InputError(f"the fused backend cannot serve here: {obstacle}; use --backend torch")
    if config.backend != "auto":
        return config.backend
    if obstacle is None and isinstance(network, LSTM):
        return (
            "fused" if _fused_is_faster(network, config.batch_size // config.threads) else "torch"
        )
    return "torch"


def make_backend(network: Seq2Seq, language: Language, config: Config) -> Backend:
    """The backend asked for. `auto` takes the fused one wherever it applies and is the faster."""
    device = find_device(config.device)
    size = len(language.vocabulary)
    if isinstance(network, Recurrent) and network.embedding.num_embeddings != size:
        raise InputError(f"the network is for another vocabulary; use vocab_size={size}")
    if backend_name(network, config) == "torch":
        return TorchBackend(network, language, device)
    from .fused.driver import FusedBackend

    assert isinstance(network, LSTM)
    return FusedBackend(network, language)
