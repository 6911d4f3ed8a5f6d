import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import brica_env
from brica_env import InputError
from brica_env.envs.vector import ListenerVectorEnv


class Counted:
    """A language's teacher that notes the size of every batch."""

    def __init__(self, lang):
        self.lang, self.calls = lang, []

    def speak(self, meanings, rng=None):
        self.calls.append(len(meanings))
        return self.lang.speak(meanings)

    def listen(self, utterances, rng=None):
        self.calls.append(len(utterances))
        return self.lang.listen(utterances)


@pytest.mark.slow
@given(
    st.sampled_from(["Listener", "Speaker"]),
    st.sampled_from(["backward", "forward-markers"]),
    st.sampled_from(["sparse", "dense"]),
    st.sampled_from([None, 1, 4]),
    st.sampled_from([{}, {"word_cost": 0.125, "zipf": 1}, {"word_cost": 0.25, "deletion": 1}]),
    st.integers(0, 2**32),
)
def test_it_matches_the_single_game_step_for_step(role, name, reward, max_words, pressures, seed):
    options = {"language": name, "reward": reward, "max_words": max_words, "max_segments": 2}
    options |= pressures
    envs = gym.make_vec(f"brica/{role}-v0", 5, **options)
    singles = [gym.make(f"brica/{role}-v0", **options) for _ in range(5)]
    lang, rng = envs.language, np.random.default_rng(seed)
    symbols, scripts = getattr(lang, role.lower()).symbols, [None] * 5

    def restart(i):
        target = envs._state.target[i][None]
        right = (target if role == "Listener" else lang.speak(target))[0]
        scripts[i] = [2 + symbols.index(token) for token in right if token]
        return singles[i].reset(options={"trajectory": lang.vocabulary.decode(target)[0]})

    observations, _ = envs.reset(seed=seed)
    np.testing.assert_array_equal(observations, [restart(i)[0] for i in range(5)])
    over = np.zeros(5, bool)
    for _ in range(25):
        # Mostly the right action, so that successes and near misses both occur.
        actions = [s.pop(0) if s else 1 for s in scripts]
        actions = np.where(rng.random(5) < 0.85, actions, rng.integers(len(symbols) + 2, size=5))
        observations, rewards, ended, truncated, infos = envs.step(actions)
        for i in range(5):
            if over[i]:
                (observation, info), expected = restart(i), (0, False, False)
            else:
                observation, *expected, info = singles[i].step(actions[i])
            np.testing.assert_array_equal(observations[i], observation)
            assert (rewards[i], ended[i], truncated[i]) == pytest.approx(tuple(expected))
            own = {k: v[i] for k, v in infos.items() if k[0] != "_" and infos[f"_{k}"][i]}
            np.testing.assert_equal(own, info)
        over = ended


@pytest.mark.parametrize(("role", "calls"), [("Listener", [64, 64]), ("Speaker", [64])])
def test_a_partner_is_called_once_for_the_batch(role, calls):
    partner = Counted(brica_env.language("forward"))
    envs = gym.make_vec(f"brica/{role}-v0", 64, partner=partner)
    envs.reset(seed=0)
    for action in (2, 1, 0):
        envs.step(np.full(64, action))
    assert partner.calls == calls


def test_it_is_the_default_and_is_seeded_and_works_with_wrappers():
    envs = gym.make_vec("brica/Listener-v0", num_envs=3, language="free", render_mode="ansi")
    assert isinstance(envs, ListenerVectorEnv)
    first = envs.reset(seed=5)[0]
    assert first in envs.observation_space
    assert not np.array_equal(envs.reset()[0], first)
    np.testing.assert_array_equal(envs.reset(seed=5)[0], first)
    envs = gym.wrappers.vector.RecordEpisodeStatistics(envs)
    envs.reset(options={"trajectory": ["UP", "DOWN", "UP"]})
    envs.step(np.array([4, 4, 4]))
    assert envs.step(np.array([1, 1, 1]))[4]["episode"]["r"].tolist() == [1, 0, 1]
    assert ["Success" in text for text in envs.render()] == [True, False, True]


@pytest.mark.parametrize("actions", [[1], [1, 6], [-1, 0], [1.0, 1.0]])
def test_bad_actions_raise(actions):
    envs = gym.make_vec("brica/Listener-v0", 2)
    envs.reset(seed=0)
    with pytest.raises(InputError, match="action"):
        envs.step(np.array(actions))


def test_observations_beyond_the_limit_are_refused():
    with pytest.raises(ValueError, match=r"num_envs must be a whole number from 1 to 3,9\d\d,"):
        gym.make_vec(
            "brica/Speaker-v0", num_envs=4000, vocab_size=1000, max_words=256, max_segments=1
        )
