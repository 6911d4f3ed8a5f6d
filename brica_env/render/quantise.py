"""Frames in a GIF's 256 colours. Pillow's own mapping is coarse, and would tint the flat areas."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_SHIFTS = np.array([16, 8, 0], np.int32)


def _codes(pixels: NDArray[np.uint8]) -> NDArray[np.int32]:
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue


class Palette:
    """The commonest colours of a picture. Any other colour becomes the nearest of those."""

    def __init__(self, pixels: NDArray[np.uint8]) -> None:
        codes, counts = np.unique(_codes(pixels), return_counts=True)
        self._colours = codes[np.argsort(-counts, kind="stable")[:255], None] >> _SHIFTS & 255
        self._places = np.full(1 << 24, 255, np.uint8)  # 255: not looked up yet.

    def apply(self, pixels: NDArray[np.uint8]) -> Image.Image:
        codes = _codes(pixels)
        new = np.unique(codes[self._places.take(codes) == 255])
        gaps = (new[:, None] >> _SHIFTS & 255)[:, None] - self._colours
        self._places[new] = (gaps * gaps).sum(axis=2).argmin(axis=1)
        image = Image.fromarray(self._places.take(codes))
        image.putpalette(self._colours.astype(np.uint8).tobytes())
        return image
