"""Any language's splits, cut again at other sizes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Indices, Tokens, fixed_numbers, row_hashes, widen
from ..errors import InputError
from ..worlds.splits import SPLITS, Sizes
from .base import Corpus, Task


class PooledCorpus:
    """Some rows of several corpora, which are numbered end to end."""

    def __init__(self, corpora: Sequence[Corpus], rows: Indices) -> None:
        self._corpora = corpora
        starts = np.cumsum([0, *(len(corpus.meanings) for corpus in corpora)])
        self._owners = np.searchsorted(starts, rows, "right") - 1
        self._rows = rows - starts[self._owners]
        self.meanings = _joined([corpus.meanings for corpus in corpora])[rows]

    @property
    def deterministic(self) -> bool:
        return all(corpus.deterministic for corpus in self._corpora)

    def sample(self, rows: Indices, k: int, rng: np.random.Generator) -> Tokens:
        shares = self._shares(rows)
        said = _joined([corpus.sample(own, k, rng) for corpus, _, own in shares])
        return said[np.concatenate([places for _, places, _ in shares]).argsort()]

    def accepts(self, rows: Indices, utterances: Tokens) -> NDArray[Any]:
        shares = self._shares(rows)
        found = np.concatenate([corpus.accepts(own, utterances[at]) for corpus, at, own in shares])
        return np.asarray(found[np.concatenate([places for _, places, _ in shares]).argsort()])

    def _shares(self, rows: Indices) -> list[tuple[Corpus, Indices, Indices]]:
        """Each corpus that has some of the rows, with their places and its numbers for them."""
        owners = self._owners[rows]
        places = {owner: np.flatnonzero(owners == owner) for owner in np.unique(owners)}
        return [(self._corpora[owner], at, self._rows[rows[at]]) for owner, at in places.items()]


def _joined(parts: Sequence[Tokens]) -> Tokens:
    width = max(part.shape[-1] for part in parts)
    return np.concatenate([widen(part, width) for part in parts])


def resplit(task: Task, sizes: Sizes, seed: int) -> Task:
    """Rows with one meaning stay together. Where nothing is held out, the test is the training."""
    name = task.language.name
    if task.language.has_own_splits:
        raise InputError(f"{name} has its own splits, or a holdout; leave out `split_sizes`")
    corpora = [corpus for corpus in (task.train, task.valid, task.test) if corpus]
    meanings = _joined([corpus.meanings for corpus in corpora])
    _, firsts, kinds = np.unique(row_hashes(meanings), return_index=True, return_inverse=True)
    # The usual training meanings come first, so a smaller training split is a part of that one.
    usual = np.repeat(np.arange(len(corpora)), [len(corpus.meanings) for corpus in corpora])
    ranks = (usual[firsts] + fixed_numbers(meanings[firsts], seed)).argsort().argsort()
    ends = np.round(np.cumsum(sizes) * len(firsts))
    for split, size, count in zip(SPLITS, sizes, np.diff(ends, prepend=0), strict=True):
        if size and not count:
            raise InputError(
                f"a share of {size:g} leaves the {split} split none of the {len(firsts):,} meanings"
                f" of {name}; give it more in `split_sizes`"
            )
    splits = np.searchsorted(ends, ranks[kinds], "right")
    train, valid, test = (PooledCorpus(corpora, np.flatnonzero(splits == n)) for n in range(3))
    return Task(task.language, train, valid if sizes[1] else None, test if sizes[2] else train)
