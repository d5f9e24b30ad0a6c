"""The evaluator for rules that are too hard to compile whole.

Sums come from messages between the factors, and are approximate where those form cycles.
Assignments come from the solver, and are always valid.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from semiprior.circuits.compiled import Blocks
from semiprior.inference.evaluators.circuit import CircuitEvaluator
from semiprior.inference.evaluators.propagation import factor_graph, propagate
from semiprior.inference.layout import Layout
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import NO, YES, truths
from semiprior.logic.solver.decoding import best_valid


class BlocksEvaluator:
    exact = False

    def __init__(self, theory: Theory, blocks: Blocks, row_seconds: float) -> None:
        self._theory = theory
        self._blocks = [CircuitEvaluator(theory.columns, circuit) for circuit in blocks.circuits]
        self._graph = factor_graph(theory, blocks.factors)
        self._left_out = blocks.left_out
        self._row_seconds = row_seconds
        # A block allows more than the whole, unless it lacks a soft rule that rewards breaking.
        self._are_looser = all(logit <= 0 for logit in theory.soft_logits)
        self._layout = Layout(theory.columns)

    def log_sum(self, logits: Tensor, known: Tensor, *, normalise: bool = False) -> Tensor:
        return self._sums(logits, known, normalise)[0]

    def most_log_sum(self, logits: Tensor, known: Tensor) -> Tensor:
        """A proven bound on the true A_V."""
        sums = torch.stack([block.log_sum(logits, known) for block in self._blocks]).amin(0)
        return sums if self._are_looser else torch.full_like(sums, torch.inf)

    def marginals(self, logits: Tensor, known: Tensor) -> Tensor:
        return self._sums(logits, known, False)[1]

    def mode(self, logits: Tensor, known: Tensor) -> Tensor:
        modes = known.new_full((len(logits), len(self._theory.columns)), UNKNOWN)
        waiting = torch.arange(len(logits), device=logits.device)
        if self._are_looser:  # so a block's best label that obeys every rule is the best valid one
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
        """The modes under Gumbel noise on each declared label: valid, and roughly distributed."""
        scores = self._layout.scores(logits.detach().double()).repeat(count, 1)
        noise = -torch.empty_like(scores).exponential_().log()
        noise[:, self._layout.states - 2 * len(self._theory.soft) :] = 0
        modes = self.mode(self._layout.logits(scores + noise), known.repeat(count, 1))
        return modes.unflatten(0, (count, len(logits)))

    def _sums(self, logits: Tensor, known: Tensor, normalise: bool) -> tuple[Tensor, Tensor]:
        values, slopes = propagate(logits, known, normalise, *self._graph)
        if not (self._left_out and known.shape[1]):
            return values, slopes
        breaks = (truths(self._theory, self._left_out, self._padded(known)) == NO).any(axis=0)
        broken = torch.from_numpy(breaks).to(values.device)
        return values.masked_fill(broken, -torch.inf), slopes.masked_fill(broken.unsqueeze(1), 0)

    def _padded(self, known: Tensor) -> np.ndarray:
        missing = len(self._theory.columns) - known.shape[1]
        return pad(known, (0, missing), value=UNKNOWN).numpy(force=True)
