"""Stress tests of the estimate: without the column that carries it, and forward in time.

Two quick learners stand in for the whole procedure. They are scored on the same rows with the
stress and without it. Where they clearly lose by it, the verdict gives their score.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd
import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.decisions.metrics import Measured, Metric
from semiprior.drift.reliance import ImportantColumn, Reliance, are_filled, permutation_importances
from semiprior.errors import DataError
from semiprior.evidence.hints import Hints
from semiprior.features.columns import feature_of
from semiprior.features.dates import DateTime
from semiprior.features.encoder import Encoder
from semiprior.features.kinds import TableFeatures
from semiprior.features.neighbours import spaced
from semiprior.features.recognition import TypeDetector
from semiprior.learners.forest import BestSplitTrees
from semiprior.learners.kernel import Kernel
from semiprior.learners.learner import Learner
from semiprior.progress import Progress
from semiprior.selection.cross_validation import cross_fit
from semiprior.selection.ensembling import cross_stacked
from semiprior.selection.evaluation import evaluation_of, scorable
from semiprior.selection.nested import FEWEST_SCORED, Selection
from semiprior.selection.plan import Plan
from semiprior.selection.splits import splits_of
from semiprior.selection.verdict import Verdict
from semiprior.training.checkpoint import Checkpoint
from semiprior.training.run import Run

_MOST_ROWS = 2000
_LEAST_WEIGHT, _LEAST_WEIGHT_BESIDE, _MOST_CARRIERS = 0.3, 0.1, 4
_CARRIED_SHARE, _AGED_SHARE = 0.5, 0.1  # of the lead over a constant answer
_LEAST_FALL = 0.03

_MOST_DATES, _MOST_IGNORED = 3, 20
_NEAR_PERFECT = 1 / 3  # of the mistakes that are made without the column


@dataclass(frozen=True)
class _HeldLogits:
    """The logits of held-out `rows`."""

    rows: Tensor
    logits: Tensor

    def among(self, other: "_HeldLogits") -> "_HeldLogits":
        at = torch.isin(self.rows, other.rows).nonzero()[:, 0]
        at = at[self.rows[at].argsort()]
        return _HeldLogits(self.rows[at], self.logits[at])


class Stress:
    """The stress tests of one fitted ensemble."""

    def __init__(self, data: Dataset, metric: Metric, run: Run) -> None:
        self._rows = spaced(data.labelled, _MOST_ROWS)
        self._data = replace(data, hints=Hints(), stream=None).take(self._rows)
        self._metric = metric
        self._run = replace(run, checkpoint=Checkpoint(), progress=Progress("", 1, show=False))

    def without_carriers(
        self, verdict: Verdict, columns: Sequence[ImportantColumn], encoder: Encoder
    ) -> Verdict:
        """A leak is one column, or a few that are all empty for some rows."""
        assert verdict.estimate is not None and verdict.commonest is not None
        texts = {each.name for each in encoder.vocabularies}
        gappy = [c.name for c in columns if c.filled < 0.9 and c.weight >= _LEAST_WEIGHT_BESIDE]
        out_of_fold = [[each.name] for each in columns[:1] if each.weight >= _LEAST_WEIGHT]
        out_of_fold += [gappy[:_MOST_CARRIERS]] if len(gappy) > 1 else []
        for names in out_of_fold:
            if len(names) == len(encoder.spans) or texts.intersection(names):
                continue
            places = [at for name in names for at in encoder.spans[name]]
            found = self._compared(replace(self._data, x=_blanked(self._data.x, places)))
            lead = verdict.estimate - verdict.commonest
            if found and _falls(*found, _CARRIED_SHARE * lead):
                return replace(verdict, carriers=names, without_carriers=found[1].value)
        return verdict

    def forward(self, verdict: Verdict, dates: Mapping[str, Tensor]) -> Verdict:
        """By the column of dates that costs most. Each has a number, or NaN, for every row."""
        assert verdict.estimate is not None and verdict.commonest is not None
        least = max(_AGED_SHARE * (verdict.estimate - verdict.commonest), 0)
        if self._metric.name in ("accuracy", "balanced"):
            least = max(least, _LEAST_FALL)
        for name, times in dates.items():
            own = times[self._rows]
            if own.isnan().any() or len(own.unique()) < 2:
                continue
            found = self._compared(
                replace(self._data, design=replace(self._data.design, times=own))
            )
            lowest = verdict.estimate if verdict.forward is None else verdict.forward
            if found and _falls(*found, least, sure=2.5) and found[1].value < lowest:
                verdict = replace(verdict, forward=found[1].value, forward_by=name)
        return verdict

    def _compared(self, stressed: Dataset) -> tuple[Measured, Measured] | None:
        """The usual score, and that under stress, on the rows that both hold out."""
        usual, other = self._data.once("usual", lambda: self._scored(self._data)), None
        if usual is None or (other := self._scored(stressed)) is None:
            return None
        usual, other = usual.among(other), other.among(usual)
        if len(usual.rows) < FEWEST_SCORED:
            return None
        evaluation = evaluation_of(self._data, self._metric, usual.rows)
        return evaluation.score(evaluation.answers(usual.logits)), evaluation.score(
            evaluation.answers(other.logits)
        )

    def _scored(self, data: Dataset) -> _HeldLogits | None:
        quick: list[Learner] = [Kernel(), BestSplitTrees()]
        learners = [each for each in quick if each.cost(data) is not None]
        splits = splits_of(data, self._run)
        if not learners or not splits:
            return None
        plan = Plan(learners, splits, is_parallel=True)
        out_of_fold = cross_fit(plan, data, self._run, control=False).given
        are_whole = scorable(data, out_of_fold.rows)
        return _HeldLogits(out_of_fold.rows[are_whole], cross_stacked(data, out_of_fold)[are_whole])


def _falls(usual: Measured, stressed: Measured, least: float, sure: float = Verdict.sure) -> bool:
    fall = usual - stressed
    return fall.value > max(least, sure * fall.error)


def _blanked(table: object, places: list[int]) -> TableFeatures:
    assert isinstance(table, TableFeatures)
    whole, width = table.for_models(torch.arange(len(table.values))).clone(), table.values.shape[1]
    whole[:, places] = 0
    terms = None if table.terms is None else whole[:, width:]
    return replace(table, values=whole[:, :width].contiguous(), terms=terms, source=None)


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
    if not isinstance(data.x, TableFeatures):
        return verdict, Reliance()
    supervised = data.labelled if len(data.labelled) else torch.arange(len(data))
    rows, encoded = table.iloc[supervised.numpy()], data.x.for_models(supervised)

    def with_share(column: ImportantColumn) -> ImportantColumn:
        return replace(column, filled=float(are_filled(column, encoder, rows, encoded).mean()))

    columns = [*map(with_share, permutation_importances(selection.model, data, encoder))]
    graded = selection.held_out and selection.held_out.graded
    # Without true negatives, or under blocks, the quick learners cannot be scored.
    if not graded or graded.evaluation.supposed is not None or data.rules.evaluator == "blocks":
        return verdict, Reliance(columns)
    stress = Stress(data, metric, run)
    verdict = stress.without_carriers(verdict, columns, encoder)
    if data.design.times is None:
        verdict = stress.forward(verdict, dict(dates_in(table, encoder)))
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


def dates_in(table: pd.DataFrame, encoder: Encoder) -> list[tuple[str, Tensor]]:
    features = encoder.features or []
    read = {each.name for each in features}
    ignored = [name for name in table.columns if name not in read][:_MOST_IGNORED]
    found = [*features, *_ignored_dates(table, ignored)]
    dates = [each for each in found if isinstance(each, DateTime) and each.calendar.has_date]
    return [(each.name, torch.tensor(each.values(table))) for each in dates[:_MOST_DATES]]


def _ignored_dates(table: pd.DataFrame, names: Sequence[str]) -> Iterator[DateTime]:
    """An ignored column is allowed to be unreadable."""
    found = []
    for name in names:
        with warnings.catch_warnings(action="ignore"), suppress(DataError):
            found.append(feature_of(table, name, TypeDetector(table).spelling(name)))
    return (each for each in found if isinstance(each, DateTime))
