"""Settings are resolved once, and each has its origin."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import QUIET, StopError

from brica_agents import Config, RecurrentPolicy, Run, resolve, train
from brica_agents.config import BASE
from brica_env import InputError

TALK = {"vocab_size": 20, "communication_epochs": 30}
BRIEF = {"language": "forward", "max_segments": 1, "vocab_size": 4, "epoch_size": 16}


def dry_run(brica, *flags):
    return json.loads(brica(*flags, "--dry-run", "--json")[0])


@pytest.mark.parametrize(
    "settings",
    [
        {"language": "local"},
        {"world": "maze-rooms"},
        {"world": "maze-rooms", **TALK, "reward_only": True},
        {"language": "forward", "max_segments": 2, **TALK},
    ],
)
def test_a_config_shows_no_value_that_its_run_will_not_use(settings):
    config = Config(**settings)
    assert config.given().items() <= resolve(config).to_dict().items()
    assert None not in [getattr(resolve(config), key) for key in (*BASE, "batch_size", "samples")]


@pytest.mark.parametrize("world", ["paths", "maze-rooms", "attributes"])
def test_the_command_and_config_have_the_same_defaults(world, brica):
    shown = dry_run(brica, "communicate", "--world", world)
    settings = resolve(Config(language="forward", world=world, **TALK))
    keys = *BASE, "batch_size", "samples", "epoch_size", "anneal"
    assert {key: shown[key] for key in keys} == {key: getattr(settings, key) for key in keys}
    assert shown.keys() == {*settings.to_dict(), "origins"}
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "flags", [["--arch-option", "width=32"], ["--hidden", 8], ["--loss", "torch:sum"]]
)
def test_no_flag_switches_the_network(flags, brica):
    assert dry_run(brica, "communicate", "--max-segments", 1, *flags)["arch"] == "policy"


def test_a_dry_run_shows_what_the_run_then_stores(brica):
    flags = "communicate", "--world", "maze-open", "--epochs", 1, "--epoch-size", 8, "--out", "run"
    shown = dry_run(brica, *flags)
    assert not Path("run").exists()
    origins = {
        "lr": "network",
        "batch_size": "game",
        "epoch_size": "user",
        "entropy": "base",
        "vocab_size": "command",
    }
    assert origins.items() <= shown["origins"].items()
    assert shown["algorithm"] == "brica_agents.algorithms.gumbel:update"
    assert "lr                     network    0.012" in brica(*flags, "--dry-run")[0]
    brica(*flags)
    stored = {key: value for key, value in Run("run").settings.items() if value is not None}
    assert stored.items() <= shown.items()
    assert dry_run(brica, *flags, "--resume")["origins"]["lr"] == "run"
    assert "lr=0.012, not 0.5" in brica(*flags, "--resume", "--lr", 0.5, "--dry-run", status=2)[1]


class Careful(RecurrentPolicy):
    preset = {"lr": 0.0002, "hidden": 24}  # noqa: RUF012


def test_each_layer_replaces_those_before_it(tmp_path):
    (tmp_path / "own_update.py").write_text(
        "PRESET = {'hidden': 12, 'discount': 0.7}\ndef update(): ..."
    )
    config = Config(
        world="maze-open", **TALK, arch=Careful, algorithm=f"{tmp_path}/own_update.py:update"
    )
    settings = resolve(replace(config, discount=0.5))
    found = {key: (getattr(settings, key), settings.origins[key]) for key in settings.to_dict()}
    assert found["entropy"] == ("neutral", "base")
    assert found["batch_size"] == (32, "game")
    assert found["lr"] == (0.0002, "network")
    assert found["hidden"] == (12, "algorithm")
    assert found["discount"] == (0.5, "user")


def test_a_resume_keeps_its_defaults_when_a_preset_has_changed(tmp_path, monkeypatch):
    config = Config(world="maze-open", epochs=1, epoch_size=8)
    train(config, tmp_path, **QUIET)
    monkeypatch.setitem(RecurrentPolicy.preset["imitation"], "lr", 0.5)
    assert (resolve(config).lr, resolve(config, tmp_path).lr) == (0.5, 0.008)
    assert train(replace(config, generations=1), tmp_path, resume=True, **QUIET).finished


def test_a_resume_does_not_fill_in_what_the_user_has_left_out(tmp_path):
    config = Config(**BRIEF, communication_epochs=1)
    train(replace(config, hidden=8), tmp_path, **QUIET)
    with pytest.raises(InputError, match="hidden=8, not 32"):
        train(config, tmp_path, resume=True, **QUIET)


def test_the_program_of_a_released_run_from_scratch_resumes_its_lstm(tmp_path):
    config = Config(**BRIEF, communication_epochs=1)
    train(replace(config, arch="lstm"), tmp_path, **QUIET)
    stored = json.loads((tmp_path / "config.json").read_text())
    del stored["origins"]
    (tmp_path / "config.json").write_text(json.dumps(stored | {"format_version": 2}))
    run = train(replace(config, communication_epochs=2), tmp_path, resume=True, **QUIET)
    assert (run.settings["arch"], len(run.metrics())) == ("lstm", 2)


def test_a_resume_refuses_other_samples_than_the_languages_own(tmp_path):
    config = Config(language="free", max_segments=1, epochs=1)
    train(config, tmp_path, **QUIET)
    with pytest.raises(InputError, match="samples=None, not 3"):
        train(replace(config, samples=3, epochs=2), tmp_path, resume=True, **QUIET)


def test_a_run_in_a_maze_stores_its_language_as_it_was_given(tmp_path):
    config = Config(world="maze-open", language="local", epochs=1, epoch_size=8)
    assert train(config, tmp_path, **QUIET).definition["min_segments"] == 3


def by_reward(generation):
    pair = map(generation.new_agent, ("speaker", "listener"))
    generation.communicate(*pair, epochs=2, estimator="ppo", listener_loss="ppo")


@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_config_gives_a_recipes_phase_the_preset_that_it_had(version, tmp_path):
    def stop(row):
        raise StopError

    config = Config(**BRIEF, recipe=by_reward, given_routes=version == 2)
    unbroken = train(config, tmp_path / "unbroken", **QUIET)
    with pytest.raises(StopError):
        train(config, tmp_path / "run", on_epoch=stop, **QUIET)
    if version == 2:
        stored = json.loads((tmp_path / "run/config.json").read_text())
        stored |= {"format_version": 2, "origins": None}
        (tmp_path / "run/config.json").write_text(json.dumps(stored))
    stored_config = Run(tmp_path / "run").config(recipe=by_reward)
    resumed = train(stored_config, tmp_path / "run", resume=True, **QUIET)
    assert resumed.metrics() == unbroken.metrics()
