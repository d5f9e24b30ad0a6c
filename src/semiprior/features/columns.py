"""Inferring a feature for each of a table's columns, and encoding rows with them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from semiprior.errors import DataError, some_of
from semiprior.features.categories import Category, warn_if_mostly_single
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import Embedded, Embedder
from semiprior.features.entities import entity_columns
from semiprior.features.identifiers import IdDetector, Identifier, is_titled_as_id
from semiprior.features.numbers import Number, encode_together
from semiprior.features.recognition import TypeDetector
from semiprior.features.words import Bag
from semiprior.io.dates import DateFormat
from semiprior.io.numerals import NumberFormat
from semiprior.io.provenance import require_columns, table_name

Feature = Number | DateTime | Category | Embedded | Bag | Identifier

_ROWS_SEARCHED = 50_000
_MOST_SEARCHED = 200  # in a wider table, an id has a title or stands at an edge


class NoFeatureError(DataError):
    """A table has no column to learn from."""


def learn_features(
    frame: pd.DataFrame,
    kinds: Mapping[str, str],
    ready: Mapping[str, Feature],
    *,
    finds_ids: bool = True,
) -> list[Feature]:
    """Fit a feature to each column. `kinds` overrule the inferred types."""
    detector = TypeDetector(frame)
    ready = {name: Identifier(name) for name, kind in kinds.items() if kind == "id"} | dict(ready)
    features = [
        ready.get(name) or feature_of(frame, name, detector.spelling(name, kinds.get(name, "")))
        for name in frame
    ]
    if finds_ids:
        features = _with_entities(frame, features, kinds, ready)
        features = _with_identifiers(frame, features, {*kinds, *ready})
    for feature in (each for each in features if isinstance(each, Category)):
        warn_if_mostly_single(frame, feature.name)
    if not any(feature.width for feature in features):
        ids = some_of([f"`{each.name}`" for each in features if isinstance(each, Identifier)])
        cure = f" Ids are left out: {ids}. To keep one, give --read-as COL=number." * bool(ids)
        raise NoFeatureError(f"{table_name(frame)}: no column is left to learn from.{cure}")
    return features


def id_candidates(features: list[Feature]) -> list[str]:
    """The columns that were read as plain categories, or as numbers without a unit."""
    edges = {each.name for each in [*features[:2], *features[-1:]]}
    return [
        each.name
        for each in features
        if isinstance(each, Identifier)
        or (isinstance(each, Category) and not each.entities)
        or (isinstance(each, Number) and not each.numerals.unit)
        if len(features) <= _MOST_SEARCHED or each.name in edges or is_titled_as_id(each.name)
    ]


def _with_entities(
    frame: pd.DataFrame, features: list[Feature], kinds: Collection[str], ready: Collection[str]
) -> list[Feature]:
    own = [each for each in features if each.name not in ready]
    categories = [each.name for each in own if isinstance(each, Category)]
    numbers = [each.name for each in own if isinstance(each, Number) and each.name not in kinds]
    found = entity_columns(frame.iloc[:_ROWS_SEARCHED], categories, numbers)
    return [
        replace(Category.of(frame, each.name), entities=found[each.name])
        if each.name in found
        else each
        for each in features
    ]


def _with_identifiers(
    frame: pd.DataFrame, features: list[Feature], declared: set[str]
) -> list[Feature]:
    finder = IdDetector(frame.iloc[:_ROWS_SEARCHED], features)
    ids = {name for name in id_candidates(features) if name not in declared and finder.is_id(name)}
    if all(each.name in ids for each in features if each.width):
        ids = set(filter(is_titled_as_id, ids))  # the user means the others to be learnt from
    return [Identifier(each.name) if each.name in ids else each for each in features]


def feature_of(
    frame: pd.DataFrame, name: str, spelling: NumberFormat | DateFormat | None
) -> Feature:
    match spelling:
        case NumberFormat():
            return Number.of(frame, name, spelling) or Category(name, [])
        case DateFormat():
            return DateTime.of(frame, name, spelling) or Category(name, [])
    return Category.of(frame, name)


def encode_features(
    features: list[Feature], frame: pd.DataFrame, rows: np.ndarray | None, embedder: Embedder
) -> NDArray[np.float32]:
    """Encode the rows at these positions, or all."""
    rows = np.arange(len(frame)) if rows is None else rows
    used = [feature for feature in features if feature.width]
    require_columns(frame, [feature.name for feature in used], "the model was fitted with")
    encoded = np.zeros((len(rows), sum(feature.width for feature in used)), np.float32)
    by_start = dict(zip(accumulate((each.width for each in used), initial=0), used, strict=False))
    numbers = {start: each for start, each in by_start.items() if isinstance(each, Number)}
    for start in encode_together(numbers, frame, rows, encoded):
        del by_start[start]
    for start, feature in by_start.items():
        out = encoded[:, start : start + feature.width]
        if isinstance(feature, Embedded):
            out[:] = feature.encoded(frame, rows, embedder)
        else:
            feature.encode(frame, rows, out)
    return encoded


def units_of(features: list[Feature]) -> NDArray[np.float32] | None:
    """If all features are numbers: each encoded column's deviation, as a share of the largest."""
    numbers = [feature for feature in features if isinstance(feature, Number)]
    if len(numbers) < sum(feature.width > 0 for feature in features):
        return None
    units = np.array([number.scale for number in numbers for _ in range(number.width)])
    return (units / units.max()).astype(np.float32)
