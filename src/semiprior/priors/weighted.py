"""Rules with the proportions π of their valid labels: Eqs. 8 and 9."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from semiprior.errors import DataError, did_you_mean
from semiprior.inference.constant import sent
from semiprior.inference.evaluators.listed import ListedEvaluator
from semiprior.inference.label_space import LabelSpace
from semiprior.inference.layout import Layout
from semiprior.inference.posterior import Posterior
from semiprior.inference.rule_posterior import RulePosterior
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.io.cells import text_of
from semiprior.logic.core.columns import UNKNOWN, Column
from semiprior.logic.core.truth import with_indicators
from semiprior.priors.prior import Prior
from semiprior.priors.rule import checked_temperature, log_relaxation
from semiprior.rules import Rules


class WeightedPrior(Prior):
    """log Σ_{y∈V} π_y Π_j θ_{j,y_j}^T. The posterior is weighted by π too.

    Give π either for listed labels or as factors. Each is normalised to sum to 1.

    Args:
        labels: Valid labels, as a data frame or assignments. Any other has π = 0.
        weights: One for each of `labels`; equal by default. Those of repeated labels add up.
        factors: For some labels, the weights of their values: a mapping from value to weight, a
            sequence in the declared order, or for a yes/no label the share of yes. π_y is their
            product over the labels named.
        learn: Make π a parameter, the α of Eq. 6.

    >>> prior = WeightedPrior(Rules.parse("label kind in {cat, dog}"), factors={"kind": [3, 1]})
    >>> prior.posterior(torch.zeros(2)).mean
    tensor([0.7500, 0.2500])
    """

    log_weights: Tensor

    @torch_defaults()
    def __init__(
        self,
        rules: Rules,
        labels: Any = None,
        weights: Any = None,
        *,
        factors: Mapping[str, Any] | None = None,
        temperature: float = 1.0,
        learn: bool = False,
    ) -> None:
        super().__init__(rules)
        if (labels is None) == (factors is None):
            raise ValueError("give π either by `labels` and `weights`, or by `factors`.")
        self.temperature = checked_temperature(temperature)
        self._is_listed = factors is None
        if factors is None:
            log_weights = _list_labels(self.space, labels, weights)
        else:
            log_weights, self._is_named = _factor_weights(rules, factors)
        if learn:
            self.log_weights = nn.Parameter(log_weights)
        else:
            self.register_buffer("log_weights", log_weights)

    def log_prob(self, logits: Tensor, inputs: Any = None) -> Tensor:
        layout = self.space.layout
        log_g = self.temperature * layout.log_theta(self.space.checked(logits).double())
        if self._is_listed:
            return log_relaxation(layout, log_g, self.posterior, inputs).to(logits.dtype)
        weighted = log_g + self._log_factors(log_g)
        return log_relaxation(layout, weighted, super().posterior, inputs).to(logits.dtype)

    def posterior(self, logits: Tensor, inputs: Any = None) -> Posterior:
        space = self.space
        wide = space.checked(logits)
        if self._is_listed:
            log_pi = self.log_weights.to(wide).log_softmax(0).expand(*wide.shape[:-1], -1)
            extended = torch.cat([space.extended(wide), log_pi], -1)
        else:
            extended = space.extended(wide + space.layout.logits(self._log_factors(wide)))
        return RulePosterior(space, extended, space.inputs(inputs, wide), logits.dtype)

    def _log_factors(self, like: Tensor) -> Tensor:
        shares = self.space.layout.per_label(lambda s: s.log_softmax(-1), self.log_weights.to(like))
        return shares * sent(self._is_named, like.device)


def _list_labels(space: LabelSpace, labels: Any, weights: Any) -> Tensor:
    """Narrow the space to the labels, with one more column that says which of them holds."""
    listed = space.assignments(labels, torch.zeros(())).reshape(-1, space.columns)
    shares = _checked([1.0] * len(listed) if weights is None else weights, len(listed), "`labels`")
    faulty = ~space.rules.allows(listed.numpy()) | (listed == UNKNOWN).any(1).numpy()
    if faulty.any():
        raise DataError(f"row {faulty.argmax()} of `labels` is incomplete, or breaks the rules.")
    distinct, copies = listed[shares > 0].unique(dim=0, return_inverse=True)
    totals = shares.new_zeros(len(distinct)).index_add(0, copies, shares[shares > 0])
    theory = space.rules.theory
    valid = torch.from_numpy(with_indicators(theory, distinct.numpy()))
    columns = [*theory.columns, Column("which", tuple(range(len(valid))))]
    valid = torch.cat([valid, torch.arange(len(valid)).unsqueeze(1)], 1)
    space.evaluator = ListedEvaluator(columns, valid.numpy())
    space.extended_layout = Layout(columns)
    return totals.log()


def _factor_weights(rules: Rules, factors: Mapping[str, Any]) -> tuple[Tensor, Tensor]:
    """Each state's log-weight, and whether its label has a factor."""
    for name in set(factors).difference(rules.labels):
        raise DataError(f"no label is called `{name}`.{did_you_mean(name, rules.labels)}")
    weights, is_named = [], []
    for label in (column for column in rules.theory.declared if column.is_label):
        weights.append(value_weights(label, factors.get(label.name, [1.0] * label.states)))
        is_named += [label.name in factors] * label.states
    # A weight of zero would make a yes/no label's logit infinite.
    return torch.cat(weights).clamp(min=1e-300).log(), torch.tensor(is_named)


def value_weights(label: Column, given: Any) -> Tensor:
    """A weight for each value, from a mapping, a sequence, or the share of yes."""
    if hasattr(given, "items"):
        by_position = [0.0] * label.states
        for value, weight in given.items():
            position = label.position(text_of(value))
            if position is None:
                raise DataError(label.no_such_value(text_of(value)))
            by_position[position] += weight
        given = by_position
    elif label.is_yes_no and isinstance(given, int | float):
        given = [1 - given, given]
    return _checked(given, label.states, f"the values of `{label.name}`")


def _checked(weights: Any, count: int, subject: str) -> Tensor:
    shares = torch.tensor([float(weight) for weight in weights], dtype=torch.float64)
    if len(shares) != count or not (shares >= 0).all() or not 0 < shares.sum() < torch.inf:
        raise DataError(f"expected {count} weights for {subject}: none negative, and not all zero.")
    return shares
