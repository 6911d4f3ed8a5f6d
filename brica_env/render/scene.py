"""An episode as plain data for drawing, and the moments that animate it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..arrays import Tokens
from ..grammar import segment_of
from ..task import Language
from ..trajectories import MOVES
from .poses import DEEDS

FRAMES_A_MOVE = 5


class Moment(NamedTuple):
    """How much of a scene is in view."""

    words: int
    moves: float
    verdict: bool


@dataclass(frozen=True)
class Scene:
    """A target, and what has been said and walked so far."""

    language: str
    target: tuple[str, ...]
    words: tuple[str, ...]
    word_segments: tuple[int, ...]
    """The segment that each word is about, from 0, or -1 if that is not known."""
    moves: tuple[str, ...]
    spoken: bool
    over: bool
    misheard: tuple[str, ...] | None = None
    """What the Listener heard, if the channel changed the utterance."""
    secret: bool = False
    """Hide all that would give the target away, for a person who plays the Listener."""
    footnote: str = ""

    @classmethod
    def of(
        cls,
        language: Language,
        target: Tokens,
        words: Tokens,
        moves: Tokens,
        heard: Tokens,
        spoken: object,
        over: object,
    ) -> "Scene":
        """From four rows of token ids."""
        walk, said, walked, received = (
            tuple(language.vocabulary.names(row)) for row in (target, words, moves, heard)
        )
        segments = [-1] * len(said)
        if said and (alignment := language.align(target[None], words[None])) is not None:
            segments = segment_of(alignment.slots[0, : len(said)]).tolist()
        misheard = received if spoken and received != said else None
        return cls(
            language.name, walk, said, tuple(segments), walked, bool(spoken), bool(over), misheard
        )

    @property
    def on_grid(self) -> bool:
        """Whether the actions are moves that can be drawn on a grid."""
        return all(action in MOVES for action in self.target + self.moves)

    @property
    def on_stage(self) -> bool:
        """Whether the actions are SCAN's, for an agent with a heading."""
        return all(action in DEEDS for action in self.target + self.moves)

    @property
    def step_segments(self) -> list[int]:
        """The segment of each step of the target."""
        return [0, *accumulate(int(a != b) for a, b in pairwise(self.target))]

    @property
    def right(self) -> int:
        """How many moves were made before the first wrong one."""
        pairs = enumerate(zip(self.moves, self.target, strict=False))
        return next((i for i, (a, b) in pairs if a != b), min(len(self.moves), len(self.target)))

    @property
    def success(self) -> bool:
        return self.over and self.moves == self.target

    @property
    def now(self) -> Moment:
        """Everything that has happened."""
        return Moment(len(self.words), len(self.moves), self.over)

    def status(self, moment: Moment) -> str:
        """Whose turn it is, or how the episode ended."""
        if not moment.verdict:
            speaking = moment.words < len(self.words) or not self.spoken
            return "The Speaker is talking" if speaking else "The Listener is walking"
        step = self.right
        if self.success:
            return "Success"
        walked, wanted = (
            part[step] if step < len(part) else "stop" for part in (self.moves, self.target)
        )
        return f"Wrong at step {step + 1}: {walked} instead of {wanted}"

    def moments(self, since: Moment) -> Iterator[tuple[Moment, float]]:
        """The frames from `since` to now, each with its duration as a share of a move's."""
        for words in range(since.words + 1, len(self.words) + 1):
            yield Moment(words, 0, False), 0.8
        for frame in range(int(since.moves) * FRAMES_A_MOVE, len(self.moves) * FRAMES_A_MOVE):
            yield Moment(len(self.words), (frame + 1) / FRAMES_A_MOVE, False), 1 / FRAMES_A_MOVE
        if self.over and not since.verdict:
            yield self.now, 4
