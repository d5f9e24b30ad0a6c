"""The distribution over valid labels that logits give."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor
from torch.distributions import Distribution

from semiprior.errors import DataError, did_you_mean
from semiprior.inference.shapes import as_matrix, broadcast_rows
from semiprior.logic.core.columns import UNKNOWN

if TYPE_CHECKING:
    from semiprior.inference.label_space import LabelSpace

# Where two known values differ: it agrees with nothing.
CONFLICT = -2


class Posterior(Distribution):
    """p(y) = w(y) exp⟨l, y⟩ / exp A_V(l), over the valid labels y. Priors make these.

    Its events are assignments, as `Rules.encode` gives them. What does not exist has
    log-probability −∞, zero gradient and an assignment of −1s.
    """

    arg_constraints: ClassVar[dict] = {}

    def __init__(
        self, space: "LabelSpace", logits: Tensor, known: Tensor, dtype: torch.dtype
    ) -> None:
        """`logits` are extended by the fixed ones. Results come in `dtype`."""
        self._space = space
        self._logits, self._known = broadcast_rows(logits, known)
        self._dtype = dtype
        super().__init__(self._logits.shape[:-1], torch.Size([space.columns]), validate_args=False)

    @property
    def exact(self) -> bool:
        """False where blocks stand in for the whole. Assignments are valid even then."""
        return self._space.evaluator.exact

    @property
    def log_partition(self) -> Tensor:
        """A_V(l), for each row."""
        return self.log_sum().to(self._dtype)

    @property
    def mean(self) -> Tensor:
        """The marginal probabilities, shaped like the logits."""
        return self._space.own(self._marginals(self._logits)).to(self._dtype)

    def marginal(self, name: str) -> Tensor:
        """The probability of each value of a label or a derived column: (*batch, values)."""
        names = self._space.rules.outputs
        if name not in names:
            raise DataError(f"nothing predicted is called `{name}`.{did_you_mean(name, names)}")
        return self.by_state().split(self._space.outputs.sizes, -1)[names.index(name)]

    def by_state(self) -> Tensor:
        """The `marginal` of each of the rules' outputs, one after the other."""
        layout = self._space.outputs
        marginals = self._marginals(self._logits)[..., : layout.width].to(self._dtype)
        return layout.probabilities(marginals)

    @property
    def mode(self) -> Tensor:
        """The most probable valid assignment."""
        return self._events(self._space.evaluator.mode(*self._rows()))

    def given(self, known: Any) -> "Posterior":
        """The posterior with the known labels fixed as well. Their input columns are not read."""
        space = self._space
        merged = space.assignments(known, self._logits)
        if self._known.shape[-1]:
            ours, merged = broadcast_rows(self._known, merged)
            keep = space.is_input.beside(ours) | (merged == UNKNOWN) | (merged == ours)
            merged = torch.where(keep, ours, torch.where(ours == UNKNOWN, merged, CONFLICT))
        return Posterior(space, self._logits, merged, self._dtype)

    def log_prob(self, value: Any) -> Tensor:
        """The log-probability of the known labels, summed over those that are −1."""
        return self._share(self.given(value).log_sum())

    def entropy(self) -> Tensor:
        """A_V(l) − ⟨l, ∇A_V(l)⟩, and 0 for a row that nothing satisfies."""
        logits = self._logits.double()
        total = self._with(logits).log_sum()
        expected = (logits.masked_fill(logits.isneginf(), 0) * self._marginals(logits)).sum(-1)
        return (total.masked_fill(total.isneginf(), 0) - expected).to(self._dtype)

    def renyi_entropy(self, order: float) -> Tensor:
        """log Σ p(y)^order / (1 − order): the entropy at 1, and −log p(mode) at infinity."""
        if order == 1:
            return self.entropy()
        if order == torch.inf:
            log_best = self._log_mode()
            return -log_best.masked_fill(log_best.isneginf(), 0)
        total, powered = self._tempered(1).log_sum(), self._tempered(order).log_sum()
        entropy = (order * total - powered) / (order - 1)
        return entropy.masked_fill(total.isneginf(), 0).to(self._dtype)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Assignments, shaped (*sample_shape, *batch, columns)."""
        count = torch.Size(sample_shape).numel()
        drawn = self._space.evaluator.sample(*self._rows(), max(count, 1))[:count]
        return self._events(drawn, *sample_shape)

    def topk(self, k: int) -> tuple[Tensor, Tensor]:
        """Log-probabilities (*batch, k) and assignments (*batch, k, columns), best first."""
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}.")
        best = self._top(k)
        log_probs, order = self._log_probs(best).sort(dim=0, descending=True, stable=True)
        ranked = best[..., : self.event_shape[0]].take_along_dim(order.unsqueeze(-1), 0)
        return log_probs.movedim(0, -1), ranked.movedim(0, -2)

    def log_sum(self) -> Tensor:
        """`log_partition` in float64, for differences that must not cancel."""
        return self._space.evaluator.log_sum(*self._rows()).reshape(self.batch_shape)

    def _top(self, count: int) -> Tensor:
        best = self._space.evaluator.top(*self._rows(), count)
        return best.reshape(count, *self.batch_shape, best.shape[-1])

    def _log_mode(self) -> Tensor:
        best = self._space.evaluator.mode(*self._rows())
        return self._log_probs(best.reshape(*self.batch_shape, best.shape[-1]))

    def _tempered(self, order: float) -> "Posterior":
        """With every score times `order`, in float64."""
        return self._with(order * self._logits.double())

    def _log_probs(self, assignments: Tensor) -> Tensor:
        layout = self._space.extended_layout
        scores = layout.scores(self._logits.double())
        total = torch.where(layout.one_hot(assignments), scores, 0).sum(-1)
        return self._share(total.masked_fill((assignments == UNKNOWN).all(-1), -torch.inf))

    def _share(self, log_part: Tensor) -> Tensor:
        total = self.log_sum()
        absent = log_part.isneginf() & ~total.isnan()
        return (log_part - total).masked_fill(absent, -torch.inf).to(self._dtype)

    def _marginals(self, logits: Tensor) -> Tensor:
        return self._space.evaluator.marginals(*self._with(logits)._rows()).reshape(logits.shape)

    def _with(self, logits: Tensor) -> "Posterior":
        return Posterior(self._space, logits, self._known, self._dtype)

    def _rows(self) -> tuple[Tensor, Tensor]:
        return as_matrix(self._logits), as_matrix(self._known)

    def _events(self, assignments: Tensor, *leading: int) -> Tensor:
        if not leading and assignments.shape == (*self.batch_shape, self._space.columns):
            return assignments
        declared = assignments[..., : self._space.columns]
        return declared.reshape(*leading, *self.batch_shape, self._space.columns)
