"""With no words, success is chance. Every world that is registered is tested, in every game."""

from collections import Counter

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from clock import Clock
from hypothesis import given, settings
from hypothesis import strategies as st
from things import clusters, jitter

import brica_agents
import brica_env
from brica_env import InputError
from brica_env.arrays import row_hashes
from brica_env.core.make import make_game
from brica_env.core.state import END, FIRST_ACTION, WAIT
from brica_env.worlds import WORLDS, is_grounded

SPEAKER, LISTENER = "speaker_0", "listener_0"
NAMES = [name for name, world in WORLDS.items() if world.actions and name not in ("maze", "items")]
SMALL = {"paths": {"max_segments": 3}}
"""Options that make a world quicker to test. It needs none."""
GAMES = {name: {"world": name} | SMALL.get(name, {}) for name in NAMES}
GAMES["clock"] = {"world": Clock}
GAMES["items"] = {"world": "items", "file": clusters(), "candidates": 4}
GROUNDED = [name for name in NAMES if is_grounded(name)]
LISTED = [name for name in NAMES if name not in GROUNDED]
GAMES |= {f"{name}, referential": GAMES[name] | {"candidates": 4} for name in LISTED}
every_game = pytest.mark.parametrize("game", GAMES.values(), ids=GAMES)
quickly = settings(max_examples=6)


def assert_chance(hits, chance):
    assert abs(np.mean(hits) - chance) < 4.5 * np.sqrt(chance * (1 - chance) / len(hits))


def plain(value):
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    return np.asarray(value).tolist()


class Batched:
    """A batch of one, with the calls of a Parallel environment."""

    def __init__(self, **game):
        self.env = brica_env.vector_env(1, **game)

    def reset(self, seed):
        return [self.first(part) for part in self.env.reset(seed)]

    def step(self, actions):
        return [self.first(part) for part in self.env.step({a: [actions[a]] for a in actions})]

    def first(self, value):
        return {k: self.first(v) for k, v in value.items()} if isinstance(value, dict) else value[0]


def made(interface, **game):
    if interface == "vector":
        return Batched(**game)
    env = pettingzoo.make(interface, "brica/Communication-v1", **game)
    return env if interface == "parallel" else pettingzoo.utils.turn_based_aec_to_parallel(env)


def stream(env, seed, watcher, scripts):
    """All that one agent gets before the last step. A script gives an action for a mask."""
    observations, infos = env.reset(seed=seed)
    got = []
    rewards = ended = dict.fromkeys(scripts, 0)
    while not ended[watcher]:
        got.append([plain(part[watcher]) for part in (observations, rewards, infos)])
        masks = {agent: infos[agent]["action_mask"] for agent in scripts}
        actions = {a: WAIT if masks[a][WAIT] else scripts[a](masks[a]) for a in scripts}
        observations, rewards, ended, _, infos = env.step(actions)
    return got


def talker(seed, words, ending=END):
    """In each turn it says up to so many words, and then takes the action `ending`."""
    rng = np.random.default_rng(seed)
    said = Counter()

    def act(mask):
        said["now"] += 1
        if said["now"] > words:
            said.clear()
            return ending
        return int(rng.choice(np.flatnonzero(mask[FIRST_ACTION:]))) + FIRST_ACTION

    return act


def calm(game):
    """Slips would draw from the generator after the words have."""
    return game | ({"slip": 0} if game["world"] in GROUNDED else {})


@pytest.mark.slow
@every_game
@quickly
@given(
    interface=st.sampled_from(["vector", "parallel", "aec"]),
    seed=st.integers(0, 99),
    lengths=st.permutations([0, 1, 3, 30]),
    mode=st.sampled_from(["onehot", "tokens", "text"]),
)
def test_through_a_muted_channel_all_speakers_give_the_same_stream(
    game, interface, seed, lengths, mode
):
    mode = "dict" if mode == "tokens" and "file" in game else mode  # Floats are no tokens.
    env = made(interface, **calm(game), deletion=1, word_cost=0.01, observation=mode)
    first, second = (
        stream(env, seed, LISTENER, {SPEAKER: talker(n, n), LISTENER: talker(seed, 2)})
        for n in lengths[:2]
    )
    assert first == second


@every_game
@quickly
@given(interface=st.sampled_from(["vector", "parallel", "aec"]), seed=st.integers(0, 99))
def test_a_masked_action_says_no_more_than_ending_the_turn(game, interface, seed):
    env = made(interface, **calm(game))
    first, second = (
        stream(env, seed, LISTENER, {SPEAKER: talker(0, 1, ending), LISTENER: talker(seed, 2)})
        for ending in (END, WAIT)
    )
    assert first == second


