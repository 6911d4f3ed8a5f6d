"""The losses of a policy, against values that are worked out by hand."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brica_agents.backends.policy import MASKED, Replay
from brica_agents.backends.traces import Trace
from brica_agents.training import policy_losses as losses
from brica_env.game.turns import LISTENER, SPEAKER


def replay_of(probs, actions, turn=SPEAKER, episodes=None, places=None, old=None, values=None):
    count = len(actions)
    zeros = np.zeros(count, int)
    places = zeros if places is None else np.array(places)
    log_probs = torch.tensor(probs).log().clamp(min=MASKED).requires_grad_()
    values = torch.tensor(values or [0.0] * count)
    trace = Trace(
        torch.zeros(count, 1),
        torch.tensor(old or [1.0] * count).log(),
        values,
        np.arange(count) if episodes is None else np.array(episodes),
        places,
        zeros + turn,
        zeros,
        places,
        np.array(actions),
        np.array([[False, False, True, True]] * count),
        np.zeros(count),
        zeros - 1,
    )
    return Replay(trace, None, [count], log_probs, values)


def test_imitation_accepts_any_right_action():
    replay = replay_of([[0, 0.5, 0.2, 0.3]], [2], LISTENER)
    assert losses.imitation(replay).item() == pytest.approx(math.log(2))


def test_ppo_stops_gaining_beyond_its_clip():
    replay = replay_of([[0, 0.1, 0.6, 0.3]] * 3, [2, 2, 3], old=[0.4, 0.4, 0.3])
    loss = losses.ppo(replay, torch.tensor([1.0, -1.0, 2.0]))
    assert loss.tolist() == pytest.approx([-1.2, 1.5, -2])
    (gradient,) = torch.autograd.grad(loss.sum(), replay.log_probs)
    assert gradient.sum(dim=1).tolist() == pytest.approx([0, 1.5, -2])


def test_the_neutral_entropy_of_a_word_leaves_out_the_choice_to_end():
    probs = [[0, 0.5, 0.25, 0.25]]
    assert losses.entropy(replay_of(probs, [2]), True).item() == pytest.approx(math.log(2))
    for replay, is_neutral in (
        (replay_of(probs, [2]), False),
        (replay_of(probs, [2], LISTENER), True),
    ):
        assert losses.entropy(replay, is_neutral).item() == pytest.approx(1.5 * math.log(2))


def test_signalling_is_the_information_in_each_place():
    probs = [[0, 0, 1.0, 0], [0, 0, 0, 1.0], [0, 0, 0.5, 0.5], [0, 0, 0.5, 0.5]]
    found = losses.signalling(replay_of(probs, [2, 3, 2, 3], places=[0, 0, 1, 1]))
    assert found.tolist() == pytest.approx([math.log(2)] * 2 + [0] * 2, abs=1e-6)


def test_advantages_are_generalised_estimates():
    replay = replay_of([[1.0] * 4] * 3, [2] * 3, LISTENER, [0, 1, 0], [0, 0, 1], values=[1.0, 3, 2])
    given = np.array([1.0, 5, 4]), np.full(3, 0.5), np.zeros(3, bool)
    found, returns = losses.advantages(replay.trace, *given, 2)
    assert found == pytest.approx([1 + 0.5 * 2 - 1 + 0.5 * 0.9 * 2, 2, 2])
    assert returns == pytest.approx(found + [1, 3, 2])  # noqa: RUF005


@pytest.mark.parametrize("may_end", [False, True])
def test_relaxed_words_are_those_that_were_said(may_end):
    probs = [[0, 0.2, 0.5, 0.3]] * 4
    replay = replay_of(probs, [3, 2, 1, 3], episodes=[0, 1, 0, 1], places=[0, 0, 1, 1])
    words = losses.relaxed_words(replay, SPEAKER, (2, 1, 3, 2), 1.0, may_end)
    assert words.tolist() == [[[0, 1], [0, 0], [0, 0]], [[1, 0], [0, 1], [0, 0]]]
    (gradient,) = torch.autograd.grad(words[..., 0].sum(), replay.log_probs, retain_graph=True)
    assert (gradient[[0, 1, 3], 2] > 0).all()
    (of_length,) = torch.autograd.grad(words.sum(), replay.log_probs)
    assert (of_length[:, 1] < -1e-4).all() if may_end else of_length.abs().max() < 1e-6


@given(st.lists(st.integers(1, 6), min_size=2, max_size=8))
def test_a_packing_has_each_episodes_steps_in_one_row_of_each_time(lengths):
    pairs = [(t, e) for t in range(6) for e, length in enumerate(lengths) if t < length]
    times, episodes = zip(*pairs, strict=True)
    trace = replay_of([[1.0] * 4] * len(pairs), [2] * len(pairs), 0, episodes, times).trace
    steps, sizes = trace.packing(1, len(lengths))
    by_time = np.split(trace.episodes[steps], np.cumsum(sizes)[:-1])
    assert sorted(by_time[0]) == list(range(1, len(lengths)))
    assert all((rows == by_time[0][: len(rows)]).all() for rows in by_time)
    assert np.bincount(trace.episodes[steps]).tolist() == [0, *lengths[1:]]


def test_ending_is_the_surprisal_of_a_further_word_and_leaves_moves_alone():
    probs = [[0, 0.75, 0.2, 0.05]]
    assert losses.ending(replay_of(probs, [1])).item() == pytest.approx(math.log(4))
    assert losses.ending(replay_of(probs, [1], LISTENER)).item() == 0
