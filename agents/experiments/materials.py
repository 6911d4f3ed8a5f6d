"""An experiment's meanings, pictures and first languages. They are made once, and then stored."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from brica_env import Agent, GameSpec, language
from brica_env.core.agents import game_of
from brica_env.core.game import Game
from brica_env.core.make import make_game
from brica_env.core.players import player_for
from brica_env.core.rollout import play
from brica_env.core.state import LISTENER, SPEAKER
from brica_env.drawing import FAINT, INK, WHITE
from brica_env.errors import InputError
from brica_env.io.files import user_path
from brica_env.io.tables import TABLE_KEYS, TableOptions, read_table
from brica_env.worlds import is_grounded
from brica_env.worlds.items.game import ItemsGame
from brica_env.worlds.items.pictures import Reader
from brica_env.worlds.items.view import pictures_of
from brica_env.worlds.paths import Paths
from brica_env.worlds.scene import Moment, Scene

from .design import MOST_MEANINGS, Condition, Design, MeaningsTable, checked

RANDOM = "random"
SIDE = 400
SAMPLES = 200
"""Of a teacher's utterances for each meaning, to find how often it says which."""
Lexicon = dict[str, dict[str, int]]
"""For each meaning, its right utterances, and how often each is said."""


@dataclass(frozen=True)
class Materials:
    """All that the trials are made of.

    Attributes:
        symbols: By each meaning's name, what a model is shown in the place of its picture.
        features: By that name, its attributes.
        lexicons: By condition. None stands for a random language, which each chain draws anew.
    """

    symbols: dict[str, str]
    features: dict[str, dict[str, Any]]
    lexicons: dict[str, Lexicon | None]

    @property
    def meanings(self) -> list[str]:
        """A meaning's place here is the number of its picture."""
        return list(self.symbols)


def make_materials(design: Design) -> tuple[Materials, list[bytes]]:
    """Those, and a PNG file for each meaning."""
    rng = np.random.default_rng(design.seed)
    if "table" in (design.meanings.model_extra or {}):
        return _of_table(design, rng)
    games = {name: _game(design, condition) for name, condition in design.conditions.items()}
    rules = next(iter(games.values()))
    if isinstance(rules, ItemsGame):
        items = rules.world.items
        rows = items.rows[_chosen(design, len(items.rows), rng)]
        names = [items.name(row) for row in rows]
        described = rules.engine.meanings_of(rules.engine.about(rows, rng))
        symbols = [" ".join(map(str, row.values())).upper() for row in described["components"]]
        features = described.get("attributes") or described.get("label") or described["components"]
        pictures: Iterable[Image.Image] = map(
            Image.fromarray, pictures_of(items, items.features(rows))
        )
    else:
        every = rules.language.trajectories()
        names = symbols = [every[row] for row in _chosen(design, len(every), rng)]
        features = rules.world.named_features(names)
        pictures = _drawn(rules, names)
    if not isinstance(rules.world, Paths):
        _refuse_walks(design)

    lexicons: dict[str, Lexicon | None] = {}
    for name, condition in design.conditions.items():
        try:
            lexicons[name] = _lexicon(condition, games[name], names, rng)
        except InputError as error:
            raise InputError(f"the condition {name}: {error}") from None
    by_name = (dict(zip(names, values, strict=True)) for values in (symbols, features))
    return Materials(*by_name, lexicons), list(map(_png, pictures))  # type: ignore[arg-type, call-arg]


def _refuse_walks(design: Design) -> None:
    if any(phase.kind == "walk" for phase in (*design.training, *design.test)):
        raise InputError('only a path can be walked; give kind = "comprehension"')


def _of_table(design: Design, rng: np.random.Generator) -> tuple[Materials, list[bytes]]:
    """Each row is a meaning. Only the columns that are named are read, so no word is shown."""
    _refuse_walks(design)
    given = design.meanings.model_extra or {}
    source = checked(MeaningsTable, {k: given[k] for k in given.keys() - TABLE_KEYS}, "[meanings]")
    path = user_path(source.table)
    table = read_table(path, TableOptions.of(given), named=source.attributes)
    rows = _chosen(design, len(table.lines), rng)

    def column(name: str) -> list[str]:
        cells = table.texts(table.heading(name))
        return [cells[row] for row in rows]

    cells = zip(*map(column, source.attributes), strict=True)
    features = [dict(zip(source.attributes, own, strict=True)) for own in cells]
    names = [" ".join(f"{k}={v}".replace(" ", "_") for k, v in own.items()) for own in features]
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{path} has {name} {count} times; keep one row, or add `attributes`")
    lexicons: dict[str, Lexicon | None] = {}
    for name, condition in design.conditions.items():
        keys = condition.model_dump(exclude_defaults=True)
        if condition.column and len(keys) == 1:
            said = column(condition.column)
            lexicons[name] = {meaning: {text: 1} for meaning, text in zip(names, said, strict=True)}
        elif (condition.language or "").lower() == RANDOM and len(keys) == 1:
            lexicons[name] = None
        else:
            raise InputError(f'the condition {name}: give only a `column`, or language = "random"')
    if source.pictures:
        files = [path.parent / user_path(name) for name in column(source.pictures)]
        pictures = map(Image.fromarray, Reader(SIDE).with_contrast(files))
    else:
        pictures = map(_card, features)
    by_name = dict(zip(names, features, strict=True))
    return Materials({name: name for name in names}, by_name, lexicons), list(map(_png, pictures))


