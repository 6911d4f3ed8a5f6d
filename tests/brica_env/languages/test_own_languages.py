"""A table or a subclass is the same language after saving and loading."""

import json
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import QUIET, ROOT
from hypothesis import given
from hypothesis import strategies as st

import brica_env
from brica_agents import Config, Run, load, train
from brica_env import InputError, metrics
from brica_env.languages.subclasses import fingerprint

TABLES = ROOT / "tests/stored/version-1/tables"
SUBCLASS = '''
import numpy as np
import brica_env


class Digits(brica_env.Language):
    """Two digits, said as letters. Its `definition` is that of a gridworld language."""

    def __init__(self, base=5):
        pairs = [[f"{a} {b}", f"x{b} y{a}"] for a in range(base) for b in range(base)]
        self.table = brica_env.language({"pairs": {"all": pairs}})
        self.name, self.samples = "digits", 1
        for name in ("vocabulary", "speaker", "listener"):
            setattr(self, name, getattr(self.table, name))

    def trajectories(self): return self.table.trajectories()
    def utterances(self, trajectory): return self.table.utterances(trajectory)
    def interpret(self, utterance): return self.table.interpret(utterance)
    def meaning(self, trajectory): return self.table.meaning(trajectory)
    def speak(self, meanings, rng=None): return self.table.speak(meanings, rng)
    def listen(self, utterances, rng=None): return self.table.listen(utterances, rng)
    def task(self, split_seed=0): return self.table.task(split_seed)
    def definition(self): return {"name": self.name}
'''


@pytest.fixture
def digits(tmp_path):
    (tmp_path / "mine.py").write_text(SUBCLASS)
    return type(brica_env.language(f"{tmp_path}/mine.py:Digits"))


def table(pairs):
    return brica_env.language({"pairs": {"all": pairs}})


@pytest.mark.slow
def test_a_symbol_of_both_roles_has_two_ids_and_is_learned(tmp_path):
    rows = [row for size in (3, 4) for row in product("abcd", repeat=size)]
    shared = table([[" ".join(row), f"{row[-1]} {row[0]}"] for row in rows] + [["a", "a z"]])
    assert not set(shared.speaker.symbols) & set(shared.listener.symbols)
    assert shared.vocabulary.encode(["a z"]).tolist() == [[7, 11]]
    with pytest.raises(InputError, match="both an action and a word"):
        shared.vocabulary.encode(["a b"])
    assert metrics.speech_statistics(shared, ["a b c"], ["c a"]) == {"length": 2}

    pairs = [[" ".join(row), " ".join(row[1:] + row[:1])] for row in rows]
    upper = [[walk.upper(), text] for walk, text in pairs]
    summaries = [
        train(Config(language=table(p), lr=0.01, epochs=25), tmp_path / name, **QUIET).summaries()[
            0
        ]
        for name, p in (("shared", pairs), ("upper", upper))
    ]
    assert summaries[0]["loss"] == summaries[1]["loss"]
    assert min(summaries[0]["speaker_accuracy"], summaries[0]["listener_accuracy"]) > 0.85


def test_a_corpus_and_its_mirror_image_have_the_same_ids():
    forward = brica_env.language("forward", max_segments=2)
    pairs = [(t, forward.utterances(t)[0].split()) for t in forward.trajectories()]
    plain, mirror = (table([[t, " ".join(u[::step])] for t, u in pairs]) for step in (1, -1))
    assert plain.vocabulary == mirror.vocabulary == forward.vocabulary


def test_attributes_read_the_ids_of_a_corpus_with_words_of_its_own():
    pairs = [["LEFT UP UP", "gauche haut"], ["DOWN", "bas"], ["UP", "haut"]]
    new, old = (brica_env.language({"pairs": {"all": pairs}, "numbering": n}) for n in (2, 1))
    assert metrics.attributes(new.meaning("LEFT UP UP")).tolist() == [[1, 1, 3, 2]]
    assert metrics.attributes(old.meaning("LEFT UP UP"), language=old).tolist() == [[1, 1, 3, 2]]


