"""Scorers that know no syntax."""

import math
from collections.abc import Sequence

import numpy as np

from brica_env.arrays import Floats

from .corpus import END, END_ID, UNKNOWN_ID, Text, chunks

DISCOUNT = 0.75


class Frequency:
    """Prefers the commoner form, whatever came before."""

    def __init__(self, text: Text) -> None:
        self._counts = text.vocabulary
        self._total = len(text.train)

    def log_probabilities(self, prefix: Sequence[str], forms: Sequence[str]) -> list[float | None]:
        counts = (self._counts.get(form) for form in forms)
        return [math.log(count / self._total) if count else None for count in counts]


class KneserNey:
    """An interpolated Kneser-Ney n-gram model, with one discount.

    It counts each context in the token array when asked, so it needs no table of n-grams.
    """

    def __init__(self, text: Text, order: int = 5) -> None:
        self.vocabulary = {word: i for i, word in enumerate(text.vocabulary)}
        self._tokens = text.train
        self._order = order
        size = len(text.vocabulary)
        bigrams = np.array([END_ID * size + int(text.train[0])])
        for chunk in chunks(text.train, overlap=1):
            bigrams = np.union1d(bigrams, chunk[:-1].astype(np.int64) * size + chunk[1:])
        self._unigram = self._interpolated(bigrams % size, np.full(size, 1 / size))

    @staticmethod
    def _interpolated(followers: np.ndarray, lower: Floats) -> Floats:
        counts = np.bincount(followers, minlength=len(lower))
        freed = DISCOUNT * np.count_nonzero(counts)
        return np.asarray((np.maximum(counts - DISCOUNT, 0) + freed * lower) / len(followers))

    def probabilities(self, prefix: Sequence[str]) -> Floats:
        """Of every word, after the start of a sentence."""
        context = [self.vocabulary.get(word, UNKNOWN_ID) for word in (END, *prefix)]
        context = context[1 - self._order :]
        tokens = self._tokens
        probs = self._unigram
        # The array ends in END, so an index of -1 gives its first sentence an opening too.
        places = (np.flatnonzero(tokens == context[-1]) + 1) % len(tokens)
        for depth, word in enumerate(reversed(context), 1):
            places = places[tokens.take(places - depth, mode="wrap") == word]
            if not len(places):
                break
            followers = tokens[places].astype(np.int64)
            if depth < len(context):  # Below the top, a word counts once for each left neighbour.
                neighbours = tokens.take(places - depth - 1, mode="wrap").astype(np.int64)
                followers = np.unique(neighbours * len(probs) + followers) % len(probs)
            probs = self._interpolated(followers, probs)
        return probs

    def log_probabilities(self, prefix: Sequence[str], forms: Sequence[str]) -> list[float | None]:
        probs = self.probabilities(prefix)
        ids = self.vocabulary
        return [math.log(probs[ids[form]]) if form in ids else None for form in forms]
