import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats
from sklearn.datasets import make_blobs

import semiprior as sp


@settings(max_examples=40)
@given(
    st.integers(0, 999),
    st.sampled_from(["tied", "full", "diagonal"]),
    st.integers(2, 4),
    st.integers(1, 5),
)
def test_em_never_lowers_the_likelihood_of_equation_1(seed, covariance, classes, width):
    features, truth = make_blobs(60, width, centers=classes, cluster_std=3, random_state=seed)
    y = np.where(np.arange(60) < 8, truth, -1)
    model = sp.GenerativeClassifier(covariance, tol=0, max_iter=30).fit(features, y)
    assert (np.diff(model.log_likelihoods_) > -1e-8).all()
    parts = zip(model.weights_, model.means_, model.covariances_, strict=True)
    joint = np.stack([w * stats.multivariate_normal(m, c).pdf(features) for w, m, c in parts], 1)
    allowed = (y[:, None] == -1) | (y[:, None] == model.classes_)
    assert model.log_likelihoods_[-1] == pytest.approx(np.log((joint * allowed).sum(1)).sum())
    np.testing.assert_allclose(
        model.predict_proba(features), joint / joint.sum(1)[:, None], atol=1e-9
    )


def test_unlabelled_rows_recover_the_mixture():
    random = np.random.default_rng(0)
    truth = random.random(4000) < 0.7
    features = random.normal(4 * truth, 1.2)[:, None]
    y = [("high" if high else "low") if row < 10 else None for row, high in enumerate(truth)]
    model = sp.GenerativeClassifier().fit(features, y)
    assert model.predict([[5], [-1]]).tolist() == ["high", "low"]
    assert [*model.weights_, *model.means_[:, 0]] == pytest.approx([0.7, 0.3, 4, 0], abs=0.1)
