"""The evaluator for rules that are too hard to compile whole.

Each block allows every valid label and some others, so the mean of their sums is a convex bound,
on which it is safe to train. Belief propagation is exact where the factors form no cycle.
Elsewhere its sum is no bound, and training would chase its errors, so it gives only `beliefs`.
Assignments come from the solver, and are always valid. Predictions use importance sampling.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from semiprior.circuits.compiled import Blocks
from semiprior.inference.evaluators.belief_propagation import factor_graph, propagate
from semiprior.inference.evaluators.circuit import CircuitEvaluator
from semiprior.inference.evaluators.evaluator import Evaluator
from semiprior.inference.evaluators.importance import ImportanceSampler
from semiprior.inference.layout import Layout
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import NO, YES, truths, with_indicators
from semiprior.logic.solver.decoding import best_valid

_MOST_MISSED = 0.05


class BlocksEvaluator(Evaluator):
    """Bounds the log-partition by the mean over tractable blocks of the rules."""

    exact = False

    def __init__(self, theory: Theory, blocks: Blocks, row_seconds: float) -> None:
        self._theory = theory
        self._blocks = [CircuitEvaluator(theory.columns, circuit) for circuit in blocks.circuits]
        self._graph, self._has_cycle = factor_graph(theory, blocks.factors)
        self._left_out = blocks.left_out
        self._row_seconds = row_seconds
        self._layout = Layout(theory.columns)
        self._sampler = ImportanceSampler(theory)

    def log_partition(self, logits: Tensor, known: Tensor, *, normalise: bool = False) -> Tensor:
        if self._has_cycle:
            sums = [
                block.log_partition(logits, known, normalise=normalise) for block in self._blocks
            ]
            total = torch.stack(sums).mean(0)
        else:
            total = propagate(logits, known, *self._graph, normalise)[0]
        if self._left_out and known.shape[1]:
            broken = (truths(self._theory, self._left_out, self._padded(known)) == NO).any(axis=0)
            total = total.masked_fill(torch.from_numpy(broken).to(total.device), -torch.inf)
        return total.masked_fill(total == -torch.inf, -torch.inf)  # which zeroes its gradient

    def marginals(self, logits: Tensor, known: Tensor) -> Tensor:
        if not self._has_cycle:
            return self.beliefs(logits, known)
        mean = torch.stack([block.marginals(logits, known) for block in self._blocks]).mean(0)
        return self._where_possible(mean, logits, known)

    def beliefs(self, logits: Tensor, known: Tensor) -> Tensor:
        return self._where_possible(propagate(logits, known, *self._graph, False)[1], logits, known)

    def sampled_probabilities(
        self, logits: Tensor, known: Tensor, answers: Tensor
    ) -> tuple[Tensor, Tensor] | None:
        if not self._has_cycle and not self._left_out:
            return None
        layout, logits = self._layout, logits.detach().double()
        log_theta, is_whole = layout.log_theta(logits).cpu(), (answers != UNKNOWN).any(1).cpu()
        beliefs = layout.probabilities(self.beliefs(logits, known)).clamp(0, 1)
        found = self._sampler(log_theta.numpy(), beliefs.numpy(force=True), self._padded(known))
        chosen = layout.one_hot(torch.from_numpy(with_indicators(self._theory, answers.numpy())))
        by_state = torch.from_numpy(found.by_state)
        whole = (log_theta.where(chosen, 0).sum(1) - torch.from_numpy(found.log_total)).exp()
        most = by_state.where(chosen, 1).amin(1)
        is_missed = is_whole & (whole > most + _MOST_MISSED)  # no sample is the answer itself
        whole[is_missed], by_state[is_missed] = torch.nan, torch.nan
        return torch.minimum(whole, most).where(is_whole, 0), by_state

    def mode(self, logits: Tensor, known: Tensor) -> Tensor:
        modes = known.new_full((len(logits), len(self._theory.columns)), UNKNOWN)
        waiting = torch.arange(len(logits), device=logits.device)
        # A block's best label that obeys every rule is the best valid one. That fails for a
        # block which lacks a soft rule whose breaking is rewarded.
        if all(logit <= 0 for logit in self._theory.soft_logits):
            for block in self._blocks:
                best = block.mode(logits[waiting], known[waiting])
                obeys = truths(self._theory, self._theory.constraints, best.numpy(force=True))
                settled = torch.from_numpy((obeys == YES).all(axis=0)).to(best.device)
                settled |= (best == UNKNOWN).all(1)
                modes[waiting[settled]] = best[settled]
                waiting = waiting[~settled]
        modes[waiting] = self.top(logits[waiting], known[waiting], 1)[0]
        return modes

    def top(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        log_theta = self._layout.log_theta(logits.detach().double()).numpy(force=True)
        best = best_valid(self._theory, log_theta, self._padded(known), count, self._row_seconds)
        return torch.from_numpy(best).to(logits.device)

    def sample(self, logits: Tensor, known: Tensor, count: int) -> Tensor:
        """Perturb-and-MAP (Papandreou and Yuille, 2011): valid, and roughly distributed."""
        scores = self._layout.scores(logits.detach().double()).repeat(count, 1)
        noise = -torch.empty_like(scores).exponential_().log()
        # Only the declared labels are perturbed.
        noise[:, self._layout.states - 2 * len(self._theory.soft) :] = 0
        modes = self.mode(self._layout.logits(scores + noise), known.repeat(count, 1))
        return modes.unflatten(0, (count, len(logits)))

    def _where_possible(self, marginals: Tensor, logits: Tensor, known: Tensor) -> Tensor:
        impossible = self.log_partition(logits.detach(), known) == -torch.inf
        return marginals.masked_fill(impossible.unsqueeze(1), 0)

    def _padded(self, known: Tensor) -> np.ndarray:
        missing = len(self._theory.columns) - known.shape[1]
        return pad(known, (0, missing), value=UNKNOWN).numpy(force=True)
