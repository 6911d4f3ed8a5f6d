"""Finding and building architectures."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeGuard

import torch

from brica_env.errors import InputError, check_choice, suggest
from brica_env.io.usercode import describe_error, find_code, reference_to
from brica_env.options import is_model
from brica_env.tools.text_agent import copy_nearest

from .given_route_policy import GivenRoutePolicy
from .in_context import InContext, in_context
from .policy import Policy
from .recurrent import GRU, LSTM
from .recurrent_policy import RecurrentPolicy
from .seq2seq import Seq2Seq
from .transformer import DecoderOnly, Transformer

__all__ = ["GRU", "LSTM", "DecoderOnly", "Policy", "Seq2Seq", "Transformer"]

Architecture = type[Seq2Seq] | type[Policy]
BUILT_IN: dict[str, Architecture] = {
    "lstm": LSTM,
    "gru": GRU,
    "transformer": Transformer,
    "decoder-only": DecoderOnly,
    "policy": RecurrentPolicy,
    "nearest": in_context(copy_nearest),
}
SEE_CHECK_ARCH = "; `brica check-arch` can help"
MAX_WEIGHTS = 500_000_000


def find_architecture(arch: object) -> Architecture:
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
        arch = find_code(arch, "Seq2Seq or Policy class", _is_architecture)
    if isinstance(arch, Seq2Seq | Policy):
        raise InputError(
            f"pass the class {type(arch).__name__} and not an instance:"
            " each generation builds a new network, with options from arch_options"
        )
    if inspect.isfunction(arch):
        return in_context(arch)
    if not _is_architecture(arch):
        raise InputError(
            f"{arch!r} is not an architecture; subclass brica_agents.Seq2Seq or Policy or, for a"
            " language model, give a plain function from a prompt to text"
        )
    assert isinstance(arch, type)
    return arch


def _is_architecture(value: object) -> bool:
    is_subclass = isinstance(value, type) and issubclass(value, Seq2Seq | Policy)
    return is_subclass and value not in (Seq2Seq, Policy)


def name_of(architecture: Architecture) -> str:
    """What a run stores in order to find an architecture again."""
    for name, built_in in BUILT_IN.items():
        if architecture is built_in:
            return name
    if issubclass(architecture, InContext):
        model = architecture.model
        return model if isinstance(model, str) else reference_to(model)
    return reference_to(architecture)


def check_weights(build: Callable[[], torch.nn.Module], copies: int = 1) -> None:
    """Refuse a network that is too large, before its weights take any memory."""
    with torch.device("meta"):
        count = copies * sum(weight.numel() for weight in build().parameters())
    if count > MAX_WEIGHTS:
        raise InputError(
            f"these networks have {count:,} weights, over the limit"
            f" of {MAX_WEIGHTS:,}; lower `hidden`, `arch_options`, `vocab_size` or `population`"
        )


def build_network(
    architecture: Architecture,
    sizes: Mapping[str, Any],
    options: Mapping[str, Any],
    seed: int,
    copies: int = 1,
    **offered: object,
) -> Any:
    """A new network, whose weights depend on the seed alone.

    Its constructor gets the `sizes`, the user's `options`, and any of `offered` that it names.
    A built-in one is refused if so many `copies` of it would be too large.
    """
    parameters = inspect.signature(architecture).parameters
    given = {key: value for key, value in offered.items() if key in parameters}
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        known = [name for name in parameters if name not in (*sizes, *given)]
        for option in options.keys() - known:
            advice = suggest(option, known) if known else "it takes none"
            raise InputError(f"{architecture.__name__} has no option {option!r}; {advice}")

    def build() -> Seq2Seq | Policy:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return architecture(**{**sizes, **given, **options})

    try:
        widths = [*sizes.values(), *options.values(), *chain(*sizes.get("shapes", {}).values())]
        is_large = any(isinstance(width, int | float) and width > 256 for width in widths)
        if architecture in BUILT_IN.values() and is_large:  # Counting takes a second.
            check_weights(build, copies)
        return build()
    except InputError:
        raise
    except Exception as error:
        shown = ", ".join(f"{key}={value}" for key, value in sizes.items())
        raise InputError(
            f"{architecture.__name__}({shown}) failed: {describe_error(error)}{SEE_CHECK_ARCH}"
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


def is_users_network(network: torch.nn.Module) -> TypeGuard[Seq2Seq | Policy]:
    """Whether a network's code is from outside this package."""
    is_ours = type(network) in (*BUILT_IN.values(), GivenRoutePolicy) or isinstance(
        network, InContext
    )
    return isinstance(network, Seq2Seq | Policy) and not is_ours
