"""Turning a missing optional package into the line that installs it."""

import importlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

_TRAIN = ("torch", "numba", "scipy", "safetensors", "matplotlib", "pandas", "filelock", "loky")
_EXTRAS = dict.fromkeys(_TRAIN, "train") | {"submitit": "slurm", "tensorboard": "tensorboard"}
_EXTRAS |= {"sacrebleu": "daxy", "conllu": "agreement"}


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


@contextmanager
def naming_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").split(".")[0]
        if package not in _EXTRAS:
            raise
        raise MissingExtraError(
            f"this needs {package}; in your brica-env checkout run:"
            f' pip install ".[{_EXTRAS[package]}]"'
        ) from error


def lazy_names(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`, which imports the module of a name when that is first used."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with naming_the_extra():
            return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return find
