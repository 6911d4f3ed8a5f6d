"""Any language with its words moved about, after Kallini et al. (2024).

Every perturbation can be undone, so the new language is exactly as ambiguous as the old.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens, equal_rows, fixed_shuffle, lengths, spread
from ..errors import InputError, check_choice
from ..worlds.scenes import CASES, Scenes
from .base import Alignment, Corpus, Language, Task, world_of
from .gridworld import GridLanguage
from .subclasses import definition_of

KINDS = {"reverse": 0, "shuffle": 0, "local": 3, "hop": 4}
"""Each one's default number: none, the seed, the window, and the words that a marker hops over."""
_TRIED = 1000


class UnchangedError(InputError):
    """A perturbation would leave a language as it is."""


class Perturbation:
    """Such as "reverse", "shuffle:2", "local:3", "hop:4" or, to name the marker, "hop:4:twice"."""

    def __init__(self, text: object, source: Language) -> None:
        kind, number, word = [*map(str.strip, str(text).split(":", 2)), "", ""][:3]
        self.kind = check_choice("perturbation", kind, KINDS)
        self.number = int(number) if number.isdecimal() and len(number) < 10 else KINDS[self.kind]
        is_too_small = self.number < {"local": 2, "hop": 1}.get(self.kind, 0)
        has_extra = (word and self.kind != "hop") or (number and self.kind == "reverse")
        if (number and number != str(self.number)) or is_too_small or has_extra:
            raise InputError(
                f"cannot read perturb {text!r}; give reverse, shuffle:SEED, local:WINDOW from 2,"
                " or hop:WORDS from 1"
            )
        self._markers = _markers_of(source, word) if self.kind == "hop" else []
        said = _some_utterances(source)
        if self.kind == "shuffle" and not number:  # A short shuffle can be the order that it was.
            self.number = next((n for n in range(100) if self._shuffles_most(said, n)), 0)
        self.text = self.kind if self.kind == "reverse" else f"{self.kind}:{self.number}"
        self.text += f":{word}" if word else ""
        if equal_rows(self(said), said).all():
            raise UnchangedError(
                f"{self.text} moves no word of {source.name}; choose another `perturb`, or a"
                " language with longer utterances"
            )

    @staticmethod
    def _shuffles_most(said: Tokens, seed: int) -> bool:
        counts = lengths(said)
        counts = counts[counts > 1]
        same = [n for n in np.unique(counts) if (np.diff(fixed_shuffle(n, seed, n)) > 0).all()]
        return bool(2 * np.isin(counts, same).sum() < len(counts))

    def origins(self, said: Tokens, undo: bool = False) -> Indices:
        """[rows, length]: for each place of the result, the place of `said` that fills it."""
        if self.kind == "hop":
            return self._hopped(said, -1 if undo else 1)
        counts = lengths(said)
        origins = np.tile(np.arange(said.shape[1]), (len(said), 1))
        for count in np.unique(counts[counts > 0]).tolist():
            order = self._order(count)
            origins[counts == count, :count] = np.argsort(order) if undo else order
        return origins

    def __call__(self, said: Tokens, undo: bool = False) -> Tokens:
        return np.take_along_axis(said, self.origins(said, undo), axis=1)

    def _order(self, count: int) -> Indices:
        if self.kind == "reverse":
            return np.arange(count)[::-1]
        if self.kind == "shuffle":
            return fixed_shuffle(count, self.number, count)
        # Every window is shuffled in the same way, which moves each of its words.
        windows = np.split(np.arange(count), range(self.number, count, self.number))
        return np.concatenate([window[_derangement(len(window))] for window in windows])

    def _hopped(self, said: Tokens, direction: int) -> Indices:
        """A marker moves over other words, and from the end comes round to the start.

        In an utterance with fewer words than that, it stops short of a full circle.
        """
        is_marker = np.isin(said, self._markers)
        is_word = (said != 0) & ~is_marker
        words_so_far = is_word.cumsum(axis=1)
        words = is_word.sum(axis=1, keepdims=True)
        hop = 1 + (self.number - 1) % np.maximum(words, 1)
        gaps = (words_so_far + direction * hop) % (words + 1)
        keys = np.select([is_marker, is_word], [2 * gaps + 1, 2 * words_so_far], 4 * said.shape[1])
        return np.argsort(keys, axis=1, kind="stable")


