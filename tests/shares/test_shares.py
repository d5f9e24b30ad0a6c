"""`shares` as a user meets it: which labels it trusts, its groups, and its output."""

import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import semiprior as sp
from semiprior.learners.defaults import default_learners
from tests.animals import LABELS, animals
from tests.persist.test_model_file import STORED


def orders(rows, seed=0, late=0.3):
    random = np.random.default_rng(seed)
    is_late = random.random(rows) < late
    X = pd.DataFrame(random.normal(size=(rows, 2)) + 1.5 * is_late[:, None], columns=["a", "b"])
    X["id"] = [f"order {seed}-{at}" for at in range(rows)]
    X["sent"] = (pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index % 70, "D")).astype(str)
    return X, pd.DataFrame({"state": np.where(is_late, "late", "fine")})


def first(y, count):
    return y.where(pd.Series(np.arange(len(y)) < count), axis=0)


def quick_learners(data, config):
    """Two quick learners stand in for all."""
    return [each for each in default_learners(data, config) if each.name in ("kernel", "linear")]


def fit(X, y, proportions=None, **options):
    options = {"key": "id", "ignore": "sent", "steps": 5, "random_state": 0} | options
    with mock.patch("semiprior.selection.plan.default_learners", quick_learners):
        return sp.SemiSupervisedClassifier(**options).fit(X, y, proportions=proportions)


def late(found):
    return found[found.value == "late"].iloc[0]


X, Y = orders(700)
TRUE = (Y.state == "late").mean()


@pytest.fixture(scope="module")
def model():
    return fit(X, first(Y, 100))


@pytest.mark.slow
def test_trained_rows_get_their_held_out_predictions_in_any_order_and_file(model, run):
    found = late(model.shares(X, first(Y, 100)))
    assert found.basis == "labels and model" and found.low < TRUE < found.high
    with_fresh = model.shares(X.assign(a=X.a + 1e-3), first(Y, 100))
    assert late(with_fresh).share != pytest.approx(found.share, abs=1e-4)

    model.save("m")
    X.join(first(Y, 100)).sample(frac=1, random_state=0).iloc[:, ::-1].to_csv("t.csv", index=False)
    again = late(pd.DataFrame(json.loads(run("shares m t.csv --json").out)["shares"]))
    assert [*again[["share", "low", "high"]]] == pytest.approx([*found[["share", "low", "high"]]])
    assert again.by is None
    assert f"({found.low:.1%} to {found.high:.1%})" in run("shares m t.csv").out
    sp.write_report(model, X, first(Y, 100), "r.html")
    with open("r.html", encoding="utf-8") as page:
        assert f"({found.low:.1%} to {found.high:.1%})" in page.read()


@pytest.mark.slow
def test_new_rows_are_corrected_by_the_confusions_here_and_in_drift(model):
    new, truth = orders(1000, 1, late=0.7)
    found, true = late(model.shares(new)), (truth.state == "late").mean()
    assert found.basis == "confusions" and found.low < true < found.high
    drifted = model.drift(new).shares["state"]["late"]
    assert abs(found.share - true) < abs(drifted.predicted - true)
    assert (drifted.low, drifted.high) == pytest.approx((found.low, found.high), abs=2e-3)


@pytest.mark.slow
def test_only_random_labels_correct_the_model(model, run):
    new, truth = orders(600, 2)
    picked = np.where(new.index < 80, "random", "active")
    sheet = truth.assign(id=new.id, picked=picked)[(new.index < 80) | (truth.state == "late")]
    model.save("m"), new.to_csv("t.csv", index=False), sheet.to_csv("s.csv", index=False)
    found = json.loads(run("shares m t.csv --labels-from s.csv --json").out)["shares"]
    found, true = late(pd.DataFrame(found)), (truth.state == "late").mean()
    assert found.basis == "labels and model" and found.low - 1e-9 <= true < found.high

    only_active = model.shares(new, labels_from=sheet[sheet.picked == "active"])
    assert late(only_active).basis == "confusions"
    with pytest.warns(UserWarning, match="no random sample"):
        assert late(model.shares(new, truth.where(new.a > 1.5, axis=0))).basis == "confusions"


@pytest.mark.slow
def test_the_training_labels_say_nothing_of_rows_that_came_later(model):
    new, truth = orders(700, 3, late=0.45)
    both, labels = pd.concat([X, new]), pd.concat([first(Y, 100), first(truth, 0)])
    with pytest.warns(UserWarning, match="no random sample"):
        found = late(model.shares(both, labels))
    assert found.low < (TRUE + (truth.state == "late").mean()) / 2 < found.high


