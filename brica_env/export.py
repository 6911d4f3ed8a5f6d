"""Writing a language, or what an agent says, as files of pairs."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np

from .arrays import Indices, Tokens, distinct_samples
from .errors import InputError, check_int
from .game.kinds import Reconstruction
from .game.players import Player, Script, player_for
from .game.rollout import play
from .game.spec import GameSpec
from .game.turns import LISTENER, SPEAKER
from .io.atomic import atomic_files
from .languages.base import SPLITS, Agent, Corpus, Language, Task
from .languages.pairs import SILENCE
from .languages.table import TableCorpus

UTTERANCES_AT_ONCE = 50_000
Pairs = Iterator[list[tuple[str, str]]]


def sampled_pairs(
    language: Language, corpus: Corpus, samples: int, rng: np.random.Generator
) -> Pairs:
    """An epoch's utterances. Repeats are cut to the fewest that keep their proportions."""
    k = 1 if corpus.deterministic else check_int("samples", samples, 1, 4096)
    for start in range(0, len(corpus.meanings), step := UTTERANCES_AT_ONCE // k):
        rows = np.arange(start, min(start + step, len(corpus.meanings)))
        said, owners, counts = distinct_samples(corpus.sample(rows, k, rng))
        common = np.gcd.reduceat(counts, np.flatnonzero(np.diff(owners, prepend=-1)))
        lines = np.arange(len(said)).repeat(counts // common[owners])
        sides = corpus.meanings[rows][owners[lines]], said[lines]
        yield list(zip(*map(language.vocabulary.decode, sides), strict=True))


@dataclass(frozen=True, eq=False)
class _Spoken:
    """Some meanings as a corpus, with what a Speaker says about them in the game."""

    speaker: Player
    meanings: Tokens
    deterministic: bool

    def sample(self, rows: Indices, k: int, rng: np.random.Generator) -> Tokens:
        rules = self.speaker.rules
        assert isinstance(rules, Reconstruction)
        situations = rules.situations_of(self.meanings[rows].repeat(k, axis=0))
        said = play(rules, situations, self.speaker, Script(rules, LISTENER), rng).said
        return said.reshape(len(rows), k, -1)

    def accepts(self, rows: Indices, utterances: Tokens) -> NoReturn:
        raise NotImplementedError


def spoken_by(agent: Agent, task: Task, samples: bool) -> Task:
    """The same meanings in the same splits, as an agent describes them."""
    speaker = player_for(Reconstruction(GameSpec(task.language)), SPEAKER, agent, samples)
    train, test = (_Spoken(speaker, c.meanings, not samples) for c in (task.train, task.test))
    valid = task.valid and _Spoken(speaker, task.valid.meanings, not samples)
    return Task(task.language, train, valid, test)


def all_pairs(language: Language, corpus: Corpus) -> Pairs:
    """Every distinct utterance of every trajectory, or a table's own lines."""
    if isinstance(corpus, TableCorpus):  # A trajectory may have other lines in other splits.
        sides = corpus.language.walked[corpus.lines], corpus.language.said[corpus.lines]
        yield list(zip(*map(language.vocabulary.decode, sides), strict=True))
        return
    for trajectory in language.vocabulary.decode(corpus.meanings):
        yield [(trajectory, utterance) for utterance in language.utterances(trajectory)]


def write_corpus(
    task: Task, out: Path, pairs_of: Callable[[Corpus], Pairs], form: str = "tsv"
) -> dict[Path, int]:
    """Write a file for each split, never over an old one. Returns their line counts."""
    suffix, line = FORMATS[form]
    corpora = {out / f"{split}{suffix}": getattr(task, split) for split in SPLITS}
    for path in corpora:
        if path.exists():
            raise InputError(f"{path} already exists; remove it, or choose another `out`")
    _warn_of_misreadings(task.language, form)
    counts = {path: 0 for path, corpus in corpora.items() if corpus is not None}
    with atomic_files(*counts) as files:  # A training file alone would be read as a whole corpus.
        for path, file in zip(counts, files, strict=True):
            for pairs in pairs_of(corpora[path]):
                lines = (line(walk, text or SILENCE) for walk, text in pairs)
                file.write("".join(lines).encode())
                counts[path] += len(pairs)
    return counts


def _warn_of_misreadings(language: Language, form: str) -> None:
    """A guard against formulas would change the corpus, so there is a warning instead."""
    roles = language.listener, language.speaker
    symbols = [name for role in roles for name in language.vocabulary.names(role.symbols)]
    formulas = [symbol for symbol in symbols if symbol.startswith(("=", "+", "-", "@"))]
    if formulas:
        warnings.warn(
            f"a spreadsheet takes {formulas[0]!r} for a formula; import these files as text",
            stacklevel=2,
        )
    if language.by_line != (form == "scan"):
        flag = "`repeats=True`" if language.by_line else "`repeats=False`"
        warnings.warn(f"to learn from these files as from the language, add {flag}", stacklevel=2)


def _cell(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


FORMATS: dict[str, tuple[str, Callable[[str, str], str]]] = {
    "tsv": (".tsv", lambda walk, text: f"{_cell(walk)}\t{_cell(text)}\n"),
    "scan": (".txt", lambda walk, text: f"IN: {text} OUT: {walk}\n"),
}
"""Each format's suffix, and its line for a trajectory and an utterance."""
