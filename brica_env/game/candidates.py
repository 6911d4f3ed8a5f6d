"""The referential game: drawing distractors, and letting any agent pick among candidates."""

from functools import cached_property

import numpy as np

from ..arrays import Indices, RowIndex, Tokens, equal_rows, pad, row_hashes, widen
from ..errors import InputError
from ..languages.base import Agent, Language, Task, world_of

DISTRACTORS = ("random", "near")


class Candidates:
    """Draws distractors: for training among the training meanings, and otherwise among all."""

    def __init__(self, task: Task, count: int, kind: str) -> None:
        self.count = count
        self._is_near = kind == "near"
        corpora = [corpus.meanings for corpus in (task.train, task.valid, task.test) if corpus]
        self._pools = _Pool(task.language, corpora[:1]), _Pool(task.language, corpora)
        if len(self._pools[0].meanings) < count:
            raise InputError(
                f"{task.language.name} has {len(self._pools[0].meanings)} training meanings; give"
                " no more `candidates` than that"
            )

    def draw(self, targets: Tokens, rng: np.random.Generator, held_out: bool) -> Tokens:
        """[rows, count, length]: each target and its distractors, all different, in any order."""
        pool = self._pools[held_out]
        size = len(pool.meanings)
        taken = np.full((len(targets), 1), size)  # A chosen target may be outside the pool.
        found, rows = pool.index.find(targets)
        taken[found, 0] = rows
        near = np.full((len(targets), self.count - 1), -1)
        if self._is_near:
            near[found] = pool.neighbours(rows, self.count - 1, rng)
        for nth in range(self.count - 1):
            # The rth of the rows that are left lies beyond each taken one that precedes it.
            left = size - (taken < size).sum(axis=1)
            drawn = rng.integers(left)
            drawn += (np.sort(taken, axis=1) - np.arange(nth + 1) <= drawn[:, None]).sum(axis=1)
            taken = np.column_stack([taken, np.where(near[:, nth] >= 0, near[:, nth], drawn)])
        candidates = pool.meanings[np.minimum(taken, size - 1)]
        candidates[:, 0] = widen(targets, candidates.shape[2])
        order = rng.random(taken.shape).argsort(axis=1)
        return np.take_along_axis(candidates, order[..., None], axis=1)


class _Pool:
    """Distinct meanings."""

    def __init__(self, language: Language, parts: list[Tokens]) -> None:
        self._language = language
        every = np.concatenate([widen(part, language.listener.limit) for part in parts])
        self.meanings: Tokens = every[np.sort(np.unique(row_hashes(every), return_index=True)[1])]
        self.index = RowIndex(self.meanings)

    @cached_property
    def _without_each_feature(self) -> list[tuple[Tokens, RowIndex]]:
        texts = self._language.vocabulary.decode(self.meanings)
        codes: dict[object, int] = {}
        rows = world_of(self._language).features(texts)
        table = pad([[codes.setdefault(value, len(codes) + 1) for value in row] for row in rows])
        tables = (np.delete(table, column, axis=1) for column in range(table.shape[1]))
        return [(rest, RowIndex(rest)) for rest in tables]

    def neighbours(self, rows: Indices, most: int, rng: np.random.Generator) -> Indices:
        """[rows, most] rows that differ in one feature, at random, and -1 where they run out."""
        found = [index.candidates(rest[rows]) for rest, index in self._without_each_feature]
        owners, others = map(np.concatenate, zip(*found, strict=True))
        pairs = np.unique((owners * len(self.meanings) + others)[others != rows[owners]])
        owners, others = np.divmod(rng.permutation(pairs), len(self.meanings))
        order = np.argsort(owners, kind="stable")
        owners, others = owners[order], others[order]
        nth = np.arange(len(owners)) - np.searchsorted(owners, owners)
        near = np.full((len(rows), most), -1)
        near[owners[nth < most], nth[nth < most]] = others[nth < most]
        return near


def choose(
    listener: Agent, utterances: Tokens, candidates: Tokens, rng: np.random.Generator | None = None
) -> Indices:
    """The candidate that a Listener picks for each utterance, or -1 for none.

    An agent with a `choose` method is asked. Any other listens, and the candidate that shares the
    most places with its answer counts as its pick, unless it is silent. A language also tries its
    other readings.
    """
    if hasattr(listener, "choose"):
        picks = np.asarray(listener.choose(utterances.copy(), candidates.copy(), rng))
        is_whole = picks.shape == (len(candidates),) and picks.dtype.kind in "iu"
        if not is_whole or not np.isin(picks, range(-1, candidates.shape[1])).all():
            raise InputError("an agent's choose() must return a candidate's place for each row")
        return picks
    answers = np.asarray(listener.listen(utterances.copy(), rng))
    picks = nearest(answers, candidates)
    if isinstance(listener, Language):
        decode = listener.vocabulary.decode
        for row in np.flatnonzero(~equal_rows(picked(candidates, picks), answers)):
            readings = listener.interpret(decode(utterances[row, None])[0])
            fits = np.isin(decode(candidates[row]), readings)
            picks[row] = fits.argmax() if fits.any() else picks[row]
        return picks
    return np.where(answers.any(axis=1), picks, -1)


def nearest(answers: Tokens, candidates: Tokens) -> Indices:
    """The place of the first candidate that shares the most places with each answer."""
    width = candidates.shape[2]
    shared = candidates == widen(answers, width)[:, None, :width]
    return np.asarray(shared.sum(axis=2).argmax(axis=1))


def picked(candidates: Tokens, picks: Indices) -> Tokens:
    """[rows, length]: each row's pick, or nothing if that is no candidate's place."""
    is_valid = (picks >= 0) & (picks < candidates.shape[1])
    return np.asarray(candidates[np.arange(len(picks)), picks * is_valid] * is_valid[:, None])
