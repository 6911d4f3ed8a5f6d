"""The word cost, the noisy channel and Zipfian frequencies, in the game and its environments."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import api_test, parallel_api_test

import brica_env
from brica_env import InputError, Role
from brica_env.arrays import lengths, pad
from brica_env.core.make import make_game
from brica_env.core.players import Script
from brica_env.core.pressures import Channel, CostSchedule, Frequencies, zipf_weights
from brica_env.core.rollout import play
from brica_env.core.state import Output
from brica_env.metrics import speech_statistics

ALL = {"word_cost": "0@2,0.1@6", "substitution": 0.2, "deletion": 0.2, "zipf": 1.0}
WORDS = Output(Role((7, 8, 9, 10), 11), brica_env.language().vocabulary)
UTTERANCES = st.lists(st.lists(st.integers(7, 10), max_size=6), min_size=1, max_size=8).map(pad)


def test_a_schedule_is_linear_between_its_points():
    cost = CostSchedule.parse("0@100, 0.5@200,0.1@400")
    assert cost(np.array([0, 100, 150, 200, 300, 999])) == pytest.approx(
        [0, 0, 0.25, 0.5, 0.3, 0.1]
    )
    assert CostSchedule.parse("0.2") == CostSchedule.parse(0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"word_cost": -1}, "word_cost must be a number of at least 0"),
        ({"word_cost": "cheap"}, "COST@EPISODE"),
        ({"word_cost": "1@5,2"}, "COST@EPISODE"),
        ({"word_cost": "1@5,2@5"}, "rising episodes"),
        ({"word_cost": "nan@5"}, "each number"),
        ({"deletion": 1.5}, "from 0 to 1"),
        ({"zipf": -1}, "zipf must be"),
        ({"vocab_size": 0}, "vocab_size must be"),
    ],
)
def test_a_bad_pressure_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        brica_env.env(**options)


def test_the_channel_has_its_stated_rates_and_never_swaps_a_word_for_itself():
    heard = Channel(WORDS, None, 0.3, 0.2)(np.full((40_000, 1), 8), np.random.default_rng(0))
    shares = [(heard == token).mean() for token in (0, 8, 7, 9, 10)]
    assert shares == pytest.approx([0.2, 0.8 * 0.7, 0.08, 0.08, 0.08], abs=0.008)


@pytest.mark.slow
@given(UTTERANCES, st.sampled_from([0, 0.4, 1]), st.sampled_from([0, 0.4, 1]), st.integers(0, 99))
def test_the_channel_says_where_each_heard_word_came_from(said, substitution, deletion, seed):
    channel = Channel(WORDS, None, substitution, deletion)
    heard, origins = channel.trace(said, np.random.default_rng(seed))
    for words, received, places in zip(said, heard, origins, strict=True):
        kept = places[places >= 0]
        assert received[places >= 0].tolist() == words[kept].tolist()
        assert (np.diff(kept) > 0).all()
        assert not received[np.count_nonzero(received) :].any()
        assert substitution or len(kept) == np.count_nonzero(received)
        assert substitution < 1 or not len(kept)
    assert deletion or lengths(heard).tolist() == lengths(said).tolist()
    assert deletion < 1 or not heard.any()


def test_frequencies_follow_zipf_in_a_fixed_order():
    frequencies = Frequencies(4, zipf_weights(4, 1, 0))
    counts = np.bincount(frequencies.draw(50_000, np.random.default_rng(0)))
    by_rank = counts[np.argsort(-frequencies.probs)] / 50_000
    assert by_rank == pytest.approx(np.array([12, 6, 4, 3]) / 25, abs=0.007)
    ranks = 1 / zipf_weights(900, 1, 0)
    assert abs(np.corrcoef(ranks, np.arange(900))[0, 1]) < 0.1  # Rows are in order of length.


def test_the_environment_draws_by_frequency():
    envs = gym.make_vec("brica/Speaker-v0", 5000, max_segments=1, zipf=2)
    targets = envs.decode(envs.reset(seed=0)[0]).trajectory
    commonest = np.unique(targets, axis=0, return_counts=True)[1].max() / 5000
    assert commonest == pytest.approx(1 / sum(n**-2 for n in range(1, 11)), abs=0.02)


@given(st.sampled_from(["sparse", "graded", "dense"]), st.integers(0, 2**32))
def test_trainers_and_environments_share_the_reward_and_the_channel(reward, seed):
    options = {"language": "forward-markers", "max_segments": 2, "reward": reward, **ALL}
    env, rules, rng = (
        brica_env.parallel_env(**options),
        make_game(brica_env.GameSpec(**options)),
        np.random.default_rng(seed),
    )
    language, names = rules.language, rules.language.vocabulary.decode
    env.reset(seed=seed)
    for played in range(1, 9):
        target = rules.corpus.meanings[rng.integers(96, size=1)]
        said, walk = language.speak(target), target.copy()
        walk[0, rng.integers(walk.shape[1]) :] *= (
            rng.random() < 0.5
        )  # Half of the walks may stop early.
        env.reset(options={"trajectory": names(target)[0]})
        players = Script(rules, 0, said[:, None]), Script(rules, 1, walk[:, None])
        ours = play(
            rules, rules.situations_of(target), *players, copy.deepcopy(env.np_random), played
        )
        earned = 0
        for block, tokens in ((rules.words, said), (rules.moves, walk)):
            for action in [*(2 + block.columns[tokens[tokens != 0]]), 1]:
                observations, rewards, _, _, infos = env.step(dict.fromkeys(env.agents, action))
                earned += rewards["speaker_0"]
            while env.agents and infos["listener_0"]["action_mask"][0]:
                infos = env.step(dict.fromkeys(env.agents, 0))[4]
        heard = env.decode(observations["listener_0"]).utterance[None]
        assert names(heard) == names(ours.heard) == [infos["listener_0"]["heard"]]
        assert earned == pytest.approx(ours.rewards[0])
        assert infos["speaker_0"]["success"] == ours.success[0]


@pytest.mark.parametrize("batched", [False, True])
def test_words_are_paid_for_at_the_end_by_a_schedule_that_a_seed_restarts(batched):
    options = {"word_cost": "0@1,0.25@3", "max_segments": 1}
    make = (lambda *a, **k: gym.make_vec(*a, 1, **k)) if batched else gym.make
    env, fees = make("brica/Listener-v0", **options), []
    for seed in (0, None, None, None, None, 0):
        env.reset(seed=seed)
        assert env.step([0] if batched else 0)[1] == 0
        fees.append(float(np.sum(env.step([1] if batched else 1)[1])))
    assert fees == [0, 0, -0.25, -0.5, -0.5, 0]


def test_pressured_environments_pass_the_api_tests_and_survive_a_pickle():
    api_test(brica_env.env(vocab_size=3, max_words=1, **ALL), 30)
    parallel_api_test(brica_env.parallel_env(**ALL), 30)
    env = gym.make("brica/Listener-v0", max_segments=2, **ALL)
    env.reset(seed=1)
    envs = env, pickle.loads(pickle.dumps(env))
    ends = [[(e.step(1)[1:], e.reset()[0].tolist()) for _ in range(9)] for e in envs]
    assert repr(ends[0]) == repr(ends[1])


def test_a_muted_listener_hears_nothing_and_the_picture_says_so():
    env = gym.make("brica/Listener-v0", deletion=1, render_mode="ansi")
    observation, _ = env.reset(options={"trajectory": "UP"})
    assert not env.unwrapped.decode(observation).utterance.any()
    assert "Speaker:    up 1\nHeard:\nListener:" in env.render()
    teacher = brica_env.language("forward", max_segments=2)
    assert [brica_env.evaluate(teacher, deletion=d)["success"] for d in (0, 1)] == [1, 0]


def test_a_blank_language_has_words_and_trajectories_but_no_teacher():
    blank = brica_env.language("backward", max_segments=2, vocab_size=3, max_words=1)
    assert blank.vocabulary.names(blank.speaker.symbols) == ["w1", "w2", "w3"]
    assert (blank.speaker.limit, len(blank.trajectories())) == (1, 120)
    assert brica_env.language(blank.definition()).speaker == blank.speaker
    with pytest.raises(InputError, match="no teacher"):
        gym.make("brica/Listener-v0", language=blank).reset()
    with pytest.raises(InputError, match="only with vocab_size"):
        brica_env.language("forward", max_words=3)


def test_marker_rate_and_utterance_types():
    said = [
        "first left 1 second up 2",
        "left 1 second up 2",
        "left 1 up 2",
        "second up 2 first left 1",
        "up 2 first left 1",
        "up 2 left 1",
        "up 2 left 1",
        "first left 1 second up",
    ]
    found = speech_statistics("free-markers", ["LEFT UP UP"] * 8, said)
    kinds = [
        f"{o}_{m}"
        for o in ("forward", "reordered")
        for m in ("marked", "partly_marked", "unmarked")
    ]
    assert [8 * found[kind] for kind in (*kinds, "incomplete")] == [1, 1, 1, 1, 1, 2, 1]
    assert found["marker_rate"] == 8 / 16
