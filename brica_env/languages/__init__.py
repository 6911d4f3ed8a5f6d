"""Finding a language by name, by file or by definition."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import InputError, check_choice
from ..task import Language
from ..textfiles import read_text
from .blank import BlankLanguage
from .gridworld import GridLanguage
from .pairs import read_corpus
from .paper import PAPER
from .scan import SCAN, ScanLanguage
from .spec import Spec, parse_spec
from .table import TableLanguage

LanguageLike = str | os.PathLike[str] | Mapping[str, Any] | Language


def language_names() -> list[str]:
    """The built-in languages."""
    return [*PAPER, *SCAN]


def language(source: LanguageLike = "forward", /, **settings: Any) -> Language:
    """A language from its name, a TOML file, a corpus or a dict. Keywords override its settings.

    >>> language("backward", max_segments=2).utterances("LEFT DOWN DOWN")
    ['down 2 left 1']
    """
    settings = {key: value for key, value in settings.items() if value is not None}
    if isinstance(source, Language):
        return _defined(source.definition(), settings) if settings else source
    if isinstance(source, Mapping):
        return _defined(source, settings)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{source!r} is not a language; give a name such as 'forward'")
    path = Path(source)
    if isinstance(source, str) and (
        source.strip().lower() in language_names() or not _is_path(source)
    ):
        return _defined({"base": _built_in(source)}, settings)
    if path.suffix.lower() != ".toml":
        return language(corpus_language(path), **settings)
    text = read_text(path).replace("\xa0", " ")
    try:
        if not (definition := tomllib.loads(text)):
            raise InputError('no settings; write at least one, such as orders = "forward"')
        return _defined({"name": path.stem} | definition, settings)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}; write key = value, with text in quotes") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def corpus_language(path: str | os.PathLike[str]) -> Language:
    """The language of a file or folder of pairs."""
    return TableLanguage(Path(path).resolve().stem, read_corpus(Path(path)))


def mixture(sources: Sequence[LanguageLike], **settings: Any) -> Language:
    """Equal shares of gridworld languages that have the same words and trajectories."""
    members = [language(source, **settings) for source in sources]
    definitions = [member.definition() for member in members]
    shared = [{k: v for k, v in data.items() if k not in ("name", "mix")} for data in definitions]
    for member, own in zip(members, shared, strict=True):
        if not isinstance(member, GridLanguage) or own != shared[0]:
            raise InputError(
                f"cannot mix {member.name} with the others; give gridworld languages that have the"
                " same words, segments and steps"
            )
    mix = [
        part | {"weight": part["weight"] / sum(other["weight"] for other in data["mix"])}
        for data in definitions
        for part in data["mix"]
    ]
    name = "+".join(dict.fromkeys(member.name for member in members))
    return language(shared[0] | {"name": name, "mix": mix})


def _built_in(name: str) -> str:
    if name.strip().lower().startswith("scan") and name.strip().lower() not in SCAN:
        raise InputError(f"SCAN has no split {name!r}; choose from {', '.join(SCAN)}")
    return check_choice("language", name, language_names())


def _is_path(text: str) -> bool:
    return any(mark in text for mark in "./\\") or (0 < len(text) < 200 and Path(text).is_dir())


def _defined(definition: Mapping[str, Any], settings: dict[str, Any]) -> Language:
    data = {**definition, **settings}
    if "max_words" in data and "vocab_size" not in data:
        raise InputError("a grammar sets its own length; give max_words only with vocab_size")
    if "vocab_size" in data:
        definition, settings = (
            {key: value for key, value in part.items() if key not in ("vocab_size", "max_words")}
            for part in (definition, settings)
        )
        world = _defined(definition, settings)
        return BlankLanguage(world, data["vocab_size"], data.get("max_words"))
    if "pairs" in data:
        _refuse_others(data, "a corpus of pairs", "pairs", "by_line")
        name = str(data.get("name", "pairs"))
        return TableLanguage(name, data["pairs"], data.get("by_line", False))
    if isinstance(base := data.get("base"), str) and _built_in(base) in SCAN:
        _refuse_others(data, "SCAN", "base")
        return ScanLanguage(_built_in(base), str(data.get("name", "")))
    return _gridworld(parse_spec(definition, **settings))


def _refuse_others(data: Mapping[str, Any], kind: str, *keys: str) -> None:
    for key in sorted(data.keys() - {"name", *keys}):
        raise InputError(f"{key} does not apply to {kind}; leave it out")


@lru_cache(maxsize=8)
def _gridworld(spec: Spec) -> GridLanguage:
    """Cached, so that many environments share one copy of the corpora."""
    return GridLanguage(spec)
