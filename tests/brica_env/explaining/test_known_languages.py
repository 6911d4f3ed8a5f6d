"""From utterances alone, `explain` finds what is known of our own teachers."""

import json
from html.parser import HTMLParser
from itertools import product

import numpy as np
import pytest

import brica_env
from brica_env import InputError, explain
from brica_env.core.make import make_game

LEXICON = {word: word.upper() for word in ("left", "right", "up", "down", "1", "2", "3")}
MARKERS = ["first", "second", "third"]


def explained(name, **options):
    """The table of a teacher's utterances. Nothing else of the language is given away."""
    language = brica_env.language(name, **options)
    texts = language.trajectories()
    meanings = language.vocabulary.encode(texts, language.listener.symbols)
    said = language.vocabulary.decode(language.speak(meanings, np.random.default_rng(0)))
    return language, explain((language.world.named_features(texts), said)).figures


@pytest.mark.slow
@pytest.mark.parametrize("name", ["forward", "backward", "noniconic2", "backward-markers"])
def test_it_finds_the_lexicon_and_the_order_of_a_fixed_language(name):
    language, figures = explained(name, min_segments=3, max_segments=3)
    assert {e["form"]: str(*e["meaning"].values()) for e in figures["dictionary"]} == LEXICON
    words = language.utterances("LEFT UP UP RIGHT RIGHT RIGHT")[0].split()
    about = {"left": "direction 1", "up": "direction 2", "right": "direction 3"}
    about |= {n: f"steps {n}" for n in "123"}
    order = [about[word] for word in words if word in about]
    assert figures["sequence"] == {"attributes": order, "share": 1, "of": 1}
    assert (figures["grammar"], figures["held_out"]["predicted"]) == ("compositional", 1)
    assert figures["synonyms"] == figures["homonyms"] == []


@pytest.mark.slow
def test_it_counts_places_from_the_end_where_the_length_varies():
    figures = explained("backward", max_segments=3)[1]
    assert figures["order"]["attributes"][0]["place"] == "place 2 from the end"
    assert figures["held_out"]["meanings_read"] == 1


@pytest.mark.slow
def test_it_finds_the_markers_of_a_free_language():
    figures = explained("free-markers", max_segments=3)[1]
    found = [(own["marker"], own["marker_offset"]) for own in figures["order"]["attributes"]]
    assert found == list(product(MARKERS, (1, 2)))
    assert {e["form"]: str(*e["meaning"].values()) for e in figures["dictionary"]} == LEXICON
    assert "The order of the forms varies" in figures["summary"][1]
    assert "“first” marks direction 1 and steps 1" in figures["summary"][1]
    assert figures["held_out"]["meanings_read"] == 1


def test_it_reports_no_grammar_for_a_holistic_teacher_or_for_random_messages():
    holistic = explain(brica_env.language("attributes", teacher="holistic"))
    rng = np.random.default_rng(0)
    random = explain((rng.integers(4, size=(600, 4)), rng.integers(1, 9, size=(600, 4))))
    for found in (holistic, random):
        figures = found.figures
        assert (figures["grammar"], figures["dictionary"]) == ("none", [])
        assert figures["held_out"]["predicted"] == 0
        assert "No grammar was found" in found.summary[0]
    assert "100% have a usual utterance that no other has" in holistic.summary[0]
    assert "usual utterance" not in random.summary[0]


def test_a_half_scrambled_language_is_predicted_about_half_of_the_time():
    figures = explain(brica_env.language("attributes", values=20, teacher=0.4)).figures
    assert figures["grammar"] == "partial"
    assert figures["held_out"]["predicted"] == pytest.approx(0.6, abs=0.06)


def test_it_says_which_attribute_it_could_not_test():
    meanings = [{"shape": n % 3, "angle": f"a{n // 3 * 2 + n % 3 // 2}"} for n in range(24)]
    found = explain((meanings, [[f"s{m['shape']}", f"a{m['angle']}"] for m in meanings]))
    assert found.figures["too_varied"] == {"angle": 16}
    assert found.figures["grammar"] == "partial"
    assert "angle has 16 values" in found.summary[0]


def test_too_few_meanings_get_no_verdict():
    found = explain(([[0, 0], [0, 1], [1, 0], [1, 1]], ["a x", "a y", "b x", "b y"]))
    assert found.summary[0] == "The data is too small to tell whether there is a grammar."
    assert explain(([[0]], [[]])).figures["vocabulary"] == 0


def test_synonyms_homonyms_and_fixed_words_are_listed():
    rows = [(a, b, n) for a, b in product(range(4), range(12)) for n in range(4)]
    colours = [["red", "rot"], ["bank"], ["green"], ["blue"]]
    said = [
        ["the", colours[a][n % len(colours[a])], "bank" if b == 5 else f"b{b}"] for a, b, n in rows
    ]
    figures = explain(([{"colour": a, "thing": b} for a, b, _ in rows], said)).figures
    assert [sorted(own["forms"]) for own in figures["synonyms"]] == [["red", "rot"]]
    assert [own["form"] for own in figures["homonyms"]] == ["bank"]


