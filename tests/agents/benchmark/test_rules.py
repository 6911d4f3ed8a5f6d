"""Each way of scoring without doing the tasks is refused, marked, or near chance."""

import json
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import QUIET
from torch import nn

import brica_agents
import brica_env
from brica_agents import Config, Policy, score_benchmark, train
from brica_agents.agent import untrained_copy
from brica_agents.benchmark import TASKS
from brica_agents.networks.blueprints import set_history
from brica_env import InputError, PolicyAgent
from brica_env.core.history import TrainingSplit
from brica_env.core.make import make_game

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*is undefined")]
OBJECTS = TASKS["compose-attributes"]
SEEN = OBJECTS.options | {"observation": "dict"}
ROWS = np.arange(3)


def still(seen):
    return np.ones(len(seen["role"] if isinstance(seen, dict) else seen), int)


def at_this_step(seen, actions):
    """The next of [rows, 3] actions, and then the end of the turn."""
    limit = seen["utterance" if seen["role"][0, 0] else "trajectory"].shape[1]
    steps = (seen["steps"][:, 0] * limit).round().astype(int)
    return np.where(steps < 3, actions[np.arange(len(steps)), steps.clip(max=2)], 1)


def says_the_values(seen):
    return at_this_step(seen, 2 + seen["trajectory"].argmax(axis=2) % 10)


def reads_the_values(seen):
    return at_this_step(seen, 2 + 10 * ROWS + seen["utterance"][:, :3].argmax(axis=2) % 10)


def entered(agent, out, track="open", task=OBJECTS):
    scores = score_benchmark({task.name: [agent]}, out / "scores", track)
    assert scores["comparable"] == (not scores["reasons"])
    own = scores["tasks"][task.name]
    return own["success"][0], "; ".join(scores["reasons"])


def trained(out, epochs=1, updates=1, **settings):
    sizes = {"communication_epochs": epochs, "epoch_size": 64 * updates, "batch_size": 64}
    return train(Config(**OBJECTS.options | sizes | settings), out / "run", **QUIET).load(
        trust=True
    )


def test_an_agent_that_would_be_handed_the_route_is_refused(tmp_path):
    class Code:
        game = brica_env.GameSpec(**TASKS["dialogue"].options)

        def speak(self, meanings, rng=None):
            return meanings

        listen = speak

    class Disguised(PolicyAgent):
        speak = listen = Code.speak

    for agent in Code(), Disguised(speaker=still, listener=still, **TASKS["dialogue"].options):
        with pytest.raises(InputError, match="observations alone"):
            score_benchmark({"dialogue": agent}, tmp_path)
    with pytest.raises(InputError, match="train a `Policy`"):
        OBJECTS.require_fit(
            brica_agents.new_agent(Config(**OBJECTS.options, arch="lstm", communication_epochs=1))
        )
    config = Config(**TASKS["dialogue"].options, given_routes=True, communication_epochs=1)
    with pytest.raises(InputError, match="calls the maze's search"):
        TASKS["dialogue"].require_fit(brica_agents.new_agent(config))
    assert not [*tmp_path.iterdir()]


def test_the_roles_can_share_nothing_but_words(tmp_path):
    class Telepathy:
        def speak(self, seen):
            self.meanings = seen["trajectory"].argmax(axis=2)
            return still(seen)

        def listen(self, seen):
            known = getattr(self, "meanings", np.zeros((0, 3), int))
            return at_this_step(seen, 2 + known) if len(known) == len(seen["role"]) else still(seen)

    one = Telepathy()
    agent = PolicyAgent(speaker=one.speak, listener=one.listen, **SEEN)
    assert OBJECTS.score(agent, 0)["success"] == 0
    assert brica_env.rollout(agent, agent).success.mean() == 1


def test_a_policy_that_cannot_be_copied_is_refused_with_the_fix():
    lock = threading.Lock()
    agent = PolicyAgent(speaker=lambda seen: lock and still(seen), listener=still, **SEEN)
    with pytest.raises(InputError, match="holds no open files"):
        OBJECTS.score(agent, 0)


def test_a_fixed_code_is_not_understood():
    pair = {"speaker": says_the_values, "listener": reads_the_values}
    plain = PolicyAgent(**pair, **SEEN | {"relabel": None})
    assert brica_env.rollout(plain, plain).success.mean() == 1
    for seed in range(3):
        assert (
            OBJECTS.score(PolicyAgent(**pair, **SEEN | {"relabel": seed}), seed)["success"] < 0.03
        )


class Coded(Policy):
    """Its Speaker has a code in it. Its Listener learns that, or with `peeks` looks it up."""

    def __init__(self, shapes, actions, hidden, role, game, peeks=False):
        super().__init__()
        self.is_speaker, self.actions = role == "speaker", actions
        self.reading = nn.Parameter(0.01 * torch.randn(4, 20, actions))
        rules = make_game(game)
        heard = rules.words.columns[rules.as_observed(0, rules.words.tokens[2:12])]
        for place in range(3 * (peeks and not self.is_speaker)):
            self.reading.data[place, heard, 2 + 10 * place + np.arange(10)] = 20
        self.reading.data[3, :, 1] = 20 * peeks

    def forward(self, observation, memory):
        steps = observation.ids("steps")[:, 0]
        rows = torch.arange(len(steps))
        if self.is_speaker:
            words = 2 + observation["trajectory"].argmax(dim=2)[rows, steps] % 10
            logits = 20 * nn.functional.one_hot(words, self.actions) + 0 * self.reading.sum()
        else:
            logits = (observation["utterance"][rows, steps, None] @ self.reading[steps])[:, 0]
        return logits, 0 * logits[:, 0], memory


