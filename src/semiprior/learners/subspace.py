"""Self-training on the principal components of pictures' embeddings."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from semiprior.data.dataset import Dataset
from semiprior.evidence.proportions import EstimatedShares
from semiprior.features.centroids import FEWEST_ROWS, landmarks
from semiprior.features.graph import Graph
from semiprior.features.kinds import Features, TableFeatures
from semiprior.features.neighbours import spaced
from semiprior.inference.listed import Listed
from semiprior.inference.proportions import TINY
from semiprior.learners.propagation import Propagation
from semiprior.models.ensemble import Ensemble
from semiprior.models.kernel import KernelModel, gaussian_kernel
from semiprior.training.recipe import ClassTargets, Recipe, spread_labels, typical_margin
from semiprior.training.run import Run

_RECIPE, _ROUNDS = Recipe(smoothing=0.8, smoothing_steps=5, alignment_steps=10), 6
_MARGIN = 3.0  # scores are scaled so that the best class usually leads by this
_FEWEST_AXES, _SPARE_AXES = 32, 12  # there are two for each class, and the spare ones
_COMPARED, _SHRINKAGE = 5, 3.0  # as in `Graph.whitened`, but gentler
_RIDGE = 1.0  # in mean variances of a component
# The variance of a log share where π is right; and by how much such scores understate a change.
_NOISE, _NOISE_OF_ONE_LABEL, _GAIN = 0.015, 0.06, 2.0
_EVEN = 1.3  # proportions within this factor count as even
_FEW_LABELS = 20  # for each class
_SHARPNESS, _KERNEL_RIDGE, _JITTER = 1.0, 0.5, 1e-4
_MOST_ROWS, _FEWEST_LANDMARKS, _MOST_LANDMARKS = 10_000, 100, 1000
_MOST_CELLS, _SECONDS_PER_CELL = 5_000_000, 1e-6


@dataclass(frozen=True)
class SubspaceSelfTraining:
    """Ridge regression on pseudo-labels, in the few directions in which the pictures cluster.

    A pretrained model's classes lie in its leading components, which the unlabelled rows reveal
    (Lichtenstein et al., 2020). The pseudo-labels start from Poisson learning and the class means,
    and in the end teach a kernel model.
    """

    name: str = "subspace"

    def cost(self, data: Dataset) -> float | None:
        suits = isinstance(data.x, TableFeatures) and data.x.is_picture
        cells = len(data) * data.space.size
        is_small = isinstance(data.space, Listed) and cells <= _MOST_CELLS
        return _SECONDS_PER_CELL * cells if suits and is_small else None

    def fit(self, data: Dataset, run: Run) -> nn.Module:
        assert isinstance(data.space, Listed)
        count = max(_FEWEST_AXES, 2 * data.space.size + _SPARE_AXES)
        (axes, graph), rows = data.x.shared((self.name, count), lambda x: _subspace(x, count))
        graph, points = graph.among(rows), normalize(data.x.values @ axes)
        means = normalize(data.targets.T @ points[data.supervised])
        scores = spread_labels(data, graph, _RECIPE.spreading_steps) + _scaled(points @ means.T)
        shares = EstimatedShares(_proportions(data, _MARGIN * _scaled(scores)), len(data))
        data = data.with_evidence(shares)

        gram = points.T @ points
        gram.diagonal().add_(_RIDGE * gram.diagonal().mean() + TINY)
        regression, targets = torch.linalg.solve(gram, points.T), ClassTargets(data, _RECIPE, graph)
        for _ in range(_ROUNDS):
            beliefs = targets.beliefs(_MARGIN * _scaled(scores))
            scores = points @ (regression @ (beliefs - beliefs.mean(0))) + beliefs.mean(0)

        # Label propagation sees every direction, and so makes other mistakes.
        spread = data.space.scores(Propagation().fit(data, run)(data.x.values))
        scores = _MARGIN * (_scaled(scores) + _scaled(spread)) / 2
        return _kernel_student(data, ClassTargets(data, _RECIPE, None).beliefs(scores))


def _kernel_student(data: Dataset, beliefs: Tensor) -> nn.Module:
    """Kernel ridge regression on the pseudo-labels, over landmarks of which none is a row."""
    assert isinstance(data.space, Listed)
    points, beliefs = spaced(data.x.values, _MOST_ROWS), spaced(beliefs, _MOST_ROWS)
    count = min(max(len(points) // FEWEST_ROWS, _FEWEST_LANDMARKS), _MOST_LANDMARKS)
    centres, bias = landmarks(points, count, beliefs.argmax(1)), beliefs.mean(0)
    gamma = _SHARPNESS / (points.square().sum(1).mean() + TINY)
    similarities = gaussian_kernel(points, centres, gamma).double()
    gram = similarities.T @ similarities + _KERNEL_RIDGE * gaussian_kernel(centres, centres, gamma)
    gram.diagonal().add_(_JITTER)
    weights = torch.linalg.solve(gram, similarities.T @ (beliefs - bias).double())
    factor = _MARGIN / float(typical_margin(similarities @ weights + bias))
    model = KernelModel(
        centres=centres,
        gamma=gamma,
        coefficients=data.space.logits_for(factor * weights.float()).contiguous(),
        intercepts=data.space.logits_for(factor * bias),
    )
    return Ensemble.around(model, torch.ones(points.shape[1]))


def has_few_labels(data: Dataset) -> bool:
    """Whether these are pictures that are mostly unlabelled, with a handful of each class known."""
    if SubspaceSelfTraining().cost(data) is None or not data.design.is_random:
        return False
    return len(data.labelled) <= min(len(data.blank), _FEW_LABELS * data.space.size)


def _scaled(scores: Tensor) -> Tensor:
    return scores / typical_margin(scores)


def _proportions(data: Dataset, scores: Tensor) -> Tensor:
    """An even π, moved towards the shares that these scores show, by James–Stein shrinkage.

    People label a few pictures of each class, however rare it is among the others.
    """
    wanted = data.proportions
    is_seen = wanted >= wanted.max() / _EVEN
    if data.proportions_sample_size or data.targets[:, ~is_seen].sum() >= 1:
        return wanted
    gaps = (scores.softmax(1).mean(0) / wanted).log().where(is_seen, 0)
    noise = _NOISE + _NOISE_OF_ONE_LABEL * is_seen.sum() / len(data.supervised)
    trust = (1 - noise / (gaps.square().sum() / is_seen.sum() + TINY)).clamp(min=0)
    return normalize(wanted * (_GAIN * trust * gaps).exp(), p=1, dim=0)


def _subspace(x: Features, count: int) -> tuple[Tensor, Graph]:
    """The leading principal axes after whitening, and the graph of neighbours along them."""
    whitening = x.graph.whitening(x.values.to(x.device), _COMPARED, _SHRINKAGE).cpu()
    sample = normalize(spaced(x.values, _MOST_ROWS)) @ whitening
    axes = whitening @ torch.linalg.eigh(sample.T @ sample).eigenvectors[:, -count:]
    points = normalize(x.values @ axes) * axes.shape[1] ** 0.5
    return axes, Graph.of(points.to(x.device))
