"""The built-in `Policy`. It gets the shapes of what it sees, and knows nothing of any world."""

from collections.abc import Mapping, Sequence
from math import gcd, prod, sqrt
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from brica_env.core.state import END, FIRST_ACTION

from .grid_planner import GridPlanner, Plan
from .items import ItemEncoder, Pointer, two_layers, usual_encoder
from .policy import COUNTERS, Extras, Observation, Policy

PATCH, PATCH_FEATURES = 8, 12
"""An image becomes a grid of patches, each at least this many pixels wide."""
SMALL_VIEW = 25
"""In a view of no more cells than this, a Listener has no route to find."""
PHRASE = 5
MAX_SHORTCUT = 10**6
"""The shortcut's weights grow as the product of two vocabularies, so large ones go without."""
_TALKING = {
    "lr": 0.012,
    "weight_decay": 0.3,
    "gumbel_temperature": 1.0,
    "positive_signalling": 0.01,
}


class RecurrentPolicy(Policy):
    """It reads its observation as a turn begins, and then a GRU takes the turn's steps.

    Reading gives a draft, with logits for every position of the turn. At each step the GRU gets the
    draft's position and its own last symbol, and corrects the draft. A Listener's GRU also gets
    what is in view, and attends to the words. Each part with three axes is a grid, and goes through
    a `GridPlanner`: a Speaker's once a turn, and a Listener's at every step. A user's items go
    through `new_encoder`, and a Listener picks among candidates in one step. With several
    exchanges, a Listener adds up its readings.

    `hidden` is the size of the GRU, and `width` that of the layer that reads.
    """

    any_candidates = True
    preset: ClassVar[Mapping[str, Any]] = {
        "hidden": 32,
        "imitation": {"lr": 0.008, "weight_decay": 0.1},
        "reward": {"lr": 0.005, "weight_decay": 0.1},
        "gumbel": _TALKING,
        "autoencoder": _TALKING,
    }

    def __init__(
        self,
        shapes: Mapping[str, tuple[int, ...]],
        actions: int,
        hidden: int,
        role: str,
        sample: Tensor | None = None,
        width: int = 128,
    ) -> None:
        super().__init__()
        self.is_speaker = role == "speaker"
        self.eye = self.pointer = self.patches = self.shortcut = self.view = self.attention = None
        eye = None
        if sample is not None and shapes.keys() & {"item", "candidates"}:
            eye = ItemEncoder(self.new_encoder(sample), sample, is_picture=sample.ndim == 4)
        if "candidates" in shapes and "report" not in shapes:
            size = eye.size if eye else prod(shapes["candidates"][1:])
            self.pointer = Pointer(eye, size, prod(shapes["utterance"]), 2 * hidden, 2 * width)
            return
        self.eye = eye
        self.adds_up = "exchanges" in shapes and not self.is_speaker
        self.seen_item = "item" if self.is_speaker else "candidates"
        self.query = nn.Linear(hidden, eye.size) if eye and "candidates" in shapes else None

        # A Listener's report is a turn of its own, whose positions follow those of its walk.
        self.own = "utterance" if self.is_speaker else "trajectory"
        self.limit, symbols = shapes[self.own]
        self.positions = self.limit + shapes.get("report", [0])[0] * (not self.is_speaker)
        unread = {*COUNTERS, self.own, self.seen_item * bool(eye), "report" * (not self.is_speaker)}
        grids = {name: s for name, s in shapes.items() if len(s) == 3 and name not in unread}
        self.grids = list(grids)
        self.given = [name for name in shapes if name not in {*unread, *grids}]
        given = sum(prod(shapes[name]) for name in self.given)
        if "image" in grids:
            height, across, _ = grids["image"]
            side = gcd(height, across)
            patch = next(size for size in range(PATCH, side + 1) if side % size == 0)
            self.patches = nn.Conv2d(3, PATCH_FEATURES, patch, stride=patch, bias=False)
            grids["image"] = height // patch, across // patch, PATCH_FEATURES

        longest, moves = shapes["trajectory"]
        window = 5 if "report" in shapes else 1
        planners = {}
        for nth, shape in enumerate(grids.values()):
            if self.is_speaker:
                length = min(longest, shape[0] + shape[1])
                planners[str(nth)] = GridPlanner(shape, given, length, moves, window=window)
            elif shape[0] * shape[1] > SMALL_VIEW:
                planners[str(nth)] = GridPlanner(shape, given, 1, actions, egocentric=True)
        self.planners: Any = nn.ModuleDict(planners)
        planned = sum(planner.size for planner in planners.values())
        seen = sum(map(prod, grids.values()))

        known = given + (eye.size if eye else 0) + planned * self.is_speaker
        self.read = nn.Sequential(nn.Linear(known + seen, width), nn.LayerNorm(width), nn.ReLU())
        self.summary = nn.Linear(width, hidden)
        self.draft = nn.Linear(width, self.positions * actions)
        if known * self.positions * actions <= MAX_SHORTCUT:
            # A hidden layer soon stops reading what has not paid yet, such as a path's last moves.
            self.shortcut = nn.Linear(known, self.positions * actions, bias=False)
        if not self.is_speaker:
            self.attention = WordAttention(shapes["utterance"], hidden, actions)
            if in_view := given - prod(shapes["utterance"]) + planned + seen:
                self.view = nn.Linear(in_view, hidden)
        self.position = nn.Embedding(self.positions, hidden)
        nn.init.normal_(self.position.weight, std=0.2)
        self.step = nn.Linear(actions + symbols, hidden, bias=False)
        self.gru = nn.GRUCell(hidden, hidden)
        self.out = nn.Linear(hidden, actions + 1)
        self.out.bias.data[END] -= 2 * self.is_speaker  # Silence would teach nothing.
        # The memory is the GRU's state and the reading: a summary, the draft, and either the
        # Speaker's guess at the next move or the Listener's keys.
        kept = self.attention.size if self.attention else moves * bool(grids)
        self._sizes = [hidden, self.positions * actions, kept]
        self.memory_size = hidden + sum(self._sizes)

    def new_encoder(self, sample: Tensor) -> nn.Module:
        """What a role sees a user's items through. Override it to bring your own.

        Args:
            sample: Some training items, as the encoder gets them: [items, features] or, for
                pictures, [items, channels, height, width]. Bytes have become numbers from 0 to 1.

        Returns:
            A module that gives some numbers for each item. `requires_grad_(False)` freezes it.
        """
        return usual_encoder(sample, is_picture=sample.ndim == 4)

    def forward(self, observation: Observation, memory: Tensor) -> Any:
        if self.pointer:
            return *self.pointer(observation), memory, {}
        state, readings = memory.split([self.gru.hidden_size, sum(self._sizes)], dim=1)
        positions, is_start = self._positions(observation)
        if len(starts := is_start.nonzero()[:, 0]):
            write = readings.index_add if self.adds_up else readings.index_copy
            readings = write(0, starts, self._read(observation.take(starts)))
        turns = torch.arange(len(memory), device=memory.device)
        logits, values, state, extras = self._steps(
            observation, [len(memory)], state, readings, turns, positions
        )
        return logits, values, torch.cat([state, readings], dim=1), extras

    def unroll(self, observation: Observation, sizes: Sequence[int]) -> Any:
        if self.pointer:
            return *self.pointer(observation), {}
        positions, is_start = self._positions(observation)
        readings = self._read(observation.take(is_start.nonzero()[:, 0]))
        turns = list(((is_start.cumsum(dim=0) - 1) * is_start).split(list(sizes)))
        for time in range(1, len(sizes)):  # A step that starts no turn is in its episode's latest.
            before = turns[time - 1][: sizes[time]]
            turns[time] = torch.maximum(turns[time], before)
            if self.adds_up and (is_new := turns[time] != before).any():
                readings = readings.index_add(0, turns[time][is_new], readings[before[is_new]])
        state = readings.new_zeros(sizes[0], self.gru.hidden_size)
        logits, values, _, extras = self._steps(
            observation, sizes, state, readings, torch.cat(turns), positions
        )
        return logits, values, extras

    def locate(self, observation: Observation) -> Tensor | None:
        if not self.grids:
            return None
        planner: GridPlanner = self.planners["0"]
        return planner.judge(self._grids(observation)[0], self._given(observation))[0]

    def plans(self, observation: Observation) -> list[Plan]:
        return self._plans(self._grids(observation), self._given(observation))

    def _plans(self, grids: list[Tensor], given: Tensor) -> list[Plan]:
        return [planner(grids[int(nth)], given) for nth, planner in self.planners.items()]

    def _positions(self, observation: Observation) -> tuple[Tensor, Tensor]:
        """Each step's position in the draft, and whether it starts a turn."""
        positions = observation.ids("steps")[:, 0]
        if self.positions > self.limit:
            left = observation.ids("report_steps")[:, 0]
            positions = torch.where(left > 0, self.positions - left, positions)
        return positions, (positions == 0) | (positions == self.limit)

    def _given(self, observation: Observation) -> Tensor:
        return torch.cat([observation[name].flatten(1) for name in self.given], dim=1)

    def _grids(self, observation: Observation) -> list[Tensor]:
        grids = [observation[name] for name in self.grids]
        if self.patches:
            nth = self.grids.index("image")
            grids[nth] = self.patches(grids[nth].movedim(3, 1)).relu().movedim(1, 3)
        return grids

    def _items(self, observation: Observation) -> Tensor:
        """[rows, items, features]: the Speaker's one item, or the Listener's candidates."""
        assert self.eye
        codes, places = observation.encoded(self.seen_item, self.eye)
        return codes.index_select(0, places.flatten()).view(*places.shape, -1)

    def _read(self, turns: Observation) -> Tensor:
        """The readings of some turns that begin."""
        given, grids = self._given(turns), self._grids(turns)
        parts = [given]
        if self.eye:
            parts.append(self._items(turns).mean(dim=1))
        if self.attention:
            kept = self.attention.keys(turns["utterance"])
        else:
            plans = self._plans(grids, given)
            parts += [plan.features for plan in plans]
            kept = sum((plan.logits for plan in plans), given.new_zeros(len(given), self._sizes[2]))
        known = torch.cat(parts, dim=1)
        # A Speaker's words should be about what it has worked out, more than about the raw map.
        seen = [_flat(grid) * (0.3 if self.is_speaker else 1) for grid in grids]
        read = self.read(torch.cat([known, *seen], dim=1))
        draft = self.draft(read)
        if self.shortcut:
            draft = draft + (self.eye.gain if self.eye else 2) * self.shortcut(known)
        # At its full size, the summary would saturate the GRU before that has learned to count.
        return torch.cat([0.2 * self.summary(read), draft, kept], dim=1)

    def _steps(
        self,
        observation: Observation,
        sizes: Sequence[int],
        state: Tensor,
        readings: Tensor,
        turns: Tensor,
        positions: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Extras]:
        """Logits, values, the last state and extras. `turns` has each step's row of `readings`."""
        summaries, drafts, kept = readings.split(self._sizes, dim=1)
        slots = turns * self.positions + positions
        logits = drafts.reshape(len(readings) * self.positions, -1).index_select(0, slots)
        last = observation.symbol(self.own, positions.clamp(max=self.limit) - 1)
        inputs = self.step(torch.cat([logits.softmax(dim=1), last], dim=1))
        inputs = inputs + summaries.index_select(0, turns) + self.position(positions)
        if self.view:
            grids = self._grids(observation)
            plans = self._plans(grids, self._given(observation)) if self.planners else []
            others = [observation[name].flatten(1) for name in self.given if name != "utterance"]
            in_view = [*others, *map(_flat, grids), *(plan.features for plan in plans)]
            inputs = inputs + self.view(torch.cat(in_view, dim=1))
            logits = sum((plan.logits for plan in plans), logits)

        states = []
        for own in inputs.relu().split(list(sizes)):
            state = self.gru(own, state[: len(own)])
            states.append(state)
        every = torch.cat(states)
        outputs = self.out(every)
        logits = logits + 0.3 * outputs[:, :-1]
        if self.attention:
            logits = logits + self.attention(every, kept, turns, positions * (len(sizes) > 1))
        if self.query:  # A Listener that has asked about its candidates points at one.
            scores = (self._items(observation) @ self.query(every)[..., None])[..., 0]
            padding = FIRST_ACTION, logits.shape[1] - FIRST_ACTION - scores.shape[1]
            logits = logits + nn.functional.pad(scores, padding) * (positions < self.limit)[:, None]
        extras = {"next_move": kept[turns]} if self.is_speaker and self.grids else {}
        return logits, outputs[:, -1], state, extras


