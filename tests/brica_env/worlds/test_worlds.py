"""A user's world, in one file, is accepted by the environments and the trainers."""

import json
import subprocess
import sys

import gymnasium as gym
import pytest
from clock import Clock
from gymnasium.utils.env_checker import check_env
from helpers import QUIET, ROOT
from pettingzoo.test import api_test, parallel_api_test
from PIL import Image

import brica_env
from brica_agents import Config, load, train
from brica_env import InputError

CLOCK = f"{ROOT / 'tests/support/clock.py'}:Clock"
END, TICK, LEAP = 1, 2, 3


def test_every_environment_takes_it_and_its_own_success_counts():
    check_env(gym.make("brica/Speaker-v0", world=Clock).unwrapped, skip_render_check=True)
    api_test(brica_env.env(world=CLOCK), 30)
    parallel_api_test(brica_env.parallel_env(world=Clock(12)), 30)
    env = gym.make("brica/Listener-v0", world=Clock, render_mode="ansi")
    envs = gym.make_vec("brica/Listener-v0", 2, world=Clock)
    env.reset(options={"trajectory": "LEAP"})
    envs.reset(options={"trajectory": ["LEAP", "LEAP TICK"]})
    for action in (TICK, TICK, TICK, TICK, END):
        rewards = [env.step(action)[1], *envs.step([action] * 2)[1]]
    assert rewards == [1, 1, 0]
    assert env.render().splitlines()[-3:] == [
        "Speaker:    leap 1 tick 0",
        "Listener:   TICK TICK TICK TICK",
        "Success",
    ]


@pytest.mark.slow
def test_it_is_learned_stored_and_drawn(brica):
    flags = "--epochs", 150, "--patience", 0, "--lr", 0.02, "--generations", 1, "--out", "run"
    brica("evolve", "--world", CLOCK, *flags)
    brica("evolve", "--world", CLOCK, *flags, "--resume")
    report = brica_env.evaluate(load("run", 0), split="train")
    assert min(report["success"], report["topsim"]) > 0.9
    brica("render", "run", "--trajectory", "LEAP TICK TICK", "--out", "a.png")
    assert Image.open("a.png").getpixel((400, 270)) == (0x1F, 0x24, 0x30)  # 6 of 24 hours.
    code = "from brica_agents.cli import main; main(['evaluate', 'run', '--json'])"
    code += "; main(['evaluate', 'run', '--json', '--trust'])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "clock.py:Clock, which is not run unasked" in done.stderr
    assert json.loads(done.stdout)["language"] == "clock"


@pytest.mark.slow
def test_agents_invent_a_language_for_it(tmp_path):
    config = Config(world=Clock(12), vocab_size=12, communication_epochs=4, lr=0.01)
    assert train(config, tmp_path, **QUIET).summaries()[0]["train_success"] > 0.6
    assert load(tmp_path).language.world.hours == 12


def test_a_file_cannot_name_code_and_a_world_must_fit_its_language(tmp_path):
    (tmp_path / "a.toml").write_text(f"world = '{CLOCK}'")
    with pytest.raises(InputError, match="unknown world"):
        brica_env.language(tmp_path / "a.toml")
    with pytest.raises(InputError, match="backward is not a language of the world clock"):
        brica_env.env("backward", world=Clock)
    with pytest.raises(InputError, match="the action 'UP', which clock lacks"):
        brica_env.language({"pairs": {"all": [["UP", "a"]]}}, world=Clock)
    assert brica_env.language(world="scan").name == "scan-simple"
