"""A folder of Parquet files is one table."""

import pandas as pd
import pytest

import semiprior as sp
from semiprior.io.parquet import pieces_of
from tests.stripes import stripes, write_folder


def test_files_come_in_natural_order_and_pieces_make_up_the_whole(tmp_path):
    frame = stripes(100)
    table = write_folder(frame, tmp_path / "t")
    assert sp.read_table(table).u.equals(frame.u)
    frame.rename_axis("n").to_parquet(tmp_path / "t.parquet", row_group_size=7)
    pieces = [part for piece in pieces_of(tmp_path / "t.parquet", 20) for part in piece.split(9)]
    joined = pd.concat(batch for piece in pieces for batch in piece.batches())
    assert joined.u.equals(frame.u) and joined.n.tolist() == [*range(100)]


def test_the_keys_of_partitions_are_columns(tmp_path):
    frame = stripes(60).assign(y=["a b", "c/d", None] * 20)
    frame.to_parquet(tmp_path / "t", partition_cols=["y"], index=False)
    found = sp.read_table(tmp_path / "t").set_index("v").y[frame.v]
    assert found.fillna("").tolist() == frame.y.fillna("").tolist()


def test_a_folder_of_no_table_or_of_several_is_refused(tmp_path):
    with pytest.raises(sp.DataError, match="no file in it is a table"):
        sp.read_table(tmp_path)
    stripes(5).to_parquet(tmp_path / "a.parquet")
    stripes(5).drop(columns="v").to_parquet(tmp_path / "b.parquet")
    with pytest.raises(sp.DataError, match=r"b\.parquet: its columns differ .* `v`"):
        sp.read_table(tmp_path)


def save(folder, name, **columns):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_parquet(folder / name)


def test_partition_keys_stay_as_written_and_a_files_own_column_wins(tmp_path):
    table = tmp_path / "_run=1"
    for at, shop in enumerate(["10", "007", "9"]):
        save(table, f"year=2024/shop={shop}/x=0.PQ", n=[at], year=[2024])
    found = sp.read_table(table)
    assert found.to_dict("list") == {"shop": ["007", "9", "10"], "n": [1, 2, 0], "year": [2024] * 3}


def test_only_visible_parquet_files_count_and_each_once(tmp_path, monkeypatch):
    for at, name in enumerate(["t/day/0", "t/_temporary/0", "t/day/.1", "elsewhere/0"]):
        save(tmp_path, f"{name}.parquet", n=[at])
    (tmp_path / "t/README.md").write_text("no table")
    (tmp_path / "t/latest").symlink_to("day")
    (tmp_path / "t/linked.parquet").symlink_to("../elsewhere/0.parquet")
    (tmp_path / "link").symlink_to("t")
    monkeypatch.chdir(tmp_path)
    assert sp.read_table("t").n.tolist() == sp.read_table("link").n.tolist() == [0, 3]


def test_a_partition_key_that_is_no_text_is_refused(tmp_path):
    save(tmp_path, "city=%E9/0.parquet", n=[1])
    with pytest.raises(sp.DataError, match=r"cannot be listed.*%E9"):
        sp.read_table(tmp_path)
