"""The figures of one language: its grammar, its dictionary, its structure and its efficiency."""

import math
import warnings
from collections import Counter, defaultdict
from itertools import combinations
from typing import Any

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from ... import metrics
from ...arrays import Floats, Indices, lengths, spread
from ...metrics.association import NOISE
from ...metrics.information import variation_of
from ...metrics.inputs import Paired, labels
from ...metrics.lexicon import Entry, Lexicon, Reading, best_match, held_out, place_text
from ...metrics.slots import END, START
from ...metrics.topography import distances_between
from .speech import Speech

Figures = dict[str, Any]
COMPOSITIONAL = 0.9
"""The share of the way from guessing the attributes to reading all of them."""
MOST_MEANINGS = 400
"""For the figures that need every distance between two meanings."""
PERMUTATIONS = 199
MOST_ROWS = 3000
"""For the metrics of structure. A dictionary's reading is measured on ten times as many."""
SHUFFLES = 3
EXAMPLES = 6
MOST_NAMES = 60
RARE = 0.1
"""A spelling this much rarer than a close one is taken for a typing slip."""


def grammar_figures(speech: Speech, seed: int) -> tuple[Lexicon, Figures]:
    """The verdict, the dictionary, and how well that reads each attribute.

    The means of `reading` are over the attributes that have passed the test.
    """
    paired = speech.paired
    rng = np.random.default_rng(seed)
    lexicon = Lexicon(paired, rng)
    test = lexicon.test
    some = paired.sample(10 * MOST_ROWS, rng)
    reading = lexicon.read(some)
    attributes = [
        {"name": name, "p": test.p.get(number), "is_told": number in test.told}
        | _read(some, reading, number)
        for number, name in enumerate(paired.names)
        if np.ptp(paired.meant[:, number])
    ]
    overall, told = (
        {
            key: np.mean([own[key] for own in side] or [1])
            for key in ("read", "usually_read", "guessed")
        }
        for side in (attributes, [own for own in attributes if own["is_told"]] or attributes)
    )
    would_find = {}
    if test.told:
        is_whole = all(own["is_told"] or own["p"] is None for own in attributes)
        is_regular = (
            1 - overall["usually_read"] <= (1 - COMPOSITIONAL) * (1 - overall["guessed"]) + 1e-9
        )
        verdict = "compositional" if is_whole and is_regular else "partial"
        verdict = verdict if attributes[1:] else "names"
    else:
        would_find = {"perfect": test.would_find(0, rng), "noisy": test.would_find(NOISE, rng)}
        verdict = "none" if all(would_find.values()) else "too small"
    entries = lexicon.entries(paired)
    return lexicon, {
        "grammar": verdict,
        "reading": told | {"attributes": attributes},
        "would_find": would_find,
        "has_ranges": any(s.first != s.last for own in lexicon.morphemes for s in own.concept),
        "sequence": _sequence(some, reading, test.told),
        "dictionary": [_entry(entry, speech) for entry in entries],
        "synonyms": _synonyms(entries, speech),
        "homonyms": _homonyms(entries, speech),
    }


def language_figures(speech: Speech, seed: int) -> Figures:
    paired = speech.paired
    lexicon, grammar = grammar_figures(speech, seed)
    rng = np.random.default_rng([seed, 1])
    return {
        **sizes(speech),
        **grammar,
        "held_out": _held_out(lexicon, paired, rng) if paired.units.any() else None,
        "fixed_words": [
            speech.joiner.join(paired.words[word - 1] for word in morpheme.words)
            for morpheme in lexicon.morphemes
            if not morpheme.concept
        ],
        "order": _order(lexicon, paired),
        "structure": _structure(speech, rng),
        "efficiency": _efficiency(speech, rng),
        "abbreviation": _abbreviation(speech, seed),
        **_names(speech),
    }


def sizes(speech: Speech) -> Figures:
    paired = speech.paired
    return {
        "unit": speech.unit,
        "utterances": len(paired),
        "distinct_utterances": int(labels(paired.said).max()) + 1,
        "meanings": len(speech.usual.rows),
        "attributes": paired.names,
        "too_varied": {
            name: len(paired.values[number])
            for number, name in enumerate(paired.names)
            if number not in paired.ordered
            and 2 * len(paired.values[number]) > paired.units.max() + 1 > 2
        },
        "vocabulary": len(paired.words),
        "length": float(lengths(paired.said).mean()),
        "distance": speech.distances.description,
    }


