"""Which columns a selected model leans on, and what its estimate is worth without them."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import pandas as pd
import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.data.features.columns import feature_of
from semiprior.data.features.encoder import Encoder
from semiprior.data.features.kinds import Table
from semiprior.data.features.moments import Moment
from semiprior.data.features.recognition import Recogniser
from semiprior.decisions.metrics import Metric
from semiprior.decisions.reliance import Column, Reliance, are_filled, permutation_importances
from semiprior.errors import DataError
from semiprior.selection.auto import Selection
from semiprior.selection.stress import Stress
from semiprior.selection.verdict import Verdict
from semiprior.training.run import Run

_MOST_DATES, _MOST_IGNORED = 3, 20
_NEAR_PERFECT = 1 / 3  # of the mistakes that are made without the column


def reliance_of(
    selection: Selection,
    data: Dataset,
    encoder: Encoder,
    table: pd.DataFrame,
    metric: Metric,
    run: Run,
) -> tuple[Verdict, Reliance]:
    """`table` holds the dataset's rows, with the columns that are ignored too."""
    verdict = selection.verdict
    if not isinstance(data.x, Table):
        return verdict, Reliance()
    taught = data.labelled if len(data.labelled) else torch.arange(len(data))
    rows, encoded = table.iloc[taught.numpy()], data.x.for_models(taught)

    def with_share(column: Column) -> Column:
        return replace(column, filled=float(are_filled(column, encoder, rows, encoded).mean()))

    columns = [*map(with_share, permutation_importances(selection.network, data, encoder))]
    can_test = data.origin.sampling != "positives" and data.rules.evaluator != "blocks"
    if verdict.estimate is None or not can_test:
        return verdict, Reliance(columns)
    stress = Stress(data, metric, run)
    verdict = stress.without_carriers(verdict, columns, encoder)
    if data.origin.times is None:
        verdict = stress.forward(verdict, dict(_dates(table, encoder)))
    if _is_near_perfect(verdict, metric):
        columns = [
            with_share(replace(each, zero_is_empty=True)) if each.name in verdict.carriers else each
            for each in columns
        ]
    return verdict, Reliance(columns, verdict.forward_by)


def _is_near_perfect(verdict: Verdict, metric: Metric) -> bool:
    if verdict.estimate is None or verdict.without_carriers is None:
        return False
    best = 0 if metric.name in ("cost", "log-loss") else 1
    return best - verdict.estimate <= _NEAR_PERFECT * (best - verdict.without_carriers)


def _dates(table: pd.DataFrame, encoder: Encoder) -> list[tuple[str, Tensor]]:
    features = encoder.features or []
    read = {each.name for each in features}
    ignored = [name for name in table.columns if name not in read][:_MOST_IGNORED]
    found = [*features, *_ignored_dates(table, ignored)]
    dates = [each for each in found if isinstance(each, Moment) and each.calendar.has_date]
    return [(each.name, torch.tensor(each.values(table))) for each in dates[:_MOST_DATES]]


def _ignored_dates(table: pd.DataFrame, names: Sequence[str]) -> Iterator[Moment]:
    """An ignored column is allowed to be unreadable."""
    found = []
    for name in names:
        with warnings.catch_warnings(action="ignore"), suppress(DataError):
            found.append(feature_of(table, name, Recogniser(table).spelling(name)))
    return (each for each in found if isinstance(each, Moment))