SYMBOLS = st.lists(
    st.sampled_from(["a", "A", "b", "UP", "LEFT", "up", "1", "é", "=", "w1"]), max_size=3
)
PAIRS = st.lists(st.tuples(SYMBOLS.filter(bool), SYMBOLS.filter(bool)), min_size=1, max_size=6)


@given(PAIRS, st.booleans(), st.sampled_from([1, 2]), st.sampled_from([None, 2]))
def test_any_table_is_the_same_after_json(pairs, by_line, numbering, vocab_size):
    lines = [[" ".join(walk), " ".join(text)] for walk, text in pairs]
    definition = {"pairs": {"train": lines, "test": lines}, "by_line": by_line}
    language = brica_env.language(definition, numbering=numbering, vocab_size=vocab_size)
    twin = brica_env.language(json.loads(json.dumps(language.definition())))
    assert fingerprint(twin, True) == fingerprint(language, True)
    if vocab_size is None:
        assert all(text in twin.utterances(walk) for walk, text in lines)


@pytest.mark.slow
@pytest.mark.parametrize("data", ["shared-symbols.tsv", "mirror.tsv", "repeats"])
@pytest.mark.parametrize("given_again", [False, True])
def test_a_run_of_release_0_1_keeps_its_ids_and_its_rows(data, given_again, brica):
    expected = json.loads((TABLES / "expected.json").read_text())[data]
    shutil.copytree(TABLES / f"{Path(data).stem}-run", "run")
    agent = load("run")
    assert {t: agent.describe(t) for t in expected["says"]} == expected["says"]
    brica("train", "--resume", "--out", "run", *["--data", TABLES / data] * given_again)
    assert Run("run").metrics()[-1]["loss"] == pytest.approx(expected["last"], rel=1e-3)
    assert list(load("run").vocabulary.symbols) == expected["symbols"]


@pytest.mark.slow
@pytest.mark.parametrize("blank", [{}, {"vocab_size": 6, "communication_epochs": 1}])
def test_a_subclass_comes_back_as_itself_and_is_not_imported_unasked(blank, digits, tmp_path):
    config = Config(language=digits(base=4), epochs=2, generations=1, epoch_size=32, **blank)
    train(config, tmp_path / "run", **QUIET)
    language = load(tmp_path / "run").language
    assert language.trajectories() == digits(4).trajectories()
    assert len(language.task().train.meanings) == 12
    if not blank:
        code = "from brica_agents.cli import main; main(['evaluate', 'run'])"
        code += "; main(['evaluate', 'run', '--trust'])"
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, cwd=tmp_path)
        assert b"mine.py:Digits, which is not run unasked" in done.stderr
        assert done.stdout.startswith(b"digits, 2 test trajectories")


@pytest.mark.slow
def test_a_subclass_that_would_come_back_otherwise_is_refused_before_training(digits, tmp_path):
    changed = digits(3)
    changed.table = digits(3).table
    changed.samples = 2
    for language, message in ((changed, "is another language"), (digits(np.int8(3)), "arguments")):
        with pytest.raises(InputError, match=message):
            train(Config(language=language), tmp_path / "run", **QUIET)
    assert not (tmp_path / "run").exists()
    with pytest.raises(InputError, match="max_segments does not apply"):
        brica_env.language(digits(), max_segments=2)


def test_a_subclass_whose_definition_is_true_needs_no_code(digits, tmp_path):
    class Honest(digits):
        def definition(self):
            return self.table.definition() | {"name": self.name}

        def __init__(self):
            super().__init__()
            self.samples = self.table.samples

    run = train(Config(language=Honest(), epochs=1), tmp_path / "run", **QUIET)
    assert len(json.loads((run.path / "language.json").read_text())["pairs"]["all"]) == 25


def test_an_environment_of_a_subclass_is_recovered_from_its_spec(digits):
    env = gym.make("brica/Listener-v0", language=digits(3))
    twin = gym.make(gym.envs.registration.EnvSpec.from_json(env.spec.to_json()))
    assert twin.unwrapped.language.trajectories() == digits(3).trajectories()