def _read(paired: Paired, reading: Reading, attribute: int) -> Figures:
    """Every meaning counts the same. It is usually read if most of its utterances are."""
    units, weights = paired.units, paired.weights
    by_unit = np.bincount(units, weights * reading.is_right[:, attribute]).round(9)
    commonest = np.bincount(paired.meant[:, attribute], weights).max() / weights.sum()
    return {
        "read": by_unit.mean(),
        "usually_read": (1 + np.sign(by_unit - 0.5)).mean() / 2,
        "guessed": max(commonest, np.average(reading.chance[:, attribute], weights=weights)),
    }


def _sequence(paired: Paired, reading: Reading, told: list[int]) -> Figures | None:
    """The usual order of the attributes' forms, if most utterances are read right in two parts."""
    starts = np.where(reading.starts >= 0, reading.starts, np.nan)[:, told]
    is_read = np.fmax.reduce(starts, 1, initial=-1) > np.fmin.reduce(starts, 1, initial=np.inf)
    is_read &= reading.is_right[:, told].all(axis=1)
    if 2 * is_read.sum() <= len(starts):
        return None
    starts = starts[is_read]
    (kept,) = np.isfinite(starts).any(axis=0).nonzero()
    later = [np.sign(np.nansum(np.sign(starts[:, [n]] - starts), axis=0)).sum() for n in kept]
    order = kept[np.argsort(later, kind="stable")]
    is_back = starts[:, order] < np.fmax.accumulate(starts[:, order], axis=1)
    names = [paired.names[told[n]] for n in order]
    return {"attributes": names, "share": 1 - is_back.any(axis=1).mean(), "of": is_read.mean()}


def _held_out(lexicon: Lexicon, paired: Paired, rng: np.random.Generator) -> Figures:
    found = held_out(lexicon, paired, rng)
    varies = np.ptp(paired.meant, axis=0) > 0
    read = {name: found.attributes[n] for n, name in enumerate(paired.names) if varies[n]}
    return {
        "by": "meaning" if varies.sum() > 1 else "utterance",
        "utterances": found.rows,
        "predicted": found.predicted,
        "meanings_read": found.read,
        "attributes_read": float(np.mean([*read.values()] or [1])),
        "attributes": read,
    }


def _entry(entry: Entry, speech: Speech) -> Figures:
    examples = {speech.said(row): speech.meant(row) for row in entry.examples}
    return vars(entry) | {
        "form": speech.joiner.join(entry.form),
        "symbols": entry.form,
        "examples": [{"utterance": said, "meaning": meant} for said, meant in examples.items()],
    }


