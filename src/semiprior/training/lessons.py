"""Eq. 7 on a table's rows, as lessons for the loop."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.priors.prior import Prior
from semiprior.training.loop import Lesson
from semiprior.training.objective import Output, SemiSupervisedLoss
from semiprior.training.recipe import Recipe, targets_for
from semiprior.training.rows import Rows

RECIPE_WEIGHT = 2.0


@dataclass(frozen=True)
class Method:
    """A prior or a recipe, its weight w_u, and what the model outputs.

    Attributes:
        start: Is given every row's logits, once the labels-only warm-up is over.
    """

    prior: Prior | Recipe | None = None
    weight: float = 0.0
    output: Output = "posterior"
    start: Callable[[Tensor], object] | None = None

    def lesson(self, rows: Rows) -> Lesson:
        unlabelled = rows.unlabelled if self.weight and self.prior else rows.unlabelled[:0]
        log_likelihood = self._log_likelihood(rows)
        term = _Targets if isinstance(self.prior, Recipe) else _OwnPrior
        prior = term(self, rows) if len(unlabelled) else None

        def loss(ours: Tensor, places: Tensor, theirs: Tensor, at: Tensor, share: float) -> Tensor:
            total = -log_likelihood(ours, places).mean()
            if share and prior is not None:
                total = total - share * self.weight * prior(theirs, at).mean()
            return total

        if prior is None:
            return Lesson(rows.features, rows.labelled, unlabelled, loss)
        refresh = prior.refresh if term is _Targets or self.start else None
        return Lesson(rows.features, rows.labelled, unlabelled, loss, refresh, prior)

    def _log_likelihood(self, rows: Rows) -> Callable[[Tensor, Tensor], Tensor]:
        if self.output == "posterior":
            return rows.likelihood
        objective = SemiSupervisedLoss(rows.outcomes.model, output=self.output)
        known = rows.known[rows.labelled]
        return lambda logits, places: objective.log_likelihood(logits, known[places])


class _OwnPrior(torch.nn.Module):
    def __init__(self, method: Method, rows: Rows) -> None:
        super().__init__()
        assert isinstance(method.prior, Prior)
        self.prior, self._start, self._known = method.prior, method.start, rows.known

    def forward(self, logits: Tensor, at: Tensor) -> Tensor:
        return self.prior(logits, self._known[at])

    def refresh(self, logits: Tensor, is_first: bool) -> None:
        if self._start and is_first:
            self._start(logits)


class _Targets(torch.nn.Module):
    """`TargetPrior`, with a target for each of the rows."""

    def __init__(self, method: Method, rows: Rows) -> None:
        super().__init__()
        assert isinstance(method.prior, Recipe)
        self._rows, self._make = rows, targets_for(rows, method.prior)

    def forward(self, logits: Tensor, at: Tensor) -> Tensor:
        total = self._rows.outcomes.log_partition(logits, self._rows.known[at])
        return (logits * self._targets[at]).sum(1) - total

    def refresh(self, logits: Tensor, is_first: bool) -> None:
        self._targets = self._make(logits)
