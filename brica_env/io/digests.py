"""Recognising a user's code again, so that the results of one version do not pass for another's.

A digest covers the compiled code, and the defaults, variables and further code of the user's that
it reads. Comments, docstrings, the file's place and installed libraries are no part of it.
"""

import dis
import hashlib
import inspect
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_PLAIN = (str, bytes, int, float, complex, type(None), range, np.generic, os.PathLike)
_LOGGING = {"append", "add", "extend", "write"}
"""A variable on which code calls one of these is a record of its calls, and not a setting."""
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


def _is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    place = Path(getattr(sys.modules.get(package), "__file__", None) or "").parts
    is_installed = "site-packages" in place or "dist-packages" in place
    # In a worker or a notebook, `__main__` has the user's code under a library's file.
    return package != "__main__" and (is_installed or package in (*_OURS, *sys.stdlib_module_names))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _written(function: FunctionType) -> set[str]:
    """The variables and attributes that a function changes. Those are its state."""
    names = set()
    for code in _codes(function.__code__):
        for before, step in pairwise(dis.get_instructions(code)):
            if step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"):
                names.add(step.argval)
            elif step.opname in ("LOAD_METHOD", "LOAD_ATTR") and step.argval in _LOGGING:
                names.add(before.argval)
    return {name for name in names if isinstance(name, str)}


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
        codes = list(_codes(function.__code__))
        for code in codes:
            for step in dis.get_instructions(code):
                yield step.opname
                if not isinstance(step.argval, CodeType):
                    yield from self.parts(step.argval)
        yield from self._each(
            [function.__defaults__, sorted((function.__kwdefaults__ or {}).items())]
        )
        steps = (step for code in codes for step in dis.get_instructions(code))
        loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        read = {name: function.__globals__[name] for name in loaded & function.__globals__.keys()}
        for name, cell in zip(codes[0].co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It has no value yet.
                read[name] = cell.cell_contents
        used = sorted({name for code in codes for name in code.co_names})
        for name in sorted(read.keys() - _written(function) - {"__file__", "__name__"}):
            value = read[name]
            if isinstance(value, ModuleType) and not _is_library(value.__name__):
                value = [vars(value)[name] for name in used if name in vars(value)]
            yield from self.parts(value)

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
        """Of a library's object, only the weights or else the public numbers and texts count."""
        kind = type(value)
        yield from self.parts(kind)
        attributes = dict(getattr(value, "__dict__", {}))
        own = [base for base in kind.__mro__ if not _is_library(base.__module__)]
        attributes |= {
            n: getattr(value, n, None) for b in own for n in vars(b).get("__slots__", ())
        }
        if not own:
            attributes = {
                n: v for n, v in attributes.items() if isinstance(v, _PLAIN) and n[0] != "_"
            }
        for name, member in (item for base in own for item in vars(base).items()):
            if isinstance(member, cached_property):
                attributes.pop(name, None)
            elif isinstance(member, FunctionType) and name not in ("__init__", "__post_init__"):
                attributes = {n: v for n, v in attributes.items() if n not in _written(member)}
        if hasattr(value, "named_parameters"):  # A torch module.
            attributes = {n: v for n, v in attributes.items() if n[0] != "_" and n != "training"}
            yield from self.parts(value.state_dict())
        yield from self._each(sorted(attributes.items()))
