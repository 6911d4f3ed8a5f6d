"""Levels with mechanics of their own, and maps that are rectangles."""

from collections import deque

import gymnasium as gym
import numpy as np
import pytest
from helpers import ROOT

import brica_env
from brica_env import GameSpec, InputError, Maze, Tile
from brica_env.core.make import make_game

WAIT, END, LEFT, RIGHT, UP, DOWN = range(6)
ICE, SWITCH, GUARD = (f"{ROOT}/examples/mechanics.py:{name}" for name in ("Ice", "Switch", "Guard"))


def on_ice(kinds, start, goal, side, wall, ice):
    """The fewest moves, by a search that shares no code with the product's."""
    moves, queue = {start: 0}, deque([start])
    while queue:
        here = queue.popleft()
        for stride in -1, 1, -side, side:
            there = here
            while kinds[there + stride] != wall and (there == here or kinds[there] == ice):
                there += stride
            if there not in moves:
                moves[there] = moves[here] + 1
                queue.append(there)
    return moves[goal]


def test_distances_on_ice_are_those_of_a_plain_search():
    rules = make_game(GameSpec(world=ICE))
    maps = rules.sample(300, "train", np.random.default_rng(0))
    wall, ice = map(rules.engine.tiles.kind_of, ("wall", "ice"))
    expected = [on_ice(m["kinds"], m["position"], m["goal"], 9, wall, ice) for m in maps]
    assert rules.distance(maps).tolist() == expected


@pytest.mark.parametrize("world", [ICE, SWITCH, GUARD])
def test_the_experts_win_by_shortest_ways(world):
    played = brica_env.rollout(episodes=200, world=world)
    assert played.success.all()
    shortest = make_game(played.game).distance(played.situations)
    assert (played.endings["moves"] == shortest).all()


@pytest.mark.slow
@pytest.mark.parametrize("world", [ICE, SWITCH, GUARD])
def test_the_examples_pass_the_checks(world, brica):
    assert "FAIL" not in brica("check-world", world)[0]


def test_the_switch_opens_the_door():
    played = brica_env.rollout(episodes=100, world=SWITCH)
    door = make_game(played.game).engine.tiles.kind_of("door")
    assert ((played.situations["kinds"] == door).sum(axis=1) == 1).all()
    assert not (played.endings["kinds"] == door).any()


def test_a_guard_that_walks_into_the_listener_ends_the_episode():
    env = gym.make("brica/Listener-v1", world=GUARD, render_mode="ansi").unwrapped
    rows = ["E . . . .", ". . . . .", "# . . lg .", ". @ . . .", ". . . . ."]
    env.reset(seed=0, options={"map": "\n".join(rows)})
    assert env.step(UP)[2] is False  # The guard is now beside it.
    assert env.step(LEFT)[2] is True  # It is blocked, and stays.
    assert "met the left guard" in env.render()


class Crumbling(Maze):
    size = 5
    tiles = (Tile("red", is_target=True), Tile("trodden", colour="blue"))

    def generate(self, maps, rng):
        maps.put("red")

    def after_move(self, maps):
        maps.fill("trodden", maps.listener & maps.has("floor"))


def test_mechanics_with_too_many_layouts_are_refused_with_the_fix():
    with pytest.raises(InputError, match="over 16 ways; give the level `max_layouts = 32`"):
        brica_env.rollout(episodes=5, world=Crumbling)


@pytest.mark.parametrize("size", [(7, 11), "11x7", [5, 21]])
@pytest.mark.parametrize("world", ["maze-rooms", "maze-corridors", "maze-two-way", "maze-dialogue"])
def test_a_rectangle_is_played_and_seen_as_one(world, size):
    shape = GameSpec(world=world, size=size).built_world.shape
    assert shape in [(7, 11), (11, 7), (5, 21)]
    assert brica_env.rollout(episodes=50, world=world, size=size, slip=0).success.all()
    seen = gym.make("brica/Speaker-v1", world=world, size=size, observation="dict").reset()[0]
    assert seen["cells"].shape[:2] == shape
    env = gym.make("brica/Speaker-v1", world=world, size=size, observation="pixels")
    assert env.reset()[0]["image"].shape == (8 * shape[0], 8 * shape[1], 3)


@pytest.mark.parametrize("size", [(7, 11, 3), (4, 9), "wide"])
def test_other_sizes_are_refused(size):
    with pytest.raises(InputError, match="size"):
        GameSpec(world="maze-rooms", size=size)
