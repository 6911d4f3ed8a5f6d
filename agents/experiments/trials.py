"""One learner's trials, whether that is a person or a model, and how they are scored."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import partial
from itertools import accumulate, chain, islice, product
from typing import NamedTuple, TypeVar

import numpy as np

from brica_env.errors import InputError
from brica_env.worlds.paths import MOVES

from .design import MOST_TRIALS, Design, Phase
from .materials import Lexicon, Materials

Thing = TypeVar("Thing")
SYLLABLES = [consonant + vowel for consonant, vowel in product("bdfgklmnprstvz", "aeiou")]
PAIRS = [first + second for first, second in product(SYLLABLES, repeat=2)]
LONGEST_WALK = 50
LONGEST_COMMENT = 2000


class Place(NamedTuple):
    """A generation of a chain. Both count from 1."""

    condition: str
    chain: int
    generation: int


class Language(NamedTuple):
    """What a learner is given.

    Attributes:
        lexicon: The condition's in generation 1, and later all that the parent said in its test.
        words: The buttons, which stay the same along a chain.
        limit: The most words in an utterance.
    """

    lexicon: Lexicon
    words: list[str]
    limit: int


@dataclass(frozen=True)
class Trial:
    """A trial and, once it is answered, its response.

    Attributes:
        stage: "training", in which the answer follows each response, or "test".
        kind: That of its phase, "catch" for copying the utterance, or "question" for free text.
        taught: Whether the meaning is one of those in training.
        utterance: One that the language has for the meaning.
        accepted: Every right response.
        instructions: What is read before it.
    """

    stage: str
    block: int
    kind: str
    meaning: str = ""
    taught: bool = False
    utterance: str = ""
    candidates: list[str] = field(default_factory=list)
    accepted: list[str] = field(default_factory=list)
    instructions: str = ""
    response: str | None = None

    @property
    def correct(self) -> bool | None:
        is_scored = self.response is not None and self.kind not in ("exposure", "question")
        return self.response in self.accepted if is_scored else None

    @property
    def teaches(self) -> bool:
        """Whether the learner gets to see the meaning together with its utterance."""
        return self.stage == "training"


class Stream(IntEnum):
    """The random streams. None depends on the condition, so conditions differ only in language."""

    WORDS, TAUGHT, ORDER, CHOICES, WEIGHTS = range(5)

    def rng(self, design: Design, place: Place) -> np.random.Generator:
        return np.random.default_rng([design.seed, self, place.chain, place.generation])


def first_language(design: Design, materials: Materials, place: Place) -> Language:
    """A condition's language, in words that are made up for the chain."""
    rng = Stream.WORDS.rng(design, place)
    lexicon = materials.lexicons[place.condition] or _random_lexicon(design, materials, rng)
    own = sorted({word for said in lexicon.values() for text in said for word in text.split()})
    made_up = own
    if design.words.made_up or materials.lexicons[place.condition] is None:
        made_up = _shuffled(SYLLABLES if len(own) <= len(SYLLABLES) else PAIRS, rng)[: len(own)]
    new = dict(zip(own, made_up, strict=True))
    lexicon = {
        meaning: {" ".join(map(new.__getitem__, text.split())): n for text, n in said.items()}
        for meaning, said in lexicon.items()
    }
    longest = max(len(text.split()) for said in lexicon.values() for text in said)
    return Language(lexicon, sorted(made_up), max(longest, design.words.longest))


def _random_lexicon(design: Design, materials: Materials, rng: np.random.Generator) -> Lexicon:
    """A holistic language with no homonyms, as in Kirby, Cornish and Smith (2008)."""
    words, count = design.words, len(materials.meanings)
    lengths = range(words.shortest, words.longest + 1)
    if sum(words.syllables**length for length in lengths) < count:
        raise InputError(f"[words] allows under {count} utterances; give more `syllables`")
    texts: dict[str, None] = {}
    while len(texts) < count:
        texts[" ".join(map(str, rng.integers(words.syllables, size=rng.choice(lengths))))] = None
    return {meaning: {text: 1} for meaning, text in zip(materials.meanings, texts, strict=True)}


def passed_on(trials: Iterable[Trial]) -> Lexicon:
    """What a learner said in its test."""
    lexicon: dict[str, Counter[str]] = {}
    for trial in trials:
        if (trial.stage, trial.kind) == ("test", "production") and trial.response is not None:
            lexicon.setdefault(trial.meaning, Counter())[trial.response] += 1
    return {meaning: dict(said) for meaning, said in sorted(lexicon.items())}


