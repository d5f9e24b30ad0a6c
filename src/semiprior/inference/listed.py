"""The label space whose valid labels are few and the same for every row, and so are classes."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from semiprior.inference.constant import Constant, sent
from semiprior.inference.evaluators.listed import ListedEvaluator
from semiprior.inference.factored import Factored
from semiprior.inference.label_space import Belief, LabelSpace, Rows, log_ratio
from semiprior.inference.proportions import TINY, class_proportions, normalised
from semiprior.logic.core.truth import Assignments
from semiprior.rules import Rules

_FEW, _MANY = 8, 20_000
_MANY_VALUES, _FEW_CELLS = 32, 20_000


def label_space(rules: Rules, most_classes: int) -> LabelSpace:
    """Listed where it can be, and else factored."""
    valid = None if rules.has_inputs else rules.listed(most_classes)
    return Factored(rules) if valid is None else Listed(rules, valid)


class Listed(LabelSpace):
    """A target holds a probability for each class.

    Attributes:
        classes: The valid assignments, each followed by the soft rules that it breaks.
        vectors: The same as 0s and 1s, shaped like the logits.
    """

    damping = 1.0
    least_share = 1e-6
    fitting_rounds = 20

    def __init__(self, rules: Rules, valid: Assignments) -> None:
        super().__init__(rules)
        valid, self._finest = _by_finest_label(rules, valid)
        self.size, self.classes = len(valid), torch.from_numpy(valid)
        self.vectors = self.indicators(self.classes)
        self._offsets = Constant(self.classes[:, self.columns :].float() @ self.fixed.float())
        self._vectors = Constant(self.vectors)
        is_square = self.size == self.width and not len(self.fixed)
        self._is_identity = is_square and torch.equal(self.vectors, torch.eye(self.size))
        if self._finest:
            is_coarse = torch.ones(self.width, dtype=torch.bool)
            is_coarse[self._finest] = False
            self._coarse = Constant(self.vectors[:, is_coarse])
        self._listed = ListedEvaluator(rules.theory.columns, valid)

    def allowed(self, known: Tensor) -> Tensor:
        """For each row, which classes agree with it."""
        return ~self._listed.disagrees(known)

    def scores(self, logits: Tensor) -> Tensor:
        if self._is_identity:
            return logits.clone()
        if self._finest and logits.numel() > _FEW_CELLS:
            coarse = logits[:, : self._finest.start], logits[:, self._finest.stop :]
            scores = logits[:, self._finest] + self._offsets.beside(logits)
            return scores.addmm_(torch.cat(coarse, 1), self._coarse.beside(logits).T)
        return torch.addmm(self._offsets.beside(logits), logits, self._vectors.beside(logits).T)

    def logits_for(self, scores: Tensor) -> Tensor:
        """The logits whose classes score most nearly like this, up to a constant."""
        return scores @ self._inverse.beside(scores)

    def scores_of(self, targets: Tensor) -> Tensor:
        return targets.clamp(min=self.least_share).log()

    def log_partition(self, belief: Belief) -> Tensor:
        return belief.scores.logsumexp(1)

    def targets(self, belief: Belief) -> Tensor:
        if self.size <= _FEW and len(belief.scores) > _MANY:  # torch is slow along so short an axis
            return belief.scores.T.contiguous().softmax(0).T
        return belief.scores.softmax(1)

    def marginals(self, targets: Tensor) -> Tensor:
        if self._is_identity:
            return targets.clone()
        if self._finest and targets.numel() > _FEW_CELLS:
            coarse, first = targets @ self._coarse.beside(targets), self._finest.start
            return torch.cat([coarse[..., :first], targets, coarse[..., first:]], -1)
        return targets @ self._vectors.beside(targets)

    def logits(self, target: Tensor, rows: int) -> Tensor:
        return self.logits_for(self.scores_of(target))

    def shift(self, present: Tensor, wanted: Tensor, doubt: float) -> Tensor:
        return self.logits_for(log_ratio(present, wanted, doubt))

    def observed(self, known: Tensor) -> "ObservedClasses":
        return ObservedClasses(self.allowed(known))

    def with_shares(self, proportions: Tensor, shares: dict[str, Tensor]) -> Tensor:
        """By iterative proportional fitting."""
        for name, wanted in [*shares.items()] * self.fitting_rounds:
            values = self.classes[:, self.rules.names.index(name)]
            present = torch.zeros(len(wanted)).index_add(0, values, proportions)
            proportions = proportions * (wanted.clamp(min=TINY) / present.clamp(min=TINY))[values]
        return proportions / proportions.sum()

    @cached_property
    def _inverse(self) -> Constant:
        centred = self.vectors.double() - self.vectors.double().mean(0)
        return Constant(torch.linalg.pinv(centred.T, rtol=1e-6).float())


def _by_finest_label(rules: Rules, valid: Assignments) -> tuple[Assignments, slice | None]:
    """If one label of many values settles the rest: the classes in its order, and its logits.

    Most of the product with the classes' vectors is then a copy.
    """
    first = 0
    for at, column in enumerate(rules.theory.declared):
        is_finest = column.width == len(valid) >= max(_MANY_VALUES, 0.75 * rules.width)
        if is_finest and not rules.derived and len(np.unique(valid[:, at])) == len(valid):
            return valid[valid[:, at].argsort()], slice(first, first + len(valid))
        first += column.width
    return valid, None


class ObservedClasses:
    def __init__(self, allowed: Tensor) -> None:
        self._allowed = allowed

    def log_prob(self, belief: Belief, rows: Rows = slice(None)) -> Tensor:
        allowed = sent(self._allowed[rows], belief.scores.device)
        kept = torch.where(allowed, belief.scores, -torch.inf)
        return kept.logsumexp(1) - belief.scores.logsumexp(1)

    def narrowed(self, targets: Tensor, rows: Rows) -> Tensor:
        return normalised((targets + TINY) * sent(self._allowed[rows], targets.device))

    def proportions(self) -> Tensor:
        proportions = class_proportions(self._allowed)
        return proportions / proportions.sum()
