"""Fixed episodes of a split. `evaluate` and every epoch of training measure agents on these."""

import math
import warnings
from abc import ABC, abstractmethod
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import metrics
from ..arrays import Indices, Tokens, distinct_rows, spread
from ..core.agents import Pair, traits_of
from ..core.game import Game
from ..core.players import Player, Script, player_for
from ..core.rollout import first_words, follow, play, routes_of
from ..core.state import LISTENER, ROLE_NAMES, SPEAKER
from ..errors import check_choice
from ..io.usercode import Function, name_of
from ..languages.base import Agent, Corpus, Language, features_of, padded_rows
from ..worlds.grounded.game import GroundedGame
from ..worlds.items import changed_options
from ..worlds.items.game import ItemsGame
from ..worlds.perceived import Situations
from ..worlds.reconstruction import ReconstructionGame
from .scores import (
    LANGUAGE_KEYS,
    SCORES,
    Cover,
    Trials,
    controls,
    hint_at_unlisted_orders,
    language_report,
    own_meanings,
    score_report,
    speech_report,
)

EPOCH_EPISODES = 500
EPOCH_UTTERANCES = 2000
"""A small corpus is sampled several times a meaning, up to about this many utterances."""
AT_ONCE = 4096
"""Episodes in one batch, which bounds the memory that a large split takes."""
TOPSIM_PAIRS = 20_000
TOPSIM_ITEMS = 200

Agents = tuple[Agent | None, Agent | None]
"""A Speaker and a Listener. None stands for the teacher, which is not measured."""
Reference = str | Function | None
"""What the metrics take for an utterance's meaning."""


class Measured(NamedTuple):
    """How each score's trials went, and the greedy first utterances if those took any."""

    trials: dict[str, Trials]
    said: Tokens


class EvalSet(ABC):
    """The same episodes for any agents.

    Attributes:
        situations: Those that a pair plays, or None if the split has too little to pick among.
        targets: What the Speaker has to describe first, in all that `measure` asks it about.
    """

    rules: Game
    situations: Situations | None
    targets: Tokens

    @abstractmethod
    def measure(self, agents: Agents, rng: np.random.Generator, together: bool = True) -> Measured:
        """Each agent's accuracy against the teacher and, if they play `together`, `success`."""

    @abstractmethod
    def first_words(
        self, agents: Agents, rng: np.random.Generator, rows: Indices | None = None
    ) -> Tokens:
        """The greedy first utterance in each of the `situations`, or about some `targets`."""

    @abstractmethod
    def samples(
        self, agents: Agents, rng: np.random.Generator, rows: Indices | None = None
    ) -> tuple[Tokens, Tokens]:
        """Some of the `targets`, or all, each with a sampled first utterance."""

    @abstractmethod
    def texts(self, rows: Indices) -> list[str]:
        """Some of the `targets`, as people should read them."""

    @abstractmethod
    def report(
        self, agents: Agents, rng: np.random.Generator, errors: int, reference: Reference
    ) -> dict[str, Any]:
        """All the figures of `evaluate`."""

    @abstractmethod
    def _attributes(self) -> list[list[object]]:
        """What each of the `first_words` is about."""

    def players(self, agents: Agents) -> tuple[Player, Player]:
        """Two agents as greedy players."""
        return player_for(self.rules, SPEAKER, agents[0]), player_for(
            self.rules, LISTENER, agents[1]
        )

    def topsim(self, said: Tokens) -> dict[str, float | None]:
        """Of the `first_words`, on few enough pairs for every epoch."""
        with warnings.catch_warnings(action="ignore", category=metrics.UndefinedMetricWarning):
            return {"topsim": metrics.topsim(self._meant, said, eos=0, max_pairs=TOPSIM_PAIRS)}

    @cached_property
    def _meant(self) -> list[list[object]]:
        return self._attributes()


