"""A table is read exactly, or refused with the flag that settles it. Nothing is guessed."""

import csv
import io
import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import brica_env
from brica_env import GameSpec, InputError, explain, metrics
from brica_env.io.tables import TableOptions
from brica_env.tools.explaining.tables import TrialOptions, read_trials

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GRID = list(product(["star", "ring", "box", "dot"], ["red", "blue", "tan"]))
NOISE = np.random.default_rng(0).normal(size=(20, 2)).round(3)


@pytest.fixture
def file(tmp_path):
    def write(rows, name="table.csv", mark=","):
        lines = (row if isinstance(row, str) else mark.join(map(str, row)) for row in rows)
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
        return tmp_path / name

    return write


def items(file, **options):
    return GameSpec(world="items", file=file, candidates=2, **options).built_world.items


def trials(path, **options):
    own = {key: options.pop(key) for key in TrialOptions._fields if key in options}
    return read_trials(path, TableOptions(**options), TrialOptions(**own))


def named(words):
    return ["shape,colour,word", *((*cells, w) for cells, w in zip(GRID * 9, words, strict=False))]


# Any table, in any spelling.

WORDS = ["ka", "mi", "lu", "é", "a,b", "x;y", 'q"r', "7", "#f00", "=1", "na", "NA", "Ka", "word"]
TEXTS = st.lists(st.sampled_from(WORDS[:3] * 4 + WORDS), min_size=1, max_size=3).map(" ".join)
SPELLINGS = st.fixed_dictionaries(
    {
        "mark": st.sampled_from("\t,;|"),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "end": st.sampled_from(["\n", "\r\n", "\n\n"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        "title": st.sampled_from(["", "My study\n", "# exported, today\n\n"]),
        "case": st.sampled_from([str.lower, str.upper, str.title]),
        "has_header": st.booleans(),
        "pad": st.sampled_from(["", " "]),
    }
)


def saved(path, header, rows, mark, quoting, end, encoding, title, case, has_header, pad):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=mark, quoting=quoting, lineterminator=end)
    writer.writerows([[*map(case, header)]] * has_header + [[c + pad for c in r] for r in rows])
    path.write_bytes((title + text.getvalue()).encode(encoding))
    return path


def read_or_none(read):
    try:
        return read()
    except InputError as error:
        message = str(error)
    assert "\n" not in message
    return None


@settings(max_examples=300)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=6, max_size=12), SPELLINGS)
def test_a_corpus_in_any_spelling_is_read_exactly_or_refused(tmp_path, rows, spelling):
    rows = [(f"{meaning} m{n % 3}", said) for n, (meaning, said) in enumerate(rows)]
    path = saved(tmp_path / "a.txt", ["meaning", "utterance"], rows, **spelling)
    assert read_or_none(lambda: brica_env.language(path).pairs["all"]) in (rows, None)
    told = brica_env.language(path, header=spelling["has_header"], missing=[])
    assert told.pairs["all"] == rows


@settings(max_examples=300)
@given(
    st.lists(
        st.lists(st.integers(-(10**7), 10**7), min_size=3, max_size=3), min_size=4, max_size=9
    ),
    st.sampled_from([0, 1, 3]),
    st.sampled_from(["{}", "{}", "{}", "${}", "{}%", "{} kg"]),
    st.sampled_from([("", "."), ("", "."), ("", ","), (",", "."), (".", ","), (" ", ",")]),
    SPELLINGS,
)
def test_numbers_in_any_spelling_are_read_exactly_or_refused(
    tmp_path, rows, decimals, unit, marks, spelling
):
    values = np.array(rows) / 10**decimals
    table = str.maketrans(dict(zip(",.", marks, strict=True)))
    cells = [[unit.format(f"{x:,.{decimals}f}".translate(table)) for x in row] for row in values]
    if marks[0] == "." and not decimals and spelling["mark"] != ";":
        return  # Nothing in such a file tells 4.007 from the fraction, and nobody saves one.
    path = saved(tmp_path / "a.txt", ["height", "width", "depth"], cells, **spelling)
    found = read_or_none(lambda: items(path, labels="none").array.tolist())
    assert found in (values.tolist(), None)
    if (unit, marks) == ("{}", ("", ".")) and spelling["has_header"] and decimals < 3:
        assert found


# Items.


