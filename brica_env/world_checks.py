"""Checks that tell the author of a world exactly what is wrong with it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .arrays import equal_rows, lengths, spread, widen
from .envs.pair_vector import vector_env
from .errors import InputError
from .io.usercode import describe_error
from .languages.teacher import teacher_of
from .render.scenes import scene_of
from .worlds import World, WorldLike, find_world, is_grounded, stored_world

ROWS = 200


class Finding(NamedTuple):
    """One check, and what it found wrong, if anything."""

    check: str
    problem: str | None


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise InputError(problem)


class _Probe:
    """A world, with some of its meanings as targets and as walks."""

    def __init__(self, world: World) -> None:
        self.world = world

    def meanings(self) -> None:
        self.language = teacher_of(self.world, self.world.name)
        texts = [" ".join(text.split()) for text in self.world.meanings()]
        _require(len(set(texts)) == len(texts), "a meaning is listed twice; list each once")
        self.texts = [texts[row] for row in spread(len(texts), ROWS)]
        self.targets = self.language.vocabulary.encode(self.texts, self.language.listener.symbols)
        self.others = np.roll(self.targets, len(self.targets) // 2, axis=0)
        self.nothing = np.zeros_like(self.targets)

    def storing(self) -> None:
        twin = teacher_of(find_world(stored_world(self.world)), self.world.name)
        _require(
            twin.pairs == self.language.pairs,
            "made again, it has other meanings or utterances; let it depend on its arguments"
            " alone, and seed anything random",
        )

    def _by_row(self, method: str, kinds: str, *walks: Any) -> Any:
        """A method's result, which must not depend on padding or on the other rows."""
        function = getattr(self.world, method)
        arrays = self.targets, *walks
        result = function(*(array.copy() for array in arrays))
        fits = isinstance(result, np.ndarray) and result.shape == (len(self.targets),)
        wanted = "boolean" if kinds == "b" else "whole number"
        _require(
            fits and result.dtype.kind in kinds,
            f"{method} must return an array with a {wanted} a row",
        )
        padded = (widen(array, array.shape[1] + 1 + nth) for nth, array in enumerate(arrays))
        _require(
            np.array_equal(function(*padded), result),
            f"{method} changes with the padding; ignore id 0",
        )
        alone = function(*(array[-1:] for array in arrays))
        _require(np.array_equal(alone, result[-1:]), f"{method} mixes the rows; check the axis")
        return result

    def success(self) -> None:
        fails = ~self._by_row("success", "b", self.targets)
        _require(
            not fails.any(), f"{self.texts[fails.argmax()]!r} fails as its own walk; let it succeed"
        )
        succeeds = self._by_row("success", "b", self.others) | equal_rows(self.targets, self.others)
        _require(not succeeds.all(), "every walk succeeds; compare the walk with the target")

    def progress(self) -> None:
        full = lengths(self.targets)
        for walks in (self.nothing, self.others, self.targets):
            found = self._by_row("progress", "iu", walks)
            _require(
                ((found >= 0) & (found <= full)).all(),
                "progress must be from 0 to the target's number of actions",
            )
        _require(
            (found == full).all(), "a target's own walk must make progress of its number of actions"
        )

    def lengths(self) -> None:
        _require(self._by_row("lengths", "iu").min() >= 1, "lengths must be at least 1")

    def features(self) -> None:
        rows = [tuple(row) for row in self.world.features(self.texts)]
        _require(len(rows) == len(self.texts), "features must return a row for each meaning")
        _require(len(set(rows)) > 1, "every meaning has the same features; tell them apart")

    def statistics(self) -> None:
        said = self.language.vocabulary.decode(self.language.speak(self.targets))
        found = [self.world.statistics(self.texts, texts) for texts in (said, [""] * len(said))]
        values = [value for figures in found for value in figures.values()]
        _require(
            all(isinstance(v, int | float | None) for v in values),
            "statistics must be numbers or None",
        )
        _require(found[0].keys() == found[1].keys(), "statistics must always have the same names")
        _require(
            set(self.world.shares) <= found[0].keys(), "shares must name some of the statistics"
        )

    def pictures(self) -> None:
        from .render.picture import draw

        said = self.language.speak(self.targets)[0]
        stray = np.full(self.language.listener.limit, self.language.listener.symbols[-1], np.int32)
        for walk in (self.nothing[0], self.others[0], stray):
            draw(scene_of(self.language, self.targets[0], said, walk, said))
        pair = self.targets[0], self.others[0], self.nothing[0]
        scenes = [
            replace(
                scene_of(self.language, t, said, self.nothing[0], said, over=False), secret=True
            )
            for t in pair
        ]
        first, *rest = [(draw(scene).tobytes(), self.world.draw_text(scene)) for scene in scenes]
        _require(
            all(first == other for other in rest),
            "the target shows although scene.secret is set; hide it",
        )

    def playing(self) -> None:
        env = vector_env(16, self.language)
        env.reset(seed=0)
        for _ in range(self.language.speaker.limit + self.language.listener.limit):
            _, _, ended, _, infos = env.step(env.expert_action())
            won = infos["listener_0"]["success"]
            _require((won == ended["listener_0"]).all(), "perfect play fails; see success")


def _problem(check: Callable[[], None]) -> str | None:
    try:
        check()
    except InputError as error:
        return str(error)
    except Exception as error:
        return describe_error(error)
    return None


def check_world(world: WorldLike, world_options: Mapping[str, Any] | None = None) -> list[Finding]:
    """Try a world's methods on its own meanings, as `brica check-world` does.

    Args:
        world: A `World` subclass, an object of one, `module:Class` or `file.py:Class`.
        world_options: Keywords of its constructor.

    Returns:
        A (check, problem) pair for each check. The problem is None, or its cause and its fix. If
        the meanings are at fault, the other checks are not made.
    """
    found = find_world(world, options=world_options)
    if is_grounded(world) or found.default_language:
        raise InputError(f"{found.name} has languages of its own kind; give a world of yours")
    probe = _Probe(found)
    findings = [Finding("meanings", _problem(probe.meanings))]
    rest = (
        "storing",
        "success",
        "progress",
        "lengths",
        "features",
        "statistics",
        "pictures",
        "playing",
    )
    if not findings[0].problem:
        findings += [Finding(name, _problem(getattr(probe, name))) for name in rest]
    return findings
