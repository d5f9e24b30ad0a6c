"""scikit-learn's metrics, on the rows that have labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing, check_consistent_length
from sklearn.utils.metaestimators import available_if

from semiprior.errors import DataError, did_you_mean
from semiprior.estimators.folds import innermost, known_labels
from semiprior.io.cells import text_of, values_found
from semiprior.logic.core.columns import Column


class _LabelView(BaseEstimator):
    """A model seen through the labels at `places` alone, for a scikit-learn scorer."""

    def __init__(self, model: Any, places: list[int]) -> None:
        self.model = model
        self.places = places

    def _predicted(self, X: Any) -> pd.DataFrame:
        return pd.DataFrame(self.model.predict(X)).iloc[:, self.places]


class ScoredNumbers(RegressorMixin, _LabelView):
    """The view of a regressor."""

    def truth(self, known: pd.DataFrame) -> np.ndarray:
        return known.to_numpy(np.float64)

    def predict(self, X: Any) -> np.ndarray:
        return self.truth(self._predicted(X))


class ScoredClasses(ClassifierMixin, _LabelView):
    """The view of a classifier.

    One label keeps its classes. Several become 0s and 1s, with 1 for the later class.
    """

    @property
    def classes_(self) -> Any:
        classes = self._of_places(self.model.classes_)
        return classes[0] if len(classes) == 1 else [np.arange(2)] * len(classes)

    def truth(self, known: pd.DataFrame) -> np.ndarray:
        classes = self._of_places(self.model.classes_)
        if len(classes) == 1:
            return _spelt(known.iloc[:, 0], classes[0])
        columns = []
        for (name, cells), values in zip(known.items(), classes, strict=True):
            spelt = _spelt(cells, values)
            if len(values) != 2 or not np.isin(spelt, values).all():
                raise DataError(
                    f"scikit-learn's metrics take several labels only if each has two values, and "
                    f"`{name}` has not. Score one at a time, with label={name!r}; or leave out "
                    "`scoring`, for the share of rows with every known label right."
                )
            columns.append(spelt == values[1])
        return np.column_stack(columns).astype(int)

    def predict(self, X: Any) -> np.ndarray:
        return self.truth(self._predicted(X))

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        probabilities = self._of_places(self.model.predict_proba(X))
        return probabilities[0] if len(probabilities) == 1 else probabilities

    def _of_places(self, by_label: Any) -> list[np.ndarray]:
        return [by_label[at] for at in self.places] if isinstance(by_label, list) else [by_label]


def _spelt(cells: pd.Series, classes: np.ndarray) -> np.ndarray:
    """As the model spells them, so that 1.0 is 1 and `Yes` is `yes`. Others stay as they are."""
    texts = [text_of(value) for value in classes]
    label = Column(str(cells.name), values_found(texts))
    spellings = {label.position(text): value for text, value in zip(texts, classes, strict=True)}
    spellings.pop(None, None)
    return np.array([spellings.get(label.position(text_of(cell)), cell) for cell in cells])


@dataclass(frozen=True)
class LabelledScorer:
    """A `scoring` for scikit-learn's model selection that leaves out the unlabelled rows.

    Several yes/no labels are scored as scikit-learn's multilabel targets, on the rows that have
    them all.

    Args:
        metric: The name of a scikit-learn metric, such as `f1_macro`, or what `make_scorer` gives.
        label: Of several labels, score only this one, on every row that has it. An array's columns
            are `y0`, `y1`, … unless rules name them.

    >>> from sklearn.dummy import DummyClassifier
    >>> always_cat = DummyClassifier().fit([[0]], ["cat"])
    >>> LabelledScorer("accuracy")(always_cat, [[0], [1], [2]], ["cat", None, "dog"])
    0.5
    """

    metric: str | Callable[..., float]
    label: str | None = None

    def __post_init__(self) -> None:
        get_scorer(self.metric)  # or a misspelt name would show only as NaN, after all the fits

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        known = known_labels(model, y)
        check_consistent_length(X, known, sample_weight)
        names = list(known.columns)
        if hasattr(inner := innermost(model), "form_"):
            names = list(inner.form_.spellings)
        chosen = self._chosen(names)
        rows = np.flatnonzero(known[chosen].notna().all(axis=1))
        if not len(rows):
            raise DataError(
                f"no row has {'a label' if len(chosen) == 1 else 'all its labels'} to score. Split "
                "with `LabelledKFold`, and of several labels name one with `label=`."
            )
        places = [names.index(name) for name in chosen]
        view = (ScoredNumbers if is_regressor(model) else ScoredClasses)(model, places)
        truth = view.truth(known[chosen].iloc[rows])
        weights = {} if sample_weight is None else {"sample_weight": np.take(sample_weight, rows)}
        some = _safe_indexing(X.tocsr() if hasattr(X, "tocsr") else X, rows)
        return float(get_scorer(self.metric)(view, some, truth, **weights))

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this of each scorer in a dictionary."""
        ask = getattr(get_scorer(self.metric), "_accept_sample_weight", None)
        return bool(ask and ask())

    def _chosen(self, names: list[str]) -> list[str]:
        if self.label is None:
            return names
        if (name := str(self.label)) not in names:
            raise DataError(f"no label is called `{name}`.{did_you_mean(name, names)}")
        return [name]
