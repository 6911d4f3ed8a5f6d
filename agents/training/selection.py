"""How a parent picks one of several samples."""

from collections.abc import Callable
from typing import Any

import numpy as np

from brica_env.arrays import Tokens, lengths
from brica_env.errors import InputError
from brica_env.io.functions import blaming, find_function

Selection = Callable[[Tokens, Tokens], Any]
"""[rows, length] trajectories and [rows, k, length] utterances to [rows, k] scores."""


def shortest(meanings: Tokens, candidates: Tokens) -> Any:
    """Fewer words score higher."""
    return -lengths(candidates)


def find_selection(selection: object) -> Selection:
    """The function that "shortest" or a user's setting stands for."""
    return shortest if selection == "shortest" else find_function("selection", selection)


def select(selection: Selection, meanings: Tokens, candidates: Tokens) -> Tokens:
    """Each row's candidate with the highest score; the first of them in a tie."""
    with blaming("selection", selection):
        scores = np.asarray(selection(meanings.copy(), candidates.copy()), float)
    if scores.shape != candidates.shape[:2] or np.isnan(scores).any():
        fault = "NaN" if scores.shape == candidates.shape[:2] else f"shape {list(scores.shape)}"
        raise InputError(
            f"the selection returned {fault}; return a score for each candidate,"
            f" [rows, k] = {list(candidates.shape[:2])}"
        )
    return np.asarray(candidates[np.arange(len(candidates)), scores.argmax(axis=1)])
