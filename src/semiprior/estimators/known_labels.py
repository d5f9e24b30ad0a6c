"""Which cells of `y` a model takes as known, for scikit-learn's tools of model selection."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline

from semiprior.data import labels
from semiprior.io.cells import text_of
from semiprior.logic.core.encoding import cell_texts
from semiprior.priors.prior import Prior
from semiprior.rules import Rules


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
