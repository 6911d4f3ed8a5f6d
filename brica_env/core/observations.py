"""The modes of `observation`: a role's view as floats, named parts, token ids, text or pixels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from string import ascii_lowercase, digits
from typing import Any, NamedTuple, NoReturn

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import create_shared_memory
from numpy.typing import NDArray

from ..arrays import Tokens, as_array
from ..errors import InputError
from .game import Game, View
from .parts import Block, Cells, Part, Symbols
from .state import LISTENER, SPEAKER

TILE = 8
SMALLEST_TILE = 3
"""In pixels. A smaller one could not show the goal's frame around its object."""
SMALLEST_IMAGE = 36
"""In pixels. The usual Atari CNN cannot take less, so a small view gets larger tiles."""
MOST_WHOLE = 2**31 - 2


def _floats(shape: tuple[int, ...], is_bounded: bool) -> spaces.Box:
    low, high = (0, 1) if is_bounded else (-math.inf, math.inf)
    return spaces.Box(low, high, shape, np.float32)


class Decoded(NamedTuple):
    """An observation, or a batch of them, as token ids with 0 in the empty places."""

    trajectory: Tokens
    """The Speaker's target, or the Listener's own moves."""
    utterance: Tokens
    """The Speaker's own words, or what the Listener heard."""


class Encoder(ABC):
    """One of the modes.

    Attributes:
        parts: By role, what it sees.
        size: About how many numbers an observation holds.
    """

    size: int

    def __init__(self, parts: Sequence[Mapping[str, Part]]) -> None:
        self.parts = parts
        sides = (parts[SPEAKER][name] for name in Decoded._fields)
        self._is_bounded = all(part.is_bounded for own in parts for part in own.values())
        self._sides = [side for side in sides if isinstance(side, Symbols)]

    @abstractmethod
    def space(self, role: int) -> "spaces.Space[Any]":
        """The space of one observation."""

    @abstractmethod
    def encode(self, view: View, role: int) -> Any:
        """An observation for each episode."""

    @abstractmethod
    def fits(self, observation: Any) -> bool:
        """Whether something can be an observation of this game and mode, or a batch of them."""

    @abstractmethod
    def decode(self, observation: Any) -> Decoded:
        """The token ids in an observation or a batch of them."""


class Flat(Encoder):
    """The parts end to end. Zeros follow the shorter role's, so that both have the same space.

    Attributes:
        places: By role, the columns of each part.
    """

    dtype: type[np.generic]

    def __init__(self, parts: Sequence[Mapping[str, Part]]) -> None:
        super().__init__(parts)
        edges = [list(accumulate(map(self._width, own.values()), initial=0)) for own in parts]
        self.places = [
            dict(zip(own, map(slice, starts, starts[1:]), strict=True))
            for own, starts in zip(parts, edges, strict=True)
        ]
        self._used = [starts[-1] for starts in edges]
        self.size = max(self._used)

    @abstractmethod
    def _width(self, part: Part) -> int: ...

    @abstractmethod
    def _write(self, part: Part, block: NDArray[Any], values: NDArray[Any]) -> None: ...

    def encode(self, view: View, role: int) -> NDArray[Any]:
        observations = np.empty((len(view["role"]), self.size), self.dtype)
        for name, part in self.parts[role].items():
            self._write(part, observations[:, self.places[role][name]], view[name])
        if self._used[role] < self.size:
            observations[:, self._used[role] :] = 0
        return observations

    def fits(self, observation: Any) -> bool:
        array = as_array(observation)
        return array.dtype.kind not in "UO" and array.shape[-1:] == (self.size,)

    def decode(self, observation: Any) -> Decoded:
        array = as_array(observation)
        return Decoded(*(array[..., self.places[SPEAKER][name]] for name in Decoded._fields))


