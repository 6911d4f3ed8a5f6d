"""The researcher's data: `split_sizes`, `frequencies` and a function as `distractors`."""

from collections import Counter
from itertools import permutations

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from things import clusters

import brica_agents
import brica_env
from brica_env import GameSpec, InputError
from brica_env.core.make import make_game
from brica_env.worlds.candidates import OwnSampler

SPLITS = "train", "valid", "test"
FIVE = {"world": "attributes", "attributes": 1, "values": 5, "split_sizes": (1, 0, 0)}
LINE = {"world": "items", "file": np.arange(10.0).reshape(5, 2), "split_sizes": (1, 0, 0)}


def meanings(split, **game):
    task = GameSpec(**game).task_of()
    corpus = getattr(task, split)
    return set(task.language.vocabulary.decode(corpus.meanings)) if corpus else set()


@settings(max_examples=15)
@given(valid=st.integers(0, 45), test=st.integers(1, 45), seed=st.integers(0, 9))
def test_the_meanings_are_split_in_the_shares_given(valid, test, seed):
    counts = 100 - valid - test, valid, test
    game = {"world": "attributes", "split_sizes": np.array(counts) / 100, "split_seed": seed}
    parts = [meanings(split, **game) for split in SPLITS]
    assert tuple(map(len, parts)) == counts
    assert len(set.union(*parts)) == 100


@pytest.mark.parametrize("game", [{"world": "attributes"}, {"max_segments": 3}])
def test_the_usual_sizes_are_the_usual_split(game):
    for split in SPLITS:
        assert meanings(split, **game) == meanings(split, **game, split_sizes="0.8,0.1,0.1")


def test_items_are_split_in_the_shares_given():
    rules = make_game(GameSpec(world="items", file=clusters(), split_sizes=(0.5, 0.2, 0.3)))
    parts = [set(rules.engine.pool(split).rows) for split in SPLITS]
    assert list(map(len, parts)) == [120, 48, 72]
    assert len(set.union(*parts)) == 240


def test_drawn_episodes_are_split_in_the_shares_given():
    game = GameSpec(world=f"{ROOT}/examples/dials.py:Dials", split_sizes=(0.5, 0, 0.5))
    rules, rng = make_game(game), np.random.default_rng(0)
    train, test = (
        {start.tobytes() for start in rules.sample(20_000, split, rng)["start"]}
        for split in ("train", "test")
    )
    assert not train & test
    assert len(train) / (len(train) + len(test)) == pytest.approx(0.5, abs=0.03)
    with pytest.raises(InputError, match="leaves no valid split"):
        rules.sample(1, "valid", rng)


@pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning")
@pytest.mark.parametrize("game", [FIVE, LINE, {"world": "maze-open", "split_sizes": (1, 0, 0)}])
def test_a_report_says_when_nothing_is_held_out(game):
    teacher = GameSpec(**game).built_language
    assert brica_env.evaluate(teacher, **game)["held_out"] is False


@pytest.mark.slow
def test_with_nothing_held_out_every_meaning_is_learned_and_the_reports_say_so(brica):
    game = "--world attributes --world-option attributes=1 --split-sizes 1,0,0 --zipf 1"
    out, err = brica("communicate", *game.split(), "--epochs", 3, "--out", "run")
    assert "training meanings" in out + err
    assert "training meanings" in brica("evaluate", "run")[0]
    (summary,) = brica_agents.Run("run").summaries()
    assert (summary["success"], summary["held_out"]) == (1, False)
    with pytest.raises(InputError, match="not held out"):
        brica_env.evaluate(brica_agents.load("run"), split_sizes=(0.5, 0, 0.5))


def shares(**game):
    played = brica_env.rollout(episodes=20_000, split="train", **game)
    drawn = played.situations["item"] if "file" in game else played.targets[:, 0]
    counts = Counter(drawn.tolist())
    return [counts[key] / 20_000 for key in range(min(counts), min(counts) + 5)]


WEIGHTS = [4, 3, 0, 2, 1]
BY_NAME = dict(zip(["A1", "A2", "A3", "A4", "A5"], WEIGHTS, strict=True))


@pytest.mark.parametrize(
    "game",
    [
        FIVE | {"frequencies": WEIGHTS},
        FIVE | {"frequencies": "4,3,0,2,1"},
        FIVE | {"frequencies": dict(reversed(BY_NAME.items()))},
        FIVE | {"frequencies": pd.Series(BY_NAME).sort_values()},
        FIVE | {"frequencies": lambda meaning: BY_NAME[meaning]},
        LINE | {"frequencies": WEIGHTS, "candidates": 2, "distractors": lambda t, p: anyone(t, p)},
        LINE
        | {"frequencies": lambda item: WEIGHTS[item["row"]], "labels": [0, 1] * 2 + [0]}
        | {"match": "label"},
    ],
)
def test_each_meaning_comes_up_by_its_weight(game):
    assert shares(**game) == pytest.approx(np.array(WEIGHTS) / 10, abs=0.012)


