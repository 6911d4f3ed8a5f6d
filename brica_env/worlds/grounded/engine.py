"""A `GroundedWorld` as the game plays it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Hashes, Indices, Mask, Tokens, as_array, fixed_hashes
from ...errors import InputError, check_choice, check_int
from ...io.usercode import blamed
from ...vocabulary import FIRST_SYMBOL
from ..perceived import ROLES, UNREACHABLE, Engine, Meanings, Situations, drawn_until
from ..scene import Replay
from ..splits import Split
from .states import States
from .world import GroundedWorld, State

MOST_MOVES = 1000


class WorldEngine(Engine):
    """A situation holds the state, the state at the start, and the moves between them."""

    def __init__(self, world: GroundedWorld) -> None:
        self.world = world
        if not world.actions:
            raise InputError(f"{world.name} has no `actions`; list what the Listener can do")
        check_int("max_moves", world.max_moves, 1, MOST_MOVES)
        check_int("rounds", world.rounds, 1, 20)
        words = world.report_words
        if isinstance(words, str) or not all(str(word).split() == [word] for word in words):
            raise InputError(f"{world.name} must list its `report_words`, as in ('yes', 'no')")
        if bool(world.report_words) != bool(world.report_limit):
            raise InputError(f"{world.name} needs both `report_words` and `report_limit`; set both")
        self.states = States(world)
        self.can_fail = self.states.can_fail
        self._ways = Pathfinder(self.states)
        names = self.states.dtype.names or ()
        self._split_by = None
        if world.split_by is not None:
            self._split_by = [check_choice("array in split_by", n, names) for n in world.split_by]
        fields = [("state", self.states.dtype), ("start", self.states.dtype), ("moves", np.intp)]
        trail = ("trail", np.int32, (world.rounds * (world.max_moves + 1),))
        self.dtype = np.dtype([*fields, trail])

    def sample(self, count: int, split: Split, rng: np.random.Generator) -> Situations:
        has_any = False

        def playable(size: int) -> Situations:
            nonlocal has_any
            records = self.states.sample(size, rng)
            if self._split_by != []:
                records = records[split.has(self.identities(records))]
            has_any |= bool(len(records))
            distances = (
                self._ways(records, are_starts=True).distances if len(records) else np.zeros(0)
            )
            return records[(distances > 0) & (distances <= self._ways.horizon)]

        def complaint() -> str:
            if not has_any:
                return (
                    f"no start of {self.world.name} belongs to the {split.name} split, since too"
                    " few of them differ; let `sample` vary more, or hold nothing out with"
                    " `split_by = ()`"
                )
            return (
                f"hardly any {split.name} start of {self.world.name} is won by 1 to"
                f" {self._ways.horizon} moves; check `move` and `success`, or give more `max_moves`"
            )

        return self._begun(drawn_until(count, split, playable, complaint))

    def identities(self, records: Situations) -> NDArray[Any]:
        """The bytes that decide the split: of the arrays of `split_by`, or of what is seen."""
        if self._split_by is None:
            return self.states.looks(records, range(len(ROLES)))
        columns = (
            np.ascontiguousarray(records[n]).reshape(len(records), -1) for n in self._split_by
        )
        return np.hstack([column.view(np.uint8) for column in columns])

    def _begun(self, records: Situations) -> Situations:
        situations = np.zeros(len(records), self.dtype)
        situations["state"] = situations["start"] = records
        return situations

    def parse(self, written: Any, rng: np.random.Generator) -> Situations:
        if not isinstance(written, Mapping):
            raise InputError(f"a state is a dict with one episode's arrays, not {written!r:.80}")
        with blamed("the state"):
            records = self.states.packed({k: as_array(v)[None] for k, v in written.items()})
        if not 0 < self._ways(records, are_starts=True).distances[0] <= self._ways.horizon:
            raise InputError("that state is won already, or cannot be won; give another")
        return self._begun(records)

    def write(self, situations: Situations) -> list[State]:
        return [_one(self.states.unpacked(situations["state"]), n) for n in range(len(situations))]

    def meanings_of(self, situations: Situations) -> Meanings:
        return {
            name: [
                {f"{name} {n}" if array.ndim > 1 else name: v for n, v in enumerate(row, 1)}
                for row in array.reshape(len(array), -1).tolist()
            ]
            for name, array in self.states.unpacked(situations["state"]).items()
        }

    def move(
        self, situations: Situations, rows: Indices, actions: Tokens, rng: np.random.Generator
    ) -> None:
        if not len(rows):
            return
        places = actions.astype(np.intp) - FIRST_SYMBOL
        situations["state"][rows] = self.states.move(situations["state"][rows], places)
        situations["trail"][rows, situations["moves"][rows]] = places
        situations["moves"][rows] += 1

    def distances(self, situations: Situations, rows: Indices) -> Indices:
        return self._ways(situations["state"][rows]).distances

    def has_failed(self, situations: Situations, rows: Indices) -> Mask:
        return self.states.failure(situations["state"][rows])

    def shortens(self, situations: Situations, rows: Indices) -> Mask:
        return self._ways(situations["state"][rows]).firsts

    def plan(self, situations: Situations, rows: Indices, reports: Tokens) -> Tokens:
        """The teacher knows the whole state, and so needs no report."""
        return self._way(situations["state"][rows])

    def remainder(self, situations: Situations, rows: Indices, targets: Tokens) -> Tokens:
        """The rest of the target, or after a wrong move a new way."""
        return self._way(situations["state"][rows])

    def _way(self, records: Situations) -> Tokens:
        moves = np.zeros((len(records), self.world.max_moves), np.int32)
        going = np.arange(len(records))
        for number in range(self.world.max_moves):
            firsts = self._ways(records).firsts
            kept = np.flatnonzero(firsts.any(axis=1))
            if not len(kept):
                break
            going = going[kept]
            moves[going, number] = FIRST_SYMBOL + (actions := firsts[kept].argmax(axis=1))
            records = self.states.move(records[kept], actions)
        return moves

    def perceive(self, situations: Situations, role: int) -> dict[str, NDArray[Any]]:
        return self.states.perceive(situations["state"], role)

    def scenery(self, situation: np.void, moves: int) -> dict[str, Any]:
        records = [np.array([situation["start"]])]
        for action in situation["trail"][:moves]:
            records.append(self.states.move(records[-1], action[None]))
        scenery = {"situation": Replay(self.states.dtype, tuple(r.tobytes() for r in records))}
        return scenery | (
            {"mishap": "a move lost it"} if self.states.failure(records[-1])[0] else {}
        )


def _one(state: State, row: int) -> State:
    return {name: array[row] for name, array in state.items()}


# The shortest ways to success in a `GroundedWorld`, by a search through its moves.


MOST_STATES = 20_000
"""The most states that are searched from one start."""
STATES_AT_ONCE = 100_000
MOST_KNOWN = 200_000


class Ways(NamedTuple):
    """For each state, the fewest moves to success, and the [actions] that begin such a way."""

    distances: Indices
    firsts: Mask


class Pathfinder:
    """It asks a world that defines `distance`, and searches any other breadth first."""

    def __init__(self, states: States) -> None:
        self._states = states
        self._actions = len(states.world.actions)
        self.horizon = states.world.rounds * states.world.max_moves
        self._known: dict[bytes, bytes] = {}
        self._dtype = np.dtype([("distance", np.intp), ("firsts", bool, (self._actions,))])
        self._rows_at_once = 1

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}}

    def __call__(self, records: Situations, are_starts: bool = False) -> Ways:
        """A search that grows too large is refused for a start. Elsewhere it finds no way."""
        if self._states.has_distance:
            return self._asked(records)
        keys: list[bytes] = np.ascontiguousarray(records).view(f"V{records.itemsize}").tolist()
        if len(self._known) > MOST_KNOWN:
            self._known.clear()
        new = list({key: row for row, key in enumerate(keys) if key not in self._known}.values())
        while new:
            rows, new = new[: self._rows_at_once], new[self._rows_at_once :]
            found = np.zeros(len(rows), self._dtype)
            found["distance"], found["firsts"] = self._searched(records[rows], are_starts)
            answers = found.view(f"V{found.itemsize}").tolist()
            self._known.update(zip((keys[row] for row in rows), answers, strict=True))
        found = np.frombuffer(b"".join(map(self._known.__getitem__, keys)), self._dtype)
        return Ways(found["distance"].copy(), found["firsts"].copy())

    def _children(self, records: Situations) -> Situations:
        actions = np.tile(np.arange(self._actions), len(records))
        return self._states.move(records.repeat(self._actions), actions)

    def _asked(self, records: Situations) -> Ways:
        def left(of: Situations) -> Indices:
            """Success is the world's own verdict, whatever its `distance` says."""
            distances = self._states.distance(of).clip(1, UNREACHABLE) * ~self._states.success(of)
            return np.where(self._states.failure(of), UNREACHABLE, distances)

        own = left(records)
        after = left(self._children(records)).reshape(len(records), self._actions)
        return Ways(own, after < own[:, None])

    def _searched(self, records: Situations, are_starts: bool) -> Ways:
        count = len(records)
        states = self._states
        ways = Ways(np.full(count, UNREACHABLE), np.zeros((count, self._actions), bool))
        ways.distances[states.success(records)] = 0
        (owners,) = ((ways.distances > 0) & ~states.failure(records)).nonzero()
        frontier = records[owners]
        seen = _keys(frontier, owners)
        firsts = np.tile(np.eye(self._actions, dtype=bool), (len(owners), 1))
        sizes = np.ones(count, np.intp)
        for depth in range(1, self.horizon + 1):
            if not len(owners):
                break
            frontier = self._children(frontier)
            owners = owners.repeat(self._actions)
            keys = _keys(frontier, owners)
            order = keys.argsort()
            (edges,) = np.append(True, np.diff(keys[order]) != 0).nonzero()
            firsts = np.logical_or.reduceat(firsts[order], edges)
            kept = order[edges]
            is_new = ~np.isin(keys[kept], seen, assume_unique=True)
            frontier, owners, firsts = frontier[kept[is_new]], owners[kept[is_new]], firsts[is_new]
            seen = np.append(seen, keys[kept[is_new]])
            wins = states.success(frontier)
            ways.distances[owners[wins]] = depth
            np.logical_or.at(ways.firsts, owners[wins], firsts[wins])
            sizes += np.bincount(owners, minlength=count)
            is_open = ways.distances == UNREACHABLE
            if are_starts and (sizes[is_open] > MOST_STATES).any():
                raise InputError(
                    f"{states.world.name} has over {MOST_STATES:,} states within {depth} moves of a"
                    " start, too many to search; define distance(state)"
                )
            goes_on = (is_open & (sizes <= MOST_STATES))[owners] & ~states.failure(frontier)
            frontier, owners = frontier[goes_on], owners[goes_on]
            firsts = firsts[goes_on].repeat(self._actions, axis=0)
        most = STATES_AT_ONCE // (self._actions * int(sizes.max()))
        self._rows_at_once = max(1, min(most, 8 * self._rows_at_once))
        return ways


def _keys(records: Situations, owners: Indices) -> Hashes:
    as_bytes = np.ascontiguousarray(records).view(np.uint8).reshape(len(records), records.itemsize)
    return fixed_hashes(as_bytes, owners)
