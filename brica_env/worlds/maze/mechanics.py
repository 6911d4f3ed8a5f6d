"""A level with its own `after_move`. The experts find their way by a search through that."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Hashes, Indices, Mask, Tokens, common_prefixes, row_hashes, widen
from ...errors import InputError
from ...io.usercode import blamed
from ...vocabulary import FIRST_SYMBOL
from ..paths import MOVES
from ..perceived import UNREACHABLE, Situations
from .engine import MazeEngine
from .maps import MapsInPlay

State = dict[str, NDArray[Any]]
"""The fields of some situations that a move reads or changes."""
STATE = ("kinds", "position", "layer", "goal", "goals", "held", "is_lost")
MOST_LAYOUTS = 1024
PLACES_AT_ONCE = 2**19
BITS = 1 << np.arange(len(MOVES), dtype=np.uint8)


class MechanicalEngine(MazeEngine):
    """A layer is here a layout: one way in which a map's tiles lie, with the keys and goals so far.

    A place is a cell of a layout. As an episode is dealt, a search finds every place that the
    Listener can reach, its distance from the goal, and the moves that shorten that.
    """

    def fields(self) -> list[Any]:
        if not 1 <= self.layers <= MOST_LAYOUTS:
            raise InputError(f"max_layouts is {self.layers}; give 1 to {MOST_LAYOUTS:,}")
        return [
            *super().fields(),
            ("layout", np.intp),
            ("layouts", np.uint64, (self.layers,)),  # The hash of each.
            ("shortening", np.uint8, (self.layers * self.area,)),  # By place, a bit for each move.
            ("made", np.uint8, (self.maze.rounds * (self.longest + 1),)),
            ("made_before", np.intp),  # The number of moves before this round.
        ]

    # Moves.

    def _state(self, situations: Any, rows: Indices) -> State:
        return {name: situations[name][rows] for name in STATE}

    def _play(self, state: State, moves: Tokens) -> None:
        """One move in every row of a state: first what the tiles do, and then the level's code."""
        rows = np.arange(len(moves))
        self.advance(state, rows, moves)
        # With the maps as the fastest axis, NumPy's loops in the level's code are long ones.
        kinds = state["kinds"] = np.asfortranarray(state["kinds"])
        positions = state["position"]
        maps = MapsInPlay(
            kinds, self.tiles, self.geometry, positions, moves, partial(self._push, state)
        )
        with blamed(f"{type(self.maze).__name__}.after_move"):
            self.maze.after_move(maps)
        if self.can_fail:
            under = kinds[rows, positions]
            rows = np.flatnonzero(self.tiles.ends.take(under))
            state["is_lost"][rows] |= self.is_deadly(state, rows, positions[rows], under[rows])

    def _push(self, state: State, rows: Indices, moves: Tokens) -> None:
        is_alive = ~state["is_lost"][rows]
        self.advance(state, rows[is_alive], moves[is_alive])

    def _hashes(self, state: State) -> Hashes:
        """Of each row's layout. It is never 0."""
        words = widen(state["kinds"], self.area + 1 + -(self.area + 1) % 4)
        words[:, self.area] = state["layer"]
        return row_hashes(words.view(np.uint32)) | np.uint64(1)

    def _layouts(self, state: State, known: Hashes) -> Indices:
        is_it = known == self._hashes(state)[:, None]
        if not (is_it.any(axis=1) | state["is_lost"]).all():
            raise InputError(
                f"{type(self.maze).__name__}.after_move did something else than in the experts'"
                " search; let it treat each map by itself, and draw no random numbers"
            )
        return np.asarray(is_it.argmax(axis=1))

    def step(
        self, situations: Situations, rows: Indices, actions: Tokens, slips: Mask | bool = False
    ) -> None:
        """After a slip, nothing happens."""
        situations["made"][rows, situations["moves"][rows]] = made = actions * np.logical_not(slips)
        if len(moving := rows[made != 0]):
            state = self._state(situations, moving)
            self._play(state, made[made != 0])
            for name in STATE:
                situations[name][moving] = state[name]
            situations["layout"][moving] = self._layouts(state, situations["layouts"][moving])
        situations["moves"][rows] = moves = situations["moves"][rows] + 1
        situations["trail"][rows, moves] = situations["position"][rows]

    def _moves_made(self, situation: np.void, count: int) -> Indices:
        return np.asarray(situation["made"][:count], np.intp)

    # The search.

    def aim(self, situations: Situations, goals: Indices) -> None:
        situations["goals"] = goals
        situations["goal"] = goals[np.arange(len(goals)), situations["layer"] >> self.tiles.keys]
        situations["layout"] = 0
        size = max(1, PLACES_AT_ONCE // (self.layers * self.area))
        for first in range(0, len(goals), size):
            self._search(situations[first : first + size])

    def _search(self, situations: Situations) -> None:
        """Forwards through all the places that can be reached, and then back from the goal."""
        count, each = len(situations), self.layers * self.area
        state = self._state(situations, np.arange(count))
        known = np.zeros((count, self.layers), np.uint64)
        known[:, 0] = self._hashes(state)
        frontier = np.arange(count) * each + state["position"]
        lost = count * each  # One further place stands for every state in which an episode is lost.
        claims = np.full(lost + 1, -1, np.int32)
        claims[frontier] = claims[lost] = 0
        distances = np.full(lost + 1, UNREACHABLE, np.int16)
        places, successors = [], []
        while len(frontier):
            is_last = state["layer"] >> self.tiles.keys == self.maze.goals - 1
            distances[frontier[is_last & (state["position"] == state["goal"])]] = 0
            state = {name: values.repeat(len(MOVES), axis=0) for name, values in state.items()}
            self._play(state, np.tile(FIRST_SYMBOL + np.arange(len(MOVES)), len(frontier)))
            layouts = self._numbered(state, frontier.repeat(len(MOVES)) // self.area, known)
            reached = np.where(state["is_lost"], lost, layouts * self.area + state["position"])
            places.append(frontier)
            successors.append(reached.reshape(-1, len(MOVES)))
            new = np.flatnonzero(claims.take(reached) < 0)
            claims[reached[new]] = new  # Of several rows with one place, one keeps its claim.
            new = new[claims.take(reached[new]) == new]
            frontier = reached[new]
            state = {name: values.take(new, axis=0) for name, values in state.items()}

        every, after = np.concatenate(places), np.concatenate(successors).T
        shortening = np.zeros(lost, np.uint8)
        is_open = distances.take(every) != 0
        for distance in range(1, UNREACHABLE):
            every, after = every[is_open], after.compress(is_open, axis=1)
            bits = ((distances.take(after) < distance) * BITS[:, None]).sum(axis=0, dtype=np.uint8)
            if (is_open := bits == 0).all():
                break
            distances[every[~is_open]] = distance
            shortening[every] = bits
        situations["distances"] = distances[:-1].reshape(count, each)
        situations["shortening"] = shortening.reshape(count, each)
        situations["layouts"] = known

    def _numbered(self, state: State, before: Indices, known: Hashes) -> Indices:
        """Each row's layout, as a place in the flattened `known`, to which new ones are added."""
        hashes = self._hashes(state)
        layouts = before.copy()
        rows = np.flatnonzero((known.take(before) != hashes) & ~state["is_lost"])
        while len(rows):
            maps = before[rows] // self.layers
            theirs = known.take(maps, axis=0)
            fits = (theirs == hashes[rows, None]) | (theirs == 0)
            layouts[rows] = found = maps * self.layers + fits.argmax(axis=1)
            if not fits.any(axis=1).all():
                raise InputError(
                    f"the tiles of a map of {self.maze.name} can lie in over {self.layers} ways;"
                    f" give the level `max_layouts = {2 * self.layers}`, or let less of it change"
                )
            known.flat[found] = hashes[rows]  # Of several new ones of a map, one gets its turn.
            rows = rows[known.take(found) != hashes[rows]]
        return layouts

    # What the experts do.

    def places(self, situations: Situations, rows: Indices) -> Indices:
        return np.asarray(situations["position"][rows] + self.area * situations["layout"][rows])

    def distances(self, situations: Situations, rows: Indices) -> Indices:
        return np.where(
            situations["is_lost"][rows], UNREACHABLE, super().distances(situations, rows)
        )

    def shortens(self, situations: Situations, rows: Indices) -> Mask:
        bits = situations["shortening"][rows, self.places(situations, rows)]
        return np.asarray(bits[:, None] & BITS != 0)

    def route(self, situations: Situations, rows: Indices) -> Tokens:
        """As much of a shortest way as an utterance holds. It goes straight on where it can."""
        space = self.geometry.space
        limits = (space.max_steps, space.max_segments)
        most_steps, most_segments = (self.longest,) * 2 if self._names_goals else limits
        moves = np.zeros((len(rows), self.longest), np.int32)
        state, places = self._state(situations, rows), self.places(situations, rows)
        going = np.arange(len(rows))
        last = np.full(len(rows), -1)
        steps, segments = np.zeros((2, len(rows)), np.intp)
        for number in range(self.longest):
            is_straight = last[:, None] == np.arange(len(MOVES))
            fits = np.where(
                is_straight, steps[:, None] < most_steps, segments[:, None] < most_segments
            )
            fits &= situations["shortening"][rows[going], places][:, None] & BITS != 0
            kept = np.flatnonzero(fits.any(axis=1))
            if not len(kept):
                break
            move = (fits * (1 + is_straight)).argmax(axis=1)
            steps, segments = (1 + steps * (move == last))[kept], (segments + (move != last))[kept]
            going, last, state = going[kept], move[kept], self._state(state, kept)
            moves[going, number] = FIRST_SYMBOL + last
            self._play(state, moves[going, number])
            layouts = self._layouts(state, situations["layouts"][rows[going]])
            places = layouts * self.area + state["position"]
        return moves

    way = route

    def plan(self, situations: Situations, rows: Indices, reports: Tokens) -> Tokens:
        situations["made_before"][rows] = situations["moves"][rows]
        return super().plan(situations, rows, reports)

    def remainder(self, situations: Situations, rows: Indices, targets: Tokens) -> Tokens:
        """The rest of the target or, after any other move, a new route."""
        ahead = np.arange(self.longest + 1)
        before = situations["made_before"][rows, None]
        done = situations["moves"][rows, None] - before
        walked = situations["made"][rows[:, None], before + ahead] * (ahead < done)
        rest = np.take_along_axis(widen(targets, 2 * len(ahead)), done + ahead[:-1], axis=1)
        (strayed,) = (common_prefixes(walked, targets) < done[:, 0]).nonzero()
        rest[strayed] = self.route(situations, rows[strayed])
        return rest
