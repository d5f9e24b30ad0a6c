"""What a fit learns of its table, by which new rows are read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from semiprior.data import labels
from semiprior.features.columns import Feature
from semiprior.features.encoder import Encoder
from semiprior.features.numbers import Number
from semiprior.rules import Rules


@dataclass(frozen=True)
class RowSummary:
    """How many rows had all labels, some and none, and which rows were used and skipped.

    Attributes:
        distinct: Positions among the used rows: those that are no copy of another.
        places: Where the rows that were read lie in their table, if they were drawn from it.
        streamed: How many labelled rows were learnt from on disk.
        copies: How many rows were left out as copies of others.
        notes: Sentences for the verdict, on the rows that are held out together.
    """

    counts: tuple[int, int, int]
    used: np.ndarray
    skipped: np.ndarray
    distinct: np.ndarray
    places: np.ndarray | None = None
    streamed: int = 0
    copies: int = 0
    notes: tuple[str, ...] = ()

    def caveats(self, unlabelled: int) -> list[str]:
        """The `notes`, and one more if the fit held only so many of the unlabelled rows."""
        drawn = f"The fit drew {unlabelled:,} of the {self.counts[2]:,} unlabelled rows, at random."
        return [*self.notes, *[drawn] * (unlabelled + self.copies < self.counts[2])]

    @property
    def used_in_table(self) -> np.ndarray:
        return self.used if self.places is None else self.places[self.used]

    @property
    def skipped_in_table(self) -> np.ndarray:
        return self.skipped if self.places is None else self.places[self.skipped.astype(int)]


@dataclass(frozen=True)
class Schema:
    """All that it takes to read new rows, and to spell their labels as the user did.

    Attributes:
        declares_values: Whether the user gave the rules, so that any other value is a mistake.
        row_summary: Of the training table. A model file does not hold it.
    """

    rules: Rules
    declares_values: bool
    form: labels.LabelForm
    encoder: Encoder
    row_summary: RowSummary | None = None

    def table(self, X: Any) -> pd.DataFrame:
        """X under the names that it was fitted with, with the rules' numbers as numbers."""
        features = {feature.name: feature for feature in self.encoder.features or []}
        numbers = [features[name] for name in numeric_inputs(self.rules) if name in features]
        return with_numbers(self.encoder.table(X), numbers)


def numeric_inputs(rules: Rules) -> list[str]:
    return [column.name for column in rules.knowledge.theory.declared if column.cuts is not None]


def with_numbers(table: pd.DataFrame, features: Iterable[Feature]) -> pd.DataFrame:
    numbers = [each for each in features if isinstance(each, Number) and each.name in table]
    return table.assign(**{each.name: each.values(table) for each in numbers}) if numbers else table
