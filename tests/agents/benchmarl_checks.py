"""BenchMARL needs an environment of its own, so only `make benchmarl` runs these tests."""

import re
import runpy
import sys

import pytest
import torch
from benchmarl.algorithms import IqlConfig, MappoConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import GruConfig, MlpConfig
from helpers import ROOT
from torchrl.envs import ExplorationType, set_exploration_type

import brica_env
from brica_agents.benchmark import TASKS
from brica_agents.benchmarl_task import BricaTask


def test_the_example_learns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["benchmarl_mappo.py"])
    runpy.run_path(str(ROOT / "examples/benchmarl_mappo.py"))
    success, shuffled = map(int, re.findall(r"(\d+)%", capsys.readouterr().out)[-2:])
    assert success > 80 > 30 > shuffled


@pytest.mark.parametrize(
    ("algorithm", "model"),
    [(MappoConfig, MlpConfig), (MappoConfig, GruConfig), (IqlConfig, MlpConfig)],
)
def test_the_agent_plays_as_in_benchmarl_and_enters_the_benchmark(algorithm, model, tmp_path):
    task = BricaTask("dialogue", TASKS["dialogue"].options)
    config = ExperimentConfig.get_from_yaml()
    config.loggers, config.save_folder, config.max_n_frames, config.evaluation = (
        [],
        tmp_path,
        600,
        False,
    )
    config.on_policy_collected_frames_per_batch = config.off_policy_collected_frames_per_batch = 600
    config.on_policy_n_minibatch_iters = config.off_policy_n_optimizer_steps = 1
    config.off_policy_memory_size, config.evaluation_episodes = 600, 1
    experiment = Experiment(task, algorithm.get_from_yaml(), model.get_from_yaml(), 0, config)
    before = task.agent(experiment)
    experiment.run()
    agent = task.agent(experiment)

    played = brica_env.rollout(agent, agent, episodes=1, steps="both")
    (map_text,) = TASKS["dialogue"].rules.write(played.situations)
    env = task.get_env_fun(1, False, 0, "cpu")()
    if model is GruConfig:
        env = experiment.test_env
    with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
        start = env.reset(options={"map": map_text})
        theirs = env.rollout(99, experiment.policy, auto_reset=False, tensordict=start)
    for role, steps in played.steps.items():
        sides = theirs[role, "action"].flatten().tolist(), steps.actions[:, 0].tolist()
        assert [*filter(None, sides[0])] == [*filter(None, sides[1])] != []  # Waiting is 0.
    assert TASKS["dialogue"].score(agent, 0, before)["success_untrained"] < 0.05
