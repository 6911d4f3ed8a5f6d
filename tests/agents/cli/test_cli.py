import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from PIL import Image

import brica_env
from brica_agents.cli import make_parser, training
from brica_agents.cli.parsing import as_flags

SMALL = ("--language", "free-markers", "--max-segments", "2", "--epochs", "2")


@pytest.mark.slow
def test_languages(brica):
    lines = brica("languages")[0].splitlines()
    assert [line.split()[0] for line in lines[1:21] + lines[23:]] == brica_env.language_names()
    assert lines[3].split(None, 3) == ["backward", "88,572", "1", "right 3 up 1 left 2"]
    out, _ = brica("languages", "--language", "free", "--trajectory", "up left")
    assert out.splitlines()[1:] == ["  up 1 left 1", "  left 1 up 1"]


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        ("--language noniconic2-markers", 88_572),
        ("--language local", 972 * 48),
        ("--language free-markers --max-segments 3", 12 + 108 * 2 + 972 * 6),
        ("--language free-markers --max-segments 2 --samples 1", 120),
        ("--language free-markers --max-segments 2 --samples 1 --all", 12 + 108 * 2),
    ],
)
def test_corpus(brica, tmp_path, flags, count):
    brica("corpus", *flags.split(), "--out", "c")
    files = [(tmp_path / f"c/{split}.tsv").read_text() for split in ("train", "valid", "test")]
    lines = "".join(files).splitlines()
    assert len(lines) == len(set(lines)) == count
    for line in lines[:: count // 40]:
        trajectory, utterance = line.split("\t")
        assert brica_env.language(flags.split()[1]).interpret(utterance) == [trajectory]
    assert "already exists" in brica("corpus", *flags.split(), "--out", "c", status=2)[1]


@pytest.mark.slow
def test_corpus_of_what_an_agent_says(brica, lineage, tmp_path):
    brica("corpus", lineage.path, "--out", "c")
    pairs = [line.split("\t") for line in (tmp_path / "c/test.tsv").read_text().splitlines()]
    right = [lineage.language.utterances(trajectory) == [said] for trajectory, said in pairs]
    assert sum(right) / len(right) == lineage.summaries()[-1]["speaker_accuracy"]


@pytest.mark.slow
def test_train_prints_one_json_object_which_evaluate_confirms(brica, tmp_path):
    flags = ["--epochs", 30, "--lr", 0.01, "--seed", 3, "--json", "--tensorboard"]
    out, err = brica("train", *SMALL, *flags, "--out", "run")
    result, report = json.loads(out), json.loads(brica("evaluate", "run", "--json")[0])
    assert "fused backend" in err
    assert result["backend"] == "fused"
    assert 0 < result["listener_accuracy"] < 1
    for key in ("speaker_accuracy", "listener_accuracy", "greedy_markers"):
        assert report[key] == result[key]
    stored = json.loads((tmp_path / "run/config.json").read_text())
    assert (stored["format_version"], stored["settings"]["seed"]) == (3, 3)
    assert {"torch", "brica-env"} <= stored["versions"].keys()
    rows = [json.loads(line) for line in (tmp_path / "run/metrics.jsonl").read_text().splitlines()]
    assert [(row["generation"], row["epoch"]) for row in rows] == [(0, n + 1) for n in range(30)]

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    logged = EventAccumulator(str(tmp_path / "run/tensorboard/generation-000")).Reload()
    losses = [event.value for event in logged.Scalars("loss")]
    assert losses == pytest.approx([row["loss"] for row in rows])


@pytest.mark.slow
def test_resume_remembers_the_flags_and_can_add_generations(brica):
    brica("train", *SMALL, "--hidden", 6, "--out", "run")
    result = json.loads(
        brica("evolve", "--out", "run", "--resume", "--generations", 2, "--json")[0]
    )
    assert (result["generation"], result["epochs_run"]) == (2, 2)
    assert json.loads(brica("evolve", *SMALL, "--out", "run", "--resume", "--json")[0]) == result
    assert (
        "hidden=6, not 7" in brica("train", "--out", "run", "--resume", "--hidden", 7, status=2)[1]
    )


@pytest.mark.slow
def test_evaluate_pairs_generations_and_runs_and_plots_attention(brica, lineage, tmp_path):
    out, _ = brica("evaluate", lineage.path, "--listener-generation", 0, "--attention", "a.png")
    assert float(out.split("success together")[1].split("%")[0]) > 90
    assert Image.open(tmp_path / "a.png").size == (1500, 750)
    brica("train", *SMALL, "--out", "novice")
    report = json.loads(brica("evaluate", lineage.path, "--listener", "novice", "--json")[0])
    assert report["speaker_accuracy"] > 0.9
    assert report["success"] < 0.1


@pytest.mark.slow
def test_render(brica, lineage, tmp_path):
    out, _ = brica("render", lineage.path, "--trajectory", "up left left down", "--out", "a.gif")
    assert 'UP LEFT LEFT DOWN: "first up 1 second left 2 third down 1". Success.' in out
    assert Image.open(tmp_path / "a.gif").n_frames == 1 + 9 + 4 * 5 + 1
    brica("render", "--language", "local", "--out", "new folder/a.PNG")
    assert Image.open(tmp_path / "new folder/a.PNG").size == (960, 540)


@pytest.mark.slow
def test_demo(brica, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "DEMO", replace(training.DEMO, max_segments=4, lr=0.005))
    maze = replace(training.MAZE_DEMO, world="maze-open", communication_epochs=3)
    monkeypatch.setattr(training, "MAZE_DEMO", maze)
    out, _ = brica("demo")
    *accuracies, success, control, held_out, shuffled = map(float, re.findall(r"([\d.]+)%", out))
    assert len(accuracies) == 4
    assert min(accuracies) > 95
    assert min(success - control, held_out - shuffled) > 40
    assert brica("demo")[0] == out
    assert Image.open(tmp_path / "runs/demo/maze/episodes.gif").n_frames > 10
    assert Image.open(tmp_path / "runs/demo/episodes.gif").n_frames > 30
    assert Image.open(tmp_path / "runs/demo/curves.png").width > 1000


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian", "did you mean 'train'"),
        ("train --language forwrd --out r", "did you mean 'forward'"),
        ("train --language forward --out r --epoch 3", "did you mean '--epochs'"),
        ("train --language forward", "give --out"),
        ("train --out r", "give either --language or"),
        ("train --language forward --data x --out r", "give either --language or"),
        ("train --data nowhere --out r", "does not exist"),
        ("train --language forward --out r --hidden 0", "from 1 to 4,096, not 0"),
        ("train --language forward --out r --hidden many", "invalid int value: 'many'"),
        ("train --language forward --out r --lr nan", "lr must be a number"),
        ("train --language forward --out r --seed -1", "seed must be a whole number"),
        ("train --language forward --out r --device gpu", "device 'gpu' is not available"),
        (
            "train --language forward --out r --arch transformer --backend fused",
            "use --backend torch",
        ),
        (
            "train --language forward --out r --arch-option atention=none",
            "did you mean 'attention'",
        ),
        ("train --language forward --out r --arch-option tied", "expected KEY=VALUE"),
        ("train --language forward --out r --hidden 4096 --arch-option layers=9", "over the limit"),
        ("evolve --language forward --out r --generations -2", "generations must be"),
        ("evaluate nowhere", "is not a run"),
        ("render --out a.gif", "either a run folder or --language"),
        ("render --language free --out a.avi", "end its name in .gif, .mp4 or .png"),
        ("render --language local --trajectory UP --out a.gif", "exactly 3 segments"),
        ("render --language free --trajectory UP LEFT --out a.gif", "in quotes"),
        ("play", "no display"),
        ("study word-ordr --out r", "did you mean 'word-order'"),
        ("study distance --preset fast --out r", "unknown --preset 'fast'"),
        ("study distance --jobs 0 --out r", "jobs must be"),
        ("study distance --redraw --out r", "run it first"),
        ("reproduce", "--out DIR"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(brica, tmp_path, command, message):
    out, err = brica(*shlex.split(command), status=2)
    assert message in err
    assert (out, err.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])


@pytest.mark.slow
def test_a_missing_extra_names_the_install_line():
    code = (
        "import sys; sys.modules['torch'] = None; from brica_agents.cli import main; main(['demo'])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.endswith('pip install "brica-env[train]"\n')


@pytest.mark.slow
def test_ctrl_c_says_how_to_go_on(tmp_path):
    command = [sys.executable, "-m", "brica_agents.cli", "train", "--language", "local"]
    with subprocess.Popen(
        [*command, "--out", tmp_path],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (tmp_path / "generation-000/agents").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        err = process.communicate()[1]
    assert process.returncode == 130
    assert "--resume" in err
    assert "Traceback" not in err


@pytest.mark.parametrize(
    ("setting", "flag"),
    [
        ("`communication_epochs`", "--communication-epochs"),
        ("`resume=True` or `header=False`", "--resume or --no-header"),
        ("`backend='torch'`", "--backend torch"),
        ("`columns=[2, 3]`", "--columns 2 3"),
        ("`splits={'test': 'a.tsv'}`", "--splits test=a.tsv"),
        ("`cluster_options`; see `brica check-arch`", "--cluster-option; see `brica check-arch`"),
    ],
)
def test_settings_in_messages_become_flags(setting, flag):
    make_parser()
    assert as_flags(f"use {setting}.") == f"use {flag}."
    assert as_flags("mend `generate`") == "mend `generate`"


def test_the_help_lists_every_command_once_under_a_heading(brica):
    listed = re.findall(r"^  ([a-z-]+) ", brica()[0], re.M)
    (commands,) = (action for action in make_parser()._actions if action.metavar == "COMMAND")
    assert sorted(listed) == sorted(commands.choices)
    assert "\ntrain:\n  communicate" in brica()[0]


@pytest.mark.parametrize(("given", "used"), [(None, "PASSIVE"), ("ACTIVE", "ACTIVE")])
def test_idle_threads_sleep_unless_the_user_says_otherwise(given, used, brica, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", given or "")
    if given is None:
        monkeypatch.delenv("OMP_WAIT_POLICY")
    brica("languages", "--language", "free", "--trajectory", "up")
    assert os.environ["OMP_WAIT_POLICY"] == used
