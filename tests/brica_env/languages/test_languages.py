import json
from collections import Counter
from itertools import groupby, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import brica_env
from brica_env import InputError, language
from brica_env.arrays import fixed_shuffle

NAMES = [name for name in brica_env.language_names() if not name.startswith("scan")]
TWO, THREE = "LEFT DOWN DOWN", "LEFT LEFT LEFT DOWN DOWN UP UP UP"
FIVE = "DOWN RIGHT RIGHT UP UP UP RIGHT LEFT LEFT"
DISTANT = "DOWN DOWN DOWN LEFT LEFT LEFT UP"
ORDINALS = ("first", "second", "third", "fourth", "fifth")

# Table 1 of the paper.
TABLE_1 = {
    ("forward", TWO): "first left 1 second down 2",
    ("backward", TWO): "second down 2 first left 1",
    ("noniconic1", TWO): "first left 1 second down 2",
    ("noniconic2", TWO): "second down 2 first left 1",
    ("noniconic3", TWO): "first left 1 second down 2",
    ("forward", THREE): "first left 3 second down 2 third up 3",
    ("backward", THREE): "third up 3 second down 2 first left 3",
    ("noniconic1", THREE): "first left 3 third up 3 second down 2",
    ("noniconic2", THREE): "second down 2 third up 3 first left 3",
    ("noniconic3", THREE): "first left 3 second down 2 third up 3",
    ("forward", FIVE): "first down 1 second right 2 third up 3 fourth right 1 fifth left 2",
    ("backward", FIVE): "fifth left 2 fourth right 1 third up 3 second right 2 first down 1",
    ("noniconic1", FIVE): "first down 1 fourth right 1 third up 3 second right 2 fifth left 2",
    ("noniconic2", FIVE): "second right 2 third up 3 fifth left 2 fourth right 1 first down 1",
    ("noniconic3", FIVE): "fourth right 1 first down 1 second right 2 fifth left 2 third up 3",
}


def unmarked(utterance):
    return " ".join(word for word in utterance.split() if word not in ORDINALS)


def draws(lang, trajectory, count):
    meanings = lang.meaning(trajectory).repeat(count, axis=0)
    return Counter(lang.vocabulary.decode(lang.speak(meanings, np.random.default_rng(0))))


def test_the_paper_has_twenty_languages_and_these_counts():
    assert len(NAMES) == 20
    trajectories = language("forward").trajectories()
    assert len(set(trajectories)) == 88_572
    segments = Counter(len(list(groupby(t.split()))) for t in trajectories)
    assert segments == {1: 12, 2: 108, 3: 972, 4: 8_748, 5: 78_732}
    assert len(set(language("local").trajectories())) == 972


@pytest.mark.parametrize(("name", "trajectory"), TABLE_1)
def test_fixed_orders_of_table_1(name, trajectory):
    marked = TABLE_1[name, trajectory]
    for lang, utterance in ((f"{name}-markers", marked), (name, unmarked(marked))):
        assert language(lang).utterances(trajectory) == [utterance]
        assert language(lang).interpret(utterance) == [trajectory]


@pytest.mark.parametrize("trajectory", [TWO, THREE, FIVE])
def test_free_order_is_every_permutation(trajectory):
    words = TABLE_1["forward", trajectory].split()
    phrases = [" ".join(words[i : i + 3]) for i in range(0, len(words), 3)]
    expected = [" ".join(order) for order in permutations(phrases)]
    assert sorted(language("free-markers").utterances(trajectory)) == sorted(expected)
    assert sorted(language("free").utterances(trajectory)) == sorted(map(unmarked, expected))


def test_distance_languages_of_tables_2_and_3():
    local, long = (set(language(name).utterances(DISTANT)) for name in ("local", "long-distance"))
    assert (len(local), len(long)) == (48, 144)
    assert local < long
    assert local >= {
        "first down first 3 second left second 3 third up third 1",
        "first down first 3 third up third 1 second 3 second left",
        "third 1 third up second 3 second left first 3 first down",
    }
    assert long - local >= {
        "first down first 3 second left third up third 1 second 3",
        "first down first 3 third up second 3 second left third 1",
        "third 1 third up first 3 second left second 3 first down",
        "third 1 third up second 3 first 3 first down second left",
    }
    crossing = "first down second left first 3 second 3 third up third 1"
    around_two = "first down second left second 3 third up third 1 first 3"
    assert not long & {crossing, around_two}


