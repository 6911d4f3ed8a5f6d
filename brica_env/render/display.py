"""An environment's `render()`, in any mode."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from ..errors import check_choice
from ..worlds.scene import Scene
from .text import as_text

if TYPE_CHECKING:
    from .window import Window

RENDER_MODES = ("human", "rgb_array", "ansi")
Frame = NDArray[np.uint8] | str | None
"""A [540, 960, 3] picture, text, or nothing."""


class Display:
    """Imports pygame at the first picture. A copy has no window until it needs one."""

    def __init__(self, mode: str | None) -> None:
        self.mode = None if mode is None else check_choice("render_mode", mode, RENDER_MODES)
        self._window: Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None}

    def render(self, scene: Callable[[], Scene], moves_a_second: float) -> Frame:
        if self.mode is None:
            gymnasium.logger.warn(
                "render() does nothing without a render_mode, such as 'rgb_array'"
            )
            return None
        if self.mode == "ansi":
            return as_text(scene())
        if self.mode == "rgb_array":
            from .picture import draw

            return draw(scene())
        from .window import Window

        self._window = self._window or Window()
        self._window.show(scene(), moves_a_second)
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None
