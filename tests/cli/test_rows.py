"""Each row comes out as it went in, and what the model cannot use is said."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import semiprior as sp
from tests.animals import LABELS, animals

QUICK = "--method supervised --steps 20 --out m"


def text_table(path, **settings):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **settings)


@pytest.fixture
def orders(run):
    table = pd.DataFrame(
        {
            "phone": [f"600 123 {100 + at}" for at in range(24)],
            "Net\namount": [f"1.{at:03},5 €" for at in range(24)],
            "city": ["Oslo", "Bern"] * 12,
            "day": [f"{at + 1:02}.01.2024" for at in range(24)],
            "Answer\nset": ["1,3", "2,4"] * 12,
        }
    )
    table.to_csv("t.csv", index=False, sep=";")
    done = run(["fit", "t.csv", "--labels", "Answer\nset", "--ignore", "phone", *QUICK.split()])
    return table.drop(columns="Answer\nset"), done


def test_fit_says_how_it_read_each_column(run, orders):
    lines = ["numbers in €, as in 1.234,5: Net amount", "categories: city", "dates, day-first: day"]
    assert "\n  ".join(lines) in orders[1].out
    fit = f"fit t.csv --labels Answer* --ignore phone {QUICK} --read-as"
    assert "no value is repeated: day" in run(f"{fit} day=category").out
    assert "Did you mean `category`" in run(f"{fit} day=categry", status=2).err
    assert "COL=KIND" in run(f"{fit} day", status=2).err


def test_ids_labels_and_kept_columns_stay_as_written(run, orders):
    table, _ = orders
    table.to_csv("new.csv", index=False, sep=";")
    run("predict m new.csv --out p.csv --keep Net*")
    written = text_table("p.csv")
    assert list(written) == ["phone", "Net amount", "Answer set", "confidence"]
    assert written.iloc[:, :2].values.tolist() == table.iloc[:, :2].values.tolist()
    assert set(written["Answer set"]) == {"1,3", "2,4"}
    run("predict m t.csv --out p.csv --keep *")
    assert list(text_table("p.csv"))[2:] == ["city", "day", "Answer set", "confidence"]
    assert "which --keep names" in run("predict m t.csv --out p.csv --keep no", status=2).err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"city": "OSL"}, "`city` has mostly values that the model has not learnt, such as `OSL`"),
        ({"city": None}, "`city` is empty"),
        ({"Net\namount": "99999"}, "`Net amount` has mostly numbers far beyond"),
    ],
)
def test_a_column_that_tells_the_model_nothing_is_said(run, orders, change, message):
    orders[0].to_csv("new.csv", index=False)
    assert "warning" not in run("predict m new.csv --out p.csv").err
    orders[0].assign(**change).to_csv("new.csv", index=False)
    assert message in run("predict m new.csv --out p.csv --allow-drift").err


def test_skipped_rows_are_said(run, folder):
    header, *rows = Path("test.csv").read_text().splitlines()
    dashes = ",".join("-" * len(header.split(",")))
    assert "warning" not in run("predict m test.csv --out clean.csv").err
    Path("gaps.csv").write_text("\n".join([header, dashes, *rows[:3], ",,", "", *rows[3:], "", ""]))
    said = run("predict m gaps.csv --out p.csv").err
    assert "skipped 2 rows with no data, first at line 6" in said and "gaps.csv:2: " in said
    assert Path("p.csv").read_text() == Path("clean.csv").read_text()


@pytest.mark.slow
def test_a_header_in_another_case(run, folder):
    animals(30, seed=1).rename(columns=str.upper).to_csv("upper.csv", index=False)
    for command in ("evaluate m", "suggest m", "rules check a.rules --data"):
        assert run(f"{command} upper.csv").out == run(f"{command} test.csv").out
    assert "30 labelled" in run(f"fit upper.csv --rules a.rules --ignore id {QUICK}").out


def test_predict_skips_the_values_that_fit_skips(run, folder):
    table = animals(30, seed=1).astype(object)
    table.loc[3, "kind"] = "dragon"
    table.to_csv("t.csv", index=False)
    run("predict m t.csv --out p.csv", status=2)
    assert "row 4" in run("predict m t.csv --out p.csv --skip-invalid").err
    assert (text_table("p.csv")[LABELS] != "").all(axis=None)


def test_dates_are_exported(run, tmp_path):
    random = np.random.default_rng(0)
    seconds = np.append(random.integers(-(10**8), 10**8, 59).astype(float), np.nan)
    table = pd.DataFrame({"when": pd.to_datetime(seconds, unit="s"), "y": np.arange(60) % 2})
    table.to_csv("t.csv", index=False)
    run(f"fit t.csv --labels y {QUICK}")
    assert "seconds since 1970" in run("export m --out m.onnx").out
    (logits,) = onnxruntime.InferenceSession("m.onnx").run(["logits"], {"when": seconds})
    np.testing.assert_allclose(logits, sp.load("m").logits(table), atol=1e-6)


def test_serial_dates_are_dates_and_totals_are_left_out(run):
    table = pd.DataFrame({"order_date": 45_000 + np.arange(30) % 7, "x": 1.5, "y": [0, 1] * 15})
    table.to_csv("t.csv", index=False)
    assert "dates: order_date" in run(f"fit t.csv --labels y {QUICK}").out
    pd.concat([table, table.sum().to_frame().T]).drop(columns="y").to_csv("t.csv", index=False)
    assert "row 31 (line 32): this is a row of totals" in run("predict m t.csv --out p").err
