"""The losses of a policy, against values that are worked out by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brica_agents.algorithms import (
    PolicyOutput,
    RolloutBuffer,
    autoencoder,
    gumbel,
    labels,
    losses,
    ppo,
)
from brica_agents.buffers import MASKED
from brica_env.core.state import LISTENER, SPEAKER

PLAIN = {"entropy_bonus": 0, "move_entropy_bonus": 0, "listener_loss": "ppo", "samples": 1}
PLAIN["exchanges"] = 1
PLAIN |= {"positive_signalling": 0, "positive_listening": 0, "phase": None, "is_supervised": False}


def output_of(probs, actions, turn=SPEAKER, episodes=None, times=None, old=None, **columns):
    count = len(actions)
    zeros = np.zeros(count, int)
    times = zeros if times is None else np.array(times)
    log_probs = torch.tensor(probs).log().clamp(min=MASKED).requires_grad_()
    floats = ("values", "rewards", "advantages", "returns")
    batch = RolloutBuffer(
        None,
        torch.tensor([[MASKED, 0, 0, 0]] * 3),
        None,
        ids=torch.zeros(count, 1),
        actions=torch.tensor(actions),
        log_probs=torch.tensor(old or [1.0] * count).log(),
        supervised=torch.full((count,), columns.get("supervised", False)),
        targets=torch.tensor([[False, False, True, True]] * count),
        **{name: torch.tensor(columns.get(name, [0.0] * count)) for name in floats},
        episodes=np.arange(count) if episodes is None else np.array(episodes),
        times=times,
        turns=zeros + turn,
        rounds=np.array(columns.get("rounds", zeros)),
        positions=np.array(columns.get("positions", times)),
        whereabouts=zeros - 1,
        right_moves=np.array(columns.get("right_moves", [[False] * 2] * count)),
    )
    return PolicyOutput(batch, None, log_probs, log_probs, batch.values, {})


def test_imitation_accepts_any_right_action_of_a_supervised_step():
    step = [[0, 0.5, 0.2, 0.3]], [2], LISTENER
    assert losses.imitation(output_of(*step, supervised=True)).item() == pytest.approx(math.log(2))
    assert losses.imitation(output_of(*step)).item() == 0


def test_ppo_stops_gaining_beyond_its_clip():
    probs = [[0, 0.1, 0.6, 0.3]] * 3
    output = output_of(probs, [2, 2, 3], old=[0.4, 0.4, 0.3], advantages=[1.0, -1.0, 2.0])
    learner = SimpleNamespace(has_own_loss=False, auxiliary_loss=lambda output: 0)
    loss = 3 * ppo.ppo_loss(learner, output, SimpleNamespace(**PLAIN))
    assert loss.item() == pytest.approx(-1.2 + 1.5 - 2)
    (gradient,) = torch.autograd.grad(loss, output.log_probs)
    assert gradient.sum(dim=1).tolist() == pytest.approx([0, 1.5, -2])


@pytest.mark.parametrize(
    ("turn", "kind", "bits"),
    [(SPEAKER, "neutral", 1), (SPEAKER, "total", 1.5), (LISTENER, "neutral", 3)],
)
def test_the_neutral_entropy_of_a_word_leaves_out_the_choice_to_end(turn, kind, bits):
    settings = SimpleNamespace(
        **PLAIN | {"entropy_bonus": 1, "move_entropy_bonus": 2}, entropy=kind
    )
    bonus = losses.entropy_bonus(output_of([[0, 0.5, 0.25, 0.25]], [2], turn), settings)
    assert bonus.item() == pytest.approx(bits * math.log(2))


def test_signalling_is_the_information_in_each_position():
    probs = [[0, 0, 1.0, 0], [0, 0, 0, 1.0], [0, 0, 0.5, 0.5], [0, 0, 0.5, 0.5]]
    found = losses.signalling(output_of(probs, [2, 3, 2, 3], times=[0, 0, 1, 1]))
    assert found.tolist() == pytest.approx([math.log(2)] * 2 + [0] * 2, abs=1e-6)


def test_advantages_are_generalised_estimates():
    given = {"values": [1.0, 3, 2], "rewards": [1.0, 5, 4]}
    buffer = output_of([[1.0] * 4] * 3, [2] * 3, LISTENER, [0, 1, 0], [0, 0, 1], **given).batch
    found = losses.with_advantages(buffer, SimpleNamespace(**PLAIN, discount=0.5))
    gae = np.array([1 + 0.5 * 2 - 1 + 0.5 * 0.9 * 2, 2, 2])
    assert found.returns.tolist() == pytest.approx(gae + given["values"])
    assert found.advantages.tolist() == pytest.approx((gae - gae.mean()) / gae.std(), rel=1e-4)


def test_relaxed_words_are_those_that_were_said_and_leave_their_number_alone():
    probs = [[0, 0.2, 0.5, 0.3]] * 4
    output = output_of(probs, [3, 2, 1, 3], episodes=[0, 1, 0, 1], times=[0, 0, 1, 1])
    words = gumbel.straight_through(output, SPEAKER, np.zeros((2, 1, 3)), 1.0)[:, 0]
    assert words.tolist() == [[[0, 1], [0, 0], [0, 0]], [[1, 0], [0, 1], [0, 0]]]
    (gradient,) = torch.autograd.grad(words[..., 0].sum(), output.log_probs)
    assert (gradient[[0, 1, 3], 2] > 0).all()
    assert not gradient[:, 1].any()


@given(st.lists(st.integers(1, 6), min_size=2, max_size=8))
def test_a_batch_has_each_episodes_steps_in_one_row_of_each_time(lengths):
    pairs = [(t, e) for t in range(6) for e, length in enumerate(lengths) if t < length]
    times, episodes = zip(*pairs, strict=True)
    buffer = output_of([[1.0] * 4] * len(pairs), [2] * len(pairs), 0, episodes, times).batch
    batch = buffer.batch(np.arange(1, len(lengths)))
    by_time = np.split(batch.episodes, np.cumsum(batch.sizes)[:-1])
    assert all((rows == by_time[0][: len(rows)]).all() for rows in by_time)
    assert np.bincount(batch.episodes).tolist() == lengths[1:]
    assert (batch.episodes[batch.next_steps] == batch.episodes).all()
    assert (batch.times[batch.next_steps] == batch.times + ~batch.dones.numpy()).all()
    assert batch.dones.sum() == len(lengths) - 1


@pytest.mark.parametrize(("cost", "advantage"), [(0, 1), (1e-9, 1), (1, 0), (3, -2)])
def test_a_word_is_worth_what_it_saves_the_listener_less_its_cost(cost, advantage):
    """One Speaker ends at once. The other says a word, which saves the Listener a nat."""
    speaking = output_of([[0, 0.5, 0.25, 0.25]] * 2, [1, 2])
    probs = [[0, 1 - math.exp(-nats), math.exp(-nats), 0] for nats in (2, 1)]
    listening = output_of(probs, [2, 2], LISTENER, supervised=True)
    played = SimpleNamespace(rewards=None, word_costs=cost, words=np.array([0, 1]))
    settings = SimpleNamespace(is_by_reward=False, samples=1)
    loss = gumbel.length_loss([speaking, listening], listening, played, settings)
    (gradient,) = torch.autograd.grad(loss, speaking.log_probs)
    assert gradient[0].tolist() == pytest.approx([0, advantage / 2, 0, 0], abs=1e-6)
    assert gradient[1].tolist() == pytest.approx([0, 0, -advantage / 4, -advantage / 4], abs=1e-6)


@pytest.mark.parametrize("cost", [0, 0.4])
def test_a_paid_move_is_right_and_the_first_unpaid_one_is_wrong(cost):
    rewards = [0.1, 0, 0, 0.1, 0.5 - 2 * cost]
    output = output_of(
        [[0, 0.2, 0.5, 0.3]] * 5, [2, 2, 3, 3, 1], LISTENER, [0] * 5, range(5), rewards=rewards
    )
    played = SimpleNamespace(word_costs=np.array([cost]), words=np.array([2]))
    rollout = type("Rollout", (dict,), {"episodes": played})(listener=output.batch)
    batch = labels.labelled(rollout, "listener", SimpleNamespace(**PLAIN, discount=0.5))
    likelihoods = (-losses.imitation(output._replace(batch=batch))).exp()
    assert likelihoods.tolist() == pytest.approx([0.5, 1 - 0.5, 1, 0.3, 0.2])
    assert not batch.advantages.any()


@pytest.mark.parametrize(("first", "likelihood"), [(0.0, 1), (0.1, 0.5)])
def test_a_later_round_has_labels_only_for_a_listener_that_has_come_nearer(first, likelihood):
    steps = {"rewards": [first, 0, 0], "rounds": [0, 0, 1], "positions": [0, 1, 0]}
    output = output_of([[0, 0.2, 0.5, 0.3]] * 3, [2, 1, 2], LISTENER, [0] * 3, range(3), **steps)
    played = SimpleNamespace(word_costs=np.zeros(1), words=np.zeros(1))
    rollout = type("Rollout", (dict,), {"episodes": played})(listener=output.batch)
    batch = labels.labelled(rollout, "listener", SimpleNamespace(**PLAIN, discount=0.5))
    surprisals = losses.imitation(output._replace(batch=batch))
    assert (-surprisals[2]).exp().item() == pytest.approx(likelihood)


def test_a_rare_flag_counts_as_much_as_a_common_one():
    part = torch.stack([torch.arange(100) < 50, torch.arange(100) < 10], dim=1).float()
    for known in (0, 1):
        guess = part.mean(dim=0).logit().repeat(100, 1)
        guess[:, known] = 100 * part[:, known] - 50
        assert autoencoder.unexplained(guess, part, True).item() == pytest.approx(0.5, abs=0.02)
    numbers = torch.tensor([[-30.0], [10]])
    assert autoencoder.unexplained(0 * numbers, numbers, False).item() == pytest.approx(1)
    assert autoencoder.unexplained(numbers, 0 * numbers + 255, False).item() == 0


@pytest.mark.parametrize(("is_supervised", "nats"), [(True, math.log(4) / 2), (False, 0)])
def test_the_next_move_is_taught_only_beside_a_supervised_listener(is_supervised, nats):
    output = output_of([[1.0] * 4] * 2, [2, 2], right_moves=[[False, True], [False, False]])
    output.extras["next_move"] = torch.tensor([[0.75, 0.25]] * 2).log()
    settings = SimpleNamespace(phase="communication", is_supervised=is_supervised)
    found = losses.navigation(None, output, settings).item()
    assert found == pytest.approx(losses.NAVIGATION_WEIGHT * nats)
