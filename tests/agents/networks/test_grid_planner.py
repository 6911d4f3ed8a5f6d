"""The planner that is learned, and the built-in policy's ignorance of the worlds."""

import ast
import inspect
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import QUIET
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph

from brica_agents import Config, GridPlanner, RecurrentPolicy, train
from brica_agents.networks import grid_planner, items, recurrent_policy
from brica_agents.networks.grid_planner import STAY, STEPS
from brica_agents.networks.policy import Observation, ObservationEncoder
from brica_env import GameSpec, GroundedWorld, InputError
from brica_env.core import step
from brica_env.core.make import make_game
from brica_env.core.players import Actions


def told_planner(height, width, forwards=2.0):
    """Its flags are the source, the start and a wall."""
    planner = GridPlanner((height, width, 3), moves=height + width)
    planner.weights.data = 4 * torch.eye(3).flatten()
    planner.forwards.data.fill_(forwards)
    return planner


@given(st.integers(2, 6), st.integers(2, 7), st.integers(0, 1000))
def test_with_the_right_weights_it_finds_a_shortest_route(height, width, seed):
    rng = np.random.default_rng(seed)
    source, start = rng.choice(height * width, 2, replace=False)
    is_wall = rng.random(height * width) < 0.25
    is_wall[[source, start]] = False
    cells = np.argwhere(np.ones((height, width)))
    is_edge = (abs(cells[:, None] - cells).sum(axis=2) == 1) & ~is_wall & ~is_wall[:, None]
    distances = csgraph.shortest_path(is_edge.astype(float), indices=source)
    if distances[start] >= height + width:
        return
    flags = np.column_stack([np.eye(len(cells))[[source, start]].T, is_wall])
    plan = told_planner(height, width)(torch.tensor(flags).float().view(1, height, width, 3))
    wanted = np.maximum(distances[start] - np.arange(height + width), 0)
    assert distances[plan.visits[0]].tolist() == wanted.tolist()
    steps = np.array(STEPS)[plan.route[0].argmax(dim=1)]
    assert (cells[start] + steps.sum(axis=0) == cells[source]).all()
    assert (plan.source.argmax(), plan.start.argmax()) == (source, start)


def test_planning_backwards_gives_the_opposite_steps_from_the_other_end():
    grid = torch.zeros(1, 2, 4, 3)
    grid[0, 0, 0, 0] = grid[0, 1, 3, 1] = grid[0, 0, 1:, 2] = 1
    there, back = (told_planner(2, 4, way)(grid).route[0].argmax(1).tolist() for way in (2, -2))
    assert there == [1, 1, 1, 0, STAY, STAY]
    assert back == [0, 1, 1, 1, STAY, STAY]


def test_its_gradient_is_exact():
    torch.manual_seed(0)
    planner = GridPlanner((3, 4, 2), steering=3, window=3).double()
    planner.head.weight.data.normal_()
    inputs = torch.rand(2, 3, 4, 2).double(), torch.rand(2, 3).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda *given: planner(*given).logits, inputs)


@given(st.sampled_from([1, 30, 255, 10**4]), st.integers(0, 100))
def test_its_gradient_is_finite_on_a_grid_of_any_numbers(scale, seed):
    torch.manual_seed(seed)
    planner = GridPlanner((6, 6, 2), 4, 8)
    plan = planner(scale * torch.randn(8, 6, 6, 2), torch.rand(8, 4))
    (plan.features.square().sum() + plan.logits.sum()).backward()
    assert all(weight.grad.isfinite().all() for weight in planner.parameters())


def test_it_takes_booleans_and_an_empty_batch():
    planner = GridPlanner((3, 3, 2), 4)
    for rows in (0, 2):
        plan = planner(torch.ones(rows, 3, 3, 2, dtype=torch.bool), torch.ones(rows, 4))
        assert plan.features.shape == (rows, planner.size)


@pytest.mark.parametrize(
    "call",
    [
        lambda: GridPlanner((5, 5)),
        lambda: GridPlanner((5, 5, 2), window=2),
        lambda: GridPlanner((5, 5, 2))(torch.zeros(1, 2, 5, 5)),
        lambda: GridPlanner((5, 5, 2), steering=3)(torch.zeros(1, 5, 5, 2)),
    ],
)
def test_a_wrong_shape_is_refused(call):
    with pytest.raises(InputError, match="GridPlanner"):
        call()


@pytest.mark.parametrize("module", [recurrent_policy, grid_planner, items])
def test_the_built_in_policy_imports_nothing_from_the_worlds(module):
    nodes = ast.walk(ast.parse(inspect.getsource(module)))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {name for name in imported if "brica" in name} <= {
        "brica_env.errors",
        "brica_env.core.state",
    }
    assert "game" not in inspect.signature(RecurrentPolicy).parameters


@pytest.mark.parametrize("level", ["rooms", "two-way", "dark", "keys", "dialogue"])
@pytest.mark.parametrize("role", [0, 1])
def test_the_built_in_policy_never_reaches_into_a_world(level, role):
    rules = make_game(GameSpec(world=f"maze-{level}"))
    encoder = ObservationEncoder(rules, role)
    state = step.started(rules, rules.draw(3, np.random.default_rng(0)))
    observation = Observation(encoder, encoder.ids(rules.observe(state, role), np.arange(3)))
    sizes = encoder.shapes, Actions(rules, role).count, 8, ("speaker", "listener")[role]
    entered = set()
    sys.setprofile(lambda frame, *_: entered.add(Path(frame.f_code.co_filename).parts[-3:]))
    try:
        policy = RecurrentPolicy(*sizes)
        policy(observation, torch.zeros(3, policy.memory_size))
        policy.unroll(observation, [3])
    finally:
        sys.setprofile(None)
    assert any(path[-1] == "recurrent_policy.py" for path in entered)
    assert not [path for path in entered if "worlds" in path]


class Swamp(GroundedWorld):
    """A grid that is no maze: it is not square, and its moves are in another order."""

    actions = ("SOUTH", "EAST", "NORTH", "WEST")
    max_moves = 9
    cells = np.argwhere(np.ones((4, 6))).reshape(4, 6, 2)

    def sample(self, count, rng):
        return {name: rng.integers((4, 6), size=(count, 2)) for name in ("frog", "fly")}

    def move(self, state, actions):
        steps = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])[actions]
        return state | {"frog": (state["frog"] + steps).clip(0, (3, 5))}

    def success(self, state):
        return (state["frog"] == state["fly"]).all(axis=1)

    def perceive(self, state, role):
        flags = [(self.cells == state[name][:, None, None]).all(axis=3) for name in ("frog", "fly")]
        return {"pond": np.stack(flags, axis=3)} if role == "speaker" else {}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning")
def test_it_learns_its_way_in_a_grounded_world_with_a_grid(tmp_path, monkeypatch):
    monkeypatch.setattr("brica_env.evaluation.sets.EPOCH_EPISODES", 100)
    sizes = {"communication_epochs": 1, "batch_size": 64, "epoch_size": 64 * 200}
    (summary,) = train(Config(world=Swamp, vocab_size=10, **sizes), tmp_path, **QUIET).summaries()
    assert summary["success"] > 0.6 > 0.2 > summary["success_shuffled"]
