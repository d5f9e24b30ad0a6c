import numpy as np
import pandas as pd
import pytest

import semiprior as sp

pytestmark = pytest.mark.usefixtures("small_regressors")

X = np.random.default_rng(0).uniform(-1, 1, (200, 1))


@pytest.mark.slow
def test_outputs_come_back_like_y_and_survive_saving(tmp_path):
    truth = pd.DataFrame({"twice": 2 * X[:, 0] + 100, "less": -X[:, 0]})
    y = truth.mask(np.arange(200)[:, None] >= [60, 40])
    model = sp.SemiSupervisedRegressor(steps=150, random_state=0).fit(X, y)
    assert model.score(X, truth) > 0.95
    model.save(tmp_path / "m")
    pd.testing.assert_frame_equal(sp.load(tmp_path / "m").predict(X), model.predict(X))
    assert model.fit(X, y["less"].to_numpy()).predict(X).shape == (200,)


def test_unpaired_targets_draw_predictions_to_values_that_occur():
    features = np.r_[[[-1.0], [1.0]], X]
    y, sample = np.r_[-1.0, 1.0, np.full(200, np.nan)], np.tile([-1.0, 1.0], 50)
    misses = []
    for weight in (0, 1):
        model = sp.SemiSupervisedRegressor(weight, steps=200, random_state=0)
        misses.append(np.abs(np.abs(model.fit(features, y, sample).predict(X)) - 1).mean())
    assert misses[1] < misses[0] / 2


def test_no_labelled_row():
    with pytest.raises(sp.DataError, match="no row is labelled"):
        sp.SemiSupervisedRegressor().fit(X, np.full(200, np.nan))


def quick(**settings):
    return sp.SemiSupervisedRegressor(steps=60, random_state=0, **settings)


@pytest.mark.slow
def test_a_change_of_one_targets_unit_changes_nothing_else():
    y = np.where(np.arange(200)[:, None] < [60, 40], np.c_[X, X**2 - 0.3], np.nan)
    units = np.array([1e6, 1e-4])
    plain, scaled = quick().fit(X, y).predict(X), quick().fit(X, (y + 3) * units).predict(X)
    np.testing.assert_allclose(scaled / units - 3, plain, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("shared_rows", [0, 2])
def test_targets_that_are_seldom_known_together_are_each_learnt(shared_rows):
    truth = pd.DataFrame({"wage": 5e4 + 1e4 * X[:, 0], "share": 0.02 - 0.01 * X[:, 0], "fee": 0.5})
    y = truth.copy()
    y.loc[40 + shared_rows :, "wage"] = y.loc[:39, "share"] = y.loc[80:] = np.nan
    model = quick().fit(X, y)
    errors = (model.predict(X) - truth).abs().mean()
    assert errors.wage < 600 and errors.share < 0.0006 and errors.fee == 0
    assert model.score(X, y) > 0.95


@pytest.mark.slow
def test_amounts_written_as_text_are_targets():
    amounts = pd.Series((5000 + 1000 * X[:, 0]).round()).where(np.arange(200) < 50)
    texts = amounts.map("${:,.0f}".format, na_action="ignore")
    np.testing.assert_allclose(quick().fit(X, texts).predict(X), quick().fit(X, amounts).predict(X))


@pytest.mark.parametrize(
    ("cell", "message"), [(np.inf, "finite"), ("inf", "`b`"), (np.nan, "no row is labelled in `b`")]
)
def test_a_target_that_cannot_be_learnt_is_refused(cell, message):
    with pytest.raises(sp.DataError, match=message):
        quick().fit(X, pd.DataFrame({"a": X[:, 0], "b": cell}))


@pytest.mark.slow
def test_a_target_that_was_always_positive_stays_so_far_from_the_rows():
    model = sp.SemiSupervisedRegressor(steps=5, random_state=0).fit(X[:40], 1.01 + X[:40, 0])
    assert model.predict([[-9.0]]) == 0 and model.predict([[9.0]]) > 2
    assert model.predict_interval([[-1.0]])[0] >= 0


@pytest.mark.slow
def test_a_leak_is_named_and_rows_that_lack_it_are_refused():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(80, 3)), columns=["a", "b", "refund"])
    model = sp.SemiSupervisedRegressor(steps=5, random_state=0).fit(table, 3 * table.refund)
    assert model.verdict_.carriers == ["refund"] and model.verdict_.without_carriers < 0.2
    with pytest.raises(sp.DataError, match="leans on `refund`"), pytest.warns(match="refund"):
        model.predict(table.assign(refund=np.nan))


@pytest.mark.slow
def test_text_and_labels_from_another_table_are_learnt_from(words_alone):
    random = np.random.default_rng(0)
    tones = random.choice(["bad", "fine", "great"], 90)
    notes = [f"{tone} {random.choice(['film', 'book', 'play'])}" for tone in tones]
    table = pd.DataFrame({"item": range(90), "note": notes})
    change = pd.Series(tones).map({"bad": -1, "fine": 0, "great": 1})  # −1 is no mark here
    model = sp.SemiSupervisedRegressor(text="note", key="item", steps=5, random_state=0)
    model.fit(table, labels_from=table[["item"]].assign(change=change)[:50])
    assert model.row_counts_ == (50, 0, 40) and model.score(table, change) > 0.9