def _synonyms(entries: list[Entry], speech: Speech) -> list[Figures]:
    """Forms that stand for one another: they have one meaning and one place."""
    groups: dict[Any, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.precision >= 0.7 and entry.recall <= 0.9:
            groups[tuple(entry.meaning.items()), entry.place].append(entry)
    return [
        {
            "meaning": own[0].meaning,
            "place": own[0].place,
            "forms": [speech.joiner.join(e.form) for e in own],
        }
        for own in groups.values()
        if len(own) > 1
        and not any(_come_together(a, b, speech) for a, b in combinations(own[:6], 2))
    ]


def _come_together(first: Entry, second: Entry, speech: Speech) -> bool:
    """Whether two forms of one meaning are parts of the same utterances, such as a long name."""
    if first.place != "anywhere" and len(first.form) == len(second.form):
        return False
    return first.recall + second.recall > 1.05 or any(
        tuple(speech.utterances[row][start : start + len(other.form)]) == other.form
        for own, other in ((first, second), (second, first))
        for row in own.examples
        for start in range(len(speech.utterances[row]))
    )


def _homonyms(entries: list[Entry], speech: Speech) -> list[Figures]:
    """Forms that have several values. One value of several attributes is no homonymy."""
    groups: dict[Any, dict[Any, Entry]] = defaultdict(dict)
    for entry in entries:
        groups[entry.form].setdefault(tuple(entry.meaning.values()), entry)
    return [
        {
            "form": speech.joiner.join(form),
            "meanings": [{"meaning": e.meaning, "place": e.place} for e in own.values()],
        }
        for form, own in groups.items()
        if len(own) > 1
    ]


def _order(lexicon: Lexicon, paired: Paired) -> Figures:
    slots, shares, markers = lexicon.order
    kinds = [{START: "start", END: "end"}.get(slot.anchor, "marker") for slot in slots]
    is_fixed = np.array([kind != "marker" for kind in kinds], bool)
    attributes = []
    for number, name in enumerate(paired.names):
        if len(paired.values[number]) < 2 or not len(slots):
            continue
        best = int((shares[number].round(2) * is_fixed).argmax())
        marker = markers.get(number)
        attributes.append(
            {
                "name": name,
                "place": place_text(slots[best], paired),
                "position": slots[best].offset,
                "share": float(shares[number, best]),
                "marker": marker and paired.words[marker.anchor - 1],
                "marker_offset": marker and marker.offset,
                "marker_share": marker and float(shares[number, slots.index(marker)]),
                "shares": shares[number].tolist(),
            }
        )
    places = zip(slots, kinds, strict=True)
    return {
        "places": [
            {
                "name": place_text(s, paired),
                "kind": k,
                "offset": s.offset,
                "word": paired.words[s.anchor - 1] if k == "marker" else None,
            }
            for s, k in places
        ],
        "attributes": attributes,
    }


def _structure(speech: Speech, rng: np.random.Generator) -> Figures:
    """Each figure, and its mean over languages in which the meanings have swapped utterances."""
    some = speech.coarse.sample(MOST_ROWS, rng)
    own, *shuffled = (
        _compositionality(p) for p in (some, *(some.shuffled(rng) for _ in range(SHUFFLES)))
    )
    figures = {
        name: {"value": own[name], "shuffled": float(np.mean([other[name] for other in shuffled]))}
        for name in own
    }
    kinds, distances = speech.some_meanings(MOST_MEANINGS, rng)
    test = mantel_of(speech, kinds, distances, "edit", "spearman", rng)
    topsim = {"value": test.r, "shuffled": test.shuffled, "z": test.z, "p": test.p}
    return {"rows": len(some), "topsim": topsim | {"items": len(kinds)}, **figures}


def mantel_of(
    speech: Speech,
    kinds: Indices,
    distances: Floats,
    how: str,
    correlation: str,
    rng: np.random.Generator,
) -> metrics.Mantel:
    """Of `some_meanings` and their usual utterances."""
    if len(kinds) < 3:
        return metrics.Mantel(*[math.nan] * 4)
    said = [speech.utterances[row] for row in speech.usual.rows[kinds]]
    edits = distances_between(said, "messages", how, *np.triu_indices(len(said), 1))
    with warnings.catch_warnings(action="ignore", category=metrics.UndefinedMetricWarning):
        seed = int(rng.integers(2**32))
        return metrics.mantel(
            distances, edits, correlation=correlation, permutations=PERMUTATIONS, seed=seed
        )


def _compositionality(paired: Paired) -> dict[str, float]:
    # Ids from 3 cannot be taken for flags, nor for EOS.
    meant, said = paired.meant + 3, np.where(paired.said, paired.said + 3, 0)
    concepts = np.where(
        paired.meant, paired.meant * len(paired.names) + np.arange(len(paired.names)), 0
    )
    can_match = paired.said.any() and concepts.any()
    match = best_match(concepts, paired.said)["match"] if can_match else math.nan
    with warnings.catch_warnings(action="ignore", category=metrics.UndefinedMetricWarning):
        return {
            "posdis": metrics.posdis(meant, said, eos=0),
            "bosdis": metrics.bosdis(meant, said, eos=0),
            "concept_best_match": match,
            **variation_of(paired),
        }


def encoder_of(speech: Speech, kinds: Indices) -> Floats:
    """[meanings, utterances] counts, for `some_meanings`."""
    (rows,) = np.isin(speech.kinds, kinds).nonzero()
    said = labels(speech.paired.said[rows])
    counts = np.zeros((len(kinds), said.max() + 1))
    np.add.at(counts, (np.searchsorted(kinds, speech.kinds[rows]), said), 1)
    return counts


def _efficiency(speech: Speech, rng: np.random.Generator) -> Figures | None:
    """Where meanings have distances: the language and a shuffled one, beside the frontier."""
    if not speech.distances.description or len(speech.usual.rows) < 3:
        return None
    kinds, distances = speech.some_meanings(MOST_MEANINGS, rng)
    encoder, prior = encoder_of(speech, kinds), speech.prior[kinds]
    if ((encoder > 0).sum(axis=0) == 1).all():  # Nothing is lost, and so it is the frontier's end.
        return None
    best = metrics.frontier(distances, prior, speech.distances.sigma)
    own, shuffled = (
        metrics.efficiency(rows, distances, prior, best.sigma)
        for rows in (encoder, rng.permutation(encoder))
    )
    return own._asdict() | {
        "gap": best.gap(own),
        "shuffled": shuffled._asdict() | {"gap": best.gap(shuffled)},
        "frontier": np.column_stack([best.complexity, best.informativeness]).tolist(),
        "sigma": best.sigma,
        "meanings": len(kinds),
    }


def _abbreviation(speech: Speech, seed: int) -> Figures | None:
    """The length of each usual utterance against its frequency, if both vary."""
    prior = speech.prior
    kinds = np.flatnonzero(prior)[spread(int(np.count_nonzero(prior)), MOST_ROWS)]
    said = speech.paired.said[speech.usual.rows[kinds]]
    if not np.ptp(prior[kinds]):
        return None
    if speech.frequencies is None:  # An utterance is as frequent as it is said, of any meaning.
        every = labels(speech.paired.said)
        usual = every[speech.usual.rows]
        prior = np.bincount(every)[usual] / np.bincount(usual)[usual]
    with warnings.catch_warnings(action="ignore", category=metrics.UndefinedMetricWarning):
        rows = [row[row > 0] for row in said]
        found = metrics.length_frequency(
            rows, prior[kinds], None, permutations=PERMUTATIONS, seed=seed
        )
    if math.isnan(found.r):
        return None
    types = labels(said)
    frequencies = np.bincount(types, prior[kinds]) / prior.sum()
    pairs = np.column_stack([frequencies[types], lengths(said)])
    return found._asdict() | {
        "utterances": len(frequencies),
        "points": np.unique(pairs, axis=0).tolist(),
    }


def _names(speech: Speech) -> Figures:
    """Whole utterances as names of whole meanings, and the spellings that look like slips."""
    rows, agreeing, counts = speech.usual
    said = labels(speech.paired.said[rows])
    shown = np.sort(np.argsort(-counts, kind="stable")[:MOST_NAMES])
    return {
        "names": [
            {"meaning": speech.meant(rows[n]), "utterance": speech.said(rows[n])}
            | {"count": counts[n], "share": agreeing[n] / counts[n]}
            for n in shown
        ],
        "examples": [
            {"meaning": speech.meant(row), "symbols": speech.utterances[row]}
            for row in rows[spread(len(rows), EXAMPLES)]
        ],
        "consistency": agreeing.sum() / counts.sum(),
        "shared_names": (np.bincount(said)[said] > 1).mean(),
        "slips": _slips(speech),
    }


def _slips(speech: Speech) -> list[dict[str, str]]:
    """Rare spellings that are one letter, or one swap of letters, from a common one."""
    words = Counter(
        word for row in range(len(speech.utterances)) for word in speech.said(row).split()
    )
    spelt = [
        word
        for word, _ in words.most_common(5000)
        if len(word) > 2 and not any(map(str.isdigit, word))
    ]
    common = [word for word in spelt if words[word] * RARE >= 1][:500]
    slips = []
    for word in spelt if common else ():
        for other, _, _ in process.extract(
            word, common, scorer=OSA.distance, score_cutoff=1, limit=3
        ):
            if words[word] <= min(RARE * words[other], 1 + 0.002 * len(speech.utterances)):
                slips.append({"typed": word, "like": other})
                break
    return slips
