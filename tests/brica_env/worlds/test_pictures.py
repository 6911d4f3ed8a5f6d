"""Folders of pictures as people have them."""

import errno
import os
import unicodedata
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter

from brica_env import GameSpec, InputError
from brica_env.worlds.splits import Split

pytestmark = pytest.mark.filterwarnings("error")
NOISE = np.random.default_rng(0).integers(256, size=(40, 16, 16), dtype=np.uint8)


def world(file, **options):
    return GameSpec(world="items", file=file, candidates=2, **options).built_world


def folder(root, names, pictures=NOISE):
    for name, picture in zip(names, pictures, strict=False):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(
            root / name
        )
    return root


@pytest.mark.parametrize("column", ["image_id", "file", "picture"])
@pytest.mark.parametrize("form", ["{}", "{}.png", "C:\\data\\{}.PNG"])
def test_labels_go_to_pictures_by_name(column, form, tmp_path):
    folder(tmp_path, [f"{n}.png" for n in range(12)])
    table = pd.DataFrame({column: map(form.format, range(12)), "label": [*"aaaabbbbcccc"]})
    items = world(tmp_path, labels=table).items
    assert items.labels == ["abc"[int(PurePosixPath(name).stem) // 4] for name in items.names]
    table.loc[3, column] = table.loc[2, column]
    with pytest.raises(InputError, match=r"2 rows for 2\.png|does not name the pictures"):
        world(tmp_path, labels=table)


def test_labels_in_order_need_an_order_that_is_certain(tmp_path):
    labels = [*"aaaabbbbcccc"]
    with pytest.raises(InputError, match="does not name the pictures"):
        world(folder(tmp_path / "a", [f"{n}.png" for n in range(12)]), labels=labels)
    padded = folder(tmp_path / "b", [f"{n:02}.png" for n in range(12)])
    assert world(padded, labels=labels).items.labels == labels


def test_names_are_the_same_on_every_system(tmp_path):
    names = ["Zebra/é.png", "apple/à.png", "école/x.png"]
    table = pd.DataFrame({"file": names, "size": ["big", "big", "small"]})
    sets = [
        world(
            folder(tmp_path / f, [unicodedata.normalize(f, n) for n in names]), labels=table
        ).items
        for f in ("NFC", "NFD")
    ]
    assert sets[0].names == sets[1].names == names
    assert sets[0].digest == sets[1].digest


@pytest.mark.parametrize("layout", ["{split}/{kind}/{n}.png", "{kind}/{split}/images/{n}.png"])
def test_folders_of_train_and_test_are_the_users_splits(layout, tmp_path):
    splits = ["Train"] * 30 + ["test"] * 10
    names = [layout.format(split=s, kind="ab"[n % 2], n=n) for n, s in enumerate(splits)]
    found = world(folder(tmp_path, names))
    train, valid, test = (
        {found.items.names[row] for row in found.pool(Split(split, 0)).rows}
        for split in ("train", "valid", "test")
    )
    assert (found.items.classes, test, train | valid) == (["a", "b"], {*names[30:]}, {*names[:30]})
    assert 2 <= len(valid) == 30 - len(train) <= 4
    with pytest.raises(InputError, match="its own splits"):
        world(tmp_path, split_by="class")


def test_a_jpeg_copy_is_left_out_and_named(tmp_path):
    blurred = [Image.fromarray(p).resize((32, 32)).filter(ImageFilter.BLUR) for p in NOISE]
    folder(tmp_path, [f"{n}.png" for n in range(20)], blurred)
    folder(tmp_path, ["copy.jpg", "other.jpg"], [blurred[3], blurred[30]])
    with pytest.warns(UserWarning, match=r"1 of the items .*copy\.jpg equals 3\.png"):
        assert len(world(tmp_path).items.rows) == 21


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_a_16_bit_file_keeps_its_contrast(bits, tmp_path):
    folder(tmp_path, [f"{n}.png" for n in range(9)], NOISE.astype(np.uint16) << (bits - 8))
    assert np.array_equal(world(tmp_path).items.array[..., 0], NOISE[:9])


def test_bytes_of_0_and_1_and_white_on_transparent_keep_their_contrast(tmp_path):
    bits = NOISE[:9] // 128
    names = [f"{n}.png" for n in range(9)]
    white = np.stack([255 + 0 * bits] * 3 + [255 * bits], axis=-1).astype(np.uint8)
    for source in bits, folder(tmp_path / "a", names, bits), folder(tmp_path / "b", names, white):
        assert np.array_equal(world(source).items.features(np.arange(9))[..., 0], bits)
    black = world(folder(tmp_path / "c", names, white * np.uint8([0, 0, 0, 1]))).items
    assert np.array_equal(black.features(np.arange(9))[..., 0], 1 - bits)


def test_an_unused_array_of_objects_is_skipped_and_named(tmp_path):
    np.savez(tmp_path / "a.npz", images=NOISE, notes=np.array([{}] * 40))
    with pytest.warns(UserWarning, match="notes holds Python objects"):
        assert len(world(tmp_path / "a.npz").items) == 40


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs a full disk")  # noqa: PTH110
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_full_temporary_folder_is_an_error(tmp_path, monkeypatch):
    folder(tmp_path, ["a.png", "b.png"])
    full = open("/dev/full", "r+b", buffering=0)  # noqa: PTH123, SIM115
    monkeypatch.setattr("brica_env.worlds.items.item_set.TemporaryFile", lambda: full)
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        world(tmp_path)
