"""The encodings of a role's view: one-hot vectors, token ids, text and pixels."""

import math
from collections.abc import Callable, Mapping, Sequence
from string import ascii_lowercase, digits
from typing import Any, NoReturn, Protocol

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import create_shared_memory

from ..arrays import Tokens, widen
from ..errors import InputError
from .one_hot import OneHot
from .rules import Rules
from .spec import ROLE_NAMES
from .views import Decoded, Surroundings, View

TOKEN_HEADER = 3
TILE = 8
SMALLEST_IMAGE = 36
"""In pixels. The usual Atari CNN cannot take less, so a small view gets larger tiles."""


class Encoder(Protocol):
    """One of the modes of `observation`. Except in pixels, both roles have the same space."""

    size: int
    """About how many numbers an observation holds."""

    def space(self, role: int) -> "spaces.Space[Any]":
        """The space of one observation."""

    def encode(self, view: View) -> Any:
        """An observation for each episode."""

    def decode(self, observation: Any) -> Decoded:
        """The token ids in an observation or a batch of them."""


def encoder_for(rules: Rules) -> Encoder:
    """The encoder that the game's `observation` names."""
    kinds: dict[str, Callable[[Rules], Encoder]] = {
        "onehot": OneHot,
        "tokens": TokenIds,
        "text": Text,
        "pixels": Pixels,
    }
    return kinds[rules.spec.observation](rules)


def row_of(observations: Any, row: int) -> Any:
    """One episode's observation, from a batch in any mode."""
    if isinstance(observations, dict):
        return {key: batch[row] for key, batch in observations.items()}
    return observations[row]


class TokenIds:
    """A vector of integers: the role, its turn, its steps, the trajectory and the utterance.

    A grounded world adds the round, the steps left for the report, the report and the cells. The
    referential game adds each candidate.
    """

    def __init__(self, rules: Rules) -> None:
        self._words_start = TOKEN_HEADER + rules.moves.limit
        self.size = self._words_stop = self._words_start + rules.words.limit
        self._highest = max(len(rules.language.vocabulary) - 1, *(o.limit for o in rules.outputs))
        self.size += (rules.spec.candidates or 0) * rules.moves.limit
        if rules.grounded:
            self.size += 2 + rules.reports.limit + max(rules.grounded.sides) ** 2
            self._highest = max(self._highest, rules.rounds, len(rules.grounded.cell_letters) - 1)

    def space(self, role: int) -> "spaces.Space[Any]":
        return spaces.Box(0, self._highest, (self.size,), np.int32)

    def encode(self, view: View) -> Tokens:
        observations = np.empty((len(view.steps), self.size), np.int32)
        observations[:, 0] = view.role
        observations[:, 1] = view.my_turn
        observations[:, 2] = view.steps
        observations[:, TOKEN_HEADER : self._words_start] = view.trajectory
        observations[:, self._words_start : self._words_stop] = view.utterance
        if view.surroundings:
            rest = np.column_stack(view.surroundings)
            stop = self._words_stop + rest.shape[1]
            observations[:, self._words_stop : stop] = rest
            observations[:, stop:] = 0
        if view.candidates is not None:
            observations[:, self._words_stop :] = view.candidates.reshape(len(observations), -1)
        return observations

    def decode(self, observation: Tokens) -> Decoded:
        ids = np.array(observation, np.int32)[..., : self._words_stop]
        return Decoded(ids[..., TOKEN_HEADER : self._words_start], ids[..., self._words_start :])


class TextSpace(spaces.Text):
    """Gymnasium reads shared text only once, so its asynchronous workers must not share this."""


@create_shared_memory.register(TextSpace)
def _refuse_shared_memory(space: TextSpace, n: int = 1, ctx: object = None) -> NoReturn:
    raise InputError(
        "text cannot pass through Gymnasium's shared memory; give make_vec"
        " vector_kwargs=dict(shared_memory=False), or leave out vectorization_mode"
    )


