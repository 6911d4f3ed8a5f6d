"""A language given as a table of pairs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import (
    Floats,
    Indices,
    Mask,
    RowIndex,
    Tokens,
    equal_rows,
    fixed_shuffle,
    pick_per_owner,
)
from ..errors import InputError, check_bool, check_choice, check_float, check_int, suggest
from ..vocabulary import Vocabulary, check_symbols
from ..worlds import World, stored_world, world_with
from ..worlds.paths import MOVES, Paths, segment_counts
from ..worlds.splits import SPLITS
from .base import MAX_LENGTH, MAX_SYMBOLS, Alignment, Language, Role, Task, usual_ends
from .gridworld import PHRASE_SAMPLES, GridLanguage
from .holdout import Holdout, HoldoutLike, held_out_lines
from .spec import ORDINALS, parse_spec

NUMBERING = 2
"""How a table's symbols get their ids. Runs of release 0.1.0 keep numbering 1, in which a symbol
that is both an action and a word has one id, and the ids depend on the order of the words."""


@dataclass(frozen=True, eq=False)
class TableCorpus:
    """Each row has some lines of the table, which are its alternative utterances."""

    language: "TableLanguage"
    meanings: Tokens
    lines: Indices
    """Lines of the table, grouped by row."""
    edges: Indices

    @cached_property
    def deterministic(self) -> bool:
        firsts = self.lines[self.edges[:-1]].repeat(np.diff(self.edges))
        return bool(equal_rows(self.language.said[self.lines], self.language.said[firsts]).all())

    def sample(self, rows: Indices, k: int, rng: np.random.Generator) -> Tokens:
        """Every line as often as fits into k draws, and the remaining draws at random."""
        if self.language.weights is not None:  # Then each draw goes by the weights.
            sums = self._weight_sums
            low, high = sums[self.edges[rows, None]], sums[self.edges[rows + 1, None]]
            places = np.searchsorted(sums, low + rng.random((len(rows), k)) * (high - low), "right")
            places = np.minimum(places, self.edges[rows + 1, None]) - 1
            return np.asarray(self.language.said[self.lines[places]])
        counts = np.diff(self.edges)[rows, None]
        nth = np.arange(k)
        picks = np.where(
            nth < k // counts * counts, nth % counts, rng.integers(counts, size=(len(rows), k))
        )
        return self.language.said[self.lines[self.edges[rows, None] + picks]]

    @cached_property
    def _weight_sums(self) -> Floats:
        assert self.language.weights is not None
        return np.append(0, self.language.weights[self.lines].cumsum())

    def accepts(self, rows: Indices, utterances: Tokens) -> Mask:
        return self.language.lists(self.meanings[rows], utterances)


class TableLanguage(Language):
    """Pairs under "train", "test" and perhaps "valid", or under "all" for us to split.

    A corpus has a row for each distinct trajectory or, with `by_line`, for each pair. Pairs under
    "all" may have `weights`, by which a trajectory's utterances are drawn, and a `holdout`.
    """

    world: World
    follows_from_world = False

    def __init__(
        self,
        name: str,
        pairs: Mapping[str, Sequence[Sequence[str]]],
        by_line: bool = False,
        numbering: int = NUMBERING,
        world: World | None = None,
        weights: Sequence[float] | None = None,
        holdout: HoldoutLike | None = None,
    ) -> None:
        self.name = name
        self.pairs = _checked(pairs)
        self.by_line = check_bool("by_line", by_line)
        self.numbering = check_int("numbering", numbering, 1, NUMBERING)
        walks, texts = zip(*(pair for part in self.pairs.values() for pair in part), strict=True)
        actions, words = ({s for text in side for s in text.split()} for side in (walks, texts))
        if not words or len(actions | words) > MAX_SYMBOLS:
            raise InputError(
                f"{name} has {len(words):,} distinct words and {len(actions):,} actions;"
                f" give at least one word, and at most {MAX_SYMBOLS:,} of the two together"
            )
        check_symbols(name, actions | words)
        self.world = world or world_with(actions)
        self._world_is_given = world is not None
        strays = actions - set(self.world.actions or actions)
        if strays:
            raise InputError(
                f"{name} has the action {min(strays)!r}, which {self.world.name} lacks"
            )
        readers = gridworld_readers(walks, words) if isinstance(self.world, Paths) else []
        self._reader = next((reader for reader in readers if reads(reader, walks, texts)), None)
        # This order of the symbols is that of an environment's actions and one-hot columns.
        order = Vocabulary(tuple(dict.fromkeys(sorted(actions) + sorted(words))))
        if numbering == 1 and not self._reader:
            self.vocabulary = order
        elif readers:
            self.vocabulary = readers[0].vocabulary
        else:
            first = self.world.actions or sorted(actions)
            shared = words.intersection(first)
            self.vocabulary = Vocabulary((*first, *sorted(shared), *sorted(words - shared)))
        if self._reader or world is not None:
            order = self.vocabulary
            actions = set(self.world.actions or actions)
        moves = tuple(self.vocabulary.ids[s] for s in dict.fromkeys(order.symbols) if s in actions)
        spoken = tuple(
            self.vocabulary.word_ids[s] for s in dict.fromkeys(order.symbols) if s in words
        )
        self.walked = self.vocabulary.encode(walks, moves)
        self.said = self.vocabulary.encode(texts, spoken)
        self.listener = Role(moves, self.walked.shape[1] + 1)
        self.speaker = Role(spoken, self.said.shape[1] + 1)
        if max(self.listener.limit, self.speaker.limit) > MAX_LENGTH:
            raise InputError(f"{name} has a sequence of {MAX_LENGTH} symbols or more; shorten it")
        self.samples = PHRASE_SAMPLES
        self._by_walk = RowIndex(self.walked)
        self._by_text = RowIndex(self.said)
        self._ranks = np.unique(np.array(walks, object), return_inverse=True)[1]
        if "all" in self.pairs and self._ranks.max() < 2:
            raise InputError(f"{name} has fewer than 3 trajectories, too few to split; add more")
        self.weights: Floats | None = None
        if weights is not None:
            if "all" not in self.pairs or len(weights) != len(walks):
                raise InputError('weights needs pairs under "all", and a number for each')
            self.weights = np.array([check_float("a weight", w, 1e-12, 1e6) for w in weights])
        self.has_own_splits = "all" not in self.pairs or holdout is not None
        self.holdout: Holdout | None = None
        self._held_out: Mask | None = None
        if holdout is not None:
            if "all" not in self.pairs:
                raise InputError(
                    f"holdout does not apply to {name}, which has its own splits; leave it out"
                )
            self.holdout, self._held_out = held_out_lines(
                holdout, walks, self.world.lengths(self.walked)
            )
            if not len(self.task().train.meanings):
                raise InputError(f"that holdout leaves {name} nothing to train on; hold out less")

    def trajectories(self) -> list[str]:
        return list(dict.fromkeys(self.vocabulary.decode(self.walked)))

    def meaning(self, trajectory: str) -> Tokens:
        actions = self.vocabulary.encode([trajectory], self.listener.symbols)
        if not len(self._by_walk.find(actions)[0]):
            known = self.trajectories()
            advice = suggest(trajectory, known) if len(known) <= 2000 else f"one is {known[0]!r}"
            raise InputError(f"{self.name} has no trajectory {trajectory!r}; {advice}")
        return actions

    def utterances(self, trajectory: str) -> list[str]:
        _, lines = self._by_walk.find(self.meaning(trajectory))
        return list(dict.fromkeys(self.vocabulary.decode(self.said[lines])))

    def interpret(self, utterance: str) -> list[str]:
        try:
            _, lines = self._by_text.find(self.vocabulary.encode([utterance], self.speaker.symbols))
        except InputError:
            return []
        return list(dict.fromkeys(self.vocabulary.decode(self.walked[lines])))

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        return self._look_up(self._by_walk, meanings, self.said, rng)

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        return self._look_up(self._by_text, utterances, self.walked, rng)

    def _look_up(
        self, index: RowIndex, keys: Tokens, values: Tokens, rng: np.random.Generator | None
    ) -> Tokens:
        """For each key the value on its first heaviest line, or on a random one, or nothing."""
        keys = self.vocabulary.checked(keys)
        rows, lines = index.find(keys)
        weights = np.ones(len(rows)) if self.weights is None else self.weights[lines]
        chosen = pick_per_owner(rows, weights, rng)
        found = np.zeros((len(keys), values.shape[1]), np.int32)
        found[rows[chosen]] = values[lines[chosen]]
        return found

    def lists(self, meanings: Tokens, utterances: Tokens) -> Mask:
        """Whether each pair is in the table, in any split."""
        rows, lines = self._by_text.find(utterances)
        listed = np.zeros(len(meanings), bool)
        listed[rows[equal_rows(self.walked[lines], meanings[rows])]] = True
        return listed

    def align(self, meanings: Tokens, utterances: Tokens) -> Alignment | None:
        if self._reader is None:
            return None
        listed = self.lists(meanings, utterances)
        return self._reader.align(meanings, utterances)._replace(grammatical=listed)

    def task(self, split_seed: int = 0) -> Task:
        """The table's own splits, or 80/10/10 by trajectory, whatever the order of its lines."""
        split_seed = check_int("split_seed", split_seed, 0, 2**63 - 1)
        if "all" in self.pairs:
            count = int(self._ranks.max()) + 1
            splits = np.searchsorted(usual_ends(count), fixed_shuffle(count, split_seed), "right")
            splits = splits[self._ranks]
            if self._held_out is not None:  # Validation keeps its others, and the rest trains.
                splits = np.where(self._held_out, 2, splits % 2)
        else:
            sizes = [len(part) for part in self.pairs.values()]
            splits = np.repeat([SPLITS.index(split) for split in self.pairs], sizes)
        train, valid, test = (self._corpus(np.flatnonzero(splits == i)) for i in range(3))
        return Task(self, train, valid if len(valid.lines) else None, test)

    def _corpus(self, lines: Indices) -> TableCorpus:
        firsts = np.arange(len(lines))
        if not self.by_line:
            lines = lines[np.argsort(self._ranks[lines], kind="stable")]
            firsts = np.flatnonzero(np.diff(self._ranks[lines], prepend=-1))
        return TableCorpus(self, self.walked[lines[firsts]], lines, np.append(firsts, len(lines)))

    def definition(self) -> dict[str, Any]:
        """The teacher of a built-in world follows from the world, so its pairs are left out."""
        data: dict[str, Any] = {"name": self.name}
        if not self.follows_from_world:
            data["pairs"] = {split: list(map(list, part)) for split, part in self.pairs.items()}
            data |= {"by_line": self.by_line, "numbering": self.numbering}
            if self.weights is not None:
                data["weights"] = self.weights.tolist()
        if self._world_is_given:
            data["world"] = stored_world(self.world)
        if self.holdout is not None:
            data["holdout"] = self.holdout if isinstance(self.holdout, str) else list(self.holdout)
        return data


