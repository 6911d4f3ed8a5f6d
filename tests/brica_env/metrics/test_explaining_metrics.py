"""The metrics that say what a language means, held to reference values and to known languages."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from brica_env import InputError, metrics

GRID = list(product(range(4), range(5)))
SPELT = [[f"a{a}", f"b{b}"] for a, b in GRID]


def test_mantels_test_meets_its_reference_values():
    first, second = [0.2, 0.4, 0.3, 0.6, 0.9, 0.4], [0.3, 0.3, 0.2, 0.7, 0.8, 0.3]
    found = metrics.mantel(first, squareform(second))
    assert found == pytest.approx((0.914894, 2.040402, 1 / 24, 0), abs=1e-6)
    assert metrics.mantel(first, second, correlation="spearman").r == pytest.approx(0.831655)


def test_mantels_test_is_calibrated_on_unrelated_distances():
    rng = np.random.default_rng(0)
    tests = [
        metrics.mantel(*map(pdist, rng.random((2, 12, 2))), permutations=49) for _ in range(150)
    ]
    assert np.mean([test.p <= 0.1 for test in tests]) == pytest.approx(0.1, abs=0.06)
    assert np.std([test.z for test in tests]) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("bad", [[1, 2], [[0, 1], [2, 0]], [1, 2, math.nan], ["a", "b", "c"]])
def test_what_is_no_set_of_distances_is_refused(bad):
    with pytest.raises(InputError, match="symmetric matrix"):
        metrics.mantel(bad, [1, 2, 3])


def test_the_structure_score_is_pearsons_r_on_distances_over_the_longer_label():
    meanings, labels = [[0, 0], [0, 1], [1, 0], [1, 1]], ["ka", "kalo", "mi", "milo"]
    found = metrics.topsim(
        meanings, map(list, labels), correlation="pearson", message_distance="relative"
    )
    assert found == pytest.approx(stats.pearsonr([1, 1, 2, 2, 1, 1], [0.5, 1, 1, 1, 0.5, 0.5])[0])


def test_concept_best_match_counts_each_token():
    concepts = ["red box", "red ball", "blue box", "green"]
    messages = ["r x x", "r o", "r x", "z w"]  # x is box, r is red, o is ball; z or w is green.
    assert metrics.concept_best_match(concepts, messages) == pytest.approx(
        {"match": 7 / 9, "ambiguous": 1 / 9, "paraphrase": 1 / 9, "unmatched": 0}
    )
    found = metrics.concept_best_match([{"a": 1, "b": 1}, {"a": 1, "b": 2}], [["w"], ["w"]])
    assert found == {"match": 0.5, "ambiguous": 0, "paraphrase": 0, "unmatched": 0.5}


def test_a_deaf_listener_has_no_causal_influence():
    assert metrics.causal_influence(np.full((3, 4, 5), 0.2)) == 0
    assert metrics.causal_influence([[7, 7, 7, 7], [2, 2, 2, 2]]) == 0
    assert metrics.causal_influence(np.eye(4)[None]) == 2
    noisy = [[[0.9, 0.1], [0.1, 0.9]]]
    assert metrics.causal_influence(noisy) == pytest.approx(1 - stats.entropy([0.9, 0.1], base=2))
    assert metrics.causal_influence([[0, 1]], [3, 1]) == pytest.approx(
        stats.entropy([3, 1], base=2)
    )
    with pytest.raises(InputError, match="add up to 1"):
        metrics.causal_influence(np.ones((1, 2, 2)))


def test_each_kind_of_variation_shows_in_its_own_figure():
    def varied(messages, meanings=GRID):
        return {name for name, v in metrics.variation(meanings, messages).items() if v > 1e-9}

    assert varied(SPELT) == set()
    assert varied([[f"a{a // 2}", f"b{b}"] for a, b in GRID]) == {"homonymy"}
    twice = [[f"a{a}{n}", f"b{b}"] for n in "xy" for a, b in GRID]
    assert varied(twice, GRID * 2) >= {"synonymy", "freedom"}
    assert "homonymy" not in varied(twice, GRID * 2)
    by_value = [[f"a{a}", f"b{b}"][:: 1 if a % 2 else -1] for a, b in GRID]
    assert {"freedom", "entanglement"} <= varied(by_value)
    assert metrics.variation(GRID, [[f"w{a}{b}"] * 2 for a, b in GRID[::-1]])["homonymy"] == 0


def test_length_against_frequency_is_spearmans_over_the_different_messages():
    messages = ["a", "a", "b b", "c c c", "d d", "e e e e"]
    found = metrics.length_frequency(messages, [5, 4, 7, 3, 2, 1])
    assert found.r == pytest.approx(stats.spearmanr([9, 7, 3, 2, 1], [1, 2, 3, 2, 4])[0])
    assert metrics.length_frequency([[1] * n for n in range(1, 11)], range(1, 11)) == (1, 0.001)
    with pytest.warns(metrics.UndefinedMetricWarning):
        assert math.isnan(metrics.length_frequency(["a", "b", "c"], [1, 2, 3]).r)


LINE = pdist(np.arange(12)[:, None])
FRONTIER = metrics.frontier(LINE, sigma=2)


def test_efficiency_is_the_mutual_information_of_its_definition():
    encoder, prior = np.eye(3)[np.arange(12) // 4], np.arange(1, 13) / 78
    beliefs = np.exp(-(squareform(LINE) ** 2) / 8)
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    heard = (prior * encoder.T) @ beliefs / (prior @ encoder)[:, None]
    found = metrics.efficiency(encoder, LINE, prior, sigma=2)
    assert found.complexity == pytest.approx(stats.entropy(prior @ encoder, base=2))
    assert found.cost == pytest.approx(prior @ stats.entropy(beliefs, encoder @ heard, 2, axis=1))
    with pytest.raises(InputError, match="distances of 12"):
        metrics.efficiency(encoder[1:], LINE)


@given(st.lists(st.integers(0, 5), min_size=12, max_size=12))
def test_no_language_is_above_the_frontier(words):
    own = metrics.efficiency(np.eye(6)[words], LINE, sigma=2)
    tangents = FRONTIER.informativeness + (own.complexity - FRONTIER.complexity) / FRONTIER.betas
    assert own.informativeness <= tangents.min() + 0.01


def test_bands_are_near_the_frontier_and_stripes_are_not():
    bands, stripes = (np.eye(2)[words] for words in (np.arange(12) // 6, np.arange(12) % 2))
    gaps = [FRONTIER.gap(metrics.efficiency(own, LINE, sigma=2)) for own in (bands, stripes)]
    assert gaps[0] < 0.08 < 0.5 < gaps[1]
    assert (np.diff(FRONTIER.informativeness) > -1e-3).all()


def test_a_dictionary_has_each_word_once():
    entries = metrics.dictionary(pd.DataFrame(GRID, columns=["A", "B"]), SPELT)
    expected = {(f"a{a}",): {"A": a} for a in range(4)} | {(f"b{b}",): {"B": b} for b in range(5)}
    assert {entry.form: entry.meaning for entry in entries} == expected
    assert {(entry.precision, entry.recall, entry.place) for entry in entries} == {
        (1, 1, "anywhere")
    }


def test_a_dictionary_finds_places_runs_and_fused_values():
    entries = metrics.dictionary(GRID, [[a + 1, b + 1] for a, b in GRID])
    assert {(e.form, e.place): e.meaning for e in entries}[(2,), "place 2"] == {1: 1}

    stems, endings = ["wef", "nix", "pto", "smug"], ["a", "kk", "lu", "e", "zzy"]
    entries = metrics.dictionary(GRID, [list(f"{stems[a]}-{endings[b]}") for a, b in GRID])
    assert {"".join(e.form) for e in entries} == {*stems, *endings}

    rows = list(product(range(2), range(2), range(12)))
    entries = metrics.dictionary(rows, [[f"x{a}{b}", f"c{c}"] for a, b, c in rows])
    assert {entry.form: entry.meaning for entry in entries}["x10",] == {0: 1, 1: 0}


def test_precision_and_recall_are_those_of_the_rows():
    rows = list(product(range(3), range(12)))
    said = [["red" if a == 0 or b == 0 else "rot" if a == 1 else "x", f"b{b}"] for a, b in rows]
    entry = next(entry for entry in metrics.dictionary(rows, said) if entry.form == ("red",))
    assert (entry.meaning, entry.precision, entry.recall, entry.count) == ({0: 0}, 12 / 14, 1, 12)


@pytest.mark.slow
def test_random_messages_hardly_ever_get_an_entry_however_often_they_are_repeated():
    rng = np.random.default_rng(0)
    meanings = list(product(range(6), range(6))) * 20
    found = [
        metrics.dictionary(meanings, np.tile(rng.integers(1, 7, (36, 3)), (20, 1)))
        for _ in range(40)
    ]
    assert sum(map(bool, found)) <= 4
