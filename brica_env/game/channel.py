"""The noisy channel between the Speaker and the Listener."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Indices, Tokens
from ..errors import check_float


class Channel:
    """Each word is lost with one probability and, if not, swapped for another with a second."""

    def __init__(
        self, symbols: Sequence[int], substitution: float = 0, deletion: float = 0
    ) -> None:
        self._symbols = np.array(sorted(symbols), np.int32)
        self._substitution = check_float("substitution", substitution, 0, 1)
        self._deletion = check_float("deletion", deletion, 0, 1)
        self.noisy = bool(substitution or deletion)

    def __call__(self, said: Tokens, rng: np.random.Generator) -> Tokens:
        """[rows, length] utterances as they are heard."""
        return self.trace(said, rng)[0] if self.noisy else said

    def trace(self, said: Tokens, rng: np.random.Generator) -> tuple[Tokens, Indices]:
        """What is heard, and the place where each heard word was said, or -1 if it was not."""
        spoken = said != 0
        origins = np.where(spoken, np.arange(said.shape[1]), -1)
        if not self.noisy:
            return said, origins
        # Only words draw random numbers, so the width of the padding changes nothing.
        lose, swap, choice = rng.random((3, np.count_nonzero(spoken)))
        words = said[spoken]
        count = len(self._symbols)
        places = np.searchsorted(self._symbols, words) + 1 + (choice * (count - 1)).astype(np.intp)
        heard = np.zeros_like(said)
        heard[spoken] = np.where(swap < self._substitution, self._symbols[places % count], words)
        heard[spoken] *= lose >= self._deletion
        origins[heard != said] = -1
        closed_up = np.argsort(heard == 0, axis=1, kind="stable")
        return np.take_along_axis(heard, closed_up, 1), np.take_along_axis(origins, closed_up, 1)
