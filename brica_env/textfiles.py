"""Reading text as editors and spreadsheets save it."""

import codecs
import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from .errors import InputError

MAX_BYTES, LONGEST_LINE = 256 * 2**20, 1_000_000
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SEPARATORS = "\t,;|"
_UNREADABLE = re.compile(r"[\x00-\x08\x0e-\x1f\ud800-\udfff]")
Numbered = tuple[int, str]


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
    start, size, number = file.read(4096), 0, 0
    file.seek(0)
    encoding = next((name for mark, name in _MARKS if start.startswith(mark)), "utf-8")
    if encoding == "utf-8" and start[:2].count(0) == 1:
        encoding = "utf-16-be" if start[0] == 0 else "utf-16-le"
    ending = "\r" if b"\r" in start and b"\n" not in start else "\n"
    with io.TextIOWrapper(file, encoding, "surrogateescape", ending) as text:
        try:
            while piece := text.readline(LONGEST_LINE):
                check_size(size := size + len(piece), path, limit)
                if len(piece) == LONGEST_LINE:
                    raise InputError(
                        f"{path}, line {number + 1}: a million characters or more; break it up"
                    )
                for line in re.split(r"\r+\n?|\n", piece.rstrip("\r\n\x1a")):
                    number += 1
                    line = _tidy(line, path, number, encoding)
                    if blank or line.strip():
                        yield number, line
        except UnicodeError:
            raise InputError(f"{path} is not {encoding.upper()} text; save it as UTF-8") from None


def _tidy(line: str, path: Path, number: int, encoding: str) -> str:
    if found := _UNREADABLE.search(line):
        where = f"{path}, line {number}"
        if found[0] < " ":
            raise InputError(f"{where}: a control character; save it as plain text")
        raise InputError(f"{where}: not {encoding.upper()} text; save it as UTF-8")
    if line.isascii():
        return line
    return unicodedata.normalize("NFC", line.replace("\ufeff", "").replace("\u200b", ""))


def split_cells(path: Path, lines: Sequence[Numbered]) -> list[tuple[int, list[str]]]:
    """Lines of a table, cut at the separator that most of them have, with CSV quoting."""
    inner = [text.strip() for _, text in lines[:1000]]
    separator = max(_SEPARATORS, key=lambda s: sum(s in text for text in inner))
    return [(number, _cells(path, number, text, separator)) for number, text in lines]


def _cells(path: Path, number: int, text: str, separator: str) -> list[str]:
    if '"' not in text:
        return text.split(separator)
    try:
        reader = csv.reader(
            [text.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True
        )
        return next(reader)
    except csv.Error:
        raise InputError(
            f'{path}, line {number}: a stray quote; put the cell in quotes and write " as ""'
        ) from None
