"""The evaluator for valid labels that are few enough to list: a matrix product."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from semiprior.inference.constant import DeviceConstant
from semiprior.inference.evaluators.evaluator import Evaluator
from semiprior.inference.layout import Layout
from semiprior.logic.core.columns import UNKNOWN, Column
from semiprior.logic.core.truth import Assignments

# −∞ times 0 is NaN, so a logit of −∞ passes through the product as this, and is put back after.
_BOTTOM = -1e300


class ListedEvaluator(Evaluator):
    exact = True

    def __init__(self, columns: Sequence[Column], valid: Assignments) -> None:
        self._layout = Layout(columns)
        listed, self._count, self._columns = torch.tensor(valid), len(valid), len(columns)
        self._valid = DeviceConstant(listed)
        self._vectors = DeviceConstant(
            self._layout.at_logits(self._layout.one_hot(listed)).double()
        )
        self._is_input = DeviceConstant(torch.tensor([column.is_input for column in columns]))
        # Each pair of a column and a value that occurs, and which valid labels have it.
        positions = torch.arange(len(columns)).expand_as(listed)
        pairs, pair_of = (listed * len(columns) + positions).unique(return_inverse=True)
        self._pairs = DeviceConstant(torch.stack([pairs % len(columns), pairs // len(columns)]))
        has_pair = torch.zeros(len(valid), len(pairs)).scatter_(1, pair_of, 1.0)
        self._has_pair = DeviceConstant(has_pair.double())

    def scores(self, logits: Tensor, known: Tensor) -> Tensor:
        """⟨l, y⟩ for each listed y, and −∞ where it does not agree with `known`."""
        scores = logits.double().clamp(min=_BOTTOM) @ self._vectors.beside(logits).T
        barred = scores <= _BOTTOM / 2
        if known.shape[1]:
            barred = barred | (self.disagrees(known) & ~scores.isnan())
        return scores.masked_fill(barred, -torch.inf)

    def disagrees(self, known: Tensor) -> Tensor:
        """For each row and each listed label, whether what is known rules it out."""
        given = pad(known, (0, self._columns - known.shape[1]), value=UNKNOWN)
        binds = (given != UNKNOWN) | self._is_input.beside(known)
        columns, values = self._pairs.beside(known).unbind()
        clashes = binds[:, columns] & (given[:, columns] != values)
        return clashes.double() @ self._has_pair.beside(known).T > 0

    def log_partition(self, logits: Tensor, known: Tensor, *, normalise: bool = False) -> Tensor:
        scores, impossible = self._safe_scores(logits, known)
        total = scores.logsumexp(1)
        if normalise:
            total = total - self._layout.log_total(self._layout.scores(logits.double()))
        return total.masked_fill(impossible, -torch.inf)

    def marginals(self, logits: Tensor, known: Tensor) -> Tensor:
        scores, impossible = self._safe_scores(logits, known)
        marginals = scores.softmax(1) @ self._vectors.beside(logits)
        return marginals.masked_fill(impossible.unsqueeze(1), 0).to(logits.dtype)

    def mode(self, logits: Tensor, known: Tensor) -> Tensor:
        return self._assignments(*self.scores(logits.detach(), known).max(1))

    def decoded(self, logits: Tensor, known: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The `mode`, its probability and the `marginals` in one pass, with no gradient."""
        scores = self.scores(logits.detach(), known)
        best, positions = scores.max(1)
        is_possible = best != -torch.inf
        weights = scores.sub_(best.where(is_possible, 0).unsqueeze(1)).exp_()
        chances = weights.sum(1).reciprocal_().where(is_possible, 0)
        marginals = weights.mul_(chances.unsqueeze(1)) @ self._vectors.beside(logits)
        return self._assignments(best, positions), chances, marginals

    def top(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        scores = self.scores(logits.detach(), known)
        best = self._assignments(*scores.T.topk(min(count, self._count), dim=0))
        return pad(best, (0, 0, 0, 0, 0, count - len(best)), value=UNKNOWN)

    def sample(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        scores = self.scores(logits.detach(), known)
        drawn = scores.softmax(1).nan_to_num(1.0).multinomial(count, replacement=True)
        return self._assignments(scores.gather(1, drawn).T, drawn.T)

    def _safe_scores(self, logits: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        """The scores, with zeros on rows that nothing satisfies, whose gradient would be NaN."""
        scores = self.scores(logits, known)
        impossible = scores.detach().amax(1) == -torch.inf
        return scores.masked_fill(impossible.unsqueeze(1), 0), impossible

    def _assignments(self, scores: Tensor, positions: Tensor) -> Tensor:
        assignments = self._valid.beside(positions)[positions]
        return torch.where((scores > -torch.inf).unsqueeze(-1), assignments, UNKNOWN)
