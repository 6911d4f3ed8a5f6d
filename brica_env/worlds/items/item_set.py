"""A user's items, with their names, labels and attributes."""

import hashlib
import json
import math
import os
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Indices, fixed_numbers, text_hashes
from ...errors import InputError
from ..splits import SPLITS, USUAL_SIZES, Split

Features = NDArray[np.float32]
CHANNELS = (1, 3, 4)
LARGEST = 512 * 512 * 4
"""The most numbers in one item."""
NUMBERS_AT_ONCE = 2**24


@dataclass(eq=False, repr=False)
class Parts:
    """Items as they were read, before they are checked.

    Attributes:
        array: A row for each item. It may be mapped from disk, and is never copied whole.
        source: What errors call the set.
        names: What errors and pages call the items. By default they are numbered.
        labels: The class of each.
        attributes: By name, a value for each. The agents never see these or the labels.
        splits: The split of each, if the user has chosen them.
        columns: The headings of the features, if they are from a table.
    """

    array: NDArray[Any]
    source: str = "the array"
    names: list[str] | None = None
    labels: list[str] | None = None
    attributes: dict[str, list[str]] = field(default_factory=dict)
    splits: list[str] | None = None
    columns: list[str] = field(default_factory=list)


class ItemSet(Parts):
    """Vectors of one length, or pictures of one shape. An item is known by its row, from 0.

    Attributes:
        shape: That of one item. A picture's is [height, width, channels].
        rows: The items that are played with. One that repeats an earlier one is left out.
        hashes: [items, 2] whole numbers that depend on each item's content alone.
        digest: A hash of all the items, labels and attributes.
    """

    def __init__(self, parts: Parts) -> None:
        super().__init__(**{own.name: getattr(parts, own.name) for own in fields(Parts)})
        array, source = self.array, self.source
        self._stamp = _stamp_of(array)
        if array.dtype.kind not in "biuf" or array.ndim < 2 or not array.size:
            raise InputError(
                f"{source} holds {array.dtype} of shape {list(array.shape)}; give numbers, with a"
                " vector or a picture for each item"
            )
        self.array = _channels_last(array)
        self.shape: tuple[int, ...] = self.array.shape[1:]
        self.size = math.prod(self.shape)
        if self.size > LARGEST:
            raise InputError(
                f"an item of {source} has {self.size:,} numbers, over the limit of {LARGEST:,};"
                " shrink them, or give their features"
            )
        self.is_picture = len(self.shape) == 3 and self.shape[2] in CHANNELS
        per_item = {"names": self.names, "labels": self.labels, "splits": self.splits}
        for what, values in (per_item | self.attributes).items():
            if values is not None and len(values) != len(array):
                raise InputError(
                    f"{source} has {len(array):,} items and {len(values):,} {what}; give one each"
                )
        hashes = self._hashed()
        self.hashes = hashes.view("<u4").reshape(-1, 2)
        self.rows = self._without_repeats(hashes)
        known = [self.shape, self.labels, sorted(self.attributes.items())]
        about = json.dumps(known + [self.splits] * bool(self.splits))
        self.digest = hashlib.sha256(about.encode() + hashes.tobytes()).hexdigest()[:16]

    def __len__(self) -> int:
        return len(self.array)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """A `Config` holds this in the place of the array that it was given."""
        return np.array(self.array, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<{len(self):,} items of shape {list(self.shape)}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ItemSet) and other.digest == self.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __deepcopy__(self, memo: object) -> "ItemSet":
        return self  # It never changes, and may be larger than memory.

    def name(self, row: int) -> str:
        return f"item {row}" if self.names is None else self.names[row]

    def caption(self, row: int) -> str:
        """Its name, with its label unless the name shows that."""
        name = self.name(row)
        if self.labels is None or name.startswith(f"{self.labels[row]}/"):
            return name
        return f"{name} ({self.labels[row]})"

    @cached_property
    def classes(self) -> list[str]:
        """The different labels, with numbers in their order."""
        different = set(self.labels or ())
        are_numbers = all(label.isdecimal() for label in different)
        return sorted(different, key=lambda label: (len(label) * are_numbers, label))

    @cached_property
    def class_of(self) -> Indices:
        """Each item's place in `classes`. Without labels all have 0."""
        places = {label: place for place, label in enumerate(self.classes)}
        return np.array([places[label] for label in self.labels or ()] or [0] * len(self))

    @property
    def at_once(self) -> int:
        """How many items may be in memory together."""
        return max(1, NUMBERS_AT_ONCE // self.size)

    def features(self, rows: Indices) -> Features:
        """Some items as the agents see them. A picture's bytes become numbers from 0 to 1."""
        if self._stamp and self._stamp != _stamp_of(self.array, self._stamp):
            raise InputError(f"{self.source} was saved over while it was in use; restore it")
        found = np.array(self.array[rows], np.float32)
        if self.is_picture and self.array.dtype == np.uint8:
            found /= 255
        return found

    @cached_property
    def sample(self) -> Indices:
        """Some of the rows, which depend on the items and not on their order."""
        return self.rows[np.argsort(self.hashes[self.rows, 0])[: min(2000, self.at_once)]]

    def save(self, file: IO[bytes]) -> None:
        """Write an .npz file that gives the same items."""
        columns = {"names": self.names, "labels": self.labels, "splits": self.splits}
        columns |= {f"attribute:{name}": values for name, values in self.attributes.items()}
        arrays: dict[str, Any] = {key: values for key, values in columns.items() if values}
        np.savez(file, items=self.array, **arrays)

    def _hashed(self) -> NDArray[np.uint64]:
        hashes = bytearray()
        for first in range(0, len(self), self.at_once):
            part = self.array[first : first + self.at_once].reshape(-1, self.size)
            if not (self.is_picture and part.dtype == np.uint8):
                with np.errstate(over="ignore"):
                    part = part.astype("<f4") + np.float32(0)  # So -0.0 is 0.0.
                for row in np.flatnonzero(~np.isfinite(part).all(axis=1))[:1]:
                    raise InputError(
                        f"{self.source}: {self.name(first + row)} has NaN or an infinity; fill"
                        " that in, or leave the item out"
                    )
            for item in np.ascontiguousarray(part):
                hashes += hashlib.sha256(item).digest()[:8]
        return np.frombuffer(hashes, "<u8")

    def _without_repeats(self, hashes: NDArray[np.uint64]) -> Indices:
        """Nobody could tell two equal candidates apart, and one might be held out in vain."""
        _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
        repeats = np.flatnonzero(firsts[kinds] != np.arange(len(self)))
        if len(repeats):
            names = self.name(repeats[0]), self.name(firsts[kinds[repeats[0]]])
            warnings.warn(
                f"{self.source}: {len(repeats):,} of the items repeat an earlier one, and are left"
                f" out; {names[0]} equals {names[1]}",
                stacklevel=2,
            )
        return np.sort(firsts)


def _channels_last(array: NDArray[Any]) -> NDArray[Any]:
    """Grey pictures get an axis of channels, and torch's order of axes gives way to Pillow's."""
    if array.ndim == 3:
        return array[..., None]
    if array.ndim == 4 and array.shape[1] in CHANNELS and array.shape[3] not in CHANNELS:
        return array.transpose(0, 2, 3, 1)
    return array


def _stamp_of(array: NDArray[Any], before: tuple[int, int] | None = None) -> tuple[int, int] | None:
    """Of the file that an array is mapped from. The map outlasts its removal or its replacement."""
    with suppress(TypeError, OSError):
        status = os.stat(getattr(array, "filename", None))  # type: ignore[arg-type]  # noqa: PTH116
        if before is None or status.st_ino == before[0]:
            return status.st_ino, status.st_mtime_ns
    return before


def on_disk(chunks: Iterable[bytes], dtype: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """An array in a temporary file, for what may not fit into memory.

    It is written before it is mapped, so that a full disk is an error and not a crash.
    """
    with TemporaryFile() as file:
        try:
            file.writelines(chunks)
            file.flush()
        except OSError as error:
            raise OSError(error.errno, error.strerror, gettempdir()) from None
        return np.memmap(file, dtype, "r+", shape=shape)


# Which items belong to a split, and how candidates are drawn among them.


def rows_of(items: ItemSet, split: Split, by_class: bool) -> Indices:
    """A split has its share of each class's items, or else all the items of its share of classes.

    Hashes decide that, so it does not depend on the order of the items.
    """
    name, seed, sizes = split
    if items.splits and sizes != USUAL_SIZES:
        raise InputError(f"{items.source} has its own splits; leave out `split_sizes`")
    low, high = split.bounds
    names = text_hashes(items.classes or [""])
    of_classes = fixed_numbers(names.view("<u4").reshape(-1, 2), seed)
    classes = items.class_of[items.rows]
    if by_class and sizes[2]:
        count = len(of_classes)
        fewest = max(min(2, count // 3), 1)  # Two, so that there is a choice.
        held_out = [max(round(round(count * s, 9)), fewest) * bool(s) for s in sizes[:0:-1]]
        parts = np.searchsorted(np.cumsum(held_out), of_classes.argsort().argsort(), "right")
        return np.asarray(items.rows[parts[classes] == SPLITS[::-1].index(name)])
    rows = items.rows
    if items.splits:  # One that the user lacks takes its share of their training items.
        is_given = name in items.splits and name != "train"
        is_in = np.array(items.splits)[rows] == (name if is_given else "train")
        rows, classes = rows[is_in], classes[is_in]
        lacking = [other for other in SPLITS[1:] if other not in items.splits]
        if is_given or not lacking:
            return np.asarray(rows)
        edges = [0, *(1 - n / 10 for n in range(len(lacking), -1, -1))]
        low, high = edges[["train", *lacking].index(name) :][:2]
    order = np.lexsort((fixed_numbers(items.hashes[rows], seed), classes))
    classes = classes[order]
    ranks = np.arange(len(order)) - np.searchsorted(classes, classes)
    # The offset gives even a class of one item its chance of being held out.
    places = (ranks + of_classes[classes]) / np.bincount(classes)[classes]
    return np.sort(rows[order[(low <= places) & (places < high)]])


class Pool:
    """The items of one split, in the groups that candidates are drawn from or stand for.

    Args:
        rows: The items.
        groups: Each one's group.
        least: Groups with fewer items are left out.

    Attributes:
        rows: The items that are left, group by group.
        starts: Where each group begins in `rows`.
        sizes: Of each group.
    """

    def __init__(self, rows: Indices, groups: Indices, least: int) -> None:
        order = groups.argsort(kind="stable")
        order = order[np.bincount(groups)[groups[order]] >= least]
        self.rows = rows[order]
        _, self.starts, self.sizes = np.unique(groups[order], return_index=True, return_counts=True)

    def group_at(self, places: Indices) -> Indices:
        """The group of some places in `rows`."""
        return np.asarray(np.searchsorted(self.starts, places, "right") - 1)


def different_numbers(limits: Indices, count: int, rng: np.random.Generator) -> Indices:
    """For each limit, `count` different numbers below it. Every such sequence is equally likely."""
    numbers = np.zeros((len(limits), count), np.intp)
    is_tight = limits <= 4 * count
    if is_tight.any():
        keys = rng.random((is_tight.sum(), limits[is_tight].max()))
        keys += np.arange(keys.shape[1]) >= limits[is_tight, None]
        numbers[is_tight] = keys.argsort(axis=1)[:, :count]
    rows = np.flatnonzero(~is_tight)
    numbers[rows] = rng.integers(limits[rows, None], size=(len(rows), count))
    while len(rows):  # A number that repeats an earlier one is drawn again.
        order = numbers[rows].argsort(axis=1, kind="stable")
        owners, ranks = np.nonzero(np.diff(np.take_along_axis(numbers[rows], order, axis=1)) == 0)
        numbers[rows[owners], order[owners, ranks + 1]] = rng.integers(limits[rows[owners]])
        rows = rows[np.unique(owners)]
    return numbers
