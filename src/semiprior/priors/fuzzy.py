"""Fuzzy logic, compounded connective by connective: §5."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from semiprior.errors import RulesError, did_you_mean
from semiprior.inference.constant import sent
from semiprior.inference.shapes import Shapes, broadcast_rows
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.logic.core.connectives import connectives_of
from semiprior.priors.prior import Prior
from semiprior.rules import Rules

# Each logic's `and`, over the last axis. `not` is 1 − t, and `or` is the dual.
_CONJUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "product": lambda truths: truths.prod(-1),
    "godel": lambda truths: truths.amin(-1),
    "lukasiewicz": lambda truths: (1 - (1 - truths).sum(-1)).clamp(min=0),
}
_FLOOR = 1e-6


class FuzzyPrior(Prior):
    """log(floor + (1 − floor)·t), where t is the fuzzy truth of all the hard rules together.

    The truth of `x = v` is θ_{x,v}, and that of `x in {…}` the sum over the set. `a -> b` is
    `not a or b`. t equals Eq. 10 at the vertices; between them it depends on how the rules are
    written. A soft rule of truth s adds log(s + (1 − s)·w). Nothing is compiled.

    Args:
        logic: `product`, `godel` or `lukasiewicz`.
        floor: Keeps the result finite. By default it is 1e-6, and product logic applies it to
            each conjunct of the rules: a product of many, as in a sudoku, lies far below any
            one floor, which would leave no gradient.

    >>> prior = FuzzyPrior(Rules.parse("label a, b\\na -> b"), logic="godel")
    >>> prior.log_prob(torch.zeros(2)).exp()
    tensor(0.5000)
    """

    @torch_defaults()
    def __init__(self, rules: Rules, logic: str = "product", floor: float | None = None) -> None:
        super().__init__(rules, compiles=False)
        if logic not in _CONJUNCTIONS:
            hint = did_you_mean(logic, _CONJUNCTIONS)
            raise ValueError(f"the logics are {', '.join(_CONJUNCTIONS)}, not `{logic}`.{hint}")
        if floor is not None and not 0 <= floor < 1:
            raise ValueError(f"the floor must be at least 0 and below 1, not {floor}.")
        if rules.derived:
            raise RulesError(
                f"fuzzy logic needs a probability for each column, and `{rules.derived[0]}` is "
                "derived. Use `RulePrior`, or declare it as a label."
            )
        self.logic = logic
        self.floor = _FLOOR if floor is None else floor
        self._shapes = Shapes(rules)
        self._soft_weights = torch.tensor(rules.theory.soft_logits, dtype=torch.float64).exp()
        connectives = connectives_of(rules.theory)
        self._atoms = connectives.atoms
        self._members = torch.tensor(connectives.members, dtype=torch.long).reshape(-1, 2)
        self._input_states = torch.tensor(connectives.input_states, dtype=torch.long).reshape(-1, 2)
        self._layers = [[torch.tensor(group) for group in layer] for layer in connectives.layers]
        by_conjunct = floor is None and logic == "product"
        hard = connectives.conjuncts if by_conjunct else connectives.roots[:1]
        self._hard = torch.tensor(hard, dtype=torch.long)
        self._soft = torch.tensor(connectives.roots[1:], dtype=torch.long)

    def log_prob(self, logits: Tensor, inputs: Any = None) -> Tensor:
        wide = self._shapes.checked(logits).double()
        wide, known = broadcast_rows(wide, self._shapes.inputs(inputs, wide))
        device = wide.device
        theta = self._shapes.layout.log_theta(wide).exp()
        columns, states = sent(self._input_states, device).T
        per_state = torch.cat([theta, known[..., columns] == states], -1)
        atoms, members = sent(self._members, device).T
        truths = theta.new_zeros(*theta.shape[:-1], self._atoms)
        truths = truths.index_add(-1, atoms, per_state[..., members])
        for layer in self._layers:
            joined = [_CONJUNCTIONS[self.logic](_signed(truths, parts)) for parts in layer]
            truths = torch.cat([truths, *joined], -1)
        hard, soft = _signed(truths, self._hard), _signed(truths, self._soft)
        of_soft = (soft + (1 - soft) * sent(self._soft_weights, device)).log().sum(-1)
        nan_or_zero = 0 * theta.sum(-1)  # also of a label that no rule mentions
        log_truth = (self.floor + (1 - self.floor) * hard).log().sum(-1)
        return (log_truth + of_soft + nan_or_zero).to(logits.dtype)


def _signed(truths: Tensor, positions: Tensor) -> Tensor:
    """The truths at these positions, where ~p stands for the negation of p."""
    positions = sent(positions, truths.device)
    picked = truths[..., torch.maximum(positions, ~positions)]
    return torch.where(positions < 0, 1 - picked, picked)
