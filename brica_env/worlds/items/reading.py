"""From whatever a user gives as `file` and `labels` to an `ItemSet`."""

import warnings
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import as_array
from ...errors import InputError
from ...io.tables import TableOptions, read_table
from ..splits import SPLIT_NAMES
from . import tables
from .item_set import CHANNELS, ItemSet, Parts, on_disk
from .pictures import SUFFIXES, read_pictures

ITEM_KEYS = ("items", "images", "features", "data", "x")
LABEL_KEYS = (*tables.LABEL_HEADINGS, "targets", "y")
IN_MEMORY = 2**28
"""A larger array of an .npz file is unpacked into a temporary file, and mapped from there."""


def read_items(file: Any, labels: Any, resize: int | None, options: TableOptions) -> ItemSet:
    """The table's `options` are for a table of labels if there is one, and else for `file`."""
    if isinstance(file, ItemSet) and labels is None:
        return file
    path = Path(file) if isinstance(file, str) else None
    is_folder = bool(path and path.is_dir())
    if resize and not is_folder:
        raise InputError("`resize` is for a folder of pictures; leave it out")
    if path and path.suffix.lower() in SUFFIXES and not is_folder:
        raise InputError(f"{path} is a single picture; give the folder of all of them")
    is_heading = isinstance(labels, str | int | None) and not Path(str(labels)).is_file()
    if is_table(file):
        named = [labels] if is_heading and str(labels).lower() != tables.NO_LABELS else []
        own = options if not is_table(labels) or is_heading else TableOptions()
        table = read_table(path or file, own, tables.HEADINGS, named)
        parts = tables.items_in(table, labels if is_heading else tables.APART)
        labels = None if is_heading else labels
    elif options != TableOptions() and (is_heading or not is_table(labels)):
        key = next(key for key, value in vars(options).items() if value is not None)
        raise InputError(f"`{key}` is for a table of items or of labels; leave it out")
    else:
        parts = read_pictures(path, resize) if path and is_folder else parts_of(file)
        parts.array = _with_contrast(parts.array)
    if isinstance(labels, str) and labels in parts.attributes:
        parts.labels = parts.attributes.pop(labels)
    elif isinstance(labels, str) and labels.casefold() == tables.NO_LABELS:
        parts.labels = None
    elif isinstance(labels, str) and is_heading:
        raise InputError(f"`labels` is {labels}, which is no file and no column; check it")
    elif is_table(labels):
        source = Path(labels) if isinstance(labels, str) else labels
        tables.annotate(parts, read_table(source, options, tables.HEADINGS), is_folder)
    elif labels is not None:
        tables.require_plain_order(parts.names if is_folder else None, "`labels`")
        parts.labels = listed_labels(labels)
    if parts.labels and is_table(file) and not options.columns:
        tables.refuse_copies_of_labels(table, parts.columns, parts.labels)
    return ItemSet(parts)


def is_table(given: Any) -> bool:
    """Whether it is a DataFrame, or a file that is not NumPy's."""
    if not isinstance(given, str):
        return hasattr(given, "columns") and hasattr(given, "notna")
    is_numpys = given.lower().endswith((".npy", ".npz")) or zipfile.is_zipfile(given)
    return Path(given).is_file() and not is_numpys


def listed_labels(given: Any) -> list[str]:
    """Those of a list, an array or a file of NumPy's."""
    if isinstance(given, str):
        arrays = _arrays_in(Path(given))
        named = [key for key in arrays if key.casefold() in LABEL_KEYS or len(arrays) == 1]
        if len(named) != 1:
            raise InputError(f"{given} has several arrays; name that of the labels 'labels'")
        given = arrays[named[0]]
    return _texts(given, "labels")


def _with_contrast(array: NDArray[Any]) -> NDArray[Any]:
    """Pictures whose bytes are all 0 or 1 are black and white, and not black."""
    is_picture = array.ndim == 3 or (array.ndim == 4 and {*array.shape[1::2]} & {*CHANNELS})
    if not (is_picture and array.dtype == np.uint8 and array.size and array.max() == 1):
        return array
    return on_disk(((255 * item).tobytes() for item in array), np.uint8, array.shape)


