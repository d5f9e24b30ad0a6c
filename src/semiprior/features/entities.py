"""Entity columns: two that name the ends of a link, as subject and object or customer and item."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.features.categories import CATEGORY_SIZE, Category, LevelIndex, category_texts
from semiprior.features.identifiers import is_titled_as_id
from semiprior.io.hashing import hash_of
from semiprior.io.titles import words_of

_ENDS = """
    article book entity film head item movie object product sku song source tail target track
"""
_SUFFIXES = {"id", "code", "name", "no", "number", "key", "a", "b", "1", "2"}
# More than there are months; and each must recur, or nothing can be learnt of it.
_FEWEST_ENTITIES, _FEWEST_ROWS_EACH = 13, 5
_MOST_CANDIDATES = 8  # more are a questionnaire or a sequence
_LEAST_SHARED, _MOST_EQUAL, _LEAST_DISTINCT = 0.5, 0.3, 0.7


class _Column(NamedTuple):
    name: str
    codes: np.ndarray
    cells: np.ndarray
    values: set[str]
    is_numeric: bool


def entity_columns(
    frame: pd.DataFrame, categories: Sequence[str], numbers: Sequence[str]
) -> dict[str, str]:
    """The two columns, if any, whose values recur and which together say what a row is about.

    Each comes with the name of its set of entities, which the two may share.
    """
    titled = [name for name in numbers if is_titled_as_id(name) or _is_titled_as_end(name)]
    columns = [each for name in [*categories, *titled] if (each := _recurring(frame, name, titled))]
    if len(columns) > _MOST_CANDIDATES:
        return {}
    pairs = [pair for pair in combinations(columns, 2) if _are_linked(*pair, frame.shape[1])]

    def merit(pair: tuple[_Column, _Column]) -> tuple[object, ...]:
        return _share_names(*pair), sorted((len(each.values), each.name) for each in pair)

    if not pairs:
        return {}
    pair = max(pairs, key=merit)
    shared = _share_names(*pair) and min(each.name for each in pair)
    return {each.name: shared or each.name for each in pair}


def _recurring(frame: pd.DataFrame, name: str, numbers: Sequence[str]) -> _Column | None:
    codes, texts = category_texts(frame[name])
    codes = codes % len(texts)
    values = {texts[code] for code in np.unique(codes)} - {""}
    if not _FEWEST_ENTITIES <= len(values) <= len(frame) / _FEWEST_ROWS_EACH:
        return None
    return _Column(name, codes, np.array(texts, object)[codes], values, name in numbers)


def _are_linked(first: _Column, second: _Column, width: int) -> bool:
    if _share_names(first, second):  # but not as a billing and a shipping state do
        return bool((first.cells == second.cells).mean() < _MOST_EQUAL)
    distinct = len(np.unique(first.codes * (second.codes.max() + 1) + second.codes))
    if distinct < _LEAST_DISTINCT * len(first.codes):
        return False
    # A patient's visits make distinct pairs too, but there the patient is an id.
    names = first.name, second.name
    return width == 2 or any(map(_is_titled_as_end, names)) or not any(map(is_titled_as_id, names))


def _share_names(first: _Column, second: _Column) -> bool:
    """Two numberings overlap by chance, unless their titles say that they number the same thing."""
    if first.is_numeric or second.is_numeric:
        stems = {*words_of(first.name), *words_of(second.name)} - _SUFFIXES
        ends = [{"subject", "object"}, {"head", "tail"}, {"source", "target"}]
        if len(stems) > 1 and stems not in ends:
            return False
    fewer = min(len(first.values), len(second.values))
    return len(first.values & second.values) >= _LEAST_SHARED * fewer


def _is_titled_as_end(name: str) -> bool:
    stem = [word for word in words_of(name) if word not in _SUFFIXES]
    return len(stem) == 1 and stem[0].removesuffix("id") in _ENDS.split()


@dataclass(frozen=True)
class EntityIndex:
    """Where an encoded row names its two entities.

    Attributes:
        numbering: A row's columns and levels, times this, give a number for each of the two cells.
        entities: For each such number, its entity, which the two columns may share. 0 is unknown.
        others: The places of the row's other columns.
    """

    numbering: Tensor
    entities: Tensor
    others: Tensor

    @classmethod
    def of(
        cls, pair: Sequence[Category], levels: Sequence[LevelIndex], spans: dict[str, list[int]]
    ) -> "EntityIndex":
        numbering = torch.zeros(sum(map(len, spans.values())), len(pair))
        is_other = torch.arange(len(numbering)) < len(numbering) - len(levels)
        by_number = {each.name: each.terms for each in levels}  # in the order of their numbers
        for side, column in enumerate(pair):
            span = spans[column.name]
            is_other[span] = False
            if column.name in by_number:
                numbering[span[-1], side] = 1
            else:
                first = 1 + sum(map(len, by_number.values()))
                numbering[span, side] = (first + torch.arange(len(span))) / CATEGORY_SIZE
                by_number[column.name] = column.values
        sets = {column.name: column.entities for column in pair}
        found: dict[tuple[str, int], int] = {}
        entities = [0]
        for name, values in by_number.items():
            for value in values:
                # A value may be concealed in one column alone, so hashes are compared.
                key = sets.get(name, ""), hash_of(value) if isinstance(value, str) else value
                entities.append(found.setdefault(key, len(found) + 1) if name in sets else 0)
        return cls(numbering, torch.tensor(entities), is_other.nonzero()[:, 0])
