"""Shrinking the logits of rows that lie far from the training rows.

A network grows surer the farther a row lies from all that it has seen (Hein et al., 2019). So past
the distance that nearly all training rows keep to, logits are shrunk towards even odds.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.data.schema import Schema
from semiprior.drift.clusters import k_means
from semiprior.features.dates import DateTime
from semiprior.features.encoder import Encoder
from semiprior.features.neighbours import spaced
from semiprior.features.patterns import pattern_numbers
from semiprior.models.kernel import squared_distances

# Stored models rely on it. Logits grow with the distance, so the shrinking must be faster.
POWER = 3
MOST_IN_A_GUESS = 0.2

_AT_ONCE = 1024
_FEWEST_ROWS, _MOST_ROWS, _MOST_WIDTH, _MOST_CENTRES = 10, 4000, 4096, 32
_ORDINARY, _ORDINARY_OF_A_CLASS, _FEWEST_OF_A_CLASS = 0.995, 0.8, 3


@dataclass(frozen=True)
class Familiarity:
    """Shrinks logits beyond `radius` of all k-means `centres`, in these encoded `places`."""

    places: np.ndarray
    centres: np.ndarray
    radius: float

    @classmethod
    def of(cls, data: Dataset, schema: Schema) -> "Familiarity | None":
        """Fit it, or give None for too few distinct rows to tell what is ordinary."""
        assert schema.row_summary is not None
        places, values = _places(schema.encoder), data.x.values.flatten(1)
        places = places[values[:, places].any(0).numpy()]  # models ignore a constant column
        distinct = torch.from_numpy(schema.row_summary.distinct)
        if len(distinct) < _FEWEST_ROWS or not 0 < len(places) <= _MOST_WIDTH:
            return None
        order = torch.randperm(len(distinct), generator=torch.Generator().manual_seed(0))
        fitting, held_out = values[distinct[order[:_MOST_ROWS]]].chunk(2)
        found = cls(places, k_means(fitting[:, places].double().numpy(), _MOST_CENTRES), 1.0)
        radii = [found.distances(held_out).quantile(_ORDINARY)]
        # A rare class may lie far out, and yet be well known.
        labelled = spaced(data.labelled, 10 * _MOST_ROWS)
        if len(labelled):
            classes = pattern_numbers(data.space.answers(data.known[labelled]).float())
            distances = found.distances(values[labelled])[classes.argsort()]
            for own in distances.split(classes.bincount().tolist()):
                if len(own) >= _FEWEST_OF_A_CLASS:
                    radii.append(own.quantile(_ORDINARY_OF_A_CLASS))
        radius = float(max(radii)) * (1.1 + 1 / len(held_out) ** 0.5)
        return cls(places, found.centres.astype(np.float32), radius) if radius > 1e-3 else None

    def distances(self, encoded: Tensor) -> Tensor:
        points, centres = encoded.flatten(1), torch.tensor(self.centres).double()
        points = points[:, self.places] if len(self.places) < points.shape[1] else points
        squares = (squared_distances(x.double(), centres).amin(1) for x in points.split(_AT_ONCE))
        return torch.cat([*squares]).clamp(min=0).sqrt()

    def shrunk(self, logits: Tensor, encoded: Tensor) -> Tensor:
        factors = (self.radius / self.distances(encoded)).clamp(max=1) ** POWER
        return logits * factors.to(logits.dtype).unsqueeze(1)


def guessed(logits: Tensor, are_guesses: Tensor) -> Tensor:
    """With some rows' logits scaled down to about even odds. Their order stays."""
    factors = (MOST_IN_A_GUESS / logits.abs().amax(1)).clamp(max=1)
    return logits * factors.where(are_guesses, 1).unsqueeze(1)


def _places(encoder: Encoder) -> np.ndarray:
    """All encoded places but those of dates, since new rows are always later."""
    if encoder.features is None:
        return np.arange(encoder.count)
    are_dates = [isinstance(each, DateTime) for each in encoder.features for _ in range(each.width)]
    return np.flatnonzero(~np.array(are_dates))
