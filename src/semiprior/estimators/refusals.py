"""Refusing new rows that lack what a model leans on, and guarantees that have no basis in them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from semiprior.drift.cells import Columns
from semiprior.drift.changes import Comparison
from semiprior.drift.counts import Counts
from semiprior.drift.reliance import ImportantColumn
from semiprior.errors import DataError, counted, some_of
from semiprior.features.dates import DateTime
from semiprior.io.provenance import table_name
from semiprior.tasks.fitted import FittedClassifier
from semiprior.tasks.fitted_regressor import FittedRegressor
from semiprior.tasks.monitoring import counts_of

Guarded = FittedClassifier | FittedRegressor

FEWEST_ROWS = 10
_LACKING_SHARE, _LACKING_CHANCE = 0.25, 1e-4
_LARGE_SHIFT = 0.25  # of the rows, which a mean that moves by 0.65 deviations takes across a cut
_LEAST_WEIGHT, _LEAST_COLUMNS = 0.25, 3
_OVERRULE = "give --allow-drift (`allow_drift` in Python)"


@dataclass(frozen=True)
class NewRows:
    """Counts of some new rows. Those of a table's batches add up.

    Attributes:
        filled: For each column that the model leans on, the rows that have a value.
        later: The rows that are not known to lie within the training rows' dates.
        counts: For `drift`, if a guarantee is asked for.
    """

    source: str
    rows: int
    filled: np.ndarray
    later: int = 0
    counts: Counts | None = None

    @classmethod
    def of(cls, model: Guarded, X: Any, encoded: Tensor, *, promises: bool) -> "NewRows":
        table = model.encoder.table(X)
        filled = model.reliance.filled_in(model.encoder, table, encoded)
        found = cls(table_name(table), len(table), filled)
        if not promises or not len(table):
            return found
        later = len(table) if model.reliance.ages_by else 0
        for each in model.encoder.features or []:
            if isinstance(each, DateTime) and each.name == model.reliance.ages_by:
                later = int((each.values(table) > each.last - each.scale / 16).sum())
        counts = counts_of(model, table, encoded) if model.summary else None
        return replace(found, later=later, counts=counts)

    def __add__(self, other: "NewRows") -> "NewRows":
        both = self.counts and other.counts and self.counts + other.counts
        sums = self.rows + other.rows, self.filled + other.filled, self.later + other.later
        return NewRows(self.source, *sums, both or self.counts or other.counts)

    def check(self, model: Guarded) -> None:
        if self.rows >= FEWEST_ROWS:
            self._check_filled(model)
            self._check_alike(model)
        if 2 * self.later > self.rows:
            raise DataError(
                f"{self.source}: no guarantee holds for later rows, which were clearly harder to "
                f"predict in training too. Fit with --time {model.reliance.ages_by}; or, to go on "
                f"without a basis, {_OVERRULE}."
            )

    def _check_filled(self, model: Guarded) -> None:
        pairs = zip(model.reliance.columns, self.filled.tolist(), strict=True)
        lacking = [(column, count) for column, count in pairs if self._lacks(column, count)]
        if sum(column.weight for column, _ in lacking) < _LEAST_WEIGHT:
            return
        names, (first, count) = [f"`{column.name}`" for column, _ in lacking], lacking[0]
        raise DataError(
            f"{self.source}: the model leans on {some_of(names, 5)}, which these rows lack: "
            f"{count:,} of {counted(self.rows, 'row')} have a value of `{first.name}`, "
            f"against {first.filled:.0%} of the labelled rows. If the column is filled in "
            "only once the outcome is known, fit again and --ignore it. "
            f"To predict all the same, {_OVERRULE}."
        )

    def _lacks(self, column: ImportantColumn, count: int) -> bool:
        if count >= _LACKING_SHARE * column.filled * self.rows:
            return False
        from scipy.special import bdtr  # slow to load

        return bool(bdtr(count, self.rows, min(column.filled, 0.99)) < _LACKING_CHANCE)

    def _check_alike(self, model: Guarded) -> None:
        if self.counts is None or model.summary is None:
            return
        held_out = replace(model.summary, counts=model.summary.labelled or model.summary.counts)
        columns = Comparison(Columns(model.encoder), held_out, self.counts).changes()[0]
        far = [each for each in columns if each.shifted and each.size >= _LARGE_SHIFT]
        weight = model.reliance.weight_of([each.name for each in far], max(1, len(columns)))
        if weight >= _LEAST_WEIGHT or len(far) >= max(_LEAST_COLUMNS, len(columns) / 4):
            names = some_of([f"`{each.name}`" for each in far], 8)
            raise DataError(
                f"{self.source}: no guarantee holds for these rows, which are plainly unlike the "
                f"held-out ones in {names}. `drift` shows how. Label some and fit again; or, to go "
                f"on without a basis, {_OVERRULE}."
            )
