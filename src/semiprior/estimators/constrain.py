"""Valid predictions from the probabilities of any model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch

from semiprior.data import intake, labels
from semiprior.decisions.predictions import Predictions, predictions_from
from semiprior.errors import DataError, counted
from semiprior.inference.layout import Layout
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.io.cells import text_of
from semiprior.logic.core.columns import Column
from semiprior.rules import Rules

# A model that is sure of something impossible must still leave a valid label to choose.
_LEAST = 1e-9


@torch_defaults()
def constrain(
    rules: Rules, probabilities: Any, table: pd.DataFrame | None = None, *, classes: Any = None
) -> Predictions:
    """The likeliest valid labels, taking each label's probabilities as independent evidence.

    Args:
        probabilities: For each label an array (rows, values): in a list, as `predict_proba` gives
            them, or by the label's name. A yes/no label may have just the chance of yes, and a
            data frame's titles name its values. Or one array shaped like the logits.
        table: The rows, if the rules have inputs. Labels that it has filled in are kept.
        classes: The model's `classes_`: the value of each column of each array. By default the
            values come in the order that the rules declare.

    >>> rules = Rules.parse("label bird, flies\\nflies -> bird")
    >>> constrain(rules, {"bird": [0.4], "flies": [0.9]}).labels.values.tolist()
    [[True, True]]
    """
    columns = [column for column in rules.theory.declared if column.is_label]
    if classes is not None and len(columns) == 1 and np.ndim(classes[0]) == 0:
        classes = [classes]
    if isinstance(classes, Mapping):
        classes = [classes.get(column.name) for column in columns]
    parts = _by_label(rules, probabilities)
    if len(parts) != len(columns) or len(parts if classes is None else classes) != len(columns):
        raise DataError(f"expected probabilities and classes for {counted(len(columns), 'label')}.")
    chances = [
        _by_value(column, parts[at], None if classes is None else classes[at])
        for at, column in enumerate(columns)
    ]
    table = pd.DataFrame(index=range(len(chances[0]))) if table is None else table
    if any(len(each) != len(table) for each in chances):
        raise DataError(f"expected {counted(len(table), 'row')} of probabilities for each label.")
    scores = torch.from_numpy(np.hstack(chances)).clamp(min=_LEAST).log()
    given = labels.label_frame(table.reindex(columns=rules.outputs), rules)
    form = labels.LabelForm("frame", {name: list(rules.values[name]) for name in rules.outputs})
    logits, frame = Layout(rules.theory.declared).logits(scores), intake.beside(table, given, rules)
    return predictions_from(rules, form, logits, frame, skip=False, decode=True)


def _by_label(rules: Rules, probabilities: Any) -> list[Any]:
    names = rules.labels
    if isinstance(probabilities, Mapping | pd.DataFrame) and set(names) <= set(probabilities):
        return [probabilities[name] for name in names]
    if isinstance(probabilities, Mapping):
        raise DataError(
            f"`{next(n for n in names if n not in probabilities)}` has no probabilities."
        )
    if isinstance(probabilities, list | tuple) and all(np.ndim(p) == 2 for p in probabilities):
        return list(probabilities)
    if len(names) == 1:
        return [probabilities]
    array = np.asarray(probabilities)
    if array.ndim != 2 or array.shape[1] != rules.width:
        raise DataError(f"expected an array for each label, or one of (rows, {rules.width}).")
    return [array[:, span] for span in rules.slices.values()]


def _by_value(column: Column, given: Any, values: Any) -> np.ndarray:
    chances = np.asarray(given, np.float64)
    if values is None and isinstance(given, pd.DataFrame) and given.shape[1] > 1:
        values = given.columns
    if not ((chances >= 0) & (chances <= 1 + 1e-6)).all():
        raise DataError(f"the probabilities of `{column.name}` must lie between 0 and 1.")
    if column.is_yes_no and values is None and chances.shape[1:] in [(), (1,)]:
        return np.column_stack([1 - chances, chances])
    values = column.values if values is None else values
    if chances.ndim != 2 or chances.shape[1] != len(values):
        raise DataError(
            f"`{column.name}` needs probabilities shaped (rows, {len(values)}), not "
            f"{chances.shape}. If the model knows only some values, pass its `classes`."
        )
    ordered = np.zeros((len(chances), column.states))
    for value, of_value in zip(values, chances.T, strict=True):
        if (position := column.position(text_of(value))) is None:
            raise DataError(column.no_such_value(text_of(value)))
        ordered[:, position] += of_value
    return ordered
