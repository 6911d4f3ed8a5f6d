"""The options of the world of items, and its teacher's words."""

import json
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import InputError
from ...io.digests import stamp_of
from ...io.files import user_path
from ...io.tables import TABLE_KEYS, TableOptions
from ...options import about, check_options, options_of
from ..perceived import Perceived
from ..scene import Moment, Scene
from ..splits import SPLITS, Split
from . import format_2
from .item_set import ItemSet, Pool, rows_of
from .pictures import files_in
from .reading import read_items
from .views import component_words

if TYPE_CHECKING:
    from ...drawing.painter import Box, Painter

option = about("items")
SOURCES = ("file", "labels", "resize", *TABLE_KEYS)
"""The options that decide what the items are."""
USUAL_CANDIDATES = 10


@dataclass(frozen=True)
class Items(Perceived, TableOptions):
    """The Speaker sees one of a user's items. The Listener picks it, or names its label."""

    file: Any = option(
        None, "the items: an .npy or .npz file, a table of features, or a folder of pictures"
    )
    labels: Any = option(None, "a table's column of labels, or a file with a row for each item")
    match: str = option(
        "item",
        "what the Listener has to find: that very item, another of its class, or its label",
        "item",
        "class",
        "label",
    )
    split_by: str = option("item", "what the splits hold out", "item", "class")
    resize: int | None = option(None, "cut a folder's pictures to squares of this side", 1, 512)
    noise: bool = option(False, "show Gaussian noise in the place of each item", False, True)
    digest: str | None = option(None, "refuse the items unless this is their hash")

    name = "items"
    verb = "pick"

    def __post_init__(self) -> None:
        """Paths become absolute. Arrays are checked and hashed, once."""
        check_options(self)
        own = vars(self)
        if isinstance(self.file, str | os.PathLike):
            own["file"] = str(user_path(self.file).absolute())
        if isinstance(self.labels, str | os.PathLike):
            path = user_path(self.labels)
            own["labels"] = str(path.absolute()) if path.is_file() else str(self.labels)
        if isinstance(self.labels, int):
            own["labels"] = str(self.labels)
        own.update(vars(TableOptions.of(own)))
        own.update(dict.fromkeys(SOURCES) | with_arrays_read({key: own[key] for key in SOURCES}))
        if self.match == "label" and self.split_by == "class":
            raise InputError("nobody can name a class that was held out; leave out `split_by`")

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the place of a file, and not its items."""
        return {key: getattr(self, key) for key in options_of(self)} | {"digest": self.items.digest}

    @cached_property
    def items(self) -> ItemSet:
        if self.file is None:
            raise InputError("the world of items has none of its own; give yours as `file`")
        items = self.file
        if not isinstance(items, ItemSet):
            given = json.dumps({key: getattr(self, key) for key in SOURCES})
            items = _items_in_files(given, _stamps(self.file, self.labels), self.digest)
        if self.digest not in (None, items.digest):
            raise InputError(
                f"{items.source} no longer holds the items that this game was made with; restore"
                " them, or give `file` to play with those that are there"
            )
        if items.splits and self.split_by == "class":
            raise InputError(f"{items.source} has its own splits; leave out `split_by`")
        for key in "match", "split_by":
            if getattr(self, key) != "item" and len(items.classes) < 2:
                raise InputError(
                    f"`{key}={getattr(self, key)!r}` needs two classes or more, and {items.source}"
                    f" has {len(items.classes) or 'no labels'}; give `labels`"
                )
        return items

    def plain_options(self) -> dict[str, Any]:
        """Those that are not at their defaults, with the hash of the items."""
        own = {key: getattr(self, key) for key in options_of(self)}
        changed = {key: own[key] for key in own if own[key] != getattr(Items, key)}
        return changed | {"digest": self.items.digest}

    def pool(self, split: Split, near: int = 0) -> Pool:
        """A split's items: by class if classes are to be matched, or `near` many drawn from one."""
        rows = rows_of(self.items, split, self.split_by == "class")
        if self.match == "class" or near:
            return Pool(rows, self.items.class_of[rows], near or 2)
        return Pool(rows, 0 * rows, 1)

    def most_candidates(self, pool: Pool) -> int:
        return len(pool.sizes) if self.match == "class" else int(pool.sizes.max(initial=0))

    def usual_candidates(self, any_split: Split) -> int:
        """Ten, or as many as every split that offers a choice has."""
        pools = (self.pool(any_split._replace(name=name)) for name in SPLITS)
        return min([USUAL_CANDIDATES, *(n for n in map(self.most_candidates, pools) if n > 1)])

    @cached_property
    def class_words(self) -> list[str]:
        """A word for each class."""
        words = ["_".join(label.split()) for label in self.items.classes]
        is_usable = len(set(words)) == len(words) and all(words)
        return words if is_usable else [f"{word}_{n}" for n, word in enumerate(words, 1)]

    def own_language(self) -> dict[str, Any]:
        """The teacher says an item's class or, if that very item is wanted, its components."""
        places = component_words(self.items) if self.match == "item" else [self.class_words]
        return {
            "name": "components" if self.match == "item" else "labels",
            "actions": ["PICK"],
            "words": [word for words in places for word in words],
            "longest_walk": 1,
            "longest_utterance": len(places),
        }

    def draw(self, painter: "Painter", box: "Box", scene: Scene, moment: Moment) -> None:
        from .view import draw_items

        draw_items(painter, box, scene, moment)

    def draw_text(self, scene: Scene) -> list[str]:
        from .view import item_lines

        return item_lines(scene)


def _stamps(file: str, labels: str | None) -> int:
    if not Path(file).exists():
        raise InputError(f"there are no items at {file}; give their place as `file`")
    paths = files_in(Path(file)) if Path(file).is_dir() else [Path(file)]
    paths = [path for path in (*paths, Path(labels or "")) if path.is_file()]
    return hash(tuple((path, stamp_of(path)) for path in paths))


@lru_cache(maxsize=8)
def _items_in_files(sources: str, stamps: int, digest: str | None) -> ItemSet:
    """Files are read again only when they have changed. A digest keeps the reading that it had."""
    given = json.loads(sources)
    file, labels, resize = map(given.get, SOURCES[:3])
    if digest is None:
        return read_items(file, labels, resize, TableOptions.of(given))
    with warnings.catch_warnings(action="ignore"):
        with suppress(InputError):
            if (items := _items_in_files(sources, stamps, None)).digest == digest:
                return items
        with suppress(InputError):
            for parts in format_2.readings(file, labels, resize):
                with suppress(InputError):
                    if (items := ItemSet(parts)).digest == digest:
                        return items
    return _items_in_files(sources, stamps, None)


def with_arrays_read(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options in which items or labels that are in no file have become one `ItemSet`."""
    file, labels, resize = map(options.get, SOURCES[:3])
    if file is None or all(isinstance(x, str | os.PathLike | int | None) for x in (file, labels)):
        return dict(options)
    file, labels = (str(user_path(x)) if isinstance(x, os.PathLike) else x for x in (file, labels))
    items = read_items(file, labels, resize, TableOptions.of(options))
    return {key: options[key] for key in options if key not in SOURCES} | {"file": items}


def changed_options(old: Mapping[str, Any] | None, new: Mapping[str, Any] | None) -> dict[str, Any]:
    """Any world's options with some changes. Other items need not have the old ones' hash."""
    is_stale = any(key in (new or {}) for key in SOURCES)
    kept = {key: value for key, value in (old or {}).items() if not (is_stale and key == "digest")}
    return kept | dict(new or {})
