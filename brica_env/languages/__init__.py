"""Languages: the built-in ones, and those of users' files and classes."""

from .options import LanguageLike
from .registry import language, language_names, mixture

__all__ = ["LanguageLike", "language", "language_names", "mixture"]
