"""The label space for any rules, in which a target holds each label's marginals."""

import torch
from torch import Tensor

from semiprior.inference.constant import sent
from semiprior.inference.label_space import Belief, LabelSpace, Rows, log_ratio
from semiprior.inference.proportions import shrunk_proportions
from semiprior.rules import Rules

_LEAST_MARGINAL = 1e-6
# For the search in `logits`: a normal prior on each, and Rprop's steps.
_LOGIT_VARIANCE = 10
_SEARCH_STEPS, _FIRST_STEP, _STEP_RANGE = 60, 0.3, (1e-3, 1.0)


class Factored(LabelSpace):
    """A label space whose targets are marginals, shaped like the logits, as its scores are."""

    # Labels that the rules tie together all move for one cause.
    damping = 0.3

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.size = self.width
        if len(rules.labels) == 1:
            self.damping = 1.0

    def scores(self, logits: Tensor) -> Tensor:
        return logits

    def scores_of(self, targets: Tensor) -> Tensor:
        states = self.layout.probabilities(targets).clamp(min=_LEAST_MARGINAL)
        return self.layout.logits(states.log())

    def log_partition(self, belief: Belief) -> Tensor:
        return self.posterior(belief.scores, belief.inputs).log_partition

    def targets(self, belief: Belief) -> Tensor:
        return self.posterior(belief.scores, belief.inputs).mean

    def marginals(self, targets: Tensor) -> Tensor:
        return targets

    @torch.enable_grad()
    def logits(self, target: Tensor, rows: int) -> Tensor:
        """By MAP estimation with Rprop, since under rules they are not the log-odds."""
        if self.has_inputs:  # no one row of logits then gives the mean
            return torch.zeros(self.width)
        logits = torch.zeros(self.width, requires_grad=True)
        optimiser = torch.optim.Rprop([logits], lr=_FIRST_STEP, step_sizes=_STEP_RANGE)
        for _ in range(_SEARCH_STEPS):
            fit = logits @ target - self.posterior(logits).log_partition
            optimiser.zero_grad()
            (logits.square().sum() / (2 * _LOGIT_VARIANCE) - rows * fit).backward()
            optimiser.step()
        return logits.detach()

    def shift(self, present: Tensor, wanted: Tensor, pseudocount: float) -> Tensor:
        states = self.layout.probabilities
        wanted = sent(wanted, present.device)
        return self.layout.logits(log_ratio(states(present), states(wanted), pseudocount))

    def observed(self, known: Tensor) -> "ObservedValues":
        return ObservedValues(self, known)

    def with_shares(self, proportions: Tensor, shares: dict[str, Tensor]) -> Tensor:
        estimates = self.layout.probabilities(proportions).split(self.layout.sizes)
        by_label = zip(self.rules.labels, estimates, strict=True)
        return self.layout.at_logits(torch.cat([shares.get(name, own) for name, own in by_label]))


class ObservedValues:
    """`Observed` for a factored space."""

    def __init__(self, space: Factored, known: Tensor) -> None:
        self._space, self._known = space, known
        self._indicators, self._is_known = space.indicators(known), space.is_known(known)
        # Then the score of the labels needs no pass through the circuit.
        self._is_plain = bool(self._is_known.all()) and not len(space.fixed)

    def log_prob(self, belief: Belief, rows: Rows = slice(None)) -> Tensor:
        posterior = self._space.posterior(belief.scores, belief.inputs)
        if self._is_plain:
            indicators = sent(self._indicators[rows], belief.scores.device)
            return (belief.scores * indicators).sum(1) - posterior.log_partition
        return posterior.log_prob(self._known[rows])

    def narrowed(self, targets: Tensor, rows: Rows) -> Tensor:
        space, layout = self._space, self._space.layout
        if space.outputs is not layout and not self._is_known[rows].all():
            known = self._known[rows]  # a derived column tells of the labels behind it
            return space.posterior(space.scores_of(targets), known).given(known).mean
        is_known = layout.at_logits(
            self._is_known[rows].repeat_interleave(torch.tensor(layout.sizes), 1)
        )
        device = targets.device
        return torch.where(sent(is_known, device), sent(self._indicators[rows], device), targets)

    def proportions(self) -> Tensor:
        layout = self._space.layout
        counts = layout.one_hot(self._known).sum(0)
        return layout.at_logits(layout.per_label(shrunk_proportions, counts))


class LoopyFactored(Factored):
    """For logits that were not fitted here: under blocks, marginals by loopy belief propagation.

    Those are nearer the true ones. An estimator trains on the blocks' own marginals instead, which
    are the gradient of its loss.
    """

    def reported_marginals(self, logits: Tensor, known: Tensor) -> Tensor:
        return self.evaluator.beliefs(logits, known)