@pytest.mark.parametrize("interface", ["vector", "parallel", "aec"])
def test_a_speaker_who_cannot_see_the_listener_gets_its_reports_alone(interface):
    def silent_walker(moves):
        walking = talker(moves, moves)
        return lambda mask: END if mask[-1] else walking(mask)

    env = made(interface, world="maze-two-way", slip=0)
    first, second = (
        stream(env, 0, SPEAKER, {SPEAKER: talker(0, 2), LISTENER: silent_walker(moves)})
        for moves in (0, 9)
    )
    assert len(first) > 40
    assert first == second[: len(first)]  # They differ in when the last walk ends.


@pytest.mark.parametrize(("deletion", "signal"), [(1, FIRST_ACTION), (0, WAIT)])
def test_a_listener_that_counts_steps_is_at_chance(deletion, signal):
    """The Speaker takes as many steps as its meaning's number."""
    game = {"max_segments": 1, "vocab_size": 2, "max_words": 12, "deletion": deletion}
    env = brica_env.vector_env(2000, **game)
    observations, _ = env.reset(seed=0)
    numbers = np.unique(env.decode(observations[SPEAKER])[0], axis=0, return_inverse=True)[1]
    counted = np.full(2000, -1)
    for step in range(12):
        actions = {SPEAKER: np.where(step < numbers, signal, END), LISTENER: np.zeros(2000, int)}
        infos = env.step(actions)[4]
        counted[(counted < 0) & (infos[LISTENER]["action_mask"][:, WAIT] == 0)] = step
    assert numbers.max() == 9
    assert len(set(counted)) == 1


@pytest.mark.slow
@every_game
@pytest.mark.parametrize("version", ["v0", "v1"])
def test_on_the_way_to_success_every_move_earns_the_same(game, version):
    """So a Listener that is given its last reward learns nothing that it could use."""
    env = gym.make_vec(f"brica/Listener-{version}", 300, info="numeric", word_cost=0.01, **game)
    rng = np.random.default_rng(0)
    env.reset(seed=0)
    earned = [set() for _ in range(300)]
    of_winners = []
    is_new = np.zeros(300, bool)
    for _ in range(60):
        actions = env.unwrapped.expert_action()
        actions[rng.random(300) < 0.05] = FIRST_ACTION
        _, rewards, ended, _, infos = env.step(actions)
        for row in np.flatnonzero(~ended & ~is_new):
            earned[row].add(rewards[row])
        of_winners += [earned[row] for row in np.flatnonzero(infos["success"])]
        earned = [set() if over else own for over, own in zip(ended, earned, strict=True)]
        is_new = ended
    assert len(of_winners) > 100
    assert len(set().union(*of_winners)) <= 1


@every_game
def test_the_graded_reward_adds_up_to_the_dense_one(game):
    returns = []
    for reward in ("graded", "dense"):
        env = gym.make("brica/Listener-v1", reward=reward, word_cost=0.01, **game)
        rng = np.random.default_rng(0)
        returns.append(np.zeros(12))
        for seed in range(12):
            env.reset(seed=seed)
            done = False
            while not done:
                action = env.unwrapped.expert_action() if rng.random() < 0.8 else FIRST_ACTION
                _, earned, done, _, _ = env.step(action)
                returns[-1][seed] += earned
    assert returns[0] == pytest.approx(returns[1], abs=1e-12)
    assert np.ptp(returns[0]) > 0


def deaf_picks(candidates, is_target):
    """By cheat, whether it finds the target in the second half of some episodes."""
    half = len(candidates) // 2
    ids = np.unique(row_hashes(candidates), return_inverse=True)[1].reshape(is_target.shape)
    shown, won = (
        np.bincount(ids[:half][m].ravel(), minlength=ids.max() + 1) for m in (..., is_target[:half])
    )
    alike = (candidates[:, :, None] == candidates[:, None]).sum(axis=(2, 3))
    scores = {
        "has won most often": ((won + 1) / (shown + is_target.shape[1]))[ids],
        "is common": shown[ids],
        "is like the others": alike,
        "is long": (candidates != 0).sum(axis=2),
    }
    return {
        (name, sign): is_target[np.arange(len(ids)), (sign * score).argmax(axis=1)][half:]
        for name, score in scores.items()
        for sign in (1, -1)
    }


