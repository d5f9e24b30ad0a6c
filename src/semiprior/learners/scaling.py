"""Choosing the scale of a table's columns. It reads labels, so each fit does it for itself."""

from dataclasses import replace
from functools import wraps

from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.learners.learner import Fit, Learner
from semiprior.learners.ridge import Tuning, evenly
from semiprior.models.ensemble import Ensemble
from semiprior.training.run import Run

_QUICK = Tuning(sharpnesses=(1.0,))
# Folds that agree on a scale share its graph, so chance should not part them.
_TIE = 0.003


def best_scale(data: Dataset, tie: float = _TIE) -> int:
    """Which of the table's scales makes the targets easiest to predict: of tied ones, the last."""
    part, table = data.supervised_part, data.supervised_part.x
    assert isinstance(table, TableFeatures)
    if len(table.scales) == 1:
        return 0

    def measure() -> list[float]:
        at = _tuning_rows(part)
        values, targets = table.values[at], part.targets[at]
        return [_QUICK.best((values * s).to(table.device), targets).error for s in table.scales]

    errors = part.once("errors of the scales", measure)
    tied = [at for at, error in enumerate(errors) if error < (1 + tie) * min(errors)]
    return max(tied, default=errors.index(min(errors)))


def explained(data: Dataset) -> float:
    """The share of the targets' variance that a kernel predicts."""
    at = _tuning_rows(data)
    points = data.x.values[data.supervised[at]].to(data.x.device)
    return 1 - _QUICK.best(points, data.targets[at]).error


def _tuning_rows(data: Dataset) -> Tensor:
    """Positions among the taught rows."""
    apart = data.one_per_group(data.supervised)
    return apart[evenly(len(apart), _QUICK.most_rows)]


def on_best_scale(fit: Fit) -> Fit:
    """For a `fit` that depends on the distances between a table's rows."""

    @wraps(fit)
    def fit_scaled(learner: Learner, data: Dataset, run: Run) -> nn.Module:
        table, number = data.x, best_scale(data)
        assert isinstance(table, TableFeatures)
        scaled = data.once("scaled", lambda: replace(data, x=table.scaled(number)))
        return Ensemble.around(fit(learner, scaled, run), table.scales[number])

    return fit_scaled
