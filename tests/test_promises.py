"""Programs and stored runs keep working. Never rewrite tests/stored: add to it."""

import hashlib
import importlib
import inspect
import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pytest
import torch
from episodes import digest_of
from helpers import QUIET, StopError
from surface import faults

import brica_agents
import brica_env
from brica_agents import agreement

HERE = Path(__file__).parent
STORED = HERE / "stored/version-1"
EXPECTED = json.loads((STORED / "expected.json").read_text("utf-8"))
EPISODES = json.loads((STORED / "episodes.json").read_text("utf-8"))
WITHIN_MASKS = json.loads((HERE / "stored/release-0.2.0/episodes.json").read_text("utf-8"))
THIRD = HERE / "stored/release-0.3.0"
FOURTH = HERE / "stored/release-0.4.0"
PACKAGES = ("brica_env", "brica_env.metrics", "brica_agents", "brica_agents.studies")
SURFACE = (HERE / "support/surface.txt").read_text("utf-8")
CURRENT = {
    "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
    for page in (HERE.parent / "README.md", *HERE.parent.glob("docs/**/*.md"))
}
"""The code of today's manual, which `test_examples` runs."""
RELEASED = {page.read_text("utf-8"): page for page in sorted(HERE.glob("stored/*/manual/*.txt"))}
MANUAL = [page for code, page in RELEASED.items() if code not in CURRENT]


def stop(row):
    raise StopError


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in EPISODES if "Listener" in name])
def test_a_seeded_v0_episode_of_the_listener_keeps_its_bits(name):
    """The other stored episodes have a Speaker that waits in mid-turn, which now ends the turn."""
    assert digest_of(*name.split(), obeys=False) == EPISODES[name]


@pytest.mark.slow
@pytest.mark.parametrize("name", WITHIN_MASKS)
def test_a_seeded_v0_episode_keeps_its_bits_unless_it_leaked(name):
    has_pauses = name in ("pressures aec", "pressures parallel")
    assert (digest_of(*name.split(), obeys=True) != WITHIN_MASKS[name]) == has_pauses


