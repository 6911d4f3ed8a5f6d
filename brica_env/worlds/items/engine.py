"""The world of items as the game plays it: one round, and one move."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Indices, Mask, Tokens
from ...errors import InputError, suggest
from ...io.usercode import Function
from ...options import is_code
from ...vocabulary import FIRST_SYMBOL
from ..candidates import MOST_CANDIDATES, GroupSampler, OwnSampler, Sampler
from ..perceived import Engine, Meanings, Situations
from ..splits import Split
from .item_set import Pool, different_numbers
from .view import Shown
from .views import Views, component_words
from .world import Items


class ItemEngine(Engine):
    """A situation has the row of the Speaker's "item", and those of the Listener's "candidates".

    Its "answer" is the place of the right candidate or label, and its "pick" is the Listener's, or
    -1. Each role has one of the two "seeds", for any augmentation.

    Unless a user's function draws them, the candidates come first, and the answer among them. So a
    Listener that hears nothing is right once in `count` times.

    Args:
        world: Has the items.
        views: How they look.
        count: Of the candidates, or 0 where the Listener names a label.
        distractors: "random", "near", "batch", or a user's function.
        splits: By name.
    """

    can_fail = False

    def __init__(
        self,
        world: Items,
        views: Views,
        count: int,
        distractors: Function | str,
        splits: Mapping[str, Split],
    ) -> None:
        self.world = world
        self.items = world.items
        self.views = views
        self.count = count
        self.choices = count or len(self.items.classes)
        self._is_shared = distractors == "batch"
        if distractors == "near" and (world.match != "item" or not self.items.labels):
            raise InputError(
                "near distractors are other items of the target's class; give `labels` and"
                " `match='item'`, or leave out `distractors`"
            )
        self._near = count * (distractors == "near")
        self._splits = splits
        self._own = distractors if is_code(distractors) else None
        self._own_samplers: dict[str, OwnSampler] = {}
        self._pools: dict[str, Pool] = {}
        single = [(name, np.int32) for name in ("item", "answer", "pick")]
        self.dtype = np.dtype([*single, ("seeds", np.int32, 2), ("candidates", np.int32, (count,))])

    def pool(self, split: str) -> Pool:
        if split not in self._pools:
            self._pools[split] = self.world.pool(self._splits[split], self._near)
        return self._pools[split]

    def can_play(self, split: str) -> bool:
        return self.world.most_candidates(self.pool(split)) >= max(self.count, 1)

    def require_enough(self, split: str) -> None:
        if self.can_play(split):
            return
        most = self.world.most_candidates(self.world.pool(self._splits[split], bool(self._near)))
        what = "classes with two items or more" if self.world.match == "class" else "items"
        fix = f"`candidates={most}` or fewer, or more items" if most > 1 else "more items"
        raise InputError(
            f"the {split} split of {self.items.source} has too few {what}"
            f"{' of one class' * bool(self._near)}: {most:,}, of {len(self.items.rows):,} items in"
            f" all, where the game needs {max(self.count, 1):,}; give {fix}"
        )

    def sample(self, count: int, split: Split, rng: np.random.Generator) -> Situations:
        self.require_enough(split.name)
        pool = self.pool(split.name)
        if not self.count or self._own:
            places = rng.integers(len(pool.rows), size=count)
            return self.starting_from(places, split.name, self.sampler(split.name), rng)
        if self._is_shared:  # Each candidate of a set is the target of one of these episodes.
            sets = -(-count // self.count)
            owners = np.arange(count) // self.count
            orders = rng.permuted(np.tile(np.arange(self.count), (sets, 1)), axis=1)
            answers = orders.ravel()[:count]
        else:
            sets, owners, answers = count, np.arange(count), rng.integers(self.count, size=count)
        places = self._sets(pool, pool.group_at(rng.integers(len(pool.rows), size=sets)), rng)
        situations = self._among(pool, places[owners], answers, rng)
        situations["seeds"][:, 1] = situations["seeds"][:sets, 1][owners]
        return situations

    def starting_from(
        self, places: Indices, split: str, sampler: Sampler | None, rng: np.random.Generator
    ) -> Situations:
        """An episode for each of some drawn places in a split's pool."""
        pool = self.pool(split)
        if sampler is None:
            return self.about(pool.rows[places], rng)
        return self._among(pool, *sampler.episodes(places, rng), rng)

    def _among(
        self, pool: Pool, places: Indices, answers: Indices, rng: np.random.Generator
    ) -> Situations:
        targets = self._partners(pool, places[np.arange(len(places)), answers], rng)
        situations = self.about(pool.rows[targets], rng)
        situations["candidates"] = pool.rows[places]
        situations["answer"] = answers
        return situations

    def sampler(self, split: str, probs: Floats | None = None) -> Sampler | None:
        """The user's, or one for the frequencies of a pool's places. Without either it is None."""
        if not self.count or not (self._own or probs is not None):
            return None
        if self._is_shared or self.count > MOST_CANDIDATES:
            raise InputError(
                "`frequencies`, `zipf` and a function of `distractors` need episodes with their own"
                f" candidates; give at most `candidates={MOST_CANDIDATES}`, and no batch"
            )
        pool = self.pool(split)
        places = np.arange(len(pool.rows))
        kinds, groups = places, pool.group_at(places)
        if self.world.match == "class":
            kinds, groups = groups, 0 * groups
        if self._own:
            if split not in self._own_samplers:
                told = self._columns(pool.rows) | {"features": self.items.features(pool.rows)}
                self._own_samplers[split] = OwnSampler(self._own, told, kinds, self.count)
            return self._own_samplers[split]
        assert probs is not None
        fewest = min(len(set(kinds[(groups == g) & (probs > 0)])) for g in set(groups[probs > 0]))
        if fewest < self.count:
            raise InputError(
                f"with these `frequencies`, some candidates have only {fewest} to be drawn among;"
                " give more of them a weight, or fewer `candidates`"
            )
        return GroupSampler(kinds, groups[None], probs, self.count)

    def chance(self, situations: Situations, split: str) -> float | None:
        sampler = self.sampler(split)
        if not isinstance(sampler, OwnSampler):
            return None
        rows = self.pool(split).rows
        order = rows.argsort()
        return sampler.chance(order[np.searchsorted(rows[order], situations["candidates"])])

    def _sets(self, pool: Pool, groups: Indices, rng: np.random.Generator) -> Indices:
        """[sets, count] places in a pool: within each of some groups, or of different classes."""
        if self.world.match != "class":
            return pool.starts[groups, None] + different_numbers(
                pool.sizes[groups], self.count, rng
            )
        classes = different_numbers(np.full(len(groups), len(pool.sizes)), self.count, rng)
        return np.asarray(pool.starts[classes] + rng.integers(pool.sizes[classes]))

    def _partners(self, pool: Pool, places: Indices, rng: np.random.Generator) -> Indices:
        """What the other role sees of some places. Noise has no class, so both see the same."""
        if self.world.match != "class" or self.world.noise:
            return places
        groups = pool.group_at(places)
        starts, sizes = pool.starts[groups], pool.sizes[groups]
        return np.asarray(starts + (places - starts + rng.integers(1, sizes)) % sizes)

    def about(self, rows: Indices, rng: np.random.Generator) -> Situations:
        """Situations for a Speaker alone, or for a Listener that names labels."""
        situations = np.zeros(len(rows), self.dtype)
        situations["item"] = rows
        situations["answer"] = 0 if self.count else self.items.class_of[rows]
        situations["pick"] = -1
        situations["seeds"] = rng.integers(2**31, size=(len(rows), 2))
        return situations

    def parse(self, written: Any, rng: np.random.Generator) -> Situations:
        """An item by its row or its name, among distractors of its own split."""
        row = self._row_of(written)
        situation = self.about(np.array([row]), rng)
        if not self.count:
            return situation
        split = next((split for split in self._splits if row in self.pool(split).rows), None)
        if split is None:
            raise InputError(
                f"{self.items.name(row)} repeats another item, or has too few others of its class"
                " in its split; give another"
            )
        self.require_enough(split)
        pool = self.pool(split)
        place = np.flatnonzero(pool.rows == row)
        if sampler := self.sampler(split):
            (places,) = sampler.sets_with(place, rng)
        else:
            (places,) = self._sets(pool, pool.group_at(place), rng)
        is_rival = places == place
        if self.world.match == "class":
            is_rival = pool.group_at(places) == pool.group_at(place)
        answer = is_rival.argmax() if is_rival.any() else rng.integers(self.count)
        places[answer] = self._partners(pool, place, rng)[0]
        situation["candidates"] = pool.rows[places]
        situation["answer"] = answer
        return situation

    def _row_of(self, written: Any) -> int:
        names = self.items.names or []
        if isinstance(written, str) and written in names:
            return names.index(written)
        if isinstance(written, Integral) and 0 <= int(written) < len(self.items):
            return int(written)
        advice = f"give its row, from 0 to {len(self.items) - 1}"
        if isinstance(written, str) and names:
            advice = suggest(written, names)
        raise InputError(f"there is no item {written!r:.80}; {advice}")

    def write(self, situations: Situations) -> list[dict[str, object]]:
        return self.described(situations["item"])

    def described(self, rows: Indices) -> list[dict[str, object]]:
        """Some items, as a user's function gets them."""
        columns = {name: own.tolist() for name, own in self._columns(rows).items()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _columns(self, rows: Indices) -> dict[str, NDArray[Any]]:
        items = self.items
        named = {"label": items.labels, **items.attributes}
        columns = {"row": rows.copy(), "name": np.array([items.name(row) for row in rows])}
        return columns | {
            k: np.array([own[row] for row in rows]) for k, own in named.items() if own
        }

    def meanings_of(self, situations: Situations) -> Meanings:
        rows = situations["item"]
        words = component_words(self.items)
        components: list[dict[str, object]] = [
            {f"component {n + 1}": words[n][level] for n, level in enumerate(levels)}
            for levels in self.views.quantiles(rows).tolist()
        ]
        labels, attributes = self.items.labels, self.items.attributes
        found: Meanings = {"label": [{"label": labels[row]} for row in rows]} if labels else {}
        if attributes:
            found["attributes"] = [{k: own[row] for k, own in attributes.items()} for row in rows]
        return found | {"components": components}

    def move(
        self, situations: Situations, rows: Indices, actions: Tokens, rng: np.random.Generator
    ) -> None:
        situations["pick"][rows] = actions - FIRST_SYMBOL

    def distances(self, situations: Situations, rows: Indices) -> Indices:
        return np.asarray(situations["pick"][rows] != situations["answer"][rows], np.intp)

    def has_failed(self, situations: Situations, rows: Indices) -> Mask:
        return np.zeros(len(rows), bool)

    def shortens(self, situations: Situations, rows: Indices) -> Mask:
        return np.asarray(situations["answer"][rows, None] == np.arange(self.choices))

    def plan(self, situations: Situations, rows: Indices, reports: Tokens) -> Tokens:
        return np.asarray(FIRST_SYMBOL + situations["answer"][rows, None])

    def remainder(self, situations: Situations, rows: Indices, targets: Tokens) -> Tokens:
        return targets

    def perceive(self, situations: Situations, role: int) -> dict[str, NDArray[Any]]:
        name = ("item", "candidates")[role]
        if name == "candidates" and not self.count:
            return {}
        return {name: np.column_stack([situations[name], situations["seeds"][:, role]])}

    def scenery(self, situation: np.void, moves: int) -> dict[str, Any]:
        wrong = "it picked another item" if self.count else "it named another label"
        return {
            "situation": Shown(self.views, situation.copy()),
            "target": (self.items.caption(situation["item"]),),
            "mishap": "it gave no answer" if situation["pick"] < 0 else wrong,
        }
