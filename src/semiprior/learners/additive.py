"""A generalised additive model (Hastie and Tibshirani, 1986), for one label with two values."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.inference.listed import Listed
from semiprior.learners.learner import on_supervised_rows
from semiprior.models.ensemble import Ensemble
from semiprior.models.mlp import Perceptron
from semiprior.training.run import Run

_FEWEST_ROWS, _MOST_ROWS, _MOST_COLUMNS = 80, 5000, 300
_KNOTS = (0.005, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.995)  # as quantiles
_LEAST_GAP = 1e-3  # a hinge between closer knots would be too steep for single precision
_INDICATOR, _TREND, _BEND = range(3)  # the kinds of basis function
_BENDS, _VALUE_SIZE, _RANK_SIZE = 3, 0.7, 2.4
# The usual variance of each kind's weights. It counts as so many weights, and so does the usual
# factor of 1 for a column.
_VARIANCES, _KIND_COUNT, _COLUMN_COUNT = (0.3, 0.15, 0.03), 2.0, 1.0
_INTERCEPT_PRECISION, _LONGEST_MOVE = 0.01, 2.0
_ROUNDS, _SECONDS_PER_PRODUCT = 12, 5e-9


@dataclass(frozen=True)
class Additive:
    """Logistic regression on a piecewise-linear curve for each column.

    The penalties are set by empirical Bayes, so a curve bends only as far as the labels show.
    """

    name: str = "additive"

    def cost(self, data: Dataset) -> float | None:
        table, rows = data.x, len(data.supervised)
        if not isinstance(table, TableFeatures) or not isinstance(data.space, Listed):
            return None
        has_text = table.terms is not None and table.terms.shape[1] > table.levels
        if has_text or table.entities or data.space.layout.sizes != [2] or data.space.size != 2:
            return None
        columns = table.values.shape[1]
        suits = _FEWEST_ROWS <= rows <= _MOST_ROWS and columns <= _MOST_COLUMNS
        return _SECONDS_PER_PRODUCT * rows * columns**2 if suits else None

    @on_supervised_rows
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        assert isinstance(data.space, Listed)
        values, basis = data.x.values, _Basis.of(data.x.values)
        design = (values[:, basis.columns] - basis.knots).relu() @ basis.mixing
        means, row_weights = design.mean(0), data.design.weights(torch.arange(len(data)))
        weights, intercept = _fitted(design - means, data.targets[:, 1], row_weights, basis)

        # The hinges are one hidden layer of a perceptron.
        model = Perceptron([values.shape[1], len(basis.knots), data.space.width])
        selection, knots, slopes, bias = model.parameters()
        unit = data.space.logits_for(torch.tensor([0.0, 1.0]))
        selection.data, knots.data = torch.eye(values.shape[1])[basis.columns], -basis.knots
        slopes.data = unit.outer(basis.mixing @ weights)
        bias.data = unit * (intercept - means @ weights)
        return Ensemble.around(model, torch.ones(values.shape[1]))


class _Basis(NamedTuple):
    """Functions of single columns: relu(x[columns] − knots) @ mixing, flat past the outer knots.

    Attributes:
        owners, kinds: Each function's column and kind.
    """

    columns: Tensor
    knots: Tensor
    mixing: Tensor
    owners: Tensor
    kinds: Tensor

    @classmethod
    def of(cls, values: Tensor) -> "_Basis":
        knots, mixings, kinds = zip(*map(_curves, values.T), strict=True)
        columns, owners = (
            torch.repeat_interleave(torch.tensor([*map(len, each)])) for each in (knots, kinds)
        )
        return cls(columns, torch.cat(knots), torch.block_diag(*mixings), owners, torch.cat(kinds))


def _curves(cells: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A column's knots, mixing and kinds: its value, its rank, and cosines of the rank."""
    distinct, knots = cells.unique(), cells.quantile(torch.tensor(_KNOTS))
    if len(distinct) == 1:
        return distinct, torch.zeros(1, 1), torch.tensor([_INDICATOR])
    knots = knots[knots.diff(prepend=knots[:1] - 1) > _LEAST_GAP]
    if len(distinct) == 2 or len(knots) == 1:
        knots = distinct[[0, -1]]
    if len(knots) == 2:
        heights, kinds = torch.tensor([[0.0], [1.0]]), [_INDICATOR]
    else:
        ranks = ((knots - cells[:, None]).sign().mean(0) + 1) / 2
        orders = torch.arange(1, min(_BENDS, len(knots) - 2) + 1)
        bends = (torch.pi * ranks[:, None] * (orders + 1)).cos() / orders
        heights = torch.column_stack([_VALUE_SIZE * knots / cells.std(), _RANK_SIZE * ranks, bends])
        kinds = [_TREND, _TREND] + [_BEND] * len(orders)
    slopes = heights.diff(dim=0) / knots.diff().clamp(min=_LEAST_GAP)[:, None]
    return knots, nn.functional.pad(slopes, (0, 0, 1, 1)).diff(dim=0), torch.tensor(kinds)


def _fitted(
    design: Tensor, targets: Tensor, row_weights: Tensor, basis: _Basis
) -> tuple[Tensor, Tensor]:
    """The weights and the intercept, by Newton's method with MacKay's (1992) updates in between.

    A weight's prior variance is its kind's times its column's.
    """
    design, usual = nn.functional.pad(design, (0, 1), value=1.0), torch.tensor(_VARIANCES)
    kinds, owners = basis.kinds, basis.owners
    by_kind, by_column = usual, torch.ones(int(owners[-1]) + 1)
    weights = torch.zeros(design.shape[1])
    weights[-1] = (row_weights @ targets / row_weights.sum()).logit(1e-3)
    for number in range(_ROUNDS):
        variances = by_kind[kinds] * by_column[owners]
        precisions = nn.functional.pad(1 / variances, (0, 1), value=_INTERCEPT_PRECISION)
        chances = (design @ weights).sigmoid()
        rooted = design.double() * (row_weights * chances * (1 - chances)).sqrt()[:, None]
        factor = torch.linalg.cholesky(rooted.T @ rooted + precisions.diag())
        covariance = torch.cholesky_inverse(factor).float()
        move = covariance @ (design.T @ (row_weights * (targets - chances)) - precisions * weights)
        weights += move / ((design @ move).square().mean().sqrt() / _LONGEST_MOVE).clamp(min=1)
        if 0 < number < _ROUNDS - 2:  # the last rounds settle the weights
            freedom, squares = 1 - (covariance.diag() * precisions)[:-1], weights[:-1].square()
            by_kind = _variances(kinds, squares / by_column[owners], freedom, usual, _KIND_COUNT)
            ones = torch.ones_like(by_column)
            by_column = _variances(owners, squares / by_kind[kinds], freedom, ones, _COLUMN_COUNT)
    return weights[:-1], weights[-1]


def _variances(
    groups: Tensor, squares: Tensor, freedom: Tensor, usual: Tensor, count: float
) -> Tensor:
    """Each group's sum of squares over its degrees of freedom, shrunk towards the usual."""
    counts = torch.full_like(usual, count)
    return (counts * usual).index_add(0, groups, squares) / counts.index_add(0, groups, freedom)
