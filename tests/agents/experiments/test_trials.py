"""An experiment's file, and the trials that follow from it."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from participants import DESIGN, design_file
from PIL import Image
from things import picture_folder

import brica_agents
from brica_agents.experiments.design import Design, find_file, read_design
from brica_agents.experiments.folder import Folder
from brica_agents.experiments.materials import Materials, make_materials
from brica_agents.experiments.trials import Place, first_language, make_trials
from brica_env import InputError

NINE = [f"A{a} B{b}" for a in "123" for b in "123"]
MATERIALS = Materials({meaning: meaning for meaning in NINE}, {}, {"random": None})


def trials_of(design, materials, place):
    return make_trials(design, materials, place, first_language(design, materials, place).lexicon)


@settings(max_examples=30)
@given(
    seed=st.integers(0, 99),
    names=st.lists(st.sampled_from(["ba", "ki", "ba ki", "lo", "mu", ""]), min_size=9, max_size=9),
    drops=st.booleans(),
)
def test_training_shows_the_bottleneck_alone_and_the_filter_leaves_no_homonyms(seed, names, drops):
    design = Design(**DESIGN, seed=seed, drop_homonyms=drops)
    lexicon = {meaning: {name: 1} for meaning, name in zip(NINE, names, strict=True)}
    trials = make_trials(design, MATERIALS, Place("random", 1, 2), lexicon)
    shown = {t.meaning: t.utterance for t in trials if t.stage == "training"}
    test = [trial for trial in trials if trial.stage == "test"]
    assert sorted(trial.meaning for trial in test) == NINE
    assert {trial.meaning for trial in test if trial.taught} == set(shown)
    assert len(shown) <= 4
    assert all(lexicon[meaning] == {name: 1} and name for meaning, name in shown.items())
    assert len(trials) - len(test) == (6 if shown else 0)
    assert not drops or len(set(shown.values())) == len(shown)


def test_the_right_candidate_is_in_any_position_and_as_familiar_as_the_others():
    design = Design(**DESIGN | {"training": [{"kind": "comprehension", "trials": 2000}]})
    trials = trials_of(design, MATERIALS, Place("random", 1, 1))[:2000]
    positions = Counter(trial.candidates.index(trial.meaning) for trial in trials)
    assert np.array(list(positions.values())) / 2000 == pytest.approx([0.25] * 4, abs=0.035)
    assert {m for trial in trials for m in trial.candidates} == {trial.meaning for trial in trials}


def test_conditions_differ_in_nothing_but_the_order_of_their_phrases():
    design = read_design(find_file("example:orders"))
    materials, pictures = make_materials(design)
    assert len(set(pictures)) == 60
    forward, backward, mixed = (
        trials_of(design, materials, Place(name, 1, 1)) for name in design.conditions
    )
    for own, reverse, other in zip(forward[:-1], backward, mixed, strict=False):
        words = own.utterance.split()
        assert (own.meaning, own.candidates) == (reverse.meaning, reverse.candidates)
        assert reverse.utterance.split() == words[4:] + words[2:4] + words[:2]
        assert other.utterance.split() == words[2:] + words[:2]
    assert trials_of(design, materials, Place("forward", 1, 1)) == forward
    words = [first_language(design, materials, Place("forward", n, 1)).words for n in (1, 2)]
    assert words[0] != words[1]


def test_a_teacher_varies_as_its_language_does():
    condition = {"orders": "SOV:3 OSV:1", "marking": 0}
    scenes = {"meanings": {"world": "scenes", "count": 5}, "conditions": {"a": condition}}
    training = [{"kind": "exposure", "trials": 1000}]
    design = Design(**DESIGN | scenes | {"training": training, "words": {"made_up": False}})
    trials = trials_of(design, make_materials(design)[0], Place("a", 1, 1))[:1000]
    is_first = [trial.utterance.split()[0] == trial.meaning.split()[1].lower() for trial in trials]
    assert np.mean(is_first) == pytest.approx(0.75, abs=0.05)
    assert {len(trial.accepted) for trial in trials} == {2}


def test_a_trained_agent_is_a_language():
    condition = {"agent": "pretrained:paths"}
    design = Design(**DESIGN | {"meanings": {"count": 6}, "conditions": {"invented": condition}})
    agent = brica_agents.load("pretrained:paths")
    (lexicon,) = make_materials(design)[0].lexicons.values()
    assert lexicon == {meaning: {agent.describe(meaning): 1} for meaning in lexicon}


@pytest.mark.slow
def test_the_users_pictures_are_copied_and_a_pair_that_learned_them_names_them(tmp_path):
    picture_folder(tmp_path / "pictures", each=10)
    items = {"world": "items", "world_options": {"file": tmp_path / "pictures"}, "vocab_size": 5}
    config = brica_agents.Config(**items, communication_epochs=1, epoch_size=256)
    brica_agents.train(config, tmp_path / "run", progress=False, plot=False)
    meanings = {"world": "items", "file": "pictures", "count": 6}
    conditions = {"random": {"language": "random"}, "pair": {"agent": "run"}, "teacher": {}}
    file = design_file(tmp_path, meanings=meanings, conditions=conditions)
    materials = Folder.of(file, tmp_path / "out").materials
    assert len(list((tmp_path / "out/pictures").iterdir())) == 6
    assert list(materials.lexicons["pair"]) == materials.meanings
    assert all(name.startswith(own["label"]) for name, own in materials.features.items())


def test_a_table_gives_the_meanings_a_language_and_the_pictures(tmp_path):
    rows = [
        f"{s};{c};{s[0]}a {c[0]}o;{c}.png" for s in ("big star", "ring") for c in ("red", "blue")
    ]
    (tmp_path / "m.csv").write_text("\n".join(["Shape;Colour;word;file", "", *rows]))
    for colour in "red", "blue":
        Image.new("RGB", (50, 50), colour).save(tmp_path / f"{colour}.png")
    meanings = {"table": "m.csv", "attributes": ["shape", "colour"]}
    conditions = {"mine": {"column": "word"}, "random": {"language": "random"}}
    for out, more in ("cards", {}), ("pictures", {"pictures": "file"}):
        file = design_file(tmp_path, meanings=meanings | more, conditions=conditions)
        materials = Folder.of(file, tmp_path / out).materials
    assert materials.meanings[1] == "shape=big_star colour=blue"
    assert materials.features[materials.meanings[1]] == {"shape": "big star", "colour": "blue"}
    assert materials.lexicons["mine"][materials.meanings[2]] == {"ra ro": 1}
    assert Image.open(tmp_path / "pictures/pictures/1.png").getpixel((9, 9)) == (0, 0, 255)
    assert len({path.read_bytes() for path in (tmp_path / "cards/pictures").iterdir()}) == 4
    for changes, message in (
        ({"meanings": meanings | {"attributes": ["shape"]}}, "shape=big_star 2 times"),
        ({"meanings": {"table": "m.csv"}}, "attributes: field required"),
        ({"meanings": meanings, "conditions": {"a": {}}}, "give only a `column`"),
    ):
        with pytest.raises(InputError, match=message):
            Folder.of(design_file(tmp_path, **changes), tmp_path / "refused")


def test_keys_and_kinds_may_be_in_any_letter_case(tmp_path):
    clean = read_design(file := design_file(tmp_path))
    text = file.read_text().replace("chains", "Chains").replace('"exposure"', '"Exposure"')
    file.write_text(text.replace('"taught"', '"TAUGHT"'), "utf-16")
    assert read_design(file) == clean


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"chain": 2}, "unknown key 'chain'; did you mean 'chains'"),
        ({"chains": 0}, "chains: input should be greater than or equal to 1"),
        ({"training": [{"kind": "exposure"}, {"kind": "test"}]}, "training 2 kind: input should"),
        ({"training": [{"kind": "exposure", "meanings": "all"}]}, "give the new meanings away"),
        ({"training": [{"kind": "walk"}]}, "only a path can be walked"),
        ({"test": [{"kind": "production"}], "generations": 2}, "an utterance for every meaning"),
        ({"learners": ["person", "lstm"]}, r"no \[models.lstm\]"),
        ({"meanings": {}}, "88,572 meanings; give .meanings. a `count`"),
        ({"meanings": {"world": "maze-rooms"}}, "no picture of a meaning"),
        ({"meanings": {"count": 3, "taught": 4}}, "give `taught` as at most"),
        ({"meanings": {"count": 3}, "conditions": {"a": {"language": "forwar"}}}, "'forward'"),
        ({"words": {"syllables": 2, "longest": 2}}, "give more `syllables`"),
        ({"blocks": 100, "training": [{"kind": "exposure", "trials": 60}]}, "over 5,000 trials"),
    ],
)
def test_a_faulty_file_is_refused_before_anything_is_written(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        Folder.of(design_file(tmp_path, **changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_can_grow_but_keeps_its_design(tmp_path):
    Folder.of(design_file(tmp_path), tmp_path / "out")
    assert Folder.of(design_file(tmp_path, chains=3), tmp_path / "out").design.chains == 3
    for changes in {"chains": 2}, {"chains": 3, "seed": 1}:
        with pytest.raises(InputError, match="was started with another"):
            Folder.of(design_file(tmp_path, **changes), tmp_path / "out")
    with pytest.raises(InputError, match="has other files"):
        Folder.of(design_file(tmp_path), tmp_path)
