"""Datasets for other tools: a language's pairs, and the teacher's episodes."""

import json
import shutil
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import gymnasium
import numpy as np

from ..arrays import Indices, Tokens, distinct_samples
from ..core.game import Game
from ..core.observations import row_of
from ..core.players import Actions, AgentPlayer, Expert, Player, Script, player_for
from ..core.rollout import play
from ..core.spec import V1, GameSpec
from ..core.state import LISTENER, OVER, ROLE_NAMES, SPEAKER
from ..errors import InputError, check_choice, check_int
from ..io.files import atomic_files
from ..languages import LanguageLike
from ..languages.base import Agent, Corpus, Language, Task
from ..languages.corpus import SILENCE
from ..languages.table import TableCorpus
from ..worlds.reconstruction import ReconstructionGame
from ..worlds.splits import SPLITS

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
        assert isinstance(rules, ReconstructionGame)
        situations = rules.situations_of(self.meanings[rows].repeat(k, axis=0))
        said = play(rules, situations, self.speaker, Script(rules, LISTENER), rng).said
        return said.reshape(len(rows), k, -1)

    def accepts(self, rows: Indices, utterances: Tokens) -> NoReturn:
        raise NotImplementedError


def spoken_by(agent: Agent, task: Task, samples: bool) -> Task:
    """The same meanings in the same splits, as an agent describes them."""
    speaker = player_for(ReconstructionGame(GameSpec(task.language)), SPEAKER, agent, samples)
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


# An expert's episodes as a Minari dataset, for imitation and offline RL.


def write_demonstrations(
    dataset_id: str,
    role: str,
    episodes: int,
    seed: int = 0,
    language: LanguageLike = "forward",
    **options: Any,
) -> Path:
    """Record an expert in a role's v1 environment, and return the dataset's folder.

    Episode i has the seed `seed + i`, so that the recovered environment can replay it.
    """
    import h5py  # noqa: F401  Minari would only miss it once the episodes are played.
    import minari
    from minari.storage import get_dataset_path

    role = check_choice("role", role, ROLE_NAMES)
    first = check_int("seed", seed, 0, 2**62)
    seeds = range(first, first + check_int("episodes", episodes, 1, 10**7))
    try:
        minari.dataset.minari_dataset.parse_dataset_id(dataset_id)
    except (TypeError, ValueError):
        raise InputError(f"{dataset_id!r} is no Minari id; give one like brica/expert-v0") from None
    folder = Path(get_dataset_path(dataset_id))
    if folder.exists():
        raise InputError(f"{folder} exists; choose another id, or run: minari delete {dataset_id}")
    data = GameSpec(language, **V1 | options).to_dict()
    env = gymnasium.make(f"brica/{role.title()}-v1", **data)
    rules: Game = env.get_wrapper_attr("rules")
    if isinstance(rules.spec.word_cost, str):
        raise InputError("each episode is seeded, which restarts a schedule; give one word_cost")
    try:
        json.dumps(env.spec and env.spec.kwargs)
    except TypeError as error:
        raise InputError(
            f"Minari could not make this environment again ({error}); give items as a file, a"
            " language by its name or its file, and any code as file.py:name"
        ) from None
    buffers = [minari.data_collector.EpisodeBuffer(**_played(rules, role, s)) for s in seeds]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`\\w+` is set to None")  # An author, a link.
            minari.create_dataset_from_buffers(
                dataset_id,
                buffers,
                env,
                algorithm_name="expert_action",
                description=f"Perfect play as the {role.title()} of brica-env.",
                requirements=["brica-env"],
                jpeg_encoding=False,
            )
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # Half a dataset would pass for a whole one.
        raise
    return folder


def _played(rules: Game, name: str, seed: int) -> dict[str, Any]:
    """One episode, as the fields of Minari's `EpisodeBuffer`."""
    role = ROLE_NAMES.index(name)
    players: list[Player] = [AgentPlayer(rules, 0), AgentPlayer(rules, 1)]
    players[role] = Expert(rules, role)
    rng = np.random.default_rng(seed)
    played = play(rules, rules.draw(1, rng), players[0], players[1], rng, recorded=[role])
    steps = played.steps[name]
    turns = steps.turns[:, 0]
    observations: Any = [row_of(batch, 0) for batch in steps.observations]
    if isinstance(observations[0], dict):
        observations = {key: [seen[key] for seen in observations] for key in observations[0]}
    return {
        "seed": seed,
        "observations": observations,
        "actions": list(steps.actions[:, 0]),
        "rewards": steps.rewards[:, 0].tolist(),
        "terminations": (turns[1:] == OVER).tolist(),
        "truncations": [False] * len(steps.actions),
        "infos": {
            "action_mask": Actions(rules, role).masks(turns),
            "success": played.success & (turns == OVER),
        },
    }
