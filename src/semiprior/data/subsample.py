"""Stratified subsampling of a table that is too large to learn from whole."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from semiprior.inference.label_space import LabelSpace
from semiprior.inference.listed import Listed, label_space
from semiprior.rules import Rules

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


@dataclass(frozen=True)
class PoolLimits:
    """How many rows most learners see. Streamed learners see the other labelled rows too.

    Attributes:
        classes, class_cells: Valid labels are listed as classes up to this number, and while a
            probability for each labelled row and each class fits in so many cells.
        target_cells, feature_cells: What a table's unlabelled rows may fill, beyond
            `always_unlabelled` of them.
        edge_visits: Likewise for the rows times the edges of the rules' circuit.
        held_cells: A larger Parquet table is not read whole.
        drawn_cells: What the labelled rows that are drawn from it may fill.
    """

    labelled: int = 100_000
    unlabelled: int = 60_000
    classes: int = 2000
    class_cells: int = 50_000_000
    target_cells: int = 2_500_000
    feature_cells: int = 12_000_000
    always_unlabelled: int = 2000
    edge_visits: int = 50_000_000
    always_visited: int = 500
    held_cells: int = 30_000_000
    drawn_cells: int = 30_000_000

    def drawn(self, columns: int) -> tuple[int, int]:
        """About how many labelled and unlabelled rows are drawn from a table on disk."""
        unlabelled = max(self.always_unlabelled, self.feature_cells // columns)
        return min(self.labelled, self.drawn_cells // columns), min(self.unlabelled, unlabelled)

    def space(self, rules: Rules, rows: int) -> LabelSpace:
        return label_space(rules, min(self.classes, self.class_cells // max(rows, 1)))

    def unlabelled_of_table(self, space: LabelSpace, columns: int) -> int:
        outputs = space.size if isinstance(space, Listed) else space.layout.states
        by_size = min(self.target_cells // outputs, self.feature_cells // max(columns, 1))
        by_edges = max(self.always_visited, self.edge_visits // (1 + space.rules.edges))
        return min(self.unlabelled, max(self.always_unlabelled, by_size), by_edges)

    def pool(
        self, usable: np.ndarray, has_label: np.ndarray, limits: tuple[int, int], seed: int
    ) -> np.ndarray:
        """All the usable rows, or past the limits on labelled and unlabelled ones a random part."""
        random = np.random.default_rng(seed)
        parts = zip([usable[has_label], usable[~has_label]], limits, strict=True)
        return np.sort(np.concatenate([random.permutation(rows)[:most] for rows, most in parts]))

    def with_rare_rows(
        self, pool: np.ndarray, labelled: np.ndarray, answers: np.ndarray, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The pool with more rows of the rare classes, and each row's `excess`, as in `Drawn`."""
        usual, excess = self.labelled / len(labelled), np.ones(len(answers))
        chances = Strata.of(answers[labelled]).chances(answers[labelled], usual)
        excess[labelled] = chances / usual
        lots = np.random.default_rng([seed, 1]).random(len(labelled))
        return np.union1d(pool, labelled[lots * (1 - usual) < chances - usual]), excess


LIMITS = PoolLimits()