def _checked(pairs: object) -> dict[str, list[tuple[str, str]]]:
    advice = 'pairs must map "all", or "train" and "test", to lists of [trajectory, utterance]'
    if not isinstance(pairs, Mapping):
        raise InputError(advice)
    checked = {}
    for split, part in pairs.items():
        if not (isinstance(part, list | tuple) and part and all(map(_is_pair, part))):
            raise InputError(advice)
        tidy = [(" ".join(walk.split()), " ".join(text.split())) for walk, text in part]
        checked[check_choice("split", split, ("all", *SPLITS))] = tidy
    if checked.keys() not in ({"all"}, {"train", "test"}, set(SPLITS)):
        raise InputError(advice)
    return {split: checked[split] for split in ("all", *SPLITS) if split in checked}


def _is_pair(pair: object) -> bool:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        return False
    return all(isinstance(text, str) for text in pair) and bool(pair[0].strip())


# Finding a grammar that can tell which segment each word of a table is about.


def gridworld_readers(walks: Sequence[str], words: set[str]) -> list[GridLanguage]:
    """If a table is in the paper's words, grammars with those words. All have one vocabulary."""
    segments = int(segment_counts(Vocabulary(tuple(MOVES)).encode(walks)).max())
    steps = max([3, *(int(word) for word in words if re.fullmatch("[1-9][0-9]?", word))])
    numbered = [f"M{n + 1}" for n in range(len(ORDINALS))]
    markers = (numbered if words & set(numbered) else ORDINALS)[: max(5, segments)]
    limits = {"max_segments": segments, "max_steps": steps, "marker_words": markers}
    bases = ("forward", "long-distance") if segments <= 4 else ("forward",)
    try:
        specs = [parse_spec({"base": base, "min_segments": 1, **limits}) for base in bases]
    except InputError:
        return []
    if not words <= {*specs[0].commands, *specs[0].quantifiers, *specs[0].marker_words}:
        return []
    return [GridLanguage(spec) for spec in specs]


def reads(reader: GridLanguage, walks: Sequence[str], texts: Sequence[str]) -> bool:
    """Whether a grammar can tell which segment each word is about, in half of some pairs."""
    some = slice(None, None, len(walks) // 200 + 1)
    encode = reader.vocabulary.encode
    return bool(reader.align(encode(walks[some]), encode(texts[some])).complete.mean() >= 0.5)
