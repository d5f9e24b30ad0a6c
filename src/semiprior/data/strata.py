"""The chance with which each labelled row is drawn, so that no rare class is sampled away."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

# Of each value, and of each combination of values, about so many rows are drawn, or all.
_OF_A_VALUE, _OF_A_COMBINATION = 200, 20
# Between them, the strata of one kind add at most about so many rows.
_MOST_ADDED = 20_000
_MOST_STRATA = 20_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Strata:
    """How many rows have each value of each label, and last, each combination of them.

    Rows are given as integers, with a column for each label. Past `_MOST_STRATA`, a count is None.
    """

    counts: list[pd.Series | None] = field(default_factory=list)

    @classmethod
    def of(cls, rows: np.ndarray) -> "Strata":
        return cls([pd.Series(column).value_counts() for column in _columns(rows)])

    def __add__(self, other: "Strata") -> "Strata":
        if not self.counts or not other.counts:
            return self if self.counts else other
        pairs = zip(self.counts, other.counts, strict=True)
        sums = [None if a is None or b is None else a.add(b, fill_value=0) for a, b in pairs]
        return Strata([None if each is None or len(each) > _MOST_STRATA else each for each in sums])

    def chances(self, rows: np.ndarray, usual: float) -> np.ndarray:
        """At least the `usual` one. A stratum of a few rows is always taken whole."""
        chances, values = np.full(len(rows), usual), 1
        for counts in self.counts[:-1]:
            values += 0 if counts is None else int((usual * counts < _OF_A_VALUE).sum())
        for at, (column, counts) in enumerate(zip(_columns(rows), self.counts, strict=True)):
            if counts is None or len(counts) > _MOST_STRATA:
                continue
            is_value = at < rows.shape[1]
            most, strata = (_OF_A_VALUE, values) if is_value else (_OF_A_COMBINATION, len(counts))
            wanted = min(most, max(_MOST_ADDED / strata, _OF_A_COMBINATION * is_value))
            if usual * counts.min() < wanted:
                chances = np.maximum(chances, wanted / counts.reindex(column).to_numpy(float))
        return np.minimum(chances, 1)


def _columns(rows: np.ndarray) -> list[np.ndarray]:
    together = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        together = pd.util.hash_array(together * _MIXER + column.astype(np.uint64))
    return [*rows.T, together]
