"""Where release 0.1.0 had the names that a `Language` subclass needs."""

from .languages.base import Agent, Alignment, Corpus, Language, Role, Task

__all__ = ["Agent", "Alignment", "Corpus", "Language", "Role", "Task"]
