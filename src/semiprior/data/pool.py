"""Which of a large table's rows are learnt from."""

from dataclasses import dataclass

import numpy as np

from semiprior.inference.label_space import LabelSpace
from semiprior.inference.listed import Listed, label_space
from semiprior.rules import Rules


@dataclass(frozen=True)
class PoolLimits:
    """Training has too few steps to see more rows than `labelled` and `unlabelled`.

    Attributes:
        classes, class_cells: Valid labels are listed as classes up to this number, and while a
            probability for each labelled row and each class fits in so many cells.
        target_cells, feature_cells: What a table's unlabelled rows may fill, beyond
            `always_unlabelled` of them.
        edge_visits: Likewise for the rows times the edges of the rules' circuit.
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

    def space(self, rules: Rules, rows: int) -> LabelSpace:
        return label_space(rules, min(self.classes, self.class_cells // max(rows, 1)))

    def unlabelled_of_table(self, space: LabelSpace, columns: int) -> int:
        outputs = space.size if isinstance(space, Listed) else space.layout.states
        by_size = min(self.target_cells // outputs, self.feature_cells // max(columns, 1))
        by_edges = max(self.always_visited, self.edge_visits // (1 + space.rules.edges))
        return min(self.unlabelled, max(self.always_unlabelled, by_size), by_edges)

    def pool(
        self, usable: np.ndarray, has_label: np.ndarray, unlabelled: int, seed: int
    ) -> np.ndarray:
        """All the usable rows, or past the limits a random part."""
        random = np.random.default_rng(seed)
        parts = [(usable[has_label], self.labelled), (usable[~has_label], unlabelled)]
        return np.sort(np.concatenate([random.permutation(rows)[:most] for rows, most in parts]))


LIMITS = PoolLimits()
