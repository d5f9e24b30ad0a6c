"""From a table's columns to the numbers that a network reads."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow
from numpy.typing import NDArray

from semiprior.data.features.embeddings import Embedded, Embedder
from semiprior.data.features.words import Bag
from semiprior.errors import DataError, some_of
from semiprior.logic.core.encoding import cell_texts
from semiprior.tables import cells
from semiprior.tables.places import require_columns, row_name, table_name

# How programs write a missing number. In a column of words these stay words.
_MISSING = frozenset(["", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"])
# Amounts that are no plain numbers. Read as categories, they would silently teach nothing.
_AMOUNT = re.compile(r"[-+(]?[$€£¥]? ?[0-9][0-9.,]* ?[%$€£]?[-)]?")
_MOST_CATEGORIES = 500
MOST_DEVIATIONS = 10.0
# A category stands as far from another as yes does from no, once standardised.
CATEGORY_SIZE = 2.0


@dataclass(frozen=True)
class Number:
    """A number or a yes/no value, standardised. A gap counts as the mean, and may be marked."""

    name: str
    mean: float
    scale: float
    marks_gaps: bool

    @property
    def width(self) -> int:
        return 1 + self.marks_gaps

    def encode(self, frame: pd.DataFrame, rows: np.ndarray, out: NDArray[np.float32]) -> None:
        numbers = _numbers(frame, self.name)[rows]
        standard = np.clip((numbers - self.mean) / self.scale, -MOST_DEVIATIONS, MOST_DEVIATIONS)
        out[:, 0] = np.nan_to_num(standard)
        if self.marks_gaps:
            out[:, 1] = np.isnan(numbers)


@dataclass(frozen=True)
class Category:
    """One indicator for each value. Another value counts as one that differs only in case."""

    name: str
    values: list[str]

    @property
    def width(self) -> int:
        return len(self.values)

    def encode(self, frame: pd.DataFrame, rows: np.ndarray, out: NDArray[np.float32]) -> None:
        codes, texts = _category_texts(frame[self.name].iloc[rows])
        by_text = {value: at for at, value in enumerate(self.values)}
        by_folded = {_folded(value): at for value, at in by_text.items()}
        positions = np.array([by_text.get(t, by_folded.get(_folded(t), -1)) for t in texts])[codes]
        seen = np.flatnonzero(positions >= 0)
        out[seen, positions[seen]] = CATEGORY_SIZE


Feature = Number | Category | Embedded | Bag


def learn_features(
    frame: pd.DataFrame, categorical: Collection[str], ready: Mapping[str, Feature]
) -> list[Feature]:
    features = [ready.get(name) or _learn(frame, name, name in categorical) for name in frame]
    if not any(feature.width for feature in features):
        raise DataError(f"{table_name(frame)}: no column is left to learn from.")
    return features


def encode_features(
    features: list[Feature], frame: pd.DataFrame, rows: np.ndarray | None, embedder: Embedder
) -> NDArray[np.float32]:
    """The rows at these positions, or all."""
    rows = np.arange(len(frame)) if rows is None else rows
    used = [feature for feature in features if feature.width]
    require_columns(frame, [feature.name for feature in used], "the model was fitted with")
    encoded = np.zeros((len(rows), sum(feature.width for feature in used)), np.float32)
    start = 0
    for feature in used:
        out = encoded[:, start : start + feature.width]
        if isinstance(feature, Embedded):
            vectors = embedder.vectors(frame, feature.name, feature.medium, feature.model, rows)
            out[:] = feature.standardised(vectors)
        else:
            feature.encode(frame, rows, out)
        start += feature.width
    return encoded


def units_of(features: list[Feature]) -> NDArray[np.float32] | None:
    """If all features are numbers: each encoded column's deviation, as a share of the largest."""
    numbers = [feature for feature in features if isinstance(feature, Number)]
    if len(numbers) < sum(feature.width > 0 for feature in features):
        return None
    units = np.array([number.scale for number in numbers for _ in range(number.width)])
    return (units / units.max()).astype(np.float32)


