"""Where the speech to be explained comes from: agents in a game, or a table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Floats, distinct_rows
from ...core.agents import Pair, in_role
from ...core.game import Game
from ...core.make import make_game
from ...core.players import Player, player_for
from ...core.rollout import first_words, play, play_shuffled, routes_of
from ...core.state import LISTENER, SPEAKER
from ...errors import InputError, check_choice
from ...io.usercode import Function, blaming, name_of
from ...languages.base import Agent, Language
from ...worlds.grounded.game import GroundedGame
from ...worlds.items.game import ItemsGame
from ...worlds.reconstruction import ReconstructionGame
from .chains import Chain, chain_figures, in_order, lineage_figures
from .dialects import population_figures
from .distances import EUCLIDEAN, DistanceOptions, Meaning
from .gallery import gallery
from .language import Figures, language_figures, sizes
from .listening import Experiments, compared
from .speech import Speech
from .tables import Trials

MOST_FEATURES = 8
"""Items with more numbers than this are described by their principal components."""
FEWEST_SAMPLES = 1500
"""A Speaker that samples is asked about a small world's meanings again, up to this many times."""


class Topics(NamedTuple):
    """What a Speaker is asked about. Every Speaker of a run gets the same.

    Attributes:
        shown: Targets or, in a grounded world, situations.
        candidates: By name, each one's attributes.
        frequencies: How often each comes up in training, if they do not all equally.
    """

    shown: Any
    candidates: dict[str, list[Meaning]]
    frequencies: Floats | None