def first_symbols(language):
    return lambda text: text.split()[0] == language.trajectories()[0].split()[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:no target here has the lengths")
@pytest.mark.parametrize("name", LISTED)
@settings(max_examples=10)
@given(
    split=st.sampled_from(["train", "test"]),
    distractors=st.sampled_from(["random", "near"]),
    zipf=st.sampled_from([0, 1, 10]),
    length_weights=st.sampled_from([None, "even"]),
    frequencies=st.sampled_from([None, lambda text: 1 + 9 * (sum(text.encode()) % 3 == 0)]),
    split_sizes=st.sampled_from([None, (1, 0, 0), (0.5, 0, 0.5)]),
    count=st.sampled_from([2, 5, 8]),
    holds_out=st.booleans(),
)
def test_the_target_looks_like_any_candidate(name, count, holds_out, **options):
    game = GAMES[name] | options | {"candidates": count}
    game["zipf"] *= game["frequencies"] is None
    if holds_out or name == "scan":
        game["split_sizes"] = None
    if holds_out and name != "scan":  # SCAN has its own splits.
        game["holdout"] = first_symbols(brica_env.GameSpec(**GAMES[name]).built_language)
    env = brica_env.vector_env(3000, observation="tokens", **game)
    observations, _ = env.reset(seed=0)
    targets = env.decode(observations[SPEAKER]).trajectory
    candidates = observations[LISTENER][:, -count * targets.shape[1] :].reshape(3000, count, -1)
    is_target = (candidates == targets[:, None]).all(axis=2)
    assert (is_target.sum(axis=1) == 1).all()
    assert (np.diff(np.sort(row_hashes(candidates), axis=1), axis=1) != 0).all()
    assert np.isin(row_hashes(candidates), row_hashes(env.rules.corpus.meanings)).all()
    for hits in deaf_picks(candidates, is_target).values():
        assert_chance(hits, 1 / count)


@pytest.mark.slow
@pytest.mark.parametrize("name", LISTED)
@pytest.mark.parametrize("distractors", ["random", "near"])
@pytest.mark.parametrize("split", ["train", "test"])
def test_in_an_evaluation_the_target_looks_like_any_candidate(name, distractors, split):
    rules = make_game(
        brica_env.GameSpec(**GAMES[name], candidates=8, distractors=distractors, zipf=1)
    )
    corpus = rules.language.task().corpus(split)
    rng = np.random.default_rng(0)
    targets = corpus.meanings[rng.choice(rules.measured_rows(corpus), 6000)]
    candidates = rules.around(targets, rng, split)["candidates"]
    is_target = row_hashes(candidates) == row_hashes(targets)[:, None]
    for hits in deaf_picks(candidates, is_target).values():
        assert_chance(hits, 1 / 8)


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"distractors": "near"},
        {"distractors": "batch"},
        {"match": "class"},
        {"augment": jitter},
        {"zipf": 1},
        {
            "frequencies": lambda item: 1 + 9 * (item["row"] % 3 == 0),
            "split_sizes": (0.5, 0, 0.5),
        },
    ],
    ids=lambda options: " ".join(options),
)
def test_the_right_item_looks_like_any_candidate(options, split):
    """The classes differ in size, which must not give the target away either."""
    things = {key: own[50:] for key, own in clusters(each=100).items()}
    game = GAMES["items"] | options | {"file": things, "split": split, "observation": "dict"}
    env = brica_env.vector_env(4000, **game)
    seen = env.reset(seed=0)[0][LISTENER]["candidates"]
    rules = env.rules
    shown = rules.draw(4000, np.random.default_rng(0))
    assert np.isin(shown["candidates"], rules.engine.pool(split).rows).all()
    assert seen.shape == (4000, 4, 12)
    seen = rules.engine.views.seen(rules.engine.perceive(shown, 1)["candidates"])
    is_target = np.arange(4) == shown["answer"][:, None]
    labels = things["labels"][shown["candidates"]]
    hits = list(deaf_picks(1 + np.stack([shown["candidates"], labels], 2), is_target).values())
    apart = abs(seen[:, :, None] - seen[:, None]).sum(axis=(2, 3))
    for score in apart, labels, shown["candidates"], seen[..., 0], 0 * labels:
        hits += [score.argmin(axis=1) == shown["answer"], score.argmax(axis=1) == shown["answer"]]
    for own in hits:
        assert_chance(own, 1 / 4)


class Novelty:
    """It hears nothing, and picks a candidate that it never saw in training."""

    roles = ("listener",)

    def __init__(self, language):
        self.language = language
        self.seen = row_hashes(language.task().train.meanings)

    def speak(self, meanings, rng=None):
        raise AssertionError

    listen = speak

    def choose(self, utterances, candidates, rng=None):
        return np.isin(row_hashes(candidates), self.seen).argmin(axis=1)


