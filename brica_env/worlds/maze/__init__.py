"""A map with walls and coloured objects, through which the Speaker guides the Listener."""

from .world import LEVELS, Maze

__all__ = ["LEVELS", "Maze"]
