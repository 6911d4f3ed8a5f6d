"""Users' paths, reading their text, and writing files atomically."""

import gzip
import io
import json
import os
import re
import sys
import time
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, BinaryIO

from ..errors import InputError


def user_path(given: str | os.PathLike[str]) -> Path:
    """A path in which a leading ~ stands for the home folder."""
    # Unlike `Path.expanduser`, this takes a name such as "~draft.tsv" as it stands.
    return Path(os.path.expanduser(given))  # noqa: PTH111


# Reading text as editors and spreadsheets save it.


MAX_BYTES = 256 * 2**20
LONGEST_LINE = 1_000_000
_UNDECODED = re.compile(r"[\ud800-\udfff]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
Numbered = tuple[int, str]
"""A line's number, from 1, and its text."""


def read_text(path: Path) -> str:
    """A file's text, with plain newlines."""
    return "\n".join(text for _, text in numbered_lines(path, blank=True))


def numbered_lines(path: Path, limit: int = MAX_BYTES, blank: bool = False) -> Iterator[Numbered]:
    """A file's lines, one at a time. It may be gzipped, and in UTF-8 or UTF-16."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    check_size(path.stat().st_size, path, limit)
    with path.open("rb") as file:
        packed = file.peek(2)[:2] == b"\x1f\x8b"
        try:
            yield from decoded_lines(
                gzip.GzipFile(fileobj=file) if packed else file, path, limit, blank
            )
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"cannot unpack {path} ({error}); download it again") from None


def check_size(size: int, path: Path, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise InputError(f"{path} is over the limit of {limit // 2**20:,} MiB; use a part of it")


def decoded_lines(
    file: IO[bytes] | gzip.GzipFile, path: Path, limit: int = MAX_BYTES, blank: bool = False
) -> Iterator[Numbered]:
    """`numbered_lines` of an open file."""
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    size = 0
    with io.TextIOWrapper(file, encoding, "surrogateescape") as text:
        try:
            for number, piece in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
                size += len(piece)
                check_size(size, path, limit)
                line = _checked(piece, path, number)
                if blank or line.strip():
                    yield number, line
        except UnicodeError:
            raise InputError(f"{path} is not {encoding.upper()} text; save it as UTF-8") from None


def _checked(piece: str, path: Path, number: int) -> str:
    """A line without its ending and without invisible characters."""
    if len(piece) == LONGEST_LINE:
        raise InputError(f"{path}, line {number}: a million characters or more; break it up")
    line = piece.rstrip("\n\x1a")
    if _CONTROL.search(line):
        raise InputError(f"{path}, line {number}: a control character; save it as plain text")
    if line.isascii():
        return line
    if _UNDECODED.search(line):
        raise InputError(f"{path}, line {number}: not UTF-8 text; save it as UTF-8")
    return unicodedata.normalize("NFC", line.replace("\ufeff", "").replace("\u200b", ""))


# Writing a file so that a reader, or a crash, sees either all of it or none of it.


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


def check_version(stored: Any, newest: int, path: Path) -> None:
    """Refuse JSON that is not ours, or that a later release wrote."""
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{path} was not written by brica; give a folder that was given as `out`")
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, and this brica-env reads up to version {newest};"
            " upgrade brica-env"
        )
