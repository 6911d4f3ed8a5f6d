"""From a treebank to a table of original and nonce items."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from brica_env.errors import InputError, check_int
from brica_env.io.paths import user_path
from brica_env.io.text import numbered_lines

from .constructions import Arc, find_constructions
from .corpus import END
from .items import write_items
from .lexicon import Lexicon
from .treebank import OTHER, PLURAL, SINGULAR, Sentence, read_treebank

NONCES = 9


def extract(
    treebank: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    language: str | None = None,
    vocabulary: str | os.PathLike[str] | None = None,
    seed: int = 0,
) -> list[dict[str, Any]]:
    """Write a treebank's items as a `.tab` file, and return a row about each construction.

    Args:
        treebank: A CoNLL-U file.
        out: A new `.tab` file.
        language: "en" mends English verbs' features.
        vocabulary: A language model's run, or a file with one word a line. Items keep to its words.
        seed: Of the nonce words.

    Returns:
        For each construction, its counts and an example.
    """
    if user_path(out).exists():
        raise InputError(f"{out} already exists; remove it, or choose another `out`")
    rng = np.random.default_rng(check_int("seed", seed, 0))
    english = (language or "").strip().lower() in ("en", "eng", "english")
    sentences = read_treebank(user_path(treebank), english)
    counts: Mapping[str, int] = Counter(word.form for sentence in sentences for word in sentence)
    if vocabulary is not None:
        counts = _vocabulary(user_path(vocabulary), counts)
    constructions, reason = find_constructions(sentences)
    if not constructions:
        advice = "correct its slips, or give a larger treebank" + (
            "" if english else ", or for English `language='en'`"
        )
        raise InputError(f"{treebank} has no agreement construction: {reason}; {advice}")

    lexicon = Lexicon(sentences, counts)
    rows = []
    report = list[dict[str, Any]]()
    for construction in constructions:
        agreeing = [
            arc for arc in construction.arcs if len({*arc.numbers}) == 1 and arc.numbers[0] in OTHER
        ]
        known = [
            arc
            for arc in agreeing
            if all(word.form in counts for word in arc.sentence[arc.cue : arc.target + 1])
        ]
        usable = [arc for arc in known if lexicon.opposite(arc.sentence[arc.target])]
        for nth, arc in enumerate(usable):
            nonces = [lexicon.nonce(arc.sentence, arc.target, rng) for _ in range(NONCES)]
            for version, sentence in enumerate([arc.sentence, *nonces]):
                name = {"pattern": construction.pattern, "constr_id": nth, "sent_id": version}
                name["type"] = "generated" if version else "original"
                rows += [name | row for row in _pair(arc, sentence, lexicon, counts)]
        report.append(
            {
                "construction": construction.pattern,
                "singular": construction.count(SINGULAR),
                "plural": construction.count(PLURAL),
                "out_of_vocabulary": len(agreeing) - len(known),
                "no_other_form": len(known) - len(usable),
                "items": len(usable),
                "example": str(min(usable or construction.arcs, key=lambda arc: len(arc.between))),
            }
        )
    if not rows:
        lost = (sum(row[key] for row in report) for key in ("out_of_vocabulary", "no_other_form"))
        raise InputError(
            "the constructions give no item: {} are out of the vocabulary, and {} have no form"
            " of the other number; give a larger vocabulary, or a treebank with lemmas".format(
                *lost
            )
        )
    write_items(user_path(out), rows)
    return report


def _pair(
    arc: Arc, sentence: Sentence, lexicon: Lexicon, counts: Mapping[str, int]
) -> list[dict[str, Any]]:
    """The rows of the correct and of the wrong form."""
    target = sentence[arc.target]
    words = [word.form for word in sentence]
    shared = {
        "correct_number": str(target.number).lower(),
        "prefix": " ".join(words[: arc.target]),
        "n_attr": arc.attractors,
        "punct": any(word.pos == "PUNCT" for word in arc.between),
        "len_context": arc.target - arc.cue,
        "len_prefix": arc.target,
        "sent": " ".join([*words, END]),
    }
    forms = {"correct": target.form, "wrong": str(lexicon.opposite(target))}
    return [shared | {"class": k, "form": form, "freq": counts[form]} for k, form in forms.items()]


def _vocabulary(path: Path, in_treebank: Mapping[str, int]) -> Mapping[str, int]:
    """A model's words with their counts. A list without counts takes the treebank's."""
    if path.is_dir():
        from .model import ModelRun

        return ModelRun(path).vocabulary
    counts = {}
    for number, line in numbered_lines(path):
        word, *rest = line.split()
        if len(rest) > 1 or (rest and not (rest[0].isdecimal() and len(rest[0]) < 19)):
            raise InputError(f"{path}, line {number}: write one word a line, and perhaps its count")
        counts[word] = int(rest[0]) if rest else in_treebank.get(word, 0)
    return counts
