"""Stress tests of the estimate: without the column that carries it, and forward in time.

Two quick learners stand in for the whole procedure. They are scored on the same rows with the
stress and without it. Where they clearly lose by it, the verdict gives their score.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.data.features.encoder import Encoder
from semiprior.data.features.kinds import Table
from semiprior.data.neighbours import spaced
from semiprior.decisions.metrics import Measured, Metric
from semiprior.decisions.reliance import Column
from semiprior.evidence.hints import Hints
from semiprior.learners.forest import BestSplitTrees
from semiprior.learners.kernel import Kernel
from semiprior.learners.learner import Learner
from semiprior.progress import Progress
from semiprior.selection.budget import Plan
from semiprior.selection.cross_fit import cross_fit
from semiprior.selection.exam import scorable
from semiprior.selection.judging import JUDGE
from semiprior.selection.splits import Folds
from semiprior.selection.verdict import Verdict
from semiprior.training.checkpoint import Checkpoint
from semiprior.training.run import Run

_MOST_ROWS = 2000
_LEAST_WEIGHT, _LEAST_WEIGHT_BESIDE, _MOST_CARRIERS = 0.3, 0.1, 4
_CARRIED_SHARE, _AGED_SHARE = 0.5, 0.1  # of the lead over a constant answer
_LEAST_FALL = 0.03


@dataclass(frozen=True)
class _Scored:
    """The logits of held-out `rows`."""

    rows: Tensor
    logits: Tensor

    def among(self, other: "_Scored") -> "_Scored":
        at = torch.isin(self.rows, other.rows).nonzero()[:, 0]
        at = at[self.rows[at].argsort()]
        return _Scored(self.rows[at], self.logits[at])


class Stress:
    def __init__(self, data: Dataset, metric: Metric, run: Run) -> None:
        self._rows = spaced(data.labelled, _MOST_ROWS)
        self._data = replace(data, hints=Hints(), every_row=None).take(self._rows)
        self._metric = metric
        self._run = replace(run, checkpoint=Checkpoint(), progress=Progress("", 1, show=False))

    def without_carriers(
        self, verdict: Verdict, columns: Sequence[Column], encoder: Encoder
    ) -> Verdict:
        """A leak is one column, or a few that are all empty for some rows."""
        assert verdict.estimate is not None and verdict.commonest is not None
        texts = {each.name for each in encoder.vocabularies}
        gappy = [c.name for c in columns if c.filled < 0.9 and c.weight >= _LEAST_WEIGHT_BESIDE]
        trials = [[each.name] for each in columns[:1] if each.weight >= _LEAST_WEIGHT]
        trials += [gappy[:_MOST_CARRIERS]] if len(gappy) > 1 else []
        for names in trials:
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
                replace(self._data, origin=replace(self._data.origin, times=own))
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
        if len(usual.rows) < JUDGE.fewest_rows:
            return None
        exam = JUDGE.exam(self._data, self._metric, usual.rows)
        return exam.score(exam.answers(usual.logits)), exam.score(exam.answers(other.logits))

    def _scored(self, data: Dataset) -> _Scored | None:
        quick: list[Learner] = [Kernel(), BestSplitTrees()]
        learners = [each for each in quick if each.cost(data) is not None]
        splits = Folds().splits(data, self._run)
        if not learners or not splits:
            return None
        plan = Plan(learners, splits, is_parallel=True)
        trials = cross_fit(plan, data, self._run, control=False).given
        assert trials is not None
        are_whole = scorable(data, trials.rows, JUDGE.fewest_rows)
        return _Scored(trials.rows[are_whole], JUDGE.cross_stacked(data, trials)[are_whole])


def _falls(usual: Measured, stressed: Measured, least: float, sure: float = Verdict.sure) -> bool:
    fall = usual - stressed
    return fall.value > max(least, sure * fall.error)


def _blanked(table: object, places: list[int]) -> Table:
    assert isinstance(table, Table)
    whole, width = table.for_models(torch.arange(len(table.values))).clone(), table.values.shape[1]
    whole[:, places] = 0
    terms = None if table.terms is None else whole[:, width:]
    return replace(table, values=whole[:, :width].contiguous(), terms=terms, source=None)
