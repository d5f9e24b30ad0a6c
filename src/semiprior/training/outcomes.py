"""The valid labels as training sees them: quick sums, for rows that are known to be valid."""

from functools import cached_property

import torch
from torch import Tensor

from semiprior.inference.evaluators.listed import ListedEvaluator
from semiprior.logic.core.columns import UNKNOWN
from semiprior.priors.prior import Prior
from semiprior.rules import Rules

# The recipe keeps a probability for each row and each class.
_MOST_CLASSES = 2000
_MOST_CELLS = 50_000_000


class Outcomes:
    """Where the valid labels are few and the same for every row, they are treated as `classes`."""

    def __init__(self, rules: Rules, rows: int) -> None:
        self.rules = rules
        self.model = Prior(rules)  # gives the posterior, and has no opinion on θ
        self.layout = self.model.space.layout
        most = min(_MOST_CLASSES, _MOST_CELLS // max(rows, 1))
        valid = None if rules.inputs else rules.listed(most)
        self.classes = None if valid is None else torch.from_numpy(valid)

    @cached_property
    def vectors(self) -> Tensor:
        """Each class as 0s and 1s, shaped like the logits."""
        assert self.classes is not None
        return self.marginals_of(self.classes)

    @cached_property
    def _offsets(self) -> Tensor:
        """What the soft rules add to each class's score."""
        assert self.classes is not None
        space = self.model.space
        return self.classes[:, space.columns :].float() @ space.fixed.float()

    @cached_property
    def _listed(self) -> ListedEvaluator:
        assert self.classes is not None
        return ListedEvaluator(self.rules.theory.columns, self.classes.numpy())

    def marginals_of(self, known: Tensor) -> Tensor:
        return self.layout.at_logits(self.layout.one_hot(known)).float()

    def is_known(self, known: Tensor) -> Tensor:
        return known[:, self.layout.label_columns] != UNKNOWN

    def allowed(self, known: Tensor) -> Tensor:
        """For each row, which classes agree with it."""
        return ~self._listed.disagrees(known)

    def class_scores(self, logits: Tensor) -> Tensor:
        return torch.addmm(self._offsets, logits, self.vectors.T)

    def logits_for(self, class_scores: Tensor) -> Tensor:
        """The logits whose classes score most nearly like this, up to a constant."""
        return class_scores @ self._inverse

    @cached_property
    def _inverse(self) -> Tensor:
        centred = self.vectors.double() - self.vectors.double().mean(0)
        return torch.linalg.pinv(centred.T, rtol=1e-6).float()

    @torch.enable_grad()
    def logits_with_marginals(self, marginals: Tensor, rows: int) -> Tensor:
        """The likeliest logits for labels with these means. Under rules they are no log-odds."""
        logits = torch.zeros(self.rules.width, requires_grad=True)
        optimiser = torch.optim.Rprop([logits], lr=0.3, step_sizes=(1e-3, 1.0))
        for _ in range(60):
            fit = logits @ marginals - self.model.posterior(logits).log_partition
            optimiser.zero_grad()
            (logits.square().sum() / 20 - rows * fit).backward()
            optimiser.step()
        return logits.detach()

    def log_partition(self, logits: Tensor, known: Tensor) -> Tensor:
        if self.classes is not None:
            return self.class_scores(logits).logsumexp(1)
        return self.model.posterior(logits, known).log_partition


class Likelihood:
    """The log-likelihood of some rows' labels, up to a constant for each row."""

    def __init__(self, outcomes: Outcomes, known: Tensor) -> None:
        self._outcomes, self._known = outcomes, known
        self._is_whole = bool(outcomes.is_known(known).all())
        if self._is_whole:
            self._marginals = outcomes.marginals_of(known)
        elif outcomes.classes is not None:
            self._barred = ~outcomes.allowed(known)

    def __call__(self, logits: Tensor, at: Tensor | slice = slice(None)) -> Tensor:
        outcomes, known = self._outcomes, self._known[at]
        if self._is_whole:
            return (logits * self._marginals[at]).sum(1) - outcomes.log_partition(logits, known)
        if outcomes.classes is None:
            return outcomes.model.posterior(logits, known).log_prob(known)
        scores = outcomes.class_scores(logits)
        return scores.masked_fill(self._barred[at], -torch.inf).logsumexp(1) - scores.logsumexp(1)
