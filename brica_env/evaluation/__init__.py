"""The paper's evaluation, for any `Agent`: greedy, on whole sequences, in both roles."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ..errors import InputError, check_int
from ..game.partners import checked_world_options, game_of, player
from ..game.rules import Rules
from ..game.spec import WorldOptions
from ..io.functions import find_function, is_code
from ..languages import LanguageLike
from ..languages.base import Agent
from ..languages.holdout import HoldoutLike
from .corpus import measure_on_corpus
from .grounded import measure_in_world
from .sets import EvalSampling

__all__ = ["evaluate"]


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
    candidates: int | None = None,
    distractors: str | None = None,
    sample_size: int | None = None,
    meanings: str | Callable[[str], Sequence[object]] | None = None,
    **world_options: Unpack[WorldOptions],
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
        candidates: Plays the referential game, with this many. By default it is the agents' own.
        distractors: "random" or "near".
        sample_size: Measure on this many trajectories, drawn from the split by `seed`. By default
            all are used, and in a maze 1,000 maps.
        meanings: What the metrics take for an utterance's meaning. By default it is the world's
            "features". In a maze it is the teacher's "route", or else the goal's "offset" or
            "colour". A function gives a row of attributes for a trajectory or a map, as text.
        **world_options: `world="maze"` or one of its levels, and the maze's options. There a role's
            accuracy is its success with the teacher as its partner.

    Returns:
        `speaker_accuracy`, `listener_accuracy`, `success`, their 95% `intervals`, the metrics of
        the Speaker's language with their `metrics_cover`, `errors`, and `by_length`: the first
        three for each length of target, which is a path's number of segments or a maze's distance
        to the goal. A maze adds `by_round`, the success within each number of rounds. A language
        model adds its `calls`, and the number of `unreadable` replies. A figure that is undefined
        is None.
    """
    given = (speaker, speaker if listener is None else listener)
    players = [player(agent, role) for role, agent in enumerate(given)]
    changes: dict[str, Any] = {"substitution": substitution, "deletion": deletion}
    changes |= {"candidates": candidates, "distractors": distractors}
    changes |= checked_world_options(world_options)
    game = game_of(given, language, split=split, split_seed=split_seed, **changes)
    if game is None:
        raise InputError("this agent names no language; pass language=")
    rules = Rules(replace(game, holdout=holdout))
    if is_code(meanings):
        meanings = find_function("meanings", meanings)
    errors = check_int("errors", errors, 0)
    sampling = getattr(
        given[0], "eval_sampling", getattr(given[1], "eval_sampling", EvalSampling())
    )
    if samples is not None:
        samples = check_int("samples", samples, 1)
    if sample_size is not None:
        sample_size = check_int("sample_size", sample_size, 1, 10**6)
        samples = samples or 1
    if seed is not None and not isinstance(seed, np.random.Generator):
        seed = check_int("seed", seed, 0)
    report: dict[str, Any] = {"language": rules.language.name, "split": game.split}
    models = _language_models(given)
    before = [(model.calls, len(model.unreadable)) for model in models]
    if rules.grounded:  # Agents of different runs meet the same maps.
        rng = np.random.default_rng(seed or 0)
        report |= measure_in_world(
            rules, players[0], players[1], rng, errors, sample_size, meanings
        )
    else:
        rng = np.random.default_rng(sampling.seed if seed is None else seed)
        samples = samples or sampling.samples or rules.language.samples
        report |= measure_on_corpus(rules, players, samples, rng, errors, sample_size, meanings)
    if models:
        pairs = list(zip(models, before, strict=True))
        unread = dict.fromkeys(u for model, (_, old) in pairs for u in model.unreadable[old:])
        report["calls"] = sum(model.calls - old for model, (old, _) in pairs)
        report["unreadable"] = len(unread)
        shown = list(unread)[:errors]
        report["errors"] += [
            {"of": "reply", "shown": text, "reply": reply} for text, reply in shown
        ]
    return report


def _language_models(agents: Sequence[Agent]) -> list[Any]:
    """The `TextAgent`s among some agents, or inside them."""
    found = (model for agent in agents for model in getattr(agent, "text_agents", ()))
    return list({id(model): model for model in found}.values())
