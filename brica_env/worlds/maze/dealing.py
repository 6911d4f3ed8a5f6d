"""Drawing episodes: a generator's maps, of which those that can be won get their goals.

Were only the goal known to be within reach, a near object would be likelier to be the goal. So a
map is kept only if it can be won whichever its goals are, and those are chosen last.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import permutations
from math import perm

import numpy as np

from ...arrays import Indices, Mask, Tokens, lengths
from ...errors import InputError
from ...io.usercode import blamed
from ..perceived import Situations, drawn_until
from ..splits import Split
from .board import Board
from .maps import Maps
from .search import is_near, leads_to
from .tiles import FIRST_TILE, Kinds, TileSet, cells_with

MOST_ORDERS = 200
"""With routes to several goals, the teacher has to try every choice of them on each map."""
ADVICE = {
    "room": "has room for all that `generate` puts on it; give fewer `objects`, a larger `size` or"
    " `where`, more `rounds`, or a language with more segments",
    "start": "has floor under the Listener; call maps.start() once the rest is in place",
    "targets": "has as many targets as there are goals; put tiles with `is_target=True` on it",
    "way": "can be won, whichever target is the goal; open a way to each, put each key before its"
    " door, or give more `rounds`, since a route has few segments and ends at a key",
    "view": "has an object in view for the first report; give a larger `view`",
    "holdout": "fits the holdout; hold out fewer objects, or ones that the maps have",
    "split": "belongs to that split, since too few of them differ; let `generate` vary where the"
    " tiles of `split_by` lie or, for a fixed layout, hold nothing out with `split_by = ()`",
}
"""By the test that most maps fail."""


class Dealer:
    """Draws the episodes of a board. `holdout` names targets that only test maps have."""

    def __init__(self, board: Board, holdout: Iterable[str] = ()) -> None:
        self._board = board
        self._maze = maze = board.maze
        tiles = board.tiles
        self._is_held_out = np.isin(tiles.targets, [tiles.kind_of(name) for name in holdout])
        named = range(tiles.kinds) if maze.split_by is None else map(tiles.kind_of, maze.split_by)
        self._decides_split = np.isin(np.arange(tiles.kinds), list(named))
        fields = [("start", np.intp), ("objects", np.int16, (len(tiles.targets),))]
        self._dtype = np.dtype([*fields, ("kinds", np.uint8, (board.area,))])

    def __call__(self, count: int, split: Split, rng: np.random.Generator) -> Situations:
        failures: Counter[str] = Counter()

        def complaint() -> str:
            test = next(test for test in reversed(ADVICE) if failures[test] > failures.total() / 10)
            return f"hardly any map of {self._maze.name} for the {split.name} split {ADVICE[test]}"

        def maps(size: int) -> Situations:
            return self._playable(size, split, rng, failures)

        def searched(size: int) -> Situations:
            """A search through mechanics is costly, so the one for the episode also tests it."""
            found = maps(size)
            episodes = self._furnished(found, split, rng)
            can_be_won = self._is_led_there(episodes.copy()) & self._with_any_goals(
                found, _present(found["objects"]), self._is_led_there, but=episodes["goals"]
            )
            failures["way"] += 10 * int((~can_be_won).sum())
            return _some(episodes, can_be_won)

        if self._maze.has_mechanics:
            return drawn_until(count, split, searched, complaint)
        return self._furnished(drawn_until(count, split, maps, complaint), split, rng)

    def _furnished(self, maps: Situations, split: Split, rng: np.random.Generator) -> Situations:
        goals = self._goals(maps["objects"], split.name == "test", rng)
        situations = self._board.furnished(maps["kinds"], maps["start"], goals)
        situations["objects"] = maps["objects"]
        return situations

    def _playable(
        self, count: int, split: Split, rng: np.random.Generator, failures: Counter[str]
    ) -> Situations:
        board = self._board
        maze = self._maze
        made = Maps(count, board.tiles, board.geometry, maze.rounds, rng)
        with blamed(f"{type(maze).__name__}.generate"):
            maze.generate(made, rng)
        if made.starts is None:
            made.start()
        maps = np.zeros(count, self._dtype)
        maps["start"] = made.starts
        maps["kinds"] = made.kinds
        maps["objects"] = board.objects_on(made.kinds)
        counts = lengths(maps["objects"])
        on_maps = cells_with(board.tiles.is_target, made.kinds[made.is_whole])
        if np.count_nonzero(on_maps) > counts[made.is_whole].sum():
            raise InputError(f"a map of {maze.name} has a target twice; put each on it once")
        tests = {
            "room": made.is_whole,
            "start": made.kinds[np.arange(count), maps["start"]] == 0,
            "targets": counts >= maze.goals,
            "view": self._has_landmark(maps),
            "holdout": self._fits_holdout(maps["objects"], split.name),
        }
        is_kept = np.ones(count, bool)
        for test, passes in tests.items():
            failures[test] += int((is_kept & ~passes).sum())
            is_kept &= passes
        is_theirs = split.has(self.layouts(made.kinds)) | ~self._decides_split.any()
        if not (is_kept & is_theirs).any():  # Otherwise, other splits' maps explain no shortage.
            failures["split"] += int(is_kept.sum())
        maps = _some(maps, is_kept & is_theirs)
        is_in_doubt = maze.names_goals or maze.goals > 1 or not made.is_within_reach
        if len(maps) and is_in_doubt and not maze.has_mechanics:
            can_be_won = self._can_be_won(maps)
            failures["way"] += 10 * int((~can_be_won).sum())  # It also speaks for the other splits.
            maps = _some(maps, can_be_won)
        return maps

    def layouts(self, kinds: Kinds) -> Kinds:
        """What decides the split of some maps. Which tile lies on a cell is no part of that."""
        return np.asarray(np.minimum(kinds, FIRST_TILE) * cells_with(self._decides_split, kinds))

    def _has_landmark(self, maps: Situations) -> Mask:
        if not self._maze.two_way:
            return np.ones(len(maps), bool)
        up, right = self._board.geometry.offsets(maps["start"][:, None], maps["objects"])
        in_view = np.maximum(abs(up), abs(right)) <= self._maze.view // 2
        return np.asarray((in_view & (maps["objects"] != 0)).any(axis=1))

    def _fits_holdout(self, objects: Indices, split: str) -> Mask:
        has_one = (objects[:, self._is_held_out] != 0).any(axis=1)
        return np.asarray(has_one == (split == "test" and self._is_held_out.any()))

    def _can_be_won(self, maps: Situations) -> Mask:
        """Whether the teacher leads to any of a map's targets within the rounds."""
        board = self._board
        maze = self._maze
        side = board.geometry.side
        cells = _present(maps["objects"])
        shut = cells_with(board.tiles.shut(), np.ascontiguousarray(maps["kinds"]))
        if maze.names_goals:  # A walk can always go from one goal to the next by way of the start.
            most = maze.rounds * board.longest // (2 * maze.goals - 1)
            if board.tiles.keys:
                return self._with_any_goals(maps, cells, lambda s: _left(board, s) <= most)
            near = is_near(shut, maps["start"], side, most)
            return np.asarray((np.take_along_axis(near, cells, axis=1) | (cells == 0)).all(axis=1))
        if board.layers > 1:
            return self._with_any_goals(maps, cells, self._is_led_there)
        rows, places = cells.nonzero()
        is_led = leads_to(
            board.geometry, shut[rows], maps["start"][rows], cells[rows, places], maze.rounds
        )
        return np.asarray(np.bincount(rows[~is_led], minlength=len(maps)) == 0)

    def _with_any_goals(
        self,
        maps: Situations,
        cells: Indices,
        wins: Callable[[Situations], Mask],
        but: Indices | int = 0,
    ) -> Mask:
        """Whether each map is won with every choice of goals among its [maps, targets] cells.

        `but` has a choice for each map that is left untried.
        """
        count = self._maze.goals
        orders = permutations(range(cells.shape[1]), count)
        if self._maze.names_goals and not self._maze.has_mechanics:
            orders = ((place,) * count for place in range(cells.shape[1]))  # type: ignore[assignment]
        elif perm(cells.shape[1], count) > MOST_ORDERS:
            raise InputError(
                f"{count} goals among {cells.shape[1]} targets have over {MOST_ORDERS} orders to"
                " check; put fewer targets on a map, or give fewer `goals`"
            )
        is_won = np.ones(len(maps), bool)
        for order in orders:
            (rows,) = (
                is_won & cells[:, order].all(axis=1) & (cells[:, order] != but).any(axis=1)
            ).nonzero()
            if len(rows):
                goals = cells[rows][:, order]
                is_won[rows] = wins(
                    self._board.furnished(maps["kinds"][rows], maps["start"][rows], goals)
                )
        return is_won

    def _is_led_there(self, situations: Situations) -> Mask:
        board = self._board
        for _ in range(self._maze.rounds):
            for actions in board.route(situations, np.arange(len(situations))).T:
                (rows,) = actions.nonzero()
                board.step(situations, rows, actions[rows])
        return np.asarray(_left(board, situations) == 0)

    def _goals(self, objects: Tokens, is_test: bool, rng: np.random.Generator) -> Indices:
        """[maps, goals] cells. In a test with a holdout, at least one is of a held-out target."""
        goals = np.zeros((len(objects), self._maze.goals), np.intp)
        rows = np.arange(len(objects))
        while len(rows):
            left = objects[rows]
            is_new = np.zeros(len(rows), bool)
            for stage in range(self._maze.goals):
                counts = lengths(left)
                places = np.flatnonzero(left)[counts.cumsum() - counts + rng.integers(counts)]
                goals[rows, stage] = left.take(places)
                is_new |= self._is_held_out[places % left.shape[1]]
                left.put(places, 0)
            rows = rows[~is_new & (is_test and self._is_held_out.any())]
        return goals


