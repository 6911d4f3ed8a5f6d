"""Reading a map: a small value iteration network (Tamar et al. 2016).

It judges from each cell's features where to go, where from, and what the cell costs to enter. Then
it searches for the cheapest route. Where the features have names, such as "wall", that judgement
is given. On pixels it is learned, and so is the meaning of a report.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from brica_env.core.state import END
from brica_env.vocabulary import FIRST_SYMBOL
from brica_env.worlds.maze.game import MazeGame
from brica_env.worlds.maze.search import first_moves
from brica_env.worlds.maze.tiles import FLOOR, WALL, Kinds, TileSet
from brica_env.worlds.paths import MOVES

from .policy import Observation

FAR = 1e4
GAIN = 16.0
"""The few weights that judge a cell must grow large, so their outputs are scaled up."""
JUDGED_BY = ("goal", "listener", "wall")
GUESSES = 8
"""How many cells are tried as the start, where the map does not show it."""


def feature_names(tiles: TileSet) -> list[str]:
    """What the planner is told of each feature. A word that only obstacles have marks a wall."""
    kinds = slice(len(tiles.names))
    is_shut = (tiles.shut() & ~tiles.is_target)[kinds]
    is_wall = tiles.features[kinds][~is_shut, :-2].sum(axis=0) == 0
    return [*("wall" if flag else "" for flag in is_wall), "goal", "listener"]


class Planner(nn.Module):
    """From a map to features of the cheapest route through it.

    Args:
        side: The cells in a row of the map.
        features: The name of each feature of a cell, or "" for one that is learned.
        moves: How many moves of the route it describes.
        hint_size: The size of a hint at where the route starts, or 0 if the map shows that.
        reach: How far around the start a hint can describe the cells.

    Attributes:
        size: That of its output.
        belief_size: That of its guess at where the route will end, which it needs for the next.
    """

    def __init__(
        self, side: int, features: Sequence[str], moves: int, hint_size: int, reach: int
    ) -> None:
        super().__init__()
        self.side = side
        self.moves = moves
        self.reach = reach
        is_named = torch.tensor([[name == own for own in features] for name in JUDGED_BY])
        self.is_told = bool(is_named.any())
        judge = is_named.float() if self.is_told else 0.01 * torch.randn(is_named.shape)
        self.judge = nn.Parameter(judge, requires_grad=not self.is_told)
        # Nothing tells a learner which end of a route is which, so it plans in both directions.
        self.ways = 1 if self.is_told or hint_size else 2
        self.size = (
            5 * moves * self.ways + 5 * bool(hint_size) + 2 * (2 * side - 1) + 5 + len(features)
        )
        self.belief_size = side**2 if hint_size else 0
        if hint_size:
            self.read_hint = nn.Sequential(nn.Linear(hint_size, 128), nn.LayerNorm(128), nn.ReLU())
            around = (2 * reach + 1) ** 2
            self._sizes = [around, len(features) * around, 1]
            self.view = nn.Linear(128, sum(self._sizes))
            self.kind = nn.Linear(hint_size, len(features), bias=False)
            nn.init.zeros_(self.view.weight)
            nn.init.zeros_(self.kind.weight)
            self.how_far = nn.Linear(5 * moves + 5, moves)
        places = torch.cartesian_prod(torch.arange(side), torch.arange(side))
        self.places: Tensor
        self.register_buffer("places", places, persistent=False)

    def forward(self, cells: Tensor, hint: Tensor | None, belief: Tensor) -> tuple[Tensor, Tensor]:
        """[rows, side * side, features] cells to [rows, size] features, and the next belief."""
        is_goal, is_start, toll = (cells @ (GAIN * self.judge.T)).unbind(dim=2)
        if hint is not None:
            is_start = self.locate(cells, hint, belief)
        goal = is_goal.softmax(dim=1)
        start = is_start.softmax(dim=1)
        chances, starts = start.topk(1 if hint is None else GUESSES, dim=1)
        shares = chances / chances.sum(dim=1, keepdim=True)
        costs = 1 + toll.square()
        goals = is_goal.argmax(dim=1, keepdim=True)
        if hint is None:
            ends = torch.cat([goals, starts][: self.ways]), torch.cat([starts, goals][: self.ways])
            routes = self._routes(costs.repeat(self.ways, 1), *ends)[1]
            route = torch.cat(routes.flatten(1).chunk(self.ways), dim=1) * chances
        else:
            paths, routes, firsts = self._routes(costs, goals, starts, with_firsts=True)
            route = (shares[..., None] * routes.flatten(2)).sum(dim=1)
            route = torch.cat([route, 4 * (start[:, None] @ firsts)[:, 0]], dim=1)

        places = self.places / self.side - 0.5
        offset = self.places[goals[:, 0]] - self.places[starts[:, 0]] + self.side - 1
        found = [
            route * goal.gather(1, goals),  # A route that helps makes its ends more certain.
            functional.one_hot(offset, 2 * self.side - 1).flatten(1),
            4 * (goal - start) @ places,
            goal @ places,
            chances[:, :1],
            (goal[:, None] @ cells)[:, 0],
        ]
        if hint is not None:
            weights = shares[..., None] * self.how_far(route).softmax(dim=1)[:, None]
            belief = torch.zeros_like(belief).scatter_add(1, paths.flatten(1), weights.flatten(1))
        return torch.cat(found, dim=1), belief

    def locate(self, cells: Tensor, hint: Tensor, belief: Tensor) -> Tensor:
        """A logit for each cell being the start.

        A hint can name a kind of landmark and where that lies, and it can describe the view. It
        also says how far to trust it over the belief from the round before.
        """
        direction, view, trust = torch.split(self.view(self.read_hint(hint)), self._sizes, dim=1)
        landmark = (GAIN / 2 * cells @ self.kind(hint)[..., None]).softmax(dim=1)
        near = self._correlate(landmark, direction.softmax(dim=1))
        is_sure = trust.sigmoid()
        chances = 1e-6 + is_sure * near + (1 - is_sure) * belief
        return chances.log() + self._correlate(cells, view / 4)

    def _correlate(self, cells: Tensor, kernels: Tensor) -> Tensor:
        """[rows, cells]: how well each row's kernel fits the surroundings of each of its cells."""
        width = 2 * self.reach + 1
        maps = cells.mT.reshape(1, -1, self.side, self.side)
        kernels = kernels.reshape(len(cells), -1, width, width)
        fits = functional.conv2d(maps, kernels, padding=self.reach, groups=len(cells))
        return fits.view(len(cells), -1)

    def _routes(
        self, costs: Tensor, goals: Tensor, starts: Tensor, with_firsts: bool = False
    ) -> tuple[Tensor, ...]:
        """From each of [rows, guesses] starts, the [..., moves] cells and [..., moves, 5] moves.

        A move is a distribution over the four directions, and then whether the goal is reached.
        """
        wide = self.side + 2
        inner = (self.places[:, 0] + 1) * wide + self.places[:, 1] + 1
        strides = torch.tensor([-1, 1, -wide, wide], device=costs.device)
        costs = functional.pad(costs.view(-1, self.side, self.side), (1, 1, 1, 1), value=FAR)
        costs = costs.flatten(1)
        goals = inner[goals]
        with torch.no_grad():
            to_go = _cost_to_go(costs, goals, wide)
            through = costs + to_go
            cell = inner[starts]
            heading = torch.zeros_like(cell)
            path = []
            for _ in range(self.moves):
                path.append(cell)
                options = through.gather(1, (cell[..., None] + strides).flatten(1))
                # Among equal ways it keeps its direction.
                bonus = 0.1 * (strides == heading[..., None])
                heading = strides[(options.view(*cell.shape, 4) - bonus).argmin(dim=2)]
                cell = torch.where(cell == goals, cell, cell + heading)
            cells = torch.stack(path, dim=2)
        around = (cells[..., None] + strides).flatten(1)
        options = (costs.gather(1, around) + to_go.gather(1, around)).view(*cells.shape, 4)
        has_arrived = (cells == goals[..., None])[..., None]
        moves = torch.cat([(-options).softmax(dim=3) * ~has_arrived, has_arrived], dim=3)
        if not with_firsts:
            return cells, moves
        firsts = (-through[:, inner[:, None] + strides]).softmax(dim=2)
        firsts = torch.cat([firsts, (to_go[:, inner, None] / self.moves).clamp(max=2)], dim=2)
        return (cells // wide - 1) * self.side + cells % wide - 1, moves, firsts


def _cost_to_go(costs: Tensor, goals: Tensor, wide: int) -> Tensor:
    """Value iteration on [rows, wide * wide] cells, until nothing changes."""
    costs = costs.T.contiguous()
    to_go = torch.full_like(costs, FAR).scatter(0, goals.T, 0.0)
    inner = to_go[wide:-wide]
    for _ in range(wide**2):
        before = inner.clone()
        for _ in range(4):
            through = costs + to_go
            across = torch.minimum(through[wide - 1 : -wide - 1], through[wide + 1 : 1 - wide])
            along = torch.minimum(through[: -2 * wide], through[2 * wide :])
            torch.minimum(inner, torch.minimum(across, along), out=inner)
        if torch.equal(before, inner):
            break
    return to_go.T


# Finding ways among tiles that do more than block, with the maze's own search.
#
# Each module works from its role's observation alone. The search is given, and has no weights.
# What is learned is which object some words are about.


WORD_GAIN = 4.0
"""The scores of objects must grow far apart, so they are scaled up."""
NO_TARGET = -1e4


class RouteFinder(nn.Module):
    """The Speaker's: the teacher's route on the map that it sees, as one-hot moves.

    Where only a report tells the goal, it mixes the routes to all targets by how well each fits.
    """

    def __init__(self, rules: MazeGame, report_size: int) -> None:
        super().__init__()
        self._board = rules.engine
        self.size = len(MOVES) * self._board.longest
        tiles = self._board.tiles
        self.asked = nn.Linear(report_size, len(tiles.words)) if report_size else None

    def forward(self, turns: Observation) -> Tensor:
        board = self._board
        tiles = board.tiles
        codes = _walled(turns, board.maze.shape[0])
        starts = (codes >= tiles.listener).argmax(axis=1)
        kinds = codes % tiles.kinds
        is_marked = codes % tiles.listener >= tiles.goal
        maps, goals = (tiles.is_target[kinds] if self.asked else is_marked).nonzero()
        kinds[np.arange(len(kinds)), starts] = FLOOR
        every = goals[:, None].repeat(board.maze.goals, axis=1)
        situations = board.furnished(kinds[maps], starts[maps], every)
        situations["layer"] = _keys(turns, tiles)[maps]
        moves = torch.as_tensor(board.route(situations, np.arange(len(maps))), device=turns.device)
        each = FIRST_SYMBOL + torch.arange(len(MOVES), device=turns.device)
        routes = (moves[..., None] == each).flatten(1).float()
        rows = torch.as_tensor(maps, device=turns.device)
        if (logits := self.locate(turns)) is not None:
            cells = torch.as_tensor(
                np.searchsorted(board.geometry.inner, goals), device=rows.device
            )
            routes = routes * logits.softmax(dim=1)[rows, cells, None]
        return routes.new_zeros(len(codes), self.size).index_add(0, rows, routes)

    def locate(self, turns: Observation) -> Tensor | None:
        """[rows, cells] logits of the object that the report names."""
        if self.asked is None:
            return None
        return _scores(self.asked(turns["report"].flatten(1)), turns, self._board.tiles)


class Homing(nn.Module):
    """The Listener's: it picks an object in view, and favours the moves that lead there."""

    def __init__(self, rules: MazeGame, inputs: int) -> None:
        super().__init__()
        self._tiles = rules.engine.tiles
        self._side = rules.world.view
        self.wanted = nn.Linear(inputs, len(self._tiles.words))

    def forward(self, observation: Observation, thoughts: Tensor, actions: int) -> Tensor:
        """[rows, actions] logits to add to the policy's own."""
        tiles = self._tiles
        side = self._side + 2
        kinds = _walled(observation, self._side)
        shut = np.array([tiles.shut(keys) for keys in range(1 << tiles.keys)])
        middle = side**2 // 2
        firsts = first_moves(shut[_keys(observation, tiles)[:, None], kinds], middle, side)
        rows, cells = tiles.is_target[kinds].nonzero()
        ways = np.column_stack([cells == middle, firsts[rows, cells]])
        inner = (cells // side - 1) * self._side + cells % side - 1
        at = torch.as_tensor(np.array([rows, inner]), device=thoughts.device)
        shares = _scores(self.wanted(thoughts), observation, tiles).softmax(dim=1)[at[0], at[1]]
        votes = shares[:, None] * torch.as_tensor(ways, device=thoughts.device)
        chances = votes.new_zeros(len(kinds), ways.shape[1]).index_add(0, at[0], votes)
        return functional.pad((chances + 1e-3).log(), (END, actions - END - ways.shape[1]))


def _walled(observation: Observation, side: int) -> Kinds:
    """The codes of the cells, with a wall around them."""
    codes = observation.ids("cells").cpu().numpy().astype(np.uint8).reshape(-1, side, side)
    return np.pad(codes, ((0, 0), (1, 1), (1, 1)), constant_values=WALL).reshape(len(codes), -1)


def _keys(observation: Observation, tiles: TileSet) -> Kinds:
    """The bits of the keys that are held."""
    if not tiles.keys or "held" not in observation:
        return np.zeros(len(observation.ids("steps")), np.uint8)
    held = observation.ids("held").cpu().numpy()
    return np.asarray(np.bitwise_or.reduce(tiles.gives[held], axis=1))


def _scores(weights: Tensor, observation: Observation, tiles: TileSet) -> Tensor:
    """[rows, cells]: for each target, the sum of the [rows, words] weights of its name."""
    has_words = torch.as_tensor(tiles.features[: tiles.kinds, 1:-2], device=weights.device)
    is_target = torch.as_tensor(tiles.is_target, device=weights.device)
    by_kind = torch.where(is_target, WORD_GAIN * weights @ has_words.float().T, NO_TARGET)
    return by_kind.gather(1, observation.ids("cells") % tiles.kinds)
