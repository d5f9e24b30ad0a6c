"""Shares of unlabelled rows, by probabilistic adjusted classify and count (Bella et al., 2010).

That assumes label shift: each value's rows are confused as they were when held out. It misleads
under covariate shift, where the mean probability is right instead, so the interval spans both.
"""

from dataclasses import dataclass

import numpy as np

from semiprior.shares.intervals import Interval, design_effect, score_interval, t_quantile

FEWEST_ROWS, _MOST_VALUES = 20, 500
# The deviation of a prior on the adjustment, which a weak model leaves to chance.
_LIKELY_ADJUSTMENT = 0.2


@dataclass(frozen=True)
class Confusions:
    """What held-out rows show of one label's probabilities. It holds only sums over rows.

    Attributes:
        rows: For each true value, the effective number of rows.
        inverse: Of the soft confusion matrix: it takes probabilities to unbiased shares.
        variances: Of those shares in one row, for each true value.
        bias, variance: Of the probabilities' errors, in the held-out rows' own proportions.
        design_effect: How much groups of rows raise the variances.
    """

    rows: np.ndarray
    inverse: np.ndarray
    variances: np.ndarray
    bias: np.ndarray
    variance: np.ndarray
    design_effect: float

    @classmethod
    def of(
        cls,
        truth: np.ndarray,
        chances: np.ndarray,
        clusters: np.ndarray | None = None,
        weight: np.ndarray | None = None,
    ) -> "Confusions | None":
        """`truth` is one-hot. `weight` restores the true proportions of rows picked by class."""
        if len(truth) < FEWEST_ROWS or truth.shape[1] > _MOST_VALUES:
            return None
        # Each value gets one more row, spread as the model expects it, since it may have none.
        expected = chances.astype(float) + 1e-9
        members = truth + expected / expected.sum(0)
        rows = members.sum(0)
        inverse = np.linalg.pinv((members / rows).T @ chances, rcond=1e-6)
        adjusted = chances @ inverse
        squares, means = ((members / rows).T @ each for each in (adjusted**2, adjusted))
        variances = (squares - means**2).clip(min=0) * (rows / (rows - 1).clip(min=1))[:, None]
        # A value that the model cannot tell from the others could have any share.
        variances[:, np.diag(means) < 0.99] = len(truth)
        bias = np.average(truth - chances, 0, weight)
        variance = np.average((truth - chances - bias) ** 2, 0, weight)
        effect = design_effect(truth - chances - bias, clusters)[0].mean()
        arrays = (each.astype(np.float32) for each in (rows, inverse, variances, bias, variance))
        return cls(*arrays, float(effect))  # type: ignore[call-arg, arg-type]

    def interval(self, mean: np.ndarray, count: int) -> Interval:
        """The shares among `count` rows with this `mean` probability."""
        plain, adjusted = (mean + self.bias).clip(0, 1), (mean @ self.inverse).clip(0, 1)
        mix = adjusted / adjusted.sum() if adjusted.any() else plain
        parts = self.design_effect * (mix**2 / self.rows + mix / count)
        spread, size = parts @ self.variances, 1 / parts.sum()
        # Satterthwaite's degrees of freedom, as a value's variance may rest on few rows.
        noise = (parts**2 / (self.rows - 1).clip(min=1)) @ self.variances.astype(float) ** 2
        freedom = (spread**2 / noise.clip(min=1e-300)).clip(min=1)
        by_class = score_interval(adjusted, spread * size, 0.0, size, t_quantile(freedom))
        size = 1 / (1 / (self.rows - 1).sum() + 1 / count) / self.design_effect
        by_row = score_interval(plain, self.variance, 1 - 2 * plain, size)
        trust = _LIKELY_ADJUSTMENT**2 / (_LIKELY_ADJUSTMENT**2 + spread)
        return Interval(
            plain + trust * (adjusted - plain),
            np.minimum(by_class.low, by_row.low),
            np.maximum(by_class.high, by_row.high),
        )
