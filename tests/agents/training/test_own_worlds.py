"""Policies learn where tiles do more than block, and in a user's own worlds."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import QUIET, ROOT

from brica_agents import Config, Run, load, train
from brica_agents.networks.given_routes import RouteFinder
from brica_agents.networks.policy import Observation, ObservationEncoder
from brica_env import GameSpec, GroundedWorld, InputError, Maze, Tile, evaluate
from brica_env.core import step
from brica_env.core.make import make_game
from brica_env.core.players import AgentPlayer
from brica_env.core.rollout import take_turns

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning"),
]
KEY_DOOR = f"{ROOT}/examples/key_door.py:KeyDoor"
DIALS = f"{ROOT}/examples/dials.py:Dials"
BRIEF = ["--hidden", 8, "--batch-size", 8, "--epoch-size", 16, "--epochs", 1]


@pytest.fixture(autouse=True)
def few_maps(monkeypatch):
    monkeypatch.setattr("brica_env.evaluation.sets.EPOCH_EPISODES", 60)


class Small(Maze):
    size = 5
    rounds = 1

    def generate(self, maps, rng):
        maps.put([tile.name for tile in self.tiles])


class SmallKeys(Small):
    view = 9
    goals = 2
    tiles = tuple(
        Tile(name, is_target=True, ends=True, is_picked_up=True, seen_by="listener")
        for name in ("red key", "red ball", "green key", "green ball")
    )


class SmallDialogue(Small):
    told = "listener"
    tiles = tuple(Tile(name, is_target=True, seen_by="speaker") for name in ("r", "g", "b", "y"))


@pytest.mark.parametrize(("world", "episodes"), [(SmallKeys, 9600), (SmallDialogue, 3200)])
def test_policies_learn_the_teachers_language(world, episodes, tmp_path):
    config = Config(world=world, epochs=1, batch_size=32, epoch_size=episodes, lr=0.01)
    (summary,) = train(config, tmp_path, **QUIET).summaries()
    assert summary["success"] > 0.7
    assert max(summary["success_shuffled"], summary.get("success_shuffled_reports", 0)) < 0.4


class Lamps(GroundedWorld):
    """The Speaker sees a brightness, as a float, and the Listener has to count up to it."""

    actions = ("MORE",)
    max_moves = 4

    def sample(self, count, rng):
        return {"wanted": rng.uniform(1, 5, count), "lit": np.zeros(count, int)}

    def move(self, state, actions):
        return state | {"lit": state["lit"] + 1}

    def success(self, state):
        return state["lit"] == state["wanted"].astype(int)

    def perceive(self, state, role):
        return {"wanted": state["wanted"] - 3} if role == "speaker" else {}


def test_two_policies_invent_a_language_in_a_world_that_is_no_grid(tmp_path):
    config = Config(
        world=Lamps, vocab_size=8, communication_epochs=1, batch_size=64, epoch_size=6400
    )
    (summary,) = train(config, tmp_path, **QUIET).summaries()
    assert summary["success"] > 0.8 > 0.45 > summary["success_shuffled"]


def test_the_speakers_route_finder_gives_the_teachers_route_from_what_it_sees():
    rules = make_game(GameSpec(world=KEY_DOOR))
    rng = np.random.default_rng(0)
    state = step.started(rules, rules.draw(50, rng))
    for _ in range(2):  # To the key, and then with it.
        seen = ObservationEncoder(rules, 0).ids(rules.observe(state, 0), np.arange(50))
        routes = RouteFinder(rules, 0)(Observation(ObservationEncoder(rules, 0), seen)).view(
            50, -1, 4
        )
        moves = (routes @ torch.arange(3.0, 7)).int()
        assert moves.tolist() == state.target[:, :-1].tolist()
        for role in (0, 1):
            take_turns(state, AgentPlayer(rules, role), rng)


@pytest.mark.parametrize("world", [KEY_DOOR, DIALS, "maze-keys", "maze-dialogue"])
def test_the_built_in_policy_passes_its_checks(world, brica):
    assert "FAIL" not in brica("check-arch", "policy", "--world", world)[0]


def test_a_run_names_its_level_and_imports_it_only_when_trusted(brica, monkeypatch):
    shutil.copy(ROOT / "examples/key_door.py", "level.py")
    world = "--world", "level.py:KeyDoor"
    brica("evolve", *world, "--size", 6, "--generations", 1, *BRIEF, "--out", "a")
    assert Run("a").settings["world"]["kwargs"] == {"size": 6}
    command = "evaluate", "a", "--sample-size", 9, "--json"
    with monkeypatch.context() as fresh_process:
        fresh_process.setattr("brica_env.io.usercode.subclasses_of", lambda base: [])
        assert "level.py:KeyDoor, which is not run unasked" in brica(*command, status=2)[1]
    assert json.loads(brica(*command, "--trust")[0])["world"] == "key-door"
    brica("communicate", "--start", "a", "--trust", *BRIEF, "--out", "b")
    assert load("b", trust=True).game.size == 6

    brica("evolve", "--resume", "--trust", "--generations", 2, "--out", "a")
    assert len(Run("a").summaries()) == 3
    Path("level.py").write_text(Path("level.py").read_text().replace("(2, 4)", "(2, 3)"))
    again = "evolve", "--resume", *world, "--size", 6, "--generations", 3, "--out", "a"
    assert "code of the world" in brica(*again, status=2)[1]


def test_a_run_keeps_its_held_out_objects(brica):
    brica("train", "--world", "maze-keys", "--holdout", "Red key", *BRIEF, "--out", "a")
    brica("communicate", "--start", "a", *BRIEF, "--out", "b")
    agent = load("b")
    assert agent.game.holdout == ("red key",)
    with pytest.raises(InputError, match="1 of the 1 objects"):
        evaluate(agent, holdout="blue ball", sample_size=5)
    with pytest.raises(InputError, match="not held out"):
        train(Config(start="a", holdout="blue ball", communication_epochs=1), "c")
    resumed = "train", "--resume", "--holdout", "blue ball", "--out", "a"
    assert "holdout" in brica(*resumed, status=2)[1]


@pytest.mark.usefixtures("trained")
def test_a_sweep_runs_in_a_world_without_a_corpus(brica):
    Path("study.py").write_text(
        "from brica_agents import Config\n"
        "from brica_agents.studies import Study, Trial, panels\n"
        "def trials(plan):\n"
        "    brief = dict(hidden=8, batch_size=8, epoch_size=16, epochs=1)\n"
        f"    return [Trial(Config(world=w, **brief)) for w in ('maze-keys', {DIALS!r})]\n"
        "STUDY = Study('own', 'Two worlds.', trials, lambda results: panels(1, 1)[0], [])\n"
    )
    brica("study", "study.py", "--seeds", 0, "--jobs", 1, "--out", "out")
    runs = sorted(pd.read_csv("out/results.csv")["run"])
    assert runs == ["dials_moves_seed-0", "maze-keys_names_seed-0"]
