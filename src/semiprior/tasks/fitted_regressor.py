"""What a fit leaves for numeric labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.attribution.importance import Importance
from semiprior.data.regression import inputs_in
from semiprior.data.schema import RowSummary
from semiprior.decisions.intervals import ConformalScores
from semiprior.drift.reliance import Reliance
from semiprior.errors import rounded
from semiprior.features.encoder import Encoder
from semiprior.inference.linear import Constraints
from semiprior.models.ensemble import Ensemble
from semiprior.rules import Rules
from semiprior.tasks.fitted import FittedModel
from semiprior.training.loop import outputs_of

_QUARTILES = np.array([-0.67, 0.0, 0.67])  # of a normal distribution


@dataclass(frozen=True)
class TargetForm:
    """A regressor's outputs: their names if `y` had any, their shape, and their standardisation.

    Attributes:
        signs: As in `Constraints`. An earlier release kept none.
    """

    names: list[str]
    shape: list[int]
    centre: Sequence[float]
    scale: Sequence[float]
    signs: Sequence[float] = ()

    def titles(self, rules: Rules | None) -> list[str]:
        if rules and rules.linear:
            return rules.linear.labels
        return self.names or ([f"y{at}" for at in range(len(self.centre))] if self.shape else ["y"])

    def constraints(self, rules: Rules | None) -> Constraints:
        signs = np.array(self.signs or [0.0] * len(self.centre))
        return Constraints(rules.linear if rules else None, signs, np.array(self.scale))


@dataclass(frozen=True, kw_only=True)
class FittedRegressor(FittedModel):
    """An ensemble that predicts standardised targets, which are then moved into the rules.

    Attributes:
        spread: From `spread_inputs` to the expected size of each standardised error.
        rows: Of the training table. A model file does not hold it.
    """

    kind = "regressor"

    encoder: Encoder
    network: Ensemble
    targets: TargetForm
    rules: Rules | None = None
    spread: Ensemble | None = None
    conformal: ConformalScores = ConformalScores()
    reliance: Reliance = Reliance()
    importances: Sequence[Importance] = field(default_factory=list)
    rows: RowSummary | None = None

    def with_encoder(self, encoder: Encoder) -> Self:
        return replace(self, encoder=encoder)

    @property
    def row_counts(self) -> tuple[int, int, int] | None:
        return self.rows.counts if self.rows else None

    @property
    def names(self) -> list[str]:
        return self.targets.titles(self.rules)

    @cached_property
    def constraints(self) -> Constraints:
        return self.targets.constraints(self.rules)

    def inputs(self, table: pd.DataFrame) -> np.ndarray:
        return inputs_in(table, self.encoder, self.constraints.rules)

    def predicted(
        self, table: pd.DataFrame, outputs: Tensor, known: np.ndarray | None = None
    ) -> np.ndarray:
        """From the network's `outputs`. A row is NaN if nothing obeys the rules there."""
        values = outputs.double().numpy() * self.targets.scale + self.targets.centre
        known = np.full_like(values, np.nan) if known is None else known
        return self.constraints.obeying(values, self.inputs(table), known)

    def spreads(self, encoded: Tensor, outputs: Tensor) -> np.ndarray:
        """In the targets' units, for the network's `outputs`."""
        assert self.spread is not None
        found = outputs_of(self.spread, spread_inputs(encoded, outputs))
        return found.double().numpy() * self.targets.scale

    @property
    def values(self) -> dict[str, list]:
        """For `drift`, each target is cut into four bands."""
        found = {}
        for name, cuts, scale in zip(self.names, self._cuts, self.targets.scale, strict=True):
            ends = [rounded(cut, beside=scale) for cut in cuts]
            between = [f"{low} to {high}" for low, high in pairwise(ends)]
            found[name] = [f"under {ends[0]}", *between, f"over {ends[-1]}"]
        return found

    @torch.no_grad()
    def predicted_counts(self, table: pd.DataFrame, encoded: Tensor) -> list[np.ndarray]:
        predicted = self.predicted(table, outputs_of(self.network, encoded))
        return [
            np.bincount(np.searchsorted(cuts, own[~np.isnan(own)]), minlength=len(cuts) + 1)
            for cuts, own in zip(self._cuts, predicted.T, strict=True)
        ]

    @property
    def _cuts(self) -> np.ndarray:
        return np.outer(self.targets.scale, _QUARTILES) + np.array(self.targets.centre)[:, None]


def spread_inputs(encoded: Tensor, outputs: Tensor) -> Tensor:
    """The standardised predictions, and then the features. Errors often grow with the former."""
    return torch.cat([outputs.to(encoded.dtype), encoded.flatten(1)], 1)
