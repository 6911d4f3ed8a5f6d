"""The options of the game, as one record that environments, runs and agents carry."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, Self, TypedDict

from ..errors import InputError, check_choice, check_float, check_int, check_option
from ..languages import LanguageLike, language, language_names
from ..languages.base import MAX_LENGTH, MAX_SYMBOLS, SPLITS, Language, world_of
from ..languages.blank import BlankLanguage
from ..languages.gridworld import GridLanguage
from ..languages.holdout import HoldoutLike
from ..languages.perturbed import PerturbedLanguage
from ..languages.subclasses import definition_of
from ..worlds import World, WorldLike, find_world, is_grounded, maze, option_names
from ..worlds.grounded import GroundedWorld
from ..worlds.paths import Space
from .candidates import DISTRACTORS
from .frequencies import MAX_ZIPF, checked_length_weights
from .rewards import REWARDS, CostSchedule

INFOS = ("text", "numeric")
OBSERVATIONS = ("onehot", "tokens", "text", "pixels")
ROLE_NAMES = ("speaker", "listener")
MAX_SEED = 2**63 - 1
MAX_CANDIDATES = 100
APPLIED = ("world", "world_options", "max_segments", "holdout", "perturb", "vocab_size")
"""The fields that become part of the language."""
LengthWeights = str | Sequence[float] | Mapping[int, float]


class WorldOptions(TypedDict, total=False):
    """The fields of `GameSpec` that choose a world and shape a maze."""

    world: WorldLike | None
    size: int | None
    walls: str | None
    objects: int | None
    view: int | None
    slip: float | None
    rounds: int | None
    two_way: bool | None


class GameOptions(WorldOptions, total=False):
    """The fields of `GameSpec` after `language`, for functions that take them as keywords."""

    world_options: Mapping[str, Any] | None
    max_segments: int | None
    holdout: HoldoutLike | None
    perturb: str | None
    candidates: int | None
    distractors: str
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


V1: GameOptions = {"reward": "graded", "info": "numeric", "length_weights": "even"}
"""The defaults of the v1 ids and of `vector_env`. `GameSpec` has those of v0."""


@dataclass(frozen=True)
class GameSpec:
    """Which game is played. Every environment takes these fields as keywords.

    Environments, runs and agents have theirs as `.game`, and `evaluate` and `render_episodes`
    start from it. `gym.make(id, **agent.game.to_dict())` makes the game that an agent learned.

    Attributes:
        language: A name, a file, a definition or a `Language`.
        world: What there is to talk about: "paths", "scan", "attributes", "scenes", "maze", a level
            such as "maze-rooms", or a `World` of your own. By default it is the language's. A
            world that you name with no language speaks its own.
        world_options: Keywords for the world, such as {"values": 5}. An environment also takes
            those of a built-in world as its own.
        max_segments: The most segments in a trajectory. By default it is the language's own.
        holdout: Trajectories that are for testing only: "length", "alone:UP UP",
            "adjacent:LEFT UP", "together:A1 B2", a list, or a function of a trajectory's text.
        perturb: Moves the language's words: "reverse", "shuffle", "local" or "hop".
        candidates: Makes it the referential game: the Listener picks the target among this many.
        distractors: The other candidates: "random", or "near" for those that share most features.
        vocab_size: Replaces the grammar with this many bare words. There is then no teacher.
        max_words: The most words in an utterance. By default it is one more than the language
            needs. It cuts a partner short too.
        split: Where targets are drawn: "train", "valid" or "test".
        split_seed: The seed of the split.
        reward: "sparse" pays 1 for success. "graded" pays half of that for coming part of the way.
            "dense" pays that half move by move, which tells a Listener about the target.
        word_cost: Reward lost for each word, or a schedule such as "0@1000,0.05@5000".
        substitution: The chance that a word is heard as another.
        deletion: The chance that a word is not heard.
        zipf: A target comes up in proportion to 1 / rank ** zipf.
        length_weights: How often targets of each length come up: "even", a weight for each length
            from 1, or a dict by length. By default every target is equally likely. A path's length
            is its number of segments.
        info: "text" adds the outcome and the words to an episode's last info. "numeric" has
            `action_mask` and `success` on every step, and nothing else.
        observation: "onehot" for a vector of floats, "tokens" for padded ids, "text", or in a
            maze "pixels".
        whole_turns: "speaker", "listener" or "both": who gives a whole turn as one action.
        render_view: "speaker" or "listener" draws only what that role can see, and "both" all.
            By default, pixels for a single role show its own view until the episode has ended.
        size: The cells along a side of a maze, from 5 to 21, without its outer wall. This option
            and those below are the maze's. By default they are the level's.
        walls: "open", "rooms" or "corridors".
        objects: How many coloured objects there are, from 2 to 8. One of them is the goal.
        view: The side of the square around it that the Listener sees, an odd number.
        slip: The chance that a move fails.
        rounds: The most rounds in an episode. A round is an utterance and a walk.
        two_way: Whether the Speaker cannot see the Listener, who begins each round with a report.
    """

    language: LanguageLike = "forward"
    _: KW_ONLY
    world: WorldLike | None = None
    world_options: Mapping[str, Any] | None = None
    max_segments: int | None = None
    holdout: HoldoutLike | None = None
    perturb: str | None = None
    candidates: int | None = None
    distractors: str = "random"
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
    size: int | None = None
    walls: str | None = None
    objects: int | None = None
    view: int | None = None
    slip: float | None = None
    rounds: int | None = None
    two_way: bool | None = None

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
            "distractors": check_choice("distractors", self.distractors, DISTRACTORS),
        }
        if self.candidates is not None:
            checked["candidates"] = check_int("candidates", self.candidates, 2, MAX_CANDIDATES)
        elif checked["distractors"] != "random":
            raise InputError("distractors are for the referential game; add `candidates`")
        for name in ("whole_turns", "render_view"):
            if getattr(self, name) is not None:
                checked[name] = check_choice(name, getattr(self, name), (*ROLE_NAMES, "both"))
        limits = {"max_segments": 12, "vocab_size": MAX_SYMBOLS, "max_words": MAX_LENGTH}
        for name, most in limits.items():
            if getattr(self, name) is not None:
                checked[name] = check_int(name, getattr(self, name), 1, most)
        vars(self).update(checked)
        if self.is_grounded:
            self._check_grounded()
        elif self._maze_options or self.observation == "pixels":
            option = next(iter(self._maze_options), "observation='pixels'")
            raise InputError(f"`{option}` is an option of the maze; add `world='maze'`")
        if self.holdout is not None and not isinstance(self.holdout, str):
            # A function gives way to its results, which can be pickled and compared.
            vars(self)["holdout"] = tuple(self.built_language.definition()["holdout"])

    @property
    def is_grounded(self) -> bool:
        """Whether the agents perceive the world, as in a maze."""
        return is_grounded(self.world)

    @property
    def _maze_options(self) -> dict[str, Any]:
        own = {key: value for key in maze.OPTIONS if (value := getattr(self, key)) is not None}
        others = self.world_options or {} if self.is_grounded else {}
        return {
            check_choice("option of the maze", k, maze.OPTIONS): others[k] for k in others
        } | own

    def _check_grounded(self) -> None:
        weighs_lengths = self.length_weights not in (None, "even")
        unused = {"holdout": self.holdout, "zipf": self.zipf, "length_weights": weighs_lengths}
        unused["candidates"] = self.candidates
        for name, value in unused.items():
            if value:
                raise InputError(f"a maze draws maps and not trajectories; leave out `{name}`")
        world = self.built_world
        vars(self).update({key: getattr(world, key) for key in self._maze_options})
        vars(self).update(world=world.name, world_options=None)

    @classmethod
    def from_options(cls, language: LanguageLike, options: Mapping[str, Any]) -> Self:
        """The game of a user's keywords. An unknown one is refused, with the nearest name."""
        names = [field.name for field in fields(cls)][1:]
        of_world = option_names(options.get("world") or language)
        given = {check_option(key, [*names, *of_world]): value for key, value in options.items()}
        own = {key: given.pop(key) for key in of_world if key in given}
        if own:
            given["world_options"] = {**(given.get("world_options") or {}), **own}
        return cls(language, **given)

    @cached_property
    def built_language(self) -> Language:
        """The language as an object, with the fields that shape it applied."""
        applied = {key: getattr(self, key) for key in APPLIED}
        if not self.is_grounded:
            return language(self.language, **applied)
        built = language(self.language, **applied | {"world": None, "world_options": None})
        # The last stretch to the goal may be a single segment.
        return language(built, min_segments=1) if _space_of(built).min_segments > 1 else built

    @cached_property
    def built_world(self) -> World:
        """The world as an object, with its options applied."""
        if not self.is_grounded:
            return world_of(self.built_language)
        world = find_world(str(self.world))
        assert isinstance(world, GroundedWorld)
        return world.with_options(self._maze_options, _space_of(self.built_language))

    def in_language(self, other: LanguageLike) -> dict[str, Any]:
        """The fields that give this game a language that is already complete."""
        kept = {"world": self.world} if self.is_grounded else {}
        return dict.fromkeys(APPLIED) | kept | {"language": other}

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON data that needs no file. `GameSpec(**data)` is the same game."""
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        is_plain = (self.world is None or self.is_grounded) and self.holdout is None
        if self.language in language_names() and is_plain:
            return data
        return data | self.in_language(definition_of(self.built_language))


def _space_of(spoken: Language) -> Space:
    """The routes that a language can say in one utterance."""
    source = spoken
    while isinstance(source, BlankLanguage | PerturbedLanguage):
        source = source.source
    if not isinstance(source, GridLanguage):
        raise InputError(
            f"{source.name} has no grammar of paths, so it cannot give routes; in a maze use a"
            " gridworld language, such as 'forward'"
        )
    return source.space
