"""A user's own items: how they are read, split and played with."""

import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import api_test, parallel_api_test
from PIL import Image
from things import clusters, jitter, picture_folder

import brica_env
from brica_env import GameSpec, InputError
from brica_env.core.make import make_game
from brica_env.worlds.items import Items, reading
from brica_env.worlds.items.item_set import different_numbers
from brica_env.worlds.splits import Split

THINGS = clusters()
GAME = {"world": "items", "file": THINGS}
SPLITS = "train", "valid", "test"
TABLE = "name,width,height,label\na,1.5,2,cat\nb,3,4.25,dog\nc,5,6,cat\n"


def read(file, **options):
    return Items(file=file, **options).items


def test_an_array_and_its_files_are_the_same_items(tmp_path):
    np.savez(tmp_path / "a.npz", **THINGS)
    np.savez_compressed(tmp_path / "b.npz", X=THINGS["items"], y=THINGS["labels"] * 1.0)
    np.save(tmp_path / "c.npy", THINGS["items"])
    (tmp_path / "labels.txt").write_text("\n".join(map(str, THINGS["labels"])))
    sources = [
        read(tmp_path / "a.npz"),
        read(tmp_path / "b.npz"),
        read(tmp_path / "c.npy", labels=tmp_path / "labels.txt"),
        read(list(THINGS["items"]), labels=np.eye(6)[THINGS["labels"]]),
        read(pd.DataFrame(THINGS["items"]).assign(label=THINGS["labels"])),
    ]
    assert {items.digest for items in sources} == {read(THINGS).digest}
    assert read(THINGS["items"]).digest != read(THINGS).digest
    assert isinstance(sources[2].array, np.memmap)


def test_a_large_archive_is_mapped_from_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "IN_MEMORY", 1024)
    np.savez_compressed(tmp_path / "a.npz", items=np.asfortranarray(THINGS["items"]))
    items = read(tmp_path / "a.npz")
    assert isinstance(items.array, np.memmap)
    assert np.array_equal(items.array, THINGS["items"])


@pytest.mark.filterwarnings("ignore:.*skipped as a title")
@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace(",", ";").replace(".", ","),
        "\ufeffMy animals\n\n" + TABLE.replace(",", "\t").replace("\n", "\r\n\r\n"),
        TABLE.replace("label", "Label").replace("6,cat", "6, cat"),
    ],
)
def test_a_table_as_people_save_it(text, tmp_path):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    items = read(tmp_path / "t.csv")
    assert items.array.tolist() == [[1.5, 2], [3, 4.25], [5, 6]]
    assert (items.names, [label.lower() for label in items.labels]) == (
        ["a", "b", "c"],
        ["cat", "dog", "cat"],
    )
    assert len(items.classes) == 2


def test_a_folder_has_its_classes_and_takes_attributes_by_name(tmp_path):
    folder = picture_folder(tmp_path / "pictures", each=2)
    (folder / ".DS_Store").write_text("litter")
    names = [f"{colour}/{n}.png" for colour in ("red", "green", "blue") for n in (1, 0)]
    pd.DataFrame({"file": names, "size": ["big", "small"] * 3}).to_csv(
        tmp_path / "a.csv", index=False
    )
    items = read(folder, resize=8, labels=tmp_path / "a.csv")
    assert (items.shape, items.names[0]) == ((8, 8, 3), "blue/0.png")
    assert items.labels == ["blue"] * 2 + ["green"] * 2 + ["red"] * 2
    assert items.attributes == {"size": ["small", "big"] * 3}


def test_bad_items_are_named(tmp_path):
    with_nan = THINGS["items"].copy()
    with_nan[7, 3] = np.nan
    with pytest.raises(InputError, match="item 7 has NaN"):
        read(with_nan)
    with pytest.raises(InputError, match=r"item 1 has the shape \[3\]"):
        read([np.ones(2), np.ones(3)])
    (tmp_path / "t.csv").write_text(TABLE.replace("4.25", "") + "d,7,8,dog\n")
    with pytest.raises(InputError, match="line 3: height is empty"):
        read(tmp_path / "t.csv")
    frame = pd.DataFrame(THINGS["items"]).add_prefix("f").assign(digit=THINGS["labels"])
    with pytest.raises(InputError, match="digit may hold labels"):
        read(frame)
    assert (read(frame, labels="digit").size, read(frame, labels="none").size) == (12, 13)
    np.savez(tmp_path / "objects.npz", items=np.array([{}, {}]))
    with pytest.raises(InputError, match="Python objects"):
        read(tmp_path / "objects.npz")
    folder = picture_folder(tmp_path / "pictures", each=2)
    Image.new("RGB", (5, 9)).save(folder / "red/odd.png")
    with pytest.raises(InputError, match=r"odd\.png is 5 x 9 pixels"):
        read(folder)
    (folder / "red/odd.png").write_bytes(b"no picture")
    with pytest.raises(InputError, match=r"cannot read the picture .*odd\.png"):
        read(folder, resize=8)
    with pytest.raises(InputError, match=r"test split .* too few items: 24, .* needs 30"):
        brica_env.rollout(**GAME, candidates=30)
    with pytest.warns(UserWarning, match="item 2 equals item 0"):
        assert read(np.eye(3)[[0, 1, 0]]).rows.tolist() == [0, 1]


