import json

import gymnasium as gym
import numpy as np
import pytest

import brica_env
from brica_agents import load
from brica_env import InputError
from brica_env.languages import corpus_language
from brica_env.languages.pairs import read_pairs

PAIRS = [
    ("LEFT UP UP", "gauche 1 haut 2"),
    ("LEFT UP UP", "haut 2 gauche 1"),
    ("DOWN", "bás 1"),
    ("UP LEFT", "haut 1 gauche 1"),
    ("DOWN DOWN UP", "bás 2 haut 1"),
]


def text(template="{}\t{}\n", head=""):
    return head + "".join(template.format(*pair) for pair in PAIRS)


@pytest.mark.parametrize(
    "content",
    [
        text().encode(),
        text().encode("utf-8-sig"),
        text("{}\t{}\r\n").encode("utf-16"),
        text().encode("utf-16-le"),
        text("{}\t{}\r").encode(),
        text(" {} \t  {}\t\t\n\n\t\n").encode(),
        text("\t{}\t{}\n").encode(),
        text('"{}","{}"\n', "Trajectory,Utterance\n").encode(),
        text("7;{1};{0}\n", "id;utterance;trajectory\n").encode(),
        text("{0}|{1}\n").encode(),
        text("IN: {1} OUT: {0}\n").encode(),
        text().lower().encode(),
        text().replace("á", "a\u0301").encode(),
        text().replace("haut 2\nLEFT UP UP", "haut 2", 1).encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "my pairs é.txt").write_bytes(content)
    assert read_pairs(tmp_path / "my pairs é.txt") == PAIRS


def test_columns_are_swapped_only_for_certain_and_aloud(tmp_path):
    (tmp_path / "a.tsv").write_text(text("{1}\t{0}\n"), "utf-8")
    with pytest.warns(UserWarning, match="utterance first"):
        assert read_pairs(tmp_path / "a.tsv") == PAIRS
    (tmp_path / "a.tsv").write_text("W\tleft\nN W\tup left\n")
    assert read_pairs(tmp_path / "a.tsv") == [("W", "left"), ("N W", "up left")]


def test_a_title_is_skipped_aloud(tmp_path):
    (tmp_path / "a.csv").write_text(text("{},{}\n", "My corpus,\ntrajectory,utterance\n"), "utf-8")
    with pytest.warns(UserWarning, match="line 1: skipped as a title"):
        assert read_pairs(tmp_path / "a.csv") == PAIRS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no pairs"),
        (text().encode() + b"UP\n", "line 6: no utterance"),
        (text(head="UP\n").encode(), "line 1: not a whole pair"),
        (text(head="route\twords\n").encode(), "line 1: looks like a header"),
        (text("{}\t{}\t2\n").encode(), "line 1: '2' is no utterance"),
        (text().encode("cp1252"), "line 3: not UTF-8"),
        (text().encode() + b'UP\t"haut 1\n', "line 6: a stray quote"),
        (text().encode() + b"UP\t" + b"a " * 300, "line 6: 256 symbols or more"),
        (b"UP\tup\nDOWN\tdown\n", "fewer than 3 trajectories"),
    ],
)
def test_an_unclear_file_names_its_line(tmp_path, content, message):
    (tmp_path / "a.tsv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        corpus_language(tmp_path / "a.tsv")


def test_alternatives_share_a_row_and_a_split_whatever_the_order_of_lines():
    free = brica_env.language("free-markers", max_segments=2)
    pairs = [[t, u] for t in free.trajectories() for u in free.utterances(t)]
    tables = [brica_env.language({"pairs": {"all": lines}}) for lines in (pairs, pairs[::-1])]
    splits = [
        [
            table.vocabulary.decode(table.task().corpus(s).meanings)
            for s in ("train", "valid", "test")
        ]
        for table in tables
    ]
    assert splits[0] == splits[1]
    assert list(map(len, splits[0])) == [96, 12, 12]
    assert len({t for split in splits[0] for t in split}) == 120
    corpus, rows = tables[0].task().test, np.arange(12)
    samples = corpus.sample(rows, 6, np.random.default_rng(0))
    for trajectory, said in zip(splits[0][2], samples, strict=True):
        assert set(free.vocabulary.decode(said)) == set(free.utterances(trajectory))
    assert corpus.accepts(rows, samples[:, 1]).all()
    assert not corpus.accepts(rows, np.roll(samples[:, 1], 1, axis=0)).any()


def test_the_authors_layout_keeps_its_splits_and_its_phrases_can_be_aligned(tmp_path):
    lines = {
        "train": "LEFT UP\tM2 up 1 M1 left 1\nUP UP\tM1 up 2\n",
        "dev": "UP\tM1 up 1\n",
        "test": "UP LEFT\tM2 left 1 M1 up 1\tM1 up 1 M2 left 1\n",
    }
    for split, content in lines.items():
        (tmp_path / split).mkdir()
        (tmp_path / split / "action_instruction.txt").write_text(content)
    lang = brica_env.language(tmp_path)
    assert lang.vocabulary.decode(lang.task().valid.meanings) == ["UP"]
    found = brica_env.metrics.speech_statistics(lang, ["UP LEFT"] * 2, lang.utterances("UP LEFT"))
    assert (found["orders"], found["markers"], found["ungrammatical"]) == (2, 2, 0)


def test_training_on_an_exported_corpus_which_the_run_then_keeps(brica, tmp_path):
    brica("corpus", "--language", "backward", "--max-segments", 3, "--out", "data")
    flags = ["--epochs", 25, "--lr", 0.005, "--batch-size", 8, "--json"]
    result = json.loads(brica("train", "--data", "data", "--out", "run", *flags)[0])
    assert min(result["speaker_accuracy"], result["listener_accuracy"]) > 0.9
    (tmp_path / "data").rename(tmp_path / "gone")
    assert load("run").describe("LEFT UP UP DOWN") == "down 1 up 2 left 1"
    assert json.loads(brica("train", "--out", "run", "--resume", "--json")[0]) == result


def test_scan_lines_without_a_validation_split_work_everywhere(brica, tmp_path):
    (tmp_path / "scan").mkdir()
    (tmp_path / "scan/train.txt").write_text("IN: hop OUT: I_HOP\nIN: run twice OUT: I_RUN I_RUN\n")
    (tmp_path / "scan/test.txt").write_text("IN: hop twice OUT: I_HOP I_HOP\n")
    out, _ = brica(
        "evolve",
        "--data",
        "scan",
        "--out",
        "run",
        "--epochs",
        60,
        "--lr",
        0.01,
        "--generations",
        1,
        "--json",
    )
    assert json.loads(out)["epoch"] == 60
    assert load("run").follow("run twice") == "I_RUN I_RUN"
    assert "Success" in brica("render", "run", "--split", "train", "--out", "a.png")[0]
    assert "no valid split" in brica("evaluate", "run", "--split", "valid", status=2)[1]
    env = gym.make("brica/Listener-v0", language=tmp_path / "scan", split="test")
    env.reset(seed=0)
    assert [env.step(action)[1] for action in (2, 2, 1)] == [0, 0, 1]
