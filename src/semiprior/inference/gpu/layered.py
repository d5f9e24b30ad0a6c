"""A circuit's passes in plain torch, a level at a time. Nodes lie along the first axis."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from semiprior.circuits.levels import Levels
from semiprior.logic.core.columns import UNKNOWN


class _Level(NamedTuple):
    nodes: slice
    left: Tensor
    right: Tensor
    gate: Tensor  # for each term, its gate's place in the level


class LayeredCircuit:
    """A circuit on one device, evaluated in float64 logarithms."""

    def __init__(self, levels: Levels, device: torch.device) -> None:
        def moved(array: np.ndarray) -> Tensor:
            return torch.tensor(array, dtype=torch.long, device=device)

        self._nodes, self._leaves = levels.nodes, len(levels.leaves)
        self._logit, self._column, self._state, self._is_open = moved(levels.leaves).T
        self._values = moved(levels.values)
        self._columns = int(levels.leaves[-1, 1]) + 1
        self._leaf_of_logit = moved(np.flatnonzero(levels.leaves[:, 0] >= 0))
        self._levels = []
        for first, stop in pairwise(levels.bounds.tolist()):
            starts = levels.starts[first : stop + 1]
            left, right = moved(levels.children[starts[0] : starts[-1]]).T
            gates = moved(np.repeat(np.arange(stop - first), np.diff(starts)))
            nodes = slice(self._leaves + first, self._leaves + stop)
            self._levels.append(_Level(nodes, left, right, gates))

    def log_partition(self, logits: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        values = self._forward(logits, known, is_max=False)
        flows = self._flows(values)
        return values[-1].clone(), self._at_logits(flows, logits)

    def hvp(self, logits: Tensor, known: Tensor, direction: Tensor) -> Tensor:
        values = self._forward(logits, known, is_max=False)
        flows, tangents, changes = self._flows(values), *values.new_zeros(2, *values.shape)
        tangents[self._leaf_of_logit] = direction.T.double()
        for level in self._levels:
            passed = _shares(values, level) * (tangents[level.left] + tangents[level.right])
            tangents[level.nodes].index_add_(0, level.gate, passed)
        for level in reversed(self._levels):
            own = [each[level.nodes][level.gate] for each in (changes, flows, tangents)]
            lead = tangents[level.left] + tangents[level.right] - own[2]
            _pass_down(changes, level, _shares(values, level) * (own[0] + own[1] * lead))
        return self._at_logits(changes, logits)

    def mode(self, logits: Tensor, known: Tensor) -> Tensor:
        values = self._forward(logits, known, is_max=True)
        chosen = torch.zeros_like(values)
        chosen[-1] = values[-1] > -torch.inf
        for level in reversed(self._levels):
            terms = values[level.left] + values[level.right]
            places = torch.arange(len(terms), device=terms.device).unsqueeze(1).double()
            # Of tied terms only the last is taken.
            tied = places.where(terms == values[level.nodes][level.gate], -1)
            is_last = places == _largest(tied, level)[level.gate]
            _pass_down(chosen, level, is_last * chosen[level.nodes][level.gate])
        return self._assignments(chosen[: self._leaves])

    def _assignments(self, chosen: Tensor) -> Tensor:
        shifted = (chosen[1:] > 0) * (self._values[1:, None] - UNKNOWN)
        found = shifted.new_full((self._columns, chosen.shape[1]), UNKNOWN)
        return found.index_add_(0, self._column[1:], shifted).T.contiguous()

    def _forward(self, logits: Tensor, known: Tensor, *, is_max: bool) -> Tensor:
        given = pad(known, (0, self._columns + 1 - known.shape[1]), value=UNKNOWN).T[self._column]
        allowed = (given == self._state[:, None]) | (given == UNKNOWN) & (
            self._is_open[:, None] > 0
        )
        values = logits.new_empty(self._nodes, len(logits), dtype=torch.float64)
        values[: self._leaves] = pad(logits, (0, 1)).T[self._logit].where(allowed, -torch.inf)
        for level in self._levels:
            terms = values[level.left] + values[level.right]
            values[level.nodes] = top = _largest(terms, level)
            if not is_max:
                shares = (terms - top[level.gate]).nan_to_num(-torch.inf).exp()
                values[level.nodes] += torch.zeros_like(top).index_add_(0, level.gate, shares).log()
        values[-1].masked_fill_(logits.isnan().any(1), torch.nan)
        return values

    def _flows(self, values: Tensor) -> Tensor:
        flows = torch.zeros_like(values)
        flows[-1] = (values[-1] > -torch.inf).where(~values[-1].isnan(), values[-1])
        for level in reversed(self._levels):
            _pass_down(flows, level, flows[level.nodes][level.gate] * _shares(values, level))
        return flows

    def _at_logits(self, by_node: Tensor, logits: Tensor) -> Tensor:
        return by_node[self._leaf_of_logit].T.to(logits.dtype).contiguous()


def _largest(terms: Tensor, level: _Level) -> Tensor:
    top = terms.new_full((level.nodes.stop - level.nodes.start, terms.shape[1]), -torch.inf)
    return top.scatter_reduce_(0, level.gate.unsqueeze(1).expand_as(terms), terms, "amax")


def _shares(values: Tensor, level: _Level) -> Tensor:
    terms = values[level.left] + values[level.right]
    return (terms - values[level.nodes][level.gate]).exp().nan_to_num(0.0)


def _pass_down(flows: Tensor, level: _Level, amounts: Tensor) -> None:
    flows.index_add_(0, level.left, amounts).index_add_(0, level.right, amounts)
