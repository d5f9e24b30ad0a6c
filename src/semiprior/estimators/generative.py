"""The classical generative counterpart of the paper's model, as an estimator."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from semiprior.data import labels
from semiprior.data.label_arrays import as_labels
from semiprior.data.label_checks import check_classes
from semiprior.errors import DataError
from semiprior.learners.gaussian import Covariance, fit_mixture
from semiprior.logic.core.columns import UNKNOWN


class GenerativeClassifier(ClassifierMixin, BaseEstimator):
    """Eq. 1: a Gaussian for each class, fitted by EM to labelled and unlabelled rows.

    Args:
        covariance: `tied` between the classes, or each class's own, `full` or `diagonal`.
        floor: The least variance in any direction, with the features standardised.
        max_iter: The most steps of EM.
        tol: EM stops when a step adds less than this to a row's mean log-likelihood.

    Attributes:
        weights_, means_, covariances_: The mixture, in the order of `classes_`.
        log_likelihoods_: Eq. 1's log-likelihood after each step. It never falls.
    """

    def __init__(
        self,
        covariance: Covariance = "tied",
        floor: float = 0.01,
        max_iter: int = 100,
        tol: float = 1e-5,
    ) -> None:
        self.covariance = covariance
        self.floor = floor
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: Any, y: Any) -> Self:
        """X is numeric and has no gaps. In `y`, NaN, None or −1 is unknown."""
        if self.covariance not in ("tied", "full", "diagonal") or not self.floor > 0:
            raise ValueError("`covariance` is tied, full or diagonal, and `floor` is positive.")
        features = validate_data(self, X, dtype=np.float64)
        column = column_or_1d(np.asarray(as_labels(y), object), warn=True)
        given = labels.label_frame(column, None, None)
        if given.shape != (len(features), 1):
            raise DataError(f"y must have one class for each of X's {len(features)} rows.")
        check_classes(given, is_told=False)
        rules = labels.rules_without_constraints(given)
        known = rules.encode(given)
        (spellings,) = labels.label_form("vector", rules, given).spellings.values()
        seen = sorted(set(known[:, 0]) - {UNKNOWN}, key=lambda state: spellings[state])
        self.classes_ = np.array([spellings[state] for state in seen])

        centre, scale = features.mean(axis=0), features.std(axis=0)
        scale[scale < 1e-12 * np.abs(centre) + 1e-300] = 1
        allowed = (known == UNKNOWN) | (known == seen)
        mixture, history = fit_mixture(
            (features - centre) / scale,
            allowed,
            self.covariance,
            self.floor,
            self.max_iter,
            self.tol,
        )
        self._standard = (centre, scale, mixture)
        self.weights_, self.means_ = mixture.weights, mixture.means * scale + centre
        self.covariances_ = mixture.covariances * np.outer(scale, scale)
        self.log_likelihoods_ = np.array(history) - len(features) * np.log(scale).sum()
        self.n_iter_ = len(history)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "weights_")
        features = validate_data(self, X, dtype=np.float64, reset=False)
        centre, scale, mixture = self._standard
        return softmax(mixture.log_joint((features - centre) / scale), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
