"""The claims of `explain` on small, noisy and pooled languages whose truth is known."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from known_languages import Case, Language, chain_claims, claims, random_case

from brica_env import InputError, explain

SMALL = (3, 3), (2, 5), (2, 2, 3)


def explained(case, **options):
    table = Language(case, np.random.default_rng(case.seed)).table()
    return explain(table, columns=[case.names, "word"], unit=case.unit, **options)


@pytest.mark.slow
def test_false_alarms_are_rare():
    tried, false = Counter(), Counter()
    cases = [
        random_case(seed, shape=(*SMALL, (3, 3, 3))[seed % 4], speakers=(1, 12)[seed % 3 == 0])
        for seed in range(40)
    ]
    for found in [*map(claims, cases), *(chain_claims(seed, None, 4) for seed in range(4))]:
        for claim, (is_true, is_said) in found.items():
            tried[claim] += not is_true
            false[claim] += is_said and not is_true
    assert tried.total() > 200
    assert false.total() <= 0.03 * tried.total()
    assert max(false.values()) <= 2


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "unit"), [*product(SMALL, ["words", "letters"])])
def test_a_small_perfect_language_is_found_and_more_data_loses_nothing(shape, unit):
    case = Case("compositional", shape, unit, seed=1)
    assert explained(case).figures["grammar"] == "compositional"
    for utterances in 250, 2700:
        noisy = replace(case, noise=0.3, utterances=utterances)
        assert explained(noisy).figures["grammar"] == "compositional"


def test_stems_are_found_in_nine_words():
    rows = product(
        {"cat": "dolu", "dog": "meki", "owl": "rapi"}.items(),
        {"s": "ne", "m": "tas", "l": "ne"}.items(),
    )
    table = pd.DataFrame(
        [(a, s, x + y) for (a, x), (s, y) in rows], columns=["animal", "size", "word"]
    )
    found = explain(table)
    assert found.figures["grammar"] == "partial"
    assert [entry["form"] for entry in found.figures["dictionary"]] == ["dolu", "meki", "rapi"]
    assert "The test does not show that for size" in found.summary[0]


def test_names_for_whole_meanings_are_no_grammar():
    things = ["ice cream", *"bcdefghijk"]
    table = pd.DataFrame(
        [(t, f"w{n}") for n, t in enumerate(things)] * 20, columns=["meaning", "word"]
    )
    figures = explain(table, unit="words").figures
    assert (figures["grammar"], len(figures["dictionary"])) == ("names", 11)


def test_a_frequent_exception_counts_as_one_meaning():
    rows = [(f"a{a}", f"b{b}", f"x{a} y{b}") for a, b in product(range(4), range(3))][1:] * 2
    tables = (
        pd.DataFrame(rows + [("a0", "b0", "z")] * n, columns=["a", "b", "word"]) for n in (2, 200)
    )
    rare, frequent = (
        explain(table, unit="words").figures["held_out"]["attributes_read"] for table in tables
    )
    assert rare == pytest.approx(frequent) == pytest.approx(11 / 12)


@pytest.mark.parametrize(("shape", "verdict"), [((3, 3), "too small"), ((8, 8), "none")])
def test_none_is_said_only_where_a_grammar_would_have_been_found(shape, verdict):
    figures = explained(Case("holistic", shape, "letters", seed=2)).figures
    assert (figures["grammar"], figures["would_find"]["perfect"]) == (verdict, True)


@pytest.mark.slow
@pytest.mark.parametrize("dialects", [1, 3])
def test_dialects_are_found_only_where_there_are_some(dialects):
    for seed in range(4):
        case = Case(
            "compositional", (3, 3, 3), "letters", 0.3, speakers=12, dialects=dialects, seed=seed
        )
        groups = explained(case, speakers="speaker").figures["population"]["groups"]
        expected = [[f"s{n}" for n in range(first, 12, 3)] for first in range(3)]
        assert groups == (expected if dialects > 1 else [])


# Meanings with distances.


def meanings_of(found):
    return {entry["form"]: entry["meaning"] for entry in found.figures["dictionary"]}


def test_a_word_can_mean_a_range():
    rows = [(h, w, "tam" if h < 4 else "rud") for h, w in product(range(1, 9), repeat=2)]
    found = explain(pd.DataFrame(rows, columns=["height", "width", "word"]), unit="words")
    assert meanings_of(found) == {"tam": {"height": "1 to 3"}, "rud": {"height": "4 to 8"}}
    assert found.figures["efficiency"] is None


def test_a_range_can_be_of_names_or_of_measurements_and_can_wrap_around():
    sizes = ["tiny", "small", "big", "huge"]
    meanings = [{"size": s, "angle": a + 0.5} for s, a in product(sizes, range(0, 360, 30))]
    said = [
        ["lo" if m["size"] in sizes[:2] else "hi", "n" if (m["angle"] + 90) % 360 < 180 else "s"]
        for m in meanings
    ]
    found = explain((meanings, said), ordered={"Size": sizes}, circular={"angle": 360})
    assert meanings_of(found) == {
        "lo": {"size": "tiny to small"},
        "hi": {"size": "big to huge"},
        "n": {"angle": "270.5 to 60.5"},
        "s": {"angle": "90.5 to 240.5"},
    }
    efficiency = found.figures["efficiency"]
    assert efficiency["complexity"] == 2
    assert efficiency["gap"] < efficiency["shuffled"]["gap"] / 2


def test_ids_whose_stems_share_a_letter_are_no_range():
    meanings = list(product(range(1, 5), "abcde"))
    said = [
        list(["fest", "tup", "guas", "was"][shape - 1] + end.upper()) for shape, end in meanings
    ]
    assert [*meanings_of(explain((meanings, said)))][:4] == ["fest", "guas", "tup", "was"]


NAMES = ["ant", "bee", "cod", "dab", "elk", "fox"]
APART = abs(np.subtract.outer(range(6), range(6)))


@pytest.mark.parametrize(
    "form", ["distances", "similarities", "triangle", "zeros", "frame", "function"]
)
def test_ratings_give_the_distances(form, tmp_path):
    ratings = pd.DataFrame(
        {"similarities": 9 - APART, "zeros": np.tril(9 - APART)}.get(form, APART), NAMES, NAMES
    )
    given = str(tmp_path / "ratings.csv")
    ratings.where(np.tri(6, dtype=bool) | (form != "triangle"))[::-1].to_csv(given, sep=";")
    given = {"frame": ratings, "function": lambda a, b: ratings[a["animal"]][b["animal"]]}.get(
        form, given
    )
    table = pd.DataFrame({"animal": NAMES, "word": ["x", "x", "y", "y", "z", "z"]})
    figures = explain(table, distances=given, unit="words").figures
    expected = explain(table, ordered={"animal": NAMES}, unit="words").figures
    assert figures["structure"]["topsim"] == expected["structure"]["topsim"]
    assert figures["efficiency"]["gap"] == pytest.approx(expected["efficiency"]["gap"])
    assert figures["efficiency"]["sigma"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ordered": "animal"}, "not all numbers; give their order"),
        ({"ordered": {"animal": NAMES[1:]}}, "lacks 'ant'"),
        ({"ordered": "animl"}, "did you mean 'animal'"),
        ({"circular": "animal"}, "not all numbers"),
        ({"sigma": 2}, "add `ordered` or `distances`"),
        ({"distances": pd.DataFrame(APART[1:, 1:], NAMES[1:], NAMES[1:])}, "no ratings of 'ant'"),
        ({"distances": pd.DataFrame(APART + 2 * np.eye(6), NAMES, NAMES)}, "the diagonal"),
        ({"distances": APART}, "names as its headings"),
        ({"chains": "animal"}, "give their column as `generations`"),
    ],
)
def test_unclear_distances_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        explain(pd.DataFrame({"animal": NAMES, "word": NAMES}), **options)


# Chains.


def chains(count, generations):
    """In each generation one more of 16 names is lost to that of the first meaning."""
    rows = [
        (f"c{chain}", f"G{generation}", n // 4, n % 4, "abcdefghijklmnop"[n * (n > generation)] * 2)
        for chain, generation, n in product(range(count), generations, range(16))
    ]
    return pd.DataFrame(rows, columns=["line", "gen", "a", "b", "word"])


COLUMNS = {"columns": ["a+b", "word"], "generations": "gen"}


def test_every_step_of_a_long_chain_is_measured():
    found = explain(chains(1, [*range(13), 14, 15]), **COLUMNS)
    (line,) = [own["generations"] for own in found.figures["chains"][0]["chains"]]
    assert [row["transmission_error"] for row in line] == [None, *[1 / 16] * 12, None, 1 / 16]
    assert [row["expressivity"] for row in line] == [*range(16, 3, -1), 2, 1]
    assert [line[n]["cost"] for n in (0, 3, -1)] == [0, 0.5, 4]
    assert "One chain cannot show" in found.summary[0]


def test_several_chains_are_kept_apart_or_asked_about():
    table = chains(7, range(4))
    with pytest.raises(InputError, match=r"give `chains='line'`, and otherwise `chains='none'`"):
        explain(table, **COLUMNS)
    assert len(explain(table, **COLUMNS, chains="none").figures["chains"][0]["chains"]) == 1
    found = explain(table, **COLUMNS, chains="line")
    assert "utterances goes from 16 to 13, at the same rate in each chain" in found.summary[0]
    assert found.html.count("<polyline") == 5 * (7 + 1)
    table["half"] = table["line"] < "c3"
    conditions = explain(table, **COLUMNS, chains="line", conditions="half").figures["chains"]
    assert [len(own["chains"]) for own in conditions] == [3, 4]


@pytest.mark.slow
def test_a_trend_across_chains_is_found():
    assert chain_claims(0, "structure", 6)["a trend in structure"] == (True, True)
