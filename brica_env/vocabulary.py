"""Words and actions as padded token arrays, and back."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Tokens, as_array, pad, widen
from .errors import InputError, suggest

PAD, SOS, EOS = 0, 1, 2
FIRST_SYMBOL = 3
LONGEST_SYMBOL = 1000
_LONGEST_PIECE = 64
"""Up to this many bytes a symbol, `decode` works on an array with that much room for each id."""
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def check_symbols(where: str, symbols: Iterable[str]) -> None:
    """Refuse words and actions that could not be stored or shown."""
    for symbol in symbols:
        if len(symbol) > LONGEST_SYMBOL:
            raise InputError(
                f"{where} has a word of {len(symbol):,} characters ({symbol[:20]!r}...);"
                f" put spaces in it, or keep it to {LONGEST_SYMBOL:,}"
            )
        if _UNSTORABLE.search(symbol):
            raise InputError(f"{where} has the word {symbol!r}, which is not text; remove it")


@dataclass(frozen=True)
class Vocabulary:
    """Every action and then every word. `symbols[i]` has id `i + 3`, after PAD, SOS and EOS.

    A symbol that is both an action and a word is listed twice, and so has two ids.
    """

    symbols: tuple[str, ...]

    def __len__(self) -> int:
        return FIRST_SYMBOL + len(self.symbols)

    @cached_property
    def ids(self) -> dict[str, int]:
        """The id of each symbol. For one that has two, it is the action's."""
        return {symbol: i for i, symbol in reversed(list(enumerate(self.symbols, FIRST_SYMBOL)))}

    @cached_property
    def word_ids(self) -> dict[str, int]:
        """The id of each symbol. For one that has two, it is the word's."""
        return {symbol: i for i, symbol in enumerate(self.symbols, FIRST_SYMBOL)}

    @cached_property
    def _pieces(self) -> NDArray[np.bytes_] | None:
        """Each id's text after a space, then each on a new line, padded with NUL to one size."""
        spaced = [""] * FIRST_SYMBOL + [f" {symbol}" for symbol in self.symbols]
        pieces = [text.encode() for text in (*spaced, *(f"\n{text[1:]}" for text in spaced))]
        size = math.ceil(max(map(len, pieces)) / 8) * 8
        return np.array(pieces, f"S{size}") if size <= _LONGEST_PIECE else None

    def checked(self, tokens: ArrayLike) -> Tokens:
        """[rows, length] ids of this vocabulary, as an array. Anything else raises `InputError`."""
        try:
            array = as_array(tokens)
        except ValueError:
            raise InputError("the rows differ in length; pad them with 0 on the right") from None
        if array.ndim != 2 or (array.size and array.dtype.kind not in "iu"):
            raise InputError(
                f"expected [rows, length] integer token ids, not {array.dtype} of shape"
                f" {list(array.shape)}; put a single sequence in a list, and encode() any text"
            )
        if array.size and array.view(f"u{array.itemsize}").max() >= len(self):  # Or negative.
            raise InputError(f"expected token ids from 0 to {len(self) - 1}")
        return array.astype(np.int32, copy=False)

    def names(self, ids: Iterable[int]) -> list[str]:
        """The symbols of one sequence of ids, less PAD, SOS and EOS."""
        ids = list(ids)
        if ids and (min(ids) < 0 or max(ids) >= len(self)):
            raise InputError(f"expected token ids from 0 to {len(self) - 1}")
        return [self.symbols[i - FIRST_SYMBOL] for i in ids if i >= FIRST_SYMBOL]

    def decode(self, tokens: ArrayLike) -> list[str]:
        """[rows, length] ids as one string a row."""
        ids = widen(self.checked(tokens), 1).astype(np.intp)
        if self._pieces is None:
            return [" ".join(self.names(row)) for row in ids.tolist()]
        ids[:, 0] += len(self)
        return self._pieces.take(ids).tobytes().translate(None, b"\0").decode().split("\n")[1:]

    def encode(self, texts: Sequence[str], among: Iterable[int] | None = None) -> Tokens:
        """Strings as [rows, length] ids.

        Args:
            texts: Symbols with spaces between them.
            among: The ids that are allowed, such as `language.speaker.symbols`. Letter case then
                matters only where it tells two of them apart.
        """
        if isinstance(texts, str):
            raise InputError(f"expected a list of strings, such as [{texts!r}]")
        for text in texts:
            if not isinstance(text, str):
                raise InputError(f"expected symbols in a string, such as 'LEFT UP', not {text!r}")
        rows = [text.split() for text in texts]
        if among is None:
            exact = self._ids_for(rows)
            folded = {}
        else:
            exact = {self.symbols[i - FIRST_SYMBOL]: i for i in among}
            folded = {name.casefold(): i for name, i in exact.items()}

        def lookup(symbol: str) -> int:
            found = exact.get(symbol) or folded.get(symbol.casefold())
            if found is None:
                raise InputError(f"unknown symbol {symbol!r}; {suggest(symbol, exact)}")
            return found

        return pad([[lookup(symbol) for symbol in row] for row in rows])

    def _ids_for(self, rows: list[list[str]]) -> dict[str, int]:
        """The actions' ids or the words', where the symbols show which is meant."""
        if len(self.ids) == len(self.symbols):
            return self.ids
        shared = {symbol for symbol, i in self.ids.items() if i != self.word_ids[symbol]}
        used = {symbol for row in rows for symbol in row} & self.ids.keys()
        first_word = min(self.word_ids[symbol] for symbol in shared)
        are_words = {self.ids[symbol] >= first_word for symbol in used - shared}
        if used & shared and len(are_words) != 1:
            raise InputError(
                f"{min(used & shared)!r} is both an action and a word; pass"
                " among=language.listener.symbols for actions, or language.speaker.symbols"
            )
        return self.word_ids if True in are_words else self.ids
