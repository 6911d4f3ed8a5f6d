"""Controls that control, libraries' contracts, honest limits and pictures."""

import json
import random
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import QUIET
from scipy import ndimage
from things import clusters

import brica_agents
import brica_env
from brica_agents import Config
from brica_agents.algorithms.losses import other_targets
from brica_agents.benchmark import TASKS
from brica_agents.reporting.progress import Meter
from brica_env import InputError, PolicyAgent, evaluate, rollout

pytestmark = pytest.mark.filterwarnings("ignore:.*is undefined")
LAVA = (255, 122, 89)


class Line(brica_env.GroundedWorld):
    """The Listener walks to one of 30 cells."""

    actions = ("LEFT", "RIGHT")
    max_moves = 30
    split_by = ("goal",)

    def sample(self, count, rng):
        return {"at": rng.integers(30, size=count), "goal": rng.integers(30, size=count)}

    def move(self, state, actions):
        return state | {"at": (state["at"] + 2 * actions - 1).clip(0, 29)}

    def success(self, state):
        return state["at"] == state["goal"]

    def perceive(self, state, role):
        return state if role == "speaker" else {"at": state["at"]}


class Mirror(Line):
    def sample(self, count, rng):
        at = rng.integers(30, size=count)
        return {"at": at, "goal": 29 - at}


def test_check_world_fails_where_the_start_tells_the_goal():
    assert dict(brica_env.check_world(Line))["words"] is None
    assert (
        "deaf Listener that goes by 'at' wins 100%" in dict(brica_env.check_world(Mirror))["words"]
    )


def test_an_interval_counts_the_objects_that_are_held_out():
    teacher = brica_env.GameSpec(world=Line).built_language
    goals = len(set(rollout(world=Line).situations["start"]["goal"]))
    low, high = evaluate(teacher, world=Line)["intervals"]["success"]
    assert (goals < 6, low, high) == (True, pytest.approx(goals / (goals + 1.96**2), 1e-3), 1)


class Signal(brica_env.GroundedWorld):
    """The Listener sees the goal, which only the Speaker's word can have it act on."""

    actions = ("A", "B", "C")
    max_moves = 1
    report_words = ("x",)
    report_limit = 3
    split_by = ()

    def sample(self, count, rng):
        return {"goal": rng.integers(3, size=count), "did": np.full(count, -1)}

    def move(self, state, actions):
        return state | {"did": actions}

    def success(self, state):
        return state["did"] == state["goal"]

    def perceive(self, state, role):
        return {"goal": state["goal"]} if role == "listener" else {"none": 0 * state["goal"]}


def test_the_control_of_reports_shuffles_their_timing_too():
    class Counter:
        """It says how many steps it has waited."""

        def predict(self, seen, state, episode_start, deterministic):
            waited = np.where(episode_start, 0, 0 if state is None else state)
            is_first = (seen["my_turn"].ravel() == 1) & ~seen["utterance"].any(axis=(1, 2))
            return np.where(is_first, 1 + waited.clip(1, 3), 1), waited + 1

    def listener(seen):
        is_reporting = seen["report_steps"].ravel() > 0
        goes_on = seen["report"].sum(axis=(1, 2)) < seen["goal"].ravel()
        has_moved = seen["trajectory"].any(axis=(1, 2))
        move = np.where(has_moved, 1, 2 + seen["utterance"][:, 0].argmax(axis=1))
        return np.where(is_reporting, 1 + goes_on, move)

    game = {"world": Signal, "observation": "dict"}
    report = evaluate(PolicyAgent(speaker=Counter(), listener=listener, waits=True, **game))
    assert report["success"] == 1
    assert report["success_shuffled_reports"] == pytest.approx(1 / 3, abs=0.05)


def test_none_takes_an_agents_channel_away():
    class Teacher:
        game = brica_env.GameSpec(max_segments=2, channel=lambda words, rng: 0 * words)
        speak, listen = game.built_language.speak, game.built_language.listen

    assert [evaluate(Teacher(), **own)["success"] for own in ({}, {"channel": None})] == [0, 1]


# Libraries.


@pytest.mark.slow
def test_a_model_is_given_its_vec_normalize(tmp_path):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    game = {"language": "forward", "max_segments": 1}
    env = VecNormalize(make_vec_env(lambda: gym.make("brica/Listener-v1", **game), 8))
    model = PPO("MlpPolicy", env, n_steps=32, learning_rate=0.003, seed=0).learn(8000)
    agent = PolicyAgent(listener=model, **game)
    assert evaluate(agent, split="train")["success"] > 0.7  # PPO wavers between 0.8 and 1.
    first, again, other = (
        rollout(None, agent, sample=True, seed=seed, split="test").texts("walked")
        for seed in (0, 0, 1)
    )
    assert first == again != other
    env.obs_rms.var *= 1e12  # Every observation now looks the same.
    assert evaluate(PolicyAgent(listener=model, **game), split="train")["success"] < 0.2
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match=r"VecNormalize\.load"):
        PolicyAgent(listener=PPO.load(tmp_path / "model"), **game)


