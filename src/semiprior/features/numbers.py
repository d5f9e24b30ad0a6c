"""Numeric features."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from semiprior.errors import DataError, shortened
from semiprior.io.distinct import Numbers
from semiprior.io.hashing import FEWEST_ROWS
from semiprior.io.numerals import NumberFormat, is_native_number
from semiprior.io.provenance import provenance_of, row_name, table_name

MOST_DEVIATIONS = 10.0
_CELLS_AT_ONCE = 40_000


@dataclass(frozen=True)
class Number:
    """A number or a yes/no value, standardised. A gap counts as the mean, and may be marked."""

    name: str
    mean: float
    scale: float
    marks_gaps: bool
    numerals: NumberFormat = NumberFormat()

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str, numerals: NumberFormat) -> "Number | None":
        """Fit to a column, or give None if it is empty."""
        numbers = cls(name, 0, 1, False, numerals).values(frame)
        present = numbers[~np.isnan(numbers)]
        if not len(present):
            return None
        mean, scale = mean_and_scale(present)
        if len(present) < FEWEST_ROWS:  # so few would be given away
            mean, scale = float(f"{mean:.1g}"), float(f"{scale:.1g}")
        return cls(name, mean, scale, len(present) < len(numbers), numerals)

    @property
    def width(self) -> int:
        return 1 + self.marks_gaps

    def values(self, frame: pd.DataFrame) -> Numbers:
        unit = self.numerals.unit
        kind = f"numbers in {unit}" if unit else "numbers or yes/no"
        cure = f"Write a number with its {unit}" if unit else "Write a plain number"
        numbers = self.numerals.read(frame, self.name)
        return refusing_strays(numbers, frame, self.name, kind, cure)

    def encode(self, frame: pd.DataFrame, rows: np.ndarray, out: NDArray[np.float32]) -> None:
        self.encode_values(self.values(frame)[rows], out)

    def encode_values(self, numbers: Numbers, out: NDArray[np.float32]) -> None:
        standard = np.clip((numbers - self.mean) / self.scale, -MOST_DEVIATIONS, MOST_DEVIATIONS)
        out[:, 0] = np.nan_to_num(standard)
        if self.marks_gaps:
            out[:, 1] = np.isnan(numbers)

    def __str__(self) -> str:
        spelt = self.numerals
        unit = f" in {spelt.unit}" if spelt.unit else ""
        if spelt.decimal == ",":
            return f"numbers{unit}, as in 1.234,5"
        return f"numbers{unit}, as in 1,234.5" if "," in spelt.signs else f"numbers{unit}"


def encode_together(
    numbers: Mapping[int, Number], frame: pd.DataFrame, rows: np.ndarray, out: NDArray[np.float32]
) -> set[int]:
    """Encode those whose columns are typed as numbers, and give the places where they start.

    It is what each one's `encode` does, without pandas' cost for each column.
    """
    kinds = frame.dtypes.tolist()
    typed = {name: at for at, name in enumerate(frame.columns) if is_native_number(kinds[at])}
    own = {at: x for at, x in numbers.items() if x.name in typed and x.numerals.unit != "%"}
    if not own:
        return set()
    columns = [typed[each.name] for each in own.values()]
    if len(typed) < len(kinds):
        frame, columns = frame.take(columns, axis=1), [*range(len(own))]
    starts, marks = np.array([*own]), np.array([each.marks_gaps for each in own.values()])
    means, scales = np.array([(each.mean, each.scale) for each in own.values()]).T[..., np.newaxis]
    is_alike = len(set(frame.dtypes)) == 1
    by_column = frame.to_numpy(None if is_alike else np.float64).T
    for first in range(0, len(rows), size := 1 + _CELLS_AT_ONCE // len(by_column)):
        at, places = slice(first, first + size), _as_slice(starts)
        values = by_column[:, _as_slice(rows[at])][columns].astype(np.float64)
        if np.isinf(values).any():  # `encode` names the cell
            return set()
        are_gaps = np.isnan(values)
        standard = ((values - means) / scales).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
        standard[are_gaps] = 0
        out[at, places], out[at, starts[marks] + 1] = standard.T, are_gaps[marks].T
    return {*own}


def _as_slice(positions: np.ndarray) -> np.ndarray | slice:
    """A slice if they are consecutive, which is much quicker to index by."""
    return slice(positions[0], positions[-1] + 1) if (np.diff(positions) == 1).all() else positions


def mean_and_scale(numbers: Numbers) -> tuple[float, float]:
    size = np.abs(numbers).max() or 1.0  # dividing first keeps huge numbers' squares finite
    return float((numbers / size).mean() * size), float((numbers / size).std() * size or size)


def refusing_strays(
    values: Numbers, frame: pd.DataFrame, name: str, kind: str, cure: str
) -> Numbers:
    """The values, or an error at the first infinity: a cell that could not be parsed."""
    for row in np.flatnonzero(np.isinf(values))[:1]:
        own = provenance_of(frame)
        is_first = own.source and not row and not own.rows_before
        cell, verdict = shortened(frame[name].iloc[row]), "neither" if " or " in kind else "not one"
        advice = " If this row holds units or more titles, delete it." if is_first else ""
        raise DataError(
            f"{table_name(frame)}, {row_name(frame, row)}: `{name}` holds {kind}, and `{cell}` is "
            f"{verdict}. {cure}, or leave the cell empty.{advice}"
        )
    return values
