"""What an agent has learned from, and the one check that a test is held out from all of it."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Mask
from ..errors import InputError
from ..worlds.splits import USUAL_SIZES
from .game import Game
from .make import make_game
from .spec import GameSpec


class TrainingSplit(NamedTuple):
    """The training split of some game, in a form that outlasts the game's files.

    Attributes:
        drawn_in: As `Game.drawn_in`. Such a world has too many episodes to list.
        split_seed: The seed that split those.
        keys: The sorted 64-bit hashes of the meanings, items, classes or objects that it had.
        share: That of the episodes which it had.
    """

    drawn_in: str
    split_seed: int
    keys: bytes
    share: float = USUAL_SIZES[0]

    @classmethod
    def of(cls, rules: Game) -> Self:
        keys = np.unique(rules.keys_of("train")).astype("<u8")
        share = rules.spec.split_named("train").sizes[0]
        return cls(rules.drawn_in, int(rules.spec.split_seed), keys.tobytes(), share)


@dataclass(frozen=True)
class History:
    """What an agent has learned from, through all its parents and the agents that it is a copy of.

    Attributes:
        episodes: Of all the phases in which it or they learned.
        supervised: Whether more than words and rewards reached it: the right words or moves, or
            a gradient from its partner.
        other_splits: The training splits that it has met, beside that of its own `game`.
        had_teacher: Whether it was given a language: by a teacher, or by a partner from outside its
            run. So has an agent that learned from or with such an agent.
        seed: That of its untrained weights.
    """

    episodes: int = 0
    supervised: bool = False
    other_splits: frozenset[TrainingSplit] = frozenset()
    had_teacher: bool = False
    seed: int = field(default=0, compare=False)

    @classmethod
    def joined(cls, histories: Iterable["History"]) -> Self:
        """Of the parts of one agent, which played their episodes together."""
        parts = list(histories)
        return cls(
            max((part.episodes for part in parts), default=0),
            any(part.supervised for part in parts),
            frozenset().union(*(part.other_splits for part in parts)),
            any(part.had_teacher for part in parts),
            next((part.seed for part in parts), 0),
        )

    def to_dict(self) -> dict[str, Any]:
        """As JSON data."""
        splits = [
            split._asdict() | {"keys": base64.b64encode(split.keys).decode()}
            for split in sorted(self.other_splits)
        ]
        return vars(self) | {"other_splits": splits}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        splits = (
            TrainingSplit(**own | {"keys": base64.b64decode(own["keys"])})
            for own in data["other_splits"]
        )
        return cls(**{**data, "other_splits": frozenset(splits)})


def splits_of(agent: object, rules: Game) -> frozenset[TrainingSplit]:
    """The training splits that an agent has met, other than that of a game.

    An agent tells them by its `history`, and by the `game` that it learned.
    """
    history, game = (getattr(agent, name, None) for name in ("history", "game"))
    splits = history.other_splits if isinstance(history, History) else frozenset()
    if isinstance(game, GameSpec) and game != replace(rules.spec, split=game.split):
        plain = replace(game.without_code(), augment=None)
        splits |= {TrainingSplit.of(make_game(plain))}
    return splits and splits - {TrainingSplit.of(rules)}


def trained_on(splits: Iterable[TrainingSplit], rules: Game, split: str) -> Mask:
    """For each row of `rules.keys_of(split)`, whether one of some training splits had it."""
    keys = []
    for own in splits:
        is_drawn_alike = own.drawn_in == rules.drawn_in != "" and rules.holds_out
        if is_drawn_alike and own.split_seed != rules.spec.split_seed:
            raise InputError(
                f"this agent was trained with split_seed={own.split_seed}, so the {split} split"
                f" is not held out; give `split_seed={own.split_seed}`"
            )
        if (
            is_drawn_alike
            and split != "train"
            and own.share > rules.spec.split_named(split).bounds[0]
        ):
            raise InputError(
                f"this agent was trained on {own.share:.0%} of the episodes, so the {split} split"
                " is not held out; keep the `split_sizes` that it learned with"
            )
        keys.append(np.frombuffer(own.keys, "<u8"))
    # A corpus such as SCAN's has some test trajectories in its own training split, by design.
    foreign = np.setdiff1d(np.concatenate([np.zeros(0, "<u8"), *keys]), rules.keys_of("train"))
    return np.asarray(np.isin(rules.keys_of(split), foreign).any(axis=1))


def require_held_out(splits: Iterable[TrainingSplit], rules: Game, split: str = "test") -> None:
    """Refuse a game whose test would be no test."""
    if (seen := trained_on(splits, rules, split)).any():
        raise InputError(
            f"this agent was trained on {seen.sum():,} of the {len(seen):,} {rules.held_out} of"
            f" the {split} split, so that is not held out; keep the `split_seed`, `split_sizes`,"
            " `split_by` and `holdout` that it learned with"
        )
