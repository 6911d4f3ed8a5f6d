"""The game about a user's items: the Listener picks one among candidates, or names a label."""

from functools import partial
from typing import Any

import numpy as np

from ...arrays import Hashes, Indices, Tokens, text_hashes
from ...core.game import View
from ...core.parts import ItemViews, Part, Symbols
from ...core.pressures import Frequencies, given_weights, zipf_weights
from ...core.spec import GameSpec
from ...core.state import LISTENER, SPEAKER, GameState, Output
from ...errors import InputError
from ...vocabulary import FIRST_SYMBOL
from ..grounded.game import GroundedGame
from ..perceived import Meanings, Situations
from ..splits import SPLITS
from . import Items
from .engine import ItemEngine
from .item_set import rows_of
from .views import Views

_TALKING = {"updates_an_epoch": 40, "teacher_forcing": 1.0}


class ItemsGame(GroundedGame):
    """The Listener's one move is a candidate's number or a label. Those are no part of the
    language, which so stays the same for any number of candidates.
    """

    episode_name = "item"
    held_out = "items"
    topics_are = "about items of all the splits"
    tells_moves = False
    can_augment = can_ask = True
    best_by_reward = "ppo"
    world: Items
    engine: ItemEngine

    def __init__(self, spec: GameSpec) -> None:
        world = spec.built_world
        assert isinstance(world, Items)
        count = spec.candidates or 0
        if count and world.match == "label":
            raise InputError(
                "a Listener that names labels has no candidates; leave out `candidates`"
            )
        views = Views(world.items, world.noise, spec.augment)
        splits = {name: spec.split_named(name) for name in SPLITS}
        engine = ItemEngine(world, views, count, spec.distractors, splits)
        names = [str(place + 1) for place in range(count)] or world.class_words
        super().__init__(spec, engine, Output.of_names(tuple(names), 1))
        self.reward = "sparse"  # A pick has no steps.
        self.default_meanings = "components"
        if world.items.labels or world.items.attributes:
            self.default_meanings = "attributes" if world.items.attributes else "label"
        self._frequencies = None
        if spec.frequencies is not None or spec.zipf:
            engine.require_enough(spec.split)
            self._frequencies = self._weighed(engine.pool(spec.split).rows)
            self._sampler = engine.sampler(spec.split, self._frequencies.probs)

    def _weighed(self, rows: Indices) -> Frequencies:
        spec, items = self.spec, self.world.items
        if spec.frequencies is None:
            return Frequencies(len(rows), zipf_weights(len(rows), spec.zipf, spec.split_seed))
        names = [items.name(row) for row in range(len(items))]
        described = partial(self.engine.described, rows)
        return Frequencies(len(rows), given_weights(spec.frequencies, names, rows, described))

    def sample_to_learn(self, count: int, rng: np.random.Generator) -> Situations:
        if self._frequencies is None:
            return super().sample_to_learn(count, rng)
        places = self._frequencies.draw(count, rng)
        return self.engine.starting_from(places, self.spec.split, self._sampler, rng)

    def chance(self, situations: Situations, split: str) -> float | None:
        return self.engine.chance(situations, split)

    def preset(self, way: str) -> dict[str, Any]:
        return super().preset(way) | ({"updates_an_epoch": 20} if way == "imitation" else _TALKING)

    def can_play(self, split: str) -> bool:
        return self.engine.can_play(split)

    def keys_of(self, split: str) -> Hashes:
        """Its items, with their classes in training, and where whole classes are held out."""
        items = self.world.items
        by_class = self.world.split_by == "class"
        rows = rows_of(items, self.spec.split_named(split), by_class)
        keys = [items.hashes.view("<u8")[rows, 0]]
        if items.labels and (by_class or split == "train"):
            keys.append(text_hashes(items.classes)[items.class_of[rows]])
        return np.column_stack(keys)

    def independent(self, situations: Situations) -> int:
        return len(self.distinct(situations))

    def require_playable(self) -> None:
        self.engine.require_enough("train")

    def summary(self, method: str) -> list[str]:
        return [self.about_items(), *super().summary(method)]

    def about_items(self) -> str:
        """What was understood of the items, and how the game uses them."""
        items = self.world.items
        kind = "pictures" if items.is_picture else "vectors"
        sizes = (f"{len(self.engine.pool(split).rows):,} {split}" for split in self.splits)
        text = f"{items.source}: {len(items):,} {kind} of {' x '.join(map(str, items.shape))}"
        text += f" in {len(items.classes):,} classes" if items.labels else " with no labels"
        text += f" ({', '.join(sizes)})."
        if items.columns:
            some = (
                items.columns
                if len(items.columns) < 9
                else [*items.columns[:3], "...", *items.columns[-3:]]
            )
            text += f" The agents see the columns {', '.join(some)}."
        if self.engine.count:
            text += f" The Listener picks among {self.engine.count:,}."
        for split in (split for split in self.splits if not self.can_play(split)):
            text += f" The {split} split has too few to pick among, and is not measured."
        return text

    def draw(self, count: int, rng: np.random.Generator) -> Situations:
        """Episodes that share candidates are played together, so none are drawn ahead."""
        if self.spec.distractors == "batch":
            return self.sample(count, self.spec.split, rng)
        return super().draw(count, rng)

    def topics(self, most: int, rng: np.random.Generator) -> Situations:
        """Items of all the splits, each once."""
        rows = np.concatenate([self.engine.pool(split).rows for split in self.splits])
        return self.engine.about(np.sort(rng.permutation(rows)[:most]), rng)

    def distinct(self, situations: Situations) -> Indices:
        return np.sort(np.unique(situations["item"], return_index=True)[1])

    def meanings(self, situations: Situations, routes: Tokens) -> Meanings:
        return self.engine.meanings_of(situations)

    def walk_texts(self, situations: Situations, walks: Tokens) -> list[str]:
        """The names of the items that were picked."""
        if not self.engine.count:
            return super().walk_texts(situations, walks)
        picks = zip(situations["candidates"], walks[:, 0] - FIRST_SYMBOL, strict=True)
        return [self.world.items.caption(rows[pick]) if pick >= 0 else "" for rows, pick in picks]

    def sight(self, role: int) -> dict[str, Part]:
        views = self.engine.views
        nothing = Symbols("walked", Output.of_names(("PICK",), 1))  # Its size is the same for all.
        if role == SPEAKER:
            return {
                "trajectory": Symbols("target", nothing.output),
                "item": ItemViews("item", views),
            }
        count = self.engine.count
        shown = {"candidates": ItemViews("candidate", views, count)} if count else {}
        return {"trajectory": nothing, **shown}

    def form(self, role: int, any_candidates: bool = False) -> list[Any]:
        outputs, parts, *rest = super().form(role)
        if any_candidates and self.spec.candidates:
            del outputs[LISTENER]
            parts["candidates"] = self.world.items.shape, ""
        return [outputs, parts, *rest]

    def observe(self, state: GameState, role: int) -> View:
        return super().observe(state, role) | {"trajectory": np.zeros_like(state.walk)}

    def _names(self, rows: Indices) -> Tokens:
        """[items, words]: what the teacher says of each."""
        words = np.array(self.words.symbols, np.int32)
        if self.world.match != "item":
            return np.asarray(words[self.world.items.class_of[rows], None])
        levels = self.engine.views.quantiles(rows)
        return np.asarray(words.reshape(levels.shape[1], -1)[np.arange(levels.shape[1]), levels])

    def teach(self, state: GameState, rows: Indices, rng: np.random.Generator | None) -> Tokens:
        if not self.language.has_teacher:
            return super().teach(state, rows, rng)
        return self.words.fitted(self._names(state.situation["item"][rows]))

    def answer(
        self, agent: Any, state: GameState, rows: Indices, rng: np.random.Generator | None
    ) -> Tokens:
        """The teacher takes the first answer of whose name it has heard the most words."""
        if not self.language.has_teacher:
            return super().answer(agent, state, rows, rng)
        names = np.array(self.words.symbols)[None, :, None]
        if self.engine.count:
            candidates = state.situation["candidates"][rows]
            names = self._names(candidates.ravel()).reshape(*candidates.shape, -1)
        heard = (names[..., None] == state.heard[rows, None, None]).any(axis=3).sum(axis=2)
        return np.asarray(FIRST_SYMBOL + heard.argmax(axis=1)[:, None], np.int32)
