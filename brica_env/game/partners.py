"""Dealing targets, and the partner that plays the other role."""

from typing import Any

import numpy as np

from ..arrays import Tokens, widen
from ..errors import InputError
from ..task import Agent, Language
from ..vocabulary import Vocabulary
from .rules import Rules


class Translated:
    """An agent whose ids come from another vocabulary, matched symbol by symbol."""

    def __init__(self, agent: Agent, theirs: Vocabulary, ours: Vocabulary) -> None:
        self.agent, self.theirs, self.ours = agent, theirs, ours

    def speak(self, meanings: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        said = self.agent.speak(translate(meanings, self.ours, self.theirs), rng)
        return translate(said, self.theirs, self.ours)

    def listen(self, utterances: Tokens, rng: np.random.Generator | None = None) -> Tokens:
        walked = self.agent.listen(translate(utterances, self.ours, self.theirs), rng)
        return translate(walked, self.theirs, self.ours)


def translate(tokens: Tokens, source: Vocabulary, target: Vocabulary) -> Tokens:
    """The same symbols in another vocabulary."""
    table = np.zeros(len(source), np.int32)
    table[list(source.ids.values())] = [target.ids.get(symbol, -1) for symbol in source.ids]
    translated = table[tokens]
    if (translated < 0).any():
        (symbol,) = source.names(tokens[translated < 0][:1])
        raise InputError(
            f"only one side knows the symbol {symbol!r}; pair agents of one vocabulary"
        )
    return translated


def in_vocabulary(agent: Agent, vocabulary: Vocabulary) -> Agent:
    """An agent that takes and returns `vocabulary`'s ids, translated if it has others."""
    theirs = getattr(agent, "vocabulary", vocabulary)
    if theirs == vocabulary or not isinstance(theirs, Vocabulary):
        return agent
    return Translated(agent, theirs, vocabulary)


def language_of(*agents: Agent | None) -> Language | None:
    """The language of the first agent that names one. A teacher is its own."""
    named = (a if isinstance(a, Language) else getattr(a, "language", None) for a in agents)
    return next((language for language in named if language is not None), None)


class Dealer:
    """Draws targets, and plays the role that the environment's user does not."""

    def __init__(
        self, rules: Rules, partner: Agent | None = None, sample_partner: bool = False
    ) -> None:
        if partner is not None and not isinstance(partner, Agent):
            raise InputError(
                f"partner {partner!r} is not an Agent; give an object with speak() and listen(),"
                " such as brica_agents.load(run)"
            )
        self.rules, self.is_teacher, self._samples = rules, partner is None, sample_partner
        language = rules.language
        self._partner = language if partner is None else in_vocabulary(partner, language.vocabulary)

    def deal(
        self, count: int, rng: np.random.Generator, describe: bool, chosen: Any = None
    ) -> tuple[Tokens, Tokens]:
        """Targets and, if asked, the partner's utterances, each as wide as its role's limit."""
        rules, rows = self.rules, None
        if chosen is None:
            rows = rules.frequencies.draw(count, rng)
            targets = widen(rules.corpus.meanings.take(rows, axis=0), rules.moves.limit)
        else:
            texts = chosen if isinstance(chosen, list | tuple) else [chosen] * count
            if len(texts) != count:
                raise InputError(f"got {len(texts)} trajectories; give one, or {count}")
            targets = np.concatenate(
                [widen(rules.language.meaning(text), rules.moves.limit) for text in texts]
            )
        if not describe:
            said = np.zeros((count, 0), np.int32)
        elif not self.is_teacher:
            spoken = self._partner.speak(targets.copy(), rng if self._samples else None)
            said = rules.words.checked(spoken, count, "speak")
        elif rows is None:
            said = rules.language.speak(targets, rng)
        else:  # By row: speaking from the meaning could leak another split's utterances.
            said = rules.corpus.sample(rows, 1, rng)[:, 0]
        return targets, widen(said, rules.words.limit)[:, : rules.words.limit]

    def follow(self, utterances: Tokens, rng: np.random.Generator) -> Tokens:
        """The partner's walks."""
        walked = self._partner.listen(utterances.copy(), rng if self._samples else None)
        return self.rules.moves.checked(walked, len(utterances), "listen")
