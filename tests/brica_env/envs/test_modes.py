"""Every adapter, observation mode and form of action plays one game, and none leaks the target."""

import itertools
import pickle

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo.test import api_test, parallel_api_test

import brica_env
from brica_env import InputError, PolicyAgent

SPEAKER, LISTENER = AGENTS = ("speaker_0", "listener_0")
MODES = ("onehot", "tokens", "text")
GAME = {"language": "backward", "max_segments": 2, "reward": "dense", "word_cost": 0.125}
TARGETS = brica_env.language("backward", max_segments=2).trajectories()
SPEECH = st.lists(st.integers(0, 8), min_size=5, max_size=5)
WALKS = st.lists(st.integers(0, 5), min_size=7, max_size=7)


def until_end(actions, endings=(1,)):
    last = next((n for n, action in enumerate(actions) if action in endings), len(actions))
    return actions[: last + 1]


def spoken(actions):
    """Waiting ends a turn of words too."""
    return until_end(actions, (0, 1))


def play_both(adapter, target, speech, walk, **options):
    """The Listener's last observation as ids, the return and the success.

    On the way, it has heard nothing while it is the Speaker's turn.
    """
    whole = options.get("whole_turns")
    turns = []
    for agent, actions in zip(AGENTS, (speech, walk), strict=True):
        if whole in ("both", agent[:-2]):
            places = len(actions) if adapter == "vector" else 7
            turns.append((agent, np.array(actions + [0] * (places - len(actions)))))
        else:
            turns += [
                (agent, action) for action in (spoken if agent == SPEAKER else until_end)(actions)
            ]
    make = {
        "aec": brica_env.env,
        "parallel": brica_env.parallel_env,
        "vector": brica_env.vector_env,
    }
    env = make[adapter](**GAME, info="numeric", **options)
    env.reset(seed=0, options={"trajectory": target})
    total = 0
    for agent, action in turns:
        actions = {a: env.action_space(a).sample() for a in AGENTS}
        if adapter == "aec":
            env.step(action)
            seen, rewards, infos = env.observe(LISTENER), env.rewards, env.infos
        else:
            actions[agent] = [action] if adapter == "vector" else action
            observations, rewards, _, _, infos = env.step(actions)
            seen = observations[LISTENER]
        assert env.observation_space(LISTENER).contains(seen)
        if np.ravel(infos[SPEAKER]["action_mask"])[1]:
            assert not env.unwrapped.decode(seen).utterance.any()
        total += np.sum(rewards[SPEAKER])
    ids = [side.ravel().tolist() for side in env.unwrapped.decode(seen)]
    return ids, round(total, 9), bool(np.all(infos[LISTENER]["success"]))


def play_one(role, batched, target, actions, partner, **options):
    id_ = f"brica/{role}-v1"
    make = gym.make_vec if batched else gym.make
    env = make(id_, partner=partner, **GAME, **options)
    env.reset(seed=0, options={"trajectory": target})
    total = 0
    for action in (
        [actions]
        if options["whole_turns"]
        else (spoken if role == "Speaker" else until_end)(actions)
    ):
        _, reward, done, _, info = env.step([action] if batched else action)
        total += np.sum(reward)
    assert np.all(done)
    return round(total, 9), bool(np.all(info["success"]))


class Scripted:
    def __init__(self, moves, words):
        self.moves, self.words = np.array([moves]), np.array([words])

    def speak(self, meanings, rng=None):
        return self.words

    def listen(self, utterances, rng=None):
        return self.moves


@pytest.mark.slow
@settings(max_examples=12)
@given(st.sampled_from(TARGETS), SPEECH, WALKS, st.integers(0, 7))
def test_all_adapters_and_modes_play_the_same_game(target, speech, walk, right):
    perfect = [2 + ["LEFT", "RIGHT", "UP", "DOWN"].index(move) for move in target.split()] + [1]
    walk = (perfect[:right] + walk)[:7]
    ids, *outcome = expected = play_both("parallel", target, speech, walk)
    assert outcome[1] == ([a for a in until_end(walk) if a > 1] == perfect[:-1])
    for adapter, mode in itertools.product(("aec", "parallel", "vector"), MODES):
        for whole in (None, "speaker", "listener", "both"):
            options = {"observation": mode, "whole_turns": whole}
            assert play_both(adapter, target, speech, walk, **options) == expected
    roles = ("Speaker", speech), ("Listener", walk)
    for (role, actions), batched, mode, whole in itertools.product(
        roles, (False, True), MODES, (None, "both")
    ):
        options = {"observation": mode, "whole_turns": whole}
        assert [*play_one(role, batched, target, actions, Scripted(*ids), **options)] == outcome


