"""The values' names and descriptions as vectors, and how well they suit the rows."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from semiprior.data.dataset import Dataset
from semiprior.weak.states import best_states

FULL_RELIABILITY = 0.5  # from here up, a description counts as `_DESCRIPTION_ROWS` labelled rows
MOST_RELEVANCE = 0.8

_DESCRIPTION_ROWS = 0.7
_RELEVANCE_PER_COSINE = 2.5
_WHITENING = 3.0  # what many descriptions share counts for less, the more so the smaller this is
_FLOOR = 1e-4


def description_relevance(data: Dataset) -> float:
    """How near the usual row is to some description, from 0 to `MOST_RELEVANCE`."""
    if data.hints.descriptions is None or not len(data):
        return 0.0
    nearest = description_cosines(data).amax(1).mean()
    return float((_RELEVANCE_PER_COSINE * nearest).clamp(0, MOST_RELEVANCE))


def description_kappa(data: Dataset, proportions: Tensor, states: Tensor, weights: Tensor) -> float:
    """Cohen's κ between the nearest description and other evidence's `states`."""
    layout, rows = data.space.layout, weights.nonzero()[:, 0]
    ours = best_states(
        layout, _thresholded(data, description_cosines(data), proportions, _names(data))[rows]
    )
    shares, states = weights[rows] / weights.sum(), states[rows]
    by_chance = (shares @ ours) @ (shares @ states)
    agreed = shares @ (ours * states).sum(1)
    possible = (len(layout.sizes) - by_chance).clamp(min=_FLOOR)
    return float(((agreed - by_chance) / possible).clamp(-1, 1))


def initial_prototypes(data: Dataset, reliability: float) -> Tensor:
    """A unit vector for each state, from its descriptions and its labelled rows."""
    return _with_labelled(data, _names(data), text_directions(data), reliability)


def _with_labelled(data: Dataset, names: Tensor, points: Tensor, reliability: float) -> Tensor:
    labels = data.space.layout.one_hot(data.known[data.labelled]).float()
    weight = _DESCRIPTION_ROWS * min(reliability / FULL_RELIABILITY, 1)
    return normalize(weight * names + labels.T @ points[data.labelled])


def description_cosines(data: Dataset) -> Tensor:
    return data.once("cosines to descriptions", lambda: text_directions(data) @ _names(data).T)


def _names(data: Dataset) -> Tensor:
    return data.once("whitened descriptions", lambda: _whitened_descriptions(data))


def _whitened_descriptions(data: Dataset) -> Tensor:
    """Each label's descriptions, by what sets them apart from each other."""
    assert data.hints.descriptions is not None
    vectors = data.hints.descriptions.vectors.clone()
    for group in vectors.split(data.space.layout.sizes):
        if (is_described := group.any(1)).sum() > 1:
            centred = group[is_described] - group[is_described].mean(0)
            left, sizes, right = torch.linalg.svd(centred, full_matrices=False)
            floor = _WHITENING * sizes.square().mean() + _FLOOR
            group[is_described] = left * (sizes * (sizes.square() + floor).rsqrt()) @ right
    return normalize(vectors)


def _thresholded(data: Dataset, cosines: Tensor, proportions: Tensor, prototypes: Tensor) -> Tensor:
    """The values with no prototype get their share of rows: those that suit the others least."""
    layout, is_blank = data.space.layout, ~prototypes.any(1)
    if not is_blank.any():
        return cosines
    best = layout.per_label(
        lambda own: own.amax(-1, keepdim=True).expand_as(own), cosines.masked_fill(is_blank, -1)
    )
    places = (layout.totals(proportions * is_blank).clamp(max=1) * (len(cosines) - 1)).long()
    bars = best[:, is_blank].sort(0).values.gather(0, places[is_blank].unsqueeze(0))
    return torch.where(is_blank, torch.zeros(len(places)).masked_scatter(is_blank, bars), cosines)


def text_directions(data: Dataset) -> Tensor:
    assert data.hints.descriptions is not None
    columns = data.hints.descriptions.columns
    return data.once("directions of text", lambda: normalize(data.x.values[:, columns]))


def plain_cosines(data: Dataset, reliability: float) -> Tensor:
    """Of each row with each first prototype, from the origin. No class's share sways them."""
    own = data.hints.descriptions
    assert own is not None
    points = normalize(data.x.values[:, own.columns] - own.origin)
    return points @ _with_labelled(data, own.from_origin, points, reliability).T
