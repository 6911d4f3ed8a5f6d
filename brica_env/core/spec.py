"""The options of the game, as one record that environments, runs and agents carry."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..errors import InputError, UnknownOptionError, check_option
from ..io.usercode import Function, is_users
from ..languages import LanguageLike, language, language_names
from ..languages.base import Language, Task, world_of
from ..languages.blank import BlankLanguage
from ..languages.gridworld import GridLanguage
from ..languages.holdout import imported_predicate, is_reference
from ..languages.perturbed import PerturbedLanguage
from ..languages.registry import (
    SHAPING_KEYS,
    BlankOptions,
    LanguageOptions,
    game_keys,
    language_for,
)
from ..languages.resplit import resplit
from ..languages.subclasses import definition_of
from ..options import CODE, about, check_options, describe_options, is_code, options_of
from ..worlds import (
    OPTION_OWNERS,
    World,
    class_of,
    find_world,
    is_grounded,
    option_names,
    stored_world,
)
from ..worlds.items import Items, changed_options
from ..worlds.maze import Maze
from ..worlds.maze.dealing import held_out_targets
from ..worlds.paths import Space
from ..worlds.perceived import Perceived
from ..worlds.splits import SPLITS, USUAL_SIZES, Split, checked_sizes
from .pressures import (
    MAX_ZIPF,
    ChannelLike,
    CostSchedule,
    FrequenciesLike,
    LengthWeights,
    checked_frequencies,
    checked_length_weights,
)
from .state import ROLE_NAMES

REWARDS = ("sparse", "graded", "dense")
OBSERVATIONS = ("onehot", "dict", "tokens", "text", "pixels")
MAX_SEED = 2**63 - 1
APPLIED = (*SHAPING_KEYS, "vocab_size")
"""The options that become part of the language."""
V1 = {"reward": "graded", "info": "numeric", "length_weights": "even"}
"""The defaults of the v1 ids and of `vector_env`. `GameSpec` has those of v0."""

task = about("task")
communication = about("communication")
pressure = about("pressures")
environment = about("environment")


@dataclass(frozen=True, kw_only=True)
class GameOptions:
    """The rules of the game. An option here is also one of every environment, of `evaluate`, of
    `Config` and of a recipe's phases. It has a flag, and a run stores it.
    """

    candidates: int | None = task(
        None, "the referential game: the Listener picks among this many", 2, 4096
    )
    distractors: Function | str = task(
        "random",
        "the other candidates: near ones share most features, batch takes the other targets, and"
        " a function (targets, pool) weighs them",
        "random",
        "near",
        "batch",
        CODE,
    )
    exchanges: int = task(
        1, "how often the Listener asks and the Speaker answers, before the Listener acts", 1, 10
    )
    report_vocab_size: int | None = task(
        None, "the words with which the Listener asks (as many as the Speaker's)", 1, 1000
    )
    max_report_words: int | None = task(
        None, "the most words in its question (as many as in an utterance)", 1, 100
    )
    augment: Function | str | None = task(
        None, "with items, a function (items, rng) that changes each role's view of them", CODE
    )
    split_seed: int = task(0, "seed of the train/valid/test split", 0, MAX_SEED)
    split_sizes: Sequence[float] | None = task(
        None, "the shares of train, valid and test (0.8,0.1,0.1)", check=checked_sizes
    )
    relabel: int | None = task(
        None,
        "seed of a permutation: a policy observes each word that it hears as another",
        0,
        MAX_SEED,
    )
    reward: Any = communication(
        "sparse",
        "graded pays half for coming part of the way, and dense pays that half move by move",
        *REWARDS,
        is_scored=False,
    )
    word_cost: float | str = pressure(
        0.0,
        "reward lost for each word, or a schedule such as 0@1000,0.05@5000 (COST@EPISODE)",
        check=CostSchedule.plain,
        is_scored=False,
    )
    substitution: float = pressure(0.0, "chance that a word is heard as another", 0.0, 1.0)
    deletion: float = pressure(0.0, "chance that a word is not heard", 0.0, 1.0)
    channel: ChannelLike | None = pressure(
        None, "a function (words, rng) that returns the words as they are heard", CODE
    )
    report_channel: ChannelLike | None = pressure(
        None, "the same for the Listener's reports, where it gives any", CODE
    )
    frequencies: FrequenciesLike | None = pressure(
        None,
        "how often each meaning or item comes up: a list, a dict, or a function of one",
        CODE,
        check=checked_frequencies,
        is_scored=False,
    )
    zipf: float = pressure(
        0.0, "a meaning's frequency is 1 / rank ** this", 0.0, MAX_ZIPF, is_scored=False
    )


@dataclass(frozen=True, init=False)
class GameSpec(GameOptions, BlankOptions, LanguageOptions):
    """Which game is played. Every environment takes these options as keywords.

    Environments, runs and agents have theirs as `.game`, and `evaluate`, `rollout` and
    `render_episodes` start from it. `gym.make(id, **agent.game.to_dict())` makes the game that an
    agent learned. The options of a built-in world, such as a maze's `size`, can be given and read
    as if they were the game's own.
    """

    language: LanguageLike = task("forward", "a name, a file, a definition or a `Language`")
    split: str = environment("train", "where targets are drawn", *SPLITS)
    length_weights: LengthWeights | None = environment(
        None,
        'how often targets of each length come up: "even", a list from length 1, or a dict',
        check=checked_length_weights,
    )
    info: str = environment(
        "text", "an info has the words at the end, or only numbers at every step", "text", "numeric"
    )
    observation: str = environment("onehot", "the form of an observation", *OBSERVATIONS)
    image_size: int | None = environment(
        None, "with pixels, the side of both roles' pictures (8 pixels a cell)", 1, 1024
    )
    whole_turns: str | None = environment(
        None, "who gives a whole turn as one action", *ROLE_NAMES, "both"
    )
    render_view: str | None = environment(
        None,
        "pictures show only what this role can see",
        *ROLE_NAMES,
        "both",
    )

    def __init__(self, language: LanguageLike = "forward", **options: object) -> None:
        own = options_of(self)
        _refuse_own_options(options.get("world"), options.keys() - {*own, *OPTION_OWNERS})
        given = {check_option(key, [*own, *OPTION_OWNERS]): options[key] for key in options}
        vars(self).update({key: given.pop(key, own[key].default) for key in own}, language=language)
        check_options(self)
        self._take_world_options({key: given[key] for key in given if given[key] is not None})
        if self.image_size and self.observation != "pixels":
            raise InputError("image_size is the size of pictures; add `observation='pixels'`")
        if self.frequencies is not None and self.zipf:
            raise InputError("`frequencies` and `zipf` both say how often meanings come; give one")
        if self.split == "test" and not self.holds_out:
            vars(self)["split"] = "train"
        if self.is_grounded:
            self._settle_grounded()
        elif self.holdout is not None and not isinstance(self.holdout, str):
            # A function gives way to its results, which can be pickled and compared.
            vars(self)["holdout"] = tuple(self.built_language.definition()["holdout"])
        if self.distractors != "random" and not self.candidates:
            raise InputError("distractors are for the referential game; add `candidates`")

    def _take_world_options(self, given: Mapping[str, Any]) -> None:
        if not given:
            return
        is_maze = self.is_grounded and self.world and issubclass(class_of(self.world), Maze)
        names = option_names(Maze.name if is_maze else self.world or self.language)
        for key in given.keys() - set(names):
            owner = OPTION_OWNERS[key]
            if self.is_grounded:
                raise UnknownOptionError(f"`{key}` is an option of the {owner} alone; leave it out")
            raise UnknownOptionError(f"`{key}` is an option of the {owner}; add `world={owner!r}`")
        vars(self)["world_options"] = changed_options(self.world_options, given)

    def _settle_grounded(self) -> None:
        """Give the world, its options and its holdout their plain forms."""
        world = self.built_world
        if isinstance(world, Items):
            vars(self).update(world=world.name, world_options=world.plain_options())
            if self.candidates is None and world.match != "label":
                vars(self)["candidates"] = world.usual_candidates(self.split_named("train"))
        elif not is_users(world):
            given = list(self.world_options or ())
            if self.world is world:
                level = type(world)
                given = [k for k in option_names(world) if getattr(world, k) != getattr(level, k)]
            keys = [check_option(key, option_names(world)) for key in given]
            plain = {key: getattr(world, key) for key in keys}
            vars(self).update(world=world.name, world_options=plain or None)
        if self.holdout is not None:
            if not isinstance(world, Maze):
                raise InputError(f"{world.name} has no objects to hold out; leave out `holdout`")
            if not self.holds_out:
                raise InputError("`holdout` needs a test split; give it a share in `split_sizes`")
            holdout = (
                imported_predicate(str(self.holdout))
                if is_reference(self.holdout)
                else self.holdout
            )
            vars(self)["holdout"] = held_out_targets(holdout, world.tile_set)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in OPTION_OWNERS:
                raise AttributeError(f"a game has no option {name!r}")
            return getattr(self.built_world, name, None)

    @cached_property
    def is_grounded(self) -> bool:
        """Whether the agents perceive the world, as in a maze."""
        return is_grounded(self.world)

    @property
    def holds_out(self) -> bool:
        """Whether the test has a share. If not, the training split stands for it."""
        return bool(self.split_named("test").sizes[2])

    def split_named(self, name: str) -> Split:
        return Split(name, self.split_seed, tuple(self.split_sizes or USUAL_SIZES))

    def task_of(self, spoken: Language | None = None) -> Task:
        """The game's language, or another, in the game's splits."""
        usual = (spoken or self.built_language).task(self.split_seed)
        if self.split_sizes is None:
            return usual
        return resplit(usual, tuple(self.split_sizes), self.split_seed)

    def without_code(self) -> "GameSpec":
        """The same meanings, splits and observations, for which none of a user's functions runs."""
        plain: dict[str, Any] = dict.fromkeys(("channel", "report_channel", "frequencies"))
        return replace(
            self, **plain, distractors="random" if is_code(self.distractors) else self.distractors
        )

    @property
    def world_settings(self) -> dict[str, Any]:
        """The options of its world that its language does not hold."""
        return {key: getattr(self, key) for key in game_keys(self.world)}

    @property
    def _applied(self) -> list[str]:
        return [key for key in APPLIED if key not in game_keys(self.world)]

    @cached_property
    def built_language(self) -> Language:
        """The language as an object, with the options that shape it applied."""
        settings = {key: getattr(self, key) for key in self._applied}
        if not self.is_grounded:
            return language(self.language, **settings)
        world = self.built_world
        assert isinstance(world, Perceived)
        built = language_for(world, self.language, **settings)
        if world.own_language() is None and space_of(built).min_segments > 1:
            return language(built, min_segments=1)  # The last stretch may be a single segment.
        return built

    @cached_property
    def built_world(self) -> World:
        """The world as an object, with its options applied."""
        if self.world is None or not self.is_grounded:
            return world_of(self.built_language)
        return find_world(self.world, options=self.world_options)

    def in_language(self, other: LanguageLike) -> dict[str, Any]:
        """The options that give this game a language that is already complete."""
        return dict.fromkeys(self._applied) | {"language": other}

    def to_dict(self) -> dict[str, Any]:
        """The options as data that needs no file. `GameSpec(**data)` is the same game.

        It can be written as JSON, unless it holds a function, or items that are in no file.
        """
        data = {key: getattr(self, key) for key in options_of(self)}
        if self.is_grounded and is_users(self.built_world):
            data |= {"world": stored_world(self.built_world), "world_options": None}
        is_plain = not any(data[key] for key in self._applied if key in ("world", "holdout"))
        if self.language in language_names() and is_plain:
            return data
        return data | self.in_language(definition_of(self.built_language))


GameSpec.__doc__ = f"{inspect.getdoc(GameSpec)}\n\n{describe_options(GameSpec)}"


def _refuse_own_options(world: Any, strays: set[str]) -> None:
    """A keyword of a user's world is easily given as if it were the game's."""
    if strays and world is not None:
        for key in strays & inspect.signature(class_of(world).__init__).parameters.keys():
            raise UnknownOptionError(
                f"{key} is your world's own option; give it in `world_options`"
            )


def space_of(spoken: Language) -> Space:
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
