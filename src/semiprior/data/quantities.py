"""Telling a label that is a quantity from one of classes, and reading its numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from semiprior.errors import DataError, some_of
from semiprior.features.numbers import Number
from semiprior.features.recognition import MARKS, TypeDetector
from semiprior.io.amounts import Amounts
from semiprior.io.distinct import DistinctCells, holds_lists
from semiprior.io.numerals import typed_numbers
from semiprior.io.provenance import table_name, with_provenance
from semiprior.io.titles import names_a_quantity

MOST_CLASSES = 20  # so few numbers may be grades or stars
_LEAST_NUMERIC = 0.9
_LEAST_SINGLE = 0.15  # a quantity has thin tails, whose values occur once
_FEWEST_CELLS, _LEAST_DISTINCT = 5, 0.8  # of few labels, nearly all different


def are_quantities(labels: pd.DataFrame, kinds: Mapping[str, str]) -> bool:
    """Whether these labels are for regression. Some of each kind are refused."""
    found = {name: is_quantity(labels, name, kinds.get(name)) for name in labels.columns}
    if any(found.values()) and not all(found.values()):
        numbers, classes = (some_of([f"`{x}`" for x in found if found[x] == y], 4) for y in (1, 0))
        raise DataError(
            f"{table_name(labels)}: {numbers} reads as numbers, and {classes} as classes. Fit a "
            "model for each kind, or say what a label is: --read-as COL=number or COL=category."
        )
    return any(found.values())


def is_quantity(labels: pd.DataFrame, name: str, kind: str | None = None) -> bool:
    """`kind` is what the user has said of the column."""
    if kind or holds_lists(column := labels[name]):
        return kind in ("number", *MARKS)
    if pd.api.types.is_float_dtype(column) and (column.dropna() % 1).any():
        return True
    distinct, filled = column.nunique(), column.count()
    is_varied = filled >= _FEWEST_CELLS and distinct >= _LEAST_DISTINCT * filled
    return (distinct > MOST_CLASSES or is_varied) and looks_measured(DistinctCells.of(labels, name))


def looks_measured(cells: DistinctCells) -> bool:
    amounts, filled = Amounts.of(cells), ~cells.are_gaps & (cells.counts > 0)
    are_numbers = amounts.readings.are_read & filled
    if not filled.any() or are_numbers.sum() < _LEAST_NUMERIC * filled.sum():
        return False
    numbers = np.unique(amounts.readings.under(".")[are_numbers])
    if names_a_quantity(cells.name):
        return True
    is_numbered = numbers[0] >= 0 and numbers[-1] < 2 * len(numbers)
    is_gapless = np.ptp(numbers) + 1 == len(numbers)
    are_codes = (is_numbered or is_gapless) and not (numbers % 1).any()
    return not are_codes and (cells.counts[are_numbers] == 1).mean() >= _LEAST_SINGLE


def targets_from(
    given: Any, names: list[str], argument: str, kinds: Mapping[str, str] | None = None
) -> np.ndarray:
    """(rows, targets), with NaN for unknown. Text such as `$1,250` is read as in a feature."""
    if given is None:
        raise DataError("fitting requires y to be passed, but the target y is None.")
    if isinstance(given, pd.DataFrame) and names:
        given = given.rename(columns=str).reindex(columns=names)
    if isinstance(given, pd.DataFrame | pd.Series):
        frame = given.to_frame(given.name or "y") if isinstance(given, pd.Series) else given
        frame = with_provenance(frame.rename(columns=str), frame)
        given = np.transpose([_numbers(frame, x, (kinds or {}).get(x)) for x in frame.columns])
    targets = np.asarray(given, np.float64)
    if not targets.ndim or not targets.size or np.isinf(targets).any():
        raise DataError(f"`{argument}` must have a row of finite numbers or NaN for each target.")
    return targets.reshape(len(targets), -1)


def _numbers(frame: pd.DataFrame, name: str, kind: str | None) -> np.ndarray:
    if frame[name].isna().all():
        return np.full(len(frame), np.nan)
    if (typed := typed_numbers(frame[name])) is not None:
        return typed
    detector = TypeDetector(frame)
    spelling = detector.numerals(name, kind) if kind and kind in MARKS else detector.figures(name)
    return Number(name, 0, 1, False, spelling).values(frame)
