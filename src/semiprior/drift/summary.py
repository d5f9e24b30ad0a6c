"""The reference profile: what a model keeps of its training rows, to test new ones against."""

from dataclasses import dataclass, replace

import numpy as np

from semiprior.drift.cells import Columns, DecodedRows
from semiprior.drift.counts import Counts, Indicators
from semiprior.drift.measures import Scales
from semiprior.drift.novelty import Novelty, NoveltyScorer
from semiprior.drift.ranks import FEWEST_IN_A_MEAN

FEWEST_ROWS = 20

_MOST_ROWS, _ALWAYS_ROWS, _MOST_CELLS = 12_000, 400, 5_000_000


@dataclass(frozen=True)
class Summary:
    """The reference profile. It is fitted to half the rows, and counts the held-out half.

    Attributes:
        counts: Those of the held-out half, which is measured as new rows will be.
        shares: For each label, the share of training rows for which each value is predicted.
        labelled: The counts of the labelled rows, on which guarantees rest, if others were fitted.
    """

    scales: Scales
    novelty: Novelty
    facts: Indicators
    counts: Counts
    shares: list[np.ndarray]
    labelled: Counts | None = None

    @classmethod
    def of(
        cls, columns: Columns, fitting: DecodedRows, held_out: DecodedRows, shares: list[np.ndarray]
    ) -> "Summary":
        scales, fitted = Scales.of(fitting)
        norms, measures = NoveltyScorer.of(fitted, scales.sizes), scales.measure(held_out)
        facts = Indicators.of(fitted, measures, norms.tails, len(columns.statistics))
        novelty, unfamiliar = Novelty.of(norms, measures)
        counts = _without_scarce(facts.count(measures, scales.sizes, unfamiliar), scales)
        return cls(scales, novelty, facts, counts, shares)

    def with_labelled(self, cells: DecodedRows) -> "Summary":
        return replace(self, labelled=_without_scarce(self.count(cells), self.scales))

    def unfamiliar(self, cells: DecodedRows) -> np.ndarray:
        return self.novelty.unfamiliar(self.scales.measure(cells))

    def count(self, cells: DecodedRows) -> Counts:
        measures = self.scales.measure(cells)
        return self.facts.count(measures, self.scales.sizes, self.novelty.unfamiliar(measures))


def _without_scarce(counts: Counts, scales: Scales) -> Counts:
    """A sum of a few cells would give them away."""
    is_scarce = (counts.present < FEWEST_IN_A_MEAN) | np.isinf(scales.scale)
    for each in (counts.present, counts.sums, counts.below, counts.above):
        each[..., is_scarce] = 0
    return counts


def halves(rows: int, width: int, groups: np.ndarray | None, seed: int) -> list[np.ndarray]:
    """Two sets of rows, each in a random order. No group is in both, if they allow that."""
    random = np.random.default_rng(seed)
    order = random.permutation(rows)
    is_first = np.arange(rows) < rows // 2
    if groups is not None:
        _, numbers, sizes = np.unique(groups[order], return_inverse=True, return_counts=True)
        shuffled = random.permutation(len(sizes))
        by_group = np.isin(numbers, shuffled[sizes[shuffled].cumsum() <= rows // 2])
        is_first = by_group if by_group.sum() >= max(FEWEST_ROWS // 2, rows // 4) else is_first
    most = int(np.clip(_MOST_CELLS // width, _ALWAYS_ROWS, _MOST_ROWS)) // 2
    return [order[is_first][:most], order[~is_first][:most]]
