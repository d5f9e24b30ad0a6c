"""Permutation importance (Breiman, 2001) of a table's columns, for the report."""

import numpy as np
import pandas as pd
from torch import Tensor

from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.inference.factored import Factored

MOST_COLUMNS = 200

_MOST_ROWS = 400


def importances(model: SemiSupervisedClassifier, rows: pd.DataFrame) -> dict[str, float] | None:
    """Each column's mean change of a label's probabilities when it is shuffled.

    The largest comes first. None if the columns are too many, or the rules too hard.
    """
    names = [feature.name for feature in model.features_ or [] if feature.width]
    if len(names) > MOST_COLUMNS or model.rules_.evaluator == "blocks":
        return None
    rows, space = rows.iloc[:: -(-len(rows) // _MOST_ROWS)], Factored(model.rules_)
    order = np.random.default_rng(0).permutation(len(rows))

    def states(table: pd.DataFrame) -> Tensor:
        inputs = model.rules_.encode(model.known_cells(table))
        return space.layout.probabilities(space.posterior(model.logits(table), inputs).mean)

    usual, found = states(rows), {}
    for name in names:
        shuffled = rows.assign(**{name: rows[name].iloc[order].set_axis(rows.index)})
        moved = (states(shuffled) - usual).abs().sum(1).nanmean()
        found[name] = float(moved) / (2 * len(model.rules_.labels))
    return dict(sorted(found.items(), key=lambda pair: -pair[1]))
