"""Saying what a language means, on one page."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...core.agents import game_of
from ...core.make import make_game
from ...errors import InputError, check_int
from ...io.files import user_path
from ...io.tables import TABLE_KEYS, Column, TableOptions
from ...io.usercode import find_function
from ...languages.base import Agent
from ...metrics.inputs import AUTO, as_messages, named_rows, require_pairs
from ...options import is_code
from .distances import DistanceOptions
from .explanation import Explanation
from .sources import Interview, table_figures
from .speech import Speech
from .tables import NO_EOS, TrialOptions, Trials, interaction_in, read_trials, speech_of_interaction

__all__ = ["Explanation", "explain"]

MEANINGS = 4000
MOST_MEANINGS = 10**6


def explain(
    source: Any,
    listener: Agent | None = None,
    *,
    meanings: str | Callable[[Any], object] | None = None,
    seed: int = 0,
    name: str | None = None,
    columns: Sequence[Column | Sequence[Column]] = (),
    where: Mapping[str, object] | None = None,
    speakers: Column | None = None,
    generations: Column | None = None,
    chains: Column | None = None,
    conditions: Column | None = None,
    ordered: str | Sequence[str] | Mapping[str, Sequence[object] | None] | None = None,
    circular: Mapping[str, float] | None = None,
    distances: Any = None,
    sigma: float | None = None,
    unordered: bool | None = None,
    unit: str | None = None,
    eos: object = None,
    sample: bool | None = None,
    sample_size: int | None = None,
    lineage: Mapping[str, Agent] | None = None,
    population: Mapping[str, Agent] | None = None,
    **options: object,
) -> Explanation:
    """Find a language's dictionary, word order and structure, and what its Listener does with it.

    For a run's folder, use `brica_agents.explain`, which takes all of this too.

    Args:
        source: Any `Agent` or language. Or a table: a file, a DataFrame, one of EGG's
            `Interaction`s, or a pair (meanings, messages) in the forms that the metrics take.
        listener: For an agent, its Listener. By default it is the agent itself.
        meanings: In a grounded world, the name of a candidate, such as "offset". By default it is
            the one that the words follow. Anywhere, a function from a trajectory's or a map's text,
            or from a table's row as a dict, to a dict of attributes of your own.
        seed: Of all that is drawn.
        name: The page's title.
        columns: A table's meaning and then its utterance, by heading or by number from 1. A plus
            joins the columns of a meaning, as in `["shape+angle", "word"]`.
        where: Keep only the rows that have these values, as in `{"task": "test"}`. A list allows
            any of its values.
        speakers: The column that says who spoke. The page then shows who speaks like whom.
        generations: The column of the generation. The page then shows how the language changes.
        chains: The column of the chain, or "none" if all rows are of one. The page of several
            chains shows each one's line and their mean, and tests the trends.
        conditions: A column that puts the chains into groups, each with its own mean and trends.
        ordered: The attributes whose values are more or less far apart. For one that is no number,
            give its order, as in `{"size": ["small", "medium", "big"]}`.
        circular: The same for attributes that wrap around, with their periods: `{"angle": 360}`.
        distances: Between whole meanings: "euclidean", a function of two of them as dicts, or a
            square table of ratings that has their names as its headings.
        sigma: How far a meaning reaches, as in `metrics.efficiency`.
        unordered: Whether a meaning in one cell is a set of symbols, if that is unclear.
        unit: "words" or "letters". By default utterances that have no spaces are letters.
        eos: The symbol that ends a table's utterances, or "none".
        sample: Whether an agent samples its utterances. By default only a teacher does.
        sample_size: The most meanings or episodes that an agent is asked about. By default 4,000.
        lineage: Agents by generation, to be compared with each other.
        population: Agents by name, likewise.
        **options: Options of `GameSpec`, such as `world`, which replace the agent's. For a table,
            `header`, `drop`, `missing` and `case_sensitive`.

    Returns:
        The figures and the page.
    """
    seed = check_int("seed", seed, 0)
    apart = DistanceOptions(ordered, circular, distances, sigma)
    table = {key: options.pop(key, None) for key in TABLE_KEYS}
    table |= {"columns": columns or None, "where": where}
    reading = TrialOptions(speakers, generations, chains, conditions, unit, eos, unordered)
    asking: dict[str, object] = {"listener": listener, "sample": sample, "sample_size": sample_size}
    asking |= {"lineage": lineage, "population": population} | options
    if not callable(getattr(source, "speak", None)):
        _refuse(asking, "an agent")
        title = user_path(source).name if isinstance(source, str | os.PathLike) else "a table"
        trials = _trials(source, TableOptions.of(table), reading)
        figures = table_figures(trials, _own(meanings), apart, seed)
        return Explanation({"name": name or title} | figures)
    _refuse(table | reading._asdict(), "a table")
    interview = interview_of(
        source, listener, meanings, seed, sample, sample_size, **apart._asdict(), **options
    )
    figures = interview.figures(lineage or {}, population or {})
    return Explanation({"name": name or interview.rules.language.name} | figures)


def interview_of(
    speaker: Agent,
    listener: Agent | None = None,
    meanings: Any = None,
    seed: int = 0,
    sample: bool | None = None,
    sample_size: int | None = None,
    **options: Any,
) -> Interview:
    """An agent's game and the questions for it. The arguments are those of `explain`."""
    apart = DistanceOptions(*(options.pop(key, None) for key in DistanceOptions._fields))
    agents = speaker, speaker if listener is None else listener
    rules = make_game(game_of(agents, options.pop("language", None), {"split": "test", **options}))
    size = check_int(
        "sample_size", MEANINGS if sample_size is None else sample_size, 1, MOST_MEANINGS
    )
    return Interview(rules, *agents, _own(meanings), apart, sample, size, seed)


