"""The paper's evaluation, for any `Agent`: greedy, on whole sequences, in both roles."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from . import metrics
from .arrays import Floats, Mask, Tokens, lengths, widen
from .errors import InputError, check_int
from .game.partners import game_of, in_vocabulary, player
from .game.rules import LISTENER, SPEAKER, Rules
from .game.spec import ROLE_NAMES, GameSpec
from .languages import LanguageLike
from .languages.base import Agent, Corpus, Language, world_of
from .languages.holdout import HoldoutLike
from .languages.table import TableCorpus
from .metrics.order import speech_record
from .worlds import World

EVAL_UTTERANCES = 2000
"""A small corpus is sampled several times a trajectory, up to about this many utterances."""
SCORES = ("speaker_accuracy", "listener_accuracy", "success")
_PAIR_METRICS = ("topsim", "posdis", "bosdis", "mutual_information", "ambiguity")


class EvalSampling(NamedTuple):
    """How a run drew the utterances on which it measured its agents."""

    samples: int | None = None
    seed: int | Sequence[int] = 0


def repeats_for(corpus: Corpus, samples: int) -> int:
    """How many utterances to evaluate for each row."""
    return max(1, min(samples, EVAL_UTTERANCES // len(corpus.meanings)))


class EvalSet:
    """One corpus, with the utterances that a Listener is to hear drawn once and for all."""

    def __init__(self, corpus: Corpus, samples: int, rng: np.random.Generator) -> None:
        self.corpus = corpus
        self.rows = np.arange(len(corpus.meanings))
        k = 1 if corpus.deterministic else repeats_for(corpus, samples)
        heard = corpus.sample(self.rows, k, rng)
        self.heard = heard.reshape(len(self.rows) * k, heard.shape[2])
        self.targets = corpus.meanings.repeat(k, axis=0)

    def speaker_accuracy(self, said: Tokens) -> float:
        """The accuracy of what was said about the corpus's meanings."""
        return float(self.corpus.accepts(self.rows, said).mean())

    def listener_accuracy(self, listener: Agent, world: World) -> float:
        """The share of the utterances that a Listener follows with success."""
        return float(world.success(self.targets, listener.listen(self.heard)).mean())


def features_of(language: Language, meanings: Tokens) -> list[list[object]]:
    """Meanings as the metrics should see them: the world's features, padded to one length."""
    rows = world_of(language).features(language.vocabulary.decode(meanings))
    width = max(map(len, rows))
    return [[*row, *[0] * (width - len(row))] for row in rows]


