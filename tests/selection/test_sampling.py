"""Labels that were picked by class, from the positives alone, by a model, or through time."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score, roc_auc_score

import semiprior as sp
from semiprior.selection.positives import _bound
from semiprior.selection.splits import splits_of
from semiprior.training.run import Run
from tests.datasets import read

SHARE = 0.15


def table(rows, seed):
    random = np.random.default_rng(seed)
    truth = random.random(rows) < SHARE
    frame = pd.DataFrame(random.normal(size=(rows, 2)) + 2 * truth[:, None], columns=["a", "b"])
    return frame.assign(banned=~truth & (random.random(rows) < 0.1)), truth


(X, Y), (NEW, TRUTH) = table(3000, 0), table(3000, 1)
RULES = "label buys\ninput banned\nbanned -> not buys\n"


def picked(yes, no):
    rows = np.r_[np.flatnonzero(Y)[:yes], np.flatnonzero(~Y)[:no]]
    return np.where(np.isin(np.arange(len(Y)), rows), Y, np.nan)


def fit(y, rules=None, **settings):
    rules = rules and sp.Rules.parse(rules)
    return sp.SemiSupervisedClassifier(rules, steps=60, random_state=0, **settings).fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize(("rules", "method"), [(None, "auto"), (RULES, "supervised")])
def test_labels_by_class_are_corrected_to_the_unlabelled_rows(rules, method):
    model = fit(picked(45, 45), rules, method=method, sampling="by-class")
    assert model.predict_proba(NEW)[:, 1].mean() == pytest.approx(SHARE, abs=0.05)
    assert "picked by class" in str(model.verdict_)
    if method == "auto":
        assert model.verdict_.commonest == pytest.approx(1 - SHARE, abs=0.06)
        assert model.verdict_.estimate == pytest.approx(model.score(NEW, TRUTH), abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("sampling", "no"), [("by-class", 45), ("positives", 0)])
def test_an_expected_share_takes_the_place_of_the_estimate(sampling, no):
    model = fit(picked(45, no), f"{RULES}expect 30%: buys", method="supervised", sampling=sampling)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.3, abs=0.02)


@pytest.mark.slow
def test_labelling_most_of_the_rare_rows_is_said():
    with pytest.warns(UserWarning, match=r"counting the labelled rows, 1[3-6]\.\d% of the table"):
        fit(picked(300, 100), method="supervised", sampling="by-class")


def test_without_the_flag_such_labels_are_noticed():
    with pytest.raises(sp.DataError, match=r"one class, `y` = `1`.*--sampling positives"):
        fit(picked(45, 0))
    with pytest.warns(UserWarning, match="plainly unlike the rest"):
        assert "--sampling by-class" in str(
            fit(picked(60, 60), method="supervised").verdict_
        ).replace("\n", " ")
    at_random = np.where(np.arange(len(Y)) < 120, Y, np.nan)
    assert not fit(at_random, method="supervised").verdict_.caveats


@pytest.mark.slow
@pytest.mark.parametrize("rules", [None, RULES])
def test_positives_alone(rules):
    model = fit(
        picked(60, 0),
        rules,
        sampling="positives",
        metric="f1",
        method="supervised" if rules else "auto",
    )
    chances, predicted, verdict = model.predict_proba(NEW)[:, 1], model.predict(NEW), model.verdict_
    assert chances.mean() == pytest.approx(SHARE, abs=0.05) and roc_auc_score(TRUTH, chances) > 0.95
    assert verdict.estimate == pytest.approx(
        f1_score(TRUTH, predicted), abs=2 * verdict.estimate_error
    )
    assert verdict.recall == pytest.approx(predicted[TRUTH].mean(), abs=0.15)
    assert "nothing can check the precision" in verdict.caveats[0]
    assert not rules or not predicted[NEW.banned].any()
    with pytest.raises(sp.SemipriorError, match="positives alone"):
        model.predict(NEW, max_error=0.1)


@pytest.mark.slow
def test_positives_of_several_labels_and_of_a_named_value():
    quick = {"sampling": "positives", "method": "supervised"}
    tags = pd.DataFrame({"buys": picked(60, 0), "visits": np.nan})
    model = fit(tags, "label buys, visits\nbuys -> visits", **quick)
    predicted = model.predict(NEW)
    assert model.rules_.holds(predicted).all() and f1_score(TRUTH, predicted.buys) > 0.7
    named = fit(pd.Series(picked(60, 0)).map({1: "buyer"}), **quick)
    assert named.classes_.tolist() == ["buyer", "not buyer"]
    with pytest.raises(sp.DataError, match="--sampling by-class"):
        fit(picked(20, 20), **quick)


def test_folds_by_time_train_on_the_past_alone():
    days = np.random.default_rng(0).integers(0, 30, len(Y))
    dates = (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y")
    data, _ = read(X, picked(50, 100), groups=np.arange(len(Y)) // 2, time=dates)
    splits = splits_of(data, Run(0))
    assert len(splits) == 5 and len(torch.cat([each.held_out for each in splits]).unique()) >= 70
    for each in splits:
        assert days[each.training].max() < days[each.held_out].min()
        assert not np.isin(each.training // 2, each.held_out // 2).any()


@pytest.mark.slow
def test_time_shows_a_model_that_goes_stale():
    """Each stretch of time has a rule of its own."""
    random = np.random.default_rng(0)
    period, sign = np.arange(400) // 20, random.choice([-1, 1], 400)
    frame = pd.DataFrame({"x": sign, "period": period.astype(str)}).astype({"period": "category"})
    y = sign * (-1) ** period > 0
    model = sp.SemiSupervisedClassifier(steps=30, random_state=0)
    assert model.fit(frame, y).verdict_.estimate > 0.9
    assert model.fit(frame, y, time=np.arange(400)).verdict_.estimate < 0.65


@pytest.mark.slow
def test_weights_count_in_learning_and_in_the_verdict():
    rows, weight = slice(700), np.where(Y, 1 / SHARE, 1 / (1 - SHARE))
    blurred = X[["a"]] + np.random.default_rng(2).normal(size=(len(X), 1))
    model = sp.SemiSupervisedClassifier(steps=60, random_state=0)
    model.fit(blurred[rows], Y[rows], sample_weight=weight[rows])
    assert model.predict(blurred)[Y].mean() > 0.6
    assert model.verdict_.commonest == pytest.approx(0.5, abs=0.08)
    assert model.verdict_.estimate == pytest.approx(model.score(blurred, Y, weight), abs=0.045)
    with pytest.raises(sp.DataError, match=r"row 3.*from 0 up"):
        model.fit(X[:5], Y[:5], sample_weight=[1, 1, 1, -1, 1])


@pytest.mark.slow
def test_positives_learn_from_a_rule_of_thumb_what_their_few_rows_cannot_show():
    noise = np.random.default_rng(0).normal(size=(2, len(X), 40))
    train, new = (
        rows.join(pd.DataFrame(more).add_prefix("n"))
        for rows, more in zip((X, NEW), noise, strict=True)
    )

    def auc(rules):
        model = sp.SemiSupervisedClassifier(
            sp.Rules.parse(rules), sampling="positives", steps=30, random_state=0
        )
        model.fit(train[:1000], picked(12, 0)[:1000])
        return roc_auc_score(TRUTH, model.predict_proba(new)[:, 1])

    hints = "input a, b number\nsoft: a > 1.5 and b > 1.5 -> buys\nsoft: a < 0.5 -> not buys\n"
    assert auc(RULES + hints) > auc(RULES) + 0.01


@pytest.mark.slow
def test_positives_can_compare_the_methods_that_need_no_unlabelled_rows():
    model = sp.SemiSupervisedClassifier(sampling="positives", metric="auc", steps=60)
    scores = model.set_params(random_state=0).compare(X, picked(100, 0))
    assert {each.method for each in scores} == {"auto", "supervised"}
    best = roc_auc_score(TRUTH, NEW.a + NEW.b)
    assert all(each.score == pytest.approx(best, abs=0.05) for each in scores)


@pytest.mark.slow
def test_sets_from_positives_cover_both_values():
    sets = fit(picked(150, 0), sampling="positives").predict_sets(NEW, coverage=0.9)
    is_covered = np.array([truth in own for truth, own in zip(TRUTH, sets, strict=True)])
    assert min(is_covered[TRUTH].mean(), is_covered[~TRUTH].mean()) > 0.85
    assert np.mean([len(own) for own in sets]) < 1.3


def test_few_positives_seldom_give_a_bound_far_below_the_share():
    random, bounds = np.random.default_rng(0), []
    for _ in range(100):
        scores = np.r_[random.uniform(0.7, 1, 40), random.random(1000)]
        bounds.append(_bound(torch.tensor(scores), torch.arange(1040) < 40))
    assert np.quantile(bounds, 0.05) > 0.2 and np.median(bounds) == pytest.approx(0.3, abs=0.03)
