"""One episode in plain Python follows the same rules as a batch."""

import numpy as np
from clock import Clock
from helpers import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from brica_env import GameSpec
from brica_env.core.make import make_game
from brica_env.core.players import Expert, player_for
from brica_env.core.record import Episodes
from brica_env.core.state import ASKED_IN, OVER, ROLE_OF
from brica_env.core.state_episode import StateEpisode, episode_for


def first_two(words, rng):
    return words[:, :2]


GAMES = [
    {"max_segments": 1},
    {"world": Clock(8), "max_words": 2},
    {"world": "maze-open"},
    {"world": "maze-rooms", "language": "free-markers", "max_segments": 2},
    {"world": "maze-corridors", "size": 7, "max_words": 4},
    {"world": "maze-two-way", "size": 7},
    {"world": "maze-two-way", "size": 7, "report_channel": first_two},
    {"world": "maze-dark", "slip": 0.2, "rounds": 2},
    {"world": "maze-keys", "rounds": 2},
    {"world": "maze-keys", "observation": "tokens", "relabel": 1},
    {"world": "maze-dialogue", "rounds": 2, "relabel": 1},
    {"world": f"{ROOT}/examples/key_door.py:KeyDoor", "slip": 0.1},
    *({"world": f"{ROOT}/examples/mechanics.py:{name}"} for name in ("Ice", "Switch", "Guard")),
]
NOISE = {"word_cost": 0.25, "substitution": 0.2, "deletion": 0.2}


@settings(max_examples=240)
@given(
    st.sampled_from(GAMES),
    st.sampled_from(["sparse", "graded", "dense"]),
    st.sampled_from([{}, NOISE, {"channel": first_two}]),
    st.sampled_from([None, 0, 1]),
    st.integers(0, 2**32),
)
def test_it_gives_the_rewards_and_observations_of_a_batch_of_one(game, reward, noise, other, seed):
    sides = [make_game(GameSpec(reward=reward, **game, **noise)) for _ in range(2)]
    partners = [None if other is None else player_for(rules, other, None) for rules in sides]
    plain, batched = episode_for(sides[0], partners[0]), StateEpisode(sides[1], partners[1])
    assert not isinstance(plain, StateEpisode)
    policy = np.random.default_rng(seed + 1)
    for episode in (plain, batched):
        episode.start(np.random.default_rng(seed))
    while plain.turn != OVER:
        role = ASKED_IN[plain.turn]
        action = int(Expert(sides[1], role).act(batched.as_state())[0])
        action = action if policy.random() < 0.8 else int(policy.integers(9))
        rewards = []
        for episode in (plain, batched):
            rewards.append(episode.act(action))
            if other is not None and ROLE_OF[episode.turn] == other:
                rewards[-1] += episode.let_partner_play()
        assert abs(rewards[0] - rewards[1]) < 1e-12
        assert (plain.turn, plain.outcome()) == (batched.turn, batched.outcome())
        for role in {0, 1} - {other}:
            np.testing.assert_array_equal(plain.observe(role), batched.observe(role))
    ours, theirs = (Episodes.of(sides[0], e.as_state()).by_round for e in (plain, batched))
    np.testing.assert_equal(vars(ours), vars(theirs))
