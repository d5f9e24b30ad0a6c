import numpy as np
import pandas as pd
import pytest

import semiprior as sp

X = np.random.default_rng(0).uniform(-1, 1, (200, 1))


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
