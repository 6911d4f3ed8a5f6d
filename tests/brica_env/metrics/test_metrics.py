import math
from itertools import combinations, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import brica_env
from brica_env import InputError, metrics
from brica_env.arrays import pad
from brica_env.metrics.topography import edit_distances

MEANINGS = list(product(range(4), repeat=2))
POSITIONAL = [[1 + a, 5 + b] for a, b in MEANINGS]
COUNTING = [[1] * a + [2] * b for a, b in MEANINGS]
ENTANGLED = [[1 + (a + b) % 4, 1 + (a + 2 * b) % 4] for a, b in MEANINGS]
WORDS = st.lists(st.integers(1, 3), max_size=6)
PAIRED = [
    metrics.topsim,
    metrics.posdis,
    metrics.bosdis,
    metrics.mutual_information,
    metrics.ambiguity,
]


def levenshtein(a, b):
    if not a or not b:
        return len(a) + len(b)
    if a[0] == b[0]:
        return levenshtein(a[1:], b[1:])
    return 1 + min(levenshtein(a[1:], b), levenshtein(a, b[1:]), levenshtein(a[1:], b[1:]))


def test_languages_with_known_answers():
    assert metrics.topsim(MEANINGS, POSITIONAL) == 1
    assert metrics.posdis(MEANINGS, POSITIONAL) == pytest.approx(1)
    assert metrics.bosdis(MEANINGS, COUNTING) == pytest.approx(1)
    assert metrics.posdis(MEANINGS, [[(a + b) % 4] for a, b in MEANINGS]) == pytest.approx(0)
    assert metrics.posdis(MEANINGS, ENTANGLED) == pytest.approx((0 + 1 / 2) / 2)
    assert (
        metrics.message_entropy(POSITIONAL) == metrics.mutual_information(MEANINGS, ENTANGLED) == 4
    )
    halves = [message[:1] for message in POSITIONAL]
    assert metrics.mutual_information(MEANINGS, halves) == 2
    assert (metrics.ambiguity(MEANINGS, halves), metrics.ambiguity(MEANINGS, COUNTING)) == (1, 0)
    assert metrics.ambiguity([0, 0, 1, 2], ["a", "a", "b", "b"]) == 0.5


@pytest.mark.parametrize("metric", PAIRED)
def test_symbols_after_eos_never_count_in_any_container(metric):
    rng = np.random.default_rng(0)
    noisy = [[*m, 0, *rng.integers(9, size=8 - len(m))] for m in COUNTING]
    expected = metric(MEANINGS, COUNTING)
    for messages in (noisy, np.array(noisy), torch.tensor(noisy), pad(COUNTING)):
        assert metric(np.array(MEANINGS), messages, eos=0) == pytest.approx(expected)
    texts = [" ".join(map(str, message)) for message in noisy]
    assert metric(MEANINGS, texts, eos="0") == pytest.approx(expected)


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=8))
def test_edit_distance(pairs):
    a, b = zip(*pairs, strict=True)
    assert edit_distances(pad(a), pad(b)).tolist() == [levenshtein(*pair) for pair in pairs]


def test_topsim_is_spearman_over_all_pairs_or_a_seeded_sample():
    pairs = list(combinations(range(16), 2))
    hamming = [np.not_equal(MEANINGS[i], MEANINGS[j]).sum() for i, j in pairs]
    said = [(COUNTING[i], COUNTING[j]) for i, j in pairs]
    edits = [2 * levenshtein(a, b) / (len(a) + len(b)) for a, b in said]
    exact = metrics.topsim(MEANINGS, COUNTING)
    assert exact == pytest.approx(stats.spearmanr(hamming, edits).statistic)
    plain = metrics.topsim(MEANINGS, COUNTING, message_distance="levenshtein")
    assert plain == metrics.topsim(MEANINGS, COUNTING, message_distance=levenshtein) != exact
    many = MEANINGS * 20, COUNTING * 20
    some = [metrics.topsim(*many, max_pairs=5000, seed=seed) for seed in (0, 0, 1)]
    assert some[0] == some[1] != some[2]
    assert some[0] == pytest.approx(metrics.topsim(*many), abs=0.04)
    line = [[1], [2], [4]]
    assert (
        metrics.topsim(
            line,
            [[0, 3], [0, 6], [0, 12]],
            meaning_distance="euclidean",
            message_distance="euclidean",
        )
        == 1
    )


@pytest.mark.parametrize(
    ("metric", "meanings", "messages", "why"),
    [
        (metrics.topsim, MEANINGS, [[1]] * 16, "all messages are equally far apart"),
        (metrics.topsim, MEANINGS[:2], POSITIONAL[:2], "at least three"),
        (metrics.posdis, MEANINGS, [[1]] * 16, "do not vary"),
        (metrics.bosdis, [[0], [1]], [[1], [2]], "fewer than two"),
        (metrics.ambiguity, [], [], "no messages"),
    ],
)
def test_an_undefined_value_says_why(metric, meanings, messages, why):
    with pytest.warns(metrics.UndefinedMetricWarning, match=why):
        assert math.isnan(metric(meanings, messages))


def test_unpaired_input_is_an_error():
    with pytest.raises(InputError, match="16 meanings and 2 messages"):
        metrics.topsim(MEANINGS, POSITIONAL[:2])


def test_attributes():
    lang, texts = brica_env.language("forward"), ["LEFT UP UP", "DOWN"]
    expected = [[1, 1, 3, 2, 0, 0], [4, 1, 0, 0, 0, 0]]
    for given_as in (texts, lang.vocabulary.encode(texts)):
        assert metrics.attributes(given_as, max_segments=3).tolist() == expected


def test_order_statistics_of_the_distance_language():
    lang, walk = brica_env.language("long-distance"), "LEFT UP UP DOWN"
    found = metrics.speech_statistics(lang, [walk] * 144, lang.utterances(walk))
    assert found == pytest.approx(
        {
            "length": 12,
            "markers": 6,
            "order_entropy": math.log2(6),
            "orders": 6,
            "dependency_length": 2 + (96 / 144) * 4 / 3,
            "local": 1 / 3,
            "long_distance": 2 / 3,
            "ungrammatical": 0,
            "marker_rate": 2,
            "forward_marked": 1 / 6,
            "reordered_marked": 5 / 6,
            **{f"{o}_{m}marked": 0 for o in ("forward", "reordered") for m in ("partly_", "un")},
            "incomplete": 0,
        }
    )


def test_drift_out_of_the_grammar_is_still_measured():
    said = ["first left 1 second up 2", "second up 2 first left 1", "up 2 left 1", "left 1 up 3"]
    found = metrics.speech_statistics(
        brica_env.language("forward-markers"), ["LEFT UP UP"] * 4, said
    )
    assert (found["orders"], found["markers"], found["ungrammatical"]) == (2, 1, 0.75)
    assert found["order_entropy"] == pytest.approx(stats.entropy([1, 2], base=2))


def test_evaluating_two_teachers_that_disagree():
    forward, backward = (brica_env.language(n, max_segments=2) for n in ("forward", "backward"))
    report = brica_env.evaluate(forward, backward, language=forward, errors=1)
    assert (report["speaker_accuracy"], report["ambiguity"]) == (1, 0)
    assert report["listener_accuracy"] == report["success"] == 1 / 12  # The one-segment path.
    assert [error["of"] for error in report["errors"]] == ["listener", "together"]
    error = report["errors"][0]
    assert backward.interpret(error["utterance"]) == [error["walk"]] != [error["trajectory"]]
