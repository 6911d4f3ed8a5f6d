"""The paper's evaluation, for any `Agent`: greedy, on whole sequences, in both roles."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from statistics import fmean
from typing import Any

import numpy as np

from ..arrays import lengths
from ..core.agents import EvalSampling, game_of, in_role, traits_of
from ..core.game import Game
from ..core.history import require_held_out, splits_of, trained_on
from ..core.make import make_game
from ..core.players import player_for
from ..core.rollout import MAX_EPISODES, play, play_shuffled
from ..core.state import LISTENER, ROLE_NAMES, SPEAKER
from ..errors import InputError, check_int
from ..io.usercode import find_function
from ..languages import LanguageLike
from ..languages.base import Agent
from ..languages.gridworld import GridLanguage
from ..options import is_code
from ..worlds.perceived import Situations
from ..worlds.reconstruction import ReconstructionGame
from .sets import make_eval_set

__all__ = ["evaluate"]

Several = Sequence[Agent] | Mapping[str, Agent]


def evaluate(
    speaker: Agent | Several,
    listener: Agent | Several | None = None,
    *,
    language: LanguageLike | None = None,
    split: str = "test",
    samples: int | None = None,
    seed: int | np.random.Generator | None = None,
    errors: int = 5,
    sample_size: int | None = None,
    meanings: str | Callable[[str], Sequence[object]] | None = None,
    **options: object,
) -> dict[str, Any]:
    """Measure a Speaker and a Listener, each against a language and both together.

    They play the game that the first of them carries as `.game`: a trained agent's is the one that
    it learned. An option that you give replaces that game's. If an agent does not play its role,
    the teacher does, and the role's figures are None. What an agent was trained on is left out of
    a held-out split or, where that cannot be done, the evaluation is refused.

    Args:
        speaker: Any `Agent`. A list of several, or a dict of them by name, asks for cross-play.
        listener: The same. By default it is the Speaker itself.
        language: By default the agents' own.
        split: "train", "valid" or "test".
        samples: Utterances for each trajectory, in a language that has several.
        seed: Of those samples and of the noise. By default it is the run's, so that the figures are
            those that training reported, or else 0.
        errors: How many examples of each kind of error to return.
        sample_size: Measure on this many trajectories, drawn from the split by `seed`. By default
            all are used, and in a maze 1,000 maps.
        meanings: What the metrics take for an utterance's meaning. By default it is the world's
            "features". In a maze it is the teacher's "route", or else the goal's "offset" or
            "colour", or the words of the "goals". In another grounded world it is the "route" or an
            array of the state. A function gives a row of attributes for a trajectory or a map, as
            text, or for a state.
        **options: Options of `GameSpec`, such as `world`, `candidates`, `holdout`, `deletion` or
            `channel`. In a maze a role's accuracy is its success with the teacher as its partner.

    Returns:
        `speaker_accuracy`, `listener_accuracy`, `success`, and its control `success_shuffled`, in
        which each Listener hears another episode's words. Then their 95% `intervals`, the metrics
        of the Speaker's language with their `metrics_cover`, `errors`, and `by_length`: the scores
        for each length of target, which is a path's number of segments or a maze's distance to the
        goal. A maze adds `by_round`, the success within each number of rounds, and one with reports
        `success_shuffled_reports`. A language model adds its `calls`, and the number of
        `unreadable` replies. With your own `distractors`, `chance` is the success of the best
        Listener that hears nothing. Where nothing is held out, `held_out` is False.
        Items add `success_noise` and `topsim_labels`. A figure that is
        undefined is None.

        Several agents give `cross_play` and `cross_play_shuffled` instead: matrices of success with
        a row for each of the `speakers` and a column for each of the `listeners`. `own_success` is
        the mean of each agent with itself, and `cross_success` that of the other pairs.
    """
    both = (speaker, speaker if listener is None else listener)
    sides = [by_name(side) for side in both]
    given = [agent for side in sides for agent in side.values()]
    for role, side in enumerate(sides):
        for agent in side.values():
            in_role(agent, role)  # This refuses what is no agent.
    rules = make_game(game_of(given, language, {"split": split, **options}, otherwise=None))
    if is_code(meanings):
        meanings = find_function("meanings", meanings)
    errors = check_int("errors", errors, 0)
    if samples is not None:
        samples = check_int("samples", samples, 1)
    if sample_size is not None:
        sample_size = check_int("sample_size", sample_size, 1, MAX_EPISODES)
        samples = samples or 1
    if seed is not None and not isinstance(seed, np.random.Generator):
        seed = check_int("seed", seed, 0)
    keep_held_out(given, rules)
    for role, side in enumerate(sides):
        for agent in side.values():
            warn_of_its_limits(in_role(agent, role), role, rules)
    traits = [traits_of(agent) for agent in given]
    models = list({id(model): model for own in traits for model in own.text_agents}.values())
    before = [(model.calls, len(model.unreadable)) for model in models]
    report: dict[str, Any] = {"language": rules.language.name, "split": rules.spec.split}
    report |= {} if rules.holds_out else {"held_out": False}
    agents = [in_role(agent, role) for role, agent in enumerate(given[:2])]
    if any(isinstance(side, list | tuple | Mapping) for side in both):
        report |= measure_cross_play(rules, sides, np.random.default_rng(seed or 0), sample_size)
        report["errors"] = []
    else:
        sampling = traits[0].eval_sampling or traits[1].eval_sampling or EvalSampling()
        # Agents of different runs meet the same maps, but each its own run's utterances.
        rng = np.random.default_rng(
            (sampling.seed if rules.lists_meanings else 0) if seed is None else seed
        )
        eval_set = make_eval_set(
            rules, rng, samples or sampling.samples or rules.language.samples, sample_size
        )
        report |= eval_set.report((agents[0], agents[1]), rng, errors, meanings)
        assert eval_set.situations is not None
        if (chance := rules.chance(eval_set.situations, rules.spec.split)) is not None:
            report["chance"] = chance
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


# Keeping scores from misleading.


def keep_held_out(agents: Iterable[Agent], rules: Game) -> None:
    """Leave out of the game's split whatever an agent was trained on, or else refuse it."""
    split = rules.spec.split
    splits = {own for agent in agents if split != "train" for own in splits_of(agent, rules)}
    if not splits or not (seen := trained_on(splits, rules, split)).any():
        return
    if not rules.leave_out(seen):
        require_held_out(splits, rules, split)
    warnings.warn(
        f"{seen.sum():,} of the {len(seen):,} {split} items are not held out from these agents,"
        " which were trained on them, and so are left out",
        stacklevel=3,
    )


