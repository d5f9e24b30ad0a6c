"""Regression: one continuous target or several."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from semiprior.data.duplicates import distinct_rows
from semiprior.data.grouping import EncodedRows, grouping_of
from semiprior.data.source import TableSource
from semiprior.decisions.metrics import Answers, Measured, measure
from semiprior.errors import DataError
from semiprior.features.concealing import concealing
from semiprior.features.embeddings import Embedder
from semiprior.features.encoder import Encoder
from semiprior.features.numbers import Number
from semiprior.features.recognition import TypeDetector
from semiprior.io.numerals import typed_numbers
from semiprior.learners.network import Pace, checked_copy
from semiprior.learners.regression import RegressionData, RegressionNetwork, ScaledNetwork
from semiprior.models.ensemble import Ensemble
from semiprior.selection.cross_validation import CrossValidation, fit_all
from semiprior.selection.nested import FEWEST_SCORED, Candidates, Outcome, Selection
from semiprior.selection.out_of_fold import BASE
from semiprior.selection.plan import SECONDS_FOR_OTHERS, TOO_FEW, TOO_SLOW, Plan, affordable
from semiprior.selection.splits import rows_held_out, splits_of
from semiprior.selection.verdict import Verdict
from semiprior.tasks.fitted import FittedRegressor, TargetForm
from semiprior.tasks.task import Task
from semiprior.training.run import Run

_FEWEST_STEPS = 120


@dataclass
class Regression(Task):
    """One network, whose prior draws its outputs towards the targets' distribution.

    Attributes:
        names, shape: The targets' titles if `y` had any, and the shape of one row of it.
        notes: Sentences for the verdict, on the rows that are held out together.
    """

    data: RegressionData
    learner: RegressionNetwork
    encoder: Encoder
    names: list[str]
    shape: list[int]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, source: TableSource, learner: RegressionNetwork, owner: str) -> Self:
        """A `learner` with 0 steps gets as many as suit the table."""
        X, y, is_own = source.X, source.y, learner.template is not None
        names = list(map(str, y.columns)) if isinstance(y, pd.DataFrame) else []
        if is_own and not isinstance(X, pd.DataFrame):
            encoder = Encoder.for_array(X, owner)
        else:
            encoder = Encoder.for_table(X, owner, has_own_network=is_own, labels=names)
        features, targets = encoder.encode(X, None, Embedder()), targets_from(y, names, "y")
        unpaired = targets[:0]
        if source.label_sample is not None:
            unpaired = targets_from(source.label_sample, names, "target_sample")
        _check(features, targets, unpaired, names)

        none, known = torch.zeros(0, dtype=torch.long), torch.tensor(targets)
        encoder = concealing(encoder, X, distinct_rows(features, encoder, none, none).numpy())
        # With its position as a fact of each row, a copy is grouped and never dropped.
        codes = known.nan_to_num(math.inf).unique(return_inverse=True)[1]
        has_label, facts = ~known.isnan().all(1), [torch.arange(len(known))]
        rows = EncodedRows(encoder.table(X), features, codes, has_label, facts)
        grouping = grouping_of(rows, encoder, (), None, has_times=False)
        data = RegressionData(features, targets, unpaired, groups=grouping.groups)

        pace = Pace(fewest=min(max(len(data), _FEWEST_STEPS), Pace.fewest))
        learner = replace(learner, steps=learner.steps or pace.steps(len(data.labelled)))
        if learner.template is not None:
            learner = replace(
                learner, template=checked_copy(learner.template, features, known.shape[1])
            )
        return cls(data, learner, encoder, names, [*np.asarray(y).shape[1:]], grouping.notes)

    def plan(self, run: Run) -> Plan:
        data, learner, seconds = self.data, self.learner, self.learner.cost(self.data)
        is_known = torch.from_numpy(~np.isnan(data.targets))
        splits = [each for each in splits_of(data, run) if is_known[each.training].any(0).all()]
        splits, reason = affordable(splits, 2 * seconds), ""
        if rows_held_out(splits) < FEWEST_SCORED:
            splits, reason = [], TOO_FEW
        elif 2 * seconds * len(splits) > SECONDS_FOR_OTHERS:
            splits, reason = [], TOO_SLOW
        is_parallel = learner.template is None and learner.augment is None
        return Plan(
            [learner], splits, reason, is_parallel=is_parallel, predict=_outputs, baseline=Mean
        )

    def candidates(self, plan: Plan, validation: CrossValidation) -> Candidates:
        given, name = validation.given, self.learner.name
        control = (
            validation.control.outputs[name] if validation.control and self._has_prior else None
        )
        evaluation = SquaredError(self.data, given.rows, given.outputs[BASE])
        # The prior is there for outputs that look real, which R² does not measure. So it stays.
        sides, every = (given.outputs[name], control), torch.arange(len(given.rows))
        return Candidates(given.rows, given.parts, *sides, evaluation, every, fallback=math.inf)

    def refit(
        self, plan: Plan, validation: CrossValidation | None, outcome: Outcome, run: Run
    ) -> Selection:
        (model,) = fit_all(plan.learners, self.data, run).values()
        uses = self._has_prior and bool(np.isnan(self.data.targets).any())
        verdict = replace(outcome.verdict, uses_unlabelled=uses, caveats=[*self.notes], metric="r2")
        return Selection(model, replace(verdict, chosen={self.learner.name: 1.0}), outcome.held_out)

    def fitted(
        self, selection: Selection, plan: Plan, validation: CrossValidation | None, run: Run
    ) -> FittedRegressor:
        model, is_known = selection.model, ~np.isnan(self.data.targets)
        whole, some = int(is_known.all(axis=1).sum()), len(self.data.labelled)
        network = Ensemble(
            [model.network], torch.ones(1), torch.ones(()), torch.zeros(len(model.scale))
        )
        return FittedRegressor(
            verdict=selection.verdict,
            held_out=selection.held_out,
            encoder=self.encoder,
            network=network,
            targets=TargetForm(self.names, self.shape, model.centre.tolist(), model.scale.tolist()),
            row_counts=(whole, some - whole, len(self.data) - some),
        )

    @property
    def _has_prior(self) -> bool:
        return bool(self.learner.weight)


class Mean:
    """Regression's baseline: the mean of the training targets."""

    def __init__(self, data: RegressionData) -> None:
        self._mean = torch.from_numpy(np.nanmean(data.targets, axis=0))

    def outputs(
        self, data: RegressionData, rows: Tensor, learnt: list[Tensor]
    ) -> dict[str, Tensor]:
        return {BASE: self._mean.expand(len(rows), -1)}


