"""A linear model of a table's columns and of its texts' terms."""

from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from semiprior.models.stored import Stored


class WordModel(Stored):
    """A linear model of the columns, and of the TF-IDF of the terms whose numbers follow them.

    Attributes:
        places: For each term's number, its row of `by_term` and `rarities`. Row 0 is for the
            terms that count for nothing, and so is the last place.
    """

    by_column: Tensor
    by_term: Tensor
    rarities: Tensor
    places: Tensor
    intercepts: Tensor

    def forward(self, features: Tensor) -> Tensor:
        columns, numbers = features.tensor_split([len(self.by_column)], dim=1)
        places = self.places[numbers.long().clamp(max=len(self.places) - 1)].long()
        weights = normalize(self.rarities[places])
        by_terms = embedding_bag(places, self.by_term, mode="sum", per_sample_weights=weights)
        return columns @ self.by_column + by_terms + self.intercepts
