"""The benchmark's tasks stay as they are, and its rules and its figures hold."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import QUIET, ROOT

import brica_agents
import brica_env
from brica_agents import Config, train
from brica_agents.benchmark import TASKS, VERSION, report
from brica_agents.benchmark.entries import benchmark_study
from brica_agents.benchmark.report import bootstrap_interval, interquartile_mean
from brica_agents.studies import Plan
from brica_agents.trained import catalogue
from brica_env import InputError
from brica_env.core.players import Expert, Script
from brica_env.core.rollout import play
from brica_env.core.state import LISTENER, SPEAKER

FROZEN = {
    1: {
        "follow-paths": ("ec4ebde2210b5db6", 153_600),
        "follow-maze": ("f6d727cb1d952d2a", 153_600),
        "invent-paths": ("ec4ebde2210b5db6", 576_000),
        "invent-maze": ("f6d727cb1d952d2a", 307_200),
        "compose-attributes": ("536c0de26c42bcf8", 307_200),
        "compose-keys": ("4c846a407c5ba19f", 307_200),
        "dialogue": ("eec7bab1043ace29", 307_200),
        "stranger": ("250df0dd61a3e058", 307_200),
    }
}


def test_a_version_keeps_its_episodes_and_its_budgets():
    assert {name: (t.digest, t.budget) for name, t in TASKS.items()} == FROZEN[VERSION]
    with pytest.raises(InputError, match="other test episodes"):
        _ = replace(TASKS["dialogue"], options={"world": "maze-dialogue", "split_seed": 1}).episodes


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_the_experts_have_their_score(task):
    players = Script(task.rules, SPEAKER), Expert(task.rules, LISTENER)
    played = play(task.rules, task.episodes, *players, np.random.default_rng(0))
    assert played.success.mean() == task.expert
    if not task.rules.spec.is_grounded:  # With no words, a Listener can get one of the meanings.
        assert task.no_words == pytest.approx(1 / len(played), abs=1e-4)


def test_the_interquartile_mean_and_its_interval():
    assert interquartile_mean(np.array([[0, 0.1, 0.2, 0.3], [0.5, 0.6, 0.9, 1]])) == pytest.approx(
        0.4
    )
    # Only seeds are drawn again, so tasks that differ add no doubt.
    assert bootstrap_interval(np.tile([0, 0.2, 0.4, 1], (3, 1))) == pytest.approx([0.3, 0.3])
    assert bootstrap_interval(np.array([[0.0], [1.0]])) == [0, 1]
    assert bootstrap_interval(np.ones((1, 8))) is None


@pytest.mark.slow
@pytest.mark.parametrize(("track", "settings"), [("open", {"batch_size": 100}), ("reward", {})])
def test_every_run_uses_its_budget_and_no_more(track, settings):
    trials = benchmark_study(track, "mine").trials(Plan(seeds=[0], settings=settings))
    assert [trial.labels["task"] for trial in trials] == list(TASKS)
    for trial, task in zip(trials, TASKS.values(), strict=True):
        assert 0.97 * task.budget < trial.settings.communication.episodes <= task.budget


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--track reward --estimator gumbel", "by reward alone"),
        ("--arch lstm", "give a Policy"),
        ("--batch-size 60000", "budget"),
    ],
)
def test_an_entry_that_breaks_the_rules_is_refused_at_once(flags, message, brica, tmp_path):
    assert message in brica("benchmark", *flags.split(), "--out", "out", status=2)[1]
    assert not (tmp_path / "out").exists()


def twice(generation):
    pair = generation.new_agent("speaker"), generation.new_agent("listener")
    generation.communicate(*pair)
    generation.communicate(*pair)


def imitating(generation):
    generation.learn(generation.new_agent())


@pytest.mark.parametrize(
    ("recipe", "message"), [(twice, "36 of the budget"), (imitating, "imitating")]
)
def test_a_recipe_is_held_to_the_budget_and_the_track(recipe, message, tmp_path):
    way = {
        "estimator": "ppo",
        "listener_loss": "ppo",
        "samples": 2,
        "batch_size": 32,
        "epoch_size": 32,
    }
    limits = {"max_episodes": 100, "reward_only": True, "communication_epochs": 1}
    config = Config(world="attributes", arch="policy", recipe=recipe, **way, **limits)
    with pytest.raises(InputError, match=message):
        train(config, tmp_path, **QUIET)


@pytest.mark.slow
@pytest.mark.usefixtures("trained")
def test_a_users_policy_on_the_quick_preset(brica, tmp_path):
    arch = f"{ROOT / 'examples/my_policy.py'}:Mine"
    flags = "--preset", "quick", "--only", "follow-maze", "--out", "out"
    out, _ = brica("benchmark", "--arch", arch, *flags)
    scores = json.loads((tmp_path / "out/benchmark-open/scores.json").read_text())
    own = scores["tasks"]["follow-maze"]
    assert own["success"][0] > 0.7 > 0.05 > own["success_shuffled"][0]
    assert (scores["method"], scores["iqm"], scores["baseline"]) == ("Mine", None, None)
    for text in out, *(path.read_text() for path in tmp_path.glob("out/**/*.[ht][te][mx]*")):
        assert "not comparable" in text


@pytest.mark.slow
def test_agents_from_elsewhere_get_the_same_report(tmp_path):
    silent = brica_env.PolicyAgent(
        listener=lambda seen: np.ones(len(seen), int), **TASKS["follow-maze"].options
    )
    ours = brica_agents.load("pretrained:maze-dialogue")
    agents = {"follow-maze": silent, "dialogue": [ours, ours]}
    scores = brica_agents.score_benchmark(agents, tmp_path, name="a_b & <i>")
    assert scores["tasks"]["follow-maze"]["success"] == [0]
    listed = catalogue()["maze-dialogue"]["success"]
    assert scores["tasks"]["dialogue"]["success"] == pytest.approx([listed] * 2, abs=0.04)
    assert (scores["baseline"]["iqm_seeds"], scores["iqm"]) == (3, None)
    folder = tmp_path / "benchmark-open"
    assert r"a\_b \& " in (folder / "table.tex").read_text()
    assert "a_b &amp; &lt;i&gt;" in (tmp_path / "report.html").read_text()
    runs = json.loads((folder / "marl-eval.json").read_text())["brica-1-open"]["dialogue"][
        "a_b & <i>"
    ]
    assert (
        runs["seed_0"]["absolute_metrics"]["success"] == scores["tasks"]["dialogue"]["success"][:1]
    )
    assert runs["seed_0"]["step_0"]["step_count"] == 307_200
    with pytest.raises(InputError, match="already holds results"):
        brica_agents.score_benchmark(agents, tmp_path)
    with pytest.raises(InputError, match="needs a Speaker"):
        brica_agents.score_benchmark({"invent-maze": silent}, tmp_path / "b")
    with pytest.raises(InputError, match="did not learn on the training split"):  # It met them all.
        brica_agents.score_benchmark(
            {"compose-keys": brica_agents.load("pretrained:maze-keys")}, tmp_path / "b"
        )


@pytest.mark.slow
def test_a_stranger_learns_a_regular_language_better_than_an_arbitrary_one():
    task = TASKS["stranger"]
    game = brica_env.GameSpec(**task.options)
    words = np.array(game.built_language.speaker.symbols)

    class Speaker:
        roles = ("speaker",)

        def __init__(self, speak):
            self.game = game
            self.speak = self.listen = lambda meanings, rng=None: speak(meanings)

    teacher = brica_env.language("forward", max_segments=3)

    def hashed(meanings):
        factors = np.random.default_rng(0).integers(999, size=(meanings.shape[1], 7))
        return words[(meanings @ factors) ** 2 // 97 % 20]

    regular, arbitrary = (task.score(Speaker(f), 0)["success"] for f in (teacher.speak, hashed))
    assert regular > 0.8 > 0.1 > arbitrary


def test_the_baselines_have_three_seeds_of_everything():
    counts = pd.read_csv(report.BASELINES).groupby(["track", "task"])["seed"].agg(list)
    assert counts.to_dict() == {(k, task): [0, 1, 2] for k in ("open", "reward") for task in TASKS}