@pytest.mark.parametrize(("syntax", "local_count"), [("local", 24), ("long-distance", 8)])
def test_controls_are_three_different_subsets(syntax, local_count):
    whole, local = (set(language(name).utterances(DISTANT)) for name in (syntax, "local"))
    drawn = {frozenset(language(f"{syntax}-control{n}").utterances(DISTANT)) for n in (1, 2, 3)}
    assert [(len(d), len(d & local), d < whole) for d in drawn] == [(24, local_count, True)] * 3


def test_an_ambiguous_utterance_has_every_possible_reading():
    free = language("free")
    assert sorted(free.interpret("left 1 down 2")) == ["DOWN DOWN LEFT", "LEFT DOWN DOWN"]
    readings = free.interpret("left 1 left 2 up 1")  # The two lefts cannot be neighbours.
    assert sorted(readings) == ["LEFT LEFT UP LEFT", "LEFT UP LEFT LEFT"]
    assert len(free.utterances("LEFT UP LEFT")) == 3


@pytest.mark.parametrize(
    "utterance",
    ["", "left", "left 4", "left 1 left 1", "1 left", "first left 1", "up 1 down 1 " * 3],
)
def test_an_ungrammatical_utterance_has_no_reading(utterance):
    assert language("forward").interpret(utterance) == []


@pytest.mark.slow
@given(st.sampled_from(NAMES), st.integers(0, 2**32))
def test_sampling_listing_accepting_and_parsing_agree(name, seed):
    lang, rng = language(name), np.random.default_rng(seed)
    corpus = lang.task().test
    rows = rng.integers(len(corpus.meanings), size=4)
    said = corpus.sample(rows, 1, rng)[:, 0]
    assert corpus.accepts(rows, said).all()
    places = rng.integers(said.shape[1], size=4)
    said[np.arange(4), places] = rng.choice(lang.speaker.symbols, 4) * (
        said[np.arange(4), places] > 0
    )
    texts = zip(*map(lang.vocabulary.decode, (corpus.meanings[rows], said)), strict=True)
    for (trajectory, utterance), accepted in zip(texts, corpus.accepts(rows, said), strict=True):
        assert accepted == (utterance in lang.utterances(trajectory))
        assert accepted == (trajectory in lang.interpret(utterance))


def test_free_order_is_sampled_evenly():
    counts = draws(language("free-markers"), FIVE, 24_000)
    assert len(counts) == 120
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_a_learner_gets_every_distance_utterance_or_a_balanced_set():
    rng, row = np.random.default_rng(0), np.array([0])
    lang = language("long-distance")
    corpus = lang.task().train
    (trajectory,) = lang.vocabulary.decode(corpus.meanings[row])
    said = lang.vocabulary.decode(corpus.sample(row, lang.samples, rng)[0])
    assert sorted(said) == sorted(lang.utterances(trajectory))
    balanced = language("long-distance", split_share=0.5).task().train
    said, local = lang.vocabulary.decode(balanced.sample(row, 96, rng)[0]), language("local")
    assert sorted(u for u in said if local.interpret(u)) == sorted(local.utterances(trajectory))


def splits(lang, seed=0):
    task = lang.task(seed)
    return [set(lang.vocabulary.decode(c.meanings)) for c in (task.train, task.valid, task.test)]


def test_the_split_is_by_trajectory_and_the_same_in_every_language():
    forward = splits(language("forward"))
    assert list(map(len, forward)) == [70_858, 8_857, 8_857]
    assert len(set.union(*forward)) == 88_572
    assert splits(language("free-markers")) == forward
    for smaller in (language("local"), language("backward", max_segments=2)):
        assert all(part < whole for part, whole in zip(splits(smaller), forward, strict=True))
    assert splits(language("local"), 1) != splits(language("local"))


