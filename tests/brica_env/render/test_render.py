from dataclasses import replace
from itertools import combinations, pairwise

import gymnasium as gym
import numpy as np
import pygame
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor, ImageSequence

import brica_env
from brica_env import InputError
from brica_env.drawing import PALETTE
from brica_env.envs.single import ListenerEnv
from brica_env.render.picture import draw
from brica_env.render.scenes import scene_of
from brica_env.render.window import Window
from brica_env.tools.play import play
from brica_env.worlds.grid_view import GridView, lay_out
from brica_env.worlds.paths import MOVES, Paths, cells
from brica_env.worlds.scene import Moment, Scene

WALKS = st.lists(st.sampled_from(list(MOVES)), min_size=1, max_size=15)


def scene(name, target, utterance, walk):
    lang = brica_env.language(name)
    return scene_of(
        lang, *(lang.vocabulary.encode([t])[0] for t in (target, utterance, walk, utterance)), 1, 1
    )


def test_ansi():
    env = gym.make("brica/Listener-v0", language="backward", render_mode="ansi")
    env.reset(options={"trajectory": "RIGHT RIGHT UP UP"})
    for action in (3, 4, 1):
        env.step(action)
    assert env.render().splitlines() == [
        ". . . . .",
        ". . . G .",
        ". . @ o .",
        ". S ^ o .",
        ". . . . .",
        "Trajectory: RIGHT RIGHT UP UP",
        "Speaker:    up 2 right 2",
        "Listener:   RIGHT UP",
        "Wrong at step 2: UP instead of RIGHT",
    ]


@pytest.mark.parametrize(
    ("walk", "status"),
    [
        ("LEFT UP", "Success"),
        ("LEFT", "Wrong at step 2: stop instead of UP"),
        ("LEFT UP UP", "Wrong at step 3: UP instead of stop"),
    ],
)
def test_the_verdict(walk, status):
    ended = scene("forward", "LEFT UP", "left 1 up 1", walk)
    assert ended.status(ended.now) == status


@pytest.mark.parametrize(
    ("name", "utterance", "segments"),
    [
        ("backward", "down 1 up 2 left 1", (2, 2, 1, 1, 0, 0)),
        ("forward-markers", "third down 1 left 1 second up 3", (2, 2, 2, 0, 0, -1, -1, -1)),
        (
            "long-distance",
            "first left second up second 2 first 1 third 1 third down",
            (0, 0, 1, 1, 1, 1, 0, 0, 2, 2, 2, 2),
        ),
    ],
)
def test_words_take_their_segments(name, utterance, segments):
    assert scene(name, "LEFT UP UP DOWN", utterance, "").word_segments == segments


def test_words_appear_in_their_order_and_colours():
    backward = scene("backward", "LEFT UP UP DOWN", "down 1 up 2 left 1", "")
    for words, expected in ((0, []), (1, [2]), (3, [2, 1]), (6, [2, 1, 0])):
        line = draw(backward, Moment(words, 0, False))[200, 540:]
        found = {s: (line == ImageColor.getrgb(PALETTE[s])).all(axis=1) for s in range(3)}
        shown = [s for s in found if found[s].any()]
        assert sorted(shown, key=lambda s: found[s].argmax()) == expected


@given(WALKS, WALKS)
def test_the_whole_of_both_walks_is_in_view_and_unbroken(target, moves):
    both = Scene("any", Paths(), tuple(target), (), (), tuple(moves), True, True, False)
    board = GridView(None, (0, 0, 100, 100), both)
    steps, stray, _ = lay_out(target, moves[both.right :], both.right)
    for line, walk in ((steps, target), (steps[: both.right] + stray, moves)):
        assert all(a[-1] == b[0] for a, b in pairwise(line))
        assert [tuple(map(round, step[-1])) for step in line] == cells(walk)[1:]
        assert all(0 < value < 100 for step in line for p in step for value in board.at(p))


def test_a_path_that_doubles_back_gets_a_lane_each_time():
    steps, _, width = lay_out(["RIGHT", "LEFT"] * 2 + ["RIGHT"], [], 0)
    heights = [step[-1][1] for step in steps]
    assert min(abs(a - b) for a, b in combinations(heights, 2)) == pytest.approx(width)
    assert width > 0.15


def test_a_player_sees_nothing_of_the_target():
    frames = [
        draw(replace(scene("free", target, "left 1 up 2", "LEFT"), secret=True, over=False))
        for target in ("LEFT UP UP", "UP UP LEFT")
    ]
    np.testing.assert_array_equal(*frames)


@pytest.mark.slow
def test_an_mp4_lasts_as_long_as_the_gif_and_ends_on_the_frame_of_the_png(tmp_path):
    import av

    for name in ("a.gif", "a.mp4", "a.png"):
        brica_env.render_episodes(tmp_path / name, world="maze-open")
    with Image.open(tmp_path / "a.gif") as gif, av.open(tmp_path / "a.mp4") as video:
        lasts = sum(frame.info["duration"] for frame in ImageSequence.Iterator(gif))
        *_, last = video.decode(video=0)
        assert video.duration / 1000 == pytest.approx(lasts, abs=60)
    png = np.array(Image.open(tmp_path / "a.png"), float)
    assert np.abs(last.to_ndarray(format="rgb24") - png).mean() < 3


def test_a_gif_animates_to_the_frame_of_the_png(tmp_path):
    for name in ("a.gif", "a.png"):
        brica_env.render_episodes(tmp_path / name, "forward", trajectory="UP LEFT")
    with Image.open(tmp_path / "a.gif") as gif, Image.open(tmp_path / "a.png") as png:
        assert gif.n_frames == 1 + 4 + 2 * 5 + 1
        gif.seek(gif.n_frames - 1)
        assert np.abs(np.array(gif.convert("RGB"), float) - np.array(png)).mean() < 0.2


def test_a_person_plays_with_the_keys(monkeypatch):
    keys = [pygame.K_UP, pygame.K_a, pygame.K_LEFT, pygame.K_RETURN]  # A win,
    keys += [pygame.K_RETURN, pygame.K_SPACE, pygame.K_ESCAPE]  # and then a loss.
    monkeypatch.setattr(Window, "visible", True)
    monkeypatch.setattr("brica_env.tools.play.MOVES_A_SECOND", 1000)
    pygame.display.init()
    for key in keys:
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))
    assert play(ListenerEnv(max_segments=2), 0, "UP LEFT") == (1, 2)


def test_playing_without_a_display_is_refused():
    with pytest.raises(InputError, match="no display"):
        play(ListenerEnv())


def test_episodes_are_in_the_agents_own_language(tmp_path):
    still = brica_env.PolicyAgent("backward", max_segments=1, listener=lambda o: [1] * len(o))
    (scene,) = brica_env.render_episodes(tmp_path / "a.png", listener=still)
    assert (len(scene.words), len(set(scene.target)), scene.moves) == (2, 1, ())
