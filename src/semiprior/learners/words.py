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
from semiprior.training.lbfgs import minimised
from semiprior.training.run import Run
from semiprior.training.state import AdamW

VARIANCE = 10.0  # of a normal prior on each weight
_MOST_WEIGHTS = 1_000_000  # past this, the rarest terms are left out
_STEPS, _SECONDS_PER_CELL = 40, 4e-9
_MOST_ROWS_FOR_SPAN = 1000
# Where L-BFGS would take longer than this, and the rows are so many, Adam gets as far sooner.
_MOST_SECONDS, _FEWEST_ROWS_FOR_ADAM = 1.0, 4000
_EPOCHS, _FEWEST_BATCHES, _BATCH, _LEARNING_RATE = 5, 140, 500, 0.02


@dataclass(frozen=True)
class WordRegression:
    """Logistic regression, for which a row's columns and its terms each have about unit length."""

    name: str = "words"

    def cost(self, data: Dataset) -> float | None:
        if not isinstance(data.x, TableFeatures) or data.x.terms is None:
            return None
        return _lbfgs_seconds(data) * (_EPOCHS / _STEPS if _needs_adam(data) else 1)

    @on_supervised_rows
    @torch.enable_grad()
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        assert isinstance(data.x, TableFeatures) and data.x.terms is not None
        numbers = data.x.terms.long().numpy()
        places = _places(numbers, _MOST_WEIGHTS // data.space.width)
        terms, rarities = weighted_terms(places[numbers])
        scale = data.x.values.shape[1] ** -0.5
        every = torch.arange(len(data))
        wanted = data.space.marginals(data.targets)
        rows = _Examples(every, scale * data.x.values, terms, wanted, data.design.weights(every))
        weights = _by_adam(data, rows) if _needs_adam(data) else _by_lbfgs(data, rows)
        by_column, by_term, offsets = rows.split(weights)
        return WordModel(
            by_column=scale * by_column,
            by_term=by_term.clone(),
            rarities=torch.from_numpy(rarities),
            places=torch.from_numpy(places).int(),
            intercepts=offsets[0] + data.base_logits,
        )


class _Examples(NamedTuple):
    """The design matrix, with each row's target marginals and weight."""

    positions: Tensor
    columns: Tensor
    terms: Any  # a sparse matrix
    wanted: Tensor
    weights: Tensor

    @property
    def size(self) -> int:
        return self.columns.shape[1] + self.terms.shape[1] + 1

    def split(self, weights: Tensor) -> tuple[Tensor, ...]:
        """The weights of the columns, those of the terms, and the intercepts."""
        return weights.split([self.columns.shape[1], self.terms.shape[1], 1])

    def weights_at(self, point: Tensor) -> Tensor:
        return point

    def take(self, at: Tensor) -> "_Examples":
        terms = self.terms[at.numpy()]
        return _Examples(at, self.columns[at], terms, self.wanted[at], self.weights[at])

    def logits(self, data: Dataset, weights: Tensor) -> Tensor:
        by_column, by_term, offsets = self.split(weights)
        logits = torch.from_numpy(self.terms @ by_term.numpy()).addmm_(self.columns, by_column)
        return logits.add_(offsets + data.base_logits)

    def gradient(self, by_logit: Tensor) -> Tensor:
        return self.add_gradient(by_logit, by_logit.new_zeros(self.size, by_logit.shape[1]))

    def add_gradient(self, by_logit: Tensor, total: Tensor) -> Tensor:
        by_column, by_term, offsets = self.split(total)
        by_column.addmm_(self.columns.T, by_logit)
        by_term += torch.from_numpy(self.terms.T @ by_logit.numpy())
        offsets += by_logit.sum(0)
        return total


class _Span:
    """The same rows in an orthonormal basis of their own, with no more coordinates than rows."""

    jitter = 1e-6  # for rows that repeat

    def __init__(self, rows: _Examples) -> None:
        columns, terms = rows.columns.double(), rows.terms.astype(float)
        products = columns @ columns.T + torch.from_numpy((terms @ terms.T).toarray()) + 1
        products.diagonal().mul_(1 + self.jitter)
        self._rows, self.size = rows, len(products)
        self._coordinates = torch.linalg.cholesky(products).float()

    def logits(self, data: Dataset, point: Tensor) -> Tensor:
        return torch.addmm(data.base_logits, self._coordinates, point)

    def gradient(self, by_logit: Tensor) -> Tensor:
        return self._coordinates.T @ by_logit

    def weights_at(self, point: Tensor) -> Tensor:
        mix = torch.linalg.solve_triangular(self._coordinates.T, point, upper=True)
        return self._rows.gradient(mix.contiguous())


def _lbfgs_seconds(data: Dataset) -> float:
    return _SECONDS_PER_CELL * len(data.supervised) * data.x.values.shape[1] * data.space.width


def _needs_adam(data: Dataset) -> bool:
    return _lbfgs_seconds(data) > _MOST_SECONDS and len(data.supervised) >= _FEWEST_ROWS_FOR_ADAM


def _by_lbfgs(data: Dataset, rows: _Examples) -> Tensor:
    """The best weights lie in the rows' span, so few rows make a smaller search."""
    inputs = _Span(rows) if len(data) <= _MOST_ROWS_FOR_SPAN and len(data) < rows.size else rows
    shape = inputs.size, data.space.width

    def loss_and_gradient(point: Tensor) -> tuple[float, Tensor]:
        logits = inputs.logits(data, point.view(shape)).requires_grad_()
        totals = data.space.log_partition(data.belief(logits))
        total = rows.weights @ (totals - (logits * rows.wanted).sum(1))
        (by_logit,) = torch.autograd.grad(total, logits)
        gradient = inputs.gradient(by_logit).flatten().add_(point, alpha=1 / VARIANCE)
        return total.item() + float(point @ point) / (2 * VARIANCE), gradient

    best = minimised(loss_and_gradient, torch.zeros(shape).flatten(), _STEPS)
    return inputs.weights_at(best.view(shape))


@torch.no_grad()
def _by_adam(data: Dataset, rows: _Examples) -> Tensor:
    shuffled = torch.randperm(len(data), generator=thread_generator())
    batches = [*map(rows.take, shuffled.tensor_split(-(-len(data) // _BATCH)))]
    weights = torch.zeros(rows.size, data.space.width)
    adam, steps = AdamW([weights]), max(_EPOCHS * len(batches), _FEWEST_BATCHES)
    spare = torch.empty_like(weights)
    for step, batch in zip(range(steps), cycle(batches), strict=False):
        belief = data.belief(batch.logits(data, weights), batch.positions)
        by_logit = data.space.marginals(data.space.targets(belief)).sub_(batch.wanted)
        by_logit *= len(batches) * batch.weights.unsqueeze(1)
        weights.grad = batch.add_gradient(by_logit, torch.div(weights, VARIANCE, out=spare))
        adam.step(_LEARNING_RATE * min(1, 2 * (1 - step / steps)))
    return weights


def _places(numbers: np.ndarray, most: int) -> np.ndarray:
    """Each term's rank by frequency, from 1 up to `most`, and 0 for the rest."""
    counts = np.r_[0, np.bincount(numbers.ravel())[1:], 0]
    kept = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
    places = np.zeros(len(counts), int)
    places[kept] = np.arange(1, len(kept) + 1)
    return places
