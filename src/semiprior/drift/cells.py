"""The columns that are monitored, and their cells with the gaps that encoding filled put back."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from semiprior.features.categories import Category
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import Embedded
from semiprior.features.encoder import Encoder
from semiprior.features.numbers import MOST_DEVIATIONS, Number
from semiprior.features.words import Bag, texts_of

# Squares of numbers up to this are finite in float32.
_LARGEST = 1e15


@dataclass(frozen=True)
class Statistic:
    """A number that is monitored for a column: the cell's own, or such as a text's length.

    Attributes:
        ends: Words for its low and high values, unless it is the column's own number.
        mean, scale: They undo the standardisation of the column's own number.
    """

    column: str
    ends: tuple[str, str] | None = None
    mean: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class DecodedRows:
    """Rows by kind of column. `numbers` has NaN for a gap, and `gaps` starts with those."""

    numbers: np.ndarray
    gaps: np.ndarray
    categories: list[pd.Series]
    texts: list[list[str]]
    vectors: list[np.ndarray]


@dataclass(frozen=True)
class Columns:
    """The columns that a model reads. An array of pictures or sequences is one column, `X`.

    Of a date, only its gaps count. New rows are always later, and a week of them is all in one
    season.
    """

    encoder: Encoder

    @cached_property
    def statistics(self) -> list[Statistic]:
        if self._is_shaped:
            return [
                Statistic("X", ("low values", "high values")),
                Statistic("X", ("flat", "varied")),
            ]
        if self.encoder.features is None:
            return [Statistic(str(at)) for at in range(self.encoder.count)]
        numbers = [
            Statistic(each.name, None, each.mean, each.scale) for each, _ in self._of(Number)
        ]
        return numbers + [Statistic(each.name, ("early", "late")) for each, _ in self._times]

    @cached_property
    def with_gaps(self) -> list[str]:
        return [*(statistic.column for statistic in self.statistics), *self._dates, *self._media]

    @cached_property
    def categories(self) -> list[str]:
        return [each.name for each, _ in self._of(Category)]

    @cached_property
    def texts(self) -> list[str]:
        prose = [each.name for each, _ in self._of(Embedded) if each.medium == "text"]
        return prose + [each.name for each, _ in self._of(Bag)]

    @cached_property
    def vectors(self) -> list[str]:
        return ["X"] if self._is_shaped else [each.name for each, _ in self._of(Embedded)]

    def cells(self, table: pd.DataFrame, encoded: np.ndarray) -> DecodedRows:
        """Decode some rows, from the table that they came in and from their encoding."""
        if self.encoder.features is None:
            flat = encoded.reshape(len(encoded), -1).clip(-_LARGEST, _LARGEST)
            if not self._is_shaped:
                return DecodedRows(flat, np.isnan(flat), [], [], [])
            overall = np.column_stack([flat.mean(1, dtype=float), flat.std(1, dtype=float)])
            return DecodedRows(overall.astype(np.float32), np.isnan(overall), [], [], [flat])
        rows = np.arange(len(table))
        times = [
            np.where(np.isnan(each.values(table)), np.nan, encoded[:, at])
            for each, at in self._times
        ]
        numbers = np.column_stack([self._numbers(table, encoded), *times])
        media = {name: texts_of(table, name, rows) for name in self._media}
        gaps = [np.isnan(each.values(table)) for each in self._dates.values()]
        gaps += [np.array([not text for text in texts]) for texts in media.values()]
        return DecodedRows(
            numbers,
            np.column_stack([np.isnan(numbers), *gaps]),
            [table[name] for name in self.categories],
            [media[name] for name in self.texts],
            [encoded[:, at : at + each.width] for each, at in self._of(Embedded)],
        )

    def _numbers(self, table: pd.DataFrame, encoded: np.ndarray) -> np.ndarray:
        placed = self._of(Number)
        numbers = encoded[:, [at for _, at in placed]]
        # Only a cell that was encoded as the mean can be a gap, or as the limit lie beyond it.
        is_doubtful = (numbers == 0) | (np.abs(numbers) >= MOST_DEVIATIONS)
        for at in np.flatnonzero(is_doubtful.any(axis=0)):
            feature = placed[at][0]
            standard = (feature.values(table) - feature.mean) / feature.scale
            numbers[:, at] = standard.clip(-_LARGEST, _LARGEST)
        return numbers

    def _of(self, kind: type) -> list[tuple[Any, int]]:
        """The features of this kind, each with its first place in an encoded row."""
        features = self.encoder.features or []
        starts = accumulate((each.width for each in features), initial=0)
        placed = zip(features, starts, strict=False)
        return [(each, at) for each, at in placed if isinstance(each, kind) and each.width]

    @property
    def _is_shaped(self) -> bool:
        return len(self.encoder.row_shape) > 1

    @property
    def _times(self) -> list[tuple[DateTime, int]]:
        return [(each, at) for each, at in self._of(DateTime) if not each.calendar.has_date]

    @property
    def _dates(self) -> dict[str, DateTime]:
        return {each.name: each for each, _ in self._of(DateTime) if each.calendar.has_date}

    @property
    def _media(self) -> list[str]:
        return [each.name for each, _ in [*self._of(Embedded), *self._of(Bag)]]
