"""The metrics give one value for the same data in any form, or refuse what is unclear."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import brica_env
from brica_env import InputError, metrics
from brica_env.metrics.information import _entropy, _information

pytestmark = pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning")
PAIRED = (
    metrics.topsim,
    metrics.posdis,
    metrics.bosdis,
    metrics.mutual_information,
    metrics.ambiguity,
)
GRID = list(product(range(3), repeat=2))
WORDS = [["abc"[x], "xyz"[y]] for x, y in GRID]


def padded(rows, filler):
    return [row + [filler] * (5 - len(row)) for row in rows]


FORMS = {
    "zeros": lambda rows: np.array(padded(rows, 0)),
    "minus one": lambda rows: np.array(padded(rows, -1)),
    "NaN": lambda rows: np.array(padded(rows, np.nan)),
    "None": lambda rows: padded(rows, None),
    "masked": lambda rows: np.ma.masked_equal(padded(rows, 99), 99),
    "tensor": lambda rows: torch.tensor(padded(rows, 0)),
    "lists of tensors": lambda rows: [list(torch.tensor(row)) for row in rows],
    "DataFrame": pd.DataFrame,
    "nullable DataFrame": lambda rows: pd.DataFrame(rows).astype("Int64"),
    "blank cells": lambda rows: pd.DataFrame(padded([list(map(str, row)) for row in rows], "")),
    "one column": lambda rows: pd.DataFrame({"said": [" ".join(map(str, row)) for row in rows]}),
    "padded text": lambda rows: [" ".join(map(str, row)) for row in padded(rows, 0)],
    "Series": pd.Series,
    "generator": iter,
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@given(st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=4), min_size=9, max_size=9))
def test_every_form_gives_the_value_of_plain_lists(form, rows):
    for metric in PAIRED:
        found = metric(pd.DataFrame(GRID), FORMS[form](rows))
        assert found == pytest.approx(metric(GRID, rows, eos=None), nan_ok=True)
    assert metrics.message_entropy(FORMS[form](rows)) == metrics.message_entropy(rows)


def test_the_entropy_of_tables():
    assert metrics.message_entropy(pd.DataFrame(GRID)) == pytest.approx(np.log2(9))
    assert metrics.message_entropy(np.array([[1, 2, np.nan]] * 8)) == 0


def test_our_own_arrays_need_no_eos():
    language = brica_env.language("forward", max_segments=2)
    ids = language.task().train.meanings
    said = language.speak(ids)
    texts = [language.vocabulary.decode(side) for side in (ids, said)]
    meanings = metrics.attributes(ids)
    assert metrics.topsim(meanings, said) == metrics.topsim(meanings, texts[1])
    assert metrics.topsim(meanings, said) != metrics.topsim(meanings, said, eos=None)
    joined = [*said[:9].tolist(), *np.pad(said[9:], ((0, 0), (0, 2))).tolist()]
    assert metrics.posdis(meanings, joined) == metrics.posdis(meanings, said)
    edits = {"meaning_distance": "edit"}
    assert metrics.topsim(ids, said, **edits) == metrics.topsim(*texts, **edits)


def test_a_zero_that_other_symbols_follow_is_a_symbol():
    assert metrics.topsim(GRID, np.array(GRID)) == metrics.topsim(GRID, GRID, eos=None) > 0.8


def test_one_hot_vectors_are_read_as_their_values():
    hot = np.eye(3)[np.array(GRID)].reshape(9, 6)
    assert metrics.posdis(hot, WORDS) == metrics.bosdis(hot, WORDS) == 1
    assert metrics.posdis(GRID, hot) == metrics.topsim(GRID, hot) == 1
    bits = list(product((0, 1), repeat=3))
    assert metrics.posdis(bits, bits) == 1


@pytest.mark.parametrize(
    ("metric", "meanings", "messages", "fix"),
    [
        *((m, GRID, ["".join(w) for w in WORDS], r"list\(text\)") for m in PAIRED[:3]),
        *((m, GRID, list(map(str, WORDS)), "literal_eval") for m in PAIRED),
        *((m, GRID, np.linspace(0, 0.9, 18).reshape(9, 2), "measurements") for m in PAIRED),
        (metrics.posdis, np.linspace(0, 0.9, 18).reshape(9, 2), WORDS, "digitize"),
        (metrics.topsim, np.linspace(0, 0.9, 18).reshape(9, 2), WORDS, "euclidean"),
        (metrics.posdis, np.eye(3)[np.array(GRID)].swapaxes(1, 2).reshape(9, 6), WORDS, "argmax"),
        (metrics.topsim, GRID, ["a x", *("".join(w) for w in WORDS[1:])], "letters"),
        (metrics.topsim, [f"{x}{y}" for x, y in GRID], WORDS, "letters"),
        (metrics.topsim, GRID, [", ".join(w) for w in WORDS], "spaces alone"),
        (metrics.posdis, np.linspace(0, 0.9, 6).reshape(3, 2).repeat(3, 0), WORDS, "digitize"),
        (metrics.posdis, [{"x": x, "y": y} for x, y in GRID], WORDS, "values as a list"),
        (metrics.ambiguity, GRID, dict(enumerate(WORDS)), "a row for each"),
        (metrics.topsim, GRID, [[None, 1]] * 9, "empty cell"),
        (metrics.topsim, GRID, np.add(GRID, [1, 0]), "eos=0 for padding"),
    ],
)
def test_what_is_unclear_is_refused_with_the_fix(metric, meanings, messages, fix):
    with pytest.raises(InputError, match=fix):
        metric(meanings, messages)


@pytest.mark.parametrize("world", ["attributes", "scenes"])
def test_attributes_in_another_world_are_its_features(world):
    language = brica_env.language(world)
    ids = language.task().train.meanings
    table = metrics.attributes(language.vocabulary.decode(ids), language=language)
    assert np.array_equal(table, metrics.attributes(ids, language=language))
    assert metrics.posdis(table, ids) == metrics.posdis(ids, ids) > 0.9
    assert table.shape == ids.shape


@given(st.lists(st.lists(st.integers(1, 5), max_size=5), min_size=9, max_size=9))
def test_bosdis_equals_its_definition(rows):
    gaps = []
    for symbol in range(1, 6):
        counts = np.array([row.count(symbol) for row in rows])
        if _entropy(counts):
            low, high = sorted(_information(counts, values) for values in np.array(GRID).T)
            gaps.append((high - low) / _entropy(counts))
    expected = np.mean(gaps) if gaps else np.nan
    assert metrics.bosdis(GRID, rows) == pytest.approx(expected, nan_ok=True, abs=1e-9)


@pytest.mark.slow
def test_topsim_of_long_messages():
    meanings = np.random.default_rng(0).integers(2, size=(1000, 10))
    messages = (3 + meanings + 2 * np.arange(10)).repeat(11, axis=1)
    assert metrics.topsim(meanings, messages) == 1
