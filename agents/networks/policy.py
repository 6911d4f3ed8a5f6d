"""The interface of a network that perceives and remembers, and what it is shown."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from brica_env import GameSpec
from brica_env.arrays import Indices
from brica_env.core.game import Game, View
from brica_env.core.make import make_game
from brica_env.core.observations import Pixels, TokenIds, encoder_for
from brica_env.core.parts import Cells, Count, ItemViews, Numbers, OwnRole, Symbols, Things
from brica_env.core.state import REPORT, SPEAKER
from brica_env.errors import InputError
from brica_env.worlds.items.game import ItemsGame

from .grid_planner import Plan

Encoder = Callable[[Tensor], Tensor]
Extras = dict[str, Tensor]
"""By name, further outputs with a row for each step, for an auxiliary loss."""
COUNTERS = ("role", "my_turn", "steps", "report_steps", "round")
"""The parts of an observation that only say where the episode stands."""


class Policy(torch.nn.Module):
    """A network that plays one role step by step, on what that role sees.

    A subclass takes `shapes`, `actions` and `hidden`, and any further options as keywords. `shapes`
    has the shape of each part of an observation, by name, and `actions` is their number. If the
    constructor has a keyword `role` or `game`, it is given the role's name or the `GameSpec`. A
    keyword `sample` is given some training items in a world of items, and otherwise None.

    Attributes:
        memory_size: The floats that it remembers from step to step. Each episode starts with zeros.
        roles: Those that it can serve. Each role gets a network of its own.
        extra_heads: The names of its layers that `forward` does not use, for a loss of your own.
        preset: Settings of `Config` that suit it, such as `lr`. They replace the game's defaults.
            A dict under "imitation", "gumbel", "autoencoder" or "reward" holds for that way alone.
        any_candidates: Whether it can pick among any number of items, with a logit for each.
    """

    memory_size: int = 0
    roles: ClassVar[tuple[str, ...]] = ("speaker", "listener")
    extra_heads: ClassVar[tuple[str, ...]] = ()
    preset: ClassVar[Mapping[str, Any]] = {}
    any_candidates: ClassVar[bool] = False

    def forward(
        self, observation: "Observation", memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor] | tuple[Tensor, Tensor, Tensor, Extras]:
        """One step of some episodes.

        Args:
            observation: By name, [rows, ...] floats: the parts of `observation="dict"`.
            memory: [rows, memory_size].

        Returns:
            [rows, actions] logits, [rows] estimates of the return, and the new memory. A dict of
            [rows, ...] `extras` may follow, which an `auxiliary_loss` gets as `batch.extras`. Where
            the Listener is supervised, [rows, moves] logits under "next_move" are trained on its
            right moves.
        """
        raise NotImplementedError(f"{type(self).__name__} must define forward(observation, memory)")

    def locate(self, observation: "Observation") -> Tensor | None:
        """Optional, for a maze's Speaker: [rows, cells] logits of the cell that a report tells.

        That is the Listener's cell with `two_way`, and the goal where the Listener is told that.
        Where the Listener is supervised, these logits are trained on the right cell.
        """
        return None

    def plans(self, observation: "Observation") -> list[Plan]:
        """Optional: what its `GridPlanner`s make of each grid of an observation.

        Under the autoencoder, a Speaker's words then describe these routes, and not the grids.
        """
        return []

    def unroll(
        self, observation: "Observation", sizes: Sequence[int]
    ) -> tuple[Tensor, Tensor] | tuple[Tensor, Tensor, Extras]:
        """The logits, values and any extras of whole episodes. A subclass may have a faster way.

        The steps are in the order of torch's `PackedSequence`: `sizes[0]` first steps, then
        `sizes[1]` second steps, and so on, with the longest episode first each time.
        """
        memory = torch.zeros(sizes[0], self.memory_size, device=observation.device)
        logits = []
        values = []
        extras = []
        for rows in torch.split(torch.arange(sum(sizes), device=observation.device), list(sizes)):
            step_logits, step_values, memory, *own = self(
                observation.take(rows), memory[: len(rows)]
            )
            extras += own
            logits.append(step_logits)
            values.append(step_values)
        if not extras:
            return torch.cat(logits), torch.cat(values)
        joined = {name: torch.cat([step[name] for step in extras]) for name in extras[0]}
        return torch.cat(logits), torch.cat(values), joined


def plain_rules(game: GameSpec) -> Game:
    """The rules of a game for a turn on its own, which has no channel and is not paid."""
    quiet: dict[str, Any] = {"deletion": 0, "substitution": 0, "length_weights": None}
    return make_game(replace(game.without_code(), split="train", reward="sparse", **quiet))


def training_sample(rules: ItemsGame) -> Tensor:
    """Some items of the training split, as an encoder gets them."""
    items = rules.world.items
    rows = rules.engine.pool("train").rows
    rows = rows[np.argsort(items.hashes[rows, 0])[: min(2000, items.at_once)]]
    sample = torch.as_tensor(items.features(rows))
    return sample.permute(0, 3, 1, 2) if items.is_picture else sample


class ObservationEncoder:
    """What one role sees in a game. A view travels to the device as one row of whole numbers.

    Attributes:
        shapes: Of each part as floats. With pixels, "image" takes the place of "cells".
    """

    def __init__(self, rules: Game, role: int) -> None:
        parts = {name: part for name, part in rules.parts(role).items() if part.text_size}
        self._encoder = TokenIds([parts])
        self.places = self._encoder.places[0]
        self.shapes = {name: part.shape for name, part in parts.items()}
        self._parts = parts
        self._rules = rules
        self._tiles = None
        if isinstance(pixels := encoder_for(rules), Pixels):
            self._tiles = pixels.tiles[role].astype(np.float32) / 255
            height, width, _ = self.shapes.pop("cells")
            self.shapes["image"] = height * self._tiles.shape[1], width * self._tiles.shape[1], 3
        self._tables: dict[tuple[str, torch.device], Tensor] = {}

    def ids(self, view: View, rows: Indices) -> Tensor:
        """[rows, numbers] for some episodes of a view."""
        shown = {name: values[rows] for name, values in view.items()}
        for name, part in self._parts.items():
            if isinstance(part, Numbers) and not part.is_whole:  # Floats travel as their bits.
                shown[name] = shown[name].astype(np.float32).view(np.int32)
        return torch.from_numpy(self._encoder.encode(shown, 0))

    def is_bounded(self, name: str) -> bool:
        """Whether a part's floats are all from 0 to 1."""
        return name == "image" or self._parts[name].is_bounded

    def floats(self, name: str, ids: Tensor) -> Tensor:
        """One part of [rows, numbers]."""
        part = self._parts["cells" if name == "image" else name]
        values = ids[:, self.places["cells" if name == "image" else name]]
        if isinstance(part, OwnRole):
            return torch.cat([1 - values, values], dim=1).float()
        if isinstance(part, Count):
            return values / part.highest
        if isinstance(part, ItemViews):
            seen = torch.as_tensor(part.views.seen(values.cpu().numpy()), device=ids.device)
            return seen.reshape(len(ids), *part.shape)
        if isinstance(part, Numbers):
            numbers = values.float() if part.is_whole else values.clone().view(torch.float32)
            return numbers.reshape(len(ids), *part.shape)
        found = self.one_hot(name, values.flatten())
        if name == "image":
            found = found.view(len(ids), *part.shape[:2], *found.shape[1:]).transpose(2, 3)
        return found.reshape(len(ids), *self.shapes[name])

    def one_hot(self, name: str, tokens: Tensor) -> Tensor:
        """The floats of each of some symbols or tiles of a part."""
        part = self._parts.get(name)
        if (name, tokens.device) not in self._tables:
            table = part.output.columns if isinstance(part, Symbols) else self._tiles
            if isinstance(part, Cells | Things):
                table = part.features.astype(np.float32)
            self._tables[name, tokens.device] = torch.as_tensor(table, device=tokens.device)
        found = self._tables[name, tokens.device].index_select(0, tokens)
        if isinstance(part, Symbols):  # Padding has the column -1, and so no 1.
            hot = torch.zeros(len(found), part.shape[-1], device=found.device)
            return hot.scatter_(1, found.clamp(min=0)[:, None], (found >= 0).float()[:, None])
        return found

    def relabelled(self, name: str, words: Tensor) -> Tensor:
        """[..., words] one-hot vectors of the other role's words, as this role observes them."""
        if not self._rules.labels:
            return words
        turn = REPORT if name == "report" else SPEAKER
        output = self._rules.outputs[turn]
        columns = output.columns[self._rules.labels[turn][list(output.symbols)]]
        return words.index_select(-1, torch.as_tensor(columns.argsort(), device=words.device))

    def encoded(self, name: str, ids: Tensor, encoder: Encoder) -> tuple[Tensor, Tensor]:
        """As `Observation.encoded`."""
        part = self._parts.get(name)
        if not isinstance(part, ItemViews):
            raise InputError(f"{name!r} holds no items; read it as observation[{name!r}]")
        batches, places = part.views.distinct(ids[:, self.places[name]].cpu().numpy())
        codes = [encoder(torch.as_tensor(batch, device=ids.device)) for batch in batches]
        return torch.cat(codes), torch.as_tensor(places, device=ids.device)