class Text:
    """Lines of a name, a colon and a value, and then any cells. A batch is a tuple of strings."""

    NAMES = ("target", "said"), ("walked", "heard")
    """By role, what it calls the trajectory and the utterance."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._vocabulary = rules.language.vocabulary
        self._symbols = self._vocabulary.symbols + rules.reports.vocabulary.symbols
        longest = max(map(len, self._symbols))
        self.size = 100 + (longest + 1) * sum(output.limit for output in rules.outputs)
        if rules.candidates:
            self.size += (rules.candidates.count + 1) * (20 + (longest + 1) * rules.moves.limit)
        self._letters = rules.grounded.cell_letters if rules.grounded else ""
        if rules.grounded:
            self.size += 100 + 2 * max(rules.grounded.sides) ** 2

    def space(self, role: int) -> "spaces.Space[Any]":
        characters = {*ascii_lowercase, *digits, *":\n ", *"".join(self._symbols), *self._letters}
        return TextSpace(self.size, charset="".join(sorted(characters)))

    def encode(self, view: View) -> tuple[str, ...]:
        first, second = self.NAMES[view.role]
        texts = map(self._vocabulary.decode, (view.trajectory, view.utterance))
        rests = self._described(view.surroundings) if view.surroundings else [""] * len(view.steps)
        if view.candidates is not None and view.role:
            rows = map(self._vocabulary.decode, view.candidates)
            rests = ["".join(f"\ncandidate {n}: {c}" for n, c in enumerate(row, 1)) for row in rows]
        return tuple(
            f"role: {ROLE_NAMES[view.role]}\n"
            f"my turn: {'yes' if my_turn else 'no'}\n"
            f"steps: {steps} of {self._rules.outputs[view.role].limit}\n"
            f"{first}: {trajectory}\n"
            f"{second}: {utterance}{rest}"
            for my_turn, steps, trajectory, utterance, rest in zip(
                view.my_turn, view.steps, *texts, rests, strict=True
            )
        )

    def _described(self, seen: Surroundings) -> list[str]:
        side = math.isqrt(seen.cells.shape[1])
        maps = np.array(list(self._letters))[seen.cells].reshape(-1, side, side).tolist()
        reports = self._rules.reports.vocabulary.decode(seen.report)
        texts = []
        for past, steps, report, rows in zip(*seen[:2], reports, maps, strict=True):
            lines = ["", f"round: {past + 1} of {self._rules.rounds}"]
            if self._rules.reports.limit:
                lines += [f"steps left to report: {steps}", f"report: {report}"]
            texts.append("\n".join([*lines, "sees:", *map(" ".join, rows)]))
        return texts

    def decode(self, observation: str | Sequence[str]) -> Decoded:
        if isinstance(observation, str):
            return Decoded(*(side[0] for side in self.decode([observation])))
        sides = []
        for line, output in enumerate((self._rules.moves, self._rules.words), 3):
            values = [text.split("\n")[line].partition(":")[2] for text in observation]
            sides.append(widen(self._vocabulary.encode(values, output.symbols), output.limit))
        return Decoded(*sides)


class Pixels:
    """A dict: "image" shows the cells that a role sees, and "vector" is the rest, one-hot."""

    def __init__(self, rules: Rules) -> None:
        assert rules.grounded
        self._rest = OneHot(rules, with_cells=False)
        self._sides = rules.grounded.sides
        sizes = (max(TILE, math.ceil(SMALLEST_IMAGE / side)) for side in self._sides)
        self._tiles = [rules.grounded.tiles(pixels) for pixels in sizes]
        self.size = max(self._shape(role)[0] for role in (0, 1)) ** 2

    def _shape(self, role: int) -> tuple[int, int, int]:
        pixels = self._sides[role] * self._tiles[role].shape[1]
        return pixels, pixels, 3

    def space(self, role: int) -> "spaces.Space[Any]":
        image = spaces.Box(0, 255, self._shape(role), np.uint8)
        return spaces.Dict(image=image, vector=self._rest.space(role))

    def encode(self, view: View) -> dict[str, Any]:
        assert view.surroundings
        side = self._sides[view.role]
        codes, pixels = self._tiles[view.role].shape[:2]
        # Taking each row of pixels in the order of the image saves a transposed copy.
        cells = view.surroundings.cells.astype(np.intp).reshape(-1, side, 1, side)
        rows = cells * pixels + np.arange(pixels)[:, None]
        image = self._tiles[view.role].reshape(codes * pixels, -1).take(rows, axis=0)
        image = image.reshape(-1, *self._shape(view.role))
        return {"image": image, "vector": self._rest.encode(view)}

    def decode(self, observation: Mapping[str, Any]) -> Decoded:
        return self._rest.decode(observation["vector"])