@pytest.mark.slow
@given(st.sampled_from(TARGETS), st.sampled_from(TARGETS), SPEECH, WALKS, st.sampled_from(MODES))
def test_nothing_about_the_target_reaches_the_listener(first, second, speech, walk, mode):
    """With the same words, two targets look the same in every way until the episode has ended."""
    options = GAME | {"observation": mode, "render_view": "listener", "render_mode": "ansi"}
    options |= {"reward": "sparse", "info": "numeric"}
    batch = brica_env.vector_env(2, **options)
    singles = [brica_env.parallel_env(**options) for _ in range(2)]
    observations, infos = batch.reset(options={"trajectory": [first, second]})
    for env, target in zip(singles, (first, second), strict=True):
        env.reset(options={"trajectory": target})
    for action in spoken(speech) + until_end(walk)[:-1]:
        actions = {SPEAKER: action, LISTENER: min(action, 5)}
        observations, rewards, ended, _, infos = batch.step({a: [actions[a]] * 2 for a in AGENTS})
        pairs = [observations[LISTENER], rewards[LISTENER], ended[LISTENER], batch.render()]
        pairs += infos[LISTENER].values()
        pairs += [[[part[LISTENER] for part in env.step(actions)] for env in singles]]
        pairs += [[env.render() for env in singles]]
        for one, other in pairs:
            np.testing.assert_equal(one, other)
    assert "Trajectory: hidden" in batch.render()[0]


@pytest.mark.parametrize("language", ["free-markers", "scan-simple"])
def test_a_roles_picture_holds_only_what_it_knows(language):
    targets = brica_env.language(language).trajectories()

    def frame(view, target, move):
        env = brica_env.env(language, "rgb_array", render_view=view)
        env.reset(options={"trajectory": targets[target]})
        for action in (2, 3, 1, move):
            env.step(action)
        return env.render().tobytes()

    assert frame("listener", 0, 2) == frame("listener", -1, 2) != frame("listener", 0, 3)
    assert frame("speaker", 0, 2) == frame("speaker", 0, 3) != frame("speaker", -1, 2)
    assert frame(None, 0, 2) != frame(None, -1, 2)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("whole_turns", [None, "both"])
@pytest.mark.parametrize("mode", MODES)
def test_the_libraries_own_checks_pass(mode, whole_turns):
    options = {"observation": mode, "whole_turns": whole_turns, "max_segments": 2}
    for role in ("Listener", "Speaker"):
        check_env(gym.make(f"brica/{role}-v1", **options).unwrapped, skip_render_check=True)
    parallel_api_test(pettingzoo.make("parallel", "brica/Communication-v1", **options), 30)
    if mode != "text":  # PettingZoo's check takes arrays only.
        api_test(pettingzoo.make("aec", "brica/Communication-v1", **options), 30)


def test_what_each_mode_looks_like():
    def seen(mode):
        env = gym.make("brica/Listener-v1", max_segments=1, observation=mode)
        env.reset(options={"trajectory": "UP UP"})
        return env.step(4)[0]

    assert seen("tokens").tolist() == [1, 1, 1, 5, 0, 0, 0, 9, 12, 0]
    assert seen("text") == "role: listener\nmy turn: yes\nsteps: 1 of 4\nwalked: UP\nheard: up 2"


def test_a_whole_turn_may_be_text():
    env = gym.make("brica/Speaker-v1", whole_turns="speaker")
    for said, success in ("Left 1 up 2", True), ("left 1", False), ("", False):
        env.reset(options={"trajectory": "LEFT UP UP"})
        assert env.step(said)[4]["success"] is success
    env.reset()
    with pytest.raises(InputError, match="unknown symbol 'lfet'; did you mean 'left'"):
        env.step("lfet 1")
    with pytest.raises(InputError, match="11 integers or a text"):
        env.step(2)


@pytest.mark.parametrize("whole_turns", [None, "both"])
@pytest.mark.parametrize("mode", MODES)
def test_a_policy_of_any_mode_is_an_agent(mode, whole_turns):
    options = {"max_segments": 2, "observation": mode, "whole_turns": whole_turns}
    env = gym.make("brica/Listener-v1", **options).unwrapped

    def listener(observations):
        walked, heard = env.decode(observations)
        plans = np.pad(env.language.listen(heard), [(0, 0), (0, 1)])
        plans = np.where(plans, plans - 1, 1)
        return plans if whole_turns else plans[np.arange(len(plans)), (walked > 0).sum(axis=1)]

    agent = PolicyAgent(listener=listener, **options)
    assert brica_env.evaluate(agent, split="train")["listener_accuracy"] == 1


