"""The posterior over valid labels, given logits and rules."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from semiprior.errors import DataError, did_you_mean
from semiprior.inference.evaluators.evaluator import log_conditional
from semiprior.inference.posterior import Posterior, merge_known
from semiprior.inference.shapes import as_matrix, broadcast_rows
from semiprior.logic.core.columns import UNKNOWN

if TYPE_CHECKING:
    from semiprior.inference.label_space import LabelSpace


class RulePosterior(Posterior):
    """p(y) = w(y) exp⟨l, y⟩ / exp A_V(l), over the valid labels y.

    Its events are assignments, as `Rules.encode` gives them.
    """

    def __init__(
        self, space: "LabelSpace", logits: Tensor, known: Tensor, dtype: torch.dtype
    ) -> None:
        """`logits` are extended by the fixed ones."""
        self._space = space
        self._logits, self._known = broadcast_rows(logits, known)
        super().__init__(self._logits.shape[:-1], torch.Size([space.columns]), dtype)

    @property
    def exact(self) -> bool:
        return self._space.evaluator.exact

    @property
    def mean(self) -> Tensor:
        """The marginal probabilities, shaped like the logits."""
        return self._space.own(self._reported()).to(self.dtype)

    def marginal(self, name: str) -> Tensor:
        """The probability of each value of a label or a derived column: (*batch, values)."""
        names = self._space.rules.outputs
        if name not in names:
            raise DataError(f"nothing predicted is called `{name}`.{did_you_mean(name, names)}")
        return self.by_state().split(self._space.outputs.sizes, -1)[names.index(name)]

    def by_state(self) -> Tensor:
        """The `marginal` of each of the rules' outputs, one after the other."""
        layout = self._space.outputs
        marginals = self._reported()[..., : layout.width].to(self.dtype)
        return layout.probabilities(marginals)

    def probabilities(self, answers: Tensor) -> tuple[Tensor, Tensor]:
        """Under blocks they come from importance sampling, to within 0.1, or else are NaN."""
        sampled = self._space.evaluator.sampled_probabilities(*self._rows(), answers)
        if sampled is None:
            return super().probabilities(answers)
        whole, by_state = sampled
        return whole, by_state[:, : self._space.outputs.states]

    @property
    def mode(self) -> Tensor:
        return self._events(self._space.evaluator.mode(*self._rows()))

    def given(self, known: Any) -> "RulePosterior":
        """The posterior with the known labels fixed as well. Their input columns are not read."""
        return RulePosterior(self._space, self._logits, self._narrowed(known), self.dtype)

    def _narrowed(self, known: Any) -> Tensor:
        space = self._space
        merged = space.assignments(known, self._logits)
        if self._known.shape[-1]:
            ours, merged = broadcast_rows(self._known, merged)
            merged = torch.where(space.is_input.beside(ours), ours, merge_known(ours, merged))
        return merged

    def log_prob(self, value: Any) -> Tensor:
        if self._space.takes_raw_logits and value is not None and not self._known.shape[-1]:
            found = self._space.evaluator.fast_log_prob(self._logits, value)
            if found is not None:
                return found.to(self.dtype)
        narrowed = self._narrowed(value)
        if narrowed.shape[:-1] != self._batch_shape:
            part = RulePosterior(self._space, self._logits, narrowed, self.dtype)
            return self._share(part.log_sum())
        shares = self._space.evaluator.log_conditional(*self._rows(), as_matrix(narrowed))
        shares = shares.to(self.dtype)
        return shares if narrowed.dim() == 2 else shares.reshape(self._batch_shape)

    def entropy(self) -> Tensor:
        """A_V(l) − ⟨l, ∇A_V(l)⟩, and 0 for a row that nothing satisfies."""
        logits = self._logits.double()
        total = self._with(logits).log_sum()
        expected = (logits.masked_fill(logits.isneginf(), 0) * self._marginals(logits)).sum(-1)
        return (total.masked_fill(total.isneginf(), 0) - expected).to(self.dtype)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Assignments, shaped (*sample_shape, *batch, columns)."""
        count = torch.Size(sample_shape).numel()
        drawn = self._space.evaluator.sample(*self._rows(), max(count, 1))[:count]
        return self._events(drawn, *sample_shape)

    def expected_log_prob(self, targets: Tensor | Posterior) -> Tensor:
        """⟨l, marginals⟩ − A_V(l). What the soft rules are expected to add is left out."""
        marginals = targets.mean if isinstance(targets, Posterior) else targets
        logits = self._space.own(self._logits)
        logits = torch.where(logits.isneginf() & (marginals == 0), 0, logits)
        total = self.log_sum()
        expected = (logits * marginals).sum(-1) - total
        return expected.masked_fill(total.isneginf(), -torch.inf).to(self.dtype)

    def over_labels(self, score: Callable[[Tensor], Tensor]) -> Tensor:
        layout = self._space.layout
        states = layout.probabilities(self._space.own(self._marginals(self._logits)))
        scores = [score(group) for group in layout.grouped(states)]
        return torch.cat(scores, -1).sum(-1).to(self.dtype)

    def log_sum(self) -> Tensor:
        return self._space.evaluator.log_partition(*self._rows()).reshape(self.batch_shape)

    def _top(self, count: int) -> Tensor:
        best = self._space.evaluator.top(*self._rows(), count)
        return best.reshape(count, *self.batch_shape, best.shape[-1])

    def _log_mode(self) -> Tensor:
        best = self._space.evaluator.mode(*self._rows())
        return self._log_probs(best.reshape(*self.batch_shape, best.shape[-1]))

    def _tempered(self, order: float) -> "RulePosterior":
        return self._with(order * self._logits.double())

    def _log_probs(self, assignments: Tensor) -> Tensor:
        layout = self._space.extended_layout
        scores = layout.scores(self._logits.double())
        total = torch.where(layout.one_hot(assignments), scores, 0).sum(-1)
        return self._share(total.masked_fill((assignments == UNKNOWN).all(-1), -torch.inf))

    def _share(self, log_part: Tensor) -> Tensor:
        return log_conditional(log_part, self.log_sum()).to(self.dtype)

    def _marginals(self, logits: Tensor) -> Tensor:
        return self._space.evaluator.marginals(*self._with(logits)._rows()).reshape(logits.shape)

    def _reported(self) -> Tensor:
        return self._space.reported_marginals(*self._rows()).reshape(self._logits.shape)

    def _with(self, logits: Tensor) -> "RulePosterior":
        return RulePosterior(self._space, logits, self._known, self.dtype)

    def _rows(self) -> tuple[Tensor, Tensor]:
        return as_matrix(self._logits), as_matrix(self._known)

    def _events(self, assignments: Tensor, *leading: int) -> Tensor:
        if not leading and assignments.shape == (*self.batch_shape, self._space.columns):
            return assignments
        declared = assignments[..., : self._space.columns]
        return declared.reshape(*leading, *self.batch_shape, self._space.columns)
