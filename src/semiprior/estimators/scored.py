"""A fitted model as scikit-learn's metrics need it: some of its labels, in plain arrays."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from semiprior.errors import DataError
from semiprior.io.cells import text_of, values_found
from semiprior.logic.core.columns import Column


class _Scored(BaseEstimator):
    """`places` are the positions of the scored labels among the model's."""

    def __init__(self, model: Any, places: list[int]) -> None:
        self.model = model
        self.places = places

    def _predicted(self, X: Any) -> pd.DataFrame:
        return pd.DataFrame(self.model.predict(X)).iloc[:, self.places]


class ScoredNumbers(RegressorMixin, _Scored):
    def truth(self, known: pd.DataFrame) -> np.ndarray:
        return known.to_numpy(np.float64)

    def predict(self, X: Any) -> np.ndarray:
        return self.truth(self._predicted(X))


class ScoredClasses(ClassifierMixin, _Scored):
    """One label keeps its classes. Several become 0s and 1s, with 1 for the later class."""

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
