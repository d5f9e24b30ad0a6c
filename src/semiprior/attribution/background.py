"""Background rows, made up from the marginal distributions that a model keeps for drift.

Each column is spread over its quantiles or values, and the columns are shuffled apart: a Latin
hypercube sample of the product of the marginals, as in QII (Datta et al., 2016).
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from semiprior.attribution.mixing import Mixer
from semiprior.drift.cells import Columns
from semiprior.drift.summary import Summary
from semiprior.features.categories import Category
from semiprior.features.dates import DateTime
from semiprior.features.numbers import Number
from semiprior.features.words import Bag

ROWS = 20  # as many as the summary has quantiles


@dataclass(frozen=True)
class Background:
    """The rows as a table, and encoded without their terms. Texts and pictures are empty."""

    table: pd.DataFrame
    values: np.ndarray

    @classmethod
    def of(cls, mixer: Mixer, summary: Summary | None, whole: Collection[str] = ()) -> "Background":
        """The numbers of the `whole` columns are rounded."""
        encoder, random = mixer.encoder, np.random.default_rng(0)
        marginals = dict(_marginals(Columns(encoder), summary))
        rows = np.arange(ROWS if marginals else 1)
        drawn = {name: random.permutation(cells) for name, cells in marginals.items()}
        drawn |= {k: v.round() for k, v in drawn.items() if k in whole and v.dtype == float}
        empty = dict.fromkeys(mixer.columns, np.full(len(rows), None))
        table = pd.DataFrame(empty | drawn)
        values = np.zeros((len(rows), len(mixer.owners)), np.float32)
        if encoder.features is None:
            return cls(table, table[[*drawn]].to_numpy(np.float32) if drawn else values)

        for feature in (each for each in encoder.features if each.width):
            name, start = feature.name, mixer.spans[feature.name][0]
            out = values[:, start : start + feature.width]
            if isinstance(feature, Number | DateTime):
                feature.encode_values(drawn[name], out)
            elif isinstance(feature, Category | Bag):
                feature.encode(table, rows, out)
            if isinstance(feature, DateTime):
                as_time = pd.to_datetime if feature.calendar.has_date else pd.to_timedelta
                table[name] = as_time(drawn[name], unit="s")
        for levels, first in zip(encoder.levels, encoder.firsts, strict=False):
            values[:, mixer.spans[levels.name][-1]] = levels.numbers(table, rows, first)
        return cls(table, values)


def _marginals(columns: Columns, summary: Summary | None) -> Iterator[tuple[str, np.ndarray]]:
    """Without a summary, numbers are taken to be normal and categories equally common."""
    features = {each.name: each for each in columns.encoder.features or [] if each.width}
    shares = summary.counts.gaps / summary.counts.rows if summary else []
    gaps = dict(zip(columns.with_gaps, shares, strict=False))

    def with_gaps(name: str) -> tuple[np.ndarray, np.ndarray]:
        """Evenly spaced levels of quantiles for the cells that are filled, and the other cells."""
        filled = ROWS - round(ROWS * gaps.get(name, 0.0))
        return (np.arange(filled) + 0.5) / max(filled, 1), np.full(ROWS - filled, np.nan)

    for at, each in enumerate(columns.statistics):
        if each.ends is None:
            levels, empty = with_gaps(each.column)
            standard = _quantiles(summary, at, levels)
            yield each.column, np.r_[each.mean + each.scale * standard, empty]
    for name, feature in features.items():
        if isinstance(feature, DateTime):
            levels, empty = with_gaps(name)
            uniform = feature.mean + feature.scale * 12**0.5 * (levels - 0.5)
            yield name, np.r_[uniform.clip(feature.first, feature.last).round(), empty]
    if summary is None:
        for name, feature in features.items():
            if isinstance(feature, Category):
                readable = [each for each in feature.values if isinstance(each, str)]
                yield name, _in_proportion(readable, np.ones(len(readable)))
        return
    counts = np.split(summary.counts.codes, np.cumsum(summary.scales.sizes))
    for name, values, own in zip(columns.categories, summary.scales.values, counts, strict=False):
        yield name, _in_proportion(values.names, own[:-1])


def _quantiles(summary: Summary | None, number: int, levels: np.ndarray) -> np.ndarray:
    if summary is None:
        return np.array([*map(NormalDist().inv_cdf, levels)])
    scales, means_of_runs = summary.scales, np.sort(summary.facts.cuts[:-2, number])  # less tails
    if np.isinf(scales.scale[number]):  # too few rows had one
        return np.zeros(len(levels))
    chosen = means_of_runs[(levels * len(means_of_runs)).astype(int)].astype(float)
    return scales.mean[number] + scales.scale[number] * chosen


def _in_proportion(values: list[str], counts: np.ndarray) -> np.ndarray:
    """By systematic sampling. Empty cells, if no value is known."""
    if not counts.any():
        return np.full(ROWS, None)
    places = np.searchsorted(counts.cumsum() / counts.sum(), (np.arange(ROWS) + 0.5) / ROWS)
    return np.array([values[at] or None for at in places], object)
