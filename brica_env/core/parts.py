"""The parts of what a role sees. Each knows its one-hot form and its lines of text."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Tokens
from ..worlds.grounded.world import numbers_text
from ..worlds.items.views import Views
from ..worlds.maze.tiles import TileSet
from .state import FIRST_ACTION, ROLE_NAMES, Output

Block = NDArray[np.float32]
"""[episodes, size]: the columns of a one-hot observation that hold one part."""
FEW_SYMBOLS = 32


class Part(ABC):
    """Some numbers for each episode.

    Attributes:
        count: How many numbers an episode has.
        highest: The greatest that one can be.
        is_bounded: Whether they are from 0 to `highest`, and their one-hot form from 0 to 1.
        is_whole: Whether they are whole numbers.
        shape: That of its one-hot form.
        characters: Any that its text can have, besides small letters and digits.
        text_size: The most characters in its text. With 0, the part is left out of texts and dicts.
    """

    count = 1
    highest: int
    is_bounded = True
    is_whole = True
    shape: tuple[int, ...]
    characters = ""
    text_size: int

    @property
    def size(self) -> int:
        """The floats in its one-hot form."""
        return prod(self.shape)

    @abstractmethod
    def write(self, block: Block, values: NDArray[Any]) -> None:
        """Fill a block with the one-hot form."""

    @abstractmethod
    def texts(self, values: NDArray[Any]) -> list[str]:
        """For each episode, one or more lines."""


class Count(Part):
    """A number from 0, with a line of text for each value. As a float it is a share of the last."""

    shape: tuple[int, ...] = (1,)

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self.highest = len(lines) - 1
        self.text_size = max(map(len, lines))

    def write(self, block: Block, values: NDArray[Any]) -> None:
        block[:, 0] = values / self.highest

    def texts(self, values: NDArray[Any]) -> list[str]:
        return [self._lines[value] for value in values.tolist()]


class OwnRole(Count):
    """Which role this is."""

    shape = (2,)

    def __init__(self, role: int) -> None:
        super().__init__([f"role: {name}" for name in ROLE_NAMES])
        self._role = role

    def write(self, block: Block, values: NDArray[Any]) -> None:
        block[:, self._role] = 1
        block[:, 1 - self._role] = 0


class Symbols(Part):
    """A sequence of an output's symbols or, with `sequences`, a numbered list of several."""

    def __init__(self, label: str, output: Output, sequences: int | None = None) -> None:
        self.output = output
        self._labels = [f"{label} {n + 1}" for n in range(sequences)] if sequences else [label]
        self._width = len(output.symbols)
        self.count = len(self._labels) * output.limit
        self.highest = len(output.vocabulary) - 1
        self.shape = (*([sequences] if sequences else []), output.limit, self._width)
        names = output.vocabulary.symbols
        self.characters = "".join(names)
        longest = max(map(len, names), default=0)
        self.text_size = self.count and 20 * len(self._labels) + self.count * (longest + 1)
        self._table: Block | None = None
        """Each token's one-hot vector. Looking those up is the faster way while they are short."""
        if self._width <= FEW_SYMBOLS:
            self._table = (output.columns[:, None] == np.arange(self._width)).astype(np.float32)

    def write(self, block: Block, values: NDArray[Any]) -> None:
        if self._table is not None:
            block[:] = self._table.take(values, axis=0).reshape(block.shape)
            return
        block[:] = 0
        tokens = values.reshape(len(block), self.count)
        rows, places = np.nonzero(tokens)
        block[rows, places * self._width + self.output.columns[tokens[rows, places]]] = 1

    def read(self, hot: NDArray[Any]) -> Tokens:
        """The tokens of [..., limit, symbols] one-hot vectors."""
        return np.asarray(self.output.tokens[FIRST_ACTION + hot.argmax(axis=-1)] * hot.any(axis=-1))

    def texts(self, values: NDArray[Any]) -> list[str]:
        texts = iter(self.output.vocabulary.decode(values.reshape(-1, self.output.limit)))
        return ["\n".join(f"{label}: {next(texts)}" for label in self._labels) for _ in values]


