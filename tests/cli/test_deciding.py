"""A rare outcome from the command line: costs, metrics, promises and the next labels."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import metrics

import semiprior as sp
from semiprior.cli.app import main

pytestmark = pytest.mark.slow

RULES = "label fraud, alert\ninput amount number\nfraud -> alert\nalert -> fraud or amount >= 0\n"
COSTS = "label,truth,predicted,cost\nfraud,yes,no,9\nfraud,no,yes,1\n"


def claims(rows, seed):
    random = np.random.default_rng(seed)
    amount, age = random.normal(size=(2, rows)).round(3)
    fraud = random.random(rows) < 1 / (1 + np.exp(3 - 2 * amount * np.sign(age)))
    return pd.DataFrame(
        {"amount": amount, "age": age, "fraud": 1 * fraud, "alert": 1 * (fraud | (amount > 1))}
    )


@pytest.fixture(scope="module")
def costed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("costed")
    (folder / "r.rules").write_text(RULES)
    (folder / "costs.csv").write_text(COSTS)
    claims(500, 0).assign(weight=1.5, day=range(500)).to_csv(folder / "t.csv", index=False)
    claims(2000, 1).to_csv(folder / "test.csv", index=False)
    claims(2000, 1)[["amount", "age"]].to_csv(folder / "new.csv", index=False)
    line = "fit t.csv --rules r.rules --costs costs.csv --row-weights weight --time day"
    line += " --steps 40 --out m --report r.html"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="0"):
        patch.chdir(folder)
        main(line.split())
    return folder


@pytest.fixture
def here(costed, tmp_path, run):
    shutil.copytree(costed, tmp_path, dirs_exist_ok=True)


def test_costs_set_the_decisions_the_verdict_and_the_scores(run, here):
    run("predict m new.csv --out p.csv --probabilities")
    found, truth, model = pd.read_csv("p.csv"), claims(2000, 1), sp.load("m")
    assert (found.fraud == (found["P(fraud)"] > 0.1)).all()
    assert model.rules_.holds(found.assign(amount=truth.amount)).all()
    scores = json.loads(run("evaluate m test.csv --json").out)["metrics"]
    cost = np.mean(9 * (truth.fraud > found.fraud) + (truth.fraud < found.fraud))
    aucs = [metrics.roc_auc_score(truth[name], found[f"P({name})"]) for name in ("fraud", "alert")]
    assert scores["cost"] == pytest.approx(cost) and scores["auc"] == pytest.approx(
        np.mean(aucs), abs=1e-3
    )
    assert set(scores) > {"accuracy", "balanced", "f1", "average-precision", "log-loss"}
    verdict = model.verdict_
    assert verdict.estimate == pytest.approx(cost, abs=2.5 * verdict.estimate_error)
    assert verdict.commonest > verdict.estimate and model.score(truth, truth) == pytest.approx(
        -cost
    )
    assert "Estimated cost of a row" in str(verdict) and "`fraud = 1`" in verdict.of_rare_value
    assert run("evaluate m test.csv").out.startswith("Cost of a row: ")
    assert ">Cost<" in Path("r.html").read_text()


def test_the_export_decides_by_the_costs_too(run, here):
    run("export m --out m.onnx")
    rows = claims(300, 2)[["amount", "age"]]
    feeds = {name: cells.to_numpy() for name, cells in rows.items()}
    *labels, confidence = onnxruntime.InferenceSession("m.onnx").run(
        ["fraud", "alert", "confidence"], feeds
    )
    own = sp.load("m").predictions(rows)
    assert np.transpose(labels).tolist() == own.labels.astype(int).values.tolist()
    np.testing.assert_allclose(confidence, own.confidence, atol=1e-6)


def test_promises_hold_on_new_rows(run, here):
    run("predict m new.csv --out p.csv --coverage 0.9 --max-error 0.2")
    found, truth = pd.read_csv("p.csv", dtype=str), claims(2000, 1).astype(str)
    assert list(found) == ["fraud", "alert", "confidence", "set(fraud)", "set(alert)"]
    holds = [
        [t in s.split("|") for t, s in zip(truth[n], found[f"set({n})"], strict=True)]
        for n in ("fraud", "alert")
    ]
    assert 0.9 <= np.all(holds, axis=0).mean() < 0.98
    filled = found.fraud.notna()
    wrong = (found[["fraud", "alert"]] != truth[["fraud", "alert"]]).any(axis=1)
    assert 0.3 < filled.mean() < 1 and wrong[filled].mean() <= 0.2
    assert (
        "at least 4,603 held-out rows"
        in run("predict m new.csv --out p.csv --coverage 0.999", status=2).err
    )


def test_a_model_with_no_held_out_rows_promises_nothing(run, folder):
    assert "`auto`" in run("predict m test.csv --out p.csv --max-error 0.1", status=2).err


def test_suggestions_start_from_nothing(run):
    random = np.random.default_rng(0)
    kinds = np.repeat(range(6), [150, 30, 30, 30, 30, 30])
    table = pd.DataFrame(9 * np.eye(6)[kinds] + random.normal(size=(300, 6))).add_prefix("x")
    table.assign(kind=None).to_csv("t.csv", index=False)
    first = [
        each["row"] - 1 for each in json.loads(run("suggest t.csv --count 6 --json").out)["label"]
    ]
    assert sorted(kinds[first]) == list(range(6))


def test_suggestions_lie_where_the_costs_make_the_answer_close(run, here):
    rows = [
        each["row"] - 1
        for each in json.loads(run("suggest m new.csv --count 30 --json").out)["label"]
    ]
    chances = sp.load("m").predict_proba(claims(2000, 1))[0][:, 1]
    assert np.median(np.abs(chances[rows] - 0.1)) < np.median(np.abs(chances[rows] - 0.5))