@pytest.mark.parametrize(
    "copy",
    [
        {"target_name": ["cat", "dog"] * 10},
        {"label_id": [7, 3] * 10},
        {"y": [0.5, 1.5] * 10},
        {"is_cat": [1, 0] * 10, "is_dog": [0, 1] * 10},
    ],
)
def test_a_copy_of_the_labels_is_no_feature(copy):
    table = pd.DataFrame(NOISE, columns=["a", "b"]).assign(target=[0, 1] * 10, **copy)
    with pytest.raises(InputError, match=rf"{next(iter(copy))}.* one to one .*`drop="):
        items(table)
    assert items(table, drop=list(copy)).array.tolist() == NOISE.tolist()
    assert items(table, columns=["a+b", "target"]).labels == ["0", "1"] * 10


@pytest.mark.parametrize("heading", ["y", "label_id", "species"])
def test_a_column_that_may_hold_labels_is_asked_about(heading):
    table = pd.DataFrame(NOISE, columns=["a", "b"]).assign(**{heading: [0, 1] * 10})
    with pytest.raises(InputError, match=f"`labels='{heading}'`"):
        items(table)
    assert [items(table, labels=given).size for given in (heading, "none")] == [2, 3]


@pytest.mark.parametrize("form", ["4.00{},6", "4 00{},6", "${}", "3{}%", "1,00{}"])
def test_a_number_in_another_form_is_refused_by_its_column(form, file):
    rows = ["a;price;label", *((n / 2, form.format(n), "ab"[n % 2]) for n in range(9))]
    with pytest.raises(InputError, match="price"):
        items(file(rows, mark=";"))


def test_headings_that_are_numbers_are_no_item(file, tmp_path):
    path = file(["400,410", *NOISE])
    with pytest.raises(InputError, match="`header=True`"):
        items(path)
    assert len(items(path, header=True)) == 20
    pd.DataFrame(NOISE).to_csv(path, index=False)
    assert items(path).array.tolist() == NOISE.tolist()
    wide = np.random.default_rng(1).normal(size=(9, 6))
    np.savetxt(path, wide, header="some features")
    assert np.array_equal(items(path).array, wide)


def test_labels_must_be_as_many_as_the_items_and_in_their_order(file):
    with pytest.raises(InputError, match="19 items and 20 labels"):
        items(NOISE[:19], labels=file(["cat", "dog"] * 10))
    with pytest.raises(InputError, match="not in the order of id"):
        items(NOISE, labels=file(["id,label", *((19 - n, n % 2) for n in range(20))]))


def test_a_column_of_row_numbers_or_of_splits_is_no_feature():
    table = pd.DataFrame(NOISE, columns=["a", "b"])
    with pytest.raises(InputError, match="n counts the rows"):
        items(table.assign(n=range(20)))
    found = items(table.assign(image_id=range(20), split=["Train"] * 15 + ["test"] * 5))
    assert (found.size, found.splits) == (2, ["train"] * 15 + ["test"] * 5)


def test_letter_case_is_asked_about(file):
    table = pd.DataFrame(NOISE).assign(label=["A", "a"] * 10)
    with pytest.raises(InputError, match="`case_sensitive=True`"):
        items(table)
    assert [len(items(table, case_sensitive=is_so).classes) for is_so in (True, False)] == [2, 1]
    path = file(named(a + b for a, b in product("abc", "xXyY")))
    with pytest.raises(InputError, match="`case_sensitive=True`"):
        explain(path)
    assert len({*map(tuple, trials(path, case_sensitive=True).speech.utterances)}) == 12


# Trials.


def test_digits_are_words_or_letters_as_the_user_says(file):
    path = file(named(a + b for a, b in product("1234", "567")))
    with pytest.raises(InputError, match="`unit='letters'`"):
        explain(path)
    assert explain(path, unit="letters").figures["grammar"] == "compositional"
    assert trials(path, unit="words").speech.utterances[0] == ["15"]


def test_na_is_missing_unless_it_could_be_a_word(file):
    words = [a + b for a, b in product("abcd", "xyz")]
    found = trials(file(named([*words, "NA", "NA"])))
    assert (len(found.speech.utterances), found.notes[1][:6]) == (12, "2 rows")
    path = file(named([*map(str.upper, words), "NA"]))
    with pytest.raises(InputError, match=r"`missing=\[\]`"):
        explain(path)
    assert [len(trials(path, missing=m).speech.utterances) for m in ([], ["NA"])] == [13, 12]


def test_generations_go_by_their_numbers_and_may_not_be_blank(file):
    rows = [(g, *cells, cells[0] + cells[1]) for g in ("G1", "G10", "G9") for cells in GRID]
    path = file(["gen,shape,colour,word", *rows])
    lineage = explain(path, generations="gen").figures["lineage"]
    assert [row["generation"] for row in lineage] == ["G1", "G9", "G10"]
    with pytest.raises(InputError, match="line 3: no gen"):
        explain(
            file(["gen,shape,colour,word", rows[0], ("", *rows[1][1:]), *rows]), generations="gen"
        )


