"""`drift` names what has changed, and is quiet otherwise."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import semiprior as sp
from semiprior.drift.two_sample import ProportionTests
from semiprior.tasks.monitoring import drift_of
from tests.customers import customers, quickly_fitted

STORED = Path(__file__).parent.parent / "stored"


def shifted(drift):
    return [change.name for change in [*drift.columns, *drift.together] if change.shifted]


@pytest.mark.parametrize("rows", [1, 30, 1000])
def test_it_is_quiet_on_fresh_rows_with_later_dates(model, rows):
    assert (
        sum(model.drift(customers(rows, seed, "2031-01-01")).shifted for seed in range(1, 21)) <= 1
    )


@pytest.mark.slow
def test_it_is_quiet_among_many_columns_and_few_training_rows():
    X = np.random.default_rng(0).normal(size=(2060, 1500))
    assert not quickly_fitted(X[:60]).drift(X[60:]).shifted


def test_it_is_quiet_on_a_category_with_many_rare_values():
    codes = pd.DataFrame({"code": np.random.default_rng(0).integers(0, 900, 8000)}).map(
        "c{}".format
    )
    assert not quickly_fitted(codes[:3000]).drift(codes[3000:]).shifted


def test_a_tiny_change_is_no_alarm_however_sure():
    random = np.random.default_rng(0)
    model = quickly_fitted(random.normal(size=(12_000, 1)))
    drift = model.drift(random.normal(0.08, size=(200_000, 1)))
    assert drift.columns[0].p_value < 0.01 and not drift.shifted


def test_a_number_in_another_unit_is_named_with_its_true_mean(model):
    rows = customers(300, 1)
    first = model.drift(rows.assign(age=12 * rows.age)).columns[0]
    assert (first.name, first.shifted) == ("age", True)
    assert float(first.change.split()[3].rstrip(";")) == pytest.approx(
        12 * rows.age.mean(), abs=0.5
    )


@pytest.mark.parametrize("name", ["age", "spent", "town", "seen"])
def test_more_gaps(model, name):
    rows = customers(500, 1)
    rows[name] = rows[name].mask(rows.index % 4 == 0)
    first = model.drift(rows).columns[0]
    assert (first.name, first.shifted) == (name, True) and "gaps" in first.change


def test_a_new_category(model):
    rows = customers(500, 1)
    rows.loc[:49, "town"] = "Zug"
    assert model.drift(rows).columns[0].change.endswith("new or rare values: 0% → 10%")


def test_columns_that_come_apart_or_together(model):
    rows = customers(500, 1)
    apart = model.drift(rows.assign(weight=rows.weight.to_numpy()[::-1]))
    assert apart.shifted and set(shifted(apart)) == {"height and weight", "whole rows"}
    together = rows.sort_values("height").assign(age=np.sort(rows.age))
    assert "age and height" in shifted(model.drift(together))


def test_times_of_day_count_and_dates_alone_never_shift():
    def times(hours):
        return pd.DataFrame({"at": [f"{hour:02}:30" for hour in np.resize(hours, 200)]})

    assert quickly_fitted(times(range(8, 18))).drift(times(range(15, 23))).shifted
    assert not quickly_fitted(customers(200)[["seen"]]).drift(customers(200, 1, "2040")).shifted


def test_shares_are_those_of_the_predictions(model):
    rows = customers(400, 1).query("age > 40")
    share = model.drift(rows).shares[model.rules_.labels[0]]["old"]
    assert share.predicted == pytest.approx((model.predict(rows) == "old").mean())
    assert share.training == pytest.approx((model.predict(customers(2000)) == "old").mean())


def test_shares_obey_rules_with_inputs_and_heed_rules_of_thumb():
    text = "input age number\ninput height number\nlabel senior\nlabel tall\n"
    text += "senior <-> age > 60\nsoft: height > 175 -> tall\nsoft: height < 170 -> not tall"
    model = sp.SemiSupervisedClassifier(sp.Rules.parse(text), "supervised", steps=5, random_state=0)
    rows = customers(200, 1)
    shares = model.fit(customers(200)).drift(rows).shares
    assert [*shares["senior"].values()][1].predicted == pytest.approx((rows.age > 60).mean())
    tall = model.predictions(rows).label_states[:, 1].mean()
    assert [*shares["tall"].values()][1].predicted == pytest.approx(tall)


def test_batches_give_what_the_whole_does(model):
    rows = customers(300, 1).query("age > 40")
    batches = map(model.monitored, [rows[:1], rows[1:70], rows[70:]])
    assert drift_of(model.model_, batches) == model.drift(rows)


@pytest.mark.parametrize(
    "counts", [(50, 100, 80, 100), (0, 5000, 4, 100), (3, 20, 900, 1000), (500, 5000, 25, 100)]
)
def test_p_values_are_near_fishers(counts):
    old, old_rows, new, rows = counts
    exact = fisher_exact([[old, old_rows - old], [new, rows - new]]).pvalue
    found = ProportionTests.of(np.array([old]), old_rows, np.array([new]), rows).p_values[0]
    assert exact / 2 < found < exact**0.75


def arrays_in(part):
    if isinstance(part, dict | list):
        return [
            a
            for each in (part.values() if isinstance(part, dict) else part)
            for a in arrays_in(each)
        ]
    return [part] if isinstance(part, np.ndarray) else []


def test_the_summary_holds_no_rows_numbers_nor_a_lone_rows_direction():
    X = np.random.default_rng(0).normal(size=(60, 40))
    X[:2] *= 30
    X[3:, 0] = np.nan
    model = quickly_fitted(X)
    summary, encoded = model.model_.summary, model.encoded(X).numpy()
    cells = np.delete(encoded, 1, axis=1)  # without the mark of gaps
    assert not np.isin(
        cells[:3, 0], np.concatenate([a.ravel() for a in arrays_in(asdict(summary))])
    ).any()
    rows = ((cells - summary.scales.mean) / summary.scales.scale)[:, 1:]
    kept = np.vstack([summary.facts.cuts, summary.novelty.norms.tails])[:, 1:]
    assert np.abs(rows[:, np.newaxis] - kept).min() > 0
    rows = rows.clip(-4, 4) / np.linalg.norm(rows.clip(-4, 4), axis=1, keepdims=True)
    for clusters in (summary.novelty.norms.whole, summary.novelty.norms.parts):
        directions = np.vstack([clusters.centres, clusters.axes.T])[:, 1:40]
        cosines = directions @ rows.T / np.linalg.norm(directions, axis=1, keepdims=True)
        assert np.abs(cosines).max() < 0.9


def test_without_a_summary_it_says_to_fit_again(run):
    with pytest.raises(sp.SemipriorError, match="Fit it again"):
        quickly_fitted(customers(19)).unfamiliar(customers(5))
    rows = pd.DataFrame(json.loads((STORED / "classifier-1.json").read_text())["rows"])
    rows.to_csv("rows.csv", index=False)
    assert "Fit it again" in run(["drift", str(STORED / "classifier-1.model"), "rows.csv"], 2).err


def test_no_rows_are_refused(model):
    with pytest.raises(sp.DataError, match="no row"):
        model.drift(customers(5)[:0])


def test_the_commands(model, run):
    model.save("m")
    rows = customers(600, 1).query("age > 45")
    rows.to_csv("old.csv", index=False)
    found = json.loads(run("drift m old.csv --json").out)
    assert found["shifted"] is True and found["columns"][0]["name"] == "age"
    assert found["rows"] == len(rows)
    assert run("drift m old.csv").out.splitlines()[1].split()[:2] == ["age", "mean"]

    run("predict m old.csv --out plain.csv")
    run("predict m old.csv --out more.csv --unfamiliar")
    more = pd.read_csv("more.csv")
    np.testing.assert_allclose(more.pop("unfamiliar"), model.unfamiliar(rows), atol=1e-5)
    assert more.equals(pd.read_csv("plain.csv"))
