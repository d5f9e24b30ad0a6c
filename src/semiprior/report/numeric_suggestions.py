"""For a regressor: which rows to label, and which labels to check."""

import numpy as np
import pandas as pd
import torch

from semiprior.data.regression import RegressionData
from semiprior.estimators.regressor import SemiSupervisedRegressor
from semiprior.features.facility_location import greedy_facility_location
from semiprior.features.neighbours import root_mean_square, spaced
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.tasks.regression_checks import quick_out_of_fold
from semiprior.training.loop import outputs_of
from semiprior.training.run import Run

_MOST_ROWS = 8000
_FAR_OUT = 6.0  # median absolute errors, or four deviations of normal ones


@torch_defaults()
def worth_measuring(model: SemiSupervisedRegressor, table: pd.DataFrame, count: int) -> np.ndarray:
    """The positions of rows that stand for many others whose errors are expected to be large."""
    is_open = np.isnan(model.known_targets(table)).any(axis=1)
    at = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(is_open))[:_MOST_ROWS])
    if not len(at) or not count:
        return at[:0]
    labelled = spaced(torch.from_numpy(np.flatnonzero(~is_open)), _MOST_ROWS).numpy()
    fitted, encoded = model.model_, model.encoded(table, np.r_[at, labelled])
    points, doubts = model.encoder_.for_learners(encoded, is_table=True).points(), np.ones(len(at))
    if fitted.spread:
        own = encoded[: len(at)]
        spreads = fitted.spreads(own, outputs_of(fitted.network, own))
        doubts = (spreads / np.maximum(fitted.targets.scale, 1e-300)).mean(1) + 1e-9
    points, weights = (
        points / root_mean_square(points),
        torch.tensor(doubts / doubts.mean()).float(),
    )
    return at[
        greedy_facility_location(points[: len(at)], weights, points[len(at) :], count).numpy()
    ]


@torch_defaults()
def outlying(model: SemiSupervisedRegressor, table: pd.DataFrame, count: int) -> pd.DataFrame:
    """By position, the rows whose labels lie farthest from what trees without them predict."""
    known, fitted = model.known_targets(table), model.model_
    has_label = torch.from_numpy(np.flatnonzero(~np.isnan(known).all(axis=1)))
    rows, none = spaced(has_label, _MOST_ROWS).numpy(), pd.DataFrame(columns=fitted.names)
    if not len(rows):
        return none
    encoded = model.encoded(table, rows)
    x = model.encoder_.for_learners(encoded, is_table=True)
    with Run(0).started() as run:
        found = quick_out_of_fold(RegressionData(x, known[rows], known[:0], has_label[:0]), run)
    if found is None:
        return none
    held_out, predicted = rows[found.rows.numpy()], found.outputs[found.names[0]].numpy()
    errors = np.abs(known[held_out] - predicted)
    if fitted.spread:
        own = encoded[found.rows]
        errors /= fitted.spreads(own, outputs_of(fitted.network, own)) + 1e-300
    sizes = np.nanmax(errors / (np.nanmedian(errors, axis=0) + 1e-300), axis=1)
    order = np.argsort(-sizes, kind="stable")[: min(count, int((sizes > _FAR_OUT).sum()))]
    return pd.DataFrame(predicted[order], held_out[order], fitted.names)
