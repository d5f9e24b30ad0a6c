"""Features in one byte each, so that very many rows can be kept and counted."""

from dataclasses import dataclass

import numpy as np

MOST_BINS = 255
# Edges follow the rows, the distinct values and the range, so that tails and rare values get some.
_BY_ROWS, _BY_VALUES, _BY_RANGE = 192, 44, 18


@dataclass(frozen=True)
class Bins:
    """A value's bin is the number of its column's `edges` that lie below it.

    Attributes:
        middles: (columns, bins): what stands for each bin's values.
    """

    edges: list[np.ndarray]
    middles: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray) -> "Bins":
        edges, middles = [], np.zeros((sample.shape[1], MOST_BINS), np.float32)
        for column, own in zip(sample.T, middles, strict=True):
            edges.append(found := _edges(np.sort(column)))
            numbers, size = np.searchsorted(found, column), len(found) + 1
            counts, totals = (np.bincount(numbers, each, size) for each in (None, column))
            ends = np.r_[column.min(), found, column.max()]
            own[:size] = np.where(counts, totals / counts.clip(1), (ends[:-1] + ends[1:]) / 2)
        return cls(edges, middles)

    def numbers(self, values: np.ndarray) -> np.ndarray:
        pairs = zip(self.edges, np.ascontiguousarray(values.T), strict=True)
        return np.array([np.searchsorted(*pair) for pair in pairs], np.uint8).T

    def values(self, numbers: np.ndarray) -> np.ndarray:
        return self.middles.ravel().take(numbers + MOST_BINS * np.arange(numbers.shape[1]))


def _edges(ordered: np.ndarray) -> np.ndarray:
    distinct = np.unique(ordered)
    between = distinct[:-1] + np.diff(distinct) / 2
    if len(distinct) <= MOST_BINS:
        return between
    marks = [
        ordered[np.linspace(0, len(ordered) - 1, _BY_ROWS).astype(int)],
        distinct[np.linspace(0, len(distinct) - 1, _BY_VALUES).astype(int)],
        np.linspace(distinct[0], distinct[-1], _BY_RANGE),
    ]
    after = np.searchsorted(between, np.concatenate(marks)).clip(max=len(between) - 1)
    return np.unique(between[after])
