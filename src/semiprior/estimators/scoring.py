"""scikit-learn's metrics, on the rows that have labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing, check_consistent_length

from semiprior.errors import DataError, did_you_mean
from semiprior.estimators.known_labels import innermost, known_labels
from semiprior.estimators.scored import ScoredClasses, ScoredNumbers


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
