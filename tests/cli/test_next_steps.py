import itertools
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier

import semiprior as sp
from semiprior.io import records
from tests.animals import LABELS, RULES, animals


@pytest.mark.slow
def test_suggest_finds_a_wrong_label_and_the_rows_in_doubt(run, folder):
    table = animals(90, 60)
    table.loc[7, ["kind", "flies"]] = ["bird", "Yes"]  # valid, but its features say None
    table.loc[12, "flies"] = "No"  # breaks a rule
    table.loc[80, ["size", "coat", "weight"]] = [2.0, "fur", 1.0]  # between two kinds
    table.to_csv("t.csv", index=False)
    found = json.loads(run("suggest m t.csv --count 3 --json").out)
    assert [entry["row"] for entry in found["check"][:2]] == [13, 8]
    assert found["check"][1]["predicted"]["kind"] == "None"
    rows = [entry["row"] for entry in found["label"]]
    assert len(set(rows)) == 3 and min(rows) > 60 and 81 in rows
    assert "kind = bird" in run("suggest m t.csv --count 3").out


def test_explain_ranks_valid_labels_and_names_the_overruling_rule(run, folder):
    story = json.loads(run("explain m test.csv --row 1 --json").out)
    assert [each["probability"] for each in story["likeliest"]] == [pytest.approx(1)]

    table = animals(30, 0, seed=1)
    table.loc[0, "flies"] = "No"  # the row is a bird's
    table.to_csv("t.csv", index=False)
    story = json.loads(run("explain m t.csv --row 1 --json").out)
    chances = [each["probability"] for each in story["likeliest"]]
    assert len(chances) == 2 and chances[0] >= chances[1] and sum(chances) == pytest.approx(1)
    assert story["network_alone"]["kind"] == "bird"
    assert "flies <-> kind = bird" in run("explain m t.csv --row 1").out
    assert "no row 31" in run("explain m t.csv --row 31", status=2).err


def test_min_confidence_keeps_the_levels_that_are_sure():
    rules = sp.Rules.parse("label bird\nlabel kind in {owl, hen, cat}\nbird <-> kind != cat")
    predictions = sp.constrain(rules, {"bird": [0.5], "kind": [[0.5, 0.45, 0.05]]})
    sure = predictions.sure_labels(0.9).iloc[0]
    assert sure["bird"] and pd.isna(sure["kind"])


def test_min_confidence_empties_exactly_the_unsure_cells(run, folder):
    table = animals(30, 0, seed=1).assign(size=np.linspace(0, 4, 30), coat="fur", weight=1.0)
    pd.concat([table[:15], animals(15, 0, seed=2)]).to_csv("t.csv", index=False)
    run("predict m t.csv --out p.csv --probabilities --min-confidence 0.8")
    predicted = pd.read_csv("p.csv")
    unsure = (predicted["P(flies)"] - 0.5).abs() < 0.3
    assert 0 < unsure.sum() < 30 and predicted.flies.isna().equals(unsure)


def test_constrain_picks_the_likeliest_valid_product():
    rules = sp.Rules.parse("label a, b, c\na -> b\nnot (b and c)")
    chances = np.random.default_rng(0).random((40, 3))
    valid = np.array([y for y in itertools.product([0, 1], repeat=3) if y[0] <= y[1] <= 1 - y[2]])
    products = np.where(valid, chances[:, None], 1 - chances[:, None]).prod(axis=2)
    predictions = sp.constrain(rules, chances)
    assert (predictions.assignments == valid[products.argmax(1)]).all()
    np.testing.assert_allclose(predictions.confidence, products.max(1) / products.sum(1))


def test_constrain_takes_a_scikit_learn_model_as_it_is():
    table = animals(60)
    model = ExtraTreesClassifier(10, random_state=0).fit(table[["size"]], table[LABELS])
    chances = model.predict_proba(table[["size"]])
    predicted = sp.constrain(sp.Rules.parse(RULES), chances, table[["wet"]], classes=model.classes_)
    assert predicted.against(table)[0].all()


def test_predicting_in_batches_changes_nothing(run, folder, monkeypatch):
    animals(30, 0, seed=1).to_parquet("t.parquet")
    run("predict m t.parquet --out whole.csv --probabilities")
    monkeypatch.setattr(records, "CELLS_AT_ONCE", 1)
    monkeypatch.setattr(records, "FEWEST_ROWS", 7)
    run("predict m t.parquet --out parts.csv --probabilities")
    assert (folder / "parts.csv").read_text() == (folder / "whole.csv").read_text()


def test_an_id_is_left_out_and_copied_to_the_predictions(run, folder):
    said = run("fit few.csv --rules a.rules --out n --method supervised --steps 5").out
    assert "an id, left out and copied to the predictions: id" in said
    run("predict n test.csv --out p.csv")
    assert pd.read_csv("p.csv").id.equals(pd.read_csv("test.csv").id)


def test_a_row_of_totals_is_left_out(run, folder):
    table = animals(90, 45).drop(columns="id")
    table.loc[90, "size"] = table["size"].sum()
    table.to_csv("t.csv", index=False)
    warnings = run("fit t.csv --rules a.rules --out n --method supervised --steps 5").err
    assert "t.csv, row 91 (line 92): this is a row of totals, so it is left out" in warnings


@pytest.mark.slow
def test_compare_shows_every_method(run, folder):
    scores = json.loads(run("compare few.csv --rules a.rules --ignore id --steps 5 --json").out)
    by_name = {each["method"]: each for each in scores}
    assert {"auto", "supervised", "recipe", "entropy", "product", "learned"} <= set(by_name)
    assert by_name["gaussian"]["problem"] and by_name["entropy"]["rows"] == 15
