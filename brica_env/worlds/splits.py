"""How meanings, items and maps are divided among training, validation and the test."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..arrays import Mask, fixed_numbers
from ..errors import InputError, check_float

SPLITS = ("train", "valid", "test")
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("valid", "validation", "val", "dev"), "valid")
"""The split that a user's name for a file, a folder or a row stands for."""
Sizes = tuple[float, ...]
"""The share of each of the `SPLITS`."""
USUAL_SIZES: Sizes = (0.8, 0.1, 0.1)


class Split(NamedTuple):
    """One of the `SPLITS`. Each thing has a fixed number in [0, 1), and a split has a range."""

    name: str
    seed: int = 0
    sizes: Sizes = USUAL_SIZES

    @property
    def bounds(self) -> tuple[float, float]:
        """Its range. Where nothing is held out, the test is on the training split."""
        train, _, test = self.sizes
        edges = 0, train, round(1 - test, 12), 1
        place = 0 if self.name == "test" and not test else SPLITS.index(self.name)
        return edges[place], edges[place + 1]

    def has(self, identities: NDArray[Any]) -> Mask:
        """Whether each row of whole numbers belongs to it. A hash of the row decides that."""
        numbers = fixed_numbers(identities, self.seed)
        low, high = self.bounds
        return (low <= numbers) & (numbers < high)


def checked_sizes(given: object) -> Sizes | None:
    """Three numbers as shares that add up to 1. None stands for the usual ones."""
    if given is None:
        return None
    sizes = numbers_in("split_sizes", given)
    if len(sizes) != len(SPLITS) or not sizes[0]:
        raise InputError(
            f"split_sizes is {given!r:.60}; give the shares of train, valid and test, such as"
            " `split_sizes=(0.7, 0, 0.3)`"
        )
    if sizes[1] and not sizes[2]:
        raise InputError("split_sizes has validation and no test; give that share to the test")
    shares = tuple(round(size / sum(sizes), 12) for size in sizes)
    return None if shares == USUAL_SIZES else shares


def numbers_in(name: str, given: object) -> tuple[float, ...]:
    """Numbers of 0 or more, from a list, an array, or a text with commas or spaces between them."""
    try:
        if isinstance(given, str):
            given = [float(text) for text in given.strip("()[] ").replace(",", " ").split()]
    except ValueError:
        given = None
    if not isinstance(given, Iterable) or isinstance(given, dict | set):
        raise InputError(f"`{name}` must be a list of numbers")
    return tuple(check_float(f"each number in {name}", number, 0, 1e100) for number in given)
