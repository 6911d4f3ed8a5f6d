"""Turning a missing optional package into the line that installs it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import lazy_loader

_TRAIN: tuple[str, ...] = (
    "torch",
    "numba",
    "safetensors",
    "matplotlib",
    "pandas",
    "filelock",
    "loky",
)
_TRAIN += ("psutil", "tabulate")
_EXTRAS = dict.fromkeys(_TRAIN, "train") | {"submitit": "slurm", "tensorboard": "tensorboard"}
_EXTRAS |= {"sacrebleu": "daxy", "conllu": "agreement", "minari": "minari", "h5py": "minari"}
_EXTRAS |= {"transformers": "hf"} | dict.fromkeys(("fastapi", "uvicorn", "pydantic"), "experiments")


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
            f'this needs {package}; run: pip install "brica-env[{_EXTRAS[package]}]"'
        ) from error


def attach(
    package: str, file: str
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, from the imports in its `__init__.pyi`.

    A name's module is imported when the name is first used.
    """
    find, names, public = lazy_loader.attach_stub(package, file)
    return naming_the_extra()(find), names, public
