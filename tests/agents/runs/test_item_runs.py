"""Agents learn to talk about a user's items, and their runs know those items."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import QUIET, StopError, contents
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from things import clusters, picture_folder
from torch import nn

import brica_agents
import brica_env
from brica_agents import Config, load, train
from brica_env import InputError
from brica_env.arrays import lengths
from brica_env.metrics.topography import edit_distances

pytestmark = pytest.mark.slow
THINGS = clusters(each=60)
TALK = {"world": "items", "vocab_size": 20, "communication_epochs": 2, "epoch_size": 2560}
CONFIG = Config(world_options={"file": THINGS}, **TALK)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(CONFIG, tmp_path_factory.mktemp("items") / "run", **QUIET)


def test_a_pair_learns_and_is_measured_on_noise_and_by_features(run):
    pair = load(run.path)
    report = brica_env.evaluate(pair)
    assert report["success"] > 0.75
    assert report["success_shuffled"] < 0.15
    assert 0.15 < report["success_noise"] < 1
    played = brica_env.rollout(pair, pair)
    rows, firsts = np.unique(played.situations["item"], return_index=True)
    pairs = np.triu_indices(len(rows), 1)
    apart = edit_distances(*(played.said[firsts[side]] for side in pairs))
    apart /= sum(lengths(played.said[firsts[side]]) for side in pairs)
    assert report["topsim"] == pytest.approx(spearmanr(pdist(THINGS["items"][rows]), apart)[0])
    assert report["topsim_labels"] > 0.1
    assert 0.5 < brica_env.evaluate(pair, candidates=30)["success"] < report["success"]


def test_the_page_shows_the_items_of_each_word(run):
    pair = load(run.path)
    page = brica_agents.explain(run.path)
    word = page.figures["gallery"]["words"][0]
    played = brica_env.rollout(pair, pair, episodes=3000, split="train")
    said = dict(zip(played.situations["item"].tolist(), played.texts("said"), strict=True))
    rows = [row for name in word["names"] if (row := int(name.split()[1])) in said]
    assert {said[row].split()[word["place"] - 1] for row in rows} == {word["form"]}
    assert word["examples"] in page.html.replace("&#43;", "+")


def test_items_from_memory_move_with_the_run_and_a_resume_repeats_it(run, tmp_path):
    def stop(row):
        raise StopError

    with pytest.raises(StopError):
        train(CONFIG, tmp_path / "a", on_epoch=stop, **QUIET)
    shutil.move(tmp_path / "a", tmp_path / "b")
    train(brica_agents.Run(tmp_path / "b").config(), tmp_path / "b", resume=True, **QUIET)
    ours, theirs = contents(tmp_path / "b"), contents(run.path)
    assert [key for key in theirs if ours[key] != theirs[key]] in ([], ["items.npz"])
    other = replace(CONFIG, world_options={"file": clusters(each=60, seed=1)})
    with pytest.raises(InputError, match="started on other items"):
        train(other, tmp_path / "b", resume=True, **QUIET)


def test_three_commands_take_a_folder_to_a_gif_and_a_page(brica, tmp_path):
    picture_folder(tmp_path / "pictures")
    flags = "--match", "class", "--epochs", 2, "--epoch-size", 4096, "--out", "run"
    result = json.loads(brica("communicate", "--file", "pictures", *flags, "--json")[0])
    assert result["success"] > 0.9 > 0.45 > result["success_shuffled"]
    assert "Wrote run.gif" in brica("render", "run")[0]
    shutil.move("pictures", "moved")
    assert "no items at" in brica("evaluate", "run", status=2)[1]
    assert "“label”" in brica("explain", "run", "--file", "moved", "--out", "page.html")[0]
    brica("communicate", "--file", "moved", "--resume", "--out", "run")
    (tmp_path / "moved/red/0.png").unlink()
    assert "no longer holds the items" in brica("evaluate", "run", status=2)[1]
    assert len(load("run", file="moved").history.other_splits) == 1


class Frozen(brica_agents.RecurrentPolicy):
    def new_encoder(self, sample):
        layers = nn.Linear(sample.shape[1], 32), nn.BatchNorm1d(32), nn.Dropout(0.5)
        return nn.Sequential(*layers).requires_grad_(False)


class Learned(Frozen):
    def new_encoder(self, sample):
        return super().new_encoder(sample)[:2].requires_grad_(True)


@pytest.mark.parametrize("arch", [Frozen, Learned])
def test_a_users_encoder_is_frozen_or_learns(arch, tmp_path):
    config = replace(CONFIG, arch=arch)
    assert train(config, tmp_path / "a", **QUIET).summaries()[0]["success"] > 0.7
    train(replace(config, epoch_size=128, communication_epochs=1), tmp_path / "b", **QUIET)
    long, short = (
        load(tmp_path / n, arch=arch).part("speaker").network.eye.encoder[0].weight for n in "ab"
    )
    assert torch.equal(long, short) == (arch is Frozen)


def test_shared_candidates_are_encoded_once_and_a_small_split_is_not_scored(tmp_path):
    sizes = set()

    class Counting(brica_agents.RecurrentPolicy):
        def new_encoder(self, sample):
            encoder = nn.Flatten()
            encoder.register_forward_hook(lambda _, inputs, codes: sizes.add(len(codes)))
            return encoder

    config = replace(CONFIG, candidates=128, distractors="batch", speaker_arch="policy")
    (summary,) = train(replace(config, listener_arch=Counting), tmp_path, **QUIET).summaries()
    assert 128 in sizes
    assert max(sizes) <= 288  # All the training items, and never 128 for each episode.
    assert summary["success"] is None
    assert summary["train_success"] > 0.25 > 0.03 > summary["train_success_shuffled"]


def test_an_invented_language_is_passed_on_without_communication(run, brica):
    shutil.copytree(run.path, "start")
    flags = "--start", "start", "--epochs", 3, "--out", "line"
    brica("evolve", *flags, "--generations", 1)
    shutil.rmtree("start")
    brica("evolve", *flags, "--generations", 2, "--resume")
    lineage = brica_agents.Run("line")
    assert {row["phase"] for row in lineage.metrics()} == {"learning"}
    parent, first, last = (
        brica_env.rollout(a, a).said for a in (load(run.path), load("line", 0), load("line"))
    )
    assert np.array_equal(parent, first)
    assert 0.4 < (parent == last).mean() < 1
    assert lineage.summaries()[-1]["success"] > 0.6
