"""Which of a large table's rows are learnt from."""

from dataclasses import dataclass

import numpy as np

from semiprior.data.strata import Strata
from semiprior.inference.label_space import LabelSpace
from semiprior.inference.listed import Listed, label_space
from semiprior.rules import Rules


@dataclass(frozen=True)
class PoolLimits:
    """Most learners see at most `labelled` and `unlabelled` rows. Some stream the other labels.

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
