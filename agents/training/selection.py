"""How a parent picks one of several samples."""

from collections.abc import Callable
from typing import Any

import numpy as np

from brica_env.arrays import Tokens, lengths
from brica_env.errors import InputError, check_choice
from brica_env.io.usercode import describe_error, find_code, reference_to

Selection = Callable[[Tokens, Tokens], Any]
"""[rows, length] trajectories and [rows, k, length] utterances to [rows, k] scores."""


def shortest(meanings: Tokens, candidates: Tokens) -> Any:
    """Fewer words score higher."""
    return -lengths(candidates)


def find_selection(selection: object) -> Selection:
    """The function that "shortest", `module:function` or `file.py:function` stands for."""
    if isinstance(selection, str):
        if ":" not in selection:
            check_choice("selection", selection, ["shortest", "FILE.py:FUNCTION"])
            return shortest
        selection = find_code(selection, "function", callable)
    if not callable(selection):
        raise InputError(f"selection {selection!r} is no function; give one that scores utterances")
    return selection


def name_of_selection(selection: Selection) -> str:
    """What a run stores in order to find a selection again."""
    return "shortest" if selection is shortest else reference_to(selection)


def select(selection: Selection, meanings: Tokens, candidates: Tokens) -> Tokens:
    """Each row's candidate with the highest score; the first of them in a tie."""
    try:
        scores = np.asarray(selection(meanings.copy(), candidates.copy()), float)
    except Exception as error:
        raise InputError(f"the selection failed: {describe_error(error)}; mend it") from error
    if scores.shape != candidates.shape[:2] or np.isnan(scores).any():
        fault = "NaN" if scores.shape == candidates.shape[:2] else f"shape {list(scores.shape)}"
        raise InputError(
            f"the selection returned {fault}; return a score for each candidate,"
            f" [rows, k] = {list(candidates.shape[:2])}"
        )
    return np.asarray(candidates[np.arange(len(candidates)), scores.argmax(axis=1)])
