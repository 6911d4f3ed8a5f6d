"""The examples and the docs' code do what they say."""

import doctest
import importlib
import json
import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

import brica_env
from brica_agents.cli import make_parser

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(kind):
    """Each page's blocks of one kind, which a reader runs in order."""
    found = {
        page: re.findall(rf"```{kind}\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES
    }
    return [pytest.param("\n".join(code), id=page.stem) for page, code in found.items() if code]


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(name, *args):
        monkeypatch.setattr(sys, "argv", [name, *args])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_aec_loop(example):
    assert re.search(r"speaker_0 got [01]\.0\nlistener_0 got [01]\.0\n", example("aec_loop.py"))


def test_parallel_loop(example):
    assert example("parallel_loop.py").endswith("success: True\n")


@pytest.mark.slow
def test_train_and_render(example):
    said = '"third right 1 second up 2 first left 1" -> LEFT UP UP RIGHT\n'
    assert example("train_and_render.py") == said
    assert Path("runs/backward/agent.gif").stat().st_size > 10_000


@pytest.mark.slow
def test_lineage(example):
    accuracies = re.findall(r"generation \d: Speaker (\d+)%", example("lineage.py"))
    assert len(accuracies) == 4
    assert int(accuracies[0]) > 80


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning")
def test_ppo_learns_to_listen(example):
    assert int(re.search(r"train: (\d+)%", example("ppo_listener.py", "60000"))[1]) >= 15
    assert Path("runs/ppo-listener.gif").stat().st_size > 10_000


@pytest.mark.slow
def test_ppo_learns_both_roles(example):
    # A Listener that ignores the words gets one of the ten trajectories.
    assert int(re.search(r"success: (\d+)%", example("ppo_both.py", "60000"))[1]) >= 20


@pytest.mark.slow
def test_the_ppo_baseline_learns_every_length(example):
    out = example("ppo.py", "--max-segments", "2", "--updates", "40", "--out", "curve.csv")
    assert out.endswith("test 1: 100.0% 2: 100.0%\n")
    assert Path("curve.csv").read_text().splitlines()[-1].startswith("163840,")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning")
def test_a_loop_of_ones_own_learns(example):
    assert float(example("own_loop.py").split(",")[1]) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "column", "least"),
    [
        ("neural_iterated_learning", "train_success", 0.4),
        ("listener_resets", "train_success", 0.4),
        ("lazy_and_impatient", "train_success", 0.15),
    ],
)
@pytest.mark.usefixtures("trained")
def test_the_recipes_learn_and_are_judged(name, column, least, brica):
    path = ROOT / "examples" / f"{name}.py"
    brica("study", path, "--preset", "quick", "--seeds", 0, "--jobs", 1, "--out", "out")
    results = pd.read_csv("out/results.csv")
    assert results[results["kept"]][column].min() > least
    (claim,) = json.loads(Path("out/claims.json").read_text())
    assert any(check["effect"] is not None for check in claim["checks"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["anti_efficient", "colour_naming", "task_and_talk"])
def test_a_published_experiment_is_short_and_runs_to_its_verdicts(name, brica):
    path = ROOT / "examples" / f"{name}.py"
    assert len(path.read_text().splitlines()) <= 80
    np.savetxt("chips.txt", np.random.default_rng(0).uniform(0, 100, (20, 9)))
    data = ["--data", "chips.txt"] * (name == "colour_naming")
    brica("study", path, *data, "--preset", "quick", "--seeds", 0, "--jobs", 1, "--out", "out")
    claims = json.loads(Path("out/claims.json").read_text())
    assert None not in [check["effect"] for claim in claims for check in claim["checks"]]


def test_the_mixed_language():
    mixed = brica_env.language(ROOT / "examples/mixed.toml")
    assert len(mixed.trajectories()) == 9840
    assert len(mixed.utterances("LEFT UP RIGHT DOWN")) == 24 * 2**4
    forward_with_all_markers = (0.5 + 0.5 / 24) * 0.9**4
    longest = mixed.grammar.layouts_for(4)
    assert mixed.grammar.probabilities[longest].max() == pytest.approx(forward_with_all_markers)


@pytest.mark.slow
@pytest.mark.parametrize("code", blocks("python"))
def test_the_docs_python_runs_and_its_assertions_hold(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "docs"})


@pytest.mark.parametrize("code", blocks("sh"))
def test_the_docs_commands_have_only_flags_that_exist(code):
    lines = [shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines()]
    assert lines
    for words in lines:
        if words[:1] == ["brica"] and "$" not in "".join(words):
            assert make_parser().parse_args(words[1:]).command


@pytest.mark.parametrize("code", blocks("toml"))
def test_the_docs_languages_can_be_spoken_and_its_experiment_taken(code, brica):
    if "conditions" not in tomllib.loads(code):
        language = brica_env.language(tomllib.loads(code))
        assert language.utterances(language.trajectories()[0])
        return
    page = (ROOT / "docs/experiments.md").read_text("utf-8")
    Path("meanings.csv").write_text(re.findall(r"```text\n(.*?)```", page, re.S)[0])
    Path("own.toml").write_text(code)
    flags = "--arch", "gru", "--updates", 0, "--hidden", 4, "--out", "out"
    assert brica("experiment", "simulate", "own.toml", *flags)[0].count("participant") == 40


@pytest.mark.parametrize(
    "page", [PAGES[0], ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("results/**/README.md"))]
)
def test_the_links_outside_the_manual_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("module", ["languages.registry", "metrics.order", "metrics.topography"])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(f"brica_env.{module}"))
    assert (failed, attempted > 0) == (0, True)


def test_the_manuals_tables_of_options_presets_and_flags_are_the_codes():
    for page, text in runpy.run_path(str(ROOT / "docs/tables.py"))["pages"]().items():
        assert page.read_text("utf-8") == text, "run docs/tables.py"