def evaluate(
    speaker: Agent,
    listener: Agent | None = None,
    *,
    language: LanguageLike | None = None,
    split: str = "test",
    split_seed: int | None = None,
    samples: int | None = None,
    seed: int | np.random.Generator | None = None,
    errors: int = 5,
    substitution: float | None = None,
    deletion: float | None = None,
    holdout: HoldoutLike | None = None,
) -> dict[str, Any]:
    """Measure a Speaker and a Listener, each against a language and both together.

    They play the game that the first of them carries as `.game`: a trained agent's is the one that
    it learned. An option that you give replaces that game's. If an agent does not play its role,
    the teacher does, and the role's figures are None.

    Args:
        speaker: Any `Agent`.
        listener: Any `Agent`. By default it is the Speaker itself.
        language: By default the agents' own.
        split: "train", "valid" or "test".
        split_seed: By default the agents' own, or else 0.
        samples: Utterances for each trajectory, in a language that has several.
        seed: Of those samples and of the noise. By default it is the run's, so that the figures are
            those that training reported, or else 0.
        errors: How many examples of each kind of error to return.
        substitution: Noise between the two agents. By default their own, or else 0.
        deletion: The same for words that are lost.
        holdout: A compositional split. By default it is the language's, and so the agents' own.

    Returns:
        `speaker_accuracy`, `listener_accuracy`, `success`, the metrics of the Speaker's utterances,
        `errors`, and `by_length`: the first three for each length of target, which in a path is
        its number of segments. A figure that is undefined is None.
    """
    given = (speaker, speaker if listener is None else listener)
    players = [player(agent, role) for role, agent in enumerate(given)]
    noise = {"substitution": substitution, "deletion": deletion}
    game = game_of(given, language, split=split, split_seed=split_seed, **noise)
    if game is None:
        raise InputError("this agent names no language; pass language=")
    game = replace(game, holdout=holdout)
    errors = check_int("errors", errors, 0)
    rules = Rules(game)
    spoken = rules.language
    corpus = rules.corpus
    sampling = getattr(
        given[0], "eval_sampling", getattr(given[1], "eval_sampling", EvalSampling())
    )
    if samples is not None:
        samples = check_int("samples", samples, 1)
    samples = samples or sampling.samples or spoken.samples
    if seed is not None and not isinstance(seed, np.random.Generator):
        seed = check_int("seed", seed, 0)
    rng = np.random.default_rng(sampling.seed if seed is None else seed)
    for role, agent in enumerate(players):
        _warn_of_another_game(agent, role, rules)
    pair = _Pair(rules, *players)

    meanings = corpus.meanings
    eval_set = EvalSet(corpus, samples, rng) if spoken.has_teacher else None
    report: dict[str, Any] = {"language": spoken.name, "split": game.split}
    report["trajectories"] = len(meanings)
    report |= dict.fromkeys(SCORES)
    said = pair.speak(meanings)
    walked = np.zeros_like(meanings)
    can_listen = spoken.has_teacher or players[LISTENER] is not None
    if can_listen:
        walked = pair.listen(rules.channel(said, rng))
    report |= _speech_metrics(pair, said, repeats_for(corpus, samples), rng)

    mistakes = {}
    scores: dict[str, tuple[Tokens, Mask | Floats]] = {}
    if eval_set and players[SPEAKER] is not None:
        accepted = corpus.accepts(eval_set.rows, said)
        scores["speaker_accuracy"] = meanings, accepted
        wrong = accepted == 0
        mistakes["speaker"] = wrong, meanings, said, walked
        _hint_at_unlisted_orders(corpus, said, wrong)
    if eval_set and players[LISTENER] is not None:
        followed = pair.listen(eval_set.heard)
        right = rules.world.success(eval_set.targets, followed)
        scores["listener_accuracy"] = eval_set.targets, right
        mistakes["listener"] = ~right, eval_set.targets, eval_set.heard, followed
    if can_listen:
        understood = rules.world.success(meanings, walked)
        scores["success"] = meanings, understood
        mistakes["together"] = ~understood, meanings, said, walked
    report |= {name: float(right.mean()) for name, (_, right) in scores.items()}
    report["by_length"] = _by_length(rules, scores)
    report["errors"] = [
        {"of": who, "trajectory": trajectory, "utterance": utterance, "walk": walk}
        for who, (wrong, *sides) in mistakes.items()
        for trajectory, utterance, walk in zip(
            *(spoken.vocabulary.decode(side[wrong][:errors]) for side in sides), strict=True
        )
    ]
    return report


def _by_length(
    rules: Rules, scores: dict[str, tuple[Tokens, Mask | Floats]]
) -> list[dict[str, float | None]]:
    """A row for each length, from each score's targets and how well each one went."""
    length_of = rules.world.lengths
    rows = []
    for length, count in np.c_[np.unique(length_of(rules.corpus.meanings), return_counts=True)]:
        row: dict[str, float | None] = {"length": int(length), "trajectories": int(count)}
        row |= dict.fromkeys(SCORES)
        for name, (targets, right) in scores.items():
            row[name] = float(right[length_of(targets) == length].mean())
        rows.append(row)
    return rows


class _Pair:
    """Two agents, held to their roles' symbols and limits as an environment would hold them."""

    def __init__(self, rules: Rules, speaker: Agent | None, listener: Agent | None) -> None:
        self.rules = rules
        self.has_speaker = speaker is not None
        self._speaker, self._listener = (
            rules.language if agent is None else in_vocabulary(agent, rules.language.vocabulary)
            for agent in (speaker, listener)
        )

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        said = self._speaker.speak(meanings.copy(), rng)
        return self.rules.words.checked(said, len(meanings), "speak")

    def listen(self, utterances: Tokens) -> Tokens:
        walked = self._listener.listen(utterances[:, : self.rules.words.limit].copy(), None)
        return self.rules.moves.checked(walked, len(utterances), "listen")


