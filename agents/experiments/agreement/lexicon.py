"""A treebank's words: which forms differ only in number, and which can stand in for which."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterable

import numpy as np

from .treebank import OTHER, Sentence, Word

CONTENT = ("ADJ", "NOUN", "VERB", "PROPN", "NUM", "ADV")
VOWELS = "aeiouæøœαεηιουωаеиіоуыэюя"  # noqa: RUF001


def _look(word: Word) -> tuple[object, ...]:
    """What a stand-in must share with a word."""
    initial = unicodedata.normalize("NFD", word.form)[0]
    return word.pos, word.features, word.number, initial.isupper(), initial.lower() in VOWELS


class Lexicon:
    """It offers only forms that are `known`."""

    def __init__(self, sentences: Iterable[Sentence], known: Container[str]) -> None:
        counts = Counter(word._replace(head=0) for sentence in sentences for word in sentence)
        tags = defaultdict(set)
        for word in counts:
            tags[word.form.lower()].add(word.pos)
        usable = sorted(
            (word for word in counts if word.form in known),
            key=lambda word: (-counts[word], word.form, word.lemma),
        )
        self._forms: dict[object, list[str]] = defaultdict(list)
        for word in usable:
            self._forms[word._replace(form="")].append(word.form)
        self._stand_ins: dict[object, dict[str, Word]] = defaultdict(dict)
        for word in (word for word in usable if len(tags[word.form.lower()]) == 1):
            self._stand_ins[_look(word), False].setdefault(word.form, word)
            if self.opposite(word):
                self._stand_ins[_look(word), True].setdefault(word.form, word)
        self._pools = {key: list(words.values()) for key, words in self._stand_ins.items()}

    def opposite(self, word: Word) -> str | None:
        """The commonest form of the other number, with the same capital, if that differs."""
        if word.number not in OTHER or word.lemma == "_":
            return None
        forms = self._forms.get(word._replace(form="", number=OTHER[word.number], head=0), ())
        form = next((f for f in forms if f[0].isupper() == word.form[0].isupper()), None)
        return form if form and form.lower() != word.form.lower() else None

    def nonce(self, sentence: Sentence, target: int, rng: np.random.Generator) -> Sentence:
        """Redraw the content words and the target. A word with no stand-in stays."""
        drawn = []
        for place, word in enumerate(sentence):
            pool = self._pools.get((_look(word), place == target))
            redraw = pool and (word.pos in CONTENT or place == target)
            drawn.append(pool[rng.integers(len(pool))] if pool and redraw else word)
        return drawn
