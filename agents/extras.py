"""Turning a missing optional package into the line that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager

_TRAIN = ("torch", "numba", "scipy", "safetensors", "matplotlib", "pandas", "filelock", "loky")
_EXTRAS = dict.fromkeys(_TRAIN, "train") | {"submitit": "slurm", "tensorboard": "tensorboard"}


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
