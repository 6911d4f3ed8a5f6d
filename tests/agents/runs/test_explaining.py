"""Explaining runs, and the study that sets networks beside people."""

import json
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUIET
from matplotlib.figure import Figure

import brica_env
from brica_agents import Config, explain, load, new_agent, train, utterance_probabilities
from brica_agents.papers import people as study
from brica_agents.papers.people import read_languages
from brica_agents.studies import Study, run_studies
from brica_env import InputError
from brica_env.core.make import make_game
from brica_env.core.players import player_for
from brica_env.core.rollout import first_words
from brica_env.metrics.topography import relative_edit_distances

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning"),
]


def test_a_lineages_page_has_each_generation(lineage, brica):
    figures = json.loads(brica("explain", lineage.path, "--json", "--out", "a.html")[0])
    assert [row["generation"] for row in figures["lineage"]] == ["0", "1"]
    assert figures["lineage"][1]["like_the_first"] > 0.95
    assert figures["order"]["attributes"][0]["marker"] == "first"
    assert figures["success"] > 0.9 > 0.1 > figures["success_shuffled"]
    assert "By generation" in Path("a.html").read_text("utf-8")
    assert "is for a table" in brica("explain", lineage.path, "--unit", "words", status=2)[1]


def test_a_population_falls_into_the_languages_of_its_founders(tmp_path):
    settings = {"max_segments": 2, "epochs": 30, "lr": 0.02, "batch_size": 8, "epoch_size": 96}
    talk = {"communication_epochs": 1, "communication_lr": 1e-6}
    config = Config(founders=["forward", "backward"], population=4, **settings, **talk)
    figures = explain(train(config, tmp_path, **QUIET).path).figures
    assert figures["population"]["groups"] == [["member1", "member3"], ["member2", "member4"]]


def test_a_compositional_language_is_easier_to_transfer_than_a_holistic_one(monkeypatch):
    monkeypatch.setattr("brica_agents.explaining.transfer.EPOCHS", 3)
    easy, hard = (
        explain(brica_env.language("attributes", values=12, teacher=name), transfer=True).figures
        for name in ("compositional", "holistic")
    )
    assert easy["transfer"]["ease"] > hard["transfer"]["ease"] + 0.1
    assert (
        easy["transfer"]["curve"][-1]["success"]
        > 0.9
        > 0.2
        > hard["transfer"]["curve"][-1]["success"]
    )


def test_a_study_shows_each_run_as_a_chain(tmp_path, brica, trained):
    settings = {"max_segments": 2, "epochs": 8, "lr": 0.02, "batch_size": 8, "generations": 2}
    study = Study(
        "drift",
        "Drift",
        lambda plan: plan.trials(["forward", "free"], 2, **settings),
        lambda _: Figure(),
    )
    run_studies([study], "out")
    figures = json.loads(brica("explain", "out", "--json", "--out", "a.html")[0])
    assert [own["condition"] for own in figures["chains"]] == ["forward", "free"]
    for own in figures["chains"]:
        assert [len(chain["generations"]) for chain in own["chains"]] == [3, 3]
        assert own["trends"]["transmission_error"]["chains"] == 2
    runs = sorted(Path("out/drift/runs").glob("forward*"))
    again = json.loads(brica("explain", *runs, "--json")[0])
    assert again["chains"][0]["mean"] == figures["chains"][0]["mean"]
    parent, child = (load(runs[0], n) for n in (0, 1))
    meanings = parent.vocabulary.encode(
        parent.language.trajectories(), parent.language.listener.symbols
    )
    error = relative_edit_distances(parent.speak(meanings), child.speak(meanings)).mean()
    assert again["chains"][0]["chains"][0]["generations"][1]["transmission_error"] == pytest.approx(
        error
    )


CHIPS = np.random.default_rng(0).random((60, 3)).round(2)


@pytest.mark.parametrize(
    "game",
    [
        {"world": "attributes", "arch": "lstm"},
        {"world": "attributes"},
        {"world": "items", "world_options": {"file": CHIPS}, "candidates": 2},
        {"world": "maze-dialogue"},
    ],
)
def test_a_speakers_probabilities_are_those_of_its_samples(game):
    agent = new_agent(Config(**game, vocab_size=3, max_words=2, communication_epochs=1))
    rules = make_game(agent.game)
    situation = rules.draw(1, np.random.default_rng(0))
    meanings = [own["row"] if isinstance(own, dict) else own for own in rules.write(situation)]
    chances = utterance_probabilities(agent, meanings).iloc[0]
    assert (len(chances), chances.sum()) == (13, pytest.approx(1))
    players = player_for(rules, 0, agent, samples=True), player_for(rules, 1, agent)
    said = first_words(rules, situation.repeat(4000), *players, np.random.default_rng(0))
    counts = pd.Series(agent.vocabulary.decode(said)).value_counts(normalize=True)
    assert counts.reindex(chances.index, fill_value=0).tolist() == pytest.approx(
        chances.tolist(), abs=0.025
    )
    some = utterance_probabilities(agent, meanings, ["w2 w1"])
    assert some.iloc[0, 0] == pytest.approx(chances["w2 w1"], rel=1e-4)


