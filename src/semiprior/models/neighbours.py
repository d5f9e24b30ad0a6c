"""A nearest-neighbour model of logits."""

from torch import Tensor
from torch.nn.functional import embedding_bag

from semiprior.features.neighbours import NEIGHBOURS, directions, nearest
from semiprior.inference.proportions import normalised
from semiprior.models.stored import Stored


class NeighbourModel(Stored):
    """Weighted k-nearest neighbours by cosine, after projecting onto `axes` if there are any."""

    axes: Tensor
    points: Tensor
    logits: Tensor
    is_compiled = False  # as it may be for very many rows

    def forward(self, features: Tensor) -> Tensor:
        queries = directions(turned(features, self.axes))
        positions, closeness = nearest(queries, self.points, NEIGHBOURS, is_long=self.is_compiled)
        shares = normalised(closeness)
        return embedding_bag(positions, self.logits, mode="sum", per_sample_weights=shares)


def turned(features: Tensor, axes: Tensor) -> Tensor:
    return features @ axes if axes.numel() else features
