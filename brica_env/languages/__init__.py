"""Finding a language by name or by definition."""

import os
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ..errors import InputError, check_choice
from ..task import Language
from .gridworld import GridLanguage
from .paper import PAPER
from .spec import Spec, parse_spec

LanguageLike = str | os.PathLike[str] | Mapping[str, Any] | Language


def language_names() -> list[str]:
    """The built-in languages."""
    return list(PAPER)


def language(source: LanguageLike = "forward", /, **settings: Any) -> Language:
    """A language from its name or its definition. Keywords override its settings.

    >>> language("backward", max_segments=2).utterances("LEFT DOWN DOWN")
    ['down 2 left 1']
    """
    settings = {key: value for key, value in settings.items() if value is not None}
    if isinstance(source, Language):
        if not settings:
            return source
        source = source.definition()
    if isinstance(source, str):
        source = {"base": check_choice("language", source, PAPER)}
    if not isinstance(source, Mapping):
        raise InputError(f"{source!r} is not a language; give a name such as 'forward'")
    return _gridworld(parse_spec({**source, **settings}))


@lru_cache(maxsize=8)
def _gridworld(spec: Spec) -> GridLanguage:
    """Cached, so that many environments share one copy of the corpora."""
    return GridLanguage(spec)
