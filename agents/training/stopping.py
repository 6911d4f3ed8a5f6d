"""Which epoch is the best, and when to stop: on validation, or because training has diverged."""

import math
from collections.abc import Iterable

import numpy as np
from torch import nn

from brica_env.errors import InputError

from ..reporting.progress import Row

LEARNING_STARTS_AT = 0.05
"""Patience does not run until some role's validation accuracy has reached this."""
PATIENT_UPDATES = 200
"""An epoch with fewer updates than this uses up only its share of an epoch's patience."""
VALID_KEYS = ("valid_speaker_accuracy", "valid_listener_accuracy", "valid_success")


def require_finite(loss: float, networks: Iterable[nn.Module], epoch: int) -> None:
    weights = (weight for network in networks for weight in network.parameters())
    if not (math.isfinite(loss) and all(weight.isfinite().all() for weight in weights)):
        raise InputError(
            f"training diverged in epoch {epoch} (loss {loss:.3g}); earlier epochs are saved;"
            " start a new run with a lower `lr`, or try a network of your own in `brica check-arch`"
        )


def best_epoch(history: list[Row]) -> Row:
    """The row with the highest mean validation accuracy, and the latest in a tie."""
    return max(history, key=lambda row: (sum(row.get(key, 0) for key in VALID_KEYS), row["epoch"]))


def should_stop(history: list[Row], patience: int, updates_per_epoch: int) -> bool:
    """Whether neither role's validation accuracy has risen for `patience` epochs.

    The distance languages have 49 updates an epoch and learn in fits and starts, so short epochs
    count for less, unless both roles are already perfect.
    """
    keys = [key for key in VALID_KEYS if history and key in history[0]]
    if not patience or not keys:
        return False
    records = np.maximum.accumulate([[row[key] for key in keys] for row in history])
    if records[-1].max() < LEARNING_STARTS_AT:
        return False
    if records[-1].min() < 1:
        patience = math.ceil(patience * max(1, PATIENT_UPDATES / updates_per_epoch))
    return len(history) > patience and bool((records[-1] == records[-1 - patience]).all())