def warn_of_its_limits(agent: Agent | None, role: int, rules: Game) -> None:
    """Say so if an agent never learned the lengths that this game needs."""
    own = traits_of(agent).game
    if own is None:
        return
    theirs = own.built_language
    if not isinstance(rules, ReconstructionGame):
        if isinstance(theirs, GridLanguage) and (fewest := theirs.space.min_segments) > 1:
            warnings.warn(
                f"this agent learned no route of fewer than {fewest} segments, and many in"
                f" {rules.world.name} are; train it on a language with min_segments=1",
                stacklevel=3,
            )
        return
    ours = rules.language
    name = ROLE_NAMES[role].title()
    limit = theirs.listener.limit
    needed = lengths(rules.corpus.meanings)
    if role == SPEAKER:
        limit = own.max_words or theirs.speaker.limit
        needed = lengths(ours.speak(rules.corpus.meanings)) if ours.has_teacher else needed * 0
    if limit < (rules.words, rules.moves)[role].limit and (needed > limit).any():
        warnings.warn(
            f"the {name} stops after {limit} symbols, and {(needed > limit).sum():,} of the"
            f" {len(needed):,} items need more, so it fails those whatever it has learned",
            stacklevel=3,
        )


# Cross-play: every Speaker of some agents with every Listener, on the same episodes.


def by_name(agents: Agent | Several) -> dict[str, Agent]:
    """Agents without names are numbered from 1."""
    if isinstance(agents, Mapping):
        return {str(name): agent for name, agent in agents.items()}
    listed = agents if isinstance(agents, list | tuple) else [agents]
    return {str(number): agent for number, agent in enumerate(listed, 1)}  # type: ignore[misc]


def success_and_control(
    rules: Game,
    situations: Situations,
    speaker: Agent | None,
    listener: Agent | None,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """A greedy pair's success, and that with each Listener hearing another episode's words."""
    players = player_for(rules, SPEAKER, speaker), player_for(rules, LISTENER, listener)
    played = play(rules, situations, *players, rng)
    again = play_shuffled(played, SPEAKER, *players, rng)
    return float(played.success.mean()), float(again.success.mean())


def measure_cross_play(
    rules: Game,
    sides: Sequence[Mapping[str, Agent]],
    rng: np.random.Generator,
    sample_size: int | None,
) -> dict[str, Any]:
    """`sides` has the Speakers and the Listeners. An agent is left out of a role that it lacks."""
    speakers, listeners = (
        {name: agent for name, agent in side.items() if in_role(agent, role) is not None}
        for role, side in enumerate(sides)
    )
    for role, side in enumerate((speakers, listeners)):
        if not side:
            raise InputError(f"none of these agents is a {ROLE_NAMES[role].title()}; add one")
        for name, agent in side.items():
            try:
                player_for(rules, role, agent)
            except InputError as error:
                raise InputError(f"{name} cannot play the first agent's game: {error}") from None
    situations = rules.test_episodes(sample_size, rng)
    pairs = [
        (speaker, listener) for speaker in speakers.values() for listener in listeners.values()
    ]
    scores = np.array([success_and_control(rules, situations, *p, deepcopy(rng)) for p in pairs])
    is_own = np.array([speaker is listener for speaker, listener in pairs])
    success, shuffled = scores.T.reshape(2, len(speakers), len(listeners)).tolist()
    return {
        "trajectories": len(situations),
        "speakers": list(speakers),
        "listeners": list(listeners),
        "cross_play": success,
        "cross_play_shuffled": shuffled,
        "own_success": fmean(scores[is_own, 0]) if is_own.any() else None,
        "cross_success": None if is_own.all() else fmean(scores[~is_own, 0]),
    }