def _some_utterances(language: Language) -> Tokens:
    corpus = language.task().train
    said = corpus.sample(spread(len(corpus.meanings), _TRIED), 8, np.random.default_rng(0))
    return said.reshape(-1, said.shape[2])


def _derangement(count: int) -> Indices:
    ring = fixed_shuffle(count, count)
    return np.roll(ring, 1)[np.argsort(ring)]


def _markers_of(source: Language, word: str) -> list[int]:
    if word:
        return list(source.vocabulary.encode([word], source.speaker.symbols)[0])
    names = list(CASES.values()) if isinstance(world_of(source), Scenes) else []
    if isinstance(source, GridLanguage):
        names = list(source.spec.marker_words)
    found = {source.vocabulary.word_ids.get(name) for name in names} & {*source.speaker.symbols}
    if not found:
        raise InputError(f"{source.name} has no marker to hop; name a word, as in hop:2:WORD")
    return [marker for marker in found if marker is not None]


@dataclass(frozen=True, eq=False)
class PerturbedCorpus:
    """The same rows, said otherwise."""

    source: Corpus
    perturbation: Perturbation

    @property
    def meanings(self) -> Tokens:
        return self.source.meanings

    @property
    def deterministic(self) -> bool:
        return self.source.deterministic

    def sample(self, rows: Indices, k: int, rng: np.random.Generator) -> Tokens:
        said = self.source.sample(rows, k, rng)
        return self.perturbation(said.reshape(-1, said.shape[2])).reshape(said.shape)

    def accepts(self, rows: Indices, utterances: Tokens) -> Mask | Floats:
        return self.source.accepts(rows, self.perturbation(utterances, undo=True))


class PerturbedLanguage(Language):
    """It has the vocabulary, the limits and the splits of its source."""

    def __init__(self, source: Language, perturb: object) -> None:
        self.source = source
        self.has_own_splits = source.has_own_splits
        self.perturbation = Perturbation(perturb, source)
        self.name = f"{source.name}-{self.perturbation.text.replace(':', '')}"
        self.world = world_of(source)
        for key in (
            "vocabulary",
            "speaker",
            "listener",
            "samples",
            "batch_size",
            "by_line",
            "summary",
        ):
            setattr(self, key, getattr(source, key))

    def trajectories(self) -> list[str]:
        return self.source.trajectories()

    def meaning(self, trajectory: str) -> Tokens:
        return self.source.meaning(trajectory)

    def utterances(self, trajectory: str) -> list[str]:
        said = self.vocabulary.encode(self.source.utterances(trajectory), self.speaker.symbols)
        return self.vocabulary.decode(self.perturbation(said))

    def interpret(self, utterance: str) -> list[str]:
        try:
            said = self.vocabulary.encode([utterance], self.speaker.symbols)
        except InputError:
            return []
        return self.source.interpret(self.vocabulary.decode(self.perturbation(said, undo=True))[0])

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        return self.perturbation(self.source.speak(meanings, rng))

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        return self.source.listen(self.perturbation(self.vocabulary.checked(utterances), True), rng)

    def align(self, meanings: Tokens, utterances: Tokens) -> Alignment | None:
        origins = self.perturbation.origins(utterances, undo=True)
        found = self.source.align(meanings, np.take_along_axis(utterances, origins, axis=1))
        if found is None:
            return None
        return found._replace(
            slots=np.take_along_axis(found.slots, origins.argsort(axis=1), axis=1)
        )

    def task(self, split_seed: int = 0) -> Task:
        task = self.source.task(split_seed)
        train, test = (PerturbedCorpus(c, self.perturbation) for c in (task.train, task.test))
        return Task(
            self, train, task.valid and PerturbedCorpus(task.valid, self.perturbation), test
        )

    def definition(self) -> dict[str, Any]:
        return definition_of(self.source) | {"perturb": self.perturbation.text}
