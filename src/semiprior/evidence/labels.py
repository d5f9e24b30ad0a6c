"""Labels as evidence: whole, partial or soft."""

from functools import cached_property

import torch
from torch import Tensor

from semiprior.evidence.evidence import Evidence
from semiprior.inference.label_space import Belief, LabelSpace, Observed

_FEWEST_FAIR = 20


class Labels(Evidence):
    """Gold labels. `known` has an assignment for every row, with −1 for unknown.

    π comes from the rows that `are_fair`, a random sample, if there are enough of them.
    """

    is_gold = True

    def __init__(self, space: LabelSpace, known: Tensor, are_fair: Tensor | None = None) -> None:
        self._space, self.known, self._are_fair = space, known, are_fair
        self._has_label = space.has_any_label(known)
        self._places = self._has_label.cumsum(0) - 1  # among the rows that have a label

    def covers(self, rows: Tensor) -> Tensor:
        return self._has_label[rows]

    def log_likelihood(self, belief: Belief, rows: Tensor) -> Tensor:
        return self._observed.log_prob(belief, self._places[rows])

    def aims(self, space: LabelSpace, rows: Tensor) -> Tensor | None:
        known = self.known[rows]
        return space.indicators(known) if space.is_known(known).all() else None

    def take(self, rows: Tensor) -> "Labels":
        are_fair = None if self._are_fair is None else self._are_fair[rows]
        return Labels(self._space, self.known[rows], are_fair)

    def update(self, space: LabelSpace, targets: Tensor, inputs: Tensor, rows: Tensor) -> Tensor:
        return self._observed.narrowed(targets, self._places[rows])

    def proportions(self, space: LabelSpace, so_far: Tensor) -> Tensor:
        if self._are_fair is not None:
            fair = self.known[self._has_label & self._are_fair]
            if len(fair) >= _FEWEST_FAIR:
                return space.observed(fair).proportions()
        return self._observed.proportions() if torch.any(self._has_label) else so_far

    def tensors(self) -> dict[str, Tensor]:
        return {"known": self.known}

    @cached_property
    def _observed(self) -> Observed:
        return self._space.observed(self.known[self._has_label])
