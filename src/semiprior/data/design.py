"""The sampling design: how rows came to be labelled, with their weights and times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data.taxonomy import with_ends
from semiprior.errors import DataError
from semiprior.features.columns import feature_of
from semiprior.features.dates import DateTime
from semiprior.features.numbers import Number
from semiprior.features.patterns import pattern_numbers
from semiprior.features.recognition import TypeDetector
from semiprior.io.provenance import row_name, table_name

_MOST_COPIES = 20_000


@dataclass(frozen=True)
class SamplingDesign:
    """How the labelled rows were picked. `selection/designs.py` has the cases.

    Each tensor has an entry for every row, or is None if all rows are alike in it.

    Attributes:
        weight: How much a labelled row counts, in learning and in scoring.
        times: Only their order matters. With `has_dates`, they are seconds since 1970.
        suggested: The rows that active learning chose. They are trained on, but never scored.
        is_random: Whether a row's chance of a label was independent of its class.
        is_case_control: Whether rows of every class were picked, in proportions of no meaning.
        unknown_marks: What means "no label", unless the user says.
    """

    weight: Tensor | None = None
    times: Tensor | None = None
    suggested: Tensor | None = None
    has_dates: bool = False

    is_random: ClassVar[bool] = True
    is_case_control: ClassVar[bool] = False
    unknown_marks: ClassVar[Sequence[str] | None] = None

    def label_values(self, labels: pd.DataFrame) -> pd.DataFrame:
        """The labels, completed so that they show every value that the model must have."""
        return with_ends(labels, None)

    def take(self, rows: Tensor) -> Self:
        taken: dict[str, Any] = {name: each[rows] for name, each in self.tensors().items()}
        return replace(self, **taken)

    def tensors(self) -> dict[str, Tensor]:
        return {name: each for name, each in vars(self).items() if isinstance(each, Tensor)}

    def weights(self, rows: Tensor) -> Tensor:
        """With a mean of 1, so that their scale does not change how much the rows tell."""
        if self.weight is None:
            return torch.ones(len(rows))
        return (self.weight[rows] / self.weight[rows].mean()).float()

    def thinned(self, excess: Tensor, seed: int) -> tuple[Self, Tensor]:
        """For rows that were so many times likelier to be drawn than the usual one: with weights
        that undo that, and a random part of the rows in which it is undone.
        """
        lots = torch.rand(len(excess), generator=torch.Generator().manual_seed(seed))
        weight = 1 / excess if self.weight is None else self.weight / excess
        are_fair = self.are_fair(torch.arange(len(excess))) & (lots * excess < 1)
        return replace(self, weight=weight), are_fair

    def are_fair(self, rows: Tensor) -> Tensor:
        is_any = torch.ones(len(rows), dtype=torch.bool)
        return is_any if self.suggested is None else ~self.suggested[rows]


def weights_from(given: Any, has_label: np.ndarray) -> Tensor | None:
    if given is None:
        return None
    weights = weights_of_part(given, has_label)
    if has_label.any() and not weights.numpy()[has_label].any():
        raise DataError("the weights of the labelled rows are all zero.")
    return weights


def weights_of_part(given: Any, has_label: np.ndarray) -> Tensor:
    """A row with no label needs none."""
    frame = _column(given, len(has_label), "sample_weight")
    (name,) = frame.columns
    feature = feature_of(frame, name, TypeDetector(frame).figures(name))
    weights = feature.values(frame) if isinstance(feature, Number) else np.full(len(frame), np.nan)
    for row in np.flatnonzero((weights < 0) | (np.isnan(weights) & has_label))[:1]:
        problem = f"`{name}` must be a number from 0 up, not {frame.iloc[row, 0]}"
        raise DataError(f"{table_name(frame)}, {row_name(frame, row)}: {problem}.")
    return torch.tensor(np.where(np.isnan(weights), 1.0, weights))


def times_from(given: Any, rows: int) -> Tensor | None:
    return None if given is None else time_reader(given, rows)(given)


def are_dates(given: Any, rows: int) -> bool:
    feature = None if given is None else _time_feature(given, rows)
    return isinstance(feature, DateTime) and feature.calendar.has_date


def _time_feature(given: Any, rows: int) -> Number | DateTime:
    frame = _time_column(given, rows)
    (name,) = frame.columns
    spelling = TypeDetector(frame).spelling(name)
    feature = spelling and feature_of(frame, name, spelling)
    if not isinstance(feature, Number | DateTime):
        raise DataError(
            f"{table_name(frame)}: `{name}` must hold dates or numbers to put the rows in order, "
            f"and has `{frame.iloc[0, 0]}`. Write dates as in 2024-01-31."
        )
    return feature


def time_reader(given: Any, rows: int) -> Callable[[Any], Tensor]:
    """It reads any rows in the way that suits these."""
    feature = _time_feature(given, rows)

    def read(cells: Any) -> Tensor:
        part = _time_column(cells, len(cells))
        times = feature.values(part)
        for row in np.flatnonzero(np.isnan(times))[:1]:
            raise DataError(
                f"{table_name(part)}, {row_name(part, row)}: `{feature.name}` is empty."
            )
        return torch.tensor(times)

    return read


def _time_column(given: Any, rows: int) -> pd.DataFrame:
    frame = _column(given, rows, "time")
    (name,) = frame.columns
    if isinstance(frame[name].dtype, pd.CategoricalDtype) and frame[name].cat.ordered:
        return frame[name].cat.codes.where(frame[name].notna()).to_frame(name)
    return frame


def mask_from(given: Any, rows: int) -> Tensor | None:
    """From a bool for each row, or the positions of some."""
    if given is None:
        return None
    mask = np.zeros(rows, bool)
    try:
        mask[np.asarray(given) if len(given) else []] = True
    except (IndexError, TypeError) as error:
        raise DataError("`suggested` is a bool for each row, or the positions of some.") from error
    return torch.from_numpy(mask) if mask.any() else None


def _column(given: Any, rows: int, name: str) -> pd.DataFrame:
    cells = given if isinstance(given, pd.Series) else np.asarray(given)
    if cells.shape != (rows,):
        raise DataError(f"`{name}` needs an entry for each of {rows} rows, not {cells.shape}.")
    column = pd.Series(cells)
    return column.to_frame(column.name if isinstance(column.name, str) else name)


def counted_rows(
    weight: Tensor | None, rows: np.ndarray, *, may_repeat: bool
) -> tuple[np.ndarray, bool]:
    """These rows without those of weight 0, and whether they now stand for their weights too.

    Rows that are to be held out may not be repeated, or a copy would give them away.
    """
    if weight is None:
        return rows, True
    weights = weight.numpy()[rows]
    if may_repeat and not (weights % 1).any() and weights.sum() <= _MOST_COPIES:
        return rows.repeat(weights.astype(int)), True
    return rows[weights > 0], len(np.unique(weights[weights > 0])) == 1


def fixed_order(values: Tensor, known: Tensor) -> Tensor:
    """Where some rows are copies, one order for every way to list them. Otherwise their own."""
    if len(values) > _MOST_COPIES or values.dim() != 2:
        return torch.arange(len(values))
    kinds = pattern_numbers(torch.cat([values, known.float()], 1))
    return kinds.argsort(stable=True) if kinds.max() + 1 < len(kinds) else torch.arange(len(kinds))