class Cells(Part):
    """A maze's cells, row by row from the top. `side` is the longer of the rows and columns."""

    def __init__(self, grid: tuple[int, int], tiles: TileSet) -> None:
        self.side = max(grid)
        self.features = tiles.features
        self.tiles = tiles.pictures
        self._letters = np.array(tiles.letters)
        self._width = max(map(len, tiles.letters))
        self.characters = "".join(tiles.letters)
        self.count = prod(grid)
        self.highest = len(tiles.letters) - 1
        self.shape = *grid, tiles.features.shape[1]
        self.text_size = 10 + (self._width + 1) * self.count

    def write(self, block: Block, values: NDArray[Any]) -> None:
        block[:] = self.features.take(values, axis=0).reshape(block.shape)

    def texts(self, values: NDArray[Any]) -> list[str]:
        letters = np.char.ljust(self._letters, self._width)
        maps = letters[values].reshape(-1, *self.shape[:2])
        return ["\n".join(["sees:", *map(" ".join, rows)]) for rows in maps.tolist()]


class Things(Part):
    """A list of at most `count` of a maze's tiles, each with a flag for every word of the names."""

    def __init__(self, label: str, count: int, tiles: TileSet) -> None:
        self._label = label
        self._names = tiles.names
        self.features = tiles.features[: tiles.kinds, 1:-2]
        self.characters = "".join(tiles.names) + ","
        self.count = count
        self.highest = tiles.kinds - 1
        self.shape = count, len(tiles.words)
        self.text_size = 10 + count * (max(map(len, tiles.names)) + 2)

    def write(self, block: Block, values: NDArray[Any]) -> None:
        block[:] = self.features.take(values, axis=0).reshape(block.shape)

    def texts(self, values: NDArray[Any]) -> list[str]:
        lists = (", ".join(self._names[kind] for kind in row if kind) for row in values.tolist())
        return [f"{self._label}: {names}" for names in lists]


class Numbers(Part):
    """An array that a user's world lets a role perceive, as it is. `form` is an empty batch."""

    def __init__(self, label: str, form: NDArray[Any]) -> None:
        self._label = label
        self.is_whole = form.dtype.kind != "f"
        self.is_bounded = form.dtype == bool
        self.shape = form.shape[1:] or (1,)
        self.count = self.size
        self.highest = 1
        self.characters = label + "+-."
        self.text_size = len(label) + 2 + 14 * self.count

    def write(self, block: Block, values: NDArray[Any]) -> None:
        block[:] = values.reshape(block.shape)

    def texts(self, values: NDArray[Any]) -> list[str]:
        return [f"{self._label}: {numbers_text(row)}" for row in values]


class ItemViews(Part):
    """One of a user's items or, with `count`, a numbered list of several.

    Its numbers only say which they are, and a role is shown what `views` makes of those.
    """

    is_whole = is_bounded = False
    highest = 1
    characters = "+-."

    def __init__(self, label: str, views: Views, count: int | None = None) -> None:
        self.views = views
        self._labels = [f"{label} {n + 1}" for n in range(count)] if count else [label]
        self.count = len(self._labels) + 1
        self.shape = (*([count] if count else []), *views.items.shape)
        self.text_size = 20 * len(self._labels) + 14 * self.size

    def write(self, block: Block, values: NDArray[Any]) -> None:
        block[:] = self.views.seen(values).reshape(block.shape)

    def texts(self, values: NDArray[Any]) -> list[str]:
        lists = (
            zip(self._labels, map(numbers_text, own), strict=True)
            for own in self.views.seen(values)
        )
        return ["\n".join(f"{label}: {text}" for label, text in own) for own in lists]
