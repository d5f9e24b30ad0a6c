"""Cross-validation splits for scikit-learn that hold out only rows with a label."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length

from semiprior.data import labels
from semiprior.data.intake import group_numbers
from semiprior.errors import DataError, counted
from semiprior.io.cells import text_of
from semiprior.logic.core.encoding import cell_texts
from semiprior.priors.prior import Prior
from semiprior.rules import Rules

# By whether there are classes to spread, and groups to keep together.
_KINDS = {
    (False, False): model_selection.KFold,
    (True, False): model_selection.StratifiedKFold,
    (False, True): model_selection.GroupKFold,
    (True, True): model_selection.StratifiedGroupKFold,
}


def innermost(model: Any) -> Any:
    """The estimator that reads `y`, inside any pipelines and searches."""
    if isinstance(model, Pipeline):
        return innermost(model[-1])
    if hasattr(model, "scoring") and hasattr(model, "estimator"):
        return innermost(getattr(model, "best_estimator_", model.estimator))
    return model


def known_labels(model: Any, y: Any) -> pd.DataFrame:
    """`y` with a column for each label, and a missing value wherever the model sees no label."""
    model = innermost(model)
    if is_regressor(model):  # to which −1 is a number like any other
        return pd.DataFrame(y).astype("Float64").rename(columns=str)
    y = model.form_.unlisted(y) if hasattr(model, "form_") else y
    frame = labels.label_frame(y, _rules_of(model), _names_of(model))
    given = getattr(model, "unknown", None)
    marks = {"", *map(text_of, [] if given is None else np.ravel(np.array(given, object)))}
    return frame.apply(lambda cells: cells.astype(object).mask(_is_among(cells, marks), None))


def _is_among(cells: pd.Series, marks: set[str]) -> np.ndarray:
    codes, texts = cell_texts(cells)
    return np.array([text in marks for text in texts])[codes]


def _rules_of(model: Any) -> Rules | None:
    if hasattr(model, "rules_"):
        return model.rules_
    rules, method = getattr(model, "rules", None), getattr(model, "method", None)
    if rules is None:
        return method.rules if isinstance(method, Prior) else None
    return rules if isinstance(rules, Rules) else Rules.load(rules)


def _names_of(model: Any) -> list[str] | None:
    return list(model.form_.spellings) if hasattr(model, "form_") else None


class LabelledKFold(model_selection.BaseCrossValidator):
    """A `cv` that holds out each row with a label once, and always trains on the unlabelled ones.

    One label's classes are spread evenly over the folds. Given `groups`, no fold trains on a row,
    labelled or not, that shares a group with one that it holds out.

    Args:
        model: The estimator or pipeline to be judged. It settles what "no label" looks like: −1
            does, unless its rules declare that value or it is a regressor.
        n_splits, shuffle, random_state: As for scikit-learn's `KFold`.

    >>> from semiprior import SemiSupervisedClassifier
    >>> y = ["cat", "cat", None, "dog", "dog"]
    >>> folds = LabelledKFold(SemiSupervisedClassifier(), 2)
    >>> [(train.tolist(), test.tolist()) for train, test in folds.split(y, y)]
    [([1, 2, 4], [0, 3]), ([0, 2, 3], [1, 4])]
    """

    # Under scikit-learn's metadata routing, this asks for the groups.
    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(
        self, model: Any, n_splits: int = 5, *, shuffle: bool = False, random_state: Any = None
    ) -> None:
        if not hasattr(model, "fit"):
            raise TypeError(
                f"the model comes first, as in LabelledKFold(model, 5), but got {model!r}."
            )
        self.model = model
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions of each fold's training rows, and of its held-out ones."""
        known = known_labels(self.model, y)
        check_consistent_length(X, known)
        labelled = np.flatnonzero(known.notna().any(axis=1))
        numbers = group_numbers(groups, len(known))
        group_of = np.arange(len(known)) if numbers is None else numbers.numpy()
        if (count := len(np.unique(group_of[labelled]))) < self.n_splits:
            raise DataError(
                f"y has labels in only {counted(count, 'row' if groups is None else 'group')}, "
                f"too few for {self.n_splits} folds. Lower `n_splits`, or label more."
            )
        classes = self._classes(known.iloc[labelled])
        folds = _KINDS[classes is not None, groups is not None](
            self.n_splits, shuffle=self.shuffle, random_state=self.random_state
        )
        their_groups = None if groups is None else group_of[labelled]
        for _, held in folds.split(labelled, classes, their_groups):
            yield np.flatnonzero(~np.isin(group_of, group_of[labelled[held]])), labelled[held]

    def _classes(self, known: pd.DataFrame) -> np.ndarray | None:
        """Each row's class, if there is one label and some class can be in every fold."""
        if not is_classifier(self.model) or known.shape[1] > 1:
            return None
        codes, texts = cell_texts(known.iloc[:, 0])
        classes = np.unique(texts, return_inverse=True)[1][codes]
        return classes if np.bincount(classes).max() >= self.n_splits else None
