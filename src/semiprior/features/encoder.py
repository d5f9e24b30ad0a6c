"""The encoder, from X in any of its forms to the numbers that a model takes."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.errors import DataError
from semiprior.features.arrays import as_frame, dense
from semiprior.features.categories import Category, LevelIndex, with_levels
from semiprior.features.columns import Feature, encode_features, learn_features, units_of
from semiprior.features.embeddings import Embedded, Embedder
from semiprior.features.entities import EntityIndex
from semiprior.features.identifiers import Identifier
from semiprior.features.kinds import Features, TableFeatures, features_of
from semiprior.features.surprises import surprises
from semiprior.features.words import Bag, Vocabulary, term_numbers
from semiprior.io.pictures import is_picture, picture_columns
from semiprior.io.titles import natural, plain_title, with_titles


@dataclass(frozen=True)
class Encoder:
    """The fitted preprocessing of X's columns.

    Attributes:
        features: None where X is an array that goes to the network as it is.
        names: The columns' names, if X came with any.
        owner: The estimator's name, for messages.
        vocabularies: The terms of the text columns. Their numbers follow the other features.
        levels: Likewise the values of columns with very many. They come before the terms.
        is_concealed: Whether rare values are hashed, and the model holds no training row.
        annotators: The columns that hold votes, each with its label. New rows may lack them.
    """

    features: list[Feature] | None
    names: list[str]
    row_shape: list[int]
    owner: str
    vocabularies: tuple[Vocabulary, ...] = ()
    levels: tuple[LevelIndex, ...] = ()
    is_concealed: bool = False
    annotators: dict[str, str] = field(default_factory=dict)

    @classmethod
    def for_array(cls, X: Any, owner: str) -> "Encoder":
        return cls(None, [], list(dense(X).shape[1:]), owner)

    @classmethod
    def for_table(
        cls,
        X: Any,
        owner: str,
        *,
        has_own_network: bool,
        labels: Collection[str] = (),
        kinds: Mapping[str, str] | None = None,
        ready: Mapping[str, Feature] | None = None,
        rows: np.ndarray | None = None,
    ) -> "Encoder":
        """Fit to a table. The user's own network takes every column, in the order given."""
        frame, names = as_frame(X) if rows is None else as_frame(X).iloc[rows], []
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            frame = frame.drop(columns=list(labels), errors="ignore")
            names = list(frame.columns)
        features = learn_features(frame, kinds or {}, ready or {}, finds_ids=not has_own_network)
        if names and not has_own_network:
            # Random weights fall on columns by position, which must not decide the model.
            features.sort(key=lambda feature: (natural(plain_title(feature.name)), feature.name))
        return cls(features, names, [frame.shape[1]], owner)

    @property
    def count(self) -> int:
        return int(np.prod(self.row_shape))

    @property
    def ids(self) -> list[str]:
        return [each.name for each in self.features or [] if isinstance(each, Identifier)]

    @property
    def pair(self) -> list[Category]:
        """The two columns that name entities, or none."""
        return [x for x in self.features or [] if isinstance(x, Category) and x.entities]

    @property
    def spans(self) -> dict[str, list[int]]:
        """For each column that is learnt from, its places in an encoded row, but for its terms."""
        used = [each for each in self.features or [] if each.width]
        starts = list(accumulate((each.width for each in used), initial=0))
        spans = {each.name: [*range(*starts[at : at + 2])] for at, each in enumerate(used)}
        for at, each in enumerate(self.levels, start=starts[-1]):
            spans[each.name].append(at)
        return spans

    @property
    def units(self) -> Tensor | None:
        """The features' deviations before they were standardised, if all are numbers."""
        units = units_of(self.features) if self.features else None
        return None if units is None else torch.from_numpy(units)

    @property
    def firsts(self) -> list[int]:
        """The first number of each column of levels, and then that of the terms."""
        return list(accumulate((len(each.terms) for each in self.levels), initial=1))

    def with_levels(self, frame: pd.DataFrame) -> "Encoder":
        pairs = [
            with_levels(f, frame) if isinstance(f, Category) else (f, None)
            for f in self.features or []
        ]
        levels = tuple(each for _, each in pairs if each)
        return replace(self, features=[feature for feature, _ in pairs], levels=levels)

    def for_learners(self, encoded: Tensor, *, is_table: bool) -> Features:
        if is_table and len(self.pictures) == len(self.spans) == 1:
            return replace(TableFeatures.of(encoded, None), is_picture=True)
        embedded = (each for each in self.features or [] if isinstance(each, Embedded))
        if is_table and [each.name for each in embedded] == [*self.spans] and len(self.spans) == 1:
            values, words = encoded.tensor_split([len(*self.spans.values())], 1)
            table = TableFeatures(values.contiguous(), (torch.ones(values.shape[1]),), is_text=True)
            return replace(table, terms=words if self.vocabularies else None)
        if not self.vocabularies and not self.levels and not self.pair:
            return features_of(encoded, is_table=is_table, units=self.units)
        width = sum(feature.width for feature in self.features or [])
        table = TableFeatures.of(encoded[:, :width].contiguous(), None)
        terms = encoded[:, width:] if self.vocabularies or self.levels else None
        index = EntityIndex.of(self.pair, self.levels, self.spans) if self.pair else None
        return replace(table, terms=terms, levels=len(self.levels), entities=index)

    def table(self, X: Any) -> pd.DataFrame:
        """X under the names it was fitted with. An array for a network has no columns."""
        if self.features is None:
            return pd.DataFrame(index=range(len(dense(X))))
        if (texts := self._texts(X)) is not None:
            return texts
        frame = as_frame(X)
        if isinstance(X, pd.DataFrame) and self.names:
            frame = with_titles(frame, [*self.names, *self.annotators])
            frame = self._with_picture_title(frame)
            absent = [name for name in self.names if name in self.annotators and name not in frame]
            return (
                frame.assign(**dict.fromkeys(absent))
                if 0 < len(absent) < len(self.annotators)
                else frame
            )
        if frame.shape[1] != self.count:
            raise DataError(
                f"X has {frame.shape[1]} features, but {self.owner} is expecting {self.count} "
                "features as input."
            )
        return frame.set_axis(self.names or [each.name for each in self.features], axis=1)

    @property
    def pictures(self) -> list[str]:
        embedded = (each for each in self.features or [] if isinstance(each, Embedded))
        return [each.name for each in embedded if each.medium == "image"]

    def _with_picture_title(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A model of one column of pictures reads a folder's or Parquet's, whatever its title."""
        if len(self.pictures) != 1 or self.pictures[0] in frame.columns:
            return frame
        found = picture_columns(frame)
        return frame.assign(**{self.pictures[0]: frame[found[0]]}) if len(found) == 1 else frame

    def _texts(self, X: Any) -> pd.DataFrame | None:
        """A list of cells as a table, if the model reads just one column of text or pictures."""
        used = [each for each in self.features or [] if each.width]
        if len(used) != 1 or not isinstance(used[0], Embedded | Bag):
            return None
        cells = [X] if isinstance(X, str) or is_picture(X) else X
        if not isinstance(cells, list | tuple | np.ndarray | pd.Series):
            return None
        if self.pictures and isinstance(cells, list | tuple):  # NumPy would unpack Pillow's
            cells = np.fromiter(cells, object) if any(map(is_picture, cells)) else cells
        if np.asarray(cells, object).ndim != 1:
            return None
        column = (
            cells.astype(object) if isinstance(cells, pd.Series) else pd.Series(cells, dtype=object)
        )
        return as_frame(column.to_frame(used[0].name))

    def are_unreadable(self, table: pd.DataFrame) -> np.ndarray:
        """For each row, whether it has a text that its pretrained model cannot read."""
        embedded = (each for each in self.features or [] if isinstance(each, Embedded))
        return np.any([np.zeros(len(table), bool), *(x.are_unreadable(table) for x in embedded)], 0)

    def warn_of_surprises(self, X: Any, encoded: Tensor) -> None:
        for warning in surprises(self.features or [], self.levels, self.table(X), encoded.numpy()):
            warnings.warn(warning, stacklevel=2)

    def encode(self, X: Any, rows: np.ndarray | None, embedder: Embedder) -> Tensor:
        """Encode the rows at these positions, or all."""
        if self.features is not None:
            table = self.table(X)
            values = encode_features(self.features, table, rows, embedder)
            rows, (*firsts, last) = np.arange(len(table)) if rows is None else rows, self.firsts
            more = [
                each.numbers(table, rows, at) for each, at in zip(self.levels, firsts, strict=True)
            ]
            more += (
                [term_numbers(self.vocabularies, table, rows, last)] if self.vocabularies else []
            )
            return torch.from_numpy(
                np.column_stack([values, *more]).astype(np.float32) if more else values
            )
        array = dense(X)
        if list(array.shape[1:]) != self.row_shape:
            shapes = f"{array.shape[1:]}, but the model was fitted with {(*self.row_shape,)}"
            raise DataError(f"a row of X has the shape {shapes}.")
        features = torch.tensor(array if rows is None else array[rows], dtype=torch.float32)
        if not features.isfinite().all():
            raise DataError("X has NaN or infinity. Fill them in, or pass a data frame.")
        return features
