"""Two-sample tests on counts, each with a least effect size that matters."""

from dataclasses import dataclass

import numpy as np
import scipy

# A share must move by this, or by the smaller step where it changes by the factor too.
_LEAST_STEP, _LEAST_STEP_OF_RARE, _RARE_FACTOR = 0.05, 0.02, 3.0
_FEWEST_EXPECTED = 10


@dataclass(frozen=True)
class ProportionTests:
    """Tests of two proportions: each indicator's share of the training rows and of new ones."""

    before: np.ndarray
    after: np.ndarray
    p_values: np.ndarray

    @classmethod
    def of(
        cls, old: np.ndarray, old_rows: np.ndarray | int, new: np.ndarray, rows: np.ndarray | int
    ) -> "ProportionTests":
        """The G-test with Yates's correction, which stays near Fisher's exact test in the tails."""
        total, hits = np.maximum(old_rows + rows, 1), (old + new).astype(float)
        expected = np.array([h * n / total for h in (hits, total - hits) for n in (old_rows, rows)])
        excess = np.sign(old - expected[0]) * (np.abs(old - expected[0]) - 0.5).clip(min=0)
        seen = expected + np.array([excess, -excess, -excess, excess])
        statistic = 2 * scipy.special.xlogy(seen, seen / expected.clip(min=1e-300)).sum(axis=0)
        shares = old / np.maximum(old_rows, 1), new / np.maximum(rows, 1)
        return cls(*shares, scipy.special.chdtrc(1, statistic.clip(min=0)))

    @property
    def sizes(self) -> np.ndarray:
        return np.abs(self.after - self.before)

    @property
    def matter(self) -> np.ndarray:
        low, high = np.minimum(self.before, self.after), np.maximum(self.before, self.after)
        is_manifold = (high >= _RARE_FACTOR * low) | (1 - low >= _RARE_FACTOR * (1 - high))
        return self.sizes >= np.where(is_manifold, _LEAST_STEP_OF_RARE, _LEAST_STEP)


def homogeneity_test(old: np.ndarray, new: np.ndarray) -> tuple[float, float, bool]:
    """Pearson's χ² test of homogeneity, on the counts of a column's values.

    It gives the total variation distance beyond chance, the p-value, and whether the first matters.
    """
    old_rows, rows = old.sum(), new.sum()
    # Rare values are pooled with their neighbours, as the test does not hold for them.
    expected = (old + new) * min(old_rows, rows) / (old_rows + rows)
    starts, held = [0], 0.0
    for at, (own, left) in enumerate(zip(expected, expected[::-1].cumsum()[::-1], strict=True)):
        if min(held, left) >= _FEWEST_EXPECTED:
            starts, held = [*starts, at], 0.0
        held += own
    if len(starts) < 2:
        return 0.0, 1.0, False
    old, new = np.add.reduceat(old, starts), np.add.reduceat(new, starts)
    steps = new / rows - old / old_rows
    variances = (old + new) / (old_rows + rows) * (1 / old_rows + 1 / rows)
    moved = float(np.sqrt((np.square(steps) - variances).clip(min=0)).sum() / 2)
    by_chance = float(np.sqrt(variances).sum() / 6)
    p_value = float(scipy.special.chdtrc(len(starts) - 1, (np.square(steps) / variances).sum()))
    return max(0.0, moved - by_chance), p_value, moved - by_chance >= _LEAST_STEP
