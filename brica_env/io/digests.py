"""Recognising a user's code again, so that the results of one version do not pass for another's.

A digest covers the compiled code, and the defaults, variables and further code of the user's that
it reads. Comments, docstrings, the file's place and installed libraries are no part of it.
"""

import dis
import hashlib
import importlib.util
import inspect
import io
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_PLAIN = (str, bytes, int, float, complex, type(None), range, np.generic, os.PathLike)
_FILLING = ("append", "add", "extend", "update", "setdefault")
_VARIABLE = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_OURS = ("brica_env", "brica_agents")


def digest_of(code: object) -> str:
    """Of a function, a class or a callable object. Another version of Python gives another."""
    digest = hashlib.sha256()
    for part in _Reader().parts(code):
        digest.update(part if isinstance(part, bytes) else f"{part}\0".encode(errors="replace"))
    return digest.hexdigest()[:16]


def digest_of_files(files: Iterable[Path]) -> str:
    """Of some files' names and contents."""
    stamps = ((file, file.stat()) for file in sorted(files))
    parts = [f.name + _file_digest(f.resolve(), s.st_size, s.st_ctime_ns) for f, s in stamps]
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]


@lru_cache(maxsize=256)
def _file_digest(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_installed(file: str | None) -> bool:
    return bool({"site-packages", "dist-packages"}.intersection(Path(file or "").parts))


def _is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package == "__main__":  # In a worker or a notebook, the user's code has a library's file.
        return False
    file = getattr(sys.modules.get(package), "__file__", None)
    return package in (*_OURS, *sys.stdlib_module_names) or _is_installed(file)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _steps(function: FunctionType) -> list[dis.Instruction]:
    steps = (step for code in _codes(function.__code__) for step in dis.get_instructions(code))
    return [step for step in steps if step.opname != "EXTENDED_ARG"]


def _assigned(function: FunctionType) -> set[str]:
    """The variables and attributes to which a function assigns. Those are its state."""
    stores = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
    return {step.argval for step in _steps(function) if step.opname in stores}


def _is_log(value: object, name: str, function: FunctionType) -> bool:
    """Whether a function fills a container, as in `seen.append(x)` or `seen[key] = x`."""
    if not isinstance(value, list | set | dict | deque):
        return False
    steps = _steps(function)
    for place, step in enumerate(steps):
        if step.opname.startswith("LOAD") and step.argval == name:
            use = steps[place + 1 : place + 4]
            if any(later.opname in _ATTRIBUTE and later.argval in _FILLING for later in use[::2]):
                return True
            if use[1:] and use[1].opname in ("STORE_SUBSCR", "COPY"):  # COPY is for `+=`.
                return True
    return False


def _used_part(value: Any, name: str, function: FunctionType) -> object:
    """Of a user's module or a record such as `args`, just the attributes that a function reads."""
    steps = _steps(function)
    if isinstance(value, ModuleType) and not _is_library(value.__name__):
        named = {step.argval for step in steps if step.opname in (*_ATTRIBUTE, "IMPORT_FROM")}
        return [vars(value)[key] for key in sorted(named & vars(value).keys())]
    uses = [b for a, b in pairwise(steps) if a.opname in _VARIABLE and a.argval == name]
    own = {} if isinstance(value, ModuleType | type) else getattr(value, "__dict__", {})
    if uses and all(use.opname in _ATTRIBUTE and use.argval in own for use in uses):
        return [own[use.argval] for use in uses]
    return value


def _imported(function: FunctionType) -> Iterator[tuple[str, ModuleType]]:
    """The user's modules that a function imports when it is called."""
    for name in (step.argval for step in _steps(function) if step.opname == "IMPORT_NAME"):
        with suppress(Exception):  # The call will report it.
            package = name.partition(".")[0]
            spec = None if _is_library(package) else importlib.util.find_spec(package)
            if spec and not _is_installed(spec.origin):
                yield name, importlib.import_module(name)


class _Reader:
    """Walks through all that some code depends on, and visits each function and object once."""

    def __init__(self) -> None:
        self._seen: dict[int, object] = {}

    def parts(self, value: Any) -> Iterator[str | bytes]:
        if isinstance(value, _PLAIN):
            yield repr(value)
        elif isinstance(value, tuple):
            yield from self._each(value)
        elif isinstance(value, Set):
            yield from sorted(map(digest_of, value))
        elif id(value) in self._seen:
            yield "again"
        else:
            self._seen[id(value)] = value
            yield from self._inside(value)

    def _each(self, values: Iterable[Any]) -> Iterator[str | bytes]:
        yield "("
        for value in values:
            yield from self.parts(value)
        yield ")"

    def _inside(self, value: Any) -> Iterator[str | bytes]:
        if isinstance(value, list | Mapping):
            yield from self._each(value.items() if isinstance(value, Mapping) else value)
        elif isinstance(value, partial):
            yield from self._each([value.func, value.args, sorted(value.keywords.items())])
        elif isinstance(value, MethodType):
            yield from self._each([value.__func__, value.__self__])
        elif isinstance(value, ModuleType):
            yield "module"
        elif isinstance(value, FunctionType) and not _is_library(value.__globals__.get("__name__")):
            yield from self._function(value)
        elif isinstance(value, type):
            yield from self._class(value)
        elif hasattr(value, "__wrapped__"):
            yield from self.parts(value.__wrapped__)
        elif inspect.isroutine(value):
            yield value.__name__
        elif hasattr(value, "__array__"):
            array = np.asarray(value.detach().cpu().float() if hasattr(value, "detach") else value)
            yield repr(array.tolist()) if array.dtype == object else array.tobytes()
        else:
            yield from self._object(value)

    def _function(self, function: FunctionType) -> Iterator[str | bytes]:
        steps = _steps(function)
        for step in steps:
            yield step.opname
            if not isinstance(step.argval, CodeType):
                yield from self.parts(step.argval)
        keywords = sorted((function.__kwdefaults__ or {}).items())
        yield from self._each([function.__defaults__, keywords])
        loaded = {step.argval for step in steps if step.opname in _VARIABLE}
        read = {name: function.__globals__[name] for name in loaded & function.__globals__.keys()}
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells:
            with suppress(ValueError):  # It has no value yet.
                read[name] = cell.cell_contents
        read |= _imported(function)
        for name in sorted(read.keys() - _assigned(function) - {"__file__", "__name__"}):
            if not _is_log(read[name], name, function):
                yield from self.parts(_used_part(read[name], name, function))

    def _class(self, kind: type) -> Iterator[str | bytes]:
        if _is_library(kind.__module__):
            yield kind.__name__
            return
        yield from self._each(kind.__bases__)
        for name, member in sorted(vars(kind).items()):
            if isinstance(member, property | cached_property):
                member = member.fget if isinstance(member, property) else member.func
            if inspect.isroutine(member) or not name.startswith(("__", "_abc_")):
                yield from self._each([name, member])

    def _object(self, value: Any) -> Iterator[str | bytes]:
        kind = type(value)
        yield from self.parts(kind)
        attributes = {} if isinstance(value, io.IOBase) else dict(getattr(value, "__dict__", {}))
        own = [base for base in kind.__mro__ if not _is_library(base.__module__)]
        for name in (name for base in own for name in vars(base).get("__slots__", ())):
            attributes[name] = getattr(value, name, None)
        if hasattr(value, "named_parameters"):  # A torch module.
            attributes = {
                n: v for n, v in attributes.items() if n != "training" and "hook" not in n
            }
        elif not own and hasattr(value, "definition"):  # A language.
            attributes = value.definition()
        elif not own:
            attributes = {n: v for n, v in attributes.items() if n[0] != "_" and _is_setting(v)}
        for base in kind.__mro__:
            for name, member in vars(base).items():
                if isinstance(member, cached_property):
                    attributes.pop(name, None)
                elif base in own and isinstance(member, FunctionType) and "init__" not in name:
                    attributes = {
                        n: v
                        for n, v in attributes.items()
                        if n not in _assigned(member) and not _is_log(v, n, member)
                    }
        yield from self._each(sorted(attributes.items()))


def _is_setting(value: object) -> bool:
    """What counts of a library's object: numbers, text, lists of those, and networks."""
    if isinstance(value, list | tuple):
        return all(map(_is_setting, value))
    return isinstance(value, _PLAIN) or hasattr(value, "named_parameters")
