"""Languages whose truth is known, and what `explain` claims of them.

`results/explain/calibrate.py` measures the claims' error rates with these.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

import brica_env
from brica_env.metrics.association import LEVEL
from brica_env.tools.explaining import sentences
from brica_env.tools.explaining.listening import compared
from brica_env.tools.explaining.speech import Speech

KINDS = "compositional", "partly", "stems", "bands", "holistic"
SHAPES = (3, 3), (2, 5), (2, 2, 3), (4, 4), (3, 3, 3), (8, 8), (5, 5, 5), (10, 10, 10)
SYLLABLES = [first + second for first in "ptkmnlsfwg" for second in "aeiou"]
EXCEPTIONS = 0.3


@dataclass(frozen=True)
class Case:
    """How a table is made.

    Attributes:
        kind: In "partly", 30% of the meanings have a name of their own. In "stems" only the first
            attribute has a morpheme. In "bands" one word stands for each third or half of it.
        shape: The number of values of each attribute. The first has numbers in "bands".
        unit: "words" or "letters".
        noise: The share of the utterances that are about another meaning, or have a typing slip.
        utterances: In all. By default each speaker names each meaning once.
        dialects: They differ in the first attribute's morphemes, and in all names.
        order: "fixed", "free", or "marked": free, with a marker before each morpheme.
        zipf: 1 if frequent meanings have shorter names, and 0 if frequencies differ at random.
    """

    kind: str
    shape: tuple
    unit: str = "words"
    noise: float = 0.0
    utterances: int | None = None
    speakers: int = 1
    dialects: int = 1
    order: str = "fixed"
    zipf: int | None = None
    seed: int = 0

    @property
    def names(self):
        return list("abc"[: len(self.shape)])

    @property
    def told(self):
        return {"holistic": [], "stems": ["a"], "bands": ["a"]}.get(self.kind, self.names)


class Language:
    """A case's words. `morphemes` has, by attribute and value, those of its first dialect."""

    def __init__(self, case, rng):
        self.case, self.rng = case, rng
        self.meanings = list(product(*map(range, case.shape)))
        self._used = set()
        self.morphemes = [[self.word() for _ in range(count)] for count in case.shape]
        self.markers = [self.word() for _ in case.shape]
        self.stems = [
            self.morphemes[0],
            *([self.word() for _ in range(case.shape[0])] for _ in range(case.dialects - 1)),
        ]
        if case.kind == "bands":
            bands = 3 if case.shape[0] > 5 else 2
            for stems in self.stems:
                stems[:] = [stems[value * bands // len(stems)] for value in range(len(stems))]
        self.ranks = rng.permutation(len(self.meanings))
        self.names = [[self.name(rank) for rank in self.ranks] for _ in self.stems]
        share = {"partly": EXCEPTIONS, "holistic": 1}.get(case.kind, 0)
        self.is_named = rng.permutation(len(self.meanings)) < round(share * len(self.meanings))

    def word(self):
        """A new one, of one or two syllables."""
        while (word := "".join(self.rng.choice(SYLLABLES, self.rng.integers(1, 3)))) in self._used:
            pass
        self._used.add(word)
        return word

    def name(self, rank):
        size = 1 + 4 * rank // len(self.meanings) if self.case.zipf else self.rng.integers(2, 4)
        return list(self.rng.choice(SYLLABLES[:25], size))

    def say(self, number, dialect):
        meaning, case = self.meanings[number], self.case
        if self.is_named[number]:
            return self.names[dialect][number]
        stem = self.stems[dialect][meaning[0]]
        if case.kind in ("stems", "bands"):
            return [stem, *self.names[0][number][1:] * (case.kind == "stems")]
        parts = [stem, *(self.morphemes[n][meaning[n]] for n in range(1, len(meaning)))]
        order = range(len(parts)) if case.order == "fixed" else self.rng.permutation(len(parts))
        return [
            word
            for n in order
            for word in [self.markers[n]] * (case.order == "marked") + [parts[n]]
        ]

    def table(self):
        """Speakers differ in how careful they are, as people do."""
        case, rng, count = self.case, self.rng, len(self.meanings)
        size = case.utterances or count * case.speakers
        numbers = np.concatenate([rng.permutation(count) for _ in range(-(-size // count))])[:size]
        if case.zipf is not None:
            numbers = rng.choice(count, size, p=(weights := 1 / (1 + self.ranks)) / weights.sum())
        speakers = np.arange(size) * case.speakers // size
        care = rng.uniform(0.2, 1.8, case.speakers)
        rows = []
        for number, speaker in zip(numbers, speakers, strict=True):
            fault = rng.random() / max(case.noise * care[speaker] / care.mean(), 1e-9)
            symbols = self.say(
                rng.integers(count) if fault < 0.5 else number, speaker % case.dialects
            )
            symbols = list(symbols if case.unit == "words" else "".join(symbols))
            if 0.5 <= fault < 1:
                symbols[rng.integers(len(symbols))] = rng.choice(SYLLABLES)[
                    : None if case.unit == "words" else 1
                ]
            values = [f"v{value}" for value in self.meanings[number]]
            values[0] = values[0][case.kind == "bands" :]
            rows.append([f"s{speaker}", *values, (" " * (case.unit == "words")).join(symbols)])
        return pd.DataFrame(rows, columns=["speaker", *case.names, "word"])

    def is_true(self, entry):
        """Whether an entry's form is a part of what is said of all its values, and of no others."""
        ((name, text), *more) = entry["meaning"].items()
        attribute = self.case.names.index(name)
        first, _, last = text.replace("v", "").partition(" to ")
        values = range(int(first), int(last or first) + 1)
        if more or name not in self.case.told:
            return False
        morphemes = self.morphemes[attribute]
        own = {
            stems[v] for stems in (self.stems if attribute == 0 else [morphemes]) for v in values
        }
        is_whole = all((morphemes[v] in own) == (v in values) for v in range(len(morphemes)))
        return is_whole and any(word in entry["form"] or entry["form"] in word for word in own)


def claims(case):
    """By claim: whether it is true, and whether the page makes it. A moot one is left out."""
    rng = np.random.default_rng(case.seed)
    language = Language(case, rng)
    table = language.table()
    options = {"columns": [case.names, "word"], "unit": case.unit, "speakers": "speaker"}
    figures = brica_env.explain(table, **options, seed=case.seed).figures
    verdict, has_grammar = figures["grammar"], bool(case.told)
    told = {own["name"] for own in figures["reading"]["attributes"] if own["is_told"]}
    topsim, sequence = figures["structure"]["topsim"], figures["sequence"]
    found = {
        "a grammar": (has_grammar, bool(told)),
        "compositional": (case.kind == "compositional", verdict == "compositional"),
        "no grammar": (not has_grammar, verdict == "none"),
        "topographic similarity": (has_grammar, (topsim["p"] or 1) <= LEVEL),
        "a marker": (case.order == "marked", bool(sentences.markers(figures))),
    }
    if case.kind in ("stems", "bands"):
        found["a further attribute"] = False, bool(told - {"a"})
    elif has_grammar:
        found["a further attribute"] = True, len(told) == len(case.names)
        is_fixed = bool(sequence) and sequence["share"] >= sentences.FIXED_ORDER
        found["a fixed order"] = case.order == "fixed", is_fixed
        found["the order varies"] = case.order != "fixed", bool(sequence) and not is_fixed
    are_true = [language.is_true(entry) for entry in sentences.quoted(figures)]
    found["a quoted entry"] = (True, any(are_true)) if has_grammar else (False, bool(are_true))
    found["a quoted entry is wrong"] = False, not all(are_true)
    if case.speakers > 1:
        found["dialects"] = case.dialects > 1, bool(figures["population"]["groups"])
    if case.zipf is not None:
        found["length and frequency"] = (
            bool(case.zipf),
            (figures["abbreviation"] or {"p": 1})["p"] <= LEVEL,
        )
    if case.unit == "words" and len(table) >= 100:  # As many as an agent is asked.
        meant = table[case.names].to_dict("records")
        candidates = {"decoy": [{"x": x} for x in rng.integers(4, size=len(table))], "true": meant}
        first, _ = compared(candidates, Speech([], [text.split() for text in table["word"]]), rng)
        is_followed = first["predicts_words"] >= sentences.FOLLOWS
        found["follows a candidate"] = True, is_followed and first["name"] == "true"
        found["follows a decoy"] = False, is_followed and first["name"] == "decoy"
    return found


def random_case(seed, **given):
    """A case from the whole range, in which each feature is drawn by itself."""
    rng = np.random.default_rng([seed, 1])

    def pick(*values):
        return values[rng.integers(len(values))]

    case = {
        "kind": pick(*KINDS, "holistic"),
        "shape": pick(*SHAPES),
        "unit": pick("words", "letters"),
    }
    case |= {
        "noise": pick(0, 0.1, 0.2, 0.35),
        "speakers": pick(1, 1, 1, 4, 12, 30, 100),
        "seed": seed,
    }
    case |= given
    meanings = int(np.prod(case["shape"]))
    if meanings * case["speakers"] > 3000:
        case.setdefault("utterances", 3000)
    elif case["speakers"] == 1:
        case.setdefault("utterances", pick(meanings, 250))
    case.setdefault("dialects", pick(1, 1, 2, 3) if case["speakers"] >= 12 else 1)
    if case["kind"] in ("compositional", "partly"):
        case.setdefault("order", pick("fixed", "fixed", "free", "marked"))
    if (
        case["kind"] == "holistic"
        and case["speakers"] == 1
        and "utterances" not in given
        and pick(0, 1)
    ):
        case |= {"zipf": pick(0, 1), "utterances": 1000}
    return Case(**case)


def chain_claims(seed, has_trend, chains):
    """Chains of 27 meanings in which a fifth of the names are replaced in each generation.

    They drift, unless they have a trend. Then ever fewer are replaced, and the new names are either
    compositional, which changes the structure, or another meaning's, which changes the rest.
    """
    rng = np.random.default_rng(seed)
    rows = []
    for chain in range(chains):
        language = Language(Case("compositional", (3, 3, 3), "letters"), rng)
        names = ["".join(language.name(0)[: rng.integers(1, 4)]) for _ in range(27)]
        for generation in range(8):
            rate = 0.4 - 0.05 * generation if has_trend else 0.2
            for number in np.flatnonzero(rng.random(27) < rate):
                names[number] = "".join(language.name(0)[: rng.integers(1, 4)])
                if has_trend == "structure":
                    names[number] = "".join(language.say(number, 0))
                elif has_trend:
                    names[number] = names[rng.integers(27)]
            rows += [
                (chain, generation, *m, name)
                for m, name in zip(language.meanings, names, strict=True)
            ]
    table = pd.DataFrame(rows, columns=["chain", "generation", *"abc", "word"])
    options = {"columns": ["a+b+c", "word"], "chains": "chain", "generations": "generation"}
    trends = brica_env.explain(table, **options, unit="letters").figures["chains"][0]["trends"]
    changed = {
        "structure": ["structure", "length"],
        "collapse": ["expressivity", "cost", "transmission_error"],
    }
    keys = changed[has_trend] if has_trend else trends
    return {
        f"a trend in {key.replace('_', ' ')}": (bool(has_trend), (trends[key]["p"] or 1) <= LEVEL)
        for key in keys
    }
