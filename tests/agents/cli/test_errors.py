"""A wrong call gets a message that names its cause."""

import itertools

import numpy as np
import pytest
from bag import Bag

import brica_env
from brica_agents import Config, agreement, load, plot_attention, train
from brica_agents.reporting import progress
from brica_agents.studies import run_studies
from brica_env import InputError, evaluate

FORWARD = brica_env.language("forward", max_segments=2)
CALLS = {
    "expected a Config": lambda run, agent: train({"language": "forward"}, "out"),
    "expected a ModelConfig": lambda run, agent: agreement.train({}, "out"),
    "out must be the path": lambda run, agent: train(Config(language="free"), None),
    r"Run\(.*\) is not an Agent": lambda run, agent: evaluate(run),
    "'path' is not an Agent": lambda run, agent: evaluate(agent, "path"),
    "expected the path of a run": lambda run, agent: load(run),
    "is not a trained agent": lambda run, agent: plot_attention(run, "UP", "a.png"),
    "list of studies": lambda run, agent: run_studies(["distance"], "out"),
    "rng must be a NumPy generator": lambda run, agent: agent.describe("LEFT", 0),
    "default_rng": lambda run, agent: FORWARD.listen([[7, 11]], 0),
    "single sequence in a list": lambda run, agent: FORWARD.vocabulary.decode(np.array([3, 3])),
    "differ in length": lambda run, agent: agent.speak([[3], [3, 3]]),
    "ids from 0 to 18": lambda run, agent: FORWARD.vocabulary.decode([[-1]]),
    "token ids from 0": lambda run, agent: FORWARD.vocabulary.names([-1]),
    "list of strings": lambda run, agent: FORWARD.vocabulary.encode("LEFT"),
    "errors must be": lambda run, agent: evaluate(agent, errors=-1),
    "samples must be": lambda run, agent: evaluate(agent, samples=-1),
    "seed must be": lambda run, agent: evaluate(agent, seed=-1),
}


@pytest.mark.slow
@pytest.mark.parametrize("message", CALLS)
def test_a_wrong_call(message, lineage):
    with pytest.raises(InputError, match=message):
        CALLS[message](lineage, load(lineage.path))


def test_lists_serve_as_arrays():
    assert FORWARD.vocabulary.decode(FORWARD.speak([[3, 3]])) == ["left 2"]


@pytest.mark.slow
@pytest.mark.parametrize("training", [True, False])
def test_asking_an_agent_leaves_its_network_in_its_mode(training, lineage):
    agent = load(lineage.path, backend="torch")
    agent.network.train(training)
    agent.describe("UP")
    assert {module.training for module in agent.network.modules()} == {training}


@pytest.mark.slow
def test_outsize_language_files(tmp_path):
    path = tmp_path / "a.toml"
    words = ",\n".join(f'"q{n}"' for n in range(90_000))
    path.write_text(f"max_segments = 1\nquantifiers = [{words}]")
    assert brica_env.language(path).utterances("UP UP") == ["up q1"]
    for text, message in (
        ("orders = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        (f'commands = ["{"a" * 900_000}", "b", "c", "d"]', "a word of 900,000 characters"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            brica_env.language(path)
    long = brica_env.language("forward", commands=["a" * 999, "b", "c", "d"])
    assert long.utterances("LEFT UP") == ["a" * 999 + " 1 c 1"]


def test_a_decoder_that_sees_later_tokens_is_not_trained(tmp_path):
    config = Config(language="forward", arch=Bag, arch_options={"fault": "peek"})
    with pytest.raises(InputError, match="a peek at the future"):
        train(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_time_left_of_a_lineage_comes_from_its_finished_generations(monkeypatch, capsys):
    clock = itertools.chain([0, 0, 60, 240], itertools.repeat(300))
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    monkeypatch.setattr(progress, "LOG_EVERY", 0)
    meter = progress.Meter(11, whole_units=True)
    meter.show(1 / 500, "first")
    meter.end_unit(1)
    meter.show(1 + 1 / 500, "second")
    assert capsys.readouterr().err == "first\nsecond, about 0:39:00 left\n"


def test_unlisted_orders_and_formulas_are_pointed_out(brica):
    free = brica_env.language("free-markers", max_segments=2)
    pairs = [[t, free.utterances(t)[-1]] for t in free.trajectories()]
    with pytest.warns(UserWarning, match="11 of the Speaker's 11 errors have the right words"):
        evaluate(free, language={"pairs": {"all": pairs}}, split_seed=1)
    with open("a.toml", "w") as file:  # noqa: PTH123
        file.write('max_segments = 1\ncommands = ["=1+1", "b", "c", "d"]')
    assert "takes '=1+1' for a formula" in brica("corpus", "--language", "a.toml", "--out", "c")[1]
