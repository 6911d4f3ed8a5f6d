"""The options of the game, as one record that environments, runs and agents carry."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, Self, TypedDict

from ..errors import check_choice, check_float, check_int, check_option
from ..languages import LanguageLike, language, language_names
from ..languages.base import MAX_LENGTH, MAX_SYMBOLS, SPLITS, Language
from ..languages.holdout import HoldoutLike
from ..languages.subclasses import definition_of
from ..worlds import WorldLike
from .frequencies import MAX_ZIPF, checked_length_weights
from .rewards import CostSchedule

REWARDS = ("sparse", "dense")
INFOS = ("text", "numeric")
OBSERVATIONS = ("onehot", "tokens", "text")
ROLE_NAMES = ("speaker", "listener")
MAX_SEED = 2**63 - 1
APPLIED = ("world", "max_segments", "holdout", "vocab_size")
"""The fields that become part of the language."""
LengthWeights = str | Sequence[float] | Mapping[int, float]


class GameOptions(TypedDict, total=False):
    """The fields of `GameSpec` after `language`, for functions that take them as keywords."""

    world: WorldLike | None
    max_segments: int | None
    holdout: HoldoutLike | None
    vocab_size: int | None
    max_words: int | None
    split: str
    split_seed: int
    reward: str
    word_cost: float | str
    substitution: float
    deletion: float
    zipf: float
    length_weights: LengthWeights | None
    info: str
    observation: str
    whole_turns: str | None
    render_view: str | None


V1: GameOptions = {"reward": "dense", "info": "numeric", "length_weights": "even"}
"""The defaults of the v1 ids and of `vector_env`. `GameSpec` has those of v0."""


@dataclass(frozen=True)
class GameSpec:
    """Which game is played. Every environment takes these fields as keywords.

    Environments, runs and agents have theirs as `.game`, and `evaluate` and `render_episodes`
    start from it. `gym.make(id, **agent.game.to_dict())` makes the game that an agent learned.

    Attributes:
        language: A name, a file, a definition or a `Language`.
        world: What there is to talk about: "paths", "scan" or a `World` of your own. By default
            it is the language's. A world that you name with no language speaks its own.
        max_segments: The most segments in a trajectory. By default it is the language's own.
        holdout: Trajectories that are for testing only: "length", "alone:UP UP",
            "adjacent:LEFT UP", a list, or a function of a trajectory's text.
        vocab_size: Replaces the grammar with this many bare words. There is then no teacher.
        max_words: The most words in an utterance. By default it is one more than the language
            needs. It cuts a partner short too.
        split: Where targets are drawn: "train", "valid" or "test".
        split_seed: The seed of the split.
        reward: "sparse" pays 1 for success. "dense" pays half of that along the way.
        word_cost: Reward lost for each word, or a schedule such as "0@1000,0.05@5000".
        substitution: The chance that a word is heard as another.
        deletion: The chance that a word is not heard.
        zipf: A target comes up in proportion to 1 / rank ** zipf.
        length_weights: How often targets of each length come up: "even", a weight for each length
            from 1, or a dict by length. By default every target is equally likely. A path's length
            is its number of segments.
        info: "text" adds the outcome and the words to an episode's last info. "numeric" has
            `action_mask` and `success` on every step, and nothing else.
        observation: "onehot" for a vector of floats, "tokens" for padded ids, or "text".
        whole_turns: "speaker", "listener" or "both": who gives a whole turn as one action.
        render_view: "speaker" or "listener" draws only what that role can see.
    """

    language: LanguageLike = "forward"
    _: KW_ONLY
    world: WorldLike | None = None
    max_segments: int | None = None
    holdout: HoldoutLike | None = None
    vocab_size: int | None = None
    max_words: int | None = None
    split: str = "train"
    split_seed: int = 0
    reward: str = "sparse"
    word_cost: float | str = 0.0
    substitution: float = 0.0
    deletion: float = 0.0
    zipf: float = 0.0
    length_weights: LengthWeights | None = None
    info: str = "text"
    observation: str = "onehot"
    whole_turns: str | None = None
    render_view: str | None = None

    def __post_init__(self) -> None:
        checked = {
            "split": check_choice("split", self.split, SPLITS),
            "split_seed": check_int("split_seed", self.split_seed, 0, MAX_SEED),
            "reward": check_choice("reward", self.reward, REWARDS),
            "word_cost": CostSchedule.plain(self.word_cost),
            "substitution": check_float("substitution", self.substitution, 0, 1),
            "deletion": check_float("deletion", self.deletion, 0, 1),
            "zipf": check_float("zipf", self.zipf, 0, MAX_ZIPF),
            "info": check_choice("info", self.info, INFOS),
            "length_weights": checked_length_weights(self.length_weights),
            "observation": check_choice("observation", self.observation, OBSERVATIONS),
        }
        for name, roles in ("whole_turns", (*ROLE_NAMES, "both")), ("render_view", ROLE_NAMES):
            if getattr(self, name) is not None:
                checked[name] = check_choice(name, getattr(self, name), roles)
        limits = {"max_segments": 12, "vocab_size": MAX_SYMBOLS, "max_words": MAX_LENGTH}
        for name, most in limits.items():
            if getattr(self, name) is not None:
                checked[name] = check_int(name, getattr(self, name), 1, most)
        vars(self).update(checked)
        if self.holdout is not None and not isinstance(self.holdout, str):
            # A function gives way to its results, which can be pickled and compared.
            vars(self)["holdout"] = tuple(self.built_language.definition()["holdout"])

    @classmethod
    def from_options(cls, language: LanguageLike, options: Mapping[str, Any]) -> Self:
        """The game of a user's keywords. An unknown one is refused, with the nearest name."""
        names = [field.name for field in fields(cls)][1:]
        return cls(language, **{check_option(key, names): value for key, value in options.items()})

    @cached_property
    def built_language(self) -> Language:
        """The language as an object, with the fields that shape it applied."""
        return language(self.language, **{key: getattr(self, key) for key in APPLIED})

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON data that needs no file. `GameSpec(**data)` is the same game."""
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        if self.language in language_names() and self.world is None and self.holdout is None:
            return data
        return data | dict.fromkeys(APPLIED) | {"language": definition_of(self.built_language)}