@pytest.mark.slow
def test_in_a_maze_it_finds_what_the_words_follow_and_where_they_send_the_listener():
    figures = explain(brica_env.language("forward"), world="maze-open", sample_size=600).figures
    assert [own["name"] for own in figures["candidates"]][-1] == "colour"
    assert figures["about"] in ("route", "offset")
    words = {own["word"]: own for own in figures["listener"]["words"]}
    assert (
        words["left"]["sends"]["shift"]["right"] < -0.3 < 0.3 < words["up"]["sends"]["shift"]["up"]
    )
    assert (words["left"]["success"], words["left"]["dropped"]["success"]) == (1, 0)

    teacher = brica_env.GameSpec(world="maze-keys").built_language
    figures = explain(teacher, world="maze-keys", sample_size=400).figures
    assert (figures["about"], figures["held_out"]["meanings_read"]) == ("goals", 1)


def test_a_deaf_listener_has_no_influence_and_a_users_meanings_are_compared():
    class Deaf:
        speak = None

        def listen(self, utterances, rng=None):
            return np.full((len(utterances), 1), 3)

    def length(trajectory):
        return {"moves": len(trajectory.split())}

    figures = explain(brica_env.language(max_segments=2), Deaf(), meanings=length).figures
    assert figures["listener"]["causal_influence"] == 0
    assert {own["changed"]["walks_changed"] for own in figures["listener"]["words"]} == {0}
    assert [own["name"] for own in figures["candidates"]] == ["features", "length"]
    assert (figures["about"], figures["attributes"]) == ("length", ["moves"])


@pytest.mark.slow
def test_a_teacher_of_free_order_has_one_success_on_its_page():
    figures = explain(brica_env.language("free", max_segments=3)).figures
    for success in figures["success"], figures["train_success"], figures["listener"]["success"]:
        assert success == pytest.approx(0.39, abs=0.04)
    assert figures["sequence"] is None


def test_the_influence_on_a_pick_between_two_is_of_one_bit():
    found = explain(brica_env.language("attributes"), candidates=2)
    assert found.figures["listener"]["most_influence"] == 1


def test_a_pair_that_only_knows_its_training_meanings_gets_both_figures():
    teacher = brica_env.language("attributes")
    known = {row.tobytes() for row in teacher.task(0).train.meanings[:, :2]}

    class Forgetful:
        speak = None

        def listen(self, utterances, rng=None):
            walks = teacher.listen(utterances)
            return walks * np.array([[row[:2].tobytes() in known] for row in walks])

    assert "100% of training episodes" in (text := repr(explain(teacher, Forgetful())))
    assert "and 0% of test episodes" in text


@pytest.mark.slow
def test_a_grounded_world_is_explained_from_all_its_splits():
    held_out = "red key, blue ball"
    teacher = brica_env.GameSpec(world="maze-keys").built_language
    rules = make_game(
        brica_env.GameSpec(teacher, world="maze-keys", holdout=held_out, split="test")
    )
    wanted = np.array(rules.engine.tiles.names)[
        rules.topics(300, np.random.default_rng(0))["wanted"]
    ]
    assert np.isin(wanted, ["red key", "blue ball"]).any(axis=1).mean() == pytest.approx(0.1)


def test_a_small_correlation_is_given_with_its_size():
    rng = np.random.default_rng(0)
    meanings = rng.integers(5, size=(2000, 4))
    said = np.where(rng.random((2000, 4)) < 0.3, meanings, rng.integers(5, size=(2000, 4))) + 3
    text = repr(explain((meanings, said)))
    assert "(Mantel p < 0.01). So the distances between meanings explain 1% of the variance" in text


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.attributes = set(), "", set()
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text_and_the_page_needs_nothing_else():
    words = ["<script>alert(1)</script>", '"onload="x', "{{7*7}}", "</style>&amp;"]
    meanings = [{"<iframe>": words[a], "b": b} for a, b in product(range(4), range(5))]
    found = explain((meanings, [[m["<iframe>"], f"é{m['b']}"] for m in meanings]), name="<embed>")
    page = Page(found.html)
    assert not page.tags & {"script", "iframe", "embed", "link", "img"}
    assert not page.attributes & {"onload", "src", "href"}
    assert all(word in page.text for word in words)
    assert Page(found._repr_html_()).tags == {"iframe"}
    assert json.loads(json.dumps(found.figures, allow_nan=False)) == found.figures


def test_the_same_seed_gives_the_same_page():
    language = brica_env.language("free-markers", max_segments=2)
    first, second, other = (explain(language, seed=seed).html for seed in (0, 0, 1))
    assert first == second != other


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (brica_env.language("attributes"), {"columns": [1, 2]}, "`columns` is for a table"),
        (brica_env.language("attributes"), {"meanings": "offset"}, "unknown meanings"),
        (([[1]], [[1]]), {"sample": True}, "`sample` is for an agent"),
        (([[1], [2]], [[1]]), {}, "2 meanings and 1 messages"),
        ((np.ones((3, 300)), [[1]] * 3), {}, "300 attributes"),
        (3, {}, "cannot explain 3"),
    ],
)
def test_what_does_not_fit_its_source_is_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        explain(source, **options)