def test_splits_and_controls_never_change():
    assert fixed_shuffle(8, 0, 3).tolist() == [3, 5, 6, 0, 1, 2, 4, 7]
    assert language("local-control1").utterances(DISTANT)[0] == (
        "first down first 3 second left second 3 third 1 third up"
    )


def test_markers_go_on_beyond_five_segments():
    (said,) = language("backward-markers", max_segments=6).utterances("UP DOWN " * 3)
    assert said.startswith("sixth down 1 fifth up 1")


def test_weights_drops_and_mixtures_give_the_stated_chances():
    lang = language(
        {
            "max_segments": 2,
            "mix": [
                {"orders": [[1, 2], [2, 1]], "order_weights": [3, 1], "weight": 4},
                {"base": "backward-markers", "drop_markers": 0.5, "weight": 4},
            ],
        }
    )
    expected = {
        "left 1 down 2": 3 / 8,
        "down 2 left 1": 1 / 8 + 1 / 8,
        "second down 2 left 1": 1 / 8,
        "down 2 first left 1": 1 / 8,
        "second down 2 first left 1": 1 / 8,
    }
    counts = draws(lang, TWO, 8000)
    assert counts.keys() == expected.keys()
    fit = stats.chisquare([counts[u] for u in expected], [8000 * p for p in expected.values()])
    assert fit.pvalue > 0.001


def test_a_toml_file_with_other_words_and_limits(tmp_path):
    path = tmp_path / "français.toml"
    path.write_text(
        'orders = "backward"\nmarkers = true\nmax_segments = 2\nmax_steps = 4\n'
        'commands = ["gauche", "droite", "haut", "bas"]\nmarker_words = ["début", "fin"]\n',
        "utf-16",
    )
    lang = language(path)
    assert (lang.name, len(lang.trajectories())) == ("français", 16 + 16 * 12)
    assert lang.utterances("up up up up left") == ["fin gauche 1 début haut 4"]


@pytest.mark.parametrize("name", ["noniconic2", "long-distance-control2"])
def test_a_definition_rebuilds_its_language(name):
    definition = json.loads(json.dumps(language(name).definition()))
    assert language(definition).definition() == definition
    assert language(definition).utterances(DISTANT) == language(name).utterances(DISTANT)


def test_keywords_change_a_language_object_too():
    assert language(language("forward"), markers=True).utterances("UP") == ["first up 1"]
    assert len(language(language("local"), max_segments=2).trajectories()) == 108
    assert language(language("forward"), orders="backward").name == "custom"
    assert language(language("forward"), max_steps=4, max_segments=1).utterances("UP " * 4) == [
        "up 4"
    ]


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("fowrard", {}, "did you mean 'forward'"),
        ("forward", {"max_segments": 0}, "from 1 to 12"),
        ("forward", {"max_segments": 9}, "over the limit"),
        ("forward", {"marker": True}, "did you mean 'markers'"),
        ("forward", {"drop_markers": 0.1}, "set markers = true"),
        ("forward", {"orders": [[1, 1, 2]]}, "each of 1 to 3 once"),
        ("forward", {"commands": ["a", "b", "c", "1"]}, "'1' has two meanings"),
        ("forward", {"order_weights": [1]}, "a list of orders"),
        ("noniconic1", {"max_segments": 6}, "stops at 5 segments"),
        ("free", {"max_segments": 12, "max_steps": 1}, "layouts, over the limit"),
        ("missing.toml", {}, "is not a file"),
        (3, {}, "is not a language"),
    ],
)
def test_a_bad_language_names_its_fault(source, settings, message):
    with pytest.raises(InputError, match=message):
        language(source, **settings)


@pytest.mark.parametrize(
    ("trajectory", "message"),
    [
        ("LEFT LEFT LEFT LEFT", "4 steps in one direction"),
        ("UP DOWN " * 3, "6 segments"),
        ("", "0 segments"),
        ("LEFT RIHGT", "did you mean 'RIGHT'"),
    ],
)
def test_an_impossible_trajectory_names_its_fault(trajectory, message):
    with pytest.raises(InputError, match=message):
        language("forward").utterances(trajectory)
