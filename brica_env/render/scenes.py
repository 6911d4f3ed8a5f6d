"""From an episode's token ids to a scene."""

from dataclasses import replace

from ..arrays import Tokens
from ..drawing.scene import Scene
from ..languages.base import Language, world_of
from ..languages.grammar import segment_of


def scene_of(
    language: Language,
    target: Tokens,
    words: Tokens,
    moves: Tokens,
    heard: Tokens,
    spoken: bool = True,
    over: bool = True,
) -> Scene:
    """A scene from four rows of token ids, and whether each role's turn has ended."""
    names = language.vocabulary.names
    world = world_of(language)
    said = tuple(names(words))
    segments = [-1] * len(said)
    alignment = language.align(target[None], words[None]) if said else None
    if alignment is not None:
        segments = segment_of(alignment.slots[0, : len(said)]).tolist()
    misheard = tuple(names(heard))
    return Scene(
        language=language.name,
        world=world,
        target=tuple(names(target)),
        words=said,
        word_segments=tuple(segments),
        moves=tuple(names(moves)),
        spoken=bool(spoken),
        over=bool(over),
        success=bool(over and world.success(target[None], moves[None])[0]),
        misheard=misheard if spoken and misheard != said else None,
    )


def seen_by(role: str | None, scene: Scene) -> Scene:
    """A scene without what a role cannot know. It is taken out, so that no world can draw it."""
    if role == "speaker":
        return replace(scene, moves=(), misheard=None, one_sided=True)
    if role == "listener":
        heard = scene.words if scene.misheard is None else scene.misheard
        words = heard if scene.spoken else ()
        scene = replace(scene, words=words, word_segments=(-1,) * len(words), misheard=None)
        return replace(scene, target=(), secret=True, one_sided=True)
    return scene
