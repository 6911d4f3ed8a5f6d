"""Episodes as a GIF, an MP4 or a PNG, in a file or in a notebook."""

import base64
import io
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from importlib.util import find_spec
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..core.agents import game_of
from ..core.make import make_game
from ..core.players import Script, player_for
from ..core.rollout import play
from ..core.state import LISTENER, SPEAKER
from ..errors import InputError, check_int
from ..io.files import atomic_file, user_path
from ..io.usercode import Function, blaming, find_function
from ..languages import LanguageLike
from ..languages.base import Agent, Language
from ..worlds.scene import Moment, Scene
from .scenes import scene_at

MILLISECONDS_A_MOVE = 300
MP4_RATE = 20
START = Moment(0, 0, False)


class Animation(list[Scene]):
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
    sample: bool = False,
    seed: int = 0,
    gloss: Callable[[Sequence[str]], Sequence[str]] | None = None,
    **options: object,
) -> Animation:
    """Let a Speaker and a Listener play, for a file or a notebook.

    They play the game that the first of them carries, as in `evaluate`.

    Args:
        out: A .gif or an .mp4, or a .png for the end of an episode. A notebook needs none.
        language: By default the agents' own, or else "forward".
        speaker: Any `Agent`. By default, or if it does not play that role, the teacher speaks.
        listener: The same for the Listener.
        trajectory: The target, such as "LEFT UP UP". By default it is drawn from the split.
        utterance: Takes the Speaker's place. Its target is `trajectory`, or else what it means.
        episodes: How many to show, up to 20.
        split: Where targets are drawn.
        sample: Whether the Speaker samples its words. Otherwise it is greedy.
        seed: Of the targets, the samples and the noise.
        gloss: A function from an utterance's words to a text for each, which is written under it.
            `explain(speaker).gloss` is one.
        **options: Options of `GameSpec`, such as `world` or `deletion`, which replace the game's.

    Returns:
        A record of each episode, with its `target`, `words`, `moves` and `success`. In a maze
        those are the last round's, and `rounds` has a record of each.
        As a cell's last value, or through `display`, a notebook shows them inline.
    """
    suffix = ".gif" if out is None else user_path(out).suffix.lower()
    writers = {".gif": _write_gif, ".mp4": _write_mp4, ".png": _write_png}
    if suffix not in writers:
        raise InputError(f"cannot tell the format of {out}; end its name in .gif, .mp4 or .png")
    if suffix == ".mp4" and not find_spec("av"):
        raise InputError('an MP4 needs PyAV; run: pip install "brica-env[video]"')
    if check_int("episodes", episodes, 1, 20) > 1 and suffix == ".png":
        raise InputError("a PNG shows one episode; use a .gif for more")
    game = game_of((speaker, listener), language, {"split": split, **options})
    words = None
    if utterance is not None:
        spoken = game.built_language
        words = spoken.vocabulary.encode([utterance] * episodes, spoken.speaker.symbols)
        if words.shape[1] > (game.max_words or spoken.speaker.limit):
            game = replace(game, max_words=words.shape[1])
    rules = make_game(game)
    if rules.episode_name != "trajectory" and (trajectory, utterance) != (None, None):
        name = rules.world.name
        raise InputError(f"{name} draws its own episodes; leave out `trajectory` and `utterance`")
    if utterance is not None and trajectory is None:
        trajectory = _meaning_of(utterance, rules.language)
    rng = np.random.default_rng(check_int("seed", seed, 0))
    chosen = [trajectory] * episodes
    situations = rules.draw(episodes, rng) if trajectory is None else rules.parse(chosen, rng)
    speaking = player_for(rules, SPEAKER, speaker, sample)
    if words is not None:
        speaking = Script(rules, SPEAKER, words[:, None])
    played = play(rules, situations, speaking, player_for(rules, LISTENER, listener), rng)
    scenes = Animation(scene_at(rules, played, row) for row in range(episodes))
    if gloss is not None:
        scenes = Animation(_glossed(scene, find_function("gloss", gloss)) for scene in scenes)
    if out is not None:
        with atomic_file(user_path(out)) as file:
            writers[suffix](scenes, file)
    return scenes


def _glossed(scene: Scene, gloss: Function) -> Scene:
    with blaming("gloss", gloss):
        texts = tuple(str(text) for _, text in zip(scene.words, gloss(scene.words), strict=True))
    return replace(scene, glosses=texts, earlier=tuple(_glossed(s, gloss) for s in scene.earlier))


def _meaning_of(utterance: str, language: Language) -> str:
    for reading in language.interpret(utterance):
        return reading
    raise InputError(f"{utterance!r} means nothing in {language.name}; give its trajectory too")


def _write_png(scenes: Sequence[Scene], file: IO[bytes]) -> None:
    from .picture import draw

    Image.fromarray(draw(scenes[0])).save(file, "PNG")


def _frames(scene: Scene) -> Iterator[tuple[NDArray[np.uint8], int]]:
    """Each picture of an episode, with its duration in milliseconds."""
    from .picture import draw

    for played in scene.rounds:
        for moment, share in [(START, 2.0), *played.moments(START)]:
            yield draw(played, moment), round(MILLISECONDS_A_MOVE * share * (1 + moment.verdict))


def _write_mp4(scenes: Sequence[Scene], file: IO[bytes]) -> None:
    """H.264 at a constant rate, which browsers, slides and editors all take."""
    import av

    from ..drawing.painter import HEIGHT, WIDTH

    with av.open(file, "w", "mp4") as video:
        stream = video.add_stream("h264", MP4_RATE, options={"preset": "veryfast", "threads": "1"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        shown, seconds = 0, Fraction(0)
        for pixels, milliseconds in (frame for scene in scenes for frame in _frames(scene)):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format="yuv420p")
            seconds += Fraction(milliseconds, 1000)
            while shown < seconds * MP4_RATE:
                frame.pts = shown
                video.mux(stream.encode(frame))
                shown += 1
        video.mux(stream.encode())


def _write_gif(scenes: Sequence[Scene], file: IO[bytes]) -> None:
    from .picture import draw

    frames = []
    durations = []
    for scene in scenes:
        # One palette a scene keeps colours from flickering and lets frames store only changes.
        palette = Palette(np.concatenate([draw(scene.rounds[0], START), draw(scene)]))
        for pixels, milliseconds in _frames(scene):
            frames.append(palette.apply(pixels))
            durations.append(milliseconds)
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)


# Frames in a GIF's 256 colours. Pillow's own mapping is coarse, and would tint the flat areas.


_SHIFTS = np.array([16, 8, 0], np.int32)


def _codes(pixels: NDArray[np.uint8]) -> NDArray[np.int32]:
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue


class Palette:
    """The commonest colours of a picture. Any other colour becomes the nearest of those."""

    def __init__(self, pixels: NDArray[np.uint8]) -> None:
        codes, counts = np.unique(_codes(pixels), return_counts=True)
        self._colours = codes[np.argsort(-counts, kind="stable")[:255], None] >> _SHIFTS & 255
        self._places = np.full(1 << 24, 255, np.uint8)  # 255: not looked up yet.

    def apply(self, pixels: NDArray[np.uint8]) -> Image.Image:
        codes = _codes(pixels)
        new = np.unique(codes[self._places.take(codes) == 255])
        gaps = (new[:, None] >> _SHIFTS & 255)[:, None] - self._colours
        self._places[new] = (gaps * gaps).sum(axis=2).argmin(axis=1)
        image = Image.fromarray(self._places.take(codes))
        image.putpalette(self._colours.astype(np.uint8).tobytes())
        return image
