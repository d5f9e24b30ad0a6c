import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import is_regressor
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import semiprior as sp

# scikit-learn's own forests and boosting fail these too.
AS_FOR_FORESTS = {
    f"check_sample_weight_equivalence_on_{form}_data": "a weight does not repeat a random draw"
    for form in ("dense", "sparse")
}


@pytest.mark.slow
@parametrize_with_checks(
    [
        sp.SemiSupervisedClassifier(method="supervised", steps=60),
        sp.SemiSupervisedRegressor(steps=40),
        sp.GenerativeClassifier(),
    ],
    expected_failed_checks=lambda estimator: AS_FOR_FORESTS if is_regressor(estimator) else {},
)
@pytest.mark.usefixtures("small_regressors")
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, scipy.sparse.csr_array])
def test_model_selection_scores_only_the_labelled_rows(form):
    features, classes = make_blobs(90, centers=[[0, 8], [8, 0], [-8, -8]], random_state=0)
    few = np.where(np.arange(90) < 30, classes, -1)
    model = sp.SemiSupervisedClassifier(method="recipe", steps=40, random_state=0)
    pipeline = make_pipeline(MaxAbsScaler(), model)
    assert cross_val_score(pipeline, form(features), few, cv=2).tolist() == [1, 1]
    search = GridSearchCV(model, {"method": ["supervised", "entropy"]}, cv=2)
    assert search.fit(form(features), few).predict(form(features)).tolist() == classes.tolist()


def test_a_search_with_several_scorers_weighs_their_rows():
    import numpy as np
    from sklearn.dummy import DummyClassifier
    from sklearn.model_selection import GridSearchCV

    y, weights, rows = np.array([0, 0, 1, -1]), [1, 1, 6, 1], np.arange(4)
    scorers = {name: sp.LabelledScorer(name) for name in ("accuracy", "f1")}
    model = DummyClassifier(strategy="constant", constant=0)
    search = GridSearchCV(model, {}, scoring=scorers, refit=False, cv=[(rows[:3], rows)])
    search.fit(np.zeros((4, 1)), y, sample_weight=np.array(weights))
    assert search.cv_results_["mean_test_accuracy"].tolist() == [0.25]
