"""Columns as they were encoded when a checkpoint of format 1 was written."""

from dataclasses import replace

import pandas as pd

from semiprior.features.categories import Category
from semiprior.features.columns import Feature
from semiprior.features.dates import DateTime
from semiprior.features.encoder import Encoder, natural
from semiprior.features.numbers import Number
from semiprior.io.distinct import cell_texts


def as_in_format_1(encoder: Encoder, frame: pd.DataFrame, *, keeps_order: bool) -> Encoder:
    """Its networks take dates and amounts as categories, and capitals before small letters."""
    features = [
        Category.of(frame, each.name) if _was_category(each, frame[each.name]) else each
        for each in encoder.features or []
    ]
    if encoder.names and not keeps_order:
        features.sort(key=lambda feature: (natural(feature.name), feature.name))
    return replace(encoder, features=features)


def _was_category(feature: Feature, column: pd.Series) -> bool:
    if not isinstance(feature, Number) or pd.api.types.is_numeric_dtype(column):
        return isinstance(feature, DateTime) and not pd.api.types.is_numeric_dtype(column)
    spelt, texts = feature.numerals, cell_texts(column)[1]
    has_code = any(len(text) > 1 and text[0] == "0" and text.isdigit() for text in texts)
    has_word = any(text.casefold() in ("unknown", "missing") for text in texts)
    return bool(spelt.unit or spelt.gaps or spelt.has_bounds or has_code or has_word)
