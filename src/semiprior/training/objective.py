"""The semi-supervised loss of Eq. 7, as a torch module for a training loop of one's own."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn

from semiprior.errors import DataError
from semiprior.inference.factored import Factored
from semiprior.inference.posterior import Posterior
from semiprior.inference.shapes import Shapes, widened
from semiprior.priors.chain import Chain
from semiprior.priors.prior import Prior
from semiprior.rules import Rules

Output = Literal["posterior", "independent"]


class SemiSupervisedLoss(nn.Module):
    """−Σ log θ_y − w_l Σ_labelled log p(θ|α) − w_u Σ_unlabelled log p(θ|α) − log p(α).

    The prior's parameters α are among this module's, so an optimiser can train them along.

    Args:
        prior: p(θ|α).
        rules: The rules, if the prior has none. With none at all, θ = softmax(logits).
        output: Whether the model predicts the `posterior` over valid labels, or `independent`
            labels, as the semantic loss and fuzzy logic need.
        labelled_weight: w_l.
        unlabelled_weight: w_u. It may be changed between steps.
        hyperprior: Gives log p(α) from the prior.
        reduction: `sum` is Eq. 7 to the letter. `mean` averages each sum over its rows.
    """

    def __init__(
        self,
        prior: Prior,
        rules: Rules | None = None,
        *,
        output: Output = "posterior",
        labelled_weight: float = 0.0,
        unlabelled_weight: float = 1.0,
        hyperprior: Callable[[Any], Tensor] | None = None,
        reduction: Literal["mean", "sum"] = "mean",
    ) -> None:
        super().__init__()
        if output not in ("posterior", "independent"):
            raise ValueError(f"`output` is 'posterior' or 'independent', not {output!r}.")
        if reduction not in ("mean", "sum"):
            raise ValueError(f"`reduction` is 'mean' or 'sum', not {reduction!r}.")
        self.prior = prior
        self.output = output
        self.labelled_weight = labelled_weight
        self.unlabelled_weight = unlabelled_weight
        self.hyperprior = hyperprior
        self.reduction = reduction
        if isinstance(rules, Chain):
            raise TypeError("leave the chain out here, and call the loss with its posteriors.")
        rules = rules or prior.rules
        self._shapes = Shapes(rules) if rules else None
        self._space = (
            Factored(rules) if rules and (output == "posterior" or rules.derived) else None
        )
        self._is_independent = output != "posterior"

    def forward(
        self,
        labelled: Tensor | Posterior,
        known: Any,
        unlabelled: Tensor | Posterior | None = None,
        inputs: Any = None,
        **per_row: Tensor | Posterior,
    ) -> Tensor:
        """The loss of a batch. Posteriors, such as a chain's, may stand in place of the logits.

        Args:
            labelled: Logits of the labelled rows.
            known: Their assignments, with −1 for unknown; without rules, their classes.
            unlabelled: Logits of the unlabelled rows.
            inputs: Their assignments, if the rules have inputs.
            per_row: More arguments for the prior on the unlabelled rows.
        """
        loss = -self._reduce(self.log_likelihood(labelled, known))
        if self.labelled_weight:
            loss = loss - self.labelled_weight * self._reduce(self.prior(labelled, known))
        if self.unlabelled_weight and unlabelled is not None:
            log_prior = self.prior(unlabelled, inputs, **per_row)
            loss = loss - self.unlabelled_weight * self._reduce(log_prior)
        return loss - self.hyperprior(self.prior) if self.hyperprior else loss

    def log_likelihood(self, logits: Tensor | Posterior, known: Any) -> Tensor:
        """log θ_y for each row, summed over the labels that are unknown."""
        if isinstance(logits, Posterior):
            if self._is_independent:
                raise DataError("with `output='independent'`, pass logits, not a posterior.")
            return logits.log_prob(known)
        if self._space is not None:
            posterior, layout = self._space.posterior(logits, known), self._space.layout
            if not self._is_independent:
                return posterior.log_prob(known)
            # Only a sum over the valid labels tells how likely a derived column's value is.
            total = layout.log_total(layout.scores(logits.double()))
            return (posterior.given(known).log_sum() - total).to(logits.dtype)
        if self._shapes is None:
            classes = torch.as_tensor(known, device=logits.device).reshape(*logits.shape[:-1], 1)
            log_theta = widened(logits).log_softmax(-1).gather(-1, classes.clamp(min=0))
            return torch.where(classes >= 0, log_theta, 0).sum(-1).to(logits.dtype)
        layout = self._shapes.layout
        observed = layout.one_hot(self._shapes.assignments(known, logits))
        log_theta = layout.log_theta(self._shapes.checked(logits))
        return torch.where(observed, log_theta, 0).sum(-1).to(logits.dtype)

    def _reduce(self, per_row: Tensor) -> Tensor:
        return per_row.sum() / (max(per_row.numel(), 1) if self.reduction == "mean" else 1)