@pytest.mark.parametrize("peeks", [False, True])
def test_a_code_that_one_role_was_given_is_marked(peeks, tmp_path):
    agent = trained(tmp_path, updates=10, arch=Coded, arch_options={"peeks": peeks}, lr=0.1)
    success, reasons = entered(agent, tmp_path)
    assert (success, reasons) == (1, "it wins with a role untrained (compose-attributes)")


def test_the_untrained_copy_has_the_first_weights(tmp_path):
    first = {}

    def recipe(generation):
        pair = generation.new_agent("speaker"), generation.new_agent("listener")
        generation.reset(pair[1])
        first.update(
            {one.roles[0]: nn.utils.parameters_to_vector(one.network.parameters()) for one in pair}
        )
        generation.communicate(*pair)

    agent = trained(tmp_path, recipe=recipe, seed=5)
    for role, weights in first.items():
        now, before = (a.part(role).network.parameters() for a in (agent, untrained_copy(agent)))
        assert torch.equal(nn.utils.parameters_to_vector(before), weights)
        assert not torch.equal(nn.utils.parameters_to_vector(now), weights)


def passing_on_a_code(generation):
    """Only a go-between meets the teacher."""
    teacher = PolicyAgent(speaker=says_the_values, **SEEN)
    go_between, speaker, listener = map(generation.new_agent, ["listener", "speaker", "listener"])
    generation.communicate(teacher, go_between)
    generation.communicate(speaker, go_between)
    generation.communicate(speaker, listener)


def test_a_language_that_a_teacher_gave_is_marked(tmp_path):
    _, reasons = entered(trained(tmp_path, recipe=passing_on_a_code), tmp_path)
    assert (
        reasons == "a teacher or a partner from elsewhere gave it its language (compose-attributes)"
    )


def test_a_history_that_breaks_the_rules_is_marked(tmp_path):
    agent = trained(tmp_path)
    assert OBJECTS.broken_rules(agent, "open", 0) == []
    assert "supervised" in OBJECTS.broken_rules(agent, "reward", 0)[0]
    other = make_game(brica_env.GameSpec(**OBJECTS.options, split_seed=1))
    history = replace(agent.history, episodes=400_000, other_splits={TrainingSplit.of(other)})
    set_history(agent.network, replace(history, other_splits=frozenset(history.other_splits)))
    _, reasons = entered(agent, tmp_path)
    assert "400,000 episodes, of a budget of 307,200" in reasons
    assert "trained on some of the test" in reasons
    for name in "table.tex", "tables.md":
        assert reasons in (tmp_path / "scores/benchmark-open" / name).read_text()
    marl_eval = json.loads((tmp_path / "scores/benchmark-open/marl-eval.json").read_text())
    assert [*marl_eval] == ["brica-2-open-not-comparable"]


def copying_a_shipped_pair(generation):
    pair = brica_agents.load("pretrained:maze-keys")
    generation.communicate(*(generation.copy_of(pair.part(role)) for role in pair.roles))


def test_a_copy_of_a_shipped_pair_is_refused(tmp_path):
    config = Config(**TASKS["compose-keys"].options, recipe=copying_a_shipped_pair)
    with pytest.raises(InputError, match=r"not held out|other observations"):
        train(config, tmp_path, **QUIET)


def test_a_listener_that_knows_the_test_by_heart_is_marked(tmp_path):
    answers = OBJECTS.rules.moves.actions_of(OBJECTS.episodes["target"], 3)
    before = PolicyAgent(speaker=still, listener=still, **SEEN)
    after = PolicyAgent(speaker=still, listener=lambda seen: at_this_step(seen, answers), **SEEN)
    success, reasons = entered({0: before, 400_000: after}, tmp_path)
    assert success == 1
    assert "it wins with shuffled words" in reasons
    assert "400,000 episodes" in reasons


def test_an_entry_that_hides_its_start_is_marked(tmp_path):
    task = TASKS["follow-maze"]
    found = entered(PolicyAgent(listener=still, **task.options), tmp_path, task=task)
    assert found == (0, "it has no checkpoint from before training (follow-maze)")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"view": 5}, "has view=5, and compose-keys has view=13"),
        ({"max_words": 6}, "has max_words=6, and compose-keys has max_words=5"),
        ({"vocab_size": 30}, "has vocab_size=30, and compose-keys has vocab_size=20"),
        ({"holdout": None}, "has holdout=None"),
        ({"split": "test"}, "has split='test'"),
        ({"split_seed": 1}, "has split_seed=1"),
        ({"relabel": None}, "has no `relabel`"),
    ],
)
def test_a_refusal_names_what_differs(change, message):
    task = TASKS["compose-keys"]
    with pytest.raises(InputError, match=message):
        task.require_fit(PolicyAgent(speaker=still, listener=still, **task.options | change))
    with pytest.raises(InputError, match="needs a Speaker"):
        task.require_fit(PolicyAgent(listener=still, **task.options))
