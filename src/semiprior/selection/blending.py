"""Stacking for regression: non-negative least squares (Breiman, 1996), shrunk to a portfolio."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from semiprior.data.regression import RegressionData
from semiprior.decisions.metrics import Answers, Measured, measure
from semiprior.decisions.residuals import MeanAbsoluteError, RSquared
from semiprior.selection.out_of_fold import BASE, OutOfFold
from semiprior.selection.verdict import AbsoluteError, Verdict

# The precision of the normal prior on each weight, and of that on their sum.
_PRECISION, _OF_SUM = 100.0, 400.0
_LEAST_WEIGHT = 0.05
_PORTFOLIO = {"gaussian process": 0.45, "boosting": 0.3, "network": 0.15, "trees": 0.1}


class Mean:
    """Regression's baseline: the mean of the training targets."""

    def __init__(self, data: RegressionData) -> None:
        self._mean = torch.from_numpy(np.nanmean(data.targets, axis=0))

    def outputs(
        self, data: RegressionData, rows: Tensor, learnt: list[Tensor]
    ) -> dict[str, Tensor]:
        return {BASE: self._mean.expand(len(rows), -1)}


def portfolio(names: list[str]) -> dict[str, float]:
    """The weights that these learners usually earn."""
    weights = {name: _PORTFOLIO.get(name, min(_PORTFOLIO.values())) for name in names}
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def blend_weights(data: RegressionData, out_of_fold: OutOfFold) -> dict[str, float]:
    """What they lack of 1 goes to the mean. A learner with very little is left out."""
    names, rows = out_of_fold.names, out_of_fold.rows
    if len(names) == 1:
        return {names[0]: 1.0}
    truth, base = data.standardised(data.targets[rows.numpy()]), out_of_fold.outputs[BASE].numpy()
    is_known, start = ~np.isnan(truth), data.standardised(base)
    roots = np.broadcast_to(data.design.weights(rows).sqrt().numpy()[:, None], truth.shape)
    wanted = ((truth - start) * roots)[is_known]

    def fitted(names: list[str]) -> dict[str, float]:
        outputs = (data.standardised(out_of_fold.outputs[name].numpy()) for name in names)
        table = np.column_stack([((each - start) * roots)[is_known] for each in outputs])
        usual = np.array([*portfolio(names).values()])
        noise = max(np.sqrt(np.square(table @ usual - wanted).mean()), 1e-6)
        priors = np.vstack([_PRECISION**0.5 * np.eye(len(names)), [_OF_SUM**0.5] * len(names)])
        found = nnls(np.vstack([table / noise, priors]), np.r_[wanted / noise, priors @ usual])[0]
        return dict(sorted(zip(names, found.tolist(), strict=True), key=lambda pair: -pair[1]))

    weights = fitted(names)
    least = min(_LEAST_WEIGHT, max(weights.values()))
    return fitted([name for name in names if weights[name] >= least])


def cross_blended(data: RegressionData, out_of_fold: OutOfFold) -> Tensor:
    """Each part's outputs, by weights that were fitted to the other parts."""
    outputs = out_of_fold.outputs
    found = outputs[BASE].clone()
    for part in out_of_fold.parts.unique():
        own = out_of_fold.parts == part
        for name, weight in blend_weights(data, out_of_fold.among((~own).nonzero()[:, 0])).items():
            found[own] += weight * (outputs[name] - outputs[BASE])[own]
    return found


@dataclass(frozen=True)
class SquaredError:
    """R² on held-out rows. `means` are the baseline's outputs, and `names` the targets'."""

    data: RegressionData
    rows: Tensor
    means: Tensor
    names: list[str]

    @property
    def truth(self) -> Tensor:
        return torch.from_numpy(self.data.targets[self.rows.numpy()])

    @property
    def weight(self) -> Tensor:
        return self.data.design.weights(self.rows)

    def answers(self, outputs: Tensor) -> Answers:
        return Answers(outputs, {})

    def score(self, answers: Answers, among: Tensor | None = None) -> Measured:
        weight = self.weight if among is None else self.weight * among
        return measure(RSquared(), answers, self.truth, weight, self._groups)

    def baseline(self) -> tuple[Answers, str]:
        return self.answers(self.means), ""

    def detailed(self, verdict: Verdict, answers: Answers) -> Verdict:
        errors = [
            AbsoluteError(name, -ours.value, ours.error, -mean.value)
            for name, ours, mean in zip(
                self.names, self.absolute(answers.labels), self.absolute(self.means), strict=False
            )
            if not np.isnan(ours.value)
        ]
        return replace(verdict, absolute_errors=errors)

    def absolute(self, outputs: Tensor) -> list[Measured]:
        """Each target's mean absolute error, negated."""
        given = self.answers(outputs), self.truth, self.weight, self._groups
        return [measure(MeanAbsoluteError(at), *given) for at in range(len(self.names))]

    @property
    def _groups(self) -> Tensor | None:
        return None if self.data.groups is None else self.data.groups[self.rows]
