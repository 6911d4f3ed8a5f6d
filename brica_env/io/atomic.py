"""Writing a file so that a reader, or a crash, sees either all of it or none of it."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

PARTIAL_SUFFIX = ".partial"
RENAME_RETRIES = 100 if sys.platform == "win32" else 0
"""Windows refuses to replace a file that a reader has open, so a rename waits up to 10 s there."""
_GUARDS: ContextVar[tuple[tuple[Path, Callable[[], None]], ...]] = ContextVar("guards", default=())


def _rename(partial: Path, path: Path) -> None:
    for _ in range(RENAME_RETRIES):
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(0.1)
    partial.replace(path)


@contextmanager
def guarded(folder: Path, check: Callable[[], None]) -> Iterator[None]:
    """Within a block, call a check before anything is written in a folder. It may raise."""
    folder = folder.absolute()
    others = (guard for guard in _GUARDS.get() if guard[0] != folder)
    token = _GUARDS.set((*others, (folder, check)))
    try:
        yield
    finally:
        _GUARDS.reset(token)


def _require_allowed(path: Path) -> None:
    for folder, check in _GUARDS.get():
        if path.absolute().is_relative_to(folder):
            check()


@contextmanager
def atomic_files(*paths: Path) -> Iterator[list[BinaryIO]]:
    """Files to write to, which take the places of `paths` once all of them are on the disk."""
    partials = [path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}") for path in paths]
    for path in paths:
        _require_allowed(path)
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with ExitStack() as stack:
            files: list[BinaryIO] = [stack.enter_context(p.open("wb")) for p in partials]
            yield files
            for file in files:
                file.flush()
                os.fsync(file.fileno())
        for partial, path in zip(partials, paths, strict=True):
            _require_allowed(path)
            _rename(partial, path)
    finally:
        for partial in partials:
            partial.unlink(missing_ok=True)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` once the block has succeeded."""
    with atomic_files(path) as (file,):
        yield file


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write text as UTF-8, or bytes."""
    write_together({path: content})


def write_together(contents: Mapping[Path, str | bytes]) -> None:
    """Write several files. If the disk is full, none of them is replaced."""
    with atomic_files(*contents) as files:
        for file, content in zip(files, contents.values(), strict=True):
            file.write(content.encode() if isinstance(content, str) else content)
