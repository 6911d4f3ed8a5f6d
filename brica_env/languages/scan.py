"""SCAN (Lake and Baroni 2018): its 20,910 commands and its splits, made from the grammar."""

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from ..arrays import Indices, Mask, fixed_shuffle, lengths
from ..errors import check_int
from ..worlds.scan import JUMP, LEFT, LOOK, RIGHT, RUN, WALK
from .base import Task
from .table import TableLanguage

VERBS = {"walk": WALK, "look": LOOK, "run": RUN, "jump": JUMP}
TURNS = {"left": LEFT, "right": RIGHT}
PERCENTAGES = (1, 2, 4, 8, 16, 32, 64)
COMPOSED = (1, 2, 4, 8, 16, 32)
LONGEST_IN_TRAINING = 22
Split = tuple[Indices, Indices]
"""The commands of the training and of the test file, by their place among all commands."""


def commands() -> dict[str, list[str]]:
    """Every command, with its actions."""
    phrases = {verb: [action] for verb, action in VERBS.items()}
    for verb, (side, turn) in product([*VERBS, "turn"], TURNS.items()):
        act = [VERBS[verb]] if verb in VERBS else []
        phrases[f"{verb} {side}"] = [turn, *act]
        phrases[f"{verb} opposite {side}"] = [turn, turn, *act]
        phrases[f"{verb} around {side}"] = [turn, *act] * 4
    clauses = {
        phrase + adverb: actions * times
        for times, adverb in enumerate(("", " twice", " thrice"), 1)
        for phrase, actions in phrases.items()
    }
    pairs = list(product(clauses, repeat=2))
    return (
        clauses
        | {f"{x} and {y}": clauses[x] + clauses[y] for x, y in pairs}
        | {f"{x} after {y}": clauses[y] + clauses[x] for x, y in pairs}
    )


@cache
def _whole() -> TableLanguage:
    pairs = [(" ".join(actions), command) for command, actions in commands().items()]
    return TableLanguage("scan", {"all": pairs}, by_line=True)


@cache
def _containing(*runs: str) -> Mask:
    """Which commands have one of some runs of whole words."""
    texts = (f" {command} " for _, command in _whole().pairs["all"])
    return np.array([any(f" {run} " in text for run in runs) for text in texts])


def _at_random(percent: int, seed: int) -> Split:
    """Smaller training sets lie within larger ones, and all other commands are the test."""
    order = fixed_shuffle(len(_whole().said), seed)
    size = len(order) * percent // 100
    return np.sort(order[:size]), np.sort(order[size:])


def _by_length(seed: int) -> Split:
    short = lengths(_whole().walked) <= LONGEST_IN_TRAINING
    return np.flatnonzero(short), np.flatnonzero(~short)


def _new_primitive(primitive: str, composed: int, seed: int) -> Split:
    """Training shows it alone and in `composed` commands, which are a tenth of the lines."""
    others = np.flatnonzero(~_containing(primitive))
    uses = np.flatnonzero(_containing(primitive))
    alone = lengths(_whole().said[uses]) == len(primitive.split())
    held_out = uses[~alone][fixed_shuffle(len(uses) - 1, seed)]
    shown = np.append(uses[alone], held_out[:composed])
    repeats = round(len(others) // 9 / len(shown))
    return np.append(others, shown.repeat(repeats)), np.sort(held_out[composed:])


def _new_template(template: str, verbs: tuple[str, ...], seed: int) -> Split:
    """With "turn" the template would give the game away, so neither side has that."""
    kept = ~_containing(f"turn {template}")
    tested = _containing(*(f"{verb} {template}" for verb in verbs))
    return np.flatnonzero(kept & ~tested), np.flatnonzero(kept & tested)


SCAN: dict[str, Callable[[int], Split]] = {
    "scan-simple": partial(_at_random, 80),
    "scan-length": _by_length,
    "scan-jump": partial(_new_primitive, "jump", 0),
    "scan-turn-left": partial(_new_primitive, "turn left", 0),
    "scan-right": partial(_new_template, "right", tuple(VERBS)),
    "scan-opposite-right": partial(_new_template, "opposite right", tuple(VERBS)),
    "scan-around-right": partial(_new_template, "around right", tuple(VERBS)),
    "scan-jump-around-right": partial(_new_template, "around right", ("jump",)),
    **{f"scan-simple-{percent}": partial(_at_random, percent) for percent in PERCENTAGES},
    **{f"scan-jump-{n}": partial(_new_primitive, "jump", n) for n in COMPOSED},
}


class ScanLanguage(TableLanguage):
    """All of SCAN, with one of its splits. A Speaker may use any command of the right meaning."""

    def __init__(self, base: str, name: str | None = None) -> None:
        vars(self).update(vars(_whole()))  # The splits share one table.
        self.base = base
        self.name = name or base
        self.has_own_splits = True

    def __reduce__(self) -> tuple[Any, ...]:
        return ScanLanguage, (self.base, self.name)

    def task(self, split_seed: int = 0) -> Task:
        train, test = SCAN[self.base](check_int("split_seed", split_seed, 0, 2**63 - 1))
        return Task(self, self._corpus(train), None, self._corpus(test))

    def definition(self) -> dict[str, Any]:
        return {"name": self.name, "base": self.base}
