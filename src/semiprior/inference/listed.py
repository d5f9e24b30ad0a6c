"""The label space whose valid labels are few enough to list as classes, the same for every row."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from semiprior.inference.constant import DeviceConstant, sent
from semiprior.inference.evaluators.listed import ListedEvaluator
from semiprior.inference.factored import Factored
from semiprior.inference.label_space import Belief, LabelSpace, Rows, log_ratio
from semiprior.inference.proportions import TINY, class_proportions, normalised
from semiprior.logic.core.truth import Assignments
from semiprior.rules import Rules

_FEW_CLASSES, _MANY_ROWS = 8, 20_000
_MANY_VALUES, _FEW_CELLS = 32, 20_000
_LEAST_SHARE = 1e-6
_FITTING_ROUNDS = 20


def label_space(rules: Rules, most_classes: int) -> LabelSpace:
    """A `Listed` space if the rules allow one, and else a `Factored` one."""
    valid = None if rules.has_inputs else rules.listed(most_classes)
    return Factored(rules) if valid is None else Listed(rules, valid)


class Listed(LabelSpace):
    """A label space whose targets hold a probability for each class.

    Attributes:
        classes: The valid assignments, each followed by the soft rules that it breaks.
        vectors: The same as 0s and 1s, shaped like the logits.
    """

    damping = 1.0

    def __init__(self, rules: Rules, valid: Assignments) -> None:
        super().__init__(rules)
        valid, self._finest = _by_finest_label(rules, valid)
        self.size, self.classes = len(valid), torch.from_numpy(valid)
        self.vectors = self.indicators(self.classes)
        self._offsets = DeviceConstant(self.classes[:, self.columns :].float() @ self.fixed.float())
        self._vectors = DeviceConstant(self.vectors)
        is_square = self.size == self.width and not len(self.fixed)
        self._is_identity = is_square and torch.equal(self.vectors, torch.eye(self.size))
        if self._finest:
            is_coarse = torch.ones(self.width, dtype=torch.bool)
            is_coarse[self._finest] = False
            self._coarse = DeviceConstant(self.vectors[:, is_coarse])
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
        return targets.clamp(min=_LEAST_SHARE).log()

    def log_partition(self, belief: Belief) -> Tensor:
        return belief.scores.logsumexp(1)

    def targets(self, belief: Belief) -> Tensor:
        # torch is slow along so short an axis.
        if self.size <= _FEW_CLASSES and len(belief.scores) > _MANY_ROWS:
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

    def shift(self, present: Tensor, wanted: Tensor, pseudocount: float) -> Tensor:
        return self.logits_for(log_ratio(present, wanted, pseudocount))

    def observed(self, known: Tensor) -> "ObservedClasses":
        return ObservedClasses(self.allowed(known))

    def with_shares(self, proportions: Tensor, shares: dict[str, Tensor]) -> Tensor:
        """By iterative proportional fitting (Deming and Stephan, 1940)."""
        for name, wanted in [*shares.items()] * _FITTING_ROUNDS:
            values = self.classes[:, self.rules.names.index(name)]
            present = torch.zeros(len(wanted)).index_add(0, values, proportions)
            proportions = proportions * (wanted.clamp(min=TINY) / present.clamp(min=TINY))[values]
        return proportions / proportions.sum()

    @cached_property
    def _inverse(self) -> DeviceConstant:
        centred = self.vectors.double() - self.vectors.double().mean(0)
        return DeviceConstant(torch.linalg.pinv(centred.T, rtol=1e-6).float())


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
    """`Observed` for a listed space: which classes each row allows."""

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
