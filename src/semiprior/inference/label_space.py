"""The space of valid labels, as priors and learners see it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from semiprior.circuits.budget import Budget
from semiprior.circuits.circuit import Circuit
from semiprior.circuits.compiled import Compiled, Listing
from semiprior.inference.constant import DeviceConstant, sent
from semiprior.inference.evaluators.evaluator import Evaluator
from semiprior.inference.layout import Layout
from semiprior.inference.posterior import Posterior
from semiprior.inference.rule_posterior import RulePosterior
from semiprior.inference.shapes import Shapes
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.theory import Theory
from semiprior.rules import Rules

Rows = Tensor | slice


def evaluator_for(theory: Theory, compiled: Compiled, budget: Budget) -> Evaluator:
    # Imported on demand: a list needs neither numba nor the solver, which are slow to load.
    if isinstance(compiled, Listing):
        from semiprior.inference.evaluators.listed import ListedEvaluator

        return ListedEvaluator(theory.columns, compiled.assignments)
    if isinstance(compiled, Circuit):
        from semiprior.inference.evaluators.circuit import CircuitEvaluator

        return CircuitEvaluator(theory.columns, compiled)
    from semiprior.inference.evaluators.blocks import BlocksEvaluator

    return BlocksEvaluator(theory, compiled, budget.row_seconds)


@dataclass(frozen=True)
class Belief:
    """A batch's posterior for training, on rows that were checked once and are now trusted."""

    space: "LabelSpace"
    scores: Tensor
    inputs: Tensor

    def __getitem__(self, rows: Tensor) -> "Belief":
        return Belief(self.space, self.scores[sent(rows, self.scores.device)], self.inputs[rows])

    def log_prob(self, known: Tensor) -> Tensor:
        """The log-probability of each row's known labels, summed over those that are −1."""
        return self.space.observed(known).log_prob(self)


class Observed(Protocol):
    """Some rows' known labels, in the form that their space sums over most quickly."""

    def log_prob(self, belief: Belief, rows: Rows = slice(None)) -> Tensor:
        """The log-probability of these rows' labels, under a belief about each."""

    def narrowed(self, targets: Tensor, rows: Rows) -> Tensor:
        """These rows' targets, conditioned on their labels."""

    def proportions(self) -> Tensor:
        """The estimate of π that these rows give."""


class LabelSpace(Shapes, ABC):
    """The rules with their evaluator. `Listed` and `Factored` differ in what a target is.

    A *target* holds a row's probabilities, in `size` numbers; π is the mean target of all rows.
    *Scores* are to targets as logits are to marginals.

    Attributes:
        fixed: The soft rules' logits, which extend a model's own.
        takes_raw_logits: Whether the evaluator takes a model's logits as they are, and no inputs.
        damping: The share of a `shift` that can be taken at once without overshooting.
    """

    size: int
    damping: float

    @torch_defaults()
    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.evaluator = evaluator_for(rules.theory, rules.compiled, rules.budget)
        self.fixed = torch.tensor(rules.theory.soft_logits, dtype=torch.float64)
        self.extended_layout = Layout(rules.theory.columns) if len(self.fixed) else self.outputs
        self._own = DeviceConstant(torch.tensor(rules.theory.own_logits)) if rules.derived else None
        self._fixed = DeviceConstant(self.fixed) if len(self.fixed) else None
        self.takes_raw_logits = self._own is None and self._fixed is None and not self.has_inputs

    def extended(self, logits: Tensor) -> Tensor:
        """A model's logits as the evaluator takes them: with zeros for the derived columns."""
        if self._own is not None:
            zeros = logits.new_zeros(*logits.shape[:-1], self.outputs.width)
            logits = zeros.index_copy(-1, self._own.beside(logits), logits)
        return self._with_fixed(logits)

    def own(self, extended: Tensor) -> Tensor:
        """The inverse of `extended`: the part that is shaped like a model's logits."""
        if self._own is None:
            return extended[..., : self.width]
        return extended.index_select(-1, self._own.beside(extended))

    def preferring(self, scores: Tensor, inputs: Any = None) -> Posterior:
        """The posterior under a score for each state of `outputs`, derived ones too."""
        logits = self._with_fixed(self.outputs.logits(scores))
        return RulePosterior(self, logits, self.inputs(inputs, logits), logits.dtype)

    def _with_fixed(self, logits: Tensor) -> Tensor:
        if self._fixed is None:
            return logits
        fixed = self._fixed.beside(logits).to(logits.dtype)
        return torch.cat([logits, fixed.expand(*logits.shape[:-1], -1)], -1)

    def posterior(self, logits: Tensor, inputs: Any = None) -> Posterior:
        """The distribution over the valid labels. Of `inputs`, only the input columns are read."""
        wide = self.checked(logits)
        return RulePosterior(self, self.extended(wide), self.inputs(inputs, wide), logits.dtype)

    def reported_marginals(self, logits: Tensor, known: Tensor) -> Tensor:
        """The marginals that a posterior gives out, from the arguments that an evaluator takes."""
        return self.evaluator.marginals(logits, known)

    def belief(self, logits: Tensor, inputs: Tensor) -> Belief:
        return Belief(self, self.scores(logits), inputs)

    def labels(self, assignments: Tensor) -> Tensor:
        return assignments[:, self.layout.label_columns]

    def answers(self, assignments: Tensor) -> Tensor:
        """Assignments without their inputs."""
        return assignments[:, self.outputs.label_columns]

    def has_any_label(self, assignments: Tensor) -> Tensor:
        """For each row, whether it knows any label or derived column."""
        return (self.answers(assignments) != UNKNOWN).any(1)

    def is_known(self, assignments: Tensor) -> Tensor:
        return self.labels(assignments) != UNKNOWN

    def indicators(self, assignments: Tensor) -> Tensor:
        """Assignments as 0s and 1s, shaped like the logits."""
        return self.layout.at_logits(self.layout.one_hot(assignments)).float()

    @abstractmethod
    def scores(self, logits: Tensor) -> Tensor: ...

    @abstractmethod
    def scores_of(self, targets: Tensor) -> Tensor:
        """Scores that give about these targets."""

    @abstractmethod
    def log_partition(self, belief: Belief) -> Tensor: ...

    @abstractmethod
    def targets(self, belief: Belief) -> Tensor: ...

    @abstractmethod
    def marginals(self, targets: Tensor) -> Tensor:
        """Targets as each value's probability, shaped like the logits."""

    @abstractmethod
    def logits(self, target: Tensor, rows: int) -> Tensor:
        """The likeliest logits for so many rows with this mean target."""

    @abstractmethod
    def shift(self, present: Tensor, wanted: Tensor, pseudocount: float) -> Tensor:
        """The change of logits from `present` targets towards `wanted` ones.

        A probability that is small beside `pseudocount` moves little.
        """

    @abstractmethod
    def observed(self, known: Tensor) -> Observed: ...

    @abstractmethod
    def with_shares(self, proportions: Tensor, shares: dict[str, Tensor]) -> Tensor:
        """π, changed as little as can be to give some labels' values these shares."""


def log_ratio(present: Tensor, wanted: Tensor, pseudocount: float) -> Tensor:
    """log(wanted / present), with additive smoothing."""
    return ((wanted.clamp(min=0) + pseudocount) / (present.clamp(min=0) + pseudocount)).log()
