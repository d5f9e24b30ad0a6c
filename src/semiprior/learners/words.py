"""Logistic regression on a table's columns and on its texts' words and pairs of words."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.data.features.kinds import Table
from semiprior.data.features.words import weighted_terms
from semiprior.inference.random_state import draws
from semiprior.learners.learner import on_taught_rows
from semiprior.models.words import WordModel
from semiprior.training.adam import Adam
from semiprior.training.run import Run


@dataclass(frozen=True)
class Words:
    """A row's columns and its terms each make up a vector of about unit length.

    Attributes:
        variance: That of a normal prior on each weight.
        most_weights: Past this, the rarest terms are left out.
        most_seconds: Where L-BFGS's `steps` would cost more, and the rows are at least
            `fewest_for_batches`, Adam gets as far in a few `passes`.
    """

    name: str = "words"
    variance: float = 10.0
    steps: int = 40
    memory: int = 5
    most_weights: int = 1_000_000
    most_seconds: float = 1.0
    fewest_for_batches: int = 4000
    passes: int = 5
    fewest_batches: int = 140
    batch: int = 500
    learning_rate: float = 0.02
    seconds_per_cell: float = 4e-9

    def cost(self, data: Dataset) -> float | None:
        if not isinstance(data.x, Table) or data.x.terms is None:
            return None
        return self._seconds(data) * (self.passes / self.steps if self._are_many(data) else 1)

    def _seconds(self, data: Dataset) -> float:
        return self.seconds_per_cell * len(data.taught) * data.x.values.shape[1] * data.space.width

    def _are_many(self, data: Dataset) -> bool:
        is_slow = self._seconds(data) > self.most_seconds
        return is_slow and len(data.taught) >= self.fewest_for_batches

    @on_taught_rows
    @torch.enable_grad()
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        assert isinstance(data.x, Table) and data.x.terms is not None
        numbers = data.x.terms.long().numpy()
        places = _places(numbers, self.most_weights // data.space.width)
        terms, rarities = weighted_terms(places[numbers])
        scale = data.x.values.shape[1] ** -0.5
        every = torch.arange(len(data))
        wanted = data.space.marginals(data.targets)
        rows = _Rows(every, scale * data.x.values, terms, wanted, data.origin.weights(every))
        sizes = [rows.columns.shape[1], terms.shape[1], 1]
        weights = torch.zeros(sum(sizes), data.space.width)
        (self._descend if self._are_many(data) else self._search)(data, rows, weights)
        by_column, by_term, offsets = weights.split(sizes)
        return WordModel(
            by_column=scale * by_column,
            by_term=by_term.clone(),
            rarities=torch.from_numpy(rarities),
            places=torch.from_numpy(places).int(),
            intercepts=offsets[0] + data.base_logits,
        )

    def _search(self, data: Dataset, rows: "_Rows", weights: Tensor) -> None:
        search = torch.optim.LBFGS(
            [weights], max_iter=self.steps, history_size=self.memory, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            logits = rows.logits(data, weights).requires_grad_()
            totals = data.space.log_partition(data.belief(logits))
            total = rows.weights @ (totals - (logits * rows.wanted).sum(1))
            (slopes,) = torch.autograd.grad(total, logits)
            weights.grad = rows.gradient(slopes).add_(weights, alpha=1 / self.variance)
            return total.detach() + weights.square().sum() / (2 * self.variance)

        search.step(loss)

    @torch.no_grad()
    def _descend(self, data: Dataset, rows: "_Rows", weights: Tensor) -> None:
        shuffled = torch.randperm(len(data), generator=draws())
        batches = [*map(rows.take, shuffled.tensor_split(-(-len(data) // self.batch)))]
        adam, steps = Adam([weights]), max(self.passes * len(batches), self.fewest_batches)
        for step, batch in zip(range(steps), cycle(batches), strict=False):
            belief = data.belief(batch.logits(data, weights), batch.positions)
            slopes = data.space.marginals(data.space.targets(belief)).sub_(batch.wanted)
            slopes *= len(batches) * batch.weights.unsqueeze(1)
            weights.grad = batch.gradient(slopes).add_(weights, alpha=1 / self.variance)
            adam.step(self.learning_rate * min(1, 2 * (1 - step / steps)))


class _Rows(NamedTuple):
    positions: Tensor
    columns: Tensor
    terms: Any  # a sparse matrix
    wanted: Tensor
    weights: Tensor

    def take(self, at: Tensor) -> "_Rows":
        terms = self.terms[at.numpy()]
        return _Rows(at, self.columns[at], terms, self.wanted[at], self.weights[at])

    def logits(self, data: Dataset, weights: Tensor) -> Tensor:
        by_column, by_term, offsets = weights.split([self.columns.shape[1], self.terms.shape[1], 1])
        logits = torch.from_numpy(self.terms @ by_term.numpy()).addmm_(self.columns, by_column)
        return logits.add_(offsets + data.base_logits)

    def gradient(self, slopes: Tensor) -> Tensor:
        of_terms = torch.from_numpy(self.terms.T @ slopes.numpy())
        return torch.cat([self.columns.T @ slopes, of_terms, slopes.sum(0, keepdim=True)])


def _places(numbers: np.ndarray, most: int) -> np.ndarray:
    """From 1 up for the commonest terms of these rows, and else 0."""
    counts = np.r_[0, np.bincount(numbers.ravel())[1:], 0]
    kept = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
    places = np.zeros(len(counts), int)
    places[kept] = np.arange(1, len(kept) + 1)
    return places
