"""Cells of every kind as numbers and codes, on scales that come from some training rows alone.

The encoder's own scales will not do. Every training row shaped them, so that among few rows and
many columns each would look more ordinary than any new one.
"""

from dataclasses import dataclass, replace

import numpy as np

from semiprior.drift.cells import Columns, DecodedRows, Statistic
from semiprior.drift.clusters import Clusters, count_sketch
from semiprior.drift.commonest import FrequentValues, FrequentWords
from semiprior.drift.ranks import FEWEST_IN_A_MEAN

_MOST_TOPICS = 32
# In a column that was constant, any other number is far out.
_LEAST_SCALE = 1e-6


@dataclass(frozen=True)
class DriftFeatures:
    """The features that drift is measured on. Each array has a row for each row.

    Attributes:
        numbers: Standardised, with NaN for a gap: the cells' own, then those of texts and vectors.
        codes: For each column of categories, and then each column of vectors' nearest topic.
        words: For each column of text, which of its watched words the row has.
        novelties: For each column of text or vectors, a score that grows as a cell is unusual.
    """

    numbers: np.ndarray
    gaps: np.ndarray
    codes: list[np.ndarray]
    words: list[np.ndarray]
    novelties: list[np.ndarray]


@dataclass(frozen=True)
class Scales:
    """Turns decoded rows into `DriftFeatures`."""

    values: list[FrequentValues]
    words: list[FrequentWords]
    topics: list[Clusters]
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, cells: DecodedRows) -> tuple["Scales", DriftFeatures]:
        """Fit to these cells, and give their features too."""
        topics = [Clusters.of(count_sketch(vectors), _MOST_TOPICS) for vectors in cells.vectors]
        values = [*map(FrequentValues.of, cells.categories)]
        words = [*map(FrequentWords.of, cells.texts)]
        plain = cls(values, words, topics, np.zeros(1, np.float32), np.ones(1, np.float32))
        raw = plain.measure(cells)
        mean = _present_mean(raw.numbers)
        scale = np.sqrt(_present_mean(np.square(raw.numbers - mean))).clip(min=_LEAST_SCALE)
        # A number that few rows have would be their own. On an endless scale, it is always 0.
        is_scarce = (~np.isnan(raw.numbers)).sum(axis=0) < FEWEST_IN_A_MEAN
        mean[is_scarce], scale[is_scarce] = 0, np.inf
        scales = replace(plain, mean=mean, scale=scale)
        return scales, replace(raw, numbers=(raw.numbers - mean) / scale)

    @property
    def sizes(self) -> list[int]:
        """How many codes there are, for each of `DriftFeatures.codes`."""
        sizes = [len(each.names) + 1 for each in self.values]
        return sizes + [len(each.centres) for each in self.topics]

    def measure(self, cells: DecodedRows) -> DriftFeatures:
        texts = [words.read(texts) for words, texts in zip(self.words, cells.texts, strict=True)]
        placed = [
            topics.place(count_sketch(vectors))
            for topics, vectors in zip(self.topics, cells.vectors, strict=True)
        ]
        novelties = [rarity for _, rarity, _ in texts] + [distance for _, distance in placed]
        derived = [each.astype(np.float32) for each in [*(text[0] for text in texts), *novelties]]
        codes = [
            values.codes(column)
            for values, column in zip(self.values, cells.categories, strict=True)
        ]
        return DriftFeatures(
            (np.column_stack([cells.numbers, *derived]) - self.mean) / self.scale,
            cells.gaps,
            codes + [nearest for nearest, _ in placed],
            [has_word for _, _, has_word in texts],
            [np.nan_to_num(each) for each in novelties],
        )


def statistics_of(columns: Columns) -> list[Statistic]:
    """What each of `DriftFeatures.numbers` stands for."""
    return [
        *columns.statistics,
        *(Statistic(name, ("short texts", "long texts")) for name in columns.texts),
        *(Statistic(name, ("common words", "rare words")) for name in columns.texts),
        *(Statistic(name, ("typical content", "unusual content")) for name in columns.vectors),
    ]


def _present_mean(numbers: np.ndarray) -> np.ndarray:
    present = (~np.isnan(numbers)).sum(axis=0).clip(min=1)
    return (np.nansum(numbers, axis=0, dtype=float) / present).astype(np.float32)
