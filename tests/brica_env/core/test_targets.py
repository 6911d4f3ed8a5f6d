"""Which targets come up: weights of lengths, curricula and hold-outs."""

import json
import pickle
import re
from collections import Counter
from itertools import groupby

import gymnasium as gym
import numpy as np
import pytest
from helpers import QUIET

import brica_env
from brica_agents import Config, load, train
from brica_env import InputError


def segments(trajectory):
    return [" ".join(run) for _, run in groupby(trajectory.split())]


def drawn(env):
    observations, _ = env.reset(seed=0)
    return env.language.vocabulary.decode(env.decode(observations["speaker_0"]).trajectory)


def shares(targets):
    counts = Counter(len(segments(target)) for target in targets)
    return [counts[length] / len(targets) for length in range(1, 6)]


def test_lengths_follow_their_weights_on_a_live_environment():
    env = brica_env.vector_env(10_000, observation="tokens")
    assert shares(drawn(env)) == pytest.approx([0.2] * 5, abs=0.015)
    env.set_targets({1: 1, 3: 3})
    assert shares(drawn(env)) == pytest.approx([0.25, 0, 0.75, 0, 0], abs=0.015)
    assert drawn(pickle.loads(pickle.dumps(env))) == drawn(env)
    env.set_targets(trajectories=lambda trajectory: "UP" not in trajectory)
    assert not any("UP" in target for target in drawn(env))
    assert shares(drawn(env)) == pytest.approx([0.2] * 5, abs=0.015)
    before = drawn(env)
    tested = env.language.vocabulary.decode(env.language.task().test.meanings)[0]
    for wrong, message in [
        ({"length_weights": [0, 0]}, r"one of the lengths \[1, 2, 3, 4, 5\]"),
        ({"length_weights": [1, -1]}, "weight"),
        ({"length_weights": "1,2"}, "numbers such as"),
        ({"length_weights": len}, "pass that as `frequencies`"),
        ({"trajectories": 5}, "symbols in a string"),
        ({"trajectories": [tested]}, "not in the train split"),
        ({"trajectories": lambda _: False}, "no target"),
    ]:
        with pytest.raises(InputError, match=message):
            env.set_targets(**wrong)
    assert drawn(env) == before
    with pytest.warns(UserWarning, match=r"lengths \[7\]"):
        env.set_targets({1: 1, 7: 9})
    with pytest.warns(UserWarning, match="did you mean 'reset_mask'"):
        env.reset(options={"mask": []})
    with pytest.raises(InputError, match="another game or mode"):
        env.decode(np.zeros(145))


def test_a_curriculum_holds_from_the_very_next_episode():
    env = gym.make("brica/Listener-v0")
    for seed in [0, *[None] * 30]:
        env.reset(seed=seed)
    env.unwrapped.set_targets(trajectories=["UP UP"])
    assert env.step(1)[4]["trajectory"] != "UP UP"
    env.reset()
    assert env.step(1)[4]["trajectory"] == "UP UP"


def ends_down(trajectory):
    return trajectory.endswith("DOWN DOWN")


@pytest.mark.parametrize(
    ("holdout", "is_held_out"),
    [
        ("length", lambda t: len(segments(t)) == 4),
        ("Length: 3", lambda t: len(segments(t)) >= 3),
        ("alone", lambda t: "UP UP" in segments(t) and t != "UP UP"),
        ("alone:left", lambda t: "LEFT" in segments(t) and t != "LEFT"),
        ("adjacent:RIGHT, DOWN", lambda t: "RIGHT DOWN" in t or "DOWN RIGHT" in t),
        (lambda t: ends_down(t), ends_down),
        (f"{__file__}:ends_down", ends_down),
        (["up", "LEFT  UP"], lambda t: t in ("UP", "LEFT UP")),
    ],
)
def test_a_holdout_is_the_whole_test_split(holdout, is_held_out):
    language = brica_env.language("free", max_segments=4, holdout=holdout)
    stored = brica_env.language(json.loads(json.dumps(language.definition())))
    everything = language.trajectories()
    for task in (language.task(0), stored.task(7)):
        splits = (task.train, task.valid, task.test)
        learned, valid, tested = (language.vocabulary.decode(split.meanings) for split in splits)
        assert tested == [*filter(is_held_out, everything)]
        assert sorted(learned + valid + tested) == sorted(everything)
    env = brica_env.vector_env(500, max_segments=4, holdout=holdout, vocab_size=5)
    assert not any(map(is_held_out, drawn(pickle.loads(pickle.dumps(env)))))
    spec = gym.make("brica/Listener-v1", max_segments=4, holdout=holdout, split="test").spec
    again = gym.make(gym.envs.registration.EnvSpec.from_json(spec.to_json()))
    assert len(again.unwrapped.rules.corpus.meanings) == len(tested)


