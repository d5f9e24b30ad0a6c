"""Novelty scores of a row, combined into the share of training rows that score less."""

from dataclasses import dataclass

import numpy as np
import scipy

from semiprior.drift.clusters import Clusters, count_sketch
from semiprior.drift.measures import DriftFeatures
from semiprior.drift.ranks import FEWEST_IN_A_MEAN, QuantileSketch
from semiprior.features.categories import CATEGORY_SIZE

# Stored models rely on these four, so they are part of the model file's format.
MOST_DEVIATIONS = 4.0
CODES_IN_A_POINT = 24
LEAST_REACH = 1.0
MOST_REACHES = 1e3

_MOST_CLUSTERS = 32
_TAIL = 0.005


@dataclass(frozen=True)
class NoveltyScorer:
    """Scores a row by its tails, its rare cells and its Mahalanobis distances.

    Attributes:
        tails: The means of each number's lowest values, and of its highest.
        gap_rarities, code_rarities: −log of the share of cells that are as rare as this or rarer.
            The first has a row for filled cells, and one for gaps.
        whole, parts: The rows as one cloud, which shows a broken trend, and as many, which show
            a row that lies between them.
    """

    tails: np.ndarray
    gap_rarities: np.ndarray
    code_rarities: list[np.ndarray]
    whole: Clusters
    parts: Clusters

    @classmethod
    def of(cls, measures: DriftFeatures, sizes: list[int]) -> "NoveltyScorer":
        rows = len(measures.numbers)
        ordered = np.sort(np.nan_to_num(measures.numbers), axis=0)
        tail = max(FEWEST_IN_A_MEAN, round(_TAIL * rows))
        tails = [end.mean(axis=0, dtype=float) for end in (ordered[:tail], ordered[-tail:])]
        gaps = measures.gaps.sum(axis=0)
        states = np.array([rows - gaps, gaps])
        as_rare = np.where(2 * states < rows, states, rows)
        counts = (np.bincount(c, minlength=n) for c, n in zip(measures.codes, sizes, strict=True))
        points = _points(measures, sizes)
        return cls(
            np.array(tails, np.float32),
            _rarities(as_rare, rows),
            [_rarities((each <= each[:, np.newaxis]) @ each, rows) for each in counts],
            Clusters.of(points, 1),
            Clusters.of(points, _MOST_CLUSTERS),
        )

    def scores(self, measures: DriftFeatures) -> list[np.ndarray]:
        """Scores for the farthest number, the rarest cell, the whole row, each text and vector."""
        numbers = np.nan_to_num(measures.numbers)
        # Each number is set against its own column's tail, or a long one would hide all others.
        low, high = np.abs(self.tails).clip(min=LEAST_REACH)
        farthest = np.maximum(-numbers / low, numbers / high).max(axis=1, initial=0)
        rarest = np.where(measures.gaps, *self.gap_rarities[::-1]).max(axis=1, initial=0)
        for rarities, codes in zip(self.code_rarities, measures.codes, strict=True):
            rarest = np.maximum(rarest, rarities[codes])
        points = _points(measures, [*map(len, self.code_rarities)])
        distances = [clusters.place(points)[1] for clusters in (self.whole, self.parts)]
        return [farthest.clip(max=MOST_REACHES), rarest, *distances, *measures.novelties]


@dataclass(frozen=True)
class Novelty:
    """Calibrates the scores: `ranks` has each one's quantiles, and `overall` their norm's."""

    norms: NoveltyScorer
    ranks: list[QuantileSketch]
    overall: QuantileSketch

    @classmethod
    def of(cls, norms: NoveltyScorer, held_out: DriftFeatures) -> tuple["Novelty", np.ndarray]:
        """Calibrate on rows that the scorer was not fitted to, and give their novelty too."""
        scores = norms.scores(held_out)
        ranks = [*map(QuantileSketch.of, scores)]
        combined = _combined(ranks, scores)
        overall = QuantileSketch.of(combined)
        return cls(norms, ranks, overall), overall.share_below(combined)

    def unfamiliar(self, measures: DriftFeatures) -> np.ndarray:
        return self.overall.share_below(_combined(self.ranks, self.norms.scores(measures)))


def _combined(ranks: list[QuantileSketch], scores: list[np.ndarray]) -> np.ndarray:
    """Near the largest surprisal, so that one is enough. The others break ties."""
    surprisals = [each.surprisal(score) for each, score in zip(ranks, scores, strict=True)]
    return np.linalg.norm(surprisals, ord=4, axis=0)


def _rarities(as_rare: np.ndarray, rows: int) -> np.ndarray:
    return np.log((rows + 0.5) / (as_rare + 0.5)).astype(np.float32)


def _points(measures: DriftFeatures, sizes: list[int]) -> np.ndarray:
    own = measures.numbers[:, : measures.numbers.shape[1] - len(measures.novelties)]
    rows = np.arange(len(own))
    parts = [count_sketch(np.nan_to_num(own).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS))]
    parts.append(np.zeros((len(rows), 1)))  # so that a table of nothing but dates has points
    if sizes:
        starts = np.cumsum([0, *np.minimum(sizes, CODES_IN_A_POINT)])
        places = np.column_stack(measures.codes).clip(max=CODES_IN_A_POINT - 1) + starts[:-1]
        entries = np.full(places.size, CATEGORY_SIZE), (rows.repeat(len(sizes)), places.ravel())
        parts.append(count_sketch(scipy.sparse.csr_array(entries, shape=(len(rows), starts[-1]))))
    return count_sketch(np.hstack(parts))
