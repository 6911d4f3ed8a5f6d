"""Importing users' own code, and describing what goes wrong in it."""

import hashlib
import importlib
import sys
from pathlib import Path
from types import ModuleType

from brica_env.errors import InputError

_FILE_MODULE = "_brica_file_"


def import_file(path: Path) -> ModuleType:
    """Run a user's Python file as a module, with its folder open to its own imports."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    path = path.resolve()
    name = _FILE_MODULE + hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            raise InputError(f"{path} failed to import: {describe_error(error)}") from error
    return sys.modules[name]


def describe_error(error: BaseException) -> str:
    """An exception in a user's code, on one line, with the innermost place that is theirs."""
    text = " ".join(f"{type(error).__name__}: {error}".split())
    trace, place = error.__traceback__, ""
    while trace is not None:
        package = trace.tb_frame.f_globals.get("__name__", "").split(".")[0]
        if package not in {"torch", "numpy", "brica_agents", "brica_env", *sys.stdlib_module_names}:
            place = f" ({Path(trace.tb_frame.f_code.co_filename).name}, line {trace.tb_lineno})"
        trace = trace.tb_next
    return text + place


def import_module(name: str) -> ModuleType:
    """Import an installed module, or one in the working folder."""
    if "" not in sys.path:
        sys.path.append("")  # The `brica` script, unlike `python`, does not look in this folder.
    try:
        return importlib.import_module(name)
    except Exception as error:
        raise InputError(
            f"cannot import {name!r}: {describe_error(error)}; install it, or give file.py:Class"
        ) from error
