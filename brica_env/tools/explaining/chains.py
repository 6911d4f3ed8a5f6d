"""How languages change from generation to generation, in one chain or in many."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean

import numpy as np
from rapidfuzz.distance import Levenshtein

from ... import metrics
from ...arrays import lengths, spread
from ...errors import InputError
from ...metrics.inputs import labels
from .language import Figures, encoder_of, grammar_figures, mantel_of
from .speech import Speech

Chain = Mapping[str, Speech]
"""By the generation's name."""
MEASURES = {
    "transmission_error": "transmission error",
    "expressivity": "the number of different utterances",
    "structure": "structure, as a z-score,",
    "cost": "communicative cost, in bits,",
    "length": "length",
}
MOST_MEANINGS = 200
MOST_GENERATIONS = 12
"""Those of a single chain that are explained, at even steps."""
EXAMPLES = 3


def number_of(generation: str) -> float:
    """G10 comes after G9."""
    numbers = re.findall(r"(?:^-)?\d+(?:\.\d+)?", generation)
    if len(numbers) != 1:
        raise InputError(f"cannot tell when the generation {generation!r} came; give it a number")
    return float(numbers[0])


def in_order(chain: Chain) -> Chain:
    names = sorted(chain, key=number_of)
    for first, second in (pair for pair in pairwise(names) if len({*map(number_of, pair)}) == 1):
        raise InputError(
            f"the generations {first!r} and {second!r} have one number; give each its own"
        )
    return {name: chain[name] for name in names}


def chain_figures(conditions: Mapping[str, Mapping[str, Chain]], seed: int) -> list[Figures]:
    """For each condition: its chains at every step, their mean, and the trend of each measure."""
    found = []
    for condition, chains in conditions.items():
        step = min(
            np.diff(sorted({number_of(g) for own in chains.values() for g in own})), default=1
        )
        lines = {name: _line(in_order(chain), step, seed) for name, chain in chains.items()}
        by_number = defaultdict(list)
        for row in (row for line in lines.values() for row in line):
            by_number[row["number"]].append(row)
        found.append(
            {
                "condition": condition,
                "step": step,
                "chains": [
                    {"name": name, "generations": line}
                    | _in_brief(chains[name][line[-1]["generation"]], seed)
                    for name, line in lines.items()
                ],
                "mean": [
                    {"number": number, "chains": len(rows)}
                    | {key: _mean(rows, key) for key in MEASURES}
                    for number, rows in sorted(by_number.items())
                ],
                "trends": {key: _trend([*lines.values()], key) for key in MEASURES},
            }
        )
    return found


def _line(chain: Chain, step: float, seed: int) -> list[Figures]:
    """After a generation that is missing, there is no transmission error."""
    rows: list[Figures] = []
    before: Speech | None = None
    for name, speech in chain.items():
        rng = np.random.default_rng(seed)  # So every generation is measured on the same meanings.
        kinds, distances = speech.some_meanings(MOST_MEANINGS, rng)
        said = speech.paired.said[speech.usual.rows]
        is_next = rows and math.isclose(number_of(name) - rows[-1]["number"], step)
        rows.append(
            {
                "generation": name,
                "number": number_of(name),
                "meanings": len(said),
                "transmission_error": difference(before, speech)
                if before and is_next
                else math.nan,
                "expressivity": labels(said).max() + 1,
                "structure": mantel_of(speech, kinds, distances, "relative", "pearson", rng).z,
                "cost": _cost(speech, rng),
                "length": lengths(speech.paired.said).mean(),
            }
        )
        before = speech
    return rows


def _cost(speech: Speech, rng: np.random.Generator) -> float:
    """With all meanings equally likely. Without distances it is H(M | W), of any number of them."""
    if speech.distances.description and len(speech.usual.rows) > 1:
        kinds, distances = speech.some_meanings(metrics.costs.MOST_MEANINGS, rng)
        sigma = speech.distances.sigma
        return metrics.efficiency(encoder_of(speech, kinds), distances, sigma=sigma).cost
    said = labels(speech.paired.said)
    weights = 1 / speech.usual.counts[speech.kinds] / len(speech.usual.rows)
    pairs = np.unique(speech.kinds * (said.max() + 1) + said, return_inverse=True)[1]
    chances = np.bincount(pairs, weights)[pairs] / np.bincount(said, weights)[said]
    return abs(round(float(weights @ np.log2(chances)), 12))


def difference(first: Speech, second: Speech) -> float:
    """The mean relative edit distance, over the meanings that both have spoken of."""
    ours, theirs = first.by_topic(), second.by_topic()
    apart = [
        Levenshtein.normalized_distance(ours[key], theirs[key]) for key in ours if key in theirs
    ]
    return fmean(apart) if apart else math.nan


def _mean(rows: Sequence[Figures], key: str) -> float:
    return fmean([row[key] for row in rows if math.isfinite(row[key])] or [math.nan])


def _trend(lines: Sequence[Sequence[Figures]], key: str) -> Figures | None:
    """A t-test of the chains' slopes, since the generations of one chain depend on each other."""
    from scipy.special import stdtr

    lines = [own for line in lines if (own := [row for row in line if math.isfinite(row[key])])[1:]]
    if not lines:
        return None
    points = (np.transpose([(row["number"], row[key]) for row in line]) for line in lines)
    slopes = np.array([np.polyfit(x, y, 1)[0] for x, y in points]).round(9)
    p = math.nan
    if np.ptp(slopes):  # Slopes that are all equal have no t.
        t = slopes.mean() / slopes.std(ddof=1) * math.sqrt(len(slopes))
        p = 2 * stdtr(len(slopes) - 1, -abs(t))
    first, last = (_mean([line[end] for line in lines], key) for end in (0, -1))
    return {"first": first, "last": last, "slope": slopes.mean(), "p": p, "chains": len(lines)}


def _in_brief(speech: Speech, seed: int) -> Figures:
    _, figures = grammar_figures(speech, seed)
    told = [own["name"] for own in figures["reading"]["attributes"] if own["is_told"]]
    kept = {key: figures[key] for key in ("grammar", "sequence")}
    return (
        kept
        | {"told": told, "entries": len(figures["dictionary"])}
        | {key: figures["reading"][key] for key in ("read", "guessed")}
    )


def lineage_figures(chain: Chain, seed: int) -> list[Figures]:
    """Some generations of one chain in brief, with what they say about the same few meanings."""
    names = list(in_order(chain))
    first = chain[names[0]]
    asked = first.take(first.usual.rows[spread(len(first.usual.rows), EXAMPLES)])
    rows = []
    for speech, name in ((chain[names[n]], names[n]) for n in spread(len(names), MOST_GENERATIONS)):
        usual = {
            frozenset(speech.meanings[row].items()): speech.said(row) for row in speech.usual.rows
        }
        examples = {
            asked.meant(n): usual.get(frozenset(m.items())) for n, m in enumerate(asked.meanings)
        }
        own = {"like_the_first": 1 - difference(first, speech), "examples": examples}
        rows.append({"generation": name} | _in_brief(speech, seed) | own)
    return rows
