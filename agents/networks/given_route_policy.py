"""The built-in policy of release 0.3.0, for the agents that it stored, and for `given_routes`.

It is given the game, and in a maze the meaning of the flags or the maze's own search.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from brica_env import GameSpec
from brica_env.core.game import Game
from brica_env.core.state import END, FIRST_ACTION
from brica_env.errors import InputError
from brica_env.worlds.grounded.states import RESERVED
from brica_env.worlds.items.game import ItemsGame
from brica_env.worlds.maze.game import MazeGame
from brica_env.worlds.reconstruction import SHORT_TARGET

from .given_routes import Homing, Planner, RouteFinder, feature_names
from .items import ItemEncoder, Pointer, usual_encoder
from .policy import Observation, Policy, plain_rules, training_sample
from .recurrent_policy import RecurrentPolicy

Shapes = Mapping[str, tuple[int, ...]]
FORMER_BETAS = (0.9, 0.95)
PIXEL_FEATURES = 12
STRETCH = 12
SHORTCUT_GAIN = 2.0
MAX_SHORTCUT = 10**6
"""The shortcut's weights grow as the product of two vocabularies, so large ones go without."""


class GivenRoutePolicy(Policy):
    """It reads what it is given once a turn, and then an LSTM takes the turn's steps.

    Reading gives a summary, and a draft with logits for every place of the turn. At each step the
    LSTM gets the summary, the draft's place, its own last symbol and what is in view, and corrects
    the draft. The Speaker reads its target, or what it perceives. It reads a map through a
    `Planner` or, where tiles do more than block, a `RouteFinder`. The Listener reads the words, and
    finds the way to named objects by `Homing`. What has been read is kept in the memory, beside the
    LSTM's state. A user's items go through `new_encoder`, and the Listener picks among them in one
    step.

    `hidden` is the size of the LSTM, and `width` that of the layer that reads.
    """

    any_candidates = True

    def __init__(
        self,
        shapes: Shapes,
        actions: int,
        hidden: int,
        role: str,
        game: GameSpec,
        width: int = 256,
    ) -> None:
        Policy.__init__(self)  # See `with_given_routes`.
        is_speaker = role == "speaker"
        self.actions = actions
        self.own, self.given = ("utterance", "trajectory")[:: 1 if is_speaker else -1]
        self.places = 1 if "candidates" in shapes else shapes[self.own][0]
        self.side = 0
        self.tiles = self.round = self.candidate = self.shortcut = None
        self.view: nn.Linear | None = None
        self.last_report: nn.Linear | None = None
        self.planner: Planner | None = None
        self.route_finder: RouteFinder | None = None
        self.homing: Homing | None = None
        self.eye: ItemEncoder | None = None
        self.pointer: Pointer | None = None
        self.others = [name for name in shapes if name not in RESERVED]
        self.reads = [self.given]
        read_size = prod(shapes[self.given])
        is_plain_maze = False
        if "round" in shapes:
            rules = plain_rules(game)
            features = 0
            if isinstance(rules, ItemsGame) and is_speaker:
                self.eye = self._new_eye(rules)
            elif isinstance(rules, ItemsGame) and "candidates" in shapes:
                eye = self._new_eye(rules)
                self.pointer = Pointer(eye, eye.size, read_size, hidden, width)
                return
            if isinstance(rules, MazeGame):
                is_plain_maze = rules.world.is_plain
                rows, columns = rules.world.shape
                if rows != columns or rules.world.has_mechanics:
                    raise InputError(
                        "`given_routes` needs square maps without `after_move`; leave it out"
                    )
                self.side = rows if is_speaker else rules.world.view
                features = shapes["cells"][2] if "cells" in shapes else PIXEL_FEATURES
            if "image" in shapes:
                tile = shapes["image"][0] // self.side
                self.tiles = nn.Conv2d(3, features, tile, stride=tile)
            if is_speaker:
                read_size = self._prepare_to_speak(rules, shapes, features)
            else:
                self._prepare_to_listen(rules, shapes, self.side**2 * features, hidden, width)
            self.round = nn.Linear(1, hidden, bias=False)
        self.read = _reader(read_size, width)
        self.summary = nn.Linear(width, hidden)
        if "candidates" in shapes:
            self.candidate = nn.Linear(prod(shapes["candidates"][1:]), width)
        else:
            self.draft = nn.Linear(width, self.places * actions)
        is_small = read_size * self.places * actions <= MAX_SHORTCUT
        if is_small and not (is_plain_maze or self.candidate or self.homing):
            # A hidden layer soon stops reading what has not paid yet, such as a path's last moves.
            self.shortcut = nn.Linear(read_size, self.places * actions, bias=False)
        self.from_draft = nn.Linear(actions, hidden, bias=False)
        self.last = nn.Embedding(len(game.built_language.vocabulary), hidden)
        self.step = nn.Embedding(self.places + 1, hidden)
        for embedding in (self.last, self.step):
            nn.init.normal_(embedding.weight, std=0.2)
        self.lstm = nn.LSTM(hidden, hidden)
        self.out = nn.Linear(hidden, actions + 1)
        with torch.no_grad():  # A turn that ends at once says nothing, and so teaches nothing.
            self.out.bias[END] -= 2 * is_speaker
        belief_size = self.planner.belief_size if self.planner else 0
        self._sizes = [hidden, hidden, 1, hidden, self.places * actions, belief_size]
        self.memory_size = sum(self._sizes)

    def new_encoder(self, sample: Tensor) -> nn.Module:
        return usual_encoder(sample, is_picture=sample.ndim == 4)

    def _new_eye(self, rules: ItemsGame) -> ItemEncoder:
        sample = training_sample(rules)
        return ItemEncoder(self.new_encoder(sample), sample, rules.world.items.is_picture)

    def _prepare_to_speak(self, rules: Game, shapes: Shapes, features: int) -> int:
        """Add what finds a route, if the Speaker can see one. Returns the size of what it reads."""
        if self.eye:
            self.reads = []
            return self.eye.size
        self.reads = [name for name in ("report", *self.others) if name in shapes]
        size = sum(prod(shapes[name]) for name in self.reads)
        if not isinstance(rules, MazeGame) or rules.world.names_goals:
            return size
        maze = rules.world
        report_size = prod(shapes.get("report", [0]))
        if "cells" in shapes and not (maze.is_plain or maze.two_way):
            self.route_finder = RouteFinder(rules, report_size)
            self.reads = []
            return self.route_finder.size
        names = feature_names(maze.tile_set) if "cells" in shapes else [""] * features
        moves = shapes["trajectory"][0]
        self.planner = Planner(self.side, names, moves, report_size, maze.view // 2)
        return self.planner.size + size

    def _prepare_to_listen(
        self, rules: Game, shapes: Shapes, cells_size: int, hidden: int, width: int
    ) -> None:
        """Add what takes in the view, and what reports."""
        view_size = cells_size + sum(prod(shapes[name]) for name in self.others)
        if view_size:
            self.view = nn.Linear(view_size, hidden)
            self.changed = nn.Linear(1, hidden, bias=False)
            self.register_buffer("hash", torch.rand(view_size))
        if isinstance(rules, MazeGame) and rules.world.names_goals and "cells" in shapes:
            self.homing = Homing(rules, 2 * hidden)
        if view_size and "report" in shapes:
            self.last_report = nn.Linear(prod(shapes["report"]) + 1, hidden, bias=False)
            self.draft_report = _reader(view_size, width // 2)
            self.draft_report.append(nn.Linear(width // 2, shapes["report"][0] * self.actions))
            self.out_report = nn.Linear(hidden, self.actions)
            self.out_report.bias.data[END] -= 2

    def forward(self, observation: Observation, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self.pointer:
            logits, values = self.pointer(observation)
            return logits, values, memory
        state, cell, seen, *kept = torch.split(memory, self._sizes, dim=1)
        starts = (observation.ids("steps")[:, 0] == 0).nonzero()[:, 0]
        if len(starts):
            fresh = self._read(observation.take(starts), kept[2][starts])
            kept = [old.index_copy(0, starts, new) for old, new in zip(kept, fresh, strict=True)]
        rows = torch.arange(len(memory), device=memory.device)
        inputs, draft, sees = self._inputs(observation, kept[0], kept[1], rows)
        if self.view:
            inputs = inputs + self.changed(_differs(sees, seen))
        before = state[None].contiguous(), cell[None].contiguous()
        (state,), (cell,) = self.lstm(inputs.relu()[None], before)[1]
        logits, values = self._outputs(observation, state, inputs, draft)
        return logits, values, torch.cat([state, cell, sees, *kept], dim=1)

    def unroll(self, observation: Observation, sizes: Sequence[int]) -> tuple[Tensor, Tensor]:
        if self.pointer:
            logits, values = self.pointer(observation)
            return logits, values
        counts = torch.tensor(sizes)
        is_step = (torch.arange(sizes[0]) < counts[:, None]).to(observation.device)
        is_start = observation.ids("steps")[:, 0] == 0
        starts = is_start.nonzero()[:, 0]
        # For each step, the number of the reading that it follows, and that of the step before.
        numbers = torch.full(is_step.shape, -1, device=observation.device)
        numbers[is_step] = torch.where(is_start, is_start.cumsum(0) - 1, -1)
        latest = numbers.cummax(dim=0).values
        earlier = functional.pad(latest, (0, 0, 1, -1), value=-1)[is_step][starts]
        summaries, drafts = self._read_all(observation.take(starts), earlier)
        inputs, draft, sees = self._inputs(observation, summaries, drafts, latest[is_step])
        if self.view:
            seen = sees.new_zeros(is_step.shape).masked_scatter(is_step, sees)
            before = functional.pad(seen, (0, 0, 1, -1))[is_step][:, None]
            inputs = inputs + self.changed(_differs(sees, before))
        states = self._run_lstm(inputs.relu(), sizes, is_step)
        return self._outputs(observation, states, inputs, draft)

    def locate(self, observation: Observation) -> Tensor | None:
        if self.route_finder:
            return self.route_finder.locate(observation)
        if not (self.planner and self.planner.belief_size):
            return None
        report = observation["report"].flatten(1)
        no_belief = report.new_zeros(len(report), self.planner.belief_size)
        return self.planner.locate(self._cells(observation), report, no_belief)

    def _run_lstm(self, inputs: Tensor, sizes: Sequence[int], is_step: Tensor) -> Tensor:
        """On a CPU, a few padded stretches of time are twice as fast as a `PackedSequence`."""
        states = []
        carried = None
        done = 0
        for start in range(0, len(sizes), STRETCH):
            rows = sizes[start]
            is_filled = is_step[start : start + STRETCH, :rows]
            filled = is_filled.flatten().nonzero()[:, 0]
            padded = inputs.new_zeros(is_filled.numel(), inputs.shape[1])
            padded = padded.index_copy(0, filled, inputs[done : done + len(filled)])
            carried = carried and tuple(part[:, :rows].contiguous() for part in carried)
            outputs, carried = self.lstm(padded.view(*is_filled.shape, -1), carried)
            states.append(outputs.flatten(0, 1).index_select(0, filled))
            done += len(filled)
        return torch.cat(states)

    def _read_all(self, turns: Observation, earlier: Tensor) -> tuple[Tensor, Tensor]:
        """The readings of many turns. A belief passes from each one's `earlier` turn, if any."""
        beliefs = torch.zeros(len(earlier) + 1, self._sizes[-1], device=earlier.device)
        if not self._sizes[-1]:
            return self._read(turns, beliefs[:-1])[:2]
        rounds = turns.ids("round")[:, 0]
        readings = []
        for number in sorted(set(rounds.tolist())):
            rows = (rounds == number).nonzero()[:, 0]
            readings.append(self._read(turns.take(rows), beliefs[earlier[rows]]))
            beliefs = beliefs.index_copy(0, rows, readings[-1][2])
        order = rounds.argsort(stable=True).argsort()
        summaries, drafts, _ = (torch.cat(parts)[order] for parts in zip(*readings, strict=True))
        return summaries, drafts

    def _read(self, turns: Observation, belief: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The summary, the draft and the belief of turns that begin."""
        parts = [turns[name].flatten(1) for name in self.reads]
        if self.planner:
            report = parts[0] if "report" in turns else None
            route, belief = self.planner(self._cells(turns), report, belief)
            parts.insert(0, route)
        if self.route_finder:
            parts.append(self.route_finder(turns))
        if self.eye:
            codes, places = turns.encoded("item", self.eye)
            parts.append(codes.index_select(0, places[:, 0]))
        given = _joined(parts)
        read = self.read(given)
        if self.candidate:
            matches = (self.candidate(turns["candidates"].flatten(2)) @ read[..., None])[..., 0]
            return self.summary(read), functional.pad(matches, (FIRST_ACTION, 0)), belief
        draft = self.draft(read)
        if self.shortcut:
            draft = draft + (self.eye.gain if self.eye else SHORTCUT_GAIN) * self.shortcut(given)
        return self.summary(read), draft, belief

    def _cells(self, observation: Observation) -> Tensor:
        """[rows, cells, features]."""
        if self.tiles:
            features: Tensor = self.tiles(observation["image"].permute(0, 3, 1, 2))
            return features.flatten(2).mT
        return observation["cells"].flatten(1, 2)

    def _in_view(self, observation: Observation) -> Tensor:
        """[rows, features] of all that the Listener perceives."""
        cells = [self._cells(observation)] if self.side else []
        others = [observation[name] for name in self.others]
        return _joined([part.flatten(1) for part in cells + others])

    def _inputs(
        self, observation: Observation, summaries: Tensor, drafts: Tensor, readings: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For each step: the LSTM's input, the draft's logits, and a hash of what is in view."""
        steps = observation.ids("steps")[:, 0]
        own = observation.ids(self.own)
        last = own.gather(1, ((own != 0).sum(dim=1, keepdim=True) - 1).clamp(min=0))[:, 0]
        draft = drafts.reshape(-1, self.actions).index_select(0, readings * self.places + steps)
        inputs = summaries.index_select(0, readings) + self.from_draft(draft.softmax(dim=1))
        inputs = inputs + self.last(last) + self.step(steps)
        sees = inputs.new_zeros(len(inputs), 1)
        if self.round:
            inputs = inputs + self.round(observation["round"])
        if self.view:
            in_view = self._in_view(observation)
            inputs = inputs + self.view(in_view)
            sees = in_view.detach() @ self.get_buffer("hash")[:, None]
        if self.last_report:
            report = torch.cat([observation["report"].flatten(1), observation["report_steps"]], 1)
            inputs = inputs + self.last_report(report)
        return inputs, draft, sees

    def _outputs(
        self, observation: Observation, states: Tensor, inputs: Tensor, draft: Tensor
    ) -> tuple[Tensor, Tensor]:
        outputs = self.out(states)
        logits = outputs[:, :-1] + draft
        if self.homing:
            thoughts = torch.cat([states, inputs], dim=1)
            logits = outputs[:, :-1] + self.homing(observation, thoughts, self.actions)
        if self.last_report:
            left = observation.ids("report_steps")[:, 0]
            rows = left.nonzero()[:, 0]
            drafts = self.draft_report(self._in_view(observation.take(rows)))
            draft = torch.unflatten(drafts, 1, (-1, self.actions))[
                torch.arange(len(rows)), left[rows] - 1
            ]
            logits = logits.index_copy(0, rows, self.out_report(states[rows]) + draft)
        return logits, outputs[:, -1]


def with_given_routes(architecture: type[RecurrentPolicy]) -> type[Policy]:
    """The class as it was in 0.3.0. A user's subclass is put on top of the former network."""
    if architecture is RecurrentPolicy:
        return GivenRoutePolicy
    between = type("Between", (GivenRoutePolicy, RecurrentPolicy), {})
    return type(architecture.__name__, (architecture, between), {})


def former_preset(rules: Game, way: str) -> dict[str, Any]:
    """Where the presets of 0.3.0, which were fitted to this network, differ from today's."""
    is_taught = way == "imitation"
    preset: dict[str, Any] = {"weight_decay": 0.0, "hidden": 32, "lr": 0.012}
    if way == "gumbel":
        preset |= {"gumbel_temperature": 1.0, "positive_signalling": 0.0}
    if isinstance(rules, ItemsGame) and not is_taught:
        relaxed = {"gumbel_temperature": 3.0} if way == "gumbel" else {}
        preset |= {"hidden": 64, "lr": 0.003, "positive_signalling": 0.1, **relaxed}
    elif not rules.lists_meanings:
        is_plain = isinstance(rules, MazeGame) and rules.world.is_plain
        updates = 20 if is_taught else 40 if is_plain and not rules.is_two_way else 80
        preset |= {"hidden": 64, "lr": 0.006, "updates_an_epoch": updates, "teacher_forcing": 0.9}
        preset |= {"positive_signalling": 0.03} if way == "gumbel" and not is_plain else {}
    elif way == "gumbel" and rules.moves.limit > SHORT_TARGET:
        preset["updates_an_epoch"] = 150
    return preset | ({"lr": 0.003} if way == "reward" else {})


def _reader(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU())


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)


def _differs(hashes: Tensor, others: Tensor) -> Tensor:
    """Whether the view has changed, which tells a Listener that its move did not fail."""
    return ((hashes - others).abs() > 1e-3).float()