def held_out_targets(given: object, tiles: TileSet) -> tuple[str, ...]:
    """The names of the targets that a `holdout` stands for: "red key, blue ball", say."""
    names = [tiles.names[kind] for kind in tiles.targets]
    if not any(" " in name for name in names):
        raise InputError("no target here is a combination, such as 'red key'; leave out `holdout`")
    if callable(given):
        with blamed("the function in holdout"):
            given = [name for name in names if given(name)]
    if isinstance(given, str):
        given = given.lower().strip().removeprefix("together:").replace(";", ",").split(",")
    texts = [" ".join(str(t).split()) for t in (given if isinstance(given, Iterable) else [given])]
    chosen = {tiles.names[tiles.kind_of(text)] for text in texts if text}
    if not chosen or not chosen <= set(names):
        raise InputError(f"holdout must name some targets, such as {names[0]!r}")
    return tuple(name for name in names if name in chosen)


def _left(board: Board, situations: Situations) -> Indices:
    return board.distances(situations, np.arange(len(situations)))


def _present(objects: Indices) -> Indices:
    """The cells of each map's targets, and then zeros."""
    cells = np.sort(objects, axis=1)[:, ::-1].astype(np.intp)
    return cells[:, : int(cells.any(axis=0).sum())]


def _some(maps: Situations, kept: Mask) -> Situations:
    return maps.view(f"V{maps.itemsize}")[kept].view(maps.dtype)
