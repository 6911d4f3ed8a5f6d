"""Episodes as a GIF or a PNG, in a file or in a notebook."""

import base64
import io
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Unpack

import numpy as np
from PIL import Image

from ..drawing.scene import Moment, Scene
from ..errors import InputError, check_int
from ..game import step
from ..game.partners import checked_world_options, game_of, player
from ..game.players import Player, play_out
from ..game.rules import LISTENER, SPEAKER, Rules
from ..game.sampler import EpisodeSampler
from ..game.spec import WorldOptions
from ..game.state import GameState
from ..io.atomic import atomic_file
from ..io.paths import user_path
from ..languages import LanguageLike
from ..languages.base import Agent
from .quantise import Palette
from .scenes import scene_at, scene_of

MILLISECONDS_A_MOVE = 300


class Episodes(list[Scene]):
    """Scenes, which a notebook shows as an animation."""

    def _repr_html_(self) -> str:
        gif = io.BytesIO()
        _write_gif(self, gif)
        data = base64.b64encode(gif.getvalue()).decode()
        return f'<img src="data:image/gif;base64,{data}" width="640" alt="Episodes of the game">'


def render_episodes(
    out: str | os.PathLike[str] | None = None,
    language: LanguageLike | None = None,
    *,
    speaker: Agent | None = None,
    listener: Agent | None = None,
    trajectory: str | None = None,
    utterance: str | None = None,
    episodes: int = 1,
    split: str = "test",
    split_seed: int | None = None,
    sample: bool = False,
    seed: int = 0,
    substitution: float | None = None,
    deletion: float | None = None,
    candidates: int | None = None,
    distractors: str | None = None,
    **world_options: Unpack[WorldOptions],
) -> Episodes:
    """Let a Speaker and a Listener play, for a file or a notebook.

    They play the game that the first of them carries, as in `evaluate`.

    Args:
        out: A .gif for an animation, or a .png for the end of an episode. A notebook needs none.
        language: By default the agents' own, or else "forward".
        speaker: Any `Agent`. By default, or if it does not play that role, the teacher speaks.
        listener: The same for the Listener.
        trajectory: The target, such as "LEFT UP UP". By default it is drawn from the split.
        utterance: Takes the Speaker's place. Its target is `trajectory`, or else what it means.
        episodes: How many to show in a GIF, up to 20.
        split: Where targets are drawn.
        split_seed: By default the agents' own, or else 0.
        sample: Whether the Speaker samples its words. Otherwise it is greedy.
        seed: Of the targets, the samples and the noise.
        substitution: Noise between the two agents. By default their own, or else 0.
        deletion: The same for words that are lost.
        candidates: Plays the referential game, with this many. By default it is the agents' own.
        distractors: "random" or "near".
        **world_options: `world="maze"` or one of its levels, and the maze's options.

    Returns:
        A record of each episode, with its `target`, `words`, `moves` and `success`. In a maze
        those are the last round's, and `rounds` has a record of each.
        As a cell's last value, or through `display`, a notebook shows them inline.
    """
    suffix = ".gif" if out is None else user_path(out).suffix.lower()
    if suffix not in (".gif", ".png"):
        raise InputError(f"cannot tell the format of {out}; end its name in .gif or .png")
    if check_int("episodes", episodes, 1, 20) > 1 and suffix == ".png":
        raise InputError("a PNG shows one episode; use a .gif for more")
    agents = speaker, listener
    speaker = player(speaker, SPEAKER)
    listener = player(listener, LISTENER)
    changes = {"split": split, "split_seed": split_seed} | checked_world_options(world_options)
    changes |= {"candidates": candidates, "distractors": distractors}
    noise = {"substitution": substitution, "deletion": deletion}
    game = game_of(agents, language, **changes, **noise) or game_of(
        (), "forward", **changes, **noise
    )
    assert game is not None
    rules = Rules(replace(game, length_weights=None))
    rng = np.random.default_rng(check_int("seed", seed, 0))
    players = Player(rules, SPEAKER, speaker, sample), Player(rules, LISTENER, listener)
    if rules.grounded:
        if trajectory is not None or utterance is not None:
            raise InputError("a maze has its own routes; leave out `trajectory` and `utterance`")
        state = GameState.empty(rules, episodes)
        EpisodeSampler(rules).start(state, np.arange(episodes), rng)
        play_out(state, *players, rng)
        scenes = Episodes(scene_at(rules, state, row) for row in range(episodes))
    else:
        scenes = _single_rounds(rules, *players, episodes, rng, trajectory, utterance)
    if out is not None:
        with atomic_file(user_path(out)) as file:
            (_write_gif if suffix == ".gif" else _write_png)(scenes, file)
    return scenes


def _single_rounds(
    rules: Rules,
    speaker: Player,
    listener: Player,
    episodes: int,
    rng: np.random.Generator,
    trajectory: str | None,
    utterance: str | None,
) -> Episodes:
    if utterance is not None and trajectory is None:
        readings = rules.language.interpret(utterance) if rules.language.has_teacher else []
        trajectory = readings[0] if readings else None
    sampler = EpisodeSampler(rules, speaker if utterance is None else None)
    targets, said, candidates = sampler.sample(episodes, rng, trajectory)
    if utterance is not None:
        said = rules.language.vocabulary.encode([utterance] * episodes, rules.words.symbols)
        if trajectory is None:
            raise InputError(
                f"{utterance!r} means nothing in {rules.language.name}; give its trajectory too"
            )
    heard = rules.channel(said, rng)
    if rules.candidates is None:
        parts = zip(targets, said, listener.follow(heard, rng), heard, strict=True)
        return Episodes(scene_of(rules.language, *episode) for episode in parts)
    state = GameState.empty(rules, episodes)
    rows = np.arange(episodes)
    step.start(rules, state, rows, targets)
    state.candidates = candidates
    step.say(state, rows, said[:, : rules.words.limit], heard[:, : rules.words.limit])
    listener.play(state, rng)
    return Episodes(scene_at(rules, state, row) for row in rows.tolist())


def _write_png(scenes: Sequence[Scene], file: IO[bytes]) -> None:
    from .picture import draw

    Image.fromarray(draw(scenes[0])).save(file, "PNG")


def _write_gif(scenes: Sequence[Scene], file: IO[bytes]) -> None:
    from .picture import draw

    start = Moment(0, 0, False)
    frames = []
    durations = []
    for scene in scenes:
        # One palette a scene keeps colours from flickering and lets frames store only changes.
        palette = Palette(np.concatenate([draw(scene.rounds[0], start), draw(scene)]))
        for played in scene.rounds:
            for moment, share in [(start, 2.0), *played.moments(start)]:
                frames.append(palette.apply(draw(played, moment)))
                durations.append(round(MILLISECONDS_A_MOVE * share * (2 if moment.verdict else 1)))
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
