"""Warnings of training-serving skew: columns of new rows that are unlike those of training."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from semiprior.errors import TableWarning, shortened
from semiprior.features.categories import Category, LevelIndex
from semiprior.features.columns import Feature
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import Embedded
from semiprior.features.numbers import MOST_DEVIATIONS, Number
from semiprior.io.provenance import table_name

# Below this, an empty column or unlike texts may well be chance.
_FEWEST_ROWS = 10
# Rows like those of training lie along its mean vector by 1, and unrelated vectors by 0.
_LEAST_LIKENESS = 0.15
_MISTAKEN = 0.02  # so many texts may be taken for foreign though they are not


def surprises(
    features: list[Feature], levels: Sequence[LevelIndex], frame: pd.DataFrame, encoded: np.ndarray
) -> Iterator[TableWarning]:
    start, width = 0, sum(feature.width for feature in features)
    numbers = {each.name: encoded[:, [width + at]] for at, each in enumerate(levels)}
    # A number can surprise only if it is far out, or else may be empty in every row.
    sizes = np.maximum(encoded.max(0, initial=0), -encoded.min(0, initial=0))
    are_usual = ((sizes < MOST_DEVIATIONS) & ((sizes > 0) | (len(frame) < _FEWEST_ROWS))).tolist()
    for feature in (feature for feature in features if feature.width):
        first, start = start, start + feature.width
        if isinstance(feature, Number) and are_usual[first]:
            continue
        own = encoded[:, first:start]
        if problem := _problem(feature, frame[feature.name], numbers.get(feature.name, own)):
            message = f"{table_name(frame)}: `{feature.name}` {problem}."
            yield TableWarning(message, f"surprise {feature.name}")


def _problem(feature: Feature, column: pd.Series, encoded: np.ndarray) -> str | None:
    filled, is_many = column.notna().to_numpy(), len(column) >= _FEWEST_ROWS
    if not filled.any():
        had_gaps = isinstance(feature, Number | DateTime) and feature.marks_gaps
        had_gaps |= isinstance(feature, Category) and "" in feature.values
        return "is empty, unlike in training" if is_many and not had_gaps else None
    if (
        isinstance(feature, Embedded)
        and (are_foreign := feature.are_unreadable(column.to_frame())).mean() > _MISTAKEN
    ):
        example = shortened(column.iloc[are_foreign.argmax()], 30)
        return (
            f"has texts in a language that the model cannot read, such as `{example}`. Their "
            "answers are guesses, with a confidence to match. Fit to a table that has such texts"
        )
    if isinstance(feature, Embedded) and is_many:
        mean = np.array(feature.mean)
        likeness = 1 + (np.array(feature.scale) * encoded[filled].mean(axis=0)) @ mean / (
            mean @ mean
        )
        problem = f"is quite unlike that of training. Is `{feature.model}` still the same model"
        return f"{problem}? If so, expect poor predictions" if likeness < _LEAST_LIKENESS else None
    if isinstance(feature, Category):
        odd, what = ~encoded.any(axis=1), "values that the model has not learnt"
    elif isinstance(feature, Number):
        odd, what = np.abs(encoded[:, 0]) >= MOST_DEVIATIONS, "numbers far beyond those of training"
    else:
        return None
    if 2 * (odd & filled).sum() <= filled.sum():
        return None
    example = shortened(column.iloc[(odd & filled).argmax()], 30)
    return f"has mostly {what}, such as `{example}`. Check that it is written as in training"
