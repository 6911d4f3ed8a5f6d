"""The record of played episodes, which evaluating, drawing, exporting and training all read."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Floats, Indices, Mask, Tokens, lengths
from ..vocabulary import Vocabulary
from ..worlds.perceived import Situations
from .game import Game
from .pressures import origins_of
from .spec import GameSpec
from .state import GameState


class Steps(NamedTuple):
    """What one role saw and did, as [steps, episodes, ...] arrays.

    Attributes:
        observations: In the game's mode, with one more at the end. It is a list of batches.
        turns: Whose turn it was at each of those observations.
        acted: Where the role was to act. Elsewhere the episode had ended, or it had to wait.
        actions: Its actions.
        rewards: What was earned from each of those actions until its next.
    """

    observations: list[Any]
    turns: Indices
    acted: Mask
    actions: Indices
    rewards: Floats


@dataclass(frozen=True, eq=False)
class Round:
    """What was meant, said, heard and done, as token ids that are padded with 0.

    Attributes:
        targets: What the Listener was to walk. In a maze it is the teacher's route.
        said: The Speaker's words.
        heard: Those words as they reached the Listener.
        walked: The Listener's moves or, in the referential game, the candidate that it picked.
        reports: The Listener's words, in a two-way maze.
        reports_heard: Those words as they reached the Speaker.
    """

    targets: Tokens
    said: Tokens
    heard: Tokens
    walked: Tokens
    reports: Tokens
    reports_heard: Tokens


@dataclass(frozen=True, eq=False)
class Episodes(Round):
    """Played episodes, as NumPy arrays with a row for each.

    `targets`, `said`, `heard`, `walked`, `reports` and `reports_heard` are [episodes, length] token
    ids of the last round, and `by_round` has those of every round.

    Attributes:
        game: What was played.
        success: Whether each episode was won.
        rewards: The sum of the rewards that an environment would have paid.
        word_costs: What one word cost.
        distances: The fewest moves that each episode needed.
        last_round: The number of its last round, from 0.
        origins: For each heard word, the place where it was said, or -1 if the channel made it.
        situations: What there was to see at the start, as a structured array: a "target", and any
            "candidates", or a maze's map. With items, the rows of the "item" and "candidates".
        endings: The same at the end.
        turns: Whose turn it is, in an episode that is still under way.
        steps: By the name of each role whose steps were asked for, every observation and action.
    """

    game: GameSpec
    success: Mask
    rewards: Floats
    word_costs: Floats
    distances: Indices
    last_round: Indices
    origins: Tokens
    situations: Situations
    endings: Situations
    turns: Indices
    _earlier: Tokens
    _vocabularies: tuple[Vocabulary, ...]
    steps: dict[str, Steps] = field(default_factory=dict)

    @classmethod
    def of(cls, rules: Game, state: GameState, situations: Situations | None = None) -> Self:
        """The record of a state, which shares its arrays. Episodes may be under way."""
        return cls(
            *state.parts,
            game=rules.spec,
            success=state.success,
            rewards=state.earned,
            word_costs=state.word_cost,
            distances=state.target_length,
            last_round=state.round,
            origins=state.origins if rules.channel.noisy else origins_of(state.heard),
            situations=state.situation if situations is None else situations,
            endings=state.situation,
            turns=state.turn,
            _earlier=state.history,
            _vocabularies=tuple(
                own.vocabulary for own in (rules.words, rules.moves, rules.reports)
            ),
        )

    def __len__(self) -> int:
        return len(self.success)

    def __repr__(self) -> str:
        return f"<{len(self):,} episodes, {self.success.sum():,} won>"

    @cached_property
    def by_round(self) -> Round:
        """[episodes, rounds, length] arrays. The rounds after an episode's last are empty."""
        parts = [getattr(self, part.name) for part in fields(Round)]
        joined = np.pad(self._earlier, ((0, 0), (0, 1), (0, 0)))
        joined[np.arange(len(self)), self.last_round] = np.concatenate(parts, axis=1)
        joined[np.arange(joined.shape[1]) > self.last_round[:, None]] = 0
        edges = np.cumsum([part.shape[1] for part in parts])[:-1]
        return Round(*np.split(joined, edges, axis=2))

    @property
    def words(self) -> Indices:
        """How many words and words of reports each episode had. Each costs `word_costs`."""
        rounds = self.by_round
        return np.asarray((lengths(rounds.said) + lengths(rounds.reports)).sum(axis=1))

    def take(self, rows: Indices | Mask) -> Self:
        """A copy of some episodes, without their steps."""
        arrays = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        taken: dict[str, Any] = {key: array[rows] for key, array in arrays.items()}
        return replace(self, steps={}, **taken)

    def texts(self, part: str) -> list[str]:
        """One of the six parts of the last round, such as "said", with the names of its symbols."""
        words, moves, reports = self._vocabularies
        own = {"targets": moves, "walked": moves, "reports": reports, "reports_heard": reports}
        return own.get(part, words).decode(getattr(self, part))
