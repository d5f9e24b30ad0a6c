"""Ids and totals rows are left out, and measurements are not."""

import numpy as np
import pandas as pd
import pytest

import semiprior as sp
from semiprior.data.options import ReadOptions
from semiprior.io.totals import without_totals
from tests.datasets import read

ROWS = 300
RANDOM = np.random.default_rng(0)
OTHERS = pd.DataFrame(RANDOM.normal(size=(ROWS, 2))).add_prefix("x")
LABELS = np.arange(ROWS) * 2 // ROWS
IDS = {
    "n": np.arange(ROWS),
    "Unnamed: 0": np.arange(ROWS).astype(str),
    "ticket": np.sort(RANDOM.choice(900, ROWS, replace=False)) + 5000,
    "tens": np.arange(ROWS) * 1000,
    "shuffled": RANDOM.permutation(ROWS).astype(float),
    "orderID": RANDOM.choice(10**9, ROWS),
    "invoice no": RANDOM.choice(10**9, ROWS),
    "code": [f"A-{n:04d}" for n in range(ROWS)],
    "contact": [f"person{n // 2}@example.org" for n in range(ROWS)],
    "patient_id": np.arange(ROWS) // 30,
    "who": np.arange(ROWS) % 100,
}
MEASUREMENTS = {
    "income": RANDOM.choice(10**6, ROWS),
    "sorted": np.sort(RANDOM.choice(10**6, ROWS)),
    "age": RANDOM.integers(18, 90, ROWS),
    "visits": RANDOM.integers(0, 400, ROWS),
    "store_id": RANDOM.integers(0, 8, ROWS),
    "price index": RANDOM.integers(80, 140, ROWS),
    "paid": RANDOM.integers(0, 5000, ROWS),
    "day": pd.date_range("2024-01-01", periods=ROWS).astype(str),
    "local": [f"{n / 100:,.2f}" for n in RANDOM.choice(10**6, ROWS)],
    "with gaps": ["n/a", *RANDOM.choice(10**6, ROWS - 1).astype(str)],
    "order date": 45_000 + np.arange(ROWS),
    "city": [f"town {n}" for n in RANDOM.integers(0, 80, ROWS)],
}


def ids_in(table, **options):
    return read(table, LABELS, ReadOptions(**options))[1].encoder.ids


@pytest.mark.parametrize("name", IDS)
def test_an_id_is_left_out_unless_the_user_overrules(name):
    table = OTHERS.assign(**{name: IDS[name]})
    assert ids_in(table) == [name]
    if name not in ("code", "contact"):
        assert ids_in(table, kinds={name: "number"}) == []


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_a_measurement_is_kept_unless_the_user_overrules(name):
    table = OTHERS.assign(**{name: MEASUREMENTS[name]})
    assert ids_in(table) == []
    assert ids_in(table, kinds={name: "id"}) == [name]


def test_an_id_changes_no_prediction_and_new_rows_need_none(tmp_path):
    def fitted(table):
        model = sp.SemiSupervisedClassifier(method="supervised", steps=20, random_state=0)
        return model.fit(table, LABELS)

    fitted(OTHERS.assign(id=range(ROWS))).save(tmp_path / "m")
    model = sp.load(tmp_path / "m")
    assert model.ignored_columns_ == ["id"]
    assert np.array_equal(model.predict_proba(OTHERS), fitted(OTHERS).predict_proba(OTHERS))


def test_a_table_of_ids_alone_is_refused():
    with pytest.raises(sp.DataError, match="Ids are left out: `id`"):
        ids_in(pd.DataFrame({"id": range(ROWS)}))


@pytest.mark.parametrize("last", [["Total", None], [None, 4950], ["all", "$4,950.00"]])
def test_a_totals_row_is_left_out(last):
    table = pd.DataFrame({"name": "a", "sales": RANDOM.permutation(100)}, dtype=object)
    assert len(without_totals(table)) == 100
    table.loc[100] = last
    with pytest.warns(UserWarning, match="row 100: this is a row of totals"):
        assert len(without_totals(table)) == 100


def test_a_totals_row_changes_no_prediction():
    def fitted(table, labels, weights):
        model = sp.SemiSupervisedClassifier(method="supervised", steps=20, random_state=0)
        return model.fit(table, labels, sample_weight=weights).predict_proba(OTHERS)

    table = OTHERS.abs()
    with pytest.warns(UserWarning, match="totals"):
        ours = fitted(pd.concat([table, table.sum().to_frame().T]), [*LABELS, 150], [1] * 301)
    assert np.array_equal(ours, fitted(table, LABELS, [1] * 300))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("y", RANDOM.integers(100, 900, ROWS) * 1000),
        ("age", RANDOM.integers(0, 60, ROWS)),
        ("paid", [f"${n:,}" for n in RANDOM.integers(900, 9000, ROWS)]),
    ],
)
def test_a_quantity_is_no_label_unless_the_user_overrules(name, cells):
    labels = pd.DataFrame({name: cells}).where(OTHERS.x0 < 0)
    with pytest.raises(sp.DataError, match=f"`{name}` has .* a continuous quantity"):
        read(OTHERS, labels)
    assert len(read(OTHERS, labels, ReadOptions(kinds={name: "category"}))[0]) == ROWS


@pytest.mark.parametrize("cells", [np.arange(ROWS) % 150, 65 + np.arange(ROWS) % 26 * 7])
def test_numbered_classes_are_labels(cells):
    assert len(read(OTHERS, cells)[1].rules.values["y"]) == len(set(cells))
