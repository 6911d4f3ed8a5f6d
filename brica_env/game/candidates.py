"""The referential game: drawing distractors, and letting any agent pick among candidates."""

from functools import cached_property

import numpy as np

from ..arrays import Indices, RowIndex, Tokens, equal_rows, pad, row_hashes, widen
from ..errors import InputError
from ..languages.base import SPLITS, Agent, Language, Task, world_of

DISTRACTORS = ("random", "near")


class Candidates:
    """Draws distractors from a group to which the target belongs.

    Every member of a group is drawn with the others alike, so the candidates do not show which is
    the target. A split's distractors come from itself and the splits before it.
    """

    def __init__(self, task: Task, count: int, kind: str) -> None:
        self.count = count
        self._task = task
        self._is_near = kind == "near"
        self._pools: dict[str, _Pool] = {}
        size = len(self._pool("train").meanings)
        if size < count:
            raise InputError(
                f"{task.language.name} has {size} training meanings; give no more `candidates`"
                " than that"
            )

    def _pool(self, split: str) -> "_Pool":
        if split not in self._pools:
            corpora = (getattr(self._task, name) for name in SPLITS[: SPLITS.index(split) + 1])
            parts = [corpus.meanings for corpus in corpora if corpus]
            self._pools[split] = _Pool(self._task.language, parts, self.count, self._is_near)
        return self._pools[split]

    def draw(self, targets: Tokens, rng: np.random.Generator, split: str) -> Tokens:
        """[rows, count, length]: each target and its distractors, all different, in any order."""
        pool = self._pool(split)
        ways = rng.integers(len(pool.groups), size=len(targets))
        # A chosen target may be outside the pool. Then it stands after all, in one group with them.
        size = len(pool.meanings)
        starts, sizes, own = (np.full(len(targets), n) for n in (0, size + 1, size))
        found, rows = pool.index.find(targets)
        starts[found], sizes[found], own[found] = pool.groups[ways[found], 1:, rows].T
        taken = (own - starts)[:, None]
        for nth in range(1, self.count):
            # The rth of the places that are left lies beyond each taken one that precedes it.
            drawn = rng.integers(sizes - nth)
            drawn += (np.sort(taken, axis=1) - np.arange(nth) <= drawn[:, None]).sum(axis=1)
            taken = np.column_stack([taken, drawn])
        others = pool.meanings[pool.groups[ways[:, None], 0, starts[:, None] + taken[:, 1:]]]
        candidates = np.concatenate([widen(targets, others.shape[2])[:, None], others], axis=1)
        order = rng.random(taken.shape).argsort(axis=1)
        return np.take_along_axis(candidates, order[..., None], axis=1)


class _Pool:
    """Distinct meanings, and the ways of putting them into groups of at least `least`."""

    def __init__(self, language: Language, parts: list[Tokens], least: int, is_near: bool) -> None:
        self._language = language
        self._least = least
        self._is_near = is_near
        every = np.concatenate([widen(part, language.listener.limit) for part in parts])
        self.meanings: Tokens = every[np.sort(np.unique(row_hashes(every), return_index=True)[1])]
        self.index = RowIndex(self.meanings)

    @cached_property
    def groups(self) -> Indices:
        """[ways, 4, meanings], as `_grouped` gives them.

        Random distractors share the target's length. Near ones share as many features as they
        can too, and each way lets another feature vary first.
        """
        world = world_of(self._language)
        lengths = world.lengths(self.meanings)[:, None]
        if not self._is_near:
            return self._grouped(lengths)[None]
        codes: dict[object, int] = {}
        rows = world.features(self._language.vocabulary.decode(self.meanings))
        table = pad([[codes.setdefault(value, len(codes) + 1) for value in row] for row in rows])
        turned = (np.roll(table, nth, axis=1) for nth in range(table.shape[1]))
        return np.array([self._grouped(np.hstack([lengths, keys])) for keys in turned])

    def _grouped(self, keys: Indices) -> Indices:
        """The rows in the order of their keys, and each row's group's start, size and own place.

        A group is the rows that share the most leading keys and are still enough.
        """
        order = np.lexsort(keys.T[::-1])
        starts = np.zeros(len(keys), np.intp)
        sizes = np.full(len(keys), len(keys))
        is_first = np.arange(len(keys)) == 0
        for column in keys[order].T:
            is_first[1:] |= column[1:] != column[:-1]
            group = is_first.cumsum() - 1
            counts = np.bincount(group)[group]
            is_enough = counts >= self._least
            starts[is_enough] = np.flatnonzero(is_first)[group][is_enough]
            sizes[is_enough] = counts[is_enough]
        places = np.argsort(order)
        return np.array([order, starts[places], sizes[places], places])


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
