"""Reading a folder of pictures, which may have a subfolder for each split and for each class."""

import unicodedata
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ...errors import InputError
from ..splits import SPLIT_NAMES
from .item_set import LARGEST, Parts, on_disk

LOSSY = (".jpg", ".jpeg", ".webp")
SUFFIXES = (*LOSSY, ".png", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm")
BACKGROUNDS = (255, 0, 128)
_LITTER = ("thumbs.db", "desktop.ini", "__macosx")
Pixels = NDArray[np.uint8]


def files_in(folder: Path, depth: int = 8) -> list[Path]:
    """All but hidden files and a file manager's litter, in the same order on every system."""
    found = []
    for path in sorted(folder.iterdir(), key=lambda path: unicodedata.normalize("NFC", path.name)):
        if not (path.name.startswith(".") or path.name.lower() in _LITTER):
            found += files_in(path, depth - 1) if depth and path.is_dir() else [path]
    return found


def read_pictures(folder: Path, side: int | None) -> Parts:
    """The pictures as RGB. Subfolders such as train and test are splits, and others are classes."""
    files = files_in(folder)
    pictures = [path for path in files if path.suffix.lower() in SUFFIXES]
    if not pictures:
        raise InputError(f"{folder} holds no pictures; give a folder of PNG or JPEG files")
    if others := [path for path in files if path.suffix.lower() not in SUFFIXES]:
        warnings.warn(
            f"{folder}: {len(others):,} of the files are no pictures, and are left out, such as"
            f" {others[0].relative_to(folder)}",
            stacklevel=2,
        )
    names = [unicodedata.normalize("NFC", p.relative_to(folder).as_posix()) for p in pictures]
    folders = [name.split("/")[:-1] for name in names]
    splits = None
    for level in range(min(2, *map(len, folders))):
        own = [SPLIT_NAMES.get(parts[level].lower(), "") for parts in folders]
        if "train" in own:
            if "" in own:
                raise InputError(
                    f"{pictures[own.index('')]} is in no split; move it, or its folder"
                )
            splits = own
            folders = [parts[:level] + parts[level + 1 :] for parts in folders]
            break
    if any(folders) and not all(folders):
        raise InputError(
            f"{pictures[folders.index([])]} has no class; move it into a subfolder, or away"
        )
    labels = [parts[0] for parts in folders] if all(folders) else None
    array = Reader(side).with_contrast(pictures)
    _make_twins_equal(array, np.array([path.suffix.lower() in LOSSY for path in pictures]))
    return Parts(array, str(folder), names, labels, splits=splits)


class Reader:
    """Makes bytes of pictures. All the pictures of a set get one scale and one background.

    Attributes:
        bits: How many of a 16-bit picture's bits are in use.
        background: The grey level behind what is transparent.
    """

    def __init__(self, side: int | None) -> None:
        self._side = side
        self.bits = 16
        self.background = BACKGROUNDS[0]
        self._deepest = 0
        self._contrasts = np.full(len(BACKGROUNDS), np.inf)
        self._deep_colour: Path | None = None

    def with_contrast(self, paths: list[Path]) -> Pixels:
        """They are read again if they turn out to use fewer bits, or to vanish on white."""
        array = self.read(paths)
        if self._deep_colour and array.max() < 128:
            raise InputError(
                f"{self._deep_colour} has 16 bits a colour, of which only the upper 8 can be read,"
                " and those hold little; save the pictures with 8 bits, or as an array"
            )
        bits = max(8, self._deepest.bit_length()) if self._deepest else 16
        is_clear = self._contrasts >= self._contrasts.max() / 2
        background = BACKGROUNDS[is_clear.argmax()]
        if (bits, background) == (self.bits, self.background):
            return array
        self.bits, self.background = bits, background
        return self.read(paths)

    def read(self, paths: list[Path]) -> Pixels:
        shape = self._pixels(paths[0]).shape

        def each() -> Iterator[bytes]:
            for path in paths:
                pixels = self._pixels(path)
                if pixels.shape != shape:
                    raise InputError(
                        f"{path} is {pixels.shape[1]} x {pixels.shape[0]} pixels, and"
                        f" {paths[0].name} is {shape[1]} x {shape[0]}; make them one size, as"
                        " `resize=32` does"
                    )
                yield pixels.tobytes()

        return on_disk(each(), np.uint8, (len(paths), *shape))

    def _pixels(self, path: Path) -> Pixels:
        """Upright. With a side, the middle square is kept."""
        try:
            with Image.open(path) as stored:
                if stored.mode.startswith("RGB") and ";16" in str(getattr(stored, "tile", "")):
                    self._deep_colour = path
                picture = ImageOps.exif_transpose(stored)
            if picture.mode == "F" or picture.mode.startswith("I"):  # Pillow would clip at 255.
                levels = np.asarray(picture)
                if picture.mode == "F" or not 0 <= levels.min() <= levels.max() < 2**16:
                    raise ValueError("it has more than 16 bits a pixel")
                self._deepest = max(self._deepest, int(levels.max()))
                picture = Image.fromarray((levels >> (self.bits - 8)).astype(np.uint8))
            picture = picture.convert("RGBA")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(
                f"cannot read the picture {path} ({error}); mend or remove it"
            ) from None
        if self._side:
            picture = ImageOps.fit(picture, (self._side, self._side))
        elif 3 * picture.width * picture.height > LARGEST:
            raise InputError(
                f"{path} is {picture.width} x {picture.height} pixels, which is too large to play"
                " with; shrink the pictures, as `resize=32` does"
            )
        rgba = np.asarray(picture).reshape(-1, 4)
        if rgba[:, 3].min() < 255 and len(shown := rgba[rgba[:, 3] > 0, :3].astype(int)):
            apart = [abs(shown - level).max(axis=1).mean() for level in BACKGROUNDS]
            self._contrasts = np.minimum(self._contrasts, apart)
        behind = Image.new("RGBA", picture.size, (*[self.background] * 3, 255))
        return np.asarray(Image.alpha_composite(behind, picture).convert("RGB"))


def _make_twins_equal(array: Pixels, is_lossy: NDArray[np.bool_]) -> None:
    """A JPEG copy of a PNG gets that one's pixels, and so is left out and named as a repeat.

    Their thumbnails are nearer to each other than a quarter of the PNG's own contrast.
    """
    if is_lossy.all() or not is_lossy.any():
        return
    small = (Image.fromarray(pixels).resize((8, 8), Image.Resampling.BOX) for pixels in array)
    thumbnails = np.array([np.asarray(own.convert("YCbCr")) for own in small], np.float32)
    colours = 8 * thumbnails[..., 1:].mean(axis=(1, 2))
    greys = thumbnails[..., 0].reshape(len(array), -1)
    points = np.hstack([greys, colours])
    exact = np.flatnonzero(~is_lossy)
    for row in np.flatnonzero(is_lossy):
        distances = np.linalg.norm(points[exact] - points[row], axis=1) / 8
        twin = exact[distances.argmin()]
        if distances.min() < max(greys[twin].std() / 4, 2):
            array[row] = array[twin]
