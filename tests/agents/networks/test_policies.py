"""The built-in policy, what a policy is shown, and the checks on a user's own."""

import numpy as np
import pytest
import torch
from helpers import ROOT
from torch import nn

import brica_env
from brica_agents import Config, Policy, check_architecture, train
from brica_agents.networks.given_routes import Planner, feature_names
from brica_agents.networks.policy import Observation, ObservationEncoder
from brica_env import InputError

GAMES = [
    {"world": "paths"},
    {"world": "attributes", "candidates": 4},
    {"world": "maze-rooms"},
    {"world": "maze-two-way", "size": 7},
    {"world": "maze-two-way", "size": 7, "observation": "pixels"},
    {"world": "maze-open", "observation": "pixels"},
]
MINE = f"{ROOT / 'examples/my_policy.py'}:Mine"


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["policy", MINE])
@pytest.mark.parametrize("game", GAMES)
def test_the_built_in_policy_and_the_example_pass_every_check(arch, game):
    findings = check_architecture(arch, **game)
    assert [finding for finding in findings if finding.problem] == []
    assert len(findings) == 8


@pytest.mark.parametrize("game", GAMES)
def test_a_policy_is_shown_what_the_environment_shows(game):
    is_pixels = "observation" in game
    env = brica_env.vector_env(5, **{"observation": "dict"} | game)
    env.reset(seed=0)
    for _ in range(14):
        observations = env.step(env.expert_action())[0]
    for role, theirs in enumerate(observations.values()):
        sight = ObservationEncoder(env.rules, role)
        ours = Observation(sight, sight.ids(env.rules.observe(env._state, role), np.arange(5)))
        if is_pixels:
            np.testing.assert_allclose(ours["image"], theirs["image"] / 255, atol=1e-6)
            assert "cells" not in ours
        else:
            assert list(ours) == list(theirs)
            for name, part in theirs.items():
                np.testing.assert_allclose(ours[name], part, atol=1e-6)


def test_the_given_planner_finds_a_shortest_route():
    env = brica_env.vector_env(200, world="maze-corridors", observation="dict")
    cells = torch.tensor(env.reset(seed=0)[0]["speaker_0"]["cells"]).flatten(1, 2)
    planner = Planner(13, feature_names(env.rules.world.tile_set), 16, 0, 2)
    moves = planner(cells, None, torch.zeros(200, 0))[0][:, :80].view(200, 16, 5)
    state = env._state
    assert (moves[..., 4] < 0.5).sum(dim=1).tolist() == np.minimum(state.target_length, 16).tolist()
    right = env.rules.right_actions(state, np.arange(200))[:, 2:]
    assert right[np.arange(200), moves[:, 0, :4].argmax(dim=1)].all()


class Faulty(Policy):
    """A small policy with one fault of your choosing."""

    memory_size = 4
    shared = nn.Linear(4, 4)
    overheard = torch.zeros(())

    def __init__(self, shapes, actions, hidden, role, fault=None):
        super().__init__()
        self.fault, self.role, self.calls = fault, role, 0
        self.words = nn.Linear(np.prod(shapes["utterance"]), 4)
        self.cells = nn.Linear(np.prod(shapes["cells"]), 4)
        self.norm = nn.BatchNorm1d(4) if fault == "batch norm" else nn.Identity()
        self.mix = Faulty.shared if fault == "shared" else nn.Linear(4, 4)
        self.out = nn.Linear(4, actions + 1)
        self.spare = nn.Linear(1, 1) if fault == "unused" else None
        self.scale = torch.rand(1) if fault == "unsaved" else 1

    def forward(self, observation, memory):
        words = observation["map" if self.fault == "absent" else "utterance"].flatten(1)
        seen = self.words(words.detach() if self.fault == "hard" else words)
        seen = seen + self.cells(observation["cells"].flatten(1))
        seen = self.norm(seen) if len(seen) > 1 else seen
        self.calls += self.fault == "remembers"
        if self.fault == "overhears" and self.role == "speaker":
            Faulty.overheard = seen.sum().detach()
        elif self.fault == "overhears":
            seen = seen + Faulty.overheard
        seen = seen + seen.mean(dim=0) * (self.fault == "rows") + 0.01 * self.calls
        memory = (seen + self.mix(memory)).tanh() * self.scale
        outputs = self.out(memory)
        return outputs[:, 1:], outputs[:, :1] if self.fault == "value" else outputs[:, 0], memory

    def unroll(self, observation, sizes):
        if self.fault == "unroll":
            return self(observation, torch.zeros(sum(sizes), 4))[:2]
        return super().unroll(observation, sizes)


@pytest.mark.parametrize(
    ("fault", "check", "advice"),
    [
        (None, None, None),
        ("value", "shapes", "with the shapes [[3, 14], [3], [3, 4]]"),
        ("absent", "shapes", "this role sees role, my_turn, steps"),
        ("remembers", "no memory of other episodes", "keep all that it remembers in `memory`"),
        ("rows", "no sight of other rows", "check the batch axis"),
        ("batch norm", "no sight of other rows", "in the place of BatchNorm"),
        ("overhears", "no sight of the other role", "what the other role has seen"),
        ("shared", "no sight of the other role", "the two roles share weights"),
        ("unroll", "stepwise against whole episodes", "mend unroll"),
        ("unused", "gradients", "spare.weight"),
        ("hard", "soft inputs", "use `estimator='ppo'`"),
        ("unsaved", "saving", "register_buffer"),
    ],
)
def test_each_fault_is_named_with_its_fix(fault, check, advice):
    findings = check_architecture(Faulty, arch_options={"fault": fault}, world="maze-open")
    first = next((finding for finding in findings if finding.problem), (None, [None]))
    assert first[0] == check
    assert advice in first[1]


def test_a_policy_that_leaks_is_refused_before_training(tmp_path):
    config = Config(world="maze-open", arch=Faulty, arch_options={"fault": "overhears"})
    with pytest.raises(InputError, match="Faulty cannot be trained: the listener's output depends"):
        train(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()
