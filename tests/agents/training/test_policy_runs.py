"""Policies learn in every way and every world, and all that works for a run works for theirs."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import QUIET, ROOT, StopError, contents
from torch.nn.utils import parameters_to_vector

import brica_env
from brica_agents import Config, Run, load, new_agent, resolve, train
from brica_agents.papers import sight
from brica_agents.reporting.progress import headline
from brica_agents.training.lessons import WorldLessons
from brica_env import InputError, evaluate, rollout
from brica_env.arrays import lengths
from brica_env.core.make import make_game

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning"),
]
ROLES = "speaker", "listener"
MINE = f"{ROOT / 'examples/my_policy.py'}:Mine"
OPEN = {"world": "maze-open", "hidden": 32, "batch_size": 64}
INVENT = OPEN | {"vocab_size": 12, "max_words": 3, "communication_epochs": 2, "epoch_size": 5120}
BY_REWARD = {"estimator": "ppo", "listener_loss": "ppo"}
BRIEF = {"hidden": 8, "batch_size": 8, "epoch_size": 40, "epochs": 2}
TWO_WAY = BRIEF | {"world": "maze-two-way", "world_options": {"size": 5, "objects": 3}}
TALK = {"vocab_size": 5, "max_words": 3, "communication_epochs": 2}


@pytest.fixture(autouse=True)
def few_maps(monkeypatch):
    monkeypatch.setattr("brica_env.evaluation.sets.EPOCH_EPISODES", 100)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    config = Config(**OPEN, epochs=2, epoch_size=6400, generations=1)
    return train(config, tmp_path_factory.mktemp("taught"), progress=False)


def test_policies_learn_the_teachers_language_and_pass_it_on(taught):
    parent, child = taught.summaries()
    assert min(parent["success"], parent["speaker_accuracy"], parent["listener_accuracy"]) > 0.85
    assert min(child["success"], child["parent_speaker_accuracy"]) > 0.8
    assert max(parent["success_shuffled"], child["success_shuffled"]) < 0.3
    assert "ignores_words" not in child


def test_every_command_takes_the_run(taught, brica):
    report = json.loads(brica("evaluate", taught.path, "--json")[0])
    assert (report["world"], report["success"] > 0.8) == ("maze-open", True)
    assert "Success." in brica("render", taught.path, "--episodes", 3, "--out", "a.gif")[0]
    _, err = brica("evaluate", taught.path, "--world", "maze-rooms", status=2)
    assert "needs to see maze-open" in err
    assert "needs to see maze-open" in brica("corpus", taught.path, "--out", "c", status=2)[1]
    flags = "--epochs", 1, "--epoch-size", 256, "--json"
    talked = json.loads(brica("communicate", "--start", taught.path, *flags, "--out", "b")[0])
    assert (talked["train_success"] > 0.8, Run("b").game.world) == (True, "maze-open")


def test_a_trained_policy_is_a_partner_in_the_environments(taught):
    agent = load(taught.path, 0)
    envs = gym.make_vec(
        "brica/Listener-v1", 50, partner=agent, **agent.game.to_dict() | {"info": "numeric"}
    )
    envs.reset(seed=0)
    heard = envs.decode(envs.reset(seed=0)[0]).utterance
    assert (agent.language.listen(heard) == envs._state.target[:, :15]).all(axis=1).mean() > 0.7
    env = gym.make("brica/MazeOpen-Speaker-v1", partner=agent, whole_turns="speaker")
    env.reset(options={"map": "@...R\n.....\n.....\ng....\nb...y"})
    assert env.step("right 1")[4]["success"] is False
    env.reset(options={"map": "@.R..\n.....\n.....\ng....\nb...y"})
    assert env.step("right 2")[4]["success"] is True


def test_a_person_plays_in_the_runs_own_maze(taught, brica, monkeypatch):
    worlds = []
    monkeypatch.setattr(
        "brica_env.tools.play.play", lambda env, *_: worlds.append(env.game.world) or (0, 0)
    )
    brica("play", taught.path)
    assert worlds == ["maze-open"]


@pytest.mark.parametrize(
    "way",
    [
        {},
        {"estimator": "reinforce", "batch_size": 32, "epoch_size": 2560},
        BY_REWARD | {"batch_size": 32, "epoch_size": 3840},
        {
            "estimator": "reinforce",
            "listener_loss": "reinforce",
            "batch_size": 32,
            "epoch_size": 3840,
        },
        {"listener_loss": "ppo", "estimator": "gumbel", "batch_size": 32, "epoch_size": 3840},
        {"arch": MINE, "epoch_size": 12800},
    ],
    ids=["gumbel", "reinforce", "ppo", "both by reinforce", "gumbel and ppo", "mine"],
)
def test_two_policies_invent_a_language(way, tmp_path):
    (last,) = train(Config(**INVENT | way), tmp_path, **QUIET).summaries()
    assert last["success"] > last["success_shuffled"] + 0.25


@pytest.mark.parametrize("game", [{}, {"candidates": 5}])
def test_the_command_gives_a_policy_to_a_world_with_a_corpus(game, brica):
    flags = [f"--{key}={value}" for key, value in game.items()]
    brica("communicate", "--world", "attributes", "--epochs", 3, *flags, "--out", "run")
    (last,) = Run("run").summaries()
    assert last["train_success"] > 0.9 > 0.35 > last["train_success_shuffled"]
    pair = load("run")
    assert evaluate(pair, split="train")["success"] == pytest.approx(
        last["train_success"], abs=0.05
    )
    if not game:
        meanings = pair.vocabulary.decode(pair.language.task().train.meanings)[:20]
        assert np.mean([pair.follow(pair.describe(m)) == m for m in meanings]) > 0.8


def test_on_paths_a_policy_learns_from_the_teacher_and_a_seq2seq_from_it(tmp_path):
    later = {1: {"arch": "lstm", "hidden": 32}}
    sizes = {"epochs": 4, "batch_size": 32, "epoch_size": 3200, "generations": 1}
    config = Config(
        language="backward", max_segments=3, arch="policy", from_generation=later, **sizes
    )
    for summary in train(config, tmp_path, **QUIET).summaries():
        assert min(summary["speaker_accuracy"], summary["listener_accuracy"]) > 0.7
    assert load(tmp_path, 0).describe("LEFT UP UP") == "up 2 left 1"


def test_free_words_are_used_and_costly_ones_die_out(tmp_path):
    config = Config(**INVENT | {"epoch_size": 1280, "communication_epochs": 1, "anneal": False})
    free, costly = (
        train(replace(config, word_cost=cost), tmp_path / str(cost), **QUIET).summaries()[0]
        for cost in (0, 3)  # One of 12 words, or silence, tells at most log 13 = 2.6 nats.
    )
    assert free["greedy_length"] > 2 > 0.5 > costly["greedy_length"]


def test_a_study_trains_policies_and_judges_its_claims(brica, trained):
    brica("study", "sight", "--preset", "quick", "--seeds", 0, "--jobs", 1, "--out", "out")
    results = pd.read_csv("out/sight/results.csv")
    assert results.groupby("language")["generation"].max().to_dict() == {
        "backward-markers": 0,
        "forward-markers": 0,
        "free-markers": 1,
    }
    pairs = results[results["taught"] == "both"]
    assert pairs[["success", "success_shuffled"]].notna().all(axis=None)
    assert len(json.loads(Path("out/claims.json").read_text())) == 5


@pytest.mark.parametrize(("name", "bits"), [("free-markers", np.log2(6)), ("backward-markers", 0)])
def test_the_study_of_sight_finds_the_teachers_freedom_of_order(name, bits, monkeypatch):
    language = brica_env.language(name, max_segments=3)
    monkeypatch.setattr(brica_env, "rollout", partial(rollout, world="maze-rooms"))
    found = sight.orders(language)
    assert found["order_entropy"] == pytest.approx(bits, abs=0.02)
    assert found["orders_counted"] > 400


def test_a_muted_run_says_that_its_listener_gains_nothing_from_the_words(brica):
    flags = "--world", "maze-open", "--epochs", 1, "--epoch-size", 1280, "--deletion", 1
    assert "gains nothing from the words" in brica("communicate", *flags, "--out", "run")[1]
    assert Run("run").summaries()[0]["ignores_words"] is True


@pytest.mark.parametrize(
    "settings",
    [
        TWO_WAY | {"generations": 1, "best_of": 2, "selection": "understood", "substitution": 0.1},
        TWO_WAY | TALK | {"generations": 1, "bottleneck_share": 0.5, "word_cost": 0.01},
        TWO_WAY
        | TALK
        | BY_REWARD
        | {"positive_listening": 0.1, "curriculum": 0.5, "ppo_epochs": 2},
        TWO_WAY | TALK | {"estimator": "reinforce", "observation": "pixels"},
        BRIEF | TALK | {"world": "maze-open", "population": 3, "generations": 1, "arch": MINE},
    ],
    ids=["lineage", "gumbel", "ppo", "reinforce", "population"],
)
def test_a_run_that_is_stopped_often_ends_on_the_same_bytes(settings, tmp_path, monkeypatch):
    def stop(row):
        raise StopError

    monkeypatch.setattr("brica_env.evaluation.sets.EPOCH_EPISODES", 20)
    config = Config(**settings)
    whole = train(config, tmp_path / "whole", **QUIET)
    for _ in whole.metrics():
        with pytest.raises(StopError):
            train(config, tmp_path / "broken", resume=True, on_epoch=stop, **QUIET)
    train(config, tmp_path / "broken", resume=True, **QUIET)
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")
    assert all("success_shuffled" in row for row in whole.metrics())


def usual_loss(agent, batch):
    return -agent.log_prob(batch.role, batch.sources, batch.targets) @ batch.weights


@pytest.mark.parametrize(
    "way", [{}, TALK | {"estimator": "reinforce", "listener_loss": "reinforce"}]
)
def test_the_usual_loss_as_a_users_own_changes_nothing(way, tmp_path):
    config = Config(**BRIEF | way, world="maze-open")
    plain, own = (
        train(config, tmp_path / str(nth), loss=loss, **QUIET).metrics()[0]["loss"]
        for nth, loss in enumerate((None, usual_loss))
    )
    assert own == pytest.approx(plain, rel=1e-3)


def test_a_users_reward_and_measure_reach_a_policy(tmp_path):
    def terse(played, speaker, listener):
        return -lengths(played.said)

    def words(agent):
        return {"words": lengths(rollout(agent, agent, episodes=50, sample=True).said).mean()}

    config = Config(**INVENT | BY_REWARD | {"batch_size": 16, "epoch_size": 480})
    assert (
        train(config, tmp_path, reward=terse, measure=words, **QUIET).metrics()[-1]["words"] < 0.5
    )


def test_a_policy_learns_to_follow_a_frozen_teacher_by_reward(tmp_path):
    def recipe(generation):
        listener = generation.new_agent("listener")
        generation.communicate(generation.language, listener, epochs=2)

    config = Config(**OPEN | BY_REWARD | {"batch_size": 32, "epoch_size": 1920}, recipe=recipe)
    assert train(config, tmp_path, **QUIET).summaries()[0]["listener_accuracy"] > 0.6


def test_a_parents_pressures_reach_its_child(taught, tmp_path):
    def recipe(generation):
        child = generation.new_agent("speaker")
        generation.learn(
            child, load(taught.path), temperature=5, best_of=generation.number * 30 + 1
        )

    config = Config(**OPEN, epochs=1, epoch_size=1280, generations=1, recipe=recipe)
    plain, shortest = train(config, tmp_path, **QUIET).summaries()
    assert shortest["sampled_length"] < 0.5 * plain["sampled_length"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"world": "maze", "arch": "lstm"}, "cannot learn to see a maze; give `arch='policy'`"),
        (
            {"language": "forward", **TALK, "arch": "lstm", "estimator": "ppo"},
            "PPO needs a value head",
        ),
        (
            {"language": "forward", **TALK, "arch": "lstm", "positive_signalling": 1},
            "is for a Policy",
        ),
        ({"language": "forward", "observation": "pixels", "arch": "policy"}, "of the maze alone"),
        ({"language": "forward", "speaker_arch": "policy"}, "give both roles one kind"),
        ({"world": "maze", "backend": "fused"}, "cannot run a Policy"),
        ({"world": "maze", **TALK, "reward": "sparse"}, "`reward` would change nothing"),
        ({"world": "maze", **TALK, "discount": 0.9}, "`discount` would change nothing"),
        ({"world": "maze", **TALK, "ppo_epochs": 4}, "`ppo_epochs` would change nothing"),
        ({"world": "maze", **TALK, "move_entropy_bonus": 1}, "would change nothing"),
        ({"world": "maze", **TALK, **BY_REWARD, "gumbel_temperature": 2}, "would change nothing"),
        ({"world": "maze", **TALK, "freeze": "listener", "loss": usual_loss}, "which is frozen"),
        ({"world": "maze", "zipf": 1}, "leave out `zipf`"),
        (
            {"world": "maze", **TALK, "listener_loss": "cross-entropy", "reward": print},
            "give `listener_loss='ppo'`",
        ),
    ],
)
def test_what_cannot_work_is_refused_before_training(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(Config(**settings), tmp_path / "run", **QUIET)
    assert not (tmp_path / "run").exists()


def test_a_run_keeps_its_maze_and_cannot_outgrow_its_annealing(brica):
    flags = "--world", "maze-open", "--size", 6, "--epoch-size", 16, "--out", "run"
    brica("train", *flags, "--epochs", 1)
    assert (load("run").game.size, Run("run").settings["anneal"]) == (6, True)
    before = contents(Path("run"))
    brica("train", "--resume", "--out", "run")
    assert contents(Path("run")) == before
    assert "world_options" in brica("train", "--resume", "--size", 7, "--out", "run", status=2)[1]
    assert (
        "cannot take more epochs" in brica("train", *flags, "--epochs", 2, "--resume", status=2)[1]
    )


@pytest.mark.parametrize(
    ("game", "same", "other"),
    [
        ({"world": "maze-open"}, {"world_options": {"slip": 0.2}}, {"world": "maze-rooms"}),
        ({"world": "attributes", "candidates": 8}, {}, {"candidates": 4}),
        ({"language": "forward", "max_segments": 1}, {}, {"candidates": 4}),
    ],
)
def test_a_run_starts_from_policies_only_where_they_see_the_same(game, same, other, tmp_path):
    brief = BRIEF | {"communication_epochs": 1}
    first = train(Config(**brief | game, arch="policy", vocab_size=5), tmp_path / "a", **QUIET)
    for _ in range(2):
        second = train(
            Config(**brief | same, start=first.path), tmp_path / "b", resume=True, **QUIET
        )
    wanted = first.game.to_dict() | same
    assert load(second.path).game.to_dict() == wanted
    with pytest.raises(InputError, match="learned with other observations"):
        train(Config(**brief | other, start=first.path), tmp_path / "c", **QUIET)
    assert not (tmp_path / "c").exists()


@pytest.mark.parametrize("kinds", [("policy", "lstm"), ("lstm", "policy")])
def test_a_policy_and_a_seq2seq_play_if_one_is_frozen(kinds, tmp_path):
    def run(**changes):
        def recipe(generation):
            pair = [generation.new_agent(r, arch=k) for r, k in zip(ROLES, kinds, strict=True)]
            before = [parameters_to_vector(agent.network.parameters()) for agent in pair]
            generation.communicate(*pair, epochs=1, **changes)
            after = [parameters_to_vector(agent.network.parameters()) for agent in pair]
            moved[:] = [not a.equal(b) for a, b in zip(before, after, strict=True)]

        moved = []
        config = Config(**BRIEF, language="forward", max_segments=1, vocab_size=5, recipe=recipe)
        train(config, tmp_path / "-".join(["run", *changes.values()]), **QUIET)
        return moved

    assert run(freeze="speaker") == [False, True]
    assert run(freeze="listener", estimator="ppo" if kinds[0] == "policy" else "reinforce") == [
        True,
        False,
    ]
    for changes in ({}, {"freeze": "listener", "estimator": "gumbel"}):
        with pytest.raises(InputError, match="learn in different ways"):
            run(**changes)


def test_a_recipes_phase_by_reward_has_the_defaults_of_that_way(tmp_path):
    def losses(name, changes, **settings):
        def recipe(generation):
            generation.communicate(*map(generation.new_agent, ROLES), epochs=1, **changes)

        config = Config(world="maze-open", vocab_size=5, epoch_size=64, recipe=recipe, **settings)
        return train(config, tmp_path / name, **QUIET).metrics()[0]["loss"]

    assert losses("phase", BY_REWARD) == losses("run", {}, **BY_REWARD)
    assert losses("own rate", BY_REWARD, lr=0.1) == losses("both", {}, lr=0.1, **BY_REWARD)


def test_in_a_maze_each_map_is_told_as_often_as_samples_says():
    settings = resolve(Config(world="maze-open", epoch_size=5, batch_size=3, samples=2))
    (lesson,) = WorldLessons(make_game(settings.spec), settings, [], None)(
        0, np.random.default_rng(0)
    )
    assert (lesson["spans"], lesson["size"]) == ([(0, 6), (6, 10)], 5)
    assert lesson["weights"].tolist() == [1 / 6] * 6 + [1 / 4] * 4
    situations, _, _ = lesson["script"]()
    assert (situations[::2] == situations[1::2]).all()


def test_each_success_is_printed_beside_its_own_control():
    row = {"phase": "communication", "train_success": 0.5, "train_success_shuffled": 0.1}
    assert headline(row | {"success": 0.4, "success_shuffled": 0.2}) == (
        "success 50.00% in training (10.00% with shuffled words),"
        " 40.00% held out (20.00% with shuffled words)"
    )


def test_a_default_gives_way_to_a_policys_and_a_given_value_stays():
    config = Config(world="maze-open")
    assert new_agent(config).part("listener").network.gru.hidden_size == 32
    assert new_agent(replace(config, hidden=20)).part("listener").network.gru.hidden_size == 20
    assert brica_env.rollout(*[new_agent(config)] * 2, episodes=200).success.mean() < 0.2