def test_the_names_and_flags_of_the_released_manual_are_still_there():
    assert {line: lost for line in SURFACE.splitlines() if (lost := faults(line))} == {}
    assert faults("brica_env.evaluate(listener, *, gone=)") == ["listener", "gone", "speaker"]
    assert faults("brica train --epochs --gone") == ["--gone"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning")
@pytest.mark.parametrize("page", MANUAL, ids=lambda page: f"{page.parts[-3]}-{page.stem}")
def test_the_code_of_the_released_manual_still_runs(page, tmp_path, monkeypatch):
    """It holds assertions of its own."""
    monkeypatch.chdir(tmp_path)
    exec(page.read_text("utf-8"), {"__name__": "docs"})


@pytest.mark.slow
@pytest.mark.parametrize(
    "folder",
    [
        *(STORED / kind for kind in ("lineage", "corpus", "pair", "population")),
        *(HERE / "stored/release-0.2.0" / kind for kind in ("roles", "scenes", "in-context")),
    ],
    ids=lambda folder: folder.name,
)
def test_a_stored_run_loads_and_resumes(folder, brica):
    """Each stopped in mid-run."""
    expected = json.loads((folder.parent / "expected.json").read_text("utf-8"))[folder.name]
    shutil.copytree(folder, "run")
    agent = brica_agents.load("run")
    assert {t: agent.describe(t) for t in expected["says"]} == expected["says"]
    assert {u: agent.follow(u) for u in expected["does"]} == expected["does"]
    assert not brica_agents.Run("run").finished
    brica("evolve", "--resume", "--out", "run", *["--trust"] * (folder.name == "roles"))
    rows = brica_agents.Run("run").metrics()
    assert len(rows) == expected["epochs"]
    stored, resumed = (brica_agents.Run(path) for path in (folder, "run"))
    assert rows[: len(stored.metrics())] == stored.metrics()
    assert (resumed.settings["entropy"], resumed.settings["reward"]) == ("total", "dense")
    shutil.copytree(folder, "broken")
    config = stored.config(trust=True)
    with suppress(StopError):
        brica_agents.train(config, "broken", resume=True, on_epoch=stop, **QUIET)
    assert brica_agents.train(config, "broken", resume=True, **QUIET).metrics() == rows


@pytest.mark.slow
@pytest.mark.parametrize("name", ["maze", "keys", "items", "graph", "passed-on"])
def test_a_stored_run_of_policies_loads_and_resumes(name, brica):
    """Each stopped before its last epoch."""
    expected = json.loads((THIRD / "expected.json").read_text("utf-8"))[name]
    shutil.copytree(THIRD / name, "run")
    pair = brica_agents.load("run")
    played = brica_env.rollout(pair, pair, episodes=4, split="train")
    assert (played.texts("said"), played.texts("walked")) == (expected["says"], expected["does"])
    config = brica_agents.Run("run").config()
    rows = brica_agents.train(config, "run", resume=True, progress=False, plot=False).metrics()
    assert len(rows) == expected["epochs"] == len(brica_agents.Run(THIRD / name).metrics()) + 1
    assert rows[:-1] == brica_agents.Run(THIRD / name).metrics()
    shutil.copytree(THIRD / name, "again")
    assert brica_agents.train(config, "again", resume=True, **QUIET).metrics() == rows


@pytest.mark.slow
@pytest.mark.parametrize("name", ["planner", "reward", "algorithm", "exchanges", "mechanics"])
def test_a_stored_run_of_format_3_loads_and_resumes(name, brica, monkeypatch):
    """Each stopped after the first of two epochs."""
    monkeypatch.syspath_prepend(FOURTH)
    expected = json.loads((FOURTH / "expected.json").read_text("utf-8"))[name]
    shutil.copytree(FOURTH / name, "run")
    pair = brica_agents.load("run", trust=True)
    played = brica_env.rollout(pair, pair, episodes=4, split="train")
    assert (played.texts("said"), played.texts("walked")) == (expected["says"], expected["does"])
    config = brica_agents.Run("run").config(trust=True)
    first, second = brica_agents.train(config, "run", resume=True, **QUIET).metrics()
    assert ([first], second["epoch"]) == (brica_agents.Run(FOURTH / name).metrics(), 2)


@pytest.mark.slow
def test_a_stored_experiment_is_exported_and_goes_on(brica):
    shutil.copytree(FOURTH / "experiment", "out")
    brica("experiment", "export", "out", "--out", "trials.csv")
    assert Path("trials.csv").read_bytes() == (FOURTH / "trials.csv").read_bytes()
    design = (FOURTH / "experiment.toml").read_text("utf-8")
    Path("longer.toml").write_text(design.replace("generations = 2", "generations = 3"))
    flags = "--arch", "gru", "--hidden", 8, "--updates", 10, "--out", "out"
    said, _ = brica("experiment", "simulate", "longer.toml", *flags)
    assert said == "Simulated participant 3, gru: random, chain 1, generation 3\n"


@pytest.mark.slow
def test_a_stored_benchmark_of_version_2_is_redrawn(brica):
    shutil.copytree(FOURTH / "benchmark", "out")
    brica("benchmark", "--redraw", "--out", "out")
    scores = json.loads(Path("out/benchmark-open/scores.json").read_text("utf-8"))
    assert (scores["version"], scores["tasks"]["follow-maze"]["success"]) == (2, [0.616])


@pytest.mark.slow
def test_a_stored_subclass_of_the_built_in_policy_keeps_the_network_that_it_had(brica):
    shutil.copytree(THIRD / "subclass", ".", dirs_exist_ok=True)
    expected = json.loads(Path("expected.json").read_text("utf-8"))
    arch = "own_encoder.py:Projected"
    pair = brica_agents.load("run", arch=arch)
    played = brica_env.rollout(pair, pair, episodes=8, split="train")
    assert (played.texts("said"), played.texts("walked")) == (expected["says"], expected["does"])
    brica("communicate", "--resume", "--arch", arch, "--out", "run")
    assert len(brica_agents.Run("run").metrics()) == 2
    assert hasattr(brica_agents.load("run", arch=arch).part("speaker").network, "lstm")


@pytest.mark.slow
def test_a_stored_benchmark_is_redrawn(brica):
    shutil.copytree(THIRD / "benchmark", "out")
    brica("benchmark", "--redraw", "--out", "out")
    scores = json.loads(Path("out/benchmark-open/scores.json").read_text("utf-8"))
    expected = json.loads((THIRD / "expected.json").read_text("utf-8"))["benchmark"]
    assert {
        t: {key: own[key] for key in expected[t]} for t, own in scores["tasks"].items()
    } == expected
    assert (scores["version"], scores["comparable"], scores["baselines"]) == (1, False, [])
    for name in "report.html", "benchmark-open/table.tex":
        assert "Benchmark version 1" in Path("out", name).read_text("utf-8")
    _, error = brica("benchmark", "--seeds", 7, "--out", "out", status=2)
    assert "holds results of benchmark 1" in error


def test_a_stored_language_model_loads_and_resumes(brica):
    expected = EXPECTED["language-model"]
    shutil.copytree(STORED / "language-model", "run")
    scores = agreement.load("run").log_probabilities(["The", "dog"], ["right", "barks"])
    assert scores == pytest.approx(expected["scores"], abs=1e-4)
    flags = "--resume", "--epochs", 2, "--json", "--out", "run"
    result = json.loads(brica("agreement", "train", STORED / "text.txt", *flags)[0])
    # The figure was stored with torch 2.13, and 2.6 draws other dropout masks.
    tolerance = 1e-3 if torch.__version__ >= "2.13" else 0.05
    assert result["valid_perplexity"] == pytest.approx(expected["last"], rel=tolerance)


@pytest.mark.slow
@pytest.mark.usefixtures("trained")
def test_a_stored_study_is_redrawn_and_resumed(brica, tmp_path):
    """One run has ended, and is in the tables. The other stopped after its first epoch."""
    shutil.copytree(STORED / "study", "out")
    for flags, key in ((["--redraw"], "stored"), (["--jobs", 1], "whole")):
        brica("study", STORED / "study.py", "--out", "out", *flags)
        (claim,) = json.loads((tmp_path / "out/claims.json").read_text())
        assert claim["effect"] == pytest.approx(EXPECTED["study"][key], rel=1e-3)


@pytest.mark.slow
def test_a_stored_study_whose_protocol_has_changed_is_redrawn(brica):
    shutil.copytree(THIRD / "trade-off", "out/trade-off")
    brica("study", "trade-off", "--redraw", "--out", "out")
    before, after = (pd.read_csv(f"{out}/results.csv") for out in (THIRD / "trade-off", "out"))
    assert after["sampled_marked"].sum() == pytest.approx(before["sampled_marked"].sum())


def test_a_stored_language_file_keeps_its_utterances_and_its_split():
    language, expected = brica_env.language(STORED / "language.toml"), EXPECTED["language"]
    said = sorted(language.utterances("UP LEFT LEFT DOWN"))
    assert hashlib.sha256("\n".join(said).encode()).hexdigest() == expected["sha256"]
    assert language.vocabulary.decode(language.task().test.meanings)[:4] == expected["test"]


def public_functions():
    for package in map(importlib.import_module, (*PACKAGES, "brica_agents.agreement")):
        for name in package.__all__:
            value = getattr(package, name)
            own = vars(value) if inspect.isclass(value) else {}
            members = [own[key] for key in own if f"{name}.{key}(" in SURFACE]
            yield from filter(inspect.isfunction, [value, *members])
            if inspect.isclass(value) and "__init__" in vars(value):
                yield value


@pytest.mark.parametrize("function", list(public_functions()), ids=lambda f: f.__qualname__)
def test_a_public_function_has_a_docstring_and_real_types(function):
    signature = inspect.signature(function)
    keywords = [p for p in signature.parameters.values() if p.kind is p.VAR_KEYWORD]
    assert inspect.getdoc(function)
    if function.__qualname__.split(".")[0] != "Seq2Seq":  # Its state is the subclass's own.
        assert Any not in [signature.return_annotation, *(p.annotation for p in keywords)]