def make_eval_set(
    rules: Game, rng: np.random.Generator, samples: int, size: int | None = None
) -> EvalSet:
    """The game's own split, or `size` episodes of it, for `evaluate`."""
    split = rules.spec.split
    if isinstance(rules, ReconstructionGame):
        rows = rules.measured_rows(rules.corpus)
        rows = rows if size is None else np.sort(rng.permutation(rows)[:size])
        return CorpusSet(rules, rules.corpus, split, samples, rng, rows, is_sample=bool(size))
    return world_set(rules, rules.test_episodes(size, rng))


def epoch_eval_set(
    rules: Game, split: str, rng: np.random.Generator, samples: int, most: int | None
) -> EvalSet | None:
    """A split as every epoch measures it, with `most` of its meanings, or None if there is none."""
    if isinstance(rules, ReconstructionGame):
        corpus = getattr(rules.task, split)
        return corpus and CorpusSet.for_epochs(rules, corpus, split, samples, rng, most)
    assert isinstance(rules, GroundedGame)
    can_play = split == "train" or rules.can_play(split)
    eval_set = world_set(rules, rules.sample(EPOCH_EPISODES, split if can_play else "train", rng))
    eval_set.situations = eval_set.situations if can_play else None  # Speech is still measured.
    return eval_set


def world_set(rules: Any, situations: Situations, teacher: Agent | None = None) -> "WorldSet":
    return (ItemsSet if isinstance(rules, ItemsGame) else WorldSet)(rules, situations, teacher)