def make_trials(
    design: Design, materials: Materials, place: Place, lexicon: Lexicon
) -> list[Trial]:
    """They depend on the design's seed, the place and the language alone."""
    order, choices = Stream.ORDER.rng(design, place), Stream.CHOICES.rng(design, place)
    every = materials.meanings
    wanted = design.meanings.taught or len(every)
    drawn = _shuffled(every, Stream.TAUGHT.rng(design, place))[:wanted]
    taught = [meaning for meaning in drawn if any(lexicon[meaning])]  # A model may be silent.
    if design.drop_homonyms:
        usual = {max(lexicon[m], key=lexicon[m].__getitem__): m for m in reversed(taught)}
        taught = [meaning for meaning in taught if meaning in usual.values()]
    pools = {"taught": taught, "new": [m for m in every if m not in taught], "all": every}
    # The filter leaves fewer meanings, and not less training.
    sizes = {"taught": wanted, "new": len(every) - wanted, "all": len(every)}

    def trial_of(phase: Phase, stage: str, block: int, meaning: str) -> Trial:
        said = lexicon[meaning]
        bounds = list(accumulate(said.values()))
        utterance = list(said)[bisect(bounds, choices.random() * bounds[-1])]
        is_taught = meaning in taught
        trial = partial(Trial, stage, block, phase.kind, meaning, is_taught, utterance)
        if phase.kind in ("exposure", "production"):
            return trial(accepted=list(said))
        readings = [other for other in every if utterance in lexicon[other]]
        if phase.kind == "walk":
            return trial(accepted=readings)
        # Distractors are as familiar as the target, and homonyms come last.
        others = _shuffled([other for other in every if other != meaning], order)
        others.sort(key=lambda other: (other in readings, (other in taught) != is_taught))
        candidates = _shuffled([meaning, *others[: phase.candidates - 1]], order)
        return trial(candidates=candidates, accepted=readings)

    plan = [
        ("training", block, p) for block in range(1, design.blocks + 1) for p in design.training
    ]
    plan += [("test", design.blocks + 1, phase) for phase in design.test]
    if sum(phase.trials or sizes[phase.meanings] for _, _, phase in plan) > MOST_TRIALS:
        raise InputError(f"a learner would have over {MOST_TRIALS:,} trials; give fewer")
    trials = []
    for stage, block, phase in plan:
        if not sizes[phase.meanings]:
            raise InputError('no meaning is "new"; give [meanings] a smaller `taught`')
        meanings = islice(
            _passes(pools[phase.meanings], order), phase.trials or sizes[phase.meanings]
        )
        own = [trial_of(phase, stage, block, meaning) for meaning in meanings]
        trials += [replace(trial, instructions=phase.instructions) for trial in own[:1]] + own[1:]

    teaching = [number for number, trial in enumerate(trials) if trial.teaches]
    for number in sorted(_shuffled(teaching, order)[: design.exclusion.catch_trials], reverse=True):
        seen = trials[number]
        catch = replace(seen, kind="catch", candidates=[], accepted=[seen.utterance])
        trials.insert(number + 1, replace(catch, instructions=""))
    if design.texts.question:
        trials.append(Trial("test", design.blocks + 1, "question"))
    return trials


def _shuffled(things: Sequence[Thing], rng: np.random.Generator) -> list[Thing]:
    return [things[place] for place in rng.permutation(len(things)).tolist()]


def _passes(meanings: list[str], rng: np.random.Generator) -> Iterator[str]:
    """Every meaning once, again and again, each time in another order."""
    return chain.from_iterable(iter(lambda: _shuffled(meanings, rng), []))


def checked_response(trial: Trial, language: Language, given: str) -> str:
    """A person's response as it is stored. A candidate is given by its place, from 0."""
    symbols = given.split()
    if trial.kind == "exposure":
        return ""
    if trial.kind == "question" and len(given) <= LONGEST_COMMENT:
        return given.replace("\0", "").strip()
    if trial.kind == "comprehension" and given in map(str, range(len(trial.candidates))):
        return trial.candidates[int(given)]
    allowed, most = (
        (MOVES, LONGEST_WALK) if trial.kind == "walk" else (language.words, language.limit)
    )
    is_built = trial.kind in ("walk", "production", "catch")
    if is_built and 0 < len(symbols) <= most and all(symbol in allowed for symbol in symbols):
        return " ".join(symbols)
    raise InputError(f"that is no response to a trial of the kind {trial.kind!r}")


def exclusion_of(design: Design, trials: Sequence[Trial]) -> str:
    """The first rule that a finished learner breaks, or ""."""
    rules = design.exclusion
    if sum(t.kind == "catch" and not t.correct for t in trials) > rules.most_catch_errors:
        return "most_catch_errors"
    remembered = [bool(t.correct) for t in trials if t.stage == "test" and t.taught]
    if remembered and np.mean(remembered) < rules.least_accuracy:
        return "least_accuracy"
    different = {text for said in passed_on(trials).values() for text in said}
    return "fewest_utterances" if len(different) < rules.fewest_utterances else ""