@pytest.mark.parametrize("by", ["item", "class"])
def test_the_splits_share_nothing_and_ignore_the_order(by):
    order = np.random.default_rng(0).permutation(240)
    world, shuffled = (
        Items(file={key: own[rows] for key, own in THINGS.items()}, split_by=by)
        for rows in (np.arange(240), order)
    )
    rows = [set(world.pool(Split(split, 0)).rows) for split in SPLITS]
    assert list(map(len, rows)) == ([192, 24, 24] if by == "item" else [80, 80, 80])
    assert set.union(*rows) == set(range(240))
    assert rows == [set(order[shuffled.pool(Split(split, 0)).rows]) for split in SPLITS]
    assert len(set(THINGS["labels"][list(rows[2])])) == (6 if by == "item" else 2)


@given(st.lists(st.integers(5, 60), min_size=1, max_size=8), st.integers(1, 5))
def test_candidates_never_repeat(limits, count):
    numbers = different_numbers(np.array(limits), count, np.random.default_rng(count))
    assert all(
        len(set(row)) == count and max(row) < n for row, n in zip(numbers, limits, strict=True)
    )


def test_a_class_is_matched_by_another_of_its_items_among_other_classes():
    shown = brica_env.rollout(**GAME, match="class", episodes=300).situations
    right = shown["candidates"][np.arange(300), shown["answer"]]
    assert (right != shown["item"]).all()
    assert (THINGS["labels"][right] == THINGS["labels"][shown["item"]]).all()
    assert (np.sort(THINGS["labels"][shown["candidates"]]) == np.arange(6)).all()


def test_near_distractors_are_of_the_targets_class_and_batch_ones_are_other_targets():
    near = brica_env.rollout(**GAME, candidates=4, distractors="near").situations
    assert (THINGS["labels"][near["candidates"]] == THINGS["labels"][near["item"], None]).all()
    batch = brica_env.rollout(**GAME, candidates=16, distractors="batch", episodes=16).situations
    assert (np.sort(batch["candidates"]) == np.sort(batch["item"])).all()


@pytest.mark.parametrize(("match", "least"), [("item", 0.9), ("class", 1), ("label", 1)])
def test_the_teacher_is_understood(match, least):
    report = brica_env.evaluate(GameSpec(**GAME, match=match).built_language, **GAME, match=match)
    assert report["success"] >= least
    assert report["success_shuffled"] == pytest.approx(0.1 if match == "item" else 1 / 6, abs=0.05)
    assert report["items"] == 24
    assert np.ptp(report["intervals"]["success"]) > 0.13  # It counts 24 trials, and not 1,000.


def test_each_role_sees_its_own_augmentation_and_keeps_it_for_the_episode():
    env = brica_env.vector_env(5, **GAME, augment=jitter, observation="dict", candidates=3)
    seen, _ = env.reset(seed=0)
    item, candidates = seen["speaker_0"]["item"], seen["listener_0"]["candidates"]
    apart = abs(candidates - item[:, None]).max(axis=2).min(axis=1)
    assert ((apart > 0.05) & (apart < 0.7)).all()
    later = env.step({"speaker_0": np.full(5, 2), "listener_0": np.zeros(5, int)})[0]
    assert np.array_equal(later["speaker_0"]["item"], item)
    assert "item" not in seen["listener_0"]
    with pytest.raises(InputError, match=r"augment .* another shape"):
        brica_env.vector_env(2, **GAME, augment=lambda x, rng: x[:, :1]).reset(seed=0)
    own = np.random.default_rng(0)
    with pytest.raises(InputError, match="two different views"):
        brica_env.vector_env(2, **GAME, augment=lambda x, rng: jitter(x, own)).reset(seed=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"match": "label"}, {"augment": jitter}])
def test_the_libraries_suites_pass(options):
    game = {"world": "items", "file": clusters(shape=(4, 4, 3)), **options}
    for role in "Listener", "Speaker":
        check_env(gym.make(f"brica/{role}-v1", **game).unwrapped, skip_render_check=True)
    api_test(brica_env.env(**game), 30)
    parallel_api_test(brica_env.parallel_env(**game), 30)


def test_an_episode_can_be_chosen_and_pickled_and_its_picture_shows_the_items(tmp_path):
    folder = picture_folder(tmp_path / "pictures")
    env = gym.make(
        "brica/Listener-v1", world="items", file=folder, render_mode="rgb_array"
    ).unwrapped
    env.reset(seed=0, options={"item": "red/3.png"})
    copy = pickle.loads(pickle.dumps(env))
    before = (copy.render() == (255, 0, 0)).all(axis=2).sum()
    assert copy.step(copy.expert_action())[1:3] == (1, True)
    assert (copy.render() == (255, 0, 0)).all(axis=2).sum() > before + 3000  # The target appears.
    with pytest.raises(InputError, match=r"no item 'red/3\.pgn'.*red/3\.png"):
        env.reset(options={"item": "red/3.pgn"})


def test_noise_keeps_the_items_moments_and_nothing_else():
    views = make_game(GameSpec(**GAME, noise=True)).engine.views
    noise = views.plain(np.arange(240))
    assert noise.mean(axis=0) == pytest.approx(THINGS["items"].mean(axis=0), abs=0.4)
    assert noise.std(axis=0) == pytest.approx(THINGS["items"].std(axis=0), rel=0.2)
    assert abs(np.corrcoef(noise[:, 0], THINGS["items"][:, 0])[0, 1]) < 0.2
