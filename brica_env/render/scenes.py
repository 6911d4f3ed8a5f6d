"""From an episode's token ids to a scene."""

from dataclasses import replace

from ..arrays import Tokens
from ..drawing.scene import Scene
from ..game.rules import LISTENER, OVER, REPORT, WALKED, Rules
from ..game.state import GameState
from ..languages.base import Language, world_of
from ..worlds.slots import segment_of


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


def scene_at(rules: Rules, state: GameState, row: int) -> Scene:
    """One episode of a batch, with its earlier rounds."""
    turn = state.turn[row]
    rounds = state.rounds_of(row)
    scenes: list[Scene] = []
    for number, (target, said, walk, heard, report) in enumerate(rounds, 1):
        is_last = number == len(rounds)
        spoken = turn in (LISTENER, WALKED, OVER) or not is_last
        scene = scene_of(
            rules.language, target, said, walk, heard, spoken, is_last and turn == OVER
        )
        if rules.candidates:
            names = map(rules.language.vocabulary.names, state.candidates[row])
            scene = replace(scene, candidates=tuple(map(tuple, names)))
        if rules.grounded:
            moves = sum(len(played.moves) for played in (*scenes, scene))
            scene = replace(
                scene,
                world=rules.world,
                success=bool(scene.over and state.success[row]),
                situation=rules.grounded.snapshot(state.situation[row], moves),
                earlier=tuple(scenes),
                report=tuple(rules.reports.vocabulary.names(report)) if len(report) else None,
                reporting=bool(is_last and turn == REPORT),
            )
        scenes.append(scene)
    return scenes[-1]


def seen_by(role: str | None, scene: Scene) -> Scene:
    """A scene without what a role cannot know. It is taken out, so that no world can draw it.

    A grounded world keeps its situation, and draws the `viewer`'s part of it.
    """
    if role and scene.situation is not None:
        scene = replace(scene, viewer=role, earlier=tuple(seen_by(role, s) for s in scene.earlier))
        if role == "speaker" and scene.report is None:  # It watches the Listener walk.
            return replace(scene, misheard=None)
        if role == "speaker" and scene.reporting:
            scene = replace(scene, report=())
    if role == "speaker":
        return replace(scene, moves=(), misheard=None, candidates=(), one_sided=True)
    if role == "listener":
        heard = scene.words if scene.misheard is None else scene.misheard
        words = heard if scene.spoken else ()
        scene = replace(scene, words=words, word_segments=(-1,) * len(words), misheard=None)
        return replace(scene, target=(), secret=True, one_sided=True)
    return scene
