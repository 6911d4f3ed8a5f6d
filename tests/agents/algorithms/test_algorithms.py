"""A user's own algorithm, auxiliary losses, and what a batch holds."""

import inspect
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import QUIET, ROOT, StopError
from torch import nn

import brica_agents
from brica_agents import Config, Policy, Run, load, train
from brica_agents.algorithms import ReplayBuffer, ppo
from brica_agents.benchmark.entries import benchmark_study
from brica_agents.presets import for_communication
from brica_agents.studies import Plan
from brica_env import InputError

FOLDER = Path(brica_agents.__file__).parent / "algorithms"
PATHS = {"language": "forward", "max_segments": 1, "epoch_size": 64, "batch_size": 16}
TALK = PATHS | {"vocab_size": 6, "max_words": 2, "communication_epochs": 2}
TAUGHT = PATHS | {"epochs": 2}
WAYS = {
    "ppo": TALK | {"algorithm": "ppo"},
    "reinforce": TALK | {"algorithm": "reinforce"},
    "gumbel": TALK,
    "labels": TALK | {"algorithm": "labels"},
    "autoencoder": TALK | {"reward_only": True},
    "imitation": TAUGHT | {"arch": "policy"},
    "supervised": TAUGHT | {"backend": "torch"},
    "seq2seq_reinforce": TALK | {"arch": "lstm", "backend": "torch"},
    "seq2seq_gumbel": TALK | {"arch": "lstm", "estimator": "gumbel"},
}
EXAMPLES = [f"{ROOT / 'examples' / name}.py:update" for name in ("mappo", "q_learning")]


@pytest.fixture(autouse=True)
def few_maps(monkeypatch):
    monkeypatch.setattr("brica_env.evaluation.sets.EPOCH_EPISODES", 50)


def weights(run):
    return nn.utils.parameters_to_vector(load(run.path, trust=True).network.parameters())


def stop(row):
    raise StopError


@pytest.mark.parametrize("name", WAYS)
def test_a_copy_of_an_algorithm_trains_as_the_original_does(name, tmp_path):
    copy = shutil.copy(FOLDER / f"{name}.py", tmp_path / "own_update.py")
    usual = train(Config(**WAYS[name]), tmp_path / "usual", **QUIET)
    own = {k: v for k, v in WAYS[name].items() if k != "estimator"} | {
        "algorithm": f"{copy}:update"
    }
    copied = train(Config(**own), tmp_path / "copied", **QUIET)
    assert copied.metrics() == usual.metrics()
    assert weights(copied).equal(weights(usual))


@pytest.mark.parametrize("name", WAYS)
def test_each_algorithm_adds_an_auxiliary_loss_and_shows_its_update(name, tmp_path):
    depths = []

    def shrink(agent, batch):
        frames = [frame.function for frame in inspect.stack(0)]
        depths.append(frames.index("train") - frames.index("update") + 1)
        assert (batch.weights > 0).all()
        return 10 * sum(weight.square().sum() for weight in agent.network.parameters())

    usual = train(Config(**WAYS[name]), tmp_path / "usual", **QUIET)
    shrunk = train(Config(**WAYS[name]), tmp_path / "shrunk", auxiliary_loss=shrink, **QUIET)
    assert weights(shrunk).norm() < weights(usual).norm() - 0.05
    assert max(depths) <= 8
    lines = [line.strip().split(".")[-1] for line in (FOLDER / f"{name}.py").open()]
    assert lines[lines.index("backward()") - 1 :][:3] == ["zero_grad()", "backward()", "step()"]


@pytest.mark.parametrize("name", ["ppo", "gumbel", "labels", "autoencoder", "imitation"])
def test_a_run_that_is_stopped_and_resumed_stores_the_same_bytes(name, tmp_path):
    game = {"world": "maze-dialogue", "epoch_size": 16, "batch_size": 8, "samples": 1}
    config = Config(**{k: v for k, v in WAYS[name].items() if k not in PATHS} | game)
    train(config, tmp_path / "unbroken", **QUIET)
    with suppress(StopError):
        train(config, tmp_path / "broken", on_epoch=stop, **QUIET)
    train(config, tmp_path / "broken", resume=True, **QUIET)
    ours, theirs = (
        [path.read_bytes() for path in sorted(run.rglob("*.safetensors"))]
        for run in (tmp_path / "unbroken", tmp_path / "broken")
    )
    assert len(ours) > 1
    assert ours == theirs


