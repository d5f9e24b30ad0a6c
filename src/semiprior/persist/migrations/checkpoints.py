"""Resuming from checkpoints of earlier format versions."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from semiprior.data.dataset import BaseDataset, Dataset
from semiprior.data.grouping import Grouping
from semiprior.data.options import ReadOptions
from semiprior.data.read import TableReader
from semiprior.data.source import TableSource
from semiprior.features.categories import Category
from semiprior.features.columns import Feature
from semiprior.features.dates import DateTime
from semiprior.features.embeddings import Embedded, Embedder, Pretrained
from semiprior.features.encoder import Encoder
from semiprior.features.kinds import TableFeatures
from semiprior.features.numbers import Number
from semiprior.features.text_models import AUTO, SMALL_MODEL
from semiprior.io.distinct import cell_texts
from semiprior.io.titles import natural
from semiprior.learners.scaling import best_scale
from semiprior.selection.splits import splits_of
from semiprior.training.checkpoint import State
from semiprior.training.run import Run

# An argument that is newer than version 1 is in a fingerprint only if it is changed.
_LATER_DEFAULTS = [("words", True), ("sampling", "random")]


def as_fingerprinted(parameters: dict[str, Any]) -> dict[str, Any]:
    """The arguments as every version has them, so that a new default spoils no checkpoint."""
    kept = {
        name: value for name, value in parameters.items() if (name, value) not in _LATER_DEFAULTS
    }
    return kept | {"text_model": SMALL_MODEL} if kept.get("text_model") == AUTO else kept


def reader_for(version: int | None) -> type[TableReader]:
    """The reader whose dataset suits the networks of such a checkpoint."""
    return {1: Version1Reader, 2: Version2Reader, None: TableReader}.get(version, TableReader)


def may_have_other_rows(version: int) -> bool:
    """Before version 3, ids and votes were features, lists were classes, and copies were kept."""
    return version < 3


def migrated_states(
    version: int, states: dict[str, State], data: BaseDataset, run: Run
) -> dict[str, State]:
    if version < 3 and data.design.suggested is not None:  # the folds held those rows out too
        states = {name: state for name, state in states.items() if not re.search(r"fold \d", name)}
    if version == 2:  # a name told the columns' scale, if a tie had settled it
        return {re.sub(r" scale \d+$", "", name): state for name, state in states.items()}
    if version > 2 or not isinstance(data, Dataset) or not isinstance(data.x, TableFeatures):
        return states
    # In version 1, all networks take the columns on the scale that suits the whole table.
    scale, splits = best_scale(data, tie=0), splits_of(data, run)

    def suits(name: str) -> bool:
        if (fold := re.search(r"fold (\d+)", name)) is None:
            return best_scale(data) == scale
        number = int(fold[1])
        return number < len(splits) and best_scale(data.take(splits[number].training)) == scale

    return {name: state for name, state in states.items() if suits(name)}


class Version2Reader(TableReader):
    """It reads text by one small model, with no prompt."""

    def __init__(self, source: TableSource, how: ReadOptions) -> None:
        super().__init__(source, replace(how, text_feature=_text_without_prompt))


def _text_without_prompt(
    name: str, model: str, frame: pd.DataFrame, rows: np.ndarray, embedder: Embedder
) -> Embedded:
    pretrained = Pretrained("text", SMALL_MODEL if model == AUTO else model)
    return Embedded.alike([name], pretrained.at_a_revision(embedder.device), frame, rows, embedder)[
        0
    ]


class Version1Reader(Version2Reader):
    """It takes dates and amounts as categories, and neither groups, orders nor streams rows."""

    holds_all = True

    def __init__(self, source: TableSource, how: ReadOptions) -> None:
        super().__init__(source, how)
        self.image_labels = {}

    def with_rare_rows(self, pool: np.ndarray) -> tuple[np.ndarray, None]:
        return pool, None

    def encoder(self, pool: np.ndarray, counted: np.ndarray | None) -> Encoder:
        encoder = super().encoder(pool, counted)
        table, indexed = encoder.table(self.rows.X), {each.name for each in encoder.levels}
        features = [
            Category.of(table, each.name)
            if each.name in indexed or _was_category(each, table[each.name])
            else each
            for each in encoder.features or []
        ]
        if encoder.names and not self.how.has_own_network:  # capitals before small letters
            features.sort(key=lambda feature: (natural(feature.name), feature.name))
        return replace(encoder, features=features, levels=())

    def grouped(
        self, pool: np.ndarray, values: Tensor, encoder: Encoder
    ) -> tuple[np.ndarray, Tensor, Grouping]:
        return pool, values, self.given_groups(pool)

    def stream(self, *_: Any) -> None:
        return None


def _was_category(feature: Feature, column: pd.Series) -> bool:
    if not isinstance(feature, Number) or pd.api.types.is_numeric_dtype(column):
        return isinstance(feature, DateTime) and not pd.api.types.is_numeric_dtype(column)
    spelt, texts = feature.numerals, cell_texts(column)[1]
    has_code = any(len(text) > 1 and text[0] == "0" and text.isdigit() for text in texts)
    has_word = any(text.casefold() in ("unknown", "missing") for text in texts)
    return bool(spelt.unit or spelt.gaps or spelt.has_bounds or has_code or has_word)