@pytest.mark.slow
def test_a_value_that_training_never_saw_gets_a_share(model):
    new, truth = orders(500, 4)
    truth[new.index % 10 == 0] = "lost"
    with pytest.warns(UserWarning, match="never predicts"):
        found = model.shares(new, first(truth, 100)).set_index("value")
    assert found.low["lost"] < 0.1 < found.high["lost"] and found.share.sum() == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("by", "period"),
    [("sent", "W"), ("week", "W"), ("sent:month", "M"), ("Month(Sent)", "M"), ("sent:day", "D")],
)
def test_dates_are_grouped_by_period(model, by, period):
    found = model.shares(X, Y, by).query("value == 'late'")
    wanted = (Y.state == "late").groupby(pd.to_datetime(X.sent).dt.to_period(period)).mean()
    assert [*pd.to_datetime(found.by)] == [*wanted.index.start_time]
    assert [*found.share] == [*found.low] == [*found.high] == pytest.approx([*wanted])


@pytest.mark.slow
def test_groups_are_in_order_and_bad_ones_are_refused(model):
    assert [*model.shares(X, by=[10, 9, None, 2] * 175).by.unique()] == ["2", "9", "10", "(empty)"]
    problems = {"a:week": "no dates", "id": "too many", "snet": "`sent`", "sent:decade": "quarter"}
    for by, problem in problems.items():
        with pytest.raises(sp.DataError, match=problem):
            model.shares(X, by=by)


@pytest.mark.slow
def test_labels_picked_by_class_are_no_sample():
    y = Y.where(Y.groupby("state").cumcount() < 50, axis=0)
    model = fit(X, y, {"late": 0.4, "fine": 0.6}, sampling="by-class")
    found = late(model.shares(X, y))
    assert found.basis == "confusions" and found.low < TRUE < found.high < 0.5


@pytest.mark.slow
def test_customers_that_were_labelled_whole_count_once_each():
    at = np.arange(100).repeat(7)
    rows = X.iloc[at, :2].reset_index(drop=True) + X[["a", "b"]] / 50
    rows, y = rows.assign(customer=[f"c{each}" for each in at]), Y.iloc[at].reset_index(drop=True)
    model = fit(rows, first(y, 210), key=None, ignore="customer")
    new = rows.assign(a=rows.a + 0.01)
    found = late(model.shares(new, first(y, 210)))
    assert found.basis == "labels and model"
    assert found.low < (y.state == "late").mean() < found.high
    one_each = late(model.shares(new[::7], first(y, 210)[::7]))
    assert found.high - found.low == pytest.approx(one_each.high - one_each.low, rel=0.25)


@pytest.mark.slow
def test_positives_give_no_interval_until_random_labels_come():
    y = Y.where((Y.state == "late") & (Y.index < 200), axis=0)
    rules = sp.Rules.parse("label state in {fine, late}")
    model = fit(X, y, rules=rules, sampling="positives", method="supervised")
    assert model.shares(X, y)[["low", "high"]].isna().all(axis=None)
    new, truth = orders(500, 5)
    found = late(model.shares(new, labels_from=truth.assign(id=new.id)[:100]))
    assert found.basis == "labels and model"
    assert found.low < (truth.state == "late").mean() < found.high


def test_a_model_with_no_held_out_rows_leaves_it_to_the_labels(run, folder):
    table = animals(90, 15)
    found = pd.DataFrame(json.loads(run("shares m few.csv --json").out)["shares"])
    assert {*found.label} == {*LABELS} and {*found.basis} == {"labels"}
    assert found.groupby("label").share.sum().to_numpy() == pytest.approx(1)
    for each in found.itertuples():
        hits = (table[each.label].dropna() == each.value).sum()
        assert each.share == pytest.approx(hits / table[each.label].count())
    table.drop(columns=LABELS).to_csv("bare.csv", index=False)
    found = json.loads(run("shares m bare.csv --json").out)["shares"]
    assert {(each["low"], each["high"]) for each in found} == {(None, None)}
    assert "No interval" in run("shares m bare.csv").out


def test_an_old_model_may_have_seen_any_label():
    model = sp.load(STORED / "classes-2.model")
    rows = np.random.default_rng(0).normal(size=(20_000, model.n_features_in_))
    y = np.full(len(rows), None)
    y[:10], y[10:40] = model.classes_[:2]
    found = model.shares(rows, y).set_index("value").loc[model.classes_[0]]
    wanted = binomtest(10, 40).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(wanted), abs=1e-3)