def _own(meanings: Any) -> Any:
    return find_function("meanings", meanings) if is_code(meanings) else meanings


def _refuse(options: Mapping[str, object], owner: str) -> None:
    for key in (key for key, value in options.items() if value is not None):
        raise InputError(f"`{key}` is for {owner}; leave it out")


def _trials(source: Any, table: TableOptions, options: TrialOptions) -> Trials:
    if isinstance(source, str | os.PathLike):
        path = user_path(source)
        if path.is_dir():
            raise InputError(f"{path} is a folder; give a file, or a run to brica_agents.explain")
        interaction = interaction_in(path) if path.is_file() else None
        if interaction is None:
            return read_trials(path, table, options)
        source = interaction
    if hasattr(source, "notna"):
        return read_trials(source, table, options)
    given = vars(table) | options._asdict()
    if hasattr(source, "message"):
        _refuse(given, "a table with columns")
        return Trials(speech_of_interaction(source), {}, ["These are the messages of an EGG game."])
    if not isinstance(source, tuple | list) or len(source) != 2:
        raise InputError(
            f"cannot explain {source!r:.60}; give an agent, a table or (meanings, messages)"
        )
    _refuse(given | {"eos": None}, "a table with columns")
    names, rows = named_rows(source[0])
    end = AUTO if options.eos is None else None if options.eos == NO_EOS else options.eos
    said = [list(map(str, row)) for row in as_messages(source[1], end, by_word=True)]
    require_pairs(rows, said)
    if not rows:
        raise InputError("there are no messages; give some")
    names = [f"attribute {name + 1}" if isinstance(name, int) else str(name) for name in names]
    meant = [
        {n: v for n, v in zip(names, row, strict=False) if v is not None and v == v} for row in rows
    ]
    are_letters = all(len(symbol) == 1 and not symbol.isdigit() for row in said for symbol in row)
    return Trials(Speech(meant, said, "" if are_letters else " "), {}, [])
