"""Storing a user's `Language` subclass: a reference to its class, its arguments and a fingerprint.

A definition never imports anything. The class must be loaded already, or the user must ask for it.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import spread
from ..errors import InputError
from ..io.usercode import describe_error, find_code, reference_to
from ..task import Language

KEYS = ("class", "args", "kwargs", "fingerprint")
FINGERPRINT_ROWS = 200
Build = Callable[[Mapping[str, Any]], Language]
"""Makes a language of a definition."""


def is_subclass(language: Language) -> bool:
    """Whether a language's code is the user's own."""
    return not type(language).__module__.startswith("brica_env.")


def definition_of(language: Language) -> dict[str, Any]:
    """A language as JSON data. A subclass's own `definition()` may describe another language."""
    if not is_subclass(language):
        return language.definition()

    def plain(value: object) -> object:
        if isinstance(value, Language):
            return {"$language": definition_of(value)}
        if isinstance(value, os.PathLike):
            return {"$path": os.fspath(value)}
        raise TypeError(f"one is a {type(value).__name__}")

    try:
        args, kwargs = json.loads(json.dumps(language.arguments, default=plain))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"cannot store the arguments of {type(language).__name__} ({error}); let it take"
            " numbers, text, paths, lists, dicts and languages"
        ) from None
    return {
        "name": language.name,
        "class": reference_to(type(language)),
        "args": args,
        "kwargs": kwargs,
        "fingerprint": fingerprint(language),
    }


def own_definition(language: Language) -> dict[str, Any] | None:
    """What a subclass's `definition()` returns, if it has one that returns JSON data."""
    try:
        return dict(json.loads(json.dumps(language.definition())))
    except (NotImplementedError, TypeError):
        return None


def plain_definition(language: Language, build: Build) -> dict[str, Any] | None:
    """A subclass's own `definition()`, if that gives the same language without its code."""
    definition = own_definition(language)
    if definition is None:
        return None
    try:
        twin = build(definition)
    except InputError:
        return None
    if twin.name != language.name or fingerprint(twin, True) != fingerprint(language, True):
        return None
    return definition_of(twin)


def fingerprint(language: Language, thorough: bool = False) -> str:
    """A hash of a language's symbols, splits and speech.

    A thorough one covers every row and also samples, and so may change with NumPy's version.
    """
    decode = language.vocabulary.decode
    roles = [
        (list(map(int, r.symbols)), int(r.limit)) for r in (language.speaker, language.listener)
    ]
    parts: list[object] = [
        language.vocabulary.symbols,
        roles,
        language.samples,
        language.batch_size,
    ]
    task = language.task()
    for corpus in filter(None, (task.train, task.valid, task.test)):
        count = len(corpus.meanings)
        rows = spread(count, count if thorough else FINGERPRINT_ROWS)
        parts.append(decode(corpus.meanings))
        if language.has_teacher:
            said = language.speak(corpus.meanings[rows])
            parts += [decode(said), decode(language.listen(said))]
        if language.has_teacher and thorough:
            sampled = corpus.sample(rows, 1, np.random.default_rng(0))[:, 0]
            parts += [decode(sampled), corpus.accepts(rows, np.roll(sampled, 1, axis=0)).tolist()]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def references(definition: object) -> list[str]:
    """The classes that some JSON data needs."""
    if isinstance(definition, list):
        return [found for part in definition for found in references(part)]
    if not isinstance(definition, dict) or "pairs" in definition:
        return []
    own = [str(definition["class"])] if "fingerprint" in definition else []
    return own + references(list(definition.values()))


def find_class(reference: str) -> type[Language]:
    """Import the subclass that `module:Class` or `file.py:Class` stands for."""

    def fits(value: object) -> bool:
        return isinstance(value, type) and issubclass(value, Language) and value is not Language

    found: type[Language] = find_code(reference, "Language class", fits)
    if not fits(found):
        raise InputError(f"{reference} is not a language; subclass brica_env.Language")
    return found


def imported(reference: str) -> Language:
    """A new language of the class that a reference stands for."""
    return _new(find_class(reference), [], {})


def rebuilt(definition: Mapping[str, Any], build: Build) -> Language:
    """The language of `definition_of`, from a class that has been imported."""
    reference = str(definition["class"])
    name = reference.rpartition(":")[2]
    # The latest class of that name comes first: a file can move, and a notebook can redefine it.
    loaded = [found for found in _subclasses(Language) if found.__name__ == name][::-1]
    if not loaded:
        raise InputError(
            f"this language needs the code {reference}, which is not run unasked; import {name}"
            " first, or allow it (--trust, trust=True)"
        )

    def revived(value: dict[str, Any]) -> object:
        if "$language" in value:
            return build(value["$language"])
        return Path(value["$path"]) if "$path" in value else value

    stored = json.dumps([definition.get("args", []), definition.get("kwargs", {})])
    loaded.sort(key=lambda found: reference_to(found) != reference)
    language = _new(loaded[0], *json.loads(stored, object_hook=revived))
    if fingerprint(language) != definition.get("fingerprint"):
        raise InputError(
            f"{name}, made again from its arguments, is another language; keep its code as it was,"
            " let it depend on its arguments alone, and seed anything random in it"
        )
    vars(language)["name"] = str(definition.get("name", language.name))
    return language


def _subclasses(parent: type[Any]) -> Iterator[type[Language]]:
    for child in parent.__subclasses__():
        yield child
        yield from _subclasses(child)


def _new(kind: type[Language], args: list[Any], kwargs: dict[str, Any]) -> Language:
    try:
        return kind(*args, **kwargs)
    except Exception as error:
        raise InputError(f"{kind.__name__}() failed: {describe_error(error)}; mend it") from error
