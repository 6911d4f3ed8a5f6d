"""The maze as users subclass it: its options, its tiles and its generator."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import InputError, check_choice, check_int
from ...options import about, check_options, options_of
from ..paths import MOVES, Paths
from ..perceived import ROLES, Perceived
from ..scene import Moment, Scene
from .maps import Maps, MapsInPlay
from .snapshot import Snapshot
from .tiles import COLOURS, SHAPES, Tile, TileSet
from .walls import WALLS

if TYPE_CHECKING:
    from ...drawing.painter import Box, Painter, Strokes

option = about("maze")
MOST_GOALS = 4
OBJECTS = tuple(
    Tile(colour, is_target=True, shape=shape)
    for colour, shape in zip(COLOURS, SHAPES, strict=False)
)


def _checked_size(given: Any) -> int | tuple[int, int]:
    """A square's is one number. The outer wall does not count."""
    if isinstance(given, str):
        given = [
            int(s) if s.isdecimal() else s for s in re.split(r"\s*[xX,]\s*", given.strip("()[] "))
        ]
    sides = list(given) if isinstance(given, list | tuple) else [given]
    if len(sides) not in (1, 2):
        raise InputError(f"size is {given!r:.60}; give one side, or rows and columns as in (7, 11)")
    rows, columns = (check_int("size", side, 5, 21) for side in (sides[0], sides[-1]))
    return rows if rows == columns else (rows, columns)


@dataclass(frozen=True, init=False, eq=False)
class MazeOptions:
    """What a user can change in any level. A subclass of `Maze` sets its own defaults."""

    size: int | tuple[int, int] = option(
        9, "the cells along a side, or rows and columns such as 7x11", check=_checked_size
    )
    walls: str = option("rooms", "how the map is divided", *WALLS)
    objects: int = option(8, "coloured objects, of which one is the goal", 2, len(COLOURS))
    view: int = option(3, "the odd side of the square that the Listener sees", 1, 21)
    slip: float = option(0.0, "the chance that a move fails", 0.0, 1.0)
    rounds: int = option(3, "the most rounds, each an utterance and a walk", 1, 20)
    two_way: bool = option(
        False, "the Speaker cannot see the Listener, who reports first", False, True
    )


