"""Several exchanges before the Listener's one answer."""

import numpy as np
import pettingzoo
import pytest
from things import clusters

import brica_agents
import brica_env
from brica_env import GameSpec, InputError
from brica_env.core.make import make_game

WAIT, END, FIRST = range(3)


class Bits(brica_env.GroundedWorld):
    """The Listener must name two bits, of which one word can hold only one."""

    actions = ("NONE", "LOW", "HIGH", "BOTH")
    max_moves = 1
    split_by = ()

    def sample(self, count, rng):
        return {"bits": rng.integers(4, size=count), "named": np.full(count, -1)}

    def move(self, state, actions):
        return state | {"named": np.where(state["named"] < 0, actions, state["named"])}

    def success(self, state):
        return state["named"] == state["bits"]

    def perceive(self, state, role):
        if role == "speaker":
            return {"bits": state["bits"][:, None] >> np.arange(2) & 1 == 1}
        return {"done": state["named"][:, None] >= 0}


GAME = {"vocab_size": 2, "max_words": 1, "report_vocab_size": 3, "max_report_words": 2}
WORLDS = [{"world": Bits}, {"world": "items", "file": clusters(), "candidates": 4}]


@pytest.mark.parametrize("world", WORLDS)
def test_the_roles_take_turns_with_their_own_words_and_the_listener_acts_last(world):
    env = pettingzoo.make("aec", "brica/Communication-v1", **world, **GAME, exchanges=3)
    env.reset(seed=0)
    turns = []
    for agent in env.agent_iter():
        _, _, is_over, _, info = env.last()
        if not (is_over or info["action_mask"][WAIT]):
            turns.append(f"{agent[0]}{int(np.sum(info['action_mask']))}")
        env.step(None if is_over else FIRST)
    # The ways to go on: END, and 3 words in a question, 2 in an answer, or 4 actions.
    assert turns[:11] == ["l4", "l4", "s3", "l5"] * 2 + ["l4", "l4", "s3"]
    assert turns[11:] == ["l5"] * len(turns[11:]) != []


@pytest.mark.parametrize("world", WORLDS)
def test_the_experts_act_only_after_the_last_exchange(world):
    played = brica_env.rollout(episodes=50, **world, exchanges=3)
    assert (played.last_round == 2).all()
    assert not played.by_round.walked[:, :2].any()
    assert played.success.mean() > 0.9
    assert played.rewards == pytest.approx(1.0 * played.success)


@pytest.mark.slow
def test_a_second_exchange_carries_more_than_one_word_can(tmp_path):
    """With one word of two, half of the episodes can be won."""
    settings = {"fixed_length": True, "communication_epochs": 1, "exchanges": 2}
    settings |= {"epoch_size": 9600, "gumbel_temperature": 3}
    config = brica_agents.Config(world=Bits, **GAME, **settings, batch_size=32)
    (summary,) = brica_agents.train(config, tmp_path, progress=False, plot=False).summaries()
    assert summary["success"] > 0.7
    assert summary["success_shuffled"] < 0.33


@pytest.mark.slow
def test_the_built_in_policy_picks_an_item_after_two_exchanges(tmp_path):
    items = {"world": "items", "world_options": {"file": clusters()}, "candidates": 2}
    config = brica_agents.Config(**items, vocab_size=10, exchanges=2, communication_epochs=3)
    (summary,) = brica_agents.train(config, tmp_path, progress=False, plot=False).summaries()
    assert summary["success"] > 0.75 > 0.6 > summary["success_shuffled"]


@pytest.mark.parametrize("world", ["paths", "maze-rooms"])
def test_a_world_without_questions_refuses_them(world):
    with pytest.raises(InputError, match="asks no questions"):
        make_game(GameSpec(world=world, exchanges=2))
