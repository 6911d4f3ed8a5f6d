"""Reading text as editors and spreadsheets save it."""

import gzip
import io
import json
import re
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ..errors import InputError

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