class RelaxedMessage(NamedTuple):
    """Words that are a part of an observation, with a gradient that flows back to their sayer."""

    part: str
    words: Tensor
    """[utterances, positions, words]."""
    index: Tensor  # type: ignore[assignment]
    """[rows]: the utterance that each row has heard."""


class Observation(Mapping[str, Tensor]):
    """Some steps' observations, as a dict of [rows, ...] floats. A part is made when it is read."""

    def __init__(
        self, encoder: ObservationEncoder, ids: Tensor, message: RelaxedMessage | None = None
    ) -> None:
        self._encoder = encoder
        self._ids = ids
        self._message = message
        self._made: dict[str, Tensor] = {}
        self.device = ids.device

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._encoder.shapes:
            raise KeyError(f"this role sees {', '.join(self)}, and no {name!r}")
        if name not in self._made:
            self._made[name] = self._encoder.floats(name, self._ids)
            if self._message and self._message.part == name:
                words = self._encoder.relabelled(name, self._message.words)
                self._made[name] += (words - words.detach()).index_select(0, self._message.index)
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._encoder.shapes)

    def __len__(self) -> int:
        return len(self._encoder.shapes)

    def __contains__(self, name: object) -> bool:
        return name in self._encoder.shapes

    def flat(self) -> Tensor:
        """All the parts side by side, as [rows, features]."""
        return torch.cat([self[name].flatten(1) for name in self], dim=1)

    def ids(self, name: str) -> Tensor:
        """A part as [rows, numbers] whole numbers, as `observation="tokens"` has it."""
        return self._ids[:, self._encoder.places[name]].long()

    def symbol(self, name: str, positions: Tensor) -> Tensor:
        """`self[name][rows, positions]` for a role's own symbols, without making all the rest."""
        tokens = self.ids(name)
        return self._encoder.one_hot(name, tokens[torch.arange(len(tokens)), positions])

    def encoded(self, name: str, encoder: Encoder) -> tuple[Tensor, Tensor]:
        """The "item" or the "candidates" through an encoder, which gets each different one once.

        Args:
            name: One of those two.
            encoder: A function from [items, ...] floats to [items, features].

        Returns:
            Those codes, and [rows, count] places among them. So `codes[places]` has every row's.
        """
        return self._encoder.encoded(name, self._ids, encoder)

    def take(self, rows: Tensor) -> "Observation":
        """Some of the rows."""
        message = self._message and self._message._replace(index=self._message.index[rows])
        return Observation(self._encoder, self._ids.index_select(0, rows), message)
