"""Writing a file so that a reader, or a crash, sees either all of it or none of it."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PARTIAL_SUFFIX = ".partial"
RENAME_RETRIES = 100 if sys.platform == "win32" else 0
"""Windows refuses to replace a file that a reader has open, so a rename waits up to 10 s there."""


def _rename(partial: Path, path: Path) -> None:
    for _ in range(RENAME_RETRIES):
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(0.1)
    partial.replace(path)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _rename(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write text as UTF-8, or bytes."""
    with atomic_file(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
