"""Kernel ridge regression: on the labelled rows, or on soft targets for all of them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from semiprior.learners.readout import readout
from semiprior.models.kernel import KernelModel, KernelOddsModel, gaussian_kernel, squared_distances
from semiprior.training.recipe import ClassTargets, Recipe, spread_labels, typical_lead
from semiprior.training.rows import Rows

_MOST_CENTRES = 3000
_MOST_TO_TUNE = 600
_SHARPNESSES = (0.25, 1.0, 4.0)
_RIDGES = torch.logspace(-3, 1.5, 10, dtype=torch.float64)
# A regression's scores lie between about 0 and 1. As logits they need stretching.
_STRETCH = 10.0

_LANDMARKS = 1000
_MOST_CELLS = 12_000_000
_ROUNDS = 4
_RECIPE = Recipe(smoothing=0.9, smoothing_steps=15, temperature=0.4, alignment=0.7)


@dataclass(frozen=True)
class Tuning:
    """The kernel's width and the ridge that leave-one-out finds best, and their relative error."""

    error: float
    gamma: Tensor
    ridge: float


def tune(features: Tensor, goals: Tensor, sharpnesses: tuple = _SHARPNESSES) -> Tuning:
    at = _spaced(len(features), _MOST_TO_TUNE)
    points, centred = features[at].double(), (goals[at] - goals[at].mean(0)).double()
    if centred.shape[1] > len(centred):  # fewer columns with the same inner products
        centred = torch.linalg.qr(centred.T, mode="r").R.T
    tunings, total = [], float(centred.square().sum()) + 1e-12
    for sharpness in sharpnesses:
        gamma = sharpness * _usual_gamma(points)
        values, vectors = torch.linalg.eigh(gaussian_kernel(points, points, gamma))
        rotated, squares = vectors.T @ centred, vectors.square()
        for ridge in _RIDGES:
            inverses = 1 / (values.clamp(min=0) + ridge)
            residuals = (vectors * inverses) @ rotated / (squares @ inverses).unsqueeze(1)
            error = float(residuals.square().sum()) / total
            tunings.append(Tuning(error, gamma.float(), float(ridge)))
    return min(tunings, key=lambda tuning: tuning.error)


def fit_kernel(rows: Rows) -> KernelModel:
    at = _spaced(len(rows.labelled), _MOST_CENTRES)
    centres, goals = rows.features[rows.labelled[at]], rows.goals[at]
    tuning, means = tune(centres, goals), goals.mean(0)
    gram = gaussian_kernel(centres.double(), centres.double(), tuning.gamma)
    gram.diagonal().add_(tuning.ridge)
    coefficients = torch.cholesky_solve((goals - means).double(), torch.linalg.cholesky(gram))
    return _model(rows, centres, tuning.gamma, coefficients.float(), means)


def fit_kernel_recipe(rows: Rows) -> KernelModel:
    """The recipe with a closed-form learner, on a basis of landmarks. It needs classes."""
    outcomes, features = rows.outcomes, rows.features
    landmarks = features[torch.randperm(len(rows))[: min(_LANDMARKS, _MOST_CELLS // len(rows))]]
    gamma = 2 * _usual_gamma(landmarks)
    values, vectors = torch.linalg.eigh(
        gaussian_kernel(landmarks.double(), landmarks.double(), gamma)
    )
    kept = values > 1e-5 * values[-1]
    whitening = (vectors[:, kept] / values[kept].sqrt()).float()
    basis = gaussian_kernel(features, landmarks, gamma) @ whitening
    centre = basis.mean(0)
    basis -= centre

    # The labelled rows weigh at least a tenth of the rest.
    weights = torch.ones(len(rows), 1)
    weights[rows.labelled] = max(1, 0.1 * len(rows) / len(rows.labelled))
    weighted = basis * weights
    gram = (weighted.T @ basis).double()
    gram.diagonal().add_(0.002 * len(rows) / len(rows.labelled) + 1e-6 * float(gram.trace()))
    factor = torch.linalg.cholesky(gram)

    own = outcomes.class_scores(fit_kernel(rows)(features))
    scores = own / typical_lead(own) + spread_labels(rows, _RECIPE.spreading_steps)
    targets = ClassTargets(rows, _RECIPE)
    for _ in range(_ROUNDS):
        beliefs = targets.beliefs(2 * scores / typical_lead(scores))
        means = (beliefs * weights).sum(0) / weights.sum()
        solution = torch.cholesky_solve((weighted.T @ (beliefs - means)).double(), factor).float()
        scores = basis @ solution + means
    return _model(rows, landmarks, gamma, whitening @ solution, means - centre @ solution)


def _model(
    rows: Rows, centres: Tensor, gamma: Tensor, coefficients: Tensor, intercepts: Tensor
) -> KernelModel:
    outcomes, kernel = rows.outcomes, {"centres": centres, "gamma": gamma}
    if outcomes.classes is None:
        return KernelOddsModel(
            **kernel, coefficients=coefficients, intercepts=intercepts, **readout(rows)
        )
    return KernelModel(
        **kernel,
        coefficients=outcomes.logits_for(_STRETCH * coefficients),
        intercepts=outcomes.logits_for(_STRETCH * intercepts),
    )


def _usual_gamma(points: Tensor) -> Tensor:
    distances = squared_distances(points, points)
    return 1 / distances.median().clamp(min=distances.mean() / 10 + 1e-3)


def _spaced(rows: int, most: int) -> Tensor:
    """Evenly spaced rows, so that a sorted table shows all its classes."""
    return torch.arange(min(rows, most)) * rows // min(rows, most)