class Maze(MazeOptions, Perceived):
    """A level of the maze. The Listener must end a walk on the goal, by any route.

    A subclass sets `tiles` and defines `generate`. The teacher, the experts, the rewards, the
    observations and the picture follow from those. It may also give any option another default, as
    in `size = 7`. Pass it as `world=`, as a class, an object or `file.py:Class`.

    Args:
        **options: `size`, `walls`, `objects`, `view`, `slip`, `rounds` and `two_way`.

    Attributes:
        name: Shown in pictures and results. By default it is the class's.
        tiles: What a map can hold besides floor and walls. By default they are coloured objects.
        goals: How many targets the Listener has to visit, in order. They are chosen at random once
            a map is complete, so the map says nothing about them.
        told: Who is told the goal: "speaker", or "listener", who then has to report it.
        split_by: The names of the tiles whose places decide a map's split. By default all do, and
            with `()` nothing is held out.
        max_layouts: With `after_move`, the most ways in which the tiles of one map can come to lie.
    """

    name = "maze"
    goals = 1
    told = "speaker"
    max_layouts = 16
    actions = Paths.actions
    keys = Paths.keys

    def __init__(self, **options: object) -> None:
        known = options_of(MazeOptions)
        given = {check_choice("option of a maze", key, known): options[key] for key in options}
        vars(self).update(given)
        check_options(self)
        if self.view % 2 == 0:
            raise InputError(
                f"the Listener is in the middle of its view; give an odd `view={self.view + 1}`"
            )
        if self.slip == 1:
            raise InputError("with `slip=1` no move would ever be made; give less, such as 0.1")
        if self.two_way and self.view == 1:
            raise InputError("in a two-way maze the Listener must see around it; give `view=3`")
        if "walls" in given and type(self).generate is not Maze.generate:
            self._refuse_unread("walls")
        if "objects" in given and type(self).tiles is not Maze.tiles:
            self._refuse_unread("objects")

    def _refuse_unread(self, name: str) -> None:
        """A level with its own generator or tiles reads the option only if it sets a default."""
        if not any(name in vars(kind) for kind in type(self).__mro__ if issubclass(kind, Maze)):
            raise InputError(f"{self.name} does not use `{name}`; leave it out")

    @property
    def tiles(self) -> Sequence[Tile]:
        return OBJECTS[: self.objects]

    def generate(self, maps: Maps, rng: np.random.Generator) -> None:
        """Fill in some blank maps. Those that cannot be won are thrown away afterwards.

        By default it adds `walls`, and puts each tile within the teacher's reach.
        """
        maps.add_walls(self.walls)
        maps.put_within_reach([tile.name for tile in self.tiles])

    def after_move(self, maps: MapsInPlay) -> None:
        """Optional: what happens on some maps after each move, even a blocked one.

        It may change tiles and push the Listener, who loses if it is then on a tile that `ends`.
        The experts search through it. So it must treat each map by itself, and draw no random
        numbers.
        """

    @property
    def has_mechanics(self) -> bool:
        return type(self).after_move is not Maze.after_move

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and the columns of a map."""
        return (self.size, self.size) if isinstance(self.size, int) else self.size

    @cached_property
    def tile_set(self) -> TileSet:
        """The tiles as tables, once they are known to make a game."""
        tiles = TileSet(self.tiles)
        targets = [tile for tile in tiles.tiles if tile.is_target]
        check_int("goals", self.goals, 1, min(MOST_GOALS, len(targets)))
        if self.told not in ROLES:
            raise InputError(f"{self.name} has told={self.told!r}; give 'speaker' or 'listener'")
        hidden = [tile for tile in targets if tile.seen_by == "listener"]
        if hidden and (len(hidden) < len(targets) or self.told == "listener"):
            raise InputError(
                f"the Speaker cannot see {hidden[0].name!r}, and so cannot lead there; let it see"
                " every target, or let it be told the goal and see none"
            )
        if len({len(tile.name.split()) for tile in hidden}) > 1:
            raise InputError("the teacher names the targets; give each name as many words")
        if self.told == "listener" and self.goals > 1:
            raise InputError("a Listener reports one goal; leave out `goals` or `told`")
        changes = tiles.vanishes.any() or self.goals > 1 or self.has_mechanics
        is_shared = all(tile.seen_by == "both" for tile in targets) and self.told == "speaker"
        if self.two_way and (changes or not is_shared):
            raise InputError(
                "`two_way` needs a map that does not change, and targets that both roles see as"
                f" landmarks; leave it out in {self.name}"
            )
        return tiles

    @property
    def names_goals(self) -> bool:
        """Whether the Speaker cannot see where the goals are, so that the teacher names them."""
        return not self.tile_set.seen[0][self.tile_set.targets].any()

    @property
    def shows_walk(self) -> bool:
        return not self.two_way

    def shows_goal_to(self, role: str | None) -> bool:
        """Whether a role's cells mark the next goal. None is an onlooker, who sees everything."""
        return not role or (role == self.told == "speaker" and not self.names_goals)

    def shows_held_to(self, role: str | None) -> bool:
        """Whether the Listener can come to hold something that a role sees."""
        return any(
            tile.is_picked_up and (self.goals > 1 or not tile.is_target)
            for tile in self.tile_set.tiles
            if role is None or tile.seen_by in (role, "both")
        )

    @property
    def lists_goals(self) -> bool:
        """Whether the role that is told the goals gets them as a list."""
        return self.goals > 1 or not self.shows_goal_to("speaker")

    @property
    def is_plain(self) -> bool:
        """Whether walls are the only tiles that do anything, and the Speaker sees the one goal."""
        is_simple = self.goals == 1 and self.told == "speaker" and not self.has_mechanics
        return self.tile_set.is_plain and is_simple

    @property
    def _target_names(self) -> list[str]:
        return [self.tile_set.names[kind] for kind in self.tile_set.targets]

    @property
    def report_words(self) -> Sequence[str]:  # type: ignore[override]
        names = tuple(name.replace(" ", "-") for name in self._target_names)
        if self.two_way:
            return (*(move.lower() for move in MOVES), *names)
        return names if self.told == "listener" else ()

    @property
    def report_limit(self) -> int:  # type: ignore[override]
        if self.two_way:
            return self.view + 1
        return 2 if self.told == "listener" else 0

    def own_language(self) -> dict[str, Any] | None:
        """Routes are told in a language of paths. A walk to named goals may cross the map often."""
        if not self.names_goals:
            return None
        names = [name.split() for name in self._target_names]
        return {
            "name": "names",
            "actions": list(self.actions),
            "words": list(
                dict.fromkeys(word for place in zip(*names, strict=True) for word in place)
            ),
            "longest_walk": (2 * self.goals - 1 + 2 * self.tile_set.keys) * (sum(self.shape) - 2),
            "longest_utterance": self.goals * len(names[0]),
        }

    def draw(self, painter: "Painter", box: "Box", scene: Scene, moment: Moment) -> None:
        from .view import MazeView

        MazeView(painter, box, scene, self).draw(moment)

    def draw_text(self, scene: Scene) -> list[str]:
        """The map in the letters of text observations."""
        assert isinstance(scene.situation, Snapshot)
        return scene.situation.lines(self, scene.viewer)

    def signs(self) -> Mapping[str, "Strokes"]:
        return Paths().signs()
