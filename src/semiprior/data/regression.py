"""Regression's dataset, and the way to it from a `TableSource`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data.dataset import BaseDataset
from semiprior.data.design import SamplingDesign, mask_from, times_from, weights_from
from semiprior.data.duplicates import distinct_rows
from semiprior.data.encoding import encoder_for, input_features
from semiprior.data.grouping import EncodedRows, grouping_of
from semiprior.data.intake import group_numbers
from semiprior.data.label_columns import without_marks
from semiprior.data.options import ReadOptions
from semiprior.data.quantities import targets_from
from semiprior.data.schema import RowSummary
from semiprior.data.source import TableSource
from semiprior.data.subsample import LIMITS
from semiprior.errors import DataError
from semiprior.features.arrays import as_frame
from semiprior.features.concealing import concealing
from semiprior.features.encoder import Encoder
from semiprior.features.kinds import Features
from semiprior.features.numbers import Number
from semiprior.inference.linear import Constraints
from semiprior.io.provenance import require_columns
from semiprior.io.titles import with_titles
from semiprior.logic.core.linear import LinearRules


@dataclass(frozen=True, eq=False)
class RegressionData(BaseDataset):
    """Features and targets, with NaN for unknown.

    Attributes:
        unpaired: Targets that belong to no row.
        owners: For each feature, the number of the column that it is of.
    """

    x: Features
    targets: np.ndarray
    unpaired: np.ndarray
    owners: Tensor

    def __len__(self) -> int:
        return len(self.x.values)

    def take(self, rows: Tensor) -> Self:
        own = {"x": self.x.take(rows), "targets": self.targets[rows.numpy()]}
        return replace(self, **own, **self._metadata(rows))

    def tensors(self) -> dict[str, Tensor]:
        targets = {"targets": torch.tensor(self.targets), "sample": torch.tensor(self.unpaired)}
        return {"features": self.x.values} | targets

    @property
    def cells(self) -> int:
        return max(self.x.values.numel(), 1)

    @cached_property
    def labelled(self) -> Tensor:
        return torch.from_numpy(np.flatnonzero(~np.isnan(self.targets).all(axis=1)))

    @cached_property
    def centre(self) -> np.ndarray:
        return np.nanmean(np.vstack([self.targets, self.unpaired]), axis=0)

    @cached_property
    def scale(self) -> np.ndarray:
        """A constant target has 0, and so is predicted exactly."""
        return np.nanstd(np.vstack([self.targets, self.unpaired]), axis=0)

    @cached_property
    def signs(self) -> np.ndarray:
        """For each target, 1 if it is never below 0, −1 if never above, and else 0."""
        every = np.vstack([self.targets, self.unpaired])
        return (every > 0).any(axis=0).astype(float) - (every < 0).any(axis=0)

    def standardised(self, targets: np.ndarray) -> np.ndarray:
        return (targets - self.centre) / np.where(self.scale > 0, self.scale, 1)


class Targets(NamedTuple):
    """`y` as numbers. It has its titles if it had any, and the shape of one of its rows."""

    values: np.ndarray
    names: list[str]
    shape: list[int]


def targets_of(source: TableSource, how: ReadOptions, rules: LinearRules | None) -> Targets:
    y = source.y
    if isinstance(y, pd.DataFrame):
        y = with_titles(y.rename(columns=str), rules.labels if rules else [])
        require_columns(y, rules.labels if rules else [], "the rules declare as a label")
    names = (rules.labels if rules else [*y.columns]) if isinstance(y, pd.DataFrame) else []
    if how.unknown and y is not None:
        frame = y if names else pd.DataFrame(np.asarray(y, object).reshape(len(y), -1))
        y = without_marks(frame, [*frame.columns], how.unknown)
    values = targets_from(y, names, "y", how.kinds)
    if rules and values.shape[1] != len(rules.labels):
        raise DataError(f"y needs a column for each of the rules' {len(rules.labels)} labels.")
    return Targets(values, names, [len(names)] if names else [*np.asarray(source.y).shape[1:]])


def read_rows(
    source: TableSource, targets: Targets, how: ReadOptions, rules: LinearRules | None
) -> tuple[RegressionData, Encoder, RowSummary]:
    X, values = source.X, targets.values
    is_array = how.has_own_network and not isinstance(X, pd.DataFrame)
    if (size := len(X if is_array else as_frame(X))) != len(values):
        raise DataError(f"X has {size} rows, but y has {len(values)}.")
    has_label = ~np.isnan(values).all(axis=1)
    weight = weights_from(source.weight, has_label)
    usable = np.arange(size) if weight is None else np.flatnonzero(weight.numpy() > 0)
    unpaired = values[:0]
    if source.label_sample is not None:
        unpaired = targets_from(source.label_sample, targets.names, "target_sample")
    _check(values[usable], unpaired, targets.names)
    pool = LIMITS.pool(usable, has_label[usable], (size, LIMITS.unlabelled), how.seed)

    if is_array:
        encoder = Encoder.for_array(X, how.owner)
    else:
        inputs = input_features(as_frame(X), rules.inputs if rules else (), how.kinds)
        others = replace(how, ignored=[*how.ignored, *targets.names], words=False)
        counted = None if weight is None else usable
        encoder = encoder_for(X, counted, pool, others, None, inputs, {}, is_named=True)
    encoded, known = encoder.encode(X, pool, how.embedder), torch.tensor(values[pool])
    none = torch.zeros(0, dtype=torch.long)
    distinct = distinct_rows(encoded, encoder, none, none).numpy()
    encoder = concealing(encoder, X, pool[distinct])

    times = times_from(source.time, size)
    design = SamplingDesign(weight, times, mask_from(source.suggested, size))
    groups = group_numbers(source.groups, size)
    # With its position as a fact of each row, a copy is grouped and never dropped.
    codes = known.nan_to_num(torch.inf).unique(return_inverse=True)[1]
    table, facts = encoder.table(X).iloc[pool], [torch.arange(len(pool))]
    rows = EncodedRows(table, encoded, codes, torch.from_numpy(has_label[pool]), facts)
    given = None if groups is None else groups[pool]
    grouping = grouping_of(rows, encoder, how.ignored, given, has_times=times is not None)

    x = Features(encoded) if how.has_own_network else encoder.for_learners(encoded, is_table=True)
    widths = torch.tensor([each.width for each in encoder.features or []], dtype=torch.long)
    owners = torch.arange(int((widths > 0).sum())).repeat_interleave(widths[widths > 0])
    design = design.take(torch.from_numpy(pool))
    data = RegressionData(x, values[pool], unpaired, owners, groups=grouping.groups, design=design)
    whole, some = (int(each(~np.isnan(values[usable]), axis=1).sum()) for each in (np.all, np.any))
    counts = whole, some - whole, len(usable) - some
    return data, encoder, RowSummary(counts, pool, pool[:0], distinct, notes=grouping.notes)


def inputs_in(table: pd.DataFrame, encoder: Encoder, rules: LinearRules | None) -> np.ndarray:
    """The rules' inputs, shaped (rows, inputs)."""
    names, numbers = rules.inputs if rules else [], {x.name: x for x in encoder.features or []}
    require_columns(table, names, "the rules take as input")
    found = np.empty((len(table), len(names)))
    for at, name in enumerate(names):
        number = numbers.get(name)
        if isinstance(number, Number):
            found[:, at] = number.values(table)
        else:  # it was empty in training
            found[:, at] = targets_from(table, [name], name)[:, 0]
    return found