def _speech_metrics(
    pair: _Pair, said: Tokens, repeats: int, rng: np.random.Generator
) -> dict[str, float | None]:
    """The metrics of the Speaker's utterances. They are all None if the teacher spoke."""
    language = pair.rules.language
    meanings = pair.rules.corpus.meanings
    greedy = speech_record(language, meanings, said)
    if not pair.has_speaker:
        statistics = [f"{mode}_{name}" for mode in ("greedy", "sampled") for name in greedy]
        return dict.fromkeys([*_PAIR_METRICS, "message_entropy", *statistics])
    meant = features_of(language, meanings)
    measured = {name: getattr(metrics, name)(meant, said, eos=0) for name in _PAIR_METRICS}
    measured["message_entropy"] = metrics.message_entropy(said, eos=0)
    repeated = meanings.repeat(repeats, axis=0)
    sampled = speech_record(language, repeated, pair.speak(repeated, rng))
    return (
        {name: None if math.isnan(value) else value for name, value in measured.items()}
        | {f"greedy_{name}": value for name, value in greedy.items()}
        | {f"sampled_{name}": value for name, value in sampled.items()}
    )


def _warn_of_another_game(agent: Agent | None, role: int, rules: Rules) -> None:
    """Say so if an agent was trained on what is held out here, or cannot reach its length."""
    own = getattr(agent, "game", None)
    if not isinstance(own, GameSpec):
        return
    theirs = own.built_language
    ours = rules.language
    name = ROLE_NAMES[role].title()
    split = rules.spec.split
    count = len(rules.corpus.meanings)
    if split != "train" and (theirs is not ours or own.split_seed != rules.spec.split_seed):
        by_line = theirs.by_line and ours.by_line
        trained = set(_items(theirs, theirs.task(own.split_seed).train, by_line))
        trained -= set(_items(ours, ours.task(rules.spec.split_seed).train, by_line))
        overlap = sum(item in trained for item in _items(ours, rules.corpus, by_line))
        if overlap:
            warnings.warn(
                f"{overlap:,} of the {count:,} {split} items are in the {name}'s training split"
                f" ({theirs.name}, split seed {own.split_seed}), so its scores are not held out",
                stacklevel=3,
            )
    limit = theirs.listener.limit
    needed = lengths(rules.corpus.meanings)
    if role == SPEAKER:
        limit = own.max_words or theirs.speaker.limit
        needed = lengths(ours.speak(rules.corpus.meanings)) if ours.has_teacher else needed * 0
    if limit < rules.outputs[role].limit and (needed > limit).any():
        warnings.warn(
            f"the {name} stops after {limit} symbols, and {(needed > limit).sum():,} of the"
            f" {count:,} {split} items need more, so it fails those whatever it has learned",
            stacklevel=3,
        )


def _items(language: Language, corpus: Corpus, by_line: bool) -> list[str]:
    """What a split holds out: trajectories, or in a corpus such as SCAN, utterances."""
    if by_line and isinstance(corpus, TableCorpus):
        return language.vocabulary.decode(corpus.language.said[corpus.lines])
    return language.vocabulary.decode(corpus.meanings)


def _hint_at_unlisted_orders(corpus: Corpus, said: Tokens, wrong: Mask) -> None:
    if not isinstance(corpus, TableCorpus) or corpus.language.by_line:
        return
    listed = corpus.language.speak(corpus.meanings[wrong])
    width = max(said.shape[1], listed.shape[1])
    ours, theirs = (np.sort(widen(side, width), axis=1) for side in (said[wrong], listed))
    reordered = int((ours == theirs).all(axis=1).sum())
    if reordered:
        warnings.warn(
            f"{reordered:,} of the Speaker's {wrong.sum():,} errors have the right words in an"
            " order that the corpus does not list; if it is a sample of a language with freer"
            " order, they may be valid, and success is the fairer measure",
            stacklevel=3,
        )
