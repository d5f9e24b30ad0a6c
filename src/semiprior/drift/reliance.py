"""What a model leans on, and whether new rows still have it."""

from collections.abc import Iterator, Sequence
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
    """A column that a model leans on.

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
    """`columns` come weightiest first. `ages_by` has dates, whose later rows were harder."""

    columns: Sequence[ImportantColumn] = ()
    ages_by: str = ""

    def weight_of(self, names: Sequence[str], count: int) -> float:
        """Of some among `count` columns. Where nothing was measured, all weigh the same."""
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
    """Breiman's (2001), on the probabilities. Among very many columns, no single one matters."""
    spans = dict(_with_terms(encoder, data))
    if not 0 < len(spans) <= _MOST_COLUMNS:
        return []
    most = int(np.clip(_ROWS_TIMES_COLUMNS // len(spans), *_ROWS))
    rows = data.x.for_models(_some_of_each_class(data, most))
    others = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))]

    def probabilities(places: list[int]) -> Tensor:
        mixed = rows.clone()
        mixed[:, places] = others[:, places]
        return data.space.layout.log_theta(outputs_of(network, mixed)).exp()

    usual = probabilities([])
    whole = (probabilities([*range(rows.shape[1])]) - usual).abs().sum() + 1e-6
    weights = {name: (probabilities(at) - usual).abs().sum() / whole for name, at in spans.items()}
    found = [
        ImportantColumn(name, float(each))
        for name, each in weights.items()
        if each >= _LEAST_WEIGHT
    ]
    return sorted(found, key=lambda each: -each.weight)


def _with_terms(encoder: Encoder, data: Dataset) -> Iterator[tuple[str, list[int]]]:
    width = data.x.for_models(torch.arange(1)).shape[1]
    terms = range(sum(map(len, encoder.spans.values())), width)
    texts = {each.name for each in encoder.vocabularies}
    return ((name, [*at, *(terms if name in texts else ())]) for name, at in encoder.spans.items())


def _some_of_each_class(data: Dataset, most: int) -> Tensor:
    """Half are of other classes than the commonest, or a rare outcome's columns would not show."""
    labelled = data.labelled
    if len(labelled) <= most:
        return torch.cat([labelled, spaced(data.blank, 1 + (most - len(labelled)) // 4)])
    kinds = data.space.answers(data.known[labelled]).unique(dim=0, return_inverse=True)[1]
    is_commonest = kinds == kinds.bincount().argmax()
    return torch.cat([spaced(labelled[each], most // 2) for each in (is_commonest, ~is_commonest)])