def broken_rules(
    table: pd.DataFrame,
    rules: LinearRules,
    known: np.ndarray | None = None,
    kinds: Mapping[str, str] | None = None,
) -> np.ndarray:
    """As `Constraints.broken`, before there is a model. The labels are the table's, or `known`."""
    table, zeros = with_titles(table, [*rules.labels, *rules.inputs]), np.zeros(len(rules.labels))
    require_columns(table, rules.inputs, "the rules take as input")
    reader = Encoder([*input_features(table, rules.inputs, kinds or {}).values()], [], [], "")
    known = targets_from(table, rules.labels, "y") if known is None else known
    return Constraints(rules, zeros, zeros).broken(inputs_in(table, reader, rules), known)


def _check(targets: np.ndarray, unpaired: np.ndarray, names: list[str]) -> None:
    if np.isnan(targets).all():
        raise DataError("no row is labelled. Fill in y for some rows.")
    for at in np.flatnonzero(np.isnan(targets).all(axis=0)):
        name = names[at] if names else f"y[:, {at}]"
        raise DataError(f"no row is labelled in `{name}`. Fill in some, or leave it out.")
    if unpaired.shape[1] != targets.shape[1]:
        raise DataError(f"`target_sample` must have {targets.shape[1]} outputs, like y.")