def test_items_with_few_features_are_explained_by_those():
    game = {"world": "items", "world_options": {"file": CHIPS}, "candidates": 2}
    agent = new_agent(Config(**game, vocab_size=4, max_words=1, communication_epochs=1))
    figures = explain(agent).figures
    assert (figures["about"], figures["meanings"]) == ("features", 60)
    assert figures["distance"] == "the Euclidean distance of the attributes"
    assert utterance_probabilities(agent).shape == (60, 5)
    with pytest.raises(InputError, match="give fewer `utterances`"):
        utterance_probabilities(load("pretrained:paths"))


def test_a_picture_has_the_reliable_glosses(brica):
    teacher = brica_env.language("backward", min_segments=2, max_segments=2)
    gloss = explain(teacher).gloss
    (scene,) = brica_env.render_episodes(speaker=teacher, trajectory="UP LEFT LEFT", gloss=gloss)
    assert scene.glosses == ("LEFT\ndirection 2", "2\nsteps 2", "UP\ndirection 1", "1\nsteps 1")
    assert gloss(["1", "up"]) == ["", ""]
    for name, flags in ("a.png", []), ("b.png", ["--gloss"]):
        brica("render", "--language", "attributes", *flags, "--out", name)
    assert Path("a.png").read_bytes() != Path("b.png").read_bytes()


SCENES = list(product((1, 2), (30, 120, 210, 300)))
LANGUAGES = {
    "A1": dict(zip(SCENES, ["qa", "zo", "pik", "mu", "le", "vos", "tay", "gri"], strict=True)),
    "A2": {(s, a): ["ka", "mi"][s - 1] + "nrsw"[a // 90] for s, a in SCENES},
    "A3": {(s, a): ["kaka", "mimi"][s - 1] + "nnss"[a // 90] + "e" * (a < 200) for s, a in SCENES},
}


@pytest.fixture
def people(tmp_path):
    rows = [f"{n},{s},{a},{w}" for n, own in LANGUAGES.items() for (s, a), w in own.items()]
    (tmp_path / "input_languages.csv").write_text(
        "\n".join(["InputCondition,Shape,Angle,Word", *rows])
    )
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        for (nth, name), person in product(enumerate(LANGUAGES), range(2)):
            lines = ["An experiment", f"Language: {name}", "", "Task\tShape\tAngle\tCorrect\tInput"]
            lines += [f"MemorizationTest\t1\t30\t{int(n <= nth + person)}\tx" for n in range(4)]
            lines += [f"RegularizationTest\t{s}\t45\t\t{LANGUAGES[name][s, 30]}" for s in (1, 2)]
            archive.writestr(f"{name}_{person}_log.txt", "\r\n".join(lines))
    return tmp_path


def test_symbols_differ_as_much_as_their_angles():
    for first, second in product(range(0, 361, 15), repeat=2):
        pairs = zip(*(study.symbols((1, angle)).split() for angle in (first, second)), strict=True)
        assert sum(a != b for a, b in pairs) == round(12 * study.distance((1, first), (1, second)))


@pytest.mark.usefixtures("trained")
def test_the_study_sets_networks_beside_people(people, brica):
    brica(
        "study",
        "people",
        "--data",
        people,
        "--preset",
        "quick",
        "--seeds",
        0,
        "--jobs",
        1,
        "--out",
        "out",
    )
    probes = pd.read_csv("out/results.csv").query("phase == 'probe'").set_index("language")
    assert probes["people_memory"].tolist() == [0.375, 0.625, 0.875]
    assert probes["structure"].tolist() == pytest.approx(
        [*map(study.structure, LANGUAGES.values())], abs=1e-3
    )
    assert probes["structure"]["A1"] < 0.2 < 0.7 < probes["structure"]["A2"]
    (people / "logs.zip").unlink()
    with pytest.raises(InputError, match="no log of a learner of A1"):
        read_languages(people)