class CorpusSet(EvalSet):
    """Some rows of a corpus. An accuracy is that against the corpus, as in the paper.

    Args:
        rules: The game.
        corpus: The language's own, or a parent's.
        split: The one that it stands for, from which candidates are drawn.
        samples: Utterances for each meaning, in a language that has several.
        rng: Draws those, and the candidates.
        rows: Those that are measured.
        most_played: The most of them that a pair plays.
        is_sample: Whether the metrics too are to keep to these rows.
        has_teacher: Whether the corpus has utterances. By default, whether the language has.

    Attributes:
        heard: The utterances that a Listener has to follow.
        answers: The meaning of each.
    """

    rules: ReconstructionGame

    def __init__(
        self,
        rules: ReconstructionGame,
        corpus: Corpus,
        split: str,
        samples: int,
        rng: np.random.Generator,
        rows: Indices,
        most_played: int | None = None,
        is_sample: bool = False,
        has_teacher: bool | None = None,
    ) -> None:
        self.rules = rules
        self.corpus = corpus
        self.rows = rows
        self.targets = corpus.meanings[rows]
        self.has_teacher = rules.language.has_teacher if has_teacher is None else has_teacher
        self._split = split
        self._is_sample = is_sample
        self._is_for_epochs = most_played is not None
        self._repeats = max(1, min(samples, EPOCH_UTTERANCES // len(corpus.meanings)))
        self._played = self.targets[spread(len(rows), most_played or len(rows))]
        (self._of_candidates,) = rng.spawn(1)
        can_play = not self._is_for_epochs or split == "train" or rules.can_play(split)
        self.situations = self.around(self._played) if can_play else None
        if self.has_teacher:
            self.answers, self.heard = pairs_of(corpus, rng, rows, self._repeats)

    @classmethod
    def for_epochs(
        cls,
        rules: ReconstructionGame,
        corpus: Corpus,
        split: str,
        samples: int,
        rng: np.random.Generator,
        most: int | None,
        rows: Indices | None = None,
        has_teacher: bool | None = None,
    ) -> "CorpusSet":
        """At most `most` of the rows, evenly spread. A pair plays `EPOCH_UTTERANCES` at most."""
        rows = rules.measured_rows(corpus) if rows is None else rows
        rows = rows[spread(len(rows), most or len(rows))]
        return cls(rules, corpus, split, samples, rng, rows, EPOCH_UTTERANCES, False, has_teacher)

    def around(self, targets: Tokens) -> Situations:
        """Episodes about some meanings, with the same candidates each time."""
        return self.rules.around(targets, deepcopy(self._of_candidates), self._split)

    def players(self, agents: Agents) -> tuple[Player, Player]:
        """The teacher says its likeliest utterance. Without one, nobody listens in its place."""
        speaker, listener = agents
        players = super().players((self.rules.language if speaker is None else speaker, listener))
        if listener is None and not self.rules.language.has_teacher:
            return players[0], Script(self.rules, LISTENER)
        return players

    def measure(self, agents: Agents, rng: np.random.Generator, together: bool = True) -> Measured:
        speaker, listener = agents
        world = self.rules.world
        played = None
        said = np.zeros((len(self.targets), 0), np.int32)
        if together and self.situations is not None:
            played = play(self.rules, self.situations, *self.players(agents), rng)
        if played and len(played) == len(self.targets):
            said = played.said
        elif speaker is not None:
            said = Pair(self.rules, speaker, None).speak(self.targets)
        trials = {}
        if self.has_teacher and speaker is not None:
            accepted = self.corpus.accepts(self.rows, said)
            trials["speaker_accuracy"] = Trials(accepted, self._lengths, played)
        if self.has_teacher and listener is not None and self.situations is not None:
            trials["listener_accuracy"] = self._followed(player_for(self.rules, LISTENER, listener))
        if played and (listener is not None or self.rules.language.has_teacher):
            trials["success"] = Trials(played.success, world.lengths(self._played), played)
        return Measured(trials, said)

    @cached_property
    def _lengths(self) -> Indices:
        return self.rules.world.lengths(self.targets)

    @cached_property
    def _told(self) -> Situations:
        return self.around(self.answers)

    def _followed(self, listener: Player) -> Trials:
        """An epoch plays a large split in parts, and keeps no episodes."""
        lengths = self._lengths.repeat(len(self.heard) // len(self.targets))
        size = AT_ONCE if self._is_for_epochs else len(self.heard)
        right = []
        for start in range(0, len(self.heard), size):
            part = slice(start, start + size)
            played = follow(self.rules, self._told[part], self.heard[part], listener)
            right.append(played.success)
        return Trials(np.concatenate(right), lengths, None if self._is_for_epochs else played)

    def first_words(
        self, agents: Agents, rng: np.random.Generator, rows: Indices | None = None
    ) -> Tokens:
        return Pair(self.rules, *agents).speak(self._played if rows is None else self.targets[rows])

    def samples(
        self, agents: Agents, rng: np.random.Generator, rows: Indices | None = None
    ) -> tuple[Tokens, Tokens]:
        targets = self.targets.repeat(self._repeats, axis=0) if rows is None else self.targets[rows]
        return targets, Pair(self.rules, *agents).speak(targets, rng)

    def texts(self, rows: Indices) -> list[str]:
        return self.rules.language.vocabulary.decode(self.targets[rows])

    def _attributes(self) -> list[list[object]]:
        return features_of(self.rules.language, self._played)

    def report(
        self, agents: Agents, rng: np.random.Generator, errors: int, reference: Reference
    ) -> dict[str, Any]:
        trials, said = self.measure(agents, rng)
        has_speaker = agents[SPEAKER] is not None
        sampled = self.samples(agents, rng) if has_speaker else None
        speech = (
            self._language_report(agents, reference)
            if has_speaker
            else dict.fromkeys(LANGUAGE_KEYS)
        )
        speech |= speech_report(self.rules.language, self.targets, said, has_speaker, sampled)
        if "speaker_accuracy" in trials:
            wrong = trials["speaker_accuracy"].right == 0
            hint_at_unlisted_orders(self.corpus, self.targets, said, wrong)
        if "success" in trials:
            trials |= controls(trials["success"], *self.players(agents), rng)
        return score_report(self.rules, self._lengths, trials, errors) | speech

    def _language_report(self, agents: Agents, reference: Reference) -> dict[str, Any]:
        """The metrics of what a Speaker says about every meaning, or about these.

        One split alone would hide that a test meaning shares its utterance with a training one.
        """
        language = self.rules.language
        # A sample was asked for to save time, and each of a language model's utterances costs.
        is_partial = self._is_sample or bool(traits_of(agents[SPEAKER]).text_agents)
        meanings = self.targets if is_partial else self.rules.every_meaning()
        meanings = meanings[distinct_rows(meanings)]
        if callable(reference):
            name = name_of(reference)
            attributes = own_meanings(reference, language.vocabulary.decode(meanings))
        else:
            name = check_choice("meanings", reference or "features", ["features"])
            attributes = features_of(language, meanings)
        said = Pair(self.rules, *agents).speak(meanings)
        return language_report(attributes, said, Cover(name, len(meanings), not is_partial))


def pairs_of(
    corpus: Corpus, rng: np.random.Generator, rows: Indices | None = None, samples: int = 1
) -> tuple[Tokens, Tokens]:
    """The meanings and utterances of a corpus, with `samples` of each where those can differ."""
    rows = np.arange(len(corpus.meanings)) if rows is None else rows
    k = 1 if corpus.deterministic else samples
    heard = corpus.sample(rows, k, rng)
    return corpus.meanings[rows].repeat(k, axis=0), heard.reshape(len(rows) * k, heard.shape[2])


class WorldSet(EvalSet):
    """Episodes of a grounded world. An accuracy is the success with a teacher as the partner.

    Args:
        rules: The game.
        situations: The episodes.
        teacher: A parent, in the place of the language's own.
    """

    rules: GroundedGame

    def __init__(
        self, rules: GroundedGame, situations: Situations, teacher: Agent | None = None
    ) -> None:
        self.rules = rules
        self.situations = self._maps = situations
        self._teacher = teacher

    @cached_property
    def targets(self) -> Tokens:  # type: ignore[override]
        return routes_of(self.rules, self._maps, np.random.default_rng(0))

    def measure(self, agents: Agents, rng: np.random.Generator, together: bool = True) -> Measured:
        pairs = {"success": agents} if together else {}
        if self._teacher is not None or self.rules.language.has_teacher:
            with_teacher = (agents[0], self._teacher), (self._teacher, agents[1])
            for role, agent, pair in zip(ROLE_NAMES, agents, with_teacher, strict=True):
                pairs |= {} if agent is None else {f"{role}_accuracy": pair}
        trials: dict[str, Trials] = {}
        for name, pair in pairs.items() if self.situations is not None else ():
            if together and trials and pair[0] is agents[0] and pair[1] is agents[1]:
                trials[name] = trials["success"]
            else:
                played = play(self.rules, self._maps, *self.players(pair), rng)
                trials[name] = Trials(played.success, played.distances, played)
        if "success" in trials and (first := trials["success"].played):
            return Measured(trials, first.by_round.said[:, 0])
        return Measured(trials, np.zeros((len(self._maps), 0), np.int32))

    def first_words(
        self, agents: Agents, rng: np.random.Generator, rows: Indices | None = None
    ) -> Tokens:
        return first_words(
            self.rules, self._maps if rows is None else self._maps[rows], *self.players(agents), rng
        )

    def samples(
        self, agents: Agents, rng: np.random.Generator, rows: Indices | None = None
    ) -> tuple[Tokens, Tokens]:
        some = slice(None) if rows is None else rows
        speaker = player_for(self.rules, SPEAKER, agents[0], samples=True)
        listener = player_for(self.rules, LISTENER, agents[1])
        return self.targets[some], first_words(self.rules, self._maps[some], speaker, listener, rng)

    def texts(self, rows: Indices) -> list[str]:
        return self.rules.walk_texts(self._maps[rows], self.targets[rows])

    def _attributes(self) -> list[list[object]]:
        named = self.rules.meanings(self._maps, self.targets)[self.rules.default_meanings]
        return padded_rows(row.values() for row in named)

    def report(
        self, agents: Agents, rng: np.random.Generator, errors: int, reference: Reference
    ) -> dict[str, Any]:
        rules = self.rules
        trials, said = self.measure(agents, rng)
        trials |= controls(trials["success"], *self.players(agents), rng)
        trials |= self._further_controls(agents, rng)
        lengths = trials["success"].lengths
        report = score_report(rules, lengths, trials, errors, rules.independent(self._maps))
        report["by_round"] = [
            {"round": number + 1}
            | dict.fromkeys(SCORES)
            | {
                name: float((played.success & (played.last_round <= number)).mean())
                for name, (_, _, played) in trials.items()
                if played
            }
            for number in range(rules.rounds)
        ]
        routes = routes_of(rules, self._maps, rng)
        has_speaker = agents[SPEAKER] is not None
        report |= dict.fromkeys(LANGUAGE_KEYS)
        report |= self._language_report(routes, said if has_speaker else None, reference)
        speech = speech_report(rules.language, routes, said, has_speaker)
        return {"world": rules.world.name} | report | speech

    def _further_controls(self, agents: Agents, rng: np.random.Generator) -> dict[str, Trials]:
        return {}

    def _language_report(
        self, routes: Tokens, said: Tokens | None, reference: Reference
    ) -> dict[str, Any]:
        if said is None:
            return {}
        rules = self.rules
        distinct = rules.distinct(self._maps)
        if callable(reference):
            name = name_of(reference)
            meanings = own_meanings(reference, rules.write(self._maps[distinct]))
        else:
            named = rules.meanings(self._maps[distinct], routes[distinct])
            name = check_choice("meanings", reference or rules.default_meanings, named)
            meanings = padded_rows(row.values() for row in named[name])
        return language_report(meanings, said[distinct], Cover(name, len(distinct), False))


class ItemsSet(WorldSet):
    """Episodes about a user's items, which have features, and a control with noise."""

    rules: ItemsGame

    def topsim(self, said: Tokens) -> dict[str, float | None]:
        return topsims(self.rules, self._maps, said, TOPSIM_ITEMS)

    def _further_controls(self, agents: Agents, rng: np.random.Generator) -> dict[str, Trials]:
        """The test of Bouchacourt and Baroni (2018): the same agents, with noise for every item.

        Noise has no label to name, and a teacher looks at the items themselves.
        """
        rules = self.rules
        has_teacher = any(isinstance(agent, Language | None) for agent in agents)
        if has_teacher or rules.world.noise or not rules.engine.count:
            return {}
        options = changed_options(rules.spec.world_options, {"noise": True})
        noisy = ItemsGame(replace(rules.spec, world_options=options))
        speaker, listener = (player_for(noisy, role, agent) for role, agent in enumerate(agents))
        played = play(noisy, noisy.test_episodes(len(self._maps), rng), speaker, listener, rng)
        return {"success_noise": Trials(played.success, played.distances, played)}

    def _language_report(
        self, routes: Tokens, said: Tokens | None, reference: Reference
    ) -> dict[str, Any]:
        # A label alone is no set of attributes to disentangle.
        with warnings.catch_warnings(action="ignore", category=metrics.UndefinedMetricWarning):
            report = super()._language_report(routes, said, reference)
        report["items"] = len(self.rules.distinct(self._maps))
        report["candidates"] = self.rules.spec.candidates
        if said is not None and reference is None:
            report |= topsims(self.rules, self._maps, said) | {"topsim_of": "features"}
        return report


def topsims(
    rules: ItemsGame, situations: Situations, said: Tokens, most: int = 1000
) -> dict[str, float | None]:
    """Topographic similarity by the features' Euclidean distance, and by any labels."""
    rows = rules.distinct(situations)[:most]
    items = situations["item"][rows]
    vectors = rules.engine.views.vectors(items)
    with warnings.catch_warnings(action="ignore", category=metrics.UndefinedMetricWarning):
        found = {"topsim": metrics.topsim(vectors, said[rows], eos=0, meaning_distance="euclidean")}
        if rules.world.items.labels:
            labels = [[rules.world.items.labels[item]] for item in items]
            found["topsim_labels"] = metrics.topsim(labels, said[rows], eos=0)
    return {key: None if math.isnan(value) else value for key, value in found.items()}
