"""Measuring agents on a split of a language."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from ..arrays import Tokens, distinct_rows, widen
from ..errors import check_choice
from ..game.players import Pair
from ..game.rules import LISTENER, SPEAKER, Rules
from ..io.functions import Function, name_of
from ..languages.base import SPLITS, Agent
from .cautions import hint_at_unlisted_orders, warn_of_another_game
from .scores import (
    LANGUAGE_KEYS,
    Cover,
    Trials,
    language_report,
    own_meanings,
    score_report,
    speech_report,
)
from .sets import EvalSet, features_of, repeats_for


def measure_on_corpus(
    rules: Rules,
    players: Sequence[Agent | None],
    samples: int,
    rng: np.random.Generator,
    errors: int,
    sample_size: int | None,
    reference: str | Function | None,
) -> dict[str, Any]:
    """Each agent against the language, and both together. None stands for the teacher."""
    language = rules.language
    corpus = rules.corpus
    world = rules.world
    split = rules.spec.split
    for role, agent in enumerate(players):
        warn_of_another_game(agent, role, rules)
    pair = Pair(rules, *players)
    (of_candidates,) = rng.spawn(1)  # Training draws them in the same way.
    rows = rules.measured_rows(corpus)
    if sample_size is not None:
        rows = np.sort(rng.permutation(rows)[:sample_size])
    meanings = corpus.meanings[rows]
    lengths = world.lengths(meanings)
    eval_set = EvalSet(corpus, samples, rng, rows) if language.has_teacher else None
    said = pair.speak(meanings)
    walked = np.zeros_like(meanings)
    can_listen = language.has_teacher or players[LISTENER] is not None
    if can_listen:
        walked = rules.respond(
            pair, meanings, rules.channel(said, rng), deepcopy(of_candidates), split
        )
    sampled = None
    if players[SPEAKER] is not None:
        repeated = meanings.repeat(repeats_for(corpus, samples), axis=0)
        sampled = repeated, pair.speak(repeated, rng)
    # A sample was asked for to save time, and each of a language model's utterances costs a call.
    is_partial = sample_size is not None or bool(getattr(players[SPEAKER], "text_agents", ()))
    has_speaker = players[SPEAKER] is not None
    speech: dict[str, Any] = dict.fromkeys(LANGUAGE_KEYS)
    if has_speaker:
        speech = _language_report(rules, pair, meanings if is_partial else None, reference)
    speech |= speech_report(language, meanings, said, has_speaker, sampled)

    trials = {}
    if eval_set and players[SPEAKER] is not None:
        accepted = corpus.accepts(rows, said)
        trials["speaker_accuracy"] = Trials(accepted, lengths, meanings, said, walked)
        hint_at_unlisted_orders(corpus, meanings, said, accepted == 0)
    if eval_set and players[LISTENER] is not None:
        targets, heard = eval_set.targets, eval_set.heard
        followed = rules.respond(pair, targets, heard, of_candidates, split)
        right = world.success(targets, followed)
        trials["listener_accuracy"] = Trials(
            right, world.lengths(targets), targets, heard, followed
        )
    if can_listen:
        understood = world.success(meanings, walked)
        trials["success"] = Trials(understood, lengths, meanings, said, walked)
    return score_report(language, lengths, trials, errors) | speech


def _language_report(
    rules: Rules, speaker: Agent, some: Tokens | None, reference: str | Function | None
) -> dict[str, Any]:
    """The metrics of what a Speaker says about every meaning, or about some.

    One split alone would hide that a test meaning shares its utterance with a training one.
    """
    language = rules.language
    task = language.task(rules.spec.split_seed)
    corpora = filter(None, (getattr(task, split) for split in SPLITS))
    every = np.concatenate([widen(corpus.meanings, rules.moves.limit) for corpus in corpora])
    meanings = every if some is None else some
    meanings = meanings[distinct_rows(meanings)]
    if callable(reference):
        name = name_of(reference)
        attributes = own_meanings(reference, language.vocabulary.decode(meanings))
    else:
        name = check_choice("meanings", reference or "features", ["features"])
        attributes = features_of(language, meanings)
    cover = Cover(name, len(meanings), some is None)
    return language_report(attributes, speaker.speak(meanings), cover)
