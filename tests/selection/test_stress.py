"""Leaks and time: the verdict says what the score rests on, and new rows without it are refused."""

import numpy as np
import pandas as pd
import pytest

import semiprior as sp

pytestmark = pytest.mark.slow


def customers(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=["usage", "calls", "noise"])
    leaves = table.usage + table.calls + 1.5 * random.normal(size=rows) > 1.7
    survey = np.where(leaves & (random.random(rows) < 0.95), random.integers(1, 11, rows), np.nan)
    return table.assign(survey=survey, churn=np.where(leaves, "Yes", "No"))


def fitted(table, **options):
    model = sp.SemiSupervisedClassifier(steps=30, random_state=0, **options)
    return model.fit(table.drop(columns="churn"), table[["churn"]])


TRAIN, TEST = customers(400, 0), customers(2000, 1)


@pytest.fixture(scope="module")
def leaky():
    return fitted(TRAIN)


@pytest.fixture(scope="module")
def honest():
    return fitted(TRAIN, ignore="survey")


def test_the_verdict_gives_the_score_without_a_leak(leaky, honest):
    assert leaky.verdict_.estimate > 0.95 and leaky.verdict_.carriers == ["survey"]
    truth = honest.score(TEST, TEST.churn)
    assert leaky.verdict_.without_carriers == pytest.approx(truth, abs=0.05)
    assert "rests on `survey`" in str(leaky.verdict_)


def test_rows_that_lack_the_leak_are_refused(leaky, run):
    current = TEST.assign(survey=np.nan)
    with pytest.raises(sp.DataError, match="leans on `survey`, which these rows lack"):
        leaky.predict(current)
    assert leaky.score(TEST, TEST.churn) > 0.95
    assert len(leaky.predict(current[:5])) == 5

    leaky.save("m")
    current.to_csv("current.csv", index=False)
    assert "`survey`" in run("evaluate m current.csv", status=2).err
    assert "--allow-drift" in run("predict m current.csv --out p.csv", status=2).err
    with pytest.raises(FileNotFoundError):
        pd.read_csv("p.csv")
    run("predict m current.csv --out p.csv --allow-drift")


def test_a_leak_is_found_where_zero_stands_for_empty():
    model = fitted(TRAIN.fillna(0))
    with pytest.raises(sp.DataError, match="`survey`"):
        model.predict(TEST.assign(survey=0.0))


def test_an_empty_column_that_matters_little_stops_nothing(honest):
    with pytest.warns(UserWarning, match="`noise` is empty"):
        assert len(honest.predict(TEST.assign(noise=np.nan))) == len(TEST)


def test_guarantees_are_refused_after_a_large_shift_only(honest, run):
    for harmless in (TEST.assign(usage=TEST.usage + 0.3), TEST.assign(noise=TEST.noise + 2)):
        assert honest.predict_sets(harmless, coverage=0.9).shape == (len(TEST), 1)
    moved = TEST.drop(columns="churn").assign(usage=TEST.usage + 2)
    assert len(honest.predict(moved)) == len(TEST)
    for promise in (
        lambda: honest.predict(moved, max_error=0.2),
        lambda: honest.predict_sets(moved),
    ):
        with pytest.raises(sp.DataError, match=r"no guarantee holds.* in `usage`\."):
            promise()

    honest.save("m")
    moved.to_csv("moved.csv", index=False)
    assert "`usage`" in run("predict m moved.csv --out p.csv --coverage 0.9", status=2).err
    run("predict m moved.csv --out p.csv --coverage 0.9 --allow-drift")


def test_guarantees_rest_on_the_labelled_rows_alone():
    later = TEST.assign(usage=TEST.usage + 2, churn=None)
    with pytest.warns(UserWarning, match="plainly unlike the rest"):
        model = fitted(pd.concat([TRAIN, later]), ignore="survey")
    with pytest.raises(sp.DataError, match="no guarantee holds"):
        model.predict_sets(later)
    assert len(model.predict_sets(TEST)) == len(TEST)


def test_two_classes_get_their_auc_and_a_good_ranker_its_due(honest):
    from sklearn.metrics import roc_auc_score

    verdict = honest.verdict_
    truth = roc_auc_score(TEST.churn, honest.predict_proba(TEST)[:, 1])
    assert abs(verdict.auc - truth) < 2.5 * verdict.auc_error < 0.08
    assert f"AUC {verdict.auc:.3f} ± " in str(verdict)
    assert "rank the rows well" in verdict.warning and "no better" not in str(verdict)


@pytest.mark.parametrize("ignore", [None, "day"])
@pytest.mark.parametrize("turn", [0, 3])
def test_the_forward_score_is_given_where_it_is_clearly_lower(ignore, turn):
    random, time = np.random.default_rng(0), np.linspace(0, 1, 500)
    table = pd.DataFrame(random.normal(size=(500, 2)), columns=["a", "b"])
    table["season"] = (time * 10).astype(int).astype(str) + " of ten"
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta((time * 200).round(), "D")
    angle = turn * (time * 10).astype(int)
    table["churn"] = table.a * np.cos(angle) + table.b * np.sin(angle) > 0
    model = fitted(table, ignore=ignore)
    if not turn:
        assert model.verdict_.forward is None
        return
    assert model.verdict_.forward_by == "day"
    assert model.verdict_.forward < model.verdict_.estimate - 0.1
    with pytest.raises(sp.DataError, match="--time day"):
        model.predict_sets(table.assign(day=table.day + pd.Timedelta(days=300)))


def test_every_warning_of_a_fit_tops_its_report(run, tmp_path):
    table = TRAIN.assign(calls=TRAIN.calls.round(2).astype(object).where(TRAIN.index > 5, "lost"))
    table.to_csv("t.csv", index=False)
    done = run("fit t.csv --labels churn --steps 10 --out m --report r.html")
    top = (tmp_path / "r.html").read_text().split("How good is the model?")[0]
    warnings = [line for line in done.err.splitlines() if line.startswith("warning: ")]
    assert warnings and all(each[9:60].replace("`", "") in top for each in warnings)
    assert "rests on survey" in top
