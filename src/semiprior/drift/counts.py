"""Binary indicators of a row, and their counts: the sufficient statistics of the tests."""

from dataclasses import dataclass, fields

import numpy as np

from semiprior.drift.measures import DriftFeatures
from semiprior.drift.ranks import FEWEST_IN_A_MEAN, run_means

UNFAMILIAR_LEVELS = (0.1, 0.5, 0.9, 0.98)

_MOST_CUTS, _FEWEST_CUTS, _CUTS_IN_ALL = 20, 5, 10_000
_MOST_SIDES, _SIDES_OF_CODES = 64, 3
# The agreements of many sides among few rows would give the rows away.
_ROWS_FOR_A_SIDE = 10


@dataclass(frozen=True)
class Counts:
    """Counts of rows, but for `sums`, which totals each number. Those of batches add up.

    Attributes:
        below, above: For each cut and each number.
        codes, words: Those of all the columns, end to end.
        agreements: For each pair of sides, the rows that are on both or on neither.
        unfamiliar: The rows above each of `UNFAMILIAR_LEVELS`.
    """

    rows: int
    present: np.ndarray
    sums: np.ndarray
    below: np.ndarray
    above: np.ndarray
    gaps: np.ndarray
    codes: np.ndarray
    words: np.ndarray
    agreements: np.ndarray
    unfamiliar: np.ndarray

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class Indicators:
    """The binary indicators to count. A *side* splits a column at its mean, or at a code.

    Attributes:
        cuts: For each number, the quantiles that a row may lie below or above.
        sides: A number's place and −1, or the place of a column of codes and a code.
    """

    cuts: np.ndarray
    sides: np.ndarray

    @classmethod
    def of(
        cls, measures: DriftFeatures, held_out: DriftFeatures, tails: np.ndarray, own_numbers: int
    ) -> "Indicators":
        rows, width = measures.numbers.shape
        most = int(np.clip(_CUTS_IN_ALL // max(width, 1), _FEWEST_CUTS, _MOST_CUTS))
        cuts = run_means(np.sort(measures.numbers, axis=0), most)
        for at in range(width):
            # The texts that shaped the scales seem so ordinary that new ones would pass every cut.
            is_derived = at >= own_numbers
            if is_derived or np.isnan(cuts[-1, at]):
                numbers = (held_out if is_derived else measures).numbers[:, at]
                present = np.sort(numbers[~np.isnan(numbers)])
                is_enough = len(present) >= FEWEST_IN_A_MEAN
                cuts[:, at] = (
                    np.resize(run_means(present, len(cuts)), len(cuts)) if is_enough else 0
                )
        sides = [(at, -1) for at in range(own_numbers)]
        for at, codes in enumerate(measures.codes):
            counts = np.bincount(codes)
            kept = min(_SIDES_OF_CODES, int(np.count_nonzero(counts)) - 1)
            sides += [(at, int(code)) for code in np.argsort(-counts, kind="stable")[:kept]]
        count = min(len(sides), _MOST_SIDES, rows // _ROWS_FOR_A_SIDE)
        spaced = np.linspace(0, len(sides) - 1, count).round().astype(int)
        return cls(np.vstack([cuts, tails]), np.array(sides, int).reshape(-1, 2)[spaced])

    def count(self, measures: DriftFeatures, sizes: list[int], unfamiliar: np.ndarray) -> Counts:
        numbers, rows = measures.numbers, len(measures.numbers)
        signs = np.empty((len(self.sides), rows))
        for sign, (at, code) in zip(signs, self.sides, strict=True):
            sign[:] = np.where(
                numbers[:, at] > 0 if code < 0 else measures.codes[at] == code, 1, -1
            )
        agreements = (signs @ signs.T + rows)[np.triu_indices(len(signs), 1)] / 2
        codes = [np.bincount(c, minlength=n) for c, n in zip(measures.codes, sizes, strict=True)]
        nothing = np.zeros(0, int)
        return Counts(
            rows,
            (~np.isnan(numbers)).sum(axis=0),
            np.nansum(numbers, axis=0, dtype=float),
            np.array([(numbers < cut).sum(axis=0) for cut in self.cuts]),
            np.array([(numbers > cut).sum(axis=0) for cut in self.cuts]),
            measures.gaps.sum(axis=0),
            np.concatenate([nothing, *codes]),
            np.concatenate([nothing, *(each.sum(axis=0) for each in measures.words)]),
            agreements.round().astype(int),
            (unfamiliar[:, np.newaxis] > UNFAMILIAR_LEVELS).sum(axis=0),
        )
