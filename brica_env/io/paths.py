"""Paths as users give them."""

import os
from pathlib import Path


def user_path(given: str | os.PathLike[str]) -> Path:
    """A path in which a leading ~ stands for the home folder."""
    # Unlike `Path.expanduser`, this takes a name such as "~draft.tsv" as it stands.
    return Path(os.path.expanduser(given))  # noqa: PTH111
