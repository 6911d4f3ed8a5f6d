"""The benchmark's tasks stay as they are, and its figures and its files are right."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from helpers import QUIET, ROOT

import brica_agents
import brica_env
from brica_agents import Config, train
from brica_agents.benchmark import TASKS, VERSION
from brica_agents.benchmark.entries import benchmark_study
from brica_agents.benchmark.scores import baselines, bootstrap_interval, figures_of
from brica_agents.studies import Plan
from brica_env import InputError
from brica_env.core.players import Expert, Script
from brica_env.core.rollout import play
from brica_env.core.state import LISTENER, SPEAKER

FROZEN = {
    2: {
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


def runs(successes):
    return [
        {"task": task, "seed": seed, "success": share, "curve": [[0, 0], [5, share], [9, share]]}
        for task, own in zip(TASKS, successes, strict=False)
        for seed, share in enumerate(own)
    ]


def test_the_headline_counts_every_task_alike():
    found = figures_of("x", runs([[1], [1], [1], [1, 0.5, 0.9], [0], [0], [1], [1]]))
    assert found["mean"] == pytest.approx(5.8 / 8)
    skills = {"following": 1, "inventing": 0.9, "composing": 0, "dialogue": 1, "being learned": 1}
    assert found["skills"] == pytest.approx(skills)
    assert found["tasks"]["invent-maze"]["episodes_to_80"] == [5, None, 5]
    assert found["interval"] is None  # Some tasks have one seed.
    partial = figures_of("x", runs([[1], [0.5], [1]]))
    assert (partial["mean"], partial["skills"]["following"]) == (None, 0.75)


def test_the_interval_draws_each_tasks_seeds_again():
    assert bootstrap_interval([[0, 0, 0], [0.2, 0.2], [1, 1]]) == pytest.approx([0.4, 0.4])
    assert bootstrap_interval([[0.0, 1.0], [1, 1]]) == [0.5, 1]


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
        ("--track reward --reward math:sqrt", "the game's rewards alone"),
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
    assert own["success"][0] > 0.7 > 0.05 > own["success_shuffled"][0] + own["success_untrained"][0]
    episodes, successes = zip(*own["curve"][0], strict=True)
    assert episodes == (0, 7680, 15360, 23040, 30720)
    assert successes[0] < successes[1] < successes[-1] == own["success"][0]
    assert (scores["method"], scores["mean"], scores["baselines"]) == ("Mine", None, [])
    for text in out, *(path.read_text() for path in tmp_path.glob("out/**/*.[ht][te][mx]*")):
        assert "not comparable" in text


def follower(share, seed=0):
    """It knows the labels of the teacher's words, and follows in a share of the episodes."""
    options = TASKS["follow-maze"].options | {"observation": "tokens", "relabel": seed}
    env = brica_env.vector_env(1, **options)
    meant, places = env.rules.labels[SPEAKER].argsort(), env.encoder.places[LISTENER]

    def listener(seen):
        walks = env.language.listen(meant[seen[:, places["utterance"]]].astype(np.int32))
        actions = env.rules.moves.actions_of(walks, 17)[np.arange(len(seen)), seen[:, 2]]
        return np.where(np.arange(len(seen)) < share * len(seen), actions, 1)

    return brica_env.PolicyAgent(listener=listener, **options)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    out = tmp_path_factory.mktemp("elsewhere")
    fast = {0: follower(0), 15_360: follower(0.85), 153_600: follower(1)}
    slow = {0: follower(0, 1), 40_000: follower(0.5, 1), 100_000: follower(0.75, 1)}
    scores = brica_agents.score_benchmark({"follow-maze": [fast, slow]}, out, name="a_b & <i>")
    return scores, out


@pytest.mark.slow
def test_checkpoints_from_elsewhere_get_the_same_report(report):
    scores, out = report
    own = scores["tasks"]["follow-maze"]
    assert (scores["comparable"], scores["reasons"], scores["mean"]) == (True, [], None)
    assert (own["success"], own["episodes_to_80"]) == ([1, 0.75], [15_360, None])
    assert own["curve"][1] == [[0, 0], [40_000, 0.5], [100_000, 0.75]]
    assert r"a\_b \& " in (out / "benchmark-open/table.tex").read_text()
    assert "a_b &amp; &lt;i&gt;" in (out / "report.html").read_text()
    tasks = json.loads((out / "benchmark-open/marl-eval.json").read_text())["brica-2-open"]
    run = tasks["follow-maze"]["a_b & <i>"]["seed_1"]
    assert run.pop("absolute_metrics") == {"success": [0.75]}
    assert [step["step_count"] for step in run.values()] == list(range(0, 153_601, 15_360))
    assert [step["success"] for step in run.values()] == [[0]] * 3 + [[0.5]] * 4 + [[0.75]] * 4
    with pytest.raises(InputError, match="already holds results"):
        brica_agents.score_benchmark({"follow-maze": follower(0)}, out)
    for runs in [follower(0)] * 2, {0: follower(0), 9: follower(0, 1)}:
        with pytest.raises(InputError, match="a `relabel` of its own"):
            brica_agents.score_benchmark({"follow-maze": runs}, out / "other")


@pytest.mark.slow
def test_every_table_says_what_a_baseline_was_given(report):
    scores, out = report
    assert "GRU" in [method["method"] for method in scores["baselines"]]
    for name in "table.tex", "tables.md":
        text = (out / "benchmark-open" / name).read_text()
        assert all(f"given {method['given']}." in text for method in scores["baselines"])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_the_latex_table_compiles(report):
    folder = report[1] / "benchmark-open"
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    (folder / "paper.tex").write_text(preamble + r"\begin{document}\input{table}\end{document}")
    command = ["pdflatex", "-halt-on-error", "paper.tex"]
    log = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    assert "Overfull" not in log


@pytest.mark.slow
def test_a_stranger_learns_a_regular_language_better_than_an_arbitrary_one():
    task = TASKS["stranger"]
    options = task.options | {"observation": "tokens", "whole_turns": "speaker"}
    env = brica_env.vector_env(1, **options)
    teacher = brica_env.language("forward", max_segments=3)

    def regular(seen):
        said = teacher.speak(env.decode(seen).trajectory)
        return np.where(said, said - min(teacher.speaker.symbols) + 2, 1)

    def hashed(seen):
        meanings = env.decode(seen).trajectory
        factors = np.random.default_rng(0).integers(999, size=(meanings.shape[1], 7))
        return 2 + (meanings @ factors) ** 2 // 97 % 20

    agents = (brica_env.PolicyAgent(speaker=speak, **options) for speak in (regular, hashed))
    first, second = (task.score(agent, 0)["success"] for agent in agents)
    assert first > 0.8 > 0.1 > second


@pytest.mark.parametrize("track", ["open", "reward"])
def test_the_baselines_learned_what_they_score(track):
    methods = baselines(track)
    assert methods[0]["method"] == "built-in"
    assert methods[0]["tasks"].keys() == TASKS.keys()
    for name, own in (item for method in methods for item in method["tasks"].items()):
        assert max(own["success_shuffled"] + own["success_untrained"]) < TASKS[name].no_words + 0.1
        assert [curve[-1][1] for curve in own["curve"]] == own["success"]
        assert all(curve[-1][0] <= TASKS[name].budget for curve in own["curve"])