@pytest.mark.slow
@pytest.mark.parametrize("whole_turns", [None, "listener"])
def test_maskable_ppo_is_given_the_masks(whole_turns):
    from sb3_contrib import MaskablePPO

    game = {"max_segments": 1, "whole_turns": whole_turns}
    model = MaskablePPO("MlpPolicy", gym.make("brica/Listener-v1", **game), seed=0)
    model.policy.action_net.bias.data[0] = 9  # Waiting is masked while it is to move.
    steps = rollout(None, PolicyAgent(listener=model, **game), steps="listener").steps["listener"]
    assert steps.actions[0].reshape(1000, -1)[:, 0].all()


@pytest.mark.slow
def test_torchrl_takes_vectors_with_negative_numbers():
    from torchrl.envs import check_env_specs

    from brica_agents.torchrl_env import TorchRLEnv

    env = TorchRLEnv(4, world="items", file=clusters())
    check_env_specs(env)
    assert env.reset()["speaker", "observation"].min() < 0


def test_a_frozen_policy_gets_its_gradient_without_cudnn(tmp_path):
    seen = set()

    class Spy(brica_agents.RecurrentPolicy):
        def unroll(self, *args):
            seen.add((self.training, torch.backends.cudnn.enabled))
            return super().unroll(*args)

    config = Config(
        language="forward", max_segments=1, vocab_size=3, arch=Spy, freeze="listener",
        communication_epochs=2, epoch_size=8,
    )  # fmt: skip
    brica_agents.train(config, tmp_path, **QUIET)
    assert seen >= {(True, True), (False, False)}


@pytest.mark.slow
def test_marl_eval_gets_the_same_seeds_of_every_task_and_a_name_stays_text(tmp_path):
    def still(task, seed=0):
        options = TASKS[task].options | {"relabel": seed}
        return PolicyAgent(listener=lambda seen: np.ones(len(seen), int), **options)

    agents = {
        "follow-paths": [still("follow-paths", n) for n in (0, 1)],
        "follow-maze": still("follow-maze"),
    }
    scores = brica_agents.score_benchmark(agents, tmp_path, name="007")
    assert (scores["method"], scores["reasons"][0]) == (
        "007",
        "its tasks do not all have the same seeds",
    )
    (tasks,) = json.loads((tmp_path / "benchmark-open/marl-eval.json").read_text()).values()
    assert [list(task["007"]) for task in tasks.values()] == [["seed_0"], ["seed_0"]]


@pytest.mark.slow
def test_minari_recovers_the_environment_or_is_not_written(tmp_path, monkeypatch):
    import minari

    from brica_env.tools.export import write_demonstrations

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "sets"))
    with pytest.raises(InputError, match="give items as a file"):
        write_demonstrations("a-v0", "listener", 2, world="items", file=clusters())
    np.savez(tmp_path / "a.npz", **clusters())
    write_demonstrations("a-v0", "listener", 2, world="items", file=tmp_path / "a.npz")
    dataset = minari.load_dataset("a-v0")
    assert np.array_equal(
        dataset.recover_environment().reset(seed=0)[0], dataset[0].observations[0]
    )


# Defaults.


@pytest.mark.parametrize("samples", [1, 4, 8])
def test_positive_listening_hears_the_words_of_another_target(samples):
    episodes = np.random.default_rng(0).integers(64, size=150)  # Some have several rounds.
    assert (episodes[other_targets(episodes, samples)] // samples != episodes // samples).all()


def test_a_noniconic_order_that_is_iconic_is_refused():
    for name, segments in ("noniconic3", 3), ("noniconic2-markers", 2):
        with pytest.raises(InputError, match="iconic; give more `max_segments`"):
            brica_env.language(name, max_segments=segments)
    assert brica_env.language("noniconic3", max_segments=4).utterances("UP LEFT DOWN RIGHT") == [
        "right 1 up 1 left 1 down 1"
    ]


@pytest.mark.parametrize("draw", [np.random.rand, random.random, lambda: torch.rand(1).item()])
def test_an_augmentation_that_draws_from_a_global_generator_is_always_refused(draw):
    def rarely(items, rng):
        return -items if draw() < 1e-9 else items

    with pytest.raises(InputError, match="more than its generator"):
        brica_env.vector_env(2, world="items", file=clusters(), augment=rarely).reset(seed=0)


# Limits, messages and pictures.


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "--arch policy --arch-option width=10000000",
        "--vocab-size 250000 --max-words 2047",
        "--population 64 --hidden 4096",
    ],
)
def test_what_is_too_large_is_refused_at_once(flags, brica):
    assert "over the limit" in brica("communicate", *flags.split(), "--out", "a", status=2)[1]
    assert not Path("a").exists()


