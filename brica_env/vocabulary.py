"""Words and actions as padded token arrays, and back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .arrays import Tokens, pad, widen
from .errors import InputError, suggest

PAD, SOS, EOS = 0, 1, 2
FIRST_SYMBOL = 3


@dataclass(frozen=True)
class Vocabulary:
    """Every action and word. `symbols[i]` has id `i + 3`, after PAD, SOS and EOS."""

    symbols: tuple[str, ...]

    def __len__(self) -> int:
        return FIRST_SYMBOL + len(self.symbols)

    @cached_property
    def ids(self) -> dict[str, int]:
        """The id of each symbol."""
        return {symbol: FIRST_SYMBOL + place for place, symbol in enumerate(self.symbols)}

    @cached_property
    def _pieces(self) -> NDArray[np.bytes_]:
        """Each id's text after a space, then each on a new line, padded with NUL to one size."""
        spaced = [""] * FIRST_SYMBOL + [f" {symbol}" for symbol in self.symbols]
        pieces = [text.encode() for text in (*spaced, *(f"\n{text[1:]}" for text in spaced))]
        return np.array(pieces, f"S{-(-max(map(len, pieces)) // 8) * 8}")

    def names(self, ids: Iterable[int]) -> list[str]:
        """The symbols of a sequence of ids, less PAD, SOS and EOS."""
        return [self.symbols[i - FIRST_SYMBOL] for i in ids if i >= FIRST_SYMBOL]

    def decode(self, tokens: Tokens) -> list[str]:
        """[rows, length] ids as one string a row."""
        ids = np.array(widen(tokens, 1), np.intp)
        ids[:, 0] += len(self)
        return self._pieces.take(ids).tobytes().translate(None, b"\0").decode().split("\n")[1:]

    def encode(self, texts: Sequence[str], among: Iterable[int] | None = None) -> Tokens:
        """Strings as [rows, length] ids.

        With `among`, only those ids are allowed, and letter case matters only where it tells two
        of them apart.
        """
        exact = self.ids if among is None else {self.names([i])[0]: i for i in among}
        folded = {} if among is None else {name.casefold(): i for name, i in exact.items()}

        def lookup(symbol: str) -> int:
            found = exact.get(symbol) or folded.get(symbol.casefold())
            if found is None:
                raise InputError(f"unknown symbol {symbol!r}; {suggest(symbol, exact)}")
            return found

        for text in texts:
            if not isinstance(text, str):
                raise InputError(f"expected symbols in a string, such as 'LEFT UP', not {text!r}")
        return pad([[lookup(symbol) for symbol in text.split()] for text in texts])
