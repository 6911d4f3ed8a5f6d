"""The items that each word, and each common utterance, is said of."""

import base64
import io
from collections import Counter, defaultdict

import numpy as np
from PIL import Image, ImageOps

from ...arrays import Floats, Indices
from ...evaluation.sets import topsims
from ...worlds.items.game import ItemsGame
from ...worlds.items.view import Pixels, pictures_of
from ...worlds.perceived import Situations
from .language import Figures
from .speech import Speech

MOST_WORDS = 24
MOST_UTTERANCES = 12
FEWEST_ITEMS = 3
SHOWN = 10
AVERAGED = 200
SIDE = 48
GAP = 4


def gallery(rules: ItemsGame, situations: Situations, speech: Speech, seed: int) -> Figures:
    """A word is shown in the place where it tells most about the items' features."""
    rng = np.random.default_rng(seed)
    items = situations["item"]
    vectors = rules.engine.views.vectors(items)
    vectors -= vectors.mean(axis=0)
    by_word: dict[tuple[str, int], list[int]] = defaultdict(list)
    by_utterance: dict[str, list[int]] = defaultdict(list)
    for row, words in enumerate(speech.utterances):
        by_utterance[speech.said(row)].append(row)
        for place, word in enumerate(words):
            by_word[word, place].append(row)
    places: dict[str, int] = {}
    for word, place in sorted(by_word, key=lambda key: -_told(vectors, by_word[key])):
        if len(by_word[word, place]) >= FEWEST_ITEMS and len(places) < MOST_WORDS:
            places.setdefault(word, place)
    common = sorted(by_utterance.items(), key=lambda pair: -len(pair[1]))[:MOST_UTTERANCES]
    return topsims(rules, situations, speech.paired.said) | {
        "words": [
            {"form": word, "place": place + 1} | _about(rules, items[by_word[word, place]], rng)
            for word, place in places.items()
        ],
        "utterances": [
            {"form": said} | _about(rules, items[rows], rng)
            for said, rows in common
            if len(rows) >= FEWEST_ITEMS
        ],
    }


def _told(centred: Floats, rows: list[int]) -> float:
    """The variance between some rows' mean and that of all, weighed by their number."""
    return float(np.square(centred[rows].sum(axis=0)).sum() / len(rows))


def _about(rules: ItemsGame, rows: Indices, rng: np.random.Generator) -> Figures:
    """The examples are drawn at random, since the most typical ones would flatter a word."""
    items = rules.world.items
    some = rng.permutation(rows)[: min(AVERAGED, max(items.at_once, SHOWN))]
    features = rules.engine.views.plain(some)
    labels = Counter(items.labels[row] for row in rows) if items.labels else Counter()
    return {
        "count": len(rows),
        "labels": [{"label": k, "share": n / len(rows)} for k, n in labels.most_common(3)],
        "names": [items.caption(row) for row in some[:SHOWN]],
        "mean": _strip(pictures_of(items, features.mean(axis=0)[None])),
        "examples": _strip(pictures_of(items, features[:SHOWN])),
    }


def _strip(pictures: Pixels) -> str:
    """Pictures side by side."""
    strip = Image.new("RGB", (len(pictures) * (SIDE + GAP) - GAP, SIDE), "white")
    for nth, pixels in enumerate(pictures):
        how = Image.Resampling.NEAREST if len(pixels) <= SIDE else Image.Resampling.LANCZOS
        fitted = ImageOps.pad(Image.fromarray(pixels), (SIDE, SIDE), how, "white")
        strip.paste(fitted, (nth * (SIDE + GAP), 0))
    return data_url(strip)


def data_url(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
