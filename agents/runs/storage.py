"""The file formats of a run folder: JSON and safetensors, written atomically. Never pickle."""

import errno
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import safetensors
import safetensors.torch
from torch import Tensor

from brica_env.errors import InputError
from brica_env.io.files import guarded, write_atomically

LOCK = ".lock"
_UNREADABLE = (FileNotFoundError, safetensors.SafetensorError, TypeError, KeyError, ValueError)


class DamagedError(InputError):
    """A file of a run or a study is missing, or cannot be read."""

    def __init__(self, path: Path, cause: object, advice: str = "restore it from a copy") -> None:
        super().__init__(f"{path} is missing or damaged ({cause}); {advice}")

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out of a folder. The lock ends with its process, however that ends.

    If the folder is removed or replaced meanwhile, the next attempt to write in it fails.
    """
    if folder.is_file():
        raise InputError(f"{folder} is a file; give a folder")
    folder.mkdir(parents=True, exist_ok=True)
    lock: filelock.BaseFileLock = filelock.FileLock(folder / LOCK, blocking=False)
    try:
        try:
            lock.acquire()
        except OSError as error:
            if error.errno != errno.ENOLCK:
                raise
            # This file system has no locks, so the existence of a file has to serve as one.
            (folder / LOCK).touch()
            lock = filelock.SoftFileLock(folder / f"{LOCK}-held", blocking=False)
            lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"another process is using {folder}; wait, or choose another `out`. If none is, the"
            f" file system has no locks: remove {lock.lock_file}"
        ) from None
    ours = (folder / LOCK).stat()

    def require_ours() -> None:
        with suppress(FileNotFoundError):
            if os.path.samestat(ours, (folder / LOCK).stat()):
                return
        raise InputError(
            f"{folder} was removed or replaced while this process was using it, so it has stopped;"
            " start it again, with another `out` if the folder is now in use"
        )

    try:
        with guarded(folder, require_ours):
            yield
    finally:
        lock.release()


def write_json(path: Path, data: object) -> None:
    write_atomically(path, json_text(data))


def json_text(data: object) -> str:
    return json.dumps(data, indent=1, ensure_ascii=False) + "\n"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        raise DamagedError(path, "no such file") from None
    except ValueError as error:
        raise DamagedError(path, error) from None


def write_tensors(path: Path, tensors: Mapping[str, Tensor], notes: object = None) -> None:
    """Save tensors with JSON notes. Tensors that share memory are saved apart."""
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(copies, {"notes": json.dumps(notes)}))


def read_header(path: Path) -> tuple[list[str], Any] | None:
    """The names of a file's tensors, and its notes. None if the file is missing or damaged."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            return file.keys(), json.loads(file.metadata()["notes"])
    except _UNREADABLE:
        return None


def read_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The tensors in a file, and its notes."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
            return tensors, json.loads(file.metadata()["notes"])
    except _UNREADABLE as error:
        raise DamagedError(path, error) from None
