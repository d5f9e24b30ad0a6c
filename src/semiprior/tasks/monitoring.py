"""Drift monitoring: a model's summary of the training rows, and new rows against it."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from operator import add
from typing import Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.drift.cells import Columns, DecodedRows
from semiprior.drift.changes import Comparison
from semiprior.drift.counts import Counts
from semiprior.drift.result import Drift, Share
from semiprior.drift.summary import FEWEST_ROWS, Summary, halves
from semiprior.errors import DataError, SemipriorError
from semiprior.features.encoder import Encoder
from semiprior.features.neighbours import spaced
from semiprior.inference.random_state import borrowed_random_state
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.io.provenance import table_name
from semiprior.tasks.fitted import FittedClassifier

_CELLS_AT_ONCE, _MOST_AT_ONCE = 5_000_000, 10_000


class Monitored(Protocol):
    """A model whose rows can be watched. A `table` has the columns of its `encoder`."""

    @property
    def summary(self) -> Summary | None: ...

    @property
    def encoder(self) -> Encoder: ...

    @property
    def values(self) -> dict[str, list]:
        """The values of each label."""

    def predicted_counts(self, table: pd.DataFrame, encoded: Tensor) -> list[np.ndarray]:
        """For each label, how often each value is predicted."""


def summarise(
    model: Monitored,
    table: pd.DataFrame,
    encoded: Callable[[Tensor], Tensor],
    distinct: np.ndarray,
    groups: Tensor | None,
    seed: int,
    most_predicted: int,
    labelled: Tensor | None = None,
) -> Summary | None:
    """Summarise the `distinct` training rows, unless they are so few that it would give them away.

    `encoded` gives the features of some rows. The `labelled` ones are counted apart, as guarantees
    rest on them.
    """
    if len(distinct) < FEWEST_ROWS:
        return None
    columns, own = Columns(model.encoder), None if groups is None else groups.numpy()[distinct]

    def decoded(rows: np.ndarray) -> DecodedRows:
        return columns.cells(table.iloc[rows], encoded(torch.from_numpy(rows)).numpy())

    width = sum(each.width for each in model.encoder.features or []) or model.encoder.count
    parts = [distinct[at] for at in halves(len(distinct), max(1, width), own, seed)]
    rows = np.concatenate([part[: most_predicted // 2] for part in parts])
    with borrowed_random_state():  # the user's own network may draw
        counts = model.predicted_counts(table.iloc[rows], encoded(torch.from_numpy(rows)))
    first, second = map(decoded, parts)
    summary = Summary.of(columns, first, second, [_shares(each) for each in counts])
    if labelled is None or len(labelled := spaced(labelled, 2 * len(parts[0]))) < FEWEST_ROWS:
        return summary
    return summary.with_labelled(decoded(labelled.numpy()))


@torch_defaults()
def drift_of(model: Monitored, batches: Iterable[tuple[pd.DataFrame, Tensor]]) -> Drift:
    """Compare the rows of all the tables, given with their features. Only their counts are held."""
    summary = summary_of(model)
    counts, predicted, name = None, [np.zeros(len(each)) for each in summary.shares], "X"
    sums: dict[str, np.ndarray] = {}
    classifier = model if isinstance(model, FittedClassifier) else None
    confusions = classifier.record.confusions if classifier and classifier.record else {}
    for table, encoded in batches:
        name = table_name(table)
        if len(table):
            own = counts_of(model, table, encoded)
            counts = own if counts is None else counts + own
            for total, more in zip(predicted, model.predicted_counts(table, encoded), strict=True):
                total += more
            if classifier and confusions:
                chances = classifier.probabilities(table, encoded)
                sums = {x: sums.get(x, 0) + np.nansum(chances[x], 0) for x in confusions}
    if counts is None:
        raise DataError(f"{name}: there is no row to compare with those of training.")
    columns, together = Comparison(Columns(model.encoder), summary, counts).changes()
    shares = {}
    for label, now, before in zip(model.values, predicted, summary.shares, strict=True):
        figures = [_shares(now), before]
        if label in sums and (rows := round(sums[label].sum())):
            interval = confusions[label].interval(sums[label] / rows, rows)
            figures += interval.with_counted(rows, np.zeros(len(now)))
        pairs = map(Share, *(each.tolist() for each in figures))
        shares[label] = dict(zip(map(str, model.values[label]), pairs, strict=True))
    shifted = any(change.shifted for change in [*columns, *together])
    return Drift(shifted, counts.rows, columns, together, shares)


def novelty_of(model: Monitored, table: pd.DataFrame, encoded: Tensor) -> np.ndarray:
    """For each row, the share of training rows that look more ordinary."""
    unfamiliar = summary_of(model).unfamiliar
    return np.concatenate([np.zeros(0), *map(unfamiliar, _decoded(model, table, encoded))])


def counts_of(model: Monitored, table: pd.DataFrame, encoded: Tensor) -> Counts:
    """The table must have a row."""
    return reduce(add, map(summary_of(model).count, _decoded(model, table, encoded)))


def summary_of(model: Monitored) -> Summary:
    if model.summary is None:
        raise SemipriorError(
            "the model holds no summary of its training rows to compare with: an earlier release "
            f"stored it, or it had under {FEWEST_ROWS} rows. Fit it again, on at least so many."
        )
    return model.summary


def _decoded(model: Monitored, table: pd.DataFrame, encoded: Tensor) -> Iterator[DecodedRows]:
    columns = Columns(model.encoder)
    size = int(np.clip(_CELLS_AT_ONCE // model.encoder.count, 1, _MOST_AT_ONCE))
    for rows in (slice(start, start + size) for start in range(0, len(table), size)):
        yield columns.cells(table.iloc[rows], encoded[rows].numpy())


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / max(1, counts.sum())
