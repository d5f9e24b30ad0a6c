"""Logistic regression on a table's columns and on its texts' words and pairs of words."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.data.features.kinds import Table
from semiprior.data.features.words import weighted_terms
from semiprior.learners.learner import on_taught_rows
from semiprior.models.words import WordModel
from semiprior.training.run import Run


@dataclass(frozen=True)
class Words:
    """A row's columns and its terms each make up a vector of about unit length.

    Attributes:
        variance: That of a normal prior on each weight.
        most_weights: Past this, the rarest terms are left out.
    """

    name: str = "words"
    variance: float = 10.0
    steps: int = 40
    memory: int = 5
    most_weights: int = 1_000_000
    seconds_per_cell: float = 4e-9

    def cost(self, data: Dataset) -> float | None:
        if not isinstance(data.x, Table) or data.x.terms is None:
            return None
        return self.seconds_per_cell * len(data.taught) * data.x.values.shape[1] * data.space.width

    @on_taught_rows
    @torch.enable_grad()
    def fit(self, data: Dataset, run: Run) -> nn.Module:
        assert isinstance(data.x, Table) and data.x.terms is not None
        space, numbers = data.space, data.x.terms.long().numpy()
        places = _places(numbers, self.most_weights // space.width)
        terms, rarities = weighted_terms(places[numbers])
        by_term_first, scale = terms.T.tocsr(), data.x.values.shape[1] ** -0.5
        columns, wanted = scale * data.x.values, space.marginals(data.targets)
        own = data.origin.weights(torch.arange(len(data)))
        sizes = [columns.shape[1], terms.shape[1], 1]
        weights = torch.zeros(sum(sizes), space.width)
        search = torch.optim.LBFGS(
            [weights], max_iter=self.steps, history_size=self.memory, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            by_column, by_term, offsets = weights.split(sizes)
            logits = columns @ by_column + torch.from_numpy(terms @ by_term.numpy())
            logits = (logits + offsets + data.base_logits).requires_grad_()
            total = own @ (space.log_partition(data.belief(logits)) - (logits * wanted).sum(1))
            (slopes,) = torch.autograd.grad(total, logits)
            of_terms = torch.from_numpy(by_term_first @ slopes.numpy())
            weights.grad = torch.cat([columns.T @ slopes, of_terms, slopes.sum(0, keepdim=True)])
            weights.grad += weights / self.variance
            return total.detach() + weights.square().sum() / (2 * self.variance)

        search.step(loss)
        by_column, by_term, offsets = weights.split(sizes)
        return WordModel(
            by_column=scale * by_column,
            by_term=by_term.clone(),
            rarities=torch.from_numpy(rarities),
            places=torch.from_numpy(places).int(),
            intercepts=offsets[0] + data.base_logits,
        )


def _places(numbers: np.ndarray, most: int) -> np.ndarray:
    """From 1 up for the commonest terms of these rows, and else 0."""
    counts = np.r_[0, np.bincount(numbers.ravel())[1:], 0]
    kept = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
    places = np.zeros(len(counts), int)
    places[kept] = np.arange(1, len(kept) + 1)
    return places