@pytest.mark.parametrize("holdout", [None, "together:A1"])
def test_a_deaf_listener_gains_nothing_from_what_it_saw_in_training(holdout):
    language = brica_env.language("attributes", attributes=3, holdout=holdout)
    reports = [brica_env.evaluate(Novelty(language), candidates=5, seed=n) for n in range(20)]
    assert np.mean([report["success"] for report in reports]) == pytest.approx(0.2, abs=0.035)


def test_a_chosen_target_has_distractors_of_its_own_split():
    env = gym.make("brica/Listener-v1", world="attributes", candidates=5, observation="text")
    language = env.unwrapped.language
    held_out = language.vocabulary.decode(language.task().test.meanings)
    text, _ = env.reset(seed=0, options={"trajectory": held_out[0]})
    shown = {line.partition(": ")[2] for line in text.splitlines()[-5:]}
    assert len(shown & set(held_out)) == 5


def test_frequencies_still_decide_the_targets_among_candidates():
    env = brica_env.vector_env(20_000, max_segments=3, candidates=2, zipf=1, length_weights=[1, 3])
    targets = env.decode(env.reset(seed=0)[0][SPEAKER]).trajectory
    lengths = env.language.world.lengths(targets)
    assert np.bincount(lengths) / 20_000 == pytest.approx([0, 0.25, 0.75], abs=0.015)
    counts = Counter(row_hashes(targets[lengths == 2]).tolist()).most_common()
    assert counts[0][1] > 10 * counts[len(counts) // 2][1]


@pytest.mark.slow
def test_a_split_that_is_too_small_for_its_candidates_is_not_scored(tmp_path):
    with pytest.raises(InputError, match="test split of attributes has 10 meanings"):
        brica_env.evaluate(brica_env.language("attributes"), candidates=11)
    env = brica_env.vector_env(4, world="attributes", candidates=11)
    with pytest.raises(InputError, match="only 8 meanings can come up"):
        env.set_targets(trajectories=env.language.vocabulary.decode(env.rules.corpus.meanings[:8]))
    talk = {"epochs": 1, "communication_epochs": 1, "epoch_size": 32}
    config = brica_agents.Config(world="attributes", candidates=11, population=2, **talk)
    (summary,) = brica_agents.train(config, tmp_path).summaries()
    assert (summary["success"], summary["listener_accuracy"]) == (None, None)
    assert 0 < summary["train_success"] < 1


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in GROUNDED if name != "maze-dark"])
@pytest.mark.parametrize("rounds", [1, 3])
def test_where_an_object_lies_says_nothing_of_whether_it_is_the_goal(name, rounds):
    """The dark has one object, which the Listener cannot see."""
    rules = make_game(brica_env.GameSpec(world=name, rounds=rounds))
    world = rules.world
    situations = rules.sample(3000, "train", np.random.default_rng(0))
    objects, start = situations["objects"], situations["position"][:, None]
    objects = objects[objects != 0].reshape(3000, -1).astype(int)
    down, right = np.subtract(np.divmod(objects, world.size + 2), np.divmod(start, world.size + 2))
    assert (objects != start).all()
    apart = abs(objects[:, :, None] - objects[:, None]).sum(axis=2)
    for score in abs(down) + abs(right), abs(down * right), objects, apart, 0 * objects:
        for picks in score.argmin(axis=1), score.argmax(axis=1):
            for goals in situations["goals"].T:
                assert_chance(objects[np.arange(3000), picks] == goals, 1 / objects.shape[1])


def test_a_maze_in_which_the_teacher_cannot_reach_the_objects_is_refused():
    with pytest.raises(InputError, match="fewer `objects`"):
        gym.make(
            "brica/MazeRooms-Listener-v1", language={"max_steps": 1, "max_segments": 1}, rounds=1
        ).reset()


def test_the_listeners_default_pixels_hide_the_target():
    def pictures(**view):
        env = gym.make("brica/Listener-v1", deletion=1, render_mode="rgb_array", **view)
        for target in ("LEFT UP", "DOWN DOWN"):
            env.reset(options={"trajectory": target})
            first = env.render()
            env.step(END)
            yield first, env.render()

    (first, first_end), (second, second_end) = pictures()
    assert np.array_equal(first, second)
    assert not np.array_equal(first_end, second_end)
    (first, _), (second, _) = pictures(render_view="both")
    assert not np.array_equal(first, second)
