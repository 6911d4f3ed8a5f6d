"""A user's world, in one file, is accepted by the environments and the trainers."""

import json
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from clock import Clock
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import api_test, parallel_api_test
from PIL import Image
from test_training import QUIET

import brica_env
from brica_agents import Config, load, train
from brica_env import GameSpec, InputError
from brica_env.game import step
from brica_env.game.episode import Episode
from brica_env.game.one_hot import OneHot
from brica_env.game.rules import OVER, Rules
from brica_env.game.sampler import EpisodeSampler
from brica_env.game.state import GameState
from brica_env.game.views import observe

CLOCK = f"{Path(__file__).with_name('clock.py')}:Clock"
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


@given(
    st.sampled_from([{"max_segments": 1}, {"world": Clock(8), "max_words": 2}]),
    st.sampled_from(["sparse", "graded", "dense"]),
    st.sampled_from([{}, {"word_cost": 0.25, "substitution": 0.4, "deletion": 0.3}]),
    st.integers(0, 2**32),
)
def test_one_episode_in_plain_python_follows_the_batched_step(game, reward, pressures, seed):
    rules = Rules(GameSpec(reward=reward, **game, **pressures))
    episode, state = Episode(EpisodeSampler(rules)), GameState.empty(rules, 1)
    policy, ours, theirs = (np.random.default_rng(seed + offset) for offset in (1, 0, 0))
    for target in rules.corpus.meanings[:5]:
        episode.start(ours, rules.language.vocabulary.decode([target])[0])
        step.start(rules, state, np.array([0]), target[None], rules.word_cost(0))
        script = [*(2 + rules.moves.columns[target[target != 0]]), END]
        while episode.turn != OVER:
            action = policy.integers(rules.words.actions)
            if episode.turn == 1 and script and policy.random() < 0.8:
                action = script.pop(0)
            actions = dict.fromkeys((0, 1), np.array([action]))
            assert [episode.act(action)] == step.step(rules, state, actions, theirs, True).tolist()
            assert (episode.turn, episode.success) == (state.turn[0], state.success[0])
            for role in (0, 1):
                encoded = OneHot(rules).encode(observe(rules, state, role))
                np.testing.assert_array_equal(episode.observe(role), encoded[0])
