"""How the kernel's functions are compiled and cached."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# The kernel allocates nothing, so it runs without reference counts. It has no bounds checks either.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:12]


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the wait when an entry point is not in the cache."""

    given = False

    def __init__(self, dispatcher: object) -> None:
        self.dispatcher = dispatcher

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] is self.dispatcher and not _Notice.given:
            _Notice.given = True
            print("Compiling the fused kernel: about 20 s, and only once.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


def compiled(function: Function) -> Function:
    """A function that only other compiled functions call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def entry_point(function: Function) -> Function:
    """A function that Python calls, cached on disk together with all that it calls."""
    # numba notices a change only in the function's own file, so the name carries the rest.
    function.__qualname__ += f"_{_SOURCES}"
    try:
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        dispatcher = numba.njit(**_OPTIONS)(function)
    event.register("numba:compile", _Notice(dispatcher))
    return cast(Function, dispatcher)
