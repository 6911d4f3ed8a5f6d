"""Models as participants."""

import time
from itertools import combinations

import httpx
import pandas as pd
import pytest
from participants import Script, design_file, serving
from rapidfuzz.distance import Levenshtein

import brica_agents
from brica_agents.experiments.design import Model
from brica_agents.experiments.folder import Folder
from brica_agents.experiments.results import trial_table
from brica_agents.experiments.simulation import simulate
from brica_env import metrics

SAME = ["stage", "kind", "meaning", "utterance", "candidates"]
NEAREST = {"nearest": Model(arch="nearest")}


@pytest.mark.parametrize("arch", ["lstm", "transformer", "policy", "nearest"])
def test_any_model_learns_what_it_is_taught_and_nothing_else(arch, brica, tmp_path):
    test = [{"kind": "production", "meanings": "all"}, {"kind": "comprehension"}]
    file = design_file(tmp_path, test=test, blocks=2)
    flags = "--arch", arch, "--hidden", 32, "--lr", 0.01, "--updates", 12
    assert "Simulated" in brica("experiment", "simulate", file, "--out", "out", *flags)[0]
    table = trial_table(tmp_path / "out")
    test = table[table["stage"] == "test"]
    assert test["correct"].tolist() == test["taught"].tolist()
    assert table["simulated"].all()


def test_an_interrupted_simulation_goes_on_to_the_same_responses(tmp_path, monkeypatch):
    file = design_file(tmp_path, generations=2)
    models = {"gru": Model(arch="gru", hidden=8, arch_options={"dropout": 0.2})}
    simulate(file, tmp_path / "whole", models)
    respond = Folder.respond

    def until_stopped(folder, participant, number, *rest):
        assert (participant, number) != (2, 8), "stopped"
        return respond(folder, participant, number, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "respond", until_stopped)
        with pytest.raises(AssertionError, match="stopped"):
            simulate(file, tmp_path / "parts", models)
    simulate(file, tmp_path / "parts", models)
    whole, parts = (trial_table(tmp_path / n).drop(columns="time") for n in ("whole", "parts"))
    pd.testing.assert_frame_equal(whole, parts)


def test_a_name_stands_for_one_model(brica, tmp_path):
    command = "experiment", "simulate", design_file(tmp_path), "--out", "out"
    assert "name a model" in brica(*command, status=2)[1]
    assert "no person" in brica(*command, "--arch", "nearest", "--replay", status=2)[1]
    brica(*command, "--arch", "nearest")
    assert "other settings" in brica(*command, "--arch", "nearest", "--seed", 1, status=2)[1]


@pytest.mark.slow
def test_a_person_a_model_and_a_person_make_one_chain_and_one_page(tmp_path):
    mixed = {"learners": ["person", "copier"], "models": {"copier": {"arch": "nearest"}}}
    file, out = design_file(tmp_path, generations=3, **mixed), tmp_path / "out"
    with serving(file, out) as (_, address, _), httpx.Client(trust_env=False) as client:
        for _ in range(2):
            script = Script(lambda path, body: client.post(address + path, json=body).json())
            deadline = time.monotonic() + 120
            while "refusal" in script.join().state:
                assert time.monotonic() < deadline
                time.sleep(0.2)
            script.finish()
    simulate(file, out, NEAREST)
    simulate(file, out, NEAREST, replay=[3])
    table = trial_table(out)
    who = table.groupby("participant")[["series", "learner", "generation"]].first()
    assert who.to_numpy().tolist() == [
        *(["people", name, n] for n, name in enumerate(["person", "copier", "person"], 1)),
        *(["nearest", "nearest", n] for n in (1, 2, 3)),
        ["nearest, replayed", "nearest", 3],
    ]
    rows = {n: own.reset_index() for n, own in table.groupby("participant")}
    for person, model in (1, 4), (3, 7):
        assert rows[person][SAME].equals(rows[model][SAME])
    said = rows[2][rows[2]["stage"] == "test"].set_index("meaning")["response"]
    assert rows[3]["utterance"].tolist() == said[rows[3]["meaning"]].tolist()

    found = brica_agents.explain(out)
    tests = {
        (own["who"], own["taught"]): own["accuracy"] for own in found.figures["experiment"]["tests"]
    }
    assert {who for who, _ in tests} == {
        "people",
        *(
            f"{name} (simulated)"
            for name in ("copier among people", "nearest", "nearest, replayed")
        ),
    }
    assert all(accuracy == 1 for (_, taught), accuracy in tests.items() if taught)
    assert [own["condition"] for own in found.figures["chains"]] == [
        "random, people and copier among people (simulated)",
        "random, nearest (simulated)",
    ]
    assert "Production: people" in found.html
    assert ">1.5<" not in found.html.split("Production: people")[1].split("</svg>")[0]


def test_the_structure_of_its_chains_is_a_mantel_test(tmp_path, brica):
    file = design_file(tmp_path, chains=2, generations=2)
    brica("experiment", "simulate", file, "--arch", "nearest", "--out", "out")
    table = trial_table(tmp_path / "out").query(
        "stage == 'test' and chain == 1 and generation == 2"
    )
    meanings = [meaning.split() for meaning in table["meaning"]]
    apart = [sum(map(str.__ne__, *pair)) for pair in combinations(meanings, 2)]
    said = [response.split() for response in table["response"]]
    edits = [Levenshtein.normalized_distance(*pair) for pair in combinations(said, 2)]
    (condition,) = brica_agents.explain(tmp_path / "out").figures["chains"]
    structure = condition["chains"][0]["generations"][2]["structure"]
    assert structure == pytest.approx(metrics.mantel(apart, edits).z, abs=0.3)