def topics_of(
    rules: Game, most: int, is_sampled: bool, own: Function | None, rng: np.random.Generator
) -> Topics:
    """Meanings or items of all the splits. Another grounded world gives new episodes of each."""
    candidates: dict[str, Any] = {}
    frequencies = None
    if isinstance(rules, GroundedGame):
        shown = rules.topics(most, rng)
        candidates |= rules.meanings(shown, routes_of(rules, shown, rng))
        texts = rules.engine.write(shown) if own else []
        if isinstance(rules, ItemsGame) and np.prod(rules.world.items.shape) <= MOST_FEATURES:
            as_stored = rules.engine.views.vectors(shown["item"]).astype(np.float32)
            vectors = as_stored.astype(str).astype(float).tolist()  # So 0.47 is not 0.469999998.
            names = rules.world.items.columns or [
                f"feature {n + 1}" for n in range(len(vectors[0]))
            ]
            del candidates["components"]
            candidates["features"] = [dict(zip(names, row, strict=True)) for row in vectors]
    else:
        assert isinstance(rules, ReconstructionGame)
        every = rules.every_meaning()
        shown = every[np.sort(rng.permutation(distinct_rows(every))[:most])]
        if is_sampled:
            shown = shown.repeat(max(1, min(most, FEWEST_SAMPLES) // len(shown)), axis=0)
        texts = rules.language.vocabulary.decode(shown)
        candidates["features"] = rules.world.named_features(texts)
        if rules.spec.zipf or rules.spec.frequencies is not None:
            train: Any = make_game(replace(rules.spec, split="train"))
            known = rules.language.vocabulary.decode(train.corpus.meanings)
            chances = dict(zip(known, train.frequencies.probs, strict=True))
            frequencies = np.array([chances.get(text, 0) for text in texts])
    if own:
        candidates[name_of(own)] = own_meanings(own, texts)
    return Topics(shown, candidates, frequencies if np.any(frequencies) else None)


def own_meanings(function: Function, shown: list[Any]) -> list[Meaning]:
    """What a user's function makes of each meaning: a dict, a row of attributes, or one value."""
    found: list[Meaning] = []
    with blaming("function in `meanings`,", function):
        for one in shown:
            given = function(one)
            given = given.tolist() if hasattr(given, "tolist") else given
            if isinstance(given, list | tuple):
                given = {f"attribute {number}": value for number, value in enumerate(given, 1)}
            named = given if isinstance(given, Mapping) else {name_of(function): given}
            found.append({str(key): value for key, value in named.items()})
            hash(tuple(found[-1].values()))  # A list within it would be no value.
    return found


def utterances_of(
    rules: Game, topics: Topics, agents: tuple[Agent, Agent | None], is_sampled: bool, seed: int
) -> list[list[str]]:
    """What a Speaker says about each topic, beside its Listener, who may have to report first."""
    rng = np.random.default_rng(seed)
    speaker, listener = agents
    if isinstance(rules, GroundedGame):
        players = (
            player_for(rules, SPEAKER, speaker, is_sampled),
            player_for(rules, LISTENER, listener),
        )
        said = first_words(rules, topics.shown, *players, rng)
    else:
        said = Pair(rules, speaker, None).speak(topics.shown, rng if is_sampled else None)
    return [text.split() for text in rules.language.vocabulary.decode(said)]


# From a source to its figures: a table's trials, or some agents in their game.


EPISODES = 1000


def table_figures(
    trials: Trials, meanings: str | Function | None, distances: DistanceOptions, seed: int
) -> Figures:
    """The page of one chain is about its last generation. Several speakers are pooled."""
    speech, groups, notes = trials
    if callable(meanings):
        speech = replace(speech, meanings=own_meanings(meanings, list(speech.meanings)))
    elif meanings is not None:
        raise InputError("a table's meanings are its `columns`; give `meanings` as a function")
    speech = speech.measured(distances)
    figures: Figures = {"notes": notes}
    rows: Sequence[int] = range(len(speech.utterances))
    if generations := groups.get("generations"):
        conditions = {
            condition: {
                chain: {g: speech.take(own) for g, own in _split(in_chain, generations).items()}
                for chain, in_chain in _split(in_condition, groups.get("chains")).items()
            }
            for condition, in_condition in _split(rows, groups.get("conditions")).items()
        }
        chain, *others = (chain for own in conditions.values() for chain in own.values())
        if others:
            figures["notes"] = notes + ["A chain's speakers are pooled."] * ("speakers" in groups)
            return figures | sizes(speech) | {"chains": chain_figures(conditions, seed)}
        last = [*in_order(chain)][-1]
        figures |= one_chain(chain, seed)
        figures["notes"] = [*notes, f"The dictionary is that of the last generation, {last}."]
        rows = _split(rows, generations)[last]
    if len(speakers := _split(rows, groups.get("speakers"))) > 1:
        speeches = {name: speech.take(own) for name, own in speakers.items()}
        figures["population"] = population_figures(speeches, seed)
    return figures | language_figures(speech.take(rows), seed)


def _split(rows: Sequence[int], column: Sequence[str] | None) -> dict[str, list[int]]:
    """Some rows by their value in a column. Without one, they stay together."""
    groups: dict[str, list[int]] = defaultdict(list)
    for row in rows:
        groups[column[row] if column else ""].append(row)
    return groups


def one_chain(chain: Chain, seed: int) -> Figures:
    if len(chain) < 2:
        return {}
    return {
        "chains": chain_figures({"": {"": chain}}, seed),
        "lineage": lineage_figures(chain, seed),
    }


class Interview:
    """Asks any number of Speakers of one game about the same meanings.

    Args:
        rules: The game.
        speaker: The one that the page is about.
        listener: Its Listener, if it has one.
        meanings: A candidate's name, or a user's function.
        distances: Between the meanings.
        sample: Whether Speakers sample. By default only a teacher does.
        size: The most meanings to ask about.
        seed: Of all that is drawn.
    """

    def __init__(
        self,
        rules: Game,
        speaker: Agent,
        listener: Agent | None,
        meanings: str | Function | None,
        distances: DistanceOptions,
        sample: bool | None,
        size: int,
        seed: int,
    ) -> None:
        if in_role(speaker, SPEAKER) is None:
            raise InputError("this agent has only learned to listen; give one that speaks")
        self.rules = rules
        self._agents = speaker, in_role(listener, LISTENER)
        self._is_sampled = isinstance(speaker, Language) if sample is None else sample
        self._seed = seed
        self._rng = rng = np.random.default_rng(seed)
        own = meanings if callable(meanings) else None
        self._topics = topics_of(rules, size, self._is_sampled, own, rng)
        candidates = self._topics.candidates
        said = utterances_of(rules, self._topics, self._agents, self._is_sampled, seed)
        self._compared = compared(candidates, Speech([], said), rng) if len(candidates) > 1 else []
        best = self._compared[0]["name"] if self._compared else next(iter(candidates))
        self.about = check_choice("meanings", name_of(own) if own else meanings or best, candidates)
        if (
            isinstance(rules, ItemsGame)
            and self.about == "features"
            and distances.distances is None
        ):
            distances = distances._replace(distances=EUCLIDEAN)
        frequencies = self._topics.frequencies
        speech = Speech(candidates[self.about], said, is_asked=True, frequencies=frequencies)
        self.speech = speech.measured(distances)

    def speech_of(self, agent: Agent) -> Speech:
        """What another agent says."""
        agents = agent, in_role(agent, LISTENER)
        said = utterances_of(self.rules, self._topics, agents, self._is_sampled, self._seed)
        return replace(self.speech, utterances=said)

    def figures(self, lineage: Mapping[str, Agent], population: Mapping[str, Agent]) -> Figures:
        rules = self.rules
        how = "sampled" if self._is_sampled else "likeliest"
        source = rules.topics_are.format(world=rules.world.name)
        note = f"These are the Speaker's {how} utterances {source}."
        pictures = {}
        if isinstance(rules, ItemsGame):
            pictures["gallery"] = gallery(rules, self._topics.shown, self.speech, self._seed)
            note += (
                " Even an untrained Speaker says similar things of similar items, so only the"
                " Listener's figures show what the pair has learned."
            )
        figures: Figures = {"notes": [note], "about": self.about, "candidates": self._compared}
        figures |= language_figures(self.speech, self._seed)
        figures |= pictures
        if self._agents[LISTENER] is not None:
            figures |= self._listening()
        figures |= one_chain({str(n): self.speech_of(a) for n, a in lineage.items()}, self._seed)
        if len(population) > 1:
            figures["population"] = population_figures(
                {n: self.speech_of(a) for n, a in population.items()}, self._seed
            )
        return figures

    def _listening(self) -> Figures:
        """The pair's success on the game's split and in training, and the experiments."""
        rules, rng = self.rules, self._rng
        count = min(EPISODES, max(len(self.speech.utterances), 100))
        figures: Figures = {"split": rules.spec.split if rules.holds_out else "train"}
        situations = {}
        for prefix, game in ("train_", make_game(replace(rules.spec, split="train"))), ("", rules):
            situations[prefix] = game.draw(count, rng)
            players = self._players(game)
            played = play(game, situations[prefix], *players, rng)
            control = play_shuffled(played, SPEAKER, *players, rng)
            figures[f"{prefix}success"] = played.success.mean()
            figures[f"{prefix}success_shuffled"] = control.success.mean()
        speaker, listener = self._players(steady := rules.without_slip())
        said = first_words(steady, situations[""], speaker, listener, rng)
        return figures | {
            "listener": Experiments(steady, listener, situations[""], said, rng).figures()
        }

    def _players(self, rules: Game) -> tuple[Player, Player]:
        speaker, listener = self._agents
        return player_for(rules, SPEAKER, speaker, self._is_sampled), player_for(
            rules, LISTENER, listener
        )
