"""An agent knows what it has learned from, and no test is made of that."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import QUIET, ROOT, StopError
from things import clusters

import brica_env
from brica_agents import Config, Run, load, train
from brica_env import History, InputError, evaluate

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*is undefined")]
BRIEF = {"communication_epochs": 1, "epoch_size": 16, "batch_size": 16, "samples": 2}
BY_REWARD = {"estimator": "ppo", "listener_loss": "ppo", "reward_only": True, **BRIEF}
PATHS = {"language": "forward", "max_segments": 2}


def test_episodes_and_supervision_pass_through_parents_and_copies(tmp_path):
    config = Config(**PATHS, arch="policy", vocab_size=4, **BY_REWARD)
    assert load(train(config, tmp_path / "a", **QUIET).path).history == History(32, False)
    again = Config(start=tmp_path / "a", **BY_REWARD, max_episodes=64)
    assert load(train(again, tmp_path / "b", **QUIET).path).history == History(64, False)
    with pytest.raises(InputError, match="32 episodes, and 6 of the budget of 70"):
        train(replace(again, start=tmp_path / "b", max_episodes=70), tmp_path / "c", **QUIET)
    child = Config(start=tmp_path / "b", generations=1, epochs=2, epoch_size=8, samples=1)
    train(child, tmp_path / "d", **QUIET)
    assert [load(tmp_path / "d", n).history for n in (0, 1)] == [History(64), History(80, True)]
    with pytest.raises(InputError, match="leave out `reward_only`"):
        train(replace(again, start=tmp_path / "d"), tmp_path / "c", **QUIET)
    assert not (tmp_path / "c").exists()


def test_a_resume_keeps_the_count(tmp_path):
    def stop(row):
        raise StopError

    train(Config(**PATHS, vocab_size=4, **BRIEF), tmp_path / "a", **QUIET)
    config = Config(start=tmp_path / "a", **BRIEF | {"communication_epochs": 3}, max_episodes=128)
    with pytest.raises(StopError):
        train(config, tmp_path / "b", on_epoch=stop, **QUIET)
    assert load(train(config, tmp_path / "b", resume=True, **QUIET).path).history.episodes == 128


def test_an_agent_of_an_earlier_release_has_what_its_settings_tell(brica):
    assert load("pretrained:maze-dark").history == History(384_000, True)
    assert load(ROOT / "tests/stored/release-0.3.0/items").history == History(32, True)
    flags = "--start", "pretrained:maze-dark", "--estimator", "ppo", "--listener-loss", "ppo"
    for limit, cause in (["--reward-only"], "gradient"), (["--max-episodes", 200], "384,000"):
        assert cause in brica("communicate", *flags, *limit, "--out", "a", status=2)[1]


def test_a_copy_of_an_agent_that_saw_the_held_out_objects_is_refused(tmp_path):
    def recipe(generation):
        pair = generation.copy_of(load("pretrained:maze-keys"))
        generation.communicate(pair, pair)

    keys = Run("pretrained:maze-keys").config(holdout="red key", recipe=recipe, **BRIEF)
    with pytest.raises(InputError, match="1 of the 1 objects of the test split"):
        train(keys, tmp_path, **QUIET)
    for options in {"holdout": "red key"}, {"split_seed": 1}:
        with pytest.raises(InputError, match="not held out"):
            evaluate(load("pretrained:maze-keys"), **options)


def test_no_heir_is_tested_on_items_that_an_ancestor_was_trained_on(brica):
    np.savez("a.npz", **clusters())
    np.savez("b.npz", **clusters(seed=1))
    np.savez("more.npz", **{key: own[:200] for key, own in clusters().items()})
    brief = "--epochs", 1, "--epoch-size", 16, "--candidates", 2
    brica("communicate", "--file", "a.npz", *brief, "--out", "first")
    start = "communicate", *brief, "--start"
    error = brica(*start, "first", "--split-by", "class", "--out", "x", status=2)[1]
    assert "80 of the 80 items of the test split" in error
    brica(*start, "first", "--file", "b.npz", "--out", "second")
    shutil.rmtree("first")
    assert len(load("second").history.other_splits) == 1
    assert evaluate(load("second", file="a.npz"))["items"] == 24
    with pytest.raises(InputError, match="not held out"):
        evaluate(load("second", file="a.npz"), split_seed=1)


def test_a_teacher_or_a_partner_from_another_split_is_refused(tmp_path):
    train(Config(**PATHS, epochs=1, split_seed=7), tmp_path / "a", **QUIET)
    stranger = load(tmp_path / "a")
    recipes = {
        "taught": lambda g: g.learn(g.new_agent(), stranger),
        "paired": lambda g: g.communicate(stranger, g.new_agent(), freeze="speaker"),
    }
    for name, recipe in recipes.items():
        with pytest.raises(InputError, match="8 of the 12 meanings"):
            train(Config(**PATHS, recipe=recipe), tmp_path / name, **QUIET)


def test_by_reward_a_speaker_is_not_shown_the_goal_beside_a_frozen_listener(brica, monkeypatch):
    calls = []
    monkeypatch.setattr("brica_agents.RecurrentPolicy.locate", lambda *_: calls.append(1))
    flags = "--world", "maze-dialogue", "--epochs", 1, "--epoch-size", 8, "--batch-size", 8
    reward = "--reward-only", "--estimator", "ppo", "--freeze", "listener"
    brica("communicate", *flags, *reward, "--out", "a")
    assert (calls, load("a").history.supervised) == ([], False)
    brica("communicate", *flags, "--out", "b")
    assert (bool(calls), load("b").history.supervised) == (True, True)


@pytest.mark.parametrize("name", ["table", "pictures", "bits"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_run_of_0_3_keeps_its_reading_of_the_items(name, tmp_path, monkeypatch):
    """Today's reader refuses that table, and reads those pictures and bytes otherwise."""
    shutil.copytree(ROOT / "tests/stored/release-0.3.0/readings", tmp_path / "a")
    monkeypatch.chdir(tmp_path / "a")
    expected = json.loads((tmp_path / "a/expected.json").read_text("utf-8"))[name]
    pair = load(f"{name}-run")
    items = pair.game.built_world.items
    assert (list(items.shape), items.labels) == (expected["shape"], expected["labels"])
    assert items.features(np.arange(len(items))).sum() == pytest.approx(expected["sum"])
    played = brica_env.rollout(pair, pair, episodes=8, split="train")
    assert (played.texts("said"), played.texts("walked")) == (expected["says"], expected["does"])
    assert load(f"{name}-run", file=expected["options"]["file"]).game.built_world.items == items
    program = replace(Run(f"{name}-run").config(), world_options=expected["options"])
    assert len(train(program, f"{name}-run", resume=True, **QUIET).metrics()) == 2
