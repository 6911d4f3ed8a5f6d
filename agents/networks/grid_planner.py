"""A layer that learns to find routes through a grid, without knowing what any flag means."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from brica_env.errors import InputError, check_int

STEPS = ((-1, 0), (0, -1), (0, 0), (0, 1), (1, 0))
"""Up, left, stay, right and down. Read backwards, they are the opposite steps."""
STAY = 2
OPEN_GATE = 0.1
"""The gate of a cell that costs nothing extra. The lower it is, the less a detour counts."""
GAIN = 16.0
"""A few weights have to grow large, so they are scaled up."""
STEERING_GAINS = (4.0, 0.8, 0.8)
"""Of the source, the start and the gates. Words mostly tell where to go."""
STEERING_WIDTH = 64
MAX_TOLL = 40.0
"""The gradient of a gate that is more tightly shut would overflow."""
TINY = 1e-30
UNREACHED = 1e-20
"""The value below which a cell counts as out of reach."""


class Plan(NamedTuple):
    """What a `GridPlanner` makes of some grids.

    Attributes:
        features: [rows, size], for the next layer: the route, and where its ends lie.
        logits: [rows, actions] of the first move.
        route: [rows, moves, 5]: each move's shares of up, left, stay, right and down. Which end is
            which is learned, so all four directions may be the opposite ones. `logits` undoes that.
        source: [rows, height, width]: the probability that the route ends in a cell.
        start: The same for where it begins.
        gates: [rows, height, width], from 0 for a cell that is shut to 1 for one that is open.
        visits: [rows, moves]: the cell from which each move is made, as row * width + column.
        grid: What it was made of.
    """

    features: Tensor
    logits: Tensor
    route: Tensor
    source: Tensor
    start: Tensor
    gates: Tensor
    visits: Tensor
    grid: Tensor


class GridPlanner(nn.Module):
    """Value propagation (Nardelli et al. 2019), in the linear form of Todorov (2006).

    A linear layer on each cell's flags gives the two ends of a route, as softmaxes over the cells,
    and a gate. Value spreads from the source, as `z = gate * (source + z of the four neighbours)`,
    and the route climbs it from the start. Any `steering`, such as the words that were heard,
    changes the linear layer's weights.

    Args:
        shape: The grid's height, width and flags. It learns best from flags between 0 and 1.
        steering: The number of floats that steer it, or 0.
        moves: How many moves of the route it describes.
        actions: The number of logits for the first move.
        egocentric: Whether the agent is in the middle of the grid. That is then its first guess at
            the start.
        window: The odd side of the square around a cell by which the steering can pick out an end.
            A report of what lies around the Listener needs more than 1.

    Attributes:
        size: That of a plan's `features`.
        horizon: The longest route that it can find.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        steering: int = 0,
        moves: int = 1,
        actions: int = 4,
        *,
        egocentric: bool = False,
        window: int = 1,
    ) -> None:
        super().__init__()
        if len(shape) != 3 or check_int("window", window, 1) % 2 == 0:
            raise InputError(
                f"a GridPlanner got the shape {list(shape)} and window={window}; give a grid's"
                " height, width and flags, and an odd window"
            )
        height, width, flags = self.shape = tuple(shape)
        self.moves = check_int("moves", moves, 1)
        self.window = window
        self.size = len(STEPS) * moves + 4
        self.horizon = max(height, width) + 1 if egocentric else height + width
        first_guess = torch.tensor([[0.0], [0.0], [0.1]])  # A cell with a flag is harder to enter.
        # It is a vector so that weight decay leaves it alone.
        self.weights = nn.Parameter((first_guess + 0.02 * torch.randn(3, flags)).flatten())
        self.steer = None
        if steering:  # Without biases, silence steers nothing.
            outputs = nn.Linear(STEERING_WIDTH, (3 + window**2 * (window > 1)) * flags, bias=False)
            outputs.weight.data *= 0.3
            inputs = nn.Linear(steering, STEERING_WIDTH, bias=False)
            self.steer = nn.Sequential(inputs, nn.ReLU(), outputs)
        self.centre = nn.Parameter(torch.ones(())) if egocentric else None
        self.forwards = nn.Parameter(torch.tensor(1.6 * egocentric))
        self.sharpness = nn.Parameter(torch.zeros(()))
        self.head = nn.Linear(len(STEPS) + 2, actions, bias=False)
        self.head.weight.data *= 0.01
        self.grid = _Grid(height, width)

    def forward(self, grid: Tensor, steering: Tensor | None = None) -> Plan:
        """Plan on [rows, height, width, flags] grids, with [rows, steering] floats."""
        grid = grid.to(self.weights.dtype)
        one, other, tolls = self.judge(grid, steering)
        one, other = one.log_softmax(dim=1), other.log_softmax(dim=1)
        gates = (-tolls.abs().clamp(max=MAX_TOLL)).exp()

        # Nothing tells a learner which end is which. It plans both ways until it has settled that.
        forwards = (0.5 + self.forwards / 4).clamp(0, 1)
        route = first = grid.new_zeros(())
        if forwards > 0:
            own_route, own_first, visits = self._route(one, other, gates)
            route, first = forwards * own_route, forwards * own_first
        if not forwards >= 1:  # Weights that have diverged to NaN are reported by the trainer.
            own_route, own_first, back = self._route(other, one, gates)
            route = route + (1 - forwards) * own_route.flip(-1)
            first = first + (1 - forwards) * own_first.flip(-1)

        one, other = one.exp(), other.exp()
        place = one @ self.grid.places
        offset = place - other @ self.grid.places  # Its gradient finds the ends.
        certainty = (one.amax(dim=1) * other.amax(dim=1)).detach()
        features = torch.cat([route.flatten(1) * certainty[:, None], 4 * offset, place], dim=1)
        logits = 4 * self.head(torch.cat([first, 2 * offset], dim=1))
        source, start, visits = (one, other, visits) if forwards >= 0.5 else (other, one, back)
        maps = (cells.view(-1, *self.shape[:2]) for cells in (source, start, gates))
        return Plan(features, logits, route, *maps, visits, grid)  # type: ignore[call-arg]

    def judge(self, grid: Tensor, steering: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """[rows, cells] logits of the end that is steered most, those of the other, and tolls."""
        if grid.shape[1:] != self.shape or (steering is None) != (self.steer is None):
            raise InputError(
                f"this GridPlanner takes grids of the shape [rows, {str(self.shape)[1:-1]}] and"
                f" {'a' if self.steer else 'no'} `steering`; give it those"
            )
        cells = grid.flatten(1, 2).mT
        weights = GAIN * self.weights.view(3, -1).expand(len(grid), -1, -1)
        if self.steer:
            steered = self.steer(steering).unflatten(1, (-1, self.shape[2]))
            weights = weights + steered[:, :3] * grid.new_tensor(STEERING_GAINS)[:, None]
        one, other, tolls = (weights @ cells).unbind(dim=1)
        if self.steer and self.window > 1:  # Each cell votes for the cells around it.
            votes = STEERING_GAINS[0] * steered[:, 3:] @ cells
            around = functional.fold(votes, self.shape[:2], self.window, padding=self.window // 2)
            one = one + around.flatten(1)
        if self.centre is not None:
            other = other + GAIN * self.centre * (self.grid.places == 0).all(dim=1)
        return one, other, tolls

    def _route(self, log_source: Tensor, log_start: Tensor, gates: Tensor) -> tuple[Tensor, ...]:
        """From the likeliest start: the route, the shares of its first move, and its cells."""
        log_chance, cell = log_start.max(dim=1)
        grid = self.grid
        gates = OPEN_GATE * gates.T.contiguous()
        # Dividing by how well each cell is reached makes a far source count as much as a near one.
        reach = self._spread(torch.zeros_like(gates).scatter_(0, cell[None], 1.0), gates)
        source = (log_source.T - (reach + UNREACHED).log()).exp().contiguous()
        values = torch.cat([self._spread(source, gates), source, torch.zeros_like(gates[:1])]).T

        cells = []
        steps = [torch.full_like(cell, STAY)]
        with torch.no_grad():
            bonus = 1 + torch.eye(len(STEPS), device=cell.device)  # It prefers going straight on.
            for _ in range(self.moves):
                cells.append(cell)
                steps.append((values.gather(1, grid.options[cell]) * bonus[steps[-1]]).argmax(1))
                cell = grid.next_cells[cell, steps[-1]]
        visits = torch.stack(cells, dim=1)
        options = values.gather(1, grid.options[visits].flatten(1)).view(*visits.shape, len(STEPS))
        shares = ((options + TINY).log() * (2 * self.sharpness).exp()).softmax(dim=2)
        taken = functional.one_hot(torch.stack(steps[1:], dim=1), len(STEPS))
        # A first move that helps makes its start more certain.
        return (shares + taken) / 2, shares[:, 0] * log_chance.exp()[:, None], visits

    def _spread(self, sources: Tensor, gates: Tensor) -> Tensor:
        """Value propagation on [cells, rows]."""
        graph = self.grid.neighbours, self.grid.offsets
        summed = _NeighbourSum.apply if gates.requires_grad else _neighbour_sum
        values = sources = gates * sources
        for _ in range(self.horizon):
            values = torch.addcmul(sources, gates, summed(values, *graph))
        return values


class _Grid(nn.Module):
    """The geometry, as buffers.

    Attributes:
        places: [cells, 2], from the middle, as shares of the sides.
        next_cells: [cells, 5]: where each step leads.
        options: [cells, 5]: each step's index among the values, the sources and a last 0.
        neighbours: Those of one cell after another. `offsets` says where each cell's begin.
    """

    places: Tensor
    next_cells: Tensor
    options: Tensor
    neighbours: Tensor
    offsets: Tensor

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        with torch.device("cpu"):  # Their sizes depend on their values.
            sides = torch.tensor([height, width])
            cells = torch.cartesian_prod(torch.arange(height), torch.arange(width))
            reached = cells[:, None] + torch.tensor(STEPS)
            is_inside = ((reached >= 0) & (reached < sides)).all(dim=2)
            own = torch.arange(len(cells))[:, None]
            next_cells = torch.where(is_inside, reached[..., 0] * width + reached[..., 1], own)
            options = torch.where(is_inside, next_cells, 2 * len(cells))
            options[:, STAY] += len(cells)
        is_neighbour = options < len(cells)
        buffers = {
            "places": (cells - (sides - 1) / 2) / sides,
            "next_cells": next_cells,
            "options": options,
            "neighbours": options[is_neighbour],
            "offsets": functional.pad(is_neighbour.sum(dim=1).cumsum(dim=0), (1, -1)),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)


def _neighbour_sum(values: Tensor, neighbours: Tensor, offsets: Tensor) -> Tensor:
    return functional.embedding_bag(neighbours, values.detach().contiguous(), offsets, mode="sum")


class _NeighbourSum(torch.autograd.Function):
    """Being a neighbour is mutual, so the gradient is the same sum."""

    @staticmethod
    def forward(context: Any, values: Tensor, neighbours: Tensor, offsets: Tensor) -> Tensor:
        context.graph = neighbours, offsets
        return _neighbour_sum(values, neighbours, offsets)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _neighbour_sum(gradient, *context.graph), None, None
