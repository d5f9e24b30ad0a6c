"""A table remembers its file, and is otherwise a plain data frame."""

import pickle

import joblib
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder

from semiprior.io.provenance import Provenance, provenance_of, row_name, with_provenance
from semiprior.io.reading import read_table
from semiprior.io.titles import with_titles

pytestmark = pytest.mark.filterwarnings("error")

TEXT = "name;_provenance;Unit Price;kind\nRex;shop;1,5;dog\nTom;farm;2,25;cat\nBo;shop;3;dog\n"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "t.csv").write_text(TEXT)
    return read_table(tmp_path / "t.csv")


@pytest.fixture
def plain(table):
    frame = pd.DataFrame({name: cells.array for name, cells in table.items()}, table.index)
    assert type(frame) is pd.DataFrame
    return frame


KEEPING = {
    "rows": lambda t: t.iloc[1:],
    "mask": lambda t: t[t.kind == "dog"],
    "columns": lambda t: t[["name", "kind"]],
    "column": lambda t: t["name"],
    "column and back": lambda t: t["kind"].where(t["name"] != "Bo").to_frame(),
    "copy": lambda t: t.copy(),
    "assign": lambda t: t.assign(n=1).drop(columns="name").reset_index(drop=True),
    "rename": lambda t: t.rename(columns={"kind": "label"}),
    "concat rows": lambda t: pd.concat([t[:1], t[1:]]),
    "concat columns": lambda t: pd.concat([t["name"], t["kind"]], axis=1),
    "concat cells": lambda t: pd.concat([t["name"], t["kind"]]),
    "pickle": lambda t: pickle.loads(pickle.dumps(t)),
    "pickled column": lambda t: pickle.loads(pickle.dumps(t["kind"])),
    "split": lambda t: train_test_split(t, random_state=0)[0],
}


@pytest.mark.parametrize("step", KEEPING)
def test_provenance_survives(table, step):
    assert provenance_of(table).source.endswith("t.csv")
    assert provenance_of(KEEPING[step](table)) == provenance_of(table)


def test_provenance_survives_joblib(table, tmp_path):
    joblib.dump(table, tmp_path / "t.joblib")
    assert provenance_of(joblib.load(tmp_path / "t.joblib")) == provenance_of(table)


def test_rows_from_two_sources_are_blamed_on_neither(table, plain):
    other = with_provenance(table, source="other.csv")
    for parts in ([table, other], [table, plain], [plain, table]):
        assert provenance_of(pd.concat(parts)) == Provenance()
    assert provenance_of(table).source.endswith("t.csv")


def test_a_column_matched_by_a_near_title_keeps_its_decimal_comma(table):
    assert provenance_of(with_titles(table, ["unit_price"])).decimal_commas == {"unit_price"}


def test_rows_are_named_by_their_place_in_the_file_or_else_by_their_index(table, plain):
    assert row_name(table, 1) == "row 2 (line 3)"
    assert row_name(with_provenance(table, rows_before=10), 1) == "row 12 (line 3)"
    assert row_name(plain, 1) == "row 3"


OWNERS = pd.DataFrame({"kind": pd.array(["dog", "cat"], "string[pyarrow]"), "legs": 4})
USES = {
    **KEEPING,
    "itself": lambda t: t,
    "a row": lambda t: t.iloc[0],
    "a column by attribute": lambda t: t.name,
    "a column named like ours": lambda t: t["_provenance"],
    "merge": lambda t: t.merge(OWNERS),
    "merged into": lambda t: OWNERS.merge(t),
    "groupby": lambda t: t.groupby("_provenance")["name"].count(),
    "aggregate": lambda t: t.groupby("kind").agg(first=("name", "first")),
    "transform": lambda t: t.groupby("kind")["name"].transform(lambda own: own + own.name),
    "concat with plain": lambda t: pd.concat([t, OWNERS]),
    "apply": lambda t: t.apply(lambda row: f"{row.name} {row['name']}", axis=1),
    "pivot": lambda t: t.pivot(index="name", columns="kind", values="Unit Price"),
    "describe": lambda t: t.describe().T,
}


@pytest.mark.parametrize("use", USES)
def test_results_equal_those_of_a_plain_frame_both_ways(table, plain, use):
    found, wanted = USES[use](table), USES[use](plain)
    check = pd.testing.assert_frame_equal if wanted.ndim == 2 else pd.testing.assert_series_equal
    check(found, wanted)
    check(wanted, found)
    assert repr(found) == repr(wanted)


def test_pandas_writes_the_same_files(table, plain):
    assert table.to_csv() == plain.to_csv()
    assert table.to_parquet() == plain.to_parquet()


def test_scikit_learn_finds_columns_by_name(table, plain):
    encoder = OneHotEncoder(sparse_output=False)
    steps = make_column_transformer((encoder, ["kind", "_provenance"]), remainder="passthrough")
    steps.set_output(transform="pandas")
    pd.testing.assert_frame_equal(steps.fit_transform(table), steps.fit_transform(plain))
