"""Logistic regression on a table's columns and on its texts' words and pairs of words."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.features.words import weighted_terms
from semiprior.inference.random_state import thread_generator
from semiprior.learners.learner import on_supervised_rows
from semiprior.models.words import WordModel
from semiprior.training.adam import Adam
from semiprior.training.lbfgs import minimised
from semiprior.training.run import Run


@dataclass(frozen=True)
class WordRegression:
    """A row's columns and its terms each make up a vector of about unit length.

    Attributes:
        variance: That of a normal prior on each weight.
        most_weights: Past this, the rarest terms are left out.
        most_spanning: Up to so many rows, the search keeps to their span.
        most_seconds: Where L-BFGS's `steps` would cost more, and the rows are at least
            `fewest_for_batches`, Adam gets as far in a few `passes`.
    """

    name: str = "words"
    variance: float = 10.0
    steps: int = 40
    memory: int = 5
    most_spanning: int = 1000
    most_weights: int = 1_000_000
    most_seconds: float = 1.0
    fewest_for_batches: int = 4000
    passes: int = 5
    fewest_batches: int = 140
    batch: int = 500
    learning_rate: float = 0.02
    seconds_per_cell: float = 4e-9

    def cost(self, data: Dataset) -> float | None:
        if not isinstance(data.x, TableFeatures) or data.x.terms is None:
            return None
        return self._seconds(data) * (self.passes / self.steps if self._are_many(data) else 1)

    def _seconds(self, data: Dataset) -> float:
        return (
            self.seconds_per_cell * len(data.supervised) * data.x.values.shape[1] * data.space.width
        )

    def _are_many(self, data: Dataset) -> bool:
        is_slow = self._seconds(data) > self.most_seconds
        return is_slow and len(data.supervised) >= self.fewest_for_batches

    @on_supervised_rows
    @torch.enable_grad()
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        assert isinstance(data.x, TableFeatures) and data.x.terms is not None
        numbers = data.x.terms.long().numpy()
        places = _places(numbers, self.most_weights // data.space.width)
        terms, rarities = weighted_terms(places[numbers])
        scale = data.x.values.shape[1] ** -0.5
        every = torch.arange(len(data))
        wanted = data.space.marginals(data.targets)
        rows = _Rows(every, scale * data.x.values, terms, wanted, data.design.weights(every))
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
        """The best weights are a mix of the rows, so few rows make a smaller search."""
        inputs: _Rows | _Span = rows
        if len(data) <= self.most_spanning and len(data) < len(weights):
            inputs = _Span(rows)
        shape = inputs.size, weights.shape[1]

        def loss_and_slope(point: Tensor) -> tuple[float, Tensor]:
            logits = inputs.logits(data, point.view(shape)).requires_grad_()
            totals = data.space.log_partition(data.belief(logits))
            total = rows.weights @ (totals - (logits * rows.wanted).sum(1))
            (slopes,) = torch.autograd.grad(total, logits)
            slope = inputs.gradient(slopes).flatten().add_(point, alpha=1 / self.variance)
            return total.item() + float(point @ point) / (2 * self.variance), slope

        best = minimised(loss_and_slope, torch.zeros(shape).flatten(), self.steps, self.memory)
        weights.copy_(inputs.weights_at(best.view(shape)))

    @torch.no_grad()
    def _descend(self, data: Dataset, rows: "_Rows", weights: Tensor) -> None:
        shuffled = torch.randperm(len(data), generator=thread_generator())
        batches = [*map(rows.take, shuffled.tensor_split(-(-len(data) // self.batch)))]
        adam, steps = Adam([weights]), max(self.passes * len(batches), self.fewest_batches)
        spare = torch.empty_like(weights)
        for step, batch in zip(range(steps), cycle(batches), strict=False):
            belief = data.belief(batch.logits(data, weights), batch.positions)
            slopes = data.space.marginals(data.space.targets(belief)).sub_(batch.wanted)
            slopes *= len(batches) * batch.weights.unsqueeze(1)
            weights.grad = batch.add_gradient(slopes, torch.div(weights, self.variance, out=spare))
            adam.step(self.learning_rate * min(1, 2 * (1 - step / steps)))


class _Rows(NamedTuple):
    positions: Tensor
    columns: Tensor
    terms: Any  # a sparse matrix
    wanted: Tensor
    weights: Tensor

    @property
    def size(self) -> int:
        return self.columns.shape[1] + self.terms.shape[1] + 1

    def weights_at(self, point: Tensor) -> Tensor:
        return point

    def take(self, at: Tensor) -> "_Rows":
        terms = self.terms[at.numpy()]
        return _Rows(at, self.columns[at], terms, self.wanted[at], self.weights[at])

    def logits(self, data: Dataset, weights: Tensor) -> Tensor:
        by_column, by_term, offsets = weights.split([self.columns.shape[1], self.terms.shape[1], 1])
        logits = torch.from_numpy(self.terms @ by_term.numpy()).addmm_(self.columns, by_column)
        return logits.add_(offsets + data.base_logits)

    def gradient(self, slopes: Tensor) -> Tensor:
        return self.add_gradient(slopes, slopes.new_zeros(self.size, slopes.shape[1]))

    def add_gradient(self, slopes: Tensor, total: Tensor) -> Tensor:
        by_column, by_term, offsets = total.split([self.columns.shape[1], self.terms.shape[1], 1])
        by_column.addmm_(self.columns.T, slopes)
        by_term += torch.from_numpy(self.terms.T @ slopes.numpy())
        offsets += slopes.sum(0)
        return total


class _Span:
    """The same rows in an orthonormal basis of their own, with no more coordinates than rows."""

    jitter = 1e-6  # for rows that repeat

    def __init__(self, rows: _Rows) -> None:
        columns, terms = rows.columns.double(), rows.terms.astype(float)
        products = columns @ columns.T + torch.from_numpy((terms @ terms.T).toarray()) + 1
        products.diagonal().mul_(1 + self.jitter)
        self._rows, self.size = rows, len(products)
        self._coordinates = torch.linalg.cholesky(products).float()

    def logits(self, data: Dataset, point: Tensor) -> Tensor:
        return torch.addmm(data.base_logits, self._coordinates, point)

    def gradient(self, slopes: Tensor) -> Tensor:
        return self._coordinates.T @ slopes

    def weights_at(self, point: Tensor) -> Tensor:
        mix = torch.linalg.solve_triangular(self._coordinates.T, point, upper=True)
        return self._rows.gradient(mix.contiguous())


def _places(numbers: np.ndarray, most: int) -> np.ndarray:
    """From 1 up for the commonest terms of these rows, and else 0."""
    counts = np.r_[0, np.bincount(numbers.ravel())[1:], 0]
    kept = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
    places = np.zeros(len(counts), int)
    places[kept] = np.arange(1, len(kept) + 1)
    return places
