"""Finding and building architectures."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeGuard

import torch

from brica_env import Language
from brica_env.errors import InputError, check_choice, suggest
from brica_env.io.functions import is_model
from brica_env.io.usercode import describe_error, find_code, reference_to
from brica_env.text.prompts import copy_nearest
from brica_env.vocabulary import EOS, FIRST_SYMBOL, SOS

from .base import Seq2Seq
from .decoder_only import DecoderOnly
from .in_context import InContext, in_context
from .recurrent import GRU, LSTM
from .transformer import Transformer

__all__ = ["GRU", "LSTM", "DecoderOnly", "Seq2Seq", "Transformer"]

BUILT_IN: dict[str, type[Seq2Seq]] = {
    "lstm": LSTM,
    "gru": GRU,
    "transformer": Transformer,
    "decoder-only": DecoderOnly,
    "nearest": in_context(copy_nearest),
}
MAX_WEIGHTS = 500_000_000


def find_architecture(arch: object) -> type[Seq2Seq]:
    """The class that a name, `module:Class` or `file.py:Class` stands for.

    "hf:NAME", or a function from a prompt to text, stands for a model that learns in context.
    """
    if is_model(arch):
        return in_context(str(arch))
    if isinstance(arch, str):
        if arch.endswith(".py"):
            raise InputError(f"{arch} names no class; write {arch}:ClassName")
        if ":" not in arch:
            return BUILT_IN[check_choice("architecture", arch, BUILT_IN)]
        arch = find_code(arch, "Seq2Seq class", _is_architecture)
    if isinstance(arch, Seq2Seq):
        raise InputError(
            f"pass the class {type(arch).__name__} and not an instance:"
            " each generation builds a new network, with options from arch_options"
        )
    if inspect.isfunction(arch):
        return in_context(arch)
    if not _is_architecture(arch):
        raise InputError(
            f"{arch!r} is not an architecture; subclass brica_agents.Seq2Seq or, for a language"
            " model, give a plain function from a prompt to text"
        )
    assert isinstance(arch, type)
    return arch


def _is_architecture(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Seq2Seq) and value is not Seq2Seq


def name_of(architecture: type[Seq2Seq]) -> str:
    """What a run stores in order to find an architecture again."""
    for name, built_in in BUILT_IN.items():
        if architecture is built_in:
            return name
    if issubclass(architecture, InContext):
        model = architecture.model
        return model if isinstance(model, str) else reference_to(model)
    return reference_to(architecture)


def check_weights(build: Callable[[], torch.nn.Module]) -> None:
    """Refuse a network that is too large, before its weights take any memory."""
    with torch.device("meta"):
        count = sum(weight.numel() for weight in build().parameters())
    if count > MAX_WEIGHTS:
        raise InputError(
            f"this network has {count:,} weights, over the limit of {MAX_WEIGHTS:,};"
            " lower hidden or layers"
        )


def build_network(
    architecture: type[Seq2Seq],
    vocab_size: int,
    hidden: int,
    options: Mapping[str, Any],
    seed: int,
    language: Language | None = None,
) -> Seq2Seq:
    """A new network, whose weights depend on the seed alone."""
    parameters = inspect.signature(architecture).parameters
    given = {"language": language} if "language" in parameters and language else {}
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        known = [name for name in parameters if name not in ("vocab_size", "hidden", *given)]
        for option in options.keys() - known:
            advice = suggest(option, known) if known else "it takes none"
            raise InputError(f"{architecture.__name__} has no option {option!r}; {advice}")

    def build() -> Seq2Seq:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return architecture(vocab_size=vocab_size, hidden=hidden, **{**given, **options})

    try:
        if architecture in BUILT_IN.values() and hidden > 256:
            check_weights(build)
        return build()
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{architecture.__name__}(vocab_size={vocab_size}, hidden={hidden}) failed:"
            f" {describe_error(error)}; `brica check-arch` can help"
        ) from error


@contextmanager
def evaluating(network: torch.nn.Module) -> Iterator[None]:
    """Turn off dropout and gradients for a block, and leave each layer in the mode that it had."""
    training = [module for module in network.modules() if module.training]
    network.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module in training:
            module.training = True


def is_users_network(network: torch.nn.Module) -> TypeGuard[Seq2Seq]:
    """Whether a network's code is from outside this package."""
    is_ours = type(network) in BUILT_IN.values() or isinstance(network, InContext)
    return isinstance(network, Seq2Seq) and not is_ours


def fingerprint(network: torch.nn.Module) -> list[float] | None:
    """What a user's network computes on one input. It tells whether the code is still the same.

    It is always computed on the CPU, since a GPU's TF32 products are too coarse to compare.
    """
    if isinstance(network, torch.nn.ModuleDict):  # A network for each role.
        return [value for part in network.values() for value in fingerprint(part) or ()] or None
    if not is_users_network(network):
        return None
    if not next(network.parameters()).is_cpu:
        network = copy.deepcopy(network).cpu()
    tokens = torch.tensor([[SOS, FIRST_SYMBOL, EOS] if len(network.roles) > 1 else [SOS, EOS]])
    with evaluating(network):
        logits, _ = network.decode(tokens, network.encode(tokens))
    return list(logits[0, -1, EOS : EOS + 16].nan_to_num().tolist())