class OneHot(Flat):
    """A vector of floats. They are from 0 to 1, but for the numbers of a user's world."""

    dtype = np.float32

    def _width(self, part: Part) -> int:
        return part.size

    def _write(self, part: Part, block: Block, values: NDArray[Any]) -> None:
        part.write(block, values)

    def space(self, role: int) -> spaces.Box:
        return _floats((self.size,), self._is_bounded)

    def decode(self, observation: Any) -> Decoded:
        blocks = zip(self._sides, super().decode(observation), strict=True)
        return Decoded(*(side.read(b.reshape(*b.shape[:-1], *side.shape)) for side, b in blocks))


class TokenIds(Flat):
    """A vector of integers."""

    dtype = np.int32

    def _width(self, part: Part) -> int:
        return part.count

    def _write(self, part: Part, block: Tokens, values: NDArray[Any]) -> None:
        if values.ndim == 1:
            block[:, 0] = values
        else:
            block[:] = values.reshape(block.shape)

    def space(self, role: int) -> spaces.Box:
        if not self._is_bounded:
            return spaces.Box(-MOST_WHOLE, MOST_WHOLE, (self.size,), np.int32)
        highest = max(part.highest for own in self.parts for part in own.values())
        return spaces.Box(0, highest, (self.size,), np.int32)

    def decode(self, observation: Any) -> Decoded:
        return super().decode(as_array(observation).astype(np.int32))


class Named(Encoder):
    """A dict of the one-hot vector's parts, each in its own shape."""

    def __init__(self, parts: Sequence[Mapping[str, Part]]) -> None:
        super().__init__([{name: p for name, p in own.items() if p.text_size} for own in parts])
        self.size = max(sum(part.size for part in own.values()) for own in parts)

    def space(self, role: int) -> spaces.Dict:
        parts = self.parts[role].items()
        return spaces.Dict([(name, _floats(p.shape, p.is_bounded)) for name, p in parts])

    def encode(self, view: View, role: int) -> dict[str, Block]:
        observations = {}
        for name, part in self.parts[role].items():
            block = np.empty((len(view[name]), part.size), np.float32)
            part.write(block, view[name])
            observations[name] = block.reshape(len(block), *part.shape)
        return observations

    def fits(self, observation: Any) -> bool:
        return isinstance(observation, Mapping) and all(
            np.shape(observation.get(name, 0))[-2:] == side.shape
            for name, side in zip(Decoded._fields, self._sides, strict=True)
        )

    def decode(self, observation: Mapping[str, Any]) -> Decoded:
        sides = zip(Decoded._fields, self._sides, strict=True)
        return Decoded(*(side.read(as_array(observation[name])) for name, side in sides))


class TextSpace(spaces.Text):
    """Gymnasium reads shared text only once, so its asynchronous workers must not share this."""


@create_shared_memory.register(TextSpace)
def _refuse_shared_memory(space: TextSpace, n: int = 1, ctx: object = None) -> NoReturn:
    raise InputError(
        "text cannot pass through Gymnasium's shared memory; give make_vec"
        " vector_kwargs=dict(shared_memory=False), or leave out vectorization_mode"
    )


class Text(Encoder):
    """The lines of each part. A batch is a tuple of strings."""

    def __init__(self, parts: Sequence[Mapping[str, Part]]) -> None:
        super().__init__(parts)
        self.size = max(sum(part.text_size + 1 for part in own.values()) for own in parts)

    def space(self, role: int) -> TextSpace:
        own = "".join(part.characters for own in self.parts for part in own.values())
        characters = {*ascii_lowercase, *digits, *":\n ", *own}
        return TextSpace(self.size, charset="".join(sorted(characters)))

    def encode(self, view: View, role: int) -> tuple[str, ...]:
        parts = self.parts[role].items()
        columns = (part.texts(view[name]) for name, part in parts if part.text_size)
        return tuple(map("\n".join, zip(*columns, strict=True)))

    def fits(self, observation: Any) -> bool:
        return not isinstance(observation, Mapping) and as_array(observation).dtype.kind in "UO"

    def decode(self, observation: str | Sequence[str]) -> Decoded:
        if isinstance(observation, str):
            return Decoded(*(side[0] for side in self.decode([observation])))
        sides = []
        for name, side in zip(Decoded._fields, self._sides, strict=True):
            line = list(self.parts[SPEAKER]).index(name)
            values = [text.split("\n")[line].partition(":")[2] for text in observation]
            output = side.output
            sides.append(output.fitted(output.vocabulary.encode(values, output.symbols)))
        return Decoded(*sides)


