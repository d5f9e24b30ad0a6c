"""Folders of pictures, and Parquet as Hugging Face's `datasets` writes it."""

import io
import json
import pickle
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

import semiprior as sp
from semiprior.io.pictures import picture_at, picture_columns
from semiprior.io.writing import write_table


def picture(colour, kind="PNG"):
    Image.new("RGB", (9, 9), colour).save(stream := io.BytesIO(), kind)
    return stream.getvalue()


def lay_out(folder, files):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(files[name] if isinstance(files, dict) else picture("red"))


def write_dataset(path, contents, codes, names, paths=None):
    cells = [{"bytes": a, "path": b} for a, b in zip(contents, paths or [None] * 999, strict=False)]
    kind = pyarrow.struct([("bytes", pyarrow.binary()), ("path", pyarrow.string())])
    features = {"image": {"_type": "Image"}, "label": {"names": names, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pyarrow.table({"image": pyarrow.array(cells, kind), "label": codes}, metadata=metadata)
    pyarrow.parquet.write_table(table, path)


def labels_in(*paths):
    frame = sp.read_table(paths)
    return dict(zip(frame.file, frame.label.fillna(""), strict=True))


@pytest.mark.parametrize(
    "expected",
    [
        {"a.png": "", "cat/1.PNG": "cat", "cat/2023/may/2.png": "cat", "_dog/1.JPeg": "_dog"},
        {"train/1.png": "train", "bus/1.png": "bus", "Unlabeled/day 1/1.png": ""},
        {"train/cat/1.png": "cat", "train/dog/1.png": "dog", "unlabelled/1.png": ""},
        {"pets/cat/1.png": "cat", "pets/dog/1.png": "dog", "pets/1.png": ""},
        {"images/1.png": "", "images/2.png": ""},
        {"cat/2023/1.png": "cat", "cat/2024/1.png": "cat"},
    ],
)
def test_the_topmost_folder_that_is_a_class_gives_the_label(tmp_path, expected):
    litter = [".DS_Store", "cat/Thumbs.db", "cat/._1.png", "__MACOSX/cat/1.png", ".git/1.png"]
    lay_out(tmp_path / "pets", [*expected, *litter])
    assert labels_in(tmp_path / "pets") == expected


@pytest.mark.parametrize(
    "files",
    [
        ["train/cat/1.png", "test/cat/1.png"],
        ["Train/1.png", "val/1.png"],
        ["train/cat/1.png", "train/dog/1.png", "new/1.png"],
        ["seg_train/a/1.png", "seg_train/b/1.png", "seg_test/a/1.png", "seg_test/b/1.png"],
    ],
)
def test_splits_are_not_taken_for_classes(tmp_path, files):
    lay_out(tmp_path, files)
    with pytest.raises(sp.DataError, match=f"splits, and not classes.*{files[0].split('/')[0]}"):
        sp.read_table(tmp_path)


def test_several_folders_and_single_pictures_are_one_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out(tmp_path, ["train/cat/1.png", "val/cat/1.png", "test/1.png", "2.png"])
    expected = {"train/cat/1.png": "cat", "val/cat/1.png": "cat", "test/1.png": "", "2.png": ""}
    assert labels_in("train", "val", "test", "2.png") == expected


def test_files_that_cannot_be_read_are_named_and_left_out(tmp_path):
    Image.effect_noise((64, 64), 50).save(noise := io.BytesIO(), "JPEG")
    files = {"a/1.png": picture("red"), "a/2.bmp": picture("red", "BMP"), "a/3.heic": b"x"}
    lay_out(tmp_path, files | {"b/cut.jpg": noise.getvalue()[:-500], "b/empty.png": b""})
    (tmp_path / "a/loop").symlink_to(tmp_path)
    with pytest.warns(UserWarning, match="left out") as said:
        assert labels_in(tmp_path) == {"a/1.png": "a", "a/2.bmp": "a"}
    others, damaged = (str(each.message) for each in said)
    assert "a/3.heic" in others and "b/cut.jpg" in damaged and "b/empty.png" in damaged


def test_a_file_is_found_in_its_folder_and_not_beside_it(tmp_path, monkeypatch):
    name = "cafe\u0301.png"  # as macOS spells it
    lay_out(tmp_path, [name, f"new/{name}"])
    monkeypatch.chdir(tmp_path)
    frame = sp.read_table("new")
    monkeypatch.chdir("/")
    assert Path(picture_at(frame, "file", 0)).samefile(tmp_path / "new" / name)


def test_class_numbers_become_names_and_bytes_survive_a_copy(tmp_path):
    contents = [picture(colour) for colour in ("red", "blue", "green")]
    write_dataset(tmp_path / "t.parquet", contents, [1, -1, 0], ["cat", "dog"], ["=a.png"] * 3)
    frame = sp.read_table(tmp_path / "t.parquet")
    assert frame.label.fillna("").tolist() == ["dog", "", "cat"]
    for name in ("copy.parquet", "copy.csv"):
        write_table(frame, tmp_path / name)
    assert [x["bytes"] for x in pd.read_parquet(tmp_path / "copy.parquet").image] == contents
    names = pd.read_csv(tmp_path / "copy.csv").image
    assert names.is_unique and names.str.startswith("'=a.png").all()

    write_dataset(tmp_path / "t.parquet", contents, [1, 2, 0], ["cat", "dog"])
    with pytest.raises(sp.DataError, match="`label` holds 2, but the file names only 2"):
        sp.read_table(tmp_path / "t.parquet")


def test_other_bytes_are_no_pictures(tmp_path):
    sound = {"bytes": b"RIFF\0\0\0\0WAVE", "path": "a.wav"}
    cells = {"hash": [b"BM123", b"ab"], "sound": [sound] * 2, "photo": [None, picture("red")]}
    pd.DataFrame(cells).to_parquet(tmp_path / "t.parquet")
    assert picture_columns(sp.read_table(tmp_path / "t.parquet")) == ["photo"]


def test_pictures_are_found_in_a_table_that_was_pickled():
    frame = pd.DataFrame({"photo": [picture("red")], "name": ["a"], "size": [1.0]})
    assert picture_columns(pickle.loads(pickle.dumps(frame))) == ["photo"]
