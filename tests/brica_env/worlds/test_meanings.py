"""Attributes, scenes, perturbed languages, the referential game, and checking a world."""

import json
import warnings
from collections import Counter
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from clock import Clock
from gymnasium.utils.env_checker import check_env
from helpers import QUIET
from hypothesis import given
from hypothesis import strategies as st

import brica_env
from brica_agents import Config, Run, load, new_agent, resolve, train
from brica_agents.algorithms.seq2seq_reinforce import _candidate_targets
from brica_env import GameSpec, InputError, PolicyAgent, check_world, evaluate, language, metrics
from brica_env.core.make import make_game
from brica_env.core.players import player_for
from brica_env.core.rollout import play
from brica_env.worlds.splits import SPLITS

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)
    from pettingzoo import test as zoo

GAMES = [
    {"world": "attributes", "attributes": 3, "values": 4},
    {"world": "scenes", "orders": "SVO", "perturb": "hop:1"},
    {"world": "attributes", "candidates": 4, "distractors": "near"},
    {"language": "free-markers", "max_segments": 2, "candidates": 3, "perturb": "shuffle"},
]


def topsim(spoken):
    texts = spoken.trajectories()
    return metrics.topsim(spoken.world.features(texts), [spoken.utterances(t)[0] for t in texts])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("game", GAMES)
def test_every_environment_takes_them_and_experts_win(game, tmp_path):
    for mode in ("onehot", "tokens", "text"):
        for role in ("Listener", "Speaker"):
            env = gym.make(f"brica/{role}-v1", observation=mode, **game).unwrapped
            check_env(env, skip_render_check=True)
    zoo.api_test(brica_env.env(**game), 50)
    zoo.parallel_api_test(brica_env.parallel_env(**game), 50)
    env = brica_env.vector_env(32, whole_turns="both", **game)
    env.reset(seed=0)
    env.step(env.expert_action())
    assert env.step(env.expert_action())[1]["listener_0"] == pytest.approx(1)
    again = GameSpec(**json.loads(json.dumps(env.game.to_dict())))
    assert again.built_language.definition() == env.language.definition()
    assert evaluate(env.language, candidates=game.get("candidates"))["success"] == 1
    shown = {key: game.get(key) for key in ("candidates", "distractors")}
    assert brica_env.render_episodes(tmp_path / "a.png", env.language, **shown)[0].success


def test_the_three_teachers_of_attributes():
    teachers = [language("attributes", teacher=name) for name in ("compositional", 0.5, "holistic")]
    assert teachers[0].utterances("A2 B10") == ["a2 b10"]
    assert [topsim(teacher) for teacher in teachers] == pytest.approx([1, 0.25, 0], abs=0.05)
    for teacher, kept in zip(teachers, (100, 50, 0), strict=True):
        names = {text: teacher.utterances(text)[0] for text in teacher.trajectories()}
        assert len(set(names.values())) == 100
        assert sum(name == text.lower() for text, name in names.items()) == kept


def test_a_large_space_is_sampled_and_stored_in_a_few_bytes():
    huge = language("attributes", attributes=20, values=1000, max_objects=500)
    assert len(huge.trajectories()) == 500
    assert len(json.dumps(huge.definition())) < 200
    assert len(language("attributes", values=11, max_objects=120).trajectories()) == 120


def test_nonce_words_cannot_be_copied():
    def echo(prompt):
        return prompt.splitlines()[-2].partition(":")[2]

    with pytest.warns(UserWarning, match="succeed by copying"):
        assert evaluate(brica_env.TextAgent(echo, "attributes"))["success"] == 1
    with warnings.catch_warnings(action="ignore", category=metrics.UndefinedMetricWarning):
        assert evaluate(brica_env.TextAgent(echo, "attributes", nonce=True))["success"] == 0
    scenes = language("scenes", nonce=True, orders="VSO")
    assert evaluate(scenes)["greedy_vso"] == 1
    assert len(scenes.speaker.symbols) == 19


