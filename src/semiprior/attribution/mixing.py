"""Rows that are put together from the cells of other rows, without encoding them again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.features.embeddings import Embedded
from semiprior.features.encoder import Encoder
from semiprior.features.words import Bag, term_numbers


@dataclass(frozen=True)
class Mixer:
    """Mixes a model's rows by column. An array of pictures or sequences is one column, `X`.

    Attributes:
        read: The columns that the model reads from the table, and not only from its encoding.
    """

    encoder: Encoder
    read: Sequence[str] = ()

    @cached_property
    def texts(self) -> dict[str, Embedded | Bag]:
        return {
            each.name: each
            for each in self.encoder.features or []
            if isinstance(each, Bag) or (isinstance(each, Embedded) and each.medium == "text")
        }

    @cached_property
    def spans(self) -> dict[str, list[int]]:
        """Each column's places in an encoded row, which may be none."""
        encoder = self.encoder
        if encoder.features is not None:
            spans = encoder.spans
        elif len(encoder.row_shape) > 1:
            spans = {"X": [*range(encoder.count)]}
        else:
            spans = {str(at): [at] for at in range(encoder.count)}
        return spans | {name: [] for name in self.kept if name not in spans}

    @cached_property
    def columns(self) -> list[str]:
        return [*self.spans]

    @cached_property
    def kept(self) -> list[str]:
        """The columns that a table of mixed rows has."""
        return [*dict.fromkeys([*self.texts, *self.read])]

    @cached_property
    def owners(self) -> np.ndarray:
        """For each place before the terms, the number of its column."""
        owners = np.zeros(sum(map(len, self.spans.values())), int)
        for number, places in enumerate(self.spans.values()):
            owners[places] = number
        return owners

    def cells(self, table: pd.DataFrame) -> np.ndarray:
        """The columns that are `kept`, as objects. One that the table lacks is empty."""
        return table.reindex(columns=self.kept).to_numpy(object)

    def without_terms(self, encoded: Tensor) -> np.ndarray:
        return encoded.flatten(1)[:, : len(self.owners)].numpy()

    def mixed(
        self, cells: np.ndarray, values: np.ndarray, sources: np.ndarray
    ) -> tuple[pd.DataFrame, Tensor]:
        """The table and the encoding of new rows.

        Args:
            cells, values: Some rows' `cells`, and their encoding `without_terms`.
            sources: For each new row and each column, which of those the cell is from.
        """
        by_column, encoder = dict(zip(self.columns, sources.T, strict=True)), self.encoder
        of_kept = sources[:, [*map(self.columns.index, self.kept)]]
        mixed = pd.DataFrame(np.take_along_axis(cells, of_kept, 0), columns=self.kept, dtype=object)
        encoded = np.take_along_axis(values, sources[:, self.owners], 0)
        if encoder.vocabularies:
            of_texts = np.column_stack([by_column[name] for name in self.texts])
            _, firsts, copies = np.unique(of_texts, True, True, axis=0)
            terms = term_numbers(encoder.vocabularies, mixed, firsts, encoder.firsts[-1])
            encoded = np.hstack([encoded, terms[copies.ravel()]])
        shape = encoder.row_shape if encoder.features is None else [-1]
        return mixed, torch.from_numpy(encoded).unflatten(1, shape)