class RSquared:
    """The mean of the targets' R², each on the rows where it is known and if it varies there."""

    name = "r2"

    def policy(self, probabilities: Mapping[str, np.ndarray], weight: Tensor) -> None:
        return None

    def value(self, answers: Answers, truth: Tensor, weight: Tensor) -> Tensor:
        is_known = ~truth.isnan() & (weight > 0).unsqueeze(1)
        lowest, highest = truth.where(is_known, math.inf), truth.where(is_known, -math.inf)
        varies = lowest.amin(0) < highest.amax(0)
        weights, truth = (weight.unsqueeze(1) * is_known)[:, varies], truth.nan_to_num()[:, varies]
        mean = (weights * truth).sum(0) / weights.sum(0)
        errors = (weights * (truth - answers.labels[:, varies]).square()).sum(0)
        return (1 - errors / (weights * (truth - mean).square()).sum(0)).mean()


@dataclass(frozen=True)
class SquaredError:
    """R² on held-out rows. `means` are the baseline's outputs."""

    data: RegressionData
    rows: Tensor
    means: Tensor

    @property
    def truth(self) -> Tensor:
        return torch.from_numpy(self.data.targets[self.rows.numpy()])

    def answers(self, outputs: Tensor) -> Answers:
        return Answers(outputs, {})

    def score(self, answers: Answers, among: Tensor | None = None) -> Measured:
        groups = None if self.data.groups is None else self.data.groups[self.rows]
        return measure(RSquared(), answers, self.truth, among, groups)

    def baseline(self) -> tuple[Answers, str]:
        return self.answers(self.means), ""

    def detailed(self, verdict: Verdict, answers: Answers) -> Verdict:
        return verdict


def targets_from(given: Any, names: list[str], argument: str) -> np.ndarray:
    """(rows, targets), with NaN for unknown. Text such as `$1,250` is read as in a feature."""
    if given is None:
        raise DataError("fitting requires y to be passed, but the target y is None.")
    if isinstance(given, pd.DataFrame) and names:
        given = given.rename(columns=str).reindex(columns=names)
    if isinstance(given, pd.DataFrame | pd.Series):
        given = np.transpose(
            [_numbers(cells) for _, cells in pd.DataFrame(given).rename(columns=str).items()]
        )
    targets = np.asarray(given, np.float64)
    if not targets.ndim or not targets.size or np.isinf(targets).any():
        raise DataError(f"`{argument}` must have a row of finite numbers or NaN for each target.")
    return targets.reshape(len(targets), -1)


def _numbers(cells: pd.Series) -> np.ndarray:
    if (typed := typed_numbers(cells)) is not None:
        return typed
    frame, name = cells.to_frame(), str(cells.name)
    return Number(name, 0, 1, False, TypeDetector(frame).figures(name)).values(frame)


def _check(features: Tensor, targets: np.ndarray, unpaired: np.ndarray, names: list[str]) -> None:
    if len(targets) != len(features):
        raise DataError(f"X has {len(features)} rows, but y has {len(targets)}.")
    if np.isnan(targets).all():
        raise DataError("no row is labelled. Fill in y for some rows.")
    for at in np.flatnonzero(np.isnan(targets).all(axis=0)):
        name = names[at] if names else f"y[:, {at}]"
        raise DataError(f"no row is labelled in `{name}`. Fill in some, or leave it out.")
    if unpaired.shape[1] != targets.shape[1]:
        raise DataError(f"`target_sample` must have {targets.shape[1]} outputs, like y.")


def _outputs(model: ScaledNetwork, data: RegressionData, rows: Tensor) -> Tensor:
    return model(data.features[rows])