def test_v1_is_a_set_of_defaults():
    made = [gym.make("brica/Speaker-v1"), gym.make_vec("brica/Listener-v1"), brica_env.vector_env()]
    made += [pettingzoo.make(kind, "brica/Communication-v1") for kind in ("aec", "parallel")]
    expected = brica_env.GameSpec(reward="graded", info="numeric", length_weights="even")
    assert [env.unwrapped.game for env in made] == [expected] * 5
    assert gym.make("brica/Listener-v1", reward="sparse").unwrapped.game.reward == "sparse"


@pytest.mark.slow
@pytest.mark.parametrize("whole_turns", [None, "both"])
@pytest.mark.parametrize("language", ["forward", "free-markers", "long-distance", "scan-jump"])
def test_the_experts_never_fail(language, whole_turns):
    options = {"language": language, "whole_turns": whole_turns, "observation": "tokens"}
    both = brica_env.vector_env(16, autoreset_mode="same_step", **options)
    batches = [gym.make_vec(f"brica/{role}-v1", 16, **options) for role in ("Speaker", "Listener")]
    for env in [both, *batches]:
        env.reset(seed=0)
        endings = 0
        for _ in range(40):
            _, _, ended, _, info = env.step(env.expert_action())
            ended, info = (ended[LISTENER], info[LISTENER]) if env is both else (ended, info)
            assert info["success"].tolist() == ended.tolist()
            endings += ended.sum()
        assert endings
    pair = brica_env.parallel_env(**options)
    pair.reset(seed=0)
    while pair.agents:
        info = pair.step(pair.expert_action())[4][LISTENER]
    assert pair.language.interpret(info["utterance"]) == [info["trajectory"]]
    assert info["success"]


def test_the_expert_finishes_the_order_that_the_speaker_began():
    env = gym.make("brica/Speaker-v0", language="free-markers")
    env.reset(options={"trajectory": "LEFT UP UP"})
    done = env.step(10)[2]
    while not done:
        *_, done, _, info = env.step(env.unwrapped.expert_action())
    assert (info["utterance"], info["success"]) == ("second up 2 first left 1", True)


@pytest.mark.parametrize("mode", ["next_step", "same_step", "disabled"])
@pytest.mark.parametrize("role", ["Speaker", "Listener"])
def test_autoreset_is_that_of_gymnasiums_own_vector_environment(role, mode):
    mode = gym.vector.AutoresetMode[mode.upper()]
    options = {"max_segments": 1, "observation": "tokens"}
    ours = gym.make_vec(f"brica/{role}-v1", 3, autoreset_mode=mode, **options)
    theirs = gym.make_vec(f"brica/{role}-v1", 3, "sync", {"autoreset_mode": mode}, **options)
    ours.set_targets(trajectories=["UP UP"])
    theirs.call("set_targets", trajectories=["UP UP"])
    assert ours.metadata["autoreset_mode"] == mode
    np.testing.assert_array_equal(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    for actions in np.random.default_rng(0).choice([1, 4, 4], (30, 3)):
        *got, info = ours.step(actions)
        *expected, their_info = theirs.step(actions)
        np.testing.assert_equal(got, expected)
        ended = got[2]
        if mode.name == "SAME_STEP" and ended.any():
            assert info["_final_obs"].tolist() == ended.tolist()
            np.testing.assert_equal([*info["final_obs"][ended]], [*their_info["final_obs"][ended]])
            assert (info["final_info"]["success"] == their_info["final_info"]["success"]).all()
        if mode.name == "DISABLED" and ended.any():
            with pytest.raises(InputError, match="autoreset is disabled"):
                ours.step(actions)
            restarted = [env.reset(options={"reset_mask": ended})[0] for env in (ours, theirs)]
            np.testing.assert_array_equal(*restarted)


def test_vector_env_has_own_spaces_a_state_and_fresh_arrays():
    env = brica_env.vector_env(4, max_segments=2, deletion=0.2)
    assert [env.single_action_space(agent).n for agent in AGENTS] == [9, 6]
    with pytest.raises(InputError, match="call reset"):
        env.state()
    env.reset(seed=3)
    copy = pickle.loads(pickle.dumps(env))
    arrays = []
    for _ in range(20):
        actions = {agent: env.action_space(agent).sample() for agent in AGENTS}
        *parts, infos = result = env.step(actions)
        np.testing.assert_equal(result, copy.step(actions))
        np.testing.assert_array_equal(env.state(), np.hstack([*parts[0].values()]))
        assert env.state_space.contains(env.state())
        arrays += [array for part in (*parts, *infos.values()) for array in part.values()]
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations(arrays[:64], 2))
    with pytest.raises(InputError, match="speaker_0 and listener_0"):
        env.step({SPEAKER: actions[SPEAKER]})
