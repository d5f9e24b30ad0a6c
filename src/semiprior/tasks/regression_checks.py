"""What a regressor's held-out rows tell besides its score: its intervals, leaks and ageing."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data.regression import RegressionData
from semiprior.decisions.intervals import ConformalScores
from semiprior.decisions.metrics import Measured
from semiprior.decisions.residuals import RSquared
from semiprior.drift.reliance import ImportantColumn, Reliance, are_filled
from semiprior.features.kinds import TableFeatures
from semiprior.features.neighbours import spaced
from semiprior.learners.regression import Scaled
from semiprior.learners.regression_trees import RandomTrees, forest
from semiprior.models.ensemble import Ensemble
from semiprior.progress import Progress
from semiprior.selection.blending import Mean, SquaredError
from semiprior.selection.cross_validation import cross_fit
from semiprior.selection.nested import FEWEST_SCORED
from semiprior.selection.out_of_fold import BASE, OutOfFold
from semiprior.selection.plan import Plan
from semiprior.selection.splits import splits_of
from semiprior.selection.stress import Stress, dates_in
from semiprior.tasks.fitted_regressor import FittedRegressor, spread_inputs
from semiprior.training.checkpoint import Checkpoint
from semiprior.training.run import Run

_MOST_STRESSED, _MOST_FOR_SPREAD = 600, 4000
_PARTS, _TREES, _ROWS_PER_LEAF = 4, 40, 10
_POOLED = 0.2  # this share of a row's spread is the mean of all, so that none is near 0
_MOST_WITH_TREES = 12  # targets; more each get one spread for all rows
_LEAST_WEIGHT = 0.02


def outputs_for(model: Scaled, data: RegressionData, rows: Tensor) -> Tensor:
    return model(data.x.for_models(rows))


def with_intervals(model: FittedRegressor, data: RegressionData, run: Run) -> FittedRegressor:
    """Trees learn the size of the held-out errors. A row's score is by trees that lack it."""
    if not model.held_out or not model.held_out.graded:
        return model
    evaluation, outputs = model.held_out.graded
    some = spaced(torch.arange(len(outputs)), _MOST_FOR_SPREAD)
    rows, weight = evaluation.rows[some], evaluation.weight[some]
    outputs = torch.from_numpy(data.standardised(outputs[some].numpy()))
    truth = torch.from_numpy(data.standardised(data.targets[rows.numpy()]))
    errors = (truth - outputs).abs().float()
    inputs = spread_inputs(data.x.values[rows], outputs)
    if not isinstance(data.x, TableFeatures):
        inputs = inputs[:, : outputs.shape[1]]

    def fitted(is_used: Tensor) -> Ensemble:
        members, usual = [], errors[is_used].nanmean(0).nan_to_num(1.0)
        for own, place in zip(errors.T, torch.eye(len(usual)), strict=True):
            if (at := is_used & ~own.isnan()).any() and len(usual) <= _MOST_WITH_TREES:
                leaves = max(_ROWS_PER_LEAF, int(at.sum()) // 100)
                members.append(forest(inputs[at], own[at], weight[at], place, leaves, _TREES))
        weights = torch.full((len(members),), 1 - _POOLED)
        bias = (_POOLED if members else 1) * usual + 1e-9
        return Ensemble(members, weights, torch.ones(()), bias)

    groups = rows if data.groups is None else data.groups[rows]
    parts, spreads = groups.unique(return_inverse=True)[1] % _PARTS, torch.empty_like(errors)
    run.reseed("spread")
    for part in parts.unique():
        spreads[parts == part] = fitted(parts != part)(inputs[parts == part])
    scores = (errors / spreads).double().numpy()
    conformal = ConformalScores.of(scores, weight.double().numpy(), model.constraints.are_tied)
    return replace(model, spread=fitted(parts >= 0), conformal=conformal)


def quick_out_of_fold(data: RegressionData, run: Run) -> OutOfFold | None:
    """By trees alone. None if no row can be held out."""
    is_known = torch.from_numpy(~np.isnan(data.targets))
    splits = [x for x in splits_of(data, run, np.inf) if is_known[x.training].any(0).all()]
    plan = Plan([RandomTrees(most_trees=_TREES)], splits, predict=outputs_for, baseline=Mean)
    return cross_fit(plan, data, run, control=False).given if splits else None


class _RegressionStress(Stress):
    """The same tests, by R²."""

    def __init__(self, data: RegressionData, run: Run) -> None:
        self._rows, self._metric = spaced(data.labelled, _MOST_STRESSED), RSquared()
        self._data: Any = data.take(self._rows)
        self._run = replace(run, checkpoint=Checkpoint(), progress=Progress("", 1, show=False))

    def _compared(self, stressed: Any) -> tuple[Measured, Measured] | None:
        usual = self._data.once("usual", lambda: quick_out_of_fold(self._data, self._run))
        if usual is None or (other := quick_out_of_fold(stressed, self._run)) is None:
            return None
        rows, *places = map(torch.from_numpy, np.intersect1d(usual.rows, other.rows, True, True))
        if len(rows) < FEWEST_SCORED:
            return None
        evaluation = SquaredError(self._data, rows, usual.outputs[BASE][places[0]], [])
        first, second = (
            evaluation.score(evaluation.answers(each.outputs[RandomTrees.name][at]))
            for each, at in zip((usual, other), places, strict=True)
        )
        return first, second


def with_stress_tests(
    model: FittedRegressor, data: RegressionData, table: pd.DataFrame, run: Run
) -> FittedRegressor:
    encoder, verdict, labelled = (
        model.encoder,
        model.verdict,
        spaced(data.labelled, _MOST_FOR_SPREAD),
    )
    if not isinstance(data.x, TableFeatures):
        return model
    rows, encoded = table.iloc[labelled.numpy()], data.x.for_models(labelled)
    # Independent effects add up in squares.
    total, columns = math.hypot(*(each.value for each in model.importances)) + 1e-9, []
    for each in (x for x in model.importances if x.column in encoder.spans):
        if (
            column := ImportantColumn(each.column, (each.value / total) ** 2)
        ).weight >= _LEAST_WEIGHT:
            filled = float(are_filled(column, encoder, rows, encoded).mean())
            columns.append(replace(column, filled=filled))
    if verdict.estimate is not None:
        stress = _RegressionStress(data, run)
        verdict = stress.without_carriers(verdict, columns, encoder)
        if data.design.times is None:
            verdict = stress.forward(verdict, dict(dates_in(table, encoder)))
    return replace(model, verdict=verdict, reliance=Reliance(columns, verdict.forward_by))
