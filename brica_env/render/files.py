"""Saving episodes as a GIF or a PNG, with no display."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ..atomic import atomic_file
from ..errors import InputError, check_int
from ..game.partners import Dealer, language_of
from ..game.rules import Rules
from ..languages import LanguageLike
from ..task import Agent
from .quantise import Palette
from .scene import Moment, Scene

MILLISECONDS_A_MOVE = 300


def render_episodes(
    out: str | os.PathLike[str],
    language: LanguageLike | None = None,
    *,
    speaker: Agent | None = None,
    listener: Agent | None = None,
    trajectory: str | None = None,
    utterance: str | None = None,
    episodes: int = 1,
    split: str = "test",
    split_seed: int = 0,
    sample: bool = False,
    seed: int = 0,
    substitution: float = 0.0,
    deletion: float = 0.0,
) -> list[Scene]:
    """Let a Speaker and a Listener play, and save it: animated in a .gif, the end in a .png.

    The language is by default the agents' own, or else "forward". Its teacher plays any role that
    is not given. An `utterance` takes the Speaker's place; its target is `trajectory`, or else what
    it means in the language.
    """
    path = Path(out)
    if path.suffix.lower() not in (".gif", ".png"):
        raise InputError(f"cannot tell the format of {path}; end its name in .gif or .png")
    if check_int("episodes", episodes, 1, 20) > 1 and path.suffix.lower() == ".png":
        raise InputError("a PNG shows one episode; use a .gif for more")
    language = language or language_of(speaker, listener) or "forward"
    rules = Rules(
        language, split=split, split_seed=split_seed, substitution=substitution, deletion=deletion
    )
    rng = np.random.default_rng(check_int("seed", seed, 0))
    if utterance is not None and trajectory is None:
        readings = rules.language.interpret(utterance) if rules.language.has_teacher else []
        trajectory = readings[0] if readings else None
    targets, said = Dealer(rules, speaker, sample).deal(episodes, rng, not utterance, trajectory)
    if utterance is not None:
        said = rules.language.vocabulary.encode([utterance] * episodes, rules.words.symbols)
        if trajectory is None:
            raise InputError(
                f"{utterance!r} means nothing in {rules.language.name}; give its trajectory too"
            )
    heard = rules.channel(said, rng)
    walked = Dealer(rules, listener).follow(heard, rng)
    scenes = [
        Scene.of(rules.language, *parts, spoken=True, over=True)
        for parts in zip(targets, said, walked, heard, strict=True)
    ]
    _save(scenes, path)
    return scenes


def _save(scenes: Sequence[Scene], path: Path) -> None:
    from .picture import draw

    with atomic_file(path) as file:
        if path.suffix.lower() == ".png":
            Image.fromarray(draw(scenes[0])).save(file, "PNG")
            return
        start, frames, durations = Moment(0, 0, False), [], []
        for scene in scenes:
            # One palette a scene keeps colours from flickering and lets frames store only changes.
            palette = Palette(np.concatenate([draw(scene, start), draw(scene)]))
            for moment, share in [(start, 2.0), *scene.moments(start)]:
                frames.append(palette.apply(draw(scene, moment)))
                durations.append(round(MILLISECONDS_A_MOVE * share * (2 if moment.verdict else 1)))
        frames[0].save(
            file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
        )
