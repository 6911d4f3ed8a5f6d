"""The paper's evaluation, for any `Agent`: greedy, on whole sequences, in both roles."""

import math
from typing import Any

import numpy as np

from . import metrics
from .arrays import Tokens, equal_rows
from .errors import InputError
from .game.partners import in_vocabulary, language_of
from .game.pressures import Channel
from .languages import LanguageLike
from .languages import language as find_language
from .metrics.order import speech_record
from .task import Agent, Corpus, Language
from .trajectories import MOVES

EXAM_UTTERANCES = 2000
"""A small corpus is sampled several times a trajectory, up to about this many utterances."""


def repeats_for(corpus: Corpus, samples: int) -> int:
    """How many utterances to examine for each row."""
    return max(1, min(samples, EXAM_UTTERANCES // len(corpus.meanings)))


class Exam:
    """One corpus, with the utterances that a Listener is to hear drawn once and for all."""

    def __init__(self, corpus: Corpus, samples: int, rng: np.random.Generator) -> None:
        self.corpus, self.rows = corpus, np.arange(len(corpus.meanings))
        k = 1 if corpus.deterministic else repeats_for(corpus, samples)
        heard = corpus.sample(self.rows, k, rng)
        self.heard = heard.reshape(len(self.rows) * k, heard.shape[2])
        self.targets = corpus.meanings.repeat(k, axis=0)

    def speaker_accuracy(self, said: Tokens) -> float:
        """The accuracy of what was said about the corpus's meanings."""
        return float(self.corpus.accepts(self.rows, said).mean())

    def listener_accuracy(self, listener: Agent) -> float:
        """The share of the utterances that a Listener follows exactly."""
        return float(equal_rows(listener.listen(self.heard), self.targets).mean())


def as_attributes(language: Language, meanings: Tokens) -> Any:
    """Meanings as the metrics should see them: a gridworld's by segment, others by action."""
    on_grid = set(language.vocabulary.names(language.listener.symbols)) <= MOVES.keys()
    return metrics.attributes(language.vocabulary.decode(meanings)) if on_grid else meanings


def evaluate(
    speaker: Agent,
    listener: Agent | None = None,
    *,
    language: LanguageLike | None = None,
    split: str = "test",
    split_seed: int = 0,
    samples: int | None = None,
    seed: int | np.random.Generator = 0,
    errors: int = 5,
    substitution: float = 0.0,
    deletion: float = 0.0,
) -> dict[str, Any]:
    """Each role's accuracy against a language, their success together, and the Speaker's metrics.

    The Listener defaults to the Speaker itself, and the language to the Speaker's own. A metric
    that is undefined is None. Noise comes between the two agents only.
    docs/metrics.md lists the keys.
    """
    source = language or language_of(speaker, listener)
    if source is None:
        raise InputError("this agent names no language; pass language=")
    spoken, rng = find_language(source), np.random.default_rng(seed)
    vocabulary, corpus = spoken.vocabulary, spoken.task(split_seed).corpus(split)
    speaker, listener = (
        in_vocabulary(agent, vocabulary) for agent in (speaker, listener or speaker)
    )
    exam = Exam(corpus, samples or spoken.samples, rng) if spoken.has_teacher else None
    meanings, channel = corpus.meanings, Channel(spoken.speaker.symbols, substitution, deletion)
    said = speaker.speak(meanings)
    walked = listener.listen(channel(said, rng))
    understood = equal_rows(walked, meanings)
    report: dict[str, Any] = {
        "language": spoken.name,
        "split": split,
        "trajectories": len(meanings),
    }
    report["speaker_accuracy"] = exam and exam.speaker_accuracy(said)
    report["listener_accuracy"] = exam and exam.listener_accuracy(listener)
    report["success"] = float(understood.mean())

    meant = as_attributes(spoken, meanings)
    measured = {
        name: getattr(metrics, name)(meant, said, eos=0)
        for name in ("topsim", "posdis", "bosdis", "mutual_information", "ambiguity")
    } | {"message_entropy": metrics.message_entropy(said, eos=0)}
    report |= {name: None if math.isnan(value) else value for name, value in measured.items()}
    repeated = meanings.repeat(repeats_for(corpus, samples or spoken.samples), axis=0)
    for mode, pairs in {
        "greedy": (meanings, said),
        "sampled": (repeated, speaker.speak(repeated, rng)),
    }.items():
        report |= {f"{mode}_{name}": value for name, value in speech_record(spoken, *pairs).items()}

    mistakes = {}
    if exam:
        followed = listener.listen(exam.heard)
        mistakes = {
            "speaker": (corpus.accepts(exam.rows, said) == 0, meanings, said, walked),
            "listener": (~equal_rows(followed, exam.targets), exam.targets, exam.heard, followed),
        }
    mistakes["together"] = ~understood, meanings, said, walked
    report["errors"] = [
        {"of": who, "trajectory": trajectory, "utterance": utterance, "walk": walk}
        for who, (wrong, *sides) in mistakes.items()
        for trajectory, utterance, walk in zip(
            *(vocabulary.decode(side[wrong][:errors]) for side in sides), strict=True
        )
    ]
    return report
