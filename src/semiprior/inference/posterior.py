"""The base class of posteriors, with the queries that follow from the others."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.distributions import Distribution

from semiprior.logic.core.columns import UNKNOWN

# Where two known values differ: it agrees with nothing.
_CONFLICT = -2


class Posterior(Distribution):
    """p(y) = exp(score(y) − A), over the valid y. Priors and chains make these.

    It has a distribution's `mean` (the marginals, shaped like the logits), `mode`, `entropy`,
    `sample` and `log_prob`, which sums over the labels that are −1. What does not exist has
    log-probability −∞, zero gradient and an assignment of −1s.
    """

    arg_constraints: ClassVar[dict] = {}

    def __init__(self, batch: torch.Size, event: torch.Size, dtype: torch.dtype) -> None:
        """Results come in `dtype`."""
        super().__init__(batch, event, validate_args=False)
        self.dtype = dtype

    @property
    def exact(self) -> bool:
        """False where blocks stand in for the whole. Assignments are valid even then."""
        raise NotImplementedError

    @property
    def log_partition(self) -> Tensor:
        """The log-partition function A, for each row."""
        return self.log_sum().to(self.dtype)

    def log_sum(self) -> Tensor:
        """`log_partition` in float64, for differences that must not cancel."""
        raise NotImplementedError

    def given(self, known: Any) -> "Posterior":
        """The posterior with the known labels fixed as well."""
        raise NotImplementedError

    def marginal(self, name: Any) -> Tensor:
        """The probabilities of a column's values, or of a tag at each place."""
        raise NotImplementedError

    def by_state(self) -> Tensor:
        """The probability of each value of all that is predicted, one after the other."""
        raise NotImplementedError

    def probabilities(self, answers: Tensor) -> tuple[Tensor, Tensor]:
        """The probability of each whole answer, and `by_state`, as predictions report them."""
        return self.log_prob(answers).exp().clamp(max=1), self.by_state().clamp(0, 1)

    def expected_log_prob(self, targets: "Tensor | Posterior") -> Tensor:
        """The mean of log p(y) where y follows the targets: minus the cross-entropy."""
        raise NotImplementedError

    def over_labels(self, score: Callable[[Tensor], Tensor]) -> Tensor:
        """The sum of the labels' scores. `score` reduces the last axis: a label's marginals."""
        raise NotImplementedError

    def renyi_entropy(self, order: float) -> Tensor:
        """log Σ p(y)^order / (1 − order): the entropy at 1, and −log p(mode) at infinity."""
        if order == 1:
            return self.entropy()
        if order == torch.inf:
            log_best = self._log_mode()
            return -log_best.masked_fill(log_best.isneginf(), 0)
        total, powered = self._tempered(1).log_sum(), self._tempered(order).log_sum()
        entropy = (order * total - powered) / (order - 1)
        return entropy.masked_fill(total.isneginf(), 0).to(self.dtype)

    def topk(self, k: int) -> tuple[Tensor, Tensor]:
        """Log-probabilities (*batch, k) and assignments (*batch, k, columns), best first."""
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}.")
        best = self._top(k)
        log_probs, order = self._log_probs(best).sort(dim=0, descending=True, stable=True)
        ranked = best[..., : self.event_shape[0]].take_along_dim(order.unsqueeze(-1), 0)
        return log_probs.movedim(0, -1), ranked.movedim(0, -2)

    def _top(self, count: int) -> Tensor:
        """The best assignments, shaped (count, *batch, columns), with any hidden columns last."""
        raise NotImplementedError

    def _log_probs(self, assignments: Tensor) -> Tensor:
        """The log-probabilities of what `_top` gives."""
        raise NotImplementedError

    def _log_mode(self) -> Tensor:
        raise NotImplementedError

    def _tempered(self, order: float) -> "Posterior":
        """With every score times `order`, in float64."""
        raise NotImplementedError


def merge_known(ours: Tensor, theirs: Tensor) -> Tensor:
    """The values that either of two partial assignments knows."""
    keep = (theirs == UNKNOWN) | (theirs == ours)
    return torch.where(keep, ours, torch.where(ours == UNKNOWN, theirs, _CONFLICT))