def test_dense_reward_pays_for_each_right_attribute():
    env = gym.make("brica/Listener-v1", world="attributes", whole_turns="listener")
    env.reset(options={"trajectory": "A1 B2"})
    assert env.step("A3 B2")[1] == 0.25


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "holdout", "count"),
    [
        ("attributes", "together:a1 B2", 1),
        ("attributes", lambda text: text[1] == text[-1] != "0" and len(text) == 5, 9),
        ("scenes", "together:CAT, DOG", 16),
        ("scenes", ["hug owl bee"], 1),
    ],
)
def test_hold_outs(source, holdout, count):
    spoken = language(source, holdout=holdout)
    task = language(json.loads(json.dumps(spoken.definition()))).task()
    splits = [spoken.vocabulary.decode(c.meanings) for c in (task.train, task.valid, task.test)]
    assert len(splits[2]) == count
    assert sorted(text for split in splits for text in split) == sorted(spoken.trajectories())


def test_scenes_are_said_by_the_weights_and_the_statistics_find_them():
    spoken = language("scenes", orders="sov: 3, OSV=1", marking=0.6)
    assert len(spoken.trajectories()) == 720
    assert spoken.world.describe("CHASE CAT DOG") == pytest.approx(
        {
            "cat dog acc chase": 0.45,
            "cat dog chase": 0.3,
            "dog acc cat chase": 0.15,
            "dog cat chase": 0.1,
        }
    )
    corpus, rng = spoken.task().train, np.random.default_rng(0)
    meanings = corpus.meanings.repeat(20, axis=0)
    for said in corpus.sample(np.arange(576), 20, rng).reshape(-1, 4), spoken.speak(meanings, rng):
        found = metrics.speech_statistics(spoken, meanings, said)
        shares = [found[key] for key in ("sov", "osv", "marked", "osv_marked", "other")]
        assert shares == pytest.approx([0.75, 0.25, 0.6, 0.15, 0], abs=0.015)
    faulty = ["cat acc dog chase", "cat cat chase", "cat dog", "chase dog acc cat"]
    found = spoken.world.statistics(["CHASE CAT DOG"] * 4, faulty)
    assert (found["other"], found["vos_marked"], found["order_entropy"]) == (0.75, 0.25, 0)


@pytest.mark.slow
def test_by_flags_and_in_toml_every_epoch_records_the_shares(brica, tmp_path):
    (tmp_path / "flex.toml").write_text(
        'world = "scenes"\nverbs = 2\norders = {SOV = 1, OSV = 3}\n'
    )
    learning = "--epochs", 25, "--lr", 0.01, "--patience", 0, "--json"
    flags = "--world", "scenes", "--world-option", "verbs=2", "--world-option", "orders=SOV OSV:3"
    ours = json.loads(brica("train", "--language", "flex.toml", *learning, "--out", "a")[0])
    theirs = json.loads(brica("train", *flags, *learning, "--out", "b")[0])
    assert ours["loss"] == theirs["loss"]
    assert ours["sampled_osv"] > 0.5 > ours["sampled_sov"] > 0.05
    assert all("sampled_marked" in row for row in Run("a").metrics())
    brica("train", "--resume", "--epochs", 26, "--out", "b")
    assert "sov" in brica("evaluate", "b")[0]


@pytest.mark.parametrize(
    ("perturb", "said"),
    [
        ("reverse", "2 up second 1 left first"),
        ("local:2", "left first second 1 2 up"),
        ("hop:1", "left first 1 up second 2"),
        ("hop:4", "left second 1 up 2 first"),
        ("hop:1:up", "first left 1 second 2 up"),
    ],
)
def test_what_each_perturbation_does(perturb, said):
    spoken = language("forward-markers", perturb=perturb)
    assert spoken.utterances("LEFT UP UP") == [said]
    assert spoken.interpret(said) == ["LEFT UP UP"]


