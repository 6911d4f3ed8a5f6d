"""An episode as plain data for drawing, and the moments that animate it."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from .base import World

FRAMES_A_MOVE = 5


class Moment(NamedTuple):
    """How much of a scene is in view."""

    words: int
    moves: float
    verdict: bool


class Replay(NamedTuple):
    """The states of a `GroundedWorld`'s episode, as records: at its start, and after each move."""

    dtype: np.dtype[np.void]
    states: tuple[bytes, ...]


@dataclass(frozen=True)
class Scene:
    """A target, and what has been said and walked so far."""

    language: str
    world: "World"
    target: tuple[str, ...]
    words: tuple[str, ...]
    word_segments: tuple[int, ...]
    """The segment that each word is about, from 0, or -1 if that is not known."""
    moves: tuple[str, ...]
    spoken: bool
    over: bool
    success: bool
    misheard: tuple[str, ...] | None = None
    """What the Listener heard, if the channel changed the utterance."""
    secret: bool = False
    """Hide all that would give the target away, for a person who plays the Listener."""
    footnote: str = ""
    one_sided: bool = False
    """Whether the target or the moves were taken out, so that the two cannot be compared."""
    situation: Hashable = None
    """In a grounded world, its own record of the episode up to the end of these moves."""
    mishap: str = ""
    """How a move lost the episode, if one did."""
    earlier: tuple["Scene", ...] = ()
    """The rounds before this one."""
    report: tuple[str, ...] | None = None
    """What the Listener said first, in a two-way maze."""
    report_misheard: tuple[str, ...] | None = None
    """What the Speaker heard, if the channel changed the report."""
    reporting: bool = False
    viewer: str | None = None
    """The role whose view of a grounded world is shown. By default all of it is."""
    candidates: tuple[tuple[str, ...], ...] = ()
    """In the referential game, what the Listener picks among. Its pick is `moves`."""
    is_candidate: bool = False
    """Whether this scene only shows one of those, as its target, in a small box."""
    glosses: tuple[str, ...] = ()
    """What to write under each word, in a few lines."""
    prompt: str = ""
    """Takes the place of the status, while a person types."""

    @property
    def rounds(self) -> tuple["Scene", ...]:
        """A scene for each round so far."""
        return (*self.earlier, self)

    @property
    def right(self) -> int:
        """How many moves were made before the first wrong one."""
        pairs = enumerate(zip(self.moves, self.target, strict=False))
        return next((i for i, (a, b) in pairs if a != b), min(len(self.moves), len(self.target)))

    @property
    def now(self) -> Moment:
        """Everything that has happened."""
        return Moment(len(self.words), len(self.moves), self.over)

    def state(self, moment: Moment) -> dict[str, NDArray[Any]]:
        """In a `GroundedWorld`, the episode's state at some moment."""
        assert isinstance(self.situation, Replay)
        ahead = len(self.moves) - round(moment.moves)
        record = np.frombuffer(self.situation.states[-1 - ahead], self.situation.dtype)
        return {name: np.array(record[name][0]) for name in record.dtype.names or ()}

    def status(self, moment: Moment) -> str:
        """Whose turn it is, or how the episode ended."""
        if self.prompt or self.reporting:
            return self.prompt or "The Listener is saying what it sees"
        if not moment.verdict:
            speaking = moment.words < len(self.words) or not self.spoken
            verb = "pick" if self.candidates else self.world.verb
            return "The Speaker is talking" if speaking else f"The Listener is {verb}ing"
        step = self.right
        if self.success:
            return "Success"
        if self.situation is not None:
            return f"Failure: {self.mishap or 'the last walk did not end on the goal'}"
        if self.one_sided or self.candidates or not self.world.is_exact:
            return "Failure"
        walked, wanted = (
            part[step] if step < len(part) else "stop" for part in (self.moves, self.target)
        )
        return f"Wrong at step {step + 1}: {walked} instead of {wanted}"

    def moments(self, since: Moment) -> Iterator[tuple[Moment, float]]:
        """The frames from `since` to now, each with its duration as a share of a move's."""
        for words in range(since.words + 1, len(self.words) + 1):
            yield Moment(words, 0, False), 0.8
        moves = 0 if self.candidates else len(self.moves)  # A pick is made at once.
        for frame in range(int(since.moves) * FRAMES_A_MOVE, moves * FRAMES_A_MOVE):
            yield Moment(len(self.words), (frame + 1) / FRAMES_A_MOVE, False), 1 / FRAMES_A_MOVE
        if self.over and not since.verdict:
            yield self.now, 4
