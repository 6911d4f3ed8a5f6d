"""Reading text as editors and spreadsheets save it."""

import codecs
import re
import unicodedata
from pathlib import Path

from .errors import InputError

MAX_BYTES = 256 * 2**20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path) -> str:
    """A file's text with plain newlines, from UTF-8 or UTF-16, with any byte-order mark gone."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB; use a part of it")
    raw = path.read_bytes()
    encoding = next((name for mark, name in _MARKS if raw.startswith(mark)), "utf-8")
    if encoding == "utf-8" and raw[:2].count(0) == 1:
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: not {encoding.upper()} text; save it as UTF-8"
        ) from None
    text = re.sub(r"\r+\n?", "\n", text.rstrip("\x1a")).replace("\ufeff", "").replace("\u200b", "")
    if control := re.search(r"[\x00-\x08\x0e-\x1f]", text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(f"{path}, line {line}: a control character; save it as plain text")
    return unicodedata.normalize("NFC", text)