@given(
    st.sampled_from([{"base": "free-markers", "max_segments": 3, "drop_markers": 0.3}, "scenes"]),
    st.sampled_from(["reverse", "shuffle", "shuffle:7", "local", "local:5", "hop", "hop:2"]),
    st.integers(0, 2**32),
)
def test_a_perturbation_keeps_the_vocabulary_the_split_and_the_statistics(source, perturb, seed):
    plain, moved = language(source), language(source, perturb=perturb)
    assert (moved.vocabulary, moved.speaker) == (plain.vocabulary, plain.speaker)
    meanings = plain.task().test.meanings
    np.testing.assert_array_equal(moved.task().test.meanings, meanings)
    before, after = (one.speak(meanings, np.random.default_rng(seed)) for one in (plain, moved))
    assert (before != after).any()
    np.testing.assert_array_equal(np.sort(before), np.sort(after))
    np.testing.assert_array_equal(moved.listen(after), plain.listen(before))
    assert moved.task().test.accepts(np.arange(len(after)), after).all()
    statistics = metrics.speech_statistics
    assert statistics(moved, meanings, after) == statistics(plain, meanings, before)


@given(st.integers(2, 6), st.sampled_from(SPLITS), st.integers(0, 99))
def test_near_distractors_differ_from_the_target_in_one_attribute(count, split, seed):
    options = {"world_options": {"values": 9}, "candidates": count, "distractors": "near"}
    rules = make_game(GameSpec("attributes", **options))
    decode = rules.language.vocabulary.decode
    targets = rules.language.task().corpus(split).meanings.repeat(5, axis=0)
    drawn = rules.around(targets, np.random.default_rng(seed), split)["candidates"]
    shared = []
    for target, row in zip(decode(targets), map(decode, drawn), strict=True):
        assert len(set(row)) == count
        assert target in row
        assert set(row) <= set(decode(targets))
        shared.append(len(set.intersection(*(set(text.split()) for text in row))))
    assert split != "train" or np.mean(shared) > 0.85


def test_distractors_and_places_are_uniform():
    rules = make_game(GameSpec(max_segments=1, candidates=3))
    targets = rules.corpus.meanings[[4] * 6000]
    drawn = rules.around(targets, np.random.default_rng(0), "train")["candidates"]
    is_target = (drawn[..., :3] == targets[:, None]).all(axis=2)
    assert is_target.mean(axis=0) == pytest.approx([1 / 3] * 3, abs=0.02)
    counts = Counter(rules.language.vocabulary.decode(drawn[~is_target]))
    assert list(counts.values()) == pytest.approx([12000 / 9] * 9, rel=0.1)


def test_a_policy_picks_among_the_candidates_that_it_sees():
    def reads(texts):
        rows = [dict(line.split(": ") for line in text.splitlines()[4:]) for text in texts]
        shown = [[*row.values()] for row in rows]
        return [1 + row.index(row[0].upper()) if row[0].upper() in row else 1 for row in shown]

    game = {"world": "attributes", "candidates": 5, "observation": "text"}
    assert evaluate(PolicyAgent(listener=reads, **game))["listener_accuracy"] == 1
    first = PolicyAgent(listener=lambda texts: [2] * len(texts), **game)
    assert evaluate(first, split="train")["listener_accuracy"] == pytest.approx(0.2, abs=0.12)
    envs = gym.make_vec("brica/Listener-v1", 8, **game)
    assert "candidate 5" in envs.reset(seed=0)[0][0]
    assert envs.step(np.ones(8, int))[1].tolist() == [0] * 8  # It picked none.
    assert "candidate" not in gym.make("brica/Speaker-v1", **game).reset()[0]


