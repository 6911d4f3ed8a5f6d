"""Three levels with mechanics of their own. As in the dark, the Listener sees only the walls.

brica check-world examples/mechanics.py:Ice
brica render --world examples/mechanics.py:Guard
"""

import brica_env
from brica_env import Tile

EXIT = Tile("exit", is_target=True, seen_by="speaker", colour="green", shape="door")


class Ice(brica_env.Maze):
    """On ice the Listener slides on, until it reaches the floor or a wall."""

    size = 7
    rounds = 1
    max_layouts = 1
    tiles = (EXIT, Tile("ice", seen_by="speaker", colour="cyan", shape="block"))

    def generate(self, maps, rng):
        maps.scatter("wall", 0.12)
        maps.scatter("ice", 0.3)
        maps.put_within_reach("exit", nearest=4)

    def after_move(self, maps):
        while maps.push(maps.is_on("ice")).any():
            pass


class Switch(brica_env.Maze):
    """Stepping on the switch opens the door."""

    size = (5, 7)
    rounds = 2
    max_layouts = 2
    tiles = (
        EXIT,
        Tile("switch", seen_by="speaker", colour="orange", shape="diamond"),
        Tile("door", blocks=True, colour="orange"),
    )

    def generate(self, maps, rng):
        middle = maps.number(2, 4)
        maps.fill("wall", maps.columns == middle)
        maps.put("door", on="wall")
        maps.put("switch", maps.columns < middle)
        maps.put("exit", maps.columns > middle)
        maps.start(maps.columns < middle)

    def after_move(self, maps):
        maps.fill("floor", maps.has("door") & maps.is_on("switch"))


class Guard(brica_env.Maze):
    """A guard walks to and fro. Which way it faces is part of its tile."""

    size = 5
    rounds = 1
    max_layouts = 10
    tiles = (
        EXIT,
        Tile("left guard", ends=True, seen_by="speaker", colour="red", shape="star"),
        Tile("right guard", ends=True, seen_by="speaker", colour="violet", shape="star"),
    )

    def generate(self, maps, rng):
        maps.scatter("wall", 0.2)
        maps.put("left guard", maps.rows == 2)
        maps.put("exit", maps.rows < 2)
        maps.start(maps.rows > 2)

    def after_move(self, maps):
        left, right, floor = map(maps.has, ("left guard", "right guard", "floor"))
        to_left = maps.shifted(left, "LEFT") & floor
        to_right = maps.shifted(right, "RIGHT") & floor
        maps.fill("floor", left | right)
        maps.fill("left guard", to_left | (right & ~maps.shifted(to_right, "LEFT")))
        maps.fill("right guard", to_right | (left & ~maps.shifted(to_left, "RIGHT")))