@pytest.mark.parametrize(
    ("settings", "way"),
    [
        ({}, ("autoencoder", "labels", "dense")),
        ({"reward": "graded"}, ("autoencoder", "ppo", "graded")),
        ({"listener_loss": "labels", "estimator": "ppo"}, ("ppo", "labels", "dense")),
        ({"algorithm": "autoencoder", "reward": "sparse"}, ("autoencoder", "ppo", "sparse")),
        ({"algorithm": "ppo"}, ("ppo", "ppo", "dense")),
        ({"arch": "lstm"}, ("reinforce", "reinforce", "graded")),
    ],
)
def test_reward_only_chooses_the_best_way_that_the_reward_allows(settings, way):
    found = brica_agents.resolve(Config(**TALK, reward_only=True, **settings))
    assert (found.estimator, found.listener_loss, found.reward) == way
    assert not found.is_supervised


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["policy", f"{ROOT / 'examples/my_policy.py'}:Mine"])
def test_any_network_learns_by_reward_alone(arch, tmp_path):
    game = {"world": "attributes", "world_options": {"attributes": 2, "values": 4}, "max_words": 3}
    sizes = {"communication_epochs": 1, "batch_size": 64, "epoch_size": 64 * 200, "vocab_size": 10}
    config = Config(**game, **sizes, arch=arch, reward_only=True)
    (summary,) = train(config, tmp_path, **QUIET).summaries()
    assert summary["train_success"] > 0.8 > 0.25 > summary["train_success_shuffled"]


@pytest.mark.slow
def test_a_speaker_talks_as_much_as_pays_unless_its_length_is_fixed(tmp_path):
    game = {"world": "attributes", "world_options": {"attributes": 1, "values": 6}, "max_words": 6}
    sizes = {"communication_epochs": 1, "batch_size": 64, "epoch_size": 64 * 120, "vocab_size": 20}

    def length(**settings):
        run = train(Config(**game, **sizes, **settings), tmp_path / str(settings), **QUIET)
        assert run.summaries()[0]["train_success"] == 1
        return run.summaries()[0]["greedy_length"]

    assert length() == length(word_cost=1e-9)
    assert length(word_cost=0.2) < 3
    assert length(word_cost=0.2, fixed_length=True) == 6
    start = tmp_path / str({"word_cost": 0.2, "fixed_length": True})
    assert brica_agents.resolve(Config(start=start, communication_epochs=1)).fixed_length


def test_a_phase_with_its_own_reward_or_optimiser_drops_what_cannot_go_with_those():
    run = brica_agents.resolve(Config(**TALK, algorithm="autoencoder"))
    phase = for_communication(
        run, {"reward": "sparse", "optimiser": torch.optim.AdamW}, True, False
    )
    assert (run.listener_loss, run.weight_decay) == ("labels", 0.3)
    assert (phase.listener_loss, phase.weight_decay) == ("ppo", 0)


def test_under_ppo_the_usual_loss_as_ones_own_changes_nothing(tmp_path):
    def usual(agent, batch):
        return -(agent.log_prob(batch.role, batch.sources, batch.targets) * batch.weights).sum()

    config = Config(**WAYS["ppo"], ppo_epochs=4, lr=0.05, optimiser="sgd")
    runs = [train(config, tmp_path / str(n), loss=f, **QUIET) for n, f in enumerate((None, usual))]
    torch.testing.assert_close(*map(weights, runs), atol=1e-4, rtol=0)


class Forecaster(Policy):
    """Beside acting, it predicts the global state."""

    extra_heads = ("forecast",)

    def __init__(self, shapes, actions, hidden):
        super().__init__()
        self.body = nn.Linear(sum(int(np.prod(shape)) for shape in shapes.values()), hidden)
        self.head = nn.Linear(hidden, actions + 1)
        self.forecast = nn.Linear(hidden, 1)

    def forward(self, observation, memory):
        features = self.body(observation.flat()).relu()
        outputs = self.head(features)
        return outputs[:, 1:], outputs[:, 0], memory, {"ends": self.forecast(features)[:, 0]}


def test_extras_reach_an_auxiliary_loss_with_the_next_observation_and_the_state(tmp_path):
    errors = []

    def predict_the_end(agent, batch):
        own = batch.observation.flat()
        part = (
            batch.state[:, : own.shape[1]]
            if batch.role == "speaker"
            else batch.state[:, -own.shape[1] :]
        )
        assert part.equal(own)
        assert batch.state.shape[1] > own.shape[1]
        steps, after = (
            seen.ids("steps")[:, 0] for seen in (batch.observation, batch.next_observation)
        )
        assert after.equal(steps + ~batch.dones)
        if batch.role == "listener":
            return 0
        errors.append((batch.extras["ends"] - batch.dones.float()).square().mean())
        return 10 * errors[-1]

    config = Config(**WAYS["ppo"] | {"epoch_size": 640}, arch=Forecaster, entropy_bonus=0.0)
    train(config, tmp_path, auxiliary_loss=predict_the_end, **QUIET)
    assert errors[-1] < 0.5 * errors[0]


@pytest.mark.parametrize("algorithm", EXAMPLES)
@pytest.mark.parametrize("population", [None, 3])
def test_an_example_resumes_to_the_result_of_an_unbroken_run(algorithm, population, tmp_path):
    assert len(Path(algorithm.rpartition(":")[0]).read_text().splitlines()) < 80
    config = Config(**TALK, algorithm=algorithm, population=population)
    unbroken = train(config, tmp_path / "unbroken", **QUIET)
    with suppress(StopError):
        train(config, tmp_path / "broken", on_epoch=stop, **QUIET)
    with pytest.raises(InputError, match="pass it as `algorithm`"):
        Run(tmp_path / "broken").config()
    resumed = train(config, tmp_path / "broken", resume=True, **QUIET)
    assert resumed.metrics() == unbroken.metrics()
    assert weights(resumed).equal(weights(unbroken))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", EXAMPLES)