def _card(attributes: dict[str, str]) -> Image.Image:
    """The values in words, each under its attribute."""
    from brica_env.drawing.painter import Painter
    from brica_env.render.picture import fitting

    painter = Painter()
    painter.box((0, 0, SIDE, SIDE), WHITE)
    pitch = SIDE / max(len(attributes), 2)
    for place, pair in enumerate(attributes.items()):
        middle = SIDE / 2 + (place - (len(attributes) - 1) / 2) * pitch
        for text, down, size, ink in zip(
            pair, (-0.26, 0.1), (0.2, 0.42), (FAINT, INK), strict=True
        ):
            size = fitting(painter, text, 0.92 * SIDE, size * pitch)
            painter.text(text, (SIDE / 2, middle + down * pitch), size, ink, centred=True)
    return Image.fromarray(painter.image()[:SIDE, :SIDE])


def _game(design: Design, condition: Condition) -> Game:
    if condition.column:
        raise InputError("a `column` is one of a table; give [meanings] a `table`")
    options = (design.meanings.model_extra or {}) | (condition.model_extra or {})
    if str(options.get("world")).lower() == "items":
        return make_game(GameSpec(**options, candidates=2))
    if not is_grounded(options.get("world")):
        source = None if (condition.language or "").lower() == RANDOM else condition.language
        rules = make_game(GameSpec(language(source or "forward", **options)))
        if rules.world.has_picture:
            return rules
    raise InputError(
        "that world has no picture of a meaning; give paths, attributes, scenes, items or `table`"
    )


def _chosen(design: Design, total: int, rng: np.random.Generator) -> np.ndarray:
    count = design.meanings.count or total
    if count > min(total, MOST_MEANINGS):
        raise InputError(
            f"there are {total:,} meanings; give [meanings] a `count` of at most"
            f" {min(total, MOST_MEANINGS):,}"
        )
    if (design.meanings.taught or 0) > count:
        raise InputError(f"there are {count} meanings; give `taught` as at most that")
    return np.sort(rng.permutation(total)[:count])


def _lexicon(
    condition: Condition, rules: Game, meanings: list[str], rng: np.random.Generator
) -> Lexicon | None:
    """A trained agent says its likeliest utterance, and a teacher any of its own."""
    if condition.agent and condition.language:
        raise InputError("give either `language` or `agent`")
    if (condition.language or "").lower() == RANDOM:
        return None
    agent: Agent | None = None
    if condition.agent:
        from ..runs.run import load

        file = rules.spec.world_settings.get("world_options", {}).get("file")
        agent = load(condition.agent, file=file, trust=condition.trust)
        quiet = {"split": "train", "deletion": 0, "substitution": 0, "channel": None}
        rules = make_game(game_of([agent], None, quiet))
    samples = 1 if agent or isinstance(rules, ItemsGame) else SAMPLES
    speaker = player_for(rules, SPEAKER, agent, samples=samples > 1)
    situations = rules.parse(meanings, rng).repeat(samples)
    played = play(rules, situations, speaker, player_for(rules, LISTENER, agent), rng)
    said = np.reshape(played.texts("said"), (-1, samples)).tolist()
    return {
        meaning: dict.fromkeys(rules.language.utterances(meaning) if samples > 1 else (), 0)
        | Counter(own)
        for meaning, own in zip(meanings, said, strict=True)
    }


def _drawn(rules: Game, meanings: list[str]) -> Iterator[Image.Image]:
    from brica_env.drawing.painter import Painter

    for meaning in meanings:
        target = tuple(meaning.split())
        scene = Scene("", rules.world, target, (), (), (), True, False, False, is_candidate=True)
        painter = Painter()
        rules.world.draw(painter, (0, 0, SIDE, SIDE), scene, Moment(0, 0, False))
        yield Image.fromarray(painter.image()[:SIDE, :SIDE])


def _png(picture: Image.Image) -> bytes:
    """A small picture stays sharp."""
    is_small = 4 * max(picture.size) < SIDE
    method = Image.Resampling.NEAREST if is_small else Image.Resampling.LANCZOS
    file = io.BytesIO()
    ImageOps.pad(picture, (SIDE, SIDE), method, "white").save(file, "png")
    return file.getvalue()