def _arrays_in(path: Path) -> dict[str, NDArray[Any]]:
    """No pickle is opened."""
    try:
        if not zipfile.is_zipfile(path):
            return {"items": np.load(path, mmap_mode="r")}
        with zipfile.ZipFile(path) as archive:
            members = [entry for entry in archive.infolist() if entry.filename.endswith(".npy")]
            if not members:
                raise ValueError("it is a zip file, a workbook or a torch file")
            arrays = {entry.filename[:-4]: _unpacked(archive, entry) for entry in members}
        for key in (key for key, array in arrays.items() if array is None):
            if key.casefold() in (*ITEM_KEYS, *LABEL_KEYS, "splits") or len(arrays) == 1:
                raise ValueError(f"its array {key} holds Python objects")
            warnings.warn(f"{path}: {key} holds Python objects, and is left out", stacklevel=2)
        return {key: array for key, array in arrays.items() if array is not None}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it holds Python objects" if "pickle" in str(error) else error
        raise InputError(
            f"cannot read {path} ({cause}); save plain arrays with numpy.savez, or give a CSV file"
            " or a folder of pictures"
        ) from None


def _unpacked(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> NDArray[Any] | None:
    """None for an array of Python objects."""
    npy = np.lib.format
    with archive.open(entry) as member:
        is_first = npy.read_magic(member) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(member)
        if dtype.hasobject:
            return None
        if entry.file_size <= IN_MEMORY:
            return np.frombuffer(member.read(), dtype).reshape(shape, order="CF"[is_fortran])  # type: ignore[call-overload, no-any-return]
        chunks = iter(partial(member.read, 2**24), b"")
        array = on_disk(chunks, dtype, shape[::-1] if is_fortran else shape)
        return array.T if is_fortran else array


def parts_of(given: Any) -> Parts:
    """The items of an array, of arrays by name, or of a file of those."""
    if isinstance(given, ItemSet):
        known = given.array, given.source, given.names, given.labels
        return Parts(*known, dict(given.attributes), given.splits)
    source = given if isinstance(given, str) else "the array"
    arrays = _arrays_in(Path(given)) if isinstance(given, str) else given
    left = {str(k): v for k, v in arrays.items()} if isinstance(arrays, Mapping) else {"x": arrays}

    def take(keys: Sequence[str]) -> Any:
        found = next((key for wanted in keys for key in left if key.casefold() == wanted), None)
        return None if found is None else left.pop(found)

    items = take(ITEM_KEYS)
    if items is None and len(left) != 1:
        raise InputError(
            f"{source} has the arrays {', '.join(left) or 'none'}; name that of the items 'items',"
            " and any labels 'labels'"
        )
    parts = Parts(_stacked(left.popitem()[1] if items is None else items, source), source)
    for name, keys in ("names", ["names"]), ("labels", LABEL_KEYS), ("splits", ["splits"]):
        if (values := take(keys)) is not None:
            setattr(parts, name, _texts(values, name))
    if parts.splits and not SPLIT_NAMES.keys() >= set(parts.splits):
        raise InputError(f"the splits of {source} must each be train, valid or test")
    parts.splits = parts.splits and [SPLIT_NAMES[name] for name in parts.splits]
    for key, values in left.items():
        if key.casefold() == "attributes" and np.ndim(values) == 2:
            columns = enumerate(as_array(values).T, 1)
            parts.attributes |= {f"attribute {n}": _texts(column, key) for n, column in columns}
        elif np.shape(values) == parts.array.shape[:1] and key.casefold() != "target_names":
            parts.attributes[key.removeprefix("attribute:")] = _texts(values, key)
        else:
            shape = list(np.shape(values))
            warnings.warn(f"{source}: {key}, of shape {shape}, is left out", stacklevel=2)
    return parts


def _stacked(given: Any, source: str) -> NDArray[Any]:
    if isinstance(given, np.ndarray) and given.dtype != object:
        return given
    if not isinstance(given, list | tuple | np.ndarray) or not len(given):
        return as_array(given)
    items = list(map(as_array, given))
    for row, item in enumerate(items):
        if item.shape != items[0].shape:
            raise InputError(
                f"{source}: item {row} has the shape {list(item.shape)}, and item 0 has"
                f" {list(items[0].shape)}; give them all one shape"
            )
    return np.stack(items)


def _texts(given: Any, what: str) -> list[str]:
    """A value for each item, as text. One-hot rows give the place of their 1."""
    values = as_array(given)
    if values.ndim == 2 and values.shape[1] > 1 and np.isin(values, (0, 1)).all():
        values = values.argmax(axis=1) if (values.sum(axis=1) == 1).all() else values
    if values.ndim not in (1, 2) or values.size != len(values):
        raise InputError(f"the {what} have the shape {list(values.shape)}; give one for each item")
    texts = []
    for row, value in enumerate(values.ravel().tolist()):
        if value is None or value != value or value in ("", b""):
            raise InputError(f"item {row} lacks one of the {what}; fill it in, or drop the item")
        is_whole = isinstance(value, float) and value.is_integer()
        texts.append(
            value.decode() if isinstance(value, bytes) else str(int(value) if is_whole else value)
        )
    return texts
