"""From `suggest --out`, through a spreadsheet, back to `fit`."""

import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import semiprior as sp
from tests.sentences import tagged_orders

FIT = "fit t.csv --rules r --steps 10 --out m"


@pytest.fixture
def truth(run):
    points = np.random.default_rng(0).normal(size=(200, 2)).round(4)
    table = pd.DataFrame(points, columns=["u", "v"]).assign(item=[f"{n:04}" for n in range(200)])
    table.to_csv("t.csv", index=False)
    Path("r").write_text('label side in {left, "=right"}')
    return table.assign(side=np.where(table.u > 0, "=right", "left"))


def filled(path):
    sheet = sp.read_table(path)
    sheet["side"] = np.where(sheet.u.astype(float) > 0, "=right", "left")
    sheet.sort_values("v").to_csv(f"{path}.csv", index=False)
    return sheet


@pytest.mark.slow
@pytest.mark.parametrize("key", ["", "--key item"])
def test_two_rounds_of_labelling_give_a_verdict_on_the_random_rows(run, truth, key):
    run(f"suggest t.csv --rules r {key} --count 36 --out a.xlsx")
    book, first = openpyxl.load_workbook("a.xlsx"), filled("a.xlsx")
    (drop_down,) = book.active.data_validations.dataValidation
    assert [*book["choices"].values] == [
        ("left",),
        ("=right",),
    ] and drop_down.formula1 == "choices!$A$1:$A$2"
    assert (
        first.columns[0] == ("item" if key else "row_key")
        and (first.picked == "random").sum() == 12
    )
    assert "may hold labels" in run("suggest t.csv --rules r --out a.xlsx", status=2).err

    run(f"{FIT} {key} --labels-from a.xlsx.csv --method supervised")
    run("suggest m t.csv --labels-from a.xlsx.csv --count 36 --out b.csv")
    second = filled("b.csv")
    assert not set(first.item) & set(second.item)

    truth.drop(columns="side").rename(columns={"v": "w"})[::-1].to_csv("t.csv", index=False)
    said = run(f"{FIT} {key} --labels-from a.xlsx.csv --labels-from b.csv.csv").out
    assert "72 labelled" in said and "on 24 held-out labelled rows" in said
    assert not Path("semiprior-suggested.json").exists()


def test_a_record_of_an_earlier_release_is_still_honoured(run):
    shutil.copy(
        Path(__file__).parents[1] / "stored" / "suggested-1.json", "semiprior-suggested.json"
    )
    table = pd.DataFrame({"x": np.arange(60) ** 2 % 61 + np.arange(60) / 100})
    table.assign(y=(table.x > 30).where(table.index < 30)).to_csv("t.csv", index=False)
    assert "The 5 rows that `suggest` chose" in run("fit t.csv --labels y --steps 5 --out m").out


@pytest.mark.slow
def test_sentences_are_shown_and_tagged_in_a_sheet(run, bert):
    orders = tagged_orders(80).drop_duplicates()
    orders.assign(tags=orders.tags.where(orders.index < 8)).to_csv("t.csv", index=False)
    fit = f"fit t.csv --text text --tags tags --text-model {bert} --method supervised --out m"
    run(fit)
    row = json.loads(run("suggest m t.csv --count 1 --json").out)["label"][0]["row"]
    assert orders.text.iloc[row - 1] in run("suggest m t.csv --count 1").out
    run("suggest m t.csv --count 6 --out s.csv")
    pd.read_csv("s.csv").drop(columns="tags").merge(orders).to_csv("s.csv", index=False)
    assert f"{(orders.index < 8).sum() + 6} labelled" in run(f"{fit} --labels-from s.csv").out