class WordAttention(nn.Module):
    """Dot-product attention over phrases, which finds the words of the next move in any order."""

    def __init__(self, utterance: tuple[int, ...], hidden: int, actions: int) -> None:
        super().__init__()
        self.size = utterance[0] * hidden
        self.phrases = nn.Conv1d(utterance[1], hidden, PHRASE, padding="same")
        self.query = nn.Linear(hidden, hidden)
        self.out = two_layers(2 * hidden, 2 * hidden, actions)

    def keys(self, words: Tensor) -> Tensor:
        """[turns, size], of [turns, positions, words]."""
        keys: Tensor = self.phrases(words.mT).mT.flatten(1)
        return keys

    def forward(self, states: Tensor, keys: Tensor, turns: Tensor, positions: Tensor) -> Tensor:
        """Logits for each step. No two steps have the same turn and position."""
        keys = keys.unflatten(1, (-1, states.shape[1]))
        longest = int(positions.max()) + 1
        slots = turns * longest + positions
        queries = states.new_zeros(len(keys) * longest, states.shape[1])
        queries = queries.index_copy(0, slots, self.query(states)).view(len(keys), longest, -1)
        heard = ((queries @ keys.mT).softmax(dim=2) @ keys).flatten(0, 1).index_select(0, slots)
        logits: Tensor = self.out(torch.cat([states, heard], dim=1))
        return logits


def _flat(grid: Tensor) -> Tensor:
    """A grid as a vector, scaled so that a large one does not drown the rest."""
    return grid.flatten(1) * (3 / sqrt(grid.shape[1] * grid.shape[2]))
