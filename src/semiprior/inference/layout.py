"""Converting between logits and the labels' states.

A yes/no label has one logit and two states; any other label has a logit for each state.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.functional import pad

from semiprior.inference.constant import DeviceConstant
from semiprior.logic.core.columns import UNKNOWN, Column


class Layout:
    """Where each label's logits and states lie along the last axis."""

    def __init__(self, columns: Sequence[Column]) -> None:
        labels = [column for column in columns if column.is_label]
        self.sizes = [label.states for label in labels]
        self.first_states = list(accumulate(self.sizes, initial=0))[:-1]
        self.spans = {
            label.name: slice(first, first + label.states)
            for label, first in zip(labels, self.first_states, strict=True)
        }
        self.width = sum(label.width for label in labels)
        self.states = sum(self.sizes)
        self.label_columns = torch.tensor([at for at, c in enumerate(columns) if c.is_label])

        # In these index lists, one past the end points to a padded zero.
        logit_of_state: list[int] = []
        state_of_logit: list[int] = []
        no_of_logit: list[int] = []
        by_size: dict[int, list[range]] = {}
        for label, first in zip(labels, self.first_states, strict=True):
            logits = range(len(state_of_logit), len(state_of_logit) + label.width)
            logit_of_state += [self.width] * label.is_yes_no + list(logits)
            state_of_logit += range(first + label.is_yes_no, first + label.states)
            no_of_logit += [first if label.is_yes_no else self.states] * label.width
            by_size.setdefault(label.states, []).append(range(first, first + label.states))
        self._logit_of_state = DeviceConstant(torch.tensor(logit_of_state))
        self._state_of_logit = DeviceConstant(torch.tensor(state_of_logit))
        self._no_of_logit = DeviceConstant(torch.tensor(no_of_logit))
        groups = {size: torch.tensor(ranges).flatten() for size, ranges in by_size.items()}
        self._by_size = [(size, DeviceConstant(states)) for size, states in groups.items()]
        self._unsorted = DeviceConstant(torch.cat(list(groups.values())).argsort())
        self._label_of_state = DeviceConstant(torch.repeat_interleave(torch.tensor(self.sizes)))
        self._firsts = DeviceConstant(torch.tensor(self.first_states))
        self._label_columns = DeviceConstant(self.label_columns)

    def scores(self, logits: Tensor) -> Tensor:
        """(..., width) to (..., states), with 0 for each `no`."""
        return _pick(pad(logits, (0, 1)), self._logit_of_state)

    def logits(self, scores: Tensor) -> Tensor:
        """Logits under which each label's states have the same odds as under the scores."""
        if self.width == self.states:
            return scores.clone()
        return self.at_logits(scores) - _pick(pad(scores, (0, 1)), self._no_of_logit)

    def at_logits(self, per_state: Tensor) -> Tensor:
        """(..., states) to (..., width), dropping each `no`."""
        return _pick(per_state, self._state_of_logit)

    def probabilities(self, marginals: Tensor) -> Tensor:
        """(..., width) to (..., states), filling in each `no`."""
        if self.width == self.states:
            return marginals.clone()
        scores = self.scores(marginals)
        is_no = self._logit_of_state.beside(scores) == self.width
        return torch.where(is_no, 1 - scores.roll(-1, -1), scores)

    def per_label(self, function: Callable[[Tensor], Tensor], per_state: Tensor) -> Tensor:
        """Apply to each label's states a function that keeps the shape of its last axis."""
        results = [function(group).flatten(-2) for group in self.grouped(per_state)]
        return _pick(torch.cat(results, -1), self._unsorted)

    def totals(self, per_state: Tensor) -> Tensor:
        """For each state, the sum over all states of its label."""
        return self.per_label(lambda group: group.sum(-1, keepdim=True).expand_as(group), per_state)

    def grouped(self, per_state: Tensor) -> list[Tensor]:
        """The labels with equally many states, each group shaped (..., labels, states)."""
        return [_pick(per_state, at).unflatten(-1, (-1, size)) for size, at in self._by_size]

    def log_theta(self, logits: Tensor) -> Tensor:
        """Each state's log-probability without rules, shaped (..., states)."""
        return self.per_label(lambda scores: scores.log_softmax(-1), self.scores(logits))

    def log_total(self, scores: Tensor) -> Tensor:
        """The log of the sum over all assignments, valid or not."""
        totals = [group.logsumexp(-1).sum(-1) for group in self.grouped(scores)]
        return torch.stack(totals).sum(0)

    def one_hot(self, assignments: Tensor) -> Tensor:
        """(..., columns) to a bool for each state. An unknown label has none set."""
        labels = _pick(assignments, self._label_columns)
        states = torch.where(labels == UNKNOWN, UNKNOWN, labels + self._firsts.beside(labels))
        positions = torch.arange(self.states, device=labels.device)
        return _pick(states, self._label_of_state) == positions


def _pick(tensor: Tensor, positions: DeviceConstant) -> Tensor:
    return tensor.index_select(-1, positions.beside(tensor))