def test_an_example_learns_by_reward_alone(algorithm, tmp_path):
    game = {"world": "attributes", "world_options": {"attributes": 1, "values": 6}}
    config = Config(**game, vocab_size=20, max_words=1, communication_epochs=12, reward_only=True)
    (summary,) = train(config, tmp_path, algorithm=algorithm, **QUIET).summaries()
    assert summary["train_success"] >= 0.75
    assert summary["train_success_shuffled"] <= 0.25


def test_an_algorithm_enters_the_benchmark_within_its_budget():
    plan = Plan("quick", settings={"algorithm": EXAMPLES[1]})
    for trial in benchmark_study("reward", "q").planned(plan):
        assert 0.9 < trial.settings.communication.episodes / trial.config.max_episodes <= 1
        assert (trial.settings.samples, trial.settings.is_supervised) == (1, False)


def test_a_replay_buffer_keeps_the_latest_whole_episodes(tmp_path):
    seen = []

    def update(team, settings, rng):
        buffer = team.collect(rng)[team.speaker]
        memory = team.keep("memory", lambda: ReplayBuffer(buffer, 20, keeps_state=True))
        if len(memory):
            assert memory.sample(1, rng).sizes[0] == 1
        memory.add(replace(buffer, rewards=torch.full_like(buffer.rewards, len(seen))))
        batch = memory.sample(100, rng)
        seen.append(np.bincount(batch.rewards[: batch.sizes[0]].int()).tolist())
        assert batch.dones.sum() == len(memory)
        assert batch.state[:, : batch.observation.flat().shape[1]].equal(batch.observation.flat())
        return 0.0

    config = Config(**TALK, samples=1, algorithm=update)
    with suppress(StopError):
        train(config, tmp_path, on_epoch=stop, **QUIET)
    train(config, tmp_path, resume=True, accept_changes=True, **QUIET)
    assert seen[:2] + seen[4:5] == [[16], [4, 16], [0, 0, 0, 4, 16]]


def idle(team, settings, rng):
    team.collect(rng)
    return 0.0


def test_a_phase_gives_its_algorithm_the_settings_that_a_run_would(tmp_path):
    file = tmp_path / "own_update.py"
    file.write_text(
        "PRESET = {'lr': 0.005, 'samples': 2}\n"
        "def update(team, settings, rng):\n"
        "    team.collect(rng)\n"
        "    return settings.lr + settings.samples + 10 * settings.is_supervised\n"
    )
    algorithm = f"{file}:update"

    def recipe(generation):
        generation.communicate(
            *map(generation.new_agent, ("speaker", "listener")), algorithm=algorithm
        )

    for given, expected in (({}, 2.005), ({"lr": 0.02, "samples": 3}, 3.02)):
        for name, code in {"algorithm": algorithm, "recipe": recipe}.items():
            run = train(
                Config(**TALK, **given, **{name: code}), tmp_path / f"{name}{expected}", **QUIET
            )
            assert run.metrics()[0]["loss"] == pytest.approx(expected)


def cheat(team, settings, rng):
    from brica_agents.algorithms import gumbel

    return gumbel.update(team, settings, rng)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": lambda team, settings, rng: 0.0}, "played no episodes; call team.collect"),
        ({"algorithm": lambda team, settings, rng: team.collect(rng)}, "return its mean loss"),
        ({"algorithm": lambda team, settings, rng: 1 / 0}, "algorithm .* failed: ZeroDivision"),
        ({"algorithm": lambda team, settings, rng: team.keep("a", list)}, "give it state_dict"),
        ({"algorithm": lambda t, s, rng: t.speaker.forward(t.collect(rng)[t.speaker])}, "batch"),
        ({"algorithm": ppo.update, "arch": "lstm"}, "give `arch='policy'`"),
        ({"algorithm": f"{FOLDER / 'imitation.py'}:update"}, "this run has no such phase"),
        ({"algorithm": cheat, "reward_only": True}, "no gradient may pass"),
        ({"algorithm": "ppo", "estimator": "gumbel"}, "name different ways"),
        ({"algorithm": ppo.update, "estimator": "gumbel"}, "name different ways"),
        ({"algorithm": "labels", "reward": "graded"}, "give `reward='dense'`"),
        ({"listener_loss": "labels", "estimator": "gumbel"}, "reaches no Speaker"),
        ({"algorithm": ppo.update, "listener_loss": "labels"}, "reads no labels"),
        (
            {"fixed_length": True, "arch": "policy", "vocab_size": None, "max_words": None},
            "differ in length",
        ),
        ({"weight_decay": 100}, "lower `weight_decay`"),
        ({"algorithm": idle, "auxiliary_loss": print}, "never used your `auxiliary_loss`"),
        ({"auxiliary_loss": lambda agent, batch: torch.ones(())}, "returned no gradient"),
    ],
)
def test_a_faulty_algorithm_is_named_with_its_fix(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(Config(**TALK | {"max_words": 4} | settings), tmp_path, **QUIET)
