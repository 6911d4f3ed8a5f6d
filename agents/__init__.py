"""Learners for the brica game. torch is imported only when one of these names is first used."""

import brica_env

from .extras import attach

__version__ = brica_env.__version__
__getattr__, __dir__, __all__ = attach(__name__, __file__)
