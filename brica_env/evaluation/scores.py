"""From how each trial went to the figures of a report."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import metrics
from ..arrays import Floats, Indices, Mask, Tokens, widen
from ..core.game import Game
from ..core.players import Player
from ..core.record import Episodes
from ..core.rollout import play_shuffled
from ..core.state import REPORT, SPEAKER
from ..io.usercode import Function, blaming
from ..languages.base import Corpus, Language
from ..languages.table import TableCorpus
from ..metrics.inputs import Sequences
from ..metrics.order import speech_record

SCORES = ("speaker_accuracy", "listener_accuracy", "success", "success_shuffled")
ERROR_KINDS = dict(zip(SCORES, ("speaker", "listener", "together"), strict=False))
CONTROLS = {SPEAKER: "success_shuffled", REPORT: "success_shuffled_reports"}
PAIR_METRICS = ("topsim", "posdis", "bosdis", "mutual_information", "ambiguity")
LANGUAGE_KEYS = (*PAIR_METRICS, "message_entropy", "metrics_cover")
Z = 1.959964


class Trials(NamedTuple):
    """The trials behind one score, with a row for each."""

    right: Mask | Floats
    lengths: Indices
    played: Episodes | None
    """For showing errors. An epoch does not always keep them."""


class Cover(NamedTuple):
    """What the metrics of a language were computed on."""

    reference: str
    """What was taken for an utterance's meaning."""
    meanings: int
    complete: bool
    """Whether those are all the meanings of the language, from every split."""


def controls(
    success: Trials,
    speaker: Player,
    listener: Player,
    rng: np.random.Generator,
    groups: int = 1,
) -> dict[str, Trials]:
    """The same episodes with shuffled words, and in a two-way game with shuffled reports."""
    _, lengths, played = success
    assert played
    trials = {}
    for turn, name in CONTROLS.items():
        if turn in speaker.rules.turns and len(played) > groups:
            again = play_shuffled(played, turn, speaker, listener, rng, groups)
            trials[name] = Trials(again.success, lengths, again)
    return trials


def score_report(
    rules: Game,
    lengths: Indices,
    trials: Mapping[str, Trials],
    errors: int,
    independent: int | None = None,
) -> dict[str, Any]:
    """The scores, their intervals, the scores by length, and examples of errors.

    `lengths` has one for each item. A score may try an item several times. If items repeat,
    the intervals count only the `independent` ones.
    """
    report: dict[str, Any] = {"trajectories": len(lengths)} | dict.fromkeys(SCORES)
    report |= {name: float(tried.right.mean()) for name, tried in trials.items()}
    report["intervals"] = {
        name: wilson_interval(report[name], independent or len(lengths)) for name in trials
    }
    report["by_length"] = [
        {"length": int(length), "trajectories": int(count)}
        | dict.fromkeys(SCORES)
        | {name: float(t.right[t.lengths == length].mean()) for name, t in trials.items()}
        for length, count in zip(*np.unique(lengths, return_counts=True), strict=True)
    ]
    report["errors"] = [
        {"of": ERROR_KINDS[name], "trajectory": trajectory, "utterance": utterance, "walk": walk}
        for name, (right, _, played) in trials.items()
        if name in ERROR_KINDS and played
        for failed in [played.take(np.flatnonzero(right == 0)[:errors])]
        for trajectory, utterance, walk in zip(
            rules.walk_texts(failed.situations, failed.targets),
            failed.texts("said"),
            rules.walk_texts(failed.situations, failed.walked),
            strict=True,
        )
    ]
    return report


def wilson_interval(share: float, count: int) -> list[float]:
    """The 95% interval of a share of `count` independent trials."""
    middle = count * share + Z**2 / 2
    half = Z * math.sqrt(count * share * (1 - share) + Z**2 / 4)
    return [min(1.0, max(0.0, (middle + side) / (count + Z**2))) for side in (-half, half)]


def language_report(meanings: Sequences, said: Tokens, cover: Cover) -> dict[str, Any]:
    """The metrics of a Speaker's language, and what they cover."""
    report: dict[str, Any] = dict.fromkeys(LANGUAGE_KEYS)
    values = {name: getattr(metrics, name)(meanings, said, eos=0) for name in PAIR_METRICS}
    values["message_entropy"] = metrics.message_entropy(said, eos=0)
    report |= {name: value for name, value in values.items() if not math.isnan(value)}
    return report | {"metrics_cover": cover._asdict()}


def speech_report(
    language: Language,
    meanings: Tokens,
    said: Tokens,
    by_agent: bool,
    sampled: tuple[Tokens, Tokens] | None = None,
) -> dict[str, float | None]:
    """The statistics of greedy utterances, and of `sampled` (meanings, utterances).

    Those of the teacher's utterances are None, and so are those of samples that are not given.
    """
    greedy = speech_record(language, meanings, said)
    blank = dict.fromkeys(greedy)
    records = {
        "greedy": greedy if by_agent else blank,
        "sampled": speech_record(language, *sampled) if sampled else blank,
    }
    return {f"{mode}_{k}": v for mode in records for k, v in records[mode].items()}


def own_meanings(function: Function, texts: Sequence[str]) -> Sequences:
    """The attributes that a user's function gives each trajectory or map."""
    with blaming("function in `meanings`,", function):
        return [function(text) for text in texts]


def hint_at_unlisted_orders(corpus: Corpus, meanings: Tokens, said: Tokens, wrong: Mask) -> None:
    if not isinstance(corpus, TableCorpus) or corpus.language.by_line:
        return
    listed = corpus.language.speak(meanings[wrong])
    width = max(said.shape[1], listed.shape[1])
    ours, theirs = (np.sort(widen(side, width), axis=1) for side in (said[wrong], listed))
    reordered = int((ours == theirs).all(axis=1).sum())
    if reordered:
        warnings.warn(
            f"{reordered:,} of the Speaker's {wrong.sum():,} errors have the right words in an"
            " order that the corpus does not list; if it is a sample of a language with freer"
            " order, they may be valid, and success is the fairer measure",
            stacklevel=5,
        )