def test_the_listeners_weights_give_the_gradient_of_the_cross_entropy_over_candidates():
    config = Config(language="forward", max_segments=2, candidates=4, communication_epochs=1)
    agent, rules = new_agent(config), make_game(config.game())
    targets = rules.corpus.meanings[:6]
    rng = np.random.default_rng(0)
    players = player_for(rules, 0, None), player_for(rules, 1, agent)
    played = play(rules, rules.around(targets, rng, "train"), *players, rng)
    rows, walks, weights = _candidate_targets(agent, played, resolve(config).communication)
    scores = agent.log_prob("listener", rows.heard, walks)
    places = torch.tensor(
        (played.situations["candidates"][..., :6] == targets[:, None]).all(axis=2).argmax(axis=1)
    )
    losses = (
        -(scores * torch.tensor(weights)).mean(),
        torch.nn.functional.cross_entropy(scores.view(6, 4), places),
    )
    parameters = list(agent.network.parameters())
    ours, theirs = (torch.autograd.grad(loss, parameters, retain_graph=True) for loss in losses)
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "seeds", "least"),
    # Chance is a third. With REINFORCE on both sides, some pairs never leave it.
    [
        ({}, 4, 0.8),
        ({"estimator": "gumbel", "batch_size": 8}, 1, 2 / 3),
        ({"listener_loss": "reinforce"}, 4, 0.5),
    ],
)
@pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning")
def test_agents_learn_the_referential_game(changes, seeds, least, tmp_path):
    game = {
        "language": "forward",
        "max_segments": 1,
        "candidates": 3,
        "vocab_size": 12,
        "arch": "lstm",
    }
    config = Config(**game, max_words=1, communication_epochs=3, lr=0.01, samples=4)
    successes = []
    for seed in range(seeds):
        run = train(replace(config, seed=seed, **changes), tmp_path / str(seed), **QUIET)
        (summary,) = run.summaries()
        pair = load(run.path)
        seen = evaluate(pair, split="train")["success"]
        assert (summary["train_success"], summary["success"]) == (seen, None)
        successes += [evaluate(pair, split="train", seed=n)["success"] for n in range(10)]
    assert np.mean(successes) > least


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"world": "attributes", "value": 3}, "did you mean 'values'"),
        ({"world": "attributes", "teacher": 2}, "from 0 to 1"),
        ({"world": "scenes", "orders": "SOS"}, "unknown order"),
        ({"world": "scenes", "orders": "SOV:x"}, "orders must name"),
        ({"world": "scenes", "holdout": "alone"}, "choose from length, together"),
        ({"world": "attributes", "holdout": "length"}, "nothing to train on"),
        ({"world": "attributes", "holdout": "together:A1 A2"}, "takes no trajectory"),
        ({"world": "paths", "world_options": {"values": 2}}, "takes no `world_options`"),
        ({"perturb": "hop"}, "no marker to hop"),
        ({"perturb": "local:1"}, "cannot read perturb"),
        ({"perturb": "reverse", "vocab_size": 3}, "no grammar to perturb"),
        ({"candidates": 11, "max_segments": 1}, "train split of forward has 10 meanings"),
        ({"distractors": "near"}, "add `candidates`"),
        ({"candidates": 2, "world": "maze"}, "leave out `candidates`"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        brica_env.vector_env(**options)


def test_good_worlds_pass_the_checks(brica):
    for world in ("attributes", "scenes", Clock):
        assert [problem for _, problem in check_world(world)] == [None] * 9
    assert brica("check-world", "scenes", "--world-option", "verbs=1")[0].count("ok  ") == 9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "faulty", "check", "message"),
    [
        ("meanings", lambda self: ["A", "B", "A A", "A"], "meanings", "listed twice"),
        ("meanings", lambda self: ["A", "B", "C"], "meanings", "the action 'C'"),
        (
            "describe",
            lambda self, m: [f"w{np.random.default_rng().integers(1e9)}"],
            "storing",
            "seed",
        ),
        ("success", lambda self, t, w: np.ones(len(t), bool), "success", "every walk succeeds"),
        ("success", lambda self, t, w: t[:, -1] == w[:, -1], "success", "with the padding"),
        ("success", lambda self, t, w: (t == w).all(), "success", "a boolean a row"),
        ("progress", lambda self, t, w: 2 * (w != 0).sum(axis=1), "progress", "from 0 to"),
        ("lengths", lambda self, t: t[:, 0] * 0, "lengths", "at least 1"),
        ("features", lambda self, m: [[1]] * len(m), "features", "same features"),
        ("statistics", lambda self, m, u: dict.fromkeys(u, 1), "statistics", "same names"),
        ("draw_text", lambda self, scene: list(scene.target), "pictures", "target shows"),
    ],
)
def test_the_checker_names_each_fault(method, faulty, check, message):
    members = {"actions": ("A", "B"), "meanings": lambda self: ["A", "B", "A B", "B B"]}
    world = type("Faulty", (brica_env.World,), members | {method: faulty})
    problems = {name: problem for name, problem in check_world(world) if problem}
    assert message in problems[check]