def test_values_are_taken_as_the_user_meant_them(file, brica):
    path = file(["meaning,word", "0.5,a none b", "1.0,b none"])
    speech = trials(path, eos="none").speech
    assert (speech.meanings[0], speech.utterances[0]) == ({"meaning": "0.5"}, ["a", "none", "b"])
    path = file(named(a + b for a, b in product("abcd", "xyz")))
    flags = "--where", "shape=star", "--where", "shape=box", "--columns", "shape+colour", "word"
    assert json.loads(brica("explain", path, *flags, "--json")[0])["utterances"] == 6


def test_ordinary_headings_are_read_with_no_flags(file):
    rows = [(f"pics/{shape}_{colour}.png", shape + colour) for shape, colour in GRID]
    assert len(trials(file(["object,label", *rows])).speech.utterances) == 12
    path = file(["shape,background,word", *((*cells, "".join(cells)) for cells in GRID)])
    assert trials(path).speech.meanings[0] == {"shape": "star", "background": "red"}


def test_a_column_can_be_given_by_its_number_in_every_flag(file):
    path = file([(who, f"C{n}", "PM"[n > who]) for who in (1, 2, 3) for n in range(4)], mark="\t")
    told = {"header": False, "columns": [2, 3]}
    assert trials(path, speakers=1, **told).groups["speakers"] == [*"111122223333"]
    assert trials(path, generations="1", **told).groups["generations"] == [*"111122223333"]
    assert trials(path, where={1: 2}, **told).speech.utterances == [["P"], ["P"], ["P"], ["M"]]
    assert len(brica_env.language(path, header=False, drop=[1]).pairs["all"]) == 12


def test_meanings_that_could_be_sets_and_messages_without_meanings(file):
    colours, things = ["red", "tan", "sky", "ink"], ["cup", "hat", "key", "pen"]
    rows = [
        json.dumps([[a + 1, b + 5], [colours[a], things[b]][:: 1 if (a + b) % 3 else -1]])
        for a, b in product(range(4), repeat=2)
    ]
    with pytest.raises(InputError, match="`unordered=True`"):
        explain(file(rows), columns=[2, 1])
    assert len(explain(file(rows), columns=[2, 1], unordered=True).figures["dictionary"]) == 8
    for columns in (), (2, 1):
        with pytest.raises(InputError, match="one column"):
            explain(file(["[3, 1, 1]", "[3, 4, 5]", "[1, 3, 4]"]), columns=columns)


def test_json_in_any_layout_and_a_quoted_line_break(file):
    records = [{"meaning": f"{a} {b}", "utterance": f"{b} {a}"} for a, b in GRID]
    pairs = [tuple(record.values()) for record in records]
    columns = pd.DataFrame(records).to_dict("list")
    for data in records, {"study": {"trials": records}}, columns:
        assert brica_env.language(file([json.dumps(data, indent=1)])).pairs["all"] == pairs
    broken = ["meaning,utterance", *(f'{m},"{u.replace(" ", chr(10))}"' for m, u in pairs)]
    assert brica_env.language(file(broken)).pairs["all"] == pairs


def test_a_cut_or_old_file_of_egg_is_called_so(tmp_path):
    torch.save({"message": torch.ones(99)}, tmp_path / "new")
    (tmp_path / "cut").write_bytes((tmp_path / "new").read_bytes()[:500])
    torch.save({"message": torch.ones(9)}, tmp_path / "old", _use_new_zipfile_serialization=False)
    for name, cause in ("cut", "cut short"), ("old", "before 1.6"):
        with pytest.raises(InputError, match=cause):
            explain(tmp_path / name)


def test_one_hot_inputs_keep_values_that_never_occur():
    class Interaction:
        values = np.array(list(product((2, 3, 4, 5), (1, 2, 3, 4))))
        sender_input = np.eye(6)[values].reshape(-1, 12)
        message = values + np.array([0, 6])

    entries = explain(Interaction).figures["dictionary"]
    assert {e["form"]: e["meaning"].get("attribute 1") for e in entries}.items() >= {
        ("2", "2"),
        ("3", "3"),
    }


def test_concept_best_match_of_a_perfect_language_is_1_or_refused():
    values = np.array(list(product(range(4), repeat=2)))
    said = values + np.array([1, 5])
    for concepts in pd.DataFrame(values), np.eye(4)[values].reshape(-1, 8):
        assert metrics.concept_best_match(concepts, said)["match"] == 1
    with pytest.raises(InputError, match="same concept twice"):
        metrics.concept_best_match(values, said)
