"""Permutation importance, and whether new rows still have the important columns filled in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from semiprior.data.dataset import Dataset
from semiprior.features.categories import Category
from semiprior.features.dates import DateTime
from semiprior.features.encoder import Encoder
from semiprior.features.neighbours import spaced
from semiprior.features.numbers import Number
from semiprior.io import cells
from semiprior.io.distinct import cell_texts
from semiprior.training.loop import outputs_of

_MOST_COLUMNS, _ROWS, _ROWS_TIMES_COLUMNS = 200, (60, 400), 8000
_LEAST_WEIGHT = 0.02


@dataclass(frozen=True)
class ImportantColumn:
    """A column with its permutation importance.

    Attributes:
        weight: How far shuffling it moves the probabilities, as a share of shuffling all columns.
        filled: The share of labelled rows that have a value in it.
        zero_is_empty: Whether 0, `no` and new values count as empty, as they can in a leak.
    """

    name: str
    weight: float
    filled: float = 1.0
    zero_is_empty: bool = False


@dataclass(frozen=True)
class Reliance:
    """The `columns` by falling importance. `ages_by` has dates whose later rows were harder."""

    columns: Sequence[ImportantColumn] = ()
    ages_by: str = ""

    def weight_of(self, names: Sequence[str], count: int) -> float:
        """The importance of some of `count` columns. If none was measured, all weigh the same."""
        if not self.columns:
            return len(names) / count
        return sum(each.weight for each in self.columns if each.name in names)

    def filled_in(self, encoder: Encoder, table: pd.DataFrame, encoded: Tensor) -> np.ndarray:
        """For each column, how many of these rows have a value."""
        return np.array([are_filled(each, encoder, table, encoded).sum() for each in self.columns])


def are_filled(
    column: ImportantColumn, encoder: Encoder, table: pd.DataFrame, encoded: Tensor
) -> np.ndarray:
    feature = next(each for each in encoder.features or [] if each.name == column.name)
    if isinstance(feature, Number | DateTime):
        numbers = feature.values(table)
        return ~np.isnan(numbers) & ((numbers != 0) | (not column.zero_is_empty))
    codes, texts = cell_texts(table[column.name])
    empty = cells.GAPS | {"0", "no"} if column.zero_is_empty else {""}
    filled = np.array([text.casefold() not in empty for text in texts])[codes]
    if isinstance(feature, Category) and column.zero_is_empty:
        filled &= encoded[:, encoder.spans[column.name]].any(1).numpy()
    return filled


@torch.no_grad()
def permutation_importances(
    network: nn.Module, data: Dataset, encoder: Encoder
) -> list[ImportantColumn]:
    """Permutation importance (Breiman, 2001). Among very many columns, no single one matters."""
    spans = dict(encoder.spans)
    if not 0 < len(spans) <= _MOST_COLUMNS:
        return []
    most = int(np.clip(_ROWS_TIMES_COLUMNS // len(spans), *_ROWS))
    rows = data.x.for_models(_some_of_each_class(data, most))
    terms = range(sum(map(len, spans.values())), rows.shape[1])
    for vocabulary in encoder.vocabularies:
        if vocabulary.name in spans:
            spans[vocabulary.name] = [*spans[vocabulary.name], *terms]
    others = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))]

    def probabilities(places: list[int]) -> Tensor:
        mixed = rows.clone()
        mixed[:, places] = others[:, places]
        return data.space.layout.log_theta(outputs_of(network, mixed)).exp()

    usual = probabilities([])
    whole = (probabilities([*range(rows.shape[1])]) - usual).abs().sum() + 1e-6
    weights = {name: (probabilities(at) - usual).abs().sum() / whole for name, at in spans.items()}
    kept = {name: float(weight) for name, weight in weights.items() if weight >= _LEAST_WEIGHT}
    return sorted(map(ImportantColumn, kept, kept.values()), key=lambda each: -each.weight)


def _some_of_each_class(data: Dataset, most: int) -> Tensor:
    """Half are of other classes than the commonest, or a rare outcome's columns would not show."""
    labelled = data.labelled
    if len(labelled) <= most:
        return torch.cat([labelled, spaced(data.blank, 1 + (most - len(labelled)) // 4)])
    kinds = data.space.answers(data.known[labelled]).unique(dim=0, return_inverse=True)[1]
    is_commonest = kinds == kinds.bincount().argmax()
    return torch.cat([spaced(labelled[each], most // 2) for each in (is_commonest, ~is_commonest)])
