"""Hashing an encoder's rare words and values, so that a model file does not spell them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from semiprior.features.categories import Category, value_counts
from semiprior.features.columns import Feature
from semiprior.features.dates import DateTime
from semiprior.features.encoder import Encoder
from semiprior.features.numbers import Number
from semiprior.features.words import Bag, terms_of, texts_of
from semiprior.io.hashing import Stored, concealed


def concealing(encoder: Encoder, X: Any, distinct: np.ndarray) -> Encoder:
    """The encoder with hashes for what few `distinct` rows of X have. It encodes them alike."""
    encoder = replace(encoder, is_concealed=True)
    if encoder.features is None:
        return encoder
    table = encoder.table(X).iloc[distinct]
    return replace(
        encoder,
        features=[_concealed(feature, table) for feature in encoder.features],
        levels=tuple(
            replace(each, terms=concealed(each.terms, value_counts(table[each.name])))
            for each in encoder.levels
        ),
        vocabularies=tuple(
            replace(each, terms=concealed(each.terms, _term_counts(table, each.name)))
            for each in encoder.vocabularies
        ),
    )


def _concealed(feature: Feature, table: pd.DataFrame) -> Feature:
    name = feature.name
    match feature:
        case Category():
            return replace(feature, values=concealed(feature.values, value_counts(table[name])))
        case Bag():
            return replace(feature, words=concealed(feature.words, _term_counts(table, name)))
        case Number(numerals=spelt) if spelt.gaps:
            gaps = _gap_words(spelt.gaps, table[name])
            return replace(feature, numerals=replace(spelt, gaps=gaps))
        case DateTime(calendar=calendar):
            calendar = replace(calendar, gaps=_gap_words(calendar.gaps, table[name]))
            # The ends are two rows' own times, so they are moved out a little.
            step = feature.scale / 16
            first = feature.mean + step * math.floor((feature.first - feature.mean) / step)
            last = feature.mean + step * math.ceil((feature.last - feature.mean) / step)
            return replace(feature, calendar=calendar, first=first, last=last)
    return feature


def _gap_words(words: Sequence[Stored], cells: pd.Series) -> Sequence[Stored]:
    return words and concealed(words, value_counts(cells.astype(str).str.casefold()))


def _term_counts(table: pd.DataFrame, name: str) -> Counter[str]:
    """Each term's document frequency. A message that was sent many times counts once."""
    texts = set(texts_of(table, name, np.arange(len(table))))
    return Counter(term for text in texts for term in terms_of(text))