class Pixels(Encoder):
    """A dict: "image" shows the cells that a role sees, and "vector" is the rest, one-hot.

    With an `image_size`, tiles are as large as fit, and a black border fills the picture up.
    """

    def __init__(self, parts: Sequence[Mapping[str, Part]], image_size: int | None) -> None:
        super().__init__(parts)
        self._cells = [cells for own in parts if isinstance(cells := own.get("cells"), Cells)]
        if not self._cells:
            raise InputError("`observation='pixels'` is an option of the maze alone; leave it out")
        self._rest = OneHot([{k: p for k, p in own.items() if k != "cells"} for own in parts])
        least = SMALLEST_TILE * max(cells.side for cells in self._cells)
        if image_size and image_size < least:
            raise InputError(
                f"the cells would be too small to tell apart; give `image_size={least}`"
            )
        self.tiles = []
        self._sizes = []
        for cells in self._cells:
            usual = max(TILE, math.ceil(SMALLEST_IMAGE / cells.side))
            self.tiles.append(cells.tiles(image_size // cells.side if image_size else usual))
            self._sizes.append([image_size or usual * count for count in cells.shape[:2]])
        self.size = max(map(math.prod, self._sizes))

    def space(self, role: int) -> spaces.Dict:
        image = spaces.Box(0, 255, (*self._sizes[role], 3), np.uint8)
        return spaces.Dict(image=image, vector=self._rest.space(role))

    def encode(self, view: View, role: int) -> dict[str, Any]:
        height, width = self._cells[role].shape[:2]
        codes, pixels = self.tiles[role].shape[:2]
        # Taking each row of pixels in the order of the image saves a transposed copy.
        cells = view["cells"].astype(np.intp).reshape(-1, height, 1, width)
        rows = cells * pixels + np.arange(pixels)[:, None]
        image = self.tiles[role].reshape(codes * pixels, -1).take(rows, axis=0)
        image = image.reshape(-1, height * pixels, width * pixels, 3)
        spare = [size - own for size, own in zip(self._sizes[role], image.shape[1:], strict=False)]
        if any(spare):
            image = np.pad(image, [(0, 0), *((n // 2, n - n // 2) for n in spare), (0, 0)])
        return {"image": image, "vector": self._rest.encode(view, role)}

    def fits(self, observation: Any) -> bool:
        return isinstance(observation, Mapping) and self._rest.fits(observation.get("vector", 0))

    def decode(self, observation: Mapping[str, Any]) -> Decoded:
        return self._rest.decode(observation["vector"])


def encoder_for(rules: Game, mode: str | None = None) -> Encoder:
    """The encoder of a mode. By default it is the one that the game's `observation` names."""
    parts = [rules.parts(role) for role in (SPEAKER, LISTENER)]
    mode = mode or rules.spec.observation
    if mode == "pixels":
        return Pixels(parts, rules.spec.image_size)
    fractions = [name for own in parts for name, part in own.items() if not part.is_whole]
    if mode == "tokens" and fractions:
        raise InputError(
            f"{fractions[0]!r} has floats, which are no tokens; use another `observation`"
        )
    others: dict[str, Callable[[Any], Encoder]] = {"dict": Named, "tokens": TokenIds, "text": Text}
    return others.get(mode, OneHot)(parts)


def row_of(observations: Any, row: int) -> Any:
    """One episode's observation, from a batch in any mode."""
    if isinstance(observations, dict):
        return {key: batch[row] for key, batch in observations.items()}
    return observations[row]
