"""Maps of tiles, through which the Speaker guides the Listener."""

from .levels import LEVELS
from .maps import Maps, MapsInPlay
from .tiles import Tile
from .world import Maze

__all__ = ["LEVELS", "Maps", "MapsInPlay", "Maze", "Tile"]