def anyone(targets, pool):
    return np.ones((len(targets["name"]), len(pool["name"])))


def larger(targets, pool):
    """It gives the target away: that is mostly the smallest of the candidates."""
    return 0.1 + (pool["features"][:, 0] > targets["features"][:, :1])


def neighbours(targets, pool):
    return abs(pool["features"][:, 0] - targets["features"][:, :1]) <= 2


def test_distractors_are_those_that_the_function_allows():
    played = brica_env.rollout(episodes=500, candidates=2, distractors=neighbours, **LINE)
    pairs = {tuple(sorted(pair)) for pair in played.situations["candidates"].tolist()}
    assert pairs == {(0, 1), (1, 2), (2, 3), (3, 4)}


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), count=st.integers(2, 4))
def test_the_chance_level_is_that_of_the_best_deaf_listener(seed, count):
    """By enumerating every order in which distractors can be drawn."""
    rng = np.random.default_rng(seed)
    weights = rng.random((5, 5)) ** 3 + 0.01
    joint = {}
    for target, *others in permutations(range(5), count):
        chance, left = 1 / 5, weights[target].sum() - weights[target, target]
        for other in others:
            chance, left = chance * weights[target, other] / left, left - weights[target, other]
        joint.setdefault(frozenset([target, *others]), Counter())[target] += chance
    best = sum(max(targets.values()) for targets in joint.values())
    pool = {"name": np.arange(5)}
    sampler = OwnSampler(lambda targets, _: weights[targets["name"]], pool, np.arange(5), count)
    sets = sampler.sets_with(np.arange(5).repeat(1000), rng)
    assert sampler.chance(sets) == pytest.approx(best, abs=0.015)


@pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning")
@pytest.mark.parametrize("game", [FIVE | {"values": 40}, LINE | {"file": clusters()["items"]}])
def test_a_report_has_the_chance_level_that_a_sampler_leaves(game):
    game = game | {"candidates": 2}
    teacher = GameSpec(**game).built_language
    assert "chance" not in brica_env.evaluate(teacher, **game)
    fair, leaky = (brica_env.evaluate(teacher, **game, distractors=f) for f in (anyone, larger))
    assert fair["chance"] == pytest.approx(0.5, abs=1e-6)
    assert 0.75 < leaky["chance"] < 0.92


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ({"split_sizes": (0, 0.5, 0.5)}, "train"),
        ({"split_sizes": (0.8, 0.2)}, "give the shares of train, valid and test"),
        ({"language": "scan-simple", "split_sizes": (1, 0, 0)}, "split_sizes"),
        (FIVE | {"frequencies": [1, 2]}, "has 2 weights; give one for each of the 5"),
        (FIVE | {"frequencies": {"A1": 1}}, "lacks 'A2'"),
        (FIVE | {"frequencies": BY_NAME | {"A6": 1}}, "has 'A6'"),
        (FIVE | {"frequencies": [1, 1, 1, 1, -1]}, "frequencies"),
        (FIVE | {"frequencies": [0] * 5}, "is 0 for all"),
        (FIVE | {"frequencies": WEIGHTS, "zipf": 1}, "give one"),
        ({"world": "maze-open", "frequencies": [1]}, "leave out `frequencies`"),
        (LINE | {"candidates": 4, "distractors": neighbours}, "'item 0' it allows 1 distractors"),
        (LINE | {"candidates": 2, "distractors": lambda t, p: [1]}, "returned the shape"),
    ],
)
def test_data_that_cannot_be_played_is_refused(game, message):
    with pytest.raises(InputError, match=message):
        gym.make_vec("brica/Listener-v1", 50, **game).reset(seed=0)


@pytest.mark.slow
def test_a_run_keeps_its_data_options_and_resumes_to_the_same_bytes(tmp_path):
    game = {"world": "items", "world_options": {"file": clusters()["items"]}, "candidates": 3}
    game |= {"split_sizes": (0.7, 0, 0.3), "frequencies": range(1, 241), "distractors": larger}
    game |= {"vocab_size": 5, "epoch_size": 256, "anneal": False}
    for name, epochs in ("whole", 2), ("parts", 1), ("parts", 2):
        config = brica_agents.Config(**game, communication_epochs=epochs)
        brica_agents.train(config, tmp_path / name, resume=True, progress=False, plot=False)
    whole, parts = (brica_agents.load(tmp_path / name) for name in ("whole", "parts"))
    assert parts.game.frequencies == tuple(range(1, 241))
    for ours, theirs in zip(whole.network.parameters(), parts.network.parameters(), strict=True):
        assert ours.equal(theirs)
