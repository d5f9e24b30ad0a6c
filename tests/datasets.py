"""Datasets as `fit` makes them, for tests of the steps that follow."""

from semiprior.data.options import ReadOptions
from semiprior.data.read import TableReader
from semiprior.data.source import TableSource
from semiprior.decisions.metrics import Accuracy
from semiprior.selection.cross_validation import cross_fit
from semiprior.selection.ensembling import stacked_candidates, stacked_ensemble, winning_side
from semiprior.selection.nested import evaluate
from semiprior.training.run import Run


def read(X, y, how=None, **of_rows):
    return TableReader(TableSource(X, y, **of_rows), how or ReadOptions()).read()


def selected(data, plan, metric=None):
    """The steps of `fit` from the plan to the final model."""
    run = Run(0)
    validation = cross_fit(plan, data, run)
    outcome = evaluate(stacked_candidates(data, plan, validation, metric or Accuracy()))
    side = winning_side(data, plan, validation, outcome)
    return stacked_ensemble(data, plan, side, outcome, run)
