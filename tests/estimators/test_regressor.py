import numpy as np
import pandas as pd
import pytest

import semiprior as sp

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
    y = np.where(np.arange(200)[:, None] < [60, 40], np.c_[X, X**2], np.nan)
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
