"""The kinds of game. A new one is a module with a subclass of `Rules`, and a line below."""

from ..rules import Rules
from ..spec import GameSpec
from .grounded import Grounded
from .reconstruction import Reconstruction
from .referential import Referential

__all__ = ["Grounded", "Reconstruction", "Referential", "rules_for"]


def rules_for(spec: GameSpec) -> Rules:
    """The rules of a game."""
    if spec.is_grounded:
        return Grounded(spec)
    if spec.candidates:
        return Referential(spec)
    return Reconstruction(spec)