def test_a_segment_seen_only_alone_is_seen_under_every_seed():
    language = brica_env.language(max_segments=2, holdout="alone:UP UP")
    for seed in range(20):
        assert "UP UP" in language.vocabulary.decode(language.task(seed).train.meanings)


@pytest.mark.parametrize(
    ("language", "holdout", "message"),
    [
        ("forward", "lenght", "did you mean 'length'"),
        ("forward", "adjacnet:UP", "did you mean 'adjacent'"),
        ("forward", "length:long", "give a number"),
        ("local", "length", "takes 972 of the 972"),
        ("local", "alone", "a trajectory by itself"),
        ("forward", "alone:UP LEFT", "needs one segment"),
        ("forward", "adjacent:UP UP", "two directions"),
        ("local", lambda trajectory: trajectory.nothing, "the function in holdout failed"),
        ("local", ["UP"], "exactly 3 segments"),
        ("local", 3, "must be a rule"),
        ("scan-simple", "length", "does not apply to SCAN"),
    ],
)
def test_a_holdout_that_cannot_be_is_refused(language, holdout, message):
    with pytest.raises(InputError, match=message):
        brica_env.env(language, holdout=holdout)


def test_a_language_file_cannot_name_a_function(tmp_path):
    (tmp_path / "a.toml").write_text(f"holdout = '{__file__}:ends_down'")
    with pytest.raises(InputError, match="unknown holdout"):
        brica_env.language(tmp_path / "a.toml")


@pytest.mark.slow
def test_a_run_keeps_its_holdout_and_needs_no_code_for_it(brica, tmp_path):
    settings = {"language": "forward", "max_segments": 2, "lr": 0.02, "patience": 0}
    train(Config(holdout=ends_down, epochs=4, epoch_size=1500, **settings), "a", **QUIET)
    brica("train", "--language", "forward", "--epochs", 5, "--out", "a", "--resume")
    report = brica_env.evaluate(load("a"))
    assert [(row["length"], row["trajectories"]) for row in report["by_length"]] == [
        (1, 2),
        (2, 18),
    ]
    assert brica_env.evaluate(load("a"), split="train")["success"] > 0.9
    _, err = brica("train", "--holdout", "length", "--out", "a", "--resume", status=2)
    assert "forward, with the holdout 20 trajectories" in err
    assert re.search(r"together  shuffled\n +1 +2 .*%\n +2 +18 .*%\n", brica("evaluate", "a")[0])
    out, err = brica("evaluate", "a", "--holdout", "length")
    assert "27 test trajectories" in out
    assert "81 of the 108 test items are not held out" in err


def test_a_populations_founders_do_not_teach_what_is_held_out(tmp_path):
    settings = {"founders": ["forward", "backward"], "population": 2, "communication_epochs": 1}
    settings |= {"max_segments": 2, "epochs": 4, "lr": 0.02, "patience": 0, "epoch_size": 900}
    train(Config(holdout="length", **settings), tmp_path, **QUIET)
    founder = load(tmp_path, agent="founder1")
    scores = [brica_env.evaluate(founder, split=split)["success"] for split in ("train", "test")]
    assert scores[0] > 0.8
    assert scores[1] == 0


def test_accuracy_by_length_shows_what_a_mean_hides():
    forward = brica_env.language("forward", max_segments=3)

    class LongOnly:
        language = forward
        speak = forward.speak

        def listen(self, utterances, rng=None):
            return forward.listen(utterances) * ((utterances != 0).sum(axis=1) == 6)[:, None]

    report = brica_env.evaluate(LongOnly())
    assert report["success"] == 97 / 109
    table = [[*row.values()] for row in report["by_length"]]
    np.testing.assert_equal(table, [[1, 1, 1, 0, 0, 0], [2, 11, 1, 0, 0, 0], [3, 97, 1, 1, 1, 0]])