def _learn(frame: pd.DataFrame, name: str, categorical: bool) -> Feature:
    column = frame[name]
    if categorical or isinstance(column.dtype, pd.CategoricalDtype) or not _is_numeric(column):
        return _learn_category(frame, name)
    numbers = _numbers(frame, name)
    present = numbers[~np.isnan(numbers)]
    if not len(present):
        return Category(name, [])
    size = np.abs(present).max() or 1.0  # dividing first keeps huge numbers' squares finite
    mean, deviation = (present / size).mean() * size, (present / size).std() * size
    return Number(name, float(mean), float(deviation or size), len(present) < len(numbers))


def _learn_category(frame: pd.DataFrame, name: str) -> Category:
    codes, texts = _category_texts(frame[name])
    counts = Counter(np.array(texts, object)[codes])
    # A value seen once says nothing about any other row.
    repeated = sorted((-times, text) for text, times in counts.items() if times > 1)
    if 2 * len(repeated) < len(counts) and 2 * len(counts) > len(frame) > 20:
        warnings.warn(
            f"{table_name(frame)}: most values of `{name}` occur once, such as "
            f"{some_of([repr(text[:30]) for text in counts][:2])}, so it teaches little. If it is "
            "an id, ignore it; if it is prose, name it with --text.",
            stacklevel=2,
        )
    return Category(name, sorted(text for _, text in repeated[:_MOST_CATEGORIES]))


def _category_texts(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, texts = cell_texts(_hashable(column))
    wholes = map(cells.whole_number, texts)
    return codes, [
        text if whole is None else str(whole) for text, whole in zip(texts, wholes, strict=True)
    ]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def _hashable(column: pd.Series) -> pd.Series:
    if column.dtype == object and any(
        isinstance(cell, list | dict | np.ndarray) for cell in column
    ):
        raise DataError(f"`{column.name}` holds lists. Give each of their entries its own column.")
    return column


def _is_numeric(column: pd.Series) -> bool:
    """Whether the column is meant to hold numbers or yes/no, though a few cells may not."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    if _is_plain_numbers(column):
        return not column.str.fullmatch("0[0-9]+").any()
    codes, texts = cell_texts(_hashable(column))
    filled = [at for at, text in enumerate(texts) if text.casefold() not in _MISSING]
    if cells.are_yes_no([texts[at] for at in filled]):
        return all(text.casefold() != "none" for text in texts)
    counts = np.bincount(codes % len(texts), minlength=len(texts))
    numeric = [at for at in filled if cells.NUMBER.fullmatch(texts[at])]
    if len(numeric) == len(filled):
        return not any(_is_code(texts[at]) for at in numeric)
    numeric += [at for at in set(filled).difference(numeric) if _AMOUNT.fullmatch(texts[at])]
    return len(numeric) > 10 and counts[numeric].sum() >= 0.9 * counts[filled].sum()


def _is_plain_numbers(column: pd.Series) -> bool:
    """The usual column of a file, which needs no look at each cell from Python."""
    is_text = isinstance(column.dtype, pd.StringDtype)
    return is_text and bool(column.dropna().str.fullmatch(cells.NUMBER.pattern).all())


def _is_code(text: str) -> bool:
    return len(text) > 1 and text.startswith("0") and text.isdigit()


def _numbers(frame: pd.DataFrame, name: str) -> NDArray[np.float64]:
    column = frame[name]
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    elif _is_plain_numbers(column):
        numbers = pyarrow.array(column).cast("float64").to_numpy(zero_copy_only=False)
    else:
        codes, texts = cell_texts(_hashable(column))
        numbers = np.array([_number(text) for text in texts])[codes]
    for row in np.flatnonzero(np.isinf(numbers))[:1]:
        raise DataError(
            f"{table_name(frame)}, {row_name(frame, row)}: `{name}` holds numbers or yes/no, and "
            f"`{column.iloc[row]}` is neither. Write a plain number, or leave the cell empty."
        )
    return numbers


def _number(text: str) -> float:
    """The number in a cell: NaN for a gap, and infinity for anything else."""
    if (number := cells.number(text)) is not None:
        return number
    if (truth := cells.truth(text)) is not None:
        return float(truth)
    return np.nan if text.casefold() in _MISSING else np.inf