@pytest.mark.slow
def test_a_population_is_measured_with_work_that_is_linear_in_its_size(tmp_path, monkeypatch):
    calls = []
    forward = brica_agents.RecurrentPolicy.forward
    monkeypatch.setattr(
        brica_agents.RecurrentPolicy, "forward", lambda *a: calls.append(1) or forward(*a)
    )
    counts = []
    for size in (6, 18):
        calls.clear()
        config = Config(
            language="forward", max_segments=1, vocab_size=3, arch="policy", population=size,
            graph="ring", communication_epochs=1, epoch_size=8,
        )  # fmt: skip
        (summary,) = brica_agents.train(config, tmp_path / str(size), **QUIET).summaries()
        assert np.shape(summary["understanding"]) == (size, size)
        counts.append(len(calls))
    assert counts[1] < 3.5 * counts[0]


def test_invented_reports_are_bare_words():
    pair = brica_agents.load("pretrained:maze-dialogue")
    (scene,) = brica_env.render_episodes(None, speaker=pair, listener=pair)
    assert re.fullmatch(r"r\d+( r\d+)*", " ".join(scene.rounds[0].report))
    (scene,) = brica_env.render_episodes(None, world="maze-dialogue")
    assert scene.rounds[0].report[0].isalpha()


def test_a_cell_whose_tile_the_listener_cannot_see_is_not_lit():
    env = gym.make(
        "brica/MazeDark-Listener-v1", render_mode="rgb_array", render_view="both"
    ).unwrapped
    beside_lava = 0
    for seed in range(8):
        env.reset(seed=seed)
        picture = env.render()[30:510, 30:510]
        is_lava, is_lit = ((picture == c).all(axis=2) for c in (LAVA, (255, 251, 230)))
        rims = ndimage.binary_dilation(is_lava, iterations=1)
        assert not (rims & is_lit).any()
        beside_lava += (ndimage.binary_dilation(is_lava, iterations=20) & is_lit).any()
    assert beside_lava


def test_a_grid_with_channels_is_drawn_as_a_grid_for_each():
    class Grids(Line):
        def perceive(self, state, role):
            return {"grid": np.ones((len(state["at"]), 5, 5, 4))} if role == "speaker" else {}

    env = gym.make("brica/Listener-v1", world=Grids, render_mode="rgb_array", render_view="both")
    env.reset(seed=0)
    is_square = (env.render()[:, :520] == (0, 114, 178)).all(axis=2)
    assert ndimage.label(is_square)[1] == 100
    assert ndimage.label(ndimage.binary_dilation(is_square, iterations=3))[1] == 4


@pytest.mark.parametrize("arch", ["lstm", "policy"])
def test_the_manuals_own_loop_works_for_both_kinds_of_network(arch, tmp_path):
    config = Config(language="forward", max_segments=2, arch=arch)
    agent = brica_agents.new_agent(config)
    optimiser = torch.optim.Adam(agent.network.parameters(), 0.02)
    rng = np.random.default_rng(0)
    for epoch in range(15):
        for batch in brica_agents.batches(agent.language, "speaker", seed=epoch):
            said = agent.sample("speaker", batch.sources, rng)
            cost = (said.tokens != 0).sum(dim=1).float()
            optimiser.zero_grad()
            ((cost - cost.mean()) * said.log_prob).mean().backward()
            optimiser.step()
    assert agent.describe("UP UP") == ""
    logits, labels, _ = agent.logits("speaker", batch.sources, batch.targets)
    each = logits.log_softmax(2).gather(2, labels[..., None])[..., 0].masked_fill(labels == 0, 0)
    assert torch.allclose(each.sum(1), agent.log_prob("speaker", *batch[1:3]), atol=1e-3)


def test_a_pairs_network_has_the_weights_of_both_roles():
    pair = brica_agents.load("pretrained:maze-rooms")
    parts = [pair.part(role).network for role in pair.roles]
    assert {*pair.network.parameters()} == {*parts[0].parameters(), *parts[1].parameters()}


def test_a_wrong_flag_gets_the_advice_that_fits(brica):
    assert "'--jobs'" in brica("benchmark", "--workers", 2, "--out", "a", status=2)[1]
    assert "'--seeds'" in brica("benchmark", "--seed", 2, "--out", "a", status=2)[1]


def test_no_time_is_estimated_from_the_slow_first_updates(capsys, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    meter = Meter(100)
    for done in range(40):
        clock[0] += 77 if done < 3 else 11
        meter.show(done, str(done))
    lines = capsys.readouterr().err.splitlines()
    assert (lines[5], lines[20]) == ("5", "20, about 0:14:40 left")
