"""Tables of meanings and utterances from anywhere."""

import json
import pickle
import subprocess
import sys
import zipfile
from itertools import product
from types import ModuleType

import pandas as pd
import pytest
import torch

from brica_env import InputError, explain

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped as a title")
SHAPES = {"star": "wef", "ring": "nix", "box": "pto"}
COLOURS = {"red": "ak", "sky blue": "ul", "green": "ez", "grey": "om"}
ROWS = [(s, c, SHAPES[s] + COLOURS[c]) for s, c in product(SHAPES, COLOURS)]
LEXICON = {form: value for value, form in (SHAPES | COLOURS).items()}


def lexicon(found):
    return {entry["form"]: str(*entry["meaning"].values()) for entry in found.figures["dictionary"]}


def written(tmp_path, text, name="table.txt"):
    (tmp_path / name).write_text(text, "utf-8")
    return tmp_path / name


def delimited(mark, rows=ROWS, header=("shape", "colour", "word")):
    return "\n".join(mark.join(row) for row in [header, *rows])


@pytest.mark.parametrize(
    "text",
    [
        delimited(","),
        "Our study\r\n\r\n" + delimited(";").replace("\n", "\r\n\r\n"),
        "\ufeff" + delimited("\t", ROWS, ("Shape", "COLOUR", "Word")),
        "\n".join(json.dumps({"shape": s, "colour": c, "word": w}) for s, c, w in ROWS),
        "\n".join(json.dumps({"meaning": {"s": s, "c": c}, "message": w}) for s, c, w in ROWS),
    ],
)
def test_each_way_of_saving_a_table_gives_the_same_dictionary(text, tmp_path):
    assert lexicon(explain(written(tmp_path, text))) == LEXICON


def test_a_dataframe_is_a_table():
    assert lexicon(explain(pd.DataFrame(ROWS, columns=["shape", "colour", "word"]))) == LEXICON


def test_peoples_trials_with_slips_blanks_and_several_speakers(tmp_path):
    rows = [(who, "test", *row) for who in ("ann", "bo", "cy") for row in ROWS * 4]
    rows[0] = (*rows[0][:4], "wfeak")
    rows[1] = (*rows[1][:4], "Weful ")
    rows[2] = (*rows[2][:4], "")
    rows += [("di", "test", s, c, w[::-1].upper()) for s, c, w in ROWS[:1]]
    rows += [("ann", "practice", s, c, "zzz") for s, c, _ in ROWS]
    path = written(
        tmp_path, delimited(",", rows, ("participant", "task", "shape", "colour", "word"))
    )
    with pytest.raises(InputError, match="`columns="):
        explain(path)
    with pytest.raises(InputError, match=r"'weful' and 'Weful'.*`case_sensitive=False`"):
        explain(path, where={"Task": "TEST"}, speakers="participant")
    found = explain(path, where={"Task": "TEST"}, speakers="participant", case_sensitive=False)
    assert lexicon(found) == LEXICON
    assert found.figures["slips"] == [{"typed": "wfeak", "like": "wefak"}]
    assert found.figures["population"]["speakers"] == ["di", "cy", "ann", "bo"]
    assert found.figures["population"]["groups"] == []  # One odd speaker is no dialect.
    assert "1 rows with a blank or missing utterance" in " ".join(found.figures["notes"])


def test_a_column_of_generations_gives_a_lineage(tmp_path):
    names = ["qa", "zo", "pik", "mu", "le", "vos", "tay", "gri", "bun", "ced", "hof", "wix"]
    rows = [("10", *row) for row in ROWS] + [
        ("9", s, c, n) for (s, c, _), n in zip(ROWS, names, strict=True)
    ]
    path = written(tmp_path, delimited(",", rows, ("gen", "shape", "colour", "word")))
    figures = explain(path, generations="gen").figures
    assert [(row["generation"], row["entries"]) for row in figures["lineage"]] == [
        ("9", 0),
        ("10", 7),
    ]
    assert figures["grammar"] == "compositional"


GRID = list(product(range(4), range(4)))
MESSAGES = [[a + 1, b + 5, 0, a + 1] for a, b in GRID]
IDS = {str(n): str((n - 1) % 4) for n in range(1, 9)}


def test_ids_with_full_stops_need_their_columns_and_perhaps_their_end(tmp_path):
    lines = (
        json.dumps([".".join(map(str, [*m, 0])), f"{a}.{b}"])
        for m, (a, b) in zip(MESSAGES, GRID, strict=True)
    )
    path = written(tmp_path, "\n".join(lines))
    with pytest.raises(InputError, match=r"`columns=\[2, 1\]`"):
        explain(path)
    with pytest.raises(InputError, match=r"`eos=0`"):
        explain(path, columns=[2, 1])
    assert lexicon(explain(path, columns=[2, 1], eos=0)) == IDS


@pytest.fixture
def interaction(monkeypatch):
    module = ModuleType("interaction")
    module.Interaction = type("Interaction", (), {"__module__": "interaction"})
    monkeypatch.setitem(sys.modules, "interaction", module)
    logs = module.Interaction()
    logs.sender_input = torch.eye(4)[torch.tensor(GRID)].flatten(1)
    logs.labels = None
    logs.message = torch.eye(9)[torch.tensor(MESSAGES)].transpose(0, 1).contiguous().transpose(0, 1)
    return logs


def test_eggs_dumps_are_read(interaction, tmp_path):
    torch.save(interaction, tmp_path / "interaction_gpu0")
    printed = (
        f"epoch 9\nINPUTS\n{interaction.sender_input.tolist()}\nMESSAGES\n{MESSAGES}\nOUTPUTS\n[]"
    )
    for source in (interaction, tmp_path / "interaction_gpu0", written(tmp_path, printed)):
        assert lexicon(explain(source)) == IDS
    lines = (f"input: {n % 3} -> message: {n % 3 + 1},0 -> output: 0" for n in range(30))
    assert lexicon(explain(written(tmp_path, "\n".join(lines)))) == {"1": "0", "2": "1", "3": "2"}


def test_a_dump_runs_no_code(tmp_path):
    with zipfile.ZipFile(tmp_path / "dump", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(print))
    with pytest.raises(InputError, match=r"holds a builtins\.print"):
        explain(tmp_path / "dump")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (delimited(",") + "\nstar,,wef", {}, "line 14: no colour"),
        (delimited(","), {"where": {"shap": "star"}}, "did you mean 'shape'"),
        (delimited(","), {"where": {"shape": "stra"}}, "did you mean 'star'"),
        (delimited(","), {"eos": "0"}, "leave out `eos`"),
        ('{"meaning": "a", "message": "b"}\n{"meaning": ', {}, "line 2: the JSON is broken"),
        ("", {}, "has no rows"),
    ],
)
def test_an_unreadable_table_is_refused_with_its_line_or_its_flag(text, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        explain(written(tmp_path, text), **options)


@pytest.mark.slow
def test_the_command_explains_a_table_without_torch(tmp_path):
    program = (
        "import sys; sys.modules['torch'] = None; from brica_agents.cli import main; exit(main())"
    )
    arguments = [
        "explain",
        written(tmp_path, delimited(",")),
        "--json",
        "--out",
        tmp_path / "a.html",
    ]
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, check=True
    )
    assert json.loads(done.stdout)["grammar"] == "compositional"
    assert "<code>wef</code>" in (tmp_path / "a.html").read_text("utf-8")
